"""Writing the course's folder: the texts, the code with its solutions left out, and a notebook."""

import json
import os
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from .checks import RULES, STEPS, Check

MATERIAL = Path(__file__).parent / "material"
NOTEBOOK = "course.ipynb"
CODE = ("engine.py", "rules.py")
SOLUTION = re.compile(r"^( +)# Solution\n((?:\n*\1.*\n)+)", re.M)
# In a text, this line stands for the place to write the code, and the way to check it.
YOUR_TURN = re.compile(r"^<!-- check (\w+) -->\n", re.M)
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\s*^```text\n.*?^```\n)?", re.M | re.S)
TEXTS = list(dict.fromkeys(each.text for each in STEPS + RULES))
PYTEST_FILE = '''"""The course's checks as tests. `pytest -x` stops at the first that fails."""

from pathlib import Path

import pytest

from minigrad.course import check

FOLDER = Path(__file__).parent


def passes(name, optional=False):
    result = check(name, FOLDER)
    if optional and result.status == "to do":
        pytest.skip("this step is optional")
    if not result:
        pytest.fail(f"{result}\\n\\n{result.save_drawing(FOLDER)}", pytrace=False)
'''
Cell = tuple[str, str]  # Its type and its source.


def write(folder: str | os.PathLike[str] = "minigrad-course") -> list[Path]:
    """Write the course into `folder`, and return the files that were written.

    A file that is already there is never changed. So to start one afresh, move it away first.
    """
    files = {name: blank(_read(name)) for name in CODE}
    files |= {f"steps/{name}": _for_files(_read(name)) for name in TEXTS}
    files |= {"README.md": _read("README.md"), "test_course.py": _tests(), NOTEBOOK: _notebook()}
    return _write_new(Path(folder), files)


def write_solutions(folder: str | os.PathLike[str] = "minigrad-solutions") -> list[Path]:
    """Write `engine.py` and `rules.py` with every function filled in, and return their paths.

    It raises FileExistsError if the folder has either file, which may be a student's work.
    """
    for name in CODE:
        if os.path.lexists(file := Path(folder, name)):
            raise FileExistsError(f"{file} exists, and may hold your work: name a new folder")
    return _write_new(Path(folder), {name: SOLUTION.sub(r"\2", _read(name)) for name in CODE})


def blank(code: str) -> str:
    """The code with its solutions left out."""
    return SOLUTION.sub(r"\1raise NotImplementedError\n", code)


def sections(code: str) -> dict[str, str]:
    """The code under each line that starts with `# %%`, by the rest of that line."""
    _, *parts = re.split(r"^# %% (.*)\n", code, flags=re.M)
    return dict(zip(parts[::2], parts[1::2]))


def _read(name: str) -> str:
    return (MATERIAL / name).read_text("utf-8")


def _write_new(folder: Path, files: dict[str, str]) -> list[Path]:
    written = []
    for name, text in files.items():
        (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(file):
            with open(file, "x", encoding="utf-8") as stream:
                stream.write(text)
            written.append(file)
    return written


def _for_files(text: str) -> str:
    def instruction(found: re.Match[str]) -> str:
        file = "engine.py" if found[1].isdecimal() else "rules.py"
        return f"> Write it in `{file}`. To check it: `minigrad course check {found[1]}`\n"

    return YOUR_TURN.sub(instruction, text)


def _tests() -> str:
    def test(each: Check) -> str:
        if each in RULES:
            return f'\n\ndef test_rule_{each.name}():\n    passes("{each.name}")\n'
        name = each.text.removesuffix(".md").replace("-", "_")
        arguments = f"{each.name}, optional=True" if each.optional else each.name
        return f"\n\ndef test_step_{name}():\n    passes({arguments})\n"

    return PYTEST_FILE + "".join(map(test, STEPS + RULES))


def _notebook() -> str:
    code = {title: part for name in CODE for title, part in sections(blank(_read(name))).items()}
    opening, _, _ = _read("README.md").partition("\n## ")
    start = [("markdown", opening + "\n" + _read("notebook.md"))]
    start += [("code", "from minigrad.course import check, load_digits")]
    cells: list[dict[str, object]] = []
    for kind, source in chain(start, *(_cells(_read(name), code) for name in TEXTS)):
        if source := source.strip():
            cells.append(_as_json(kind, source, len(cells)))
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    metadata = {"kernelspec": kernel, "language_info": {"name": "python"}}
    notebook = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook, indent=1) + "\n"


def _as_json(kind: str, source: str, number: int) -> dict[str, object]:
    """A cell as a notebook's file holds it."""
    cell: dict[str, object] = {"cell_type": kind, "id": f"cell-{number}"}
    cell.update(metadata={}, source=source)
    if kind == "code":
        cell.update(outputs=[], execution_count=None)
    return cell


def _cells(text: str, code: dict[str, str]) -> Iterator[Cell]:
    """A text as cells: its prose, its examples, and the code to fill in with the check for it."""
    for number, part in enumerate(YOUR_TURN.split(text)):
        if number % 2 == 0:
            pieces = enumerate(EXAMPLE.split(part))
            yield from (("code" if i % 2 else "markdown", piece) for i, piece in pieces)
            continue
        if part == "1":
            yield "code", code["Given: tensors and ops"]
        titles = [title for title in code if re.match(rf"(Steps? )?{part}\b", title)]
        yield from (("code", code[title]) for title in titles)
        yield "code", f"check({part if part.isdecimal() else repr(part)}, globals())"
