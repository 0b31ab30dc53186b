"""The checks of the engine itself. Each tries many programs, and returns the smallest mistake."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from . import reference
from .misconceptions import Pass, fault_of_rule, misconception, of_second_pass
from .mistakes import Box, Comparison, Mistake, agree, compared, mistake_in
from .programs import LEAF, NAMES, Family, Program, all_programs, size, smallest_failure, source
from .running import Names, Run
from .scenarios import Probe, follow
from .values import as_array, same, shown
from .watching import RuleCall, watching_rules

SCALARS = Family(("add", "mul", "sub", "sigmoid"))
TREES = SCALARS._replace(reuse=False)
ARRAYS = Family((*SCALARS.ops, "sum_all"), ((), (3,), (2, 3), (2, 1), (1, 3), (3, 3), (2, 1, 3)))
MATRICES = Family(
    ("matmul", "add", "mul", "sigmoid"), ((2, 2), (2, 3), (3, 2), (1, 2), (2, 1), (2,))
)
Trial = Callable[[Names, Program], Mistake | None]


def check_record(work: Names) -> Mistake | None:
    """Step 1: `apply` computes values, and notes ops and parents."""
    numbers = "A plain number must first be made a Tensor, which is then a parent like any other."
    return _search(work, SCALARS, _record) or follow(
        work,
        Probe("a = Tensor(3.0)\nb = a * 2", "b.data", 6, numbers),
        Probe("c = 1 - b", "c.parents[0].data", 1, numbers),
    )


def check_rules(work: Names) -> Mistake | None:
    """Step 2: `vjp` gives the gradients of one op's inputs."""
    programs = all_programs(TREES, 1)
    trials = (_vjp(work, program, g) for g in (5.0, -0.5) for program in programs)
    return next(filter(None, trials), None)


def check_order(work: Names) -> Mistake | None:
    """Step 3: `topological_order` gives any valid order."""
    return _search(work, SCALARS, _order)


def check_backward(work: Names) -> Mistake | None:
    """Step 4: the gradients of programs that use each value once."""
    return _search(work, TREES, _backward)


def check_accumulate(work: Names) -> Mistake | None:
    """Step 5: values that are used twice, and a second pass."""
    return _search(work, SCALARS, _backward) or _search(work, SCALARS, _backward_twice)


def check_arrays(work: Names) -> Mistake | None:
    """Step 6: sums and broadcasting."""
    return _search(work, ARRAYS, _backward_twice)


def check_matrices(work: Names) -> Mistake | None:
    """Step 7: matrix products."""
    return _search(work, MATRICES, _backward)


def check_second_derivatives(work: Names) -> Mistake | None:
    """Step 11: `grad` of `grad`."""
    return _search(work, SCALARS, _second_derivative)


def _search(work: Names, family: Family, trial: Trial) -> Mistake | None:
    def on_moderate_numbers(program: Program) -> Mistake | None:
        return trial(work, program) if reference.answers(program).are_moderate else None

    return smallest_failure(family, on_moderate_numbers)


def _mistake(run: Run, program: Program, found: dict[int, Comparison], cause: str) -> Mistake:
    """A mistake whose drawing is the program's graph, with comparisons for some of its lines."""
    values = reference.answers(program).values
    boxes = [
        Box(name if line.op == LEAF else text, line.inputs, shown(value), found.get(index))
        for index, (name, text, line, value) in enumerate(
            zip(NAMES, source(program), program, values)
        )
    ]
    return mistake_in(run, boxes, cause, size(program))


def _tensors(run: Run, program: Program) -> list[Any]:
    return [run.names.get(name) for name in NAMES[: len(program)]]


def _named(found: Any, tensors: list[Any]) -> list[str]:
    """The program's name for each tensor that was found, or "?" if it has none."""
    names = {id(tensor): name for name, tensor in zip(NAMES, tensors)}
    return [names.get(id(tensor), "?") for tensor in found]


def _record(work: Names, program: Program) -> Mistake | None:
    run = Run(dict(work))
    if not run.do(source(program)):
        cause = "`op.forward` takes plain arrays, so hand it the `.data` of each input."
        return _mistake(run, program, {}, cause if run.calls["apply"] > size(program) else "")
    for index in range(len(program)):
        for answers, cause in _recorded(run, program, index):
            if not agree(*answers[1:]):
                return _mistake(run, program, {index: compared(*answers)}, cause)
    return None


