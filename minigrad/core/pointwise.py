"""Functions that work element by element. Each is also a method of Tensor."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..ops import pointwise as ops
from ..ops.op import Op
from . import dtypes
from .record import Operand, apply, as_operand, copy_to_array

if TYPE_CHECKING:
    from .tensor import Tensor


def _unary(op: Op) -> Callable[[Operand], Tensor]:
    def function(x: Operand) -> Tensor:
        return apply(op, x)

    function.__name__ = function.__qualname__ = op.name
    return function


def _binary(op: Op) -> Callable[[Operand, Operand], Tensor]:
    def function(a: Operand, b: Operand) -> Tensor:
        return apply(op, a, b)

    function.__name__ = function.__qualname__ = op.name
    return function


neg = _unary(ops.neg)
abs = _unary(ops.absolute)
sign = _unary(ops.sign)
sqrt = _unary(ops.sqrt)
exp = _unary(ops.exp)
expm1 = _unary(ops.expm1)
log = _unary(ops.log)
log1p = _unary(ops.log1p)
sin = _unary(ops.sin)
cos = _unary(ops.cos)
atan = _unary(ops.atan)
erf = _unary(ops.erf)
tanh = _unary(ops.tanh)
sigmoid = _unary(ops.sigmoid)
relu = _unary(ops.relu)
clone = _unary(ops.clone)
bitwise_not = _unary(ops.bitwise_not)

mul = _binary(ops.mul)
pow = _binary(ops.pow)
maximum = _binary(ops.maximum)
minimum = _binary(ops.minimum)
remainder = _binary(ops.remainder)
floor_divide = _binary(ops.floor_divide)
eq = _binary(ops.eq)
ne = _binary(ops.ne)
lt = _binary(ops.lt)
le = _binary(ops.le)
bitwise_and = _binary(ops.bitwise_and)
bitwise_or = _binary(ops.bitwise_or)
bitwise_xor = _binary(ops.bitwise_xor)


def add(a: Operand, b: Operand, *, alpha: float | None = None) -> Tensor:
    return apply(ops.add, a, b if alpha is None else mul(b, alpha))


def sub(a: Operand, b: Operand, *, alpha: float | None = None) -> Tensor:
    return apply(ops.sub, a, b if alpha is None else mul(b, alpha))


def div(a: Operand, b: Operand, *, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode is None:
        return apply(ops.div, a, b)
    if rounding_mode == "floor":
        return floor_divide(a, b)
    if rounding_mode == "trunc":
        return floor_divide(abs(a), abs(b)) * sign(a) * sign(b)
    raise ValueError(f"rounding_mode is None, 'floor' or 'trunc', not {rounding_mode!r}")


def addcmul(x: Operand, a: Operand, b: Operand, *, value: float = 1) -> Tensor:
    return add(x, mul(a, b) * value)


def addcdiv(x: Operand, a: Operand, b: Operand, *, value: float = 1) -> Tensor:
    return add(x, div(a, b) * value)


def lerp(start: Operand, end: Operand, weight: Operand) -> Tensor:
    return add(start, sub(end, start) * weight)


def square(x: Operand) -> Tensor:
    return mul(x, x)


def reciprocal(x: Operand) -> Tensor:
    return div(1, x)


def rsqrt(x: Operand) -> Tensor:
    return 1 / sqrt(x)


def log2(x: Operand) -> Tensor:
    return log(x) / math.log(2)


def log10(x: Operand) -> Tensor:
    return log(x) / math.log(10)


def tan(x: Operand) -> Tensor:
    return sin(x) / cos(x)


def sinh(x: Operand) -> Tensor:
    return (expm1(x) - expm1(neg(x))) / 2


def cosh(x: Operand) -> Tensor:
    return (exp(x) + exp(neg(x))) / 2


def floor(x: Operand) -> Tensor:
    return apply(ops.floor, x) if as_operand(x).is_floating_point() else clone(x)


def ceil(x: Operand) -> Tensor:
    return -floor(neg(x))


def round(x: Operand, *, decimals: int = 0) -> Tensor:
    if not as_operand(x).is_floating_point():
        return clone(x)
    return apply(ops.rint, mul(x, 10.0**decimals)) / 10.0**decimals


def gt(a: Operand, b: Operand) -> Tensor:
    return lt(b, a)


def ge(a: Operand, b: Operand) -> Tensor:
    return le(b, a)


def isnan(x: Operand) -> Tensor:
    return ne(x, x)


def isinf(x: Operand) -> Tensor:
    return eq(abs(x), math.inf)


def isfinite(x: Operand) -> Tensor:
    return lt(abs(x), math.inf)


def isclose(
    a: Operand, b: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    close = eq(a, b) | (isfinite(b) & (abs(sub(a, b)) <= atol + rtol * abs(b)))
    return close | (isnan(a) & isnan(b)) if equal_nan else close


def logical_not(x: Operand) -> Tensor:
    return eq(x, 0)


def logical_and(a: Operand, b: Operand) -> Tensor:
    return ne(a, 0) & ne(b, 0)


def logical_or(a: Operand, b: Operand) -> Tensor:
    return ne(a, 0) | ne(b, 0)


def where(condition: Operand, a: Operand | None = None, b: Operand | None = None) -> Tensor:
    """`a` where the condition holds and `b` elsewhere; without them, the places where it holds."""
    if a is None and b is None:
        return as_operand(condition).nonzero(as_tuple=True)  # type: ignore[no-any-return]
    mask = copy_to_array(condition)
    if mask.dtype != dtypes.boolean:
        raise TypeError(f"a condition or mask must be boolean, not {mask.dtype}")
    return apply(ops.where, a, b, mask=mask)


def masked_fill(x: Operand, mask: Operand, value: Operand) -> Tensor:
    return where(mask, value, x).to(as_operand(x).dtype)


def clamp(x: Operand, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Unlike `maximum`, this passes the whole gradient to an `x` that lies on a bound."""
    if min is None and max is None:
        raise ValueError("clamp needs min, max or both")
    result = as_operand(x)
    if min is not None:
        result = where(result < min, min, result)
    if max is not None:
        result = where(result > max, max, result)
    return result


def nan_to_num(
    x: Operand, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    x = as_operand(x)
    if not x.is_floating_point():
        return clone(x)
    largest = float(dtypes.finfo(x.dtype).max)
    result = where(x == math.inf, largest if posinf is None else posinf, x)
    result = where(x == -math.inf, -largest if neginf is None else neginf, result)
    return where(isnan(x), nan, result)
