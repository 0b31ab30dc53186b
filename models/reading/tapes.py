"""Strips of any width, laid end to end on tapes of one width, which then make a batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..images import Images
from .networks import ALPHABET, BLANK, OUTSIDE, STRIDE, STRIP_HEIGHT

GAP = 8  # Pixels between two strips.
NARROWEST = 2 * STRIDE  # CTC needs a frame for each character, and one between two that are alike.
UNKNOWN = -100  # The label of a frame whose class is not known, which `nll_loss` ignores.


class Strip(NamedTuple):
    """A line of writing, 32 pixels high and a multiple of 4 wide."""

    ink: Images
    text: str
    middles: Sequence[float] | None = None  # Where each character is, if that is known.


class Batch(NamedTuple):
    tapes: Images
    labels: NDArray[np.int64]  # A padded row for each tape.
    lengths: NDArray[np.int64]
    frames: NDArray[np.int64]  # The class of each frame, or UNKNOWN.


def pack(strips: Sequence[Strip], count: int, width: int) -> Batch:
    """All the strips, on `count` tapes of `width` pixels, or on more or wider ones if need be."""
    width = max(width, *map(_room_for, strips))
    rows = _first_fit(strips, width)
    count = max(count, len(rows))
    tapes = np.full((count, STRIP_HEIGHT, width), OUTSIDE, np.float32)
    labels = np.zeros((count, width // NARROWEST), np.int64)
    lengths = np.zeros(count, np.int64)
    frames = np.full((count, width // STRIDE), UNKNOWN)
    for row, members in enumerate(rows):
        start = 0
        for strip in members:
            end = start + strip.ink.shape[1]
            classes = [ALPHABET.index(character) for character in strip.text]
            tapes[row, :, start:end] = strip.ink
            labels[row, lengths[row] : lengths[row] + len(classes)] = classes
            lengths[row] += len(classes)
            if strip.middles is not None:
                known = _frames(classes, strip.middles, end - start)
                frames[row, start // STRIDE : end // STRIDE] = known
            start += _room_for(strip) + GAP
    return Batch(tapes, labels, lengths, frames)


def _room_for(strip: Strip) -> int:
    return max(int(strip.ink.shape[1]), NARROWEST * len(strip.text))


def _first_fit(strips: Sequence[Strip], width: int) -> list[list[Strip]]:
    """From the widest to the narrowest, each strip goes on the first tape that has room."""
    rows: list[list[Strip]] = [[] for _ in strips]
    spare = np.full(len(strips), width)
    for strip in sorted(strips, key=_room_for, reverse=True):
        row = int(np.argmax(spare >= _room_for(strip)))
        rows[row].append(strip)
        spare[row] -= _room_for(strip) + GAP
    return [row for row in rows if row]


def _frames(classes: list[int], middles: Sequence[float], width: int) -> NDArray[np.int64]:
    """A character's class at its middle, and blanks well away from every middle."""
    places = STRIDE * (np.arange(width // STRIDE) + 0.5)
    frames = np.full(len(places), BLANK)
    for middle in middles:
        frames[abs(places - middle) < 1.4 * STRIDE] = UNKNOWN
    for label, middle in zip(classes, middles):
        frames[abs(places - middle).argmin()] = label
    return frames
