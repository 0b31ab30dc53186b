"""Integers and indices are int64, even where NumPy's default integer has 32 bits, as in Pyodide."""

import numpy as np
import pytest

import minigrad

EXPECTED = {
    "tensor([1, 2])": [1, 2],
    "tensor(7) * 2**40": 7 * 2**40,
    "tensor(range(2))": [0, 1],
    "tensor([[True, 2]])": [[1, 2]],
    "full((1,), 3)": [3],
    "arange(2**31 - 1, 2**31 + 1)": [2**31 - 1, 2**31],
    "randperm(50).sort().values": list(range(50)),
    "randperm(5, generator=Generator().manual_seed(0))": [4, 0, 1, 3, 2],
    "x.argmax()": 0,
    "x.argmin(0, True)": [1],
    "x.argsort()": [1, 3, 2, 0],
    "x.topk(2).indices": [0, 2],
    "x.median(0).indices": 3,
    "x.mode().indices": 3,
    "x.cummin(0).indices": [0, 1, 1, 3],
    "x.unique(return_inverse=True)[1]": [2, 0, 1, 0],
    "x.unique(return_counts=True)[1]": [2, 1, 1],
    "x.long().bincount()": [0, 2, 1, 1],
    "x.long().repeat_interleave(tensor([0, 2, 1, 0]))": [1, 1, 2],
    "(x > 1).sum()": 2,
    "(x > 1) + 1": [2, 1, 2, 1],
    "where(x > 1, 5, 0)": [5, 0, 5, 0],
    "(x > 1).nonzero()": [[0], [2]],
    "(x > 2).float().multinomial(1)": [0],
    "bucketize(x, tensor([1.5]))": [1, 0, 1, 0],
    "searchsorted(tensor([[1.5]]), x[None])": [[1, 0, 1, 0]],
    "arange(5000)[tensor([4999, 3])]": [4999, 3],
}


@pytest.mark.parametrize("line", EXPECTED)
def test_the_result_is_int64(line):
    result = eval(line, vars(minigrad) | {"range": range, "x": minigrad.tensor([3.0, 1, 2, 1])})
    assert (result.dtype, result.tolist()) == (minigrad.int64, EXPECTED[line])


def test_narrow_integers_in_a_list_stay_narrow():
    assert minigrad.tensor([np.int32(1), np.int32(2)]).dtype == minigrad.int32
