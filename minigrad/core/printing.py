"""How a tensor shows itself."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import dtypes

if TYPE_CHECKING:
    from .tensor import Tensor


def describe(x: Tensor) -> str:
    """The values, anything unusual about them, and the op that made them."""
    array = np.asarray(x._array)
    parts = [np.array2string(array, precision=4, separator=", ", prefix="tensor(", **_style(array))]
    if array.size == 0 and array.ndim != 1:
        parts.append(f"size={array.shape}")
    if array.dtype not in (dtypes.float32, dtypes.int64, dtypes.boolean):
        parts.append(f"dtype={array.dtype}")
    if x._node is not None:
        parts.append(f"grad_fn={x._node!r}")
    elif x._requires_grad:
        parts.append("requires_grad=True")
    return f"tensor({', '.join(parts)})"


def _style(array: np.ndarray[Any, Any]) -> dict[str, Any]:
    """Four decimals, unless every number is whole."""
    finite = array[np.isfinite(array)]
    return {"floatmode": "maxprec" if (finite % 1 == 0).all() else "fixed"}


def format_tensor(x: Tensor, spec: str) -> str:
    """A single number formats as that number does, as in f"{loss:.3f}"."""
    if x.ndim == 0 or (spec and x.numel() == 1):
        return format(x.item(), spec)
    if spec:
        raise TypeError(f"the format {spec!r} needs a single number, not shape {x.shape}")
    return repr(x)
