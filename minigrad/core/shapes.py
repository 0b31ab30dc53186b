"""Functions that rearrange, join and split tensors. Most are also methods of Tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from ..ops import shapes as ops
from ..ops import windows
from ..ops.dialect import Shape, read_only
from .dims import Dims, axes_of, axis_of, numpy_spelling, sizes_of
from .record import Operand, ShapeError, apply, as_operand
from .views import apply_view

if TYPE_CHECKING:
    from .tensor import Tensor


def reshape(input: Operand, *given: Any, shape: Any = None) -> Tensor:
    sizes = sizes_of(given, shape)
    if any(size < -1 for size in sizes):
        raise ShapeError(f"{sizes} is not a shape: only -1 may stand for the size that is left")
    return apply_view(ops.reshape, input, to=sizes)


def view(x: Tensor, *given: Any, size: Any = None) -> Tensor:
    """Like `reshape`, but if it has to copy, then writes, which `x` would miss, are refused."""
    result = reshape(x, *given, shape=size)
    if result._view is None and result.numel():
        result._array = read_only(result._array)
    return result


def view_as(x: Tensor, other: Tensor) -> Tensor:
    return view(x, other.shape)


def reshape_as(x: Tensor, other: Tensor) -> Tensor:
    return reshape(x, other.shape)


def flatten(input: Operand, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    input = as_operand(input)
    start, end = axis_of(start_dim, input.ndim), axis_of(end_dim, input.ndim) + 1
    if start >= end:
        raise ValueError(f"flatten's start_dim {start_dim} comes after its end_dim {end_dim}")
    return reshape(
        input, *input.shape[:start], math.prod(input.shape[start:end]), *input.shape[end:]
    )


def unflatten(input: Operand, dim: int, sizes: Sequence[int]) -> Tensor:
    input = as_operand(input)
    axis = axis_of(dim, input.ndim)
    return reshape(input, *input.shape[:axis], *sizes, *input.shape[axis + 1 :])


@numpy_spelling
def squeeze(input: Operand, dim: Dims = None) -> Tensor:
    input = as_operand(input)
    axes = () if dim in ((), []) else axes_of(dim, input.ndim)
    return reshape(
        input, [size for axis, size in enumerate(input.shape) if size != 1 or axis not in axes]
    )


@numpy_spelling
def unsqueeze(input: Operand, dim: int) -> Tensor:
    input = as_operand(input)
    axis = axis_of(dim, input.ndim + 1)
    return reshape(input, *input.shape[:axis], 1, *input.shape[axis:])


def permute(input: Operand, *given: Any, dims: Any = None) -> Tensor:
    input = as_operand(input)
    order = tuple(axis_of(dim, input.ndim) for dim in sizes_of(given, dims))
    return apply_view(ops.permute, input, order=order)


def transpose(input: Operand, dim0: int, dim1: int) -> Tensor:
    input = as_operand(input)
    first, second = axis_of(dim0, input.ndim), axis_of(dim1, input.ndim)
    return permute(
        input, [{first: second, second: first}.get(axis, axis) for axis in range(input.ndim)]
    )


def t(input: Operand) -> Tensor:
    input = as_operand(input)
    if input.ndim > 2:
        raise ShapeError(
            f"t() takes at most 2 dimensions, not shape {input.shape}: use transpose()"
        )
    return input.T


def movedim(input: Operand, source: Dims, destination: Dims) -> Tensor:
    input = as_operand(input)
    starts, ends = (
        [axis_of(d, input.ndim) for d in sizes_of((dims,))] for dims in (source, destination)
    )
    order = [axis for axis in range(input.ndim) if axis not in starts]
    for end, start in sorted(zip(ends, starts, strict=True)):
        order.insert(end, start)
    return permute(input, order[: input.ndim])


def expand(x: Operand, *given: Any, size: Any = None) -> Tensor:
    """Broadcast without copying. A size of -1 stays as it is."""
    x, sizes = as_operand(x), sizes_of(given, size)
    old = (-1,) * (len(sizes) - x.ndim) + x.shape
    new = tuple(before if wanted == -1 else wanted for wanted, before in zip(sizes, old))
    return reshape(x, new) if new == x.shape else apply_view(ops.broadcast_to, x, to=new)


def expand_as(x: Tensor, other: Tensor) -> Tensor:
    return expand(x, other.shape)


def repeat(x: Operand, *repeats: Any) -> Tensor:
    x, counts = as_operand(x), sizes_of(repeats)
    if len(counts) < x.ndim:
        raise ShapeError(f"repeat needs a count for each dimension of {x.shape}, not {counts}")
    pairs = list(zip(counts, (1,) * (len(counts) - x.ndim) + x.shape))
    spaced = reshape(x, [n for _, size in pairs for n in (1, size)])
    tiled = expand(spaced, [n for pair in pairs for n in pair])
    return reshape(tiled, [count * size for count, size in pairs]).clone()


def tile(input: Operand, *given: Any, dims: Any = None) -> Tensor:
    input, counts = as_operand(input), sizes_of(given, dims)
    return repeat(input, (1,) * (input.ndim - len(counts)) + counts)


def repeat_interleave(input: Operand, repeats: Any, dim: int | None = None) -> Tensor:
    input, axis = (flatten(input), 0) if dim is None else (as_operand(input), dim)
    return input.index_select(axis, np.repeat(np.arange(input.size(axis)), np.asarray(repeats)))


def roll(input: Operand, shifts: Dims, dims: Dims = None) -> Tensor:
    input = as_operand(input)
    if dims is None:
        return roll(flatten(input), shifts, 0).reshape(input.shape).clone()
    for shift, dim in zip(sizes_of((shifts,)), sizes_of((dims,)), strict=True):
        input = input.index_select(dim, np.roll(np.arange(input.size(dim)), shift))
    return input


def meshgrid(*tensors: Any, indexing: str = "ij") -> tuple[Tensor, ...]:
    if indexing not in ("ij", "xy"):
        raise ValueError(f"indexing is 'ij' or 'xy', not {indexing!r}")
    listed = tensors[0] if len(tensors) == 1 and isinstance(tensors[0], list | tuple) else tensors
    lines = [flatten(line) for line in listed]
    shape = [len(line) for line in lines]
    grids = [
        expand(line.reshape(-1, *[1] * (len(shape) - 1 - i)), shape) for i, line in enumerate(lines)
    ]
    return tuple(
        grid.transpose(0, 1) if indexing == "xy" and grid.ndim > 1 else grid for grid in grids
    )


def flip(input: Operand, *given: Any, dims: Dims = None) -> Tensor:
    input = as_operand(input)
    chosen = sizes_of(given, dims)
    axes = axes_of(chosen, input.ndim) if chosen else ()
    return input[
        tuple(slice(None, None, -1 if i in axes else 1) for i in range(input.ndim))
    ].clone()


def contiguous(x: Tensor) -> Tensor:
    return x if x.is_contiguous() else x.clone()


def unfold_windows(x: Operand, size: Shape, stride: Shape, dilation: Shape) -> Tensor:
    """View (..., height, width) as (..., window height, window width, rows, columns)."""
    window = windows.Window(size, stride, dilation)
    if min(*size, *stride, *dilation) < 1 or len(size) > as_operand(x).ndim:
        raise ShapeError(f"{window} cannot slide over shape {as_operand(x).shape}")
    return apply_view(windows.unfold, x, window=window)


def unfold(x: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """The windows along one dimension. A new last dimension runs through each."""
    windows = unfold_windows(movedim(x, dimension, -1), (size,), (step,), (1,))
    return movedim(windows, -1, axis_of(dimension, x.ndim))


@numpy_spelling
def cat(tensors: Sequence[Operand], dim: int = 0) -> Tensor:
    parts = [as_operand(x) for x in tensors]
    # An empty vector joins anything, so that a loop can start from tensor([]).
    if model := [x.shape for x in parts if x.ndim > 1][:1]:
        nothing = [0 if i == axis_of(dim, len(model[0])) else n for i, n in enumerate(model[0])]
        parts = [x.reshape(nothing) if x.shape == (0,) else x for x in parts]
    if not parts or any(x.ndim != parts[0].ndim or not x.ndim for x in parts):
        raise ShapeError(
            f"cat needs tensors with the same number of dimensions, at least one, but got shapes "
            f"{[x.shape for x in parts]}. To join single numbers, use stack."
        )
    axis = axis_of(dim, parts[0].ndim)
    edges = list(accumulate((x.shape[axis] for x in parts), initial=0))
    return apply(ops.cat, *parts, axis=axis, edges=edges)


@numpy_spelling
def stack(tensors: Sequence[Operand], dim: int = 0) -> Tensor:
    parts = [as_operand(x) for x in tensors]
    if len(shapes := {x.shape for x in parts}) != 1:
        raise ShapeError(f"stack needs tensors of one shape, but got {sorted(shapes)}")
    return cat([unsqueeze(x, dim) for x in parts], dim)


def hstack(tensors: Sequence[Operand]) -> Tensor:
    parts = [x if x.ndim else x[None] for x in map(as_operand, tensors)]
    return cat(parts, 1 if parts and parts[0].ndim > 1 else 0)


def vstack(tensors: Sequence[Operand]) -> Tensor:
    return cat([x if x.ndim > 1 else reshape(x, 1, -1) for x in map(as_operand, tensors)])


def diff(input: Operand, n: int = 1, dim: int = -1) -> Tensor:
    """Each element minus the one before it, `n` times over."""
    result = as_operand(input)
    for _ in range(min(n, result.size(dim))):
        length = result.size(dim) - 1
        result = narrow(result, dim, 1, length) - narrow(result, dim, 0, length)
    return result


def narrow(input: Operand, dim: int, start: int, length: int) -> Tensor:
    input = as_operand(input)
    axis = axis_of(dim, input.ndim)
    first = start + input.shape[axis] if start < 0 else start
    if not 0 <= first <= first + length <= input.shape[axis]:
        raise ShapeError(
            f"dimension {dim} of {input.shape} has no {length} elements from {start} on"
        )
    return input[(slice(None),) * axis + (slice(first, first + length),)]


@numpy_spelling
def split(
    x: Operand, split_size_or_sections: Any = None, dim: int = 0, *, split_size: Any = None
) -> tuple[Tensor, ...]:
    """PyTorch's function and method have different names for the sizes."""
    x, sizes = as_operand(x), split_size_or_sections if split_size is None else split_size
    length = x.shape[axis_of(dim, x.ndim)]
    if isinstance(sizes, list | tuple):
        edges = list(accumulate(sizes, initial=0))
    else:
        edges = [*range(0, length or 1, sizes), length] if sizes > 0 else [0]
    if edges[-1] != length:
        raise ShapeError(f"cannot split dimension {dim} of {x.shape} into sizes {sizes}")
    return tuple(narrow(x, dim, start, end - start) for start, end in pairwise(edges))


