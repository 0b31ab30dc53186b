"""Making tensors from data, and from nothing."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np

from .. import core
from ..ops.dialect import Array
from ..ops.memory import aligned_zeros
from . import devices, dtypes
from .dims import sizes_of
from .record import adopt, as_operand, copy_to_array

if TYPE_CHECKING:
    from .tensor import Tensor


class Options(TypedDict, total=False):
    """The keywords that every maker of tensors takes."""

    dtype: Any
    device: Any
    requires_grad: bool
    pin_memory: bool


def finish(
    array: Array,
    default: dtypes.DType,
    /,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Turn a fresh array into a leaf Tensor, as the `Options` say."""
    if device is not None:
        devices.device(device)
    made = adopt(array.astype(default if dtype is None else dtypes.supported(dtype), copy=False))
    return made.requires_grad_() if requires_grad else made


def _dtype(options: Options, default: dtypes.DType | None = None) -> Any:
    return default if options.get("dtype") is None else dtypes.supported(options["dtype"])


def tensor(data: Any, **options: Unpack[Options]) -> Tensor:
    """A new leaf with a copy of `data`. Python floats become float32."""
    with core.no_grad():  # A list may hold Tensors, whose values are all that is wanted here.
        array = copy_to_array(data, _dtype(options))
    return finish(array, array.dtype, **options)


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    if isinstance(data, core.Tensor):
        return data.to(dtype=dtype, device=device)
    return tensor(data, dtype=dtype, device=device)


def from_numpy(array: np.ndarray[Any, Any]) -> Tensor:
    """A copy, so that NumPy cannot change the tensor behind its back."""
    return tensor(array)


def full(size: Any, fill_value: Any, **options: Unpack[Options]) -> Tensor:
    number = fill_value.item() if isinstance(fill_value, np.generic) else fill_value
    value = copy_to_array(number, _dtype(options))
    return finish(np.broadcast_to(value, sizes_of((size,))).copy(), value.dtype, **options)


def zeros(*sizes: Any, size: Any = None, **options: Unpack[Options]) -> Tensor:
    dtype = _dtype(options, dtypes.float32)
    return finish(aligned_zeros(sizes_of(sizes, size), dtype), dtype, **options)


def ones(*sizes: Any, size: Any = None, **options: Unpack[Options]) -> Tensor:
    return full(sizes_of(sizes, size), 1.0, **options)


empty = zeros  # Leftover memory would make runs differ.


def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Tensor:
    return finish(np.eye(n, m, dtype=bool), dtypes.float32, **options)


def arange(start: Any = 0, end: Any = None, step: Any = 1, **options: Unpack[Options]) -> Tensor:
    bounds = [0, start, step] if end is None else [start, end, step]
    first, last, stride = [x.item() if hasattr(x, "item") else x for x in bounds]
    if stride == 0:
        raise ValueError("the step of arange cannot be 0")
    whole = all(isinstance(x, Integral) for x in (first, last, stride))
    values = np.arange(first, last, stride)
    return finish(values, dtypes.int64 if whole else dtypes.float32, **options)


def linspace(start: float, end: float, steps: int, **options: Unpack[Options]) -> Tensor:
    return finish(np.linspace(float(start), float(end), steps), dtypes.float32, **options)


def logspace(
    start: float, end: float, steps: int, base: float = 10, **options: Unpack[Options]
) -> Tensor:
    return finish(
        np.logspace(float(start), float(end), steps, base=base), dtypes.float32, **options
    )


def like(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Turn `zeros` into `zeros_like`, which takes the shape and dtype of a tensor."""

    def make_like(input: Any, *args: Any, dtype: Any = None, **options: Any) -> Tensor:
        x = as_operand(input)
        return make(x.shape, *args, dtype=x.dtype if dtype is None else dtype, **options)

    return make_like


def new(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Turn `zeros` into the method `new_zeros`, which takes the dtype of its tensor."""

    def make_new(x: Tensor, *args: Any, dtype: Any = None, **options: Any) -> Tensor:
        return make(*args, dtype=x.dtype if dtype is None else dtype, **options)

    return make_new


zeros_like = empty_like = like(zeros)
ones_like = like(ones)
full_like = like(full)


def typed(dtype: dtypes.DType, *args: Any) -> Tensor:
    """PyTorch's older constructors take either data or sizes."""
    if all(isinstance(arg, Integral) for arg in args):
        return zeros(args or 0, dtype=dtype)
    data = args[0]
    if len(args) > 1 or (type(data) is tuple and data and all(type(n) is int for n in data)):
        raise TypeError(f"{args} may be data or a shape: use tensor(data) or zeros(shape)")
    return tensor(data, dtype=dtype)


class Typed:
    """`FloatTensor` and its kin, which also stand for their dtype, as in `x.type(FloatTensor)`."""

    def __init__(self, dtype: dtypes.DType) -> None:
        self.dtype = dtype

    def __call__(self, *args: Any) -> Tensor:
        return typed(self.dtype, *args)


FloatTensor, DoubleTensor = Typed(dtypes.float32), Typed(dtypes.float64)
LongTensor, IntTensor = Typed(dtypes.int64), Typed(dtypes.int32)
ByteTensor, BoolTensor = Typed(dtypes.uint8), Typed(dtypes.boolean)


def is_tensor(obj: Any) -> bool:
    return isinstance(obj, core.Tensor)
