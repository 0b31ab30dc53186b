"""The reader as one model: its two networks, and what it was trained on."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

import minigrad
from minigrad import nn

from ..errors import InputError
from ..images import Images
from ..shipped import SHIPPED_NUMBERS
from .networks import OUTSIDE, STRIDE, STRIP_HEIGHT, Detector, Recogniser, run
from .tapes import GAP

RECIPE, EDITION = "numbers", 1
CHUNK_WIDTH = 2048  # Pixels of strips that are read at once.


def softmax(scores: Images) -> Images:
    """The softmax of each frame's scores. SciPy's would make every command wait for its import."""
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


class NumberReader(nn.Module):
    """Reads whole numbers with their signs. The `detector` finds them, the `recogniser` reads.

    Its scores are divided by `temperature` on their way to probabilities. A model that was
    fine-tuned names the path of its `data` with a `checksum`, the `seed` that split it, and in
    `trained_on` the hashes of all the pictures that it has learned from. `known_at_split` has those
    from before its latest run, from which a resumed run finds the same split again.
    """

    recipe = RECIPE

    def __init__(self) -> None:
        super().__init__()
        self.detector, self.recogniser = Detector(), Recogniser()
        self.temperature, self.seed, self.checksum = 1.0, 0, 0
        self.data: str | None = None
        self.trained_on = self.known_at_split = np.zeros(0, np.int64)

    def scores(self, strips: Sequence[Images]) -> list[Images]:
        """For each strip, the scores of shape (frames, classes)."""
        widths = np.array([strip.shape[1] + GAP for strip in strips])
        chunk_of = np.cumsum(widths) // CHUNK_WIDTH
        gap = np.full((STRIP_HEIGHT, GAP), OUTSIDE, np.float32)
        found = []
        for chunk in np.unique(chunk_of):
            members = np.flatnonzero(chunk_of == chunk)
            tape = np.hstack([part for at in members.tolist() for part in (strips[at], gap)])
            frames = run(self.recogniser, tape[None])[0]
            parts = np.split(frames, widths[members].cumsum() // STRIDE)
            found += [part[: -GAP // STRIDE] for part in parts[:-1]]
        return found

    def probabilities(self, strips: Sequence[Images]) -> list[Images]:
        return [softmax(scores / self.temperature) for scores in self.scores(strips)]

    def contents(self) -> dict[str, Any]:
        """What its file holds."""
        return {
            "recipe": RECIPE,
            "edition": EDITION,
            "seed": self.seed,
            "data": self.data,
            "checksum": self.checksum,
            "trained_on": minigrad.tensor(self.trained_on),
            "known_at_split": minigrad.tensor(self.known_at_split),
            "temperature": self.temperature,
            "weights": self.state_dict(),
        }

    @classmethod
    def from_contents(cls, contents: dict[str, Any]) -> "NumberReader":
        if (edition := contents["edition"]) != EDITION:
            raise InputError(f"its recipe, {RECIPE!r} in edition {edition}, needs a newer minigrad")
        model = cls()
        model.load_state_dict(contents["weights"])
        model.seed, model.data = contents["seed"], contents["data"]
        model.checksum = contents["checksum"]
        model.trained_on = np.array(contents["trained_on"].tolist(), np.int64)
        if "known_at_split" in contents:  # The shipped model has had no such run.
            model.known_at_split = np.array(contents["known_at_split"].tolist(), np.int64)
        model.temperature = float(contents["temperature"])
        if not model.temperature > 0:
            raise ValueError("the temperature must be above 0")
        return model.eval()


@cache
def shipped_reader() -> NumberReader:
    """The one that comes with minigrad. It is shared, so it must not be trained."""
    return NumberReader.from_contents(minigrad.load(SHIPPED_NUMBERS))
