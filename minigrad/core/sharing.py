"""Memory that a tensor shares with NumPy, which can write to it without telling the tensor.

No such write may change a gradient. A node that is made while the memory is shared saves a copy.
A node that is older has saved the memory itself, so a checksum is taken when the sharing starts. If
that no longer fits, the node raises the same error as after any other change in place.
"""

import weakref
import zlib
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..ops.dialect import MANY, Array
from .tensor import Storage, last_write, tick

# The copies that nodes still hold: by the place of what was copied, and by their own id.
_latest_copies: weakref.WeakValueDictionary[Any, Array] = weakref.WeakValueDictionary()
_originals: dict[int, tuple[Array, weakref.ref[Any]]] = {}


def borrowed() -> Storage:
    """The storage for an ndarray of the user's, who may write to it at any time from now on."""
    storage = Storage()
    storage.sharing = Sharing(for_good=True)
    return storage


def export(array: Array, storage: Storage) -> Array:
    """A view of a tensor's ndarray for the user. The memory is shared for as long as it lives."""
    if storage.sharing is None:
        storage.sharing = Sharing(for_good=False)
    elif storage.sharing.for_good:
        return array.view()
    # A view of an ordinary view points past it, to the memory's owner. One of this keeps it alive.
    view = np.asarray(memoryview(array))
    storage.sharing.follow(view, array, _checksum(array) if storage.saved else None)
    return view


class _Export(NamedTuple):
    view: weakref.ref[Any]
    array: Array
    checksum: int | None  # None if no node had saved the memory.

    def has_changed(self) -> bool:
        return self.checksum is not None and self.checksum != _checksum(self.array)


class Sharing:
    """What NumPy holds of one storage. It is true while NumPy holds any of it."""

    def __init__(self, for_good: bool) -> None:
        self.for_good = for_good
        self._exports: dict[int, _Export] = {}  # By the time at which each was made.
        self._written = 0  # When the latest export was made that has ended, and was written to.

    def __bool__(self) -> bool:
        return self.for_good or bool(self._exports)

    def follow(self, view: Array, array: Array, checksum: int | None) -> None:
        """Count `view`, which the user is about to get, among the exports until it is gone."""
        time = last_write[0] = tick()
        self._exports[time] = _Export(weakref.ref(view, lambda _: self._end(time)), array, checksum)

    def _end(self, time: int) -> None:
        if self._exports[time].has_changed():
            self._written = max(self._written, time)
        del self._exports[time]

    def wrote_since(self, time: int) -> bool:
        """Whether NumPy has changed what a node saved at this time."""
        later = [export for made, export in list(self._exports.items()) if made > time]
        return self._written > time or any(export.has_changed() for export in later)

    def copy_of(self, array: Array) -> Array:
        """Nodes share a copy while the values stay the same, as a weight's do in a long loop."""
        if type(array) is not np.ndarray:
            return array.copy()
        place = array.size >= MANY and (array.ctypes.data, array.shape, array.strides)
        copy = _latest_copies.get(place) if place else None
        if copy is None or copy.dtype != array.dtype or (_bits(copy) != _bits(array)).any():
            copy = array.copy("K")
            forget = partial(_originals.pop, id(copy))
            _originals[id(copy)] = array, weakref.ref(copy, forget)
            if place:
                _latest_copies[place] = copy
        return copy


def original_of(array: Array) -> Array:
    """The shared memory that a node has saved this copy of, or else the array itself."""
    return _originals.get(id(array), (array,))[0]


def _bits(array: Array) -> Array:
    """Unlike floats, these tell 0 from -0, and find a NaN equal to itself."""
    return array.view(f"u{array.itemsize}")


def _checksum(array: Array) -> int:
    return zlib.crc32(array.ravel("K"))
