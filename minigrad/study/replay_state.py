"""The boxes, edges and rows of a drawing, numbered so that the replay page can change them."""

from typing import Any, TypeAlias

import numpy as np

from ..ops.primitives import Array
from . import formats
from .diagram import EMPTY_RANGE, Diagram, min_max, range_text
from .formula_text import FormulaWriter
from .named_graph import Graph, Vertex
from .scopes import Scope
from .strings import isolated

# What the page says and changes at one step. `replay.js` lists its keys.
Frame: TypeAlias = dict[str, Any]
MAX_LISTED = 24


class ReplayState:
    """Follows one pass, and says what each row of gradients shows at each step."""

    def __init__(self, graph: Graph, diagram: Diagram) -> None:
        self.graph, self.diagram = graph, diagram
        self.named = {x.name: x for x in graph.vertices}
        self.box = {x: i for i, box in enumerate(diagram.boxes) for x in box.members}
        self.edge = {use: i for i, edge in enumerate(diagram.drawn_edges) for use in edge.uses}
        self.made_by: dict[Scope | None, list[Vertex]] = {}  # The values in each closed call.
        for x in graph.vertices:
            self.made_by.setdefault(diagram.folding(x.scopes), []).append(x)
        self.rows = [row for box in diagram.boxes for row in box.rows if row.of]
        self.ranges_of = [np.full((len(row.of), 2), EMPTY_RANGE) for row in self.rows]
        self.rows_of: dict[Vertex, list[tuple[int, int]]] = {}
        for i, row in enumerate(self.rows):
            for slot, x in enumerate(row.of):
                self.rows_of.setdefault(x, []).append((i, slot))

    def show(self, totals: dict[Vertex, Array]) -> dict[int, list[str]]:
        """Take in new running totals, and return the new lines of each row that they change."""
        shown, ranges = {}, set()
        for x, total in totals.items():
            for i, slot in self.rows_of.get(x, ()):
                if self.rows[i].is_range:
                    self.ranges_of[i][slot] = min_max(total)
                    ranges.add(i)
                else:
                    shown[i] = formats.lines(total)
        shown |= {i: [range_text(self.ranges_of[i], self.rows[i].of)] for i in sorted(ranges)}
        for i, lines in shown.items():  # A running total may need more room than the final one.
            self.rows[i].later_lines.update(lines)
        return shown

    def edges(self, uses: list[tuple[Vertex, Vertex]]) -> list[int]:
        """The numbers of the drawn edges for these (input, result) pairs."""
        return sorted({self.edge[use] for use in uses if use in self.edge})

    def closed_call(self, name: str) -> Scope | None:
        """The call whose box hides this value, if any. Its ops play as one step."""
        return self.diagram.folding(self.named[name].scopes)

    def is_drawn(self, x: Vertex) -> bool:
        """False for a constant that lies hidden in the box of a call, or in that of its base."""
        box = self.diagram.boxes[self.box[x]]
        return x.source is not None or box.members[-1] is x

    def call_title(self, call: Scope, made: list[Vertex]) -> str:
        """The formula of a closed call, which `made` these values."""
        writer = FormulaWriter(self.graph)
        if call.is_function:
            return writer.call(call)
        own = {id(parameter) for parameter in call.callee.parameters()}
        used = [x for y in made for x in y.inputs if call not in x.scopes]
        inputs = [x for x in used if self.is_drawn(x) and id(x.tensor) not in own]
        given = self.graph.inputs_of[call]
        first = [x for x in given if x not in inputs and x.array is not None and _is_float(x)]
        inputs = list(dict.fromkeys([*first, *inputs, *given]))
        return writer.module_call(call, inputs, self.graph.results_of(call, made))

    def call_remark(self, call: Scope, made: list[Vertex]) -> str:
        """What a closed call is made of, and how to see that."""
        name = call.callee.name if call.is_function else isolated(self.graph.module_title(call))
        if len(made) == 1:
            return f"{name} is one op, {made[0].kind}"
        kinds = ", ".join(formats.abridged([x.kind for x in made], 7))
        depth = made[0].scopes.index(call) + 1
        return f"{name} is {len(made):,} ops ({kinds}); pass depth={depth} to open it"


def _is_float(x: Vertex) -> bool:
    """Data comes before the other arguments of a module, and labels or masks after them."""
    return bool(x.array.dtype.kind == "f")


def prose_card(title: str, **rows: str) -> Frame:
    """A card of text, with a labelled row for each keyword."""
    return {"title": title, "rows": list(rows.items()), "kind": "prose"}


def value_cards(arrays: dict[Vertex, Array]) -> list[Frame]:
    """Cards that give a number or an array for each name."""
    rows = [(x.shown(), formats.inline(array)) for x, array in list(arrays.items())[:MAX_LISTED]]
    if len(arrays) > MAX_LISTED:
        rows[-1] = "...", f"and {len(arrays) - MAX_LISTED + 1:,} more"
    return [{"rows": rows[i : i + 6], "kind": "listing"} for i in range(0, len(rows), 6)]
