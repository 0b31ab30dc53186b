"""Finding the characters of a page, at any size, with the detector.

The detector knows characters of 11 to 24 pixels. It is shown an image pyramid, in which each level
is half the size of the last, so every character has that height on some level.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import expit

from ..errors import InputError
from ..images import Images
from ..pictures.framing import Mask, bounds, resize
from ..pictures.windows import greatest
from .networks import BOX_UNIT, LARGEST, OUTSIDE, SMALLEST, STRIDE, Detector, run

Boxes = NDArray[np.float64]  # Rows of left, top, right, bottom, and the detector's confidence.

FAINTEST = 0.09  # The least contrast that writing has.
FULL_INK = 0.3  # An image is brightened until its strongest ink is 1, but by no more than this.
THRESHOLD = 0.35  # The least confidence of a character that is found.
CONFIDENT = 0.6  # And of one that stands apart from the others.
CERTAIN = 0.9  # A box with this confidence holds writing, whatever is read in it.
GRAIN = 0.1  # A box with less than this share of the strongest writing's weight is paper grain.
NESTED = 1.6  # A box that is this many times as high as another is no copy of it.
SAME_MIDDLE = np.array([0.14, 0.4])  # Across and down, in heights.
MAX_CHARACTERS = 20_000
MAX_ENLARGED = 500_000  # Pixels of an image that is also searched at twice its size.
NEIGHBOURS = np.ones((3, 3))  # Pixels that meet at a corner are connected.
PADDING = 16  # Pixels around each level.
BAND, CONTEXT = 256, 32  # Rows that are searched at once, and that the detector needs around them.


def detect(contrast: Images, detector: Detector, threshold: float = THRESHOLD) -> Boxes:
    """The box of each digit, letter and tall sign, in no particular order."""
    if contrast.max() < FAINTEST:
        return np.zeros((0, 5))
    finest, *coarser = _pyramid(contrast)
    found = [_search(coarser, detector, threshold) if coarser else np.zeros((0, 5))]
    found.insert(0, _search([finest], detector, threshold, _large_characters(found[0], contrast)))
    boxes = _distinct(np.concatenate(found), contrast)
    may_be_smaller = not len(boxes) or np.median(heights(boxes)) < SMALLEST + 1
    if may_be_smaller and contrast.size <= MAX_ENLARGED:
        enlarged = resize(contrast, np.multiply(contrast.shape, 2.0), Image.Resampling.BICUBIC)
        found.append(_search([(enlarged.clip(0), 0.5)], detector, threshold))
        boxes = _distinct(np.concatenate(found), contrast)
    boxes = _without_strays(boxes)
    usual = float(np.median(heights(boxes))) if len(boxes) else 0
    return without_empty_boxes(boxes, contrast, usual)


def without_empty_boxes(boxes: Boxes, contrast: Images, usual_height: float) -> Boxes:
    is_empty = [_is_empty_box(contrast, box, usual_height) for box in boxes]
    return np.asarray(boxes[~np.array(is_empty, bool)])


def _is_empty_box(contrast: Images, box: Boxes, usual_height: float) -> bool:
    """Whether it is a form's box and no angular 0: a rectangle, too wide or high for a digit."""
    width, height = box[2:4] - box[:2]
    if width < 0.85 * height and height < 1.2 * usual_height:
        return False
    patch = contrast[region(box, height / 5)]
    marks, _ = ndimage.label(patch > 0.4 * patch.max(), NEIGHBOURS)
    outline = marks == 1 + np.bincount(marks.ravel(), minlength=2)[1:].argmax()
    if not outline.any():
        return False
    coarse = resize(outline[bounds(outline)], (10, 10), Image.Resampling.BOX) > 0
    return bool(coarse[::9, ::9].all() and not coarse[2:-2, 2:-2].any())


def strongest(contrast: Images, box: Boxes) -> float:
    return float(contrast[region(box, 1)].max(initial=0))


def _without_grain(boxes: Boxes, contrast: Images) -> Boxes:
    """Writing may be much fainter than the rest, or much smaller, but the paper's grain is both."""
    weights = np.sqrt(heights(boxes)) * [strongest(contrast, box) for box in boxes]
    return np.asarray(boxes[weights >= GRAIN * weights[boxes[:, 4] > CERTAIN].max(initial=0)])


