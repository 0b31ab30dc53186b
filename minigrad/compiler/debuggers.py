"""Noticing a debugger. Machine code has no lines to stop at, so nothing compiles unasked then.

Coverage tools and profilers use the same hooks of Python's, but have to see what usually runs.
"""

import re
import sys
from functools import cache
from pathlib import Path

_MONITORING = getattr(sys, "monitoring", None)  # From Python 3.12 on.
_PAUSE = re.compile(rb"^[^#\n]*\b(breakpoint|set_trace)\(", re.MULTILINE)


def is_debugging() -> bool:
    """Whether a debugger follows this thread, or our own source asks for one."""
    if sys.gettrace() is not None and _is_in_pdb():
        return True
    if "pydevd" in sys.modules and _is_in_pydevd():
        return True
    return _is_monitored() or _source_has_a_breakpoint()


def _is_monitored() -> bool:
    return _MONITORING is not None and _MONITORING.get_tool(_MONITORING.DEBUGGER_ID) is not None


def _is_in_pdb() -> bool:
    """pdb and its relatives trace with a method of a `bdb.Bdb`."""
    owner = getattr(sys.gettrace(), "__self__", None)
    return isinstance(owner, getattr(sys.modules.get("bdb"), "Bdb", ()))


def _is_in_pydevd() -> bool:
    """That is the debugger behind VS Code, PyCharm and Jupyter."""
    find = getattr(sys.modules.get("pydevd"), "get_global_debugger", None)
    return find is not None and find() is not None


@cache
def _source_has_a_breakpoint() -> bool:
    """Whether somebody has written one into a rule, a layer or an optimizer.

    It starts no debugger until it is reached, and by then it would be running in a trace.
    """
    package = Path(__file__).parents[1]
    folders = "ops", "api", "nn", "optim"
    sources = [path.read_bytes() for folder in folders for path in package.glob(f"{folder}/*.py")]
    suspects = [text for text in sources if b"breakpoint(" in text or b"set_trace(" in text]
    return any(map(_PAUSE.search, suspects))
