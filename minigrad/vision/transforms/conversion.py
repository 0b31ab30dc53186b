"""Conversions between Pillow images and tensors, and between ranges of values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from ...api import Operand, ShapeError, Tensor
from ...api.creation import tensor
from ...core import dtypes
from ...nn import Module

Picture: TypeAlias = Any  # A Pillow image, or a tensor of shape (..., channels, height, width).


def get_dimensions(img: Picture) -> list[int]:
    """A picture's [channels, height, width]."""
    if isinstance(img, Image.Image):
        return [len(img.getbands()), img.height, img.width]
    if not isinstance(img, Tensor) or img.ndim < 2:
        raise TypeError(
            f"expected a Pillow picture or a tensor of shape (..., height, width), not "
            f"{getattr(img, 'shape', '')} {type(img).__name__}. ToTensor and ToPILImage convert."
        )
    return [1, *img.shape][-3:]


def pil_to_tensor(pic: Any) -> Tensor:
    """A Pillow image, or an array with channels last, as a (channels, height, width) tensor.

    The values and their dtype stay as they are.
    """
    if not isinstance(pic, Image.Image | np.ndarray):
        raise TypeError(f"expected a Pillow picture or an ndarray, not a {type(pic).__name__}")
    pixels = np.asarray(pic)
    if pixels.ndim not in (2, 3):
        raise ShapeError(f"a picture is (height, width) or has channels last, not {pixels.shape}")
    return tensor(np.atleast_3d(pixels).transpose(2, 0, 1))


def to_tensor(pic: Any) -> Tensor:
    """A Pillow image, or an array with channels last, as a (channels, height, width) tensor.

    uint8 values are divided by 255, to give floats from 0 to 1. Other values stay as they are.
    """
    pixels = pil_to_tensor(pic)
    if isinstance(pic, Image.Image) and pic.mode == "1":
        return pixels.float()
    if pixels.dtype == dtypes.uint16:
        return pixels.int()  # torchvision makes them int16, in which the bright half is negative.
    return pixels / 255 if pixels.dtype == dtypes.uint8 else pixels


def to_pil_image(pic: Any, mode: str | None = None) -> Image.Image:
    """A Pillow image, from a tensor with channels first or an array with channels last.

    Floats from 0 to 1 become bytes, unless `mode` is "F". By default the channels decide the mode.
    """
    pixels = pic.numpy(force=True) if isinstance(pic, Tensor) else np.asarray(pic)
    if isinstance(pic, Tensor) and pic.ndim == 3:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim not in (2, 3) or np.atleast_3d(pixels).shape[2] > 4:
        raise ShapeError(f"expected one picture with 1 to 4 channels, not shape {pic.shape}")
    if pixels.dtype.kind == "f" and mode != "F":
        with np.errstate(invalid="ignore"):
            pixels = (pixels * 255).astype(np.uint8)
    picture = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    if mode in (None, picture.mode):
        return picture
    if Image.getmodebands(mode) != len(picture.getbands()):
        raise ValueError(f"a picture of shape {pic.shape} cannot have the mode {mode!r}")
    return Image.frombytes(mode, picture.size, picture.tobytes())


def max_value(dtype: dtypes.DType) -> int:
    """The value of white: the largest of an integer dtype, and 1 for any other."""
    return int(np.iinfo(dtype).max) if dtype.kind in "iu" else 1


def convert_image_dtype(image: Tensor, dtype: Any = dtypes.float32) -> Tensor:
    """Convert to `dtype` and rescale, so that white stays white: uint8's 255 is a float's 1."""
    old, new = max_value(image.dtype), max_value(dtypes.supported(dtype))
    if new == 1:
        return image.to(dtype) / old
    if old == 1:
        return (image.double() * (new + 1 - 1e-3)).to(dtype)
    return (image.double() * ((new + 1) / (old + 1))).to(dtype)


