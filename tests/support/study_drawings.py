"""Reading the drawings of minigrad.study."""

import re
from xml.etree import ElementTree

SVG = "{http://www.w3.org/2000/svg}"


def table(drawing):
    """The cells of each line of the text form, by its first."""
    lines = [re.split(r"\s{2,}", line.strip()) for line in str(drawing).splitlines()[1:]]
    return {cells[0]: cells[1:] for cells in lines}


def groups(drawing, kind):
    found = ElementTree.fromstring(drawing.svg()).iter(f"{SVG}g")
    return [group for group in found if kind in group.get("class", "").split()]


def texts(element):
    return [text.text for text in element.iter(f"{SVG}text")]


def words(svg):
    """The text of an SVG without its numbers, whose last digits may differ between machines."""
    texts = ElementTree.fromstring(svg).itertext()
    return [re.sub(r"(?<![a-z])-?\d[\d.e+-]*", "#", text) for text in texts]


def titles(drawing):
    return [texts(box)[0] for box in groups(drawing, "box")]
