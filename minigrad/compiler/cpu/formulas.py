"""Each op of `program.values.ARITHMETIC` as vector instructions."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .llvm import Reg, Variable


class Formula(NamedTuple):
    """The function that writes an op's instructions, and what those cost."""

    write: Callable[..., Reg]
    cost: int = 1  # Roughly, in instructions.


def _maximum(a: Reg, b: Reg) -> Reg:
    return _unless_nan(b, (a < b).choose(b, a))


def _minimum(a: Reg, b: Reg) -> Reg:
    return _unless_nan(b, (a > b).choose(b, a))


def _unless_nan(x: Reg, result: Reg) -> Reg:
    """`result`, or NaN where `x` is NaN."""
    return x.differs(x).choose(x, result) if x.dtype.kind == "f" else result


def _absolute(x: Reg) -> Reg:
    return x.intrinsic("fabs") if x.dtype.kind == "f" else (x < 0).choose(-x, x)


def _sign(x: Reg) -> Reg:
    return _unless_nan(x, (x > 0).to(x.dtype) - (x < 0).to(x.dtype))


def _polynomial(x: Reg, coefficients: Sequence[float]) -> Any:
    """Horner's rule. The coefficients start with the constant term."""
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _clamp(x: Reg, low: float, high: float) -> Reg:
    return _minimum(_maximum(x, x.like(low)), x.like(high))


# ln 2 in two parts. The first is so short that its whole multiples are exact.
LN2_HIGH, LN2_LOW = 355 / 512, -2.1219444005469058e-4


def _split_exp(x: Reg) -> tuple[Any, Any]:
    """A whole n and a small p such that exp(x) = 2**n * (1 + p)."""
    info = np.finfo(x.dtype)
    # Adding this pushes the fraction out of the float, and leaves n in its lowest bits.
    rounder = x.like(1.5 * 2.0**info.nmant)
    shifted = x * (1 / math.log(2)) + rounder
    whole = shifted - rounder
    r = (x - whole * LN2_HIGH) - whole * LN2_LOW
    taylor = [1 / math.factorial(k) for k in range(2, 8 if x.dtype == np.float32 else 14)]
    integer = f"i{x.dtype.itemsize}"
    return shifted.bits_as(integer) - rounder.bits_as(integer), r * r * _polynomial(r, taylor) + r


def _two_to_the(n: Reg, dtype: np.dtype[Any]) -> Any:
    info = np.finfo(dtype)
    return ((n + (info.maxexp - 1)) << info.nmant).bits_as(dtype)


def _exp(x: Reg) -> Any:
    info = np.finfo(x.dtype)
    # A mask's -infinity is common, and many processors are slow to underflow. So that is skipped.
    vanishes = x < math.log(info.smallest_subnormal) - 1
    n, p = _split_exp(vanishes.choose(0, _minimum(x, x.like(math.log(info.max) + 1))))
    # In two steps, since 2**n itself may be out of range where the result is not.
    half = n >> 1
    return vanishes.choose(0, (p + 1) * _two_to_the(half, x.dtype) * _two_to_the(n - half, x.dtype))


def _small_expm1(x: Reg) -> Any:
    n, p = _split_exp(x)
    power = _two_to_the(n, x.dtype)
    return power * p + (power - 1)


def _expm1(x: Reg) -> Any:
    n, p = _split_exp(_clamp(x, -40, math.log(np.finfo(x.dtype).max) + 1))
    # 2**n may be out of range. Beside 2**64, the 1 no longer counts, so the rest is a factor.
    first = _minimum(n, n.like(64))
    power = _two_to_the(first, x.dtype)
    return (power * p + (power - 1)) * _two_to_the(n - first, x.dtype)


def _tanh(x: Reg) -> Any:
    grown = _small_expm1(_minimum(_absolute(x), x.like(20)) * 2)
    return (grown / (grown + 2)).intrinsic("copysign", x)


def _log(x: Reg) -> Any:
    info, integer = np.finfo(x.dtype), f"i{x.dtype.itemsize}"
    tiny = x < info.smallest_normal
    bits = tiny.choose(x * 2.0**info.nmant, x).bits_as(integer)
    # Write x as 2**n * m, with m between sqrt(1/2) and sqrt(2).
    n = (bits - x.like(math.sqrt(0.5)).bits_as(integer)) >> info.nmant
    f = (bits - (n << info.nmant)).bits_as(x.dtype) - 1
    whole = n.to(np.int32).to(x.dtype) - tiny.choose(x.like(info.nmant), 0)
    # log(m) = 2 * atanh(s) = 2s + s * series, and 2s = f - s * f.
    s = f / (f + 2)
    terms = [2 / k for k in range(3, 11 if x.dtype == np.float32 else 23, 2)]
    log_m = f - s * (f - s * s * _polynomial(s * s, terms))
    result = whole * LN2_HIGH + (whole * LN2_LOW + log_m)
    special = x.equals(0).choose(-math.inf, (x < 0).choose(math.nan, x))
    return ((x > 0) & (x < math.inf)).choose(result, special)


