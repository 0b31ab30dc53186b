"""Machine code that nobody asked for neither hangs nor spoils the program around it."""

import gc
import os
import signal
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import pytest
from compiled import assert_close

import minigrad
from minigrad import nn, optim
from minigrad.compiler import set_stance
from minigrad.compiler.cpu import machine
from minigrad.compiler.runtime import loading, program_cache
from minigrad.compiler.runtime.workers import runtime
from minigrad.nn import functional as F

PACKAGE = Path(minigrad.__file__).parent
on_unix = pytest.mark.skipif(not hasattr(os, "fork"), reason="uses Unix's processes and signals")


def stepped(x):
    parameter = nn.Parameter(x.clone())
    parameter.grad = x
    optim.Adam([parameter], 0.5).step()
    return parameter.detach()


WORK = {
    "product": lambda x: x @ x,
    "fused layer": lambda x: F.softmax(x, 1),
    "optimizer": stepped,
    "loop": lambda x: minigrad.scan(lambda h, row: (h / 2 + row, None), x[0], x)[0],
    "compiled": minigrad.compile(lambda x: (x @ x).tanh()),
}
X, Y = (minigrad.linspace(-1, end, 200 * 200).reshape(200, 200) / 9 for end in (1, 3))


def plainly(name, x):
    with set_stance("force_eager"):
        return WORK[name](x)


def python(source, **environment):
    command = [sys.executable, "-W", "ignore", "-c", source]
    ran = subprocess.run(command, env=os.environ | environment, capture_output=True, timeout=200)
    assert not ran.returncode, ran.stderr.decode()
    return ran.stdout.decode().split()


@pytest.mark.parametrize("name", WORK)
def test_a_call_may_be_interrupted_by_another(name):
    """A signal handler or a finalizer can run between any two lines of Python. Here one does."""
    WORK[name](X)
    inner, expected = [], plainly(name, Y)

    def interrupt(frame, event, arg):
        if event == "line" and len(inner) < 400:
            inner.append(WORK[name](Y))
        runs_code = "runtime" in frame.f_code.co_filename or frame.f_code.co_name == "replay"
        return interrupt if runs_code else None

    before = sys.gettrace()
    sys.settrace(interrupt)
    try:
        outer = WORK[name](X)
    finally:
        sys.settrace(before)
    assert inner
    assert_close([outer, *inner], [plainly(name, X), *[expected] * len(inner)])


@on_unix
def test_handlers_and_finalizers_wait_while_a_layer_is_traced(monkeypatch):
    seen = []

    def handler(*_):
        seen.append(type(minigrad.randn(2).numpy().base))
        seen.append(minigrad.is_grad_enabled())

    def silu(*args, **kwargs):
        assert not gc.isenabled()
        signal.raise_signal(signal.SIGUSR1)
        assert not seen
        return plain(*args, **kwargs)

    (mark,) = (x for x in minigrad.api.fusible.FUSIBLES if x.name == "silu")
    plain = mark.function
    minigrad.nn.functional.silu(minigrad.ones(300, 300))
    monkeypatch.setattr(program_cache, "_programs", {})
    monkeypatch.setattr(mark, "function", silu)
    before = signal.signal(signal.SIGUSR1, handler)
    try:
        with minigrad.no_grad():
            minigrad.nn.functional.silu(minigrad.ones(300, 300))
        assert signal.getsignal(signal.SIGUSR1) is handler
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert seen == [memoryview, False] and all(
        x.program is not None for x in program_cache._programs.values()
    )


@on_unix
def test_a_handler_that_comes_while_the_compiler_is_imported():
    script = """
import signal, sys, minigrad

def work(*_):
    print(minigrad.scan(lambda h, _: (h + 1, None), 0.0, length=20)[0].item())

def interrupt(event, args):
    if event == "import" and args[0].endswith("loop_bodies"):
        signal.raise_signal(signal.SIGUSR1)

signal.signal(signal.SIGUSR1, work)
sys.addaudithook(interrupt)
work()
"""
    assert python(script) == ["20.0", "20.0"]


