"""Ink of any size and stroke width, redrawn the way a data set's own digits were."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from ..images import MNIST_SIZE, SMALL_SIZE, Images, Pixels, Size, as_bytes

Mask = NDArray[np.bool_]

SPAN = 80  # strokes are reshaped with the digit this many pixels across
THINNEST, THICKEST = 0.11 * SPAN, 0.15 * SPAN  # MNIST's usual stroke widths
COARSE = 18  # a digit of no more pixels across has much of its shape in their shades
MNIST_FILL = 20 / 28
# scikit-learn's digits are all about 20 wide and 32 high in 32x32, and 30% ink.
SMALL_ASPECT, SMALL_INK = 20 / 32, 0.305


def frame(ink: Images, size: Size) -> Images:
    """An image of `size` from `ink`, in which values over a half are the digit."""
    across = max(ink[bounds(ink > 0.5)].shape)
    ink = np.pad(ink[bounds(ink > 0.5, margin=1)], 1)
    shape = np.multiply(ink.shape, SPAN / across)
    if across <= COARSE and size != SMALL_SIZE and ((ink > 0.1) & (ink < 0.9)).any():
        shades = resize(ink / ink.max(), shape, Image.Resampling.LANCZOS)
        shades = np.clip((shades - 0.15) / 0.85, 0, 1)  # without the halo that enlarging leaves
        return _centred(shades[bounds(shades > 0.2)], size)
    if across < SPAN:  # enlarge before cutting, to keep the detail in soft edges
        ink = resize(ink, shape)
        strokes = ink >= min(0.5, ink.max())
    else:  # cut before shrinking, to keep a hairline whole
        strokes = resize(ink > 0.5, shape, Image.Resampling.BOX) > 0
    strokes = strokes[bounds(strokes)]
    return _like_small_digits(strokes) if size == SMALL_SIZE else _centred(_evened(strokes), size)


def already_framed(picture: Image.Image) -> Images | None:
    """The image in an RGB picture that has MNIST's very size, box and centre, as its PNGs do."""
    if picture.size != MNIST_SIZE:
        return None
    grey = np.asarray(picture.convert("L"), np.float32) / 255
    ink = 1 - grey if np.median(grey) > 0.5 else grey
    if np.median(ink) > 0.02 or ink.max() < 0.9:
        return None
    across = max(ink[bounds(ink > 0.2)].shape)
    off_centre = abs(np.subtract(ndimage.center_of_mass(ink), 14)).max()
    return ink if 18 <= across <= 20 and off_centre < 0.75 else None


def redraw(images: Pixels, size: Size) -> Pixels:
    """A data set's images, for a model of another size."""
    if images.shape[1:] == size:
        return images
    redrawn = np.zeros((len(images), *size), np.uint8)
    for index, image in enumerate(images):
        if image.any():
            redrawn[index] = as_bytes(frame(image / np.float32(image.max()), size))
    return redrawn


def bounds(mask: Mask, margin: int = 0) -> tuple[slice, ...]:
    """The smallest box around what is set in `mask`."""
    used = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return tuple(slice(max(at[0] - margin, 0), at[-1] + 1 + margin) for at in used)


def resize(
    image: Images | Mask,
    shape: NDArray[np.floating] | tuple[float, float],
    method: Image.Resampling = Image.Resampling.BILINEAR,
) -> Images:
    height, width = (max(1, round(side)) for side in shape)
    return np.asarray(Image.fromarray(image.astype(np.float32)).resize((width, height), method))


def stroke_width(strokes: Mask) -> float:
    """A line's area is its width times half its outline."""
    down, right = np.gradient(ndimage.uniform_filter(np.pad(strokes, 3).astype(np.float32), 2))
    return float(2 * strokes.sum() / np.hypot(down, right).sum())


def _evened(strokes: Mask) -> Mask:
    """The strokes as a pen like MNIST's would have made them."""
    width = stroke_width(strokes)
    growth = (np.clip(width, THINNEST, THICKEST) - width) / 2
    strokes = np.pad(strokes, int(max(growth, 0)) + 1)
    if growth >= 0:
        strokes = ndimage.distance_transform_edt(~strokes) <= growth + 0.5
    else:
        # Never take more than half of a stroke, so that thin ones beside thick ones survive.
        depth = ndimage.distance_transform_edt(strokes | ndimage.binary_closing(strokes))
        strokes = depth > np.minimum(-growth, ndimage.maximum_filter(depth, int(width)) / 2)
    return strokes[bounds(strokes)]


def _centred(ink: Images | Mask, size: Size) -> Images:
    """Fitted to 20 of 28 pixels and centred by mass, as MNIST's digits were."""
    shape = np.array(ink.shape)
    digit = resize(ink, shape * min(MNIST_FILL * np.array(size) / shape), Image.Resampling.BOX)
    spare = np.subtract(size, digit.shape)
    corner = np.rint(np.divide(size, 2) - ndimage.center_of_mass(digit))
    before = np.clip(corner, 0, spare).astype(int)
    return np.pad(digit, list(zip(before, spare - before)))


def _like_small_digits(strokes: Mask) -> Images:
    """Fill the height with the digit, then thicken or thin it to a fixed weight of ink."""
    side, edge = 64, 2
    height = side - 2 * edge
    width = min(height * strokes.shape[1] / strokes.shape[0], side * SMALL_ASPECT - 2 * edge)
    digit = resize(strokes, (height, width), Image.Resampling.BOX) > 0
    left = (side - digit.shape[1]) // 2
    page = np.pad(digit, ((edge, edge), (left, side - left - digit.shape[1])))
    depth = ndimage.distance_transform_edt(page) - ndimage.distance_transform_edt(~page)
    depth = ndimage.gaussian_filter(depth, 1)  # so that few pixels tie
    return resize(depth >= np.quantile(depth, 1 - SMALL_INK), SMALL_SIZE, Image.Resampling.BOX)
