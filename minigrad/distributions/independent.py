"""Treating a batch of independent distributions as one distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..api import Tensor
from .distribution import Distribution


class Independent(Distribution):
    """Treats a batch of independent distributions as one distribution of larger values.

    The last `reinterpreted_batch_ndims` batch dimensions of `base_distribution` move to the event,
    so `log_prob` and `entropy` sum over them. `Independent(Normal(loc, scale), 1)` is thus a normal
    distribution of vectors, with a diagonal covariance. The checks are those of the base
    distribution, whatever `validate_args` says.
    """

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        self.base_dist = base_distribution
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        batch = base_distribution.batch_shape
        if (kept := len(batch) - reinterpreted_batch_ndims) < 0:
            raise ValueError(
                f"a batch of shape {batch} lacks {reinterpreted_batch_ndims} dimensions"
            )
        super().__init__(batch[:kept], batch[kept:] + base_distribution.event_shape, validate_args)
        self.has_rsample = base_distribution.has_rsample

    @property
    def mean(self) -> Tensor:
        """The mean of each element of a value."""
        return self.base_dist.mean

    @property
    def mode(self) -> Tensor:
        """The most likely value."""
        return self.base_dist.mode

    @property
    def variance(self) -> Tensor:
        """The variance of each element of a value."""
        return self.base_dist.variance

    def _sum_over_event(self, x: Tensor) -> Tensor:
        count = self.reinterpreted_batch_ndims
        return x.flatten(-count).sum(-1) if count else x

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Any) -> Tensor:
        return self._sum_over_event(self.base_dist.log_prob(value))

    def entropy(self) -> Tensor:
        return self._sum_over_event(self.base_dist.entropy())
