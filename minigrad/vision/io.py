"""Picture files as tensors."""

from __future__ import annotations

from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile

from ..api import Tensor
from .files import open_data
from .transforms.conversion import pil_to_tensor

__all__ = ["decode_image", "read_image"]

_MODES = {"UNCHANGED": None, "GRAY": "L", "GRAY_ALPHA": "LA", "RGB": "RGB", "RGB_ALPHA": "RGBA"}
# Pillow keeps only the high bytes of a 16-bit PNG with several channels, so such a file is decoded
# twice. Each raw mode here maps to another that makes Pillow keep the low bytes, then the channels
# that hold the high bytes after the first decoding, and those with the low bytes after the second.
_LOW_BYTES = {
    "RGB;16B": ("RGB;16L", [0, 1, 2], [0, 1, 2]),
    "RGBA;16B": ("RGBA;16L", [0, 1, 2, 3], [0, 1, 2, 3]),
    "LA;16B": ("RGBA", [0, 3], [1, 3]),
}


def read_image(path: str | Path, mode: str = "UNCHANGED") -> Tensor:
    """Read the picture at `path` as a (channels, height, width) tensor.

    Its dtype is uint8, or uint16 for a 16-bit PNG. `mode` may ask for "GRAY", "GRAY_ALPHA", "RGB"
    or "RGB_ALPHA". Otherwise a PNG with a palette gives the indices of its colours.
    """
    if mode.upper() not in _MODES:
        raise ValueError(f"mode is one of {', '.join(_MODES)}, not {mode!r}")
    wanted = _MODES[mode.upper()]
    with open_data(Path(path)) as stream:
        picture: Any = Image.open(stream)
        if picture.format == "PNG" and picture.tile[0][3].endswith(";16B"):
            return pil_to_tensor(_convert_16_bit(_read_16_bit(picture, stream), wanted))
        if wanted is None and picture.mode == "1":
            wanted = "L"
        keeps_palette = wanted is None and picture.format == "PNG"
        return pil_to_tensor(picture if keeps_palette else picture.convert(wanted))


def _read_16_bit(picture: Any, stream: IO[bytes]) -> NDArray[Any]:
    """The samples of a 16-bit PNG, with the channels last."""
    codec, extents, offset, layout = picture.tile[0]
    pixels = np.atleast_3d(np.asarray(picture, np.uint16))
    if layout not in _LOW_BYTES:
        return pixels
    other_layout, high, low = _LOW_BYTES[layout]
    reopened: Any = Image.open(stream)
    reopened.tile = [ImageFile._Tile(codec, extents, offset, other_layout)]
    samples: NDArray[Any] = pixels[..., high] * 256 + np.asarray(reopened)[..., low]
    return samples


def _convert_16_bit(pixels: NDArray[Any], mode: str | None) -> NDArray[Any]:
    """Convert 16-bit samples to one of Pillow's modes, as its `convert` does for 8-bit ones."""
    if mode is None:
        return pixels
    has_alpha = pixels.shape[2] in (2, 4)
    colours = pixels[..., :-1] if has_alpha else pixels
    if mode.startswith("L") and colours.shape[2] == 3:
        colours = np.rint(colours @ [[0.2989], [0.587], [0.1141]]).astype(np.uint16)
    elif mode.startswith("RGB") and colours.shape[2] == 1:
        colours = colours.repeat(3, 2)
    alpha = pixels[..., -1:] if has_alpha else np.full_like(pixels[..., :1], 65535)
    return np.concatenate([colours, alpha], 2) if mode.endswith("A") else colours


decode_image = read_image
