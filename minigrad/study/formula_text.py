"""How a value was computed, as a line of text: `c = a * b`, or `loss = cross_entropy(z, y)`."""

import inspect
import weakref
from functools import cache
from typing import Any

import numpy as np

from ..api import Tensor
from ..api.call_marks import Constant
from ..nn import functional
from ..ops import pointwise, products, shapes
from ..ops.op import Op
from ..ops.primitives import Array, DuckArray, Shape
from . import formats, strings
from .constant_names import memory_key, subscript
from .named_graph import MAX_NAME, Graph, Vertex, all_examples
from .scopes import Scope
from .strings import bracketed, isolated, printable

OPERATORS = {
    pointwise.add: "+", pointwise.sub: "-", pointwise.mul: "*", pointwise.div: "/",
    pointwise.pow: "**", pointwise.remainder: "%", pointwise.floor_divide: "//",
    products.matmul: "@",
}  # fmt: skip
MAX_OPERANDS = 5


class FormulaWriter:
    """Writes one formula, and remembers what it names. With `short`, long names are clipped."""

    def __init__(self, graph: Graph, short: bool = False) -> None:
        self.graph, self.short = graph, short
        self.mentioned: set[Vertex] = set()
        # The arrays that the formula names but that have no vertex: masks, indices and labels.
        self.extras: dict[str, tuple[Shape, Array | None]] = {}

    def vertex(self, x: Vertex) -> str:
        """The formula of one op, such as `c = a * b`. For a leaf or a constant, its name."""
        return self._name(x) if x.node is None else f"{self._name(x)} = {self._computed(x)}"

    def call(self, scope: Scope) -> str:
        """The formula of a function call, without the arguments that only repeat a default."""
        name, parameters, args, kwargs = scope.callee
        defaults = _defaults(name, parameters)
        texts, by_keyword = [], False
        for position, x in enumerate(args):
            parameter = parameters[position] if position < len(parameters) else "self"
            if _is_default(x, defaults.get(parameter)):
                by_keyword = True
            elif position == 0 and (inputs := self.graph.inputs_of[scope]):
                texts.append(self._name(inputs[0]))
            else:
                # An argument that has no name of its own is called after its parameter.
                text = self._argument(x, "input" if parameter == "self" else parameter, scope)
                texts.append(f"{parameter}={text}" if by_keyword else text)
        for key, x in kwargs.items():
            if not _is_default(x, defaults.get(key)):
                texts.append(f"{key}={self._argument(x, key, scope)}")
        results = formats.abridged([self._name(self.graph.of[x]) for x in scope.results], 3)
        return f"{', '.join(results)} = {name}({', '.join(texts)})"

    def module_call(self, scope: Scope, inputs: list[Vertex], results: list[Vertex]) -> str:
        """The formula of a module's call, such as `h = Linear(x)`."""
        left = formats.abridged([self._name(x) for x in results], 3)
        right = formats.abridged([self._name(x) for x in inputs], MAX_OPERANDS)
        return f"{', '.join(left)} = {type(scope.callee).__name__}({', '.join(right)})"

    def _name(self, x: Vertex | str) -> str:
        if isinstance(x, str):
            return strings.clip(x, MAX_NAME)
        self.mentioned.add(x)
        return x.shown(self.short)

    def _computed(self, x: Vertex) -> str:
        assert x.node is not None
        op, options = x.node.op, x.node.options
        texts = formats.abridged([self._name(y) for y in x.operands], MAX_OPERANDS)
        if op in OPERATORS:
            # A negative number needs brackets only around **, since -2 ** x means -(2 ** x).
            bare = [op is not pointwise.pow and isinstance(y, str) for y in x.operands]
            operands = [text if is_bare else bracketed(text) for text, is_bare in zip(texts, bare)]
            return f" {OPERATORS[op]} ".join(operands)
        if op is pointwise.neg:
            return f"-{bracketed(texts[0])}"
        if op in (shapes.index, shapes.pick):
            return bracketed(texts[0]) + self._key(options.get("key"))
        if op is shapes.assign:
            return f"{bracketed(texts[0])} with {self._key(options.get('key'))} set to {texts[1]}"
        if op is pointwise.where:
            mask = self._option(options.get("mask", _RELEASED), "mask")
            return f"where({mask}, {', '.join(texts)})"
        texts += [
            f"{name}={self._option(option, name)}"
            for name, option in _informative(op, options, x.shape).items()
        ]
        return f"{x.kind}({', '.join(texts)})"

    def _key(self, key: tuple[Any, ...] | None) -> str:
        if key is None:
            return "[?]"
        key = key[:-1] if len(key) > 1 and key[-1] is ... else key
        return f"[{', '.join(self._option(part, 'indices') for part in key)}]"

    def _option(self, x: Any, parameter: str) -> str:
        """An op's option as text. An array without a name is called after the `parameter`."""
        if x is _RELEASED:
            return "?"
        if isinstance(x := all_examples(x), np.ndarray):
            name = self.graph.constant_names.of_copy(x)
            if not name and x.size <= 4 and x.ndim < 2:
                return str(x.tolist()) if x.dtype.kind != "f" else formats.inline(x)
            return self._extra_array(name or ("mask" if x.dtype == bool else parameter), x.shape, x)
        if isinstance(x, tuple | list):
            return _listed([self._option(part, parameter) for part in x], type(x))
        return _literal(x)

    def _argument(self, x: Any, parameter: str, scope: Scope) -> str:
        """A function's argument as text, from what the call's mark has kept of it."""
        if isinstance(x, weakref.ref):
            found = self.graph.of.get(x())
            if found is not None and scope in found.scopes:  # It was overwritten in place.
                found = self._overwritten(scope)
            return parameter if found is None else self._name(found)
        if isinstance(x, Constant):
            array = x.array() if x.array else x.copy
            found = None if array is None else self.graph.of.get(memory_key(array, x.storage))
            if found is not None and found.users:
                return self._name(found)
            name, _ = self.graph.constant_names.of(array, x.storage)
            return self._extra_array(
                name or parameter, x.shape, array if x.copy is None else x.copy
            )
        if isinstance(x, type) and issubclass(x, DuckArray):  # A tensor inside a vmap.
            return parameter
        if isinstance(x, tuple | list):
            return _listed([self._argument(part, parameter, scope) for part in x], type(x))
        return _literal(x)

    def _overwritten(self, scope: Scope) -> Vertex | None:
        """The value that an in-place call overwrote, which is the input of its first op."""
        inside = (x for x in self.graph.vertices if scope in x.scopes)
        return next(iter(next(inside).inputs), None)

    def _extra_array(self, name: str, shape: Shape, array: Array | None) -> str:
        name = strings.distinct([*self.extras, name])[-1]
        self.extras[name] = shape, array
        return isolated(strings.clip(name, MAX_NAME) if self.short else name)


