"""Dtypes, which are NumPy's, and PyTorch's rule for mixing them."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]

float16 = np.dtype("float16")
float32 = np.dtype("float32")
float64 = np.dtype("float64")
uint8 = np.dtype("uint8")
uint16 = np.dtype("uint16")
int8 = np.dtype("int8")
int16 = np.dtype("int16")
int32 = np.dtype("int32")
int64 = np.dtype("int64")
boolean = np.dtype("bool")
default = float32  # What Python's floats become.

_INTEGERS = uint8, uint16, int8, int16, int32, int64
_SUPPORTED = {d: d for d in (float16, float32, float64, *_INTEGERS, boolean)}
_RANK = {"b": 0, "u": 1, "i": 1, "f": 2}


def supported(dtype: Any) -> DType:
    """The NumPy dtype that `dtype` names. Raises TypeError if a tensor cannot hold it."""
    if isinstance(dtype, np.dtype) and dtype in _SUPPORTED:
        return _SUPPORTED[dtype]
    native = np.dtype(dtype).newbyteorder("=")
    if native not in _SUPPORTED:
        names = ", ".join(map(str, _SUPPORTED))
        raise TypeError(f"a tensor cannot hold {native.name} values, only {names}")
    return _SUPPORTED[native]


def get_default_dtype() -> DType:
    """The dtype that Python's floats and new layers get. At first it is float32."""
    return default


def set_default_dtype(d: Any) -> None:
    """Make `d` the dtype of Python's floats, of new layers, and of `zeros`, `randn` and so on."""
    global default
    if supported(d).kind != "f":
        raise TypeError(f"the default dtype must be a float, not {supported(d)}")
    default = supported(d)


def finfo(type: Any = None) -> Any:
    """The limits of the float dtype `type`, such as `eps` and `max`."""
    return np.finfo(default if type is None else type)


def iinfo(type: Any) -> Any:
    """The limits of the integer dtype `type`: `min` and `max`."""
    return np.iinfo(type)


def common(values: list[Any]) -> DType:
    """The dtype in which arrays and numbers are combined.

    The highest kind wins: floats over integers over booleans. Within it, the width comes from
    the arrays that have dimensions, or else from the 0-d ones, or else from the defaults.
    """
    arrays = [x for x in values if isinstance(x, np.generic) or not isinstance(x, Real)]
    numbers = [x for x in values if isinstance(x, Real) and not isinstance(x, np.generic)]
    groups = [
        [x.dtype for x in arrays if x.ndim],
        [x.dtype for x in arrays if not x.ndim],
        [_default(x) for x in numbers],
    ]
    highest = max(_RANK[dtype.kind] for group in groups for dtype in group)
    winners = ([dtype for dtype in group if _RANK[dtype.kind] == highest] for group in groups)
    return np.result_type(*next(filter(None, winners)))


def _default(number: Any) -> DType:
    if isinstance(number, bool):
        return boolean
    return int64 if isinstance(number, Integral) else default


def can_hold(target: DType, source: DType) -> bool:
    """Whether a result of the dtype `source` may be stored in place in one of `target`."""
    return _RANK[target.kind] >= _RANK[source.kind]
