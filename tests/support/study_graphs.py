"""Graphs for the tests of minigrad.study."""

import operator

import numpy as np
from hypothesis import strategies as st

import minigrad
from minigrad import autograd, nn

MARKUP = "</script></text><img src=x onerror=\"document.title='ran'\"> & @DATA@ $x$"


def leaf(data, name=None):
    x = minigrad.tensor(data, dtype=minigrad.float64, requires_grad=True)
    x.name = name
    return x


def named(x, name):
    x.name = name
    return x


def diamond():
    """x = 3, h = 2x, k = h ** 2 and loss = k + h, so h's gradient is 13 and x's is 26."""
    x = leaf(3.0, "x")
    h = named(2 * x, "h")
    return named(named(h**2, "k") + h, "loss"), x, h


def network():
    minigrad.manual_seed(0)
    model = nn.Sequential(nn.Linear(6, 8), nn.Sigmoid(), nn.Linear(8, 5), nn.Sigmoid())
    return model, model(minigrad.randn(7, 6)).sum()


def recurrence(turns):
    minigrad.manual_seed(0)
    w = named((0.3 * minigrad.randn(5, 5)).requires_grad_(), "w")
    state = minigrad.ones(2, 5)
    for _ in range(turns):
        state = (state @ w).tanh()
    return state.sum(), w


class SumAndProduct(autograd.Function):
    @staticmethod
    def forward(ctx, a, b):
        ctx.save_for_backward(a, b)
        return a + b, a * b

    @staticmethod
    def backward(ctx, of_sum, of_product):
        a, b = ctx.saved_tensors
        return of_sum + of_product * b, of_sum + of_product * a


def _overwrite(a, b):
    result = a + b
    result *= b
    return result


OPS = [
    operator.add,
    operator.sub,
    operator.mul,
    lambda a, b: a.tanh() * 2,
    lambda a, b: a.sum() + b,
    lambda a, b: a.flatten()[0] * b,
    lambda a, b: a.flatten()[[0, 0]].sum() + a,
    lambda a, b: minigrad.cat([a.flatten(), b.flatten(), a.flatten()]).sin().mean(),
    lambda a, b: operator.sub(*SumAndProduct.apply(a, b)),
    lambda a, b: SumAndProduct.apply(a, a)[1],
    _overwrite,
]


@st.composite
def programs(draw):
    """A loss, and every tensor that was made on the way to it. Values are reused and broadcast."""
    random = np.random.default_rng(draw(st.integers(0, 99)))
    shapes = draw(st.lists(st.sampled_from([(), (), (3,), (2, 3)]), min_size=1, max_size=3))
    made = [leaf(random.uniform(-1, 1, shape)) for shape in shapes]
    for op in draw(st.lists(st.sampled_from(OPS), min_size=1, max_size=6)):
        made.append(op(made[-1], made[draw(st.integers(0, len(made) - 1))]))
    for i, x in enumerate(made):
        x.name = f"t{i}"
    return named(made[-1].sum(), "loss"), made