_RELEASED = object()  # Stands for an option that backward() has released.


def formula(graph: Graph, x: Vertex) -> str:
    """The formula of the op that made `x`, with its names in full."""
    return FormulaWriter(graph).vertex(x)


def context(graph: Graph, x: Vertex) -> str:
    """The call in which `x` was made: the function that the user called, or else the module."""
    if function := next((scope for scope in x.scopes if scope.is_function), None):
        return FormulaWriter(graph).call(function)
    if not x.scopes:
        return ""
    module = x.scopes[-1]
    return isolated(graph.module_title(module)) + (
        module.call_number and f", call {module.call_number}"
    )


@cache
def _defaults(name: str, parameters: tuple[str, ...]) -> dict[str, inspect.Parameter]:
    """The signature of the function that a mark names, if it is one that layers call."""
    for home in functional, Tensor:
        if inspect.isfunction(function := getattr(home, name, None)):
            found = dict(inspect.signature(function).parameters)
            if tuple(found)[: len(parameters)] == parameters:
                return found
    return {}


def _is_default(x: Any, parameter: inspect.Parameter | None) -> bool:
    """A layer passes all of its settings on to its function, whether the user chose them or not."""
    if parameter is None or not isinstance(x, int | float | str | None):
        return False
    return bool(x == parameter.default)


def _informative(op: Op, options: dict[str, Any], shape: Shape) -> dict[str, Any]:
    """An op's options, without those that tell a reader nothing, such as `keepdims=False`."""
    hidden = {"cat": {"edges"}, "vmap": {"to"}, "share": {"level"}}.get(op.name, set())
    if options.get("keepdims") is False:
        hidden.add("keepdims")
    if not shape or options.get("axes") == ():
        hidden.add("axes")
    return {name: option for name, option in options.items() if name not in hidden}


def _listed(texts: list[str], kind: type) -> str:
    inner = ", ".join(formats.abridged(texts, MAX_OPERANDS))
    return f"[{inner}]" if kind is list else f"({inner}{',' * (len(texts) == 1)})"


def _literal(x: Any) -> str:
    if isinstance(x, float | np.floating):
        return formats.literal(float(x))
    if isinstance(x, type):  # All that a call's mark keeps of any other object.
        return x.__name__
    return strings.clip(printable(repr(x) if isinstance(x, str) else subscript(x)), 40)
