"""The other files here are PyTorch programs. With the import changed, each must print the same."""

import io
import re
import warnings
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

import pytest
from twins import pytorch

PROGRAMS = sorted(set(Path(__file__).parent.glob("*.py")) - {Path(__file__)})
NUMBER = re.compile(r"-?\d+\.\d+(?:e-\d+)?")
every_program = pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)


@cache
def output_of(path, library):
    code = compile(path.read_text().replace("torch", library), path, "exec")
    with redirect_stdout(io.StringIO()) as output:
        exec(code, {"__name__": "__main__"})
    return output.getvalue()


@every_program
def test_it_learns(path):
    first, *_, last = map(float, re.findall(r"loss (\d+\.\d+)", output_of(path, "minigrad")))
    assert last < 0.8 * first


@every_program
def test_it_prints_what_pytorch_prints(path):
    pytorch()
    with warnings.catch_warnings(action="ignore"):
        expected = output_of(path, "torch")
    actual = output_of(path, "minigrad")
    assert NUMBER.sub("#", actual) == NUMBER.sub("#", expected)
    ours, theirs = ([float(x) for x in NUMBER.findall(text)] for text in (actual, expected))
    assert ours == pytest.approx(theirs, rel=1e-3, abs=2e-4)
