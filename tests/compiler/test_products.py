"""Large eager products, which one kernel computes at any size."""

from itertools import product

import numpy as np
import pytest
from fences import fenced, needs_fences
from processors import TARGETS, pretending

import minigrad
from minigrad import autograd
from minigrad.compiler import set_stance
from minigrad.compiler.cpu.tile_code import Tiles
from minigrad.compiler.runtime import loading, products
from minigrad.nn import functional as F

# Around the edges of a vector, a tile, a run of terms and a group of panels.
SIZES = [(2, 1, 2), (7, 3, 17), (9, 258, 47), (50, 515, 49), (17, 30, 390), (300, 5, 33)]
LAYOUTS = {
    "rows": lambda x: x,
    "columns": lambda x: x.mT.copy().mT,
    "backwards": lambda x: x[..., ::-1, ::-1].copy()[..., ::-1, ::-1],
    "gaps": lambda x: x.repeat(2, -1)[..., ::2],
}


def whole_numbers(dtype, *shape):
    """Their products are exact, in any order."""
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(dtype)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_size_layout_and_number_of_threads(target, dtype):
    for cores, (m, k, n), stack in product((1, 3), SIZES, [(), (2, 3)]):
        a, b = whole_numbers(dtype, *stack, m, k), whole_numbers(dtype, *stack, k, n)
        bias = whole_numbers(dtype, n)
        with pretending(target, cores):
            for first, second in product(LAYOUTS.values(), repeat=2):
                assert (products.multiply(first(a), second(b), None) == a @ b).all()
            assert (products.multiply(a, b, bias) == a @ b + bias).all()


@needs_fences
@pytest.mark.parametrize("at_end", [False, True])
def test_it_stays_inside_its_arrays(at_end):
    def ones(*shape):
        array = fenced(shape, np.float32, at_end)
        array[...] = 1
        return array

    multiplier = products.Multiplier(np.dtype(np.float32), 2)
    for m, k, n in SIZES:
        for a, b in product([ones(m, k), ones(k, m).T], [ones(k, n), ones(n, k).T]):
            multiplier(a, b, ones(n), out := ones(m, n))
            assert (out == k + 1).all()


def test_a_nan_spoils_its_own_row_and_column_alone():
    a, b = np.ones((13, 300), np.float32), np.ones((300, 21), np.float32)
    a[-1, 0], b[-1, -1] = np.nan, np.inf
    np.testing.assert_array_equal(products.multiply(a, b, None)[:-1, :-1], 300)
    assert np.isnan(products.multiply(a, b, None)[-1]).all()


CALLS = {
    "linear": (F.linear, (7, 19, 90), (101, 90), (101,)),
    "a bias for each row": (F.linear, (133, 90), (101, 90), (133, 1)),
    "matmul": (lambda a, b: a @ b.T, (133, 90), (101, 90)),
    "bmm": (minigrad.bmm, (9, 33, 70), (9, 70, 41)),
    "einsum": (lambda a, b: minigrad.einsum("bik,kjb->jib", a, b), (9, 33, 70), (70, 41, 9)),
}


@pytest.mark.parametrize("name", CALLS)
def test_large_products_and_their_gradients_never_reach_blas(name, monkeypatch):
    function, *shapes = CALLS[name]
    calls, call = [], products.Multiplier.__call__
    monkeypatch.setattr(products.Multiplier, "__call__", lambda *x: calls.append(call(*x)))

    def work():
        inputs = [minigrad.tensor(whole_numbers(float, *x), requires_grad=True) for x in shapes]
        result = function(*inputs)
        first = autograd.grad((result * result).sum(), inputs, create_graph=True)
        return [result, *first, *autograd.grad(first[0].sum(), inputs)]

    with set_stance("force_eager"):
        expected = work()
    assert not calls
    assert all(map(minigrad.equal, work(), expected))
    assert len(calls) == 7


def test_new_sizes_need_no_new_code(monkeypatch):
    minigrad.ones(100, 100) @ minigrad.ones(100, 100)
    monkeypatch.setattr(loading, "load", None)
    for n in range(101, 110):
        assert (minigrad.ones(n, 2 * n) @ minigrad.ones(2 * n, n + 1) == 2 * n).all()


@pytest.mark.parametrize("target", TARGETS)
def test_a_convolution_stores_its_tiles_turned(target, monkeypatch):
    """Its vectors lie along the channels, but the result's memory along the pictures' rows."""
    turned, by_columns = [], Tiles._by_columns
    monkeypatch.setattr(Tiles, "_by_columns", lambda *x: turned.append(by_columns(*x)))
    for channels, filters, side in [(16, 16, 16), (4, 20, 8), (8, 48, 12), (8, 31, 12)]:
        shapes = (2, channels, side, side), (filters, channels, 3, 3), (filters,)
        given = [minigrad.tensor(whole_numbers(np.float32, *shape)) for shape in shapes]
        with set_stance("force_eager"):
            expected = F.conv2d(*given, padding=1).relu()
        with pretending(target, 3):
            actual = minigrad.compile(lambda *x: F.conv2d(*x, padding=1).relu())(*given)
        assert actual.equal(expected)
    assert turned
