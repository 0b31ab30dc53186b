"""Layers, losses and optimizers give the same numbers in Pyodide as on the machine that runs it.

Their usual tests compare them with PyTorch, which Pyodide lacks. So check.py runs this file as a
script, which saves the machine's numbers, and then as a test inside Pyodide.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import minigrad
from minigrad import nn, optim
from minigrad.utils.data import DataLoader, TensorDataset

sys.path.append(str(Path(__file__).parents[1] / "support"))
from layer_cases import LAYERS

SAVED = Path(__file__).with_suffix(".npz")
SEQUENCES = [(name, (4, 3), {}, (5, 2, 4)) for name in ("RNN", "GRU", "LSTM")]
SEQUENCES.append(("TransformerEncoderLayer", (4, 2, 8), {}, (5, 2, 4)))


def layer(name, arguments, options, shape):
    module = getattr(nn, name)(*arguments, **options)
    x = minigrad.randn(shape, requires_grad=True)
    y = out[0] if isinstance(out := module(x), tuple) else out
    (y * minigrad.randn(y.shape)).sum().backward()
    return [y, x.grad, *(p.grad for p in module.parameters())]


def training(optimizer_name):
    model = nn.Sequential(nn.Embedding(7, 4), nn.Flatten(), nn.Linear(12, 5))
    optimizer = getattr(optim, optimizer_name)(model.parameters(), lr=0.01)
    data = TensorDataset(minigrad.randint(7, (20, 3)), minigrad.randint(5, (20,)))
    for words, labels in DataLoader(data, batch_size=6, shuffle=True):
        optimizer.zero_grad()
        nn.functional.cross_entropy(scores := model(words), labels).backward()
        optimizer.step()
    return [scores.argmax(1), labels, *model.parameters()]


CASES = {f"{case[0]}-{i}": partial(layer, *case) for i, case in enumerate(LAYERS + SEQUENCES)}
CASES |= {name: partial(training, name) for name in ("SGD", "Adam", "AdamW", "RMSprop", "Adagrad")}


def results(name):
    minigrad.manual_seed(0)
    return {f"{name}/{i}": x.numpy(force=True) for i, x in enumerate(CASES[name]())}


@pytest.mark.parametrize("name", CASES)
def test_same_numbers(name):
    with np.load(SAVED) as saved:
        for key, here in results(name).items():
            np.testing.assert_allclose(here, saved[key], rtol=1e-4, atol=1e-5, strict=True)


if __name__ == "__main__":
    np.savez(SAVED, **{key: x for name in CASES for key, x in results(name).items()})
