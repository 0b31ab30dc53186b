"""How often each class comes up in several draws."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..api import Tensor
from ..api.creation import arange, zeros
from .categorical import Categorical
from .distribution import Distribution


class Multinomial(Distribution):
    """The count of each class in `total_count` independent draws from a Categorical.

    Give either `probs`, which need not add up to 1, or `logits`. The classes lie along the last
    dimension. `log_prob` takes any counts, whose sum may be below `total_count`. See
    `Distribution` for `validate_args`.
    """

    _repr_attributes = ("probs",)

    def __init__(
        self,
        total_count: int = 1,
        probs: Any = None,
        logits: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        self.total_count, self._classes = total_count, Categorical(probs, logits, validate_args)
        self.probs, self.logits = self._classes.probs, self._classes.logits
        super().__init__(self.probs.shape[:-1], self.probs.shape[-1:], validate_args)

    @property
    def mean(self) -> Tensor:
        """The expected count of each class."""
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        """The variance of each class's count."""
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        draws = self._classes.sample((self.total_count, *sample_shape)).movedim(0, -1)
        counts = zeros(self._extended_shape(sample_shape), dtype=self.probs.dtype)
        return counts.scatter_add(-1, draws, counts.new_ones(draws.shape))

    def log_prob(self, value: Any) -> Tensor:
        x = self._checked_value(value).to(self.probs.dtype)
        valid = (x >= 0) & (x == x.round()) & (x.sum(-1, True) <= self.total_count)
        self._check(valid, x, f"counts whose sum is at most {self.total_count}")
        # The logarithms of 0!, 1!, 2! and so on, in float64 because their differences cancel.
        log_factorials = arange(self.total_count + 1).clamp(min=1).double().log().cumsum(0)
        orderings = log_factorials[x.sum(-1).long()] - log_factorials[x.long()].sum(-1)
        return orderings.to(x.dtype) + (x * self.logits.where(x > 0, 0)).sum(-1)
