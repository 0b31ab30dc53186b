"""Methods that give the same elements another shape or order of dimensions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Self, TypeVar

from ..core.tensor import Tensor
from ..core.views import apply_view, forget_base
from ..ops import shapes as ops
from ..ops import windows
from ..ops.op import ShapeError
from ..ops.primitives import Shape, read_only
from .dims import Dims, axes_of, axis_of, integers_of, numpy_spelling, sizes_of
from .rule_docs import with_rule
from .special import Special

S = TypeVar("S", bound=Special)


def _shape_of(given: tuple[Any, ...], named: Any) -> Shape:
    sizes = sizes_of(given, named)
    for size in sizes:
        if type(size) is int and size < -1:
            raise ShapeError(f"{sizes} is not a shape: only -1 may stand for the remaining size")
    return sizes


def sliding_windows(x: S, window: windows.Window) -> S:
    """View (..., height, width) as (..., window height, window width, rows, columns)."""
    if min(*window.size, *window.stride, *window.dilation) < 1 or len(window.size) > x.ndim:
        raise ShapeError(f"{window} cannot slide over shape {x.shape}")
    return apply_view(windows.unfold, x, window=window)


class Reshaping(Special):
    @with_rule(ops.reshape)
    def reshape(self, *sizes: Any, shape: Any = None) -> Self:
        """The same elements, in the same order, in another shape.

        Give the `sizes` one by one, or as a tuple, which may be named `shape`. One of them may be
        -1, to be inferred. The result is a view if the layout in memory allows it, and otherwise a
        copy.

        >>> minigrad.arange(6).reshape(2, -1)
        tensor([[0, 1, 2],
                [3, 4, 5]])
        """
        return apply_view(ops.reshape, self, to=_shape_of(sizes, shape))

    @with_rule(ops.reshape)
    def view(self, *sizes: Any, size: Any = None) -> Self:
        """Like `reshape`, but if the result has to be a copy, it is read-only.

        So a write that was meant for this tensor raises an error, and is never silently lost. Give
        the `sizes` one by one, or as a tuple, which may be named `size`.

        >>> minigrad.zeros(64, 28, 28).view(64, -1).shape
        (64, 784)
        """
        return self._viewed_as(_shape_of(sizes, size))

    def _viewed_as(self, shape: Shape) -> Self:
        result = apply_view(ops.reshape, self, to=shape)
        if result._view is None and result._array.size:
            result._array = read_only(result._array)
        return result

    def view_as(self, other: Tensor) -> Self:
        """`view`, with the shape of `other`."""
        return self.view(other.shape)

    def reshape_as(self, other: Tensor) -> Self:
        """`reshape`, to the shape of `other`."""
        return self.reshape(other.shape)

    @with_rule(ops.reshape)
    def flatten(self, start_dim: int = 0, end_dim: int = -1) -> Self:
        """Merge the dimensions from `start_dim` to `end_dim`, inclusive, into one.

        By default the result is a vector. `flatten(1)` keeps the batch, as a linear layer needs.

        >>> minigrad.zeros(64, 1, 28, 28).flatten(1).shape
        (64, 784)
        """
        shape = self._array.shape
        start, end = axis_of(start_dim, len(shape)), axis_of(end_dim, len(shape)) + 1
        if start >= end:
            raise ValueError(f"flatten's start_dim {start_dim} comes after its end_dim {end_dim}")
        sizes = (*shape[:start], math.prod(shape[start:end]), *shape[end:])
        return apply_view(ops.reshape, self, to=sizes)

    ravel = flatten

    def unflatten(self, dim: int, sizes: Sequence[int]) -> Self:
        """Split the dimension `dim` into dimensions of these `sizes`, of which one may be -1."""
        axis = axis_of(dim, self.ndim)
        return self.reshape(*self.shape[:axis], *sizes, *self.shape[axis + 1 :])

    @with_rule(ops.reshape)
    @numpy_spelling
    def squeeze(self, dim: Dims = None) -> Self:
        """A view without the dimensions of size 1: all of them, or only those in `dim`.

        Name the dimension if a batch may hold a single example, or that one goes too.

        >>> minigrad.zeros(1, 3, 1).squeeze(-1).shape
        (1, 3)
        """
        axes = () if isinstance(dim, tuple | list) and not dim else axes_of(dim, self.ndim)
        sizes = [n for axis, n in enumerate(self.shape) if n != 1 or axis not in axes]
        return apply_view(ops.reshape, self, to=tuple(sizes))

    @with_rule(ops.reshape)
    @numpy_spelling
    def unsqueeze(self, dim: int) -> Self:
        """A view with a new dimension of size 1 at the position `dim`.

        >>> minigrad.zeros(28, 28).unsqueeze(0).shape
        (1, 28, 28)
        """
        shape = self._array.shape
        axis = axis_of(dim, len(shape) + 1)
        return apply_view(ops.reshape, self, to=(*shape[:axis], 1, *shape[axis:]))

    @with_rule(ops.permute)
    def permute(self, *order: Any, dims: Any = None) -> Self:
        """A view with the dimensions in another `order`: dimension `i` is the old `order[i]`.

        Give them one by one, or as a tuple, which may be named `dims`.

        >>> minigrad.zeros(3, 32, 48).permute(1, 2, 0).shape
        (32, 48, 3)
        """
        ndim = self._array.ndim
        axes = [axis_of(dim, ndim) for dim in sizes_of(order, dims)]
        return apply_view(ops.permute, self, order=tuple(axes))

    @with_rule(ops.permute)
    def transpose(self, dim0: int, dim1: int) -> Self:
        """A view with the dimensions `dim0` and `dim1` swapped.

        >>> minigrad.zeros(2, 3, 4).transpose(0, 2).shape
        (4, 3, 2)
        """
        ndim = self._array.ndim
        order, a, b = [*range(ndim or 1)], axis_of(dim0, ndim), axis_of(dim1, ndim)
        order[a], order[b] = b, a
        return apply_view(ops.permute, self, order=tuple(order[:ndim]))

    swapaxes = swapdims = transpose

    @property
    def T(self) -> Self:
        """A view with the dimensions in reverse order. For a matrix, that is its transpose."""
        return apply_view(ops.permute, self, order=tuple(range(self._array.ndim))[::-1])

    @property
    def mT(self) -> Self:
        """A view with the last two dimensions swapped, which transposes each matrix of a batch."""
        ndim = self._array.ndim
        if ndim < 2:
            raise IndexError(f"mT swaps the last two dimensions, which shape {self.shape} lacks")
        return apply_view(ops.permute, self, order=(*range(ndim - 2), ndim - 1, ndim - 2))

    def t(self) -> Self:
        """A view of the transpose of a matrix. A vector or a number stays as it is."""
        if self._array.ndim > 2:
            raise ShapeError(
                f"t() takes at most 2 dimensions, not shape {self.shape}: use transpose()"
            )
        return self.T

    def movedim(self, source: Dims, destination: Dims) -> Self:
        """A view with the dimensions `source` moved to `destination`, and the others in order."""
        ndim = self._array.ndim
        starts = [axis_of(dim, ndim) for dim in integers_of(source)]
        ends = [axis_of(dim, ndim) for dim in integers_of(destination)]
        order = [axis for axis in range(ndim) if axis not in starts]
        for end, start in sorted(zip(ends, starts, strict=True)):
            order.insert(end, start)
        return apply_view(ops.permute, self, order=tuple(order[:ndim]))

    moveaxis = movedim

    @with_rule(ops.broadcast_to)
    def expand(self, *sizes: Any, size: Any = None) -> Self:
        """A view that is broadcast to larger `sizes`, without a copy. -1 keeps a size as it is.

        Only a dimension of size 1 can grow, and new ones go in front. Give the sizes one by one, or
        as a tuple, which may be named `size`.

        >>> minigrad.tensor([[1], [2]]).expand(-1, 3)
        tensor([[1, 1, 1],
                [2, 2, 2]])
        """
        sizes, shape = sizes_of(sizes, size), self._array.shape
        old = (-1,) * (len(sizes) - len(shape)) + shape
        new = tuple([before if wanted == -1 else wanted for wanted, before in zip(sizes, old)])
        if new == shape:
            return self.reshape(new)
        return apply_view(ops.broadcast_to, self, to=new)

    broadcast_to = expand

    def _expanded(self, shape: Shape) -> Self:
        return self if self._array.shape == shape else self.expand(shape)

    def expand_as(self, other: Tensor) -> Self:
        """`expand`, to the shape of `other`."""
        return self.expand(other.shape)

    def repeat(self, *repeats: Any) -> Self:
        """A copy that is tiled along each dimension, as many times as `repeats` says for it.

        >>> minigrad.tensor([1, 2]).repeat(2, 3)
        tensor([[1, 2, 1, 2, 1, 2],
                [1, 2, 1, 2, 1, 2]])
        """
        counts = sizes_of(repeats)
        if len(counts) < self.ndim:
            raise ShapeError(
                f"repeat needs a count for each dimension of {self.shape}, not {counts}"
            )
        pairs = list(zip(counts, (1,) * (len(counts) - self.ndim) + self.shape))
        spaced = self.reshape([n for _, size in pairs for n in (1, size)])
        tiled = spaced.expand([n for pair in pairs for n in pair])
        return forget_base(tiled.clone().reshape([count * size for count, size in pairs]))

    def tile(self, *repeats: Any, dims: Any = None) -> Self:
        """A copy that is tiled along the last dimensions, as many times as `repeats` says for each.

        Give the counts one by one, or as a tuple, which may be named `dims`.
        """
        counts = sizes_of(repeats, dims)
        return self.repeat((1,) * (self.ndim - len(counts)) + counts)

    def contiguous(self, memory_format: Any = None) -> Self:
        """This tensor if its elements lie in memory row by row, and otherwise a copy that does.

        `memory_format` changes no value, and is ignored.
        """
        return self if self.is_contiguous() else self.clone()

    @with_rule(windows.unfold)
    def unfold(self, dimension: int, size: int, step: int) -> Self:
        """A view of the windows of `size` elements along `dimension`, which start `step` apart.

        `dimension` then counts the windows, and a new last dimension runs through each.
        """
        axis = axis_of(dimension, self.ndim)
        rows = self if axis == self.ndim - 1 else self.movedim(axis, -1)
        return sliding_windows(rows, windows.Window((size,), (step,), (1,))).movedim(-1, axis)
