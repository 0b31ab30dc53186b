"""Single digits taken from a page, for the models that read one digit at a time."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from ..images import MNIST_SIZE, Images, Size
from ..pictures.files import flatten
from ..pictures.framing import Mask, already_framed, bounds, frame
from ..pictures.ink import Ink, find_ink
from ..pictures.windows import closed, greatest
from .detection import NEIGHBOURS, Boxes, detect, heights, middles, region
from .model import shipped_reader
from .networks import SIGNS
from .page import read_page
from .ruling import ACROSS, DOWN, lines_along

Box = tuple[int, int, int, int]  # Left, top, right and bottom in the upright picture.

LAST_RESORT = 0.1  # The detector's confidence that will do where there has to be a digit.
STROKE = 0.4  # The share of a digit's strongest ink from which a pixel belongs to it.


class Isolated(NamedTuple):
    ink: Images  # Values over a half are the digit.
    box: Box


def find_digits(picture: Image.Image, size: Size) -> list[list[Images]]:
    """The picture's lines from top to bottom, each with its digits as images of `size`."""
    ink, blocks = read_page(picture, shipped_reader())
    table_rows = [row for block in blocks for row in block]
    rows = [[it for cell in row for it in cell if it.text not in SIGNS] for row in table_rows]
    # A stray mark in which nothing was read is no row.
    rows = [row for row in rows if any(it.probabilities.any() for it in row)]
    return [[frame(isolate(ink, it.box).ink, size) for it in row] for row in rows]


def normalise(picture: Image.Image, size: Size) -> Images | None:
    """A picture that is known to hold one digit as an image of `size`, or None if it is blank."""
    picture = flatten(picture)
    if size == MNIST_SIZE and (image := already_framed(picture)) is not None:
        return image
    ink = find_ink(picture)
    boxes = detect(ink.contrast, shipped_reader().detector)
    if not len(boxes):
        boxes = detect(ink.contrast, shipped_reader().detector, LAST_RESORT)
    if not len(boxes):
        return None
    main = np.argmax(boxes[:, 4] * heights(boxes))
    near = boxes[np.hypot(*(middles(boxes) - middles(boxes)[main]).T) < 0.8 * heights(boxes)[main]]
    return frame(isolate(ink, np.r_[near[:, :2].min(0), near[:, 2:4].max(0)]).ink, size)


def isolate(ink: Ink, box: Boxes, ruled: bool = True) -> Isolated:
    """The ink of the character that is roughly in `box`, without its neighbours.

    If the paper may be `ruled`, its lines are taken out too, which a box alone hardly needs.
    """
    size = float(max(box[2:4] - box[:2]))
    down, across = region(box, (0.8 if ruled else 0.35) * size)
    patch = ink.contrast[down, across]
    patch = _without_ruling(patch, 1.5 * size) if ruled else patch
    corner = np.array([across.start, down.start])
    box = box[:4] - np.tile(corner, 2)
    patch = patch / max(float(patch[region(box)].max(initial=0)), 1e-6)
    own = _own_strokes(patch > STROKE, box, size)
    if not own.any():  # It is all ruling, or beyond the picture's edge.
        return Isolated(np.ones((1, 1), np.float32), in_picture(ink, box + np.tile(corner, 2)))
    rows, columns = bounds(own)
    tight = np.array([columns.start, rows.start, columns.stop, rows.stop]) + np.tile(corner, 2)
    shades = np.minimum(patch * (0.5 / STROKE), 1) * greatest(own, 1)
    return Isolated(shades, in_picture(ink, tight))


def in_picture(ink: Ink, box: Boxes) -> Box:
    corners = box.reshape(2, 2).clip(0, ink.contrast.shape[::-1]) * ink.scale + ink.corner
    left, top, right, bottom = corners.astype(int).ravel().tolist()
    return left, top, right, bottom


def _without_ruling(patch: Images, length: float) -> Images:
    for axis in (DOWN, ACROSS):
        ruled = lines_along(patch, axis, length)
        rest = np.where(ruled > 0.7 * patch, 0, patch)
        # A stroke that crosses a line goes on beyond it.
        patch = np.minimum(patch, closed(rest, 1 + round(length / 30), (1 - axis,)))
    return patch


def _own_strokes(strokes: Mask, box: Boxes, size: float) -> Mask:
    """Those that lie mostly in the box. Of one that runs on to a neighbour, the part in the box."""
    inside, nearby = np.zeros((2, *strokes.shape), bool)
    inside[region(box, 0.06 * size)] = nearby[region(box, 0.3 * size)] = True
    labels, count = ndimage.label(strokes, NEIGHBOURS)
    total, within, near = (
        np.bincount(labels[part], minlength=count + 1) for part in (strokes, inside, nearby)
    )
    within[0] = 0
    is_whole = (within > 0.6 * total) & (near >= total) & (within > 0.01 * within.max())
    return np.asarray(is_whole[labels] | ((within > 0.3 * within.max())[labels] & inside))
