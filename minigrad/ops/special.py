"""Rarer ops that work element by element. Composed of other ops, each would be slow."""

import math

import numpy as np

from . import composed, primitives
from .elementwise import ElementwiseOp
from .op import Op
from .primitives import Array, keep
from .shortcuts import all_finite, select


def _safe_for_log(x: Array, y: Array) -> Array:
    """`y`, or 1 where `x * log(y)` must be 0 although the logarithm is no number."""
    return select((x == 0) & ((y <= 0) | (y == math.inf)), 1, y)


def _nan_to_num(x: Array, *, nan: float, posinf: float, neginf: float) -> Array:
    if all_finite(x):
        return x.copy()
    return select(x != x, nan, select(x == math.inf, posinf, select(x == -math.inf, neginf, x)))


# fmt: off
rsqrt = Op("rsqrt", lambda x: 1 / np.sqrt(x), floats=True,
           x=lambda g, out: g * (-0.5 * out * out * out))

exp2 = Op("exp2", lambda x: composed.exp2(x), floats=True,
          x=lambda g, out: g * out * math.log(2))

tan = ElementwiseOp("tan", lambda x: composed.tan(x), floats=True,
                    x=lambda g, out: g * (1 + out * out))

sinh = ElementwiseOp("sinh", lambda x: composed.sinh(x), floats=True,
                     x=lambda g, x: g * composed.cosh(x))

cosh = ElementwiseOp("cosh", lambda x: composed.cosh(x), floats=True,
                     x=lambda g, x: g * composed.sinh(x))

asinh = ElementwiseOp("asinh", lambda x: composed.asinh(x), floats=True,
                      x=lambda g, x: g / composed.hypot(x, x.dtype.type(1)))

acosh = ElementwiseOp("acosh", lambda x: composed.acosh(x), floats=True,
                      x=lambda g, x: g / (np.sqrt(x - 1) * np.sqrt(x + 1)))

atanh = ElementwiseOp("atanh", lambda x: composed.atanh(x), floats=True,
                      x=lambda g, x: g / ((1 - x) * (1 + x)))

erfinv = Op("erfinv", lambda x: primitives.erfinv(x), floats=True,
            x=lambda g, out: g * np.exp(out * out) * (math.sqrt(math.pi) / 2))

hypot = ElementwiseOp("hypot", lambda a, b: composed.hypot(a, b), floats=True,
                      a=lambda g, a, out: g * (a / out),
                      b=lambda g, b, out: g * (b / out))

logaddexp = ElementwiseOp("logaddexp", lambda a, b: composed.logaddexp(a, b), floats=True,
                          a=lambda g, a, b: g * composed.sigmoid(composed.gap(a, b)),
                          b=lambda g, a, b: g * composed.sigmoid(composed.gap(b, a)))

xlogy = Op("xlogy", lambda x, y: x * np.log(_safe_for_log(x, y)), floats=True,
           x=lambda g, x, y: g * np.log(_safe_for_log(x, y)),
           y=lambda g, x, y: g * x / _safe_for_log(x, y))

fmod = Op("fmod", lambda a, b: composed.fmod(a, b),
          a=lambda g: g,
          b=lambda g, a, b: -g * np.sign(a / b) * (abs(a) // abs(b)))

frac = Op("frac", lambda x: x - composed.trunc(x),
          x=lambda g: g)

ceil = Op("ceil", lambda x: composed.ceil(x),
          x=lambda g: keep(g, False))

trunc = Op("trunc", lambda x: composed.trunc(x),
           x=lambda g: keep(g, False))

nan_to_num = Op("nan_to_num", _nan_to_num,
                x=lambda g, x: keep(g, abs(x) < math.inf))

# Unlike `maximum` and `minimum`, these give `x` the whole gradient in a tie.
clamp_min = Op("clamp_min", lambda x, low: np.maximum(x, low),
               x=lambda g, x, low: keep(g, ~(x < low)),
               low=lambda g, x, low: keep(g, x < low))

clamp_max = Op("clamp_max", lambda x, high: np.minimum(x, high),
               x=lambda g, x, high: keep(g, ~(x > high)),
               high=lambda g, x, high: keep(g, x > high))
# fmt: on

logical_and = Op("logical_and", lambda a, b: (a != 0) & (b != 0))
logical_or = Op("logical_or", lambda a, b: (a != 0) | (b != 0))
logical_xor = Op("logical_xor", lambda a, b: (a != 0) ^ (b != 0))