def _log1p(x: Reg) -> Any:
    rounded = x + 1  # The quotient below makes up for what this sum loses.
    exact = rounded.equals(1) | x.equals(math.inf)
    return exact.choose(x, _log(rounded) * (x / (rounded - 1)))


# A fit to -log(1 - erf(x)) / x from 0 to 4, weighted so that erf's relative error is below 1e-8.
_ERF = (
    1.128379225730896, 0.636618971824646, 0.10278286784887314, -0.01917700283229351,
    -0.00010681011917768046, 0.0016043363139033318, -0.0005936187226325274,
    0.00010528036364121363, -7.721651854808442e-06,
)  # fmt: skip


def _erf(x: Reg) -> Any:
    size = _minimum(_absolute(x), x.like(4))  # From there on, it rounds to 1.
    return _small_expm1(-size * _polynomial(size, _ERF)).intrinsic("copysign", x)


# pi / 2 in three parts. The first two have 33 bits, so that up to 2**20 times them is exact.
HALF_PI = 1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21
MAX_ANGLE = 1e6


def _sin_or_cos(x: Reg, name: str) -> Reg:
    """The function `name` of `x`, by reducing the argument and then a Taylor series."""
    single, integer = x.dtype == np.float32, f"i{x.dtype.itemsize}"
    # Write x as n quarter turns and a small r. Near a zero, even a float32 r needs 64 bits.
    rounder = x.like(1.5 * 2.0 ** np.finfo(x.dtype).nmant)
    shifted = x * (2 / math.pi) + rounder
    n, r = (shifted - rounder).to(np.float64), x.to(np.float64)
    for part in (HALF_PI[0], sum(HALF_PI[1:])) if single else HALF_PI:
        r = r - n * part
    r = r.to(x.dtype)
    taylor = [(-1) ** (k // 2) / math.factorial(k) for k in range(11 if single else 18)]
    square = r * r
    sine, cosine = r * _polynomial(square, taylor[1::2]), _polynomial(square, taylor[::2])
    quarters = shifted.bits_as(integer) + int(name == "cos")
    sign = (quarters & 2) << (8 * x.dtype.itemsize - 2)
    size = (quarters & 1).differs(0).choose(cosine, sine)
    result = Variable((size.bits_as(integer) ^ sign).bits_as(x.dtype))

    far = _absolute(x) > MAX_ANGLE  # Those are left to the C library, one at a time.
    with x.code.when(far.as_bits().differs(0), rare=True):
        for lane in x.code.loop(0, x.lanes):
            slow = result.get().with_lane(lane, x.lane(lane).intrinsic(name))
            result.set(far.choose(slow, result.get()))
    return result.get()


FORMULAS = {
    "copy": Formula(lambda x: x, 0),
    "where": Formula(Reg.choose),
    "add": Formula(operator.add),
    "subtract": Formula(operator.sub),
    "multiply": Formula(operator.mul),
    "divide": Formula(operator.truediv, 6),
    "negative": Formula(operator.neg),
    "absolute": Formula(_absolute),
    "sign": Formula(_sign, 4),
    "maximum": Formula(_maximum),
    "minimum": Formula(_minimum),
    "floor": Formula(lambda x: x.intrinsic("floor")),
    "rint": Formula(lambda x: x.intrinsic("rint")),
    "sqrt": Formula(lambda x: x.intrinsic("sqrt"), 8),
    "power": Formula(lambda a, b: a.intrinsic("pow", b), 200),
    "exp": Formula(_exp, 22),
    "expm1": Formula(_expm1, 26),
    "tanh": Formula(_tanh, 28),
    "log": Formula(_log, 35),
    "log1p": Formula(_log1p, 45),
    "erf": Formula(_erf, 30),
    "sin": Formula(lambda x: _sin_or_cos(x, "sin"), 40),
    "cos": Formula(lambda x: _sin_or_cos(x, "cos"), 40),
    "equal": Formula(Reg.equals),
    "not_equal": Formula(Reg.differs),
    "less": Formula(operator.lt),
    "less_equal": Formula(operator.le),
    "greater": Formula(operator.gt),
    "greater_equal": Formula(operator.ge),
    "bitwise_and": Formula(operator.and_),
    "bitwise_or": Formula(operator.or_),
    "bitwise_xor": Formula(operator.xor),
    "invert": Formula(operator.invert),
}
