"""Examples for the detector: parts of a page at any scale, with the boxes of their characters."""

import math
from itertools import pairwise
from random import Random

import numpy as np
from scipy import ndimage

from ..images import Images
from ..reading.networks import BOX_UNIT, LARGEST, OUTSIDE, SMALL_SIGNS, SMALLEST, STRIDE
from .glyphs import Glyphs
from .paper import Paper
from .writer import Mark, Writer, extent, middle_of

SIDE = 96
IGNORED = -1  # In place of 0 or 1, where either answer would do.
SLACK = 1.22  # A character this much too large or too small may be found or not.


def scene(sources: dict[str, Glyphs], random: Random) -> tuple[Images, Images]:
    """An image, and what the detector should answer: see `Detector`."""
    paper = Paper(SIDE, SIDE, random)
    ranges = [(SMALLEST - 1, LARGEST + 2), (3, SMALLEST), (LARGEST, 2 * LARGEST), (48, 160)]
    low, high = random.choices(ranges, [66, 9, 16, 9])[0]
    height = math.exp(random.uniform(math.log(low), math.log(high)))
    pen = max(0.7, height * min(random.lognormvariate(-2.65, 0.5), 0.24))
    layouts = {_rows: 5, _cut_out: 4, _table: 2.2, _distant: 0.7}
    layouts |= {_cell: 1.1, _close_up: 1.5, _empty_fields: 0.7}
    layout = random.choices(list(layouts), list(layouts.values()))[0]
    lines, (left, top, right, bottom) = layout(paper, Writer(sources, random), height)
    if layout is not _cut_out and random.random() < 0.12:
        lines = []
    if layout in (_cell, _close_up):
        pen = random.uniform(0.6, 1.6)
    for line in lines:
        faint = len(lines) > 1 and random.random() < 0.12  # Pencil beside a pen.
        paper.write(line, pen, random.uniform(0.25, 0.6) if faint else 1)
    _add_clutter(paper, height)
    ink = paper.finished()
    if random.random() < 0.25:  # Out of focus.
        ink = ndimage.gaussian_filter(ink, random.uniform(0.5, max(0.6, height / 11)), truncate=2.5)
        ink /= max(float(ink.max()), 0.4)
    ink *= random.choice([1, random.uniform(0.2, 1)])
    image = np.full_like(ink, OUTSIDE)
    inside = np.s_[max(0, round(top)) : round(bottom), max(0, round(left)) : round(right)]
    image[inside] = np.minimum(ink[inside], 1)
    return image, _targets([mark for line in lines for mark in line])


Layout = tuple[list[list[Mark]], tuple[float, float, float, float]]  # And the picture's edges.
WHOLE = (0, 0, SIDE, SIDE)


def _rows(paper: Paper, writer: Writer, height: float) -> Layout:
    random = paper.random
    slope = random.gauss(0, random.choice([0.03, 0.03, 0.25]))
    matrix = height * np.array([[1, slope], [-slope * random.random(), 1]])
    lines: list[list[Mark]] = []
    is_on_rules = random.random() < 0.2
    y = random.uniform(-0.5 * height, max(0, SIDE - 2 * height) / 2)
    while y < SIDE and len(lines) < 5:
        text = writer.text()
        if is_on_rules and random.random() < 0.5:
            text = "".join(random.choices("11112345670", k=random.randint(1, 5)))
        marks = writer.write(text)
        spare = SIDE - height * extent(marks)[1][0]
        x = random.uniform(min(0, spare) - height / 2, max(0, spare))
        lines.append([mark.moved(matrix, (x, y)) for mark in marks])
        if is_on_rules:
            _underline(paper, lines[-1], slope)
        y += height * random.choice([random.uniform(1.15, 1.8), random.uniform(1.5, 4)])
    return lines, WHOLE


def _underline(paper: Paper, marks: list[Mark], slope: float) -> None:
    """A dark rule on which the writing stands, so that a bare 1 is much like a comb's tooth."""
    uniform = paper.random.uniform
    feet = [extent([mark])[1] @ (-slope, 1) for mark in marks]
    level = float(np.median(feet)) + uniform(-1, 1)
    (left, _), (right, _) = extent(marks)
    left, right = left - uniform(5, 50), right + uniform(5, 50)
    ends = [left, level + slope * left, right, level + slope * right]
    paper.rule(ends, uniform(0.5, 1.6), uniform(0.6, 1))


