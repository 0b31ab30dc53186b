"""Picture files as tensors."""

from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..api import Tensor
from .files import open_data
from .transforms.conversion import pil_to_tensor

__all__ = ["decode_image", "read_image"]

_MODES = {"UNCHANGED": None, "GRAY": "L", "GRAY_ALPHA": "LA", "RGB": "RGB", "RGB_ALPHA": "RGBA"}
# Pillow keeps only the high bytes of a 16-bit PNG with several channels. For each such layout:
# another under which it keeps the low bytes, and the channels that then have the high and low ones.
_LOW_BYTES = {
    "RGB;16B": ("RGB;16L", [0, 1, 2], [0, 1, 2]),
    "RGBA;16B": ("RGBA;16L", [0, 1, 2, 3], [0, 1, 2, 3]),
    "LA;16B": ("RGBA", [0, 3], [1, 3]),
}


def read_image(path: str | Path, mode: str = "UNCHANGED") -> Tensor:
    """A picture with its channels first, as uint8 or, from a 16-bit PNG, as uint16.

    `mode` may ask for "GRAY", "GRAY_ALPHA", "RGB" or "RGB_ALPHA". Otherwise a PNG with a palette
    gives the numbers of its colours.
    """
    if mode.upper() not in _MODES:
        raise ValueError(f"mode is one of {', '.join(_MODES)}, not {mode!r}")
    wanted = _MODES[mode.upper()]
    with open_data(Path(path)) as stream:
        picture: Any = Image.open(stream)
        if picture.format == "PNG" and picture.tile[0][3].endswith(";16B"):
            return pil_to_tensor(_converted(_sixteen_bits(picture, stream), wanted))
        if wanted is None and picture.mode == "1":
            wanted = "L"
        keeps_palette = wanted is None and picture.format == "PNG"
        return pil_to_tensor(picture if keeps_palette else picture.convert(wanted))


def _sixteen_bits(picture: Any, stream: IO[bytes]) -> NDArray[Any]:
    """The samples of a 16-bit PNG, with the channels last."""
    *place, layout = picture.tile[0]
    pixels = np.atleast_3d(np.asarray(picture, np.uint16))
    if layout not in _LOW_BYTES:
        return pixels
    other_layout, high, low = _LOW_BYTES[layout]
    again: Any = Image.open(stream)
    again.tile = [(*place, other_layout)]
    samples: NDArray[Any] = pixels[..., high] * 256 + np.asarray(again)[..., low]
    return samples


def _converted(pixels: NDArray[Any], mode: str | None) -> NDArray[Any]:
    """What Pillow's `convert` does to bytes, for 16-bit samples."""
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
