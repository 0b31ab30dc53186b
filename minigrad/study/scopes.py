"""The calls of modules and functions in which nodes were made, read from the nodes' marks."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from ..api.call_marks import Constant
from ..core.extension import Node
from ..nn import Module


class Invocation(NamedTuple):
    """A function and its arguments, as `api/call_marks.py` noted them."""

    name: str
    parameters: tuple[str, ...]
    args: list[Any]
    kwargs: dict[str, Any]


@dataclass(eq=False)
class Scope:
    """One call of a module or a function.

    It made every node from the time when it `began` to that of its last result.
    """

    callee: Any  # A Module or an Invocation.
    began: int
    constants: list[Constant]  # Its inputs that need no gradient.
    results: list[Node] = field(default_factory=list)
    ops: int = 0  # How many nodes it made.
    call_number: str = ""  # Such as "3 of 30", for a module that was called several times.

    @property
    def is_function(self) -> bool:
        """Whether a function was called, and not a module."""
        return isinstance(self.callee, Invocation)

    @property
    def is_built_in(self) -> bool:
        """Whether the function or module is minigrad's own."""
        return self.is_function or type(self.callee).__module__.startswith("minigrad.nn")

    @cached_property  # Cached, since every node inside asks, and the answer scans the module.
    def is_layer(self) -> bool:
        """Whether it is a module without submodules, or a built-in one with its own weights."""
        if self.is_function:
            return False
        childless = next(iter(self.callee.children()), None) is None
        return childless or (self.is_built_in and bool(self.callee._own_parameters()))


# A folding takes the calls around a node, outermost first, and picks the one whose box hides the
# node, or None if the node gets a box of its own.
Folding: TypeAlias = Callable[[Sequence[Scope]], Scope | None]


def scopes_around(nodes: list[Node]) -> Iterator[tuple[Node, tuple[Scope, ...]]]:
    """Each node with its calls, outermost first."""
    found: dict[int, Scope] = {}
    around: list[Scope] = []
    for node in reversed(nodes):
        around = [scope for scope in around if scope.began < node.time]
        for callee, began, constants in _marks(node):
            if began not in found:
                around.append(found.setdefault(began, Scope(callee, began, constants)))
            if node not in (results := found[began].results)[-1:]:
                results.append(node)
        for scope in around:
            scope.ops += 1
        yield node, tuple(around)

    in_order = [found[began] for began in sorted(found)]
    call_counts, so_far = Counter(id(scope.callee) for scope in in_order), Counter[int]()
    for scope in in_order:
        scope.results.reverse()
        if isinstance(scope.callee, Module) and call_counts[key := id(scope.callee)] > 1:
            so_far[key] += 1
            scope.call_number = f"{so_far[key]:,} of {call_counts[key]:,}"


def _marks(node: Node) -> Iterator[tuple[Any, int, list[Constant]]]:
    """(callee, start time, constant inputs) for each call that returned this node, outermost first.

    Only a function's first argument counts as its input. The others are masks, labels and the like.
    """
    mark = node.scope
    while mark is not None:
        callee, began, mark, *noted = mark
        if isinstance(callee, tuple):
            callee = Invocation(*callee)
            constants = [x for x in callee.args[:1] if isinstance(x, Constant)]
        else:
            callee = callee()  # A module is held weakly, and may be gone.
            constants = [Constant._make((*x, None)) for inputs in noted for x in inputs]
        if callee is not None and began < node.time:
            yield callee, began, [x for x in constants if x.shape]


def at_depth(depth: float) -> Folding:
    """The folding that opens `depth` levels of calls."""
    return lambda scopes: scopes[int(depth)] if depth < len(scopes) else None


def layer_among(scopes: Sequence[Scope]) -> Scope | None:
    """The outermost layer among the calls. A user's whole model never counts as one."""
    for level, scope in enumerate(scopes):
        if scope.is_layer and (level > 0 or scope.is_built_in):
            return scope
    return None


def by_layer(scopes: Sequence[Scope]) -> Scope | None:
    """The folding with a box for each layer and, outside of layers, for each function."""
    return layer_among(scopes) or next((scope for scope in scopes if scope.is_function), None)


def by_function(scopes: Sequence[Scope]) -> Scope | None:
    """The folding that opens modules, but not functions or built-in layers of several ops."""
    functions = [scope for scope in scopes if scope.is_function]
    layers = [x for x in scopes if x.is_built_in and x.is_layer and x.ops > 1]
    same_ops = functions and (not layers or functions[0].ops == layers[0].ops)
    return functions[0] if same_ops else next(iter(layers), None)
