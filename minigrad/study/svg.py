"""A diagram as SVG. It has no ids and no style sheet, so many can share one notebook page."""

import cmath
import re
import textwrap
from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from . import strings
from .diagram import Box, Diagram, Edge
from .placement import Placement, Point, Route, lay_out

# The font has a fixed width, so text is measured by counting.
FONT = "'DejaVu Sans Mono', Menlo, Consolas, monospace"
FONT_SIZE, CHAR_WIDTH, LINE_HEIGHT = 14, 8.45, 19
IN_THE_FONT = re.compile("[\x20-\u017f\u0384-\u045f]*")  # Latin, Greek and Cyrillic.
EXTRA_WIDTH = 0.45  # Of a letter of a broad script, in columns.
HEADER, PAD, MARGIN = 28, 10, 16
INK, FAINT, GRADIENT, EDGE_COLOUR = "#1c2430", "#5f6b7a", "#c2410c", "#7b8794"
# Colours are attributes, so that any viewer shows them. The replay page restyles by class.
AS_FAINT: dict[str, Any] = {"class_": "faint", "fill": FAINT}
AS_GRADIENT: dict[str, Any] = {"class_": "accent", "fill": GRADIENT}
COLOURS = {  # The border and the header of each role.
    "leaf": ("#2f8a5b", "#d9f2e3"),
    "constant": ("#9aa4b0", "#edf0f3"),
    "op": ("#4674b8", "#dfeafb"),
    "function": ("#7a5bc0", "#e9e1fa"),
    "module": ("#7a5bc0", "#e9e1fa"),
    "backward": ("#b7791f", "#fdf0cf"),
}


def placed(diagram: Diagram, direction: str) -> Placement:
    """The layout of a diagram in one direction."""
    place = {box: i for i, box in enumerate(diagram.boxes)}
    edges = [
        (place[edge.tail], place[edge.head], _label_size(edge)) for edge in diagram.drawn_edges
    ]
    return lay_out([_size(box) for box in diagram.boxes], edges, direction)


def best_placement(diagram: Diagram, page_sizes: Mapping[str, Point]) -> Placement:
    """The layout in the direction that has to shrink least to fit that direction's page."""

    def scale(layout: Placement) -> float:
        return min(most / size for most, size in zip(page_sizes[layout.direction], layout.size))

    layouts = []
    for direction in page_sizes:
        layouts.append(placed(diagram, direction))
        if scale(layouts[-1]) >= 1:
            break
    return max(layouts, key=scale)


def render(diagram: Diagram, layout: Placement) -> str:
    """The text of an SVG file that shows the diagram in this layout."""
    width, height = layout.size
    width = max(width, 480) if diagram.notes else width
    notes = [
        line for note in diagram.notes for line in textwrap.wrap(note, int(width / CHAR_WIDTH))
    ]
    below = LINE_HEIGHT * (len(notes) + 0.5) if notes else 0
    outer = {"width": round(width + 2 * MARGIN), "height": round(height + below + 2 * MARGIN)}

    svg = _add(None, "svg", xmlns="http://www.w3.org/2000/svg", role="img", **outer)
    svg.set("viewBox", f"{-MARGIN} {-MARGIN} {outer['width']} {outer['height']}")
    svg.set("style", "max-width: 100%; height: auto")
    _add(svg, "title").text = f"The graph of {diagram.boxes[-1].tooltip}"
    _add(svg, "rect", class_="paper", x=-MARGIN, y=-MARGIN, fill="white", **outer)
    page = _add(svg, "g", class_="ink", font_family=FONT, font_size=FONT_SIZE, fill=INK)
    for edge, route in zip(diagram.drawn_edges, layout.routes):
        _draw_edge(page, edge, route)
    for box, centre in zip(diagram.boxes, layout.centres):
        _draw_box(page, box, centre)
    for i, line in enumerate(notes):
        _text(page, line, 0, height + LINE_HEIGHT * (i + 1.5), **AS_FAINT)
    return tostring(svg, encoding="unicode")


def _width(text: str) -> float:
    wider = sum(map(strings.is_broad, text)) if not text.isascii() else 0
    return CHAR_WIDTH * (strings.width(text) + EXTRA_WIDTH * wider)


def fixed_width(text: str) -> float | None:
    """The width to hold a text to, or None if the font has all of its letters.

    A viewer takes any other letter from some other font, in which it may have any width.
    """
    return None if IN_THE_FONT.fullmatch(text) else round(_width(text), 1)


