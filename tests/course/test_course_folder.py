"""The folder that a student gets: its texts, its empty functions, its notebook and its tests."""

import ast
import json
import re

import pytest
from course_engines import ENGINE, RULES, WRONG, work

from minigrad import course
from minigrad.course.checks import CHECKS
from minigrad.course.folder import TEXTS

EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\s*^```text\n(.*?)^```\n)?", re.M | re.S)


@pytest.fixture
def folder(tmp_path):
    course.write(tmp_path / "course")
    return tmp_path / "course"


def functions(source):
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]


@pytest.mark.parametrize(
    ("file", "solved"), [("engine.py", ENGINE), ("rules.py", RULES)], ids=["engine", "rules"]
)
def test_no_part_of_a_solution_is_handed_out(folder, file, solved):
    handed_out = functions((folder / file).read_text("utf-8"))
    empty = [each for each in handed_out if "NotImplementedError" in ast.unparse(each)]
    assert len(empty) == solved.count("# Solution") >= 20
    for function in empty:
        assert len(function.body) == 1 + bool(ast.get_docstring(function)), function.name


def test_in_a_new_folder_everything_is_to_do(folder):
    assert {course.check(name, folder).status for name in CHECKS} == {"to do"}


def test_writing_again_keeps_all_work_and_restores_what_is_missing(folder):
    for name in "engine.py", "course.ipynb", "steps/03-order.md":
        (folder / name).write_text("mine")
    (folder / "rules.py").unlink()
    assert course.write(folder) == [folder / "rules.py"]
    with pytest.raises(FileExistsError, match="may hold your work"):
        course.write_solutions(folder)
    assert [file.name for file in sorted(folder.rglob("*.*")) if file.read_bytes() == b"mine"] == [
        "course.ipynb", "engine.py", "03-order.md",
    ]  # fmt: skip


def test_the_solutions_that_are_written_pass(tmp_path):
    course.write_solutions(tmp_path)
    assert course.check(3, tmp_path) and course.check("conv2d", tmp_path)


def test_the_examples_of_the_texts_print_what_they_say(folder, capsys):
    names = work(ENGINE)
    for name in TEXTS:
        for code, shown in EXAMPLE.findall((folder / "steps" / name).read_text("utf-8")):
            exec(code, names)
            printed = capsys.readouterr().out
            assert printed == shown or (not shown and "##" in printed), code


def test_the_links_lead_somewhere(folder):
    targets = re.findall(r"\]\((.+?)\)", (folder / "README.md").read_text("utf-8"))
    assert {f"steps/{name}" for name in TEXTS} <= set(targets)
    assert all((folder / target).exists() for target in targets)


def test_the_notebook_has_all_of_the_code_and_every_check(folder):
    cells = json.loads((folder / "course.ipynb").read_bytes())["cells"]
    names, results = {}, []
    for source in (cell["source"] for cell in cells if cell["cell_type"] == "code"):
        if source.startswith("check("):
            results.append(eval(source, names))
        elif "print(" not in source:  # The examples need the student's code.
            exec(source, names)
    assert [(each.name, each.status) for each in results] == [(name, "to do") for name in CHECKS]
    files = work(*((folder / name).read_text("utf-8") for name in ("engine.py", "rules.py")))
    assert set(files) - set(names) <= {"__name__", "__doc__"}
    pytest.importorskip("nbformat").validate(json.loads((folder / "course.ipynb").read_bytes()))


def test_the_tests_in_the_folder_fail_with_the_report(folder):
    (folder / "engine.py").write_text(ENGINE + WRONG["recursive"].code, "utf-8")
    tests = {"__file__": str(folder / "test_course.py")}
    exec((folder / "test_course.py").read_text("utf-8"), tests)
    assert sum(name.startswith("test_") for name in tests) == len(CHECKS)
    tests["test_step_02_rule"]()
    with pytest.raises(pytest.fail.Exception, match=r"c = b \+ b"):
        tests["test_step_05_accumulate"]()
    assert "yours 6" in (folder / "mistakes/5.svg").read_text("utf-8")
    with pytest.raises(pytest.fail.Exception, match="still to be written"):
        tests["test_rule_softmax"]()


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("def f(:\n", "SyntaxError"),
        ("1 / 0\n", "ZeroDivisionError"),
        ("Tensor(1) + 1\n", "still empty"),
        ("del Tensor\n", "name 'Tensor' is not defined"),
        ("if __name__ == '__main__':\n    1 / 0\n", "to do"),
    ],
)
def test_a_file_that_is_broken_is_explained(folder, ending, said):
    with open(folder / "engine.py", "a", encoding="utf-8") as file:
        file.write(ending)
    assert said in str(course.check(1, folder))


def test_a_file_may_come_from_windows_and_import_its_neighbours(folder):
    source = "from neighbour import k  # Zoë\ndef log_rule(g, out, x):\n    return k * g / x\n"
    (folder / "rules.py").write_text(source, "utf-8-sig", newline="\r\n")
    (folder / "neighbour.py").write_text("k = 22")
    assert not course.check("log", folder)
    (folder / "neighbour.py").write_text("k = 1")
    assert course.check("log", folder)
