"""What an op is: a forward computation and one gradient rule for each input."""

from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from operator import itemgetter
from typing import Any

AT_HAND = ("out", "g", "shape", "position")


class Op:
    """A primitive operation on arrays.

    `forward` takes the inputs by position and any options by keyword. Each rule is given under
    the name of its input and returns that input's gradient. A rule asks by name for what it needs:

        g          the gradient of the result
        out        the result
        shape      the shape of the rule's own input
        position   the place of that input, where `forward` takes `*inputs`
        ...        any input or option of `forward`

    So a rule's signature also tells the engine which values must not change before backward.
    An op without rules, such as a comparison, has no gradient.
    """

    def __init__(
        self,
        name: str,
        forward: Callable[..., Any],
        /,
        *,
        floats: bool = False,
        hint: str = "",
        **rules: Callable[..., Any],
    ) -> None:
        self.name = name
        self.forward = forward
        self.floats = floats  # Integer inputs become floats first.
        self.hint = hint  # What to tell the user when the shapes do not fit.

        if not hasattr(forward, "__code__"):
            raise TypeError(f"{name}'s forward must name its inputs, as `lambda x: np.exp(x)` does")
        code = forward.__code__
        self.inputs = code.co_varnames[: code.co_argcount]
        self.options = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        if taken := set(AT_HAND) & {*self.inputs, *self.options}:
            raise TypeError(f"{name}'s forward cannot use the name {taken.pop()}: rules ask for it")
        self.rules: Iterable[Rule] = ()
        if rules and not self.inputs:
            self.rules = Rule(rules["inputs"], self)
        elif rules:
            if set(rules) != set(self.inputs):
                raise TypeError(f"{name} needs one rule for each of {', '.join(self.inputs)}")
            self.rules = [Rule(rules[input_name], self) for input_name in self.inputs]

    def __repr__(self) -> str:
        return f"<op {self.name}>"


class Rule:
    """A gradient rule, and how to pick its arguments out of what the engine has at hand.

    That is one list: the inputs, the options, then `out`, `g`, `shape` and `position`.
    """

    __slots__ = ("function", "pick", "reads")

    def __init__(self, function: Callable[..., Any], op: Op) -> None:
        names = function.__code__.co_varnames[: function.__code__.co_argcount]
        # Counted from the end, so that the number of inputs does not matter.
        known = [*op.inputs, *op.options, *AT_HAND]
        if not names or not set(names) <= set(known):
            raise TypeError(f"a rule of {op.name} asks for {list(names)}; it may use {known}")
        places = [known.index(name) - len(known) for name in names]

        self.function = function
        # Given one index, itemgetter would return a bare value rather than a sequence.
        only = slice(places[0], places[0] + 1 or None)
        self.pick = itemgetter(*places) if len(places) > 1 else itemgetter(only)
        # Which of [*inputs, out] the rule reads.
        self.reads = [i for i, name in enumerate([*op.inputs, "out"]) if name in names]

    def __iter__(self) -> Iterator["Rule"]:
        """An op with any number of inputs has this same rule for each."""
        return repeat(self)
