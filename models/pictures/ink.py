"""How much each pixel of a picture differs from the paper under it.

Paper is what remains when narrow marks are wiped away, which cancels shadows and uneven light.
Neither the pen's width nor whether it is darker than the paper is known, so both are measured.
"""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageFilter, ImageOps

from ..images import Images
from .framing import bounds
from .windows import closed, padded

Bytes = NDArray[np.uint8]

DETAIL = 1600  # pixels along a side, which is enough for a sheet of a thousand digits
PREVIEW = 400  # pixels along a side, which is enough to measure the pen
REACHES = (1, 2, 4, 7, 12, 20, 33, 54)  # half the widths that are tried, in pixels of a preview
DIM = 70  # paper counts as at least this bright, or noise in the dark would pass for ink


class Ink(NamedTuple):
    contrast: Images  # 0 on paper, and 1 for black on white
    corner: tuple[int, int]  # left and top, in the picture
    scale: float  # how many pixels of the picture make one here, along a side


class Closings(NamedTuple):
    """A picture with its dark marks wiped away, for each reach that suits its size."""

    grey: Bytes
    papers: dict[int, Bytes]
    amounts: dict[int, float]  # Of the ink that went, counting most what is dark and slender.


def find_ink(picture: Image.Image) -> Ink:
    """The ink of an RGB picture, at no more detail than is needed."""
    box = _within_margins(picture)
    if box != (0, 0, *picture.size):
        picture = picture.crop(box)
    preview = _clearest_channel(_shrunk(picture, PREVIEW))
    as_dark, as_light = _closings(preview), _closings(255 - preview)
    light_ink = _is_light(as_dark, as_light)
    closings = as_light if light_ink else as_dark
    width = _closing_width(closings) / max(preview.shape)
    # Shrinking evens out the grain, and a broad pen leaves room for much of that. But a large
    # photograph keeps its detail, since what was measured may be an object beside the page.
    side = max(PREVIEW, round(28 / width), max(picture.size) // 2)
    view = _shrunk(picture, min(DETAIL, side))
    reach = max(1, round(width * max(view.size) / 2))
    plain = _plain_ground(closings.grey) is not None
    bands = _distinct_bands(view)
    if max(view.size) > 64:  # A small picture or a fine pen has little detail to spare.
        blur = ImageFilter.GaussianBlur(0.45 if plain and reach < 6 else 0.7)
        bands = [band.filter(blur) for band in bands]
    channels = [np.asarray(ImageOps.invert(band) if light_ink else band) for band in bands]
    papers = [_paper_under(channel, reach, _plain_ground(channel)) for channel in channels]
    # A ratio, which a shadow leaves alone, and of the colour in which the ink shows best.
    contrast = reduce(np.maximum, map(_share, channels, papers))
    bare = float(np.quantile(contrast[::3, ::3], 0.4))
    return Ink(np.maximum(contrast - bare, 0), box[:2], max(picture.size) / max(view.size))


def _distinct_bands(picture: Image.Image) -> list[Image.Image]:
    """Red, green and blue, or just one of them if the picture is grey."""
    return list({band.tobytes(): band for band in picture.split()}.values())


def _share(channel: Bytes, paper: Bytes) -> Images:
    return np.asarray((paper - channel) / np.maximum(paper.astype(np.float32), DIM))


def _rim(image: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _shrunk(picture: Image.Image, side: int) -> Image.Image:
    factor = min(1, side / max(picture.size))
    width, height = (max(1, round(factor * length)) for length in picture.size)
    return picture.resize((width, height), Image.Resampling.BOX, reducing_gap=2)


def _within_margins(picture: Image.Image) -> tuple[int, int, int, int]:
    """Where a photograph lies that was pasted on a plain page; otherwise the whole picture."""
    whole, small = (0, 0, *picture.size), _shrunk(picture, PREVIEW)
    usual = np.median(_rim(np.asarray(small)), axis=0).astype(int).tolist()
    difference = ImageChops.difference(small, Image.new("RGB", small.size, tuple(usual)))
    departure = np.asarray(reduce(ImageChops.lighter, difference.split()))
    differs = departure > 3
    rows, columns = differs.sum(axis=1), differs.sum(axis=0)
    if not differs.any():
        return whole
    down, across = box = bounds(np.outer(rows > 0.8 * rows.max(), columns > 0.8 * columns.max()))
    inner = np.asarray(small.convert("L"))[box]
    if min(inner.shape) < 12 or inner.size == differs.size or _rim(differs[box]).mean() < 0.9:
        return whole
    alone = differs.sum() - differs[box].sum() < 0.05 * inner.size
    if np.quantile(departure[box], 0.3) < 12:  # the halo that JPEG leaves around a drawing
        return whole
    # A broad 1 is a rectangle too, but nothing is written on it. A square 0 is hollow.
    if not alone or np.ptp(inner[3:-3, 3:-3]) < 10 or differs[box].mean() < 0.85:
        return whole
    inset = np.add([across.start, down.start, across.stop, down.stop], [1, 1, -1, -1])
    left, top, right, bottom = np.rint(inset * max(picture.size) / max(small.size)).tolist()
    return int(left), int(top), min(int(right), picture.width), min(int(bottom), picture.height)


def _clearest_channel(picture: Image.Image) -> Bytes:
    """Grey, unless the ink is about as bright as its paper and differs in colour."""
    grey, *colours = (np.asarray(it) for it in (picture.convert("L"), *_distinct_bands(picture)))
    colour = max(colours, key=_sharp_edges)
    return colour if _sharp_edges(colour) > 10 * _sharp_edges(grey) else grey


def _sharp_edges(grey: Bytes) -> float:
    """The amount of edge in a picture. Cubes leave little to grain and to soft shadows."""
    values = grey.astype(np.float32)
    steps = abs(values[2:] - values[:-2]), abs(values[:, 2:] - values[:, :-2])
    return sum(map(_sum_of_cubes, steps))


def _sum_of_cubes(values: Images) -> float:
    return float(np.einsum("ij,ij,ij", values, values, values))


def _closings(grey: Bytes) -> Closings:
    ground = _plain_ground(grey)
    reaches = [reach for reach in REACHES if reach <= max(1, 0.22 * max(grey.shape))]
    papers = {reach: _paper_under(grey, reach, ground) for reach in reaches}
    amounts = {}
    for reach, paper in papers.items():
        depth = np.maximum((paper - grey).astype(np.float32) - 10, 0)
        amounts[reach] = _sum_of_cubes(depth) / (2 * reach + 1) ** 2.7
    return Closings(grey, papers, amounts)


def _is_light(as_dark: Closings, as_light: Closings) -> bool:
    """Whether the ink is lighter than the paper. Strokes are narrower than the gaps between."""
    grey = as_dark.grey
    light, dark = sum(as_light.amounts.values()), sum(as_dark.amounts.values())
    # The ground is also what most of the picture, its rim and corners, looks like. But a
    # photograph that is mostly dark shows a sheet on a table as often as chalk on a board.
    corners = grey[[0, 0, -1, -1], [0, -1, 0, -1]]
    ground = np.mean([np.median(part) for part in (grey[::3, ::3], _rim(grey), corners)])
    is_drawing = np.mean(abs(grey[::3, ::3] - np.median(corners)) <= 2) > 0.25
    shades = int(grey.min()), int(grey.max()) + 1
    odds = np.interp(ground, shades, [2.5 if is_drawing else 0.7, -4])
    return bool(light * np.exp(odds) > dark)


def _closing_width(closings: Closings) -> float:
    """A width that wipes away all that has sharp edges, and so as few shadows as can be."""
    grey, papers, amounts = closings
    pen = max(amounts, key=lambda reach: amounts[reach])
    # Something far broader than the pen is a sheet or an object, however sharp.
    reaches = [reach for reach in amounts if reach <= max(12, 5 * pen)]
    edges = np.array([_sharp_edges(papers[reach]) for reach in reaches])
    done = edges - edges.min() <= 0.12 * (_sharp_edges(grey) - edges.min())
    return 4 * reaches[int(done.argmax())] + 2


def _paper_under(grey: Bytes, reach: int, ground: int | None) -> Bytes:
    """The picture without its dark marks, up to a width of twice the reach."""
    # Beyond the rim, a drawing's plain ground goes on. A photograph goes on as it ends, so that
    # a strip of table is not taken for a stroke.
    return closed(padded(grey, reach, ground), reach)[reach:-reach, reach:-reach]


def _plain_ground(grey: Bytes) -> int | None:
    """The one light shade of a drawing's ground, if much of the rim has it."""
    rim = _rim(grey)
    ground = int(np.bincount(rim).argmax())
    # Comparing a view of bytes with 256 can crash NumPy 2.0.
    lightest = np.mean(grey[::4, ::4] > min(ground + 1, 255)) < 0.1
    return ground if lightest and np.mean(abs(rim.astype(int) - ground) <= 1) > 0.52 else None
