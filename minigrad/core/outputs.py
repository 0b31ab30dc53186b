"""Nodes with several results.

A gradient belongs to one tensor, so each result gets an `OutputNode` of its own. That labels the
gradient with the result's position and hands it to the common node, which gets them all together.
"""

from __future__ import annotations

from functools import cache

from ..ops.op import Op
from ..ops.primitives import Array
from .backward import InputGradients, Node, Parents


@cache
def op_without_rules(name: str) -> Op:
    """The op for a node that computes its own VJP. It only gives the node a name."""
    return Op(name, lambda *inputs: None, saves=True)


class Bundle(dict[int, Array]):
    """The gradients of a node's several results, by position. An unused result has none.

    An empty one stands where a node with one result keeps that result.
    """

    shape, dtype = (), None

    def __add__(self, other: Bundle) -> Bundle:
        sums = {i: self[i] + g if i in self else g for i, g in other.items()}
        return Bundle(self | sums)


class OutputNode(Node):
    """The result at `position` among those of the node `maker`."""

    def __init__(self, maker: Node, position: int, value: Array) -> None:
        op = op_without_rules(f"{maker.op.name}[{position}]")
        super().__init__(op, [maker], [Bundle(), value], [None, None], {})
        self.position = position

    def vjp(self, g: Array, parents: Parents) -> InputGradients:
        return [(parent, Bundle({self.position: g})) for parent in parents if parent is not None]

    def __repr__(self) -> str:
        return repr(self.parents[0])
