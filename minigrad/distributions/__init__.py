"""Probability distributions, to draw from and to differentiate."""

# This file is a list of public names, which `name as name` makes public to type checkers.
# ruff: noqa: I001

from .bernoulli import Bernoulli as Bernoulli
from .categorical import Categorical as Categorical, OneHotCategorical as OneHotCategorical
from .distribution import Distribution as Distribution
from .independent import Independent as Independent
from .kl import kl_divergence as kl_divergence, register_kl as register_kl
from .multinomial import Multinomial as Multinomial
from .multivariate_normal import MultivariateNormal as MultivariateNormal
from .normal import Normal as Normal
from .uniform import Uniform as Uniform
