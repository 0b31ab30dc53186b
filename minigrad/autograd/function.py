"""Function: an op of the user's own, written with Tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ..api import Tensor, adopt, as_operand, no_grad, wrap
from ..core.extension import (
    Bundle,
    InputGradients,
    Node,
    OutputNode,
    Parents,
    Storage,
    array_of,
    array_to_write,
    base_of,
    mode,
    op_without_rules,
    parent_of,
    record_write,
    storage_of,
    tick,
    unbroadcast,
)
from ..ops.primitives import Array, contiguous


class Context:
    """What `forward` leaves for `backward`: saved tensors, and any attributes it likes."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()
        self._constants: tuple[Tensor, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `backward`, which finds them in `ctx.saved_tensors`."""
        self.saved_tensors = tuple(None if x is None else as_operand(x) for x in tensors)

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Not needed: forward mode comes from `backward`."""

    def mark_dirty(self, *inputs: Tensor) -> None:
        """Name the inputs that `forward` has changed through NumPy. Other changes are noticed."""
        for x in inputs:
            array_to_write(x)

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """Name the outputs that have no gradient."""
        self._constants = outputs

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"forward did not set ctx.{name}")

    def __setattr__(self, name: str, value: Any) -> None:
        self.__dict__[name] = value


class Function:
    """An op of your own, written with Tensors.

    Subclass this with static `forward(ctx, *inputs)` and `backward(ctx, *gradients)` methods, then
    call `apply(*inputs)`.

    >>> class StraightThrough(minigrad.autograd.Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         return x.round()
    ...     @staticmethod
    ...     def backward(ctx, g):
    ...         return g
    >>> x = minigrad.tensor(0.7, requires_grad=True)
    >>> StraightThrough.apply(x).backward()
    >>> x.grad
    tensor(1.)
    """

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Compute the outputs from `args`, which are `ctx` and the inputs.

        Nothing in here is recorded, so it may use any library.
        """
        raise NotImplementedError("a Function needs a static forward(ctx, *inputs) method")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """Save in `ctx` what backward needs of `inputs` and `output`.

        If you define this, `forward` takes no `ctx`.
        """

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        """From `gradients`, one for each output, return one for each input, or None.

        `ctx` holds what `forward` has saved.
        """
        raise NotImplementedError("a Function needs a static backward(ctx, *gradients) method")

    @classmethod
    def apply(cls, *inputs: Any) -> Any:
        """Run `forward` on `inputs`, and record the call if one of them requires a gradient."""
        parents = [parent_of(x) if isinstance(x, Tensor) else None for x in inputs]
        tracked = [parent is not None for parent in parents]
        if any(isinstance(x, list | tuple) and any(map(_is_tracked, x)) for x in inputs):
            raise TypeError(f"tensors in a list get no gradient: call {cls.__name__}.apply(*list)")
        ctx, began = Context(tuple(tracked)), tick()
        with no_grad():
            if cls.setup_context is Function.setup_context:
                returned = cls.forward(ctx, *inputs)
            else:
                returned = cls.forward(*inputs)
                cls.setup_context(ctx, inputs, returned)

        outputs = [
            as_operand(y) if isinstance(y, np.ndarray | np.generic) else y
            for y in as_list(returned)
        ]
        if any(tracked):
            # Inputs that forward left as they were. One that it changed and returned is an output.
            kept = [x for x in inputs if isinstance(x, Tensor) and storage_of(x).written < began]
            node = FunctionNode(cls, ctx, parents, inputs, outputs, kept)
            outputs = node.attach(outputs, inputs, kept)
        if mode.on_forward is not None:
            for output in filter(lambda x: isinstance(x, Tensor), outputs):
                mode.on_forward(cls.__name__, [_value(x) for x in inputs], output)
        return tuple(outputs) if isinstance(returned, list | tuple) else outputs[0]


def _is_tracked(x: Any) -> bool:
    return isinstance(x, Tensor) and parent_of(x) is not None


def as_list(returned: Any) -> list[Any]:
    """The items of a list or a tuple, or else a list of this one value."""
    return list(returned) if isinstance(returned, list | tuple) else [returned]


def _among(x: Any, tensors: Sequence[Any]) -> bool:
    return any(x is y for y in tensors)  # `in` would compare their values.


def _value(x: Any) -> Any:
    return array_of(x) if isinstance(x, Tensor) else x


class FunctionNode(Node):
    """The node of one call of a Function. Its VJP is the user's `backward`."""

    def __init__(
        self,
        function: type[Function],
        ctx: Context,
        parents: Parents,
        inputs: tuple[Any, ...],
        outputs: list[Any],
        kept: list[Tensor],
    ) -> None:
        self.outputs = [_value(x) if isinstance(x, Tensor) else None for x in outputs]
        is_single = len(outputs) == 1 and self.outputs[0] is not None
        values = [*map(_value, inputs), self.outputs[0] if is_single else Bundle()]
        op = op_without_rules(function.__name__)
        super().__init__(op, parents, values, [None] * len(values), {})
        self.function, self.ctx = function, ctx
        self.output_nodes: WeakValueDictionary[int, Node] = WeakValueDictionary()
        # Saved tensors are taken apart: an output that held its own node would be a cycle.
        made = {id(x): i for i, x in enumerate(outputs) if not _among(x, kept)}
        self.saved = [
            None if x is None else (*_taken_apart(x), made.get(id(x))) for x in ctx.saved_tensors
        ]
        ctx.saved_tensors = ()

    def attach(self, outputs: list[Any], inputs: Sequence[Any], kept: list[Tensor]) -> list[Any]:
        """The outputs, as Tensors that this node made."""
        constants, self.ctx._constants = self.ctx._constants, ()
        self.tracked = [
            isinstance(y, Tensor) and y.is_floating_point() and not _among(y, constants)
            for y in outputs
        ]
        taken = {storage_of(x) for x in inputs if isinstance(x, Tensor)}
        results = list(outputs)
        for position, y in enumerate(outputs):
            if not self.tracked[position]:
                results[position] = y.detach() if _is_tracked(y) else y
                continue
            node = self._node_of_output(position)
            if _among(y, inputs) and not _among(y, kept):
                record_write(y, node, inputs)
            elif storage_of(y) in taken or base_of(y) is not None:
                # Copied, so that a write to one cannot change the other behind the graph's back.
                results[position] = wrap(contiguous(array_of(y)), None, node)
            else:
                taken.add(storage_of(y))
                results[position] = wrap(array_of(y), storage_of(y), node)
        return results

    def _node_of_output(self, position: int) -> Node:
        if len(self.outputs) == 1:
            return self
        node = OutputNode(self, position, self.outputs[position])
        return self.output_nodes.setdefault(position, node)

    def vjp(self, g: Array, parents: Parents) -> InputGradients:
        if self.released:
            raise self.released_error()
        given = g if isinstance(g, Bundle) else {0: g}
        gradients = [_incoming(given.get(i), output) for i, output in enumerate(self.outputs)]
        self.ctx.saved_tensors = tuple(map(self._restore, self.saved))
        try:
            returned = self.function.backward(self.ctx, *gradients)
        finally:
            self.ctx.saved_tensors = ()

        results = as_list(returned)
        if len(results) < len(parents) or any(x is not None for x in results[len(parents) :]):
            raise RuntimeError(
                f"{self.op.name}.backward returned {len(results)} gradients for {len(parents)} "
                f"inputs. Return one for each input of forward, with None where there is none."
            )
        input_gradients: InputGradients = []
        for parent, result, value in zip(parents, results, self.values):
            if parent is not None and result is not None:
                gradient = as_operand(result)
                if not mode.recording:
                    gradient = contiguous(array_of(gradient))
                try:
                    gradient = unbroadcast(gradient, value.shape, value.dtype)
                except RuntimeError as error:
                    raise RuntimeError(f"in {self.op.name}.backward, {error}") from None
                input_gradients.append((parent, gradient))
        return input_gradients

    def _restore(self, saved: Any) -> Tensor | None:
        """A saved tensor, put together again for `backward`."""
        if saved is None:
            return None
        array, storage, source, position = saved
        self.check_saved("saved tensor", array, storage)
        if position is not None and self.tracked[position]:
            source = self._node_of_output(position)
        if isinstance(source, Tensor) and array_of(source) is array:
            return source
        return wrap(array, storage, source)

    def release(self) -> None:
        super().release()
        self.values, self.saved, self.outputs, self.ctx = [], [], [], Context(())


def _taken_apart(x: Tensor) -> tuple[Array, Storage, Any]:
    return storage_of(x).save(array_of(x)), storage_of(x), parent_of(x)


def _incoming(g: Array | None, output: Array | None) -> Tensor | None:
    """A gradient as the user's backward gets it: its own copy, and zeros for an unused output."""
    if output is None:
        return None
    if g is None:
        return wrap(output).new_zeros(output.shape)
    return g.clone() if isinstance(g, Tensor) else adopt(contiguous(g))
