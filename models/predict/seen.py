"""The picture that `--seen` saves: what the network saw, and where each digit was found."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from ..contact_sheets import COLUMNS, GAP, LINE, TILE, contact_sheet, save_picture
from ..errors import InputError
from ..pictures.files import flatten
from ..pictures.pages import pages_of
from .readings import Digit, Reading
from .reports import name_of

MOST_DIGITS, MOST_PICTURES = 400, 40
WIDTH = COLUMNS * (TILE + GAP) + GAP
SURE_COLOUR, UNSURE_COLOUR = "#0072b2", "#c24e00"


def save_seen(readings: Sequence[Reading], file: Path) -> None:
    digits = [(reading, digit) for reading in readings for digit in reading.digits]
    tiles = [
        (digit.seen, f"{Path(name_of(reading)).name}\n{_label(digit)} ({digit.confidence:.1%})")
        for reading, digit in digits[:MOST_DIGITS]
    ]
    title = "What the network saw" if tiles else "No digit was found"
    if len(digits) > len(tiles):
        title += f": the first {len(tiles)} of {len(digits):,}"
    parts = [contact_sheet(title, tiles)]
    pictures = [reading for reading in readings if reading.row is None and not reading.error]
    for reading in pictures[:MOST_PICTURES]:
        with suppress(InputError):  # It has gone since, or was a pipe.
            parts.append(_with_boxes(reading))
    save_picture(_laid_out(parts), file)


def _label(digit: Digit) -> str:
    return digit.text if digit.other else digit.text + "?" * digit.unsure


def _with_boxes(reading: Reading) -> Image.Image:
    if not (file := Path(str(reading.file))).is_file():
        raise InputError(f"{file} cannot be read again")
    picture = flatten(_page_of(file, reading.page))
    count = len(reading.digits)
    per_row = 4 if count < 2 else 2 if count < 30 else 1  # More digits need a larger picture.
    scale = ((WIDTH - GAP) // per_row - GAP) / max(picture.size)
    width, height = (max(1, round(scale * side)) for side in picture.size)
    top = 2 * LINE  # room for the name, and for the label of a digit at the very top
    part = Image.new("RGB", (max(width, TILE) + GAP, top + height + GAP), "white")
    part.paste(picture.resize((width, height), reducing_gap=2), (GAP, top))
    pen = ImageDraw.Draw(part)
    pen.text((GAP, 0), Path(name_of(reading)).name, "black", ImageFont.load_default(13))
    font = ImageFont.load_default(13 if count < 100 else 9)
    for digit in reading.digits:
        assert digit.box is not None
        x0, y0, x1, y1 = (scale * at + start for at, start in zip(digit.box, (GAP, top) * 2))
        colour = UNSURE_COLOUR if digit.unsure else SURE_COLOUR
        pen.rectangle((x0 - 1, y0 - 1, x1, y1), outline=colour)
        label = _label(digit)
        pen.rectangle(pen.textbbox((x0, y0 - 2), label, font, "ls", stroke_width=2), colour)
        pen.text((x0, y0 - 2), label, "white", font, "ls")
    return part


def _page_of(file: Path, wanted: int | None) -> Image.Image:
    for page, decode in pages_of(file):
        if page == wanted:
            return decode()
    raise InputError(f"{file} has changed")


def _laid_out(parts: list[Image.Image]) -> Image.Image:
    """The first on top, and the others in rows below it."""
    places, x, y, bottom = [(0, 0)], WIDTH, 0, parts[0].height
    for part in parts[1:]:
        if x + part.width > WIDTH:
            x, y = 0, bottom
        places.append((x, y))
        x, bottom = x + part.width, max(bottom, y + part.height)
    right = max(x + part.width for (x, _), part in zip(places, parts))
    page = Image.new("RGB", (right + GAP, bottom), "white")
    for part, place in zip(parts, places):
        page.paste(part, place)
    return page
