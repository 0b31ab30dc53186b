"""The call that users make, and its report."""

from __future__ import annotations

import sys
import textwrap
from types import FrameType

import numpy as np

from .. import formats
from ..strings import printable
from ..user_names import variables_of
from . import loop_checks, model_checks
from .history import Finding, History
from .watcher import Watcher

CHECKS = [  # Causes come before their symptoms.
    loop_checks.idle_optimizers,
    loop_checks.wrong_optimizer,
    loop_checks.no_step,
    loop_checks.no_zero_grad,
    model_checks.unlisted_parameters,
    model_checks.cut_graph,
    model_checks.squashed_twice,
    model_checks.bad_losses,
    model_checks.dead_units,
    model_checks.zero_gradients,
]
# A finding that another explains. Gradients that pile up act like a rate that grows.
EXPLAINED_BY = {"rate too high": "no zero_grad", "zero gradient": "dead units"}
WIDTH = 96


class Diagnosis:
    """What `diagnose` returns: a context manager, and afterwards the report.

    `findings` is a list with a `Finding` for each mistake, and `summary` says what was watched.
    Both are filled in when the watch ends, after so many `steps`. Printing it shows the report.
    """

    def __init__(self, steps: int = 20) -> None:
        if not hasattr(steps, "__index__"):
            raise TypeError(
                f"diagnose takes a number of steps, not a {type(steps).__name__}. Put the loop "
                f"inside `with study.diagnose():`, and it finds the model by itself."
            )
        if steps < 3:
            raise ValueError(f"it takes at least 3 steps to tell anything, not {steps}")
        self.findings: list[Finding] = []
        self.summary = "Nothing has been watched yet. Put the loop inside `with study.diagnose():`."
        self._steps = steps
        self._watch: tuple[Watcher, FrameType] | None = None

    def __enter__(self) -> Diagnosis:
        watcher = Watcher(self._steps, lambda: self._finish(is_whole=False))
        watcher.start()
        self._watch = watcher, sys._getframe(1)
        return self

    def __exit__(self, *_: object) -> None:
        self._finish(is_whole=True)

    def _finish(self, is_whole: bool) -> None:
        """End the watch and print the report, once. The loop may well go on."""
        if self._watch is None:
            return
        (watcher, frame), self._watch = self._watch, None
        watcher.stop()
        try:
            if watcher.failure is not None:
                raise watcher.failure
            history = History(watcher.events, watcher.leaves, variables_of(frame), is_whole)
            with np.errstate(all="ignore"):
                self.findings = _findings(history)
            self.summary = _summary(history, len(self.findings))
        except Exception as error:  # No training run should be lost to its diagnosis.
            self.summary = f"diagnose could not follow this loop, because of {error!r}."
        print(self)

    def __repr__(self) -> str:
        lines = textwrap.wrap(self.summary, WIDTH)
        for number, finding in enumerate(self.findings, 1):
            lines += ["", f"{number}. {finding.kind}"]
            rows = {"seen": finding.evidence, "where": finding.place, "cure": finding.cure}
            for label, text in rows.items():
                indents = {"initial_indent": f"   {label:7}", "subsequent_indent": " " * 10}
                lines += textwrap.wrap(printable(text or ""), WIDTH, **indents)  # type: ignore[arg-type]
        return "\n".join(lines)


def diagnose(steps: int = 20) -> Diagnosis:
    """Watch a training loop, and print the silent mistakes that keep it from learning.

    Put your loop, unchanged, inside `with study.diagnose():`. The report comes after so many
    `steps`, or at the end of the block if that is sooner. For each mistake it gives the evidence,
    the line of your code and the cure. The loop then goes on at full speed, and its results are the
    same as without the watch. Compiled steps are watched too.

    >>> from minigrad import study
    >>> model = nn.Linear(2, 1)
    >>> optimizer = optim.SGD(model.parameters(), lr=0.1)
    >>> with study.diagnose() as diagnosis:
    ...     for _ in range(5):
    ...         model(minigrad.ones(4, 2)).square().mean().backward()
    ...         optimizer.step()
    Watched 5 steps...
    >>> [finding.kind for finding in diagnosis.findings]
    ['no zero_grad']
    """
    return Diagnosis(steps)


def _findings(history: History) -> list[Finding]:
    found = [finding for check in CHECKS for finding in check(history)]
    kinds = {finding.kind for finding in found}
    return [finding for finding in found if EXPLAINED_BY.get(finding.kind) not in kinds]


def _summary(history: History, mistakes: int) -> str:
    """What was watched, so that "no mistake" claims no more than was seen."""
    courses = list(history.steps_by_place().values())
    steps = max([0, *map(len, courses), *map(len, history.updates.values())])
    if not steps:
        return (
            "Saw no training step: no call of backward(), and none of an optimizer's step(). "
            "Other threads are not watched, nor is a scan outside a compiled function."
        )
    watched = f"Watched {formats.count(steps, 'step')}"
    if steps == 1 < len(history.passes):
        watched = f"Watched {len(history.passes):,} backward passes"
    if len(courses) == 1 and len(courses[0]) > 1:
        first, last = courses[0][0].loss, courses[0][-1].loss
        if first is not None and last is not None:
            ends = " to ".join(formats.number(x, 3) for x in (first, last))
            watched += f", in which the loss went from {ends}"
    if mistakes:
        return f"{watched}, and found {formats.count(mistakes, 'mistake')}."
    if history.changed or len(history.passes) < 2:
        return f"{watched}, and found no mistake."
    advice = ", so look at the learning rate" if history.updates else " in that time"
    return f"{watched}, and found no mistake. But no weight changed{advice}."
