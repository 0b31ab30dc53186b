"""Rarer methods that work element by element."""

from __future__ import annotations

import math
from typing import Self

from ..ops import pointwise as ops
from ..ops import special
from .elementwise import Elementwise
from .operands import Operand
from .rule_docs import with_rule


class Special(Elementwise):
    @with_rule(special.exp2)
    def exp2(self) -> Self:
        """`2 ** self`: two raised to the power of each element."""
        return self._apply(special.exp2, self)

    @with_rule(special.erfinv)
    def erfinv(self) -> Self:
        """The inverse of `erf`, for each element between -1 and 1."""
        return self._apply(special.erfinv, self)

    @with_rule(special.asinh)
    def asinh(self) -> Self:
        """The inverse of `sinh`: `log(self + sqrt(self ** 2 + 1))` for each element."""
        return self._apply(special.asinh, self)

    @with_rule(special.acosh)
    def acosh(self) -> Self:
        """The inverse of `cosh`, for each element of 1 or more. A smaller one gives NaN."""
        return self._apply(special.acosh, self)

    @with_rule(special.atanh)
    def atanh(self) -> Self:
        """The inverse of `tanh`, for each element between -1 and 1."""
        return self._apply(special.atanh, self)

    @with_rule(special.hypot)
    def hypot(self, other: Operand) -> Self:
        """`sqrt(self ** 2 + other ** 2)`, the hypotenuse, computed without overflow."""
        other = self._leading(other, (self,))
        return self._apply(special.hypot, self, other)

    @with_rule(special.logaddexp)
    def logaddexp(self, other: Operand) -> Self:
        """`log(exp(self) + exp(other))`, without overflow. It adds log-probabilities."""
        other = self._leading(other, (self,))
        return self._apply(special.logaddexp, self, other)

    arcsinh, arccosh, arctanh = asinh, acosh, atanh

    def __lshift__(self, other: Operand) -> Self:
        return self * self._apply(ops.pow, 2, other)

    def __rshift__(self, other: Operand) -> Self:
        return self // self._apply(ops.pow, 2, other)

    @with_rule(special.fmod)
    def fmod(self, other: Operand) -> Self:
        """The remainder of `self / other`. Unlike `%`, it has the sign of `self`."""
        return self._divided(special.fmod, self, self._leading(other, (self,)))

    @with_rule(special.frac)
    def frac(self) -> Self:
        """The fractional part of each element, with its sign."""
        return self._apply(special.frac, self) if self.is_floating_point() else self - self

    def logit(self, eps: float | None = None) -> Self:
        """The inverse of `sigmoid`. With `eps`, the input is first clamped to [eps, 1 - eps]."""
        p = self if eps is None else self.clamp(eps, 1 - eps)
        return (p / (1 - p)).log()

    @with_rule(special.xlogy)
    def xlogy(self, other: Operand) -> Self:
        """`self * log(other)`, which is taken to be 0 wherever `self` is 0."""
        return self._apply(special.xlogy, self, self._leading(other, (self,)))

    def deg2rad(self) -> Self:
        """Convert angles from degrees to radians."""
        return self * (math.pi / 180)

    def rad2deg(self) -> Self:
        """Convert angles from radians to degrees."""
        return self * (180 / math.pi)
