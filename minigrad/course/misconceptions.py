"""Naming the misconception behind a wrong backward pass, from what its rules were seen to do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import reference
from .programs import LEAF, NAMES, Program, users
from .values import Array, as_array, same, shown
from .watching import RuleCall

NO_TUPLE = (
    "A rule returns a tuple, with one gradient for each input. For an op with one input, that is "
    "`return (gradient,)`, with the comma."
)
NO_G = (
    "The rule gives the op's own derivative, and leaves out `g`. By the chain rule, each "
    "derivative is multiplied by the gradient that arrives."
)
OF_RULES = {
    "add": "Raising either input of `a + b` raises the sum just as much, so each gets all of `g`.",
    "mul": "Raising `a` by a little raises `a * b` by `b` times as much. So each input's gradient "
    "is `g` times the other input.",
    "sub": "Raising `b` lowers `a - b`, so `a` gets `g` and `b` gets `-g`.",
    "sigmoid": "The sigmoid's derivative is `out * (1 - out)`, where `out` is its result, not `x`.",
    "sum_all": "Every element of `x` counts fully in the sum, so the rule returns an array in the "
    "shape of `x`, with `g` in every place.",
    "matmul": "Each gradient is a matrix product of `g` and the other input, transposed. If `a` is "
    "(n, k) and `b` is (k, m), then `g` is (n, m). Which product is (n, k), and which (k, m)?",
}


def slip_in_rule(yours: Sequence[Any], right: Sequence[Array], without_g: Sequence[Array]) -> str:
    """A slip that can happen in any rule, or "". `without_g` is the right answer for a `g` of 1."""
    if len(yours) != len(right):
        return f"The rule must return one gradient for each input: {len(right)}, not {len(yours)}."
    if all(map(same, yours, without_g)):
        return NO_G
    if all(map(same, reversed(yours), right)):
        return "The gradients are in the wrong order. The first belongs to the first input."
    if all(same(x, y) or same(x, -y) for x, y in zip(yours, right)):
        return "Only a sign is wrong. Does the result rise or fall when that input rises?"
    return ""


def fault_of_rule(call: RuleCall) -> str:
    """What is wrong with this call of a rule, or "" if nothing is known to be."""
    inputs = [array for array in map(as_array, call.inputs) if array is not None]
    if len(inputs) != len(call.inputs) or as_array(call.out) is None:
        return "A rule is handed plain arrays: the `.data` of the tensor and of its parents."
    if call.g is None or call.g.shape != np.shape(call.out):
        return ""
    if call.raised and call.op != "matmul":
        return ""  # The error says more than we could.
    if as_array(call.returned) is not None:
        return NO_TUPLE
    if call.op not in ("matmul", "sum_all") and len({x.shape for x in inputs}) > 1:
        return ""  # The rule is free to leave the broadcasting for the engine to undo.
    right = reference.input_gradients(call.op, inputs, call.g)
    if len(call.gradients) == len(right) and all(map(same, call.gradients, right)):
        return ""
    without_g = reference.input_gradients(call.op, inputs, np.ones_like(call.g))
    can_tell = call.returned is not None and call.op not in ("matmul", "sum_all")
    slip = slip_in_rule(call.gradients, right, without_g) if can_tell else ""
    return f"`{call.op}_rule` is at fault. {slip or OF_RULES[call.op]}"


@dataclass
class Pass:
    """What was seen of one backward pass over a program. The lists have an item for each line."""

    program: Program
    calls: list[RuleCall]
    lines: list[int | None]  # For each call, the line whose rule it was.
    grads: list[Any]  # Each tensor's `.grad` afterwards.
    right: list[Array]

    def calls_for(self, line: int) -> list[RuleCall]:
        """The calls of this line's rule."""
        return [call for call, its in zip(self.calls, self.lines) if its == line]

    def gradient(self, line: int) -> Any:
        """A leaf's `.grad`, or the last `g` that another line's rule was handed."""
        if self.program[line].op == LEAF:
            return self.grads[line]
        return calls[-1].g if (calls := self.calls_for(line)) else None

    @property
    def wrong(self) -> list[int]:
        """The lines with a wrong gradient, from the result back."""
        lines = reversed(range(len(self.program)))
        return [line for line in lines if not same(self.gradient(line), self.right[line])]

    @property
    def wrong_leaves(self) -> list[int]:
        """The leaves with a wrong gradient. An engine is judged by these alone."""
        leaves = [index for index, line in enumerate(self.program) if line.op == LEAF]
        return [leaf for leaf in leaves if not same(self.grads[leaf], self.right[leaf])]

    @property
    def repeated(self) -> int | None:
        """A line whose rule ran several times, with only a part of its gradient."""
        for call, line in zip(self.calls, self.lines):
            if line is None or self.lines.count(line) == 1:
                continue
            if not same(call.g, self.right[line]):
                return line
        return None

    def contributions(self, line: int) -> list[Array]:
        """What the rules of a line's users returned for it."""
        return [
            gradient
            for call, user in zip(self.calls, self.lines)
            if user is not None
            for source, gradient in zip(self.program[user].inputs, call.gradients)
            if source == line and gradient is not None
        ]


