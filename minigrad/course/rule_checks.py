"""Checking a rule against the slopes of its op, which are measured by nudging each input."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .material import rules
from .misconceptions import slip_in_rule
from .mistakes import Box, Comparison, Mistake, compared, mistake_in
from .rule_cases import EXERCISES, Case
from .running import Names, Run
from .values import Array, as_array, same, shown

NUDGE = 1e-5
G = (2.0, -3.0, 5.0, 1.0, -4.0, 7.0, 3.0)  # The first is positive, which kinks rely on.
IN_PLACE = (
    "The rule changes `{}` in place, and other rules may still need it. `g = g * y` makes a new "
    "array, and `g *= y` does not."
)


def check_rule(name: str, work: Names) -> Mistake | None:
    """The first and smallest case on which the student's rule for this op is wrong."""
    trials = (_Trial(name, case).mistake(work) for case in EXERCISES[name].cases)
    return next(filter(None, trials), None)


class _Trial:
    """One rule on one case."""

    def __init__(self, name: str, case: Case) -> None:
        self.name, self.case = name, case
        self.forward: Callable[..., Array] = getattr(rules, f"{name}_forward")
        self.inputs = [np.array(x, dtype=float) for x in case.inputs]
        self.arguments = dict(
            zip(inspect.signature(self.forward).parameters, [*self.inputs, *case.settings])
        )
        self.out = np.asarray(self.forward(*self.arguments.values()))
        self.g = np.resize(G, self.out.shape)
        self.call = f"out = {name}_forward({', '.join(self.arguments)})"

    def mistake(self, work: Names) -> Mistake | None:
        run = Run({**work, "np": np, f"{self.name}_forward": self.forward})
        lines = [f"{name} = {_spelled(value)}" for name, value in self.arguments.items()]
        lines += [self.call, f"g = {_spelled(self.g)}"]
        lines += [f"gradients = {self.name}_rule(g, out, {', '.join(self.arguments)})"]
        if not run.do(lines):
            return mistake_in(run, self._boxes([]), self.case.cause, ops=1)
        returned = run.names["gradients"]
        yours = list(returned) if isinstance(returned, tuple | list) else [returned]
        right = self._gradients(self.g)
        if self.case.at_kink and len(yours) == 1 and self._is_subgradient(yours[0]):
            right = yours
        if len(yours) == len(right) and all(map(same, yours, right)):
            cause = self._changed_argument(run.names)
            if not cause:
                return None
        else:
            cause = self._cause(yours, right) or self.case.cause
        pairs = zip(self.arguments, [*yours, *[None] * len(right)], right)
        found = [compared(f"gradient of {name}", mine, its) for name, mine, its in pairs]
        return mistake_in(run, self._boxes(found), cause.strip(), ops=1)

    def _boxes(self, found: Sequence[Comparison | None]) -> list[Box]:
        columns = zip(self.arguments, self.inputs, found or [None] * len(self.inputs))
        boxes = [Box(name, (), shown(x), comparison) for name, x, comparison in columns]
        return [*boxes, Box(self.call, tuple(range(len(boxes))), shown(self.out), g=shown(self.g))]

    def _slope(self, g: Array, index: int, direction: Array, nudge: float) -> float:
        """How fast the sum of `g * out` changes as one input moves in a direction."""
        inputs = [x + nudge * direction if i == index else x for i, x in enumerate(self.inputs)]
        return float(np.sum(g * (self.forward(*inputs, *self.case.settings) - self.out)) / nudge)

    def _gradients(self, g: Array) -> list[Array]:
        """The right gradients, by central differences."""
        gradients = []
        for index, x in enumerate(self.inputs):
            slopes = [
                [self._slope(g, index, direction, nudge) for nudge in (-NUDGE, NUDGE)]
                for direction in _one_element_each(x)
            ]
            gradients.append(np.mean(slopes, axis=1).reshape(x.shape).round(7))
        return gradients

    def _is_subgradient(self, yours: Any) -> bool:
        """Whether the gradient lies between the slopes on the two sides of a corner."""
        gradient, x = as_array(yours), self.inputs[0]
        if gradient is None or gradient.shape != x.shape:
            return False
        return all(
            self._slope(self.g, 0, direction, -NUDGE) - 1e-6
            <= np.sum(gradient * direction)
            <= self._slope(self.g, 0, direction, NUDGE) + 1e-6
            for direction in [*_one_element_each(x), np.ones_like(x)]
        )

    def _changed_argument(self, names: Names) -> str:
        before = {"g": self.g, "out": self.out, **dict(zip(self.arguments, self.inputs))}
        changed = [name for name, value in before.items() if not same(names[name], value)]
        return IN_PLACE.format(changed[0]) if changed else ""

    def _cause(self, yours: list[Any], right: list[Array]) -> str:
        if any(as_array(gradient) is None for gradient in yours):
            return "A rule returns a tuple of arrays, one for each input. Is there a `return`?"
        if self.case.at_kink:
            return self.case.cause
        for cause, wrong_rule in EXERCISES[self.name].wrong_rules.items():
            with suppress(ValueError):
                if same(yours[0], wrong_rule(self.g, self.out, *self.arguments.values())):
                    return cause
        if slip := slip_in_rule(yours, right, self._gradients(np.ones_like(self.g))):
            return slip
        for name, mine, its in zip(self.arguments, yours, right):
            if np.shape(mine) != its.shape:
                shapes = f"`{name}` has the shape {its.shape}, and its gradient {np.shape(mine)}."
                return f"{shapes} The two must be the same. {self.case.cause}"
        return ""


def _one_element_each(x: Array) -> Array:
    return np.eye(x.size).reshape(x.size, *x.shape)


def _spelled(value: Any) -> str:
    return f"np.array({value.tolist()})" if isinstance(value, np.ndarray) else repr(value)
