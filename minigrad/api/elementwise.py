"""Methods that work element by element: arithmetic, comparisons, rounding and clamping."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Real
from typing import Any, Self, TypeVar

from ..core import dtypes
from ..ops import pointwise as ops
from ..ops import special
from ..ops.op import Op
from ..ops.primitives import require
from .operands import Operand, copy_to_array, plain, setting
from .rule_docs import with_rule
from .unary import Unary

T = TypeVar("T", bound=Unary)
_BOUND, _WHOLE_BOUND = (int, float, type(None)), (int, type(None))
_LARGEST = {x: float(dtypes.finfo(x).max) for x in (dtypes.float16, dtypes.float32, dtypes.float64)}


def _reflected(op: Op) -> Callable[[T, Operand], T]:
    """The method for an operator that has the Tensor on its right, such as `__rsub__`."""
    return lambda self, other: self._apply(op, other, self)


class Elementwise(Unary):
    @with_rule(ops.mul)
    def mul(self, other: Operand) -> Self:
        """`self * other`, element by element, with broadcasting. The matrix product is `matmul`.

        >>> minigrad.tensor([[1, 2], [3, 4]]).mul(minigrad.tensor([10, 100]))
        tensor([[ 10, 200],
                [ 30, 400]])
        """
        return self._apply(ops.mul, self, other)

    @with_rule(ops.atan2)
    def atan2(self, other: Operand) -> Self:
        """The angle, from -pi to pi, of each point whose y is `self` and whose x is `other`."""
        return self._apply(ops.atan2, self, other)

    @with_rule(ops.maximum)
    def maximum(self, other: Operand) -> Self:
        """The larger of each element and its counterpart in `other`, with broadcasting.

        A NaN wins. In a tie, each side gets half of the gradient.

        >>> minigrad.tensor([1, 5]).maximum(minigrad.tensor([3, 3]))
        tensor([3, 5])
        """
        return self._apply(ops.maximum, self, other)

    @with_rule(ops.minimum)
    def minimum(self, other: Operand) -> Self:
        """The smaller of each element and its counterpart in `other`, with broadcasting.

        A NaN wins. In a tie, each side gets half of the gradient.
        """
        return self._apply(ops.minimum, self, other)

    def eq(self, other: Operand) -> Self:
        """`self == other`, as a boolean for each element. For one answer, use `equal`.

        >>> predicted, labels = minigrad.tensor([7, 2, 1]), minigrad.tensor([7, 2, 0])
        >>> predicted.eq(labels)
        tensor([ True,  True, False])
        """
        return self._apply(ops.eq, self, other)

    def ne(self, other: Operand) -> Self:
        """`self != other`, as a boolean for each element. A NaN differs even from itself."""
        return self._apply(ops.ne, self, other)

    def lt(self, other: Operand) -> Self:
        """`self < other`, as a boolean for each element, with broadcasting."""
        return self._apply(ops.lt, self, other)

    def le(self, other: Operand) -> Self:
        """`self <= other`, as a boolean for each element, with broadcasting."""
        return self._apply(ops.le, self, other)

    def gt(self, other: Operand) -> Self:
        """`self > other`, as a boolean for each element, with broadcasting."""
        return self._apply(ops.gt, self, other)

    def ge(self, other: Operand) -> Self:
        """`self >= other`, as a boolean for each element, with broadcasting."""
        return self._apply(ops.ge, self, other)

    def logical_and(self, other: Operand) -> Self:
        """True where both `self` and `other` are true, which for a number means not 0."""
        return self._apply(special.logical_and, self, other)

    def logical_or(self, other: Operand) -> Self:
        """True where `self` or `other` is true, which for a number means not 0."""
        return self._apply(special.logical_or, self, other)

    def logical_xor(self, other: Operand) -> Self:
        """True where just one of `self` and `other` is true, which for a number means not 0."""
        return self._apply(special.logical_xor, self, other)

    def bitwise_and(self, other: Operand) -> Self:
        """`self & other`: the bits that two integers share, or where two masks are both True."""
        return self._apply(ops.bitwise_and, self, other)

    def bitwise_or(self, other: Operand) -> Self:
        """`self | other`: the bits of either of two integers, or where either mask is True."""
        return self._apply(ops.bitwise_or, self, other)

    def bitwise_xor(self, other: Operand) -> Self:
        """`self ^ other`: the bits in which two integers differ, or where two masks do."""
        return self._apply(ops.bitwise_xor, self, other)

    __radd__ = _reflected(ops.add)
    __rsub__ = _reflected(ops.sub)
    __rmul__ = _reflected(ops.mul)
    __rtruediv__ = _reflected(ops.div)
    __rpow__ = _reflected(ops.pow)
    __lt__, __le__, __gt__, __ge__ = lt, le, gt, ge
    __and__ = __rand__ = bitwise_and
    __or__ = __ror__ = bitwise_or
    __xor__ = __rxor__ = bitwise_xor

    def __eq__(self, other: Any) -> Self:  # type: ignore[override]
        return self.eq(other) if _is_comparable(other) else NotImplemented

    def __ne__(self, other: Any) -> Self:  # type: ignore[override]
        return self.ne(other) if _is_comparable(other) else NotImplemented

    __hash__ = object.__hash__

    def __pos__(self) -> Self:
        return self

    @with_rule(ops.add)
    def add(self, other: Operand, alpha: Any = None) -> Self:
        """`self + alpha * other`, element by element, with broadcasting. `alpha` is 1 if left out.

        >>> minigrad.tensor([[1, 2], [3, 4]]).add(minigrad.tensor([10, 20]))
        tensor([[11, 22],
                [13, 24]])
        """
        return self._apply(ops.add, self, other if alpha is None else self._scaled(other, alpha))

    @with_rule(ops.sub)
    def sub(self, other: Operand, alpha: Any = None) -> Self:
        """`self - alpha * other`, element by element, with broadcasting. `alpha` is 1 if left out.

        >>> minigrad.tensor([5.0, 7.0]).sub(minigrad.tensor([10.0, 20.0]), alpha=0.1)
        tensor([4., 5.])
        """
        return self._apply(ops.sub, self, other if alpha is None else self._scaled(other, alpha))

    def _scaled(self, x: Operand, factor: Any) -> Operand:
        """`x * factor`, where a plain number stays one and so keeps its precision."""
        if type(factor) is int and factor == 1:
            return x
        return x * factor if isinstance(x, int | float) else self._apply(ops.mul, x, factor)

    @with_rule(ops.pow)
    def pow(self, exponent: Operand) -> Self:
        """`self ** exponent`: each element raised to one power, or to its own from a tensor.

        >>> minigrad.tensor([1.0, 2.0, 3.0]).pow(2)
        tensor([1., 4., 9.])
        """
        return self._apply(ops.pow, self, exponent)

    __pow__ = pow

    def _divided(self, op: Op, a: Operand, b: Operand) -> Self:
        """Apply a kind of division, and raise an error if an integer is divided by 0."""
        result = self._apply(op, a, b)
        if result._array.dtype.kind != "f":  # There is no infinity to give, and NumPy would give 0.
            divisor = self._operand(b)._array
            require(divisor != 0, divisor, ZeroDivisionError, "an integer was divided by {}")
        return result

    @with_rule(ops.remainder)
    def remainder(self, other: Operand) -> Self:
        """`self % other` for each element. The result has the sign of `other`, as in Python."""
        return self._divided(ops.remainder, self, other)

    @with_rule(ops.floor_divide)
    def floor_divide(self, other: Operand) -> Self:
        """`self // other` for each element: the quotient, rounded down."""
        return self._divided(ops.floor_divide, self, other)

    __mod__, __floordiv__ = remainder, floor_divide

    def __rmod__(self, other: Operand) -> Self:
        return self._divided(ops.remainder, other, self)

    def __rfloordiv__(self, other: Operand) -> Self:
        return self._divided(ops.floor_divide, other, self)

    @with_rule(ops.div)
    def div(self, other: Operand, *, rounding_mode: str | None = None) -> Self:
        """`self / other`, element by element, with broadcasting. Integers give floats.

        With `rounding_mode="floor"` the quotient is rounded down, and with "trunc" towards 0.

        >>> minigrad.tensor([7, -7]).div(2)
        tensor([ 3.5000, -3.5000])
        >>> minigrad.tensor([7, -7]).div(2, rounding_mode="trunc")
        tensor([ 3, -3])
        """
        if rounding_mode is None:
            return self._apply(ops.div, self, other)
        if rounding_mode not in ("floor", "trunc"):
            raise ValueError(f"rounding_mode is None, 'floor' or 'trunc', not {rounding_mode!r}")
        down = self // other
        if rounding_mode == "floor":
            return down
        if down.is_floating_point():
            return (self / other).trunc()
        return down + ((down < 0) & ((self % other).ne(0)))

    def addcmul(self, tensor1: Operand, tensor2: Operand, value: Operand = 1) -> Self:
        """`self + value * tensor1 * tensor2`, element by element, as in an optimizer's averages."""
        return self + self._scaled(self._apply(ops.mul, tensor1, tensor2), value)

    def addcdiv(self, tensor1: Operand, tensor2: Operand, *older: Any, value: Operand = 1) -> Self:
        """`self + value * tensor1 / tensor2`, element by element, as in an optimizer's step.

        `older` serves programs that give the factor first, as `addcdiv(value, tensor1, tensor2)`.
        """
        if older:  # Older programs give the factor first.
            value, tensor1, tensor2 = tensor1, tensor2, *older
        return self + self._scaled(self._apply(ops.div, tensor1, tensor2), value)

    def lerp(self, end: Operand, weight: Operand) -> Self:
        """Linear interpolation from `self` to `end`: `self + weight * (end - self)`."""
        return self + self._apply(ops.sub, end, self) * weight

    def reciprocal(self) -> Self:
        """`1 / self` for each element. Integers give floats, and 0 gives infinity."""
        return 1 / self

    def _rounded(self, op: Op) -> Self:
        return self._apply(op, self) if self._array.dtype.kind == "f" else self.clone()

    @with_rule(ops.floor)
    def floor(self) -> Self:
        """Each element, rounded down to a whole number. The dtype stays the same."""
        return self._rounded(ops.floor)

    @with_rule(special.ceil)
    def ceil(self) -> Self:
        """Each element, rounded up to a whole number. The dtype stays the same."""
        return self._rounded(special.ceil)

    @with_rule(special.trunc)
    def trunc(self) -> Self:
        """Each element, rounded towards 0 to a whole number. The dtype stays the same."""
        return self._rounded(special.trunc)

    @with_rule(ops.rint)
    def round(self, *, decimals: int = 0) -> Self:
        """Each element, rounded to this many `decimals`. A tie goes to the even neighbour.

        >>> minigrad.tensor([0.5, 1.5, 2.6]).round()
        tensor([0., 2., 3.])
        """
        if not decimals or not self.is_floating_point():
            return self._rounded(ops.rint)
        return self._apply(ops.rint, self * 10.0**decimals) / 10.0**decimals

    def isnan(self) -> Self:
        """Whether each element is NaN."""
        return self != self

    def isinf(self) -> Self:
        """Whether each element is an infinity, of either sign."""
        return self.abs().eq(math.inf)

    def isfinite(self) -> Self:
        """Whether each element is neither an infinity nor NaN."""
        return self.abs() < math.inf

    def isclose(
        self, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
    ) -> Self:
        """Whether each element is within `atol + rtol * abs(other)` of `other`.

        Two NaNs count as close only with `equal_nan`. For one answer, use `allclose`.
        """
        other = self._leading(other, (self,))
        gap = self.maximum(other) - self.minimum(other)  # Bytes would wrap around in a - b.
        close = (self == other) | (other.isfinite() & (gap <= atol + rtol * other.abs()))
        return close | (self.isnan() & other.isnan()) if equal_nan else close

    def logical_not(self) -> Self:
        """Whether each element is 0 or False."""
        return self.eq(0)

    @classmethod
    def _where(cls, condition: Operand, input: Operand, other: Operand) -> Self:
        mask = copy_to_array(condition)
        if mask.dtype != dtypes.boolean:
            raise TypeError(f"a condition or mask must be boolean, not {mask.dtype}")
        return cls._apply(ops.where, input, other, mask=mask)

    @with_rule(ops.where)
    def where(self, condition: Operand, other: Operand) -> Self:
        """This tensor's elements where `condition` is True, and those of `other` elsewhere."""
        return self._where(condition, self, other)

    @with_rule(ops.where)
    def masked_fill(self, mask: Operand, value: Operand) -> Self:
        """A copy with `value` wherever the boolean `mask` is True. The mask is broadcast.

        >>> scores = minigrad.tensor([1.0, 2.0, 3.0])
        >>> scores.masked_fill(scores > 2, -minigrad.inf)
        tensor([1., 2., -inf])
        """
        fits = type(value) is float and self.is_floating_point()
        return self._where(mask, value if fits else self._as_dtype(value, self.dtype), self)

    @with_rule(ops.clamp)
    def clamp(self, min: Operand | None = None, max: Operand | None = None) -> Self:
        """Limit each element to the range from `min` to `max`, of which one may be left out.

        Unlike `maximum`, this passes the whole gradient to an element that lies on a bound.

        >>> minigrad.tensor([-2.0, 0.5, 3.0]).clamp(0, 1)
        tensor([0.0000, 0.5000, 1.0000])
        """
        if min is None and max is None:
            raise ValueError("clamp needs min, max or both")
        kinds = _BOUND if self._array.dtype.kind == "f" else _WHOLE_BOUND
        if isinstance(min, kinds) and isinstance(max, kinds):
            return self._apply(ops.clamp, self, low=plain(min), high=plain(max))
        result = self if min is None else self._apply(special.clamp_min, self, min)
        return result if max is None else self._apply(special.clamp_max, result, max)

    clip = clamp

    @with_rule(special.clamp_min)
    def clamp_min(self, min: Operand) -> Self:
        """Raise each element that is below `min` to it."""
        return self.clamp(min)

    @with_rule(special.clamp_max)
    def clamp_max(self, max: Operand) -> Self:
        """Lower each element that is above `max` to it."""
        return self.clamp(None, max)

    @with_rule(special.nan_to_num)
    def nan_to_num(
        self, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
    ) -> Self:
        """A copy in which every element is finite.

        A NaN becomes `nan`, infinity `posinf`, and -infinity `neginf`. The last two default to the
        largest and the smallest number of the dtype.
        """
        if not self.is_floating_point():
            return self.clone()
        largest = _LARGEST[self._array.dtype]
        high = largest if posinf is None else setting(posinf)
        low = -largest if neginf is None else setting(neginf)
        return self._apply(special.nan_to_num, self, nan=setting(nan), posinf=high, neginf=low)

    # NumPy's names.
    multiply, subtract, divide, true_divide, arctan2 = mul, sub, div, div, atan2
    greater, greater_equal, less, less_equal, not_equal = gt, ge, lt, le, ne


def _is_comparable(other: Any) -> bool:
    return isinstance(other, Real) or hasattr(other, "dtype")
