"""The uniform distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..api import Tensor
from ..api.random_tensors import rand
from .distribution import Distribution, broadcast_all


class Uniform(Distribution):
    """The uniform distribution from `low` up to, but not including, `high`.

    The two are numbers or tensors, and are broadcast to the batch's shape. `validate_args=False`
    skips the checks of parameters and values.
    """

    has_rsample = True
    _repr_attributes = ("low", "high")

    def __init__(self, low: Any, high: Any, validate_args: bool | None = None) -> None:
        self.low, self.high = broadcast_all(low, high)
        super().__init__(self.low.shape, (), validate_args)
        self._check(self.low < self.high, self.low, "a low below its high")

    @property
    def mean(self) -> Tensor:
        """The mean of each element of a value."""
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Tensor:
        """The variance of each element of a value."""
        return (self.high - self.low).square() / 12

    def expand(self, batch_shape: Sequence[int]) -> Uniform:
        """The same distribution, broadcast to a larger batch."""
        return Uniform(self.low.expand(batch_shape), self.high, self._validate_args)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        dtype = self.low.dtype if self.low.is_floating_point() else None
        return self.icdf(rand(self._extended_shape(sample_shape), dtype=dtype))

    def log_prob(self, value: Any) -> Tensor:
        x = self._checked_value(value)
        self._check((self.low <= x) & (x <= self.high), x, "values from low to high")
        return ((self.low <= x) & (x < self.high)).to(self.low.dtype).log() - self.entropy()

    def cdf(self, value: Any) -> Tensor:
        """The cumulative distribution function: the probability of a sample below `value`."""
        return ((self._checked_value(value) - self.low) / (self.high - self.low)).clamp(0, 1)

    def icdf(self, value: Any) -> Tensor:
        """The inverse of `cdf`: the quantile at the probability `value`."""
        return self.low + (self.high - self.low).mul(value)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()
