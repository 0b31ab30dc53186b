"""Fine-tuning the reader's recogniser on pictures of numbers and their texts."""

import math
import re
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage
from tqdm import tqdm

from ..calibration import fitted_temperature
from ..datasets import texts
from ..datasets.examples import leave_out
from ..errors import InputError
from ..images import Images
from ..pictures.files import flatten
from ..pictures.ink import find_ink
from ..reading.decoding import decode
from ..reading.detection import detect, heights
from ..reading.fitting import Fitting
from ..reading.layout import in_lines
from ..reading.losses import recognition_loss
from ..reading.model import NumberReader, softmax
from ..reading.networks import ALPHABET, OTHER, OUTSIDE, STRIDE, STRIP_HEIGHT
from ..reading.page import whole
from ..reading.strips import cut
from ..reading.tapes import GAP, Strip, pack
from ..recipe import Settings
from .loop import BaseTraining

# With many more epochs, the recogniser only learns a data set's wrong labels by heart.
SETTINGS = Settings(epochs=12, batch_size=16, learning_rate=0.001, optimizer="adamw", widths=())
SPARE_ROWS = 6  # Above and below a training strip, for its distortions to bring into view.
WIDEST = 2048  # Pixels of a strip, which is about a hundred digits.
MOST_STRETCH = 1.2


class LineExample(NamedTuple):
    ink: Images | None  # With SPARE_ROWS. None if no writing was found.
    text: str


class NumberData(NamedTuple):
    train: list[LineExample]
    validation: list[LineExample]
    test: list[LineExample]
    fingerprints: list[int]  # Of the pictures that are not in the test part.

    @property
    def checksum(self) -> int:
        return zlib.crc32(repr((self.fingerprints, [it.text for it in self.train])).encode())

    @classmethod
    def read(cls, path: Path, model: NumberReader) -> "NumberData":
        with ExitStack() as archives:
            pictures = texts.read_texts(path, archives)
            parts = texts.split(pictures, model.seed, model.known_at_split, str(path))
            train, validation, test = (_examples(part, model) for part in parts)
        faults = [name for name, example in train if example.ink is None and example.text]
        leave_out([f"{name}: found no line of writing" for name in faults], len(train), str(path))
        usable = [example for _, example in train if example.ink is not None]
        if not usable or not test:
            raise InputError(f"{path}: too few of its pictures can be read and hold writing")
        learned = [picture.fingerprint for picture in parts.train + parts.validation]
        return cls(usable, [it for _, it in validation], [it for _, it in test], learned)


def _examples(
    pictures: list[texts.Captioned], model: NumberReader
) -> list[tuple[str, LineExample]]:
    """The main line of each picture, cut out as `predict` would cut it."""
    found = []
    decoded = texts.readable(pictures)
    for picture, image in tqdm(decoded, "reading pictures", len(pictures), False, disable=None):
        page, ink = find_ink(flatten(image)), None
        if lines := in_lines(every := detect(page.contrast, model.detector)):
            line = max(lines, key=lambda boxes: float(heights(boxes) @ boxes[:, 4]))
            ink = cut(page.contrast, line, whole(page), every, STRIP_HEIGHT + 2 * SPARE_ROWS).ink
            if ink.shape[1] > WIDEST:
                raise InputError(f"{picture.file.shown}: its line is too long; cut it into parts")
        found.append((picture.file.shown, LineExample(ink, _in_alphabet(picture.text))))
    return found


def _in_alphabet(text: str) -> str:
    """The text with OTHER for each character that the recogniser has no class for."""
    return "".join(character if character in ALPHABET else OTHER for character in text)


def comparer(labels: Sequence[str]) -> Callable[[str, str], bool]:
    """Whether a text that was read matches its label. Spaces do not count.

    If the labels hold only digits, then the signs were not labelled, and only digits count.
    """
    has_signs = any(re.search(r"\D", label) for label in labels)

    def reduced(text: str) -> str:
        if has_signs:
            return _in_alphabet("".join(text.split()))
        return re.sub(r"\D", "", text)

    return lambda read, label: reduced(read) == reduced(label)


