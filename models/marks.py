"""Which of the marks on a page make up the digit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from .framing import Mask, bounds
from .pixels import Images

CUT = 0.4  # ink has at least this share of the digit's full contrast
NEIGHBOURS = np.ones((3, 3), bool)


@dataclass(frozen=True)
class Mark:
    """A piece of ink, on a page that holds each pixel's contrast with the paper."""

    mask: Mask
    contrast: Images
    score: float = 0


def rim(image: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def best_mark(contrast: Images, inked: Mask, edges: Images) -> Mark | None:
    """The connected piece of `inked` that looks most like a digit, if any does."""
    pieces, count = ndimage.label(inked, NEIGHBOURS)
    boldest = 1 + np.argsort(-np.bincount(pieces[inked], edges[inked], count + 1)[1:])[:4]
    masks = (pieces == label for label in boldest)
    marks = (Mark(mask, contrast, _score(mask, contrast, edges)) for mask in masks)
    return max((mark for mark in marks if mark.score > 0), key=lambda m: m.score, default=None)


def whole_digit(mark: Mark) -> Images:
    """The mark and the strokes near it, such as the loose top of a 5, as values over a half."""
    full = float(np.quantile(mark.contrast[mark.mask], 0.9))
    pieces, count = ndimage.label(mark.contrast > CUT * full, NEIGHBOURS)

    def reaching(where: Mask) -> Mask:
        return np.bincount(pieces[where & (pieces > 0)], minlength=count + 1) > 0

    areas = np.bincount(pieces.ravel())
    lengths = np.array([0] + [max(pieces[box].shape) for box in ndimage.find_objects(pieces)])
    contact = np.bincount(rim(pieces), minlength=count + 1)
    # What comes in from outside is clutter, unless the picture is cropped to the digit.
    intruding = contact > (0.3 * lengths if rim(mark.mask).any() else 0)
    dark = reaching(mark.contrast > 0.55 * full)
    chosen = reaching(mark.mask)
    for _ in range(4 if count > 1 else 0):
        digit = chosen[pieces]
        size = max(digit[bounds(digit)].shape)
        gap = ndimage.distance_transform_cdt(~digit) / size
        strokes = reaching(gap < 0.3) & dark & (areas > 0.06 * digit.sum())
        clutter = reaching(gap > 1.5) | (intruding & (lengths > 0.8 * size))
        joining = (reaching(gap < 0.05) | strokes) & ~clutter & ~chosen
        if not joining.any():
            break
        chosen |= joining
    ink = mark.contrast * ndimage.maximum_filter(chosen[pieces], 3) * (0.5 / (CUT * full))
    return np.asarray(np.minimum(ink, 1.25))


def is_writing(digit: Mask, view: Images) -> bool:
    """Whether dark ink has paper close on every side. A shadow or a sheet's edge has not."""
    height, width = digit[bounds(digit)].shape
    if width > 2.5 * height or _slenderness(digit[bounds(digit)]) == 0:
        return False
    reach = 2 + max(height, width) // 40
    beside = ndimage.distance_transform_cdt(~digit) == reach
    if not beside.any():
        return False
    darkest = ndimage.minimum_filter(np.where(digit, view, 1), 4 * reach + 1)
    drop = 1 - darkest[beside] / np.maximum(view[beside], 0.01)
    low, usual = np.quantile(drop, [0.2, 0.5])
    return bool(usual > 0.08 and low > 0.4 * usual)


def _slenderness(shape: Mask) -> float:
    """1 for any pen stroke, falling to 0 for a blob."""
    thickness = 2 * ndimage.distance_transform_cdt(np.pad(shape, 1), "taxicab").max() - 1
    return float(np.clip((0.45 - thickness / max(shape.shape)) / 0.15, 0, 1))


def _score(mask: Mask, contrast: Images, edges: Images) -> float:
    """How much like a digit a piece is: long, slender, sharply edged and away from the rim."""
    box = bounds(mask)
    height, width = mask[box].shape
    size = max(height, width)
    if size < max(6, 0.025 * max(mask.shape)) or width > 4 * height:
        return 0
    upright = min(1, 1.5 * height / width)
    outline = np.argwhere(mask[box] & ~ndimage.binary_erosion(mask[box])) + [
        box[0].start,
        box[1].start,
    ]
    inset = (np.minimum(outline + 1, mask.shape - outline) / mask.shape).min(axis=1)
    within = outline[((outline > 0) & (outline + 1 < mask.shape)).all(axis=1)]
    if not len(within):
        return 0
    sharpness = np.quantile(edges[tuple(within.T)], 0.25)
    if sharpness < 0.01 + 0.08 * np.median(contrast[mask]):
        return 0  # a shadow
    length = np.clip(inset / 0.15, 0.1, 1).sum()
    return float(_slenderness(mask[box]) * upright * sharpness * length**0.7)
