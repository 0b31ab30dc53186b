"""PyTorch's files and programs: `save`, `load` and `minigrad run`, each small and large.

Each figure is the median of some rounds, in milliseconds.
"""

import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import torch

import minigrad

STATE_DICTS = {"0.4 MB in 10 tensors": (10, 10_000), "100 MB in 100 tensors": (100, 250_000)}
PROGRAM = """
import sys, torch
model = torch.nn.Sequential(torch.nn.Linear(784, 128), torch.nn.ReLU(), torch.nn.Linear(128, 10))
optimizer = torch.optim.Adam(model.parameters())
data = torch.utils.data.TensorDataset(torch.rand(6400, 784), torch.randint(10, (6400,)))
for _ in range(int(sys.argv[1])):
    for x, y in torch.utils.data.DataLoader(data, 64, shuffle=True):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
"""


def report(title, ours, theirs, rounds):
    def milliseconds(work):
        began = time.perf_counter()
        work()
        return 1000 * (time.perf_counter() - began)

    times = [(milliseconds(ours), milliseconds(theirs)) for _ in range(rounds)]
    print(f"| {title} |", *(f"{statistics.median(column):,.1f} |" for column in zip(*times)))


def saving_and_loading(folder):
    ours, theirs = folder / "ours.pth", folder / "theirs.pth"
    for title, (count, size) in STATE_DICTS.items():
        a, b = ({str(i): x.rand(size) for i in range(count)} for x in (minigrad, torch))
        report(
            f"`save`, {title}", partial(minigrad.save, a, ours), partial(torch.save, b, theirs), 7
        )
        report(f"`load`, {title}", partial(minigrad.load, theirs), partial(torch.load, theirs), 7)
    tracemalloc.start()
    minigrad.save(a, ours)
    print(f"| `save` of 100 MB takes a further {tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB |")
    tracemalloc.stop()


def running(folder):
    (program := folder / "train.py").write_text(PROGRAM)
    for epochs in 0, 50:
        ours, theirs = (
            partial(subprocess.run, [sys.executable, *how, program, str(epochs)], check=True)
            for how in (["-m", "minigrad_models", "run"], [])
        )
        report(f"`minigrad run`, a program of {100 * epochs:,} steps", ours, theirs, 3)


if __name__ == "__main__":
    print("| milliseconds | minigrad | PyTorch |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        saving_and_loading(Path(folder))
        running(Path(folder))
