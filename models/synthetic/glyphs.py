"""Shapes of single characters: from pen trajectories, MNIST, typefaces and `strokes`."""

import string
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from scipy.interpolate import CubicSpline

from ..images import Pixels, as_bytes
from ..penmanship import printed
from ..pictures.framing import bounds
from ..strokes import CURSIVE_STYLES, DIGIT_STYLES, OTHER_STYLES, SIGN_STYLES
from .unipen import Stroke, characters_in

STEP = 0.07  # Between the points of a stroke, in heights of its character.
VARIANTS = 40  # Of each style.
LOOKALIKES = "BGIJOQSTZbgijloqsz"  # Alone, these letters cannot be told from digits.
LETTERS = string.ascii_letters
SYMBOLS = "#$%&*<=>?@"
UNIPEN_FOLDERS = ("1a", "1b", "1c", "1d")  # Digits, capitals, small letters and symbols.
MISALIGNED = "ibm"  # Many of this contributor's segments lack a stroke.


class Glyph(NamedTuple):
    """A character that is 1 high and starts at (0, 0).

    Its `points` are those of its strokes, which end at `ends`. If it is an `image` instead, they
    are that image's top left, top right, bottom left and bottom right corners.
    """

    points: Stroke
    ends: tuple[int, ...] = ()
    image: Image.Image | None = None


Glyphs = dict[str, list[Glyph]]  # By character.


def joined(strokes: Sequence[Stroke]) -> Glyph:
    """One glyph of the strokes as they are, neither moved nor scaled."""
    return Glyph(np.concatenate(strokes), tuple(np.cumsum([len(it) for it in strokes]).tolist()))


def from_strokes(strokes: Sequence[Stroke]) -> Glyph:
    every = np.concatenate(strokes)
    width, height = np.ptp(every, axis=0)
    size = max(height, width / 3, 1e-6)
    return joined([_evenly_spaced((stroke - every.min(axis=0)) / size) for stroke in strokes])


def _evenly_spaced(stroke: Stroke) -> Stroke:
    along = _distances_along(stroke)
    places = np.linspace(0, along[-1], 2 + int(along[-1] / STEP))
    points = np.stack([np.interp(places, along, axis) for axis in stroke.T], axis=1)
    points[1:-1] = (points[:-2] + 4 * points[1:-1] + points[2:]) / 6  # Coarse tablets leave steps.
    return points


def _distances_along(stroke: Stroke) -> Stroke:
    return np.concatenate([[0], np.cumsum(np.hypot(*np.diff(stroke, axis=0).T))])


def from_image(image: Pixels) -> Glyph:
    ink = as_bytes(image)[bounds(as_bytes(image) > 60)]
    width = ink.shape[1] / len(ink)
    return Glyph(np.array([(0, 0), (width, 0), (0, 1), (width, 1)]), image=Image.fromarray(ink))


def from_style(style: str, rng: np.random.Generator) -> Glyph:
    strokes, narrowing = [], rng.uniform(0.5, 0.9)
    moved: dict[str, Stroke] = {}  # Strokes that meet in a point go on meeting there.
    for stroke in style.split("/"):
        for point in stroke.split():
            moved.setdefault(point, divmod(int(point), 10) + rng.normal(0, 0.35, 2))
        knots = np.array([moved[point] for point in stroke.split()])
        along = _distances_along(knots)
        strokes.append(CubicSpline(along, knots)(np.linspace(0, along[-1], 30)) * (narrowing, 1))
    return from_strokes(strokes)


def styled(styles: Mapping[Any, list[str]], rng: np.random.Generator) -> Glyphs:
    return {
        str(character): [from_style(style, rng) for style in each for _ in range(VARIANTS)]
        for character, each in styles.items()
    }


def recorded(files: Iterable[Path], includes: Path) -> Glyphs:
    glyphs = defaultdict(list)
    for file in files:
        for character, strokes in characters_in(file, includes):
            width, height = np.ptp(np.concatenate(strokes), axis=0)
            if width < (1.4 if character.isdigit() else 3) * height:
                glyphs[character].append(from_strokes(strokes))
    return dict(glyphs)


def unipen_files(folder: Path) -> Iterator[Path]:
    for name in UNIPEN_FOLDERS:
        files = sorted((folder / "data" / name).rglob("*.dat"))
        yield from (file for file in files if MISALIGNED not in file.relative_to(folder).parts)


def typeset(rng: np.random.Generator) -> Glyphs:
    def glyph(character: str) -> Glyph:
        return from_image(
            np.asarray(Image.fromarray(printed(character, rng)).convert("L").reduce(2))
        )

    counts = dict.fromkeys(string.digits, VARIANTS) | dict.fromkeys(LETTERS, VARIANTS // 4)
    return {character: [glyph(character) for _ in range(n)] for character, n in counts.items()}


def collect(images: Pixels, labels: Any, unipen: Path, pendigits: Path) -> dict[str, Glyphs]:
    """Every source of glyphs, by name. `images` and `labels` are MNIST's training part."""
    rng = np.random.default_rng(0)
    return {
        "unipen": recorded(unipen_files(unipen), unipen / "include"),
        "pendigits": recorded([pendigits], pendigits.parent),
        "mnist": {str(n): list(map(from_image, images[labels == n])) for n in range(10)},
        "styles": styled({**DIGIT_STYLES, **OTHER_STYLES, **SIGN_STYLES}, rng),
        "cursive": styled(CURSIVE_STYLES, rng),
        "type": typeset(rng),
    }
