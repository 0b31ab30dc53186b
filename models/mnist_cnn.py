"""Three convolutions with batch norm for MNIST, trained on distorted copies of its digits."""

from functools import partial

from minigrad.nn import functional as F

from .datasets import load_mnist
from .networks import three_convolutions, two_convolutions
from .recipe import Cycle, Recipe, Settings
from .training.distortion import Distortion

FIRST_EDITION = Recipe(
    "mnist-cnn",
    lambda seed: load_mnist(),
    two_convolutions,
    partial(F.cross_entropy, label_smoothing=0.1),
    Settings(epochs=5, batch_size=64, learning_rate=0.006, optimizer="adamw", widths=(16, 48, 128)),
    cycle=Cycle(0.1, "linear"),
    most_epochs=20,
    distortion=Distortion(shift=0.028, turn=0.105, zoom=0.07, stretch=0.042, bend=0.028),
)

RECIPE = Recipe(
    "mnist-cnn",
    lambda seed: load_mnist(),
    three_convolutions,
    partial(F.cross_entropy, label_smoothing=0.1, reduction="none"),
    Settings(epochs=4, batch_size=96, learning_rate=0.012, optimizer="adamw", widths=(16, 32, 128)),
    cycle=Cycle(0.1, "linear"),
    most_epochs=40,
    betas=(0.8, 0.99),
    distortion=Distortion(shift=0.028, turn=0.105, zoom=0.07, stretch=0.042, bend=0.028, fade=0.5),
    hard_share=0.6,
    earlier=FIRST_EDITION,
)
