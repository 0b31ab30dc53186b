"""Everything that compiles without being asked gives what plain NumPy gives.

To draw more examples of each case than the usual few, set MINIGRAD_EXAMPLES.
"""

import os

import numpy as np
import pytest
from automatic_cases import CASES, PLANS, Draw

import minigrad
from minigrad.api import fusible
from minigrad.compiler import set_stance
from minigrad.compiler.loops.executor import LoopExecutor
from minigrad.compiler.nodes import calling, elementwise, row_loops, updates
from minigrad.compiler.nodes.calling import FusedLayer
from minigrad.compiler.runtime import program_cache
from minigrad.compiler.runtime.executable import Executable
from minigrad.compiler.runtime.products import Multiplier
from minigrad.nn.recurrent import KINDS
from minigrad.ops.backend import Backend
from minigrad.ops.elementwise import ELEMENTWISE_OPS

EXAMPLES = int(os.environ.get("MINIGRAD_EXAMPLES", len(PLANS)))
# Relative to the largest element. In float16 the same NumPy code runs, apart from inner float32.
TOLERANCE = {"float16": 2e-2, "float32": 1e-4, "float64": 1e-10}


def outcome(name, seed, variant, nans, any_number):
    """A case's results, and the gradients of its leaves for a random upstream gradient."""
    draw = Draw(name, seed, variant, any_number, nans)
    minigrad.manual_seed(seed)
    results = CASES[name](draw)
    if results[0].requires_grad:
        upstream = draw.values.normal(size=results[0].shape).astype(draw.dtype)
        results[0].backward(minigrad.from_numpy(upstream))
    found = [*results, *[x.grad for x in draw.leaves], *draw.inputs, minigrad.rand(1)]
    return [x if x is None else x.numpy(force=True) for x in found], draw


def assert_same_as_numpy(name, seed, variant, nans=None):
    """Returns a mask of the part of the first input that was not used, if there is one."""
    with set_stance("force_eager"):
        expected, draw = outcome(name, seed, variant, nans, any_number=False)
    actual, _ = outcome(name, seed, variant, nans, any_number=True)
    tolerance, gradient = TOLERANCE[draw.dtype], draw.inputs[0].grad
    for place, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        where = f"{name}, seed {seed}, variant {variant}, array {place}"
        if wanted is None:
            assert got is None, where
            continue
        largest = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=1))
        np.testing.assert_allclose(got, wanted, 0, tolerance * largest, err_msg=where, strict=True)
    return None if gradient is None or gradient.all() else gradient.numpy() == 0


def watch(monkeypatch, owner, method, tell):
    """Call `tell(instance, result)` after each call of a method."""
    real = getattr(owner, method)

    def watched(self, *args):
        tell(self, result := real(self, *args))
        return result

    monkeypatch.setattr(owner, method, watched)


@pytest.mark.parametrize("name", CASES)
def test_it_gives_what_numpy_gives(name, monkeypatch):
    ran = []
    for owner, method in (Executable, "run"), (LoopExecutor, "run"), (Multiplier, "__call__"):
        watch(monkeypatch, owner, method, lambda code, _: ran.append(code))
    # NumPy would quietly stand in for whatever failed to compile.
    for module in calling, elementwise, program_cache, row_loops, updates:
        monkeypatch.setattr(module, "try_building", lambda make: make())

    for seed in range(EXAMPLES * (5 if name == "product" else 1)):  # Whose sizes need no new code.
        monkeypatch.setattr(minigrad.threads, "count", 1 + seed % 3)
        for variant in range(2):  # A program made for one set of options must not serve another.
            if (unused := assert_same_as_numpy(name, seed, variant)) is not None:
                assert_same_as_numpy(name, seed, variant, nans=unused)
    assert ran


def test_every_fusible_function_and_elementwise_op_has_a_case(monkeypatch):
    reached = set()
    monkeypatch.setattr(program_cache, "_programs", {})
    monkeypatch.setattr(FusedLayer, "_plan_for", lambda layer, *_: reached.add(layer.fusible))
    monkeypatch.setattr(elementwise, "_traced", lambda function, *_: reached.add(function))
    for name in CASES.keys() - KINDS.keys() - set(dir(minigrad.optim)):
        for seed in range(EXAMPLES):
            CASES[name](Draw(name, seed, 0, any_number=False))
    ours = [x for x in fusible.FUSIBLES if x.function.__module__.startswith("minigrad.")]
    assert len(ours) > 10 and [x.function for x in ours if x not in reached] == []
    assert [op for op in ELEMENTWISE_OPS if op.forward.__wrapped__ not in reached] == []


def test_the_backend_takes_no_other_kind_of_work():
    """A new kind needs a case. Each of these has its own."""
    offered = {name for name in vars(Backend) if not name.startswith("_")}
    assert offered == {"is_available", "product", "elementwise", "fused", "recurrence", "update"}
