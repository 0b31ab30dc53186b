"""Marks that may be writing although a network passed them over.

Nothing here erases ink or decides what it says. It only makes sure that none is lost in silence.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from ..images import Images
from ..pictures.framing import Mask, bounds, stroke_width
from ..pictures.ink import Bytes
from ..pictures.windows import closed, greatest, opened
from .detection import (
    MAX_CHARACTERS,
    NEIGHBOURS,
    THRESHOLD,
    Boxes,
    heights,
    region,
    strongest,
    without_empty_boxes,
)
from .ruling import ACROSS, DOWN, lines_along

AS_DARK = 0.55  # The share of the writing's contrast from which a mark counts.
FAINTEST = 0.2  # The least contrast of a mark on a page without any other writing.
SMALLEST = 6  # Pixels. Anything less is a speck.
SLENDER = 16  # A ruled line is at least this many times as long as it is thick.
LONGEST = 4  # A stroke of the pen, in heights of the writing.
TEETH = 3  # So many upright strokes, with no other writing, are a comb.


class Marks:
    """The ink of a page that is as dark as the characters in `boxes`, and is no ruled line."""

    def __init__(self, contrast: Images, ruling: list[Bytes], boxes: Boxes) -> None:
        self.contrast, self.size = contrast, float(np.median(heights(boxes)))
        dark = AS_DARK * float(np.median([strongest(contrast, box) for box in boxes]))
        lines = self._printed_lines(ruling, dark)
        self.strokes, self.ruled = contrast - lines > dark, lines > dark / 2

    def undetected(self, boxes: Boxes) -> Boxes:
        """Those of a character's size outside `boxes`, for the recogniser to look at."""
        found = self._outside(boxes)
        widths, tall = ((found[:, 2:4] - found[:, :2]) / self.size).T
        return np.asarray(found[(tall > 0.6) & (tall < 1.6) & (widths < 4)])

    def unread(self, read: Boxes) -> Boxes:
        """Those outside the boxes of what was `read` that are too large to be a speck or a sign."""
        return _where(self._outside(read), lambda box: self._is_writing(box, read))

    def _printed_lines(self, ruling: list[Bytes], dark: float) -> Images:
        """The ruling's contrast, without the writing that merely runs as straight."""
        lines: Images = np.maximum(*ruling) / np.float32(255)
        thickest = max(SMALLEST, round(self.size / 8))  # What is twice as thick is no line.
        lines[opened(ruling[ACROSS] > 255 * dark, thickest, (DOWN,))] = 0
        # Nor is the long stem of a 9, which meets no other line and ends on the page.
        for box in _within(_boxes_of(ruling[DOWN] > 255 * dark), lines):
            is_free = ruling[ACROSS][region(box, 3)].max() < 255 * dark / 2
            if is_free and box[3] - box[1] < LONGEST * self.size:
                lines[region(box)] = 0
        return lines

    def _outside(self, boxes: Boxes) -> Boxes:
        rest = self.strokes.copy()
        for box in boxes:
            rest[region(box, 0.2 * (box[3] - box[1]))] = False
        # The parts of a word make one mark, which may be large enough though each is small.
        found = _boxes_of(closed(rest, round(self.size / 8), (ACROSS,)))
        found = _within(found[heights(found) > max(SMALLEST, 0.25 * self.size)], self.contrast)
        return without_empty_boxes(found, self.contrast, self.size)

    def _is_writing(self, box: Boxes, read: Boxes) -> bool:
        width, height = (box[2:4] - box[:2]) / self.size
        if ((box[:2] < read[:, :2]) & (box[2:4] > read[:, 2:4])).all(axis=1).any():
            return False  # A ring or a frame around a character.
        if width < 0.25:  # A bare 1, unless it is the tooth of a comb or the wall of a box.
            is_wall = _joins_lines(box, self.ruled) or _turns_at_its_top(box, self.strokes)
            tallest = 1.35 if self.ruled[region(box, 3)].any() else LONGEST
            return bool(0.75 < height < tallest) and not is_wall
        return bool(height > 0.6 or width > 0.6)


