"""The source text of gradient rules, for `help()` and for `study` to quote.

It is cut out by the positions that Python keeps in compiled code. Parsing each file would be
plainer, but every `import minigrad` would wait for it.
"""

import inspect
import linecache
import re
import textwrap
from collections.abc import Callable
from typing import Any


def source_of(function: Callable[..., Any]) -> str:
    """The text of a function or of a lambda, or "" if it is in no file."""
    code = inspect.unwrap(function).__code__
    spans: list[Any] = [span for span in code.co_positions() if span[1]]
    last_line = max((bottom for _, bottom, _, _ in spans), default=code.co_firstlineno)
    lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]
    count = last_line - code.co_firstlineno + 1
    body = [span for span in spans if span[3]]  # The others belong to no piece of the text.
    if code.co_name != "<lambda>" or not body or len(lines) < count:
        return textwrap.dedent("".join(lines[:count])).rstrip()

    def offset(line: int, column: int) -> int:
        """Columns count bytes, so this does too."""
        return len("".join(lines[: line - code.co_firstlineno]).encode()) + column

    text = "".join(lines[: count + 1]).encode()
    start = min(offset(top, left) for top, _, left, _ in body)
    end = max(offset(bottom, right) for _, bottom, _, right in body)
    # A line may hold several lambdas. This one begins at the last keyword before its body.
    keywords = [found.start() for found in re.finditer(rb"\blambda\b", text)]
    start = max((place for place in keywords if place <= start), default=0)
    while end < len(text) and text.count(b"(", start, end) > text.count(b")", start, end):
        end += 1  # Brackets around a whole expression are no part of its span.
    return text[start:end].decode()


def helpers_of(function: Callable[..., Any]) -> list[str]:
    """The text of the private functions that a rule calls, since they hold its calculus."""
    function = inspect.unwrap(function)
    names = [name for name in function.__code__.co_names if name.startswith("_")]
    found = map(function.__globals__.get, names)
    return [source_of(helper) for helper in found if inspect.isfunction(helper)]
