"""A diagram as SVG. It has no ids and no style sheet, so many can share one notebook page."""

from __future__ import annotations

import cmath
import textwrap
import unicodedata
from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from .boxes import Box, Diagram, Edge
from .layout import Layout, Point, Route, lay_out

# The font has a fixed width, so text is measured by counting.
FONT = "'DejaVu Sans Mono', Menlo, Consolas, monospace"
FONT_SIZE, LETTER, LINE = 14, 8.45, 19
HEADER, PAD, MARGIN = 28, 10, 16
INK, FAINT, GRADIENT, WIRE = "#1c2430", "#5f6b7a", "#c2410c", "#7b8794"
COLOURS = {  # The border and the header of each role.
    "leaf": ("#2f8a5b", "#d9f2e3"),
    "constant": ("#9aa4b0", "#edf0f3"),
    "op": ("#4674b8", "#dfeafb"),
    "module": ("#7a5bc0", "#e9e1fa"),
}


def best_layout(diagram: Diagram, room: Mapping[str, Point]) -> Layout:
    """Of the directions in `room`, the one that has to shrink least to fit its width and height."""
    place = {box: i for i, box in enumerate(diagram.boxes)}
    sizes = [_size(box) for box in diagram.boxes]
    edges = [
        (place[edge.tail], place[edge.head], _label_size(edge.label)) for edge in diagram.edges
    ]

    def scale(layout: Layout) -> float:
        return min(most / size for most, size in zip(room[layout.direction], layout.size))

    layouts = []
    for direction in room:
        layouts.append(lay_out(sizes, edges, direction))
        if scale(layouts[-1]) >= 1:
            break
    return max(layouts, key=scale)


def render(diagram: Diagram, layout: Layout) -> str:
    width, height = layout.size
    width = max(width, 480) if diagram.notes else width
    notes = [line for note in diagram.notes for line in textwrap.wrap(note, int(width / LETTER))]
    below = LINE * (len(notes) + 0.5) if notes else 0
    outer = {"width": round(width + 2 * MARGIN), "height": round(height + below + 2 * MARGIN)}

    svg = _add(None, "svg", xmlns="http://www.w3.org/2000/svg", role="img", **outer)
    svg.set("viewBox", f"{-MARGIN} {-MARGIN} {outer['width']} {outer['height']}")
    svg.set("style", "max-width: 100%; height: auto")
    _add(svg, "title").text = f"The graph of {diagram.boxes[-1].tooltip}"
    _add(svg, "rect", x=-MARGIN, y=-MARGIN, fill="white", **outer)
    page = _add(svg, "g", font_family=FONT, font_size=FONT_SIZE, fill=INK)
    for edge, route in zip(diagram.edges, layout.routes):
        _draw_edge(page, edge, route, is_share=not diagram.is_summary)
    for box, centre in zip(diagram.boxes, layout.centres):
        _draw_box(page, box, centre)
    for i, line in enumerate(notes):
        _text(page, line, 0, height + LINE * (i + 1.5), fill=FAINT)
    return tostring(svg, encoding="unicode")


def _width(text: str) -> float:
    return LETTER * sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _label_size(label: str) -> Point:
    return (_width(label) + PAD, LINE) if label else (0, 0)


def _indent(box: Box) -> float:
    return max((_width(row.label) + LETTER for row in box.rows), default=0)


def _size(box: Box) -> Point:
    lines = [line for row in box.rows for line in row.lines]
    later = [line for row in box.rows for line in row.also_fits]
    header = _width(f"{box.title}  {box.size}".rstrip())
    width = max([header, *(_indent(box) + _width(line) for line in lines + later)])
    return width + 2 * PAD, HEADER + LINE * len(lines) + PAD


def _draw_box(page: Element, box: Box, centre: Point) -> None:
    width, height = _size(box)
    border, header = COLOURS[box.role]
    corner = f"translate({centre[0] - width / 2:.1f} {centre[1] - height / 2:.1f})"
    group = _add(page, "g", class_="box", transform=corner)
    _add(group, "title").text = box.tooltip
    _add(group, "rect", width=width, height=height, rx=7, fill="white")
    _add(group, "path", d=f"M0 {HEADER}V7q0-7 7-7H{width - 7:.1f}q7 0 7 7V{HEADER}z", fill=header)
    outline = {"fill": "none", "stroke": border, "stroke_width": 1.4}
    _add(group, "rect", class_="outline", width=width, height=height, rx=7, **outline)
    _text(group, box.title, PAD, 19, font_weight="bold")
    if box.size:
        _text(group, box.size, width - PAD, 19, fill=FAINT, text_anchor="end")
    y = HEADER + LINE - 1
    for row in box.rows:
        colour = GRADIENT if row.is_gradient else INK
        _text(group, row.label, PAD, y, fill=GRADIENT if row.is_gradient else FAINT)
        lines = _add(group, "g", class_="value" if row.of is None else "gradient", fill=colour)
        for line in row.lines:
            _text(lines, line, PAD + _indent(box), y)
            y += LINE


def _draw_edge(page: Element, edge: Edge, route: Route, is_share: bool) -> None:
    group = _add(page, "g", class_="edge share" if is_share else "edge")
    wire = _add(group, "g", class_="wire", stroke=WIRE, fill=WIRE, stroke_width=1.5)
    start, *rest = [f"{x:.1f} {y:.1f}" for x, y in route.curve]
    _add(wire, "path", d=f"M{start}C{' '.join(rest)}", fill="none")
    base, tip = complex(*route.curve[-1]), complex(*route.tip)
    side = cmath.rect(3.5, cmath.phase(tip - base) + cmath.pi / 2)
    corners = [f"{z.real:.1f},{z.imag:.1f}" for z in (tip, base + side, base - side)]
    _add(wire, "polygon", points=" ".join(corners))
    if route.label is not None:
        x, y = route.label
        _text(
            group, edge.label, x, y + 4, fill=GRADIENT if is_share else FAINT, text_anchor="middle"
        )


def _text(parent: Element, text: str, x: float, y: float, **attributes: Any) -> None:
    # SVG would collapse the spaces that line up a matrix's columns.
    spaced = text.replace("  ", "\xa0\xa0")
    _add(parent, "text", x=x, y=y, **attributes).text = spaced


def _add(parent: Element | None, tag: str, **attributes: Any) -> Element:
    spelled = {
        name.strip("_").replace("_", "-"): f"{x:.1f}" if isinstance(x, float) else str(x)
        for name, x in attributes.items()
    }
    return Element(tag, spelled) if parent is None else SubElement(parent, tag, spelled)
