import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from study_graphs import diamond, leaf, named, programs

from minigrad import autograd, study


def test_it_prints_each_path_with_its_numbers(capsys):
    loss, x, _ = diamond()
    study.explain(loss, x)
    assert capsys.readouterr().out.splitlines() == [
        "dloss/dx is a sum over 2 paths:",
        "  dloss/dk * dk/dh * dh/dx = 1 * 12 * 2 = 24",
        "  dloss/dh * dh/dx = 1 * 2 = 2",
        "dloss/dx = 24 + 2 = 26",
    ]


@given(programs(), st.sampled_from([0, 1, 3, 40]), st.data())
def test_the_paths_add_up_to_the_gradient(program, limit, data):
    loss, made = program
    x = made[data.draw(st.integers(0, len(made) - 1))]
    chain = study.chain_rule(loss, x, limit=limit)
    (expected,) = autograd.grad(loss, x, materialize_grads=True)
    parts = [term.gradient for term in chain.terms] + [0 if chain.rest is None else chain.rest]
    for total in sum(parts), chain.total:
        np.testing.assert_allclose(total, expected.numpy(), 1e-9, 1e-11)
    assert len(chain.terms) == min(limit, chain.count)
    assert (chain.rest is None) == (chain.count <= limit)
    assert chain.symbol in str(chain)


def test_the_weightiest_paths_come_first():
    y = x = leaf(1.0)
    for a, b in (1, -7), (5, 2), (-3, 4):
        y = a * y + b * y
    terms = study.chain_rule(y, x, limit=5).terms
    assert [term.gradient for term in terms] == [-140, 105, -56, 42, 20]
    assert all(math.prod(term.factors) == term.gradient for term in terms)


def test_exponentially_many_paths():
    y = x = leaf(1.0)
    for _ in range(1000):
        y = y + y
    chain = study.chain_rule(y, x)
    assert chain.count == 2**1000
    assert chain.total == pytest.approx(2.0**1000)
    assert len(str(chain)) < 3000


def test_what_a_hook_changes_is_a_term_of_its_own():
    loss, x, h = diamond()
    h.register_hook(lambda g: g.clamp(max=5))
    chain = study.chain_rule(loss, x)
    assert ([term.gradient for term in chain.terms], chain.hooks) == ([24, 2], -16)
    loss.backward()
    assert chain.total == x.grad == 10


def test_no_path_and_the_empty_path():
    loss, _, _ = diamond()
    assert "dloss/dother = 0, since no path" in str(study.chain_rule(loss, leaf(1.0, "other")))
    assert study.chain_rule(loss, loss).total == 1


def test_a_path_that_ends_in_nan_is_listed_first():
    x = leaf(0.0, "x")
    chain = study.chain_rule(100 * x + 0 * named(x.sqrt(), "root"), x, limit=1)
    assert "root" in chain.terms[0].names
    assert np.isnan(chain.total)


def test_bad_input():
    loss, x, _ = diamond()
    with pytest.raises(RuntimeError, match="requires_grad=True"):
        study.explain(loss, x.detach())
    with pytest.raises(RuntimeError, match="single number"):
        study.explain(x * leaf([1.0, 2.0]), x)
