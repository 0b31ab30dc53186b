"""The losses that would be slow or unstable if they were composed of other ops."""

import numpy as np

from .elementwise import ElementwiseOp
from .op import Op
from .primitives import Array, keep, total
from .shortcuts import clip


def _clamped_log(x: Array) -> Array:
    """`log(x)`, but at least -100, as in PyTorch's binary cross-entropy."""
    return np.maximum(np.log(x), -100)


def _clamped_log1m(x: Array) -> Array:
    """`log(1 - x)`, but at least -100."""
    return np.maximum(np.log1p(-x), -100)


def _smooth_l1(error: Array, *, beta: float) -> Array:
    clipped = clip(error, -beta, beta)
    return clipped / beta * (error - clipped / 2)


# fmt: off
# As three separate ops, this would take a tenth of a small network's training step.
squared_error = Op("squared_error",
                   lambda x, y, *, axes, count: total(np.square(x - y), axes) / count,
                   floats=True,
                   x=lambda g, x, y, count: (x - y) * (g * 2 / count),
                   y=lambda g, x, y, count: (y - x) * (g * 2 / count))

# Minus the sum of the log-probabilities that the mask picks, divided by `count`.
nll = Op("nll",
         lambda x, *, mask, count: total(keep(x, mask), tuple(range(x.ndim))) / -count,
         saves=True,
         x=lambda g, mask, count: keep(g / -count, mask))

smooth_l1 = ElementwiseOp("smooth_l1", _smooth_l1, floats=True,
                          error=lambda g, error, beta: g / beta * clip(error, -beta, beta))

# Composed from logs, this would have an infinite loss and a NaN gradient at 0 and at 1.
binary_cross_entropy = ElementwiseOp("binary_cross_entropy",
                                     lambda p, y: (y - 1) * _clamped_log1m(p) - y * _clamped_log(p),
                                     floats=True,
                                     p=lambda g, p, y: g * (p - y) / np.maximum(p * (1 - p), 1e-12),
                                     y=lambda g, p: g * (_clamped_log1m(p) - _clamped_log(p)))
# fmt: on
