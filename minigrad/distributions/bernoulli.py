"""The Bernoulli distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..api import Tensor
from ..nn.functional import binary_cross_entropy_with_logits
from .distribution import Distribution, broadcast_all, clamp_probs, probs_or_logits


class Bernoulli(Distribution):
    """A coin, which gives 1 with probability `probs` and otherwise 0.

    Give either `probs` or their log-odds, `logits`.

    `validate_args=False` skips the checks of parameters and values.

    >>> minigrad.distributions.Bernoulli(probs=0.25).log_prob(minigrad.tensor([0.0, 1.0])).exp()
    tensor([0.7500, 0.2500])
    """

    def __init__(
        self, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        given = probs_or_logits(probs, logits)
        super().__init__(given.shape, (), validate_args)
        if probs is None:
            self._check(given == given, given, "numbers as its logits")
            self._repr_attributes, self.probs, self.logits = ("logits",), given.sigmoid(), given
        else:
            self._check((given >= 0) & (given <= 1), given, "probs from 0 to 1")
            self._repr_attributes, self.probs = ("probs",), given
            clamped = clamp_probs(given)
            self.logits = clamped.log() - (-clamped).log1p()

    @property
    def mean(self) -> Tensor:
        """The mean of each element of a value."""
        return self.probs

    @property
    def variance(self) -> Tensor:
        """The variance of each element of a value."""
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.probs.detach().expand(self._extended_shape(sample_shape)).bernoulli()

    def log_prob(self, value: Any) -> Tensor:
        logits, x = broadcast_all(self.logits, value)
        self._check((x == 0) | (x == 1), x, "0 or 1 as values")
        return -binary_cross_entropy_with_logits(logits, x, reduction="none")

    def entropy(self) -> Tensor:
        return binary_cross_entropy_with_logits(self.logits, self.probs, reduction="none")
