import pytest
from twins import assert_twins

import minigrad
from minigrad import nn


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("zeros_", ()),
        ("ones_", ()),
        ("constant_", (0.3,)),
        ("uniform_", (-2, 3)),
        ("normal_", (1, 0.5)),
        ("trunc_normal_", ()),
        ("trunc_normal_", (0, 0.1, -0.2, 0.2)),
        ("trunc_normal_", (1, 2, 3, 6)),
        ("xavier_uniform_", (2,)),
        ("xavier_normal_", ()),
        ("kaiming_uniform_", (0.2,)),
        ("kaiming_normal_", (0, "fan_out", "tanh")),
    ],
)
@pytest.mark.parametrize("shape", [(3, 4), (6, 5, 3, 3)])
def test_initialisers_match_pytorch(name, args, shape):
    def program(lib):
        weight = lib.nn.Parameter(lib.full(shape, 9.0))
        assert getattr(lib.nn.init, name)(weight, *args) is weight
        return weight, lib.rand(1)

    assert_twins(program)


def test_eye():
    assert nn.init.eye_(minigrad.ones(2, 3)).tolist() == [[1, 0, 0], [0, 1, 0]]


def test_truncation_far_out_in_the_tail_ends():
    minigrad.manual_seed(0)
    values = nn.init.trunc_normal_(minigrad.empty(2000), a=6, b=minigrad.inf)
    assert values.min() >= 6 and values.mean().item() == pytest.approx(6.158, abs=0.02)


def test_errors_name_the_cause():
    with pytest.raises(ValueError, match=r"\(3,\).*zeros_"):
        nn.init.xavier_uniform_(minigrad.ones(3))
    with pytest.raises(ValueError, match="'swish'"):
        nn.init.kaiming_normal_(minigrad.ones(3, 3), nonlinearity="swish")
    with pytest.raises(ValueError, match="a below b"):
        nn.init.trunc_normal_(minigrad.ones(3), a=1, b=0)
