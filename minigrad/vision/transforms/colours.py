"""Changes of colour and sharpness."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from ...api import Tensor, cat
from ...api.random_tensors import randperm
from ...nn import Module
from ...nn import functional as F
from ...nn.convolution import Ints, per_dimension
from .conversion import (
    Picture,
    convert_image_dtype,
    get_dimensions,
    max_value,
    pil_to_tensor,
    to_pil_image,
)
from .geometry import apply_to_float_batch
from .randomness import RandomTransform, as_range, random_uniform


def rgb_to_grayscale(img: Picture, num_output_channels: int = 1) -> Picture:
    """The picture's luminance, in `num_output_channels` equal channels: 1 or 3."""
    if num_output_channels not in (1, 3):
        raise ValueError(f"a grey picture has 1 or 3 channels, not {num_output_channels}")
    if isinstance(img, Image.Image):
        return img.convert("L").convert("L" if num_output_channels == 1 else "RGB")
    if get_dimensions(img)[0] != 1:
        red, green, blue = img.split(1, -3)
        img = (0.2989 * red + 0.587 * green + 0.114 * blue).to(img.dtype)
    return cat([img] * num_output_channels, -3)


def invert(img: Picture) -> Picture:
    """The negative of the picture: white becomes black."""
    get_dimensions(img)  # This raises for anything but a picture.
    return ImageOps.invert(img) if isinstance(img, Image.Image) else max_value(img.dtype) - img


def _blend(base: Any, img: Tensor, factor: float) -> Tensor:
    """`factor * img + (1 - factor) * base`, clamped to the range of the picture's dtype."""
    mixed: Tensor = float(factor) * img + (1.0 - factor) * base
    return mixed.clamp(0, max_value(img.dtype)).to(img.dtype)


def adjust_brightness(img: Picture, brightness_factor: float) -> Picture:
    """Scale the brightness: a `brightness_factor` of 0 gives black, and 1 changes nothing."""
    if isinstance(img, Image.Image):
        return ImageEnhance.Brightness(img).enhance(brightness_factor)
    return _blend(0, img, brightness_factor)


def adjust_contrast(img: Picture, contrast_factor: float) -> Picture:
    """Scale the contrast: a `contrast_factor` of 0 gives a uniform grey, and 1 changes nothing."""
    if isinstance(img, Image.Image):
        return ImageEnhance.Contrast(img).enhance(contrast_factor)
    return _blend(rgb_to_grayscale(img).mean((-3, -2, -1), True), img, contrast_factor)


def adjust_saturation(img: Picture, saturation_factor: float) -> Picture:
    """Scale the saturation: a `saturation_factor` of 0 gives grey, and 1 changes nothing."""
    if isinstance(img, Image.Image):
        return ImageEnhance.Color(img).enhance(saturation_factor)
    grey = get_dimensions(img)[0] == 1
    return img if grey else _blend(rgb_to_grayscale(img), img, saturation_factor)


def adjust_hue(img: Picture, hue_factor: float) -> Picture:
    """Shift each hue round the colour wheel, by `hue_factor` turns, from -0.5 to 0.5."""
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"hue_factor must be from -0.5 to 0.5, not {hue_factor}")
    if get_dimensions(img)[0] == 1:
        return img
    if isinstance(img, Image.Image):
        hue, *rest = img.convert("HSV").split()
        shifted = hue.point(lambda value: (value + int(hue_factor * 255)) % 256)
        return Image.merge("HSV", [shifted, *rest]).convert(img.mode)
    x = img if img.is_floating_point() else convert_image_dtype(img)
    red, green, blue = x.split(1, -3)
    high = x.amax(-3, True)
    chroma = high - x.amin(-3, True)
    # From RGB to the hue of HSV, in sixths of a turn, and after the shift back to RGB.
    others = (blue - red + 2 * chroma).where(green == high, red - green + 4 * chroma)
    sixths = (green - blue).where(red == high, others) / chroma.where(chroma > 0, 1)
    wheel = (sixths + 6 * hue_factor + x.new_tensor([5, 3, 1])[:, None, None]) % 6
    return convert_image_dtype(high - chroma * wheel.minimum(4 - wheel).clamp(0, 1), img.dtype)


