"""Turning what users pass into Tensors, and giving an op's operands one dtype."""

from functools import lru_cache
from numbers import Rational, Real
from typing import Any, Self, TypeAlias

import numpy as np

from ..core import dtypes
from ..core.dtypes import DType, float32, float64
from ..core.grad_mode import no_grad
from ..core.modes import mode
from ..core.tensor import Tensor
from ..core.views import memory_of
from ..ops import pointwise
from ..ops.errors import QUIET
from ..ops.op import Op
from ..ops.primitives import Array, DuckArray
from .user_frames import warn_user

Operand: TypeAlias = Tensor | np.ndarray[Any, Any] | np.generic | float


class GradientLost(TypeError):
    """Copying some data would cut the tensors among it off from the graph."""


class Operands(Tensor):
    @classmethod
    def _operand(cls, x: Any) -> Self:
        """`x` if it is a Tensor, or else a Tensor with a copy of it."""
        return x if isinstance(x, Tensor) else cls._adopt(copy_to_array(x))  # type: ignore[return-value]

    @classmethod
    def _as_dtype(cls, x: Any, dtype: DType) -> Self:
        """Like `_operand`, but in `dtype`. A Python float does not pass through float32."""
        if not isinstance(x, Tensor):
            return cls._adopt(copy_to_array(x, dtype))
        if x._array.dtype == dtype:
            return x  # type: ignore[return-value]
        source = x if dtype.kind == "f" else cls._wrap(x._array, x._storage)
        return cls._apply(pointwise.cast, source, dtype=dtype)

    @classmethod
    def _leading(cls, x: Any, others: tuple[Any, ...]) -> Self:
        """A function's first argument as a Tensor. A number takes the others' dtype."""
        if isinstance(x, Tensor) or not isinstance(x, Real | np.bool_):
            return cls._operand(x)
        x = plain(x)
        arrays = [y._array if isinstance(y, Tensor) else y for y in others if hasattr(y, "ndim")]
        return cls._as_dtype(x, dtypes.common([x, *[y for y in arrays if not np.isscalar(y)]]))

    @classmethod
    def _promoted(cls, op: Op, operands: tuple[Any, ...]) -> tuple[Any, ...]:
        """Every op comes through here, so this first looks for the usual case: nothing to do."""
        dtype, has_numbers = None, False
        for x in operands:
            if isinstance(x, Tensor) and (dtype is None or x._array.dtype is dtype):
                dtype = x._array.dtype
            elif type(x) is float or type(x) is int:
                has_numbers = True
            else:
                return cls._converted(op, operands)
        if dtype is float32 or dtype is float64:
            return operands
        if dtype is None or has_numbers or op.floats:
            return cls._converted(op, operands)
        return operands

    @classmethod
    def _converted(cls, op: Op, operands: tuple[Any, ...]) -> tuple[Any, ...]:
        """The operands as Tensors of one dtype, by PyTorch's rule, and plain numbers."""
        kinds: list[Any] = [
            (x._array.dtype, x._array.ndim > 0) if isinstance(x, Tensor) else type(x)
            for x in operands
        ]
        given: Any = operands
        if (dtype := _common(dtypes.default, *kinds)) is None:
            given = [x if isinstance(x, Real) else cls._operand(x) for x in map(plain, operands)]
            if not any(isinstance(x, Tensor) for x in given):
                given[0] = cls._operand(given[0])
            dtype = dtypes.common([x._array if isinstance(x, Tensor) else x for x in given])
        if op.floats and dtype.kind != "f":
            dtype = dtypes.default
        return tuple([cls._as_dtype(x, dtype) if isinstance(x, Tensor) else x for x in given])


@lru_cache(maxsize=1024)
def _common(default: DType, *kinds: Any) -> DType | None:
    """The dtype in which some operands are combined, or None if they need converting first.

    A Tensor is given as its dtype and whether it has dimensions, and anything else as its type.
    """
    tensors = [np.zeros((0,) * kind[1], kind[0]) for kind in kinds if type(kind) is tuple]
    numbers = [kind() for kind in kinds if type(kind) is type and kind in (bool, int, float)]
    complete = tensors and len(tensors) + len(numbers) == len(kinds)
    return dtypes.common(tensors + numbers) if complete else None


