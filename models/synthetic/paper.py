"""Paper with writing on it, as `pictures.ink` would give it: 0 is bare and 1 is black."""

import math
from collections.abc import Sequence
from functools import cache
from random import Random

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from ..images import Images
from .writer import Mark

FINE = 3  # Strokes are drawn this many times larger, and then shrunk, which smooths their edges.
TEXTURE = 512  # The side of the textures from which backgrounds are cut.


class Paper:
    """Writing and printed lines are kept apart until `finished` puts them together."""

    def __init__(self, height: int, width: int, random: Random) -> None:
        self.height, self.width, self.random = height, width, random
        self.writing = Image.new("L", (FINE * width, FINE * height))
        self.printing = Image.new("L", self.writing.size)
        self.is_clean = random.random() < 0.25  # Like a drawing on a screen.

    def write(self, marks: Sequence[Mark], pen: float, shade: float = 1) -> None:
        """The marks' points and the width of the pen are in pixels."""
        random, draw = self.random, ImageDraw.Draw(self.writing)
        for character, (points, ends, image) in marks:
            is_faint = random.random() < 0.02
            pressure = random.uniform(0.25, 0.6) if is_faint else random.uniform(0.85, 1)
            fill = round(255 * shade * pressure)
            if image is not None:
                self._paste(image, FINE * points, fill)
                continue
            width = FINE * pen * random.uniform(0.85, 1.15)
            if character in (".", ":"):
                width = max(width * random.uniform(1, 1.6), FINE * 1.4)
            flat = (FINE * points).ravel().tolist()
            for start, end in zip((0, *ends), ends):
                _draw_stroke(draw, flat[2 * start : 2 * end], fill, max(1, round(width)))

    def _paste(self, image: Image.Image, corners: Images, fill: int) -> None:
        left, top = np.floor(corners.min(axis=0)).astype(int).tolist()
        size = np.ceil(corners.max(axis=0) - (left, top)).astype(int) + 1
        to_image = np.linalg.inv((corners[1:3] - corners[0]) / np.array(image.size)[:, None])
        shift = ((left, top) - corners[0]) @ to_image
        terms = np.vstack([to_image, shift]).T.ravel().tolist()
        placed = image.transform(
            size.tolist(), Image.Transform.AFFINE, terms, Image.Resampling.BILINEAR
        )
        if self.random.random() < 0.5:  # A finer pen.
            placed = Image.fromarray(np.maximum(np.asarray(placed), 128) * 2)
        self.writing.paste(fill, (left, top), placed)

    def rule(self, points: Sequence[float], width: float, shade: float) -> None:
        """A printed line through x, y, x, y and so on."""
        fine = [FINE * value for value in points]
        ImageDraw.Draw(self.printing).line(fine, round(255 * shade), max(1, round(FINE * width)))

    def blot(self, x: float, y: float, radius: float, shade: float) -> None:
        corners = [FINE * value for value in (x - radius, y - radius, x + radius, y + radius)]
        ImageDraw.Draw(self.printing).ellipse(corners, round(255 * shade))

    def ring(self, corners: Sequence[float], width: float) -> None:
        fine = [FINE * value for value in corners]
        ImageDraw.Draw(self.printing).ellipse(fine, None, 230, max(1, round(FINE * width)))

    def grid(self, step: float, squared: bool) -> None:
        """Ruled or squared paper."""
        random, side = self.random, max(self.height, self.width)
        tilt, width = side * random.gauss(0, 0.025), random.uniform(0.4, 1.3)
        shade = random.uniform(0.1, 0.6)
        for y in np.arange(-random.uniform(0, step), self.height + step, step).tolist():
            self.rule([0, y, side, y + tilt], width, shade)
        for x in np.arange(-random.uniform(0, step), self.width * squared, step).tolist():
            self.rule([x, 0, x - tilt, side], width, shade)

    def finished(self) -> Images:
        """With uneven ink, a patterned or grainy ground and blur. Full ink is about 1."""
        random = self.random
        writing, printing = (
            np.asarray(layer.reduce(FINE), np.float32) / 255
            for layer in (self.writing, self.printing)
        )
        writing /= max(float(writing.max()), 0.4)
        if self.is_clean:
            ink = np.maximum(writing, printing)
        else:
            writing *= np.clip(1 + random.uniform(0, 0.25) * self._cut("mottle"), 0.15, 1.2)
            ground = random.uniform(0, 0.06) * (self._cut("mottle") + 0.3)
            if random.random() < 0.4:
                ground += random.uniform(0.08, 0.45) * self._cut("pattern")
            elif random.random() < 0.3:  # Rough paper.
                ground += random.uniform(0.05, 0.2) * np.maximum(self._cut("mottle") - 0.8, 0)
            ground = np.maximum(ground, printing)
            ink = writing + ground * (1 - random.uniform(0.4, 1) * writing)
        if random.random() < 0.8:
            blur = random.uniform(0.3, 1) if random.random() < 0.9 else random.uniform(1, 1.35)
            ink = ndimage.gaussian_filter(ink, blur, truncate=2.5)
        if not self.is_clean:
            ink += random.uniform(0, 0.05) * self._cut("grain")
        ink = np.maximum(ink - np.median(ink[::3, ::3]) * random.uniform(0.3, 1), 0)
        return np.asarray(ink ** np.float32(random.uniform(0.75, 1.25)), np.float32)

    def _cut(self, kind: str) -> Images:
        texture = self.random.choice(_textures()[kind])
        top, left = (self.random.randint(0, TEXTURE - side) for side in (self.height, self.width))
        return texture[top : top + self.height, left : left + self.width]


def _draw_stroke(draw: ImageDraw.ImageDraw, flat: list[float], fill: int, width: int) -> None:
    draw.line(flat, fill, width)
    if width > 2:
        # Pillow's wide lines have square ends, and cracks where they bend.
        radius = width / 2 - 0.5
        step = 2 if width > 6 else len(flat) - 2
        for x, y in zip(flat[::step], flat[1::step]):
            draw.ellipse((x - radius, y - radius, x + radius, y + radius), fill)


@cache
def _textures() -> dict[str, list[Images]]:
    rng = np.random.default_rng(0)

    def noise(blur: float) -> Images:
        values = ndimage.gaussian_filter(rng.standard_normal((TEXTURE, TEXTURE), np.float32), blur)
        return np.asarray(values / values.std())

    def waves() -> Images:
        """Wavy hatching, as on a cheque."""
        y, x = np.indices((TEXTURE, TEXTURE), np.float32)
        angle = rng.choice([rng.normal(0, 0.25), rng.uniform(0, math.pi)])
        period = rng.uniform(2.2, 8)
        bend = rng.uniform(0, 9) * bends[rng.integers(4)]
        across = y * math.cos(angle) + x * math.sin(angle) + bend
        crests = (1 + np.sin(across * (2 * math.pi / period))) / 2
        return np.asarray(crests ** max(1, period / 2), np.float32)

    bends = [noise(blur) for blur in (14, 20, 28, 36)]
    return {
        "grain": [noise(blur) for blur in (0.1, 0.5, 0.8)],
        "mottle": [noise(blur) for blur in (0.8, 1.5, 3, 6)],
        "pattern": [np.maximum(waves(), waves() * rng.choice([0, 0.7, 1])) for _ in range(48)],
    }
