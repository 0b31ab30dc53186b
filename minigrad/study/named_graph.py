"""A copy of a graph, with a name for every value, on which backward changes no `.grad`."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from ..api import Tensor, no_grad
from ..api.call_marks import Constant
from ..core.extension import (
    QUIET,
    Bundle,
    Node,
    OutputNode,
    Source,
    Storage,
    Totals,
    ancestors,
    array_of,
    flow,
    is_observed,
    node_of,
    source_of,
    start_gradient,
)
from ..ops.primitives import Array, DuckArray, Shape
from ..ops.sparse_gradient import to_dense
from . import formats, strings
from .constant_names import ConstantNames, memory_key
from .scopes import Scope, scopes_around
from .strings import printable
from .unfusing import unfused_copies
from .user_names import models_among, module_names, paths_in, variables

T = TypeVar("T")
MAX_NAME = 24  # In a box.


@dataclass(eq=False, repr=False)
class Vertex:
    """One tensor in the graph: the result of an op, a leaf, or a constant."""

    source: Source | None  # Its node, or the leaf itself. A constant has none.
    shape: Shape
    name: str = ""
    named: bool = False  # Whether the name is the user's, and not a number such as "v1".
    short_name: str = ""
    array: Array = None  # None if backward released it.
    changed: bool = False  # Written to after it was used, so `array` is not what the graph saw.
    tensor: Tensor | None = None  # The user's own Tensor, if one was found.
    storage: Storage | None = None  # Of a constant.
    operands: list[Vertex | str] = field(default_factory=list)  # Plain numbers are text.
    users: list[Vertex] = field(default_factory=list)  # Oldest first, and once for each use.
    scopes: tuple[Scope, ...] = ()
    in_backward: bool = False  # Recorded by a backward pass with create_graph=True.
    bundle: bool = False  # Not a tensor, but all the outputs of a Function that has several.

    @property
    def node(self) -> Node | None:
        """The copy of the node that made it, or None for a leaf or a constant."""
        return self.source if isinstance(self.source, Node) else None

    @property
    def kind(self) -> str:
        """The op that made it, or else "leaf" or "constant"."""
        if self.node is not None:
            return printable(self.node.op.name)
        return "constant" if self.source is None else "leaf"

    @property
    def inputs(self) -> list[Vertex]:
        """The operands that are tensors, and not plain numbers."""
        return [x for x in self.operands if isinstance(x, Vertex)]

    @property
    def is_number(self) -> bool:
        """Whether it is a single number."""
        return not self.shape and not self.bundle

    def shown(self, short: bool = False) -> str:
        """Its name, made safe to put in a line of other text."""
        return strings.isolated(self.short_name if short else self.name)


class Graph:
    """A Vertex for every value that `result` was computed from, oldest first.

    Each vertex holds a copy of its node, so a backward pass through them leaves the user's graph as
    it was. Fused nodes appear as their plain ops.
    """

    def __init__(self, result: Tensor) -> None:
        if not isinstance(result, Tensor):
            raise TypeError(f"only a Tensor has a graph, and this is a {type(result).__name__}")
        self.result = result
        self.vertices: list[Vertex] = []
        # The vertex of each node, of each node's copy, of each leaf, and of each `memory_key`.
        self.of: dict[Any, Vertex] = {}
        clones = unfused_copies(source := source_of(result))
        nodes = ancestors([clones.get(source, source)])
        scopes_of = dict(scopes_around(nodes))
        calls = list(dict.fromkeys(x for node in nodes for x in scopes_of[node]))
        self.modules = list({id(x.callee): x.callee for x in calls if not x.is_function}.values())

        seen = variables()
        models = models_among(self.modules, seen, {id(x) for node in nodes for x in node.parents})
        self.module_names = module_names(models)
        frozen = [
            (k, x) for k, x in paths_in(models) if isinstance(x, Tensor) and not x.requires_grad
        ]
        self.constant_names = ConstantNames([*seen.items(), *frozen])

        for node in nodes:
            self._add(node)
            self.of[node].scopes, self.of[node].in_backward = scopes_of[node], node.made_in_backward
        self.of |= {node: self.of[clone] for node, clone in clones.items() if clone in self.of}
        self.root = self.of[nodes[-1]] if nodes else self._leaf(result)
        # The constants that each call was given. Those that no op saw are not among `vertices`.
        self.inputs_of = {call: [self._input(x, call) for x in call.constants] for call in calls}
        self._name(seen)

    def _register(self, key: Any, vertex: Vertex) -> Vertex:
        self.of[key] = vertex
        self.vertices.append(vertex)
        return vertex

    def _add(self, node: Node) -> None:
        """Add a vertex with a copy of `node`, and vertices for its leaves and constants."""
        clone = copy.copy(node)
        saved, storages = list(map(all_examples, node.values)), node.storages
        clone.released = not saved  # backward() keeps the values of ops on single numbers.
        # vmap's "share" op repeats an unbatched input for each example. Show the input's values.
        is_unbatched = node.op.name == "share" and "level" in node.options
        vertex = Vertex(clone, node.shape, node.label or "", named=bool(node.label))
        for parent, x, storage in zip(node.parents, saved or itertools.repeat(None), storages):
            operand = (
                self._operand(node, parent, x, storage) if saved or parent is not None else "?"
            )
            vertex.operands.append(operand)
            if isinstance(operand, Vertex):
                operand.users.append(vertex)
                if operand.node is None and x is not None and not is_unbatched:
                    operand.array, operand.shape = x, x.shape
                    operand.changed |= _written(x, storage, node.time)
        clone.parents = [None if p is None else self.of[p].source for p in node.parents]

        if saved and not isinstance(saved[-1], Bundle):
            vertex.array, vertex.shape = saved[-1], saved[-1].shape
        if is_unbatched:
            vertex.array = vertex.inputs[0].array
        own_write = node.op.name == "assign"  # Its write is dated one tick after its node.
        vertex.changed = _written(vertex.array, node.storages[-1], node.time + own_write)
        if isinstance(node, OutputNode):
            vertex.inputs[0].bundle = True
        self.of[clone] = self._register(node, vertex)

    def _operand(self, node: Node, parent: Source | None, x: Any, storage: Any) -> Vertex | str:
        """The vertex of one input of a node, or the input as text if it is a plain number."""
        if parent is not None:
            return self.of[parent] if isinstance(parent, Node) else self._leaf(parent)
        if not isinstance(x, np.ndarray | np.generic):
            return formats.literal(x) if isinstance(x, float) else printable(repr(x))
        if (key := memory_key(x, storage)) not in self.of:
            names = self.constant_names.of(x, storage, node.time)
            self._register(key, Vertex(None, x.shape, *names, storage=storage))
        return self.of[key]

    def _input(self, x: Constant, call: Scope) -> Vertex:
        """The vertex of a constant that a call was given, whose array may be gone by now."""
        array = x.array() if x.array else None
        key = id(x.array) if array is None else memory_key(array, x.storage)
        if key not in self.of:
            name, named = self.constant_names.of(array, x.storage)
            vertex = self.of[key] = Vertex(None, x.shape, name or "input", named, storage=x.storage)
            vertex.array = array if x.copy is None else x.copy
            vertex.changed = x.copy is None and _written(array, x.storage, call.began)
        return self.of[key]

    def _leaf(self, x: Any) -> Vertex:
        return self.of.get(x) or self._register(
            x, Vertex(x, x.shape, x.name or "", bool(x.name), array=array_of(x), tensor=x)
        )

    def _name(self, seen: dict[str, Any]) -> None:
        """Name each vertex by its `name`, its path in a module, a variable, a layer or a number."""
        candidates = [(x, self.module_names.get(id(x.tensor), "")) for x in self.vertices]
        for name, tensor in [*seen.items(), ("", self.result)]:
            if isinstance(tensor, Tensor) and (found := self.find(tensor)):
                candidates.append((found, name))
                found.tensor = tensor
                found.array = array_of(tensor) if found.array is None else found.array
        for vertex, name in candidates:
            if name and not vertex.name:
                vertex.name, vertex.named = name, True

        inputs = (x for given in self.inputs_of.values() for x in given)
        everything = list(dict.fromkeys([*self.vertices, *inputs]))
        taken = {x.name for x in everything}
        numbers = (name for n in itertools.count(1) if (name := f"v{n}") not in taken)
        for x in everything:
            x.name = printable(x.name or getattr(x.node, "part", None) or next(numbers))
        # Where names clash, the user's own keeps its plain form.
        everything.sort(key=lambda x: not x.named)
        names = strings.distinct([x.name for x in everything])
        for x, name, short in zip(everything, names, strings.shortened(names, MAX_NAME)):
            x.name, x.short_name = name, short

    def find(self, x: Tensor) -> Vertex | None:
        """The vertex of `x`, or None if it is not in this graph."""
        return self.of.get(node_of(x) or x)

    def module_title(self, scope: Scope) -> str:
        """A module's name and class, as in "layers.0: Linear"."""
        name, kind = self.module_names.get(id(scope.callee)), type(scope.callee).__name__
        return f"{name}: {kind}" if name else kind

    def results_of(self, call: Scope, members: list[Vertex]) -> list[Vertex]:
        """Of the values that a call made, those that it returned or that are used outside it."""
        returned = {self.of[node] for node in call.results}
        made = [x for x in members if call in x.scopes]
        return [x for x in made if x in returned or any(call not in y.scopes for y in x.users)]

    def released(self) -> list[Node]:
        """The nodes whose saved values an earlier backward() has released."""
        nodes = (value.node for value in self.vertices)
        return [node for node in nodes if node is not None and node.released]

    def require_values(self) -> None:
        """Raise an error if an earlier backward() has released any saved values."""
        if released := self.released():
            raise RuntimeError(
                f"backward() has already released the values that {released[-1].op.name} saved. "
                f"Look at the graph before backward(), or call backward(retain_graph=True)."
            )

    def start(self, gradient: Any) -> Totals:
        """The running totals that a backward pass begins with."""
        with no_grad():
            start = start_gradient(self.result, gradient)
        source: Any = self.root.source
        return Totals({source: array_of(start)})

    def gradients(self, gradient: Any = None) -> Gradients:
        """Run a backward pass, as far as the graph still has its saved values."""
        unreachable = {parent for node in ancestors(self.released()) for parent in node.parents}
        wanted = {v.source for v in self.vertices if v.source is not None} - unreachable
        found = Gradients()
        totals = self.start(gradient)
        found.before_hooks[self.root] = as_array(next(iter(totals.values())))
        for node, g, grads in run_pass(totals, wanted):
            found.of[self.of[node]] = as_array(g)
            if not differs(found.before_hooks.get(self.of[node]), g):
                found.before_hooks.pop(self.of[node], None)
            for parent, grad in grads:
                if is_observed(parent):
                    found.before_hooks[self.of[parent]] = as_array(totals[parent])
                if self.of[parent].is_number and not as_array(grad).ndim:
                    edge = self.of[parent], self.of[node]
                    found.on_edge.setdefault(edge, []).append(as_array(grad))
        found.before_hooks = {x: g for x, g in found.before_hooks.items() if x in found.of}
        return found


