"""Times onnx.export, and ONNX Runtime on its files, beside PyTorch's export of the same nets."""

import io
import time
import warnings

import numpy as np
import onnxruntime
import torch

import minigrad


def networks(nn, wide):
    """Each with the shape of an input, and its free axes. `wide` gives ten times the weights."""
    n = 3 if wide else 1

    def block(a, b):
        return [nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm2d(b), nn.ReLU(), nn.MaxPool2d(2)]

    layer = nn.TransformerEncoderLayer(64 * n, 4, 256 * n, activation="gelu", batch_first=True)
    mlp = [nn.Linear(784, 256 * n**2), nn.ReLU(), nn.Linear(256 * n**2, 10)]
    cnn = [*block(1, 32 * n), *block(32 * n, 64 * n), nn.Flatten(), nn.Linear(3136 * n, 10)]
    return {
        "MLP": (nn.Sequential(*mlp), (64, 784), [0]),
        "CNN": (nn.Sequential(*cnn), (64, 1, 28, 28), [0]),
        "transformer": (nn.TransformerEncoder(layer, 2), (16, 64, 64 * n), [0, 1]),
        "LSTM": (nn.LSTM(32 * n, 128 * n, 2, batch_first=True), (16, 64, 32 * n), [0, 1]),
        "GRU": (nn.GRU(32 * n, 128 * n, 2, batch_first=True), (16, 64, 32 * n), [0, 1]),
    }


def seconds(function, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(library, model, x, axes):
    file, options = io.BytesIO(), {"input_names": ["x"], "dynamic_axes": {"x": axes}}
    example = (library.tensor(x),)

    def write():
        file.seek(0)
        library.onnx.export(model.eval(), example, file, dynamo=False, **options)

    exporting = seconds(write, 2)
    time.sleep(0.3)  # Until the threads that the export woke have stopped spinning.
    session = onnxruntime.InferenceSession(file.getvalue())
    running = seconds(lambda: session.run(None, {"x": x}), 20)
    return f"{exporting:6.2f} s {running * 1e3:7.2f} ms {len(file.getvalue()) / 1e3:6.0f} kB"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(f"{'export, run, file':18}{'minigrad':>30}{'PyTorch':>32}")
    for wide in (False, True):
        theirs = networks(torch.nn, wide)
        for name, (model, shape, axes) in networks(minigrad.nn, wide).items():
            x = np.random.default_rng(0).random(shape, np.float32)
            both = measure(minigrad, model, x, axes), measure(torch, theirs[name][0], x, axes)
            print(f"{name + ', wide' * wide:18}", *both, sep="  ", flush=True)
