"""Examples for the recogniser: strips of writing, like those that are cut from a page."""

from itertools import pairwise
from random import Random

import numpy as np
from PIL import Image

from ..images import Images
from ..pictures.framing import resize
from ..reading.networks import OUTSIDE, SMALL_SIGNS, STRIP_HEIGHT, TEXT_HEIGHT
from ..reading.tapes import Strip
from .glyphs import Glyphs
from .paper import Paper
from .writer import Mark, Writer, extent, middle_of

WIDEST = 248
EMPTY_SHARE = 0.03
COARSE_SHARE = 0.12


def strip(sources: dict[str, Glyphs], random: Random) -> Strip:
    writer = Writer(sources, random)
    marks, height, width = _fitted(writer.write(writer.text()), random)
    paper = Paper(STRIP_HEIGHT, width, random)
    pen = height * min(random.lognormvariate(-2.5, 0.35), 0.22)
    _add_printing(paper, marks, pen)
    if random.random() < 0.12:  # The line above or below reaches into the strip.
        way = random.choice([-1, 1]) * height * random.uniform(1.05, 1.4)
        others = _fitted(writer.write(writer.text()), random)[0]
        paper.write([it.moved(np.eye(2), (0, way)) for it in others], pen)
    if random.random() < 0.04:  # Writing shows through from the back.
        others = _fitted(writer.write(writer.text()), random)[0]
        mirrored = [it.moved(np.diag([-1.0, 1.0]), (width, random.gauss(0, 4))) for it in others]
        paper.write(mirrored, 1.3 * pen, random.uniform(0.08, 0.22))
    is_empty = random.random() < EMPTY_SHARE
    if not is_empty:
        paper.write(marks, pen)
        if len(marks) < 3 and random.random() < 0.03:
            (left, top), (right, bottom), room = *extent(marks), random.uniform(4, 10)
            paper.ring([left - room - 3, top - room, right + room + 3, bottom + room], pen)
    ink = paper.finished()
    if random.random() < COARSE_SHARE:
        ink = _coarsened(ink, random.uniform(0.4, 0.85))
    ink /= max(float(ink.max()), 0.3)
    if random.random() < 0.55:
        _crop(ink, marks, paper)
    read = [] if is_empty else [mark for mark in marks if mark.character]
    middles = [float(middle_of([mark])[0]) for mark in read]
    return Strip(ink, "".join(mark.character for mark in read), middles)


def _fitted(marks: list[Mark], random: Random) -> tuple[list[Mark], float, int]:
    """The marks in pixels, the height of their digits, and the width of the strip."""
    tall = [mark for mark in marks if mark.character and mark.character not in SMALL_SIGNS]
    heights = [np.ptp(mark.glyph.points[:, 1]) for mark in tall]
    (left, top), (right, bottom) = extent(marks)
    least, most = random.choice([(1.2, 1.2), (0.1, 1.2), (-0.06, 0.25)])  # The margins.
    before, after = random.uniform(least, most), random.uniform(least, most + 0.2)
    height = TEXT_HEIGHT * random.lognormvariate(0.02, 0.11) / max(float(np.median(heights)), 0.6)
    height = min(height, (STRIP_HEIGHT + 3) / (bottom - top))
    span = right - left + before + after
    across = min(height, WIDEST / span)
    middle = (top + bottom + 1) / 4 if len(heights) > 1 else (top + bottom) / 2
    shift = (across * (before - left), STRIP_HEIGHT / 2 - height * middle + random.gauss(0, 1.4))
    tilt = random.gauss(0, 1.5) / span  # The line was not quite made level.
    matrix = np.array([[across, tilt], [0, height]])
    marks = [mark.moved(matrix, np.subtract(shift, (0, tilt * span / 2))) for mark in marks]
    return marks, height, max(8, 4 * round(across * span / 4))


def _add_printing(paper: Paper, marks: list[Mark], pen: float) -> None:
    """Rules, borders, boxes, underlines and specks, none of which is to be read."""
    random, uniform, gauss = paper.random, paper.random.uniform, paper.random.gauss
    (left, top), (right, bottom) = extent(marks)
    width, shade = uniform(0.5, 2), uniform(0.25, 1)
    for level, chance in (uniform(bottom - 4, bottom + 5), 0.3), (uniform(top - 6, top + 1), 0.15):
        if random.random() < chance:
            paper.rule([0, level + gauss(0, 1), paper.width, level + gauss(0, 1)], width, shade)
    if random.random() < 0.06:  # The writing stands on a line that is as dark as itself.
        foot = float(np.median([extent([mark])[1][1] for mark in marks])) + uniform(-0.5, 1.5)
        paper.rule([0, foot + gauss(0, 0.5), paper.width, foot + gauss(0, 0.5)], width, 1)
    for x in uniform(left - 20, left - 2), uniform(right + 2, right + 20):
        if random.random() < (0.15 if len(marks) < 3 else 0.03):
            paper.rule([x + gauss(0, 0.6), -1, x + gauss(0, 0.6), STRIP_HEIGHT], width, shade)
    kind = random.random()
    if kind < 0.07:
        paper.grid(uniform(9, 40), squared=random.random() < 0.6)
    elif kind < 0.17:
        _add_boxes(paper, marks, width, shade)
    elif kind < 0.2:
        ends = [left - uniform(0, 8), bottom + uniform(1, 5), right + uniform(0, 8), bottom + 3]
        paper.rule(ends, pen, 1)
    for _ in range(random.choice([0, 0, 0, 1, 3])):
        paper.blot(uniform(0, paper.width), uniform(0, 32), uniform(0.2, 0.6), uniform(0.2, 0.7))


def _add_boxes(paper: Paper, marks: list[Mark], width: float, shade: float) -> None:
    """The walls of a box for each character, or the teeth of a comb, where they have room."""
    random = paper.random
    spans = [extent([mark]) for mark in marks if mark.character]
    foot = max(end[1] for _, end in spans) + random.uniform(1, 6)
    top = random.choice([-1, -1, foot - random.uniform(5, 12)])
    doubled = top < 0 and random.random() < 0.3
    paper.rule([0, foot, paper.width, foot], width, shade)
    for (_, (end, _)), ((start, _), _) in pairwise(spans):
        if start - end > 3:
            middle = (start + end) / 2 + random.uniform(-0.2, 0.2) * (start - end)
            for x in (middle - 1.7, middle + 1.7) if doubled and start - end > 8 else (middle,):
                paper.rule([x, top, x, foot], width, shade)


def _coarsened(ink: Images, scale: float) -> Images:
    """As if the picture had had fewer pixels, and was enlarged to make the strip."""
    small = resize(ink, np.multiply(ink.shape, scale), Image.Resampling.BOX)
    return resize(small, np.array(ink.shape, float), Image.Resampling.BICUBIC).clip(0)


def _crop(ink: np.ndarray, marks: list[Mark], paper: Paper) -> None:
    """End the picture close above and below the writing, as a cut-out field does."""
    (_, top), (_, bottom) = extent(marks)
    ink[: max(0, round(top - paper.random.uniform(-0.5, 7)))] = OUTSIDE
    ink[round(bottom + paper.random.uniform(0, 7)) :] = OUTSIDE
