"""The transforms as plain functions, none of which draws a random number."""

# This file is a list of public names, which `name as name` makes public to type checkers.
# ruff: noqa: I001

from .colours import (
    adjust_brightness as adjust_brightness,
    adjust_contrast as adjust_contrast,
    adjust_hue as adjust_hue,
    adjust_saturation as adjust_saturation,
    gaussian_blur as gaussian_blur,
    invert as invert,
    rgb_to_grayscale as rgb_to_grayscale,
)
from .conversion import (
    convert_image_dtype as convert_image_dtype,
    get_dimensions as get_dimensions,
    normalize as normalize,
    pil_to_tensor as pil_to_tensor,
    to_pil_image as to_pil_image,
    to_tensor as to_tensor,
)
from .geometry import (
    InterpolationMode as InterpolationMode,
    center_crop as center_crop,
    crop as crop,
    hflip as hflip,
    pad as pad,
    resize as resize,
    resized_crop as resized_crop,
    vflip as vflip,
)
from .warping import affine as affine, rotate as rotate
