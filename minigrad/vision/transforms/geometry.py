"""Resizing, padding, cropping and flipping."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from enum import Enum
from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from ...api import Operand, Tensor
from ...api.random_tensors import randn
from ...nn import Module
from ...nn import functional as F
from ...nn.convolution import Ints, per_dimension
from .conversion import Picture, get_dimensions, max_value
from .randomness import RandomTransform, random_box_sizes, random_index


class InterpolationMode(Enum):
    """How a transform computes values between pixels. The last three need a Pillow image."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"

    @classmethod
    def _missing_(cls, value: Any) -> InterpolationMode | None:
        """Accept Pillow's integer constants too, which older programs pass."""
        return cls[Image.Resampling(value).name] if isinstance(value, int) else None


NEAREST, BILINEAR = InterpolationMode.NEAREST, InterpolationMode.BILINEAR


@cache
def pillow_resampling(interpolation: Any) -> Image.Resampling:
    """Pillow's constant for an interpolation mode."""
    return Image.Resampling[InterpolationMode(interpolation).name.removesuffix("_EXACT")]


def pillow_fill(picture: Image.Image, fill: Any) -> Any:
    """A fill colour in the form that Pillow wants. A single number stands for every channel."""
    count = len(picture.getbands())
    plain = fill is None or type(fill) is int
    values = [fill or 0] * count if plain else np.broadcast_to(fill, count)
    return float(values[0]) if picture.mode == "F" else tuple(map(int, values))


def apply_to_float_batch(function: Callable[[Tensor], Tensor], img: Tensor) -> Tensor:
    """Apply a function of (batch, channels, height, width) floats to any picture tensor.

    The result gets back the picture's dtype, by rounding, and its leading dimensions.
    """
    batch = img.reshape(-1, *get_dimensions(img))
    if img.is_floating_point():
        result = function(batch)
    else:
        result = function(batch.float()).round().clamp(max=max_value(img.dtype))
        result = (result.clamp(min=0) if img.dtype.kind == "u" else result).to(img.dtype)
    return result.reshape(*img.shape[:-2], *result.shape[-2:])


