"""The backward pass: the chain rule, applied node by node from the result to the leaves."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from heapq import heapify, heappop, heappush
from typing import Any, TypeAlias

from ..ops.dialect import Array, Shape, add_at, scatter_add
from ..ops.shapes import Patch
from .graph import Node, Shares, Source, Wrap

# A node, its whole gradient, and what it handed to each parent.
Step: TypeAlias = "tuple[Node, Array, Shares]"


def flow(
    totals: dict[Source, Any],
    retain_graph: bool,
    wrap: Wrap | None = None,
    wanted: Collection[Source] | None = None,
) -> Iterator[Step]:
    """Run the backward pass, pausing after each node.

    `totals` holds the gradient that has reached each node so far. It starts with the results and
    ends with the leaves. With `wanted`, gradients flow to those nodes and leaves alone.
    """
    # A node's gradient is whole once all of its users have run. They were all made after it,
    # so it is always safe to take the newest node that is waiting.
    waiting = [(-node.time, node) for node in totals if isinstance(node, Node)]
    heapify(waiting)
    while waiting:
        node = heappop(waiting)[1]
        g = totals.pop(node)
        if type(g) is Patchwork:
            g = g.whole()
        for hook in node.hooks:
            g = hook(g)

        parents = node.parents
        if wanted is not None:
            parents = [parent if parent in wanted else None for parent in parents]
            if all(parent is None for parent in parents):
                yield node, g, []
                continue

        shares = node.backward(g, parents, wrap)
        for parent, share in shares:
            total = totals.get(parent)
            if total is None and isinstance(parent, Node):
                heappush(waiting, (-parent.time, parent))
            if type(share) is Patch:
                totals[parent] = Patchwork.add(total, share)
            else:  # A value that was used twice gets the sum of both shares.
                totals[parent] = share if total is None else total + share
        yield node, g, shares
        if not retain_graph:
            node.release()


def ancestors(results: Iterable[Source], since: int = 0) -> list[Node]:
    """The nodes that the results were computed from, oldest first, back to the time `since`."""
    found: set[Node] = set()
    stack: list[Source | None] = list(results)
    while stack:
        node = stack.pop()
        if isinstance(node, Node) and node not in found and node.time >= since:
            found.add(node)
            stack.extend(node.parents)
    return sorted(found, key=lambda node: node.time)


def between(results: Iterable[Source], inputs: Iterable[Source]) -> set[Source]:
    """The inputs, and every node on a path from one of them to a result."""
    found = set(inputs)
    since = min((x.time if isinstance(x, Node) else 0 for x in found), default=0)
    for node in ancestors(results, since):
        if not found.isdisjoint(node.parents):
            found.add(node)
    return found


class Patchwork:
    """A running total whose patches are not added up until the whole is needed."""

    __array_ufunc__ = None  # So that `array + patchwork` comes to __radd__.

    def __init__(self, shape: Shape, rest: Array | None, private: bool = False) -> None:
        self.shape = shape
        self.rest = rest  # The sum of the shares that were not patches.
        self.private = private  # Nothing else holds `rest`, so patches may go straight into it.
        self.patches: list[Patch] = []

    @staticmethod
    def add(total: Any, patch: Patch) -> Patchwork:
        patchwork = total if isinstance(total, Patchwork) else Patchwork(patch.shape, total)
        patchwork.patches.append(patch)
        return patchwork

    def __add__(self, share: Array) -> Patchwork:
        self.rest = whole(share) if self.rest is None else self.rest + whole(share)
        return self

    __radd__ = __add__

    def whole(self) -> Array:
        if self.private:
            while self.patches:
                values, key, _ = self.patches.pop()
                add_at(self.rest, key, values)
            return self.rest
        keys = [patch.key for patch in self.patches]
        patched = scatter_add(self.shape, keys, *[patch.values for patch in self.patches])
        return patched if self.rest is None else patched + self.rest


def whole(gradient: Any) -> Array:
    """A share or a running total as a plain array."""
    if isinstance(gradient, Patch):
        gradient = Patchwork.add(None, gradient)
    return gradient.whole() if isinstance(gradient, Patchwork) else gradient
