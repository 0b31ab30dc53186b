"""Views: tensors that share their memory with another, their base.

When a write to that memory is recorded, the base gets a new node. Each view then catches up, the
next time that it is used, by being taken from the base again.
"""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..ops.op import Op
from ..ops.primitives import Array
from .backward import Node
from .grad_mode import enable_grad
from .modes import mode
from .tensor import Tensor

T = TypeVar("T", bound=Tensor)
LONGEST_ROUTE = 32  # So that a loop of `x = x[1:]` does not remember all of its turns.


class View(NamedTuple):
    """How a view was taken from its base, so that it can be taken again."""

    base: Tensor
    node: Node | None  # The base's, when the view was taken,
    memory: Array  # and its array.
    route: tuple[tuple[Op, dict[str, Any]], ...] | None  # The ops from the base on, if known.

    def retake(self) -> list[Any]:
        """The base, and each view on the route from it, as they are now."""
        detached = self.base._node is None and self.node is not None
        if self.route is None or self.base._array is not self.memory or detached:
            raise RuntimeError(
                f"this view of a tensor (shape {self.base.shape}) cannot follow a write in the "
                f"graph, since it was taken under no_grad(), is over {LONGEST_ROUTE} views deep, "
                f"or one of the two was detached or reshaped. Take it again, or use a clone()."
            )
        taken = [self.base]
        for op, options in self.route:
            taken.append(self.base._apply(op, taken[-1], **options))
        return taken

    def catch_up(self, x: Tensor, needed: bool = False) -> None:
        """Give the view `x` a new node if a recorded write has given its base one.

        Unless it is `needed` now, this waits while no graph is being recorded.
        """
        if self.base._node is not self.node and (needed or mode.recording):
            with enable_grad():
                set_node(x, self.retake()[-1]._node)
            x._view = self._replace(node=self.base._node)


def set_node(x: Tensor, node: Node | None) -> None:
    """Make `x` the result of `node` from now on. Any `retain_grad` moves to that node."""
    if x._node is not None and node is not None:
        node.retained, x._node.retained = x._node.retained, None
    x._node, x._requires_grad = node, node is not None


def memory_of(x: Tensor) -> Array:
    """The array of `x`, ready to be shared or written.

    Ops on single numbers leave NumPy scalars, which are much quicker but cannot be either.
    """
    if isinstance(x._array, np.generic):
        x._array = np.asarray(x._array)
    return x._array


def apply_view(op: Op, x: T, **options: Any) -> T:
    """Apply an op whose result may be a view of its input.

    Such an op keeps the dtype and saves no values, so most of `Tensor._apply` can be left out.
    """
    parent, memory = x._source(), memory_of(x)
    out = op.run([memory], options)
    is_view = _is_view_of(out, memory)
    result = x._wrap(out, x._storage if is_view else None)
    if parent is not None and mode.recording:
        result._node = Node(op, [parent], [memory, out], [x._storage, result._storage], options)
        result._requires_grad = True
    if is_view:
        base, node, whole, route = x._view or (x, x._node, memory, ())
        known = route is not None and len(route) < LONGEST_ROUTE
        known = known and result._requires_grad == x._requires_grad
        fields = base, node, whole, (*route, (op, options)) if known else None
        result._view = tuple.__new__(View, fields)  # Twice as quick as View(*fields).
    if mode.on_forward is not None:
        mode.on_forward(op.name, [memory], result)
    return result


def _is_view_of(out: Array, memory: Array) -> bool:
    """Whether the two share memory. NumPy notes the owner of a view's, which is quick to test."""
    if type(out) is np.ndarray and out.base is memory and out.size:
        return True
    return np.may_share_memory(out, memory)


def forget_base(view: T) -> T:
    """Stop treating `view` as a view. That is safe if nobody else holds its base."""
    view._view = None
    return view
