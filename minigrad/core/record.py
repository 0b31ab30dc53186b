"""Running an op on Tensors, and recording that it ran."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy import ndarray

from .. import core
from ..ops import pointwise
from ..ops.dialect import Array, StandIn
from ..ops.op import Op
from . import dtypes
from .dtypes import float32, float64
from .graph import OpNode, Source, Storage
from .mode import QUIET, mode

if TYPE_CHECKING:
    from .tensor import Tensor

Operand: TypeAlias = "Tensor | np.ndarray[Any, Any] | np.generic | float"


class ShapeError(RuntimeError, ValueError):
    """Shapes that do not go together. PyTorch raises the first base class, NumPy the second."""


def apply(op: Op, *operands: Any, **options: Any) -> Tensor:
    """Run `op`. If an operand needs a gradient, the result remembers how it was made."""
    values: list[Any] = []
    storages: list[Storage | None] = []
    parents: list[Source | None] = []
    recording = mode.recording
    tracked = False
    for x in operands if _are_settled(operands) else _settle(op, operands):
        if not isinstance(x, core.Tensor):
            values.append(x)
            storages.append(None)
            parents.append(None)
            continue
        value, source = x._array, x._node
        if x._view is not None:
            if recording:
                x._view.check_current(op.name)
        elif source is None and not options and type(value) is ndarray and not value.shape:
            value = value[()]  # Arithmetic on a NumPy scalar is ten times as quick.
        values.append(value)
        storages.append(x._storage)
        if x._requires_grad:
            tracked = recording
            parents.append(x if source is None else source)
        else:
            parents.append(None)

    try:
        run = QUIET.copy().run
        out = run(op.forward, *values, **options) if options else run(op.forward, *values)
    except ValueError as error:
        raise _shape_error(op, values, options, error) from error

    storage, node = Storage(), None
    if tracked and op.rules:
        for name in op.options:
            values.append(options[name])
        values.append(out)
        storages.append(storage)
        node = OpNode(op, parents, values, storages)
    result = wrap(out, storage, node)
    if mode.on_forward is not None:
        mode.on_forward(op.name, values[: len(parents)], result)
    return result


def wrap(array: Array, storage: Storage, source: Source | None = None) -> Tensor:
    """A Tensor around `array`, with no copy. Its gradient, if any, goes to `source`."""
    tensor = object.__new__(core.Tensor)
    tensor._array = array
    tensor._storage = storage
    tensor._node = source  # type: ignore[assignment]
    tensor._requires_grad = source is not None
    tensor._grad = tensor._view = None
    return tensor


def adopt(array: Array) -> Tensor:
    """A new leaf Tensor that takes over `array`, which nothing else may hold."""
    return wrap(array if mode.trace is None else mode.trace.lift(array), Storage())


def as_operand(x: Any) -> Tensor:
    """`x` if it is a Tensor, or else a Tensor with a copy of it."""
    return x if isinstance(x, core.Tensor) else adopt(copy_to_array(x))


def as_dtype(x: Any, dtype: dtypes.DType) -> Tensor:
    """Like `as_operand`, but in `dtype`. A Python float does not pass through float32."""
    return convert(x, dtype) if isinstance(x, core.Tensor) else adopt(copy_to_array(x, dtype))


def copy_to_array(data: Any, dtype: dtypes.DType | None = None) -> Array:
    """A fresh array of `data`. Python floats become float32; arrays keep their dtype."""
    if isinstance(data, core.Tensor):
        data = data._array
    if isinstance(data, StandIn):
        return _typed(data, dtype, copy=True)
    if hasattr(data, "__array__"):
        return _typed(np.asarray(data), dtype, copy=True)
    found: set[dtypes.DType] = set()
    numbers = _unpacked(data, found)
    array = np.array(numbers)
    if dtype is None and array.dtype == np.float64:
        dtype = dtypes.float64 if dtypes.float64 in found else dtypes.float32
    elif dtype is not None and dtype.kind in "iu" and array.dtype != dtype:
        array = np.array(numbers, dtype)  # Refuses 300 as a byte, which astype would wrap around.
    return _typed(array, dtype, copy=False)


def _unpacked(data: Any, found: set[dtypes.DType]) -> Any:
    """Nested lists without Tensors in them. Adds the dtype of each array among them to `found`."""
    if isinstance(data, list | tuple):
        plain = set(map(type, data)) <= {bool, int, float}
        return data if plain else [_unpacked(part, found) for part in data]
    if isinstance(data, core.Tensor):
        if data._requires_grad and mode.recording:
            raise TypeError("tensors in a list would lose their gradient: join them with stack()")
        data = data.numpy().reshape(() if data.numel() == 1 else data.shape)  # As in PyTorch.
    if isinstance(data, np.ndarray | np.generic):
        found.add(data.dtype)
    return data


def _typed(array: Array, dtype: dtypes.DType | None, copy: bool) -> Array:
    if dtype is None or array.dtype.kind not in "biuf":  # NumPy would turn None into NaN.
        dtype = dtypes.supported(array.dtype)
    return QUIET.copy().run(array.astype, dtype, order="C", copy=copy)


def _are_settled(operands: tuple[Any, ...]) -> bool:
    """Whether there are just plain numbers and Tensors of one float dtype, as nearly always."""
    dtype = None
    for x in operands:
        if isinstance(x, core.Tensor):
            if dtype is None:
                dtype = x._array.dtype
            elif x._array.dtype is not dtype:
                return False
        elif type(x) is not float and type(x) is not int:
            return False
    return dtype is float32 or dtype is float64


def _settle(op: Op, operands: tuple[Any, ...]) -> tuple[Any, ...]:
    """The operands as plain numbers and Tensors of one dtype."""
    if len(operands) == 1 and isinstance(operands[0], core.Tensor) and not op.floats:
        return operands
    # A NumPy scalar counts as a plain number, so np.float64(2) does not widen a float32 tensor.
    plain = [x.item() if isinstance(x, np.generic) else x for x in operands]
    settled = [x if isinstance(x, Real) else as_operand(x) for x in plain]
    if not any(isinstance(x, core.Tensor) for x in settled):
        settled[0] = as_operand(settled[0])
    dtype = dtypes.common([x._array if isinstance(x, core.Tensor) else x for x in settled])
    if op.floats and dtype.kind != "f":
        dtype = dtypes.float32
    return tuple(convert(x, dtype) if isinstance(x, core.Tensor) else x for x in settled)


def convert(x: Tensor, dtype: dtypes.DType) -> Tensor:
    if x._array.dtype == dtype:
        return x
    return apply(pointwise.cast, x if dtype.kind == "f" else x.detach(), dtype=dtype)


def _shape_error(
    op: Op, values: list[Any], options: dict[str, Any], error: Exception
) -> ShapeError:
    broadcasting = "from the last dimension on, sizes must be equal or 1"
    hint = op.hint or (broadcasting if "broadcast" in str(error) else str(error).rstrip("."))
    shapes = " and ".join(str(value.shape) for value in values if hasattr(value, "shape"))
    shown = [f"{name}={options[name]}" for name in ("to", "order", "window") if name in options]
    shown += [f"a mask of shape {options['mask'].shape}"] if "mask" in options else []
    detail = f" with {', '.join(shown)}" if shown else ""
    return ShapeError(f"{op.name} cannot take shape {shapes}{detail}: {hint}.")
