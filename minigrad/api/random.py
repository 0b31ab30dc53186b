"""Methods that draw random numbers, or fill a tensor with them."""

from __future__ import annotations

import math
import operator
from typing import Any, Self

import numpy as np

from ..core.dtypes import DType
from ..ops.op import ShapeError
from ..ops.primitives import Array, Shape, require
from .operands import Operand, plain
from .sampling import bernoulli, choices, exponential, normal, uniform
from .sampling import integers as sample_integers
from .statistics import Statistics
from .stream import draw


class Random(Statistics):
    def _drawn(self, sample: Any, generator: Any) -> Self:
        return self._adopt(draw(sample, generator, self.shape, float_dtype(self.dtype)))

    def bernoulli(self, *, generator: Any = None) -> Self:
        """For each element, draw 1 with the probability that it holds, and otherwise 0.

        A `generator` takes the place of the default one.

        >>> minigrad.tensor([0.0, 0.5, 1.0]).bernoulli()
        tensor([0., 0., 1.])
        """
        p = self._array
        check((p >= 0) & (p <= 1), p, "a probability lies from 0 to 1, so not {}")
        return self._as_dtype(self._drawn(uniform, generator) < self, p.dtype)

    def multinomial(
        self, num_samples: int, replacement: bool = False, *, generator: Any = None
    ) -> Self:
        """Draw `num_samples` indices, each as likely as its weight, from each row of weights.

        The weights need not add up to 1. Only with `replacement` can an index be drawn twice. A
        `generator` takes the place of the default one.

        >>> minigrad.tensor([0.0, 9.0, 1.0]).multinomial(5, replacement=True)
        tensor([2, 1, 1, 2, 1])
        """
        weights = self.detach()
        if weights.ndim not in (1, 2):
            raise ShapeError(f"multinomial takes a vector or a matrix, not shape {weights.shape}")
        if num_samples < 1:
            raise ValueError(f"multinomial draws 1 sample or more, not {num_samples}")
        array = (weights if weights.is_floating_point() else weights.double())._array
        check((array >= 0) & (array < math.inf), weights, "a weight of multinomial cannot be {}")
        possible, needed = np.add.reduce(array > 0, -1), 1 if replacement else num_samples
        message = f"this draw needs {needed} weights above 0 in each row, but one row has {{}}"
        check(possible >= needed, possible, message)
        return self._adopt(draw(choices, generator, array, num_samples, replacement))

    def uniform_(self, low: float = 0, to: float = 1, *, generator: Any = None) -> Self:
        """Fill this tensor with numbers drawn uniformly from `low` up to but not including `to`.

        A `generator` takes the place of the default one.
        """
        if low > to:
            raise ValueError(f"uniform_ needs the lower bound first, but got {low} and {to}")
        return self.copy_(self._drawn(uniform, generator) * (to - low) + low)

    def normal_(self, mean: float = 0, std: float = 1, *, generator: Any = None) -> Self:
        """Fill this tensor with normal numbers, of this `mean` and the standard deviation `std`.

        A `generator` takes the place of the default one.
        """
        check(std >= 0, std, "a standard deviation cannot be {}")
        return self.copy_((self._drawn(normal, generator) * std + mean).detach())

    def exponential_(self, lambd: float = 1, *, generator: Any = None) -> Self:
        """Fill this tensor with numbers from an exponential distribution whose rate is `lambd`.

        A `generator` takes the place of the default one.
        """
        check(lambd > 0, lambd, "the rate of exponential_ must be above 0, not {}")
        return self.copy_(self._adopt(draw(exponential, generator, self.shape)) / lambd)

    def bernoulli_(self, p: Operand = 0.5, *, generator: Any = None) -> Self:
        """Set each element to 1 with the probability `p`, and otherwise to 0.

        A `generator` takes the place of the default one.
        """
        if not isinstance(p := plain(p), int | float):
            return self.copy_(self._operand(p).expand(self.shape).bernoulli(generator=generator))
        check(0 <= p <= 1, p, "a probability lies from 0 to 1, so not {}")
        return self.copy_(self._adopt(draw(bernoulli, generator, self.shape, p)))

    def random_(self, low: Any = None, to: int | None = None, *, generator: Any = None) -> Self:
        """Fill with random integers, as `random_(to)` or `random_(low, to)`, never `to` itself.

        Without a bound, they run from 0 to the largest that the dtype can hold exactly. A
        `generator` takes the place of the default one.
        """
        bounds = [bound for bound in (low, to) if bound is not None]
        bounds = bounds or [_largest_exact_integer(self.dtype) + 1]
        return self.copy_(self._adopt(integers(generator, self.shape, self.dtype, *bounds)))


def _largest_exact_integer(dtype: DType) -> int:
    """The number up to which a dtype can hold every integer."""
    if dtype.kind == "f":
        return 2 << np.finfo(dtype).nmant
    return 1 if dtype.kind == "b" else int(np.iinfo(dtype).max)


def float_dtype(dtype: DType) -> DType:
    """`dtype` itself, once it is known to be a float."""
    if dtype.kind != "f":
        raise TypeError(f"this distribution needs a float dtype, not {dtype}: see randint")
    return dtype


def integers(generator: Any, shape: Shape, dtype: DType, *bounds: Any) -> Array:
    """Random integers. `bounds` is (high,) or (low, high), and `high` is never drawn."""
    low, high = map(operator.index, [0, *bounds][-2:])
    if low >= high:
        raise ValueError(f"randint needs low below high, but got {low} and {high}")
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= low < high <= np.iinfo(dtype).max + 1:
        raise ValueError(f"{dtype} cannot hold every number from {low} to {high - 1}")
    return draw(sample_integers, generator, shape, low, high)


def check(holds: Any, values: Any, message: str) -> None:
    """Raise ValueError unless `holds` is true everywhere, with a wrong value in the message.

    `holds` and `values` may each be a Tensor, an array or a number.
    """
    if holds is not True:
        holds = np.False_ if holds is False else getattr(holds, "_array", holds)
        require(holds, getattr(values, "_array", values), ValueError, message)
