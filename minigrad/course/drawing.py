"""A drawing of a small graph as SVG. It has a layout of its own, as a browser has no Graphviz."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import pairwise
from statistics import fmean

from .mistakes import Box

CHARACTER, LINE = 7.9, 17  # The width and the height of a character, in pixels.
PADDING, MARGIN, GAP_ACROSS, GAP_DOWN = 9, 12, 44, 18
INK, FAINT, RED, GREEN = "#1f2328", "#59636e", "#b3261e", "#1a7f37"


@dataclass(eq=False)
class _Place:
    """Where a box stands. One without text is a gap for an arrow that passes through a column."""

    column: int
    text: list[tuple[str, str]] = field(default_factory=list)  # Each line, with its colour.
    wrong: bool = False
    x: float = 0
    y: float = 0
    width: float = 0

    @property
    def height(self) -> float:
        return len(self.text) * LINE + 2 * PADDING if self.text else 0

    @property
    def middle(self) -> float:
        return self.y + self.height / 2


def drawing(boxes: Sequence[Box]) -> str:
    """The boxes from left to right, with an arrow to each from its parents."""
    places = [_place(box, column) for box, column in zip(boxes, _columns(boxes))]
    arrows = [_route(places[i], place) for box, place in zip(boxes, places) for i in box.parents]
    width, height = _arrange(places, arrows)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" font-size="13" '
        "font-family=\"Menlo, Consolas, 'DejaVu Sans Mono', monospace\">\n"
        '<marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" '
        f'orient="auto"><path d="M0 0L8 4L0 8z" fill="{FAINT}"/></marker>\n'
        '<rect width="100%" height="100%" fill="white"/>\n'
        + "".join(_arrow(arrow, arrows) for arrow in arrows)
        + "".join(map(_box, places))
        + "</svg>\n"
    )


def _columns(boxes: Sequence[Box]) -> list[int]:
    """Each box stands to the right of its parents, and a leaf just before its first user."""
    columns: list[int] = []
    for box in boxes:
        columns.append(1 + max((columns[i] for i in box.parents), default=-1))
    for index, box in enumerate(boxes):
        if not box.parents:
            users = [column for user, column in zip(boxes, columns) if index in user.parents]
            columns[index] = min(users, default=1) - 1
    return columns


def _place(box: Box, column: int) -> _Place:
    text = [(line, INK) for line in box.title.splitlines()]
    text += _labelled("value ", box.value, FAINT) + _labelled("g     ", box.g, FAINT)
    wrong = box.comparison is not None and not box.comparison.agrees
    if box.comparison:
        text.append((f"{box.comparison.question}:", FAINT))
        text += _labelled("  yours ", box.comparison.yours, RED if wrong else GREEN)
        text += _labelled("  right ", box.comparison.right, GREEN)
    return _Place(column, text, wrong)


def _labelled(label: str, text: str, colour: str) -> list[tuple[str, str]]:
    lines = enumerate(text.splitlines())
    return [((" " * len(label) if number else label) + line, colour) for number, line in lines]


def _route(start: _Place, end: _Place) -> list[_Place]:
    return [start, *map(_Place, range(start.column + 1, end.column)), end]


def _arrange(places: list[_Place], arrows: list[list[_Place]]) -> tuple[float, float]:
    """Give every place its position, and return the size of the whole."""
    everything = list(dict.fromkeys([*places, *(place for arrow in arrows for place in arrow)]))
    count = 1 + max(place.column for place in places)
    columns = [[place for place in everything if place.column == i] for i in range(count)]
    heights = [sum(place.height + GAP_DOWN for place in column) - GAP_DOWN for column in columns]
    links = [link for arrow in arrows for link in pairwise(arrow)]

    def level_of_sources(place: _Place) -> float:
        return fmean([start.middle for start, end in links if end is place] or [max(heights)])

    x = float(MARGIN)
    for column, height in zip(columns, heights):
        longest = max((len(line) for place in column for line, _ in place.text), default=0)
        width, y = longest * CHARACTER + 2 * PADDING, MARGIN + (max(heights) - height) / 2
        for place in sorted(column, key=level_of_sources):  # So that few arrows cross.
            place.x, place.y, place.width = x, y, width
            y += place.height + GAP_DOWN
        x += width + GAP_ACROSS
    return x - GAP_ACROSS + MARGIN, max(heights) + 2 * MARGIN


def _arrow(arrow: list[_Place], arrows: list[list[_Place]]) -> str:
    path = ""
    for start, end in pairwise(arrow):
        leaving = [other for other in arrows if other[0] is start]
        arriving = [other for other in arrows if other[-1] is end]
        y0 = _port(start, arrow, sorted(leaving, key=lambda other: other[1].middle))
        y1 = _port(end, arrow, sorted(arriving, key=lambda other: other[-2].middle))
        x0, x1 = start.x + start.width, end.x
        bend = (x0 + x1) / 2
        path += f"{'L' if path else 'M'}{x0:.0f} {y0:.0f}"
        path += f"C{bend:.0f} {y0:.0f} {bend - 6:.0f} {y1:.0f} {x1 - 8:.0f} {y1:.0f}H{x1:.0f}"
    return f'<path d="{path}" fill="none" stroke="{FAINT}" marker-end="url(#tip)"/>\n'


def _port(place: _Place, arrow: list[_Place], sharing: list[list[_Place]]) -> float:
    """The height at which an arrow meets a box. Those that meet one side are spread along it."""
    rank = next((i for i, other in enumerate(sharing) if other is arrow), 0)
    return place.y + place.height * (rank + 1) / (len(sharing) + 1)


def _box(place: _Place) -> str:
    fill, stroke = ("#fff0ee", RED) if place.wrong else ("#f6f8fa", "#afb8c1")
    parts = [
        f'<rect x="{place.x:.0f}" y="{place.y:.0f}" width="{place.width:.0f}" '
        f'height="{place.height:.0f}" rx="6" fill="{fill}" stroke="{stroke}"/>\n'
    ]
    for number, (line, colour) in enumerate(place.text):
        x, y = place.x + PADDING, place.y + PADDING + LINE * (number + 0.75)
        weight = ' font-weight="bold"' if colour == INK else ""
        printable = "".join(c if c.isprintable() else "?" for c in line)  # XML forbids the others.
        parts.append(
            f'<text x="{x:.0f}" y="{y:.0f}" fill="{colour}"{weight} xml:space="preserve">'
            f"{escape(printable)}</text>\n"
        )
    return "".join(parts)
