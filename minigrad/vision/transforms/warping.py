"""Affine transforms: rotation, shear, scaling and translation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from ...api import Tensor
from ...api.creation import tensor
from ...nn import Module
from ...nn import functional as F
from ...ops.primitives import Array
from .conversion import Picture, get_dimensions
from .geometry import (
    NEAREST,
    InterpolationMode,
    apply_to_float_batch,
    pillow_fill,
    pillow_resampling,
)
from .randomness import as_range, random_uniform

Pair: TypeAlias = tuple[float, float]  # Along x, and along y.


def affine(
    img: Picture,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: float | Sequence[float],
    interpolation: Any = NEAREST,
    fill: Any = None,
    center: Sequence[float] | None = None,
) -> Picture:
    """Shear, rotate clockwise and scale a picture about `center`, and then translate it.

    `angle` and `shear` are in degrees, and `shear` is along x, or (x, y). `translate` and `center`
    are (x, y) in pixels, and the default centre is the picture's. Uncovered pixels get `fill`.

    `interpolation` is an InterpolationMode.
    """
    _, height, width = get_dimensions(img)
    if scale <= 0:
        raise ValueError(f"the scale must be above 0, not {scale}")
    shears = (shear[0], shear[-1]) if isinstance(shear, Sequence) else (shear, 0)
    x, y = (width / 2, height / 2) if center is None else center
    moved = x + translate[0], y + translate[1]
    inverse = _inverse_map(angle, float(scale), shears, (x, y), moved)
    return _warp(img, inverse, (width, height), interpolation, fill)


def rotate(
    img: Picture,
    angle: float,
    interpolation: Any = NEAREST,
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Any = None,
) -> Picture:
    """Rotate a picture anticlockwise by `angle` degrees, about its middle or the (x, y) `center`.

    With `expand`, the picture grows so as to keep its corners. Uncovered pixels get `fill`.

    `interpolation` is an InterpolationMode.
    """
    if isinstance(img, Image.Image):
        about: Any = center and tuple(center)
        resampling = pillow_resampling(interpolation)
        return img.rotate(angle, resampling, expand, about, fillcolor=pillow_fill(img, fill))
    _, height, width = get_dimensions(img)
    x, y = (width / 2, height / 2) if center is None else center
    size = _rotated_size(width, height, angle) if expand else (width, height)
    moved = x + (size[0] - width) / 2, y + (size[1] - height) / 2
    return _warp(img, _inverse_map(-angle, 1, (0, 0), (x, y), moved), size, interpolation, fill)


def _rotated_size(width: int, height: int, degrees: float) -> tuple[int, int]:
    """The width and height that hold the corners of a rotated picture."""
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))

    def side(along: int, across: int) -> int:
        half = round((cos * along + sin * across) / 2, 4)
        return math.ceil(along / 2 + half) - math.floor(along / 2 - half)

    return side(width, height), side(height, width)


def _inverse_map(degrees: float, scale: float, shears: Pair, old: Pair, new: Pair) -> list[float]:
    """Where each pixel comes from, when a picture is sheared, rotated and scaled about the point
    `old`, which then moves to `new`.

    The result (a, b, c, d, e, f) takes (x, y) to (a x + b y + c, d x + e y + f). It is written out,
    since NumPy takes longer over a 2x2 matrix than Pillow does over a small picture.
    """
    cos, sin = math.cos(math.radians(degrees)) / scale, math.sin(math.radians(degrees)) / scale
    shear_x, shear_y = math.tan(math.radians(shears[0])), math.tan(math.radians(shears[1]))
    # Undo the rotation and the scaling, then the shear along y, and then that along x.
    d, e = shear_y * cos - sin, shear_y * sin + cos
    a, b = cos + shear_x * d, sin + shear_x * e
    (old_x, old_y), (new_x, new_y) = map(float, old), map(float, new)
    return [a, b, old_x - (a * new_x + b * new_y), d, e, old_y - (d * new_x + e * new_y)]


def _warp(
    img: Picture, inverse: list[float], size: tuple[int, int], interpolation: Any, fill: Any
) -> Picture:
    """Warp a picture by an `_inverse_map`. `size` is the result's (width, height)."""
    if isinstance(img, Image.Image):
        settings = inverse, pillow_resampling(interpolation)
        return img.transform(
            size, Image.Transform.AFFINE, *settings, fillcolor=pillow_fill(img, fill)
        )
    # The centre of each output pixel, and the point of the input that it comes from.
    x, y = np.arange(size[0]) + 0.5, np.arange(size[1])[:, None] + 0.5
    columns, rows = (a * x + (b * y + c) for a, b, c in (inverse[:3], inverse[3:]))
    if (mode := InterpolationMode(interpolation)) is NEAREST:
        return _nearest(img, rows, columns, 0 if fill is None else fill)
    sources = np.stack([columns, rows], -1) / (img.size(-1), img.size(-2)) * 2 - 1

    def sample(batch: Tensor) -> Tensor:
        grid = tensor(sources, dtype=batch.dtype).expand(len(batch), -1, -1, -1)
        result = F.grid_sample(batch, grid, mode.value)
        if fill is None:
            return result
        inside = F.grid_sample(batch.new_ones(batch[:, :1].shape), grid, mode.value)
        return result * inside + (1 - inside) * batch.new_tensor(fill).reshape(-1, 1, 1)

    return apply_to_float_batch(sample, img)


