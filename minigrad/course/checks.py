"""The list of the course's checks, and running one of them."""

from __future__ import annotations

import difflib
import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from . import graph_checks, training_checks
from .mistakes import Mistake
from .result import PASSED, TO_DO, WRONG, Result
from .rule_cases import EXERCISES
from .rule_checks import check_rule
from .running import Names, Unwritten, described, shallow, undisturbed
from .work import loaded


class Check(NamedTuple):
    """A step or a rule. `find` returns a mistake, or for correct work at most a remark."""

    name: str
    title: str
    text: str  # The file of the folder `steps` that explains it.
    file: str  # The file in which the student writes it.
    find: Callable[[Names], Mistake | str | None]
    optional: bool = False


def _step(number: int, word: str, title: str, find: Callable[..., Mistake | str | None]) -> Check:
    return Check(
        str(number), f"Step {number}, {title}", f"{number:02}-{word}.md", "engine.py", find
    )


STEPS = [
    _step(1, "record", "Record an op", graph_checks.check_record),
    _step(2, "rule", "Apply a rule", graph_checks.check_rules),
    _step(3, "order", "Order the graph", graph_checks.check_order),
    _step(4, "backward", "The backward pass", graph_checks.check_backward),
    _step(5, "accumulate", "Accumulate", graph_checks.check_accumulate),
    _step(6, "arrays", "Arrays and broadcasting", graph_checks.check_arrays),
    _step(7, "matrices", "Matrix products", graph_checks.check_matrices),
    _step(8, "module", "A module", training_checks.check_module),
    _step(9, "descent", "Gradient descent", training_checks.check_sgd),
    _step(10, "digits", "Read digits", training_checks.check_digits),
    _step(11, "second", "Second derivatives", graph_checks.check_second_derivatives)._replace(
        optional=True
    ),
]
RULES = [
    Check(name, f"The rule of {name}", "rules.md", "rules.py", partial(check_rule, name))
    for name in EXERCISES
]
CHECKS = {each.name: each for each in STEPS + RULES}


def check(name: int | str, work: Names | str | os.PathLike[str] = ".") -> Result:
    """Check a step, given by its number, or a rule, given by its name, such as "softmax".

    `work` is the course's folder. In a notebook it is `globals()`, where the cells have put their
    functions. The result prints as a report, which shows the smallest program that goes wrong.
    """
    chosen = named(name)
    source = work if isinstance(work, dict) else Path(work) / chosen.file
    result = outcome(chosen, source)
    if result.status == WRONG and chosen in STEPS and result.mistake and result.mistake.lines:
        # Each check trusts the steps before it, and would otherwise blame the wrong function.
        earlier = (step for step in STEPS[: STEPS.index(chosen)] if _builds_on(chosen, step))
        if failing := next((step for step in earlier if not outcome(step, source)), None):
            return replace(result, remark=f"Step {failing.name} fails too, so mend that first.")
    return result


def _builds_on(step: Check, earlier: Check) -> bool:
    return not step.optional or int(earlier.name) <= 5


def named(name: int | str) -> Check:
    """The check of this name. The error for an unknown name lists those that there are."""
    key = str(name).removesuffix("_rule").lstrip("0")
    if key not in CHECKS:
        rules = difflib.get_close_matches(key, EXERCISES, n=1) or EXERCISES
        raise ValueError(
            f"the course has no check {name!r}: give a step from 1 to {len(STEPS)}, "
            f"or a rule ({', '.join(rules)})"
        )
    return CHECKS[key]


def outcome(chosen: Check, source: Names | Path) -> Result:
    """The result of this check alone, on a student's names, file or notebook."""
    with undisturbed(), loaded(source) if isinstance(source, Path) else nullcontext(source) as work:
        try:
            with shallow():
                found = work if isinstance(work, Mistake) else chosen.find(work)
        except Unwritten as empty:
            return Result(chosen.name, chosen.title, TO_DO, f"`{empty}` is still to be written.")
        except Exception as error:  # The student's objects may be nothing like what was asked for.
            cause = "Your code gave the check something that it could not make sense of."
            found = Mistake(error=described(error), cause=cause)
    if isinstance(found, Mistake):
        return Result(chosen.name, chosen.title, WRONG, mistake=found)
    return Result(chosen.name, chosen.title, PASSED, found or "")
