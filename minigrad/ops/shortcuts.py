"""Quicker ways to what one NumPy call gives, for the cases in which that call is slow.

Only true ndarrays take them. Any other kind of array gets the plain call, which it already knows.
"""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from .dialect import BITS, MANY, Array, Key, Shape, erfinv, flattened, polynomial

_SINGLE = np.dtype(np.float32)
_ARRAYS = np.ndarray, np.float32
_EVERYTHING = (slice(None),)
_CENTRE = 5.0  # Of erfinv: where -log(1 - x * x) is below this, as it is up to x = 0.9966.


def _is_floats(x: Any) -> bool:
    return type(x) is np.ndarray and x.dtype.char in "fd"


def _is_many_singles(x: Any) -> bool:
    return type(x) is np.ndarray and x.dtype is _SINGLE and x.size >= 4 * MANY


def all_finite(x: Array) -> bool:
    """Whether a look at an ndarray shows no infinity and no NaN."""
    return type(x) is np.ndarray and np.count_nonzero(np.isfinite(x)) == x.size


def power(a: Array, b: Array) -> Array:
    """`a ** b`, which for a negative `a` takes hundreds of times as long as a product."""
    if type(b) not in (int, float) or not _is_floats(a) or not 2 <= abs(b) <= 16 or b % 1:
        return a**b
    result = a
    for bit in f"{int(abs(b)):b}"[1:]:
        result = result * result
        if bit == "1":
            result *= a
    return result if b > 0 else 1 / result


def _whole_quotient(a: Array, b: Array, rounding: Any) -> Array | None:
    """NumPy's `//` and `%` take one number at a time. In float64, a quotient of float32 numbers
    is never rounded onto a whole number, and its product with `b` is exact, unless it is huge."""
    if _is_many_singles(a) and (type(b) in (int, float) or type(b) in _ARRAYS):
        b = np.asarray(b, _SINGLE)
        quotient = np.divide(a, b, dtype=np.float64)
        if all_finite(b) and -(2**22) < quotient.min() <= quotient.max() < 2**22:
            return rounding(quotient, quotient)
    return None


def floor_quotient(a: Array, b: Array) -> Array:
    return a // b if (whole := _whole_quotient(a, b, np.floor)) is None else whole.astype(_SINGLE)


def quick_remainder(a: Array, b: Array, rounding: Any) -> Array | None:
    """What is left of `a` when the quotient is rounded so, or None if there is no shortcut."""
    if (whole := _whole_quotient(a, b, rounding)) is None:
        return None
    whole *= np.asarray(b, _SINGLE)
    rest = np.subtract(a, whole, whole).astype(_SINGLE)
    signed = np.asarray(a if rounding is np.trunc else b, _SINGLE)  # Whose sign a zero gets too.
    rest.view(np.uint32)[...] |= signed.view(np.uint32) & np.uint32(2**31)
    return rest


def floor_remainder(a: Array, b: Array) -> Array:
    return a % b if (rest := quick_remainder(a, b, np.floor)) is None else rest


def quick_erfinv(x: Array) -> Array:
    """A polynomial, as Giles (2010) suggests. The few elements near 1 are left to SciPy."""
    if not _is_many_singles(x):
        return erfinv(x)
    distance = np.log((1 - x) * (1 + x)) + _CENTRE / 2
    result = x * polynomial(distance, _erfinv_fit())
    if (outside := ~(distance > -_CENTRE / 2)).any():
        result[outside] = erfinv(x[outside])
    return result


@cache
def _erfinv_fit() -> list[float]:
    from numpy.polynomial import Chebyshev, Polynomial

    def ratio(distance: Array) -> Array:
        x = np.sqrt(-np.expm1(distance - _CENTRE / 2))
        return erfinv(x) / x

    fitted = Chebyshev.interpolate(ratio, 9, [-_CENTRE / 2, _CENTRE / 2])
    return list(map(float, fitted.convert(kind=Polynomial).coef))