def _recorded(run: Run, program: Program, index: int) -> Iterator[tuple[tuple[str, Any, Any], str]]:
    """Questions about one tensor with both answers, and what it means if those differ."""
    name, line, tensor = NAMES[index], program[index], run.names[NAMES[index]]
    yield (
        (f"is {name} a Tensor?", isinstance(tensor, run.names["Tensor"]), True),
        "`apply` must return a new Tensor, with the result of `op.forward` as its data.",
    )
    yield (
        (f"{name}.data", tensor.data, reference.answers(program).values[index]),
        "`op.forward` takes the `.data` of the inputs, in the order in which they came.",
    )
    yield (
        (f"{name}.op", tensor.op, run.names.get(line.op)),
        "The new Tensor must remember the op that made it.",
    )
    yield (
        (f"is {name}.parents a tuple or list?", isinstance(tensor.parents, tuple | list), True),
        "A set forgets order and repeats, and a generator can be read only once. Use a tuple.",
    )
    yield (
        (f"{name}.parents", *_joined(_named(tensor.parents, _tensors(run, program)), line.inputs)),
        "The parents are the input Tensors themselves, in order: not their data, and not new "
        "Tensors with the same data.",
    )


def _joined(yours: list[str], right: Any) -> tuple[str, str]:
    return ", ".join(yours) or "none", ", ".join(NAMES[i] for i in right) or "none"


def _vjp(work: Names, program: Program, g: float) -> Mistake | None:
    *inputs, _ = reference.answers(program).values
    right = reference.input_gradients(program[-1].op, inputs, np.array(g))
    run = Run({**work, "np": np})
    ending = f"gradients = list(vjp({NAMES[len(inputs)]}, np.array({g})))"
    with watching_rules(work) as calls:
        ended = run.do([*source(program), ending])
    yours = run.names["gradients"] if ended else []
    if len(yours) == len(right) and all(map(same, yours, right)):
        return None
    padded = enumerate(zip([*yours, None, None], right)) if ended else ()
    found = {i: compared(f"gradients[{i}]", mine, its) for i, (mine, its) in padded}
    cause = (
        "`vjp` calls `tensor.op.rule(g, out, ...)`, and returns what it gives. `out` is the "
        "tensor's data, and after it comes the data of each parent, as separate arguments."
    )
    expected = [np.array(g), reference.answers(program).values[-1], *inputs]
    if calls and (as_array(calls[0].out) is None or _was_handed(calls[0], expected)):
        cause = fault_of_rule(calls[0]) or ("" if calls[0].raised else cause)
    return _mistake(run, program, found, cause)


def _was_handed(call: RuleCall, expected: list[Any]) -> bool:
    handed = [call.g, call.out, *call.inputs]
    return len(handed) == len(expected) and all(map(same, handed, expected))


def _order(work: Names, program: Program) -> Mistake | None:
    run, last = Run(dict(work)), len(program) - 1
    ending = [f"order = list(topological_order({NAMES[last]}))"]
    for again, lines in enumerate([source(program) + ending, ending]):
        if not run.do(lines):
            return _mistake(run, program, {}, "")
        order = _named(run.names["order"], _tensors(run, program))
        if cause := _fault_of_order(order, program):
            yours, right = _joined(order[:20], range(len(program)))
            found = {last: Comparison("order", yours, f"{right} (for example)", False)}
            return _mistake(run, program, found, _REMEMBERS if again else cause)
    return None


_REMEMBERS = (
    "Something is left over from an earlier call. Make the list and the set of visited tensors "
    "anew in each call. A default argument such as `seen=set()` is made only once."
)


def _fault_of_order(order: list[str], program: Program) -> str:
    names = NAMES[: len(program)]
    if "?" in order:
        return f"The list has items that are not tensors of this graph. {_REMEMBERS}"
    if missing := [name for name in names if name not in order]:
        return (
            f"`{missing[0]}` is missing. The list has every tensor, from the leaves to the result."
        )
    if repeated := [name for name in names if order.count(name) > 1]:
        return (
            f"`{repeated[0]}` is in the list twice, as two paths lead to it. Keep a set of the "
            "tensors that you have visited, and pass over those."
        )
    edges = [(NAMES[i], name) for name, line in zip(names, program) for i in line.inputs]
    late = [(parent, user) for parent, user in edges if order.index(parent) > order.index(user)]
    if late == edges:
        return "The list runs backwards. Parents come first, and the result comes last."
    if late:
        return (
            "`{1}` comes before its parent `{0}`. The order in which tensors are first found will "
            "not do, even reversed, when a short and a long path lead to the same one. Add a "
            "tensor to the list only after you have finished with all of its parents."
        ).format(*late[0])
    return ""


