"""What the shipped network makes of a mark, which decides how ink is grouped into digits.

It does so whichever model then reads the digits, since only it knows one digit from two.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

import minigrad

from ..classifier import DIGITS, NO_DIGIT, SEVERAL_DIGITS, Classifier
from ..images import MNIST_SIZE
from ..networks import four_convolutions, three_convolutions, two_convolutions
from ..shipped import SHIPPED
from .framing import frame
from .marks import Mark

NETWORKS = {  # of the recipes that can ship, edition by edition
    "reader": [four_convolutions],
    "mnist-cnn": [two_convolutions, three_convolutions],
}


class Verdict(NamedTuple):
    digit: int  # the likeliest
    sure: float  # the chance that it is that digit
    other: float  # that it is a letter or a scribble
    several: float  # that it is more than one digit


def judge(marks: Sequence[Mark]) -> list[Verdict]:
    if not marks:
        return []
    chances = _network().chances(np.stack([frame(mark.ink, MNIST_SIZE) for mark in marks]))
    return [
        Verdict(row.index(sure := max(row[:DIGITS])), sure, row[NO_DIGIT], row[SEVERAL_DIGITS])
        for row in chances.tolist()
    ]


@cache
def _network() -> Classifier:
    """`saved.load_model` knows the recipes, and they know the data sets, which need this."""
    stored = minigrad.load(SHIPPED)
    layers = NETWORKS[stored["recipe"]][stored.get("edition", 1) - 1](MNIST_SIZE, stored["widths"])
    network = Classifier(layers, MNIST_SIZE, stored["recipe"], stored["widths"])
    network.load_state_dict(stored["weights"])
    return network.eval()
