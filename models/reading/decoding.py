"""From the recogniser's probabilities for each frame to characters, each with its own."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..classifier import DIGITS
from ..images import Images
from .networks import ALPHABET, BLANK, OTHER

Frames = NDArray[np.intp]

ONE, SLASH = ALPHABET.index("1"), ALPHABET.index("/")


class Decoded(NamedTuple):
    frame: int  # Where it is most likely.
    probabilities: Images  # Of each character of the alphabet.


def decode(frames: Images) -> list[Decoded]:
    """Best path decoding of probabilities of shape (frames, classes).

    Each character then gets the frames that are nearer to it than to another. Its probabilities
    are those that these frames spell exactly one character, so they also fall if a second may be
    hiding there. Their product is a lower bound on the probability of the whole text.
    """
    path = frames.argmax(axis=1)
    runs = np.split(np.arange(len(path)), 1 + np.flatnonzero(np.diff(path)))
    runs = [run for run in runs if path[run[0]] != BLANK and not _is_doubt_of_a_digit(run, path)]
    borders = [(before[-1] + after[0] + 1) // 2 for before, after in pairwise(runs)]
    found: list[Decoded] = []
    for run, part in zip(runs, np.split(frames, borders)):
        probabilities = _exactly_one(part)
        # A slash follows a number. Where none has ended, such a stroke is a slanted 1.
        if not found or ALPHABET[found[-1].probabilities.argmax()] in ".,(/":
            probabilities[ONE] += probabilities[SLASH]
            probabilities[SLASH] = 0
        found.append(Decoded(int(run[frames[run, path[run[0]]].argmax()]), probabilities))
    return found


def _is_doubt_of_a_digit(run: Frames, path: Frames) -> bool:
    """OTHER in the very next frame to a digit has no room to be a character of its own.

    It is another guess at the same ink. So it joins the digit's frames, and lowers its probability.
    """
    beside = path[max(0, run[0] - 1) : run[-1] + 2]
    return ALPHABET[path[run[0]]] == OTHER and bool((beside < DIGITS).any())


def _exactly_one(frames: Images) -> Images:
    """For each character, the total probability of the paths: blanks, a run of it, blanks."""
    before, during, after = 1.0, np.zeros(BLANK), np.zeros(BLANK)
    for frame in frames:
        after = (during + after) * frame[BLANK]
        during = (before + during) * frame[:BLANK]
        before *= frame[BLANK]
    return during + after
