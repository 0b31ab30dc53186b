"""Reading and assigning parts of a tensor."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..ops import shapes as ops
from ..ops.dialect import Key, StandIn, is_basic, read_only, require
from . import dtypes
from .dims import axis_of
from .record import Operand, ShapeError, adopt, apply, as_operand, copy_to_array
from .views import apply_view
from .writes import write

if TYPE_CHECKING:
    from .tensor import Tensor


def getitem(x: Tensor, index: Any) -> Tensor:
    key = _key(index)
    if is_basic(key):
        return apply_view(ops.index, x, key=key)
    result = apply(ops.index, x, key=key)
    if all(getattr(part, "ndim", 0) == 0 for part in key):
        # Only while tracing is a 0-d index not an int. Eagerly, this would have been a view.
        result._array = read_only(result._array)
    order = _pytorch_order(key, x.ndim, result.ndim)
    return result if order is None else result.permute(order).clone()


def setitem(x: Tensor, index: Any, values: Operand) -> None:
    key = _key(index)
    if not is_basic(key) and getattr(values, "ndim", 0) and any(type(part) is int for part in key):
        picked = x._array[key].shape
        if order := _pytorch_order(key, x.ndim, len(picked)):
            spread = as_operand(values).expand([picked[axis] for axis in order])
            values = spread.permute([order.index(axis) for axis in range(len(order))])
    write(x, key, values)


def _key(index: Any) -> Key:
    key = tuple(map(_key_part, index if isinstance(index, tuple) else (index,)))
    if is_basic(key) and ... not in key:
        return (*key, ...)  # So that even a single element comes back as a view.
    return key


def _key_part(part: Any) -> Any:
    if type(part) is int or part is None or part is ...:
        return part
    if isinstance(part, slice):
        bounds = (part.start, part.stop, part.step)
        return slice(*[None if bound is None else operator.index(bound) for bound in bounds])
    array = copy_to_array(part)  # A copy: backward needs the indices as they are now.
    if array.dtype == dtypes.boolean:
        return array
    if array.dtype.kind == "f" and array.size:
        raise IndexError(f"indices must be integers or booleans, not {array.dtype}: use long()")
    if array.ndim == 0 and not isinstance(array, StandIn):
        return int(array)
    return array.astype(dtypes.int64, copy=False)


def _pytorch_order(key: Key, ndim: int, result_ndim: int) -> list[int] | None:
    """How to reorder NumPy's result of x[0, :, [1, 2]], in which the array's axes come first.

    NumPy counts the 0 as another array, apart from the first. PyTorch applies it beforehand.
    """
    kinds = "".join(
        ":" if part is None or part is ... or isinstance(part, slice)
        else "a" if getattr(part, "ndim", 0) else "i"
        for part in key
    )  # fmt: skip
    if "a" not in kinds or ":" not in kinds.strip(":") or ":" in kinds.strip(":i"):
        return None
    arrays = [part for part, kind in zip(key, kinds) if kind == "a"]
    picked = max(1 if part.dtype == dtypes.boolean else part.ndim for part in arrays)
    first = kinds.index("a")
    if any(part is ... for part in key[:first]):
        used = sum(part.ndim if part.dtype == dtypes.boolean else 1 for part in arrays)
        after = ndim - used - kinds.count("i") + sum(part is None for part in key)
        before = after - kinds[first:].count(":")
    else:
        before = kinds[:first].count(":")
    return [*range(picked, picked + before), *range(picked), *range(picked + before, result_ndim)]


def _key_along(name: str, x: Tensor, dim: int, index: Operand) -> Key:
    """The key that takes `index` along `dim`, and its own position along every other dimension."""
    axis, places = axis_of(dim, x.ndim), as_operand(index)._array
    if places.ndim != x.ndim or any(
        places.shape[i] > x.shape[i] for i in range(x.ndim) if i != axis
    ):
        raise ShapeError(
            f"{name} needs an index with as many dimensions as its input, and no larger outside "
            f"dimension {dim}, but the input has shape {x.shape} and the index {places.shape}"
        )
    key: list[Any] = list(np.indices(places.shape, sparse=True))
    if key:
        key[axis] = _checked(name, places, x.shape[axis])
    return tuple(key)


def _checked(name: str, places: Any, size: int) -> Any:
    message = f"{name} got the index {{}}, outside 0 to {size - 1}"
    require((places >= 0) & (places < size), places, IndexError, message)
    return places


def gather(x: Operand, dim: int, index: Operand) -> Tensor:
    x = as_operand(x)
    return getitem(x, _key_along("gather", x, dim, index)) if x.ndim else x.clone()


def index_select(x: Operand, dim: int, index: Operand) -> Tensor:
    x = as_operand(x)
    axis = axis_of(dim, x.ndim)
    places = _checked("index_select", as_operand(index).reshape(-1)._array, x.shape[axis])
    return getitem(x, (slice(None),) * axis + (places,))


def scatter(x: Operand, dim: int, index: Operand, src: Any = None, *, value: Any = None) -> Tensor:
    """A copy of `x` with `src` written where `gather` would read."""
    result, values = as_operand(x).clone(), value if src is None else src
    if getattr(values, "ndim", 0):
        values = values[tuple(slice(size) for size in as_operand(index).shape)]
    setitem(result, _key_along("scatter", result, dim, index), values)
    return result


def nonzero(x: Operand, *, as_tuple: bool = False) -> Any:
    places = adopt(np.argwhere(as_operand(x)._array))
    return places.unbind(1) if as_tuple else places


def one_hot(labels: Operand, num_classes: int = -1) -> Tensor:
    labels = as_operand(labels)
    if labels.is_floating_point():
        raise TypeError(f"one_hot takes integer labels, not {labels.dtype}: use long()")
    count = int(labels.max()) + 1 if num_classes == -1 else num_classes
    _checked("one_hot", labels._array, count)
    return (labels.unsqueeze(-1) == np.arange(count)).long()
