"""The generated code: its accuracy, its bounds, and the processors that it runs on."""

import gc
import weakref
from functools import partial

import numpy as np
import pytest
from compiled import assert_compiles, assert_ran, assert_trains_alike, batch, with_gradients
from fences import fenced, needs_fences
from processors import AARCH64, AVX512, GENERIC, HOST, TARGETS, shaped_like

import minigrad
from minigrad import nn, optim
from minigrad.compiler.capture import replay, results
from minigrad.compiler.cpu import machine, sparse
from minigrad.compiler.runtime import executable, loading
from minigrad.compiler.runtime import workers as runtime


@pytest.fixture(autouse=True)
def skip_zeros_in_small_products_too(monkeypatch):
    monkeypatch.setattr(sparse, "MIN_WORK", 1_000_000)


def layers():
    return [
        *[nn.Conv2d(2, 5, 3), nn.GELU(), nn.MaxPool2d(2), nn.Flatten()],
        *[nn.Linear(45, 37), nn.Tanh(), nn.Linear(37, 3)],
    ]


def exercise():
    images = batch(7, 2, 8, 9)
    assert_trains_alike(lambda training: training.run(*images), layers=layers)
    x, weight = batch(67, 261)[0], batch(71, 261)[0]
    compiled = assert_compiles(with_gradients(lambda x, w: x @ w.T), x * (x > 1), weight)
    assert "skipping zeros" in compiled.explain()


@pytest.mark.parametrize("target", TARGETS)
def test_other_processors(monkeypatch, target):
    monkeypatch.setattr(machine, "host", lambda: TARGETS[target])
    exercise()


@pytest.mark.parametrize(("target", "instruction"), [(AARCH64, "fmla"), (AVX512, "zmm")])
def test_code_builds_for(monkeypatch, target, instruction):
    bodies, load = set(), loading.load_kernels
    monkeypatch.setattr(machine, "host", lambda: shaped_like(target))
    monkeypatch.setattr(
        loading, "load_kernels", lambda new, on: bodies.update(new) or load(new, on)
    )
    exercise()
    module = machine.module_of(sorted(bodies), target)
    assert instruction in machine.machine_code(module, target, readable=True)
    assert machine.machine_code(runtime.source(), target)


def test_code_that_falls_out_of_the_cache_is_freed(monkeypatch):
    monkeypatch.setattr(loading, "MAX_KERNELS", 0)
    monkeypatch.setattr(loading, "_kernels", type(loading._kernels)())
    x, engines, load = batch(3, 5)[0], [], loading.load

    def noted(*args):
        functions = load(*args)
        engines.append(weakref.ref(functions[0].owner))
        return functions

    runtime.runtime()
    monkeypatch.setattr(loading, "load", noted)
    for _ in range(3):
        cycle = [assert_compiles(lambda x: x.exp() * 3, x)]
        cycle.append(cycle)
    del cycle
    gc.collect()
    assert [engine() for engine in engines] == [None] * 3


@needs_fences
@pytest.mark.parametrize("at_end", [False, True])
def test_odd_sizes_stay_inside_their_arrays(monkeypatch, at_end):
    fenced_array, allocate = partial(fenced, at_end=at_end), executable.Executable._allocate

    def allocate_apart(self, *args):
        allocate(self, *args)
        self.memory |= {x: fenced_array(self.memory[x].size, x.dtype) for x in self.arena.offsets}

    def moved(tensor):
        array = fenced_array(tensor.shape, tensor.dtype)
        array[...] = tensor.numpy(force=True)
        tensor._array = array
        return tensor

    # Each intermediate gets fences of its own, and so do the scratch memory and the results.
    monkeypatch.setattr(executable.Executable, "_allocate", allocate_apart)
    monkeypatch.setattr(results, "aligned_zeros", fenced_array)
    monkeypatch.setattr(replay, "empty", fenced_array)

    def script(training):
        list(map(moved, training.model.parameters()))
        return training.run(*map(moved, batch(7, 2, 8, 9)))

    assert_trains_alike(script, layers=layers, optimizer=optim.RMSprop, tolerance=1e-3)
    for rows, terms, columns in [(1, 7, 3), (3, 1, 9), (13, 31, 17), (67, 261, 71)]:
        x, weight = batch(rows, terms)[0], batch(columns, terms)[0]
        inputs = map(moved, (x * (x > 1), weight, minigrad.tensor([0, -1, 0])))
        assert_compiles(with_gradients(lambda x, w, i: (x @ w.T)[i].sigmoid()), *inputs)


