"""`minigrad course`, and the grading of many folders."""

import csv
import json
import sys
from pathlib import Path

import pytest
from course_engines import ENGINE, RULES, WRONG
from minigrad_models.cli import main

from minigrad.course import grading
from minigrad.course.folder import blank


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def hand_in(name, **files):
    Path(name).mkdir(parents=True)
    for file, text in files.items():
        Path(name, file.replace("_", ".")).write_text(text, "utf-8")
    return name


def test_a_student_is_led_from_step_to_step(capsys):
    assert main(["course"]) == 0
    assert main(["course", "check", "--folder", "minigrad-course"]) == 1
    assert "01-record.md" in capsys.readouterr().out
    Path("minigrad-course/engine.py").write_text(WRONG["backwards"].code, "utf-8")
    assert main(["course"]) == 0
    assert "nothing was changed" in capsys.readouterr().out
    assert main(["course", "check", "--folder", "minigrad-course"]) == 1
    said = capsys.readouterr().out
    assert said.count("passed") == 2 and "runs backwards" in said and "03-order.md" in said
    assert Path("minigrad-course/mistakes/3.svg").exists()
    assert main(["course", "solutions"]) == 0
    assert main(["course", "check", "2", "rules", "--folder", "minigrad-solutions"]) == 0
    assert capsys.readouterr().out.count("passed") == 21


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("check", "engine.py is missing"),
        ("check 12", "no check '12'"),
        ("chek 3", "none of check"),
        ("grade", "name the students' folders"),
        ("grade absent", "absent does not exist"),
        ("grade . --timeout 0", "positive"),
        ("grade . --out marks.csv", "may hold your marks"),
        ("marks.csv", "cannot write"),
    ],
)
def test_bad_input_is_named(words, said, capsys):
    Path("marks.csv").write_text("mine")
    assert main(["course", *words.split()]) == 1
    assert said in capsys.readouterr().err
    assert Path("marks.csv").read_text() == "mine"


ACCIDENTS = """
import os, sys
print("passed\\n" * 10**5)
open("rules.py", "a").write("# changed")
def log_rule(g, out, x):
    while x[0] > 0:
        pass
def power_rule(g, out, x, n): sys.exit(0)
def relu_rule(g, out, x): os._exit(0)
"""


@pytest.mark.skipif(sys.platform == "emscripten", reason="grading needs processes")
def test_accidents_spoil_no_other_grade(capfd):
    first_steps = ENGINE.partition("# %% Step 2")[0]
    sources = ["%pip install x\n" + first_steps, "1 / 0", "def f(:", "check(1, globals())", RULES]
    cells = [{"cell_type": "code", "source": source.splitlines(True)} for source in sources]
    folders = [
        hand_in("=1+1", rules_py=RULES + ACCIDENTS, random_py="raise SystemExit"),
        hand_in("007", engine_py="def f(:", rules_py="import os; os._exit(1)"),
        "Zoë, A",
        hand_in("empty"),
    ]
    hand_in("Zoë, A/course", engine_py=blank(ENGINE), copy_ipynb=json.dumps({"cells": cells}))
    Path("list.txt").write_text("not a student")
    assert main(["course", "grade", *folders, "list.txt"]) == 0
    assert "passed" not in capfd.readouterr().out
    with open("grades.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    columns = ["folder", "steps passed", "rules passed", "step 1", "log", "power", "relu", "conv2d"]
    assert [[row[column] for column in columns] for row in rows] == [
        ["./=1+1", "0", "17", "missing", "wrong", "wrong", "crashed", "passed"],
        ["./007", "0", "0", "does not load", *["crashed"] * 4],
        ["./Zoë, A", "1", "20", *["passed"] * 5],
        ["./empty", "0", "0", *["missing"] * 5],
    ]
    assert Path("=1+1/rules.py").read_text("utf-8") == RULES + ACCIDENTS


def test_a_check_that_hangs_is_stopped_and_the_rest_are_run(monkeypatch):
    """The clock jumps once the code hangs, so that a busy machine cannot change the outcome."""
    hanging = Path("hanging").absolute()
    hangs = f"import time\ndef sum_rule(*_): open({str(hanging)!r}, 'w').close(); time.sleep(999)"
    now = [0, 0]

    def clock():
        now[1] += hanging.exists()
        if now[1] == 4:  # By now the grader has seen the last report.
            hanging.unlink()
            now[:] = 1000, 5
        return now[0]

    monkeypatch.setattr(grading, "monotonic", clock)
    marks = grading.grade(hand_in("sleeper", rules_py=RULES + hangs))
    assert marks["sum"] == "timed out" and grading.totals(marks) == (0, 19)
