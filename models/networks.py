"""The networks that recipes choose from, and the wrapper that lets one read raw images."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

import minigrad
from minigrad import Tensor, nn

from .errors import InputError

DIGITS = 10
MAX_WEIGHTS = 50_000_000  # In one layer. That is 200 MB, and training takes four times as much.
CHUNK = 250  # How many images are read at once, so that memory does not grow with their number.

ImageSize = tuple[int, int]


def perceptron(
    inputs: int, widths: Sequence[int], activation: Callable[[], nn.Module] = nn.ReLU
) -> list[nn.Module]:
    """Linear layers with an activation between each two, ending in one score for each digit."""
    layers: list[nn.Module] = [nn.Flatten()]
    for before, after in pairwise([inputs, *widths, DIGITS]):
        _check_size(before * after)
        layers += [nn.Linear(before, after), activation()]
    return layers[:-1]


def convolutional(size: ImageSize, widths: Sequence[int]) -> list[nn.Module]:
    """Two 5x5 convolutions, with the first two widths as their channels, then a perceptron."""
    if len(widths) < 2:
        raise InputError("a convolutional network needs at least two widths, such as 16,32")
    if min(size) < 4:
        raise InputError("a convolutional network needs images of at least 4x4 pixels")
    padding = 2 if min(size) < 24 else 0  # Small images have no border to spare.
    height, width = size
    layers: list[nn.Module] = []
    for before, after in pairwise([1, *widths[:2]]):
        _check_size(before * after * 5 * 5)
        layers += [
            nn.Conv2d(before, after, 5, padding=padding, bias=False),  # Batch norm has the bias.
            nn.MaxPool2d(2),  # Pooling first leaves the next two a quarter of the work.
            nn.BatchNorm2d(after),
            nn.ReLU(),
        ]
        height, width = [(side + 2 * padding - 4) // 2 for side in (height, width)]
    return layers + perceptron(widths[1] * height * width, widths[2:])


def _check_size(weights: int) -> None:
    if weights > MAX_WEIGHTS:
        raise InputError(f"a layer of {weights:,} weights is past the limit of {MAX_WEIGHTS:,}")


def to_unit(images: Tensor) -> Tensor:
    """Pixels as float32 in 0..1. Data sets keep bytes as bytes, in a quarter of the memory."""
    return images.float() / 255 if images.dtype == minigrad.uint8 else images.float()


class Standardise(nn.Module):
    """Gives every pixel mean 0 and deviation 1 over the images that it was fitted on."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, size: ImageSize) -> None:
        super().__init__()
        self.register_buffer("mean", minigrad.zeros(size))
        self.register_buffer("deviation", minigrad.ones(size))

    def fit(self, images: Tensor) -> None:
        pixels = to_unit(images).numpy()
        deviation = pixels.std(0, dtype=np.float64)
        self.mean.copy_(pixels.mean(0, dtype=np.float64))
        self.deviation.copy_(np.where(deviation > 1e-6, deviation, 1))  # Corners never vary.

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation


class Classifier(nn.Module):
    """Maps images of shape (n, height, width), light ink on black, to ten scores for each.

    It also says where it came from: `recipe`, `widths`, `seed`, the path of its `data` (None for
    the recipe's own) and a `checksum` of the part that it was trained on.
    """

    def __init__(
        self, layers: Sequence[nn.Module], image_size: ImageSize, recipe: str, widths: Sequence[int]
    ) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)
        self.image_size, self.recipe, self.widths = image_size, recipe, tuple(widths)
        self.seed, self.checksum = 0, 0
        self.data: str | None = None
        self.to_probabilities: Callable[[Tensor], Tensor] = softmax

    def forward(self, images: Tensor) -> Tensor:
        if images.shape[1:] != self.image_size:
            height, width = self.image_size
            raise ValueError(f"images must have shape (n, {height}, {width}), not {images.shape}")
        scores: Tensor = self.layers(to_unit(images).unsqueeze(1))
        return scores

    def probabilities(self, images: NDArray[Any] | Tensor) -> NDArray[np.float32]:
        """An array of shape (n, 10) whose rows add up to 1."""
        with minigrad.no_grad():
            return self.to_probabilities(in_chunks(self, images)).numpy().copy()


def softmax(scores: Tensor) -> Tensor:
    """For a network trained on cross-entropy, whose scores are logarithms."""
    return scores.softmax(1)


def shares(scores: Tensor) -> Tensor:
    """For a network trained on squared error, whose scores already estimate probabilities."""
    positive = scores.relu() + 1e-9
    return positive / positive.sum(1, keepdim=True)


def in_chunks(forward: Callable[[Tensor], Tensor], images: NDArray[Any] | Tensor) -> Tensor:
    starts = range(0, len(images), CHUNK)
    scores = [forward(minigrad.as_tensor(images[start : start + CHUNK])) for start in starts]
    return minigrad.cat(scores) if scores else minigrad.zeros(0, DIGITS)
