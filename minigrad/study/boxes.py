"""The boxes of a diagram: one for each value, or for each call of a module or a function."""

from collections.abc import Callable, Hashable

import numpy as np

from ..core.extension import storage_of
from ..ops.primitives import Array
from . import formats, strings
from .diagram import Box, Row, gradient_row, range_row
from .formula_text import FormulaWriter
from .named_graph import MAX_NAME, Gradients, Graph, Vertex
from .scopes import Folding, Scope
from .strings import isolated, printable

# A box lists up to this many parameters, and beyond that has one row for them all.
MAX_PARAMETERS, MAX_IN_A_LAYER = 4, 24
MAX_RESULTS = 3

Groups = list[list[Vertex]]


def fold(graph: Graph, folding: Folding) -> Groups:
    """Group the vertices that share a box, in the order in which each group's last was made.

    A call that `folding` picks is one group, together with the parameters and unnamed constants
    that it alone uses. A constant that it was given is one group, together with the views that the
    call took of it. Any other vertex is a group by itself.
    """
    group_of: dict[Vertex, Hashable] = {x: folding(x.scopes) or x for x in graph.vertices}
    closed = [scope for scope in dict.fromkeys(group_of.values()) if isinstance(scope, Scope)]
    belongs_inside = {scope: _inside_test(graph, scope) for scope in closed}
    given = {x for scope in closed for x in graph.inputs_of[scope]}
    for x in graph.vertices:
        if x.node is not None or x in given:
            continue
        users = {group_of[y] for y in x.users}
        if (whole := _input_behind(graph, x, users)) is not None:
            group_of[x] = whole
        elif len(users) == 1 and isinstance(user := users.pop(), Scope) and belongs_inside[user](x):
            group_of[x] = user

    groups: dict[Hashable, list[Vertex]] = {}
    position: dict[Vertex, float] = {x: i for i, x in enumerate(graph.vertices)}
    for x in graph.vertices:
        if x not in given:
            groups.setdefault(group_of[x], []).append(x)
    for scope in closed:
        for x in graph.inputs_of[scope]:
            position.setdefault(x, position[groups[scope][0]] - 0.5)
            if x not in groups.setdefault(x, [])[-1:]:
                groups[x].append(x)
    return sorted(groups.values(), key=lambda group: position[group[-1]])


def _input_behind(graph: Graph, x: Vertex, users: set[Hashable]) -> Vertex | None:
    """The constant that `x` is a view of, if all of its users are calls that were given that."""
    wholes = set()
    for user in users:
        inputs = graph.inputs_of[user] if isinstance(user, Scope) else []
        wholes.add(next((y for y in inputs if x.storage and y.storage is x.storage), None))
    return wholes.pop() if len(wholes) == 1 else None


def _inside_test(graph: Graph, scope: Scope) -> Callable[[Vertex], bool]:
    """A test of whether a leaf or a constant, used by this call alone, belongs inside its box."""
    if scope.is_function:
        writer = FormulaWriter(graph)
        writer.call(scope)  # This collects the vertices that the call's formula mentions.
        return lambda x: x.source is None and x not in writer.mentioned
    owned = {id(p) for p in scope.callee.parameters()}
    storages = set(map(storage_of, [*scope.callee.parameters(), *scope.callee.buffers()]))
    return lambda x: (
        id(x.tensor) in owned or (x.source is None and (not x.named or x.storage in storages))
    )


def passed_inputs(graph: Graph, folding: Folding) -> list[tuple[Vertex, Vertex]]:
    """(constant, result) for each constant that was given to a call which `folding` closes."""
    closed = {folding(x.scopes): x for x in graph.vertices}
    return [(x, y) for scope, y in closed.items() if scope for x in graph.inputs_of[scope]]


def role_of(x: Vertex, scope: Scope | None) -> str:
    """The role, and so the colour, of the box that ends in `x` and stands for `scope`."""
    if x.in_backward:
        return "backward"
    if scope is not None:
        return "function" if scope.is_function else "module"
    return "op" if x.node else x.kind


def box_of(
    graph: Graph, members: list[Vertex], folding: Folding, gradients: Gradients, all_names: bool
) -> Box:
    """The box for one of the groups that `fold` made.

    With `all_names`, a module's box names its result even if no other box mentions that.
    """
    last = members[-1]
    scope = folding(last.scopes)
    results = graph.results_of(scope, members) if scope else [last]
    writer = FormulaWriter(graph, short=True)
    if scope is None:
        titles = writer.vertex(last), last.shown(True), FormulaWriter(graph).vertex(last)
    elif scope.is_function:
        titles = writer.call(scope), last.shown(True), FormulaWriter(graph).call(scope)
    else:
        titles = _module_titles(graph, scope, results, folding, all_names)
    box = Box(members, role_of(last, scope), *titles)
    call_number = scope.call_number if scope else ""
    box.tag = "backward" if last.in_backward else call_number
    if last.bundle:
        return box

    for name, (shape, array) in writer.extras.items():
        shown = [f"({formats.size(shape)} array)"] if array is None else _lines(array)
        box.rows.append(Row(isolated(strings.clip(name, MAX_NAME)), shown))
    if len(results) == 1:
        box.size = formats.size(results[0].shape)
    for x in results[-MAX_RESULTS:]:
        prefix = f"{x.shown(True)}." if len(results) > 1 else ""
        shown = ["released"] if x.array is None else _lines(x.array)
        box.rows.append(Row(prefix + ("now" if x.changed else "value"), shown))
        box.rows += gradient_row(f"{prefix}grad", x, gradients)
    if scope is not None and not scope.is_function:
        box.rows += _parameter_rows([x for x in members if x.kind == "leaf"], scope, gradients)
    return box


def _lines(array: Array) -> list[str]:
    """An array as text. Integer labels and masks are listed, and not reduced to a range."""
    if array.dtype.kind == "f" or array.ndim != 1:
        return formats.lines(array)
    return [f"[{' '.join(formats.abridged([str(int(x)) for x in array], 9))}]"]


def _module_titles(
    graph: Graph, scope: Scope, results: list[Vertex], folding: Folding, all_names: bool
) -> tuple[str, str, str]:
    """The title, the name and the tooltip of a module's box."""
    title = graph.module_title(scope)
    label = isolated(strings.clip(title, 2 * MAX_NAME))
    # A result's name is shown if the user gave it, or if a formula in another box uses it.
    users = (folding(user.scopes) for x in results for user in x.users)
    in_formula = any(user is None or user.is_function for user in users)
    if len(results) > 1 or results[0].named or in_formula or all_names:
        names = formats.abridged([x.shown(True) for x in results], MAX_RESULTS)
        return f"{label} -> {', '.join(names)}", label, isolated(title)
    return label, label, isolated(title)


def _parameter_rows(parameters: list[Vertex], scope: Scope, gradients: Gradients) -> list[Row]:
    if len(parameters) > (MAX_IN_A_LAYER if scope.is_layer else MAX_PARAMETERS):
        label = formats.count(sum(np.size(x.array) for x in parameters), "parameter")
        return range_row(label, parameters, gradients)
    names = {id(x): isolated(printable(name)) for name, x in scope.callee.named_parameters()}
    return [
        row for x in parameters for row in gradient_row(f"{names[id(x.tensor)]}.grad", x, gradients)
    ]
