import pytest
from study_graphs import leaf

import minigrad
from minigrad import autograd, nn
from minigrad.autograd import AnomalyError, detect_anomaly
from minigrad.nn import functional as F


def blame(run):
    with pytest.raises(AnomalyError) as caught, detect_anomaly():
        run()
    return [line.strip() for line in str(caught.value).splitlines()]


def test_forward_names_the_first_op_its_line_and_its_inputs():
    def run():
        shifted = leaf([1.0, 2.0, 5.0]) - 3
        logs = shifted.log()
        return logs * 2

    assert blame(run) == [
        "log made a NaN in the forward pass",
        f'File "{__file__}", line {run.__code__.co_firstlineno + 2}',
        "logs = shifted.log()",
        "input x: shape (3,), from -2 to 2",
        "result: shape (3,), from 0.6931 to 0.6931, 2 NaN",
    ]


@pytest.mark.parametrize("create_graph", [False, True])
def test_backward_names_the_line_that_ran_the_op(create_graph):
    def run():
        roots = leaf([0.0, 4.0]).sqrt()
        roots.sum().backward(create_graph=create_graph)

    lines = blame(run)
    assert lines[0] == "the gradient of sqrt made an infinity in the backward pass"
    assert lines[2:4] == ["roots = leaf([0.0, 4.0]).sqrt()", "input x: shape (2,), from 0 to 4"]


def test_a_failed_pass_leaves_grad_alone_and_says_how_to_get_the_line():
    x = leaf(0.0)
    loss = x.sqrt() + x
    assert "forward pass inside detect_anomaly()" in blame(loss.backward)[1]
    assert x.grad is None


def test_the_line_is_the_users_own_inside_a_layer_and_under_no_grad():
    layer = nn.Linear(2, 2)
    layer.weight.data.fill_(1e30)
    with minigrad.no_grad():
        lines = blame(lambda: layer(minigrad.full((1, 2), 1e30)))
    assert lines[0] == "linear made an infinity in the forward pass"
    assert __file__ in lines[1]


def test_a_nan_in_the_data_is_not_blamed_on_the_op():
    data = minigrad.tensor([1.0, minigrad.nan])
    assert blame(lambda: data * 2)[0].startswith("mul was given a NaN")


def test_a_nan_in_the_data_may_be_replaced():
    data = minigrad.tensor([1.0, minigrad.nan, minigrad.inf])
    with detect_anomaly():
        assert data.nan_to_num(posinf=9).tolist() == [1, 0, 9]


def test_a_gradient_that_arrives_broken_is_not_blamed_on_the_rule():
    y = leaf([1.0, 2.0])[0]
    y.register_hook(lambda g: g * minigrad.nan)
    assert "already held a NaN" in blame(y.backward)[0]


def test_a_function_is_blamed_for_its_backward():
    class Faulty(autograd.Function):
        forward = staticmethod(lambda ctx, x: (x + 1, x + 2))
        backward = staticmethod(lambda ctx, g, _: g / 0)

    lines = blame(lambda: Faulty.apply(leaf(1.0))[0].backward())
    assert lines[0] == "the gradient of Faulty made an infinity in the backward pass"


def test_a_mask_may_hold_infinity_until_it_makes_a_nan():
    def attend(mask):
        scores = leaf([[1.0, 2.0]]).masked_fill(minigrad.tensor([mask]), -minigrad.inf)
        (scores / 2).softmax(1)[0, 0].backward()

    with detect_anomaly():
        attend([False, True])
    assert "made a NaN" in blame(lambda: attend([True, True]))[0]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x * 0).norm(),
        lambda x: (x * 0).std(),
        lambda x: (x * 1000).sigmoid(),
        lambda x: (x * 1000).logsumexp(1),
        lambda x: F.softplus(x * 1000),
        lambda x: F.elu(x * 1000),
        lambda x: F.cross_entropy(x * 1e8, minigrad.tensor([0])),
        lambda x: F.binary_cross_entropy(x.relu(), x.detach().relu().flip(1)),
        lambda x: F.normalize(x * 0),
        lambda x: F.max_pool2d(x[None], 2, padding=1),
        lambda x: x.clamp(min=0),
        lambda x: x.prod(),
        lambda x: x.nan_to_num(),
    ],
)
def test_the_frameworks_own_edge_cases_raise_no_alarm(function):
    x = leaf([[-1.0, 0.0, 1.0]])
    with detect_anomaly():
        function(x).sum().backward()
    assert x.grad.isfinite().all()


def test_it_ends_with_its_block_and_works_as_a_decorator():
    watched = detect_anomaly()(lambda: leaf(-1.0).log())
    for _ in range(2):
        with pytest.raises(AnomalyError):
            watched()
    assert leaf(-1.0).log().isnan()
