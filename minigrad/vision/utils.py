"""Showing a batch of pictures as one picture."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..api import ShapeError, Tensor, as_operand, stack
from .transforms.conversion import to_pil_image

__all__ = ["make_grid", "save_image"]


def make_grid(
    tensor: Tensor | Sequence[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """Lay (batch, channels, height, width) out as one picture, with `nrow` pictures in a row.

    Grey pictures get three channels, and `padding` pixels of `pad_value` surround each. `normalize`
    rescales to 0..1 from `value_range`, or else from the smallest and largest value of the batch
    or, with `scale_each`, of each picture.

    `tensor` may also be a list of pictures of one size.

    >>> minigrad.vision.utils.make_grid(minigrad.zeros(16, 1, 28, 28), nrow=8).shape
    (3, 62, 242)
    """
    batch = (stack(tensor) if isinstance(tensor, Sequence) else as_operand(tensor)).detach()
    if not 2 <= batch.ndim <= 4 or not batch.numel() or nrow < 1:
        raise ShapeError(
            f"make_grid takes (batch, channels, height, width), and 1 or more for each row, not "
            f"shape {batch.shape} and {nrow}"
        )
    batch = batch[(None,) * (4 - batch.ndim)]
    batch = batch.repeat(1, 3 if batch.shape[1] == 1 else 1, 1, 1)
    if normalize:
        dims = (1, 2, 3) if scale_each else (0, 1, 2, 3)
        low, high = value_range or (batch.amin(dims, True), batch.amax(dims, True))
        batch = (batch.clamp(low, high) - low) / as_operand(high - low).clamp(min=1e-5)
    if len(batch) == 1:
        return batch[0]
    count, channels, height, width = batch.shape
    columns = min(nrow, count)
    rows = math.ceil(count / columns)
    cell_height, cell_width = height + padding, width + padding
    size = channels, rows * cell_height + padding, columns * cell_width + padding
    grid: Tensor = batch.new_full(size, pad_value)
    for i, picture in enumerate(batch):
        row, column = divmod(i, columns)
        top, left = row * cell_height + padding, column * cell_width + padding
        grid[:, top : top + height, left : left + width] = picture
    return grid


def save_image(
    tensor: Tensor | Sequence[Tensor],
    fp: Any,
    format: str | None = None,
    *,
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> None:
    """Write `tensor`, a picture or a batch with values from 0 to 1, to the path or file `fp`.

    By default, the file's name decides the `format`. A batch is laid out as a grid. See `make_grid`
    for the other arguments.
    """
    grid = make_grid(tensor, nrow, padding, normalize, value_range, scale_each, pad_value)
    to_pil_image((grid * 255.0 + 0.5).clamp(0, 255).byte()).save(fp, format)
