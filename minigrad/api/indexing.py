"""Reading and assigning the elements at some indices."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from ..core import dtypes
from ..core.views import apply_view
from ..core.writes import ALL, write
from ..ops import shapes as ops
from ..ops.op import ShapeError
from ..ops.places import along, argwhere
from ..ops.primitives import Key, is_basic, read_only
from .dims import axis_of, common_shape, numpy_spelling
from .keys import advanced_key, checked_indices, key_of
from .operands import Operand
from .reshaping import Reshaping
from .rule_docs import with_rule


class Indexing(Reshaping):
    def __getitem__(self, index: Any) -> Self:
        key = key_of(index, self._array.shape)
        if type(index) is int or is_basic(key):
            return apply_view(ops.index, self, key=key)
        key, offset, count = advanced_key(key, self._array.ndim)
        result = self._apply(ops.pick, self, key=key)
        if not count:
            # A traced 0-d index. Eagerly it is an int and gives a view, so forbid writes here.
            result._array = read_only(result._array)
        if offset:
            return result.movedim(range(count), range(offset, offset + count)).clone()
        return result

    def __setitem__(self, index: Any, values: Operand) -> None:
        key, values = key_of(index, self._array.shape), self._as_dtype(values, self.dtype)
        if not is_basic(key):
            key, offset, count = advanced_key(key, self.ndim)
            if offset and values.ndim:
                expanded = values.expand(self.detach()[index].shape)
                values = expanded.movedim(range(offset, offset + count), range(count))
        write(self, key, values)

    def __iter__(self) -> Iterator[Self]:
        return (apply_view(ops.index, self, key=(row, ...)) for row in range(len(self)))

    def copy_(self, src: Operand, non_blocking: bool = False) -> Self:
        """Overwrite this tensor with `src`, which is broadcast and converted to its dtype.

        It returns this tensor. `non_blocking` means nothing on a CPU.

        >>> minigrad.zeros(2, 2).copy_(minigrad.tensor([1, 2]))
        tensor([[1., 2.],
                [1., 2.]])
        """
        write(self, ALL, self._as_dtype(src, self._array.dtype))
        return self

    def _key_along(self, name: str, dim: int, index: Operand) -> Key:
        """The checked key for `gather` or `scatter`. `name` is the caller's, for errors."""
        shape, indices = self._array.shape, self._operand(index)._array
        axis = axis_of(dim, len(shape))
        if len(shape) == 1 and not indices.ndim:
            return (checked_indices(name, indices, shape[0]),)
        allowed = (*shape[:axis], math.inf, *shape[axis + 1 :])
        if indices.ndim != len(shape) or any(map(operator.gt, indices.shape, allowed)):
            raise ShapeError(
                f"{name} needs an index with as many dimensions as its input, and no larger "
                f"outside dimension {dim}, but the input has shape {shape} and the index "
                f"{indices.shape}"
            )
        return along(axis, checked_indices(name, indices, shape[axis])) if shape else ()

    def _key_of_slices(self, name: str, dim: int, index: Operand) -> Key:
        """The checked key that selects whole slices, at `index` along `dim`."""
        axis, flat = axis_of(dim, self._array.ndim), self._operand(index)._array.reshape(-1)
        return (slice(None),) * axis + (checked_indices(name, flat, self.shape[axis]),)

    @with_rule(ops.pick)
    @numpy_spelling
    def gather(self, dim: int, index: Operand) -> Self:
        """Pick elements along `dim`: for `dim=1`, `result[i, j] = self[i, index[i, j]]`.

        `index` holds integers, and has as many dimensions as `self`. The result has its shape.

        >>> scores, labels = minigrad.tensor([[0.1, 0.9], [0.8, 0.2]]), minigrad.tensor([1, 0])
        >>> scores.gather(1, labels[:, None])
        tensor([[0.9000],
                [0.8000]])
        """
        key = self._key_along("gather", dim, index) if self._array.ndim else ()
        if not key or not key[0].ndim:
            return self[key].clone()
        return self._apply(ops.pick, self, key=key)

    @with_rule(ops.pick)
    def index_select(self, dim: int, index: Operand) -> Self:
        """A copy of the slices along `dim` whose numbers are in the vector `index`.

        >>> minigrad.arange(6).reshape(2, 3).index_select(1, minigrad.tensor([2, 0]))
        tensor([[2, 0],
                [5, 3]])
        """
        return self._apply(ops.pick, self, key=self._key_of_slices("index_select", dim, index))

    @with_rule(ops.index)
    def select(self, dim: int, index: int) -> Self:
        """A view of the slice at `index` along `dim`, without that dimension."""
        return self[(slice(None),) * axis_of(dim, self.ndim) + (index,)]

    def take(self, index: Operand) -> Self:
        """The elements at `index` in the flattened tensor, in the shape of `index`."""
        indices = self._operand(index)
        taken = self.flatten()[indices.long() if indices.dtype == dtypes.uint8 else indices]
        return taken if taken._array.ndim else taken.clone()

    def take_along_dim(self, indices: Operand, dim: int | None = None) -> Self:
        """Pick the elements at `indices` along `dim`, as `gather` does, but with broadcasting.

        Without `dim`, the indices count through the flattened tensor.
        """
        rows, indices = self, self._operand(indices)
        if dim is None:
            return self.take(indices.flatten())
        axis = axis_of(dim, self.ndim)
        other_sizes = [(*x.shape[:axis], 1, *x.shape[axis + 1 :]) for x in (rows, indices)]
        if other_sizes[0] != other_sizes[1] and self.ndim == indices.ndim:
            common = np.broadcast_shapes(*other_sizes)
            sizes = [-1 if i == axis else n for i, n in enumerate(common)]
            rows, indices = rows.expand(sizes), indices.expand(sizes)
        return rows.gather(axis, indices)

    def masked_select(self, mask: Operand) -> Self:
        """A vector of the elements where `mask` is True. The two are broadcast together."""
        mask = self._operand(mask)
        if mask.dtype != dtypes.boolean:
            raise TypeError(f"a mask must be boolean, not {mask.dtype}")
        shape = common_shape([self.shape, mask.shape])
        return self._expanded(shape)[mask._expanded(shape)]

    def nonzero(self, *, as_tuple: bool = False) -> Any:
        """The indices of the elements that are not zero, as a matrix with a row for each.

        With `as_tuple`, the result is one vector for each dimension, which can be used as an index.

        >>> minigrad.tensor([[0, 5], [7, 0]]).nonzero()
        tensor([[0, 1],
                [1, 0]])
        """
        indices = self._adopt(argwhere(self._array))
        return tuple([indices[:, i] for i in range(self.ndim)]) if as_tuple else indices

    def argwhere(self) -> Any:
        """The indices of the elements that are not zero, as a matrix with a row for each."""
        return self.nonzero()
