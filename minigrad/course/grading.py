"""Grading many folders into one table. Each student's code runs in a process of its own.

That keeps one student's accidents from the others. It is no defence against harmful code.
"""

import csv
import io
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from time import monotonic, sleep

from .checks import CHECKS, RULES, STEPS, outcome
from .result import PASSED, TO_DO, WRONG
from .running import undisturbed
from .work import loaded

TIMED_OUT, CRASHED, MISSING, UNLOADABLE = "timed out", "crashed", "missing", "does not load"
RANKS = [PASSED, WRONG, TIMED_OUT, CRASHED, UNLOADABLE, TO_DO, MISSING]  # The most telling first.
LOADED = "loaded"
WORKER = "import sys; from minigrad.course.grading import _work; _work(*sys.argv[1:])"
Marks = dict[str, str]


def grade(folder: str | os.PathLike[str], timeout: float = 120) -> Marks:
    """Run every check on a student's folder, and return the status of each by the check's name.

    This runs the student's code with your rights, in another process and on a copy of the folder.
    Work counts whether it is in `engine.py` and `rules.py` or in a notebook. A check that takes
    more than `timeout` seconds has "timed out", one that ends the process has "crashed", and the
    other checks still run.
    """
    marks = dict.fromkeys(CHECKS, MISSING)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        copy = Path(scratch, "work")
        _copy_files(_unwrapped(Path(folder)), copy)
        for file in _work_in(copy):
            names = [name for name, mark in marks.items() if mark != PASSED]
            if file.suffix == ".py":
                names = [name for name in names if CHECKS[name].file == file.name]
            for name, mark in _marks(file, names, timeout).items():
                marks[name] = min(marks[name], mark, key=RANKS.index)
    return marks


def table(grades: Iterable[tuple[Path, Marks]]) -> str:
    """The grades as CSV: a row for each folder, with its totals and then each check's status."""
    text = io.StringIO()
    writer = csv.writer(text)
    headings = [f"step {each.name}" for each in STEPS] + [each.name for each in RULES]
    writer.writerow(["folder", "steps passed", "rules passed", *headings])
    for folder, marks in grades:
        # After ./ it is the same path, and is never taken for a formula, a number or a date.
        name = str(folder) if folder.is_absolute() else f"./{folder}"
        writer.writerow([name, *totals(marks), *marks.values()])
    return text.getvalue()


def totals(marks: Marks) -> tuple[int, int]:
    """How many steps passed, without the optional one, and how many rules."""
    steps = sum(marks[each.name] == PASSED for each in STEPS if not each.optional)
    return steps, sum(marks[each.name] == PASSED for each in RULES)


def _work_in(folder: Path) -> list[Path]:
    files = [folder / "engine.py", folder / "rules.py", *sorted(folder.glob("*.ipynb"))]
    return [file for file in files if os.path.isfile(file) and not file.name.startswith(".")]


def _unwrapped(folder: Path) -> Path:
    """The folder, or the only one in it that has any work, as unpacking an archive leaves it."""
    if _work_in(folder):
        return folder
    inner = [each for each in folder.glob("[!.]*") if os.path.isdir(each) and _work_in(each)]
    return inner[0] if len(inner) == 1 else folder


def _copy_files(folder: Path, copy: Path) -> None:
    """Copy the files, but not the folders, which may hold a whole virtual environment."""
    copy.mkdir()
    for file in folder.glob("*"):
        if os.path.isfile(file):
            with suppress(OSError):  # It then counts as missing.
                shutil.copyfile(file, copy / file.name)


def _marks(file: Path, names: list[str], timeout: float) -> Marks:
    """Run these checks on one file. A new process takes over from one that hangs or dies."""
    marks: Marks = {}
    while left := [name for name in names if name not in marks]:
        reports, ending = _supervise(file, left, timeout)
        if reports[:1] != [LOADED]:
            return marks | dict.fromkeys(left, reports[0] if reports else ending)
        marks |= zip(left, [*reports[1:], ending])
    return marks


def _supervise(file: Path, names: list[str], timeout: float) -> tuple[list[str], str]:
    """What a process reported, and the mark for the check that it was at if it stopped early."""
    log = file.parent.with_name("reports")
    log.write_text("")
    process = subprocess.Popen(
        # With -P, a student's `random.py` does not take the place of Python's own.
        [sys.executable, "-P", "-c", WORKER, file, log, *names],
        cwd=file.parent,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=_environment(),
        start_new_session=True,
    )
    try:
        ended = _wait(process, lambda: log.stat().st_size, timeout)
    finally:
        _kill(process)
    reports = [line for line in log.read_text().splitlines() if line in (LOADED, *RANKS)]
    return reports, CRASHED if ended else TIMED_OUT


def _environment() -> dict[str, str]:
    """The process finds this very minigrad, and no plot waits for its window to be closed."""
    path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path if entry)
    return os.environ | {"PYTHONPATH": path, "MPLBACKEND": "Agg", "OPENBLAS_NUM_THREADS": "1"}


def _wait(process: "subprocess.Popen[bytes]", progress: Callable[[], int], timeout: float) -> bool:
    """Wait until the process ends, which gives True, or has made no progress for `timeout`."""
    last, since = 0, monotonic()
    while process.poll() is None:
        if (now := progress()) != last:
            last, since = now, monotonic()
        if monotonic() - since > timeout:
            return False
        sleep(0.02)
    return True


def _kill(process: "subprocess.Popen[bytes]") -> None:
    """End the process and, except on Windows, any that it started."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def _work(file: str, log: str, *names: str) -> None:
    """The student's process. It reports that the file loads, and then each check's status."""
    with open(log, "a", buffering=1) as reports, undisturbed(), loaded(Path(file)) as work:
        if isinstance(work, dict):
            print(LOADED, file=reports)
            for name in names:
                print(outcome(CHECKS[name], work).status, file=reports)
        else:
            print(UNLOADABLE, file=reports)
    os._exit(0)  # Without waiting for any thread that the student's code has left running.
