"""Running one piece of code under both PyTorch and minigrad."""

import warnings
from collections.abc import Mapping

import numpy as np
import pytest

import minigrad


def pytorch():
    """PyTorch, or a skipped test where it is not installed."""
    torch = pytest.importorskip("torch")
    torch.set_num_threads(1)
    return torch


def assert_twins(program, *, rtol=1e-5, atol=1e-6):
    """`program(library)` must return the same, from the same seed, under both libraries."""
    torch = pytorch()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.manual_seed(7)
        expected = program(torch)
    minigrad.manual_seed(7)
    assert_same(program(minigrad), expected, rtol=rtol, atol=atol)


def assert_same(actual, expected, where="result", *, rtol=0, atol=0):
    """Compare tensors of either library, in any nesting. Shapes and dtypes must be equal."""
    if isinstance(expected, Mapping):
        assert set(actual) == set(expected), where
        for key in expected:
            assert_same(actual[key], expected[key], f"{where}[{key!r}]", rtol=rtol, atol=atol)
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected), where
        for place, pair in enumerate(zip(actual, expected)):
            assert_same(*pair, f"{where}[{place}]", rtol=rtol, atol=atol)
    elif hasattr(expected, "detach"):
        values = actual.detach().numpy(), expected.detach().numpy()
        np.testing.assert_allclose(*values, rtol=rtol, atol=atol, err_msg=where, strict=True)
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=rtol, abs=atol, nan_ok=True), where
    else:
        assert actual == expected, where


def value_and_gradients(library, output, *leaves):
    """The output, and the gradients of the leaves for a random upstream gradient."""
    output.backward(library.rand(output.shape, dtype=output.dtype) - 0.3)
    return output, [leaf.grad for leaf in leaves]
