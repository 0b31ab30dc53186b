"""Two convolutions with batch norm for MNIST, trained on distorted copies of its digits."""

from functools import partial

from minigrad.nn import functional as F

from .datasets import load_mnist
from .distortion import Distortion
from .networks import convolutional
from .recipe import Recipe, Settings

RECIPE = Recipe(
    "mnist-cnn",
    lambda seed: load_mnist(),
    convolutional,
    partial(F.cross_entropy, label_smoothing=0.1),
    Settings(
        epochs=12, batch_size=128, learning_rate=0.006, optimizer="adamw", widths=(24, 48, 256)
    ),
    one_cycle=True,
    distortion=Distortion(shift=0.04, turn=0.15, zoom=0.1, stretch=0.06, bend=0.04),
)
