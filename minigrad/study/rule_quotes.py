"""The source text of gradient rules (VJPs), and the arguments that each one is given."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ..autograd.function import FunctionNode
from ..ops import rule_source
from ..ops.primitives import Array, Shape
from .named_graph import Vertex, unrecorded

ROOT = Path(__file__).parents[2]


class RuleQuote(NamedTuple):
    """A gradient rule's source and arguments. `aliases` has the graph's names for its tensors."""

    text: str
    place: str  # The file and the line.
    arguments: dict[str, Any]
    aliases: dict[str, str]
    function: Callable[..., Any] | None  # None if it cannot be called with the arguments alone.

    def returned_shape(self) -> Shape | None:
        """The shape that the rule returns, before the engine sums it to undo broadcasting."""
        if self.function is None:
            return None
        return tuple(unrecorded(self.function, *self.arguments.values()).shape)


def rule_of(vertex: Vertex, position: int, g: Array) -> RuleQuote:
    """The rule that turns `g`, the gradient of `vertex`, into that of its input at `position`."""
    node = vertex.node
    assert node is not None
    if not node.op.rules:
        backward: Any = node.function.backward if isinstance(node, FunctionNode) else node.vjp
        return RuleQuote(*source_of_rule(backward), {}, {}, None)
    rule = node.op.rule_for(position)
    known = dict(zip(node.op.inputs, node.values)) | node.options
    known |= {"out": node.values[-1], "g": g}
    known |= {"shape": node.values[position].shape, "position": position}
    arguments = {name: known[name] for name in rule.names}
    tensors = [*zip(node.op.inputs, vertex.operands), ("out", vertex)]
    aliases = {name: x.name for name, x in tensors if name in arguments and isinstance(x, Vertex)}
    return RuleQuote(*source_of_rule(rule.function), arguments, aliases, rule.function)


def helpers_of(rule: RuleQuote) -> list[str]:
    """The source of the private functions that a rule calls, since they hold its calculus."""
    return [] if rule.function is None else rule_source.helpers_of(rule.function)


def source_of_rule(function: Callable[..., Any]) -> tuple[str, str]:
    """A function's source text, and its place as "file:line"."""
    code = inspect.unwrap(function).__code__
    file = Path(code.co_filename)
    inside = file.is_relative_to(ROOT / "minigrad")
    place = f"{file.relative_to(ROOT).as_posix() if inside else file.name}:{code.co_firstlineno}"
    return rule_source.source_of(function) or "(its source is not in any file)", place
