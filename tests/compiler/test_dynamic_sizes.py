"""Layers take their sizes and numeric options at run time, so new ones need no new code."""

import math

import numpy as np
import pytest
from fences import fenced, needs_fences
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from processors import pretending

import minigrad
from minigrad import autograd, nn
from minigrad.api import fusible
from minigrad.compiler import set_stance
from minigrad.compiler.nodes import blocks
from minigrad.compiler.nodes.node import LayerNode
from minigrad.compiler.program import sizes
from minigrad.compiler.program.views import View
from minigrad.compiler.runtime import program_cache
from minigrad.compiler.runtime.executable import Executable
from minigrad.nn import functional as F
from minigrad.ops.windows import Window

LSTM, ATTENTION = nn.LSTM(3, 10), nn.MultiheadAttention(8, 2, batch_first=True)


def attend_to_itself(x):
    return ATTENTION(x, x, x, need_weights=False, is_causal=True)[0]


# Each layer, from a batch size, two lengths and a number to a function and its inputs' shapes.
LAYERS = {
    "conv": lambda n, h, w, _: (
        lambda *x: F.conv2d(*x, padding=1), (n, 3, h, w), (10, 3, 3, 3), (10,)
    ),
    "strided": lambda n, h, w, _: (lambda *x: F.conv2d(*x, stride=2), (n, 9, h, w), (2, 9, 2, 2)),
    "depthwise": lambda n, h, w, _: (
        lambda *x: F.conv2d(*x, groups=3), (n, 3, h, w), (3, 1, 2, 2)
    ),
    "transposed": lambda n, h, w, _: (
        lambda *x: F.conv_transpose2d(*x, stride=2, padding=1), (n, 4, h, w), (4, 3, 3, 3)
    ),
    "max_pool": lambda n, h, w, _: (lambda x: F.max_pool2d(x, 2), (n, 3, h, w)),
    "batch_norm": lambda n, h, w, eps: (
        lambda x, *affine: F.batch_norm(x, None, None, *affine, True, eps=eps),
        (n, 3, h, w), (3,), (3,),
    ),
    "layer_norm": lambda n, h, _, eps: (
        lambda x, weight: F.layer_norm(x, 7, weight, eps=eps), (n, h, 7), (7,)
    ),
    "softmax": lambda n, h, w, _: (lambda x: x.softmax(1), (n, h, w)),
    "across rows": lambda n, h, w, _: (lambda x: x.softmax(0), (n, h, w)),
    "mish": lambda n, h, w, _: (F.mish, (n, h, w)),
    "attention": lambda n, h, w, scale: (
        lambda *x: F.scaled_dot_product_attention(*x, scale=scale),
        (n, h, 5), (n, w, 5), (n, w, 3), (h, w),
    ),
    "to itself": lambda n, h, *_: (attend_to_itself, (n, h, 8)),
    "lstm": lambda n, h, *_: (lambda x: LSTM(x)[0], (h + 16, n, 3)),
}  # fmt: skip
# Among them are sizes under a tile or a vector, equal ones, and ones that a weight also has.
CALLS = [
    (5, 11, 19, 0.5),
    (2, 2, 3, 1),
    (3, 3, 3, 0.1),
    (9, 16, 8, 2.0),
    (37, 5, 33, 3),
    (10, 41, 7, 0.7),
]


@pytest.fixture
def compiling_everything(monkeypatch):
    for each in fusible.FUSIBLES:
        monkeypatch.setattr(each, "least", 1)
    monkeypatch.setattr(blocks, "BLOCK", 2**5)


def results(function, *shapes):
    minigrad.manual_seed(0)
    inputs = [minigrad.randn(shape, requires_grad=True) for shape in shapes]
    result = function(*inputs)
    return [result.detach(), *autograd.grad(result, inputs, minigrad.randn_like(result))]


@pytest.mark.parametrize("name", LAYERS)
def test_the_first_call_compiles_the_code_for_all(name, compiling_everything, monkeypatch):
    ran, run = [], Executable.run
    monkeypatch.setattr(Executable, "run", lambda *args: ran.append(1) or run(*args))
    for number, call in enumerate(CALLS):
        with set_stance("force_eager"):
            expected = results(*LAYERS[name](*call))
        for actual, wanted in zip(results(*LAYERS[name](*call)), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, 0, 2e-5 * max(wanted.abs().max(), 1))
        if name != "lstm":
            assert len(ran) == 2 * (number + 1)
            monkeypatch.setattr(Executable, "__init__", None)


@needs_fences
@pytest.mark.parametrize(
    ("name", "target"),
    [("conv", "avx512"), ("max_pool", "avx2"), ("attention", "neon"), ("batch_norm", "generic")],
)
def test_no_kernel_strays_from_its_arrays_and_threads_change_no_bit(
    name, target, compiling_everything, monkeypatch
):
    def between_fences(executable, inputs, outputs):
        arrays = [fenced(x.shape, x.dtype, at_end) for x in [*inputs, *outputs]]
        for array, values in zip(arrays, inputs):
            array[...] = values
        held = run(executable, arrays[: len(inputs)], arrays[len(inputs) :])
        for output, array in zip(outputs, arrays[len(inputs) :]):
            output[...] = array
        return held

    run, found = Executable.run, []
    monkeypatch.setattr(Executable, "run", between_fences)
    monkeypatch.setattr(program_cache, "_programs", {})
    for threads, at_end in (1, False), (3, True):  # noqa: B007 (between_fences reads it)
        with pretending(target, threads):
            found.append([x for call in CALLS for x in results(*LAYERS[name](*call))])
    with set_stance("force_eager"):
        expected = [x for call in CALLS for x in results(*LAYERS[name](*call))]
    for alone, shared, wanted in zip(*found, expected, strict=True):
        assert alone.equal(shared) and alone.allclose(wanted, atol=2e-5 * wanted.abs().max() + 1e-5)


