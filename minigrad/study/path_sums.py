"""explain: one gradient, as the chain rule's sum over the paths that lead to it."""

from __future__ import annotations

import heapq
import itertools
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from ..api import Tensor
from ..core.extension import between, is_observed, subgraph_vjp
from ..ops.primitives import Array
from ..ops.sparse_gradient import to_dense
from . import formats, strings
from .named_graph import Graph, Vertex, as_array, unrecorded

MAX_FACTORS = 9  # A longer path is printed without its middle.


@dataclass(frozen=True, eq=False)
class Term:
    """One path from the result to `x`, and the part of the gradient that comes along it.

    `names` are the values on the path. `factors` has the derivative along each edge, or None where
    that is a Jacobian. `gradient` is their product.
    """

    names: list[str]
    factors: list[float | None]
    gradient: Array

    def __str__(self) -> str:
        symbols = [_derivative(*edge) for edge in itertools.pairwise(self.names)]
        left, right = _product(symbols) or "the result itself", formats.inline(self.gradient)
        if len(symbols) > 1 and None not in self.factors:
            right = f"{_product([formats.operand(x) for x in self.factors])} = {right}"
        return f"{left} = {right}" if len(left + right) < 70 else f"{left}\n    = {right}"


@dataclass(frozen=True, eq=False, repr=False)
class ChainRule:
    """A gradient as a sum over paths. Printing it shows the sum.

    `total` is the sum of the listed `terms`, of the `rest` of the paths, and of what `hooks`
    changed. The last two are None where there is nothing to add. `count` is the number of all
    paths, and `symbol` is a name such as "dloss/dw".
    """

    symbol: str
    count: int
    terms: list[Term]
    rest: Array | None
    hooks: Array | None
    total: Array

    def __repr__(self) -> str:
        if not self.count:
            return f"{self.symbol} = 0, since no path leads from one to the other."
        lines = [f"{self.symbol} is a sum over {_paths(self.count)}:"]
        lines += [f"  {term}" for term in self.terms]
        parts = [term.gradient for term in self.terms]
        others = f"the other {_paths(self.count - len(self.terms))}"
        for label, part in (others, self.rest), ("what hooks changed", self.hooks):
            if part is not None:
                lines.append(f"  {label} = {formats.inline(part)}")
                parts.append(part)
        added = [formats.summed(parts, 99)] if len(parts) > 1 and not self.total.shape else []
        return "\n".join([*lines, " = ".join([self.symbol, *added, formats.inline(self.total)])])


def explain(result: Tensor, x: Tensor, *, limit: int = 8) -> None:
    """Print the gradient of `result` with respect to `x`, as the chain rule's sum over paths.

    The `limit` paths that contribute most are listed, and the others are added up. `result` is a
    single number, and `x` a leaf or any value on the way to it.

    >>> from minigrad import study
    >>> x = minigrad.tensor(3.0, requires_grad=True)
    >>> square = x**2
    >>> y = square + x
    >>> study.explain(y, x)
    dy/dx is a sum over 2 paths:
      dy/dsquare * dsquare/dx = 1 * 6 = 6
      dy/dx = 1
    dy/dx = 6 + 1 = 7
    """
    print(chain_rule(result, x, limit=limit))


def chain_rule(result: Tensor, x: Tensor, *, limit: int = 8) -> ChainRule:
    """The gradient of `result` with respect to `x`, as a ChainRule: a sum over paths.

    It is what `explain` prints, for use in a program. Its `terms` are the `limit` paths that
    contribute most.
    """
    if not isinstance(x, Tensor) or not x.requires_grad:
        raise RuntimeError("only a Tensor with requires_grad=True has a gradient to explain")
    if limit < 0:
        raise ValueError(f"limit is a number of paths, so it cannot be {limit}")
    graph = Graph(result)
    graph.require_values()
    start = graph.start(None)[graph.root.source]
    target, zero = graph.find(x), np.zeros(x.shape, x.dtype)
    if target is None or target.source is None:
        return ChainRule(_derivative(graph.root.name, x.name or "x"), 0, [], None, None, zero)

    search = _Search(graph, target, start)
    hooked = any(map(is_observed, search.wanted))
    with_hooks = graph.gradients().of.get(target, zero) if hooked else None
    terms = list(itertools.islice(iter(search.next_term, None), limit))
    rest = search.rest()
    with np.errstate(all="ignore"):
        total = np.asarray(sum([t.gradient for t in terms], zero if rest is None else rest))
        hooks = None
        if with_hooks is not None and not np.allclose(with_hooks, total, 1e-5, 0, equal_nan=True):
            hooks, total = with_hooks - total, with_hooks
    symbol = _derivative(graph.root.name, target.name)
    return ChainRule(symbol, search.count[graph.root], terms, rest, hooks, total)