def _nearest(img: Tensor, rows: Array, columns: Array, fill: Any) -> Tensor:
    """The nearest pixel to each point, in one lookup: a shortcut for the default interpolation."""
    height, width = img.shape[-2:]
    rows, columns = (np.rint(at - 0.5).astype(np.int64) for at in (rows, columns))
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    picked = img.flatten(-2)[..., (rows * width + columns) * inside]
    filling = img.new_tensor(fill)
    return picked.where(inside, filling.reshape(-1, 1, 1) if filling.numel() > 1 else filling)


class RandomRotation(Module):
    """Rotates a picture by a random angle, from a (min, max) or within `degrees` of zero.

    It turns anticlockwise about its middle, or about the (x, y) `center`. With `expand`, it grows
    so as to keep its corners. Uncovered pixels get `fill`, and `interpolation` is an
    InterpolationMode.
    """

    _repr_attributes = ("degrees", "interpolation", "expand")

    def __init__(
        self,
        degrees: float | Sequence[float],
        interpolation: Any = NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Any = 0,
    ) -> None:
        self.degrees = as_range("degrees", degrees)
        self.interpolation = InterpolationMode(interpolation)
        self.expand, self.center, self.fill = expand, center, fill

    @staticmethod
    def get_params(degrees: Sequence[float]) -> float:
        """A random angle in the range `degrees`."""
        return random_uniform(*degrees)

    def forward(self, img: Picture) -> Picture:
        angle = self.get_params(self.degrees)
        return rotate(img, angle, self.interpolation, self.expand, self.center, self.fill)


class RandomAffine(Module):
    """Rotates, shifts, scales and shears a picture by random amounts.

    Args:
        degrees: The (min, max) of the angle, or a bound on either side of zero.
        translate: The largest shifts, as fractions of the width and of the height.
        scale: The (min, max) of the factor on the size.
        shear: Like `degrees`, for a shear along x. Four numbers are the ranges along x and y.
        interpolation: An InterpolationMode.
        fill: The value of uncovered pixels.
        center: The (x, y) that stays in place before the shift. By default it is the middle.
    """

    _repr_attributes = ("degrees", "translate", "scale", "shear")

    def __init__(
        self,
        degrees: float | Sequence[float],
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: float | Sequence[float] | None = None,
        interpolation: Any = NEAREST,
        fill: Any = 0,
        center: Sequence[float] | None = None,
    ) -> None:
        self.degrees, self.translate, self.scale = as_range("degrees", degrees), translate, scale
        is_bound = shear is not None and not isinstance(shear, Sequence)
        self.shear = as_range("shear", shear) if is_bound else shear
        self.interpolation, self.fill, self.center = InterpolationMode(interpolation), fill, center

    def forward(self, img: Picture) -> Picture:
        angle, shift, shear = random_uniform(*self.degrees), [0, 0], [0.0, 0.0]
        if self.translate is not None:
            _, height, width = get_dimensions(img)
            longest = self.translate[0] * width, self.translate[1] * height
            shift = [round(random_uniform(-most, most)) for most in longest]
        scale = 1.0 if self.scale is None else random_uniform(*self.scale)
        bounds: Any = self.shear or []
        for axis, (low, high) in enumerate(zip(bounds[::2], bounds[1::2], strict=True)):
            shear[axis] = random_uniform(low, high)
        return affine(img, angle, shift, scale, shear, self.interpolation, self.fill, self.center)
