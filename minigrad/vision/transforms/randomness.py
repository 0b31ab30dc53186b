"""Sampling for the random transforms.

They draw their numbers in torchvision's order, so that a seed gives the same results.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ...api import sampling
from ...api.stream import draw
from ...core import dtypes
from ...nn import Module
from .conversion import Picture


def random_uniform(low: float, high: float) -> float:
    """A number drawn uniformly from `low` to `high`."""
    if low > high:
        raise ValueError(f"a range needs its lower bound first, but got {low} and {high}")
    fraction = draw(sampling.uniform, None, (), dtypes.default)[()]
    return float(fraction * float(high - low) + float(low))


def random_index(most: int) -> int:
    """An integer drawn uniformly from 0 to `most`, inclusive."""
    return int(draw(sampling.integers, None, (), 0, most + 1))


def as_range(name: str, value: Any, centre: float = 0, lowest: float = -math.inf) -> list[float]:
    """An argument as [min, max]. A single number is how far to go on either side of `centre`."""
    bounds = value if isinstance(value, Sequence) else [max(centre - value, lowest), centre + value]
    if len(bounds) != 2 or not lowest <= bounds[0] <= bounds[1]:
        raise ValueError(f"{name} is a number, 0 or more, or a (min, max), not {value!r}")
    return [float(bound) for bound in bounds]


def random_box_sizes(
    area: int, scale: Sequence[float], ratio: Sequence[float]
) -> Iterator[tuple[int, int]]:
    """Ten candidates for the two sides of a random box, of which the caller takes one that fits.

    Each covers a fraction of `area` in the range `scale`, and its first side over its second is in
    the range `ratio`.
    """
    for _ in range(10):
        box_area = area * random_uniform(*scale)
        aspect = math.exp(random_uniform(math.log(ratio[0]), math.log(ratio[1])))
        yield round(math.sqrt(box_area * aspect)), round(math.sqrt(box_area / aspect))


class RandomTransform(Module):
    """Applies a subclass's `transform` with probability `p`, and otherwise returns its input."""

    _repr_attributes: tuple[str, ...] = ("p",)

    def __init__(self, p: float = 0.5) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"the probability p must be from 0 to 1, not {p}")
        self.p = p

    def transform(self, img: Picture) -> Picture:
        """Change the picture `img` for certain, whatever `p` is."""
        raise NotImplementedError

    def forward(self, img: Picture) -> Picture:
        return self.transform(img) if random_uniform(0, 1) < self.p else img
