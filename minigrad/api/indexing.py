"""Reading and assigning the elements at some indices."""

import math
import operator
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, Self, TypeVar, cast

import numpy as np

from ..core import dtypes
from ..core.op import ShapeError
from ..core.views import apply_view
from ..core.writes import ALL, write
from ..ops import shapes as ops
from ..ops.dialect import MANY, Key, is_basic, read_only
from ..ops.shortcuts import along, true_places
from .dims import axis_of, common_shape, numpy_spelling
from .keys import checked, key_of, settled
from .operands import Operand
from .reshaping import Reshaping

F = TypeVar("F", bound=Callable[..., Any])


def _on_a_copy(writer: F) -> F:
    @wraps(writer)
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return writer(self.clone(), *args, **kwargs)

    method.__name__ = method.__qualname__ = writer.__name__[:-1]
    return cast(F, method)


class Indexing(Reshaping):
    def __getitem__(self, index: Any) -> Self:
        key = key_of(index)
        if is_basic(key):
            return apply_view(ops.index, self, key=key)
        key, first, picked = settled(key, self._array.ndim)
        result = self._apply(ops.pick, self, key=key)
        if not picked:
            # Only while tracing is a 0-d index not an int. Eagerly, this would have been a view.
            result._array = read_only(result._array)
        if first:
            return result.movedim(range(picked), range(first, first + picked)).clone()
        return result

    def __setitem__(self, index: Any, values: Operand) -> None:
        key, values = key_of(index), self._as_dtype(values, self.dtype)
        if not is_basic(key):
            key, first, picked = settled(key, self.ndim)
            if first and values.ndim:
                spread = values.expand(self.detach()[index].shape)
                values = spread.movedim(range(first, first + picked), range(picked))
        write(self, key, values)

    def __iter__(self) -> Iterator[Self]:
        return (apply_view(ops.index, self, key=(row, ...)) for row in range(len(self)))

    def copy_(self, src: Operand, non_blocking: bool = False) -> Self:
        write(self, ALL, self._as_dtype(src, self._array.dtype))
        return self

    def _key_along(self, name: str, dim: int, index: Operand) -> Key:
        """The key that takes `index` along `dim`, and its own position along the others."""
        shape, places = self._array.shape, self._operand(index)._array
        axis = axis_of(dim, len(shape))
        if len(shape) == 1 and not places.ndim:
            return (checked(name, places, shape[0]),)
        allowed = (*shape[:axis], math.inf, *shape[axis + 1 :])
        if places.ndim != len(shape) or any(map(operator.gt, places.shape, allowed)):
            raise ShapeError(
                f"{name} needs an index with as many dimensions as its input, and no larger "
                f"outside dimension {dim}, but the input has shape {shape} and the index "
                f"{places.shape}"
            )
        return along(axis, checked(name, places, shape[axis])) if shape else ()

    def _key_of_slices(self, name: str, dim: int, index: Operand) -> Key:
        axis, places = axis_of(dim, self._array.ndim), self._operand(index)._array.reshape(-1)
        return (slice(None),) * axis + (checked(name, places, self.shape[axis]),)

    @numpy_spelling
    def gather(self, dim: int, index: Operand) -> Self:
        key = self._key_along("gather", dim, index) if self._array.ndim else ()
        if not key or not key[0].ndim:
            return self[key].clone()
        return self._apply(ops.pick, self, key=key)

    def index_select(self, dim: int, index: Operand) -> Self:
        return self._apply(ops.pick, self, key=self._key_of_slices("index_select", dim, index))

    def select(self, dim: int, index: int) -> Self:
        return self[(slice(None),) * axis_of(dim, self.ndim) + (index,)]

    def take(self, index: Operand) -> Self:
        taken = self.flatten()[index]
        return taken if taken._array.ndim else taken.clone()

    def take_along_dim(self, indices: Operand, dim: int | None = None) -> Self:
        """Like `gather`, but the other dimensions broadcast."""
        rows, places = self, self._operand(indices)
        if dim is None:
            return self.take(places.flatten())
        axis = axis_of(dim, self.ndim)
        rests = [(*x.shape[:axis], 1, *x.shape[axis + 1 :]) for x in (rows, places)]
        if rests[0] != rests[1] and self.ndim == places.ndim:
            sizes = [-1 if i == axis else n for i, n in enumerate(np.broadcast_shapes(*rests))]
            rows, places = rows.expand(sizes), places.expand(sizes)
        return rows.gather(axis, places)

    def masked_select(self, mask: Operand) -> Self:
        places = self._operand(mask)
        if places.dtype != dtypes.boolean:
            raise TypeError(f"a mask must be boolean, not {places.dtype}")
        shape = common_shape([self.shape, places.shape])
        return self._expanded(shape)[places._expanded(shape)]

    # Each of these writes only the places that it is given, and the twin without `_` does so to
    # a copy.

    def _set_(self, key: Key, values: Operand) -> Self:
        """For a key that `keys.py` has already read."""
        write(self, key, self._as_dtype(values, self._array.dtype))
        return self

    def index_fill_(self, dim: int, index: Operand, value: Operand) -> Self:
        return self._set_(self._key_of_slices("index_fill", dim, index), value)

    def index_copy_(self, dim: int, index: Operand, source: Operand) -> Self:
        return self._set_(self._key_of_slices("index_copy", dim, index), source)

    def masked_scatter_(self, mask: Operand, source: Operand) -> Self:
        places = self._operand(mask).bool()._expanded(self.shape)
        self[places] = self._operand(source).flatten()[: np.count_nonzero(places.numpy())]
        return self

    def scatter_(self, dim: int, index: Operand, src: Any = None, *, value: Any = None) -> Self:
        """Write `src` where `gather` would read."""
        values = value if src is None else src
        if getattr(values, "ndim", 0):
            values = self._corner(values, index)
        return self._set_(self._key_along("scatter", dim, index) or ALL, values)

    def scatter_add_(self, dim: int, index: Operand, src: Operand) -> Self:
        return self._add_(*self._scatter_terms(dim, index, src))

    def index_add_(self, dim: int, index: Operand, source: Operand, *, alpha: float = 1) -> Self:
        return self._add_(*self._index_terms(dim, index, source, alpha))

    index_fill, index_copy = _on_a_copy(index_fill_), _on_a_copy(index_copy_)
    masked_scatter, scatter = _on_a_copy(masked_scatter_), _on_a_copy(scatter_)

    def scatter_add(self, dim: int, index: Operand, src: Operand) -> Self:
        """Like `scatter`, but adds, and a repeated index counts every time."""
        return self._added(*self._scatter_terms(dim, index, src))

    def index_add(self, dim: int, index: Operand, source: Operand, *, alpha: float = 1) -> Self:
        """A copy with `source` added where `index_select` would read."""
        return self._added(*self._index_terms(dim, index, source, alpha))

    def _corner(self, src: Operand, index: Operand) -> Self:
        """The part of `src` that `index` has places for."""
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
        """A few terms for a large table are added to a table of just the places that they name."""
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

    def nonzero(self, *, as_tuple: bool = False) -> Any:
        places = self._adopt(true_places(self._array))
        return tuple([places[:, i] for i in range(self.ndim)]) if as_tuple else places

    def argwhere(self) -> Any:
        return self.nonzero()

    def unique(
        self,
        sorted: bool = True,
        return_inverse: bool = False,
        return_counts: bool = False,
        dim: int | None = None,
    ) -> Any:
        """The distinct values, or slices along `dim`, always sorted. They have no gradient."""
        axis = None if dim is None else axis_of(dim, self.ndim)
        values, inverse, counts = np.unique(
            self.numpy(force=True), False, True, True, axis, equal_nan=False
        )
        inverse = inverse.reshape(self.shape if dim is None else -1)
        found = [values, *[inverse] * return_inverse, *[counts] * return_counts]
        return tuple(map(self._operand, found)) if len(found) > 1 else self._operand(values)

    def bincount(self, weights: Operand | None = None, minlength: int = 0) -> Self:
        places = self._array
        length = max(minlength, int(np.max(places)) + 1 if places.size else 0)
        if weights is not None:
            return self._operand(weights).new_zeros(length).index_add(0, self, weights)
        if places.ndim != 1:
            raise ShapeError(f"bincount takes a vector, not shape {places.shape}")
        return self._adopt(np.bincount(checked("bincount", places, length), minlength=length))
