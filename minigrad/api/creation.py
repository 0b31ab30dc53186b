"""Functions that make new tensors. Most take `dtype`, `device` and `requires_grad` as options."""

from __future__ import annotations

from numbers import Integral
from typing import Any, Unpack

import numpy as np

from ..core import dtypes
from ..ops.memory import aligned_zeros
from .dims import sizes_of
from .operands import Operand
from .properties import TYPED, Options, chosen_dtype, filled
from .public import Tensor, as_operand, made


def tensor(data: Any, **options: Unpack[Options]) -> Tensor:
    """A new leaf with a copy of `data`: a number, nested lists, an ndarray or a tensor.

    Python's floats become float32 and its integers int64, while an array keeps its dtype. The
    options are `dtype`, `requires_grad` and `device`.

    >>> minigrad.tensor([[1, 2], [3, 4]])
    tensor([[1, 2],
            [3, 4]])
    >>> minigrad.tensor([0.5, 2], requires_grad=True)
    tensor([0.5000, 2.0000], requires_grad=True)
    """
    return Tensor._of(data, **options)


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """`data` as a tensor, which shares its memory if it is a tensor or an ndarray of `dtype`.

    A tensor stays in its graph. The only `device` is the CPU.
    """
    if not isinstance(data, Tensor):
        data = Tensor._sharing(data, None if dtype is None else dtypes.supported(dtype))
    return data.to(dtype=dtype, device=device)  # type: ignore[no-any-return]


def from_numpy(array: np.ndarray[Any, Any]) -> Tensor:
    """A tensor that shares the memory of `array`: a write to one changes both.

    It keeps the dtype, so NumPy's float64 needs `float()` before it meets a layer. An array that is
    read-only, runs backwards or has another byte order is copied.

    >>> minigrad.from_numpy(np.ones(2))
    tensor([1., 1.], dtype=float64)
    """
    return Tensor._sharing(array)


def full(size: Any, fill_value: Any, **options: Unpack[Options]) -> Tensor:
    """A tensor of the shape `size`, with `fill_value` in every element. Its type gives the dtype.

    The options are `dtype`, `requires_grad` and `device`.

    >>> minigrad.full((2, 2), 7)
    tensor([[7, 7],
            [7, 7]])
    """
    array = filled(size, fill_value, chosen_dtype(options))
    return made(array, array.dtype, **options)


def zeros(*sizes: Any, size: Any = None, **options: Unpack[Options]) -> Tensor:
    """A tensor of zeros, which are float32 by default.

    Give the `sizes` one by one, or as a tuple, which may be named `size`. The options are `dtype`,
    `requires_grad` and `device`.

    >>> minigrad.zeros(2, 3)
    tensor([[0., 0., 0.],
            [0., 0., 0.]])
    """
    dtype = chosen_dtype(options, dtypes.default)
    return made(aligned_zeros(sizes_of(sizes, size), dtype), dtype, **options)


def ones(*sizes: Any, size: Any = None, **options: Unpack[Options]) -> Tensor:
    """A tensor of ones, which are float32 by default.

    Give the `sizes` one by one, or as a tuple, which may be named `size`. The options are `dtype`,
    `requires_grad` and `device`.

    >>> minigrad.ones(3, dtype=minigrad.int64)
    tensor([1, 1, 1])
    """
    return full(sizes_of(sizes, size), 1.0, **options)


def empty(*sizes: Any, size: Any = None, **options: Unpack[Options]) -> Tensor:
    """A tensor to be filled later. It holds zeros, since leftover memory would make runs differ.

    Give the `sizes` one by one, or as a tuple, which may be named `size`. The options are `dtype`,
    `requires_grad` and `device`.
    """
    return zeros(*sizes, size=size, **options)


def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Tensor:
    """A matrix with `n` rows and `m` or else `n` columns: 1 on its diagonal, and 0 elsewhere.

    The options are `dtype`, `requires_grad` and `device`.

    >>> minigrad.eye(2)
    tensor([[1., 0.],
            [0., 1.]])
    """
    return made(np.eye(n, m, dtype=bool), dtypes.default, **options)


