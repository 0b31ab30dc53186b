"""Pictures of whole numbers, with a list that gives the text of each."""

import hashlib
import math
import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..errors import InputError
from ..pictures.files import open_picture
from .choosing import is_list, pictures_among
from .examples import note
from .file_tree import File, check_size, file_at, files_in_archive, files_in_folder
from .formats import format_of
from .label_lists import MAX_BYTES, MAX_ROWS
from .names import part_named
from .pairing import ordered_parts
from .picture_labels import PictureIndex
from .splits import MOST_VALIDATED, TEST_SHARE, VALIDATION_SHARE, Fingerprints
from .tables import LABEL_NAMES, SEPARATORS, cells_of, lines_of

TEXT = "text"  # The name of the column that marks a list as one of whole numbers.
MOST_FAULTS = 20  # That are shown.


class Captioned(NamedTuple):
    """A picture and what is written in it, without spaces."""

    file: File
    text: str
    part: str | None
    fingerprint: int  # A hash of the file's bytes.

    def open(self) -> Image.Image:
        with self.file.open() as stream:
            return open_picture(stream)


class Parts(NamedTuple):
    train: list[Captioned]
    validation: list[Captioned]
    test: list[Captioned]


def has_texts(path: Path) -> bool:
    """Whether a list at or in `path` has a column named `text`."""
    try:
        with ExitStack() as archives:
            return any(TEXT in _header(each)[1] for each in _lists_and_pictures(path, archives)[0])
    except InputError:  # Reading it as single digits will say what is wrong.
        return False


def read_texts(path: Path, archives: ExitStack) -> list[Captioned]:
    """The pictures that a list names. `path` is the list, or a folder or zip that holds it."""
    lists, pictures = _lists_and_pictures(path, archives)
    lists = [each for each in lists if TEXT in _header(each)[1]] or lists
    found = [entry for each in lists for entry in _read_list(each, pictures)]
    if not found:
        raise InputError(
            f"{path}: found no list of pictures and their texts; "
            "write a labels.csv with the columns file and text"
        )
    return found


def split(pictures: list[Captioned], seed: int, known: Fingerprints, source: str) -> Parts:
    """Divide the pictures as `splits` does images: copies count once, and none known is tested."""
    parts = ordered_parts(picture.part for picture in pictures)[:2]
    if left := sum(picture.part not in parts for picture in pictures):
        note(f"{source}: pictures left out: {left:,}, in a third part")
    given_test = distinct([it for it in pictures if parts[1:] == [it.part]])
    tested = {picture.fingerprint for picture in given_test}
    rest = distinct([it for it in pictures if it.part == parts[0] and it.fingerprint not in tested])
    rest = [rest[at] for at in np.random.default_rng(seed).permutation(len(rest))]
    new = unknown(rest, known)
    count = 0 if given_test else math.ceil(TEST_SHARE * len(rest))
    test = unknown(given_test, known) if given_test else new[:count]
    validation = new[count:][: min(int(VALIDATION_SHARE * (len(rest) - count)), MOST_VALIDATED)]
    held_out = {picture.fingerprint for picture in test + validation}
    train = [picture for picture in rest if picture.fingerprint not in held_out]
    if not test:
        raise InputError(f"{source}: the model was trained on every picture to test it on")
    if not train:
        raise InputError(f"{source}: there are too few pictures to both train and test on")
    return Parts(train, validation, test)


def distinct(pictures: list[Captioned]) -> list[Captioned]:
    return list({picture.fingerprint: picture for picture in pictures}.values())


def unknown(pictures: list[Captioned], known: Fingerprints) -> list[Captioned]:
    is_known = np.isin([picture.fingerprint for picture in pictures], known)
    return [picture for picture, skip in zip(pictures, is_known) if not skip]


def _lists_and_pictures(path: Path, archives: ExitStack) -> tuple[list[File], list[File]]:
    file = file_at(path)
    if path.is_dir():
        files = files_in_folder(path)
    elif (kind := format_of(file)) == "zip":
        files = files_in_archive(file, (), archives)
    elif kind == "text" and (is_list(file) or TEXT in _header(file)[1]):
        return [file], pictures_among(files_in_folder(path.parent))
    else:
        return [], []
    return list(filter(is_list, files)), pictures_among(files)


def _header(listing: File) -> tuple[str, list[str]]:
    """The list's separator, and the cells of its first line in lower case."""
    with listing.open() as stream:
        _, first = next(lines_of(stream), (0, ""))
    separator = _separator_in(first)
    return separator, cells_of(first.lower(), separator)


def _separator_in(line: str) -> str:
    """The separator of a list that begins with this line.

    A comma after a space counts only in a header. In "1.png 1,50" it belongs to the text.
    """
    first_word = line.partition(" ")[0]
    if found := re.search(f"[{SEPARATORS.strip(' ')}]", first_word) or re.search("[\t;]", line):
        return found[0]
    return "," if TEXT in line.lower() and "," in line else " "


def _rows(listing: File) -> Iterator[tuple[int, str, str]]:
    """Each row's line number, file name and text. Without a header, the name comes first."""
    separator, header = _header(listing)
    named = [at for at, name in enumerate(header) if name == TEXT]
    named += [at for at, name in enumerate(header) if name in LABEL_NAMES]
    column = named[0] if named else 1
    files = (at for at, name in enumerate(header) if re.search("file|image|path|picture", name))
    names = next(files, int(column == 0)) if named else 0
    with listing.open() as stream:
        check_size(stream, MAX_BYTES)
        lines = list(islice(lines_of(stream, MAX_BYTES), bool(named), MAX_ROWS + 2))
        if len(lines) > MAX_ROWS:
            raise InputError(f"there are more lines than the limit of {MAX_ROWS:,}")
    is_last = not named or column == len(header) - 1
    for number, line in lines:
        cells = cells_of(line, separator)
        cells += [""] * (max(column, names) + 1 - len(cells))
        # A last column may hold the separator without quotes, as 1,50 does.
        yield number, cells[names], separator.join(cells[column:]) if is_last else cells[column]


def _read_list(listing: File, pictures: list[File]) -> list[Captioned]:
    index = PictureIndex(pictures, listing)
    found, faults = [], []
    for line, name, text in _rows(listing):
        if len(files := index.find(name)) != 1:
            faults.append(f"line {line}: {len(files) or 'no'} pictures are named {name!r}")
            continue
        with files[0].open() as stream:
            check_size(stream)
            digest = hashlib.file_digest(stream, "blake2b").digest()  # type: ignore[call-overload]
        part = part_named(listing.parts) or part_named(files[0].parts[:-1])
        text = "".join(text.removeprefix("'").split())  # `predict --csv` may write an apostrophe.
        found.append(Captioned(files[0], text, part, int.from_bytes(digest[:8], signed=True)))
    if faults:
        title = f"{listing.shown}: rows that cannot be used: {len(faults):,}"
        raise InputError("\n  ".join([title, *faults[:MOST_FAULTS]]))
    return found


def readable(pictures: list[Captioned]) -> Iterator[tuple[Captioned, Image.Image]]:
    """Each picture, decoded. One that is damaged is named and left out."""
    for picture in pictures:
        try:
            yield picture, picture.open()
        except InputError as error:
            note(f"left out {error}")
