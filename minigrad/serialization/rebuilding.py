"""Our own versions of the functions that a PyTorch file calls to rebuild its tensors and arrays.

Each checks its arguments, since they come from the file. It raises ValueError or TypeError.
"""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from ..api import Tensor
from ..api.public import wrap
from ..core import dtypes
from ..core.extension import Storage
from ..nn import Parameter
from ..ops.primitives import Array, read_only

# `torch.load` refuses NumPy's arrays by default. So ours are saved as tensors, which it reads, and
# the key of their storage tells us to make arrays of them again.
ARRAY_KEY = "array"


class StorageType(NamedTuple):
    """Stands for a class such as `torch.FloatStorage`."""

    dtype: dtypes.DType
    is_bfloat16: bool = False

    @property
    def itemsize(self) -> int:
        """The bytes that an element takes in the file."""
        return 2 if self.is_bfloat16 else self.dtype.itemsize


class Memory:
    """A storage of the file: the elements that one or more of its tensors are views of."""

    def __init__(self, key: str, kind: StorageType, array: Array, storage: Storage) -> None:
        self.key, self.kind, self.array, self.storage = key, kind, array, storage


def tensor(
    memory: Memory,
    offset: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    requires_grad: bool = False,
    hooks: Any = None,
    flags: Any = None,
) -> Tensor | Array:
    """The tensor that starts `offset` elements into `memory`, and shares it."""
    if not isinstance(memory, Memory):
        raise TypeError("a tensor is not made of a storage")
    array = _view(memory.array, offset, shape, strides)
    if flags:
        raise ValueError("a tensor is a negated or conjugated view")
    if memory.key.startswith(ARRAY_KEY):
        return array
    return wrap(array, memory.storage).requires_grad_(bool(requires_grad))


def tensor_of_dtype(
    memory: Memory, offset: int, shape: Any, strides: Any, grad: bool, hooks: Any, dtype: Any
) -> Tensor | Array:
    """Like `tensor`, for a dtype that has no storage class, and so is stored as bytes."""
    if not isinstance(memory, Memory) or dtype is not dtypes.uint16:
        raise ValueError(f"a tensor has the dtype {dtype}, which is not read")
    typed = Memory(memory.key, memory.kind, memory.array.view(dtype), memory.storage)
    return tensor(typed, offset, shape, strides, grad)


def _view(flat: Array, offset: int, shape: Any, strides: Any) -> Array:
    numbers = (offset, *shape, *strides)
    if len(shape) != len(strides) or not all(type(n) is int and n >= 0 for n in numbers):
        raise ValueError("a tensor's offset, shape or strides are not valid")
    if 0 in shape:
        return np.empty(shape, flat.dtype)
    if offset + sum((size - 1) * stride for size, stride in zip(shape, strides)) >= flat.size:
        raise ValueError(f"a tensor of shape {shape} reaches past the end of its storage")
    steps = [stride * flat.itemsize for stride in strides]
    view = np.ndarray(shape, flat.dtype, flat, offset * flat.itemsize, steps)
    expanded = any(size > 1 and stride == 0 for size, stride in zip(shape, strides))
    return read_only(view) if expanded else view


def parameter(data: Tensor, requires_grad: bool = True, *hooks_and_state: Any) -> Parameter:
    """A Parameter on the memory of `data`."""
    if not isinstance(data, Tensor):
        raise TypeError("a parameter is not made of a tensor")
    return Parameter(data, bool(requires_grad))


def tensor_with_attributes(rebuild: Any, kind: Any, arguments: Any, attributes: Any) -> Any:
    """A tensor to which a program had added attributes. They are left out."""
    if rebuild not in (tensor, tensor_of_dtype):
        raise TypeError("a tensor is not made in a way that is known")
    return rebuild(*arguments)


def latin1_bytes(text: str = "", encoding: str = "latin1") -> bytes:
    """Bytes, which the pickle protocol that PyTorch uses holds as text."""
    if encoding not in ("latin1", "latin-1"):
        raise ValueError(f"bytes have the encoding {encoding!r}")
    return text.encode("latin1")


def numpy_dtype(code: str, *options: Any) -> dtypes.DType:
    """A NumPy dtype of numbers, strings or objects, but not of records."""
    if not re.fullmatch(r"[biufcSUO]\d{1,7}", code):
        raise ValueError(f"a NumPy array has the dtype {code!r}, which is not read")
    return np.dtype("O" if code[0] == "O" else code)


def numpy_scalar(dtype: dtypes.DType, data: bytes | str) -> Any:
    """A NumPy scalar, such as an accuracy that `np.mean` gave."""
    return numpy_array(data, dtype, (), "C")[()]


def numpy_array(data: Any, dtype: dtypes.DType, shape: tuple[int, ...], order: Any) -> Array:
    """An array with a copy of the bytes `data`."""
    data = latin1_bytes(data) if isinstance(data, str) else data  # As Python 2 saved it.
    return np.frombuffer(data, dtype).reshape(shape, order=order).copy("K")


def empty_array(*ignored: Any) -> Array:
    """The array that `fill_array` will fill."""
    return np.empty(0, np.int8)


def fill_array(array: Array, state: tuple[Any, ...]) -> None:
    """Give an array from `empty_array` its shape, dtype and values."""
    _, shape, dtype, fortran, data = state
    data = latin1_bytes(data) if isinstance(data, str) else data
    width = 1 if dtype.hasobject else dtype.itemsize  # Objects come as a list.
    valid = isinstance(dtype, np.dtype) and all(type(n) is int and n >= 0 for n in shape)
    if array.size or not valid or math.prod(shape) * width != len(data):
        raise ValueError("a NumPy array's data does not fit its shape")
    array.__setstate__((1, shape, dtype, fortran, data))
