"""The model of single digits also reads each doubtful digit that stands apart from the others."""

from dataclasses import replace

import numpy as np

from ..classifier import DIGITS, Classifier
from ..images import Images
from ..pictures.framing import frame
from ..pictures.ink import Ink
from .digits import isolate
from .networks import ALPHABET, OTHER, SIGNS
from .page import Line

ANSWERS = [*range(DIGITS), ALPHABET.index(OTHER)]
BEYOND_DOUBT = 0.98
APART = 0.3  # The least gap on either side of such a digit, in its heights.
RECOGNISER_WEIGHT = 0.65
# Neither network may rule an answer out. The classifier sees only what was isolated for it.
RECOGNISER_FLOOR, CLASSIFIER_FLOOR = 1e-4, 1e-2


def ask_for_second_opinions(lines: list[Line], ink: Ink, model: Classifier) -> None:
    """Replace the doubtful characters of the lines with what both networks make of them."""
    asked = [(line, at) for line in lines for at in range(len(line)) if _is_worth_asking(line, at)]
    if not asked:
        return
    images = [frame(isolate(ink, line[at].box).ink, model.image_size) for line, at in asked]
    for (line, at), chances in zip(asked, model.chances(np.stack(images))):
        probabilities = _pooled(line[at].probabilities, chances)
        text = ALPHABET[probabilities.argmax()]
        line[at] = replace(line[at], text=text, probabilities=probabilities)


def _is_worth_asking(line: Line, at: int) -> bool:
    character = line[at]
    if character.text in SIGNS:
        return False
    left, top, right, bottom = character.box
    beside = line[max(0, at - 1) : at] + line[at + 1 : at + 2]
    gap = min((max(it.box[0] - right, left - it.box[2]) for it in beside), default=np.inf)
    is_doubtful = character.probabilities[:DIGITS].max() < BEYOND_DOUBT
    return bool(is_doubtful and gap > APART * (bottom - top))


def _merged(probabilities: Images) -> Images:
    return np.append(probabilities[:DIGITS], probabilities[DIGITS:].sum())


def _pooled(probabilities: Images, chances: Images) -> Images:
    """The weighted geometric mean of the two opinions, over the ten digits and "anything else"."""
    if not probabilities.any():  # The recogniser read nothing, so this can only be a guess.
        guess = np.zeros_like(probabilities)
        guess[ANSWERS] = _merged(chances) / 2
        return guess
    first, second = _merged(probabilities), _merged(chances)
    product = (first + RECOGNISER_FLOOR) ** RECOGNISER_WEIGHT
    product *= (second + CLASSIFIER_FLOOR) ** (1 - RECOGNISER_WEIGHT)
    pooled = np.zeros_like(probabilities)
    # The total stays, since what it lacks of 1 is the chance that this is not one character.
    pooled[ANSWERS] = product * (first.sum() / product.sum())
    return pooled
