"""Reading a page: find its characters, put them in tables and lines, and read each line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..images import Images
from ..pictures.files import flatten
from ..pictures.ink import Ink, find_ink
from .decoding import Decoded, decode
from .detection import CERTAIN, Boxes, detect, middles
from .layout import in_lines, in_phrases, spaces
from .model import NumberReader
from .networks import ALPHABET, OTHER, SMALL_SIGNS, STRIDE
from .overlooked import Marks, is_empty_form, lone_drawing
from .ruling import RuledCell, find_ruling, find_tables
from .strips import Cut, cut, square_at


@dataclass(frozen=True)
class Character:
    text: str  # A digit, a sign, or OTHER.
    probabilities: Images  # Of each character of the alphabet.
    box: Boxes  # Roughly, in the pixels of the page's ink.
    strip: Images  # The recogniser's input,
    frame: int  # and the frame of it in which this was read.
    after_space: bool = False

    @property
    def seen(self) -> Images:
        """The square of the strip around it."""
        return square_at(self.strip, self.frame).clip(0)


Line = list[Character]
Grid = list[list[Line]]  # A table's rows of cells. A line outside any table is one lone cell.


class Page(NamedTuple):
    ink: Ink
    blocks: list[Grid]  # From top to bottom.


class Field(NamedTuple):
    """What is read as one text: a line, or a table's cell."""

    phrases: list[Boxes]
    limits: Boxes


def read_page(picture: Image.Image, model: NumberReader) -> Page:
    ink = find_ink(flatten(picture))
    boxes = detect(ink.contrast, model.detector)
    blocks = _read_boxes(boxes, ink, model)
    read = {character.text for cell in cells_in(blocks) for character in cell}
    # From afar, a few empty cells can pass for some character.
    if read == {OTHER} and boxes[:, 4].max() < CERTAIN and is_empty_form(ink.contrast):
        return Page(ink, [])
    return Page(ink, blocks or _read_boxes(lone_drawing(ink.contrast), ink, model))


def cells_in(blocks: list[Grid]) -> list[Line]:
    """Every line and every cell of a table, in reading order."""
    return [cell for block in blocks for row in block for cell in row]


def _read_boxes(boxes: Boxes, ink: Ink, model: NumberReader) -> list[Grid]:
    if not len(boxes):
        return []
    ruling = find_ruling(ink.contrast, boxes)
    marks = Marks(ink.contrast, ruling, boxes)
    boxes = np.concatenate([boxes, marks.undetected(boxes)])
    tables = find_tables(ruling, boxes)
    cells = [cell for table in tables for cell in table]
    lines = in_lines(np.delete(boxes, [at for cell in cells for at in cell.members], axis=0))
    fields = [Field(in_phrases(line), whole(ink)) for line in lines]
    fields += [Field(_phrases_in(boxes[cell.members]), cell.box) for cell in cells]
    texts = list(_read_fields(fields, ink.contrast, model))
    if not any(texts):
        return []
    line_texts, cell_texts = texts[: len(lines)], texts[len(lines) :]
    levels = np.maximum.accumulate([middles(line)[:, 1].mean() for line in lines]).tolist()

    for box in marks.unread(np.array([character.box for text in texts for character in text])):
        if (text := _text_at(box, cells, cell_texts, line_texts)) is None:
            line_texts.append(text := [])
            levels.append(middles(box[None])[0, 1])
        _insert_other(box, text, ink)

    blocks, of_cells = [[[text]] for text in line_texts], iter(cell_texts)
    for table in tables:
        blocks.append(_as_rows(table, list(islice(of_cells, len(table)))))
        levels.append(min(cell.box[1] for cell in table))
    blocks = [blocks[at] for at in np.argsort(levels, kind="stable")]
    return [block for block in blocks if any(map(any, block))]


