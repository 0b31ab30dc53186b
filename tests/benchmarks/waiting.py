"""What compiling costs: a first step, and loops whose sizes change at every step.

Each job has a new process, first with an empty cache on disk and then with what that one left.
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from networks import NETWORKS, training_step

import minigrad
from minigrad import nn

STEPS = 150
# Each model, with the least and the greatest shape of its input.
CHANGING = {
    "MLP, batch 8 to 400": (
        lambda: nn.Sequential(nn.Linear(300, 200), nn.ReLU(), nn.Linear(200, 10)),
        (8, 300),
        (400, 300),
    ),
    "CNN with batch norm, batch 8 to 100": (
        lambda: nn.Sequential(
            nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 16, 3)
        ),
        (8, 1, 20, 20),
        (100, 1, 20, 20),
    ),
    "transformer, length 10 to 90": (
        lambda: nn.TransformerEncoderLayer(64, 4, 128, 0.0, batch_first=True),
        (16, 10, 64),
        (16, 90, 64),
    ),
}


def first_step(kind):
    network = NETWORKS["transformer"]
    batch = [minigrad.tensor(x[0]) for x in network.batches(None, 1)]
    step, start = training_step(minigrad, network), time.perf_counter()
    (minigrad.compile(step) if kind == "compiled" else step)(*batch)
    return f"{time.perf_counter() - start:.2f} s"


def changing(name, stance):
    minigrad.compiler.set_stance(stance)
    build, least, greatest = CHANGING[name]
    model, random = build(), np.random.default_rng(0)
    optimizer, passes = minigrad.optim.Adam(model.parameters()), []
    batches = [
        minigrad.randn(*random.integers(least, greatest, endpoint=True)) for _ in range(STEPS)
    ]
    for _ in range(2):
        start = time.perf_counter()
        for x in batches:
            optimizer.zero_grad()
            model(x).square().mean().backward()
            optimizer.step()
        passes.append(f"{time.perf_counter() - start:.2f} s")
    return f"the first {STEPS} steps {passes[0]}, the same again {passes[1]}"


def report(title, *job, caches=("empty cache", "full cache")):
    with tempfile.TemporaryDirectory() as folder:
        for cache in caches:
            settings = os.environ | {"MINIGRAD_CACHE": folder}
            said = subprocess.check_output(
                [sys.executable, __file__, *job], env=settings, text=True
            )
            print(f"{title}, {cache}: {said}", end="", flush=True)


if __name__ == "__main__" and sys.argv[1:]:
    print(globals()[sys.argv[1]](*sys.argv[2:]))
elif __name__ == "__main__":
    for kind in ("compiled", "eager"):
        report(f"a transformer's first step, {kind}", "first_step", kind)
    for name in CHANGING:
        report(name, "changing", name, "force_eager", caches=["NumPy alone"])
        report(name, "changing", name, "default")
