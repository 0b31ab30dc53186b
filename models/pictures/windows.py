"""The greatest and least values near each pixel.

SciPy has these filters too, but converts each pixel to a double. Comparing whole shifted arrays,
with a shift that doubles each time, is far quicker on bytes, and a picture needs dozens.
"""

from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array = TypeVar("Array", bound=NDArray[Any])
BOTH = (0, 1)


def greatest(image: Array, reach: int, axes: tuple[int, ...] = BOTH) -> Array:
    return _best(np.maximum, image, reach, axes)


def least(image: Array, reach: int, axes: tuple[int, ...] = BOTH) -> Array:
    return _best(np.minimum, image, reach, axes)


def closed(image: Array, reach: int, axes: tuple[int, ...] = BOTH) -> Array:
    """With its valleys filled in, up to a width of twice the reach."""
    return least(greatest(image, reach, axes), reach, axes)


def opened(image: Array, reach: int, axes: tuple[int, ...] = BOTH) -> Array:
    """Without its ridges, up to a width of twice the reach."""
    return greatest(least(image, reach, axes), reach, axes)


def padded(image: Array, reach: int, value: int | None = None) -> Array:
    """`np.pad` with a constant `value`, or else with the edge, but quicker on small images."""
    for axis in BOTH:
        image = _extended(image, reach, axis, value)
    return image


def _extended(image: Array, reach: int, axis: int, value: int | None = None) -> Array:
    shape = list(image.shape)
    shape[axis] += 2 * reach
    larger = np.empty_like(image, shape=shape, order="C")
    source, target = image.swapaxes(0, axis), larger.swapaxes(0, axis)
    end = reach + len(source)
    target[reach:end] = source
    target[:reach], target[end:] = (source[0], source[-1]) if value is None else (value, value)
    return cast(Array, larger)


def _best(pick: np.ufunc, image: Array, reach: int, axes: tuple[int, ...]) -> Array:
    for axis in axes:
        height, width = image.shape
        larger = _extended(image, min(reach, image.shape[axis]), axis)
        window = 1 + larger.shape[axis] - image.shape[axis]
        # As one long row, the whole image is compared in a single tight loop.
        values, step = larger.ravel(), larger.shape[1] if axis == 0 else 1
        spare, covered = np.empty_like(values), 1
        while covered < window:
            shift = min(covered, window - covered)
            pick(values[: -shift * step], values[shift * step :], out=spare[: -shift * step])
            spare[-shift * step :] = values[-shift * step :]
            values, spare, covered = spare, values, covered + shift
        image = cast(Array, values.reshape(larger.shape)[:height, :width])
    return image