@dataclass
class Gradients:
    """The gradients that one backward pass found: `of[vertex]` is the total for a vertex."""

    of: dict[Vertex, Array] = field(default_factory=dict)
    before_hooks: dict[Vertex, Array] = field(default_factory=dict)  # Where hooks changed one.
    # The input gradients that are single numbers, by (input, result of the op that used it).
    on_edge: dict[tuple[Vertex, Vertex], list[Array]] = field(default_factory=dict)


def run_pass(totals: Totals, wanted: set[Any] | None = None) -> Iterator[Any]:
    """The engine's backward pass, a node at a time. Between nodes, the caller's mode holds."""
    steps = flow(totals, True, wanted)
    return iter(lambda: unrecorded(next, steps, None), None)


def unrecorded(function: Callable[..., T], *args: Any) -> T:
    """Call a part of the engine as backward() does: with no recording and no NumPy warnings."""
    with no_grad():
        return QUIET.copy().run(function, *args)


def all_examples(x: Any) -> Any:
    """An array from inside a vmap, with its hidden batch axes in front. Anything else as it is."""
    return getattr(x, "data", x) if isinstance(x, DuckArray) else x


def as_array(gradient: Any) -> Array:
    """A gradient as a dense ndarray. It is read-only, since the pass may still need it."""
    if isinstance(gradient, Bundle):
        return np.concatenate([np.ravel(as_array(gradient[i])) for i in sorted(gradient)])
    array = np.asarray(all_examples(unrecorded(to_dense, gradient))).view()
    array.flags.writeable = False
    return array


def differs(before: Any, after: Any) -> bool:
    """Whether hooks changed a gradient. A hook that only looks still passes on a copy."""
    if before is None or before is after:
        return False
    return not np.array_equal(as_array(before), as_array(after), equal_nan=True)


def _written(array: Array, storage: Storage | None, since: float) -> bool:
    return isinstance(array, np.ndarray) and storage is not None and storage.changed_since(since)