def _cell(paper: Paper, writer: Writer, height: float) -> Layout:
    """A cell that is itself about a character's size, cut out along its streaky borders."""
    random, uniform = paper.random, paper.random.uniform
    length = math.exp(uniform(math.log(10), math.log(48)))
    width = length * uniform(0.55, 1.2)
    left, top = round(uniform(16, 40)), round(uniform(16, 40))
    right, bottom = left + round(width), top + round(length)
    corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    for start, end in pairwise(corners):
        if random.random() < 0.55:
            ends = [value + random.gauss(0, 0.3) for value in (*start, *end)]
            paper.rule(ends, uniform(0.8, 1 + length / 8), uniform(0.4, 1))
    for x in [uniform(left, right) for _ in range(random.choice([0, 0, 2, 5]))]:
        ends = [x, uniform(top - length, bottom), x, uniform(top, bottom + length)]
        paper.rule(ends, uniform(0.5, 2), uniform(0.05, 0.25))
    if random.random() < 0.35:
        return [], (left, top, right, bottom)
    marks, size = writer.write(random.choice("0123456789")), length * uniform(0.3, 0.7)
    middle = np.array([left + width * uniform(0.35, 0.65), top + length * uniform(0.3, 0.7)])
    shift = middle - size * middle_of(marks)
    return [[mark.moved(size * np.eye(2), shift) for mark in marks]], (left, top, right, bottom)


def _close_up(paper: Paper, writer: Writer, height: float) -> Layout:
    """One digit that nearly fills its picture. Its long strokes are no cell's borders."""
    uniform = paper.random.uniform
    marks, size = writer.write(paper.random.choice("0111234456778999")), uniform(11, 25)
    start, end = extent(marks)
    scale = size / (end - start)[1]
    marks = [mark.moved(scale * np.eye(2), SIDE / 2 - scale * (start + end) / 2) for mark in marks]
    (left, top), (right, bottom) = extent(marks)
    across = [size * uniform(0.1, 0.6) for _ in range(2)]
    down = [size * uniform(0.02, 0.3) for _ in range(2)]
    return [marks], (left - across[0], top - down[0], right + across[1], bottom + down[1])


def _empty_fields(paper: Paper, writer: Writer, height: float) -> Layout:
    """A row of boxes or a comb that nobody has filled in, as high as a character might be."""
    random, uniform = paper.random, paper.random.uniform
    down, is_comb = uniform(8, 30), random.random() < 0.5
    across = down * (uniform(0.8, 3) if is_comb else uniform(0.6, 1.3))
    xs = uniform(-10, 30) + across * np.arange(random.randint(3, 8))
    top, tilt = uniform(20, 50), random.gauss(0, 0.03)
    strokes = [[(x, top), (x, top + down)] for x in xs]
    strokes += [[(xs[0], y), (xs[-1], y)] for y in [top + down, top][: 1 if is_comb else 2]]
    width, shade = uniform(0.4, 1.6), uniform(0.4, 1)
    for ends in np.array(strokes) @ np.array([[1, tilt], [-tilt, 1]]):
        paper.rule(ends.ravel().tolist(), width, shade)
    return [], WHOLE


def _cut_out(paper: Paper, writer: Writer, height: float) -> Layout:
    """A small picture of one field or cell, often with parts of its border."""
    random = paper.random
    marks = writer.write(
        random.choice("01123456789LS") if random.random() < 0.55 else writer.text()
    )
    start, end = extent(marks)
    shift = SIDE / 2 - height * (start + end) / 2 + (random.gauss(0, 6), random.gauss(0, 6))
    marks = [mark.moved(height * np.eye(2), shift) for mark in marks]
    start, end = extent(marks)
    most = height * random.choice([0.15, 0.5, 1.2])
    left, top = (value - random.uniform(0, most) for value in start)
    right, bottom = (value + random.uniform(0, most) + 0.5 for value in end)
    if most > 0.2 * height and random.random() < 0.65:
        x0, y0, x1, y1 = (
            edge + way * abs(random.gauss(0, 0.07 * most))
            for edge, way in [(left, 1), (top, 1), (right, -1), (bottom, -1)]
        )
        width, shade = random.uniform(0.5, 2), random.uniform(0.3, 1)
        sides = (
            [x0, top, x0, bottom],
            [x1, top, x1, bottom],
            [left, y0, right, y0],
            [left, y1, right, y1],
        )
        for side in random.sample(sides, random.randint(1, 4)):
            paper.rule([value + random.gauss(0, 0.4) for value in side], width, shade)
        if random.random() < 0.3:
            return [], (left, top, right, bottom)
    elif most > height and len(marks) == 1 and random.random() < 0.4:
        room = height * random.uniform(0.3, 0.5)
        paper.ring([*(start - room - (0.15 * height, 0)), *(end + room)], height / 16)
        return [marks], (left, top, right, bottom)
    return [marks] if random.random() < 0.95 else [], (left, top, right, bottom)


def _distant(paper: Paper, writer: Writer, height: float) -> Layout:
    """A whole page from so far away that its writing is only rows of dots, or a grid."""
    random, uniform = paper.random, paper.random.uniform
    width, length = uniform(12, 60), uniform(12, 50)
    left, top = (SIDE - width) / 2, (SIDE - length) / 2
    down, across, margin = uniform(1.5, 6), uniform(1.5, 5), uniform(0, 4)
    if random.random() < 0.5:
        xs = np.linspace(left + margin, left + width - margin, random.randint(3, 9)).tolist()
        ys = np.linspace(top + margin, top + length - margin, random.randint(3, 7)).tolist()
        for ends in [[x, ys[0], x, ys[-1]] for x in xs] + [[xs[0], y, xs[-1], y] for y in ys]:
            paper.rule(ends, 0.7, 0.8)
        down, across = ys[1] - ys[0], xs[1] - xs[0]
    for y in np.arange(top + margin + down / 2, top + length - margin, down).tolist():
        end = left + (width - margin) * random.choice([1, uniform(0.3, 1)])
        for x in np.arange(left + margin + across / 2, end, across).tolist():
            paper.blot(x, y + uniform(-0.3, 0.3), uniform(0.2, 0.35) * min(down, 5), uniform(0, 1))
    return [], (left, top, left + width, top + length) if random.random() < 0.7 else WHOLE


