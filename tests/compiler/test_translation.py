"""What NumPy's calls become in a program, and what that costs."""

import cProfile
import math
import pstats
import re

import numpy as np
import pytest
from compiled import Training, assert_close, assert_compiles, assert_ran, batch, with_gradients

import minigrad
from minigrad import CompileError, nn, optim
from minigrad.autograd import Op, apply
from minigrad.compiler.cpu.formulas import FORMULAS
from minigrad.compiler.program.values import ARITHMETIC
from minigrad.compiler.runtime import executable
from minigrad.nn import functional as F
from minigrad.ops.primitive_table import PRIMITIVES

UFUNCS = [function for function in PRIMITIVES if isinstance(function, np.ufunc)]


def test_each_op_of_a_program_has_a_formula():
    assert set(FORMULAS) == set(ARITHMETIC)


def test_the_tracer_takes_each_ufunc_of_the_dialect():
    calls = [(ufunc, ufunc.nin, "f" in "".join(ufunc.types)) for ufunc in UFUNCS]

    def each(floats, integers):
        return [ufunc(*(floats if real else integers)[:count]) for ufunc, count, real in calls]

    assert_compiles(each, minigrad.rand(2, 5, 5).unbind(), minigrad.randint(9, (2, 5)).unbind())


def test_a_new_op_needs_no_entry_in_the_tracer():
    root = Op("cbrt", lambda x: np.cbrt(x), x=lambda g, out: g / (3 * out * out))
    compiled = assert_compiles(with_gradients(lambda x: apply(root, x)), minigrad.rand(7) + 1)
    assert "NumPy: cbrt" in compiled.explain()


def test_equal_products_cancel_exactly():
    x = minigrad.rand(37)
    compiled = minigrad.compile(lambda a, b: (a * a - b * b).sqrt())
    assert not compiled(x, x.clone()).any()
    assert_ran(compiled)


def test_half_floats_have_gradients_through_slices_and_indices():
    picks = minigrad.tensor([2, 0, 2])
    function = with_gradients(lambda x: x[1:] * x[:-1] + x[picks])
    assert_compiles(function, minigrad.rand(4, 3).half())


@pytest.mark.parametrize("dtype", [minigrad.uint8, minigrad.int8])
def test_bounds_that_the_dtype_cannot_hold(dtype):
    x = minigrad.tensor([0, 1, 100], dtype=dtype)
    assert_compiles(lambda x: [x.clamp(-1, 1), x.clamp(-300, 300), x < 300, x == -200], x)
    assert x.clamp(-300, 300).tolist() == [0, 1, 100]
    with pytest.raises(OverflowError, match="300"):
        x.clamp(min=300)


# Masks.


def test_constant_masks_compile():
    listed, array = [True, False, True, True], np.eye(4, dtype=bool)

    def function(x):
        built = minigrad.zeros(4, dtype=minigrad.bool)
        built[1::2] = True
        lower = minigrad.ones(4, 4).tril().bool()
        parts = x[listed], x[array], x[:, built], x[lower], x.masked_select(~lower)
        return minigrad.cat([part.flatten() for part in parts])

    assert_compiles(with_gradients(function), minigrad.randn(4, 4))


@pytest.mark.parametrize("given", [False, True])
def test_a_mask_may_change_between_calls(given):
    x, labels = minigrad.randn(5, 3), minigrad.tensor([1, 0, 1, 2, 2])
    compiled = minigrad.compile(lambda x, mask: x[labels == 1 if mask is None else mask] * 2)
    for place, label in [(0, 1), (3, 1), (0, 0), (0, 0)]:
        labels[place] = label
        assert_close(compiled(x, labels == 1 if given else None), x[labels == 1] * 2)
    assert_ran(compiled, 4)


@pytest.mark.parametrize("mask", [lambda x: x > 0, lambda x: minigrad.rand(5) > 0.5])
def test_a_mask_made_from_data_or_draws_is_refused(mask):
    with pytest.raises(CompileError, match="boolean mask"):
        minigrad.compile(lambda x: x[mask(x)])(minigrad.randn(5))


# Writes.


def elements_touched(compiled):
    """By all the loops of a program, and by what it leaves to NumPy."""
    shapes = re.findall(r"^(?:loop over |NumPy: .*)\[([\d, ]*)\]", compiled.explain(), re.M)
    return sum(math.prod(map(int, re.findall(r"\d+", shape))) for shape in shapes)


def recurrence(out, x, t):
    out[t] = out[t - 1] * 0.9 + x


def picked(out, x, t):
    rows = minigrad.tensor([t]) + (x[:1] > 100)
    out[rows] = out[rows - 1] + x


