"""The Tensor: an array that records the ops that made it, so that it can be differentiated.

    c = a * b       `Tensor.__mul__` calls `_apply`, which runs the op and gives `c` a Node.
    c.backward()    Reverse mode: `flow`, in `backward.py`, calls the VJP of each Node behind `c`.
    a.grad          The gradient that reached the leaf `a`.

This class is enough to train a network. `api/` extends it with the rest of PyTorch's methods.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from ..ops import pointwise
from ..ops.op import Op
from ..ops.primitives import Array, DuckArray, Shape
from .ancestry import between
from .backward import Node, Source, Totals, flow
from .grad_memory import add_to_grad, grad_lock
from .modes import enter_mode, mode
from .storage import Storage


class Tensor(Source, DuckArray):
    """An array that remembers how it was computed."""

    __slots__ = ("_array", "_storage", "_node", "_requires_grad", "_grad", "_view")
    _array: Array  # The values.
    _storage: Storage  # When they were last changed in place.
    _node: Node | None  # The record of the op that made this tensor. None for a leaf.
    _requires_grad: bool
    _grad: Any  # A Tensor, once a backward pass has reached this leaf.
    _view: Any  # Where it was taken from, if it shares another tensor's memory: see `views.py`.
    _result_type: ClassVar[Any]  # The class of an op's result, even if the input is a Parameter.

    @property
    def shape(self) -> Shape:
        """The size of each dimension."""
        return self._array.shape  # type: ignore[no-any-return]

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements, such as `minigrad.float32`."""
        return self._array.dtype  # type: ignore[no-any-return]

    # The forward pass. Every other method in `api/` comes down to `_apply` in the same way.

    def __add__(self, other: Any) -> Self:
        return self._apply(pointwise.add, self, other)

    def __sub__(self, other: Any) -> Self:
        return self._apply(pointwise.sub, self, other)

    def __mul__(self, other: Any) -> Self:
        return self._apply(pointwise.mul, self, other)

    def __truediv__(self, other: Any) -> Self:
        return self._apply(pointwise.div, self, other)

    @classmethod
    def _apply(cls, op: Op, *operands: Any, **options: Any) -> Self:
        """Run `op` on Tensors and plain numbers. If a gradient will be needed, record a Node."""
        values: list[Any] = []
        storages: list[Storage | None] = []
        parents: list[Source | None] = []
        needs_gradient = False
        operands = cls._promoted(op, operands)
        for x in operands:
            if isinstance(x, Tensor):
                value, storage, parent = x._array, x._storage, x._source()
                if type(value) is np.ndarray and not value.ndim and not options:
                    value = value[()]  # Arithmetic on a NumPy scalar is ten times as quick.
            else:
                value, storage, parent = x, None, None
            values.append(value)
            storages.append(storage)
            parents.append(parent)
            if parent is not None:
                needs_gradient = True

        out = op.run(values, options)

        result = cls._wrap(out, Storage())
        if needs_gradient and op.rules and mode.recording:
            values.append(out)
            storages.append(result._storage)
            for place in op.saved_places:  # The values that the op's rules will read.
                if (saved := storages[place]) is not None:
                    values[place] = saved.save(values[place])
            result._node = Node(op, parents, values, storages, options)
            result._requires_grad = True
        if mode.on_forward is not None:
            mode.on_forward(op.name, values[: len(operands)], result)
        return result

    def _source(self) -> Source | None:
        """Where a gradient for this tensor goes: to its node, to itself as a leaf, or nowhere."""
        if self._view is not None:
            self._view.catch_up(self)  # A write to its base may have given it another node.
        if not self._requires_grad:
            return None
        return self if self._node is None else self._node

    @classmethod
    def _wrap(cls, array: Array, storage: Storage | None = None, node: Any = None) -> Self:
        """A Tensor around `array`, with no copy. Its gradient, if it needs one, goes to `node`."""
        tensor: Self = object.__new__(cls._result_type)
        tensor._array = array
        tensor._storage = storage or Storage()
        tensor._node = node
        tensor._requires_grad = node is not None
        tensor._grad = None
        tensor._view = None
        return tensor

    @classmethod
    def _adopt(cls, array: Array) -> Self:
        """A new leaf that takes over `array`, which nothing else may hold.

        Tracing meets the engine here. Under `compile` or `vmap`, each new tensor gets a duck array
        in place of its ndarray. That sees what the ops do with it, so the engine need do no more.
        """
        if mode.trace is not None:
            array = mode.trace.lift(array)
        return cls._wrap(array)

    # The backward pass.

    @property
    def grad(self) -> Any:
        """The sum of the gradients that `backward` has found for this leaf, or None before that."""
        return self._grad

    @grad.setter
    def grad(self, gradient: Any) -> None:
        self._grad = None if gradient is None else self._as_grad(gradient)

    def backward(
        self,
        gradient: Any = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Any = None,
    ) -> None:
        """Add the gradient of this tensor to the `.grad` of every leaf that it came from.

        `gradient` is the gradient to start from, which is needed unless this is a single number.
        `retain_graph` keeps the saved values for another pass. `create_graph` records the pass
        itself, so its gradients can be differentiated. With `inputs`, only those get a `.grad`.

        >>> x = minigrad.tensor(3.0, requires_grad=True)
        >>> (x * x).backward()
        >>> x.grad
        tensor(6.)
        """
        start = self._start(gradient, create_graph)
        backward([(self, start)], retain_graph, create_graph, inputs)

    # Reading arguments. `api/` overrides these three with PyTorch's conversions and checks.

    @classmethod
    def _promoted(cls, op: Op, operands: tuple[Any, ...]) -> tuple[Any, ...]:
        """The operands, converted to the one dtype in which `op` should combine them."""
        return operands

    def _start(self, gradient: Any, create_graph: bool = False) -> Any:
        """The gradient that a pass starts from. A number changes as fast as itself, so it is 1."""
        if gradient is None:
            return self._adopt(np.array(1, self._array.dtype, ndmin=self._array.ndim))
        return gradient

    def _as_grad(self, gradient: Any) -> Any:
        """What the user assigns to `.grad`, as a Tensor that fits this one."""
        return gradient


