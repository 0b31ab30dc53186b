"""A graph that is too large to draw, as one box for each kind of op or layer."""

from collections.abc import Hashable

from . import formats
from .boxes import Groups, box_of, fold, passed_inputs, role_of
from .diagram import Box, Diagram, Row, edges_between, min_max, range_row, range_text
from .named_graph import Gradients, Graph, Vertex
from .scopes import by_layer

MAX_SEPARATE = 12  # Up to this many leaves or named constants get a box each,
MAX_REUSED = 32  # and so do this many of the weights that a loop uses again and again.
MAX_EDGES = 100  # A summary keeps its most used edges, since a dense tangle shows nothing.


def summarise(graph: Graph, gradients: Gradients, limit: int, all_names: bool) -> Diagram:
    """A diagram with one box for each kind of op or layer, in which a loop shows as a cycle."""
    groups = fold(graph, by_layer)
    inputs = [group[-1] for group in groups if group[-1].node is None]
    separate = _shown_separately(inputs) | {graph.root}
    kinds: dict[Hashable, Groups] = {}
    for group in groups:
        x = group[-1]
        kinds.setdefault(x if x in separate else (_kind(x), x.in_backward), []).append(group)
    boxes = [
        box_of(graph, alike[0], by_layer, gradients, all_names)
        if len(alike) == 1
        else _box(alike, gradients)
        for alike in kinds.values()
    ]
    edges = edges_between(boxes, passed_inputs(graph, by_layer), loops=True)
    for edge in edges:
        edge.remarks = [f"{len(edge.uses):,} uses"] if len(edge.uses) > 1 else []
    notes = [
        f"{len(graph.vertices):,} values are too many to draw, so each box "
        f"stands for all of one kind. Raise limit= from {limit:,} to see each."
    ]
    if len(edges) > MAX_EDGES:
        notes.append(f"Of {len(edges):,} edges, the {MAX_EDGES} busiest are drawn.")
        edges = sorted(edges, key=lambda edge: -len(edge.uses))[:MAX_EDGES]
    return Diagram(boxes, edges, by_layer, True, notes)


def _shown_separately(inputs: list[Vertex]) -> set[Vertex]:
    """The leaves and constants that keep a box of their own, because there are few like them."""
    leaves = [x for x in inputs if x.kind == "leaf"]
    choices = [
        ([x for x in inputs if x.named], MAX_SEPARATE),
        (leaves, MAX_SEPARATE),
        ([x for x in leaves if len(x.users) > 1], MAX_REUSED),
    ]
    return {x for vertices, limit in choices if len(vertices) <= limit for x in vertices}


def _kind(x: Vertex) -> str:
    if (scope := by_layer(x.scopes)) is None:
        return x.kind
    return str(scope.callee.name) if scope.is_function else type(scope.callee).__name__


def _box(groups: Groups, gradients: Gradients) -> Box:
    """One box for several calls of one kind, with the range of their values and gradients."""
    results = [group[-1] for group in groups]
    first = results[0]
    role, kind = role_of(first, by_layer(first.scopes)), _kind(first)
    plural = {"leaf": "leaves", "constant": "constants"}.get(role)
    title = f"{len(groups):,} {plural}" if plural else f"{kind}, {len(groups):,} times"
    box = Box([x for group in groups for x in group], role, title, title if plural else kind, title)
    box.tag = "backward" if first.in_backward else ""
    if len({x.shape for x in results}) == 1:
        box.size = formats.size(first.shape)
    if values := range_text([min_max(x.array) for x in results], results):
        box.rows.append(Row("value", [values]))
    box.rows += range_row("grad", results, gradients)
    # The oldest one's gradient has come the longest way, so it shows any vanishing or exploding.
    for label, x in ("first grad", first), ("last grad", results[-1]):
        box.rows += range_row(label, [x], gradients) if x.node else []
    return box
