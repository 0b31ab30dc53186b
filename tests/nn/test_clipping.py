import pytest
from twins import assert_twins

import minigrad
from minigrad import nn


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("clip_grad_norm_", (1,)),
        ("clip_grad_norm_", (100,)),
        ("clip_grad_norm_", (1, 1)),
        ("clip_grad_norm_", (0.5, "inf")),
        ("clip_grad_value_", (0.5,)),
    ],
)
def test_clipping_matches_pytorch(name, args):
    def program(lib):
        parameters = [lib.zeros(shape, requires_grad=True) for shape in [(3, 4), (), (5,), (2,)]]
        for parameter in parameters[:-1]:
            parameter.grad = lib.randn(parameter.shape)
        result = getattr(lib.nn.utils, name)(iter(parameters), *args)
        return result, [parameter.grad for parameter in parameters]

    assert_twins(program)


def test_a_norm_that_is_not_finite_can_be_refused():
    x = minigrad.zeros(2, requires_grad=True)
    x.grad = minigrad.tensor([1, minigrad.inf])
    with pytest.raises(RuntimeError, match="inf"):
        nn.utils.clip_grad_norm_(x, 1, error_if_nonfinite=True)
    assert x.grad.tolist() == [1, minigrad.inf]
