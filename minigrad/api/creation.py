"""Making tensors from data, and from nothing."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, Unpack

import numpy as np

from ..core import dtypes
from ..ops.memory import aligned_zeros
from .dims import sizes_of
from .properties import TYPED, Options, chosen_dtype, filled
from .public import Tensor, as_operand, made


def tensor(data: Any, **options: Unpack[Options]) -> Tensor:
    """A new leaf with a copy of `data`. Python floats get the default dtype, float32."""
    return Tensor._of(data, **options)


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """`data` as a tensor, which shares its memory if it is a tensor or an ndarray of that dtype."""
    if not isinstance(data, Tensor):
        data = Tensor._sharing(data, None if dtype is None else dtypes.supported(dtype))
    return data.to(dtype=dtype, device=device)  # type: ignore[no-any-return]


def from_numpy(array: np.ndarray[Any, Any]) -> Tensor:
    """A tensor that shares the memory of `array`: a write to one changes both.

    An array that is read-only, runs backwards or has another byte order is copied.
    """
    return Tensor._sharing(array)


def full(size: Any, fill_value: Any, **options: Unpack[Options]) -> Tensor:
    array = filled(size, fill_value, chosen_dtype(options))
    return made(array, array.dtype, **options)


def zeros(*sizes: Any, size: Any = None, **options: Unpack[Options]) -> Tensor:
    dtype = chosen_dtype(options, dtypes.default)
    return made(aligned_zeros(sizes_of(sizes, size), dtype), dtype, **options)


def ones(*sizes: Any, size: Any = None, **options: Unpack[Options]) -> Tensor:
    return full(sizes_of(sizes, size), 1.0, **options)


empty = zeros  # Leftover memory would make runs differ.


def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Tensor:
    return made(np.eye(n, m, dtype=bool), dtypes.default, **options)


def arange(start: Any = 0, end: Any = None, step: Any = 1, **options: Unpack[Options]) -> Tensor:
    bounds = [0, start, step] if end is None else [start, end, step]
    first, last, stride = [x.item() if hasattr(x, "item") else x for x in bounds]
    if stride == 0:
        raise ValueError("the step of arange cannot be 0")
    whole = all(isinstance(x, Integral) for x in (first, last, stride))
    values = np.arange(first, last, stride)
    return made(values, dtypes.int64 if whole else dtypes.default, **options)


def linspace(start: float, end: float, steps: int, **options: Unpack[Options]) -> Tensor:
    return made(np.linspace(float(start), float(end), steps), dtypes.default, **options)


def logspace(
    start: float, end: float, steps: int, base: float = 10, **options: Unpack[Options]
) -> Tensor:
    return made(np.logspace(float(start), float(end), steps, base=base), dtypes.default, **options)


def like(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Turn `zeros` into `zeros_like`, which takes the shape and dtype of a tensor."""

    def make_like(input: Any, *args: Any, dtype: Any = None, **options: Any) -> Tensor:
        x = as_operand(input)
        return make(x.shape, *args, dtype=x.dtype if dtype is None else dtype, **options)

    return make_like


zeros_like = empty_like = like(zeros)
ones_like = like(ones)
full_like = like(full)


class Typed:
    """`FloatTensor` and its kin, which also stand for their dtype, as in `x.type(FloatTensor)`."""

    def __init__(self, dtype: dtypes.DType) -> None:
        self.dtype = dtype

    def __call__(self, *args: Any, device: Any = None) -> Tensor:
        return Tensor._typed(self.dtype, *args).to(device)

    def __instancecheck__(self, instance: Any) -> bool:
        return isinstance(instance, Tensor) and instance.dtype == self.dtype

    def __or__(self, other: Any) -> Any:
        return Tensor | other  # In an annotation.


(
    HalfTensor, FloatTensor, DoubleTensor,
    ShortTensor, IntTensor, LongTensor,
    CharTensor, ByteTensor, BoolTensor,
) = map(Typed, TYPED.values())  # fmt: skip


def set_default_tensor_type(t: Typed) -> None:
    dtypes.set_default_dtype(t.dtype)


def is_tensor(obj: Any) -> bool:
    return isinstance(obj, Tensor)