def _without_strays(boxes: Boxes) -> Boxes:
    """A doubtful box counts only beside a confident one, or as the best that there is."""
    confident = boxes[boxes[:, 4] >= CONFIDENT]
    if not len(confident):
        return np.asarray(boxes[boxes[:, 4] >= boxes[:, 4].max(initial=0)])
    distances, nearest = KDTree(middles(confident)).query(middles(boxes))
    theirs = heights(confident)[nearest]
    return np.asarray(boxes[(distances < 2.5 * theirs) & (heights(boxes) > theirs / 3)])


def heights(boxes: Boxes) -> Boxes:
    return boxes[:, 3] - boxes[:, 1]


def middles(boxes: Boxes) -> Boxes:
    return (boxes[:, :2] + boxes[:, 2:4]) / 2


def region(box: Boxes, margin: float = 0) -> tuple[slice, slice]:
    """The rows and columns of a box, with a margin in pixels."""
    x0, y0, x1, y1 = box[:4].tolist()
    grown = x0 - margin, y0 - margin, x1 + margin, y1 + margin
    left, top, right, bottom = [max(0, round(edge)) for edge in grown]
    return slice(top, max(bottom, top + 1)), slice(left, max(right, left + 1))


def _pyramid(contrast: Images) -> Iterator[tuple[Images, float]]:
    """Each level, and its pixels' size. Averaging squares keeps a hairline from fading away."""
    squares, scale = contrast**2, 1
    while scale == 1 or (len(squares) >= SMALLEST - 2 and squares.shape[1] > 1):
        yield np.sqrt(squares), scale
        squares, scale = np.asarray(Image.fromarray(squares).reduce(2)), 2 * scale


def _large_characters(boxes: Boxes, contrast: Images) -> Mask:
    """The ink that is known to be characters too large for the finest level, which is the slowest.

    It must be in a certain box, and in one piece, or it may be small writing seen from afar.
    """
    is_large = np.zeros(contrast.shape, bool)
    least = FAINTEST * max(float(contrast.max()), FULL_INK)
    for box in boxes[(boxes[:, 4] > CERTAIN) & (heights(boxes) > 1.5 * LARGEST)]:
        place = region(box, 0.2 * (box[3] - box[1]))
        marks, _ = ndimage.label(contrast[place] > least, NEIGHBOURS)
        for number, (rows, _) in enumerate(ndimage.find_objects(marks), start=1):
            if rows.stop - rows.start > 1.5 * LARGEST:
                is_large[place] |= marks == number
    return is_large


def _search(
    levels: list[tuple[Images, float]],
    detector: Detector,
    threshold: float,
    known: Mask | None = None,
) -> Boxes:
    """The boxes on some levels, which lie side by side in one image to save calls.

    It is not searched where the only ink is `known`, which is a mask of the first level.
    """
    starts = PADDING + np.cumsum([0, *(level.shape[1] + PADDING for level, _ in levels)])
    shape = np.array([len(levels[0][0]) + 2 * PADDING, starts[-1]])
    image = np.full(shape + -shape % 8, OUTSIDE, np.float32)
    for (level, _), start in zip(levels, starts):
        place = np.s_[PADDING : PADDING + len(level), start : start + level.shape[1]]
        image[place] = level / max(float(level.max()), FULL_INK)
    wanted = image > FAINTEST
    if known is not None:
        wanted[PADDING : PADDING + len(known), PADDING : PADDING + known.shape[1]] &= ~known
    boxes = _boxes_in(image, wanted, detector, threshold)
    level_of = np.searchsorted(starts[1:-1] - PADDING / 2, middles(boxes)[:, 0])
    boxes[:, [0, 2]] -= starts[level_of, None]
    boxes[:, [1, 3]] -= PADDING
    boxes[:, :4] *= np.array([scale for _, scale in levels])[level_of, None]
    return boxes


