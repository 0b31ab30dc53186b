"""Seeing inside a compiled call, whose machine code makes none of the calls that are watched.

To run it eagerly would change the last bits of its results. But a trace runs the function's Python
code on private copies of its tensors, and leaves nothing behind. So the watcher follows a trace of
the call, which is then thrown away, and the real call runs as it always would.
"""

import contextlib
import sys
from typing import Any

from ...core.extension import mode

COMPILED_CALL = "CompiledFunction.__call__"  # By name, since `study` works without the compiler.


class _Over(Exception):
    """Ends the trace, so that no machine code is made."""


def perform(function: Any, args: Any, kwargs: Any) -> None:
    """What is traced. The compiler may try that several times, and at last calls this eagerly."""
    if mode.trace is not None:
        function(*args, **kwargs)
    raise _Over


def rehearse(compiled: Any, args: Any, kwargs: Any) -> None:
    """Trace a call of a compiled function or module. This is called from a profile function."""
    kind = next(x for x in type(compiled).__mro__ if x.__name__ == "CompiledFunction")
    function = compiled.__wrapped__
    understudy = kind(lambda *args, **kwargs: perform(function, args, kwargs), fullgraph=True)
    # An error of the function's own will come again, in the real call.
    with contextlib.suppress(Exception):
        sys.call_tracing(lambda: understudy(*args, **kwargs), ())