def distorted(ink: Images, rng: np.random.Generator) -> Images:
    """A strip that is stretched, slanted, shifted and bent at random, in another weight of ink."""
    rows, columns = ink.shape
    width = STRIDE * max(2, round(columns * MOST_STRETCH ** rng.uniform(-1, 1) / STRIDE))
    y, x = np.indices((STRIP_HEIGHT, width)).astype(float)
    y, x = y - (STRIP_HEIGHT - 1) / 2, (x + 0.5) / width - 0.5
    bends = ndimage.gaussian_filter(rng.standard_normal((2, *y.shape), np.float32), (0, 4, 4))
    bends *= rng.uniform(0, 18)
    down = y * rng.uniform(0.87, 1.18) + rng.normal(0, 1.2) + rng.normal(0, 2) * x + bends[0]
    across = x * (columns + rng.uniform(0, 6)) + rng.normal(0, 0.15) * y + bends[1]
    places = [down + (rows - 1) / 2, across + (columns - 1) / 2]
    moved: Images = ndimage.map_coordinates(ink, places, order=1, mode="nearest")
    shaded = moved.clip(0) ** rng.uniform(0.7, 1.5) + rng.normal(0, rng.uniform(0, 0.05), y.shape)
    return np.where(moved < OUTSIDE / 2, OUTSIDE, shaded.clip(0, 1)).astype(np.float32)


class NumberTraining(BaseTraining):
    """A `NumberReader` in training. Only its recogniser learns, and its detector stays as it is."""

    model: NumberReader

    def __init__(
        self, model: NumberReader, settings: Settings, data: NumberData, eager: bool = False
    ) -> None:
        super().__init__(settings, len(data.train), eager)
        self.model, self.data = model, data
        self.fitting = Fitting(
            model.recogniser, recognition_loss, settings.learning_rate, self.total_steps, eager
        )
        self.matches = comparer([it.text for it in data.train + data.validation + data.test])
        # Every batch has one shape, so that the step is compiled once.
        widths = [it.ink.shape[1] for it in data.train if it.ink is not None]
        self._tape_width = 8 * math.ceil(max(3 * np.mean(widths), MOST_STRETCH * max(widths)) / 8)
        self._tapes = math.ceil(self.batch_size * (np.mean(widths) + GAP) / self._tape_width)

    @property
    def test_size(self) -> str:
        return f"{len(self.data.test):,} held-out pictures"

    def describe(self) -> str:
        train, validation, test = map(len, self.data[:3])
        return (
            f"numbers: {train:,} pictures to train on, {validation:,} to validate on and {test:,} "
            "to test on; a picture counts as right if its whole text is"
        )

    def run_epoch(self, after_step: Callable[[], object] = lambda: None) -> None:
        rng = np.random.default_rng([self.model.seed, self.epochs_done])
        order = rng.permutation(len(self.data.train))
        losses = []
        for rows in np.resize(order, (self.epoch_steps, self.batch_size)):
            chosen = (self.data.train[row] for row in rows)
            strips = [Strip(distorted(ink, rng), text) for ink, text in chosen if ink is not None]
            losses.append(self.fitting.step(pack(strips, self._tapes, self._tape_width)))
            self.progress.steps += 1
            after_step()
        row = {
            "step": self.progress.steps,
            "epoch": self.epochs_done,
            "loss": np.mean(losses).item(),
        }
        if self.epochs_done % math.ceil(self.settings.epochs / 10) == 0 or self.finished:
            row["test_accuracy"] = self.accuracy(self.data.test)
        self.progress.history.append(row)

    def accuracy(self, examples: list[LineExample]) -> float:
        return float(np.mean(self._judged(examples, self._scores(examples), 1)[0]))

    def final_accuracies(self) -> dict[str, float]:
        test = self.progress.history[-1]["test_accuracy"]
        return {"train_accuracy": self.accuracy(self.data.train), "test_accuracy": test}

    def calibrate(self) -> None:
        """Fit the temperature on the validation part."""
        if examples := self.data.validation:
            scores = self._scores(examples)
            self.model.temperature = fitted_temperature(
                lambda temperature: np.array(self._judged(examples, scores, temperature)[1]),
                sum(self._judged(examples, scores, 1)[0]),
                self.model.temperature,
                lowest=0.5,
            )

    def state_dict(self) -> dict[str, Any]:
        return {"optimizer": self.fitting.optimizer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.fitting.optimizer.load_state_dict(state["optimizer"])
        self.fitting.steps = self.progress.steps

    def _scores(self, examples: list[LineExample]) -> list[Images]:
        blank = np.zeros((STRIP_HEIGHT, 2 * STRIDE), np.float32)
        strips = [blank if ink is None else ink[SPARE_ROWS:-SPARE_ROWS] for ink, _ in examples]
        return self.model.eval().scores(strips)

    def _judged(
        self, examples: list[LineExample], scores: list[Images], temperature: float
    ) -> tuple[list[bool], list[float]]:
        """For each example, whether it is read rightly, and with what confidence."""
        right, confidences = [], []
        for example, frames in zip(examples, scores):
            read = [each.probabilities for each in decode(softmax(frames / temperature))]
            right.append(self.matches("".join(ALPHABET[it.argmax()] for it in read), example.text))
            confidences.append(math.prod(it.max() for it in read))
        return right, confidences
