"""The wrapper that lets a network read raw images, and turns its scores into probabilities."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import minigrad
from minigrad import Tensor, nn
from minigrad.ops.backend import numpy_only

from .images import Size

DIGITS = 10
NO_DIGIT, SEVERAL_DIGITS = 10, 11  # Two more classes, which the shipped model's network has.
CLASSES = 12
BLANK_CONTRAST = 0.1  # An image whose pixels differ by no more than this holds no ink.
# The most that is read at once, so that memory grows neither with their number nor their size.
CHUNK_IMAGES, CHUNK_PIXELS = 250, 200_000
WORTH_COMPILING = 5_000  # Images. Fewer are read sooner than the network is compiled.

Forward = Callable[[Tensor], Tensor]
Batch = NDArray[Any] | Tensor


class Classifier(nn.Module):
    """Maps images of shape (n, height, width), light ink on black, to ten scores for each.

    It also says where it came from: its `recipe` and that one's `edition`, `widths`, `seed`, the
    path of its `data` (None for the recipe's own), the edition of the `split` that divided that
    data, and a `checksum` of the part that it was trained on. Its scores are divided by
    `temperature` on their way to probabilities, which `calibration` sets to make those honest.
    """

    def __init__(
        self, layers: Sequence[nn.Module], image_size: Size, recipe: str, widths: Sequence[int]
    ) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)
        self.image_size, self.recipe, self.widths = image_size, recipe, tuple(widths)
        self.edition, self.seed, self.split, self.checksum = 1, 0, 1, 0
        self.data: str | None = None
        # Hashes of the user's images that it was trained on, and of those among them that it knew
        # before its data was last split, which the split therefore did not hold out.
        self.trained_on = self.known_at_split = np.zeros(0, np.int64)
        self.to_probabilities: Forward = softmax
        self.temperature = 1.0
        # In pictures, the shipped model only gives second opinions to the shipped `NumberReader`.
        self.is_shipped = False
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
        """An array of shape (n, 10) whose rows add up to 1. See `digit_probabilities`."""
        return _as_array(self.digit_probabilities, images)

    def digit_probabilities(self, images: Tensor) -> Tensor:
        """The probability of each digit. The chance of no digit is shared evenly among the ten.

        So a blank image, or a letter that the network knows for one, gives each digit a tenth.
        """
        pixels = to_unit(images).flatten(1)
        # No network has been trained on blank images, so its answer for one means nothing.
        has_ink = pixels.amax(1, keepdim=True) - pixels.amin(1, keepdim=True) > BLANK_CONTRAST
        of_digits = self._class_probabilities(images)[:, :DIGITS] * has_ink
        no_digit = (1 - of_digits.sum(1, keepdim=True)).clamp(min=0)
        return of_digits + no_digit / DIGITS

    def chances(self, images: Batch) -> NDArray[np.float32]:
        """The probabilities of all the network's classes, as an array of shape (n, 12).

        The last columns, NO_DIGIT and SEVERAL_DIGITS, are 0 if the network has no such classes.
        """
        chances = _as_array(self._class_probabilities, images)
        return np.pad(chances, ((0, 0), (0, CLASSES - chances.shape[1])))

    def _class_probabilities(self, images: Tensor) -> Tensor:
        return self.to_probabilities(self.all_scores(images) / self.temperature)


def _as_array(forward: Forward, images: Batch) -> NDArray[np.float32]:
    fast = minigrad.compile(forward) if len(images) >= WORTH_COMPILING else None
    return in_chunks(forward, images, fast).numpy().copy()


def softmax(scores: Tensor) -> Tensor:
    """The probabilities of a network trained on cross-entropy, whose scores are logits."""
    return scores.softmax(1)


def normalised_scores(scores: Tensor) -> Tensor:
    """The probabilities of a network trained on squared error, whose scores estimate them."""
    positive = scores.relu() + 1e-9
    return positive / positive.sum(1, keepdim=True)


@minigrad.no_grad()
def in_chunks(forward: Forward, images: Batch, fast: Forward | None) -> Tensor:
    """Apply `forward` to a few images at a time, without gradients.

    Full chunks go to `fast`, its compiled form, if there is one. A shorter last chunk does not.
    """
    size = min(CHUNK_IMAGES, max(1, CHUNK_PIXELS // math.prod(images.shape[1:])))

    def scores(chunk: Tensor) -> Tensor:
        if fast is not None and len(chunk) == size:
            return fast(chunk)
        with numpy_only():
            return forward(chunk)

    chunks = (minigrad.as_tensor(images[at : at + size]) for at in range(0, len(images), size))
    return minigrad.cat(list(map(scores, chunks)) or [minigrad.zeros(0, DIGITS)])


def to_unit(images: Tensor) -> Tensor:
    """Pixels as float32 in 0..1. Data sets keep bytes as bytes, in a quarter of the memory."""
    return images.float() / 255 if images.dtype == minigrad.uint8 else images.float()
