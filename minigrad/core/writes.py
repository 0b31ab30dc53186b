"""Changing a tensor in place. Every write goes through `write`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import core
from ..ops import shapes as ops
from ..ops.dialect import Key
from . import dtypes
from .mode import mode
from .record import Operand, ShapeError, apply, as_operand, convert
from .views import memory_of

if TYPE_CHECKING:
    from .tensor import Tensor


def write(x: Tensor, key: Key, values: Any) -> Tensor:
    """`x[key] = values`. While recording, `x` gets a new node, as if it were a new tensor."""
    if not memory_of(x).flags.writeable:
        raise RuntimeError(
            f"this tensor (shape {x.shape}) cannot be written to: it came from expand(), whose "
            f"elements share memory, or from a view that had to copy. Write to a clone()."
        )
    if isinstance(values, int | float | np.generic):
        values = np.array(values)  # At full width, until it takes the dtype of `x`.
    values = convert(as_operand(values), x._array.dtype)
    recorded = _is_recorded(x, values)
    result = apply(ops.assign, x, values, key=key)
    x._storage.touch()
    if recorded and (node := result._node) is not None:
        if x._node is not None:
            node.retained, x._node.retained = x._node.retained, None
        x._node, x._requires_grad = node, True
    return x


def _is_recorded(x: Tensor, *others: Any) -> bool:
    """Whether a write to `x` belongs in the graph. Refuses one that the graph cannot express."""
    if not mode.recording:
        return False
    base = x if x._view is None else x._view.base
    if base._requires_grad and base._node is None:
        raise RuntimeError(
            "a leaf tensor that requires a gradient cannot be changed in place while the graph is "
            "recorded. Update it inside `with minigrad.no_grad():`."
        )
    recorded = any(isinstance(y, core.Tensor) and y._requires_grad for y in (x, base, *others))
    if recorded and x._view is not None:
        raise RuntimeError(
            f"a write through a view (shape {x.shape}) cannot be recorded in the graph. Assign to "
            f"the tensor itself, as in `x[i] = x[i] + y`, or write to a clone()."
        )
    return recorded


def in_place(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Turn `add` into `add_`."""

    def method(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        # The op may save `x` for its gradient, so give it a copy that will not be overwritten.
        old = x.clone() if _is_recorded(x, *args, *kwargs.values()) else x
        result = function(old, *[old if arg is x else arg for arg in args], **kwargs)
        if result.shape != x.shape:
            raise ShapeError(f"a result of shape {result.shape} cannot replace shape {x.shape}")
        if not dtypes.can_hold(x.dtype, result.dtype):
            raise TypeError(f"a {result.dtype} result cannot be stored in place as {x.dtype}")
        return write(x, (...,), result)

    method.__name__ = method.__qualname__ = function.__name__ + "_"
    return method


def copy_(x: Tensor, src: Operand, non_blocking: bool = False) -> Tensor:
    return write(x, (...,), src)


def fill_(x: Tensor, value: Operand) -> Tensor:
    return write(x, (...,), value)


def zero_(x: Tensor) -> Tensor:
    return write(x, (...,), 0)
