"""Functions that combine or order elements along dimensions. Each is also a method of Tensor."""

from __future__ import annotations

import builtins
import math
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

from ..ops import reductions as ops
from ..ops.op import Op
from . import dtypes
from .dims import Dims, axes_of, axis_of, numpy_spelling
from .dtypes import DType
from .pointwise import isclose, maximum, minimum, where
from .record import Operand, apply, as_operand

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
    x: Operand, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    total = reduce(ops.sum, _widened(x, dtype), dim, keepdim)
    return total if dtype is None else total.to(dtype)


@numpy_spelling
def mean(
    x: Operand, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    x = _widened(x, dtype)
    if x._array.dtype == dtypes.float16:  # Whose sums overflow at 65,504.
        return reduce(ops.mean, x.float(), dim, keepdim).half()
    return reduce(ops.mean, x, dim, keepdim)


@numpy_spelling
def prod(x: Operand, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Multiplies halves together, so that a zero needs no special gradient."""
    x = _widened(x, None)
    rest = x.flatten() if dim is None or not x.ndim else x.movedim(dim, 0)
    result = rest.new_ones(rest.shape[1:])
    while len(rest):
        half, odd = divmod(len(rest), 2)
        result = result * rest[-1] if odd else result
        rest = rest[:half] * rest[half : 2 * half]
    return result.unsqueeze(dim) if keepdim and dim is not None and x.ndim else result


@numpy_spelling
def cumsum(x: Operand, dim: int) -> Tensor:
    return _along(ops.cumsum, _widened(x, None), dim)


@numpy_spelling
def amax(x: Operand, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return reduce(ops.amax, x, dim, keepdim)


@numpy_spelling
def amin(x: Operand, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return reduce(ops.amin, x, dim, keepdim)


def _place_of(op: Op, x: Operand, dim: int | None, keepdim: bool) -> Tensor:
    x = as_operand(x)
    axis = None if dim is None or not x.ndim else axis_of(dim, x.ndim)
    return apply(op, x, axis=axis, keepdims=keepdim)


@numpy_spelling
def argmax(x: Operand, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return _place_of(ops.argmax, x, dim, keepdim)


@numpy_spelling
def argmin(x: Operand, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return _place_of(ops.argmin, x, dim, keepdim)


def _chosen(op: Op, x: Tensor, dim: int, keepdim: bool) -> Chosen:
    indices = _place_of(op, x, dim, True)
    chosen = Chosen(x.gather(dim, indices), indices)
    return chosen if keepdim else Chosen(*[part.squeeze(dim).clone() for part in chosen])


@numpy_spelling
def max(x: Operand, dim: Any = None, keepdim: bool = False) -> Any:
    """The largest element; with `dim`, values and indices; with a second tensor, `maximum`."""
    if dim is None:
        return amax(x)
    if not isinstance(dim, Integral):
        return maximum(x, dim)
    return _chosen(ops.argmax, as_operand(x), int(dim), keepdim)


@numpy_spelling
def min(x: Operand, dim: Any = None, keepdim: bool = False) -> Any:
    """The smallest element; with `dim`, values and indices; with a second tensor, `minimum`."""
    if dim is None:
        return amin(x)
    if not isinstance(dim, Integral):
        return minimum(x, dim)
    return _chosen(ops.argmin, as_operand(x), int(dim), keepdim)


@numpy_spelling
def argsort(x: Operand, dim: int = -1, descending: bool = False, *, stable: bool = True) -> Tensor:
    """Always stable."""
    x = as_operand(x)
    if not descending or not x.ndim:
        return _along(ops.argsort, x, dim)
    return x.shape[dim] - 1 - _along(ops.argsort, x.flip(dim), dim).flip(dim)


@numpy_spelling
def sort(x: Operand, dim: int = -1, descending: bool = False, *, stable: bool = True) -> Chosen:
    indices = argsort(x, dim, descending)
    return Chosen(as_operand(x).gather(dim, indices), indices)


@numpy_spelling
def topk(x: Operand, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Chosen:
    indices = argsort(x, dim, largest).narrow(dim, 0, k).clone()
    return Chosen(as_operand(x).gather(dim, indices), indices)


@numpy_spelling
def any(x: Operand, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return sum(as_operand(x) != 0, dim, keepdim) > 0


@numpy_spelling
def all(x: Operand, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return sum(as_operand(x) == 0, dim, keepdim) == 0


def equal(a: Operand, b: Operand) -> bool:
    a, b = as_operand(a), as_operand(b)
    return a.shape == b.shape and bool(all(a == b))


def allclose(
    a: Operand, b: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    return bool(all(isclose(a, b, rtol, atol, equal_nan)))


@numpy_spelling
def var(
    x: Operand,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    x = as_operand(x)
    if isinstance(dim, bool):  # var(False)
        unbiased, dim = bool(dim), None
    count = math.prod(x.shape[axis] for axis in axes_of(dim, x.ndim))
    freedom = count - (int(unbiased) if correction is None else correction)
    return sum((x - mean(x, dim, True)) ** 2, dim, keepdim) / builtins.max(freedom, 0)


def std(x: Operand, *args: Any, **kwargs: Any) -> Tensor:
    """Takes the arguments of `var`."""
    return _root(var(x, *args, **kwargs), 2)


@numpy_spelling
def norm(x: Operand, p: float | str | None = 2, dim: Dims = None, keepdim: bool = False) -> Tensor:
    x = as_operand(x)
    if p is None or p in (2, "fro"):
        return _root(sum(x * x, dim, keepdim), 2)
    if isinstance(p, str):
        raise ValueError(f"p is a number or 'fro', not {p!r}")
    if p == 0:
        return sum(x.sign().abs(), dim, keepdim)
    if p in (math.inf, -math.inf):
        return (amax if p > 0 else amin)(x.abs(), dim, keepdim)
    size = x.abs()
    return _root(sum(_root(size, 1 / p) if 0 < p < 1 else size**p, dim, keepdim), p)


def _root(x: Tensor, degree: float) -> Tensor:
    """A root whose gradient at zero is 0. The true slope there is infinite, which makes NaNs."""
    zero = x == 0
    return where(zero, 0.0 if degree > 0 else math.inf, where(zero, 1.0, x) ** (1 / degree))


@numpy_spelling
def logsumexp(x: Operand, dim: Dims, keepdim: bool = False) -> Tensor:
    x = as_operand(x)
    largest = amax(x.detach(), dim, True)  # Any shift gives the same result and gradient.
    shift = where(largest.isfinite(), largest, 0)
    total = sum((x - shift).exp(), dim, keepdim)
    return total.log() + shift.reshape(total.shape)


@numpy_spelling
def log_softmax(x: Operand, dim: int, dtype: DType | None = None) -> Tensor:
    return _along(ops.log_softmax, _widened(x, dtype), dim)


@numpy_spelling
def softmax(x: Operand, dim: int, dtype: DType | None = None) -> Tensor:
    return log_softmax(x, dim, dtype).exp()