def resize(
    img: Picture,
    size: Ints,
    interpolation: Any = BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Picture:
    """Resize to (height, width) or, if `size` is one number, so that the shorter side has it.

    The aspect ratio then stays, and `max_size` limits the longer side. `interpolation` is an
    InterpolationMode. `antialias` blurs a tensor as it shrinks, which Pillow always does.
    """
    _, *sides = get_dimensions(img)
    height, width = per_dimension("size", size, 2)
    if np.size(size) == 1:
        short, long = height, int(height * max(sides) / min(sides))
        if max_size is not None and long > max_size:
            short, long = int(max_size * short / long), max_size
        height, width = (long, short) if sides[1] <= sides[0] else (short, long)
    elif max_size is not None:
        raise ValueError("max_size needs a size that gives the shorter side alone")
    if [height, width] == sides:
        return img
    if isinstance(img, Image.Image):
        return img.resize((width, height), pillow_resampling(interpolation))
    mode = InterpolationMode(interpolation).value
    smooth = bool(antialias) and not mode.startswith("nearest")
    return apply_to_float_batch(
        lambda x: F.interpolate(x, (height, width), mode=mode, antialias=smooth), img
    )


def pad(img: Picture, padding: Ints, fill: Any = 0, padding_mode: str = "constant") -> Picture:
    """Add a border. `padding` is one size, (horizontal, vertical), or (left, top, right, bottom).

    `padding_mode` is "constant", for the value `fill`, "edge", "reflect", which mirrors without
    repeating the edge, or "symmetric", which repeats it.
    """
    _, height, width = get_dimensions(img)
    sizes = np.ravel(padding).tolist()
    if len(sizes) not in (1, 2, 4):
        raise ValueError(f"padding is 1, 2 or 4 sizes, not {padding}")
    if padding_mode not in ("constant", "edge", "reflect", "symmetric"):
        raise ValueError(f"padding_mode is constant, edge, reflect or symmetric: {padding_mode!r}")
    left, top, right, bottom = sizes * (4 // len(sizes))
    if padding_mode == "constant" and isinstance(img, Image.Image):
        return ImageOps.expand(img, (left, top, right, bottom), pillow_fill(img, fill))
    if padding_mode == "constant":
        return F.pad(img, (left, right, top, bottom), value=fill)
    rows = _padded_indices(height, top, bottom, padding_mode)[:, None]
    columns = _padded_indices(width, left, right, padding_mode)
    if isinstance(img, Tensor):
        return img[..., rows, columns].contiguous()
    result = img.crop((0, 0, len(columns), len(rows)))  # This keeps the mode and any palette.
    result.frombytes(Image.fromarray(np.asarray(img)[rows, columns]).tobytes())
    return result


def _padded_indices(size: int, before: int, after: int, mode: Any) -> Any:
    """For each pixel along a padded axis, the one that it copies. Negative padding crops."""
    kept = np.arange(max(-before, 0), size + min(after, 0))
    return np.pad(kept, (max(before, 0), max(after, 0)), mode)


def crop(img: Picture, top: int, left: int, height: int, width: int) -> Picture:
    """Cut out a box of `height` and `width`, whose corner is at row `top` and column `left`.

    What lies outside the picture is 0.
    """
    _, rows, columns = get_dimensions(img)
    if isinstance(img, Image.Image):
        return img.crop((left, top, left + width, top + height))
    overhang = [max(n, 0) for n in (-left, left + width - columns, -top, top + height - rows)]
    padded = F.pad(img, overhang) if any(overhang) else img
    return padded.narrow(-2, max(top, 0), height).narrow(-1, max(left, 0), width)


def center_crop(img: Picture, output_size: Ints) -> Picture:
    """Cut `output_size` out of the middle. A picture that is too small is padded with 0."""
    sizes = output_size if isinstance(output_size, Sequence) else [int(output_size)]
    per_dimension("size", [int(size) for size in sizes], 2)  # This checks how many there are.
    _, rows, columns = get_dimensions(img)
    (top, height), (left, width) = _middle(rows, sizes[0]), _middle(columns, sizes[-1])
    return crop(img, top, left, height, width)


def _middle(side: int, size: float) -> tuple[int, int]:
    """The start and the length of the middle `size` of a side, rounded as in torchvision."""
    margin = (side - size) / 2
    start = round(margin) if margin > 0 else math.ceil(margin)
    return start, round(start + size) - start


def resized_crop(
    img: Picture,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Ints,
    interpolation: Any = BILINEAR,
    antialias: bool | None = True,
) -> Picture:
    """Cut out a box, and resize it to `size`. See `crop` and `resize` for the arguments."""
    return resize(crop(img, top, left, height, width), size, interpolation, antialias=antialias)


def hflip(img: Picture) -> Picture:
    """Mirror a picture from left to right."""
    return ImageOps.mirror(img) if isinstance(img, Image.Image) else img.flip(-1)


def vflip(img: Picture) -> Picture:
    """Mirror a picture from top to bottom."""
    return ImageOps.flip(img) if isinstance(img, Image.Image) else img.flip(-2)


class Resize(Module):
    """Resizes a picture to (height, width) or, if `size` is one number, its shorter side to that.

    The aspect ratio then stays, and `max_size` limits the longer side. `interpolation` is an
    InterpolationMode. `antialias` blurs a tensor as it shrinks, which Pillow always does.

    >>> from minigrad.vision import transforms
    >>> picture = minigrad.zeros(3, 100, 200)
    >>> transforms.Resize((28, 28))(picture).shape, transforms.Resize(28)(picture).shape
    ((3, 28, 28), (3, 28, 56))
    """

    _repr_attributes = ("size", "interpolation")

    def __init__(
        self,
        size: Ints,
        interpolation: Any = BILINEAR,
        max_size: int | None = None,
        antialias: bool | None = True,
    ) -> None:
        self.size, self.interpolation = size, InterpolationMode(interpolation)
        self.max_size, self.antialias = max_size, antialias

    def forward(self, img: Picture) -> Picture:
        return resize(img, self.size, self.interpolation, self.max_size, self.antialias)


class Pad(Module):
    """Adds a border. `padding` is one size, (horizontal, vertical), or (left, top, right, bottom).

    `padding_mode` is "constant", for the value `fill`, "edge", "reflect", which mirrors without
    repeating the edge, or "symmetric", which repeats it.
    """

    _repr_attributes = ("padding", "fill", "padding_mode")

    def __init__(self, padding: Ints, fill: Any = 0, padding_mode: str = "constant") -> None:
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode

    def forward(self, img: Picture) -> Picture:
        return pad(img, self.padding, self.fill, self.padding_mode)


class CenterCrop(Module):
    """Cuts a box of `size`, one number or (height, width), out of the middle of a picture.

    A picture that is too small is padded with 0.
    """

    _repr_attributes = ("size",)

    def __init__(self, size: Ints) -> None:
        self.size = per_dimension("size", size, 2)

    def forward(self, img: Picture) -> Picture:
        return center_crop(img, self.size)


class RandomCrop(Module):
    """Cuts a box of `size`, one number or (height, width), out of a picture at a random position.

    The picture first gets any `padding` and, with `pad_if_needed`, as much more as the box needs to
    fit. See `Pad` for `fill` and `padding_mode`.
    """

    _repr_attributes = ("size", "padding")

    def __init__(
        self,
        size: Ints,
        padding: Ints | None = None,
        pad_if_needed: bool = False,
        fill: Any = 0,
        padding_mode: str = "constant",
    ) -> None:
        self.size, self.padding = per_dimension("size", size, 2), padding
        self.pad_if_needed, self.fill, self.padding_mode = pad_if_needed, fill, padding_mode

    @staticmethod
    def get_params(img: Picture, output_size: Sequence[int]) -> tuple[int, int, int, int]:
        """The top, left, height and width of a random crop."""
        (_, rows, columns), (height, width) = get_dimensions(img), output_size
        if rows < height or columns < width:
            raise ValueError(f"a {rows}x{columns} picture is too small to crop to {height}x{width}")
        if (rows, columns) == (height, width):
            return 0, 0, height, width
        return random_index(rows - height), random_index(columns - width), height, width

    def forward(self, img: Picture) -> Picture:
        if self.padding is not None:
            img = pad(img, self.padding, self.fill, self.padding_mode)
        if self.pad_if_needed:
            lacking = np.subtract(self.size, get_dimensions(img)[1:]).clip(0)
            img = pad(img, lacking[::-1].tolist(), self.fill, self.padding_mode)
        return crop(img, *self.get_params(img, self.size))


class RandomResizedCrop(Module):
    """Cuts out a random box, and resizes it to `size`.

    The box covers a fraction of the picture in the range `scale`, and its width over its height is
    in the range `ratio`.

    See `Resize` for `interpolation` and `antialias`.
    """

    _repr_attributes = ("size", "scale", "ratio")

    def __init__(
        self,
        size: Ints,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Any = BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        self.size, self.scale, self.ratio = per_dimension("size", size, 2), scale, ratio
        self.interpolation, self.antialias = InterpolationMode(interpolation), antialias

    @staticmethod
    def get_params(
        img: Picture, scale: Sequence[float], ratio: Sequence[float]
    ) -> tuple[int, int, int, int]:
        """The top, left, height and width of a random box or, if ten do not fit, a central one."""
        _, rows, columns = get_dimensions(img)
        for width, height in random_box_sizes(rows * columns, scale, ratio):
            if 0 < width <= columns and 0 < height <= rows:
                return random_index(rows - height), random_index(columns - width), height, width
        height = min(rows, round(columns / min(ratio)))
        width = min(columns, round(rows * max(ratio)))
        return (rows - height) // 2, (columns - width) // 2, height, width

    def forward(self, img: Picture) -> Picture:
        box = self.get_params(img, self.scale, self.ratio)
        return resized_crop(img, *box, self.size, self.interpolation, self.antialias)


class RandomHorizontalFlip(RandomTransform):
    """With probability `p`, mirrors a picture from left to right."""

    transform = staticmethod(hflip)


class RandomVerticalFlip(RandomTransform):
    """With probability `p`, mirrors a picture from top to bottom."""

    transform = staticmethod(vflip)


class RandomErasing(RandomTransform):
    """With probability `p`, fills a random box of a tensor with `value`.

    That is a number, one for each channel, or "random" for normal noise. The box covers a fraction
    of the picture in the range `scale`, and its height over its width is in the range `ratio`.

    With `inplace`, the result is written into the input.
    """

    _repr_attributes = ("p", "scale", "ratio", "value")

    def __init__(
        self,
        p: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: Operand | Sequence[float] | str = 0,
        inplace: bool = False,
    ) -> None:
        super().__init__(p)
        self.scale, self.ratio, self.inplace = scale, ratio, inplace
        self.value: Any = value

    def transform(self, img: Picture) -> Picture:
        if not isinstance(img, Tensor):
            raise TypeError("RandomErasing takes a tensor, so put ToTensor before it")
        channels, rows, columns = get_dimensions(img)
        for height, width in random_box_sizes(rows * columns, self.scale, self.ratio):
            if height < rows and width < columns:
                if self.value == "random":
                    value: Any = randn(channels, height, width)
                else:
                    value = np.reshape(self.value, (-1, 1, 1))
                top, left = random_index(rows - height), random_index(columns - width)
                img = img if self.inplace else img.clone()
                crop(img, top, left, height, width).copy_(value)
                break
        return img