def select(mask: Array, a: Array, b: Array) -> Array:
    """np.where, which branches on each element, and so is slow when the mask has no pattern."""
    if type(mask) is np.ndarray and mask.size >= MANY:
        arrays = [x for x in (a, b) if type(x) not in (int, float)]
        if arrays and all(map(_is_floats, arrays)):
            dtype = np.result_type(a, b)
            yes, no = (np.asarray(x, dtype).view(BITS[dtype.itemsize]) for x in (a, b))
            if not no.ndim and not no:
                return (yes * mask).view(dtype)
            changes = (yes ^ no) * mask
            changes ^= no
            return changes.view(dtype)
    return np.where(mask, a, b)


def clip(x: Array, low: float | None, high: float | None) -> Array:
    """A NaN stays one."""
    if _is_floats(x):
        return x.clip(-math.inf if low is None else low, math.inf if high is None else high)
    if x.dtype.kind in "iu":  # Bytes have nothing below -1, and no -1 to put in its place.
        limits, whole = np.iinfo(x.dtype), x.dtype.type
        low = whole(max(low, limits.min)) if type(low) is int else low
        high = whole(min(high, limits.max)) if type(high) is int else high
    x = x if low is None else np.where(x <= low, low, x)
    return x if high is None else np.where(x >= high, high, x)


def positive_part(x: Array) -> Array:
    return clip(x, 0, None) if _is_floats(x) and x.size >= MANY else np.maximum(x, 0)


def stretched(x: Array, shape: Shape) -> Array:
    """np.broadcast_to, which takes several microseconds to start."""
    if isinstance(x, np.generic):
        return np.ndarray(shape, x.dtype, x.tobytes(), 0, (0,) * len(shape))
    return np.broadcast_to(x, shape)


def transposed(x: Array, order: Sequence[int]) -> Array:
    return x.transpose(order) if type(x) is np.ndarray else np.transpose(x, order)


def cut(x: Array, axis: int, part: int | slice) -> Array:
    return x[_EVERYTHING * axis + (part,)]


def positions(size: int, axes_after: int) -> Array:
    """0 to `size - 1`, along an axis that has so many after it. They must not be written to."""
    return _few_positions(size, axes_after) if size <= MANY else _positions(size, axes_after)


def _positions(size: int, axes_after: int) -> Array:
    return np.arange(size).reshape((size,) + (1,) * axes_after)


_few_positions = lru_cache(maxsize=256)(_positions)


def along(axis: int, places: Array, keepdims: bool = True) -> Key:
    """The key that takes `places` along `axis`, and their own position along the others."""
    key: list[Any] = []
    after = places.ndim
    for size in places.shape:
        after -= 1
        key.append(None if keepdims and len(key) == axis else positions(size, after))
    key[axis : axis + keepdims] = [places]
    return tuple(key)


def picked(x: Array, key: Key) -> Array:
    """`x[key]`, which is several times as quick with one array of places as with more or a mask."""
    if type(x) is np.ndarray and x.size >= MANY and (flat := flattened(x, key)) is not None:
        return flat[0].take(flat[1], 0)
    return x[key]


@lru_cache(maxsize=64)
def triangle(rows: int, columns: int, diagonal: int, upper: bool) -> Array:
    """A mask that is alike along each diagonal, and so can be a view of one line."""
    offsets = np.arange(-rows, columns)  # Each column minus its row.
    line = offsets >= diagonal if upper else offsets <= diagonal
    return np.ndarray((rows, columns), bool, line, rows, (-1, 1))


def true_places(x: Array) -> Array:
    """np.argwhere, which is slow with more than one axis, or with anything but booleans."""
    if type(x) is not np.ndarray or not x.ndim:
        return np.argwhere(x)
    if x.size < MANY:
        return np.array(x.nonzero(), np.int64).T
    flat = np.flatnonzero(x != 0)
    places = np.empty((len(flat), x.ndim), np.int64)
    for axis in range(x.ndim - 1, 0, -1):
        rows = flat // x.shape[axis]
        np.subtract(flat, rows * x.shape[axis], places[:, axis])
        flat = rows
    places[:, 0] = flat
    return places


def rolled(x: Array, shift: int, axis: int) -> Array:
    size = x.shape[axis]
    if type(x) is not np.ndarray:  # Compiled, a lookup joins the loop around it.
        return cut(x, axis, np.roll(np.arange(size), shift))  # type: ignore[arg-type]
    edge = -shift % (size or 1)
    return np.concatenate([cut(x, axis, slice(edge, None)), cut(x, axis, slice(edge))], axis)
