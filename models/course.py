"""Learn autograd by building it.

minigrad course [FOLDER]            write the course (default: minigrad-course)
minigrad course check [NAME ...]    check steps by number, or rules by name (default: all)
minigrad course solutions [FOLDER]  write the solutions (default: minigrad-solutions)
minigrad course grade FOLDER ...    grade students' folders into one table; this runs their code
"""

import argparse
import math
from pathlib import Path

from minigrad import course
from minigrad.course import checks, grading
from minigrad.course.result import TO_DO, WRONG

from .errors import InputError, writing
from .shell import command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("words", nargs="*", metavar="WORD", help="one of the four forms above")
    parser.add_argument(
        "--folder", type=Path, default=Path(),
        help="for check: the course's folder (default: the current one)",
    )  # fmt: skip
    parser.add_argument(
        "--out", type=Path, default=Path("grades.csv"),
        help="for grade: the table to write, which must not exist (default: %(default)s)",
    )  # fmt: skip
    parser.add_argument(
        "--timeout", type=float, default=120, metavar="SECONDS",
        help="for grade: how long one check may take (default: %(default)s)",
    )  # fmt: skip


def run(args: argparse.Namespace) -> int:
    match args.words:
        case ["check", *names]:
            return check(args.folder, names)
        case ["grade", *folders]:
            grade(list(map(Path, folders)), args.out, args.timeout)
        case ["solutions", *folder] if len(folder) <= 1:
            print("Wrote", " and ".join(map(str, course.write_solutions(*folder))))
        case [] | [_]:
            start(Path(*args.words or ["minigrad-course"]))
        case _:
            raise InputError(f"{args.words[0]!r} is none of check, solutions and grade")
    return 0


def start(folder: Path) -> None:
    """Write whatever the folder lacks of the course."""
    had_work = (folder / "engine.py").exists()
    with writing(folder):
        written = course.write(folder)
    if not had_work and folder / "README.md" in written:
        print(f"Wrote the course to {folder}. Begin with its README.md, or open course.ipynb.")
    elif written:
        print(f"Kept every file that was in {folder}, and added:", *written, sep="\n  ")
    else:
        print(f"{folder} already has the whole course, and nothing was changed.")


def check(folder: Path, names: list[str]) -> int:
    """Print a line for each check that passes, and the whole report of the first that does not."""
    try:
        chosen = [each for name in names for each in _chosen(name)]
    except ValueError as error:
        raise InputError(str(error)) from None
    for each in chosen or checks.CHECKS.values():
        if not (folder / each.file).is_file():
            raise InputError(
                f"{folder / each.file} is missing: go to the course's folder, "
                f"or write one with `{command('course')}`"
            )
        print(result := course.check(each.name, folder), flush=True)
        if not result and (chosen or not (each.optional and result.status == TO_DO)):
            _point_onward(folder, each, result)
            return 1
    return 0


def _chosen(name: str) -> list[checks.Check]:
    return {"steps": checks.STEPS, "rules": checks.RULES}.get(name) or [checks.named(name)]


def _point_onward(folder: Path, each: checks.Check, result: course.Result) -> None:
    print("\n" * (result.status == WRONG), end="")
    with writing(folder):
        print(result.save_drawing(folder), end="")
    print(f"The text is in {folder / 'steps' / each.text}.")


def grade(paths: list[Path], out: Path, timeout: float) -> None:
    """Grade each folder in turn. The table is whole after each, in case the run is interrupted."""
    if absent := [path for path in paths if not path.exists()]:
        raise InputError(f"{absent[0]} does not exist")
    if not (folders := [path for path in paths if path.is_dir()]):
        raise InputError("name the students' folders, as in `minigrad course grade handed-in/*`")
    if not 0 < timeout < math.inf:
        raise InputError(f"--timeout must be a positive number of seconds, not {timeout:g}")
    if out.exists():
        raise InputError(f"{out} exists, and may hold your marks: name another file with --out")
    grades: list[tuple[Path, grading.Marks]] = []
    _save(grades, out)
    for path in paths:
        if path not in folders:
            print(f"{path}: left out, since it is not a folder")
            continue
        grades.append((path, marks := course.grade(path, timeout)))
        _save(grades, out)
        print(f"{path}: {_summary(marks)}", flush=True)
    print(f"Wrote {out}.")


def _save(grades: list[tuple[Path, grading.Marks]], out: Path) -> None:
    with writing(out):
        # Without the mark that this encoding starts with, Excel misreads names such as Zoë.
        out.write_bytes(grading.table(grades).encode("utf-8-sig", "backslashreplace"))


def _summary(marks: grading.Marks) -> str:
    if set(marks.values()) == {grading.MISSING}:
        return "it has no engine.py, rules.py or notebook"
    steps, rules = grading.totals(marks)
    required = sum(not step.optional for step in checks.STEPS)
    return f"{steps} of {required} steps, {rules} of {len(checks.RULES)} rules"
