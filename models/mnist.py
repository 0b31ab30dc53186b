"""A perceptron for MNIST, trained on distorted copies of its digits."""

import math
from functools import partial

from minigrad.nn import functional as F

from .datasets import load_mnist
from .distortion import Distortion
from .networks import perceptron
from .recipe import Recipe, Settings

RECIPE = Recipe(
    "mnist",
    lambda seed: load_mnist(),
    lambda size, widths: perceptron(math.prod(size), widths),
    partial(F.cross_entropy, label_smoothing=0.1),
    Settings(epochs=30, batch_size=128, learning_rate=0.004, optimizer="adamw", widths=(256, 128)),
    one_cycle=True,
    distortion=Distortion(shift=0.04, turn=0.15, zoom=0.1, stretch=0.06, bend=0.05),
)
