"""Comparing with an integer that the dtype cannot hold, which crashes NumPy 2.0 on some views."""

import operator

import pytest

import minigrad
from minigrad.nn import functional as F

COMPARISONS = operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge


@pytest.mark.parametrize("dtype", [minigrad.bool, minigrad.uint8, minigrad.int8, minigrad.int64])
@pytest.mark.parametrize("number", [-(2**70), -129, -128, -1, 127, 128, 255, 256, 2**70])
def test_any_integer_compares_as_in_python(dtype, number):
    x = minigrad.arange(40_000).reshape(200, 200).to(dtype)[::3, ::3]
    for compare in COMPARISONS:
        assert compare(x, number).tolist() == [[compare(v, number) for v in r] for r in x.tolist()]


def test_narrow_labels_in_a_view_may_be_ignored():
    scores = minigrad.randn(50, 300, 50)
    labels = minigrad.randint(200, (200, 200))
    narrow, wide = (labels.to(dtype)[::4, ::4] for dtype in (minigrad.uint8, minigrad.int64))
    losses = [F.cross_entropy(scores, y, ignore_index=3).item() for y in (narrow, wide)]
    assert losses[0] == losses[1]