def normalize(
    tensor: Tensor,
    mean: Operand | Sequence[float],
    std: Operand | Sequence[float],
    inplace: bool = False,
) -> Tensor:
    """`(tensor - mean) / std`, for floats of shape (..., channels, height, width).

    `mean` and `std` each hold one number for each channel, or one for all.

    With `inplace`, the result is written into the input.
    """
    if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
        raise TypeError("Normalize takes a tensor of floats, so put ToTensor before it")
    means, stds = (np.asarray(x, tensor.dtype).reshape(-1, 1, 1) for x in (mean, std))
    if tensor.ndim < 3 or not {len(means), len(stds)} <= {1, tensor.shape[-3]}:
        raise ShapeError(
            f"Normalize has {len(means)} means and {len(stds)} deviations, but needs one of each "
            f"for every channel of (..., channels, height, width), here {tensor.shape}"
        )
    if not stds.all():
        raise ValueError("Normalize cannot divide by a standard deviation of 0")
    return tensor.sub_(means).div_(stds) if inplace else (tensor - means) / stds


class ToTensor(Module):
    """Turns a Pillow image or an array into a (channels, height, width) tensor.

    An array has its channels last. uint8 values are divided by 255, to give floats from 0 to 1.

    >>> from minigrad.vision import transforms
    >>> transforms.ToTensor()(np.array([[0, 51, 255]], np.uint8))
    tensor([[[0.0000, 0.2000, 1.0000]]])
    """

    def forward(self, pic: Any) -> Tensor:
        return to_tensor(pic)


class PILToTensor(Module):
    """Turns a Pillow image into a (channels, height, width) tensor, with its values unchanged."""

    def forward(self, pic: Any) -> Tensor:
        if not isinstance(pic, Image.Image):
            raise TypeError(f"PILToTensor takes a Pillow picture, not a {type(pic).__name__}")
        return pil_to_tensor(pic)


class ToPILImage(Module):
    """Turns a tensor with channels first, or an array with channels last, into a Pillow image.

    Floats from 0 to 1 become bytes, unless Pillow's `mode` is "F". By default the number of
    channels decides the mode.
    """

    def __init__(self, mode: str | None = None) -> None:
        self.mode = mode

    def forward(self, pic: Any) -> Image.Image:
        return to_pil_image(pic, self.mode)


class ConvertImageDtype(Module):
    """Converts a tensor to `dtype`, and rescales it so that white stays white."""

    _repr_attributes = ("dtype",)

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype

    def forward(self, image: Tensor) -> Tensor:
        return convert_image_dtype(image, self.dtype)


class Normalize(Module):
    """Subtracts each channel's `mean` from a float tensor, and divides by its `std`.

    The tensor is (..., channels, height, width), so this comes after ToTensor. Each argument has
    one number for each channel, or one for all. With `inplace`, the result is written into the
    input.

    >>> from minigrad.vision import transforms
    >>> transforms.Normalize(mean=[0.5], std=[0.5])(minigrad.tensor([[[0.0, 0.5, 1.0]]]))
    tensor([[[-1.,  0.,  1.]]])
    """

    _repr_attributes = ("mean", "std")

    def __init__(
        self, mean: Operand | Sequence[float], std: Operand | Sequence[float], inplace: bool = False
    ) -> None:
        self.mean, self.std, self.inplace = mean, std, inplace

    def forward(self, tensor: Tensor) -> Tensor:
        return normalize(tensor, self.mean, self.std, self.inplace)


class ToImage(Module):
    """Turns a Pillow image, an array with channels last or a tensor into a picture tensor.

    That is (channels, height, width), with the values unchanged. ToDtype rescales them.
    """

    def forward(self, pic: Any) -> Tensor:
        if isinstance(pic, Tensor):
            return pic[None] if pic.ndim == 2 else pic
        return pil_to_tensor(pic)


class ToDtype(Module):
    """Converts a tensor to `dtype`. With `scale`, it also rescales as ConvertImageDtype does."""

    _repr_attributes = ("dtype", "scale")

    def __init__(self, dtype: Any, scale: bool = False) -> None:
        self.dtype, self.scale = dtype, scale

    def forward(self, image: Picture) -> Picture:
        if isinstance(image, tuple | list | dict):
            raise TypeError(f"ToDtype takes one picture, not a {type(image).__name__} of things")
        if not isinstance(image, Tensor):
            return image
        return convert_image_dtype(image, self.dtype) if self.scale else image.to(self.dtype)
