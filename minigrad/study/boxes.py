"""What a drawing shows: a box for each value, for each module, or for each kind of op."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import numpy as np

from ..ops.dialect import Array
from . import wording
from .callers import Call
from .graph import Gradients, Graph, Value

LONGEST_NAME = 24
MOST_PARAMETERS = 4  # A module with more is given one row for them all.
MOST_APART = 12  # In a summary, this many leaves or named constants still get a box each.
EDGES_PER_BOX = 3  # Of the limit. A denser graph counts as too large.
MOST_EDGES = 100  # A summary keeps its busiest edges, since a dense tangle shows nothing.


@dataclass
class Row:
    label: str
    lines: list[str]
    is_gradient: bool = False
    of: Value | None = None  # Whose gradient, if it is that of one value.
    also_fits: list[str] = field(default_factory=list)  # Lines that a replay will put here.


@dataclass(eq=False)
class Box:
    members: list[Value]
    role: str  # "leaf", "constant", "op" or "module".
    label: str
    size: str = ""
    rows: list[Row] = field(default_factory=list)
    tooltip: str = ""  # The label with no name cut short.
    result: str = ""  # The name of a module's result.

    @property
    def title(self) -> str:
        arrow = f" -> {wording.clip(self.result, LONGEST_NAME)}" if self.result else ""
        return self.label + arrow


@dataclass(eq=False)
class Edge:
    tail: Box
    head: Box
    uses: list[tuple[Value, Value]] = field(default_factory=list)  # Each an input and its user.
    label: str = ""


@dataclass
class Diagram:
    boxes: list[Box]
    edges: list[Edge]
    is_summary: bool
    notes: list[str]


Groups = list[list[Value]]


def arrange(graph: Graph, gradients: Gradients, depth: float | None, limit: int) -> Diagram:
    """Fold modules as far as it takes to have at most `limit` boxes, or else summarise."""
    if limit < 1 or (depth is not None and depth < 0):
        raise ValueError(f"limit must be at least 1 and depth at least 0, not {limit} and {depth}")
    deepest = max(len(value.calls) for value in graph.values)
    for level in [depth] if depth is not None else [None, *range(deepest - 1, 0, -1)]:
        groups = fold(graph, level)
        if len(groups) <= limit:
            boxes = [_box(graph, group, level, gradients) for group in groups]
            if len((diagram := _in_full(boxes, gradients)).edges) <= EDGES_PER_BOX * limit:
                return diagram
    return _summary(graph, gradients, limit)


def _in_full(boxes: list[Box], gradients: Gradients) -> Diagram:
    edges = _edges(boxes)
    for edge in edges:
        if len(set(edge.uses)) == 1 and (shares := gradients.along.get(edge.uses[0])):
            edge.label = wording.summed(shares, 3)
        if edge.tail.role == "module" and edge.head.role == "op":  # A formula uses its name.
            edge.tail.result = edge.tail.members[-1].name
    return Diagram(boxes, edges, False, [])


def call_at(value: Value, depth: float | None) -> Call | None:
    """The module call that hides a value. With no depth, that is the call of a layer."""
    if depth is not None:
        return value.calls[int(depth)] if depth < len(value.calls) else None
    for level, call in enumerate(value.calls):
        # A layer has no modules inside. But the user's whole model may have none either.
        is_part = level > 0 or type(call.module).__module__.startswith("minigrad.nn")
        if is_part and next(iter(call.module.children()), None) is None:
            return call
    return None


def module_title(graph: Graph, call: Call) -> str:
    name, kind = graph.module_names.get(id(call.module)), type(call.module).__name__
    return f"{name}: {kind}" if name else kind


def fold(graph: Graph, depth: float | None) -> Groups:
    """Group the values of each module call, with the parameters and constants it alone uses."""
    home: dict[Value, Hashable] = {v: call_at(v, depth) or v for v in graph.values}
    users: dict[Value, set[Hashable]] = {}
    for value in graph.values:
        for x in value.inputs:
            users.setdefault(x, set()).add(home[value])
    calls = {call for call in home.values() if isinstance(call, Call)}
    owned = {call: {id(p) for p in call.module.parameters()} for call in calls}
    fed = {user for x in users for user in users[x] if x.node is not None and home[x] != user}
    windows = {x for value in graph.values if value.kind == "contract" for x in value.inputs}
    for x, (user, *others) in users.items():
        if x.node is None and not others and isinstance(user, Call):
            # A first layer's input is a constant too, but is worth seeing unless it is in windows.
            inner_constant = x.source is None and not x.named and (user in fed or x in windows)
            if inner_constant or id(x.tensor) in owned[user]:
                home[x] = user
    return _grouped(graph.values, home.__getitem__)


def _grouped(values: list[Value], key: Callable[[Value], Hashable]) -> Groups:
    groups: dict[Hashable, list[Value]] = {}
    for value in values:
        groups.setdefault(key(value), []).append(value)
    place = {value: i for i, value in enumerate(values)}
    return sorted(groups.values(), key=lambda group: place[group[-1]])


def _role(value: Value) -> str:
    return "op" if value.node else value.kind


def _box(graph: Graph, members: list[Value], depth: float | None, gradients: Gradients) -> Box:
    value = members[-1]
    box = Box(members, _role(value), value.formula(LONGEST_NAME), wording.size(value.shape))
    box.tooltip = value.formula()
    if value.bundle:
        return box
    shown = ["released"] if value.array is None else wording.lines(value.array)
    box.rows = [Row("now" if value.changed else "value", shown)]
    box.rows += _gradient_row("grad", value, gradients)
    if call := call_at(value, depth):
        box.role, box.tooltip = "module", module_title(graph, call)
        box.result = value.name if value.named else ""
        box.label = wording.clip(box.tooltip, 2 * LONGEST_NAME)
        box.rows += _parameter_rows([x for x in members if _role(x) == "leaf"], call, gradients)
    return box


def _gradient_row(label: str, value: Value, gradients: Gradients) -> list[Row]:
    if value not in gradients.of:
        return []
    return [Row(label, wording.lines(gradients.of[value]), True, value)]


def _parameter_rows(parameters: list[Value], call: Call, gradients: Gradients) -> list[Row]:
    if len(parameters) > MOST_PARAMETERS:
        label = wording.count(sum(np.size(x.array) for x in parameters), "parameter")
        return _range_row(label, [gradients.of.get(x) for x in parameters], True)
    names = {id(x): wording.printable(name) for name, x in call.module.named_parameters()}
    return [
        row
        for x in parameters
        for row in _gradient_row(f"{names[id(x.tensor)]}.grad", x, gradients)
    ]


def _range_row(label: str, arrays: list[Array], is_gradient: bool) -> list[Row]:
    ends = [end(x) for x in arrays if x is not None and x.size for end in (np.min, np.max)]
    if not ends:
        return []
    text = "holds NaN" if np.isnan(ends).any() else wording.span(np.array(ends))
    if len(arrays) == 1 and not np.ndim(arrays[0]):
        text = wording.number(ends[0])
    return [Row(label, [text], is_gradient)]


def _edges(boxes: list[Box], loops: bool = False) -> list[Edge]:
    home = {value: box for box in boxes for value in box.members}
    edges: dict[tuple[Box, Box], Edge] = {}
    for value, head in home.items():
        for x in value.inputs:
            if home[x] is not head or (loops and head.role == "op"):
                edges.setdefault((home[x], head), Edge(home[x], head)).uses.append((x, value))
    return list(edges.values())


def _summary(graph: Graph, gradients: Gradients, limit: int) -> Diagram:
    """One box for each kind of op or layer. A loop in the program shows as a loop of boxes."""
    units = fold(graph, None)
    starts = [unit[-1] for unit in units if unit[-1].node is None]
    apart = {graph.root}
    for few in [x for x in starts if x.named], [x for x in starts if x.kind == "leaf"]:
        apart.update(few if len(few) <= MOST_APART else [])

    def kind(value: Value) -> str:
        if call := call_at(value, None):
            return type(call.module).__name__
        return value.kind

    kinds: dict[Hashable, Groups] = {}
    for unit in units:
        kinds.setdefault(unit[-1] if unit[-1] in apart else kind(unit[-1]), []).append(unit)
    boxes = [
        _box(graph, alike[0], None, gradients)
        if len(alike) == 1
        else _summary_box(str(key), alike, gradients)
        for key, alike in kinds.items()
    ]
    edges = _edges(boxes, loops=True)
    for edge in edges:
        edge.label = f"{len(edge.uses):,} uses" if len(edge.uses) > 1 else ""
    notes = [
        f"{len(graph.values):,} values are too many to draw, so each box "
        f"stands for all of one kind. Raise limit= from {limit:,} to see each."
    ]
    if len(edges) > MOST_EDGES:
        notes.append(f"Of {len(edges):,} edges, the {MOST_EDGES} busiest are drawn.")
        edges = sorted(edges, key=lambda edge: -len(edge.uses))[:MOST_EDGES]
    return Diagram(boxes, edges, True, notes)


def _summary_box(kind: str, units: Groups, gradients: Gradients) -> Box:
    results = [unit[-1] for unit in units]
    role = "module" if call_at(results[0], None) else _role(results[0])
    plural = {"leaf": "leaves", "constant": "constants"}.get(role)
    title = f"{len(units):,} {plural}" if plural else f"{kind}, {len(units):,} times"
    box = Box([x for unit in units for x in unit], role, title, tooltip=title)
    if len({x.shape for x in results}) == 1:
        box.size = wording.size(results[0].shape)
    box.rows = _range_row("value", [x.array for x in results], False)
    box.rows += _range_row("grad", [gradients.of.get(x) for x in results], True)
    # The oldest one's gradient has come the longest way, so it shows any vanishing or exploding.
    for label, x in ("first grad", results[0]), ("last grad", results[-1]):
        box.rows += _range_row(label, [gradients.of.get(x)], True) if x.node else []
    return box
