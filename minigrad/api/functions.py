"""PyTorch's functions on tensors that are not also methods."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from operator import index
from typing import Any

import numpy as np

from ..core.dtypes import float32
from ..core.views import forget_base
from ..ops import pointwise, shapes
from ..ops.op import ShapeError
from ..ops.places import argwhere, as_int64, positions, triangle
from .dims import Dims, common_shape, is_one_number, numpy_spelling
from .keys import checked_indices
from .operands import Operand
from .public import Tensor, adopt, as_operand
from .rule_docs import with_rule


@with_rule(pointwise.where)
def where(condition: Operand, input: Operand | None = None, other: Operand | None = None) -> Tensor:
    """The elements of `input` where `condition` is True, and those of `other` elsewhere.

    All three are broadcast. Given a condition alone, it returns the indices at which that is True,
    as one vector for each dimension.

    >>> x = minigrad.tensor([-1.0, 2.0])
    >>> minigrad.where(x > 0, x, 0.1 * x)
    tensor([-0.1000,  2.0000])
    """
    if input is None or other is None:
        if input is not other:
            raise TypeError("where takes a condition alone, or with two things to choose from")
        return as_operand(condition).nonzero(as_tuple=True)  # type: ignore[no-any-return]
    return Tensor._where(condition, input, other)


@with_rule(shapes.cat)
@numpy_spelling
def cat(tensors: Sequence[Operand], dim: int = 0) -> Tensor:
    """Join `tensors` end to end along `dim`, a dimension that they already have.

    They must agree in all other dimensions.

    >>> minigrad.cat([minigrad.zeros(2, 3), minigrad.ones(4, 3)]).shape
    (6, 3)
    """
    return Tensor._cat(tensors, dim)


@with_rule(shapes.stack)
@numpy_spelling
def stack(tensors: Sequence[Operand], dim: int = 0) -> Tensor:
    """Join `tensors` of one shape along a new dimension, which gets the position `dim`.

    >>> minigrad.stack([minigrad.tensor([1, 2]), minigrad.tensor([3, 4])])
    tensor([[1, 2],
            [3, 4]])
    """
    return Tensor._stack(tensors, dim)


def hstack(tensors: Sequence[Operand]) -> Tensor:
    """Join vectors end to end, or larger tensors along dimension 1."""
    parts = [x if x.ndim else x[None] for x in map(as_operand, tensors)]
    return cat(parts, 1 if parts and parts[0].ndim > 1 else 0)


def vstack(tensors: Sequence[Operand]) -> Tensor:
    """Join tensors along dimension 0. A vector counts as one row."""
    return cat([x if x.ndim > 1 else x.reshape(1, -1) for x in map(as_operand, tensors)])


def column_stack(tensors: Sequence[Operand]) -> Tensor:
    """Join tensors along dimension 1. A vector counts as one column."""
    return cat([x if x.ndim > 1 else x.reshape(-1, 1) for x in map(as_operand, tensors)], 1)


def atleast_1d(input: Operand) -> Tensor:
    """`input`, with a dimension of size 1 if it has none."""
    return x if (x := as_operand(input)).ndim else x[None]


def atleast_2d(input: Operand) -> Tensor:
    """`input`, with dimensions of size 1 in front until it has two."""
    return x if (x := atleast_1d(input)).ndim > 1 else x[None]


def broadcast_tensors(*tensors: Operand) -> tuple[Tensor, ...]:
    """Views of the tensors, all expanded to their common shape."""
    parts = [as_operand(x) for x in tensors]
    shape = common_shape([x._array.shape for x in parts])
    return tuple([x._expanded(shape) for x in parts])


def cartesian_prod(*tensors: Operand) -> Tensor:
    """A matrix with a row for each way to pick one element from each of the vectors `tensors`."""
    return forget_base(stack(meshgrid(*tensors), -1).flatten(0, -2).squeeze(1))


def tril_indices(row: int, col: int, offset: int = 0, *, device: Any = None) -> Tensor:
    """The places, as 2 by N indices, that `tril(offset)` keeps of a `row` by `col` matrix.

    The only `device` is the CPU.
    """
    return as_operand(argwhere(triangle(*map(index, (row, col, offset)), False)).T).to(device)


def triu_indices(row: int, col: int, offset: int = 0, *, device: Any = None) -> Tensor:
    """The places, as 2 by N indices, that `triu(offset)` keeps of a `row` by `col` matrix.

    The only `device` is the CPU.
    """
    return as_operand(argwhere(triangle(*map(index, (row, col, offset)), True)).T).to(device)


def isin(elements: Operand, test_elements: Operand, *, invert: bool = False) -> Tensor:
    """Whether each of `elements` is among `test_elements` or, with `invert`, whether it is not."""
    return adopt(
        np.isin(as_operand(elements)._array, as_operand(test_elements)._array, False, invert)
    )


def searchsorted(
    sorted_sequence: Operand, values: Operand, *, right: bool = False, side: Any = None
) -> Tensor:
    """The index at which each of `values` would have to be inserted into `sorted_sequence`.

    A value goes before its equals, or after them with `right` or `side="right"`. If there are
    several sorted rows, each has its own row of values.

    >>> minigrad.searchsorted(minigrad.tensor([10, 20, 30]), minigrad.tensor([5, 20, 25]))
    tensor([0, 1, 2])
    """
    edges, x = as_operand(sorted_sequence)._array, as_operand(values)._array
    side = "right" if right else side or "left"
    if edges.ndim == 1:
        return adopt(as_int64(np.searchsorted(edges, x, side)))
    if not edges.ndim or edges.shape[:-1] != x.shape[:-1]:
        raise ShapeError(f"searchsorted needs a row of values for each row of {edges.shape}")
    plain = type(edges) is type(x) is np.ndarray
    # The method has less overhead than the function, but only an ndarray has it.
    search: Any = np.ndarray.searchsorted if plain else np.searchsorted
    found = [
        search(edges[row], x[row], side) for row in itertools.product(*map(range, x.shape[:-1]))
    ]
    return adopt(as_int64(np.concatenate(found)).reshape(x.shape))


def bucketize(input: Operand, boundaries: Operand, *, right: bool = False) -> Tensor:
    """The number of the bucket that each element falls into, given sorted `boundaries`.

    An element on a boundary goes into the bucket below it or, with `right`, above it.
    """
    return searchsorted(boundaries, input, right=right)


def var_mean(input: Operand, dim: Dims = None, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """The variance and the mean, of all elements or along `dim`. Further `args` are `var`'s."""
    variance = as_operand(input).var(dim, *args, **kwargs)
    return variance, forget_base(as_operand(input).mean(dim).reshape(variance.shape))