def gaussian_blur(img: Picture, kernel_size: Ints, sigma: Any = None) -> Picture:
    """Blur with a Gaussian kernel, reflecting the picture at its edges.

    `kernel_size`, which is odd, and the standard deviation `sigma` are each one number, or
    (horizontal, vertical). By default, `sigma` is `0.15 * kernel_size + 0.35`.
    """
    if isinstance(img, Image.Image):
        return to_pil_image(gaussian_blur(pil_to_tensor(img), kernel_size, sigma), img.mode)
    sizes = np.array(per_dimension("kernel_size", kernel_size, 2))
    sigmas = np.resize(sizes * 0.15 + 0.35 if sigma is None else sigma, 2)
    if not (sizes % 2).all() or sigmas.min() <= 0:
        raise ValueError(f"a blur needs odd sizes and a sigma above 0, not {kernel_size}, {sigma}")
    across, down = (
        np.exp(-0.5 * ((np.arange(n) - n // 2) / s) ** 2) for n, s in zip(sizes, sigmas)
    )
    kernel = np.outer(down / down.sum(), across / across.sum())

    def blur(batch: Tensor) -> Tensor:
        planes = F.pad(batch.flatten(0, 1)[:, None], (sizes // 2).repeat(2).tolist(), "reflect")
        return F.conv2d(planes, batch.new_tensor(kernel)[None, None])

    return apply_to_float_batch(blur, img)


class Grayscale(Module):
    """Converts a picture to grey, in `num_output_channels` equal channels: 1 or 3."""

    _repr_attributes = ("num_output_channels",)

    def __init__(self, num_output_channels: int = 1) -> None:
        self.num_output_channels = num_output_channels

    def forward(self, img: Picture) -> Picture:
        return rgb_to_grayscale(img, self.num_output_channels)


class RandomGrayscale(RandomTransform):
    """With probability `p`, converts a picture to grey. The number of channels stays."""

    def __init__(self, p: float = 0.1) -> None:
        super().__init__(p)

    def transform(self, img: Picture) -> Picture:
        return rgb_to_grayscale(img, get_dimensions(img)[0])


class RandomInvert(RandomTransform):
    """With probability `p`, gives the negative of a picture."""

    transform = staticmethod(invert)


class ColorJitter(Module):
    """Changes brightness, contrast, saturation and hue by random amounts, in a random order.

    Each argument is a (min, max) range, or one number `x`. That means factors from `1 - x` to `1 +
    x` or, for `hue`, shifts from `-x` to `x`. See `functional.adjust_brightness` and its like.
    """

    _repr_attributes = ("brightness", "contrast", "saturation", "hue")

    def __init__(
        self, brightness: Any = 0, contrast: Any = 0, saturation: Any = 0, hue: Any = 0
    ) -> None:
        for name, value in zip(self._repr_attributes, (brightness, contrast, saturation, hue)):
            neutral, lowest = (0, -0.5) if name == "hue" else (1, 0)
            bounds = as_range(name, value, neutral, lowest)
            setattr(self, name, None if bounds == [neutral, neutral] else tuple(bounds))

    def forward(self, img: Picture) -> Picture:
        changes = adjust_brightness, adjust_contrast, adjust_saturation, adjust_hue
        order = randperm(4).tolist()
        ranges = [getattr(self, name) for name in self._repr_attributes]
        factors = [None if bounds is None else random_uniform(*bounds) for bounds in ranges]
        for i in order:
            if factors[i] is not None:
                img = changes[i](img, factors[i])
        return img


class GaussianBlur(Module):
    """Blurs a picture, with a standard deviation that is `sigma` or is drawn from that range.

    `kernel_size` is odd, and is one number or (horizontal, vertical).
    """

    _repr_attributes = ("kernel_size", "sigma")

    def __init__(self, kernel_size: Ints, sigma: float | Sequence[float] = (0.1, 2.0)) -> None:
        self.kernel_size, self.sigma = kernel_size, np.resize(sigma, 2).tolist()

    def forward(self, img: Picture) -> Picture:
        return gaussian_blur(img, self.kernel_size, random_uniform(*self.sigma))
