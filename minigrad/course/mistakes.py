"""What a check finds: the lines that go wrong, what they should give, and the likely cause."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .running import Endless, Run, described
from .values import as_array, same, shown

# Causes that the error alone gives away, by a pattern in its message.
CAUSES = {
    "'NoneType' and|and 'NoneType'": "Something is None where a number was expected. A new "
    "tensor's `.grad` is None, and so is the result of a function that has no `return`.",
    "'NoneType' object has no attribute 'rule'": "A leaf has no op, so there is no rule to apply. "
    "The backward pass must treat leaves differently.",
    "'NoneType' object is not": "Something is None. Does one of your functions lack its `return`?",
    "'(int|float)' object has no attribute": "A plain Python number has none of an array's "
    "attributes. `np.asarray(g)` makes it an array.",
    "broadcast": "Two shapes do not fit. Does every gradient have the shape of its own tensor?",
    "converted to Python scalars": "`float` and the functions of `math` take only single "
    "numbers. NumPy's functions, such as `np.exp`, take arrays too.",
}


class Comparison(NamedTuple):
    """One thing that the student's code computed, beside what it should be."""

    question: str
    yours: str
    right: str
    agrees: bool


def agree(yours: Any, right: Any) -> bool:
    """Numbers are compared up to rounding, and anything else by how it reads."""
    return shown(yours) == shown(right) if as_array(right) is None else same(yours, right)


def compared(question: str, yours: Any, right: Any) -> Comparison:
    """Both answers to the question, as text."""
    return Comparison(question, shown(yours), shown(right), agree(yours, right))


class Box(NamedTuple):
    """A node of the drawing. Its `parents` are the numbers of earlier boxes."""

    title: str
    parents: tuple[int, ...] = ()
    value: str = ""
    comparison: Comparison | None = None
    g: str = ""  # The gradient that a rule was given for this value.


@dataclass(frozen=True)
class Mistake:
    """Lines of Python on which the student's code is wrong, and all that is known about why."""

    lines: Sequence[str] = ()
    boxes: Sequence[Box] = ()
    cause: str = ""
    error: str = ""
    printed: str = ""
    ops: int = 0  # How many the lines have, if they are the smallest of a search.

    @property
    def comparisons(self) -> list[Comparison]:
        """Those of its boxes."""
        return [box.comparison for box in self.boxes if box.comparison]


def mistake_in(run: Run, boxes: Sequence[Box] = (), cause: str = "", ops: int = 0) -> Mistake:
    """The mistake that a run has shown. Without a `cause`, its error may suggest one."""
    error = described(run.error) if run.error else ""
    cause = cause or _cause_of(run.error)
    return Mistake(run.lines, boxes, cause, error, run.output.getvalue().rstrip(), ops)


def _cause_of(error: BaseException | None) -> str:
    if isinstance(error, Endless):
        return "A loop never ends. Does each round of it leave less to do?"
    if isinstance(error, RecursionError):
        return "A function calls itself without end. Is each call about a tensor nearer the leaves?"
    return next((cause for pattern, cause in CAUSES.items() if re.search(pattern, str(error))), "")
