"""Running the same source text under minigrad and PyTorch, and comparing what comes of it."""

import warnings

import numpy as np
import pytest

import minigrad

torch = pytest.importorskip("torch")

TOLERANCE = {"float16": 5e-3, "float32": 2e-5, "float64": 1e-9}


def run(library, source, arrays, differentiable=False):
    """The value of the last of the statements, in which `T` is the library, and the inputs."""
    inputs = {
        name: library.tensor(array, requires_grad=differentiable and array.dtype.kind == "f")
        for name, array in arrays.items()
    }
    names = {"T": library, "np": np, "inf": np.inf, "nan": np.nan, **inputs}
    statements, _, expression = source.rpartition("; ")
    with warnings.catch_warnings():
        if library is torch:
            warnings.simplefilter("ignore")
        exec(statements, names)
        return eval(expression, names), list(inputs.values())


def flattened(value):
    if isinstance(value, tuple | list):
        return [leaf for part in value for leaf in flattened(part)]
    return [value]


def assert_same(ours, theirs, tolerance=0.0):
    for place, (mine, other) in enumerate(zip(flattened(ours), flattened(theirs), strict=True)):
        where = f"result {place}: {mine!r} against {other!r}"
        if not isinstance(other, torch.Tensor):
            assert type(mine) is type(other), where
            np.testing.assert_equal(mine, other, where)
            continue
        assert isinstance(mine, minigrad.Tensor), where
        got, wanted = mine.numpy(force=True), other.detach().clone().numpy(force=True)
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), where
        close = max(tolerance, TOLERANCE.get(got.dtype.name, 0)) * (got.dtype.kind == "f")
        np.testing.assert_allclose(got, wanted, rtol=close, atol=close, err_msg=where)


def gradients(library, outputs, inputs, create_graph):
    """For an upstream gradient that is random, and the same for both libraries."""
    random = np.random.default_rng(1)
    total = library.tensor(0.0)
    for output in outputs:
        total = total + (output * library.tensor(random.normal(size=tuple(output.shape)))).sum()
    if not total.requires_grad:
        return [library.zeros_like(x) for x in inputs]
    return library.autograd.grad(total, inputs, None, True, create_graph, materialize_grads=True)


def compare(source, arrays, order=2):
    """Values, dtypes, and gradients up to `order`."""
    used = compile(source, "case", "exec").co_names
    arrays = {name: np.asarray(array) for name, array in arrays.items() if name in used}
    (theirs, their_inputs), (ours, our_inputs) = (
        run(library, source, arrays, order > 0) for library in (torch, minigrad)
    )
    narrow = [TOLERANCE.get(array.dtype.name, 0) for array in arrays.values()]
    narrow += [TOLERANCE["float32"]] * ("float()" in source)
    assert_same(ours, theirs, max(narrow, default=0))

    pairs = [pair for pair in zip(flattened(ours), flattened(theirs)) if torch.is_tensor(pair[1])]
    for place, (mine, other) in enumerate(pairs):
        assert mine.requires_grad == other.requires_grad, f"requires_grad of result {place}"
        assert mine._view is None or other._is_view(), f"result {place} should not be a view"
    ours, theirs = ([pair[side] for pair in pairs if pair[1].requires_grad] for side in (0, 1))
    our_inputs = [x for x in our_inputs if x.requires_grad]
    their_inputs = [x for x in their_inputs if x.requires_grad]
    for _ in range(order if our_inputs else 0):
        plain = gradients(minigrad, ours, our_inputs, False)
        ours = gradients(minigrad, ours, our_inputs, True)
        theirs = gradients(torch, theirs, their_inputs, True)
        assert_same([plain, ours], [theirs, theirs], 10 * max(narrow))
