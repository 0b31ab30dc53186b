"""forward_steps: forward mode, one node at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..api import ShapeError, Tensor, as_dtype, no_grad
from ..autograd.tangents import node_jvp, tangents
from ..core.extension import array_of
from ..ops.primitives import Array
from . import formats
from .formula_text import context, formula
from .named_graph import Graph, Vertex, as_array
from .stepping import MAX_INPUTS
from .strings import isolated


@dataclass(frozen=True, eq=False)
class Contribution:
    """What the tangent of one input, called `of`, adds to the tangent of an op's result.

    `tangent` is the input's, and `gives` is its Jacobian-vector product (JVP). Between single
    numbers that is `tangent * slope`, and between arrays `slope` is None.
    """

    of: str
    tangent: Array
    slope: float | None
    gives: Array

    def rows(self) -> list[tuple[str, str]]:
        """The lines that a printed ForwardStep shows for this input, as (label, text) pairs."""
        gives = formats.inline(self.gives)
        rows = [("tangent", formats.inline(self.tangent))]
        if self.slope is not None:
            rows.append(("slope", formats.number(self.slope)))
            gives = f"{formats.operand(self.tangent)} * {formats.operand(self.slope)} = {gives}"
        return [*rows, ("gives", gives)]


@dataclass(frozen=True, eq=False, repr=False)
class ForwardStep:
    """One step of forward mode: an op turns the tangents of its inputs into its own `tangent`.

    Print it to see all of that. `number` counts from 1. `name` is that of the result, `op` that of
    the op, and `formula` a line such as "c = a * b". `contributions` has one item for each input
    that has a tangent, up to eight.

    `inside` is the call of a function or a module that the op is part of.
    If you gave this value a tangent yourself, `given` is True, and the contributions are not used.
    """

    number: int
    name: str
    op: str
    formula: str
    tangent: Array
    contributions: list[Contribution]
    inside: str
    given: bool = False

    def __repr__(self) -> str:
        lines = [f"step {self.number}: {self.formula}, with tangent {formats.inline(self.tangent)}"]
        lines += [f"  inside {self.inside}"] if self.inside else []
        lines += ["  that tangent was given, and replaces what the inputs give"] * self.given
        for part in self.contributions:
            lines.append(f"  from {isolated(part.of)}")
            lines += [f"    {label:8}{text}" for label, text in part.rows()]
        return "\n".join(lines)


def forward_steps(result: Tensor, tangents: Mapping[Tensor, Any]) -> Iterator[ForwardStep]:
    """Forward-mode differentiation of the graph behind `result`, one ForwardStep at a time.

    `tangents` maps some tensors of the graph to their rates of change, as in `{w: 1.0}`. A number
    stands for an array full of it. There is a step for each op that depends on those tensors.

    >>> from minigrad import study
    >>> x = minigrad.tensor(3.0, requires_grad=True)
    >>> h = 2 * x
    >>> loss = h * h
    >>> for step in study.forward_steps(loss, {x: 1}):
    ...     print(step.formula, "has the tangent", step.tangent)
    h = 2 * x has the tangent 2.0
    loss = h * h has the tangent 24.0
    """
    graph = Graph(result)
    graph.require_values()
    return forward_steps_of(graph, seeds_of(graph, tangents))


def seeds_of(graph: Graph, given: Mapping[Tensor, Any]) -> dict[Vertex, Tensor]:
    """Check the user's tangents, and key them by vertex, each in its tensor's shape and dtype."""
    if not isinstance(given, Mapping) or not given or not all(isinstance(x, Tensor) for x in given):
        raise TypeError("tangents is a dict from tensors to their tangents, such as {w: 1.0}")
    seeds = {}
    for x, tangent in given.items():
        if (vertex := graph.find(x)) is None:
            raise ValueError(
                f"the tensor of shape {x.shape} in tangents is not in this graph: the result must "
                f"be computed from it, and it must have requires_grad=True"
            )
        with no_grad():
            seed = as_dtype(tangent, x.dtype).detach()
            if seed.shape not in ((), x.shape):
                raise ShapeError(f"{vertex.name} has shape {x.shape}, but its tangent {seed.shape}")
            seeds[vertex] = seed.expand(x.shape).clone()
    return seeds


def forward_steps_of(graph: Graph, seeds: dict[Vertex, Tensor]) -> Iterator[ForwardStep]:
    """A step for each op that depends on a seed, in the order in which the ops ran."""
    sources: dict[Any, Any] = {x.source: seed for x, seed in seeds.items()}
    results: list[Any] = [graph.root.source]
    with no_grad():
        found: dict[Any, Any] = tangents(results, sources)
    reached = [
        x for x in graph.vertices if x.node in found and not found.keys().isdisjoint(_parents(x))
    ]
    for number, x in enumerate(reached, 1):
        with_tangents = [
            (i, found[parent]) for i, parent in enumerate(_parents(x)) if parent in found
        ]
        parts = [_contribution(x, *input) for input in with_tangents[:MAX_INPUTS]]
        texts = x.name, x.kind, formula(graph, x)
        tangent = tangent_array(found[x.source])
        yield ForwardStep(number, *texts, tangent, parts, context(graph, x), x in seeds)


def _parents(x: Vertex) -> Any:
    return () if x.node is None else x.node.parents


def _contribution(x: Vertex, position: int, tangent: Any) -> Contribution:
    input = x.operands[position]
    assert x.node is not None and isinstance(input, Vertex)

    def op_jvp(tangent: Any) -> Array:
        with no_grad():
            result = node_jvp(x.node, {position: tangent})  # type: ignore[arg-type]
        return np.zeros(x.shape) if result is None else tangent_array(result)

    gives = op_jvp(tangent)
    is_number = not gives.ndim and x.is_number and input.is_number
    slope = float(op_jvp(tangent.new_ones(()))) if is_number else None
    return Contribution(input.name, tangent_array(tangent), slope, gives)


def tangent_array(tangent: Any) -> Array:
    """A tangent as an ndarray. Those of a Function's several outputs are flattened and joined."""
    if isinstance(tangent, dict):
        parts = [tangent_array(tangent[i]).ravel() for i in sorted(tangent)]
        return np.concatenate([np.zeros(0), *parts])
    return as_array(array_of(tangent))
