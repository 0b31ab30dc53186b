"""Compiled code on several threads."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from compiled import Training, assert_close, assert_ran, batch
from processors import TARGETS

import minigrad
from minigrad import nn
from minigrad.compiler.cpu import machine, sharing
from minigrad.compiler.runtime.workers import runtime

X, Y = batch(64, 200)
PRELUDE = """
import os, signal, minigrad
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
minigrad.set_num_threads(2)
x = minigrad.ones(200, 200)
square = minigrad.compile(lambda x: x @ x)
assert square(x).sum() == 200**3 and "2 threads" in square.explain()
"""


@pytest.fixture(autouse=True)
def share_among_two(monkeypatch):
    monkeypatch.setattr(minigrad.threads, "count", 2)
    # Even the widest vectors then leave enough work to share.
    monkeypatch.setattr(sharing, "CYCLES_A_THREAD", 1000)


def trained(_=None):
    training = Training(layers=lambda: [nn.Linear(200, 150), nn.ReLU(), nn.Linear(150, 3)])
    return training, minigrad.compile(training.step)


def python(source, **environment):
    command = [sys.executable, "-W", "ignore", "-c", source]
    return subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    )


@pytest.mark.parametrize("target", TARGETS)
def test_any_number_of_threads_gives_the_same_bits(monkeypatch, target):
    monkeypatch.setattr(machine, "host", lambda: TARGETS[target])
    weights = []
    for count in (1, 2, 2, 5):
        monkeypatch.setattr(minigrad.threads, "count", count)
        training, step = trained()
        for _ in range(20):
            step(X, Y)
        assert_ran(step, 20)
        assert (f"{count} threads" in step.explain()) == (count > 1)
        weights.append(training.model[0].weight.numpy(force=True).tobytes())
    assert len(set(weights)) == 1


def test_python_threads_train_side_by_side():
    pairs = [trained() for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        losses = list(pool.map(lambda pair: [pair[1](X, Y).item() for _ in range(100)], pairs))
    assert losses[0] == losses[1] == losses[2]
    for _, step in pairs:
        assert_ran(step, 100)


def test_python_threads_share_one_function():
    compiled = minigrad.compile(lambda x: (x @ x.T).tanh().sum(0))
    inputs = [X / scale for scale in range(5, 60)]
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(compiled, inputs)), [(x @ x.T).tanh().sum(0) for x in inputs])
    assert_ran(compiled, len(inputs))


@pytest.mark.parametrize("bad", [0, -1, 10_000])
def test_a_bad_count_is_refused(bad):
    with pytest.raises(ValueError, match="from 1 to"):
        minigrad.set_num_threads(bad)


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's affinity and /proc")
class TestOnLinux:
    def test_the_default_count(self):
        show = "import minigrad; print(minigrad.get_num_threads())"
        one_core = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
        for source, asked in ((show, "1"), (one_core + show, ""), (one_core + show, "8")):
            assert python(source, OMP_NUM_THREADS=asked).communicate()[0] == "1\n"

    def test_idle_workers_sleep(self):
        trained()[1](X, Y)
        states = runtime().mailboxes[1 : runtime().threads, 0]  # See runtime.ll.
        assert len(states)
        for _ in range(1000):
            if (states == 3).all():
                break
            time.sleep(0.01)
        assert (states == 3).all()

    def test_a_forked_child_carries_on(self):
        forking = "if not os.fork(): print(square(x * 2).sum().item(), flush=True); os._exit(0)"
        process = python(f"{PRELUDE}\n{forking}\nos.wait(); print(square(x).sum().item())")
        assert process.communicate(timeout=100)[0].split() == ["32000000.0", "8000000.0"]

    def test_ctrl_c_gets_through(self):
        loop = (
            "try:\n print(flush=True)\n while True: square(x)\nexcept KeyboardInterrupt: print(1)"
        )
        process = python(PRELUDE + loop)
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=100)[0], process.returncode) == ("1\n", 0)
