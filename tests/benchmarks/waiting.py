"""What compiling costs a first step, and the step of a last, smaller batch.

Each job has a new process, first with an empty cache on disk and then with what that one left.
"""

import os
import subprocess
import sys
import tempfile
import time

from networks import NETWORKS, training_step

import minigrad


def first_steps(name, kind):
    network, times = NETWORKS[name], []
    whole = [x[0] for x in network.batches(None, 1)]
    step = training_step(minigrad, network)
    step = minigrad.compile(step) if kind == "compiled" else step
    for rows in network.batch, network.batch * 2 // 3:
        batch, start = [minigrad.tensor(x[:rows]) for x in whole], time.perf_counter()
        step(*batch)
        times.append(time.perf_counter() - start)
    return "first step {:.2f} s, smaller batch {:.3f} s".format(*times)


def report(name, kind):
    with tempfile.TemporaryDirectory() as folder:
        for cache in ("empty cache", "full cache"):
            settings = os.environ | {"MINIGRAD_CACHE": folder}
            said = subprocess.check_output(
                [sys.executable, __file__, name, kind], env=settings, text=True
            )
            print(f"{name}, {kind}, {cache}: {said}", end="", flush=True)


if __name__ == "__main__" and sys.argv[1:]:
    print(first_steps(*sys.argv[1:]))
elif __name__ == "__main__":
    for network_name in "medium", "cnn", "transformer":
        report(network_name, "compiled")
        report(network_name, "eager")
