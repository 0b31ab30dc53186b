import numpy as np
import pytest
from hypothesis import given
from study_graphs import diamond, leaf, programs

import minigrad
from minigrad import autograd, study
from minigrad.core.extension import grad_array_of


def test_each_step_adds_up_what_its_inputs_give():
    loss, x, _ = diamond()
    steps = list(study.forward_steps(loss, {x: 1.0}))
    assert [(step.name, step.tangent) for step in steps] == [("h", 2), ("k", 24), ("loss", 26)]
    assert [(part.of, part.slope, part.gives) for part in steps[2].contributions] == [
        ("k", 1, 24), ("h", 1, 2),
    ]  # fmt: skip
    assert "2 * 12 = 24" in str(steps[1])


@given(programs())
def test_forward_mode_agrees_with_backward(program):
    loss, made = program
    gradients = autograd.grad(loss, made, retain_graph=True, allow_unused=True)
    random = np.random.default_rng(0)
    used = [(x, g) for x, g in zip(made, gradients) if x.is_leaf and g is not None]
    tangents = {x: random.uniform(-1, 1, x.shape) for x, _ in used}
    steps = list(study.forward_steps(loss, tangents))
    expected = sum((g.numpy() * tangents[x]).sum() for x, g in used)
    np.testing.assert_allclose(steps[-1].tangent, expected, 1e-10, 1e-12)
    for step in steps:
        if step.name.startswith("t"):
            total = sum(part.gives for part in step.contributions)
            np.testing.assert_allclose(total, step.tangent, 1e-10, 1e-12)
    assert all(grad_array_of(x) is None for x in made)


def test_it_works_on_single_numbers_after_backward():
    loss, x, _ = diamond()
    loss.backward()
    assert list(study.forward_steps(loss, {x: 1}))[-1].tangent == 26


def test_a_graph_with_no_forward_mode_still_replays_backward():
    class Double(autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return 2 * x

        @staticmethod
        def backward(ctx, g):
            return minigrad.tensor(2 * g.detach().numpy())

    x = leaf(1.0)
    assert "Forward from" in study.replay(2 * x).html()
    assert "Forward from" not in study.replay(Double.apply(x)).html()
    with pytest.raises(RuntimeError, match="backward of Double"):
        study.replay(Double.apply(x), tangents={x: 1})


@pytest.mark.parametrize(
    ("tangents", "error", "words"),
    [
        (lambda x: x, TypeError, "dict"),
        (lambda x: {"x": 1}, TypeError, "dict"),
        (lambda x: {leaf(1.0): 1}, ValueError, "not in this graph"),
        (lambda x: {x: [1, 2, 3]}, ValueError, "shape"),
    ],
)
def test_bad_tangents(tangents, error, words):
    x = leaf([1.0, 2.0])
    with pytest.raises(error, match=words):
        study.forward_steps(x * 2, tangents(x))