@numpy_spelling
def chunk(input: Operand, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    input = as_operand(input)
    if chunks < 1:
        raise ValueError(f"there must be at least one chunk, not {chunks}")
    return split(input, math.ceil(input.shape[axis_of(dim, input.ndim)] / chunks) or 1, dim)


@numpy_spelling
def unbind(input: Operand, dim: int = 0) -> tuple[Tensor, ...]:
    return tuple(movedim(input, dim, 0))


def tril(input: Operand, diagonal: int = 0) -> Tensor:
    input = as_operand(input)
    return input.masked_fill(~np.tri(input.size(-2), input.size(-1), k=diagonal, dtype=bool), 0)


def triu(input: Operand, diagonal: int = 0) -> Tensor:
    input = as_operand(input)
    return input.masked_fill(np.tri(input.size(-2), input.size(-1), k=diagonal - 1, dtype=bool), 0)


def diagonal(input: Operand, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A copy, where PyTorch gives a view. So writes, which `input` would miss, are refused."""
    matrices = movedim(input, (dim1, dim2), (-2, -1))
    rows = np.arange(max(-offset, 0), min(matrices.shape[-2], matrices.shape[-1] - offset))
    result = matrices[..., rows, rows + offset]
    result._array = read_only(result._array)
    return result


def diag(input: Operand, diagonal: int = 0) -> Tensor:
    """A diagonal of a matrix, or the matrix that has a vector as that diagonal."""
    input = as_operand(input)
    if input.ndim not in (1, 2):
        raise ShapeError(f"diag takes a vector or a matrix, not shape {input.shape}")
    if input.ndim == 2:
        return input.diagonal(diagonal).clone()
    size, rows = len(input) + abs(diagonal), np.arange(len(input)) + max(-diagonal, 0)
    result: Tensor = input.new_zeros(size, size)
    result[rows, rows + diagonal] = input
    return result


def trace(input: Operand) -> Tensor:
    input = as_operand(input)
    if input.ndim != 2:
        raise ShapeError(f"trace takes a matrix, not shape {input.shape}")
    return diagonal(input).sum()
