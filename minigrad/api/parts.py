"""Joining tensors, cutting them into parts, and putting the parts in another order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import index
from typing import Any, Self

import numpy as np

from ..core.views import apply_view, forget_base
from ..ops import pointwise
from ..ops import shapes as ops
from ..ops.op import ShapeError
from ..ops.places import as_intp, triangle
from ..ops.primitives import Shape
from .dims import Dims, axes_of, axis_of, integers_of, numpy_spelling, sizes_of
from .operands import Operand
from .rule_docs import with_rule
from .scattering import Scattering

_FORWARDS, _BACKWARDS = slice(None), slice(None, None, -1)


class Parts(Scattering):
    @classmethod
    def _cat(cls, tensors: Sequence[Operand], dim: int = 0) -> Self:
        parts = [cls._operand(x) for x in tensors]
        shapes = [x._array.shape for x in parts]
        # An empty vector joins anything, so that a loop can start from tensor([]).
        if (0,) in shapes and len(model := max(shapes, key=len)) > 1:
            nothing = [0 if i == axis_of(dim, len(model)) else n for i, n in enumerate(model)]
            return cls._cat([x.reshape(nothing) if x.shape == (0,) else x for x in parts], dim)
        if len(set(map(len, shapes))) != 1 or not shapes[0]:
            raise ShapeError(
                f"cat needs tensors with the same number of dimensions, at least one, but got "
                f"shapes {shapes}. To join single numbers, use stack."
            )
        axis = axis_of(dim, len(shapes[0]))
        edges = [0, *accumulate([shape[axis] for shape in shapes])]
        return cls._apply(ops.cat, *parts, axis=axis, edges=edges)

    @classmethod
    def _stack(cls, tensors: Sequence[Operand], dim: int = 0) -> Self:
        parts = [cls._operand(x) for x in tensors]
        if len(shapes := {x._array.shape for x in parts}) != 1:
            raise ShapeError(f"stack needs tensors of one shape, but got {sorted(shapes)}")
        return cls._apply(ops.stack, *parts, axis=axis_of(dim, parts[0]._array.ndim + 1))

    def _at(self, axis: int, part: int | slice) -> Self:
        """A view of one index or slice along an axis."""
        return apply_view(ops.index, self, key=(_FORWARDS,) * axis + (part, ...))

    @with_rule(ops.index)
    def narrow(self, dim: int, start: int, length: int) -> Self:
        """A view of `length` elements along `dim`, from `start` on."""
        axis = axis_of(dim, self.ndim)
        first = start + self.shape[axis] if start < 0 else start
        if not 0 <= first <= first + length <= self.shape[axis]:
            raise ShapeError(
                f"dimension {dim} of {self.shape} has no {length} elements from {start} on"
            )
        return self._at(axis, slice(index(first), index(first + length)))

    @numpy_spelling
    def split(
        self, split_size_or_sections: Any = None, dim: int = 0, *, split_size: Any = None
    ) -> tuple[Self, ...]:
        """Cut along `dim` into a tuple of views, given one size for all or a list of sizes.

        With one size, the last part may be smaller. PyTorch's function calls that argument
        `split_size_or_sections` and its method `split_size`, and both work here.

        >>> minigrad.arange(5).split(2)
        (tensor([0, 1]), tensor([2, 3]), tensor([4]))
        """
        sizes = split_size_or_sections if split_size is None else split_size
        length = self.size(dim)
        if isinstance(sizes, list | tuple):
            edges = [0, *accumulate(map(index, sizes))]
        else:
            edges = [*range(0, length or 1, sizes), length] if sizes > 0 else [0]
        if edges[-1] != length or edges != sorted(edges):
            raise ShapeError(f"cannot split dimension {dim} of {self.shape} into sizes {sizes}")
        axis = axis_of(dim, self.ndim)
        return tuple([self._at(axis, slice(start, end)) for start, end in pairwise(edges)])

    @numpy_spelling
    def chunk(self, chunks: int, dim: int = 0) -> tuple[Self, ...]:
        """Cut along `dim` into at most `chunks` views of equal size. The last may be smaller.

        >>> minigrad.arange(6).chunk(2)
        (tensor([0, 1, 2]), tensor([3, 4, 5]))
        """
        if chunks < 1:
            raise ValueError(f"there must be at least one chunk, not {chunks}")
        return self.split(math.ceil(self.size(dim) / chunks) or 1, dim)

    def tensor_split(self, indices_or_sections: Any, dim: int = 0) -> tuple[Self, ...]:
        """Cut along `dim` into views.

        `indices_or_sections` is a list of the places to cut at, or a number of nearly equal parts.
        """
        axis, cuts = axis_of(dim, self.ndim), np.asarray(indices_or_sections).tolist()
        if not isinstance(cuts, list):
            if cuts < 1:
                raise ValueError(f"there must be at least one section, not {cuts}")
            size, longer = divmod(self.shape[axis], cuts)
            cuts = [size * i + min(i, longer) for i in range(1, cuts)]
        return tuple([self._at(axis, slice(*edges)) for edges in pairwise([0, *cuts, None])])

    @numpy_spelling
    def unbind(self, dim: int = 0) -> tuple[Self, ...]:
        """A view of each slice along `dim`, without that dimension."""
        axis = axis_of(dim, self.ndim)
        return tuple([self._at(axis, place) for place in range(self.shape[axis])])

    def diff(self, n: int = 1, dim: int = -1) -> Self:
        """Each element minus the one before it along `dim`, done `n` times over."""
        result, axis = self, axis_of(dim, self.ndim)
        for _ in range(min(n, self.shape[axis])):
            result = result._at(axis, slice(1, None)) - result._at(axis, slice(-1))
        return result

    @numpy_spelling
    def repeat_interleave(
        self, repeats: Any, dim: int | None = None, *, output_size: int | None = None
    ) -> Self:
        """Repeat each element, or each slice along `dim`, so that its copies are adjacent.

        `repeats` is one count, or a vector with a count for each. `output_size` is ignored.

        >>> minigrad.tensor([1, 2]).repeat_interleave(2)
        tensor([1, 1, 2, 2])
        """
        x, axis = (self.flatten(), 0) if dim is None else (self, dim)
        places = np.arange(x.size(axis)).repeat(as_intp(np.asarray(repeats)))
        return self._apply(ops.pick, x, key=(_FORWARDS,) * axis_of(axis, x.ndim) + (places,))

    @with_rule(ops.roll)
    def roll(self, shifts: Dims, dims: Dims = None) -> Self:
        """Move the elements by `shifts` along `dims`. Those that fall off the end wrap around.

        Without `dims`, they move as in the flattened tensor.

        >>> minigrad.arange(4).roll(1)
        tensor([3, 0, 1, 2])
        """
        if dims is None:
            return forget_base(self.flatten().roll(shifts, 0).reshape(self.shape))
        result = self
        for shift, dim in zip(integers_of(shifts), integers_of(dims), strict=True):
            result = self._apply(ops.roll, result, shift=shift, axis=axis_of(dim, self.ndim))
        return result

    def flip(self, *axes: Any, dims: Dims = None) -> Self:
        """A copy with the order of the elements reversed along some dimensions.

        Give these `axes` one by one, or as a tuple, which may be named `dims`.

        >>> minigrad.tensor([[1, 2], [3, 4]]).flip(1)
        tensor([[2, 1],
                [4, 3]])
        """
        chosen = sizes_of(axes, dims)
        return self._flipped(axes_of(chosen, self._array.ndim) if chosen else ()).clone()

    def _flipped(self, axes: Shape) -> Self:
        """A reversed view that is not registered as one, so it must be copied before any write."""
        key = [_BACKWARDS if axis in axes else _FORWARDS for axis in range(self._array.ndim)]
        return self._apply(ops.index, self, key=(*key, ...))

    def fliplr(self) -> Self:
        """A copy with the columns in reverse order."""
        return self.flip(1)

    def flipud(self) -> Self:
        """A copy with the rows in reverse order."""
        return self.flip(0)

    def rot90(self, k: int = 1, dims: Sequence[int] = (0, 1)) -> Self:
        """A copy, rotated by `k` quarter turns from the first of `dims` towards the second."""
        first, second = (axis_of(dim, self._array.ndim) for dim in dims)
        turned = self._flipped([(), (second,), (first, second), (first,)][k % 4])
        return (turned.transpose(first, second) if k % 2 else turned).clone()

    def tril(self, diagonal: int = 0) -> Self:
        """The lower triangle of each matrix, up to `diagonal`, with zeros above it.

        0 is the main diagonal, and positive ones lie above that.

        >>> minigrad.ones(3, 3).tril()
        tensor([[1., 0., 0.],
                [1., 1., 0.],
                [1., 1., 1.]])
        """
        return self._triangle(diagonal, False)

    def triu(self, diagonal: int = 0) -> Self:
        """The upper triangle of each matrix, from `diagonal` on, with zeros below it.

        0 is the main diagonal, and positive ones lie above that.
        """
        return self._triangle(diagonal, True)

    def _triangle(self, diagonal: int, upper: bool) -> Self:
        mask = triangle(self.size(-2), self.size(-1), index(diagonal), upper)
        zero = 0 if self._array.dtype.kind != "b" else False
        return self._apply(pointwise.where, self, zero, mask=mask)

    def diagonal(self, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Self:
        """The diagonal of the matrices in `dim1` and `dim2`, as the last dimension.

        A positive `offset` takes one above the main diagonal. The result is a view if the matrices
        can be flattened without a copy.
        """
        ndim = self._array.ndim
        last = (axis_of(dim1, ndim), axis_of(dim2, ndim)) == (ndim - 2, ndim - 1)
        matrices = self if last else self.movedim((dim1, dim2), (-2, -1))
        *batch, rows, columns = matrices._array.shape
        count = max(min(rows + min(offset, 0), columns - max(offset, 0)), 0)
        start = index(offset if offset > 0 else -offset * columns)
        part = slice(start, start + index(count) * (columns + 1), columns + 1)
        return matrices._viewed_as((*batch, rows * columns))._at(len(batch), part)

    def diag(self, diagonal: int = 0) -> Self:
        """A diagonal of a matrix, or the matrix that has a vector as that diagonal."""
        if self.ndim not in (1, 2):
            raise ShapeError(f"diag takes a vector or a matrix, not shape {self.shape}")
        return self.diagonal(diagonal).clone() if self.ndim == 2 else self.diag_embed(diagonal)

    def diag_embed(self, offset: int = 0) -> Self:
        """A matrix for each vector along the last dimension, which becomes its diagonal.

        A positive `offset` puts it above the main diagonal, and a negative one below.
        """
        size, rows = self.size(-1) + abs(offset), np.arange(self.size(-1)) + max(-offset, 0)
        key = (slice(None),) * (self.ndim - 1) + (rows, rows + offset)
        return self.new_zeros(*self.shape[:-1], size, size)._set_(key, self)