Tensor._result_type = Tensor
Starts: TypeAlias = Sequence[tuple[Tensor, Any]]  # Each result, with the gradient to start from.


def backward(
    starts: Starts,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensor | Iterable[Tensor] | None = None,
    deliver: Callable[[Any, Array, set[int]], None] = add_to_grad,
) -> None:
    """Run a backward pass from some results, with the arguments of `Tensor.backward`.

    Each gradient that is asked for goes to `deliver`, which by default does `x.grad += g`.
    """
    if retain_graph is None:
        retain_graph = create_graph
    with enter_mode(recording=create_graph, in_backward=True), np.errstate(all="ignore"):
        # Gradients are bare arrays, which are quick. To be recorded, they have to be Tensors.
        totals = Totals()
        for result, start in starts:
            totals.add(source_of(result), start if create_graph else start._array)
        found = _gradients(totals, retain_graph, inputs)

        # Only now is any `.grad` touched, so a pass that fails leaves them all as they were.
        arrays_taken: set[int] = set()
        with grad_lock:
            for x, g in found:
                deliver(x, g, arrays_taken)


def _gradients(totals: Totals, retain_graph: bool, inputs: Any) -> list[tuple[Any, Array]]:
    """Run the pass, and pair each tensor that asks for a gradient with that gradient."""
    asking = None if inputs is None else _by_source(inputs)
    wanted = None if asking is None else between(totals, asking)
    observer = mode.on_backward
    found: list[tuple[Any, Array]] = []
    for source, g, handed_on in flow(totals, retain_graph, wanted):
        if observer is not None:
            observer(source, g, handed_on)
        if asking is not None:
            found += [(x, g) for x in asking.get(source, ())]
        elif not isinstance(source, Node):
            found.append((source, g))
        elif source.retained is not None and (x := source.retained()) is not None:
            found.append((x, g))
    return found


def _by_source(inputs: Tensor | Iterable[Tensor]) -> dict[Source, dict[Tensor, None]]:
    """The tensors, each once, grouped by where their gradients gather."""
    groups: dict[Source, dict[Tensor, None]] = {}
    for x in [inputs] if isinstance(inputs, Tensor) else inputs:
        groups.setdefault(source_of(x), {})[x] = None
    if not groups:
        raise ValueError("`inputs` is empty: leave it out to reach every leaf")
    return groups


def source_of(x: Tensor) -> Source:
    """Where the gradient of `x` gathers. Raises an error if `x` has no gradient."""
    if not isinstance(x, Tensor):
        raise TypeError(f"only a Tensor has a gradient, not {type(x).__name__}")
    if x._view is not None:
        x._view.catch_up(x, needed=True)
    source = x._source()
    if source is None:
        raise RuntimeError(
            f"this tensor (shape {x.shape}) does not require a gradient. Make the inputs "
            f"with requires_grad=True, and compute it outside no_grad() and without detach()."
        )
    return source
