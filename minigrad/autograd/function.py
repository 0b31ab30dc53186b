"""Function: an op of the user's own, written with Tensors."""

from __future__ import annotations

from typing import Any

from ..core.backward import source_of
from ..core.graph import Node, Parents, Shares, Storage, Wrap, fit, tick
from ..core.mode import mode, no_grad
from ..core.record import adopt, as_operand, wrap
from ..core.tensor import Tensor
from ..ops.dialect import Array, contiguous


class Context:
    """What `forward` leaves for `backward`: saved tensors, and any attributes it likes."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()
        self._constants: tuple[Tensor, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        self._constants = outputs

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"forward did not set ctx.{name}")

    def __setattr__(self, name: str, value: Any) -> None:
        self.__dict__[name] = value


class Function:
    """Subclass this with static `forward(ctx, *inputs)` and `backward(ctx, *gradients)` methods,
    then call `apply(*inputs)`."""

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("a Function needs a static forward(ctx, *inputs) method")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """Define this to save what backward needs, and `forward` takes no `ctx`."""

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        raise NotImplementedError("a Function needs a static backward(ctx, *gradients) method")

    @classmethod
    def apply(cls, *inputs: Any) -> Any:
        tracked = [mode.recording and isinstance(x, Tensor) and x.requires_grad for x in inputs]
        parents = [source_of(x) if wanted else None for x, wanted in zip(inputs, tracked)]
        ctx = Context(tuple(tracked))
        with no_grad():
            if cls.setup_context is Function.setup_context:
                returned = cls.forward(ctx, *inputs)
            else:
                returned = cls.forward(*inputs)
                cls.setup_context(ctx, inputs, returned)

        outputs = list(returned) if isinstance(returned, tuple) else [returned]
        if any(tracked):
            outputs = FunctionNode(cls, ctx, parents, inputs, outputs).attach(outputs)
        if mode.on_forward is not None:
            for output in filter(lambda x: isinstance(x, Tensor), outputs):
                mode.on_forward(cls.__name__, [_value(x) for x in inputs], output)
        return tuple(outputs) if isinstance(returned, tuple) else outputs[0]


def _value(x: Any) -> Any:
    return x._array if isinstance(x, Tensor) else x


class Bundle(dict[int, Array]):
    """The gradients of a Function that has several outputs, by output."""

    shape = ()

    def __add__(self, other: Bundle) -> Bundle:
        return Bundle(self | {i: self[i] + g if i in self else g for i, g in other.items()})


class OutputNode(Node):
    """One of several outputs of a Function."""

    def __init__(self, function: FunctionNode, position: int, value: Array) -> None:
        self.kind = f"{function.kind}[{position}]"
        self.parents, self.values, self.time = [function], [Bundle(), value], tick()
        self.position = position

    def backward(self, g: Array, parents: Parents, wrap: Wrap | None) -> Shares:
        return [(parent, Bundle({self.position: g})) for parent in parents if parent is not None]


class FunctionNode(Node):
    """A step that was one call of a Function."""

    def __init__(
        self,
        function: type[Function],
        ctx: Context,
        parents: Parents,
        inputs: tuple[Any, ...],
        outputs: list[Any],
    ) -> None:
        self.function, self.kind = function, function.__name__
        self.parents, self.time = parents, tick()
        self.outputs = [_value(x) if isinstance(x, Tensor) else None for x in outputs]
        self.values = [*map(_value, inputs), self.outputs[0] if len(outputs) == 1 else Bundle()]
        self.ctx = ctx
        # Saved tensors are taken apart: an output that held its own node would be a cycle.
        made = {id(x): i for i, x in enumerate(outputs) if not any(x is y for y in inputs)}
        self.saved = [
            None if x is None else (x._array, x._storage, _source(x), made.get(id(x)))
            for x in ctx.saved_tensors
        ]
        ctx.saved_tensors = ()

    def attach(self, outputs: list[Any]) -> list[Any]:
        """The outputs, as Tensors that this node made."""
        constants, self.ctx._constants = self.ctx._constants, ()
        self.tracked = [
            isinstance(x, Tensor) and x.is_floating_point() and not any(x is c for c in constants)
            for x in outputs
        ]
        return [
            wrap(*self._memory(x), self._maker(position)) if self.tracked[position] else x
            for position, x in enumerate(outputs)
        ]

    def _memory(self, output: Tensor) -> tuple[Array, Storage]:
        """An output that shares memory with an input is copied, so that a write to one cannot
        change the other behind the graph's back."""
        assert self.values is not None
        shared = output._view is not None or any(output._array is x for x in self.values[:-1])
        return (
            (contiguous(output._array), Storage()) if shared else (output._array, output._storage)
        )

    def _maker(self, position: int) -> Node:
        if len(self.outputs) == 1:
            return self
        return OutputNode(self, position, self.outputs[position])

    def backward(self, g: Array, parents: Parents, wrap: Wrap | None) -> Shares:
        if self.values is None:
            raise self.released_error()
        given = g if isinstance(g, Bundle) else {0: g}
        gradients = [_incoming(given.get(i), output) for i, output in enumerate(self.outputs)]
        self.ctx.saved_tensors = tuple(map(self._restore, self.saved))
        try:
            returned = self.function.backward(self.ctx, *gradients)
        finally:
            self.ctx.saved_tensors = ()

        results = returned if isinstance(returned, tuple) else (returned,)
        if len(results) < len(parents) or any(x is not None for x in results[len(parents) :]):
            raise RuntimeError(
                f"{self.kind}.backward returned {len(results)} gradients for {len(parents)} "
                f"inputs. Return one for each input of forward, with None where there is none."
            )
        shares: Shares = []
        for parent, result, value in zip(parents, results, self.values):
            if parent is not None and result is not None:
                share = as_operand(result) if wrap else contiguous(as_operand(result)._array)
                try:
                    shares.append((parent, fit(share, value.shape, value.dtype)))
                except RuntimeError as error:
                    raise RuntimeError(f"in {self.kind}.backward, {error}") from None
        return shares

    def _restore(self, saved: Any) -> Tensor | None:
        if saved is None:
            return None
        array, storage, source, position = saved
        if storage.written > self.time:
            raise self.changed_error("saved tensor", array.shape)
        if position is not None and self.tracked[position]:
            source = self._maker(position)
        restored = wrap(array, storage, source)
        if isinstance(source, Tensor) and source._array is array:
            return source
        return restored

    def release(self) -> None:
        super().release()
        self.saved, self.outputs, self.ctx = [], [], Context(())


def _source(x: Tensor) -> Any:
    return source_of(x) if x.requires_grad else None


def _incoming(g: Array | None, output: Array | None) -> Tensor | None:
    """A gradient as the user's backward gets it: its own copy, and zeros for an unused output."""
    if output is None:
        return None
    if g is None:
        return wrap(output, Storage()).new_zeros(output.shape)
    return g.clone() if isinstance(g, Tensor) else adopt(contiguous(g))