def spread_over_all(dtype):
    """Numbers of every magnitude, many of the usual ones, and the special values."""
    random, info = np.random.default_rng(0), np.finfo(dtype)
    bits = np.frombuffer(random.bytes(200_000 * info.bits // 8), dtype)
    usual = [random.uniform(-reach, reach, 50_000) for reach in (1, 2, 20, 110, 760)]
    usual.append(np.pi / 2 * random.integers(-(10**6), 10**6, 50_000))  # Waves cross zero here.
    special = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, info.max, info.min, info.smallest_subnormal]
    return np.concatenate([bits[np.isfinite(bits)], *usual, special]).astype(dtype)


@pytest.mark.parametrize("target", [HOST, GENERIC], ids=["host", "generic"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["exp", "log", "tanh", "expm1", "log1p", "erf", "sin", "cos"])
def test_functions_are_within_a_few_ulp(monkeypatch, name, dtype, target):
    from scipy.special import erf

    monkeypatch.setattr(machine, "host", lambda: target)
    x = spread_over_all(dtype)
    compiled = minigrad.compile(getattr(minigrad, name))
    got = compiled(minigrad.tensor(x)).numpy()
    assert_ran(compiled)
    with np.errstate(all="ignore"):
        exact = (
            erf(x.astype(float)) if name == "erf" else getattr(np, name)(x.astype(np.longdouble))
        )
        rounded = exact.astype(dtype)
    finite = np.isfinite(rounded)
    np.testing.assert_equal(got[~finite], rounded[~finite])
    size = np.minimum(np.abs(rounded[finite]), np.finfo(dtype).max / 2)
    assert (np.abs(got[finite] - exact[finite]) / np.spacing(size)).max() <= 4


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_padding_of_a_quotient_stays_out_of_a_sum(monkeypatch, dtype, target):
    monkeypatch.setattr(machine, "host", lambda: TARGETS[target])
    pairs = [minigrad.rand(2, 3, length, dtype=dtype) + 1 for length in (3, 5, 10, 19, 70)]
    assert_compiles(lambda pairs: [(a / b).sum(1) for a, b in pairs], pairs)


@pytest.mark.parametrize("exponent", [-4, -1, -0.5, 0, 0.5, 2, 3])
def test_powers_of_special_numbers(exponent):
    x = minigrad.tensor([np.nan, -np.inf, -2, -0.0, 0, 2, np.inf])
    assert_compiles(lambda x: x**exponent, x)


def test_nan_and_infinity_pass_through():
    x = minigrad.tensor([[np.nan, 1, -np.inf], [0, np.inf, 2], [3, 2, np.nan]])

    def function(x):
        pairs = minigrad.maximum(x, x.T), minigrad.minimum(x, x.T)
        return pairs, x.relu(), x.sigmoid(), x.sign(), x.max(0), x.amin(1), x.argmin(1), x @ x

    assert_compiles(function, x)


@pytest.mark.skipif(not HOST.triple.startswith("x86"), reason="only x86 is slow on denormals")
def test_state_decays_to_zero_and_other_results_keep_their_denormals():
    average = minigrad.full((40,), 1e-30)

    @minigrad.compile
    def decay(x):
        average.mul_(0.75)
        return x * 0.75

    x = minigrad.full((40,), 1e-30)
    for _ in range(70):
        x = decay(x)
    assert not average.any()
    assert 0 < x.min() < np.finfo(np.float32).smallest_normal
    assert np.float32(1e-38) / 100 > 0  # The processor's mode is as it was.


def test_a_logarithm_sees_denormals_even_if_it_only_leads_to_state():
    kept = minigrad.zeros(40)
    minigrad.compile(lambda x: kept.copy_(x.exp().log()))(minigrad.full((40,), -90.0))
    np.testing.assert_allclose(kept, -90, rtol=1e-4)


def test_a_users_own_function_compiles():
    class Cube(minigrad.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, g):
            return 3 * g * ctx.saved_tensors[0] ** 2

    compiled = assert_compiles(with_gradients(Cube.apply), minigrad.randn(7, 3))
    assert "NumPy: random" in compiled.explain() and compiled.explain().count("NumPy") == 1
