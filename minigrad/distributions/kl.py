"""The Kullback-Leibler divergence, with a closed formula for each pair of distributions."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import product
from typing import Any, TypeAlias

from ..api import Tensor
from ..api.call_marks import marked
from ..nn.functional import logsigmoid
from .bernoulli import Bernoulli
from .categorical import Categorical, OneHotCategorical
from .distribution import Distribution
from .independent import Independent
from .multivariate_normal import MultivariateNormal
from .normal import Normal
from .uniform import Uniform

Formula: TypeAlias = Callable[[Any, Any], Any]
_FORMULAS: dict[tuple[type, ...], Formula] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[Formula], Formula]:
    """A decorator that teaches `kl_divergence` the formula for one more pair of classes.

    The decorated function takes `(p, q)`, which are a `type_p` and a `type_q`.
    """

    def register(formula: Formula) -> Formula:
        _FORMULAS[type_p, type_q] = formula
        return formula

    return register


@marked
def kl_divergence(p: Distribution, q: Distribution) -> Any:
    """KL(p || q): the mean of `p.log_prob(x) - q.log_prob(x)` when `x` is drawn from `p`.

    The result has one value for each distribution in the batch.

    >>> from minigrad.distributions import Normal, kl_divergence
    >>> kl_divergence(Normal(1.0, 1.0), Normal(0.0, 1.0))
    tensor(0.5000)
    """
    for classes in product(type(p).__mro__, type(q).__mro__):
        if classes in _FORMULAS:
            return _FORMULAS[classes](p, q)
    raise NotImplementedError(
        f"there is no formula for the divergence of {type(p).__name__} from {type(q).__name__}. "
        f"Estimate it from samples, or add one with register_kl."
    )


@register_kl(Normal, Normal)
def _normal(p: Normal, q: Normal) -> Tensor:
    ratio = (p.scale / q.scale).square()
    return (ratio + ((p.loc - q.loc) / q.scale).square() - 1 - ratio.log()) / 2


@register_kl(Uniform, Uniform)
def _uniform(p: Uniform, q: Uniform) -> Tensor:
    return (q.entropy() - p.entropy()).masked_fill((q.low > p.low) | (q.high < p.high), math.inf)


@register_kl(Uniform, Normal)
def _uniform_from_normal(p: Uniform, q: Normal) -> Any:
    return p.variance / (2 * q.variance) - q.log_prob(p.mean) - p.entropy()


@register_kl(MultivariateNormal, MultivariateNormal)
def _multivariate_normal(p: MultivariateNormal, q: MultivariateNormal) -> Any:
    trace = (q.precision_matrix * p.covariance_matrix).sum((-2, -1))
    return trace / 2 - q.log_prob(p.loc) - p.entropy()


def _outcome_term(p: Tensor, q: Tensor, log_ratio: Tensor) -> Tensor:
    """`p * log(p / q)` for one outcome: 0 where `p` is 0, and infinite where only `q` is."""
    terms = p * log_ratio.masked_fill((p == 0) | (q == 0), 0)
    return terms.masked_fill((p > 0) & (q == 0), math.inf)


@register_kl(Bernoulli, Bernoulli)
def _bernoulli(p: Bernoulli, q: Bernoulli) -> Tensor:
    ones = _outcome_term(p.probs, q.probs, logsigmoid(p.logits) - logsigmoid(q.logits))
    zeros = _outcome_term(1 - p.probs, 1 - q.probs, logsigmoid(-p.logits) - logsigmoid(-q.logits))
    return ones + zeros


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _categorical(p: Categorical, q: Categorical) -> Tensor:
    return _outcome_term(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Independent, Independent)
def _independent(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise ValueError(f"events of shape {p.event_shape} and {q.event_shape} do not compare")
    return p._sum_over_event(kl_divergence(p.base_dist, q.base_dist))