@on_unix
@pytest.mark.parametrize("stage", ["layer_programs.split", "machine.machine_code"])
def test_a_child_that_is_forked_while_a_layer_compiles_carries_on(stage):
    script = f"""
import faulthandler, os, signal, threading, time, minigrad
from minigrad.compiler.cpu import machine
from minigrad.compiler.nodes import layer_programs
faulthandler.dump_traceback_later(100, exit=True)
compiling, real = threading.Event(), {stage}
minigrad.ones(200, 200).sigmoid()
{stage} = lambda *args, **named: compiling.set() or time.sleep(0.3) or real(*args, **named)
threading.Thread(target=minigrad.ones(200, 200, requires_grad=True).softmax, args=[1]).start()
assert compiling.wait(60)
if not os.fork():
    signal.alarm(60)
    print(minigrad.ones(200, 200).sign().sum().item(), flush=True)
    os._exit(0)
os.wait()
"""
    assert python(script) == ["40000.0"]


def test_workers_are_no_threads_of_pythons(monkeypatch):
    """A program may join all of those, and gevent turns them into coroutines."""
    monkeypatch.setattr(minigrad.threads, "count", runtime().threads + 1)
    before = set(sys._current_frames()), threading.enumerate()
    assert (minigrad.ones(1500, 900) @ minigrad.ones(900, 900) == 900).all()
    assert runtime().threads == minigrad.threads.count
    assert (set(sys._current_frames()), threading.enumerate()) == before


EVERY_KIND = """
import minigrad, warnings
from minigrad import nn
model = nn.Sequential(nn.Linear(200, 200), nn.GELU(), nn.RNN(200, 8))
model(minigrad.ones(200, 200))[0].sum().backward()
minigrad.optim.Adam(model.parameters()).step()
minigrad.scan(lambda h, _: (h + 1, None), 0.0, length=20)
obstacle = minigrad.compiler.backend.obstacle()
print(obstacle is None, minigrad.compile(minigrad.neg)(minigrad.ones(())).item())
"""


def test_numpy_does_the_work_if_llvm_cannot_be_loaded(tmp_path):
    (tmp_path / "llvmlite").mkdir()
    (tmp_path / "llvmlite/__init__.py").touch()
    (tmp_path / "llvmlite/binding.py").write_text("raise OSError('cannot load the library')")
    path = f"import sys; sys.path[:0] = [{str(tmp_path)!r}]"
    assert python(path + EVERY_KIND) == ["False", "-1.0"]


def test_numpy_does_the_work_in_a_32_bit_python():
    pretence = "import numpy.random, sys; sys.maxsize = 2**31 - 1"
    assert python(pretence + EVERY_KIND) == ["False", "-1.0"]


@pytest.mark.parametrize("name", ["product", "fused layer", "optimizer", "loop"])
def test_numpy_does_the_work_if_a_kernel_cannot_be_compiled(name, monkeypatch):
    def refuse(*_):
        tries.append(1)
        raise RuntimeError("LLVM IR parsing error")

    tries = []
    runtime()
    for owner, cache in (program_cache, "_programs"), (loading, "_kernels"):
        monkeypatch.setattr(owner, cache, type(getattr(owner, cache))())
    monkeypatch.setattr(machine, "machine_code", refuse)
    assert_close(WORK[name](X), plainly(name, X))
    first = len(tries)
    WORK[name](X)
    assert 0 < first == len(tries)


def test_machine_code_runs_from_a_zip_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        for path in [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.ll")]:
            archive.write(path, path.relative_to(PACKAGE.parent))
    path = f"import sys; sys.path[:0] = [{str(tmp_path / 'app.zip')!r}]"
    loaded = "print('.zip' in minigrad.__file__, not minigrad.compiler.backend.obstacle())"
    assert python(path + EVERY_KIND + loaded) == ["True", "-1.0", "True", "True"]


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports came with Python 3.15")
@pytest.mark.parametrize("mode", ["normal", "all"])
def test_lazy_imports(mode, tmp_path):
    (tmp_path / "config.py").write_text("DOUBLE = False")
    (tmp_path / "settings.py").write_text("lazy from config import DOUBLE")
    script = """
import math, minigrad, settings
lazy from config import DOUBLE
step = minigrad.compile(lambda x: x * (2 if DOUBLE or settings.DOUBLE else math.gcd(3, 6)))
print(step(minigrad.ones(())).item(), step.call_counts.machine_code)
print(hasattr(minigrad.nn.functional.gelu, "__wrapped__"))
"""
    path = f"import sys; sys.path[:0] = [{str(tmp_path)!r}]"
    said = python(path + script + EVERY_KIND, PYTHON_LAZY_IMPORTS=mode)
    assert said == ["3.0", "1", "True", "True", "-1.0"]
