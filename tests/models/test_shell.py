"""Printed commands, pasted into this system's shell, and patterns as Windows leaves them."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from minigrad_models import cli, shell
from minigrad_models.errors import InputError
from PIL import Image

NAMES = [
    "runs/digits",
    "my run",
    "R&D",
    "a^b (2)",
    "it's",
    "%PATH%",
    "50%/%OS% x",
    "$HOME",
    "a;b,c=d",
]
NAMES += ["-x", "~", "7!", "цифры"]


def test_a_pasted_command_names_the_same_paths(monkeypatch, tmp_path):
    echo = "import json, sys; print(json.dumps(sys.argv[1:]))"
    (tmp_path / "minigrad_models.py").write_text(echo)
    monkeypatch.setattr(shutil, "which", lambda name: None)
    monkeypatch.setenv("PROMPT", "$P$G")
    line = shell.command("train", *map(Path, NAMES))
    done = subprocess.run(line, shell=True, cwd=tmp_path, capture_output=True, check=True)
    first, *paths = json.loads(done.stdout)
    assert (first, list(map(Path, paths))) == ("train", list(map(Path, NAMES)))
    assert not any(path.startswith(("-", "~")) for path in paths)


@pytest.mark.parametrize(
    ("prompt", "word", "typed"),
    [
        ("$P$G", r"runs\digits", r"runs\digits"),
        ("$P$G", "R&D\\", r'"R&D\\"'),
        ("$P$G", "a %OS%", '"a "%"OS"%'),
        (None, "a %OS%", '"a %OS%"'),
        (None, "Tom's $5", "'Tom''s $5'"),
    ],
)
def test_each_shell_of_windows_has_its_own_quotes(prompt, word, typed, monkeypatch):
    monkeypatch.setattr(shell, "WINDOWS", True)
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(os, "environ", {"PROMPT": prompt} if prompt else {})
    assert shell.command(word) == f"minigrad {typed}"


@pytest.fixture
def pictures(monkeypatch, tmp_path):
    monkeypatch.setattr(shell, "WINDOWS", True)
    monkeypatch.chdir(tmp_path)
    Path("scans [1]/old").mkdir(parents=True)
    for name in "b.png", "a.png", "c.jpg", "old/七.png":
        Image.new("L", (30, 30)).save(f"scans [1]/{name}")


def test_patterns_are_filled_in_on_windows(pictures):
    def names(word):
        return [Path(name).name for name in shell.expanded([word])]

    assert names("scans [1]/*.png") == ["a.png", "b.png"]
    assert names("scans [1]/?.jpg") == ["c.jpg"]
    assert names("**/*.png") == ["a.png", "b.png", "七.png"]
    assert shell.expanded(["~", "~$a.png", "[1]"]) == [os.path.expanduser("~"), "~$a.png", "[1]"]
    with pytest.raises(InputError, match=r"no file matches \*\.gif"):
        names("*.gif")


def test_predict_takes_a_pattern_and_prints_any_name_to_a_file(pictures, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["minigrad", "predict", "*/old/*.png"])
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert cli.main() == 0
    sys.stdout.flush()
    assert rb"\u4e03.png: blank" in sys.stdout.buffer.getvalue()
