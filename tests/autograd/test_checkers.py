"""The checkers pass right rules, catch planted faults, and say what is wrong."""

import subprocess
import sys

import numpy as np
import pytest

import minigrad
from minigrad.autograd import (
    Function,
    GradcheckError,
    Op,
    apply,
    check_op,
    gradcheck,
    gradgradcheck,
)


def cube(rule):
    return Op("cube", lambda x: x**3, x=rule)


def variable(*values):
    return minigrad.tensor(values, dtype=minigrad.float64, requires_grad=True)


def doubling_in_place(g, x):
    g *= 3
    return g * x * x


def changing_its_input(x):
    with minigrad.no_grad():
        x += 1
    return x * 2


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (cube(lambda g, x: -3 * g * x * x), "sign is wrong"),
        (cube(lambda g, x: g * x * x), "lacks a factor of 3"),
        (cube(lambda g, x: 3 * x * x), "upstream gradient times"),
        (cube(lambda g, x: 3 * abs(g) * x * x), "by central differences"),
        (cube(lambda g: 0 * g), "No gradient arrived"),
        (cube(lambda g, x: g / (x - x)), "divide by zero"),
        (cube(doubling_in_place), "changed its upstream gradient in place"),
        # The outputs sum to 1, so a check of out.sum() would pass this.
        (Op("share", lambda x: x / np.sum(x), x=lambda g: 0 * g), "No gradient arrived"),
    ],
)
def test_gradcheck_catches_and_explains(op, message):
    x = variable(1, 2)
    with pytest.raises(GradcheckError, match=message):
        gradcheck(lambda x: apply(op, x), x)
    assert gradcheck(lambda x: apply(op, x), x, raise_exception=False) is False
    assert x.tolist() == [1, 2] and x.grad is None


def test_a_changed_input_and_a_cut_graph_are_faults():
    with pytest.raises(GradcheckError, match="input 0 was changed in place"):
        gradcheck(changing_its_input, variable(1, 2))
    with pytest.raises(GradcheckError, match="was the graph cut"):
        gradcheck(lambda x: x.detach() * 2, variable(1, 2))


def test_gradcheck_takes_constants_several_outputs_and_weights_behind_a_closure():
    x, weight = variable(1, 2), variable(3, 4)
    assert gradcheck(lambda x, n, _: ((x * weight) ** n, x.argmax(), x[0]), (x, 2, weight))
    with minigrad.no_grad():
        assert gradgradcheck(lambda x: x.exp(), [x], [minigrad.ones(2).double()])


def test_gradcheck_refuses_what_it_cannot_check():
    with pytest.raises(TypeError, match="double"):
        gradcheck(minigrad.exp, minigrad.ones(2, requires_grad=True))
    with pytest.raises(ValueError, match="requires_grad"):
        gradcheck(minigrad.exp, minigrad.ones(2).double())
    with pytest.raises(TypeError, match="no Tensor of floats"):
        gradcheck(minigrad.argmax, variable(1, 2))


class FirstOrderOnly(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.slope = 2 * x
        return x * x

    @staticmethod
    def backward(ctx, g):
        return g * ctx.slope


def test_a_backward_that_is_not_recorded_fails_only_the_second_order():
    assert check_op(FirstOrderOnly, order=1, examples=10)
    with pytest.raises(GradcheckError, match=r"(?s)second-order.*saved inputs"):
        check_op(FirstOrderOnly, examples=10)


def test_check_op_passes_right_rules_with_kinks_domains_and_patterns():
    assert check_op(cube(lambda g, x: 3 * g * x * x), examples=10)
    assert check_op(lambda a, b: a.maximum(b).relu(), examples=10)
    assert check_op(minigrad.pow, domain=[(0, 2), (-1, 1)], examples=10)
    assert check_op(minigrad.matmul, shapes="(m,k),(k,n)->(m,n)", examples=5)
    assert check_op(minigrad.dot, shapes=[(3,), (3,)], examples=5)


def test_check_op_reports_a_smallest_input():
    wrong_when_negative = Op("abs", lambda x: abs(x), x=lambda g: g)
    with pytest.raises(GradcheckError, match=r"input 0 = -1\.0\n"):
        check_op(wrong_when_negative)


def test_check_op_finds_a_fault_that_needs_broadcasting():
    careless = Op("add", lambda a, b: a + b, a=lambda g: g, b=lambda g, shape: np.reshape(g, shape))
    with pytest.raises(GradcheckError, match="cannot reshape"):
        check_op(careless)


def test_check_op_asks_for_a_domain_rather_than_pass_on_nans():
    with pytest.raises(GradcheckError, match="Pass a `domain`"):
        check_op(minigrad.log)


def test_importing_minigrad_loads_nothing_heavier_than_numpy():
    heavy = {"hypothesis", "scipy", "llvmlite", "matplotlib", "sklearn", "safetensors", "torch"}
    script = f"import sys, minigrad; print(sorted(set(sys.modules) & {heavy}))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_a_rule_that_fails_only_on_a_batch_is_told_so():
    def softmax(x):
        return np.exp(x) / np.sum(np.exp(x), -1, keepdims=True)

    of_a_vector = Op("softmax", softmax, x=lambda g, out: out * (g - np.sum(g * out)))
    with pytest.raises(GradcheckError, match=r"passes on the shapes \(n\) alone. A batch"):
        check_op(of_a_vector, shapes="(n)", examples=50)
    assert check_op(of_a_vector, shapes=[(3,)], examples=3)
    with pytest.raises(GradcheckError) as caught:
        check_op(Op("softmax", softmax, x=lambda g: g), shapes="(n)", examples=5)
    assert "batch" not in str(caught.value)


@pytest.mark.parametrize("rule", [lambda g: g.copy(), lambda g, x: g * np.ones_like(x)])
def test_a_right_rule_that_needs_arrays_passes_the_first_order(rule):
    shift = Op("shift", lambda x: x + 1, x=rule)
    with pytest.raises(
        GradcheckError, match=r"(?s)^The first-order check passes.*Tensors.*order=1"
    ):
        check_op(shift, examples=3)
    assert check_op(shift, order=1, examples=3)