def _label_size(edge: Edge) -> Point:
    lines = [line for line in (edge.gradient, *edge.remarks) if line]
    return (max(map(_width, lines)) + PAD, LINE_HEIGHT * len(lines)) if lines else (0, 0)


def _corner_text(box: Box) -> str:
    return "  ".join(filter(None, [box.tag, box.size]))


def _label_width(box: Box) -> float:
    labels = [label for row in box.rows for label in (row.label, row.forward_label)]
    return max(map(_width, labels), default=0) + CHAR_WIDTH


def _size(box: Box) -> Point:
    lines = [line for row in box.rows for line in row.lines]
    later = [line for row in box.rows for line in row.later_lines]
    header = _width(f"{box.title}  {_corner_text(box)}".rstrip())
    width = max(header, _label_width(box) + max(map(_width, lines + later), default=0))
    return width + 2 * PAD, HEADER + LINE_HEIGHT * len(lines) + PAD


def _draw_box(page: Element, box: Box, centre: Point) -> None:
    width, height = _size(box)
    border, header = COLOURS[box.role]
    corner = f"translate({centre[0] - width / 2:.1f} {centre[1] - height / 2:.1f})"
    group = _add(page, "g", class_=f"box {box.role}", transform=corner)
    _add(group, "title").text = box.tooltip
    _add(group, "rect", class_="body", width=width, height=height, rx=7, fill="white")
    top = f"M0 {HEADER}V7q0-7 7-7H{width - 7:.1f}q7 0 7 7V{HEADER}z"
    _add(group, "path", class_="header", d=top, fill=header)
    outline = {"fill": "none", "stroke": border, "stroke_width": 1.4}
    _add(group, "rect", class_="outline", width=width, height=height, rx=7, **outline)
    _text(group, box.title, PAD, 19, font_weight="bold")
    if _corner_text(box):
        _text(group, _corner_text(box), width - PAD, 19, text_anchor="end", **AS_FAINT)
    y, indent = HEADER + LINE_HEIGHT - 1, _label_width(box)
    for row in box.rows:
        _text(group, row.label, PAD, y, **(AS_GRADIENT if row.is_gradient else AS_FAINT))
        colour = GRADIENT if row.is_gradient else INK
        lines = _add(group, "g", class_="gradient" if row.of else "value", fill=colour)
        for line in row.lines:
            _text(lines, line, PAD + indent, y)
            y += LINE_HEIGHT


def _draw_edge(page: Element, edge: Edge, route: Route) -> None:
    group = _add(page, "g", class_="edge broadcast" if edge.broadcast else "edge")
    thickness = 3 if edge.broadcast else 1.5
    wire = _add(
        group, "g", class_="wire", stroke=EDGE_COLOUR, fill=EDGE_COLOUR, stroke_width=thickness
    )
    start, *rest = [f"{x:.1f} {y:.1f}" for x, y in route.curve]
    _add(wire, "path", d=f"M{start}C{' '.join(rest)}", fill="none")
    base, tip = complex(*route.curve[-1]), complex(*route.tip)
    side = cmath.rect(3.5, cmath.phase(tip - base) + cmath.pi / 2)
    corners = [f"{z.real:.1f},{z.imag:.1f}" for z in (tip, base + side, base - side)]
    _add(wire, "polygon", points=" ".join(corners))
    if route.label is not None:
        lines = [(edge.gradient, AS_GRADIENT)] if edge.gradient else []
        lines += [(remark, AS_FAINT) for remark in edge.remarks]
        x, y = route.label
        for i, (line, style) in enumerate(lines):
            down = 4 + LINE_HEIGHT * (i - (len(lines) - 1) / 2)
            _text(group, line, x, y + down, text_anchor="middle", **style)


def _text(parent: Element, text: str, x: float, y: float, **attributes: Any) -> None:
    # SVG would collapse the spaces that line up a matrix's columns.
    spaced = text.replace("  ", "\xa0\xa0")
    if (width := fixed_width(text)) is not None:
        attributes |= {"textLength": width, "lengthAdjust": "spacingAndGlyphs"}
    _add(parent, "text", x=x, y=y, **attributes).text = spaced


def _add(parent: Element | None, tag: str, **attributes: Any) -> Element:
    """Add an element. Keywords such as `class_` and `font_size` become `class` and `font-size`."""
    renamed = {
        name.strip("_").replace("_", "-"): f"{x:.1f}" if isinstance(x, float) else str(x)
        for name, x in attributes.items()
    }
    return Element(tag, renamed) if parent is None else SubElement(parent, tag, renamed)
