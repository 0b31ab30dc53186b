"""Loading a student's work from a file or from a notebook. Both run the student's code."""

import ast
import json
import linecache
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

from .mistakes import Mistake, mistake_in
from .running import Names, Run, Unwritten

MODULE = "student"  # Not "__main__", so that a file's own trials under that name do not run.
MOST_LINES = 20_000_000  # A file may train a network as it is loaded.
# Lines such as `%pip install` and `!ls` are Jupyter's, and not Python.
MAGIC = re.compile(r"^([ \t]*)[%!][%a-z].*", re.M)


@contextmanager
def loaded(file: Path) -> Iterator[Names | Mistake]:
    """The names that a file or a notebook defines, or what kept it from loading.

    Within the block, the student's code can import its neighbours. They are forgotten afterwards,
    so that the next check sees any change to them.
    """
    folder, before = str(file.resolve().parent), set(sys.modules)
    sys.modules[MODULE] = module = ModuleType(MODULE)  # Dataclasses look their module up.
    module.__file__ = str(file)
    sys.path.append(folder)
    try:
        run = Run(vars(module), MOST_LINES)
        try:
            (_run_cells if file.suffix == ".ipynb" else _run_file)(run, file)
        except (OSError, SyntaxError, ValueError, LookupError, TypeError, Unwritten) as error:
            run.error = error.with_traceback(None)
        yield mistake_in(run, cause=_why_not(run, file)) if run.error else run.names
    finally:
        sys.path.remove(folder)
        for name in set(sys.modules) - before:
            origin = getattr(sys.modules[name], "__file__", None) or ""
            if name == MODULE or str(Path(origin).parent) == folder:
                del sys.modules[name]


def _why_not(run: Run, file: Path) -> str:
    if isinstance(run.error, Unwritten):
        return f"As it is loaded, `{file.name}` already calls a function that is still empty."
    return f"`{file.name}` cannot be loaded, so nothing in it could be checked."


def _run_file(run: Run, file: Path) -> None:
    linecache.checkcache(str(file))  # Or an error would quote the file as it was before an edit.
    run.execute(compile(decode_source(file.read_bytes()), str(file), "exec"))


def _run_cells(run: Run, file: Path) -> None:
    """Run the cells from the top. As in Jupyter, an error in one does not stop the next."""
    for cell in json.loads(file.read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            source = MAGIC.sub(r"\1pass", "".join(cell["source"]))
            with suppress(SyntaxError, Unwritten):
                tree = ast.parse(source)
                tree.body = [line for line in tree.body if not _calls_a_check(line)]
                Run(run.names, MOST_LINES).execute(compile(tree, file.name, "exec"))


def _calls_a_check(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and ast.unparse(statement).startswith("check(")
