"""A compiled 3x3 convolution, by Winograd's method or not, gives what the eager engine gives."""

import random

import pytest
from processors import pretending

import minigrad
from minigrad.compiler import set_stance
from minigrad.compiler.program import convolutions, winograd
from minigrad.nn import functional as F

PADDINGS = [1, 0, 1, "same", 2, (1, 0), "reflect"]


def convolution(padding):
    """A function that gives a convolution's result, and the gradients of its three inputs."""

    def function(x, kernel, bias, g):
        if padding == "reflect":
            y = F.conv2d(F.pad(x, (1, 1, 1, 1), "reflect"), kernel, bias)
        else:
            y = F.conv2d(x, kernel, bias, padding=padding)
        upstream = g[..., : y.shape[2], : y.shape[3]]
        return y.detach(), *minigrad.autograd.grad(y, [x, kernel, bias], upstream)

    return function


def inputs_for(examples, given, made, height, width):
    shapes = (examples, given, height, width), (made, given, 3, 3), (made,)
    leaves = [minigrad.randn(shape, requires_grad=True) for shape in shapes]
    return [*leaves, minigrad.randn(examples, made, height + 2, width + 2)]


def assert_as_accurate_as_eager(function, inputs):
    """By the bound for random programs: at most four times as far from the result in float64."""
    compiled = minigrad.compile(function, fullgraph=True)
    with set_stance("force_eager"):
        eager, exact = function(*inputs), function(*[x.double() for x in inputs])
    for got, plain, wanted in zip(compiled(*inputs), eager, exact, strict=True):
        one_rounding = 2**-23 * wanted.abs().max()
        assert got.shape == wanted.shape
        assert (got - wanted).abs().max() <= 4 * max((plain - wanted).abs().max(), one_rounding)
    return compiled.explain()


@pytest.mark.parametrize("seed", range(2 * len(PADDINGS)))
def test_drawn_sizes(seed, monkeypatch):
    draw = random.Random(seed)
    minigrad.manual_seed(seed)
    monkeypatch.setattr(winograd, "MIN_TILES", 4)
    monkeypatch.setattr(winograd, "MIN_CHANNELS", 2 if seed < 10 else 99)
    monkeypatch.setattr(convolutions, "MIN_CHANNELS", 2)
    channels, sides = draw.choices(range(2, 20), k=2), draw.choices(range(7, 15), k=2)
    inputs = inputs_for(draw.choice([1, 4, 5, 6, 12]), *channels, *sides)
    with pretending(draw.choice(["avx512", "avx2", "neon"]), 1 + seed % 3):
        notes = assert_as_accurate_as_eager(convolution(PADDINGS[seed % len(PADDINGS)]), inputs)
    assert (", 4, 4, " in notes) == (seed < 10)


def test_wide_layers_take_winograds_method_by_default():
    minigrad.manual_seed(0)
    notes = assert_as_accurate_as_eager(convolution(1), inputs_for(6, 40, 24, 13, 14))
    products = [line for line in notes.splitlines() if "product" in line]
    assert len(products) == 3 and all(", 4, 4, " in line for line in products)


def returning_its_padding(x, kernel):
    """Its second result is the very value from which the tiles are cut."""
    wider = minigrad.zeros(*x.shape[:2], 12, 12)
    wider[..., :11, :11] = x
    return F.conv2d(x, kernel), wider


def second_derivative(x, kernel):
    loss = F.conv2d(x, kernel, padding=1).square().sum()
    (slope,) = minigrad.autograd.grad(loss, x, create_graph=True)
    return minigrad.autograd.grad(slope.square().sum(), [x, kernel])


def in_a_loop(x, kernel):
    step = lambda h, _: (F.conv2d(h, kernel, padding=1) / 12, None)  # noqa: E731
    return minigrad.autograd.grad(minigrad.scan(step, x, length=4)[0].square().sum(), [x, kernel])


def with_constants(x, kernel):
    return F.conv2d(x, minigrad.ones_like(kernel)), F.conv2d(minigrad.ones_like(x), kernel)


@pytest.mark.parametrize(
    "function", [returning_its_padding, second_derivative, in_a_loop, with_constants]
)
def test_among_other_ops(function):
    minigrad.manual_seed(0)
    x, kernel, *_ = inputs_for(4, 16, 16, 11, 11)
    assert_as_accurate_as_eager(function, [x, kernel])


def test_a_nan_reaches_only_the_windows_that_hold_it():
    x, kernel = minigrad.randn(4, 16, 8, 8), minigrad.randn(16, 16, 3, 3)
    x[1, 3, 4, 5] = x[2, 0, 0, 7] = float("nan")
    with set_stance("force_eager"):
        expected = F.conv2d(x, kernel, padding=1)
    compiled = minigrad.compile(lambda x: F.conv2d(x, kernel, padding=1))
    assert compiled(x).isnan().equal(expected.isnan()) and ", 4, 4, " in compiled.explain()
