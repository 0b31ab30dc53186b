"""Mistakes that would otherwise be silent get a warning, at the user's own line."""

import pytest

import minigrad


@pytest.mark.parametrize(
    "copy",
    [
        minigrad.tensor,
        minigrad.Tensor,
        minigrad.FloatTensor,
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
