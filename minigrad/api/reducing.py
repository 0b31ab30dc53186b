"""Reductions: methods that combine the elements along some dimensions."""

from __future__ import annotations

import math
from typing import Any, Self, TypeVar

import numpy as np

from ..core import dtypes
from ..core.dtypes import DType
from ..core.views import forget_base
from ..ops import pointwise
from ..ops import reductions as ops
from ..ops.op import Op, ShapeError
from .dims import Dims, axes_of, axis_of, numpy_spelling
from .fusible import fusible
from .operands import Operand, plain
from .parts import Parts
from .rule_docs import with_rule

T = TypeVar("T", bound=Parts)


class Reducing(Parts):
    def _reduce(self, op: Op, dim: Dims, keepdim: bool) -> Self:
        return self._apply(op, self, axes=axes_of(dim, self._array.ndim), keepdims=keepdim)

    def _along(self, op: Op, dim: int, **options: Any) -> Self:
        """Apply an op along the single dimension `dim`. A 0-d tensor is treated as a vector."""
        ndim = self._array.ndim
        result = self._apply(op, self if ndim else self[None], axis=axis_of(dim, ndim), **options)
        return result if ndim else forget_base(result.reshape(()))

    def _widened(self, dtype: DType | None) -> Self:
        """This tensor in the dtype to accumulate in: int64 for integers, lest they wrap around."""
        if dtype is None and self._array.dtype.kind == "f":
            return self
        return self.to(dtype or dtypes.int64)

    @with_rule(ops.sum)
    def sum(
        self,
        dim: Dims = None,
        keepdim: bool = False,
        *,
        dtype: DType | None = None,
        axis: Dims = None,
        keepdims: bool = False,
    ) -> Self:
        """The sum of all elements, or the sums along `dim`, which is one dimension or several.

        The result lacks those dimensions or, with `keepdim`, has them with size 1. The elements are
        first converted to `dtype`, if given, and otherwise integers and booleans add up as int64.
        `axis` and `keepdims` are NumPy's names for `dim` and `keepdim`.

        >>> x = minigrad.tensor([[1, 2, 3], [4, 5, 6]])
        >>> x.sum(), x.sum(0)
        (tensor(21), tensor([5, 7, 9]))
        >>> x.sum(1, keepdim=True)
        tensor([[ 6],
                [15]])
        """
        # Nearly every graph ends in a sum, so this inlines `numpy_spelling` and `_reduce`.
        x = self if dtype is None and self._array.dtype.kind == "f" else self._widened(dtype)
        axes = axes_of(dim if axis is None else axis, x._array.ndim)
        total = x._apply(ops.sum, x, axes=axes, keepdims=keepdim or keepdims)
        return total if dtype is None else total.to(dtype)

    @with_rule(ops.mean)
    @numpy_spelling
    def mean(self, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None) -> Self:
        """The mean of all elements, or the means along `dim`, which is one dimension or several.

        With `keepdim`, the reduced dimensions stay, with size 1. The elements are first converted
        to `dtype`, if given.

        >>> x = minigrad.tensor([[1.0, 2.0], [3.0, 6.0]])
        >>> x.mean(), x.mean(0)
        (tensor(3.), tensor([2., 4.]))
        """
        x = self._widened(dtype)
        if x._array.dtype == dtypes.float16:  # A sum in float16 overflows at 65,504.
            return x.float()._reduce(ops.mean, dim, keepdim).half()
        return x._reduce(ops.mean, dim, keepdim)

    @with_rule(ops.product)
    @numpy_spelling
    def prod(
        self, dim: int | None = None, keepdim: bool = False, *, dtype: DType | None = None
    ) -> Self:
        """The product of all elements, or the products along the single dimension `dim`.

        With `keepdim`, that dimension stays, with size 1. The elements are first converted to
        `dtype`, if given.
        """
        x = self._widened(dtype)
        rows, axis = (x.flatten(), 0) if dim is None or not x.ndim else (x, axis_of(dim, x.ndim))
        if rows._array.shape[axis] > 1:
            result = x._apply(ops.product, rows, axis=axis)
        else:  # The product of no elements is 1.
            result = rows.sum(axis, dtype=rows.dtype)
            result = result if rows.shape[axis] else result + 1
        return (
            forget_base(result.unsqueeze(dim)) if keepdim and dim is not None and x.ndim else result
        )

    @with_rule(ops.cumsum)
    @numpy_spelling
    def cumsum(self, dim: int, *, dtype: DType | None = None) -> Self:
        """The running sum along `dim`: each element plus all that come before it.

        The elements are first converted to `dtype`, if given.

        >>> minigrad.tensor([1, 2, 3]).cumsum(0)
        tensor([1, 3, 6])
        """
        return self._widened(dtype)._along(ops.cumsum, dim)

    @with_rule(ops.cumprod)
    @numpy_spelling
    def cumprod(self, dim: int, *, dtype: DType | None = None) -> Self:
        """The running product along `dim`: each element times all that come before it.

        The elements are first converted to `dtype`, if given.
        """
        return self._widened(dtype)._along(ops.cumprod, dim)

    @with_rule(ops.trace)
    def trace(self) -> Self:
        """The sum of the main diagonal of a matrix."""
        if self._array.ndim != 2:
            raise ShapeError(f"trace takes a matrix, not shape {self.shape}")
        return self._apply(ops.trace, self._widened(None))

    @with_rule(ops.amax)
    @numpy_spelling
    def amax(self, dim: Dims = None, keepdim: bool = False) -> Self:
        """The largest element, or the largest along `dim`, which is one dimension or several.

        With `keepdim`, the reduced dimensions stay, with size 1. Elements that tie split the
        gradient equally. For their indices too, use `max`.
        """
        return self._reduce(ops.amax, dim, keepdim)

    @with_rule(ops.amin)
    @numpy_spelling
    def amin(self, dim: Dims = None, keepdim: bool = False) -> Self:
        """The smallest element, or the smallest along `dim`, which is one dimension or several.

        With `keepdim`, the reduced dimensions stay, with size 1. Elements that tie split the
        gradient equally. For their indices too, use `min`.
        """
        return self._reduce(ops.amin, dim, keepdim)

    # Tests and comparisons.

    @numpy_spelling
    def count_nonzero(self, dim: Dims = None) -> Self:
        """The number of elements that are not zero, in all or along `dim`."""
        return self.ne(0).sum(dim)

    @numpy_spelling
    def any(self, dim: Dims = None, keepdim: bool = False) -> Self:
        """Whether any element is True or not zero: of all of them, or along `dim`.

        With `keepdim`, the reduced dimensions stay, with size 1. The result is boolean, but bytes
        give bytes.

        >>> minigrad.tensor([1.0, minigrad.nan]).isnan().any()
        tensor(True)
        """
        found = (
            self._reduce_nonzero(ops.amax, dim, keepdim)
            if self.numel()
            else self.sum(dim, keepdim) > 0
        )
        return found.byte() if self.dtype == dtypes.uint8 else found

    @numpy_spelling
    def all(self, dim: Dims = None, keepdim: bool = False) -> Self:
        """Whether every element is True or not zero: of all of them, or along `dim`.

        With `keepdim`, the reduced dimensions stay, with size 1. The result is boolean, but bytes
        give bytes.

        >>> minigrad.tensor([[True, True], [True, False]]).all(1)
        tensor([ True, False])
        """
        found = (
            self._reduce_nonzero(ops.amin, dim, keepdim)
            if self.numel()
            else self.sum(dim, keepdim) < 1
        )
        return found.byte() if self.dtype == dtypes.uint8 else found

    def _reduce_nonzero(self, op: Op, dim: Dims, keepdim: bool) -> Self:
        return (self if self.dtype == dtypes.boolean else self.ne(0))._reduce(op, dim, keepdim)

    def equal(self, other: Operand) -> bool:
        """Whether `other` has the same shape and the same elements."""
        other = self._operand(other)
        return self.shape == other.shape and bool((self == other)._array.all())

    def allclose(
        self, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
    ) -> bool:
        """Whether every element is within `atol + rtol * abs(other)` of `other`, as one bool.

        Use it in place of `==` on floats, which round. Two NaNs are close only with `equal_nan`.

        >>> minigrad.tensor([2.0]).sqrt().square().allclose(minigrad.tensor([2.0]))
        True
        """
        return bool(self.isclose(other, rtol, atol, equal_nan).all())

    def __contains__(self, value: Operand) -> bool:
        return bool(self.eq(value).any())

    # Variances, norms and softmax.

    @with_rule(ops.variance)
    @numpy_spelling
    def var(
        self,
        dim: Dims = None,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> Self:
        """The variance of all elements, or the variances along `dim`.

        The sum of squares is divided by the count minus `correction`. That is 1 by default, and 0
        with `unbiased=False`. With `keepdim`, the reduced dimensions stay, with size 1.

        >>> x = minigrad.tensor([1.0, 3.0])
        >>> x.var(), x.var(correction=0)
        (tensor(2.), tensor(1.))
        """
        if isinstance(dim, bool):  # var(False)
            unbiased, dim = bool(dim), None
        if self.dtype == dtypes.float16:  # In float16, squares overflow from 256 on.
            return self.float().var(dim, unbiased, keepdim, correction=correction).half()
        axes = axes_of(dim, self.ndim)
        count = math.prod([self.shape[axis] for axis in axes])
        freedom = max(count - (int(unbiased) if correction is None else plain(correction)), 0)
        return self._apply(ops.variance, self, axes=axes, keepdims=keepdim, freedom=freedom)

    @numpy_spelling
    def std(
        self,
        dim: Dims = None,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> Self:
        """The standard deviation of all elements, or those along `dim`: the square root of `var`.

        The sum of squares is divided by the count minus `correction`. That is 1 by default, and 0
        with `unbiased=False`. With `keepdim`, the reduced dimensions stay, with size 1.

        >>> minigrad.tensor([1.0, 3.0, 5.0]).std()
        tensor(2.)
        """
        return self.var(dim, unbiased, keepdim, correction=correction)._root(2)

    @numpy_spelling
    def norm(
        self,
        p: float | str | None = 2,
        dim: Dims = None,
        keepdim: bool = False,
        dtype: DType | None = None,
    ) -> Self:
        """The vector norm `sum(abs(self) ** p) ** (1 / p)`, of all elements or along `dim`.

        `p` may be inf or -inf, for the largest or smallest absolute value, or 0, which counts the
        elements that are not zero. "fro" means 2. With `keepdim`, the reduced dimensions stay, with
        size 1. The elements are first converted to `dtype`, if given.

        >>> minigrad.tensor([3.0, -4.0]).norm()
        tensor(5.)
        """
        x = self if dtype is None else self.to(dtype)
        if x.dtype not in (dtypes.float32, dtypes.float64):  # Squares would overflow or wrap.
            narrow = x.dtype if x.is_floating_point() else dtypes.default
            return x.to(np.promote_types(narrow, dtypes.float32)).norm(p, dim, keepdim).to(narrow)
        if p is None or p in (2, "fro"):
            return x.square().sum(dim, keepdim)._root(2)
        if isinstance(p, str):
            raise ValueError(f"p is a number or 'fro', not {p!r}")
        if p == 0:
            return x.sign().abs().sum(dim, keepdim)
        size = x.abs()
        if p in (math.inf, -math.inf):
            return size.amax(dim, keepdim) if p > 0 else size.amin(dim, keepdim)
        return (size._root(1 / p) if 0 < p < 1 else size**p).sum(dim, keepdim)._root(p)

    def _root(self, degree: float) -> Self:
        """A root whose gradient at 0 is 0. The true slope there is infinite, which makes NaNs."""
        if degree == 2:
            return self._apply(pointwise.root, self)
        zero = self.eq(0)
        root = self._where(zero, 1.0, self) ** (1 / degree)
        return self._where(zero, 0.0 if degree > 0 else math.inf, root)

    @numpy_spelling
    def logsumexp(self, dim: Dims, keepdim: bool = False) -> Self:
        """`log(sum(exp(self)))` along `dim`, computed without overflow.

        With `keepdim`, the reduced dimensions stay, with size 1.

        >>> minigrad.tensor([1000.0, 1000.0]).logsumexp(0)
        tensor(1000.6932)
        """
        x = self if self.is_floating_point() else self.to(dtypes.default)
        if not x.numel():
            return x.sum(dim, keepdim) - math.inf
        largest = x.detach().amax(dim, True)  # Any shift gives the same result and gradient.
        shift = largest.where(largest.isfinite(), 0)
        total = (x - shift).exp().sum(dim, keepdim)
        return total.log() + shift.reshape(total.shape)

    @with_rule(ops.log_softmax)
    @numpy_spelling
    def log_softmax(self, dim: int, dtype: DType | None = None) -> Self:
        """`log(softmax(self))` along `dim`, computed so that small probabilities do not underflow.

        The scores are first converted to `dtype`, if given.

        >>> minigrad.tensor([0.0, 200.0]).log_softmax(0)
        tensor([-200.,    0.])
        """
        return softmax_along(self._widened(dtype), dim, log=True)

    @with_rule(ops.log_softmax, pointwise.exp)
    @numpy_spelling
    def softmax(self, dim: int, dtype: DType | None = None) -> Self:
        """Turn scores into probabilities that add up to 1 along `dim`.

        They are `exp(self) / sum(exp(self))`. For scores of shape (batch, classes), `dim` is 1.
        The scores are first converted to `dtype`, if given. `cross_entropy` takes the scores
        themselves, and not their softmax. This runs as two ops: `log_softmax`, and then `exp`.

        >>> minigrad.tensor([[1.0, 2.0, 3.0], [0.0, 0.0, 0.0]]).softmax(1)
        tensor([[0.0900, 0.2447, 0.6652],
                [0.3333, 0.3333, 0.3333]])
        """
        return softmax_along(self._widened(dtype), dim, log=False)


def softmax_along(x: T, dim: int, log: bool) -> T:
    """The softmax of `x` along `dim` or, with `log`, its logarithm."""
    ndim = x._array.ndim or 1
    return _softmax(x, dim=axis_of(dim, ndim) - ndim, log=log)  # type: ignore[no-any-return]


@fusible("softmax")
def _softmax(x: Any, *, dim: int, log: bool) -> Any:
    logs = x._along(ops.log_softmax, dim) if x._array.size else x * 1.0
    return logs if log else logs.exp()