def squares(out, x, t):
    out[t] = (out[t - 1].clone() * x).tanh()


@pytest.mark.parametrize("fill", [recurrence, squares, picked])
@pytest.mark.parametrize("gradients", [False, True])
def test_filling_a_row_costs_a_row(fill, gradients):
    def cost(rows):
        def function(x):
            out = minigrad.ones(rows, 8)
            for t in range(1, rows):
                fill(out, x, t)
            return out

        function = with_gradients(function) if gradients else function
        return elements_touched(assert_compiles(function, minigrad.randn(8)))

    assert cost(24) < 5 * cost(6)  # It fills 23 rows against 5.


def test_a_write_into_a_kept_tensor_costs_the_part():
    def remember(x, place):
        before = ring[0].clone()
        ring[0] += x
        ring[place] = x * before
        return before

    ends = []
    for function in (remember, compiled := minigrad.compile(remember)):
        ring = minigrad.ones(1000, 8)
        ends.append([function(batch(8)[0], minigrad.tensor([n])) for n in (3, 0, -1)] + [ring])
    assert_close(*ends)
    assert_ran(compiled, 3)
    assert elements_touched(compiled) < 100


@pytest.mark.filterwarnings("ignore:.*eager")
def test_a_bad_index_leaves_a_kept_tensor_as_eager_would():
    table = minigrad.zeros(5, 2)
    compiled = minigrad.compile(lambda rows: table.__setitem__(rows, 1.0))
    compiled(minigrad.tensor([0, -1]))
    with pytest.raises(IndexError):
        compiled(minigrad.tensor([1, 5]))
    assert table[:, 0].tolist() == [1, 0, 0, 0, 1]


@pytest.mark.parametrize("width", [1, 19, 64])
def test_the_gradient_of_an_embedding_is_added_into_its_rows(width):
    table, words = minigrad.randn(500, width), minigrad.randint(9, (6, 7))

    def gradient(table, words):
        table = table.detach().requires_grad_()
        return minigrad.autograd.grad(F.embedding(words, table).tanh().sum(), [table])

    compiled = assert_compiles(gradient, table, words)
    assert "NumPy" not in compiled.explain()
    assert compiled.explain().count("loop over [500") == 1  # The zeros.


def test_views_of_views_without_end():
    def shrink(x, copying):
        for _ in range(1100):
            x = x[1:].clone() if copying else x[1:]
        return x * 2

    x = minigrad.randn(1103)
    assert_compiles(shrink, x, True)
    with pytest.warns(minigrad.EagerWarning, match="view of a view"):
        assert_close(minigrad.compile(shrink)(x, False), x[-3:] * 2)


def test_a_softmax_takes_one_exponential():
    x = minigrad.randn(5, 19).masked_fill(minigrad.rand(5, 19) > 0.7, -math.inf)
    compiled = assert_compiles(with_gradients(lambda x: x.softmax(1)), x)
    assert compiled.explain().count("exp") == 1


def test_fusing_takes_work_in_proportion_to_the_layers(monkeypatch):
    def calls(depth):
        profile, fuse = cProfile.Profile(), executable.fuse
        with monkeypatch.context() as patch:
            patch.setattr(executable, "fuse", lambda program: profile.runcall(fuse, program))
            layers = [layer for _ in range(depth) for layer in (nn.Linear(5, 5), nn.Tanh())]
            Training(optim.Adam, lambda: layers, compiled=True).run(*batch())
        return pstats.Stats(profile).total_calls

    assert calls(24) < 4.6 * calls(6)


def test_composed_functions_at_the_ends_of_their_range():
    def function(x, a, b):
        return x.sinh(), x.cosh(), a.fmod(b)

    a, b = (minigrad.tensor(x, dtype=minigrad.int8) for x in ([-128, -128, 7], [93, -93, -128]))
    assert_compiles(function, minigrad.tensor([89.0, -89.0]), a, b)


def test_overlapping_windows_of_booleans_do_not_cancel():
    fold = minigrad.nn.Fold((1, 4), (1, 2))
    assert_compiles(fold, minigrad.ones(1, 2, 3, dtype=minigrad.bool))


@pytest.mark.parametrize("name", ["sinh", "cosh"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_hyperbolic_function_is_finite_up_to_the_largest_number(name, dtype):
    x = (np.linspace(-1, 1, 41) * (np.log(float(np.finfo(dtype).max)) + 0.6)).astype(dtype)
    compiled = minigrad.compile(lambda x: getattr(x, name)(), fullgraph=True)
    expected = getattr(np, name)(x)
    np.testing.assert_allclose(compiled(minigrad.tensor(x)), expected, 8 * np.finfo(dtype).eps)
