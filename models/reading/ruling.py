"""Ruled lines, and the tables that they make."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from ..images import Images
from ..pictures.framing import Mask
from ..pictures.ink import Bytes
from ..pictures.windows import Array, closed, greatest, opened, padded
from .detection import Boxes, heights, middles

DOWN, ACROSS = 0, 1
FAINTEST = 0.06  # The least contrast of a ruled line.
SHORTEST = 1.8  # A ruled line is longer than this many heights of the writing.


class RuledCell(NamedTuple):
    row: int
    column: int
    box: Boxes  # Inside its lines.
    members: list[int]  # Which of the page's characters it holds.


def lines_along(contrast: Array, axis: int, length: float) -> Array:
    """The ink that runs on for `length` pixels along an axis. It may lean by a few degrees."""
    reach = max(2, round(length / 2))
    widened = greatest(contrast, 1 + reach // 12, (1 - axis,))
    long = opened(padded(widened, 1, 0), reach, (axis,))[1:-1, 1:-1]
    ruled: Array = np.minimum(long, contrast)
    return ruled


def find_ruling(contrast: Images, boxes: Boxes) -> list[Bytes]:
    """The contrast, to 255, of the lines that run down the page and of those that run across it."""
    length = SHORTEST * float(np.median(heights(boxes)))
    shades = (255 * contrast.clip(0, 1)).astype(np.uint8)
    return [greatest(lines_along(shades, axis, length), 1) for axis in (DOWN, ACROSS)]


def find_tables(ruling: list[Bytes], boxes: Boxes) -> list[list[RuledCell]]:
    """The cells of each ruled table that holds writing, and has at least two rows and columns."""
    size = float(np.median(heights(boxes)))
    ruled = [lines > int(255 * FAINTEST) for lines in ruling]
    if not (ruled[DOWN] & ruled[ACROSS]).any():
        return []
    gap = round(size / 5)  # Lines are often broken.
    grid = closed(ruled[DOWN], gap, (DOWN,)) | closed(ruled[ACROSS], gap, (ACROSS,))
    inked = ruled[DOWN] | ruled[ACROSS]
    grids, _ = ndimage.label(grid)
    tables = []
    for number, place in enumerate(ndimage.find_objects(grids), start=1):
        lines = grids[place] == number
        is_large = min(lines.shape) > 2.4 * size
        if is_large and not _is_squared_paper(lines & inked[place], grid.shape):
            corner = np.array([place[1].start, place[0].start])
            tables.append(_cells(lines, corner, boxes, size))
    return [cells for cells in tables if _is_table(cells, boxes)]


def _is_squared_paper(lines: Mask, page: tuple[int, ...]) -> bool:
    """Whether the lines run off the picture on every side. A table's would end at its frame."""
    rims = lines[0], lines[-1], lines[:, 0], lines[:, -1]
    return lines.shape == page and all(0 < rim.mean() < 0.5 for rim in rims)


def _cells(lines: Mask, corner: Boxes, boxes: Boxes, size: float) -> list[RuledCell]:
    """The spaces that the lines enclose."""
    spaces, _ = ndimage.label(~np.pad(lines, 1))
    spaces = spaces[1:-1, 1:-1] - 1  # The space around the table, which came first, becomes 0.
    x, y = (middles(boxes) - corner).astype(int).T
    inside = (x >= 0) & (y >= 0) & (x < lines.shape[1]) & (y < len(lines))
    holders = np.where(inside, spaces[y * inside, x * inside], 0)
    outlines, numbers = [], []
    for number, place in enumerate(ndimage.find_objects(spaces.clip(0)), start=1):
        points = np.argwhere(spaces[place] == number)[:, ::-1]
        if np.ptp(points, axis=0).min() > 0.6 * size:
            points = points + corner + (place[1].start, place[0].start)
            outlines.append(_corners(points))
            numbers.append(number)
    if len(outlines) < 4:
        return []
    corners = np.array(outlines)
    rows, columns = _ranks(corners, size), _ranks(corners[:, [0, 2, 1, 3], ::-1], size)
    inner = np.c_[
        corners[:, [0, 2], 0].min(1),
        corners[:, [0, 1], 1].min(1),
        corners[:, [1, 3], 0].max(1) + 1,
        corners[:, [2, 3], 1].max(1) + 1,
    ]
    return [
        RuledCell(row, column, box, np.flatnonzero(holders == number).tolist())
        for row, column, box, number in zip(rows, columns, inner.astype(float), numbers)
    ]


def _corners(points: Boxes) -> Boxes:
    """The top left, top right, bottom left and bottom right of a cell's points."""
    total, difference = points.sum(axis=1), points[:, 0] - points[:, 1]
    return points[[total.argmin(), difference.argmax(), difference.argmin(), total.argmax()]]


def _ranks(corners: Boxes, size: float) -> list[int]:
    """The row of each cell: cells are in one row if their top edges continue each other.

    Following edges from cell to cell keeps the rows of a table that is tilted or curved.
    """
    starts, ends = corners[:, 0], corners[:, 1]
    run, rise = (ends - starts).T
    slope = np.median(rise / np.maximum(run, 1))
    ahead, drop = np.moveaxis(starts[None] - ends[:, None], 2, 0)
    in_line = (abs(drop - slope * ahead) < 0.45 * size) & (ahead > -size)
    nearest = np.where(in_line, ahead, np.inf)
    np.fill_diagonal(nearest, np.inf)
    links = np.isfinite(nearest) & (nearest == nearest.min(axis=1, keepdims=True))
    count, groups = connected_components(links, directed=False)
    levels = ndimage.mean(starts[:, 1] - slope * starts[:, 0], groups, range(count))
    return list(np.argsort(np.argsort(levels))[groups].tolist())


def _is_table(cells: list[RuledCell], boxes: Boxes) -> bool:
    """Squares that are smaller than the writing, which runs across them, are no cells."""
    held = [(cell.box, boxes[member]) for cell in cells for member in cell.members]
    if not held or not (max(it.row for it in cells) and max(it.column for it in cells)):
        return False
    return bool(np.median([(cell[3] - cell[1]) / (box[3] - box[1]) for cell, box in held]) > 1)
