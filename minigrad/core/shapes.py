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


def reshape(x: Operand, *shape: Any) -> Tensor:
    sizes = sizes_of(shape)
    if any(size < -1 for size in sizes):
        raise ShapeError(f"{sizes} is not a shape: only -1 may stand for the size that is left")
    return apply_view(ops.reshape, x, to=sizes)


def view(x: Tensor, *shape: Any) -> Tensor:
    """Like `reshape`, but if it has to copy, then writes, which `x` would miss, are refused."""
    result = reshape(x, *shape)
    if result._view is None and result.numel():
        result._array = read_only(result._array)
    return result


def view_as(x: Tensor, other: Tensor) -> Tensor:
    return view(x, other.shape)


def reshape_as(x: Tensor, other: Tensor) -> Tensor:
    return reshape(x, other.shape)


def flatten(x: Operand, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    x = as_operand(x)
    start, end = axis_of(start_dim, x.ndim), axis_of(end_dim, x.ndim) + 1
    if start >= end:
        raise ValueError(f"flatten's start_dim {start_dim} comes after its end_dim {end_dim}")
    return reshape(x, *x.shape[:start], math.prod(x.shape[start:end]), *x.shape[end:])


def unflatten(x: Operand, dim: int, sizes: Sequence[int]) -> Tensor:
    x = as_operand(x)
    axis = axis_of(dim, x.ndim)
    return reshape(x, *x.shape[:axis], *sizes, *x.shape[axis + 1 :])


@numpy_spelling
def squeeze(x: Operand, dim: Dims = None) -> Tensor:
    x = as_operand(x)
    axes = axes_of(dim, x.ndim)
    return reshape(x, [size for axis, size in enumerate(x.shape) if size != 1 or axis not in axes])


@numpy_spelling
def unsqueeze(x: Operand, dim: int) -> Tensor:
    x = as_operand(x)
    axis = axis_of(dim, x.ndim + 1)
    return reshape(x, *x.shape[:axis], 1, *x.shape[axis:])


def permute(x: Operand, *dims: Any) -> Tensor:
    x = as_operand(x)
    return apply_view(ops.permute, x, order=tuple(axis_of(dim, x.ndim) for dim in sizes_of(dims)))


def transpose(x: Operand, dim0: int, dim1: int) -> Tensor:
    x = as_operand(x)
    first, second = axis_of(dim0, x.ndim), axis_of(dim1, x.ndim)
    return permute(x, [{first: second, second: first}.get(axis, axis) for axis in range(x.ndim)])


def t(x: Operand) -> Tensor:
    x = as_operand(x)
    if x.ndim > 2:
        raise ShapeError(f"t() takes at most 2 dimensions, not shape {x.shape}: use transpose()")
    return x.T


def movedim(x: Operand, source: int, destination: int) -> Tensor:
    x = as_operand(x)
    order = list(range(x.ndim))
    if order:
        order.insert(axis_of(destination, x.ndim), order.pop(axis_of(source, x.ndim)))
    return permute(x, order)


def expand(x: Operand, *shape: Any) -> Tensor:
    """Broadcast without copying. A size of -1 stays as it is."""
    x, sizes = as_operand(x), sizes_of(shape)
    old = (-1,) * (len(sizes) - x.ndim) + x.shape
    new = tuple(before if size == -1 else size for size, before in zip(sizes, old))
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


def flip(x: Operand, *dim: Any, dims: Dims = None) -> Tensor:
    x = as_operand(x)
    axes = axes_of(sizes_of(dim) if dims is None else dims, x.ndim)
    return x[tuple(slice(None, None, -1 if i in axes else 1) for i in range(x.ndim))].clone()


def contiguous(x: Tensor) -> Tensor:
    return x if x.is_contiguous() else x.clone()


def unfold_windows(x: Operand, size: Shape, stride: Shape, dilation: Shape) -> Tensor:
    """View (..., height, width) as (..., window height, window width, rows, columns)."""
    window = windows.Window(size, stride, dilation)
    if min(*size, *stride, *dilation) < 1 or len(size) > as_operand(x).ndim:
        raise ShapeError(f"{window} cannot slide over shape {as_operand(x).shape}")
    return apply_view(windows.unfold, x, window=window)


@numpy_spelling
def cat(tensors: Sequence[Operand], dim: int = 0) -> Tensor:
    parts = [as_operand(x) for x in tensors]
    # An empty vector joins anything, so that a loop can start from tensor([]).
    parts = [x for x in parts if x.shape != (0,)] or parts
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


def narrow(x: Operand, dim: int, start: int, length: int) -> Tensor:
    x = as_operand(x)
    axis = axis_of(dim, x.ndim)
    first = start + x.shape[axis] if start < 0 else start
    if not 0 <= first <= first + length <= x.shape[axis]:
        raise ShapeError(f"dimension {dim} of {x.shape} has no {length} elements from {start} on")
    return x[(slice(None),) * axis + (slice(first, first + length),)]


@numpy_spelling
def split(x: Operand, split_size_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    x, sizes = as_operand(x), split_size_or_sections
    length = x.shape[axis_of(dim, x.ndim)]
    if isinstance(sizes, list | tuple):
        edges = list(accumulate(sizes, initial=0))
    else:
        edges = [*range(0, length or 1, sizes), length] if sizes > 0 else [0]
    if edges[-1] != length:
        raise ShapeError(f"cannot split dimension {dim} of {x.shape} into sizes {sizes}")
    return tuple(narrow(x, dim, start, end - start) for start, end in pairwise(edges))


@numpy_spelling
def chunk(x: Operand, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    x = as_operand(x)
    return split(x, math.ceil(x.shape[axis_of(dim, x.ndim)] / chunks) or 1, dim)


@numpy_spelling
def unbind(x: Operand, dim: int = 0) -> tuple[Tensor, ...]:
    return tuple(movedim(x, dim, 0))


def tril(x: Operand, diagonal: int = 0) -> Tensor:
    x = as_operand(x)
    return x.masked_fill(~np.tri(x.size(-2), x.size(-1), k=diagonal, dtype=bool), 0)


def triu(x: Operand, diagonal: int = 0) -> Tensor:
    x = as_operand(x)
    return x.masked_fill(np.tri(x.size(-2), x.size(-1), k=diagonal - 1, dtype=bool), 0)


def diag(x: Operand) -> Tensor:
    """The diagonal of a matrix, or the matrix that has a vector as its diagonal."""
    x = as_operand(x)
    if x.ndim not in (1, 2):
        raise ShapeError(f"diag takes a vector or a matrix, not shape {x.shape}")
    places = np.arange(min(x.shape))
    return x[places, places] if x.ndim == 2 else x.masked_fill(places[:, None] != places, 0)
