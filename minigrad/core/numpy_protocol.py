"""What NumPy's functions do with a Tensor.

Those listed here are recorded like any op, which is how the gradient rules, written for arrays,
give gradients of gradients. Any other gets the tensor's values, unless that would cut the graph.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import core
from ..ops import dialect, windows
from ..ops import products as product_ops
from ..ops import shapes as shape_ops
from . import pointwise, products, reductions, shapes
from .mode import mode
from .record import apply, as_operand, convert
from .views import memory_of
from .writes import write

if TYPE_CHECKING:
    from .tensor import Tensor

UFUNCS: dict[Any, Callable[..., Tensor]] = {
    np.add: pointwise.add,
    np.subtract: pointwise.sub,
    np.multiply: pointwise.mul,
    np.divide: pointwise.div,
    np.floor_divide: pointwise.floor_divide,
    np.remainder: pointwise.remainder,
    np.power: pointwise.pow,
    np.negative: pointwise.neg,
    np.absolute: pointwise.abs,
    np.sign: pointwise.sign,
    np.square: pointwise.square,
    np.sqrt: pointwise.sqrt,
    np.exp: pointwise.exp,
    np.expm1: pointwise.expm1,
    np.log: pointwise.log,
    np.log1p: pointwise.log1p,
    np.log2: pointwise.log2,
    np.log10: pointwise.log10,
    np.arctan2: pointwise.atan2,
    np.sin: pointwise.sin,
    np.cos: pointwise.cos,
    np.arcsin: pointwise.asin,
    np.arccos: pointwise.acos,
    np.arctan: pointwise.atan,
    np.tanh: pointwise.tanh,
    np.maximum: pointwise.maximum,
    np.minimum: pointwise.minimum,
    np.equal: pointwise.eq,
    np.not_equal: pointwise.ne,
    np.less: pointwise.lt,
    np.less_equal: pointwise.le,
    np.greater: pointwise.gt,
    np.greater_equal: pointwise.ge,
    np.bitwise_and: pointwise.bitwise_and,
    np.bitwise_or: pointwise.bitwise_or,
    np.bitwise_xor: pointwise.bitwise_xor,
    np.invert: pointwise.bitwise_not,
    np.matmul: products.matmul,
}


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, axis=None, *, keepdims=False: (
        x.clone() if axis == () else function(x, axis, keepdims)
    )


def _dot(a: Any, b: Any) -> Any:
    a, b = as_operand(a), as_operand(b)
    if b.ndim > 2:  # Here it is no matrix product.
        return _on_values(np.dot, (a, b), {})
    return products.matmul(a, b) if a.ndim and b.ndim else a * b


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.shape: lambda x: x.shape,
    np.ndim: lambda x: x.ndim,
    np.sum: _reduction(reductions.sum),
    np.mean: _reduction(reductions.mean),
    np.max: _reduction(reductions.amax),
    np.min: _reduction(reductions.amin),
    np.cumsum: lambda x, axis=None: x.flatten().cumsum(0) if axis is None else x.cumsum(axis),
    np.dot: _dot,
    np.where: pointwise.where,
    np.reshape: lambda x, shape: shapes.reshape(x, shape),
    np.transpose: lambda x, axes=None: x.T if axes is None else shapes.permute(x, axes),
    np.broadcast_to: lambda x, shape: shapes.expand(x, shape),
    np.flip: lambda x, axis=None: shapes.flip(x, dims=range(x.ndim) if axis is None else axis),
    np.concatenate: shapes.cat,
    np.stack: shapes.stack,
    dialect.cast: convert,
    dialect.contiguous: pointwise.clone,
    dialect.erf: pointwise.erf,
    dialect.keep: lambda x, mask: pointwise.where(mask, x, 0),
    dialect.put: lambda x, key, values: write(as_operand(x).clone(), key, values),
    dialect.scatter_add: lambda to, keys, *xs: apply(shape_ops.scatter_add, *xs, to=to, keys=keys),
    product_ops.einsum: lambda a, b, of: products.contract(a, of[0], b, of[1], of[2]),
    windows.to_windows: lambda x, window: shapes.unfold_windows(x, *window),
    windows.from_windows: lambda x, window, to: apply(windows.fold, x, window=window, to=to),
}


def array_ufunc(_: Tensor, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
    if method == "__call__" and ufunc in UFUNCS and not kwargs:
        return UFUNCS[ufunc](*inputs)
    if method == "reduce" and ufunc is np.add and set(kwargs) <= {"axis", "keepdims"}:
        return FUNCTIONS[np.sum](*inputs, **{"axis": 0, **kwargs})
    if method == "at" and isinstance(inputs[0], core.Tensor):  # Which may ignore "read-only".
        raise ValueError("NumPy cannot write to a tensor: use index_add_ or an assignment")
    return _on_values(getattr(ufunc, method), inputs, kwargs)


def array_function(_: Tensor, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    if function in FUNCTIONS and set(kwargs) <= {"axis", "axes", "keepdims", "shape"}:
        return FUNCTIONS[function](*args, **kwargs)
    return _on_values(function, args, kwargs)


def _on_values(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    def values(x: Any) -> Any:
        if type(x) in (list, tuple):
            return type(x)(map(values, x))
        return x.numpy() if isinstance(x, core.Tensor) else x

    return function(*values(args), **{name: values(x) for name, x in kwargs.items()})


def numpy(x: Tensor, *, force: bool = False) -> np.ndarray[Any, Any]:
    """The values, as a read-only view."""
    if x._requires_grad and mode.recording and not force:
        raise RuntimeError(
            "this tensor requires a gradient, which NumPy cannot carry on. If the values are all "
            "that you want, call detach() first."
        )
    return dialect.read_only(np.asarray(memory_of(x)))  # type: ignore[no-any-return]


def array(x: Tensor, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
    return np.array(numpy(x), dtype, copy=copy)