def test_a_recurrent_layer_is_traced_once(monkeypatch):
    results(*LAYERS["lstm"](9, 0))
    programs = len(program_cache._programs)
    monkeypatch.setattr("minigrad.compiler.runtime.loading.load", None)
    for rows in 2, 13, 70:
        outputs, _ = LSTM(minigrad.ones(16, rows, 3, requires_grad=True))
        assert "ScanBackward" in str(outputs.grad_fn.next_functions)
    assert len(program_cache._programs) == programs


@pytest.mark.parametrize("pool", [F.max_pool1d, F.avg_pool1d])
def test_pooling_over_a_whole_length_compiles_nothing(pool, monkeypatch):
    monkeypatch.setattr(program_cache, "_programs", {})
    x = minigrad.randn(30, 40, 50)
    expected = x.amax(2, True) if pool is F.max_pool1d else x.mean(2, True)
    assert pool(x, 50).equal(expected) and not program_cache._programs


def test_a_window_that_no_longer_fits_gets_the_usual_error(compiling_everything):
    weight = minigrad.ones(2, 2, 12, 12)
    assert isinstance(
        F.conv2d(minigrad.ones(2, 2, 13, 14), weight.requires_grad_())._node, LayerNode
    )
    with pytest.raises(RuntimeError, match="window"):
        F.conv2d(minigrad.ones(2, 2, 13, 11), weight)
    with pytest.raises(RuntimeError, match="sizes must be equal"):
        minigrad.ones(4, 5).logaddexp(minigrad.ones(4, 6))


def test_a_margin_may_be_wider_than_the_examples_that_are_traced(compiling_everything):
    layer = (lambda *x: F.conv_transpose2d(*x, padding=5), (2, 3, 20, 30), (3, 2, 3, 3))
    with set_stance("force_eager"):
        expected = results(*layer)
    for actual, wanted in zip(results(*layer), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, 1e-4, 1e-4, strict=True)
    weight = minigrad.ones(layer[2], requires_grad=True)
    assert isinstance(layer[0](minigrad.ones(layer[1]), weight)._node, LayerNode)


def test_a_long_sum_does_not_drift():
    x, weight = minigrad.full((2, 2, 1500, 1000), 0.1), minigrad.ones(8, 2, 2, 2)
    F.conv2d(x, weight.requires_grad_()).sum().backward()
    np.testing.assert_allclose(weight.grad, 0.1 * 2 * 1499 * 999, 1e-5)
    mean = minigrad.zeros(2)
    F.batch_norm(x, mean, minigrad.ones(2), training=True, momentum=1.0)
    np.testing.assert_allclose(mean, 0.1, 1e-6)


VALUES = 7, 12, 30
ARITHMETIC = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b,
    lambda a, b: a // (b * b + 1),
    lambda a, b: a % (b * b + 1),
    lambda a, b: a * (b * b + 2) // (b * b + 2),
    lambda a, b: (4 * a + 2 * b + 1) // 2,
    sizes.largest,
]
EXPRESSIONS = st.recursive(
    st.sampled_from("012") | st.integers(-3, 8),
    lambda parts: st.tuples(st.sampled_from(ARITHMETIC), parts, parts),
    max_leaves=6,
)


@settings(max_examples=100)
@given(EXPRESSIONS)
def test_symbolic_arithmetic_agrees_with_that_of_integers(expression):
    def computed(part, variable):
        if type(part) is tuple:
            return part[0](computed(part[1], variable), computed(part[2], variable))
        return variable(int(part)) if type(part) is str else part

    size = computed(expression, lambda number: sizes.variable(number, 2 + number))
    assert sizes.evaluator([size])(VALUES) == (computed(expression, VALUES.__getitem__),)
    assert sizes.example_of(size) == computed(expression, lambda number: 2 + number)


@given(st.data(), hnp.array_shapes(max_dims=4, max_side=6))
def test_a_view_lies_where_numpy_puts_it(data, shape):
    memory = np.arange(math.prod(shape)).reshape(shape)
    seen, layout, offset = memory, (shape, tuple(x // 8 for x in memory.strides)), 0
    for _ in range(3):
        key = data.draw(hnp.basic_indices(seen.shape, allow_newaxis=True, allow_ellipsis=False))
        views = [
            View("index", (*(key if type(key) is tuple else [key]), ...)),
            View("transpose", data.draw(st.permutations(range(seen.ndim)))),
            View("reshape", data.draw(st.sampled_from([-1, (*seen.shape[:1], -1, 1)]))),
            View("broadcast", (2, *seen.shape)),
            View("windows", Window((1,), (2,), (1,)) if seen.ndim else None),
        ]
        view = data.draw(st.sampled_from(views if seen.ndim else views[:-1]))
        seen, found = view(seen), view.layout(*layout)
        if not seen.size:
            return
        assert (found is not None) == np.may_share_memory(seen, memory)
        if found is None:
            return
        layout, offset = found[:2], offset + found.offset
        places = sum(map(np.multiply, np.indices(found.shape), found.strides)) + offset
        np.testing.assert_array_equal(places, seen)
