"""Putting the boxes of characters into lines, in reading order."""

import numpy as np
from scipy.spatial import KDTree

from .detection import CERTAIN, Boxes, heights, middles

STEEPEST = 0.8  # The rise over the run of a line of writing.
MARGIN = 1.2  # How far beyond its outer boxes a line is read, in heights. Signs may lie there.
CLOSE = 0.9  # The widest gap within a word, in heights.
SIZE_STEP = 2.2  # Characters that differ in height by more than this factor are read apart.


def slope_of(boxes: Boxes) -> float:
    """The slope of the page's lines: the median one from a character to the next on its right."""
    centres = middles(boxes)
    _, nearest = KDTree(centres).query(centres, range(1, min(9, len(boxes)) + 1))
    slopes = []
    sizes = heights(boxes)
    for height, others, steps in zip(sizes, sizes[nearest], centres[nearest] - centres[:, None]):
        steps = steps[abs(np.log(others / height)) < 0.4]  # A comma lies lower than its digit.
        ahead = [(run, rise) for run, rise in steps.tolist() if abs(rise) < STEEPEST * run]
        # A character that is much higher or lower is on another line.
        slopes += [rise / run for run, rise in ahead[:1] if abs(rise) < height]
    return float(np.median(slopes)) if slopes else 0


def in_lines(boxes: Boxes) -> list[Boxes]:
    """From left to right, each word continues the line that ends most nearly at its level."""
    if not len(boxes):
        return []
    boxes = _without_small_signs(boxes)
    slope = slope_of(boxes)

    def level_of(some: Boxes) -> float:
        return float(np.mean(middles(some) @ (-slope, 1)))

    lines: list[list[Boxes]] = []
    levels, sizes, ends = np.zeros((3, len(boxes)))  # Of each line, near its end.
    for word in _words(boxes, slope):
        level, size, count = level_of(word), float(np.median(heights(word))), len(lines)
        misses = abs(levels[:count] - level) / ((sizes[:count] + size) / 2)
        misses[(ends[:count] > word[0, 2] + size) & (misses > 0.5)] = np.inf  # Above one another.
        if count and misses.min() < 0.75:
            lines[at := int(misses.argmin())].append(word)
            levels[at], sizes[at] = (levels[at] + level) / 2, (sizes[at] + size) / 2
        else:
            lines.append([word])
            at, levels[count], sizes[count] = count, level, size
        ends[at] = max(ends[at], word[-1, 2])
    joined = sorted((np.concatenate(line) for line in lines), key=level_of)
    return [line[np.argsort(middles(line)[:, 0])] for line in joined]


def _without_small_signs(boxes: Boxes) -> Boxes:
    """A lone small mark beside a character is read with that one's line, and starts none itself."""
    centres, sizes = middles(boxes), heights(boxes)
    _, nearest = KDTree(centres).query(centres, range(1, min(5, len(boxes)) + 1))
    others = nearest[:, 1:]
    run, rise = np.moveaxis(abs(centres[others] - centres[:, None]), 2, 0)
    is_beside = (run < MARGIN * sizes[others]) & (rise < 0.7 * sizes[others])
    is_larger = sizes[others] > 1.8 * sizes[:, None]
    is_lone = (is_beside & is_larger).any(axis=1) & ~(is_beside & ~is_larger).any(axis=1)
    return np.asarray(boxes[~is_lone | (boxes[:, 4] > CERTAIN)])  # A certain one is a small 0.


def _words(boxes: Boxes, slope: float) -> list[Boxes]:
    """Runs of characters that stand close together, each at a slope of its own."""
    centres, sizes = middles(boxes), heights(boxes)
    _, nearest = KDTree(centres).query(centres, range(1, min(7, len(boxes)) + 1))
    run, rise = np.moveaxis(centres[nearest] - centres[:, None], 2, 0)
    size, gap = (sizes[nearest] + sizes[:, None]) / 2, boxes[nearest, 0] - boxes[:, None, 2]
    miss = abs(rise - slope * run)
    may_follow = (
        (run > 0) & (gap < CLOSE * size) & (miss < np.minimum(0.3 * (size + run), 0.7 * size))
    )
    costs = np.where(may_follow, run + 2 * miss, np.inf)
    following: dict[int, int] = {}
    followers = set()
    for link in np.argsort(costs, axis=None)[: may_follow.sum()].tolist():
        first, second = link // nearest.shape[1], int(nearest.flat[link])
        if first not in following and second not in followers:
            following[first] = second
            followers.add(second)
    words = [[at] for at in np.argsort(centres[:, 0]).tolist() if at not in followers]
    for word in words:
        while word[-1] in following:
            word.append(following[word[-1]])
    return [boxes[word] for word in words]


def in_phrases(line: Boxes) -> list[Boxes]:
    """A line's parts that are read one by one: those far apart, or apart and out of step."""
    sizes = heights(line)
    larger, smaller = np.maximum(sizes[1:], sizes[:-1]), np.minimum(sizes[1:], sizes[:-1])
    gaps, steps = line[1:, 0] - line[:-1, 2], abs(np.diff(middles(line)[:, 1]))
    out_of_step = (larger > SIZE_STEP * smaller) | (steps > 0.6 * larger)
    apart = (gaps > 2 * MARGIN * larger) | (out_of_step & (gaps > 1.2 * smaller))
    return np.split(line, 1 + np.flatnonzero(apart))


def spaces(boxes: Boxes) -> list[bool]:
    """Whether a space comes before each box of a line: a gap that is wide, and wider than most."""
    if len(boxes) < 2:
        return [False] * len(boxes)
    height = float(np.median(heights(boxes)))
    # A bare 1 is given as much room as other digits take.
    widths = np.maximum(boxes[:, 2] - boxes[:, 0], 0.45 * height)
    gaps = np.diff(middles(boxes)[:, 0]) - (widths[1:] + widths[:-1]) / 2
    usual = float(np.quantile(gaps, 0.5, method="lower"))
    wide = min(max(0.7 * height, 2.2 * usual), 2 * MARGIN * height)
    return [False, *(gaps > wide).tolist()]