def plain(x: Any) -> Any:
    """A NumPy scalar or a Fraction as a Python number, and anything else as it is.

    Python's numbers take the dtype of the tensor that they meet, so np.float64(2) must become one,
    or it would widen a float32 tensor.
    """
    if type(x) is float or type(x) is int:
        return x
    if isinstance(x, np.generic):
        return x.item()
    return float(x) if isinstance(x, Rational) and not isinstance(x, int) else x


def setting(x: Any) -> Any:
    """The value of an option such as `alpha` as a Python number, even if it is a Tensor."""
    if isinstance(x, Tensor):
        if x._requires_grad:
            raise TypeError("this argument is a plain number and gets no gradient: use item()")
        return x._array.item()
    return x.item() if isinstance(x, np.ndarray) else plain(x)


def copy_to_array(data: Any, dtype: DType | None = None) -> Array:
    """A fresh array of `data`. Python floats get the default dtype; arrays keep their own."""
    if isinstance(data, Tensor):
        data = data._array
        if type(data) is np.ndarray and (dtype is None or dtype is data.dtype):
            return data.copy()
    elif mode.trace is not None:  # A Python float may differ from one compiled call to the next.
        data = mode.trace.number(data, dtype or dtypes.default)
    if isinstance(data, DuckArray):
        return _typed(data, dtype, copy=True)
    if hasattr(data, "__array__"):
        return _typed(np.asarray(data), dtype, copy=True)
    if type(data) in (int, float) and dtype is not None and dtype.kind == "f" and abs(data) < 6e4:
        return np.array(data, dtype)  # Which cannot overflow.
    if data is None:
        raise TypeError(
            "expected a tensor, but got None. A function or a `forward` with no `return` gives "
            "None, and so does `.grad` before `backward()`."
        )
    found: set[DType] = set()
    numbers = _unpacked(data, found)
    array = np.array(numbers)
    if dtype is None and array.dtype == float64:
        dtype = float64 if float64 in found else dtypes.default
    elif dtype is None and array.dtype == np.intp and not found:  # Which may have only 32 bits.
        dtype = dtypes.int64
    elif dtype is not None and dtype.kind in "iu" and array.dtype != dtype:
        array = np.array(numbers, dtype)  # Refuses 300 as a byte, which astype would wrap around.
    return _typed(array, dtype, copy=False)


def copy_of_values(data: Any, dtype: DType | None) -> Array:
    """`copy_to_array` for a new leaf, with a warning if that leaves a graph behind."""
    if not (isinstance(data, Tensor) and data._source() is not None and mode.recording):
        try:
            return copy_to_array(data, dtype)
        except GradientLost:
            pass
    warn_user(
        "this makes a new tensor from one that requires a gradient, so no gradient will flow back "
        "through it. To stay in the graph, use the tensor itself, or stack() for a list of them. "
        "If the values are all that you want, call detach() first."
    )
    with no_grad():
        return copy_to_array(data, dtype)


def _unpacked(data: Any, found: set[DType]) -> Any:
    """Nested lists without Tensors in them. Adds the dtype of each array among them to `found`."""
    if isinstance(data, list | tuple):
        flat = set(map(type, data)) <= {bool, int, float}
        return data if flat else [_unpacked(part, found) for part in data]
    if isinstance(data, Tensor):
        if data._requires_grad and mode.recording:
            raise GradientLost(
                "tensors in a list would lose their gradient: join them with stack()"
            )
        data = np.asarray(memory_of(data))
        data = data.reshape(() if data.size == 1 else data.shape)  # As in PyTorch.
    if isinstance(data, np.ndarray | np.generic):
        found.add(data.dtype)
        return data
    return plain(data)


def _typed(array: Array, dtype: DType | None, copy: bool) -> Array:
    """`array` in C order and in `dtype`, or else in its own dtype if a tensor can hold that."""
    if dtype is None or array.dtype.kind not in "biuf":  # NumPy would turn None into NaN.
        dtype = dtypes.supported(array.dtype)
    if dtype is array.dtype:  # Nothing can overflow.
        return array.astype(dtype, order="C", copy=copy)
    return QUIET.copy().run(array.astype, dtype, order="C", copy=copy)
