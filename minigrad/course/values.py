"""Comparing and showing what a student's code returns, which may be anything."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
LONGEST = 200  # In characters, for what is not an array.


def as_array(value: Any) -> Array | None:
    """A copy of `value` as an array of floats, or None if it is neither a number nor an array."""
    is_numeric = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf"
    return np.array(value, dtype=float) if is_numeric or isinstance(value, int | float) else None


def same(yours: Any, right: Any) -> bool:
    """Whether both are numbers or arrays, of one shape, and equal up to rounding."""
    a, b = as_array(yours), as_array(right)
    if a is None or b is None or a.shape != b.shape:
        return False
    return bool((abs(a - b) <= 1e-6 + 1e-5 * abs(b)).all())


def shown(value: Any) -> str:
    """A short text for the value. An array takes a line for each row."""
    array = as_array(value)
    if array is None or isinstance(value, bool):
        text = value if isinstance(value, str) else repr(value)
        return text if len(text) <= LONGEST else text[:LONGEST] + "..."
    text = np.array2string(array, threshold=60, formatter={"float_kind": _number})
    return text.replace("\n\n\n", "\n").replace("\n\n", "\n")


def _number(x: Any) -> str:
    return f"{round(float(x), 8) + 0.0:.5g}"  # Adding zero turns -0 into 0.
