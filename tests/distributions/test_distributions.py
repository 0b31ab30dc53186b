import math
from importlib import import_module

import pytest
from compiled import assert_compiles, with_gradients
from twins import assert_twins, value_and_gradients

import minigrad
from minigrad import distributions
from minigrad.distributions import (
    Bernoulli,
    Categorical,
    Multinomial,
    Normal,
    Uniform,
    kl_divergence,
)

# Each makes a distribution from the library's module and any tensor of shape (2, 3).
CASES = {
    "Normal": lambda D, x: D.Normal(x, x[0].exp()),
    "Normal of a number": lambda D, x: D.Normal(x[0, 0], 2),
    "Uniform": lambda D, x: D.Uniform(x[0] - 9, x.exp()),
    "Bernoulli": lambda D, x: D.Bernoulli(x.sigmoid()),
    "Bernoulli of logits": lambda D, x: D.Bernoulli(logits=x),
    "Categorical": lambda D, x: D.Categorical(x[0].exp()),
    "Categorical of logits": lambda D, x: D.Categorical(logits=x),
    "OneHotCategorical": lambda D, x: D.OneHotCategorical(logits=x),
    "MultivariateNormal": lambda D, x: D.MultivariateNormal(x, x.T @ x + x[0].exp().diag()),
    "Independent": lambda D, x: D.Independent(D.Normal(x, 0.5), 1),
}
every_case = pytest.mark.parametrize("make", CASES.values(), ids=CASES)


def measures(D, make, x, shape):
    p, q = make(D, x), make(D, x / 2)
    sample = p.sample(shape)
    results = [sample, p.log_prob(sample), p.entropy(), D.kl_divergence(p, q)]
    if p.has_rsample:
        results += [p.rsample(shape), p.mean, p.variance, p.stddev]
    if isinstance(p, D.Normal | D.Uniform):
        results += [
            p.cdf(sample),
            p.icdf(x.sigmoid()),
            D.kl_divergence(p.expand((2, 3)), D.Normal(x, 2)),
        ]
    return results


def joined(lib, results):
    return lib.cat([x.float().reshape(-1) for x in results])


def test_every_distribution_has_a_case():
    kinds = {name for name, value in vars(distributions).items() if isinstance(value, type)}
    assert kinds - set(CASES) == {"Distribution", "Multinomial"}


@every_case
@pytest.mark.parametrize("shape", [(), (4, 5)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_samples_values_and_gradients_match_pytorch(make, shape, dtype):
    def program(lib):
        x = lib.randn(2, 3, dtype=getattr(lib, dtype), requires_grad=True)
        D = import_module(f"{lib.__name__}.distributions")
        results, p = measures(D, make, x, shape), make(D, x)
        facts = p.batch_shape, p.event_shape, [each.requires_grad for each in results]
        return results, facts, value_and_gradients(lib, joined(lib, results), x)

    assert_twins(program, rtol=1e-4, atol=1e-5)


@every_case
def test_it_compiles(make):
    step = with_gradients(lambda x: joined(minigrad, measures(distributions, make, x, ())))
    assert_compiles(step, minigrad.randn(2, 3))


@pytest.mark.parametrize("shape", [(), (4, 5)])
@pytest.mark.parametrize("count", [1, 30])
def test_multinomial_matches_pytorch(count, shape):
    def program(lib):
        x = lib.randn(2, 3, requires_grad=True)
        p = import_module(f"{lib.__name__}.distributions").Multinomial(count, logits=x)
        sample = p.sample(shape)
        results = [p.log_prob(sample), p.log_prob(sample // 2), p.mean, p.variance]
        return sample, value_and_gradients(lib, joined(lib, results), x)

    assert_twins(program, rtol=1e-4, atol=1e-4)


def test_a_class_that_is_ruled_out_gives_no_nan():
    logits = minigrad.tensor([0.5, -math.inf, 0], requires_grad=True)
    p, even = Categorical(logits=logits), Categorical(minigrad.ones(3))
    (p.entropy() + p.log_prob(minigrad.tensor(2)) + kl_divergence(p, even)).backward()
    assert logits.grad.isfinite().all() and 1 not in p.sample((50,))
    assert kl_divergence(even, p) == math.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Normal(0, minigrad.tensor([1, -2.0])), "scale above 0, but got -2"),
        (lambda: Normal(math.nan, 1), "loc, but got nan"),
        (lambda: Uniform(1, 1), "low below"),
        (lambda: Uniform(0, 1).log_prob(2), "from low to high"),
        (lambda: Bernoulli(1.5), "from 0 to 1"),
        (lambda: Bernoulli(0.5).log_prob(0.3), "0 or 1"),
        (lambda: Bernoulli(0.5, 0.5), "either probs or logits"),
        (lambda: Categorical(-minigrad.ones(2)), "0 or more"),
        (lambda: Categorical(minigrad.ones(2)).log_prob(2), "from 0 to 1, but got 2"),
        (lambda: Categorical(minigrad.ones(2)).rsample(), "use sample"),
        (lambda: Multinomial(2, minigrad.ones(2)).log_prob([2, 1]), "at most 2"),
        (lambda: kl_divergence(Normal(0, 1), Bernoulli(0.5)), "register_kl"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises((ValueError, NotImplementedError), match=message):
        call()
