"""Ops that work element by element. Rules ignore broadcasting: the engine undoes it."""

import math

import numpy as np

from . import primitives
from .elementwise import ElementwiseOp
from .op import Op
from .primitives import Array, keep
from .shortcuts import clip, positive_part, power, select


def _power_derivative(a: Array, b: Array) -> Array:
    # a ** 0 is flat even at a = 0, where the usual formula would give 0 * inf.
    flat = b == 0 if isinstance(b, int | float) else (a == 0) & (b == 0)
    return b * power(a, b - 1 + flat)


def _over_radius_squared(x: Array, a: Array, b: Array) -> Array:
    squared = a * a + b * b
    return x / (squared + (squared == 0))  # At the origin `x` is 0 too, and stays so.


def _gradient_of_extreme(g: Array, beaten: Array, beaten_or_tied: Array) -> Array:
    """For `maximum` and `minimum`: all of `g` for the winner or a NaN, and half in a tie."""
    return (keep(g, ~beaten) + keep(g, ~beaten_or_tied)) / 2


def _between(x: Array, low: float | None, high: float | None) -> Array:
    if low is None or high is None:
        return x <= high if low is None else x >= low
    return (x >= low) & (x <= high)


def _comparable(x: Array, other: Array) -> Array:
    """An integer that the other side's dtype cannot hold compares as an infinity does.

    NumPy knows this too, but its own way can crash the process in the version that Colab has.
    """
    if type(x) is int and not 0 <= x <= 127 and hasattr(other, "dtype") and other.dtype.kind != "f":
        limits = np.iinfo(np.int64 if other.dtype.kind == "b" else other.dtype)
        return x if limits.min <= x <= limits.max else math.inf if x > 0 else -math.inf
    return x


# fmt: off
add = Op("add", lambda a, b: a + b,
         a=lambda g: g,
         b=lambda g: g)

sub = Op("sub", lambda a, b: a - b,
         a=lambda g: g,
         b=lambda g: -g)

mul = Op("mul", lambda a, b: a * b,
         a=lambda g, b: g * b,
         b=lambda g, a: g * a)

div = Op("div", lambda a, b: a / b, floats=True,
         a=lambda g, b: g / b,
         b=lambda g, a, b: -g * (a / b / b))

neg = Op("neg", lambda x: -x,
         x=lambda g: -g)

pow = Op("pow", lambda a, b: power(a, b),
         a=lambda g, a, b: g * _power_derivative(a, b),
         b=lambda g, a, out: g * out * np.log(a + (a == 0)))  # 0 ** b is flat in b.

square = Op("square", lambda x: x * x,
            x=lambda g, x: g * (x + x))

sqrt = Op("sqrt", lambda x: np.sqrt(x), floats=True,
          x=lambda g, out: g / (2 * out))

# The square root for norms and deviations. Its derivative at 0 is taken as 0, to avoid NaNs.
root = Op("root", sqrt.forward, floats=True,
          x=lambda g, x: keep(g, x != 0) / (2 * np.sqrt(x + (x == 0))))

exp = ElementwiseOp("exp", lambda x: np.exp(x), floats=True,
                    x=lambda g, out: g * out)

expm1 = ElementwiseOp("expm1", lambda x: np.expm1(x), floats=True,
                      x=lambda g, out: g * (out + 1))

log = ElementwiseOp("log", lambda x: np.log(x), floats=True,
                    x=lambda g, x: g / x)

log1p = ElementwiseOp("log1p", lambda x: np.log1p(x), floats=True,
                      x=lambda g, x: g / (1 + x))

# As log(x) / log(10), the logarithm of 1000 would fall just short of 3.
log10 = Op("log10", lambda x: np.log10(x), floats=True,
           x=lambda g, x: g / (x * math.log(10)))

log2 = Op("log2", lambda x: np.log2(x), floats=True,
          x=lambda g, x: g / (x * math.log(2)))

sin = ElementwiseOp("sin", lambda x: np.sin(x), floats=True,
                    x=lambda g, x: g * np.cos(x))

cos = ElementwiseOp("cos", lambda x: np.cos(x), floats=True,
                    x=lambda g, x: -g * np.sin(x))

asin = Op("asin", lambda x: np.arcsin(x), floats=True,
          x=lambda g, x: g / np.sqrt((1 - x) * (1 + x)))

acos = Op("acos", lambda x: np.arccos(x), floats=True,
          x=lambda g, x: -g / np.sqrt((1 - x) * (1 + x)))

