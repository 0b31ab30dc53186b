"""Noticing writes: a gradient would be wrong if a value changed between its op and its VJP."""

import itertools
from typing import Any

from ..ops.primitives import Array

# One clock times every op and every write, so that any two of them can be put in order.
tick = itertools.count(1).__next__
last_write = [0]  # The time of the latest write to any tensor. A newer node need check nothing.


class Storage:
    """The memory behind a tensor and all of its views. It knows when it was last written."""

    written = 0
    saved = False  # Whether a node has kept any of it since NumPy was last given it.
    sharing: Any = None  # True while NumPy can write to it unseen: see `sharing.py`.
    label: Any = None  # For `study`: a name and its array, since a graph keeps no constant Tensor.
    part: str | None = None  # For `study`: a layer's name for a constant that it computed.

    def touch(self) -> None:
        """Note that the memory is being written now."""
        self.written = last_write[0] = tick()

    def save(self, array: Array) -> Array:
        """What a node keeps of `array`: a copy only if a write to it could go unnoticed."""
        if self.sharing:
            return self.sharing.copy_of(array)
        self.saved = True
        return array

    def changed_since(self, time: float) -> bool:
        """Whether the memory has been written after this time, by a tensor or through NumPy."""
        return self.written > time or (self.sharing is not None and self.sharing.wrote_since(time))
