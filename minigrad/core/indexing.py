"""Reading and assigning parts of a tensor."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..ops import shapes as ops
from ..ops.dialect import Key, StandIn, is_basic, read_only, require
from . import dtypes
from .dims import axis_of
from .record import Operand, ShapeError, adopt, apply, as_dtype, as_operand, copy_to_array
from .views import apply_view
from .writes import write

if TYPE_CHECKING:
    from .tensor import Tensor


def getitem(x: Tensor, index: Any) -> Tensor:
    key = _key(index)
    if is_basic(key):
        return apply_view(ops.index, x, key=key)
    key, first, picked = _settled(key, x.ndim)
    result = apply(ops.index, x, key=key)
    if not picked:
        # Only while tracing is a 0-d index not an int. Eagerly, this would have been a view.
        result._array = read_only(result._array)
    return result.movedim(range(picked), range(first, first + picked)).clone() if first else result


def setitem(x: Tensor, index: Any, values: Operand) -> None:
    key = _key(index)
    if not is_basic(key):
        key, first, picked = _settled(key, x.ndim)
        if first and np.ndim(values):
            shape = getitem(x.detach(), index).shape
            spread = as_dtype(values, x.dtype).expand(shape)
            values = spread.movedim(range(first, first + picked), range(picked))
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


def _settled(key: Key, ndim: int) -> tuple[Key, int, int]:
    """A key with arrays that NumPy and PyTorch read alike, how far its axes must then move to the
    right, and how many axes its arrays pick.

    In x[0, :, [1, 2]] NumPy counts the 0 as another array, and arrays that stand apart put their
    axes first. PyTorch applies the 0 beforehand, so the axes stay where the array is.
    """
    arrays = [part for part in key if _is_array(part)]
    picked = max((1 if part.dtype == dtypes.boolean else part.ndim for part in arrays), default=0)
    if len(arrays) in (0, len(key)):
        return key, 0, picked
    if dots := [place for place, part in enumerate(key) if part is ...]:
        used = sum(part is not None and part is not ... for part in key)
        used += sum(part.ndim - 1 for part in arrays if part.dtype == dtypes.boolean)
        key = (*key[: dots[0]], *[slice(None)] * (ndim - used), *key[dots[0] + 1 :])
    kinds = "".join(
        "a" if _is_array(part) else ":" if part is None or isinstance(part, slice) else "i"
        for part in key
    )
    if ":" not in kinds.strip(":") or ":" in kinds.strip(":i"):
        return key, 0, picked
    key = tuple(np.reshape(part, 1) if kind == "i" else part for part, kind in zip(key, kinds))
    return key, kinds[: kinds.index("a")].count(":"), picked


def _is_array(part: Any) -> bool:
    return hasattr(part, "ndim") and (part.ndim > 0 or part.dtype == dtypes.boolean)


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
    if places.dtype.kind not in "iu":
        raise TypeError(f"{name} takes integers as indices, not {places.dtype}: use long()")
    message = f"{name} got the index {{}}, outside 0 to {size - 1}"
    require((places >= 0) & (places < size), places, IndexError, message)
    return places


def gather(input: Operand, dim: int, index: Operand) -> Tensor:
    input = as_operand(input)
    return getitem(input, _key_along("gather", input, dim, index)) if input.ndim else input.clone()


def _key_of_slices(name: str, x: Tensor, dim: int, index: Operand) -> Key:
    axis = axis_of(dim, x.ndim)
    places = _checked(name, as_operand(index).reshape(-1)._array, x.shape[axis])
    return (slice(None),) * axis + (places,)


def index_select(input: Operand, dim: int, index: Operand) -> Tensor:
    input = as_operand(input)
    return getitem(input, _key_of_slices("index_select", input, dim, index))


def masked_select(input: Operand, mask: Operand) -> Tensor:
    spread = as_operand(input).where(mask, 0).to(as_operand(input).dtype)
    return spread[as_operand(mask).expand(spread.shape)]


def scatter(
    input: Operand, dim: int, index: Operand, src: Any = None, *, value: Any = None
) -> Tensor:
    """A copy of `input` with `src` written where `gather` would read."""
    result, values = as_operand(input).clone(), value if src is None else src
    if getattr(values, "ndim", 0):
        values = _corner(values, index)
    setitem(result, _key_along("scatter", result, dim, index), values)
    return result


def _corner(src: Operand, index: Operand) -> Tensor:
    """The part of `src` that `index` has places for."""
    src, shape = as_operand(src), as_operand(index).shape
    if src.ndim != len(shape) or any(map(operator.lt, src.shape, shape)):
        raise ShapeError(f"an index of shape {shape} needs more values than shape {src.shape} has")
    return src[tuple(map(slice, shape))]


def _added(x: Tensor, key: Key, values: Tensor) -> Tensor:
    return x + apply(ops.scatter_add, values.to(x.dtype), to=x.shape, keys=[_key(key)])


def scatter_add(input: Operand, dim: int, index: Operand, src: Operand) -> Tensor:
    """Like `scatter`, but adds, and a repeated index counts every time."""
    input = as_operand(input)
    return _added(input, _key_along("scatter_add", input, dim, index), _corner(src, index))


def index_add(
    input: Operand, dim: int, index: Operand, source: Operand, *, alpha: float = 1
) -> Tensor:
    """A copy of `input` with `source` added where `index_select` would read."""
    input, source = as_operand(input), as_operand(source)
    key = _key_of_slices("index_add", input, dim, index)
    if source.shape != (wanted := getitem(input.detach(), key).shape):
        raise ShapeError(f"index_add needs a source of shape {wanted}, not {source.shape}")
    return _added(input, key, source * alpha)


def nonzero(input: Operand, *, as_tuple: bool = False) -> Any:
    places = adopt(np.argwhere(as_operand(input)._array))
    return places.unbind(1) if as_tuple else places


def unique(
    input: Operand, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    """The distinct values, always sorted. They have no gradient."""
    array = as_operand(input).numpy(force=True)
    values, inverse, counts = np.unique(
        array, return_inverse=True, return_counts=True, equal_nan=False
    )
    found = [values, *[inverse.reshape(array.shape)] * return_inverse, *[counts] * return_counts]
    return tuple(map(as_operand, found)) if len(found) > 1 else as_operand(values)


def bincount(input: Operand, weights: Operand | None = None, minlength: int = 0) -> Tensor:
    input = as_operand(input)
    weights = (
        input.new_ones(input.shape, dtype=dtypes.int64) if weights is None else as_operand(weights)
    )
    length = max(minlength, int(input.max()) + 1 if input.numel() else 0)
    return index_add(weights.new_zeros(length), 0, input, weights)


def one_hot(tensor: Operand, num_classes: int = -1) -> Tensor:
    labels = as_operand(tensor)
    count = int(labels.max()) + 1 if num_classes == -1 else num_classes
    _checked("one_hot", labels._array, count)
    return (labels.unsqueeze(-1) == np.arange(count)).long()