class _Search:
    """A best-first search for the paths from the result to `target` that contribute most.

    Each path is followed greedily to its end. The branches that it passes go into a heap, from
    which the next path starts.
    """

    def __init__(self, graph: Graph, target: Vertex, start: Array) -> None:
        assert graph.root.source is not None and target.source is not None
        self.graph, self.target = graph, target
        self.wanted = between([graph.root.source], [target.source])
        # For each value: how many paths lead to the target, and the largest product along one.
        self.count, self.weight = {target: 1}, {target: 1.0}
        for value in graph.vertices:
            if value is not target and value.source in self.wanted:
                inputs = self._slopes(value)
                self.count[value] = sum(self.count[x] for x, _ in inputs)
                self.weight[value] = max((self._priority(*edge) for edge in inputs), default=0.0)
        self.order = itertools.count()
        self.branches: list[tuple[float, int, Vertex, Any, Any]] = []
        self._save_branch(graph.root, start, None)

    def _input_gradients(self, value: Vertex, g: Any) -> list[tuple[Vertex, Any]]:
        """The VJP of `g` through the op of `value`, for the inputs that lead to the target."""
        assert value.node is not None
        parents = [parent if parent in self.wanted else None for parent in value.node.parents]
        grads = unrecorded(value.node.vjp, g, parents)
        return [(self.graph.of[parent], unrecorded(to_dense, grad)) for parent, grad in grads]

    def _slopes(self, value: Vertex) -> list[tuple[Vertex, Any]]:
        """The input gradients for a gradient of ones. Between numbers, these are derivatives."""
        if value.bundle:
            return [(x, np.ones(x.shape)) for x in value.inputs if x.source in self.wanted]
        assert value.node is not None
        return self._input_gradients(value, np.ones_like(value.node.values[-1]))

    def _priority(self, value: Vertex, g: Any) -> float:
        """An estimate of the most that one path from `value` can make of the gradient `g`."""
        priority = formats.rms(as_array(g)) * self.weight[value]
        return np.inf if np.isnan(priority) else priority  # A NaN is worth seeing first.

    def _save_branch(self, value: Vertex, g: Any, path: Any) -> None:
        if self.count[value]:
            branch = -self._priority(value, g), next(self.order), value, g, path
            heapq.heappush(self.branches, branch)

    def next_term(self) -> Term | None:
        """The next path, or None when there are no more."""
        if not self.branches:
            return None
        *_, value, g, path = heapq.heappop(self.branches)
        while value is not self.target:
            options = []
            for (x, grad), (_, slope) in zip(self._input_gradients(value, g), self._slopes(value)):
                is_number = value.is_number and x.is_number and not as_array(slope).ndim
                if self.count[x]:
                    # A path is a linked list: a value, the derivative from it, and the path to it.
                    options.append((x, grad, (value, float(slope) if is_number else None, path)))
            if not options:
                return self.next_term()
            best, *others = sorted(options, key=lambda option: -self._priority(*option[:2]))
            for other in others:
                self._save_branch(*other)
            value, g, path = best
        names, factors = [value.name], []
        while path is not None:
            value, factor, path = path
            names.append(value.name)
            factors.append(factor)
        return Term(names[::-1], factors[::-1], as_array(g))

    def rest(self) -> Array | None:
        """All of the branches not taken, in one backward pass. A hook belongs to no one path."""
        target = self.target.source
        nodes = [x.node for x in self.graph.vertices if x.node and x is not self.target]
        starts = [(value.source, g) for *_, value, g, _ in self.branches]
        found = subgraph_vjp(nodes, starts, [target])
        return as_array(found[target]) if target in found else None


def _product(factors: list[str]) -> str:
    return " * ".join(formats.abridged(factors, MAX_FACTORS))


def _derivative(*names: str) -> str:
    return "/".join(f"d{strings.bracketed(strings.isolated(name))}" for name in names)


def _paths(n: int) -> str:
    return formats.count(n, "path") if n < 10**15 else f"{Decimal(n):.3e} paths"