def _table(paper: Paper, writer: Writer, height: float) -> Layout:
    """Cells, boxes or a comb. Their lines may end within the scene."""
    random = paper.random
    digits = random.choice([1, 1, 2, 3])
    across = height * (0.9 * digits + random.uniform(0.15, 1.3))
    down = height * random.uniform(1.25, 2.3)
    tilt = random.gauss(0, 0.03)
    matrix = np.array([[1, tilt], [-tilt, 1]])
    corner = np.array([random.uniform(-across, 20), random.uniform(-down, 30)])
    rows, columns = random.choice([1, 2, 6]), random.choice([2, 3, 7])
    width, shade, filled = random.uniform(0.4, 1.8), random.uniform(0.3, 1), random.random()
    inset = random.choice([0, 0, 0, 0.08 * across])
    comb = rows == 1 and random.random() < 0.4
    lines = []
    for row, column in np.ndindex(rows, columns):
        x, y = corner + (column * across, row * down)
        if max(x, y) > SIDE:
            continue
        top, right = y + 0.65 * down * comb, x + across - inset
        outline = np.array([(x, top), (x, y + down), (right, y + down), (right, top), (x, top)])
        paper.rule((outline[: 4 if comb else 5] @ matrix).ravel().tolist(), width, shade)
        if random.random() < filled + 0.2:
            marks = writer.write("".join(random.choices("01123456789", k=digits)))
            middle = height * middle_of(marks) + [random.gauss(0, height / 9) for _ in "xy"]
            shift = ((x + right) / 2, y + down / 2) @ matrix - middle
            lines.append([mark.moved(height * np.eye(2), shift) for mark in marks])
    return lines, WHOLE


def _add_clutter(paper: Paper, height: float) -> None:
    random, uniform = paper.random, paper.random.uniform
    if random.random() < 0.15:
        paper.grid(max(3, height * uniform(0.45, 2.2)), squared=random.random() < 0.6)
    for _ in range(random.choice([0, 0, 0, 1, 2])):  # Rules, and the edges of sheets and shadows.
        angle = random.choice([0, 0, math.pi / 2, uniform(0, math.pi)]) + random.gauss(0, 0.03)
        x, y, dx, dy = uniform(0, SIDE), uniform(0, SIDE), math.cos(angle), math.sin(angle)
        reach = random.choice([2 * SIDE, uniform(0, SIDE)])
        ends = [x - 2 * SIDE * dx, y - 2 * SIDE * dy, x + reach * dx, y + reach * dy]
        broad = random.random() < 0.25
        paper.rule(
            ends, uniform(2, 7) if broad else uniform(0.4, 2), uniform(0.1, 0.3 if broad else 1)
        )
    for _ in range(random.choice([0, 0, 1, 4])):
        radius = uniform(0.3, 1.5) if random.random() < 0.9 else uniform(2, 12)
        paper.blot(uniform(0, SIDE), uniform(0, SIDE), radius, uniform(0.1, 1))


def _targets(marks: list[Mark]) -> Images:
    cells = SIDE // STRIDE
    y, x = STRIDE * (np.indices((cells, cells), np.float32) + 0.5)
    targets = np.zeros((5, cells, cells), np.float32)
    nearest = np.full((cells, cells), np.inf)  # A place gives the box of the nearest character.
    for mark in marks:
        (left, top), (right, bottom) = extent([mark])
        width, height = right - left, bottom - top
        size = max(height, width / 2)
        is_sought = mark.character != "" and mark.character not in SMALL_SIGNS
        if not (is_sought and SMALLEST / SLACK < size < LARGEST * SLACK):
            continue
        # 1 on the rim of the character's middle, which holds at least one place.
        distance = np.maximum(
            abs(x - (left + right) / 2) / max(0.2 * width, 2.1),
            abs(y - (top + bottom) / 2) / max(0.17 * height, 2.1),
        )
        targets[0][(distance < 1.9) & (targets[0] == 0)] = IGNORED
        if SMALLEST <= size <= LARGEST and min(left, top) > -2 and max(right, bottom) < SIDE + 2:
            targets[0][distance <= 1] = 1
        distances = np.stack([x - left, y - top, right - x, bottom - y]) / BOX_UNIT
        own = distance < np.minimum(nearest, 1.9)
        targets[1:, own], nearest[own] = distances[:, own], distance[own]
    return targets
