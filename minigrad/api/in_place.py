"""Methods that overwrite their tensor, each made from the method that returns a new one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Protocol, Self, TypeVar, overload

import numpy as np

from ..core import dtypes
from ..core.grad_mode import no_grad
from ..core.modes import mode
from ..core.tensor import Tensor
from ..core.views import set_node
from ..core.writes import ALL, is_recorded, write
from ..ops.errors import QUIET
from ..ops.op import ShapeError
from .dims import Dims, numpy_spelling, sizes_of
from .operands import Operand
from .random import Random
from .rule_docs import description_of

T = TypeVar("T", bound=Random)


class Method(Protocol):
    """For type checkers: a method that returns its own tensor."""

    @overload
    def __get__(self, x: None, owner: Any) -> Self: ...
    @overload
    def __get__(self, x: T, owner: Any) -> Callable[..., T]: ...

    def __call__(self, x: T, /, *args: Any, **kwargs: Any) -> T: ...


def _overwritten(ufunc: np.ufunc, x: Tensor, other: Any) -> bool:
    """Try to have NumPy write straight into `x`, as in `w -= step`, and say if it did."""
    array, operand = x._array, other._array if isinstance(other, Tensor) else other
    if type(array) is not np.ndarray or array.dtype.kind != "f" or not array.flags.writeable:
        return False
    if type(operand) is np.ndarray:
        fits = operand.dtype is array.dtype and operand.shape == array.shape
    else:
        fits = type(operand) in (int, float)
    if not fits or mode.on_forward is not None:
        return False
    QUIET.copy().run(ufunc, array, operand, array)
    x._storage.touch()
    return True


def in_place(function: Callable[..., Any], ufunc: np.ufunc | None = None) -> Method:
    """Make an in-place method, such as `add_`, from one that returns a new tensor.

    `ufunc` is NumPy's equivalent of `function`, which can write the result without a copy.
    """

    def method(x: T, /, *args: Any, **kwargs: Any) -> T:
        # The op may save `x` for its gradient, so give it a copy that will not be overwritten.
        if is_recorded(x, *args, *kwargs.values()):
            old = x.clone()
            result = function(old, *[old if arg is x else arg for arg in args], **kwargs)
        elif ufunc and len(args) == 1 and not kwargs and _overwritten(ufunc, x, args[0]):
            return x
        else:
            result = function(x, *args, **kwargs)
        if result._array.shape != x._array.shape:
            raise ShapeError(f"a result of shape {result.shape} cannot replace shape {x.shape}")
        if result._array.dtype is not x._array.dtype and not dtypes.can_hold(x.dtype, result.dtype):
            raise RuntimeError(
                f"a {result.dtype} result cannot be stored in place as {x.dtype}: write "
                f"`x = x / 2` rather than `x /= 2`, or convert with float() first"
            )
        if result._node is None or x._view is not None:
            return x.copy_(result)
        result = x._as_dtype(result, x._array.dtype)
        with no_grad():  # Nothing of the old value is left, so no assignment is recorded.
            write(x, ALL, result)
        set_node(x, result._node)
        return x

    method.__name__ = method.__qualname__ = function.__name__ + "_"
    method.__doc__ = (
        f"Overwrite this tensor with the result of `{function.__name__}`, and return it.\n\n"
        f"{description_of(function)}\n\n"
        f"On a leaf that requires a gradient, this is allowed only inside `no_grad`."
    )
    vars(method)["__wrapped__"] = function  # Which gives it the signature of that.
    return method


class InPlace(Random):
    add_ = __iadd__ = in_place(Random.add, np.add)
    sub_ = __isub__ = in_place(Random.sub, np.subtract)
    mul_ = __imul__ = in_place(Random.mul, np.multiply)
    div_ = __itruediv__ = in_place(Random.div, np.divide)
    pow_ = __ipow__ = in_place(Random.pow)
    remainder_ = __imod__ = in_place(Random.remainder)
    floor_divide_ = __ifloordiv__ = in_place(Random.floor_divide)
    bitwise_and_ = __iand__ = in_place(Random.bitwise_and)
    bitwise_or_ = __ior__ = in_place(Random.bitwise_or)
    bitwise_xor_ = __ixor__ = in_place(Random.bitwise_xor)
    clamp_ = clip_ = in_place(Random.clamp)
    neg_ = in_place(Random.neg)
    abs_ = in_place(Random.abs)
    sign_ = in_place(Random.sign)
    floor_ = in_place(Random.floor)
    round_ = in_place(Random.round)
    sqrt_ = in_place(Random.sqrt)
    exp_ = in_place(Random.exp)
    log_ = in_place(Random.log)
    tanh_ = in_place(Random.tanh)
    sigmoid_ = in_place(Random.sigmoid)
    relu_ = in_place(Random.relu)
    clamp_min_ = in_place(Random.clamp_min)
    clamp_max_ = in_place(Random.clamp_max)
    addcmul_ = in_place(Random.addcmul)
    addcdiv_ = in_place(Random.addcdiv)
    lerp_ = in_place(Random.lerp)
    masked_fill_ = in_place(Random.masked_fill)
    tril_ = in_place(Random.tril)
    triu_ = in_place(Random.triu)
    addmm_ = in_place(Random.addmm)
    ceil_ = in_place(Random.ceil)
    square_ = in_place(Random.square)
    rsqrt_ = in_place(Random.rsqrt)
    reciprocal_ = in_place(Random.reciprocal)
    log1p_ = in_place(Random.log1p)
    sin_ = in_place(Random.sin)
    cos_ = in_place(Random.cos)
    erfinv_ = in_place(Random.erfinv)
    fmod_ = in_place(Random.fmod)
    nan_to_num_ = in_place(Random.nan_to_num)
    eq_ = in_place(Random.eq)
    ne_ = in_place(Random.ne)
    lt_ = in_place(Random.lt)
    le_ = in_place(Random.le)
    gt_ = in_place(Random.gt)
    ge_ = in_place(Random.ge)

    def fill_(self, value: Operand) -> Self:
        """Set every element to `value`, and return this tensor.

        >>> minigrad.zeros(3).fill_(7)
        tensor([7., 7., 7.])
        """
        return self.copy_(value)

    def zero_(self) -> Self:
        """Set every element to 0, and return this tensor. `w.grad.zero_()` clears a gradient."""
        return self.copy_(0)

    def fill_diagonal_(self, fill_value: float) -> Self:
        """Set each element of the main diagonal to `fill_value`."""
        self[(range(min(self.shape)),) * self.ndim] = fill_value
        return self

    def resize_(self, *sizes: Any) -> Self:
        """Give this tensor any `sizes`. The elements keep their order, and any new ones are 0."""
        if self.requires_grad:
            raise RuntimeError("a tensor that requires a gradient cannot be resized: use reshape")
        shape = sizes_of(sizes)
        if math.prod(shape) <= self.numel() and self.is_contiguous():
            return self._take_shape(self.flatten()[: math.prod(shape)].reshape(shape))
        other, kept = self.new_zeros(shape), min(self.numel(), math.prod(shape))
        other.flatten()[:kept] = self.flatten()[:kept]
        self._array, self._storage, self._view = other._array, other._storage, None
        return self

    def resize_as_(self, the_template: Tensor) -> Self:
        """Like `resize_`, to the shape of the tensor `the_template`."""
        return self.resize_(the_template.shape)

    def transpose_(self, dim0: int, dim1: int) -> Self:
        """Swap the dimensions `dim0` and `dim1` of this tensor itself, and return it."""
        return self._take_shape(self.transpose(dim0, dim1))

    def t_(self) -> Self:
        """Transpose this matrix itself."""
        return self._take_shape(self.t())

    @numpy_spelling
    def squeeze_(self, dim: Dims = None) -> Self:
        """Remove from this tensor itself the dimensions of size 1: all, or those in `dim`."""
        return self._take_shape(self.squeeze(dim))

    @numpy_spelling
    def unsqueeze_(self, dim: int) -> Self:
        """Give this tensor itself a new dimension of size 1 at `dim`, and return it."""
        return self._take_shape(self.unsqueeze(dim))

    def _take_shape(self, view: Self) -> Self:
        if self._requires_grad and self._node is None:
            raise RuntimeError(
                "a leaf that requires a gradient must keep its shape: write `x = x.squeeze()` or "
                "`x = x.unsqueeze(dim)`"
            )
        if self._view is not None:
            self._view = view._view
        self._array, self._grad = view._array, None
        set_node(self, view._node)
        return self