def std_mean(input: Operand, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """The standard deviation and the mean, as a pair. Further `args` are those of `std`."""
    variance, mean = var_mean(input, *args, **kwargs)
    return variance._root(2), mean


def tensordot(a: Operand, b: Operand, dims: Any = 2) -> Tensor:
    """Multiply two tensors, and sum over some dimensions of each.

    `dims` is a count, for the last dimensions of `a` and the first of `b`, or two lists of them.
    """
    x, y = as_operand(a), as_operand(b)
    left, right = (range(-dims, 0), range(dims)) if is_one_number(dims) else dims
    x, y = x.movedim(left, range(-len(left), 0)), y.movedim(right, range(len(right)))
    kept, summed = x.ndim - len(left), y.shape[: len(right)]
    if x.shape[kept:] != summed:
        raise ShapeError(f"tensordot cannot pair the sizes {x.shape[kept:]} and {summed}")
    product = x.reshape(-1, math.prod(summed)) @ y.reshape(math.prod(summed), -1)
    return forget_base(product.reshape(x.shape[:kept] + y.shape[len(right) :]))


def trapezoid(y: Operand, x: Operand | None = None, *, dx: float = 1, dim: int = -1) -> Tensor:
    """The integral of `y` along `dim` by the trapezoid rule, for points at `x` or `dx` apart."""
    heights = as_operand(y).movedim(dim, -1)
    if not heights.is_floating_point():
        heights = heights * 1.0
    pairs = heights[..., 1:] + heights[..., :-1]
    if x is None:
        return pairs.sum(-1) * (dx / 2)
    at = as_operand(x)
    return (pairs * at.movedim(dim if at.ndim > 1 else 0, -1).diff()).sum(-1) / 2


def meshgrid(*tensors: Any, indexing: str | None = "ij") -> tuple[Tensor, ...]:
    """Coordinate grids: each vector of `tensors`, repeated along the dimensions of the others.

    With `indexing="xy"`, the first two dimensions of each grid are swapped, as in a picture.

    >>> rows, columns = minigrad.meshgrid(minigrad.arange(2), minigrad.arange(3), indexing="ij")
    >>> columns
    tensor([[0, 1, 2],
            [0, 1, 2]])
    """
    if indexing not in (None, "ij", "xy"):
        raise ValueError(f"indexing is 'ij' or 'xy', not {indexing!r}")
    listed = tensors[0] if len(tensors) == 1 and isinstance(tensors[0], list | tuple) else tensors
    lines = [x if x.ndim == 1 else x.flatten() for x in map(as_operand, listed)]
    shape = [len(line) for line in lines]
    axes = [*range(len(lines))]
    if indexing == "xy":
        axes[:2], shape[:2] = axes[:2][::-1], shape[:2][::-1]
    after = [(1,) * (len(lines) - 1 - axis) for axis in axes]
    return tuple([x.reshape(len(x), *ones).expand(shape) for x, ones in zip(lines, after)])


def one_hot(tensor: Operand, num_classes: int = -1) -> Tensor:
    """For each label in `tensor`, a row of `num_classes` zeros with a 1 at the label's index.

    By default, the largest label is the last class. The result is int64.

    >>> minigrad.one_hot(minigrad.tensor([2, 0]), 3)
    tensor([[0, 0, 1],
            [1, 0, 0]])
    """
    labels = as_operand(tensor)
    count = int(labels.max()) + 1 if num_classes == -1 else num_classes
    places = checked_indices("one_hot", labels._array, count)
    if type(places) is not np.ndarray:
        return (labels.unsqueeze(-1) == np.arange(count)).long()
    rows = np.zeros((*places.shape, count), np.int64)
    rows.reshape(-1)[positions(places.size, 0) * count + places.reshape(-1)] = 1
    return adopt(rows)


def cdist(x1: Operand, x2: Operand, p: float = 2, compute_mode: str | None = None) -> Tensor:
    """The distance, in the `p`-norm, from each row of `x1` to each row of `x2`.

    The shapes (..., n, d) and (..., m, d) give (..., n, m). Many rows are done by a matrix product,
    unless `compute_mode` is "donot_use_mm_for_euclid_dist".
    """
    x1, x2 = as_operand(x1), as_operand(x2)
    if x1.ndim < 2 or x2.ndim < 2 or x1.shape[-1] != x2.shape[-1]:
        raise ShapeError(f"cdist needs rows of one length, not shape {x1.shape} and {x2.shape}")
    large = max(x1.shape[-2], x2.shape[-2]) > 25 and compute_mode != "donot_use_mm_for_euclid_dist"
    if p == 2 and large and x1.dtype == x2.dtype == float32:
        # As a matrix product. Its terms cancel, so they need twice the digits.
        a, b = x1.double(), x2.double()
        lengths = a.square().sum(-1, True) + b.square().sum(-1).unsqueeze(-2)
        squares = lengths - (a + a) @ b.mT
        return squares.masked_fill(squares < lengths.detach() * 2**-48, 0)._root(2).float()
    # A few rows at a time, since the differences take far more memory than the distances.
    rows = x1.split(2**22 // (x2.numel() + 1) + 1, -2)
    return cat([(part.unsqueeze(-2) - x2.unsqueeze(-3)).norm(p, -1) for part in rows], -2)
