"""steps: the backward pass (reverse mode), one node at a time."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..api import Tensor
from ..core.extension import InputGradients, Node, Source, Totals, is_observed
from ..ops.primitives import Array, DuckArray, Shape
from ..ops.sparse_gradient import to_dense
from . import formats
from .formula_text import context, formula
from .named_graph import Graph, Vertex, as_array, differs, run_pass, unrecorded
from .rule_quotes import RuleQuote, helpers_of, rule_of
from .strings import clip, isolated, printable

MAX_INPUTS = 8  # Of an op with more inputs than this, only the first are printed.


@dataclass(frozen=True, eq=False)
class Share:
    """The gradient that one Step gives to one of its inputs: the VJP of the op for that input.

    `to` names the input, and `gradient` is what it gets. `rule` is the source of the gradient rule,
    `place` its file and line, and `helpers` the source of the private functions that it calls.
    `arguments` is what the rule was given, and `aliases` has the graph's names for the tensors
    among them. `summed_from` is the shape that the rule returned, if the engine had to undo
    broadcasting.

    `before` and `total` are the input's running total before this gradient (or None) and after it.
    The input was used `uses` times, and `awaited` of those have yet to give their gradient.
    `summed_uses` is 1, except on the replay page, where one Share may stand for several uses.
    """

    to: str
    rule: str
    helpers: list[str]
    place: str
    arguments: dict[str, Any]
    aliases: dict[str, str]
    gradient: Array
    summed_from: Shape | None
    before: Array | None
    total: Array
    awaited: int
    uses: int
    summed_uses: int = 1

    @property
    def heading(self) -> str:
        """The input's name and, if it was used many times as in a loop, which use this is."""
        if self.uses <= max(2, self.summed_uses):
            return f"to {isolated(self.to)}"
        which = formats.uses(self.awaited + 1, self.awaited + self.summed_uses)
        return f"to {isolated(self.to)}, for its {which} of {self.uses:,}"

    def rows(self) -> list[tuple[str, str]]:
        """The lines that a printed Step shows for this input, as (label, text) pairs."""
        rows = [("rule", self.rule)]
        given = [
            " = ".join(
                [*dict.fromkeys([name, isolated(self.aliases.get(name, name))]), _short_text(x)]
            )
            for name, x in self.arguments.items()
            if name != "g"
        ]
        if given:
            rows.append(("with", ", ".join(given)))
        if self.summed_from is not None:
            old, new = formats.size(self.summed_from), formats.size(self.gradient.shape)
            rows.append(("summed", f"from {old} to {new or 'one number'}, to undo broadcasting"))
        return [*rows, *self.outcome()]

    def outcome(self) -> list[tuple[str, str]]:
        """The last two of the `rows`: what the input is given, and its total after that."""
        total = formats.inline(self.total)
        if self.before is not None and not self.total.shape:
            total = f"{formats.summed([self.before, self.gradient], 2)} = {total}"
        state = f"waits for {self.awaited:,} more" if self.awaited else "complete"
        return [("gives", formats.inline(self.gradient)), ("total", f"{total} ({state})")]


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """One step of the backward pass: an op turns its result's `gradient` into input gradients.

    Print it to see all of that. `number` counts from 1. `name` is that of the result, `op` that of
    the op, and `formula` a line such as "c = a * b". `shares` holds a Share for each input that
    gets a gradient.

    `inside` is the call of a function or a module that the op is part of. If a hook changed the
    gradient, `before_hooks` is what it was before.
    """

    number: int
    name: str
    op: str
    formula: str
    gradient: Array
    shares: list[Share]
    inside: str = ""
    before_hooks: Array | None = None

    def remarks(self) -> list[str]:
        """Lines that say which call the op is part of, and what a hook changed."""
        return ([f"inside {self.inside}"] if self.inside else []) + self.hook_remarks()

    def hook_remarks(self) -> list[str]:
        """A line that says how a hook changed the gradient, if one did."""
        if self.before_hooks is None:
            return []
        old, new = formats.inline(self.before_hooks), formats.inline(self.gradient)
        return [f"a hook changed g from {old} to {new}"]

    @property
    def totals(self) -> dict[str, Array]:
        """The running total of each input, after this step."""
        return {share.to: share.total for share in self.shares}

    def __repr__(self) -> str:
        lines = [f"step {self.number}: {self.formula}, with g = {formats.inline(self.gradient)}"]
        lines += [f"  {remark}" for remark in self.remarks()]
        for share in self.shares[:MAX_INPUTS]:
            lines.append(f"  {share.heading}")
            for label, text in [*share.rows(), *(("calls", text) for text in share.helpers)]:
                lines.append(f"    {label:7}" + text.replace("\n", "\n" + " " * 11))
        if len(self.shares) > MAX_INPUTS:
            lines.append(f"  and to {len(self.shares) - MAX_INPUTS:,} more")
        return "\n".join(lines)


