"""Names for the arrays that need no gradient, such as `X`, `X[0]` or `X.T`.

They are found by comparing an array's memory with that of the user's variables.
"""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ..api import Tensor
from ..core.extension import Storage, array_of, original_of, storage_of
from ..ops.primitives import Array
from .strings import printable

MAX_SEARCHED = 100_000  # Elements, for the place of a single number.


def memory_key(array: Array, storage: Storage | None) -> Hashable:
    """A key that is equal for two views of the same elements.

    The graph holds copies of single numbers, so those are keyed by their storage and value.
    """
    if isinstance(array, np.generic) or (storage is not None and not array.ndim):
        return storage or id(array), array.tobytes()
    array = original_of(array)
    return _address(array), array.shape, _strides(array), array.dtype


class ConstantNames:
    """Names constants after the `variables` whose memory they share."""

    def __init__(self, variables: Iterable[tuple[str, Any]]) -> None:
        self.arrays: list[tuple[str, Array]] = []
        self.by_storage: dict[Storage, list[tuple[str, Array]]] = {}
        for name, x in variables:
            if isinstance(x, Tensor) and isinstance(array_of(x), np.ndarray | np.generic):
                name = printable(x.name or name) + (".detach()" if x.requires_grad else "")
                self.by_storage.setdefault(storage_of(x), []).append((name, array_of(x)))
                self.arrays.append((name, array_of(x)))
            elif isinstance(x, np.ndarray):
                self.arrays.append((name, x))
        self.by_memory = {memory_key(x, None): name for name, x in reversed(self.arrays)}

    def of(
        self, array: Array | None, storage: Storage | None, used: float = np.inf
    ) -> tuple[str, bool]:
        """A name for `array`, or "", and whether that name says exactly which elements it holds.

        `used` is the time at which the graph read it.
        """
        if storage is None:
            name = "" if array is None else self.by_memory.get(memory_key(array, None), "")
            return name, bool(name)
        bases = self.by_storage.get(storage, [])
        if storage.label is not None:
            name, base = storage.label
            if all(x is not base for _, x in bases):
                bases = [(printable(name), base), *bases]
        # Prefer a plain name to one that ends in ".detach()", and then the largest array.
        bases = sorted(bases, key=lambda named: (named[0].endswith(")"), -np.size(named[1])))
        array = None if array is None else original_of(array)
        if array is not None and not array.ndim and storage.changed_since(used):
            return (
                "",
                False,
            )  # The graph has a copy of a single number, which no variable holds now.
        bases = [(name, x) for name, x in bases if _surely_holds(x, array)]
        if array is not None:
            suffixes = [(name, _view_syntax(x, array)) for name, x in bases]
            if known := [(name, suffix) for name, suffix in suffixes if suffix is not None]:
                return "".join(min(known, key=lambda named: bool(named[1]))), True
        if around := [name for name, x in bases if _is_whole(x) or x.flags.forc]:
            return f"view of {around[0]}", False
        if part := getattr(storage, "part", None):
            return part if array is not None and _is_whole(array) else f"view of {part}", False
        return "", False

    def of_copy(self, array: Array) -> str:
        """The name of the only variable that equals `array`, or "".

        An op keeps its own copy of a mask or of indices, so memory cannot tell where that came
        from.
        """
        equal = [
            name
            for name, x in self.arrays
            if x.dtype.kind == array.dtype.kind and np.array_equal(x, array)
        ]
        return equal[0] if len(equal) == 1 and array.size > 1 else ""


def subscript(part: Any) -> str:
    """One item of an index, as it is written between square brackets."""
    if isinstance(part, slice):
        ends = [part.start, part.stop] + ([] if part.step in (None, 1) else [part.step])
        return ":".join("" if end is None else str(end) for end in ends)
    return "..." if part is ... else str(part)


def _address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def _strides(array: Array) -> tuple[int, ...]:
    return tuple(step if size > 1 else 0 for step, size in zip(array.strides, array.shape))


def _memory_of(array: Array) -> Array:
    """The array that `array` is a view of, or else itself."""
    return array.base if isinstance(array.base, np.ndarray) else array


def _is_whole(array: Array) -> bool:
    """Whether it shows every element of its memory, once."""
    is_repeated = any(size > 1 and not step for size, step in zip(array.shape, array.strides))
    owns = array.base is None or isinstance(array.base, np.ndarray)
    return owns and not is_repeated and array.size == _memory_of(array).size


def _surely_holds(base: Array, part: Array | None) -> bool:
    """Whether `part` lies within the bounds of `base`, which has the same storage.

    Variables may be different views of one storage, as after `x, target = pair`.
    """
    if part is None:
        return _is_whole(base)
    if part.ndim:
        (low, high), (start, end) = byte_bounds(base), byte_bounds(part)
        return low <= start and end <= high
    if _is_whole(base):
        return True
    # A single number is a copy. Its value must be nowhere in the memory but in `base`.
    memory = _memory_of(base)
    return memory.size <= MAX_SEARCHED and 0 < _count(base, part) == _count(memory, part)


def _count(array: Array, number: Array) -> int:
    return int(np.count_nonzero(array == number))


def _view_syntax(base: Array, part: Array) -> str | None:
    """What to write after the name of `base` to get `part`, such as "[0]", or None if unknown."""
    if not part.ndim and base.size > MAX_SEARCHED:
        return "[?]"
    if not part.ndim:  # A single number is a copy, so only its value can tell where it stood.
        places = np.argwhere(base == part) if base.ndim else [()]
        where = ", ".join(map(str, places[0])) if len(places) == 1 else "?"
        return (f"[{where}]" if where else "") if len(places) else None
    wanted = memory_key(part, None)
    same = (text for text, view in _views(base, part) if memory_key(view, None) == wanted)
    return next(same, None)


def _views(base: Array, part: Array) -> Iterator[tuple[str, Array]]:
    """The usual ways in which `part` may have been taken from `base`: (syntax, view) for each."""
    if not base.ndim or not part.size:
        return
    yield "", base
    yield ".T", base.T
    if key := _index_of(base, part):
        shown = ", ".join(map(subscript, key))
        while shown.endswith(", :"):
            shown = shown.removesuffix(", :")
        yield f"[{shown}]", base[key]
    if base.size == part.size:
        yield f".reshape({', '.join(map(str, part.shape))})", base.reshape(part.shape)


def _index_of(base: Array, part: Array) -> tuple[Any, ...]:
    """Guess the index that takes `part` from `base`, from their addresses and strides."""
    offset, starts = _address(part) - _address(base), [0] * base.ndim
    for axis in sorted(range(base.ndim), key=lambda axis: -base.strides[axis]):
        if base.shape[axis] > 1 and base.strides[axis] > 0:
            starts[axis], offset = divmod(offset, base.strides[axis])
    if not all(0 <= start < size for start, size in zip(starts, base.shape)):
        return ()
    key: list[Any] = []
    axes_left = list(zip(part.shape, part.strides))
    for start, size, stride in zip(starts, base.shape, base.strides):
        count, step = axes_left[0] if axes_left else (0, 0)
        step = step // stride if stride > 0 and step % stride == 0 else 0
        if step > 0 and (stop := start + (count - 1) * step + 1) <= size:
            key.append(slice(start or None, stop if stop + step <= size else None, step))
            del axes_left[0]
        else:
            key.append(start)
    return tuple(key)
