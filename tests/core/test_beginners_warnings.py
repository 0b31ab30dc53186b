"""Mistakes that would otherwise be silent get a warning, at the user's own line."""

import pytest

import minigrad


def test_the_grad_of_a_rebound_weight():
    w = minigrad.ones(2, requires_grad=True)
    w.sum().backward()
    w = w - 0.1 * w.grad
    w.sum().backward()
    with pytest.warns(UserWarning, match=r"not a leaf.*w -= lr.*retain_grad") as caught:
        assert w.grad is None
    assert caught[0].filename == __file__


def test_a_grad_that_can_be_filled_in_is_read_in_silence():
    w = minigrad.ones(2, requires_grad=True)
    retained, asked = w * 2, w * 3
    retained.retain_grad()
    assert w.grad is retained.grad is retained.detach().grad is None
    asked.sum().backward(inputs=[asked])
    assert asked.grad.tolist() == [1, 1]


@pytest.mark.parametrize(
    "copy",
    [
        minigrad.tensor,
        lambda x: minigrad.Tensor([x]),
        lambda x: minigrad.FloatTensor([x]),
        minigrad.zeros(1).new_tensor,
        lambda x: minigrad.tensor([[x]]),
        lambda x: minigrad.as_tensor([x]),
        lambda x: minigrad.full((1,), x),
    ],
)
def test_a_copy_that_cuts_the_graph(copy):
    hidden = minigrad.tensor(1.0, requires_grad=True) * 2
    with pytest.warns(UserWarning, match="no gradient will flow back") as caught:
        cut = copy(hidden)
    assert (cut.item(), cut.requires_grad, caught[0].filename) == (2, False, __file__)
    assert copy(hidden.detach()).item() == 2
    with minigrad.no_grad():
        assert copy(hidden).item() == 2


@pytest.mark.parametrize("softmax", [minigrad.softmax, minigrad.Tensor.log_softmax])
def test_softmax_needs_its_dim(softmax):
    with pytest.raises(TypeError, match="'dim'"):
        softmax(minigrad.ones(2, 3))


def test_none_in_place_of_a_tensor():
    w = minigrad.ones(2, requires_grad=True)
    with pytest.raises(TypeError, match=r"got None.*`return`.*\.grad"):
        w - w.grad
