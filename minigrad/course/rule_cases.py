"""What each of the twenty rules is tried on, the smallest case first, and its usual mistakes."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .values import Array


class Case(NamedTuple):
    """The arguments of an op. Its `inputs` have gradients, and its `settings` have none."""

    inputs: Sequence[Any]
    settings: Sequence[Any] = ()
    cause: str = ""  # What it means if a rule is right on the earlier cases and wrong on this.
    at_kink: bool = False  # Whether the op has a corner here, and so many right gradients.


class Exercise(NamedTuple):
    """The cases of one rule, and known wrong rules by the misconception that each comes from."""

    cases: Sequence[Case]
    wrong_rules: dict[str, Callable[..., Any]] = {}


def numbers(*shape: int) -> Array:
    """Short numbers in no order. No two are equal and none is 0, so they avoid all kinks."""
    count = math.prod(shape)
    order = np.random.RandomState(count).permutation(count) - count // 2
    return np.where(order < 0, order, order + 1).reshape(shape) / (2 if count < 20 else 10)


def _plain(*shapes: tuple[int, ...], settings: Sequence[Any] = ()) -> list[Case]:
    return [Case([numbers(*shape)], settings) for shape in shapes]


def _along_axes() -> list[Case]:
    put_back = (
        "`g` lacks the axis that the op removed. Put it back in its own place, as "
        "`np.expand_dims(g, axis)` does, or broadcasting will line `g` up with the wrong axes."
    )
    negative = "A negative axis counts from the end: -1 is the last."
    return [
        Case([numbers(3)], [0]),
        Case([numbers(2, 2)], [0]),
        Case([numbers(2, 2)], [1], put_back),
        Case([numbers(2, 3)], [0]),
        Case([numbers(2, 3)], [1]),
        Case([numbers(2, 3, 2)], [1]),
        Case([numbers(2, 3)], [-1], negative),
        Case([numbers(2, 1, 3)], [-3], negative),
    ]


def _along(axis: int, x: Array, g: Array) -> Any:
    return np.expand_dims(g, axis) * np.ones_like(x)


def _spread(x: Array, axis: int, eps: float) -> Any:
    return np.sqrt(x.var(axis=axis, keepdims=True) + eps)


TIE = "When several elements tie for the largest, `g` goes to one of them or is divided among them."
OVERFLOW = "`np.exp` overflows above 709. Subtract something first, as the forward function does."
EACH_ROW = "Each row is by itself. Sum along axis 1 only, with `keepdims=True`."
STATISTICS = (
    "The rule treats the mean and the variance as constants. They are computed from `x`, so each "
    "is one more path from `x` to the result."
)
EPS = "`eps` is under the square root in the rule, just as in the forward function."
BOTH_PATHS = "`x` reaches the result directly, through the mean, and through the variance."
LARGE = np.array([[1000.0, 999.0]])
ROWS = [Case([numbers(1, 2)]), Case([numbers(1, 3)]), Case([numbers(3, 3)], (), EACH_ROW)]
PICTURES = [
    ((1, 1, 1), (1, 1, 1, 1), ""),
    ((1, 1, 2), (1, 1, 1, 2), "The gradient of a window is `g` times the kernel, not flipped."),
    ((1, 1, 3), (1, 1, 1, 2), "Windows overlap, and all use the same kernel: add, with `+=`."),
    ((1, 3, 3), (1, 1, 2, 2), ""),
    ((2, 1, 2), (1, 2, 1, 1), "Each channel of `x` meets its own channel of each kernel."),
    ((1, 1, 2), (2, 1, 1, 1), "Every filter reads `x`, so their gradients for it add up."),
    ((2, 4, 5), (3, 2, 2, 3), ""),
]

EXERCISES = {
    "log": Exercise(
        [Case([[2.0]]), Case([abs(numbers(2, 3))])],
        {"The derivative of `log(x)` is `1 / x`, not `1 / out`.": lambda g, out, x: g / out},
    ),
    "power": Exercise(
        [
            *(Case([[3.0]], [n]) for n in (2, 3, 1)),
            Case([numbers(2, 3)], [4]),
            Case([[0.0]], [2], "Dividing by `x` fails at 0. Lower the exponent instead."),
        ],
        {"The exponent goes down by one.": lambda g, out, x, n: g * n * out},
    ),
    "divide": Exercise([Case([[3.0], [2.0]]), Case([numbers(2, 3), numbers(3, 2).T])]),
    "relu": Exercise(
        [
            Case([[3.0, -2.0]]),
            Case([numbers(2, 3)]),
            Case([[0.0]], (), "At 0, any slope from 0 to 1 will do.", at_kink=True),
        ],
        {
            "What decides is the sign of `x`, not that of `g`.": lambda g, out, x: g * (g > 0),
            "The slope is 1 where `x` is positive, and not `x`.": lambda g, out, x: g * out,
            "Where `x` is negative, `out` is 0 and no gradient passes.": lambda g, out, x: g,
        },
    ),
    "sum": Exercise(_along_axes()),
    "mean": Exercise(
        _along_axes(),
        {
            "This is the rule of a sum. In a mean of n elements, each counts for 1 / n.": (
                lambda g, out, x, axis: _along(axis, x, g)
            ),
            "Divide by the length of the axis, not by the size of all of `x`.": (
                lambda g, out, x, axis: _along(axis, x, g) / x.size
            ),
        },
    ),
    "max": Exercise(
        [*_along_axes(), Case([[2.0, 2.0]], [0], TIE, at_kink=True)],
        {
            "Only the largest element has any effect on the result.": (
                lambda g, out, x, axis: _along(axis, x, g)
            )
        },
    ),
    "cumsum": Exercise(
        [case._replace(cause="") for case in _along_axes()],
        {
            "An element counts in its own sum and in all later ones, so sum `g` from the end.": (
                lambda g, out, x, axis: np.cumsum(g, axis)
            )
        },
    ),
    "reshape": Exercise(
        [
            Case([numbers(2)], [(2, 1)]),
            Case([numbers(2, 3)], [(3, 2)]),
            Case([numbers(2, 3)], [-1]),
        ],
        {"A reshape keeps the elements' order, and a transpose does not.": lambda g, *_: g.T},
    ),
    "transpose": Exercise(
        [
            Case([numbers(2, 2)], [(1, 0)]),
            Case([numbers(2, 3)], [(0, 1)]),
            Case([numbers(2, 2, 2)], [(1, 2, 0)]),
            Case([numbers(2, 3, 1, 2)], [(2, 0, 3, 1)]),
        ],
        {
            "The same `axes` again undo only a swap. Use the inverse order, `np.argsort(axes)`.": (
                lambda g, out, x, axes: g.transpose(axes)
            ),
            "A reshape keeps the elements' order, and a transpose does not.": (
                lambda g, out, x, axes: g.reshape(x.shape)
            ),
        },
    ),
    "index": Exercise(
        [
            Case([numbers(2)], [np.array([1])]),
            Case([numbers(3, 2)], [np.array([2, 0])]),
            Case(
                [numbers(2)],
                [np.array([1, 1])],
                "A row that is picked twice gets both gradients. `gradient[rows] += g` adds only "
                "once to such a row: use a loop, or `np.add.at`.",
            ),
            Case([numbers(3, 2)], [np.array([0, -1, 2, 0])]),
        ]
    ),
    "concatenate": Exercise(
        [
            Case([[3.0], [2.0]], [0]),
            Case([[3.0], [2.0, 1.0]], [0], "`a` and `b` need not be of the same length."),
            Case([numbers(2, 1), numbers(2, 2)], [1], "Cut `g` along `axis`."),
            Case([numbers(2, 2), numbers(1, 2)], [0]),
            Case([numbers(2, 1, 2), numbers(2, 1, 3)], [-1]),
        ]
    ),
    "batched_matmul": Exercise(
        [
            Case([numbers(1, 2, 2), numbers(2, 2).T], (), "Transpose only the last two axes."),
            Case([numbers(2, 1, 2), numbers(2, 1)], (), "Sum the gradient of `b` over the batch."),
            Case([numbers(2, 3, 4), numbers(4, 2)]),
        ]
    ),
    "softmax": Exercise(
        [*ROWS, *_plain((2, 4))],
        {
            "This is the sigmoid's rule. In a softmax, raising one input also lowers all of the "
            "other outputs.": lambda g, out, x: g * out * (1 - out)
        },
    ),
    "logsumexp": Exercise([*ROWS, *_plain((2, 4)), Case([LARGE], (), OVERFLOW)]),
    "cross_entropy": Exercise(
        [
            Case([numbers(1, 2)], [np.array([1])]),
            Case([numbers(2, 2)], [np.array([1, 0])], "The loss is a mean over the rows."),
            Case([numbers(4, 3)], [np.array([2, 0, 2, 1])]),
            Case([LARGE], [np.array([0])], OVERFLOW),
        ]
    ),
    "layer_norm": Exercise(
        [
            Case([numbers(1, 3)], [1e-5], BOTH_PATHS),
            Case([numbers(3, 3)], [1e-5], EACH_ROW),
            Case([numbers(2, 4)], [0.5], EPS),
        ],
        {STATISTICS: lambda g, out, x, eps: g / _spread(x, 1, eps)},
    ),
    "batch_norm": Exercise(
        [
            Case([numbers(3, 1), [2.0], [0.5]], [1e-5], BOTH_PATHS),
            Case([numbers(3, 3), numbers(3), -numbers(3)], [1e-5], "Each column is by itself."),
            Case([numbers(4, 2), numbers(2), [1.0, 3.0]], [0.5], EPS),
        ],
        {STATISTICS: lambda g, out, x, weight, bias, eps: g * weight / _spread(x, 0, eps)},
    ),
    "max_pool": Exercise(
        [*_plain((2, 2), (2, 4), (4, 6)), Case([[[2.0, 2.0], [1.0, 0.0]]], (), TIE, at_kink=True)]
    ),
    "conv2d": Exercise(
        [Case([numbers(*x), 1 + numbers(*kernels)], (), cause) for x, kernels, cause in PICTURES]
    ),
}
