"""A tensor's place in the graph, and the checks on the arguments of `backward` and `.grad`."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, Self

from ..core.backward import Node
from ..core.grad_mode import enable_grad
from ..core.tensor import source_of
from ..core.views import memory_of
from ..ops.memory import keep_freed_memory
from ..ops.op import ShapeError
from .grad_fn import GradFn, grad_fn_of
from .hooks import Hook
from .in_place import InPlace
from .operands import Operand, copy_to_array
from .user_frames import warn_user

_NOT_A_LEAF = (
    "this tensor is the result of an op, and not a leaf, so backward() leaves its .grad as None. "
    "If it is a weight, keep it a leaf: update it with `w -= lr * w.grad` inside no_grad(), not "
    "with `w = w - lr * w.grad`, and scale it before requires_grad_(). To see the gradient of an "
    "intermediate result, call retain_grad() on it before backward()."
)


class Gradients(InPlace):
    def _start(self, gradient: Any, create_graph: bool = False) -> Any:
        keep_freed_memory()
        array = self._array
        if gradient is None:
            if array.size != 1:
                raise RuntimeError(
                    f"backward needs a single number, but this tensor has shape {array.shape}. "
                    f"Reduce it with sum() or mean(), or pass a gradient of the same shape."
                )
            return super()._start(None)
        if create_graph:
            with enable_grad():
                start = self._as_dtype(gradient, array.dtype).clone()
        else:
            start = self._adopt(copy_to_array(gradient, array.dtype))
        if start._array.shape != array.shape:
            raise ShapeError(
                f"the gradient has shape {start.shape}, but its tensor has shape {array.shape}"
            )
        return start

    def _as_grad(self, gradient: Any) -> Any:
        given = self._as_dtype(gradient, self.dtype)
        if given.shape != self.shape:
            raise ShapeError(f"a gradient of shape {given.shape} cannot fit {self.shape}")
        return given

    @property
    def grad(self) -> Any:
        """The sum of the gradients that `backward` has found for this leaf, or None before that.

        It has this tensor's shape. Each pass adds to it, so clear it between steps, as
        `zero_grad()` does. The result of an op is no leaf, and gets one only after `retain_grad()`.
        """
        if self._grad is None and self._node is not None and self._node.retained is None:
            warn_user(_NOT_A_LEAF)
        return self._grad

    @grad.setter
    def grad(self, gradient: Any) -> None:
        self._grad = None if gradient is None else self._as_grad(gradient)

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded op made this tensor. `backward` fills in the `.grad` of leaves."""
        return not self.requires_grad or self._node is None

    @property
    def grad_fn(self) -> GradFn | None:
        """The node of the graph that made this tensor, or None for a leaf.

        >>> x = minigrad.ones(2, requires_grad=True)
        >>> x.grad_fn, (x * 2).grad_fn
        (None, <MulBackward>)
        """
        return None if self.is_leaf else grad_fn_of(source_of(self))

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`, which says whether ops on this tensor are recorded, and return it.

        >>> minigrad.ones(2).requires_grad_()
        tensor([1., 1.], requires_grad=True)
        """
        self.requires_grad = requires_grad
        return self

    def register_hook(self, hook: Callable[[Self], Any]) -> Hook:
        """Call `hook` with each gradient of this tensor.

        If it returns a tensor, that takes the gradient's place. To stop the calls, use `remove()`
        on what this returns.

        >>> x = minigrad.ones(2, requires_grad=True)
        >>> handle = x.register_hook(print)
        >>> (3 * x).sum().backward()
        tensor([3., 3.])
        """
        return Hook(self, hook)

    def retain_grad(self) -> None:
        """Have backward fill in the `.grad` of this tensor, although it is not a leaf.

        >>> hidden = minigrad.ones(2, requires_grad=True) * 3
        >>> hidden.retain_grad()
        >>> hidden.square().sum().backward()
        >>> hidden.grad
        tensor([6., 6.])
        """
        if isinstance(source := source_of(self), Node):
            source.retained = weakref.ref(self)

    def detach_(self) -> Self:
        """Cut this tensor off from the graph, which makes it a leaf, and return it."""
        self._node, self._requires_grad, self._view = None, False, None
        return self

    @property
    def data(self) -> Self:
        """The same as `detach()`. Assigning to it gives this tensor other values, unrecorded."""
        return self.detach()

    @data.setter
    def data(self, value: Operand) -> None:
        other = self._operand(value)
        if self._requires_grad and not other.is_floating_point():
            raise RuntimeError(f"a tensor that requires a gradient cannot hold {other.dtype}")
        if self._grad is not None:
            self._grad = self._grad.to(other.dtype) if other.shape == self.shape else None
        if self._view is not None and memory_of(other) is not self._array:
            shared = other._storage is self._storage
            self._view = self._view._replace(route=None) if shared else None
        self._array, self._storage = memory_of(other), other._storage
