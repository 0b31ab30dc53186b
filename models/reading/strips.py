"""Cutting a line out of a page, level and at the height that the recogniser reads."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from ..images import Images
from ..pictures.framing import resize
from .detection import Boxes, heights, middles, region
from .layout import MARGIN
from .networks import OUTSIDE, STRIDE, STRIP_HEIGHT, TEXT_HEIGHT


class Cut(NamedTuple):
    """A strip, and where on the page it came from."""

    ink: Images
    x: Boxes  # Of each column.
    y: Boxes  # Of the middle of each column.
    height: float  # Of its digits, on the page.


def cut(
    contrast: Images, boxes: Boxes, limits: Boxes, every: Boxes, rows: int = STRIP_HEIGHT
) -> Cut:
    """The strip through `boxes`, which are among `every` box of the page.

    What lies beyond the box `limits` counts as outside the picture.
    """
    centres = middles(boxes)
    levels, slope = _levels(boxes)
    above, below = (boxes[:, 1] - levels).min(), (boxes[:, 3] - levels).max()
    scale = max(np.median(heights(boxes)) / TEXT_HEIGHT, (below - above) / (STRIP_HEIGHT + 1))
    height = float(scale * TEXT_HEIGHT)
    left, right = _ends(boxes, every, height).clip(limits[0], limits[2])
    width = max(2, round((right - left) / scale / STRIDE)) * STRIDE
    x = (left + right) / 2 + scale * (np.arange(width) + 0.5 - width / 2)
    y = np.interp(x, centres[:, 0], levels) + (above + below) / 4
    down = scale * (np.arange(rows)[:, None] + 0.5 - rows / 2)
    # The digits of a sloping line may be upright or turned with it, so this goes half way.
    ys, xs = y + down, x - down * slope / 2

    corners = [left, max(limits[1], ys.min() - scale), right, min(limits[3], ys.max() + scale)]
    ink = _sample(contrast, np.array(corners), scale, ys, xs)
    writing = ink[:, (x > boxes[:, 0].min() - scale) & (x < boxes[:, 2].max() + scale)]
    middle = writing[(rows - TEXT_HEIGHT) // 2 : (rows + TEXT_HEIGHT) // 2]
    ink = np.minimum(ink / max(float(middle.max(initial=0)), 1e-3), 1)
    ink[(ys < limits[1]) | (ys > limits[3])] = OUTSIDE
    return Cut(ink, x, y, height)


def square_at(strip: Images, frame: int) -> Images:
    """The part of a strip around one frame."""
    left = STRIDE * frame + STRIDE // 2
    margin = np.zeros((len(strip), STRIP_HEIGHT // 2), strip.dtype)
    return np.hstack([margin, strip, margin])[:, left : left + STRIP_HEIGHT]


def _ends(boxes: Boxes, every: Boxes, height: float) -> Boxes:
    """The strip's left and right: a margin beyond its boxes, but short of any others' there."""
    ends = []
    for outer, side, way in [(boxes[0], 0, -1), (boxes[-1], 2, 1)]:
        edge = way * (way * boxes[:, side]).max()
        level = (every[:, 1] < outer[3] - height / 8) & (every[:, 3] > outer[1] + height / 8)
        gaps = way * (every[level & (way * (middles(every)[:, 0] - edge) > 0), 2 - side] - edge)
        ends.append(edge + way * min(MARGIN * height, max(0, gaps.min(initial=np.inf) / 2)))
    return np.array(ends)


def _levels(boxes: Boxes) -> tuple[Boxes, float]:
    """The y of the line's middle at each box, which follows its bends, and its overall slope."""
    x, y = middles(boxes).T
    size = np.median(heights(boxes))
    # Digits that stand side by side differ in height by chance, which is no slope.
    slope = ((x - x.mean()) @ (y - y.mean())) / (((x - x.mean()) ** 2).sum() + 0.5 * size**2)
    weights = np.exp(-(((x[:, None] - x) / (3 * size)) ** 2))
    return slope * x + weights @ (y - slope * x) / weights.sum(axis=1), slope


def _sample(contrast: Images, box: Boxes, scale: float, ys: Boxes, xs: Boxes) -> Images:
    """The ink at some places within a box, which are `scale` pixels apart."""
    down, across = region(box)
    part = contrast[down, across]
    if not part.size:
        return np.zeros(ys.shape, np.float32)
    shape = np.divide(part.shape, scale)
    if scale > 1:  # Averaging squares keeps a hairline from fading away.
        small = np.sqrt(resize(part**2, shape, Image.Resampling.HAMMING))
    else:
        small = resize(part, shape, Image.Resampling.BICUBIC).clip(0)
    rows = (ys - down.start) * len(small) / len(part) - 0.5
    columns = (xs - across.start) * small.shape[1] / part.shape[1] - 0.5
    return np.asarray(ndimage.map_coordinates(small, [rows, columns], order=1, mode="nearest"))
