"""Every kind of index, read and assigned, against PyTorch."""

import numpy as np
import pytest
from both_libraries import compare, run, torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import minigrad

random = np.random.default_rng(0)
ARRAYS = {
    "x": random.normal(size=(3, 3, 3, 3)),
    "w": random.normal(size=3**6),
    "k": np.array([2, 0]),
    "m": np.array([True, False, True]),
    "grid": np.eye(3, k=1, dtype=bool),
}
# No array repeats an index: which of two writes stays is left open by PyTorch.
PARTS = [
    "0", "-1", "k[0]", "np.int64(1)", ":", "1:", "::2", "k[1]:k[0]", "None", "...", "[1, -1]", "k",
    "np.array([0, 1])", "k.int()", "m", "grid", "[True, True, False]", "[2]",
]  # fmt: skip


def check(key):
    compare(f"x[{key}]", ARRAYS)
    fitting = f"part = x[{key}]; values = w[: part.numel()].reshape(part.shape)"
    for values in ("values", "values[0] if values.ndim and len(values) else 2.5", "w[0]"):
        compare(f"{fitting}; z = x * x; z[{key}] = {values}; z * z", ARRAYS)


@settings(max_examples=3 * settings().max_examples)
@given(st.lists(st.sampled_from(PARTS), min_size=1, max_size=5))
def test_any_index(parts):
    key = ", ".join(parts) + ","
    assume(parts.count("...") < 2)
    try:
        run(torch, f"x[{key}]", ARRAYS)
    except IndexError:
        with pytest.raises(IndexError):
            run(minigrad, f"x[{key}]", ARRAYS)
    else:
        check(key)


@pytest.mark.parametrize(
    "key",
    [
        "0, :, k", "0, ..., k", ":, k, :, 0", ":, k, 0, k", ":, k, None, k", ":, :, k, ..., k",
        "0, :, grid", "0, None, k", "k[:, None], k", "0, :, k[:, None], k", "x > 0", "True", "()",
        "x[0, 0, 0, 0] > 0", "range(2)", "0, 1, 2, 0",
    ],
)  # fmt: skip
def test_indices_that_numpy_reads_otherwise_or_that_are_rare(key):
    check(key)


@pytest.mark.parametrize(
    "source",
    [
        "x[[0, 0, 1]], x[k[[0, 0]], :, [1, 1]], x[0][1:][:, k]",
        "z = x * 1; z[k] += w[0]; z[z < 0] *= 2; z[0] = z[0] + x[1]; z",
        "z = x * 1; z[1:] = z[:-1].clone(); z[0] = w[:27].view(1, 3, 3, 3); z",
        "z = T.zeros(3).double(); z[0] = w[0]; z[1] = z[0].exp(); z[2] = z[1].clone() * w[1]; z",
        "z = x * 1; z[0] = 1; a = z.sum(); z[1] = w[0]; b = z[k] * 2; z[k] = b; z[0] = a; z",
        "z = w[0] * 1; z[...] = w[1]; a = z + z[None]; z[...] = a[0]; z.view(1) + a",
        "z = w[0] * 1; z[z < 9] = w[1]; z[...] = z * 2; z",
    ],
)
def test_runs_of_reads_and_writes(source):
    compare(source, ARRAYS)
