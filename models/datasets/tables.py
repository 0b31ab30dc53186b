"""CSV files with one image a row, as Kaggle publishes them and as spreadsheets save them."""

import csv
import io
import re
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, naming
from ..images import Pixels
from .examples import StoredArray, interpret
from .file_tree import File, check_size, file_at
from .labels import Labels, wrong_width
from .pixels import MIN_SIDE, check_count, square_side

SEPARATORS = "\t;|, "  # a comma is late in the list, since it may be a decimal comma
LABEL_NAMES = {"label", "labels", "class", "digit", "target", "y"}
INDEX_NAMES = {"", "id", "imageid", "image_id", "index", "row", "unnamed: 0", "file", "filename"}
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
OPEN_QUOTE = re.compile(r'(^|[\t;|,]) *"[^"]*(""[^"]*)*$')  # A quoted cell that does not end.
MAX_SKIPPED = 2_000_000  # Empty lines, or comments. A spreadsheet has half as many rows.
MAX_LINE = 20_000_000  # Characters. One line may hold all the labels of a large data set.
MAX_PREAMBLE = 100  # lines above the first image
LAYOUT_ROWS = 5  # So many rows decide which columns a table has.
KINDS_READ = "IDX files, CSV, .npz, .npy, .mat, HDF5, Parquet or pictures"

Line = tuple[int, str]  # its number and its text

# While separators are being tried, a whole line may be one cell.
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int  # the number of cells in a row
    columns: list[int]  # those that matter: the pixels in order, and any that may be the label
    label_leads: bool = False  # whether the header shows that `columns` starts with the label


def read_table(path: Path) -> tuple[Pixels, Labels | None]:
    """The images of a CSV file, and its labels if it has any."""
    return interpret([read_rows(file_at(path))])[0]


def read_rows(file: File) -> StoredArray:
    with file.open() as stream:
        check_size(stream)
        layout, rows = _find_layout(lines_of(stream))
        table, numbers = _parse_all(rows, layout)
        if layout.label_leads and not square_side(table.shape[1] - 1):
            raise InputError(wrong_width(table.shape[1]))
    values, labels = (table[:, 1:], table[:, 0]) if layout.label_leads else (table, None)
    return StoredArray(values, file.shown, labels, lambda index: f"line {numbers[index]}")


def has_pixels(file: File) -> bool:
    """Whether a text file begins with rows of images. Notes and lists of labels do not."""
    try:
        with file.open() as stream:
            lines = islice(lines_of(stream), MAX_PREAMBLE)
            images = (text for _, text in lines if _image_separator(text))
            return len(list(islice(images, 2))) == 2
    except InputError:
        return False


def lines_of(stream: IO[bytes], probe: int = 1 << 16) -> Iterator[Line]:
    """The lines that hold something. Those that a quoted cell runs over count as one.

    The first `probe` bytes decide the encoding.
    """
    detected = charset_normalizer.from_bytes(stream.read(probe)).best()
    if detected is None:
        raise InputError(f"this is in none of the formats that are read: {KINDS_READ}")
    stream.seek(0)
    with io.TextIOWrapper(stream, detected.encoding, errors="replace") as text:
        lines = enumerate(iter(lambda: text.readline(MAX_LINE), ""), start=1)
        yield from _without(lambda line: not line.strip(SEPARATORS + '"'), _records(lines))


def _records(lines: Iterator[Line]) -> Iterator[Line]:
    """The lines, joined where a quoted cell spans several. `csv` would need the separator."""
    for number, text in lines:
        if len(text) == MAX_LINE:
            raise InputError(f"line {number} is longer than {MAX_LINE:,} characters")
        text = text.lstrip("\ufeff")
        if text.count('"') % 2 and OPEN_QUOTE.search(text):
            text = (text + _rest_of_record(lines, number)).replace("\n", " ")
        yield number, text.strip(" \n\x1a\xa0")


def _rest_of_record(lines: Iterator[Line], start: int) -> str:
    """The lines up to the one that closes a quote, which was opened on line `start`."""
    rest = io.StringIO()
    for _, text in lines:
        rest.write(text)
        if rest.tell() > MAX_LINE:
            break
        if text.count('"') % 2:
            return rest.getvalue()
    raise InputError(f"line {start} opens a quote that is not closed")


def _without(is_skipped: Callable[[str], bool], lines: Iterator[Line]) -> Iterator[Line]:
    skipped = 0
    for line in lines:
        if not is_skipped(line[1]):
            yield line
        elif (skipped := skipped + 1) > MAX_SKIPPED:
            raise InputError(f"more than the limit of {MAX_SKIPPED:,} lines hold no image")


def cells_of(line: str, separator: str) -> list[str]:
    """A line's cells, the empty ones too."""
    line = line.strip(SEPARATORS.replace(separator, "") + " ")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _span(cells: list[str]) -> range:
    """From the first cell that holds something to the last. Spreadsheets pad rows on both sides."""
    filled = [at for at, cell in enumerate(cells) if cell]
    return range(filled[0], filled[-1] + 1) if filled else range(0)


