"""Building index keys, and quicker forms of some of NumPy's indexing and view functions."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from .primitives import BITS, MANY, Array, Key, Shape, flat_index


def broadcast(x: Array, shape: Shape) -> Array:
    """np.broadcast_to, without its microseconds of overhead if `x` is a scalar or contiguous."""
    if isinstance(x, np.generic):
        return np.ndarray(shape, x.dtype, x.tobytes(), 0, (0,) * len(shape))
    if type(x) is not np.ndarray or not x.flags.c_contiguous or not _is_concrete(shape):
        return np.broadcast_to(x, shape)
    view = np.ndarray(shape, x.dtype, x, 0, _broadcast_strides(x.shape, x.itemsize, shape))
    view.flags.writeable = False
    return view


def _is_concrete(shape: Shape) -> bool:
    """Whether these are plain sizes, and not the symbolic ones of a trace."""
    return type(shape) is tuple and {int}.issuperset(map(type, shape))


@lru_cache(maxsize=1024)
def _broadcast_strides(old: Shape, itemsize: int, new: Shape) -> Shape:
    """NumPy finds them, on memory that is never touched, and raises if the shapes do not fit."""
    return np.broadcast_to(np.empty(old, f"V{itemsize}"), new).strides


def transposed(x: Array, order: Sequence[int]) -> Array:
    """np.transpose, with less overhead for an ndarray."""
    return x.transpose(order) if type(x) is np.ndarray else np.transpose(x, order)


def cut(x: Array, axis: int, part: int | slice) -> Array:
    """`x`, indexed or sliced along one axis."""
    return x[(slice(None),) * axis + (part,)]


def as_int64(indices: Array) -> Array:
    """Indices that NumPy has found, as int64. Its own have 32 bits on some platforms."""
    return indices if indices.dtype == BITS[8] else indices.astype(np.int64)


def as_intp(indices: Array) -> Array:
    """An ndarray of indices in NumPy's own dtype, which `take`, `repeat` and `bincount` require."""
    return indices.astype(np.intp, casting="same_kind", copy=False)


def positions(size: int, axes_after: int) -> Array:
    """`arange(size)`, followed by `axes_after` axes of size 1. It is cached: never write to it."""
    return _cached_positions(size, axes_after) if size <= MANY else _positions(size, axes_after)


def _positions(size: int, axes_after: int) -> Array:
    return np.arange(size, dtype=np.int64).reshape((size,) + (1,) * axes_after)


_cached_positions = lru_cache(maxsize=256)(_positions)


def along(axis: int, indices: Array, keepdims: bool = True) -> Key:
    """The key that np.take_along_axis would use: `indices` for `axis`, and an arange for others.

    Without `keepdims`, `indices` lacks that axis, as the result of an argmax does.
    """
    key: list[Any] = []
    after = indices.ndim
    for size in indices.shape:
        after -= 1
        key.append(None if keepdims and len(key) == axis else positions(size, after))
    key[axis : axis + keepdims] = [indices]
    return tuple(key)


def picked(x: Array, key: Key) -> Array:
    """`x[key]`, for a key with arrays. A flat index is several times as quick as other kinds."""
    if type(x) is np.ndarray and x.size >= MANY and (flat := flat_index(x, key)) is not None:
        return flat[0].take(as_intp(flat[1]), 0)
    return x[key]


@lru_cache(maxsize=64)
def triangle(rows: int, columns: int, diagonal: int, upper: bool) -> Array:
    """The mask of `triu` if `upper`, and else of `tril`, as a strided view of a single row."""
    offsets = np.arange(-rows, columns)  # Each column minus its row.
    line = offsets >= diagonal if upper else offsets <= diagonal
    return np.ndarray((rows, columns), bool, line, rows, (-1, 1))


def argwhere(x: Array) -> Array:
    """np.argwhere, with less overhead for an ndarray."""
    if type(x) is np.ndarray and x.ndim:
        return np.array(x.nonzero(), np.int64).T
    return as_int64(np.argwhere(x))


def rolled(x: Array, shift: int, axis: int) -> Array:
    """np.roll along one axis, for any kind of array."""
    size = x.shape[axis]
    if type(x) is not np.ndarray:  # The compiler can fuse a gather into the loop around it.
        return cut(x, axis, np.roll(np.arange(size), shift))  # type: ignore[arg-type]
    edge = -shift % (size or 1)
    return np.concatenate([cut(x, axis, slice(edge, None)), cut(x, axis, slice(edge))], axis)
