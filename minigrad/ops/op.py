"""What an op is: a forward computation, and one gradient rule for each of its inputs.

    mul = Op("mul", lambda a, b: a * b,
             a=lambda g, b: g * b,
             b=lambda g, a: g * a)

A rule is a vector-Jacobian product, or VJP. It takes `g`, the gradient of the op's result, and
multiplies it by the op's derivative (its Jacobian) to give the gradient of one input. Reverse mode
differentiates a whole program by calling these rules, from the last op back to the first.

Ops work on plain arrays and know nothing of Tensors, which `core/tensor.py` adds.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import itemgetter
from typing import Any

from .errors import QUIET, shape_error
from .errors import ShapeError as ShapeError

# What a rule may ask for, besides the inputs and the options of its op.
RESERVED_NAMES = ("out", "g", "shape", "position")


class Op:
    """A primitive operation on arrays. An op without rules, such as `<`, has no gradient.

    `forward` takes the inputs by position and any options by keyword. Each rule is given under
    the name of its input and returns that input's gradient. A rule asks by name for what it needs:

        g          the gradient of the result
        out        the result
        shape      the shape of the rule's own input
        position   the place of that input, where `forward` takes `*inputs`
        ...        any input or option of `forward`

    So a rule's signature also tells the engine which values must not change before backward.

    `name` labels the op in graphs and errors. With `floats`, integer inputs become floats first.
    `saves` says that an option may hold an array, which backward should let go of. `hint` is what
    to tell the user when the shapes do not fit.
    """

    def __init__(
        self,
        name: str,
        forward: Callable[..., Any],
        /,
        *,
        floats: bool = False,
        saves: bool = False,
        hint: str = "",
        **rules: Callable[..., Any],
    ) -> None:
        if not hasattr(forward, "__code__"):
            raise TypeError(f"{name}'s forward must name its inputs, as `lambda x: np.exp(x)` does")
        self.name = name
        self.forward = forward
        self.floats = floats
        self.hint = hint
        self.inputs, self.options = parameter_names(forward)
        self.defaults = forward.__kwdefaults__ or {}  # Of the options that a call may leave out.
        if taken := set(RESERVED_NAMES) & {*self.inputs, *self.options}:
            raise TypeError(f"{name}'s forward cannot use the name {taken.pop()}: rules ask for it")

        # An op that takes `*inputs`, as `cat` does, has one rule for them all.
        needed = self.inputs or ("inputs",)
        if rules and set(rules) != set(needed):
            raise TypeError(f"{name} needs one rule for each of {', '.join(needed)}")
        self.rules = [Rule(rules[input_name], self) for input_name in needed] if rules else []

        # The values that must be kept for the backward pass, as places in [*inputs, out].
        self.saved_places = tuple({place for rule in self.rules for place, _ in rule.reads})
        self.saved_inputs = [(i, self.inputs[i]) for i in self.saved_places if i != -1]
        self.saves = saves or bool(self.saved_places)

    def run(self, inputs: list[Any], options: dict[str, Any]) -> Any:
        """Call `forward` on `inputs` and `options`, with no warning of an infinity or a NaN."""
        try:
            if options:
                return QUIET.copy().run(self.forward, *inputs, **options)
            return QUIET.copy().run(self.forward, *inputs)  # Even an empty `**` takes time.
        except ValueError as error:
            raise shape_error(self.name, self.hint, inputs, options, error) from error

    def rule_for(self, position: int) -> Rule:
        """The rule that gives the gradient of the input at this `position`."""
        return self.rules[position if self.inputs else 0]

    def __repr__(self) -> str:
        return f"<op {self.name}>"


class Rule:
    """The VJP for one input of an op: a function, and the names of what it asks for."""

    def __init__(self, function: Callable[..., Any], op: Op) -> None:
        self.function = function
        self.names, _ = parameter_names(function)
        allowed = [*op.inputs, *op.options, *RESERVED_NAMES]
        if not self.names or not set(self.names) <= set(allowed):
            asked = list(self.names)
            raise TypeError(f"a rule of {op.name} asks for {asked}; it may use {allowed}")

        # From a dict of all that may be asked for to a sequence of this rule's arguments.
        self.arguments: Callable[[dict[str, Any]], Any] = itemgetter(*self.names)
        if len(self.names) == 1:  # Then itemgetter would give the argument itself.
            self.arguments = lambda known: [known[self.names[0]]]

        # The forward values that the rule reads, each with its place in [*inputs, out].
        forward_values = [*enumerate(op.inputs), (-1, "out")]
        self.reads = [(place, name) for place, name in forward_values if name in self.names]


def parameter_names(function: Callable[..., Any]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A function's positional and its keyword-only parameters.

    `inspect.signature` would say the same, but is too slow to ask about every op at every import.
    """
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return names[: code.co_argcount], names[code.co_argcount :]
