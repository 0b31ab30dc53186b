"""What is special about a user's Op or Function. Their agreement with PyTorch is tested apart."""

import numpy as np
import pytest

import minigrad
from minigrad.autograd import Function, Op, apply


def function(forward, backward):
    return type(
        "Mine", (Function,), {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    ).apply


@pytest.fixture
def x():
    return minigrad.tensor([1.0, 2.0], requires_grad=True)


def test_an_option_may_have_a_default(x):
    scale = Op("scale", lambda x, *, by=3: x * by, x=lambda g, by: g * by)
    (apply(scale, x) + apply(scale, x, by=2)).sum().backward()
    assert x.grad.tolist() == [5, 5]


def test_an_array_option_is_kept_as_it_was(x):
    scale = Op("scale", lambda x, *, by: x * by, x=lambda g, by: g * by)
    factors = np.float32([3, 4])
    y = apply(scale, x, by=factors)
    factors[:] = 0
    y.sum().backward()
    assert x.grad.tolist() == [3, 4]
    with pytest.raises(TypeError, match="make it an input"):
        apply(scale, x, by=x)


@pytest.mark.parametrize(
    "identity",
    [
        lambda x: apply(Op("same", lambda x: x[:], x=lambda g: g), x),
        function(lambda ctx, x: x, lambda ctx, g: g),
        function(lambda ctx, x: x.detach(), lambda ctx, g: g),
        function(lambda ctx, x: x.view_as(x), lambda ctx, g: g),
    ],
)
def test_a_result_never_shares_its_inputs_memory(identity, x):
    square = x * x
    identity(x).zero_()
    square.sum().backward()
    assert x.grad.tolist() == [2, 4]


def test_one_tensor_returned_twice_gives_two(x):
    a, b = function(lambda ctx, x: (x * 2,) * 2, lambda ctx, g, h: 2 * (g + h))(x)
    a.zero_()
    assert b.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Op("f", lambda a, b: a + b, a=lambda g: g), "one rule for each of a, b"),
        (lambda: Op("f", lambda x: x, x=lambda grad: grad), r"asks for \['grad'\]"),
        (lambda: Op("f", lambda x, *, shape: x, x=lambda g: g), "cannot use the name shape"),
        (lambda: Op("f", np.exp, x=lambda g: g), "must name its inputs"),
        (lambda: apply(Op("f", lambda x: x), 1, 2), "but got 2"),
        (lambda: apply(Op("f", lambda x: 1.0), 1.0), "must return an array"),
    ],
)
def test_a_malformed_op_is_refused(make, message):
    with pytest.raises(TypeError, match=message):
        make()


def saving(ctx, x, factor):
    ctx.save_for_backward(factor)
    return x.numpy() * np.asarray(factor)


def test_a_function_may_save_and_return_ndarrays(x):
    factor = np.float32([3, 4])
    y = function(saving, lambda ctx, g: (g.numpy() * ctx.saved_tensors[0].numpy(), None))(x, factor)
    factor[:] = 0
    y.sum().backward()
    assert x.grad.tolist() == [3, 4]


def test_a_saved_tensor_that_changed_is_an_error(x):
    factor = minigrad.ones(2)
    y = function(saving, lambda ctx, g: (g * ctx.saved_tensors[0], None))(x, factor)
    factor.data[0] = 5
    with pytest.raises(RuntimeError, match="Mine needs its saved tensor"):
        y.sum().backward()


def test_a_change_in_place_is_noticed_without_mark_dirty(x):
    triple = function(lambda ctx, x: x.mul_(3), lambda ctx, g: g * 3)
    y = x * 1
    assert triple(y) is y
    y.sum().backward()
    assert x.grad.tolist() == [3, 3]
    with pytest.raises(RuntimeError, match="leaf"):
        triple(x)


def test_backward_may_change_its_gradient_in_place(x):
    (function(lambda ctx, x: x * 2, lambda ctx, g: g.mul_(2))(x) + x).sum().backward()
    assert x.grad.tolist() == [3, 3]


@pytest.mark.parametrize(
    ("backward", "message"),
    [
        (lambda ctx, g: (g, g), "returned 2 gradients for 1 inputs"),
        (
            lambda ctx, g: minigrad.ones(3),
            r"Mine.backward, a gradient of shape \(3,\) cannot fit \(2,\)",
        ),
        (lambda ctx, g: g.sum(), r"shape \(\) cannot fit \(2,\)"),
    ],
)
def test_a_wrong_return_from_backward_is_explained(backward, message, x):
    with pytest.raises(RuntimeError, match=message):
        function(lambda ctx, x: x * 2, backward)(x).sum().backward()


def test_tensors_hidden_in_a_list_are_refused(x):
    with pytest.raises(TypeError, match="in a list get no gradient"):
        function(lambda ctx, xs: xs[0] * 2, lambda ctx, g: None)([x])
