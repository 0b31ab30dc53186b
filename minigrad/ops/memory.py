"""Arrays that start at the start of a cache line.

NumPy's own need not, and then every wide vector that is read or written straddles two lines.
"""

import math
from typing import Any

import numpy as np

from .dialect import Array, Shape

LINE = 128  # Bytes. Lines are half as long on most processors, but are fetched in pairs.


def aligned_zeros(shape: Shape, dtype: Any) -> Array:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < 8 * LINE:  # Not worth the microseconds.
        return np.zeros(shape, dtype)
    memory = np.zeros(size + LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % LINE)
