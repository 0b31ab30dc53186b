"""What a model reads in a picture, or in a row of a table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from PIL import Image

from ..classifier import DIGITS, Classifier
from ..images import Pixels
from ..pictures.digits import Box, find_digits

SURE = 0.75  # With less confidence than this, a digit is only a guess.


@dataclass(frozen=True)
class Digit:
    """One written character, and the digit that it is most likely to be."""

    digit: int
    confidence: float
    box: Box | None  # None in a table's row
    seen: Pixels = field(repr=False, compare=False)  # the network's input
    before: str = field(default="", repr=False)  # a space, point, comma or dash on its left

    @property
    def unsure(self) -> bool:
        return self.confidence < SURE


@dataclass(frozen=True)
class Reading:
    """What was read in one picture. It has no digits if it is blank or if there is an `error`."""

    file: str | None  # None for a picture in memory
    lines: tuple[tuple[Digit, ...], ...] = ()
    row: int | None = None  # of a CSV file's images, from 1
    error: str | None = None

    @property
    def digits(self) -> list[Digit]:
        return [digit for line in self.lines for digit in line]

    @property
    def text(self) -> str:
        return "\n".join(map(spelled, self.lines))

    @property
    def unsure(self) -> bool:
        return any(digit.unsure for digit in self.digits)

    @property
    def digit(self) -> int | None:
        """Like `confidence` and `seen`, this is None unless there is exactly one digit."""
        return self._only.digit if self._only else None

    @property
    def confidence(self) -> float | None:
        return self._only.confidence if self._only else None

    @property
    def seen(self) -> Pixels | None:
        return self._only.seen if self._only else None

    @property
    def _only(self) -> Digit | None:
        return self.lines[0][0] if [len(line) for line in self.lines] == [1] else None


def spelled(line: Iterable[Digit], doubts: bool = False) -> str:
    """With `doubts`, a question mark stands for each digit that is only a guess."""
    return "".join(it.before + ("?" if doubts and it.unsure else str(it.digit)) for it in line)


def read_picture(picture: Image.Image, model: Classifier, file: str | None = None) -> Reading:
    lines = find_digits(picture, model.image_size)
    if not (found := [each for line in lines for each in line]):
        return Reading(file)
    answers = _answers(np.stack([each.image for each in found]), model)
    digits = (
        Digit(digit, chance * it.certainty, it.box, it.image, it.before)
        for it, (digit, chance) in zip(found, answers)
    )
    return Reading(file, tuple(tuple(islice(digits, len(line))) for line in lines))


def read_rows(images: Pixels, model: Classifier, file: str) -> Iterator[Reading]:
    for row, (image, answer) in enumerate(zip(images, _answers(images, model)), start=1):
        yield Reading(file, ((Digit(*answer, None, image),),) if image.any() else (), row)


def _answers(images: Pixels, model: Classifier) -> Iterator[tuple[int, float]]:
    """The likeliest digit, and its chance, which is low if it may well be no digit at all."""
    chances = model.chances(images)[:, :DIGITS]
    return zip(chances.argmax(axis=1).tolist(), chances.max(axis=1).tolist())
