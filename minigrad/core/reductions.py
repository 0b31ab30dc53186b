"""Functions that combine or order elements along dimensions. Each is also a method of Tensor."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable
from numbers import Integral
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

from ..ops import reductions as ops
from ..ops.op import Op
from . import dtypes
from .dims import Dims, axes_of, axis_of, numpy_spelling
from .dtypes import DType
from .pointwise import isclose, maximum, minimum, where
from .record import Operand, ShapeError, apply, as_operand
from .shapes import cat
from .views import alone

if TYPE_CHECKING:
    from .tensor import Tensor


class Chosen(NamedTuple):
    values: Tensor
    indices: Tensor


def reduce(op: Op, x: Operand, dim: Dims, keepdim: bool) -> Tensor:
    x = as_operand(x)
    return apply(op, x, axes=axes_of(dim, x._array.ndim), keepdims=keepdim)


def _along(op: Op, x: Tensor, dim: int) -> Tensor:
    """Apply an op that keeps the shape and needs an axis, which a 0-d tensor lacks."""
    axis = axis_of(dim, x.ndim)
    return apply(op, x, axis=axis) if x.ndim else apply(op, x[None], axis=0).sum()


def _widened(x: Operand, dtype: DType | None) -> Tensor:
    """Integers add up as int64, so that a sum of bytes does not wrap around."""
    x = as_operand(x)
    if dtype is None and x._array.dtype.kind == "f":
        return x
    return x.to(dtype or dtypes.int64)


@numpy_spelling
def sum(
    input: Operand, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    total = reduce(ops.sum, _widened(input, dtype), dim, keepdim)
    return total if dtype is None else total.to(dtype)


@numpy_spelling
def mean(
    input: Operand, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    input = _widened(input, dtype)
    if input._array.dtype == dtypes.float16:  # Whose sums overflow at 65,504.
        return reduce(ops.mean, input.float(), dim, keepdim).half()
    return reduce(ops.mean, input, dim, keepdim)


@numpy_spelling
def prod(
    input: Operand, dim: int | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """Multiplies halves together, so that a zero needs no special gradient."""
    input = _widened(input, dtype)
    rest = input.flatten() if dim is None or not input.ndim else input.movedim(dim, 0)
    result = sum(rest[:0], 0, dtype=rest.dtype) + 1  # Ones, yet part of the graph.
    while len(rest):
        half, odd = divmod(len(rest), 2)
        result = result * rest[-1] if odd else result
        rest = rest[:half] * rest[half : 2 * half]
    return alone(result.unsqueeze(dim)) if keepdim and dim is not None and input.ndim else result


@numpy_spelling
def cumsum(input: Operand, dim: int, *, dtype: DType | None = None) -> Tensor:
    input = _widened(input, dtype)
    # A running float32 sum stops growing at 2 ** 24.
    return _along(ops.cumsum, input.double() if input.is_floating_point() else input, dim).to(
        input.dtype
    )


@numpy_spelling
def cumprod(input: Operand, dim: int) -> Tensor:
    """Each round doubles the number of factors in every element. Zeros need no special case."""
    result, step = _widened(input, None).clone(), 1
    length = result.size(dim) if result.ndim else 1
    while step < length:
        done, rest = result.split([step, length - step], dim)
        result = cat([done, rest * result.narrow(dim, 0, length - step)], dim)
        step *= 2
    return result


@numpy_spelling
def amax(input: Operand, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return reduce(ops.amax, input, dim, keepdim)


@numpy_spelling
def amin(input: Operand, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return reduce(ops.amin, input, dim, keepdim)


def _place_of(op: Op, x: Operand, dim: int | None, keepdim: bool) -> Tensor:
    x = as_operand(x)
    axis = None if dim is None or not x.ndim else axis_of(dim, x.ndim)
    return apply(op, x, axis=axis, keepdims=keepdim)


@numpy_spelling
def argmax(input: Operand, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return _place_of(ops.argmax, input, dim, keepdim)


@numpy_spelling
def argmin(input: Operand, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return _place_of(ops.argmin, input, dim, keepdim)


def _chosen(x: Operand, dim: Any, indices: Tensor, keepdim: bool = True) -> Chosen:
    chosen = Chosen(as_operand(x).gather(dim, indices), indices)
    return chosen if keepdim else Chosen(*[alone(part.squeeze(dim)) for part in chosen])


def _extreme(overall: Any, place_of: Any, of_two: Any) -> Callable[..., Any]:
    def extreme(
        input: Operand, other: Any = None, keepdim: bool = False, *, dim: Any = None
    ) -> Any:
        """One element; with a dimension, values and indices; with two tensors, one of each pair."""
        if isinstance(other, Integral | list | tuple):
            other, dim = None, other
        if isinstance(dim, list | tuple):
            raise TypeError("max and min take one dimension: for several, use amax or amin")
        if other is not None:
            return of_two(input, other)
        if dim is None:
            return overall(input, None, keepdim)
        return _chosen(input, dim, place_of(input, dim, True), keepdim)

    extreme.__name__ = extreme.__qualname__ = overall.__name__.removeprefix("a")
    return numpy_spelling(extreme)


max: Callable[..., Any] = _extreme(amax, argmax, maximum)
min: Callable[..., Any] = _extreme(amin, argmin, minimum)


@numpy_spelling
def median(input: Operand, dim: int | None = None, keepdim: bool = False) -> Any:
    """The lower of the two middle elements, or NaN if there is one."""
    input = as_operand(input)
    if dim is None or not input.ndim:
        middle = median(input.flatten(), 0)
        return middle.values if dim is None else middle
    order = argsort(input, dim)  # NaNs come last.
    middle, last = (order.narrow(dim, start, 1) for start in ((input.size(dim) - 1) // 2, -1))
    return _chosen(input, dim, where(any(input.isnan(), dim, True), last, middle), keepdim)


@numpy_spelling
def argsort(
    input: Operand, dim: int = -1, descending: bool = False, *, stable: bool = True
) -> Tensor:
    """Always stable."""
    input = as_operand(input)
    if not descending or not input.ndim:
        return _along(ops.argsort, input, dim)
    return input.shape[dim] - 1 - _along(ops.argsort, input.flip(dim), dim).flip(dim)


@numpy_spelling
def sort(input: Operand, dim: int = -1, descending: bool = False, *, stable: bool = True) -> Chosen:
    return _chosen(input, dim, argsort(input, dim, descending))


@numpy_spelling
def topk(
    input: Operand, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Chosen:
    order = argsort(input, dim, largest)
    return _chosen(input, dim, order.narrow(dim, 0, k).clone() if order.ndim else order)


@numpy_spelling
def count_nonzero(input: Operand, dim: Dims = None) -> Tensor:
    return sum(as_operand(input) != 0, dim)


@numpy_spelling
def any(input: Operand, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return sum(as_operand(input) != 0, dim, keepdim) > 0


@numpy_spelling
def all(input: Operand, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return sum(as_operand(input) == 0, dim, keepdim) == 0


def equal(input: Operand, other: Operand) -> bool:
    input, other = as_operand(input), as_operand(other)
    return input.shape == other.shape and bool(all(input == other))


def allclose(
    input: Operand, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    return bool(all(isclose(input, other, rtol, atol, equal_nan)))


@numpy_spelling
def var(
    input: Operand,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    input = as_operand(input)
    if isinstance(dim, bool):  # var(False)
        unbiased, dim = bool(dim), None
    if input.dtype == dtypes.float16:  # Whose squares overflow early.
        return var(input.float(), dim, unbiased, keepdim, correction=correction).half()
    axes = axes_of(dim, input.ndim)
    count = math.prod(input.shape[axis] for axis in axes)
    # Measured from the first element, equal numbers have no spread, however their mean rounds.
    first = input.detach()[tuple(slice(1 if i in axes else None) for i in range(input.ndim))]
    input = input - first
    freedom = count - (int(unbiased) if correction is None else correction)
    return sum((input - mean(input, dim, True)) ** 2, dim, keepdim) / builtins.max(freedom, 0)


def std(input: Operand, *args: Any, **kwargs: Any) -> Tensor:
    """Takes the arguments of `var`."""
    return _root(var(input, *args, **kwargs), 2)


@numpy_spelling
def norm(
    input: Operand, p: float | str | None = 2, dim: Dims = None, keepdim: bool = False
) -> Tensor:
    input = as_operand(input)
    if input.dtype not in (
        dtypes.float32,
        dtypes.float64,
    ):  # Squares would overflow or wrap around.
        result = norm(input.float(), p, dim, keepdim)
        return result.half() if input.is_floating_point() else result
    if p is None or p in (2, "fro"):
        return _root(sum(input * input, dim, keepdim), 2)
    if isinstance(p, str):
        raise ValueError(f"p is a number or 'fro', not {p!r}")
    if p == 0:
        return sum(input.sign().abs(), dim, keepdim)
    if p in (math.inf, -math.inf):
        return (amax if p > 0 else amin)(input.abs(), dim, keepdim)
    size = input.abs()
    return _root(sum(_root(size, 1 / p) if 0 < p < 1 else size**p, dim, keepdim), p)


def _linalg_norm(x: Operand, ord: Any = None, dim: Dims = None, keepdim: bool = False) -> Tensor:
    if ord not in (None, "fro") and len(axes_of(dim, as_operand(x).ndim)) > 1:
        raise ValueError(f"the matrix norm of order {ord} is not supported, only 'fro'")
    return norm(x, ord, dim, keepdim)


linalg = SimpleNamespace(
    norm=_linalg_norm,
    vector_norm=lambda x, ord=2, dim=None, keepdim=False: norm(x, ord, dim, keepdim),
)


def cdist(x1: Operand, x2: Operand, p: float = 2) -> Tensor:
    """The distance from each row of `x1` to each row of `x2`."""
    x1, x2 = as_operand(x1), as_operand(x2)
    if x1.ndim < 2 or x2.ndim < 2 or x1.shape[-1] != x2.shape[-1]:
        raise ShapeError(f"cdist needs rows of one length, not shape {x1.shape} and {x2.shape}")
    # A few rows at a time, since the differences take far more memory than the distances.
    rows = x1.split(2**22 // (x2.numel() + 1) + 1, -2)
    return cat([norm(part.unsqueeze(-2) - x2.unsqueeze(-3), p, -1) for part in rows], -2)


def _root(x: Tensor, degree: float) -> Tensor:
    """A root whose gradient at zero is 0. The true slope there is infinite, which makes NaNs."""
    zero = x == 0
    return where(zero, 0.0 if degree > 0 else math.inf, where(zero, 1.0, x) ** (1 / degree))


@numpy_spelling
def logsumexp(input: Operand, dim: Dims, keepdim: bool = False) -> Tensor:
    input = as_operand(input)
    input = input if input.is_floating_point() else input.float()
    if not input.numel():
        return sum(input, dim, keepdim) - math.inf
    largest = amax(input.detach(), dim, True)  # Any shift gives the same result and gradient.
    shift = where(largest.isfinite(), largest, 0)
    total = sum((input - shift).exp(), dim, keepdim)
    return total.log() + shift.reshape(total.shape)


@numpy_spelling
def log_softmax(input: Operand, dim: int, dtype: DType | None = None) -> Tensor:
    input = _widened(input, dtype)
    return _along(ops.log_softmax, input, dim) if input.numel() else input * 1.0


@numpy_spelling
def softmax(input: Operand, dim: int, dtype: DType | None = None) -> Tensor:
    return log_softmax(input, dim, dtype).exp()
