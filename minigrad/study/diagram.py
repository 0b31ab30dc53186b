"""What a drawing consists of: boxes with rows of text, and the edges between them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ..ops.primitives import Array
from . import formats
from .named_graph import Gradients, Vertex
from .scopes import Folding, by_layer

EMPTY_RANGE = np.inf, -np.inf


@dataclass
class Row:
    """One labelled value or gradient in a box, as lines of text."""

    label: str
    lines: list[str]
    is_gradient: bool = False
    of: list[Vertex] = field(default_factory=list)  # The vertices whose gradients it shows.
    is_range: bool = False  # Whether it shows only their smallest and largest element.
    later_lines: set[str] = field(default_factory=set)  # What a replay will show here.
    forward_label: str = ""  # Its label while a replay plays forward mode.


@dataclass(eq=False)
class Box:
    """One box of a drawing, which stands for the vertices in `members`."""

    members: list[Vertex]
    role: str  # "leaf", "constant", "op", "function", "module" or "backward".
    title: str
    name: str  # What other boxes call it, in the text form.
    tooltip: str  # The title with no name cut short.
    size: str = ""
    tag: str = ""  # Such as "3 of 30".
    rows: list[Row] = field(default_factory=list)


@dataclass(eq=False)
class Edge:
    """An arrow from the box `tail` to the box `head`, which uses one of its values."""

    tail: Box
    head: Box
    uses: list[tuple[Vertex, Vertex]] = field(default_factory=list)  # (input, result) pairs.
    gradient: str = ""  # The input gradient that flows back along it, if that is one number.
    remarks: list[str] = field(default_factory=list)
    broadcast: str = ""  # The shape that the tail's value is broadcast to, if any.
    drawn: bool = True


@dataclass
class Diagram:
    """The boxes and edges of a drawing, before they are laid out, and the notes below it."""

    boxes: list[Box]
    edges: list[Edge]
    folding: Folding
    is_summary: bool
    notes: list[str]

    @property
    def drawn_edges(self) -> list[Edge]:
        """The edges without those that are left out so as not to cover the drawing."""
        return [edge for edge in self.edges if edge.drawn]


def edges_between(
    boxes: list[Box], passed: list[tuple[Vertex, Vertex]], loops: bool = False
) -> list[Edge]:
    """One edge for each pair of boxes of which one uses a value of the other, or was `passed` one.

    With `loops`, a box of plain ops that use each other's results gets an edge to itself.
    """
    box_with = {vertex: box for box in boxes for vertex in box.members}
    edges: dict[tuple[Box, Box], Edge] = {}
    for vertex, head in box_with.items():
        for x in vertex.inputs:
            if box_with[x] is not head or (loops and by_layer(vertex.scopes) is None):
                edges.setdefault((box_with[x], head), Edge(box_with[x], head)).uses.append(
                    (x, vertex)
                )
    for x, result in passed:
        ends = box_with[x], box_with[result]
        edges.setdefault(ends, Edge(*ends))
    return list(edges.values())


def gradient_row(label: str, x: Vertex, gradients: Gradients) -> list[Row]:
    """The row for the gradient of `x`, if it has one, and a second if a hook changed it."""
    if x not in gradients.of:
        return []
    rows = [Row(label, formats.lines(gradients.of[x]), True, [x])]
    if x in gradients.before_hooks:
        hooked = label.removesuffix("grad").replace(".", " ") + "before hook"
        rows.append(Row(hooked, formats.lines(gradients.before_hooks[x]), True))
    return rows


def range_row(label: str, vertices: list[Vertex], gradients: Gradients) -> list[Row]:
    """One row for the range of the gradients of several vertices, or none if they have none."""
    text = range_text([min_max(gradients.of.get(x)) for x in vertices], vertices)
    return [Row(label, [text], True, vertices, is_range=True)] if text else []


def min_max(array: Array | None) -> tuple[float, float]:
    """The smallest and the largest element, or EMPTY_RANGE if there are none."""
    return EMPTY_RANGE if array is None or not array.size else (np.min(array), np.max(array))


def range_text(ends: Iterable[tuple[float, float]], vertices: list[Vertex]) -> str:
    """The range of several arrays as text, from the `min_max` of each."""
    table = np.asarray(ends, float)
    low, high = table[:, 0].min(), table[:, 1].max()
    if np.isnan(low) or low > high:
        return "holds NaN" if np.isnan(low) else ""
    is_one_number = len(vertices) == 1 and not vertices[0].shape
    return formats.number(low) if is_one_number else formats.span(np.array([low, high]))
