"""The graph, and the backward pass through it: reverse-mode differentiation.

Each op that ran has left a Node, which points to its parents: the Nodes that made its inputs or,
for a leaf, the Tensor itself. Nothing points forward, so the graph has no cycles.

The pass starts with the gradient of a result, and applies the chain rule one node at a time.
`flow` decides whose turn it is, and `Node.vjp` turns the gradient of a node's result into the
gradients of its inputs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from heapq import heappop, heappush
from typing import Any, TypeAlias

from ..ops.op import Op
from ..ops.primitives import Array, Shape, cast, grown_axes, total
from ..ops.sparse_gradient import SparseGradient
from .modes import mode
from .storage import Storage, last_write, tick


class Source:
    """Somewhere for a gradient to go: a Node, or a Tensor that is a leaf."""

    __slots__ = ()
    _hooks: Sequence[Callable[[Array], Array]] = ()  # The user's. Each may replace the gradient.


Parents: TypeAlias = Sequence[Source | None]  # None for an input that needs no gradient.
InputGradients: TypeAlias = list[tuple[Source, Array]]  # Each parent, with its gradient.
_NO_OPTIONS: dict[str, Any] = {}  # One for all, since an empty dict is a tenth of a node's memory.


class Node(Source):
    """The record of one run of an op, with all that its rules will need."""

    released = False  # Whether a backward pass has let go of the saved values.
    # After `retain_grad`, a weak reference to the result.
    retained: Callable[[], Any] | None = None

    # Drawing meets the engine here. Only `study` reads these four.
    label: str | None = None  # The user's name for the result.
    part: str | None = None  # A layer's name for it, such as "forget_gate".
    scope: Any = None  # The calls of modules and functions that returned it.
    made_in_backward = False

    def __init__(
        self, op: Op, parents: Parents, values: Any, storages: Any, options: dict[str, Any]
    ) -> None:
        self.op = op
        self.parents = parents
        self.values: list[Any] = values  # The inputs, then the result.
        self.storages: list[Storage | None] = storages  # One for each value; None for a number.
        self.options = options or _NO_OPTIONS
        self.shape = values[-1].shape
        self.dtype = values[-1].dtype
        self.time: float = tick()
        if mode.in_backward:
            self.made_in_backward = True

    def vjp(self, g: Array, parents: Parents) -> InputGradients:
        """Given the gradient of the result, return that of each input whose parent is not None.

        A subclass may override this, as the node of a user's Function does.
        """
        op = self.op
        values = self._values_for_rules(g, parents)
        known = {"g": g, "out": values[-1]}  # All that a rule may ask for, by name.
        for place, name in op.saved_inputs:
            known[name] = values[place]
        if op.options:
            known |= op.defaults
            known |= self.options

        gradients = []
        for position, parent in enumerate(parents):
            if parent is None:
                continue
            value = values[position]
            known["shape"] = shape = value.shape
            known["position"] = position
            rule = op.rules[position] if op.inputs else op.rules[0]  # One for all of `*inputs`.
            gradient = rule.function(*rule.arguments(known))
            if gradient.shape != shape or gradient.dtype is not value.dtype:
                gradient = unbroadcast(gradient, shape, value.dtype)
            gradients.append((parent, gradient))
        return gradients

    def _values_for_rules(self, g: Array, parents: Parents) -> list[Any]:
        """The inputs and the result of the op, in the form in which its rules should get them."""
        if not self.op.saves:
            # Rules such as those of `+` need only shapes and dtypes, which the parents have too.
            return [*self.parents, None] if self.released else self.values
        if self.released:
            raise self.released_error()
        if last_write[0] > self.time:
            for place, name in self.values_read(parents):
                what = "result" if name == "out" else f"input `{name}`"
                self.check_saved(what, self.values[place], self.storages[place])
        if not mode.recording:
            return self.values
        # With create_graph, `g` is a Tensor. If the values are too, the rules get recorded.
        saved = zip(self.values, self.storages, [*self.parents, self])
        return [x if storage is None else g._wrap(x, storage, at) for x, storage, at in saved]

    def values_read(self, parents: Parents) -> Iterator[tuple[int, str]]:
        """The place and the name of each saved value that the rules for these parents read."""
        for position, parent in enumerate(parents):
            if parent is not None and self.op.rules:
                yield from self.op.rule_for(position).reads

    def check_saved(self, what: str, value: Array, storage: Storage | None) -> None:
        """Raise if a saved value has been changed in place since the op ran."""
        if storage is not None and storage.changed_since(self.time):
            raise RuntimeError(
                f"the gradient of {self.op.name} needs its {what} (shape {value.shape}), which was "
                f"changed in place after {self.op.name} ran. Call backward() before the change (an "
                f"optimizer step is one), or change a clone()."
            )

    def release(self) -> None:
        """Let go of the saved arrays. Single numbers cost nothing, so they may stay."""
        self.released = True
        if self.shape or self.options:
            self.values = []
            if self.op.saves:
                self.options = _NO_OPTIONS

    def released_error(self) -> RuntimeError:
        """The error for a second pass through a node whose saved values are gone."""
        return RuntimeError(
            f"backward has already run through this graph and released the values that "
            f"{self.op.name} saved. Compute the result again, detach() what is carried over from "
            f"an earlier step, or pass retain_graph=True to the first backward()."
        )

    def __lt__(self, other: Node) -> bool:
        return False  # Two nodes of the same time are independent, and may run in either order.

    def __repr__(self) -> str:
        words = [word[:1].upper() + word[1:] for word in self.op.name.split("_")]
        return f"<{''.join(words)}Backward>"


def unbroadcast(g: Array, shape: Shape, dtype: Any) -> Array:
    """Give a gradient the shape and dtype of its input.

    An element that broadcasting copied many times gets the sum of its copies' gradients.
    """
    if g.shape != shape:
        g = total(g, grown_axes(shape, g.shape))
        if g.shape != shape:
            g = g.reshape(shape)
    return g if g.dtype == dtype else cast(g, dtype)


class Totals(dict[Any, Array]):
    """The sum of the gradients that have reached each source so far.

    Sparse gradients meet the engine here. The gradient of `table[i]` is a `SparseGradient` of one
    row rather than a table of zeros, and it stays sparse until something needs the whole array.
    """

    def add(self, source: Source, g: Array) -> None:
        """A value that was used twice gets the sum of both gradients."""
        if source not in self:
            self[source] = g
        elif type(g) is SparseGradient:
            self[source] = g.added_to(self[source])
        else:
            self[source] = self[source] + g

    def take(self, source: Source) -> Array:
        """Remove the finished gradient of `source`, and return it."""
        g = self.pop(source)
        if type(g) is not SparseGradient:
            return g
        can_stay_sparse = not isinstance(source, Node) or g.passes(source.op)
        return g if can_stay_sparse and not source._hooks else g.to_dense()


def flow(
    totals: Totals, retain_graph: bool, wanted: set[Any] | None = None
) -> Iterator[tuple[Source, Array, InputGradients]]:
    """The backward pass. `totals` starts with the gradients of the results.

    Each node gets one turn, and then each leaf. A turn yields the source, its whole gradient, and
    the gradients that it handed to its parents. With `wanted`, only those parents get any.
    """
    # A node's gradient is whole once all of its users have run. They were all made after it,
    # so it is always safe to take the newest node that is waiting.
    waiting = sorted([(-node.time, node) for node in totals if isinstance(node, Node)])
    while waiting:
        _, node = heappop(waiting)
        g = totals.take(node)
        for hook in node._hooks:
            g = hook(g)

        parents = node.parents
        if wanted is not None:
            if wanted.isdisjoint(parents):
                yield node, g, []
                continue
            parents = [parent if parent in wanted else None for parent in parents]

        gradients = node.vjp(g, parents)
        for parent, gradient in gradients:
            if parent not in totals and isinstance(parent, Node):
                heappush(waiting, (-parent.time, parent))
            totals.add(parent, gradient)
        yield node, g, gradients
        if not retain_graph:
            node.release()

    for leaf in list(totals):
        g = totals.take(leaf)
        for hook in leaf._hooks:
            g = hook(g)
        yield leaf, g, []
