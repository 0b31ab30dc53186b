"""Dividing tensors among a file's storages, so that those that overlap in memory still do.

Unlike PyTorch, this saves a small view of a large tensor without the rest of that tensor.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from ..api import Tensor
from ..core import dtypes
from ..ops.primitives import Array
from .files import values_of
from .rebuilding import ARRAY_KEY


@dataclass
class Block:
    """A storage of the file. It holds the elements of `array`, in C order."""

    key: str
    array: Array

    @property
    def dtype(self) -> dtypes.DType:
        return dtypes.supported(self.array.dtype)


class Place(NamedTuple):
    """Where a tensor lies in a block. The offset and the strides count elements."""

    block: Block
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def lay_out(values: list[Any]) -> tuple[list[Block], list[Place]]:
    """The blocks that hold these tensors and arrays, and the place of each."""
    arrays = [values_of(value) for value in values]
    shareable = [i for i, x in enumerate(values) if isinstance(x, Tensor) and _is_plain(arrays[i])]
    groups = _overlapping(arrays, shareable)
    groups += [[i] for i in set(range(len(values))) - set(shareable)]
    blocks, places = [], {}
    for number, group in enumerate(sorted(groups, key=min)):
        first = arrays[group[0]]
        key = str(number) if isinstance(values[group[0]], Tensor) else f"{ARRAY_KEY}{number}"
        if len(group) == 1:
            block = Block(key, first)
            places[group[0]] = Place(block, 0, first.shape, _c_strides(first.shape))
        else:
            block = Block(key, _span([arrays[i] for i in group]))
            places.update({i: _place_in(block, arrays[i]) for i in group})
        blocks.append(block)
    return blocks, [places[i] for i in range(len(values))]


def _is_plain(array: Array) -> bool:
    """Whether PyTorch could have this very view: it has no negative strides."""
    return array.size > 0 and array.flags.aligned and all(step >= 0 for step in array.strides)


def _overlapping(arrays: list[Array], indices: list[int]) -> list[list[int]]:
    """The indices in groups of one dtype whose memory overlaps, each from its lowest address up."""
    spans = sorted((arrays[i].dtype.name, *byte_bounds(arrays[i]), i) for i in indices)
    groups: list[list[int]] = []
    kind, end = "", 0
    for dtype, low, high, index in spans:
        if dtype != kind or low >= end:
            groups.append([])
            kind, end = dtype, high
        groups[-1].append(index)
        end = max(end, high)
    return groups


def _span(views: list[Array]) -> Array:
    """All memory from the start of the first view to the end of the last one, as a flat array."""
    first = views[0]
    length = max(byte_bounds(view)[1] for view in views) - byte_bounds(first)[0]
    return as_strided(first, (length // first.itemsize,), (first.itemsize,), writeable=False)


def _place_in(block: Block, view: Array) -> Place:
    offset = (byte_bounds(view)[0] - byte_bounds(block.array)[0]) // view.itemsize
    return Place(block, offset, view.shape, tuple(step // view.itemsize for step in view.strides))


def _c_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
