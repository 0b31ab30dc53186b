"""Ordinary programs, with a short last batch, end with the weights that they have under PyTorch."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from twins import assert_twins

import minigrad
from minigrad.compiler.runtime.executable import Executable

IMAGES, LABELS = load_digits(return_X_y=True)
TRAINED = 1437  # In batches of 64, that leaves 29 over.


def perceptron(nn):
    return nn.Sequential(nn.Linear(64, 600), nn.GELU(), nn.Dropout(0.1), nn.Linear(600, 10))


def convolutional(nn):
    return nn.Sequential(
        nn.Unflatten(1, (1, 8, 8)),
        *[nn.Conv2d(1, 32, 3, padding=1, bias=False), nn.BatchNorm2d(32), nn.ReLU()],
        *[nn.Conv2d(32, 32, 3, padding=1, bias=False), nn.BatchNorm2d(32), nn.ReLU()],
        *[nn.MaxPool2d(2), nn.Flatten(), nn.Linear(512, 10)],
    )


def recurrent(nn):
    class Reader(nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm, self.head = nn.LSTM(4, 24, batch_first=True), nn.Linear(16 * 24, 10)

        def forward(self, images):
            return self.head(self.lstm(images.reshape(-1, 16, 4))[0].flatten(1))

    return Reader()


def transformer(nn):
    layer = nn.TransformerEncoderLayer(72, 4, 96, dropout=0.0, activation="gelu", batch_first=True)
    tokens = nn.Unflatten(1, (16, 4)), nn.Linear(4, 72)
    return nn.Sequential(*tokens, layer, nn.Flatten(), nn.Linear(16 * 72, 10))


def trained(lib, network, dtype, epochs):
    """The model after training, and its accuracy on the other digits."""
    lib.set_default_dtype(dtype)  # The first weights agree only to the rounding of their dtype.
    try:
        model = network(lib.nn)
    finally:
        lib.set_default_dtype(lib.float32)
    x, y = lib.tensor(IMAGES / 16, dtype=dtype), lib.tensor(LABELS.astype(np.int64))
    data = lib.utils.data.TensorDataset(x[:TRAINED], y[:TRAINED])
    if network in (convolutional, transformer):
        optimizer = lib.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    else:
        optimizer = lib.optim.Adam(model.parameters(), 0.005)
    for _ in range(epochs):
        for images, labels in lib.utils.data.DataLoader(data, 64, shuffle=True):
            optimizer.zero_grad()
            lib.nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
    right = model.eval()(x[TRAINED:]).argmax(1) == y[TRAINED:]
    return model, right.double().mean().item()


@pytest.mark.parametrize("network", [perceptron, convolutional, recurrent, transformer])
def test_final_weights_and_statistics_match_pytorch(network, monkeypatch):
    """In float64, so that rounding stays far below what any fault would change."""
    built, build = [], Executable.__init__
    monkeypatch.setattr(Executable, "__init__", lambda *args: built.append(build(*args)))

    def program(lib):
        model, accuracy = trained(lib, network, lib.float64, epochs=2)
        assert accuracy > 0.7
        return model.state_dict()

    assert_twins(program, rtol=1e-7, atol=1e-8)
    assert built, "no layer compiled by itself"


def test_a_network_with_batch_norm_learns_under_default_settings():
    minigrad.manual_seed(0)
    assert trained(minigrad, convolutional, minigrad.float32, epochs=5)[1] > 0.92
