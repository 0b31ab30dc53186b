"""The wrapper that lets a network read raw images, and turns its scores into probabilities."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import minigrad
from minigrad import Tensor, nn
from minigrad.stance import set_stance

from .images import Size

DIGITS = 10
NO_DIGIT, SEVERAL_DIGITS = 10, 11  # Two more classes, which the shipped model's network has.
CLASSES = 12
# The most that is read at once, so that memory grows neither with their number nor their size.
CHUNK_IMAGES, CHUNK_PIXELS = 250, 200_000
WORTH_COMPILING = 5_000  # Images. Fewer are read sooner than the network is compiled.

Forward = Callable[[Tensor], Tensor]
Batch = NDArray[Any] | Tensor


class Classifier(nn.Module):
    """Maps images of shape (n, height, width), light ink on black, to ten scores for each.

    It also says where it came from: its `recipe` and that one's `edition`, `widths`, `seed`, the
    path of its `data` (None for the recipe's own) and a `checksum` of the part that it was trained
    on. Its scores are divided by `temperature` on their way to probabilities, which `calibration`
    sets to make those honest.
    """

    def __init__(
        self, layers: Sequence[nn.Module], image_size: Size, recipe: str, widths: Sequence[int]
    ) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)
        self.image_size, self.recipe, self.widths = image_size, recipe, tuple(widths)
        self.edition, self.seed, self.checksum = 1, 0, 0
        self.data: str | None = None
        self.to_probabilities: Forward = softmax
        self.temperature = 1.0
        self.outputs = DIGITS  # More only while the network learns what is not one digit.

    def forward(self, images: Tensor) -> Tensor:
        scores = self.all_scores(images)
        return scores if scores.shape[1] == self.outputs else scores[:, : self.outputs]

    def all_scores(self, images: Tensor) -> Tensor:
        if images.shape[1:] != self.image_size:
            height, width = self.image_size
            raise ValueError(f"images must have shape (n, {height}, {width}), not {images.shape}")
        scores: Tensor = self.layers(to_unit(images).unsqueeze(1))
        return scores

    def probabilities(self, images: Batch) -> NDArray[np.float32]:
        """An array of shape (n, 10) whose rows add up to 1."""
        return self._probabilities_from(self, images)

    def chances(self, images: Batch) -> NDArray[np.float32]:
        """Like `probabilities`, but not taking for granted that each image is one digit.

        Two more columns, NO_DIGIT and SEVERAL_DIGITS, are 0 if the network has no such classes.
        """
        chances = self._probabilities_from(self.all_scores, images)
        return np.pad(chances, ((0, 0), (0, CLASSES - chances.shape[1])))

    def _probabilities_from(self, forward: Forward, images: Batch) -> NDArray[np.float32]:
        fast = minigrad.compile(forward) if len(images) >= WORTH_COMPILING else None
        scores = in_chunks(forward, images, fast)
        with set_stance("force_eager"):
            return self.calibrated(scores).numpy().copy()

    def calibrated(self, scores: Tensor) -> Tensor:
        return self.to_probabilities(scores / self.temperature)


def softmax(scores: Tensor) -> Tensor:
    """For a network trained on cross-entropy, whose scores are logarithms."""
    return scores.softmax(1)


def shares(scores: Tensor) -> Tensor:
    """For a network trained on squared error, whose scores already estimate probabilities."""
    positive = scores.relu() + 1e-9
    return positive / positive.sum(1, keepdim=True)


@minigrad.no_grad()
def in_chunks(forward: Forward, images: Batch, fast: Forward | None) -> Tensor:
    """Whole chunks go to `fast`, the compiled `forward`. No other is worth compiling for."""
    size = min(CHUNK_IMAGES, max(1, CHUNK_PIXELS // math.prod(images.shape[1:])))

    def scores(chunk: Tensor) -> Tensor:
        if fast is not None and len(chunk) == size:
            return fast(chunk)
        with set_stance("force_eager"):
            return forward(chunk)

    chunks = (minigrad.as_tensor(images[at : at + size]) for at in range(0, len(images), size))
    return minigrad.cat(list(map(scores, chunks)) or [minigrad.zeros(0, DIGITS)])


def to_unit(images: Tensor) -> Tensor:
    """Pixels as float32 in 0..1. Data sets keep bytes as bytes, in a quarter of the memory."""
    return images.float() / 255 if images.dtype == minigrad.uint8 else images.float()