atan = Op("atan", lambda x: np.arctan(x), floats=True,
          x=lambda g, x: g / (1 + x * x))

atan2 = Op("atan2", lambda a, b: np.arctan2(a, b), floats=True,
           a=lambda g, a, b: _over_radius_squared(g * b, a, b),
           b=lambda g, a, b: _over_radius_squared(-g * a, a, b))

erf = ElementwiseOp("erf", lambda x: primitives.erf(x), floats=True,
                    x=lambda g, x: g * np.exp(-x * x) * (2 / math.sqrt(math.pi)))

tanh = ElementwiseOp("tanh", lambda x: np.tanh(x), floats=True,
                     x=lambda g, out: g * (1 - out * out))

# Far to the left, exp overflows to infinity, and 1 / infinity is the right answer.
sigmoid = ElementwiseOp("sigmoid", lambda x: 1 / (1 + np.exp(-x)), floats=True,
                        x=lambda g, out: g * out * (1 - out))

# log(1 + exp(x)). Composed from this stable form, it would get the wrong gradient at 0.
softplus = ElementwiseOp("softplus", lambda x: positive_part(x) + np.log1p(np.exp(-abs(x))),
                         floats=True,
                         x=lambda g, out: -g * np.expm1(-out))

relu = ElementwiseOp("relu", lambda x: positive_part(x),
                     x=lambda g, out: keep(g, out != 0))

absolute = Op("abs", lambda x: abs(x),
              x=lambda g, x: g * np.sign(x))

maximum = Op("maximum", lambda a, b: np.maximum(a, b),
             a=lambda g, a, b: _gradient_of_extreme(g, a < b, a <= b),
             b=lambda g, a, b: _gradient_of_extreme(g, b < a, b <= a))

minimum = Op("minimum", lambda a, b: np.minimum(a, b),
             a=lambda g, a, b: _gradient_of_extreme(g, a > b, a >= b),
             b=lambda g, a, b: _gradient_of_extreme(g, b > a, b >= a))

clamp = Op("clamp", lambda x, *, low, high: clip(x, low, high),
           x=lambda g, x, low, high: keep(g, _between(x, low, high)))

# The same, but flat on the bounds too.
hardtanh = ElementwiseOp("hardtanh", clamp.forward,
                         x=lambda g, x, low, high: keep(g, ~((x <= low) | (x >= high))))

where = Op("where", lambda a, b, *, mask: select(mask, a, b), saves=True,
           a=lambda g, mask: keep(g, mask),
           b=lambda g, mask: keep(g, ~mask))

remainder = Op("remainder", lambda a, b: a % b,
               a=lambda g: g,
               b=lambda g, a, b: -g * (a // b))

# A step function's derivative is 0 wherever it has one.
sign = ElementwiseOp("sign", lambda x: np.sign(x),
                     x=lambda g: keep(g, False))

floor = Op("floor", lambda x: np.floor(x),
           x=lambda g: keep(g, False))

rint = Op("round", lambda x: np.rint(x),
          x=lambda g: keep(g, False))

floor_divide = Op("floor_divide", lambda a, b: a // b,
                  a=lambda g: keep(g, False),
                  b=lambda g: keep(g, False))

# The engine gives every gradient the dtype of its tensor, so this rule has nothing to do.
cast = Op("cast", lambda x, *, dtype: primitives.cast(x, dtype),
          x=lambda g: g)

clone = Op("clone", lambda x: primitives.contiguous(x),
           x=lambda g: g)
# fmt: on

eq = Op("eq", lambda a, b: _comparable(a, b) == _comparable(b, a))
ne = Op("ne", lambda a, b: _comparable(a, b) != _comparable(b, a))
lt = Op("lt", lambda a, b: _comparable(a, b) < _comparable(b, a))
le = Op("le", lambda a, b: _comparable(a, b) <= _comparable(b, a))
gt = Op("gt", lambda a, b: _comparable(a, b) > _comparable(b, a))
ge = Op("ge", lambda a, b: _comparable(a, b) >= _comparable(b, a))
bitwise_and = Op("bitwise_and", lambda a, b: a & b)
bitwise_or = Op("bitwise_or", lambda a, b: a | b)
bitwise_xor = Op("bitwise_xor", lambda a, b: a ^ b)
bitwise_not = Op("bitwise_not", lambda x: ~x)
