"""Methods that compute a function of each element, such as `exp` and `tanh`."""

from __future__ import annotations

from typing import Self

from ..ops import pointwise as ops
from ..ops import special
from .properties import Properties
from .rule_docs import with_rule


class Unary(Properties):
    @with_rule(ops.neg)
    def neg(self) -> Self:
        """`-self`: each element with its sign reversed."""
        return self._apply(ops.neg, self)

    @with_rule(ops.absolute)
    def abs(self) -> Self:
        """The absolute value of each element. At 0, its gradient is taken as 0.

        >>> minigrad.tensor([-2.0, 0.0, 3.0]).abs()
        tensor([2., 0., 3.])
        """
        return self._apply(ops.absolute, self)

    @with_rule(ops.sign)
    def sign(self) -> Self:
        """-1 for each negative element, 1 for each positive one, and 0 for a zero."""
        return self._apply(ops.sign, self)

    @with_rule(ops.square)
    def square(self) -> Self:
        """`self * self`: each element times itself."""
        return self._apply(ops.square, self)

    @with_rule(ops.sqrt)
    def sqrt(self) -> Self:
        """The square root of each element. A negative one gives NaN.

        >>> minigrad.tensor([4.0, 9.0]).sqrt()
        tensor([2., 3.])
        """
        return self._apply(ops.sqrt, self)

    @with_rule(special.rsqrt)
    def rsqrt(self) -> Self:
        """`1 / sqrt(self)`, the reciprocal of each element's square root."""
        return self._apply(special.rsqrt, self)

    @with_rule(ops.exp)
    def exp(self) -> Self:
        """`e ** self`, the exponential of each element. In float32 it overflows past 88.

        >>> minigrad.tensor([0.0, 1.0]).exp()
        tensor([1.0000, 2.7183])
        """
        return self._apply(ops.exp, self)

    @with_rule(ops.expm1)
    def expm1(self) -> Self:
        """`exp(self) - 1`, computed so that it stays accurate for elements near 0."""
        return self._apply(ops.expm1, self)

    @with_rule(ops.log)
    def log(self) -> Self:
        """The natural logarithm of each element. 0 gives -inf, and a negative element NaN.

        >>> minigrad.tensor([1.0, 10.0, 0.0]).log()
        tensor([0.0000, 2.3026,   -inf])
        """
        return self._apply(ops.log, self)

    @with_rule(ops.log1p)
    def log1p(self) -> Self:
        """`log(1 + self)`, computed so that it stays accurate for elements near 0."""
        return self._apply(ops.log1p, self)

    @with_rule(ops.log2)
    def log2(self) -> Self:
        """The logarithm to base 2 of each element, so that 8 gives 3."""
        return self._apply(ops.log2, self)

    @with_rule(ops.log10)
    def log10(self) -> Self:
        """The logarithm to base 10 of each element, so that 1000 gives 3."""
        return self._apply(ops.log10, self)

    @with_rule(ops.sin)
    def sin(self) -> Self:
        """The sine of each element, which is an angle in radians.

        >>> minigrad.tensor([0.0, minigrad.pi / 6]).sin()
        tensor([0.0000, 0.5000])
        """
        return self._apply(ops.sin, self)

    @with_rule(ops.cos)
    def cos(self) -> Self:
        """The cosine of each element, which is an angle in radians.

        >>> minigrad.tensor([0.0, minigrad.pi / 3]).cos()
        tensor([1.0000, 0.5000])
        """
        return self._apply(ops.cos, self)

    @with_rule(special.tan)
    def tan(self) -> Self:
        """The tangent of each element, which is an angle in radians."""
        return self._apply(special.tan, self)

    @with_rule(ops.asin)
    def asin(self) -> Self:
        """The inverse sine: for each element from -1 to 1, an angle from -pi/2 to pi/2."""
        return self._apply(ops.asin, self)

    @with_rule(ops.acos)
    def acos(self) -> Self:
        """The inverse cosine: for each element from -1 to 1, an angle from pi down to 0."""
        return self._apply(ops.acos, self)

    @with_rule(ops.atan)
    def atan(self) -> Self:
        """The inverse tangent: for each element, an angle between -pi/2 and pi/2."""
        return self._apply(ops.atan, self)

    @with_rule(ops.erf)
    def erf(self) -> Self:
        """Gauss's error function of each element, an S-shaped curve from -1 to 1.

        A standard normal number lies below `self` with probability `(1 + erf(self / sqrt(2))) / 2`.
        """
        return self._apply(ops.erf, self)

    @with_rule(special.sinh)
    def sinh(self) -> Self:
        """The hyperbolic sine of each element: `(exp(self) - exp(-self)) / 2`."""
        return self._apply(special.sinh, self)

    @with_rule(special.cosh)
    def cosh(self) -> Self:
        """The hyperbolic cosine of each element: `(exp(self) + exp(-self)) / 2`."""
        return self._apply(special.cosh, self)

    @with_rule(ops.tanh)
    def tanh(self) -> Self:
        """The hyperbolic tangent, which squashes each element into the range from -1 to 1.

        Far from 0 it is nearly flat, so little gradient passes there.

        >>> minigrad.tensor([-5.0, 0.0, 1.0]).tanh()
        tensor([-0.9999,  0.0000,  0.7616])
        """
        return self._apply(ops.tanh, self)

    @with_rule(ops.sigmoid)
    def sigmoid(self) -> Self:
        """`1 / (1 + exp(-self))`, which squashes each element into the range from 0 to 1.

        It turns a score, or logit, into a probability.

        >>> minigrad.tensor([-2.0, 0.0, 2.0]).sigmoid()
        tensor([0.1192, 0.5000, 0.8808])
        """
        return self._apply(ops.sigmoid, self)

    @with_rule(ops.relu)
    def relu(self) -> Self:
        """`max(self, 0)`: each negative element becomes 0, and passes no gradient.

        >>> minigrad.tensor([-2.0, 0.0, 3.0]).relu()
        tensor([0., 0., 3.])
        """
        return self._apply(ops.relu, self)

    def bitwise_not(self) -> Self:
        """`~self`: the opposite of each boolean, or each integer with all of its bits flipped."""
        return self._apply(ops.bitwise_not, self)

    absolute, negative, arcsin, arccos, arctan = abs, neg, asin, acos, atan  # NumPy's names.
    __neg__, __abs__, __invert__ = neg, abs, bitwise_not
