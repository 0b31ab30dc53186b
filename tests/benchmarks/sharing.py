"""Two trainings at once against one alone. Sharing two cores fairly would double the time."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time

from minigrad_models.datasets import mnist_file


def seconds(count, options):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "minigrad_models", "train", *options]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        began = time.perf_counter()
        runs = [
            subprocess.Popen([*command, "--out", f"{folder}/{n}"], **quiet) for n in range(count)
        ]
        assert [run.wait() for run in runs] == [0] * count
        return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mnist", help="an mnist.npz; by default it is downloaded")
    data = ["--data", parser.parse_args().mnist or mnist_file()]
    for options in (["digits"], ["mnist-classic", "--epochs", "10", *data]):
        rounds = [(seconds(1, options), seconds(2, options)) for _ in range(3)]
        one, two = map(statistics.median, zip(*rounds))
        print(f"{options[0]}: {one:.1f} s alone, {two:.1f} s for two at once ({two / one:.2f}x)")


if __name__ == "__main__":
    main()