def _find_layout(lines: Iterator[Line]) -> tuple[Layout, Iterator[Line]]:
    """The layout, learned from the first images and the lines above them, and the images' lines."""
    above: list[str] = []
    for number, text in islice(lines, MAX_PREAMBLE):
        if separator := _image_separator(text):
            first = [(number, text), *islice(lines, LAYOUT_ROWS - 1)]
            break
        above.append(text)
    else:
        raise InputError(
            f"found no row of pixels; expected one image a row, as {MIN_SIDE**2} or more numbers"
        )
    header = max(above, key=lambda it: len(set(cells_of(it, separator))), default="")
    with naming(f"line {number}"):
        layout = _layout(separator, header, [cells_of(text, separator) for _, text in first])
    # Files joined end to end repeat their header.
    return layout, _without(lambda text: text == header or text[:2] == "# ", chain(first, lines))


def _image_separator(text: str) -> str | None:
    """The separator of a line that holds an image."""
    return next((it for it in SEPARATORS if _is_image(cells_of(text, it))), None)


def _layout(separator: str, header: str, rows: list[list[str]]) -> Layout:
    # The first row alone could not show whether an empty cell at its end is padding or a gap.
    rows = list(filter(_is_image, rows))
    span = max(statistics.multimode(map(_span, rows)), key=len)
    names = [name.strip("# ") for name in cells_of(header, separator)]
    if len(named := _span(names)) < len(span) / 2:  # at most a title
        return Layout(separator, span.stop, list(span))
    width = max(span.stop, named.stop)
    if width > min(named.stop + 1, max(map(len, rows))):
        raise InputError(f"{len(span)} values stand under a header of {len(named)} names")
    names = [""] * (width - named.stop) + names[: named.stop]  # R leaves the row numbers unnamed.
    numeric = [any(map(NUMBER.fullmatch, column)) for column in zip_longest(*rows, fillvalue="")]
    return Layout(separator, width, *choose_columns(names, numeric))


def choose_columns(names: list[str], numeric: list[bool]) -> tuple[list[int], bool]:
    """The columns that matter, and whether the first of them is known to be the label."""
    names = [name.lower() for name in names]
    labels = [at for at, name in enumerate(names) if name in LABEL_NAMES][:1]
    others = [at for at, name in enumerate(names) if at not in labels and name not in INDEX_NAMES]
    # Pixels have names that differ only in their numbers, and those give their order.
    patterns = [re.sub(r"\d+", "0", name) for name in names]
    usual = statistics.mode(patterns)
    pixels = [at for at in others if patterns[at] == usual]
    if len(pixels) < len(names) / 2 or not square_side(len(pixels)):
        return labels + others, bool(labels)
    pixels.sort(key=lambda at: [int(number) for number in re.findall(r"\d{1,9}", names[at])])
    labels = labels or [at for at in others if patterns[at] != usual and numeric[at]]
    if len(labels) == 10:  # one-hot
        return pixels + labels, False
    if len(labels) > 1:
        raise InputError("cannot tell which column holds the digit; name it `label` in the header")
    return labels + pixels, bool(labels)


def _is_image(cells: list[str]) -> bool:
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    if len(numbers) < max(MIN_SIDE**2, len(_span(cells)) / 2):
        return False
    # A header may just count the columns.
    return not any(numbers == [str(n + base) for n in range(len(numbers))] for base in (0, 1))


def _parse_all(rows: Iterator[Line], layout: Layout) -> tuple[NDArray[Any], list[int]]:
    """The table's values, and the line number of each row. Little text is held at a time."""
    blocks: list[NDArray[Any]] = []
    numbers: list[int] = []
    while block := list(islice(rows, 1 + 500_000 // layout.width)):
        numbers += [number for number, _ in block]
        check_count(len(numbers) * layout.width)
        blocks.append(_parse(block, layout))
    return np.concatenate(blocks), numbers


def _parse(block: list[Line], layout: Layout) -> NDArray[Any]:
    """The rows' values, by NumPy's fast parser, or else cell by cell, to say what is wrong."""
    texts = [text.rstrip(SEPARATORS) for _, text in block]
    if layout.separator != ",":
        texts = [text.replace(",", ".") for text in texts]
    separator = None if layout.separator == " " else layout.separator
    skipped = set(range(layout.width)) - set(layout.columns)  # They may hold text.
    notes: Any = dict.fromkeys(skipped, lambda cell: 0) or None
    for dtype in (np.int32, np.float32):
        try:
            values = np.loadtxt(texts, dtype, None, separator, notes, quotechar='"', ndmin=2)
        except ValueError:
            continue
        if values.shape == (len(block), layout.width) and np.isfinite(values).all():
            return _compact(values.take(layout.columns, axis=1))
    return _compact(np.array([_parse_row(line, layout) for line in block], np.float32))


def _parse_row(line: Line, layout: Layout) -> list[float]:
    number, text = line
    cells = cells_of(text, layout.separator)
    if len(cells) < layout.width or any(cells[layout.width :]):
        count = _span(cells).stop
        raise InputError(f"line {number} has {count} values, but others have {layout.width}")
    for at in layout.columns:
        if not cells[at]:
            raise InputError(f"line {number}, column {at + 1}: the cell is empty")
        if not NUMBER.fullmatch(cells[at]):
            raise InputError(f"line {number}, column {at + 1}: {cells[at][:20]!r} is not a number")
    return [float(cells[at].replace(",", ".")) for at in layout.columns]


def _compact(values: NDArray[Any]) -> NDArray[Any]:
    """As bytes where that loses nothing, to save memory."""
    small = values.clip(0, 255).astype(np.uint8)
    return small if (small == values).all() else values
