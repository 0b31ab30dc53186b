"""Building a graph's diagram: which calls to fold into one box, and what to write on edges."""

import math

import numpy as np

from ..ops import pointwise
from ..ops.primitives import Shape
from . import formats
from .boxes import box_of, fold, passed_inputs
from .diagram import Box, Diagram, Edge, edges_between
from .named_graph import Gradients, Graph, Vertex
from .rule_quotes import rule_of
from .scopes import Folding, at_depth, by_layer
from .summary import summarise

EDGES_PER_BOX = 3  # A graph with more than this times `limit` edges is too dense to draw.
MIN_LOOP_USES = 4  # A leaf that this many boxes use is taken to be in a loop.
MAX_LEAF_EDGES = 6  # With more, its edges would cover the drawing, so only the first is drawn.


def foldings_for(graph: Graph, depth: float | None) -> list[Folding]:
    """The ways to fold calls into boxes that are worth trying, the most detailed first."""
    if depth is not None:
        if depth < 0:
            raise ValueError(f"depth must be at least 0, not {depth}")
        return [at_depth(depth)]
    deepest = max(sum(not scope.is_function for scope in x.scopes) for x in graph.vertices)
    return [by_layer, *map(_no_deeper_than, range(deepest - 1, 0, -1))]


def _no_deeper_than(depth: int) -> Folding:
    return lambda scopes: at_depth(depth)(scopes) or by_layer(scopes)


def build_diagram(
    graph: Graph, gradients: Gradients, foldings: list[Folding], limit: int, all_names: bool = False
) -> Diagram:
    """The diagram of the first folding that leaves at most `limit` boxes, or else a summary."""
    if limit < 1:
        raise ValueError(f"limit must be at least 1, not {limit}")
    for folding in foldings:
        if len(groups := fold(graph, folding)) <= limit:
            boxes = [box_of(graph, group, folding, gradients, all_names) for group in groups]
            edges = edges_between(boxes, passed_inputs(graph, folding))
            diagram = Diagram(boxes, edges, folding, False, [])
            _number_uses(diagram.edges)
            if len(diagram.drawn_edges) <= EDGES_PER_BOX * limit:
                for edge in diagram.drawn_edges:
                    _label_edge(edge, gradients)
                return diagram
    return summarise(graph, gradients, limit, all_names)


def _number_uses(edges: list[Edge]) -> None:
    """Number the uses of a leaf that many boxes use, which shows the iterations of a loop.

    As in `steps`, each operand of an op is one use, so `x * x` has two.
    """
    edges_from: dict[Box, list[Edge]] = {}
    for edge in edges:
        if edge.tail.role == "leaf":
            edges_from.setdefault(edge.tail, []).append(edge)
    for leaf, leaving in edges_from.items():
        if len(leaving) < MIN_LOOP_USES:
            continue
        count = 0
        for edge in leaving:
            uses = formats.uses(count + 1, count + len(edge.uses))
            edge.head.tag = edge.head.tag or f"{uses} of {leaf.name}"
            edge.drawn = not count or len(leaving) <= MAX_LEAF_EDGES
            count += len(edge.uses)
        if len(leaving) > MAX_LEAF_EDGES:
            leaving[0].remarks.append(f"first of {count:,} uses")


def _label_edge(edge: Edge, gradients: Gradients) -> None:
    """Write on an edge the gradient that flows back along it, and any broadcasting."""
    if len(set(edge.uses)) != 1:
        return
    x, user = edge.uses[0]
    if grads := gradients.on_edge.get((x, user)):
        edge.gradient = formats.summed(grads, 3)
    if (shape := _broadcast_shape(x, user)) is not None:
        edge.broadcast = formats.size(shape)
        edge.remarks.append(f"broadcast to {edge.broadcast}")


def _broadcast_shape(x: Vertex, user: Vertex) -> Shape | None:
    """The shape to which the op of `user` broadcast its input `x`, or None if it did not.

    That is the shape that the op's gradient rule returns for `x`.
    """
    node, shape = user.node, None
    assert node is not None
    if node.op.forward.__module__ == pointwise.__name__:
        shape = user.shape
    elif x.source is not None and not node.released:
        g = np.zeros(node.shape, node.dtype)
        shape = rule_of(user, user.operands.index(x), g).returned_shape()
    return shape if shape is not None and math.prod(shape) > math.prod(x.shape) else None
