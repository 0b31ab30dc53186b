"""Views: tensors that share their memory with another."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..ops.dialect import Array
from ..ops.op import Op
from .graph import Node
from .record import Operand, apply, as_operand

if TYPE_CHECKING:
    from .tensor import Tensor


class View(NamedTuple):
    """Whose memory a view shares, and which node had made that tensor when the view was taken."""

    base: Tensor
    node: Node | None

    def check_current(self, user: str) -> None:
        if self.base._node is not self.node:
            raise RuntimeError(
                f"{user} was given a view of a tensor (shape {self.base.shape}) that has since "
                f"been written to, so the view's gradient would be wrong. Take the view after "
                f"the write, or keep a clone() of it."
            )


def memory_of(x: Tensor) -> Array:
    """The array of `x`, ready to be shared or written.

    Ops on single numbers leave NumPy scalars, which are much quicker but cannot be either.
    """
    if isinstance(x._array, np.generic):
        x._array = np.asarray(x._array)
    return x._array


def apply_view(op: Op, x: Operand, **options: Any) -> Tensor:
    """Apply an op whose result may be a view of its input."""
    x = as_operand(x)
    memory = memory_of(x)
    result = apply(op, x, **options)
    if np.may_share_memory(result._array, memory):
        result._storage = x._storage
        result._view = x._view or View(x, x._node)
    return result


def alone(view: Tensor) -> Tensor:
    """A view of a tensor that nobody else holds is as good as the tensor."""
    view._view = None
    return view
