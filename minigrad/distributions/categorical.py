"""Distributions over a fixed number of classes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..api import ShapeError, Tensor
from ..nn.functional import one_hot
from .distribution import Distribution, clamp_probs, probs_or_logits


class Categorical(Distribution):
    """A choice among classes. A sample is the index of one.

    Give either `probs`, which need not add up to 1, or `logits`, their logarithms plus any
    constant. The classes lie along the last dimension.

    `validate_args=False` skips the checks of parameters and values.

    >>> policy = minigrad.distributions.Categorical(logits=minigrad.zeros(32, 4))
    >>> action = policy.sample()
    >>> action.shape, policy.log_prob(action)[0].exp()
    ((32,), tensor(0.2500))
    """

    def __init__(
        self, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        given = probs_or_logits(probs, logits)
        if not given.ndim:
            raise ShapeError("Categorical needs a value for each class, not a single number")
        super().__init__(given.shape[:-1], (), validate_args)
        if probs is None:
            self._repr_attributes, self.logits = ("logits",), given.log_softmax(-1)
            self.probs = self.logits.exp()
            self._check(self.probs >= 0, self.probs, "a finite logit in each row, and no NaN")
        else:
            self._repr_attributes, self.probs = ("probs",), given / given.sum(-1, True)
            valid = (given >= 0) & (self.probs >= 0)
            self._check(valid, given, "probs of 0 or more, with some above 0 in each row")
            self.logits = clamp_probs(self.probs).log()

    @property
    def mode(self) -> Tensor:
        """The most likely value."""
        return self.probs.argmax(-1)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        rows = self.probs.detach().reshape(-1, self.probs.shape[-1])
        drawn = rows.multinomial(math.prod(sample_shape), True)
        return drawn.T.reshape(*sample_shape, *self.batch_shape)

    def log_prob(self, value: Any) -> Tensor:
        x, classes = self._checked_value(value), self.probs.shape[-1]
        labels = x.long()
        valid = (x >= 0) & (x < classes) & (x == labels)
        self._check(valid, x, f"values from 0 to {classes - 1}")
        if not self.batch_shape:
            return self.logits.take(labels)
        return self.logits[(*np.indices(self.batch_shape, sparse=True), labels)]

    def entropy(self) -> Tensor:
        finite = self.logits.clamp(min=float(np.finfo(self.logits.dtype).min))
        return -(finite * self.probs).sum(-1)


class OneHotCategorical(Distribution):
    """A choice among classes, whose sample is a one-hot vector: 1 at its class, and 0 elsewhere.

    See `Categorical` for the arguments.
    """

    _repr_attributes = ("probs",)

    def __init__(
        self, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        self._classes = Categorical(probs, logits, validate_args)
        self.probs, self.logits = self._classes.probs, self._classes.logits
        super().__init__(self.probs.shape[:-1], self.probs.shape[-1:], validate_args)

    @property
    def mean(self) -> Tensor:
        """The mean of each element of a value."""
        return self.probs

    @property
    def variance(self) -> Tensor:
        """The variance of each element of a value."""
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return one_hot(self._classes.sample(sample_shape), *self.event_shape).to(self.probs.dtype)

    def log_prob(self, value: Any) -> Tensor:
        x = self._checked_value(value)
        self._check(((x == 0) | (x == 1)) & (x.sum(-1, True) == 1), x, "one-hot rows as values")
        return self._classes.log_prob(x.argmax(-1))

    def entropy(self) -> Tensor:
        return self._classes.entropy()
