"""Methods that write or add values at some indices.

Each whose name ends in `_` touches only the places that it is given.
"""

from __future__ import annotations

import operator
from typing import Any, Self

import numpy as np

from ..core.writes import ALL, write
from ..ops import shapes as ops
from ..ops.op import ShapeError
from ..ops.primitives import MANY, Key
from .indexing import Indexing
from .operands import Operand
from .rule_docs import with_rule


class Scattering(Indexing):
    def _set_(self, key: Key, values: Operand) -> Self:
        """`self[key] = values`, for a key that `keys.py` has already checked and converted."""
        write(self, key, self._as_dtype(values, self._array.dtype))
        return self

    def index_fill_(self, dim: int, index: Operand, value: Operand) -> Self:
        """Set the slices at `index` along `dim` to `value`."""
        return self._set_(self._key_of_slices("index_fill", dim, index), value)

    def index_copy_(self, dim: int, index: Operand, source: Operand) -> Self:
        """Copy the slices of `source` to the places `index` along `dim`."""
        return self._set_(self._key_of_slices("index_copy", dim, index), source)

    def masked_scatter_(self, mask: Operand, source: Operand) -> Self:
        """Copy the elements of `source`, in order, to the places where `mask` is True."""
        places = self._operand(mask).bool()._expanded(self.shape)
        self[places] = self._operand(source).flatten()[: np.count_nonzero(places.numpy())]
        return self

    def scatter_(self, dim: int, index: Operand, src: Any = None, *, value: Any = None) -> Self:
        """Write `src`, or one `value`, to the places that `gather(dim, index)` would read."""
        values = value if src is None else src
        if getattr(values, "ndim", 0):
            values = self._corner(values, index)
        return self._set_(self._key_along("scatter", dim, index) or ALL, values)

    def scatter_add_(self, dim: int, index: Operand, src: Operand) -> Self:
        """Add `src` at the places that `gather(dim, index)` would read. Repeats all count."""
        return self._add_(*self._scatter_terms(dim, index, src))

    def index_add_(self, dim: int, index: Operand, source: Operand, *, alpha: float = 1) -> Self:
        """Add `alpha` times the slices of `source` to the slices at `index` along `dim`."""
        return self._add_(*self._index_terms(dim, index, source, alpha))

    def index_fill(self, dim: int, index: Operand, value: Operand) -> Self:
        """A copy in which the slices at the vector `index` along `dim` are set to `value`."""
        return self.clone().index_fill_(dim, index, value)

    def index_copy(self, dim: int, index: Operand, source: Operand) -> Self:
        """A copy in which the slices at the vector `index` along `dim` are those of `source`."""
        return self.clone().index_copy_(dim, index, source)

    def masked_scatter(self, mask: Operand, source: Operand) -> Self:
        """A copy with the elements of `source`, in order, at the places where `mask` is True."""
        return self.clone().masked_scatter_(mask, source)

    def scatter(self, dim: int, index: Operand, src: Any = None, *, value: Any = None) -> Self:
        """A copy with `src`, or one `value`, at the places that `gather(dim, index)` would read.

        For `dim=1`, that is `result[i, index[i, j]] = src[i, j]`.

        >>> minigrad.zeros(2, 3).scatter(1, minigrad.tensor([[2], [0]]), 1)
        tensor([[0., 0., 1.],
                [1., 0., 0.]])
        """
        return self.clone().scatter_(dim, index, src, value=value)

    @with_rule(ops.scatter_add)
    def scatter_add(self, dim: int, index: Operand, src: Operand) -> Self:
        """A copy with `src` added at the places that `gather(dim, index)` would read.

        An index that is repeated counts every time.

        >>> minigrad.zeros(3).scatter_add(0, minigrad.tensor([0, 2, 0]), minigrad.ones(3))
        tensor([2., 0., 1.])
        """
        return self._added(*self._scatter_terms(dim, index, src))

    @with_rule(ops.scatter_add)
    def index_add(self, dim: int, index: Operand, source: Operand, *, alpha: float = 1) -> Self:
        """A copy with `alpha` times the slices of `source` added at `index` along `dim`."""
        return self._added(*self._index_terms(dim, index, source, alpha))

    def _corner(self, src: Operand, index: Operand) -> Self:
        """`src`, cut down to the shape of `index`."""
        src, shape = self._operand(src), self._operand(index).shape
        if src.shape == shape:
            return src
        if src.ndim != len(shape) or any(map(operator.lt, src.shape, shape)):
            raise ShapeError(
                f"an index of shape {shape} needs more values than shape {src.shape} has"
            )
        return src[tuple(map(slice, shape))]

    def _scatter_terms(self, dim: int, index: Operand, src: Operand) -> tuple[Key, Self]:
        return self._key_along("scatter_add", dim, index) or ALL, self._corner(src, index)

    def _index_terms(self, dim: int, index: Operand, source: Any, alpha: float) -> tuple[Key, Any]:
        key, shape = self._key_of_slices("index_add", dim, index), self.shape
        source = self._operand(source)
        if source.shape != (wanted := shape[: len(key) - 1] + key[-1].shape + shape[len(key) :]):
            raise ShapeError(f"index_add needs a source of shape {wanted}, not {source.shape}")
        return key, self._scaled(source, alpha)

    def _added(self, key: Key, values: Self) -> Self:
        values = self._as_dtype(values, self._array.dtype)
        return self + self._apply(ops.scatter_add, values, to=self.shape, keys=[key])

    def _add_(self, key: Key, values: Self) -> Self:
        """`self[key] += values`, where a repeated index counts every time.

        For a few values and a large tensor, only the elements that they name are read and written.
        """
        arrays = [part for part in key if type(part) is not slice]
        plain = all(type(part) is np.ndarray and part.ndim for part in arrays)
        if not plain or self._array.size < MANY + 16 * values._array.size:
            return self.copy_(self._added(key, values))
        slices = key[: len(key) - len(arrays)]
        sizes = self.shape[len(slices) : len(key)]
        places = np.ravel_multi_index(arrays, sizes)
        named, ranks = np.unique(places.reshape(-1), return_inverse=True)
        key = (*slices, *np.unravel_index(named, sizes))
        part = self._apply(ops.pick, self, key=key)
        return self._set_(key, part._added((*slices, ranks.reshape(places.shape)), values))
