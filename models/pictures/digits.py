"""The digits in a picture: find the ink, group it into digits, and frame each."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from ..images import MNIST_SIZE, Images, Size
from .files import flatten
from .framing import already_framed, frame
from .grouping import grouped
from .ink import Ink, find_ink
from .lines import in_lines, separators, slope_of
from .marks import Mark, find_marks, inked, joined
from .ruling import without_ruling
from .sifting import sifted, without_rings
from .splitting import split

Box = tuple[int, int, int, int]  # left, top, right and bottom in the upright picture


class Found(NamedTuple):
    image: Images
    box: Box
    before: str = ""  # a space, point, comma or dash that parts it from the digit on its left
    certainty: float = 1  # that it was rightly cut from any digits that it touched


def find_digits(picture: Image.Image, size: Size) -> list[list[Found]]:
    """The picture's lines from top to bottom, each with its digits from left to right.

    Letters and scribbles are among them, since the model has to say that it is unsure of those.
    """
    ink = find_ink(flatten(picture))
    digits, small = _writing(ink)
    if not digits:
        return []
    slope = slope_of(digits)
    return [
        [
            Found(frame(mark.ink, size), _box(mark, ink), before, mark.certainty)
            for mark, before in zip(line, separators(line, small, slope))
        ]
        for line in in_lines(digits, slope)
    ]


def normalise(picture: Image.Image, size: Size) -> Images | None:
    """A picture that is known to hold one digit as an image of `size`, or None if it is blank."""
    picture = flatten(picture)
    if size == MNIST_SIZE and (image := already_framed(picture)) is not None:
        return image
    digits, _ = _writing(find_ink(picture))
    if not digits:
        return None
    main = max(digits, key=lambda mark: mark.area)
    near = [it for it in digits if np.hypot(it.x - main.x, it.y - main.y) < main.size]
    return frame(joined(near).ink, size)


def _writing(ink: Ink) -> tuple[list[Mark], list[Mark]]:
    """The digits, and the small marks that may be punctuation."""
    strokes = without_ruling(inked(ink), ink)
    marks = find_marks(ink, strokes)
    groups = grouped(without_rings([mark for mark in marks if not mark.is_dot]))
    alone = sum(not mark.doubtful for mark, _ in groups) < 2
    digits, rest = sifted([part for group in groups for part in split(*group, alone)], strokes)
    return digits, [mark for mark in rest + [it for it in marks if it.is_dot] if not mark.doubtful]


def _box(mark: Mark, ink: Ink) -> Box:
    corners = np.array([[mark.left, mark.top], [mark.right, mark.bottom]]) * ink.scale + ink.corner
    left, top, right, bottom = corners.astype(int).ravel().tolist()
    return left, top, right, bottom
