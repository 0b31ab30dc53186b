"""What a model reads in a picture, or in a row of a CSV file."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from ..classifier import DIGITS, Classifier
from ..images import Pixels
from ..pictures.framing import frame
from ..pictures.ink import Ink
from ..reading.digits import Box, isolate
from ..reading.model import NumberReader, shipped_reader
from ..reading.networks import OTHER, SIGNS
from ..reading.page import Character, cells_in, read_page
from ..reading.second_opinions import ask_for_second_opinions
from ..saved import Model

SURE = 0.75  # With less confidence than this, a character is only a guess.


@dataclass(frozen=True)
class Digit:
    """A written digit, or `other` writing with the digit that it is most like."""

    digit: int
    confidence: float
    box: Box | None  # None in a CSV file's row.
    seen: Pixels = field(repr=False, compare=False)  # The network's input.
    other: bool = False
    after_space: bool = field(default=False, repr=False)
    # What the recogniser read, if it was the recogniser that chose the digit.
    source: Character | None = field(default=None, repr=False, compare=False)

    @property
    def text(self) -> str:
        return OTHER if self.other else str(self.digit)

    @property
    def unsure(self) -> bool:
        return self.confidence < SURE


@dataclass(frozen=True)
class Sign:
    """One of . , - + / : ( )"""

    text: str
    confidence: float
    after_space: bool = field(default=False, repr=False)

    @property
    def unsure(self) -> bool:
        return self.confidence < SURE


@dataclass(frozen=True)
class Cell:
    """A cell of a table, or a whole line outside any table."""

    characters: tuple[Digit | Sign, ...] = ()

    @property
    def digits(self) -> list[Digit]:
        return [each for each in self.characters if isinstance(each, Digit)]

    @property
    def text(self) -> str:
        return self.spelled()

    @property
    def confidence(self) -> float:
        """The probability that all of it is right."""
        return math.prod(each.confidence for each in self.characters)

    @property
    def unsure(self) -> bool:
        """Signs without any digit are no number, and may be the remains of one."""
        only_signs = bool(self.characters) and not self.digits
        return only_signs or any(each.unsure for each in self.characters)

    def spelled(self, doubts: bool = False) -> str:
        """With `doubts`, a question mark stands for each character that is only a guess."""
        return "".join(
            " " * each.after_space + (OTHER if doubts and each.unsure else each.text)
            for each in self.characters
        )


Row = tuple[Cell, ...]
Block = tuple[Row, ...]  # A table, or a line as one row of one cell.


@dataclass(frozen=True)
class Reading:
    """What was read on one page. It has no blocks if that is blank or if there is an `error`."""

    file: str | None  # None for a picture in memory.
    blocks: tuple[Block, ...] = ()
    row: int | None = None  # Of a CSV file's images, from 1.
    error: str | None = None
    page: int | None = None  # Of a PDF, or of a TIFF that has several, from 1.

    @property
    def rows(self) -> list[Row]:
        """Its lines and its tables' rows, from top to bottom."""
        return [row for block in self.blocks for row in block]

    @property
    def cells(self) -> list[Cell]:
        return [cell for row in self.rows for cell in row]

    @property
    def lines(self) -> tuple[tuple[Digit, ...], ...]:
        """The digits, line by line."""
        return tuple(tuple(digit for cell in row for digit in cell.digits) for row in self.rows)

    @property
    def digits(self) -> list[Digit]:
        return [digit for cell in self.cells for digit in cell.digits]

    @property
    def tables(self) -> list[list[list[str]]]:
        """The texts of each table's cells, row by row. An empty cell's is ""."""
        tables = [block for block in self.blocks if len(block) > 1]
        return [[[cell.text for cell in row] for row in table] for table in tables]

    @property
    def text(self) -> str:
        """Its lines, joined by newlines. Tabs part the cells of a table's row."""
        return "\n".join("\t".join(cell.text for cell in row) for row in self.rows)

    @property
    def unsure(self) -> bool:
        return any(cell.unsure for cell in self.cells)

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
        return digits[0] if len(digits := self.digits) == 1 else None


def read_picture(
    picture: Image.Image, model: Model, file: str | None = None, page: int | None = None
) -> Reading:
    """A user's model of single digits reads each digit that the shipped reader has found."""
    ink, blocks = read_page(picture, model if isinstance(model, NumberReader) else shipped_reader())
    cells = cells_in(blocks)
    if isinstance(model, Classifier) and model.is_shipped:
        ask_for_second_opinions(cells, ink, model)
    found = [character for cell in cells for character in cell if character.text not in SIGNS]
    digits: Iterator[Digit]
    if isinstance(model, NumberReader) or model.is_shipped or not found:
        digits = (_as_recognised(character, ink) for character in found)
    else:
        digits = _as_classified(found, ink, model)

    def as_cell(line: list[Character]) -> Cell:
        return Cell(tuple(_as_sign(it) if it.text in SIGNS else next(digits) for it in line))

    read = tuple(tuple(tuple(map(as_cell, row)) for row in block) for block in blocks)
    return Reading(file, read, page=page)


def read_rows(images: Pixels, model: Classifier, file: str) -> Iterator[Reading]:
    for row, (image, answer) in enumerate(zip(images, _answers(images, model)), start=1):
        cell = Cell((Digit(*answer, None, image),))
        yield Reading(file, (((cell,),),) if image.any() else (), row)


def _as_sign(character: Character) -> Sign:
    return Sign(character.text, float(character.probabilities.max()), character.after_space)


def _as_recognised(character: Character, ink: Ink) -> Digit:
    of_digits = character.probabilities[:DIGITS]
    box = isolate(ink, character.box, ruled=False).box
    answer = int(of_digits.argmax()), float(of_digits.max())
    other = character.text == OTHER
    return Digit(*answer, box, character.seen, other, character.after_space, character)


def _as_classified(found: list[Character], ink: Ink, model: Classifier) -> Iterator[Digit]:
    isolated = [isolate(ink, character.box) for character in found]
    images = np.stack([frame(each.ink, model.image_size) for each in isolated])
    answers = _answers(images, model)
    for character, each, image, (digit, confidence) in zip(found, isolated, images, answers):
        # The model has no class for letters, so the recogniser says whether it is one digit.
        confidence *= min(1, float(character.probabilities[:DIGITS].sum()))
        other = character.text == OTHER
        yield Digit(digit, confidence, each.box, image, other, character.after_space)


def _answers(images: Pixels, model: Classifier) -> Iterator[tuple[int, float]]:
    """The likeliest digit, and its probability, which is low if it may well be no digit at all."""
    chances = model.chances(images)[:, :DIGITS]
    return zip(chances.argmax(axis=1).tolist(), chances.max(axis=1).tolist())