def _backward(work: Names, program: Program, twice: bool = False) -> Mistake | None:
    run = Run(dict(work))
    passes: list[Pass] = []
    ending = [f"{NAMES[len(program) - 1]}.backward()"]
    with watching_rules(work) as calls:
        for lines in [source(program) + ending, ending][: 1 + twice]:
            ended = run.do(lines)
            passes.append(seen := _pass(run, program, calls.copy(), len(passes) + 1))
            calls.clear()
            if not ended or seen.wrong_leaves or seen.repeated is not None:
                cause = of_second_pass(*passes) if passes[1:] else misconception(seen, ended)
                return _mistake(run, program, _gradients(seen) if ended else {}, cause)
    return _changed_value(run, program)


_backward_twice = partial(_backward, twice=True)


def _pass(run: Run, program: Program, calls: list[RuleCall], number: int) -> Pass:
    """What was seen of the first or the second pass. Only leaves add up the gradients of both."""
    tensors = _tensors(run, program)
    lines = {id(getattr(tensor, "data", tensor)): line for line, tensor in enumerate(tensors)}
    grads = [copy(getattr(tensor, "grad", None)) for tensor in tensors]
    right = [
        gradient * (number if line.op == LEAF else 1)
        for line, gradient in zip(program, reference.answers(program).gradients)
    ]
    return Pass(program, calls, [lines.get(id(call.out)) for call in calls], grads, right)


def _gradients(seen: Pass) -> dict[int, Comparison]:
    """Each leaf's `.grad`, and the `g` that each other line's rule was handed."""
    found = {}
    for index, (name, line, right) in enumerate(zip(NAMES, seen.program, seen.right)):
        handed = [call.g for call in seen.calls_for(index)]
        if line.op == LEAF:
            found[index] = compared(f"{name}.grad", seen.grads[index], right)
        elif len(handed) == 1:
            found[index] = compared(f"g of {name}", handed[0], right)
        elif handed:
            found[index] = compared(f"g of {name}", ", then ".join(map(shown, handed[:4])), right)
    return found


def _changed_value(run: Run, program: Program) -> Mistake | None:
    values = zip(_tensors(run, program), reference.answers(program).values)
    for index, (tensor, right) in enumerate(values):
        if not same(tensor.data, right):
            found = {index: compared(f"{NAMES[index]}.data", tensor.data, right)}
            return _mistake(run, program, found, "The backward pass must leave all values alone.")
    return None


def _second_derivative(work: Names, program: Program) -> Mistake | None:
    run, last = Run(dict(work)), len(program) - 1
    ending = [f"first = grad({NAMES[last]}, a)", "second = grad(first, a)"]
    run.names |= {"first": None, "second": None}
    ended = run.do(source(program) + ending)
    results = [run.names["first"], run.names["second"]]
    yours = [x.data if isinstance(x, work["Tensor"]) else None for x in results]
    right = reference.two_derivatives(program)
    if ended and all(map(same, yours, right)):
        return None
    mistake = _mistake(run, program, {}, _fault_of_grad(run, results, yours, right))
    boxes = [*mistake.boxes]
    for line, name, mine, its in zip(ending, ["first", "second"], yours, right):
        boxes.append(Box(line, (len(boxes) - 1,), "", compared(f"{name}.data", mine, its)))
    return mistake_in(run, boxes, mistake.cause, size(program))


def _fault_of_grad(run: Run, results: list[Any], yours: list[Any], right: list[Any]) -> str:
    if isinstance(run.error, KeyError) or (not run.error and results[1] is None):
        return "If the result does not depend on the leaf at all, its gradient is `Tensor(0.0)`."
    if any(result is not None and data is None for result, data in zip(results, yours)):
        return "`grad` must return a Tensor. Start from `Tensor(1.0)`, and hand the rules Tensors."
    if run.error:
        return (
            "Here the rules are handed Tensors, so they can use only what a Tensor has: `+`, `-`, "
            "`*` and `.sigmoid()`, and none of NumPy's functions."
        )
    if same(yours[0], right[0]):
        return (
            "The first derivative is right, but part of its graph is missing. Hand each rule the "
            "tensor itself as `out`, and its parents themselves. Whatever goes through `.data` is "
            "not recorded, and so counts as a constant."
        )
    return "The first derivative is wrong. `grad` walks and adds up just as `backward` does."
