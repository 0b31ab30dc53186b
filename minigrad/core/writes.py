"""Changing a tensor in place. Every write goes through `write`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import core
from ..ops import shapes as ops
from ..ops.dialect import Array, Key, contiguous
from . import dtypes
from .engine import Patchwork
from .graph import Node, OpNode, Parents, Shares, Wrap
from .mode import mode
from .record import Operand, ShapeError, apply, as_dtype, convert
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
    values = as_dtype(values, x._array.dtype)
    recorded = is_recorded(x, values)
    result = apply(ops.assign, x, values, key=key)
    x._storage.touch()
    if recorded and (node := result._node) is not None:
        node.__class__ = WriteNode
        renew(x, node)
    return x


def renew(x: Tensor, node: Node) -> None:
    """Make `x` the result of `node` from now on."""
    if x._node is not None:
        node.retained, x._node.retained = x._node.retained, None
    x._node, x._requires_grad = node, True


class WriteNode(OpNode):
    """An assignment. Its rule copies the whole gradient in order to clear one part, which would
    make filling a table row by row quadratic. So a run of writes hands one copy down the line."""

    handed: Array = None  # What the next write passed back, and nothing else holds.

    def backward(self, g: Array, parents: Parents, wrap: Wrap | None) -> Shares:
        private, self.handed = g is self.handed, None
        previous = parents[0]
        plain = mode.unwatched and type(g) is np.ndarray and g.ndim > 0
        if not plain or type(previous) is not WriteNode:
            return super().backward(g, parents, wrap)
        of_values = super().backward(g, [None, parents[1]], wrap)
        shares: Shares = [(parent, contiguous(share)) for parent, share in of_values]
        previous.handed = rest = g if private else contiguous(g)
        rest[self.values[2]] = 0  # type: ignore[index]
        return [(previous, Patchwork(g.shape, rest, private=True)), *shares]


def is_recorded(x: Tensor, *others: Any) -> bool:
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
        old = x.clone() if is_recorded(x, *args, *kwargs.values()) else x
        result = function(old, *[old if arg is x else arg for arg in args], **kwargs)
        if result.shape != x.shape:
            raise ShapeError(f"a result of shape {result.shape} cannot replace shape {x.shape}")
        if not dtypes.can_hold(x.dtype, result.dtype):
            raise RuntimeError(
                f"a {result.dtype} result cannot be stored in place as {x.dtype}: write "
                f"`x = x / 2` rather than `x /= 2`, or convert with float() first"
            )
        result = convert(result, x.dtype)
        if not is_recorded(x, result) or result._node is None:
            return write(x, (...,), result)
        with core.no_grad():  # Nothing of the old value is left, so no assignment is recorded.
            write(x, (...,), result)
        renew(x, result._node)
        return x

    method.__name__ = method.__qualname__ = function.__name__ + "_"
    return method


def reshaping(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Turn `squeeze` into `squeeze_`, which changes a tensor's shape and none of its values."""

    def method(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if x._requires_grad:
            raise RuntimeError(
                f"a tensor that requires a gradient must keep its shape: "
                f"write `x = x.{function.__name__}(...)`"
            )
        x._array, x._grad = function(x, *args, **kwargs)._array, None
        return x

    return method


def copy_(x: Tensor, src: Operand, non_blocking: bool = False) -> Tensor:
    return write(x, (...,), src)


def fill_(x: Tensor, value: Operand) -> Tensor:
    return write(x, (...,), value)


def zero_(x: Tensor) -> Tensor:
    return write(x, (...,), 0)