def _boxes_in(image: Images, wanted: Mask, detector: Detector, threshold: float) -> Boxes:
    """A box for every peak of the detector's confidence, in and around the `wanted` places."""
    found = [np.zeros((0, 5))]
    for start in range(0, len(image), BAND):  # In bands, so that memory stays small.
        if not (inked := wanted[start : start + BAND]).any():
            continue
        rows, columns = bounds(inked)
        top = max(0, (start + rows.start - CONTEXT) // 8 * 8)
        left = max(0, (columns.start - CONTEXT) // 8 * 8)
        bottom, right = ((end + CONTEXT) // 8 * 8 for end in (start + rows.stop, columns.stop))
        maps = run(detector, image[None, top:bottom, left:right])[0]
        places = np.nonzero((expit(maps[0]) > threshold) & (maps[0] == greatest(maps[0], 1)))
        y, x = STRIDE * (np.array(places) + 0.5) + [[top], [left]]
        logits, *reach = maps[:, *places]
        corners = np.array([x, y, x, y]) + BOX_UNIT * np.array(reach) * [[-1], [-1], [1], [1]]
        boxes = np.c_[corners.T, expit(logits)]
        found.append(boxes[(y >= start) & (y < start + BAND)])
    return np.concatenate(found)


def _distinct(boxes: Boxes, contrast: Images) -> Boxes:
    """One box for each character, from the many that the levels have found."""
    boxes = boxes[(boxes[:, 2:4] > boxes[:, :2]).all(axis=1)]
    boxes = boxes[np.argsort(-boxes[:, 4], kind="stable")]
    tree = KDTree(middles(boxes))
    sizes, is_left = heights(boxes), np.ones(len(boxes), bool)
    kept = []
    # Non-maximum suppression: a box stands for those of about its size that it overlaps much.
    for index, best in enumerate(boxes):
        if not is_left[index]:
            continue
        near = np.array(tree.query_ball_point(tree.data[index], sizes[index]))
        near = near[is_left[near] & (abs(np.log(sizes[near] / sizes[index])) < np.log(NESTED))]
        # The boxes of a thin 1 may barely overlap, but their middles are close.
        close = (abs(tree.data[near] - tree.data[index]) < sizes[index] * SAME_MIDDLE).all(1)
        is_left[near[close | (_overlaps(boxes[near], best) > 0.65)]] = False
        if strongest(contrast, best) >= FAINTEST:
            kept.append([*np.average(boxes[near[close], :4], 0, boxes[near[close], 4]), best[4]])
        if len(kept) > MAX_CHARACTERS:
            raise InputError(f"the picture has more than {MAX_CHARACTERS:,} characters")
    return _without_nested(_without_grain(np.array(kept).reshape(-1, 5), contrast))


def _without_nested(boxes: Boxes) -> Boxes:
    """Where a box holds much smaller ones, either it is a character or they are.

    It has a head start, since the loop of a large 6 is also a fine small 0. But a character does
    not have many such parts, or tiny ones.
    """
    sizes, is_kept = heights(boxes), np.ones(len(boxes), bool)
    tree = KDTree(middles(boxes))
    for index in np.argsort(sizes):
        near = np.array(tree.query_ball_point(tree.data[index], sizes[index]))
        near = near[is_kept[near] & (sizes[near] * NESTED <= sizes[index])]
        if len(inner := near[_overlaps(boxes[near], boxes[index]) > 0.65]):
            scores = boxes[inner, 4]
            certain = sizes[inner[scores > CERTAIN]]
            are_parts = len(certain) < 3 and (certain > sizes[index] / 4).all()
            wins = are_parts and boxes[index, 4] > scores.max() - 0.2
            is_kept[inner if wins else index] = False
    return boxes[is_kept]


def _overlaps(boxes: Boxes, other: Boxes) -> Boxes:
    """The area that each box shares with another, as a share of the smaller of the two."""
    sides = np.minimum(boxes[:, 2:4], other[2:4]) - np.maximum(boxes[:, :2], other[:2])
    areas = (boxes[:, 2:4] - boxes[:, :2]).prod(axis=1)
    return np.asarray(
        sides.clip(0).prod(axis=1) / np.minimum(areas, np.prod(other[2:4] - other[:2]))
    )