def misconception(seen: Pass, ended: bool) -> str:
    """The likeliest cause of a wrong pass, or "". It has not `ended` if it raised an error."""
    causes = list(map(fault_of_rule, seen.calls))
    if None not in seen.lines:  # Otherwise the rules were handed copies, which tell us too little.
        causes += _in_the_walk(seen)
        causes += _in_the_first_wrong_gradient(seen) if ended else []
    return next(filter(None, causes), "")


def of_second_pass(first: Pass, second: Pass) -> str:
    """The likeliest cause when one pass is right and the next over the same graph is not."""
    if any(call.was_overwritten for call in first.calls):
        return _IN_PLACE
    if not second.calls:
        return "The second pass calls no rule. The first must leave the graph as it found it."
    if any(line not in second.wrong_leaves for line in second.wrong):
        return (
            "Gradients from the first pass are still on the tensors between the leaves and the "
            "result, and the second pass adds to them. Only the leaves may keep theirs: clear the "
            "others first, or hold them in a dict that each pass makes anew."
        )
    if all(same(second.grads[line], first.grads[line]) for line in second.wrong_leaves):
        return "The second pass replaces each leaf's `.grad`. It should add to what is there."
    return ""


_IN_PLACE = (
    "A gradient was changed in place, by `+=` or the like. Arrays are shared: `add_rule` hands the "
    "very same `g` to both parents, so adding into one's gradient changes the other's too. "
    "`x = x + y` makes a new array, and `x += y` does not."
)


def _times(count: int) -> str:
    return "twice" if count == 2 else f"{count} times"


def _in_the_walk(seen: Pass) -> Iterator[str]:
    if seen.repeated is not None:
        ran = f"The rule of `{NAMES[seen.repeated]}` ran {_times(seen.lines.count(seen.repeated))}"
        cost = (
            "Each time it passed on all that had arrived so far, so some of it counts twice."
            if seen.wrong_leaves
            else "The gradients are right, but 40 such lines would have a trillion paths."
        )
        yield (
            f"{ran}, as happens when `backward` follows each path by itself, or calls itself for "
            f"each parent. {cost} Go through the topological order backwards instead, so that a "
            "rule runs once, when all of its gradient is in."
        )
    for position, line in enumerate(seen.lines):
        assert line is not None
        if early := [x for x in users(seen.program, line) if x not in seen.lines[:position]]:
            yield (
                f"The rule of `{NAMES[line]}` ran before that of `{NAMES[early[0]]}`, which uses "
                f"it, so its gradient was not complete. Go through the topological order "
                "backwards: the result first, and the leaves last."
            )
    if any(call.was_overwritten for call in seen.calls):
        yield _IN_PLACE


def _in_the_first_wrong_gradient(seen: Pass) -> Iterator[str]:
    if not seen.wrong:
        return
    line = seen.wrong[0]
    name, yours, right = NAMES[line], seen.gradient(line), seen.right[line]
    arrived = seen.contributions(line)
    if yours is None and seen.program[line].op == LEAF:
        yield f"`{name}.grad` was never set. On reaching a leaf, store its gradient there."
    elif yours is None:
        yield f"The rule of `{name}` never ran. The pass must call `vjp` for all but the leaves."
    elif as_array(yours) is None:
        yield f"`{name}.grad` should be a plain array, and is a {type(yours).__name__}."
    elif line == len(seen.program) - 1:
        yield (
            f"The pass starts from a gradient of {shown(yours)}. It should start from 1, since the "
            "result changes exactly as fast as the result."
        )
    elif np.shape(yours) != right.shape or any(x.shape != right.shape for x in arrived):
        yield _in_unbroadcasting(name, np.asarray(yours), right, arrived)
    elif len(arrived) > 1 and any(same(yours, part) for part in arrived):
        yield (
            f"`{name}` is used {_times(len(arrived))}, and has the gradient of only one use. A new "
            "gradient must be added to those that have already arrived, not put in their place."
        )
    elif same(yours, 1) or same(yours, seen.gradient(len(seen.program) - 1)):
        yield f"What `vjp` returned for `{name}` must become the `g` of `{name}`, and did not."


def _in_unbroadcasting(name: str, yours: Array, right: Array, arrived: list[Array]) -> str:
    shapes = f"`{name}` has the shape {right.shape}, and its gradient has {yours.shape}."
    if yours.shape == right.shape:
        return (
            f"`{name}` was broadcast, so each of its elements was used several times. Its gradient "
            "is the sum over all of those uses: not their mean, nor one of them, and along just "
            "the axes that were added or stretched."
        )
    if yours.size == right.size:
        return f"{shapes} An axis of length 1 must stay: sum along it with `keepdims=True`."
    if yours.ndim == right.ndim and 1 in right.shape:
        return f"{shapes} An axis of length 1 was stretched, and must be summed along as well."
    if yours.ndim == right.ndim:
        return f"{shapes} Broadcasting adds axes at the front, so those are the ones to sum along."
    if any(x.shape == yours.shape for x in arrived):
        return (
            f"{shapes} Broadcasting was not undone: the gradient must be summed along the axes "
            "that were added. Does `vjp` call `unbroadcast` for every parent?"
        )
    return f"{shapes} `unbroadcast` must return exactly the shape that it is asked for."