def steps(result: Tensor, gradient: Any = None) -> Iterator[Step]:
    """The Steps of `result.backward(gradient)`, from the result back to the leaves.

    Each is run when it is asked for. They run on a copy of the graph, so no `.grad` changes.
    `gradient` is needed only if the result is not a single number.

    >>> from minigrad import study
    >>> x = minigrad.tensor(3.0, requires_grad=True)
    >>> h = 2 * x
    >>> loss = h * h
    >>> for step in study.steps(loss):
    ...     print(step.formula, "with g =", step.gradient)
    loss = h * h with g = 1.0
    h = 2 * x with g = 12.0
    """
    graph = Graph(result)
    graph.require_values()
    return steps_of(graph, DenseTotals(graph.start(gradient)))


class DenseTotals(Totals):
    """Totals that change no input gradient. The engine's own may add into a sparse one."""

    def add(self, source: Source, g: Array) -> None:
        super().add(source, to_dense(g))


def steps_of(graph: Graph, totals: DenseTotals) -> Iterator[Step]:
    """The steps of a backward pass from `totals`, which ends up holding each leaf's gradient."""
    awaited = {x: len(x.users) for x in graph.vertices}
    so_far: dict[Vertex, Any] = {graph.of[source]: g for source, g in totals.items()}
    numbers = itertools.count(1)
    for node, g, input_gradients in run_pass(totals):
        vertex = graph.of[node]
        arrived = so_far.pop(vertex)
        hooked = as_array(arrived) if is_observed(node) and differs(arrived, g) else None
        if not isinstance(node, Node):  # The leaves come last, and have no rules to run.
            totals[node] = g
            if hooked is not None:
                texts = vertex.name, "hook", vertex.shown()
                yield Step(next(numbers), *texts, as_array(g), [], before_hooks=hooked)
            continue
        shares = []
        for position, grad in _by_position(node, input_gradients):
            parent = node.parents[position]
            x = graph.of[parent]
            awaited[x] -= 1
            if grad is None:
                continue
            before, grad = so_far.get(x), unrecorded(to_dense, grad)
            so_far[x] = totals[parent]
            # The engine's total already has both gradients of `a + a`, so add the first one here.
            if awaited[x] and any(p is parent for p in node.parents[position + 1 :]):
                so_far[x] = grad if before is None else unrecorded(operator.add, before, grad)
            rule = rule_of(vertex, position, g)
            shares.append(_share(x, rule, grad, before, so_far[x], awaited[x]))
        texts = vertex.name, node.op.name, formula(graph, vertex)
        yield Step(next(numbers), *texts, as_array(g), shares, context(graph, vertex), hooked)


def _by_position(node: Node, gradients: InputGradients) -> Iterator[tuple[int, Array | None]]:
    """(position, gradient) for each input that needs a gradient. A Function may give it None."""
    pending = gradients[::-1]
    for position, parent in enumerate(node.parents):
        if parent is not None:
            is_next = bool(pending) and pending[-1][0] is parent
            yield position, pending.pop()[1] if is_next else None


def _share(x: Vertex, rule: RuleQuote, grad: Any, before: Any, total: Any, awaited: int) -> Share:
    returned = rule.returned_shape()
    arguments = {
        name: as_array(value) if isinstance(value, np.ndarray | DuckArray) else value
        for name, value in rule.arguments.items()
    }
    return Share(
        to=x.name,
        rule=rule.text,
        helpers=helpers_of(rule),
        place=rule.place,
        arguments=arguments,
        aliases=rule.aliases,
        gradient=as_array(grad),
        summed_from=None if returned == grad.shape else returned,
        before=None if before is None else as_array(before),
        total=as_array(total),
        awaited=awaited,
        uses=len(x.users),
    )


def _short_text(x: Any) -> str:
    if isinstance(x, np.ndarray | np.generic | float):
        return formats.inline(x)
    if isinstance(x, tuple | list):
        ending = ", ..." if len(x) > 6 else "," if len(x) == 1 else ""
        return f"({', '.join(map(_short_text, x[:6]))}{ending})"
    return clip(printable(repr(x)), 60)
