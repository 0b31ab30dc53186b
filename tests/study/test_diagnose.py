import contextlib
import gc
import sys
import weakref
from pathlib import Path

import pytest
from study_loops import LABELS, RIGHT, WRONG, X, loss_of, network, usual

import minigrad
from minigrad import nn, optim, study
from minigrad.study.diagnosing import diagnosis as module
from minigrad.study.diagnosing import events, watcher

PROGRAMS = sorted(Path(__file__).parents[1].glob("programs/*.py"))


def diagnosed(build, compiled=False, steps=6):
    minigrad.manual_seed(0)
    step = minigrad.compile(build(), fullgraph=True) if compiled else build()
    if compiled:
        step()  # As in a notebook, where the step has run before anyone asks what is wrong.
    with study.diagnose() as diagnosis:
        for _ in range(steps):
            step()
    assert diagnosis.summary.startswith("Watched"), diagnosis.summary
    return diagnosis


def check_named(name, **options):
    build, kind, mark = WRONG[name]
    (finding,) = diagnosed(build, **options).findings
    assert finding.kind == kind
    assert mark in str(finding.place)


@pytest.mark.parametrize("name", WRONG)
def test_a_mistake_is_named_alone_and_at_its_line(name):
    check_named(name)


@pytest.mark.parametrize("name", ["no_zero_grad_by_hand", "softmax_function", "detached"])
def test_it_sees_inside_a_compiled_step(name):
    check_named(name, compiled=True, steps=4)


@pytest.mark.parametrize("name", RIGHT)
def test_it_is_quiet_on_a_loop_that_is_unusual_but_right(name):
    assert diagnosed(RIGHT[name]).findings == []


class Reported(BaseException):
    """Ends a program as soon as the report on it is there."""


@pytest.mark.parametrize(
    "path", [x for x in PROGRAMS if not x.name.startswith("test_")], ids=lambda path: path.stem
)
def test_it_is_quiet_on_our_programs(path, monkeypatch):
    def stop(_):
        raise Reported

    monkeypatch.setattr(module, "print", stop, raising=False)
    code = compile(path.read_text().replace("torch", "minigrad"), path, "exec")
    with contextlib.suppress(Reported), study.diagnose(8) as diagnosis:
        exec(code, {"__name__": "__main__"})
    assert diagnosis.summary.startswith("Watched")
    assert diagnosis.findings == []


@pytest.mark.parametrize("compiled", ["nothing", "step"])
def test_it_changes_no_bit_of_any_result(compiled):
    def train(watch):
        minigrad.manual_seed(0)
        # The first product is large enough to run as machine code by itself.
        width = 8 if compiled == "step" else 2048
        model = nn.Sequential(nn.Linear(6, width), nn.Dropout(), nn.Tanh(), nn.Linear(width, 3))
        step = usual(model, optim.SGD(model.parameters(), lr=0.01, momentum=0.9))
        step = minigrad.compile(step, fullgraph=True) if compiled == "step" else step
        with watch:
            for _ in range(3):
                step()
        state = [(x.tolist(), x.grad.tolist()) for x in model.parameters()]
        return state, minigrad.rand(3).tolist(), getattr(step, "call_counts", None)

    assert train(diagnosis := study.diagnose()) == train(contextlib.nullcontext())
    assert diagnosis.summary.startswith("Watched 3 steps")


def test_it_reports_once_after_its_steps_and_leaves_nothing_behind(capsys):
    model = network()
    weight, step, watching = weakref.ref(model[0].weight), usual(model), []
    with study.diagnose(3) as diagnosis:
        for _ in range(6):
            step()
            watching.append(sys.getprofile() is not None)
    assert watching == [True] * 3 + [False] * 3
    assert capsys.readouterr().out == f"{diagnosis}\n"
    assert str(diagnosis).startswith("Watched 3 steps, in which the loss went from 1.")
    del model, step
    locals()  # Python up to 3.12 keeps the variables that were last looked at.
    gc.collect(0)
    assert weight() is None


def test_an_error_of_the_loop_gets_through_and_one_of_its_own_does_not(monkeypatch):
    with pytest.raises(KeyError), study.diagnose() as diagnosis:
        raise KeyError
    assert sys.getprofile() is None
    assert diagnosis.summary.startswith("Saw no training step")
    monkeypatch.setattr(events, "read", lambda x: 1 / 0)
    model = network()
    with study.diagnose() as diagnosis:
        usual(model)()
    assert model[0].weight.grad is not None
    assert "could not follow this loop, because of ZeroDivisionError" in diagnosis.summary


def test_gradients_that_are_still_adding_up_are_no_mistake(monkeypatch):
    monkeypatch.setattr(watcher, "MAX_PASSES", 6)
    model = network()
    with study.diagnose() as diagnosis:
        for _ in range(8):
            loss_of(model).backward()
    assert diagnosis.findings == []
    assert diagnosis.summary.endswith("But no weight changed in that time.")


def test_a_compiled_model_in_an_eager_loop():
    model = network(nn.Softmax(1))
    model[0].bias.data[:] = -50
    compiled, optimizer = minigrad.compile(model), optim.SGD(model.parameters(), lr=0.1)
    with study.diagnose(3) as diagnosis:
        for _ in range(3):
            optimizer.zero_grad()
            nn.functional.cross_entropy(compiled(X), LABELS).backward()
            optimizer.step()
    assert [x.kind for x in diagnosis.findings] == ["softmax before the loss", "dead units"]
    assert "2 (Linear)" not in str(diagnosis)
    assert "3 (Softmax)" in diagnosis.findings[0].evidence


def test_bad_input():
    with pytest.raises(ValueError, match="at least 3 steps"):
        study.diagnose(1)
    with pytest.raises(TypeError, match=r"with study\.diagnose\(\):"):
        study.diagnose(network())
    with study.diagnose(), pytest.raises(RuntimeError, match="another diagnose"), study.diagnose():
        pass
    assert "with study.diagnose():" in str(study.diagnose())
