"""Checks that are written out by hand, as a few lines of Python with questions in between."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .mistakes import Box, Mistake, compared, mistake_in
from .running import Names, Run


class Probe(NamedTuple):
    """Some lines, an expression to look at after them, and what it means if that is wrong.

    `right` may be a function of the names that the lines have set, and `cause` of the answer.
    """

    code: str
    question: str
    right: Any
    cause: str | Callable[[Any], str]


def follow(work: Names, *probes: Probe) -> Mistake | None:
    """Run the probes in turn, up to the first wrong answer. The drawing has a box for each."""
    run = Run({**work, "np": np})
    boxes: list[Box] = []
    for code, question, right, cause in probes:
        yours = run.ask(question) if run.do(code.splitlines()) else None
        if not run.error:
            right = right(run.names) if callable(right) else right
        comparison = None if run.error else compared(question, yours, right)
        boxes.append(Box(code, (len(boxes) - 1,) if boxes else (), "", comparison))
        if comparison is None or not comparison.agrees:
            return mistake_in(run, boxes, cause(yours) if callable(cause) else cause)
    return None
