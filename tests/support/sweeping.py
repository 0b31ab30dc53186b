"""A sweep small enough for tests, and a way to read what it wrote."""

import csv
import shlex

import numpy as np
from minigrad_models import datasets

GRID = shlex.split("--epochs 3 --widths 16 16,8 --optimizer sgd --lr 0.5 0.01 1e30 --seeds 0 1")
RUNS = 12


def write_digits(file):
    digits = datasets.load_small_digits()
    np.savez(
        file,
        x_train=digits.train_images[:500],
        y_train=digits.train_labels[:500],
        x_test=digits.test_images[:50],
        y_test=digits.test_labels[:50],
    )


def read_table(file):
    with open(file, newline="") as lines:
        return list(csv.DictReader(lines))


def tables(folder):
    return [(folder / name).read_text() for name in ("table.csv", "runs.csv")]