def lone_drawing(contrast: Images) -> Boxes:
    """Where nothing was read, one box around any marks that are no part of an empty form."""
    strokes = contrast > max(FAINTEST, 0.4 * float(contrast.max()))
    if not strokes.any():
        return np.zeros((0, 5))
    written = strokes[bounds(strokes)]
    pen = stroke_width(written)
    length = max(SLENDER * pen, min(written.shape) / 4)
    down, across = (greatest(lines_along(strokes, axis, length), 1) for axis in (DOWN, ACROSS))
    found = _boxes_of(strokes & ~across)
    found = found[(found[:, 2:4] - found[:, :2]).max(axis=1) > max(2 * SMALLEST, 2 * pen)]
    # An upright stroke is a 1, unless it is the wall of a box or one of a comb's teeth.
    is_upright = found[:, 2] - found[:, 0] < 1.5 * pen + heights(found) / 8
    uprights = _where(found[is_upright], lambda box: not _joins_lines(box, across))
    curved = strokes & ~down & ~across
    others = _where(found[~is_upright], lambda box: curved[region(box)].sum() > pen**2)
    middle = tuple(slice(side // 7, side - side // 7) for side in curved.shape)
    is_close_up = curved[middle].sum() > 2 * pen**2  # Then it may touch the edges.
    found = without_empty_boxes(others if is_close_up else _within(others, contrast), contrast, 0)
    if len(uprights) < TEETH:
        found = np.concatenate([found, _where(uprights, lambda box: _is_no_border(box, contrast))])
    if is_upright.sum() == 2 and written.shape[1] < 0.75 * len(written):
        found = _within(_boxes_of(strokes), contrast)  # A lone, narrow rectangle is an angular 0.
    if not len(found):
        return found
    return np.array([[*found[:, :2].min(axis=0), *found[:, 2:4].max(axis=0), 1]])


def is_empty_form(contrast: Images) -> bool:
    """Whether all of the page's ink is ruled lines, which enclose more cells than a letter has."""
    _, spaces = ndimage.label(contrast < FAINTEST)
    return spaces > 4 and not len(lone_drawing(contrast))


def _is_no_border(upright: Boxes, page: Images) -> bool:
    """A 1 may run out of a cell's picture at the top or the bottom, but not at both."""
    (height, width), (left, top, right, bottom) = page.shape, upright[:4]
    margin = 0.2 * min(height, width)
    return bool(margin < left and right < width - margin and (top > 1 or bottom < height - 1))


def _where(boxes: Boxes, condition: Callable[[Boxes], object]) -> Boxes:
    return np.asarray(boxes[np.array([bool(condition(box)) for box in boxes], bool)])


def _within(boxes: Boxes, page: Images) -> Boxes:
    """What runs out of the picture is its border, its surroundings or a neighbour's writing."""
    ends = np.subtract(page.shape[::-1], 1)
    return np.asarray(boxes[(boxes[:, :2] > 1).all(axis=1) & (boxes[:, 2:4] < ends).all(axis=1)])


def _joins_lines(box: Boxes, lines: Mask) -> bool:
    left, top, right, bottom = box[:4]
    ends = np.array([[left, top, right, top], [left, bottom, right, bottom]])
    return all(lines[region(end, 3)].any() for end in ends)


def _turns_at_its_top(box: Boxes, strokes: Mask) -> bool:
    left, top, right, _ = box[:4]
    beside = np.array([[left - 7, top, left - 7, top], [right + 7, top, right + 7, top]])
    return any(strokes[region(place, 3)].any() for place in beside)


def _boxes_of(strokes: Mask) -> Boxes:
    """The box of each connected mark, with the least confidence that a character may have."""
    if not strokes.any():
        return np.zeros((0, 5))
    down, across = bounds(strokes)
    places = ndimage.find_objects(ndimage.label(strokes[down, across], NEIGHBOURS)[0])
    found = [[x.start, y.start, x.stop, y.stop, THRESHOLD] for y, x in places[:MAX_CHARACTERS]]
    return np.asarray(np.array(found) + [across.start, down.start, across.start, down.start, 0])