def _text_at(
    box: Boxes, cells: list[RuledCell], cell_texts: list[Line], line_texts: list[Line]
) -> Line | None:
    """The text of the cell that holds a box, or else of a line that is level with it."""
    x, y = middles(box[None])[0].tolist()
    for cell, text in zip(cells, cell_texts):
        if cell.box[0] < x < cell.box[2] and cell.box[1] < y < cell.box[3]:
            return text
    for text in filter(None, line_texts):
        nearest = min(text, key=lambda character: abs(character.box[0] - x))
        if nearest.box[1] < y < nearest.box[3]:
            return text
    return None


def _insert_other(box: Boxes, text: Line, ink: Ink) -> None:
    """Let OTHER stand in a text for a mark that was not read."""
    at = sum(character.box[0] < box[0] for character in text)
    is_apart = at > 0 and box[0] - text[at - 1].box[2] > box[3] - box[1]
    strip = cut(ink.contrast, box[None], whole(ink), box[None]).ink
    frame = strip.shape[1] // (2 * STRIDE)
    other = Character(OTHER, np.zeros(len(ALPHABET)), box[:4], strip, frame, bool(is_apart))
    text.insert(at, other)


def whole(ink: Ink) -> Boxes:
    return np.array([0, 0, *ink.contrast.shape[::-1]], float)


def _phrases_in(boxes: Boxes) -> list[Boxes]:
    return [phrase for line in in_lines(boxes) for phrase in in_phrases(line)]


def _as_rows(cells: list[RuledCell], texts: list[Line]) -> Grid:
    columns = 1 + max(cell.column for cell in cells)
    rows: Grid = [[[] for _ in range(columns)] for _ in range(1 + max(it.row for it in cells))]
    for cell, text in zip(cells, texts):
        rows[cell.row][cell.column] += text
    return rows


def _read_fields(fields: Sequence[Field], contrast: Images, model: NumberReader) -> Iterator[Line]:
    phrases = [(phrase, field.limits) for field in fields for phrase in field.phrases]
    # A strip stops short of other phrases, but not of the small marks that are in none.
    every = np.concatenate([np.zeros((0, 5)), *(boxes for boxes, _ in phrases)])
    cuts = [cut(contrast, *phrase, every) for phrase in phrases]
    decoded = map(decode, model.probabilities([each.ink for each in cuts]))
    read = map(_characters, decoded, cuts, (boxes for boxes, _ in phrases))
    for field in fields:
        yield _joined(list(islice(read, len(field.phrases))))


def _joined(phrases: list[Line]) -> Line:
    line: Line = []
    for phrase in filter(None, phrases):
        gaps = spaces(np.array([character.box for character in phrase]))
        gaps[0] = bool(line)
        line += [replace(character, after_space=gap) for character, gap in zip(phrase, gaps)]
    return line


def _characters(decoded: list[Decoded], strip: Cut, boxes: Boxes) -> Line:
    """What was read, each with the box that the detector found there.

    Where the detector is certain of a character and none was read, OTHER stands for it.
    """
    line, unused = [], np.ones(len(boxes), bool)
    for frame, probabilities in decoded:
        text = ALPHABET[probabilities.argmax()]
        column = STRIDE * frame + STRIDE // 2
        middle = np.array([strip.x[column], strip.y[column]])
        distances = np.where(unused, abs(middles(boxes)[:, 0] - middle[0]), np.inf)
        if text not in SMALL_SIGNS and distances.min() < 0.3 * strip.height:
            unused[distances.argmin()] = False
            box = boxes[distances.argmin(), :4]
        else:
            reach = strip.height * np.array([0.3, 0.5])
            box = np.r_[middle - reach, middle + reach]
        line.append(Character(text, probabilities, box, strip.ink, frame))
    read_at = np.array([strip.x[STRIDE * each.frame] for each in decoded])
    for box in boxes[unused & (boxes[:, 4] > CERTAIN)]:
        is_near = (read_at > box[0] - strip.height / 4) & (read_at < box[2] + strip.height / 4)
        if not is_near.any():
            frame = int(abs(strip.x - middles(box[None])[0, 0]).argmin()) // STRIDE
            line.append(Character(OTHER, np.zeros(len(ALPHABET)), box[:4], strip.ink, frame))
    return sorted(line, key=lambda character: character.frame)
