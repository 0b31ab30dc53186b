"""The shipped model's recipe: four convolutions, trained on strongly distorted digits."""

from minigrad.nn import functional as F

from .datasets import load_mnist
from .networks import four_convolutions
from .recipe import Cycle, Recipe, Settings
from .training.distortion import Distortion

RECIPE = Recipe(
    "reader",
    lambda seed: load_mnist(),
    four_convolutions,
    F.cross_entropy,
    Settings(
        epochs=14, batch_size=128, learning_rate=0.004, optimizer="adamw", widths=(32, 80, 256)
    ),
    cycle=Cycle(),
    distortion=Distortion(shift=0.035, turn=0.15, zoom=0.08, stretch=0.09, bend=0.04),
)
