"""Functions that work element by element. Each is also a method of Tensor."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..ops import pointwise as ops
from ..ops.dialect import require
from ..ops.op import Op
from . import dtypes
from .record import Operand, apply, as_dtype, as_operand, copy_to_array

if TYPE_CHECKING:
    from .tensor import Tensor


def _unary(op: Op) -> Callable[[Operand], Tensor]:
    def function(input: Operand) -> Tensor:
        return apply(op, input)

    function.__name__ = function.__qualname__ = op.name
    return function


def _binary(op: Op) -> Callable[[Operand, Operand], Tensor]:
    def function(input: Operand, other: Operand) -> Tensor:
        return apply(op, input, other)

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
log2 = _unary(ops.log2)
log10 = _unary(ops.log10)
sin = _unary(ops.sin)
cos = _unary(ops.cos)
asin = _unary(ops.asin)
acos = _unary(ops.acos)
atan = _unary(ops.atan)
erf = _unary(ops.erf)
tanh = _unary(ops.tanh)
sigmoid = _unary(ops.sigmoid)
relu = _unary(ops.relu)
clone = _unary(ops.clone)
bitwise_not = _unary(ops.bitwise_not)

mul = _binary(ops.mul)
atan2 = _binary(ops.atan2)
maximum = _binary(ops.maximum)
minimum = _binary(ops.minimum)
eq = _binary(ops.eq)
ne = _binary(ops.ne)
lt = _binary(ops.lt)
le = _binary(ops.le)
bitwise_and = _binary(ops.bitwise_and)
bitwise_or = _binary(ops.bitwise_or)
bitwise_xor = _binary(ops.bitwise_xor)


def add(input: Operand, other: Operand, *, alpha: float | None = None) -> Tensor:
    return apply(ops.add, input, other if alpha is None else _scaled(other, alpha))


def sub(input: Operand, other: Operand, *, alpha: float | None = None) -> Tensor:
    return apply(ops.sub, input, other if alpha is None else _scaled(other, alpha))


def _scaled(x: Operand, factor: float) -> Operand:
    """A plain number stays one, and keeps its precision."""
    return x * factor if isinstance(x, int | float) else mul(x, factor)


def pow(input: Operand, exponent: Operand) -> Tensor:
    return apply(ops.pow, input, exponent)


def _divided(op: Op, a: Operand, b: Operand) -> Tensor:
    result = apply(op, a, b)
    if not result.is_floating_point():  # There is no infinity to give, and NumPy would give 0.
        divisor = as_operand(b)._array
        require(divisor != 0, divisor, ZeroDivisionError, "an integer was divided by {}")
    return result


def remainder(input: Operand, other: Operand) -> Tensor:
    return _divided(ops.remainder, input, other)


def floor_divide(input: Operand, other: Operand) -> Tensor:
    return _divided(ops.floor_divide, input, other)


def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode is None:
        return apply(ops.div, input, other)
    if rounding_mode == "floor":
        return floor_divide(input, other)
    if rounding_mode == "trunc":
        down = floor_divide(input, other)
        if down.is_floating_point():
            return trunc(div(input, other))
        return down + ((down < 0) & (remainder(input, other) != 0))
    raise ValueError(f"rounding_mode is None, 'floor' or 'trunc', not {rounding_mode!r}")


def addcmul(input: Operand, tensor1: Operand, tensor2: Operand, *, value: float = 1) -> Tensor:
    return add(input, mul(tensor1, tensor2) * value)


def addcdiv(input: Operand, tensor1: Operand, tensor2: Operand, *, value: float = 1) -> Tensor:
    return add(input, div(tensor1, tensor2) * value)


def lerp(input: Operand, end: Operand, weight: Operand) -> Tensor:
    return add(input, sub(end, input) * weight)


def square(input: Operand) -> Tensor:
    return mul(input, input)


def reciprocal(input: Operand) -> Tensor:
    return div(1, input)


def rsqrt(input: Operand) -> Tensor:
    return 1 / sqrt(input)


def tan(input: Operand) -> Tensor:
    return sin(input) / cos(input)


def sinh(input: Operand) -> Tensor:
    return (expm1(input) - expm1(mul(input, -1.0))) / 2


def cosh(input: Operand) -> Tensor:
    return (exp(input) + exp(mul(input, -1.0))) / 2


def floor(input: Operand) -> Tensor:
    return apply(ops.floor, input) if as_operand(input).is_floating_point() else clone(input)


def ceil(input: Operand) -> Tensor:
    return -floor(neg(input))


def trunc(input: Operand) -> Tensor:
    return where(lt(input, 0), ceil(input), floor(input))


def round(input: Operand, *, decimals: int = 0) -> Tensor:
    if not as_operand(input).is_floating_point():
        return clone(input)
    return apply(ops.rint, mul(input, 10.0**decimals)) / 10.0**decimals


def gt(input: Operand, other: Operand) -> Tensor:
    return lt(other, input)


def ge(input: Operand, other: Operand) -> Tensor:
    return le(other, input)


def isnan(input: Operand) -> Tensor:
    return ne(input, input)


def isinf(input: Operand) -> Tensor:
    return eq(abs(input), math.inf)


def isfinite(input: Operand) -> Tensor:
    return lt(abs(input), math.inf)


def isclose(
    input: Operand, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    gap = maximum(input, other) - minimum(input, other)  # Bytes would wrap around in a - b.
    close = eq(input, other) | (isfinite(other) & (gap <= atol + rtol * abs(other)))
    return close | (isnan(input) & isnan(other)) if equal_nan else close


def logical_not(input: Operand) -> Tensor:
    return eq(input, 0)


def logical_and(input: Operand, other: Operand) -> Tensor:
    return ne(input, 0) & ne(other, 0)


def logical_or(input: Operand, other: Operand) -> Tensor:
    return ne(input, 0) | ne(other, 0)


def logical_xor(input: Operand, other: Operand) -> Tensor:
    return ne(input, 0) ^ ne(other, 0)


def where(condition: Operand, input: Operand | None = None, other: Operand | None = None) -> Tensor:
    """`input` where the condition holds and `other` elsewhere. Without them: where it holds."""
    if input is None and other is None:
        return as_operand(condition).nonzero(as_tuple=True)  # type: ignore[no-any-return]
    mask = copy_to_array(condition)
    if mask.dtype != dtypes.boolean:
        raise TypeError(f"a condition or mask must be boolean, not {mask.dtype}")
    return apply(ops.where, input, other, mask=mask)


def masked_fill(input: Operand, mask: Operand, value: Operand) -> Tensor:
    input = as_operand(input)
    return where(mask, as_dtype(value, input.dtype), input)


def clamp(input: Operand, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Unlike `maximum`, this passes the whole gradient to an `input` that lies on a bound."""
    if min is None and max is None:
        raise ValueError("clamp needs min, max or both")
    result = as_operand(input)
    if min is not None:
        result = where(result < min, min, result)
    if max is not None:
        result = where(result > max, max, result)
    return result


def clamp_min(input: Operand, min: Operand) -> Tensor:
    return clamp(input, min)


def clamp_max(input: Operand, max: Operand) -> Tensor:
    return clamp(input, None, max)


def nan_to_num(
    input: Operand, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    input = as_operand(input)
    if not input.is_floating_point():
        return clone(input)
    largest = float(dtypes.finfo(input.dtype).max)
    result = where(input == math.inf, largest if posinf is None else posinf, input)
    result = where(input == -math.inf, -largest if neginf is None else neginf, result)
    return where(isnan(input), nan, result)
