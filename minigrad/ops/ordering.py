"""Ops that find indices by the order of the elements. Indices have no gradient."""

from typing import Any

import numpy as np

from .op import Op
from .places import along, as_int64, cut, picked, positions, rolled
from .primitives import MANY, Array
from .running import running

_SINGLE = np.dtype(np.float32)
_LAST = np.iinfo(np.int32).max
NEEDS_ELEMENTS = "there must be at least one element to choose from"


def ranking(x: Array, *, axis: int, descending: bool = False, count: int | None = None) -> Array:
    """The first `count` indices of a stable argsort, in which a NaN is the largest number."""
    size = x.shape[axis]
    count = size if count is None else count
    if type(x) is np.ndarray and x.dtype is _SINGLE and x.size >= MANY and size < 2**32 and count:
        keys = _sorting_keys(x.swapaxes(axis, -1))
        rows = (~keys if descending else keys).reshape(-1, size)
        order = _smallest(rows, count).reshape(*keys.shape[:-1], count)
        return np.ascontiguousarray(order.swapaxes(axis, -1))
    if not descending:
        order = _argsort(x, axis)
        return order if count == size else cut(order, axis, slice(count)) + 0  # A copy.
    order = _argsort(cut(x, axis, slice(None, None, -1)), axis)
    return size - 1 - cut(order, axis, slice(None, -count - 1, -1))


def _argsort(x: Array, axis: int) -> Array:
    sort: Any = np.ndarray.argsort if type(x) is np.ndarray else np.argsort  # Less overhead.
    return as_int64(sort(x, axis, kind="stable"))


def _sorting_keys(x: Array) -> Array:
    """Integers that lie in the same order as these floats."""
    x = np.add(x, 0, order="C")  # Which turns -0 into 0.
    x[x != x] = np.nan  # Of all the patterns of bits that mean NaN, the one without a sign.
    bits = x.view(np.int32)
    bits ^= (bits >> 31) & _LAST
    return bits


def _smallest(keys: Array, count: int) -> Array:
    """The indices of the smallest keys in each row, in order. This overwrites `keys`."""
    if count <= 8 and keys.shape[1] >= 16 * count:
        rows, order = np.arange(len(keys)), np.empty((len(keys), count), np.int64)
        for turn in range(count):
            order[:, turn] = places = keys.argmin(1)
            keys[rows, places] = _LAST
        return order
    # With its place in its low bits, no key ties, so NumPy's quickest sort is a stable one.
    packed = keys.astype(np.int64)
    packed <<= 32
    packed |= np.arange(keys.shape[1])
    if 16 * count < keys.shape[1]:
        packed.partition(count)
        packed = packed[:, :count]
    packed.sort()
    return packed[:, :count] & (2**32 - 1)


def _at(order: Array, axis: int, place: int, keepdims: bool) -> Array:
    return cut(order, axis, slice(place, place + 1) if keepdims else place)


def _kth(x: Array, *, axis: int, keepdims: bool, k: int) -> Array:
    return _at(ranking(x, axis=axis, count=k), axis, k - 1, keepdims) + 0


def _median(x: Array, *, axis: int, keepdims: bool) -> Array:
    """The index of the lower of the two middle elements, or else of a NaN."""
    has_nan = np.maximum.reduce(x != x, axis, keepdims=keepdims)  # type: ignore[call-overload]
    order, end = ranking(x, axis=axis), x.shape[axis] - 1
    return np.where(has_nan, _at(order, axis, end, keepdims), _at(order, axis, end // 2, keepdims))


def _last_marked(marked: Array, axis: int) -> Array:
    """For each element, the last index up to its own that is marked."""
    places = positions(marked.shape[axis], marked.ndim - 1 - axis)
    return running(np.maximum, marked * places, axis)


def _mode(x: Array, *, axis: int, keepdims: bool) -> Array:
    """The last index of the most frequent value: where the longest run ends, once sorted."""
    order = ranking(x, axis=axis)
    values = picked(x, along(axis, order))
    starts = _last_marked(values != rolled(values, 1, axis), axis)
    lengths = positions(x.shape[axis], x.ndim - 1 - axis) - starts
    return _at(order[along(axis, lengths.argmax(axis, keepdims=True))], axis, 0, keepdims)


def _running_arg_extreme(x: Array, *, axis: int, largest: bool) -> Array:
    """The indices that `cummax` or `cummin` returns."""
    best = running(np.maximum if largest else np.minimum, x, axis)
    return _last_marked((x == best) | (x != x), axis)


argmax = Op(
    "argmax",
    lambda x, *, axis, keepdims: as_int64(x.argmax(axis, keepdims=keepdims)),
    hint=NEEDS_ELEMENTS,
)
argmin = Op(
    "argmin",
    lambda x, *, axis, keepdims: as_int64(x.argmin(axis, keepdims=keepdims)),
    hint=NEEDS_ELEMENTS,
)
argsort = Op("argsort", ranking)
kth = Op("kthvalue", _kth)
median = Op("median", _median, hint=NEEDS_ELEMENTS)
mode = Op("mode", _mode, hint=NEEDS_ELEMENTS)
running_arg_extreme = Op("cummax_indices", _running_arg_extreme)
