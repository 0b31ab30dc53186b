"""Running a student's code, which may print, raise, exit or never end."""

import io
import sys
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import lru_cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any
from warnings import catch_warnings

import numpy as np

Names = dict[str, Any]
CHECK = "<check>"  # The file name of the lines that a check runs.
OURS = (CHECK, str(Path(__file__).parent), str(Path(np.__file__).parent))
MOST_LINES = 1_000_000  # Hundreds of times what a check's lines need.
DEEPEST = 200  # In calls. No graph of a check is more than about fifteen ops deep.
MOST_PRINTED = 1000  # In characters.


class Unwritten(Exception):
    """The check came to a function that is still empty. The message is that function's name."""


class Endless(BaseException):
    """The code has run too many lines. It is no Exception, so that the code does not catch it."""


class Run:
    """Lines of Python that run with the student's names, and what has come of them so far."""

    def __init__(self, names: Names, most_lines: int = MOST_LINES) -> None:
        self.names = names
        self.lines: list[str] = []
        self.error: BaseException | None = None
        self.calls: Counter[str] = Counter()  # Of each function, by its name.
        self.output = _Beginning()
        self._lines_left = most_lines

    def do(self, lines: Sequence[str]) -> bool:
        """Run some more lines, and say whether they ended without an error."""
        self.lines += lines
        return self.execute(_compiled("\n".join(lines)))

    def ask(self, expression: str) -> Any:
        """The value of the expression, or None if there is an error."""
        return self.names["_"] if self.execute(_compiled(f"_ = {expression}")) else None

    def execute(self, code: CodeType) -> bool:
        """Run compiled code, and say whether it ended without an error."""
        try:
            with redirect_stdout(self.output), redirect_stderr(self.output), self._counted():
                exec(code, self.names)
        except NotImplementedError as error:
            *_, (frame, _) = traceback.walk_tb(error.__traceback__)
            raise Unwritten(frame.f_code.co_qualname) from None
        except (Exception, SystemExit, Endless) as error:
            self.error = error
            return False
        return True

    @contextmanager
    def _counted(self) -> Iterator[None]:
        # A browser has no threads or signals to stop a loop with. And unlike a clock, a count of
        # lines gives the same verdict on a slow machine.
        before = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(before)

    def _on_call(self, frame: FrameType, *_: Any) -> Any:
        if frame.f_code.co_filename.startswith(OURS) or frame.f_globals is _CONTEXTLIB:
            return None
        self.calls[frame.f_code.co_name] += 1
        return self._on_line

    def _on_line(self, *_: Any) -> Any:
        self._lines_left -= 1
        if self._lines_left < 0:
            raise Endless("this seemed to run for ever, and was stopped")
        return self._on_line


_CONTEXTLIB = contextmanager.__globals__  # Its code runs while the count is being switched off.


class _Beginning(io.StringIO):
    """Keeps only the beginning of what is printed."""

    def write(self, text: str) -> int:
        super().write(text[: max(MOST_PRINTED - self.tell(), 0)])
        return len(text)


@lru_cache(maxsize=10_000)
def _compiled(source: str) -> CodeType:
    return compile(source, CHECK, "exec")


@contextmanager
def undisturbed() -> Iterator[None]:
    """For a whole check: the same random numbers each time, no warnings, no waiting for keys."""
    state, stdin, hook = np.random.get_state(), sys.stdin, sys.breakpointhook
    np.random.seed(0)
    sys.stdin, sys.breakpointhook = io.StringIO(), lambda *args, **kwargs: None
    try:
        with catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    finally:
        np.random.set_state(state)
        sys.stdin, sys.breakpointhook = stdin, hook


@contextmanager
def shallow() -> Iterator[None]:
    """End a recursion early. In a browser, Python itself can crash before its usual limit."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(sum(1 for _ in traceback.walk_stack(sys._getframe())) + DEEPEST)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


def described(error: BaseException) -> str:
    """The error as Python prints it, but with only the last few lines of the student's own code."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(OURS)]
    lines = [f"line {frame.lineno}, in {frame.name}:\n    {frame.line}\n" for frame in own[-2:]]
    ending = "".join(traceback.format_exception_only(error)).replace(f"{__name__}.Endless: ", "")
    return "".join(dict.fromkeys(lines)) + ending.strip()[:MOST_PRINTED]
