"""The normal distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..api import Tensor
from ..api.random_tensors import randn
from .distribution import Distribution, broadcast_all

LOG_SQRT_2PI = math.log(math.tau) / 2


class Normal(Distribution):
    """The normal, or Gaussian, distribution with mean `loc` and standard deviation `scale`.

    The two are numbers or tensors, and are broadcast to the batch's shape. `validate_args=False`
    skips the checks of parameters and values.

    >>> normal = minigrad.distributions.Normal(minigrad.zeros(3), 1.0)
    >>> normal.sample((5,)).shape
    (5, 3)
    >>> normal.log_prob(minigrad.tensor([0.0, 1.0, 2.0]))
    tensor([-0.9189, -1.4189, -2.9189])
    """

    has_rsample = True
    _repr_attributes = ("loc", "scale")

    def __init__(self, loc: Any, scale: Any, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, (), validate_args)
        self._check(self.loc == self.loc, self.loc, "numbers as its loc")
        self._check(self.scale > 0, self.scale, "a scale above 0")

    @property
    def mean(self) -> Tensor:
        """The mean of each element of a value."""
        return self.loc

    @property
    def mode(self) -> Tensor:
        """The most likely value."""
        return self.loc

    @property
    def stddev(self) -> Tensor:
        """The standard deviation, which is `scale`."""
        return self.scale

    @property
    def variance(self) -> Tensor:
        """The variance of each element of a value."""
        return self.scale.square()

    def expand(self, batch_shape: Sequence[int]) -> Normal:
        """The same distribution, broadcast to a larger batch."""
        return Normal(self.loc.expand(batch_shape), self.scale, self._validate_args)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        dtype = self.loc.dtype if self.loc.is_floating_point() else None
        return self.loc + randn(self._extended_shape(sample_shape), dtype=dtype) * self.scale

    def _z_score(self, value: Any) -> Tensor:
        return (self._checked_value(value) - self.loc) / self.scale

    def log_prob(self, value: Any) -> Tensor:
        return self._z_score(value).square() * -0.5 - self.scale.log() - LOG_SQRT_2PI

    def cdf(self, value: Any) -> Tensor:
        """The cumulative distribution function: the probability of a sample below `value`."""
        return ((self._z_score(value) * math.sqrt(0.5)).erf() + 1) / 2

    def icdf(self, value: Any) -> Tensor:
        """The inverse of `cdf`: the quantile at the probability `value`."""
        return self.loc + self.scale * (2 * self._checked_value(value) - 1).erfinv() * math.sqrt(2)

    def entropy(self) -> Tensor:
        return self.scale.log() + (0.5 + LOG_SQRT_2PI)
