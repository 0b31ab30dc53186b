"""Under a debugger, rules and optimizers run at every step, on arrays, however large they are."""

import bdb
import cProfile
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import minigrad
from minigrad import optim
from minigrad.compiler import debuggers
from minigrad.core.extension import FusedNode, node_of
from minigrad.nn import functional as F
from minigrad.ops import pointwise

RULE = pointwise.sigmoid.rules[0].function.__wrapped__


def large():
    return minigrad.ones(784, 128, requires_grad=True)


def compiles():
    return isinstance(node_of(F.silu(large())), FusedNode)


def stops_in(function, name, run):
    """The class of the argument `name` at each call of `function`, as a debugger sees it."""
    seen = []

    class Debugger(bdb.Bdb):
        def dispatch_call(self, frame, arg):
            if frame.f_code is function.__code__:
                seen.append(type(frame.f_locals[name]))

    before = sys.gettrace()
    try:
        Debugger().runcall(run)
    finally:
        sys.settrace(before)
    return seen


@pytest.mark.parametrize(("function", "name"), [(RULE, "g"), (optim.Adam.update, "grad")])
def test_a_breakpoint_fires_at_every_step(function, name):
    w = large()
    optimizer = optim.Adam([w])

    def train():
        for _ in range(3):
            w.sigmoid().sum().backward()
            optimizer.step()

    assert stops_in(function, name, train) == [np.ndarray] * 3


def test_a_debugger_that_comes_after_the_forward_pass():
    assert compiles()
    assert stops_in(RULE, "g", F.silu(large()).sum().backward) == [np.ndarray]


def test_a_breakpoint_in_a_loop():
    def step(carry, x):
        return carry + x, None

    run = lambda: minigrad.scan(step, minigrad.zeros(2), minigrad.ones(200, 2))  # noqa: E731
    assert len(stops_in(step, "x", run)) == 200


def test_the_debugger_of_an_editor(monkeypatch):
    pydevd = SimpleNamespace(get_global_debugger=lambda: None)  # As every notebook imports it.
    monkeypatch.setitem(sys.modules, "pydevd", pydevd)
    assert compiles()
    pydevd.get_global_debugger = object
    assert not compiles()


@pytest.mark.parametrize(
    ("line", "found"),
    [("breakpoint()", True), ("import pdb; pdb.set_trace()", True), ("# breakpoint()", False)],
)
def test_a_breakpoint_that_is_written_into_the_source(line, found, tmp_path, monkeypatch):
    (tmp_path / "optim").mkdir()
    (tmp_path / "optim/algorithms.py").write_text(f"def update():\n    {line}\n")
    monkeypatch.setattr(debuggers, "__file__", str(tmp_path / "compiler/debuggers.py"))
    uncached = debuggers._source_has_a_breakpoint.__wrapped__
    monkeypatch.setattr(debuggers, "_source_has_a_breakpoint", uncached)
    assert compiles() is not found


def test_coverage_tools_and_profilers_change_nothing():
    class Coverage:
        def trace(self, frame, event, arg):
            return None

    before = sys.gettrace()
    sys.settrace(Coverage().trace)
    try:
        assert cProfile.Profile().runcall(compiles)
    finally:
        sys.settrace(before)