def arange(start: Any = 0, end: Any = None, step: Any = 1, **options: Unpack[Options]) -> Tensor:
    """The numbers from `start` up to but not including `end`, `step` apart, as with `range`.

    A single argument is the end. The dtype is int64 if all arguments are integers. The options are
    `dtype`, `requires_grad` and `device`.

    >>> minigrad.arange(4), minigrad.arange(0, 1, 0.25)
    (tensor([0, 1, 2, 3]), tensor([0.0000, 0.2500, 0.5000, 0.7500]))
    """
    bounds = [0, start, step] if end is None else [start, end, step]
    first, last, stride = [x.item() if hasattr(x, "item") else x for x in bounds]
    if stride == 0:
        raise ValueError("the step of arange cannot be 0")
    all_integers = all(isinstance(x, Integral) for x in (first, last, stride))
    values = np.arange(first, last, stride)
    return made(values, dtypes.int64 if all_integers else dtypes.default, **options)


def linspace(start: float, end: float, steps: int, **options: Unpack[Options]) -> Tensor:
    """A vector of `steps` evenly spaced numbers from `start` to `end`, both included.

    The options are `dtype`, `requires_grad` and `device`.

    >>> minigrad.linspace(0, 1, 5)
    tensor([0.0000, 0.2500, 0.5000, 0.7500, 1.0000])
    """
    return made(np.linspace(float(start), float(end), steps), dtypes.default, **options)


def logspace(
    start: float, end: float, steps: int, base: float = 10, **options: Unpack[Options]
) -> Tensor:
    """`base` raised to each of `linspace(start, end, steps)`."""
    return made(np.logspace(float(start), float(end), steps, base=base), dtypes.default, **options)


def with_dtype_of(x: Tensor, options: Options) -> Options:
    """The options, with the dtype of `x` unless they name another."""
    options["dtype"] = chosen_dtype(options, x.dtype)
    return options


def zeros_like(input: Operand, **options: Unpack[Options]) -> Tensor:
    """Zeros with the shape of `input` and, unless the options name another, its dtype.

    >>> minigrad.zeros_like(minigrad.tensor([4, 5]))
    tensor([0, 0])
    """
    x = as_operand(input)
    return zeros(x.shape, **with_dtype_of(x, options))


def empty_like(input: Operand, **options: Unpack[Options]) -> Tensor:
    """A tensor to be filled later, with the shape and dtype of `input`. It holds zeros."""
    x = as_operand(input)
    return zeros(x.shape, **with_dtype_of(x, options))


def ones_like(input: Operand, **options: Unpack[Options]) -> Tensor:
    """Ones with the shape of `input` and, unless the options name another, its dtype."""
    x = as_operand(input)
    return ones(x.shape, **with_dtype_of(x, options))


def full_like(input: Operand, fill_value: Any, **options: Unpack[Options]) -> Tensor:
    """`fill_value` in the shape of `input` and, unless the options name another, in its dtype."""
    x = as_operand(input)
    return full(x.shape, fill_value, **with_dtype_of(x, options))


class TensorType:
    """One of PyTorch's older constructors, such as `FloatTensor`, whose `args` are data or sizes.

    It also stands for its dtype, in `x.type(FloatTensor)` and `isinstance(x, FloatTensor)`.
    The only `device` is the CPU.
    """

    def __init__(self, dtype: dtypes.DType) -> None:
        self.dtype = dtype

    def __call__(self, *args: Any, device: Any = None) -> Tensor:
        return Tensor._typed(self.dtype, *args).to(device)

    def __instancecheck__(self, instance: Any) -> bool:
        return isinstance(instance, Tensor) and instance.dtype == self.dtype

    def __or__(self, other: Any) -> Any:
        return Tensor | other  # For annotations such as `FloatTensor | None`.


# Type checkers get no type for these, since programs also use them as classes, in annotations.
_TYPES: Any = map(TensorType, TYPED.values())
(
    HalfTensor, FloatTensor, DoubleTensor,
    ShortTensor, IntTensor, LongTensor,
    CharTensor, ByteTensor, BoolTensor,
) = _TYPES  # fmt: skip


def set_default_tensor_type(t: TensorType) -> None:
    """The older form of `set_default_dtype`, for which `t` is a type such as `DoubleTensor`."""
    dtypes.set_default_dtype(t.dtype)


def is_tensor(obj: Any) -> bool:
    """Whether `obj` is a Tensor."""
    return isinstance(obj, Tensor)
