"""Resizing and warping pictures and signals, by interpolation between their pixels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..api import Operand, ShapeError, Tensor, adopt, as_operand, stack
from ..api.creation import linspace
from ..api.functions import meshgrid
from ..core.extension import array_of
from ..ops.primitives import Array
from .convolution import Ints, per_dimension
from .module import Module

_RANKS = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}
_MODES = ("nearest", "nearest-exact", "area", *_RANKS)


def interpolate(
    input: Operand,
    size: Ints | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the dimensions after (batch, channels), to `size` or by `scale_factor`.

    `mode` is "nearest", "nearest-exact" or "area" for any number of such dimensions, "linear" for
    one, "bilinear" or "bicubic" for two, and "trilinear" for three. With `align_corners`, the
    centres of the corner pixels stay in place, and otherwise the outer edges do. `antialias` blurs
    a picture as it shrinks. With `recompute_scale_factor`, the scale comes from the rounded output
    size.

    >>> F.interpolate(minigrad.tensor([[[1.0, 2.0]]]), scale_factor=2)
    tensor([[[1., 1., 2., 2.]]])
    >>> F.interpolate(minigrad.zeros(32, 3, 28, 28), size=(64, 48), mode="bilinear").shape
    (32, 3, 64, 48)
    """
    x = as_operand(input)
    rank = x.ndim - 2
    if mode not in _MODES:
        raise ValueError(f"mode is one of {', '.join(_MODES)}, not {mode!r}")
    if rank < 1 or rank != _RANKS.get(mode, rank):
        raise ShapeError(
            f"mode {mode!r} takes (batch, channels) and {_RANKS.get(mode, '1 to 3')} more "
            f"dimensions, not shape {x.shape}"
        )
    if mode not in _RANKS and (align_corners is not None or antialias):
        raise ValueError(f"align_corners and antialias have no meaning in mode {mode!r}")
    sizes, factors = _new_sizes(x.shape[2:], size, scale_factor)
    for axis, (old, new, factor) in enumerate(zip(x.shape[2:], sizes, factors), 2):
        step = 1 / factor if factor and not recompute_scale_factor else old / new
        if align_corners:
            step = (old - 1) / (new - 1) if new > 1 else 0
        if mode == "nearest" and new % old == 0 and step == old / new:
            repeated = [*x.shape[: axis + 1], new // old, *x.shape[axis + 1 :]]
            # Repeating each pixel is quicker than indexing, and so is its gradient.
            x = x.unsqueeze(axis + 1).expand(repeated).flatten(axis, axis + 1)
        else:
            x = _resample(x, axis, *_taps(old, new, step, mode, bool(align_corners), antialias))
    return x.clone()


def _new_sizes(old: Sequence[int], size: Any, factor: Any) -> tuple[Sequence[int], Sequence[Any]]:
    """The output size of each dimension, and its scale factor if one was given."""
    if (size is None) == (factor is None):
        raise ValueError("interpolate takes either size or scale_factor")
    factors = list(factor) if isinstance(factor, list | tuple) else [factor] * len(old)
    if size is None:
        size = [math.floor(length * by) for length, by in zip(old, factors, strict=True)]
    return per_dimension("size", size, len(old)), factors


@lru_cache(maxsize=64)
def _taps(
    old: int, new: int, step: float, mode: str, corners: bool, antialias: bool
) -> tuple[Array, Array | None]:
    """The filter taps for resizing one dimension from `old` pixels to `new`.

    These are the indices of the input pixels that make up each output pixel, and their weights,
    both of shape (new, taps). The nearest modes have one index a pixel and no weights. `step` is
    the distance between output pixels, in input pixels.
    """
    outputs = np.arange(new)[:, None]
    if mode.startswith("nearest"):
        offset = 0.5 if mode == "nearest-exact" else 0
        # In float32, so that it rounds as PyTorch does.
        sources = (outputs + offset).astype(np.float32) * np.float32(step)
        return np.minimum(sources[:, 0].astype(np.int64), old - 1), None
    if mode == "area":
        start = outputs * old // new
        end = ((outputs + 1) * old + new - 1) // new  # Rounded up.
        indices = start + np.arange((end - start).max())
        return np.minimum(indices, end - 1), (indices < end) / (end - start)
    centres = outputs * step if corners and not antialias else (outputs + 0.5) * step - 0.5
    width = max(step, 1) if antialias else 1  # A wider kernel blurs away what would alias.
    radius = math.ceil(width * (2 if mode == "bicubic" else 1))
    indices = np.floor(centres).astype(np.int64) + np.arange(1 - radius, 1 + radius)
    distances = np.abs(indices - centres) / width
    if mode == "bicubic":
        weights = _cubic(distances, -0.5 if antialias else -0.75)
    else:
        weights = 1 - distances.clip(0, 1)
    if antialias:
        weights *= (indices >= 0) & (indices < old)
    return indices.clip(0, old - 1), weights / weights.sum(1, keepdims=True)


def _cubic(distance: Array, a: float) -> Array:
    """The cubic convolution kernel of Keys (1981), whose slope at a distance of 1 is `a`."""
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.select([distance < 1, distance < 2], [near, far])


def _resample(x: Tensor, axis: int, indices: Array, weights: Array | None) -> Tensor:
    """Apply the result of `_taps` along one axis."""
    picked = x.movedim(axis, 0)[indices]  # Indexing the first axis has the quickest gradient.
    if weights is not None:
        if not x.is_floating_point():
            raise TypeError(f"only floats can be interpolated, not {x.dtype}: use float()")
        picked = (picked * weights.astype(x.dtype)[..., *[None] * (x.ndim - 1)]).sum(1)
    return picked.movedim(0, axis)


class Upsample(Module):
    """Resizes the dimensions after (batch, channels), to `size` or by `scale_factor`.

    It has nothing to learn. See `F.interpolate` for the other arguments.

    >>> nn.Upsample(scale_factor=2)(minigrad.zeros(32, 8, 14, 14)).shape
    (32, 8, 28, 28)
    """

    def __init__(
        self,
        size: Ints | None = None,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        self.size, self.mode = size, mode
        self.scale_factor = float(scale_factor) if isinstance(scale_factor, int) else scale_factor
        self.align_corners, self.recompute_scale_factor = align_corners, recompute_scale_factor
        self._repr_attributes = ("size" if scale_factor is None else "scale_factor", "mode")

    def forward(self, input: Operand) -> Tensor:
        settings = self.mode, self.align_corners, self.recompute_scale_factor
        return interpolate(input, self.size, self.scale_factor, *settings)


class UpsamplingNearest2d(Upsample):
    """Resizes (batch, channels, height, width) by taking the nearest pixel.

    Give either the new `size` or a `scale_factor`.
    """

    def __init__(self, size: Ints | None = None, scale_factor: Any = None) -> None:
        super().__init__(size, scale_factor)


class UpsamplingBilinear2d(Upsample):
    """Resizes (batch, channels, height, width) bilinearly, with `align_corners=True`.

    Give either the new `size` or a `scale_factor`.
    """

    def __init__(self, size: Ints | None = None, scale_factor: Any = None) -> None:
        super().__init__(size, scale_factor, "bilinear", align_corners=True)


def pixel_shuffle(input: Operand, upscale_factor: int) -> Tensor:
    """Trade channels for resolution: (..., C * r * r, H, W) becomes (..., C, H * r, W * r).

    `r` is `upscale_factor`. Each group of r * r channels fills an r x r square of pixels.
    """
    x, n = as_operand(input), upscale_factor
    if x.ndim < 3 or n < 1 or x.shape[-3] % n**2:
        raise ShapeError(f"pixel_shuffle needs channels in multiples of {n**2}, not {x.shape}")
    squares = x.unflatten(-3, (-1, n, n)).movedim((-4, -3), (-3, -1))
    return squares.flatten(-4, -3).flatten(-2).clone()


def pixel_unshuffle(input: Operand, downscale_factor: int) -> Tensor:
    """The inverse of `pixel_shuffle`: (..., C, H * r, W * r) becomes (..., C * r * r, H, W).

    `r` is `downscale_factor`. Each r x r square of pixels becomes r * r channels.
    """
    x, n = as_operand(input), downscale_factor
    if x.ndim < 3 or n < 1 or x.shape[-2] % n or x.shape[-1] % n:
        raise ShapeError(f"pixel_unshuffle needs sides in multiples of {n}, not {x.shape}")
    squares = x.unflatten(-1, (-1, n)).unflatten(-3, (-1, n)).movedim((-3, -1), (-4, -3))
    return squares.flatten(-5, -3).clone()


class PixelShuffle(Module):
    """Turns (..., C * r * r, H, W) into (..., C, H * r, W * r), where `r` is `upscale_factor`."""

    _repr_attributes = ("upscale_factor",)

    def __init__(self, upscale_factor: int) -> None:
        self.upscale_factor = upscale_factor

    def forward(self, input: Operand) -> Tensor:
        return pixel_shuffle(input, self.upscale_factor)


class PixelUnshuffle(Module):
    """Turns (..., C, H * r, W * r) into (..., C * r * r, H, W), where `r` is `downscale_factor`."""

    _repr_attributes = ("downscale_factor",)

    def __init__(self, downscale_factor: int) -> None:
        self.downscale_factor = downscale_factor

    def forward(self, input: Operand) -> Tensor:
        return pixel_unshuffle(input, self.downscale_factor)


def affine_grid(theta: Operand, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The grid with which `grid_sample` applies an affine map to each picture of a batch.

    `theta` is (batch, 2, 3), and maps the (x, y, 1) of an output pixel to the (x, y) that it is
    read from. `size` is the output's (batch, channels, height, width). The result is (batch,
    height, width, 2).

    Pass the same `align_corners` here as to `grid_sample`.
    """
    matrices = as_operand(theta)
    if len(size) != 4 or matrices.shape != (size[0], 2, 3):
        raise ShapeError(
            f"affine_grid takes (batch, 2, 3) and a size of (batch, channels, height, width), "
            f"not {matrices.shape} and {tuple(size)}"
        )
    ends = [1 if align_corners and length > 1 else 1 - 1 / length for length in size[2:]]
    y, x = meshgrid([linspace(-e, e, n, dtype=matrices.dtype) for e, n in zip(ends, size[2:])])
    return stack([x, y, x.new_ones(x.shape)], -1) @ matrices.mT[:, None]


def grid_sample(
    input: Operand,
    grid: Operand,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """Sample each picture at the (x, y) points of its grid, with a gradient for both.

    `input` is (batch, channels, height, width), `grid` is (batch, rows, columns, 2), and the result
    is (batch, channels, rows, columns). Coordinates run from -1 to 1 between a picture's outer
    edges or, with `align_corners`, between the centres of its corner pixels. `mode` is "bilinear"
    or "nearest". `padding_mode` says what lies outside: "zeros", "border" or "reflection".
    """
    pictures, points = as_operand(input), as_operand(grid)
    if not pictures.ndim == points.ndim == 4 or len(points) != len(pictures) or points.size(3) != 2:
        raise ShapeError(
            f"grid_sample takes (batch, channels, height, width) and (batch, rows, columns, 2), "
            f"not {pictures.shape} and {points.shape}"
        )
    if mode not in ("bilinear", "nearest") or padding_mode not in ("zeros", "border", "reflection"):
        raise ValueError(
            f"grid_sample has the modes bilinear and nearest, and pads with zeros, border or "
            f"reflection, so not {mode!r} with {padding_mode!r}"
        )
    count, _, height, width = pictures.shape
    sizes = np.array([width, height], np.result_type(points.dtype, np.float16)).reshape(2, 1, 1, 1)
    points = _in_pixels(points.movedim(-1, 0).clone(), sizes, padding_mode, bool(align_corners))
    (columns, rows), weights = _neighbours(points, sizes, mode)
    # Number the pixels of the whole batch in one sequence, so that one lookup finds all corners.
    first_rows = np.arange(count)[:, None, None] * height
    corners = (rows[:, None] + first_rows) * width + columns
    pixels = pictures.movedim(1, -1).flatten(0, 2)[adopt(corners)]
    weighted = pixels * (weights[1, :, None, ..., None] * weights[0, ..., None])
    return weighted.sum((0, 1)).movedim(-1, 1).clone()


def _in_pixels(points: Tensor, sizes: Array, padding_mode: str, corners: bool) -> Tensor:
    """Convert coordinates from -1..1 to pixels, and apply the padding mode.

    `points[0]` holds every x and `points[1]` every y. `sizes` holds the width and the height.
    """
    first, spans = (0, sizes - 1) if corners else (-0.5, sizes)
    offset = (points + 1) * adopt(spans / 2)
    if padding_mode == "reflection":
        offset = spans - (offset % np.maximum(2 * spans, 1) - spans).abs()
    return offset + first if padding_mode == "zeros" else (offset + first).clamp(0, sizes - 1)


def _neighbours(points: Tensor, sizes: Array, mode: str) -> tuple[Array, Tensor]:
    """The index of the pixel on either side of each x and y, along a new axis 1, and its weight.

    Pixels outside the picture have the weight 0. The mode "nearest" has one pixel in place of two.
    """
    points, sizes = points[:, None], sizes[:, None]
    sides = np.array([0, 1], sizes.dtype).reshape(2, 1, 1, 1)
    around = np.rint(array_of(points)) if mode == "nearest" else np.floor(array_of(points)) + sides
    inside = (around >= 0) & (around < sizes)
    indices = np.where(around > 0, np.minimum(around, sizes - 1), 0).astype(np.int64)
    if mode == "nearest":
        return indices, adopt(inside)
    # A pixel's weight is the point's distance from the pixel on the other side.
    return indices, (points - adopt(around[:, ::-1])) * adopt(inside * (2 * sides - 1))
