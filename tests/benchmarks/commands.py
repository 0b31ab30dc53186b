"""Race each whole `minigrad train` command against the same recipe as a plain PyTorch script.

Times are from the start of the process until it has written its files and ended.

    python tests/benchmarks/commands.py [RECIPE ...] [--mnist mnist.npz] [--rounds N] [--epochs N]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path
from statistics import median

from minigrad_models.datasets import mnist_file
from minigrad_models.recipes import RECIPES

PEER = Path(__file__).with_name("plain_pytorch.py")
RACED = ["digits", "digits-classic", "mnist-classic", "mnist", "mnist-cnn"]


def measure(command, out):
    """Seconds, peak megabytes and test accuracy."""
    # These two, where a machine sets them, slow NumPy down.
    unset = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    log = out.with_suffix(".log")
    with log.open("w") as file:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=file, stderr=file, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} failed:\n{log.read_text()[-2000:]}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return seconds, megabytes, json.loads((out / "metrics.json").read_text())["test_accuracy"]


def one_round(recipe, epochs, data):
    settings = replace(recipe.settings, epochs=epochs or recipe.settings.epochs)
    distortion = recipe.distortion and asdict(recipe.distortion)
    described = asdict(settings) | {"distortion": distortion}
    described |= {name: vars(recipe)[name] for name in ("reports", "cycle", "betas", "hard_share")}
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "minigrad"), Path(folder, "pytorch")
        train = [sys.executable, "-m", "minigrad_models", "train", recipe.name, "--out", ours]
        train += ["--epochs", str(settings.epochs)]
        script = [sys.executable, PEER, recipe.name, json.dumps(described), theirs]
        if "mnist" in recipe.name:
            data = data or mnist_file()
            train += ["--data", data]
            script += [data]
        return measure(train, ours), measure(script, theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recipes", nargs="*", metavar="RECIPE", help="default: all")
    parser.add_argument("--mnist", type=Path, help="an mnist.npz; by default it is downloaded")
    parser.add_argument("--rounds", type=int, default=1, help="interleaved; medians are shown")
    parser.add_argument("--epochs", type=int, help="shorten every recipe, for a quick look")
    args = parser.parse_args()
    if others := set(args.recipes) - set(RACED):
        parser.error(f"there is no recipe {', '.join(others)}")

    print("Each cell is minigrad / PyTorch.\n")
    print("| recipe | seconds | ratio | peak MB | ratio | test accuracy |")
    print("|---|---|---|---|---|---|")
    for name in args.recipes or RACED:
        rounds = [one_round(RECIPES[name], args.epochs, args.mnist) for _ in range(args.rounds)]
        ours, theirs = ([median(figures) for figures in zip(*side)] for side in zip(*rounds))
        print(
            f"| `{name}` | {ours[0]:.1f} / {theirs[0]:.1f} | {ours[0] / theirs[0]:.2f} "
            f"| {ours[1]:.0f} / {theirs[1]:.0f} | {ours[1] / theirs[1]:.2f} "
            f"| {ours[2]:.2%} / {theirs[2]:.2%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
