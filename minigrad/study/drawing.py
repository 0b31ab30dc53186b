"""draw: a graph as a picture or as text."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import Any

from ..api import Tensor
from ..core.extension import grad_array_of
from . import formats, svg
from .diagram import Box, Diagram
from .diagram_builder import build_diagram, foldings_for
from .named_graph import Gradients, Graph, as_array
from .strings import printable

# A page scrolls down, so a tall drawing is less of a nuisance than a wide one.
PAGE = {"across": (1400, 1000), "down": (1000, 1000)}
RELEASED_NOTE = (
    "backward() has released the values inside this graph, so leaves show their .grad. To "
    "see it all, draw before backward(), or call backward(retain_graph=True)."
)


class Drawing:
    """What `draw` returns. It shows as a picture in a notebook, and as a table when printed.

    You do not make one yourself: `draw` does, from the `diagram` of a graph and a `direction`.
    """

    def __init__(self, diagram: Diagram, direction: str | None) -> None:
        if direction is not None and direction not in PAGE:
            raise ValueError(f'direction must be "across" or "down", not {direction!r}')
        self._diagram = diagram
        self._page_sizes = PAGE if direction is None else {direction: PAGE[direction]}

    def svg(self) -> str:
        """The picture, as the text of an SVG file."""
        return svg.render(self._diagram, svg.best_placement(self._diagram, self._page_sizes))

    _repr_svg_ = svg

    def save(self, path: str | PathLike[str]) -> None:
        """Write the picture if `path` ends in .svg, or the table if it ends in .txt."""
        kind = Path(path).suffix.lower()
        if kind not in (".svg", ".txt"):
            raise ValueError(f"a drawing is saved as .svg or .txt, not as {Path(path).name!r}")
        Path(path).write_text((self.svg() if kind == ".svg" else str(self)) + "\n", "utf-8")

    def __repr__(self) -> str:
        diagram = self._diagram
        sources_of: dict[Box, list[str]] = {box: [] for box in diagram.boxes}
        for edge in diagram.edges:
            sources_of[edge.head].append(edge.tail.name)
        # A formula names its inputs, unless they are hidden in other boxes.
        folded = diagram.is_summary or any(box.role == "module" for box in sources_of)
        rows = [["", "from", "shape", "value", "grad"]]
        for box in diagram.boxes:
            rows += _table_rows(
                box, ", ".join(formats.abridged(sources_of[box], 5)) if folded else ""
            )
        broadcasts = [
            f"{edge.tail.name} is broadcast to {edge.broadcast} in {edge.head.name}."
            for edge in diagram.edges
            if edge.broadcast
        ]
        if len(broadcasts) > 5:
            broadcasts[4:] = [f"{len(broadcasts) - 4:,} more values are broadcast."]
        return "\n".join([formats.table(rows), *broadcasts, *diagram.notes])


def _table_rows(box: Box, sources: str) -> list[list[str]]:
    """A box's line of the table, with its value and gradient, and a line for each other row."""
    title = f"{box.title} ({box.tag})" if box.tag else box.title
    table = [[title, sources, box.size, "", ""]]
    for row in box.rows:
        text, cells = formats.joined(row.lines), table[0]
        if row.label not in ("value", "now", "grad"):
            table.append(cells := [f"  {row.label}", "", "", "", ""])
        cells[4 if row.is_gradient else 3] = f"now {text}" if row.label == "now" else text
    return table


def draw(
    result: Tensor,
    gradient: Any = None,
    *,
    gradients: bool = True,
    depth: float | None = None,
    limit: int = 100,
    direction: str | None = None,
) -> Drawing:
    """Draw the graph behind `result`, with the gradients that `result.backward(gradient)` gives.

    `gradients=False` draws the forward pass alone. Each layer and function is one box, unless
    `depth` says how many levels of calls to open. A graph that needs more than `limit` boxes is
    summarised. `direction` is "across" or "down", and by default whichever fits a page better.

    Call it before `backward()`, which releases the values inside a graph. It changes no `.grad`.

    >>> from minigrad import study
    >>> x = minigrad.tensor(3.0, requires_grad=True)
    >>> y = x * x
    >>> print(study.draw(y))  # Or `.save("graph.svg")`. A notebook shows the picture.
               value  grad
    x          3      6
    y = x * x  9      1
    """
    graph = Graph(result)
    found, notes = _gradients(graph, gradient) if gradients else (Gradients(), [])
    if graph.released():
        notes.insert(0, RELEASED_NOTE)
    if any(value.changed for value in graph.vertices):
        notes.append('A value marked "now" was changed in place after the graph used it.')
    if any(vertex.in_backward for vertex in graph.vertices):
        notes.append('A box marked "backward" is an op of a backward pass with create_graph=True.')
    diagram = build_diagram(graph, found, foldings_for(graph, depth), limit)
    diagram.notes += notes
    return Drawing(diagram, direction)


def _gradients(graph: Graph, gradient: Any) -> tuple[Gradients, list[str]]:
    """The gradients of one backward pass, and notes for the reader.

    Where the pass cannot reach a tensor, its `.grad` from an earlier pass is shown instead.
    """
    found, notes = Gradients(), []
    if gradient is None and graph.result.numel() != 1:
        if not graph.released():
            return found, ["The result is not a single number: pass gradient= to see gradients."]
    else:
        graph.start(gradient)  # A gradient that does not fit is the caller's error.
        try:
            found = graph.gradients(gradient)
        except RuntimeError as error:
            notes.append(f"Leaves show their .grad, since {printable(error)}")
    if notes or graph.released():
        for value in graph.vertices:
            if value.tensor is not None and (grad := grad_array_of(value.tensor)) is not None:
                found.of.setdefault(value, as_array(grad))
    return found, notes
