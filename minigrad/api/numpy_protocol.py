"""What NumPy's functions do with a Tensor.

The primitives are recorded like any op, which is how the gradient rules, written for arrays,
give gradients of gradients. Any other gets the tensor's values, unless that would cut the graph.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.modes import mode
from ..core.tensor import Tensor
from ..core.writes import write
from ..ops import linalg, primitives, products, shapes, windows
from ..ops.primitive_table import PRIMITIVES
from ..trees import tree_leaves, tree_map
from .gradients import Gradients
from .matrices import contract
from .reshaping import sliding_windows


def _reduction(name: str) -> Callable[..., Any]:
    return lambda T, a, axis=None, *, keepdims=False: (
        a.clone() if axis == () else getattr(a, name)(axis, keepdims)
    )


def _dot(T: Any, a: Any, b: Any) -> Any:
    a, b = T._operand(a), T._operand(b)
    if b._array.ndim > 2:  # Here it is no matrix product.
        return _on_values(np.dot, (a, b), {})
    return a.matmul(b) if a._array.ndim and b._array.ndim else a * b


def _concatenate(T: Any, arrays: Any, axis: int | None = 0) -> Any:
    return T._cat([T._operand(x).flatten() for x in arrays] if axis is None else arrays, axis or 0)


def _where(T: Any, condition: Any, x: Any = None, y: Any = None) -> Any:
    return condition.nonzero(as_tuple=True) if x is None else T._where(condition, x, y)


def _put(T: Any, x: Any, key: Any, values: Any) -> Any:
    result = T._operand(x).clone()
    write(result, key, T._as_dtype(values, result.dtype))
    return result


# How to read the arguments of the functions that take more than arrays. `T` is the class of Tensor.
READERS: dict[Any, Callable[..., Any]] = {
    np.shape: lambda T, a: a.shape,
    np.ndim: lambda T, a: a.ndim,
    np.where: _where,
    np.sum: _reduction("sum"),
    np.mean: _reduction("mean"),
    np.max: _reduction("amax"),
    np.min: _reduction("amin"),
    np.cumsum: lambda T, a, axis=None: a.flatten().cumsum(0) if axis is None else a.cumsum(axis),
    np.dot: _dot,
    np.reshape: lambda T, a, shape: a.reshape(shape),
    np.transpose: lambda T, a, axes=None: a.T if axes is None else a.permute(axes),
    np.broadcast_to: lambda T, array, shape: array.expand(shape),
    np.flip: lambda T, m, axis=None: m.flip(dims=range(m.ndim) if axis is None else axis),
    np.concatenate: _concatenate,
    np.stack: lambda T, arrays, axis=0: T._stack(arrays, axis),
    primitives.cast: lambda T, x, dtype: T._as_dtype(x, dtype),
    primitives.keep: lambda T, x, mask: T._where(mask, x, 0),
    primitives.put: _put,
    primitives.scatter_add: lambda T, to, keys, *xs: T._apply(
        shapes.scatter_add, *xs, to=to, keys=keys
    ),
    linalg.solution: lambda T, a, b: T._apply(linalg.solve, a, b),
    products.einsum: lambda T, a, b, of: contract(T._operand(a), of[0], b, of[1], of[2]),
    windows.to_windows: lambda T, x, window: sliding_windows(x, window),
    windows.from_windows: lambda T, x, window, to: T._apply(windows.fold, x, window=window, to=to),
}
# NumPy's further arguments, in the order in which they follow those of the reader.
_FURTHER = {
    np.sum: "dtype out keepdims initial where", np.mean: "dtype out keepdims",
    np.max: "out keepdims initial where", np.min: "out keepdims initial where",
    np.cumsum: "dtype out", np.dot: "out", np.reshape: "order", np.broadcast_to: "subok",
    np.concatenate: "out", np.stack: "out",
}  # fmt: skip
_DEFAULTS = {"order": "C", "subok": False, "where": True, "casting": "same_kind"}

# In PyTorch, these always give an ndarray, whose `std`, `max` and `size` are not a Tensor's.
_GIVE_NDARRAYS = {np.concatenate, np.stack, np.where, np.dot, np.broadcast_to}


class NumPyProtocol(Gradients):
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        self._check_no_gradient()
        return np.array(self._values() if copy else self.numpy(), dtype, copy=copy)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method == "__call__" and ufunc in PRIMITIVES:
            if len(inputs) == 1 and not kwargs:  # As rules call them, under create_graph.
                return self._apply(PRIMITIVES[ufunc], self)
            return self.__array_function__(ufunc, (), inputs, kwargs)
        if method == "reduce" and ufunc is np.add:
            return self.__array_function__(np.sum, (), inputs, {"axis": 0, **kwargs})
        if method == "at" and isinstance(inputs[0], Tensor):  # Which may ignore "read-only".
            raise ValueError("NumPy cannot write to a tensor: use index_add_ or an assignment")
        return _on_values(getattr(ufunc, method), inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in _GIVE_NDARRAYS and _needs_no_graph((args, kwargs)):
            return _call_with(_array_of, function, args, kwargs)
        if (reader := READERS.get(function)) is not None:
            known, options, unknown = _sorted_arguments(function, args, kwargs)
            if not unknown:
                return reader(type(self), *known, **options)
            return _on_values(function, args, kwargs, f" with the argument `{unknown[0]}`")
        if function in PRIMITIVES and not kwargs:  # Then it is the method of its op's name.
            first = args[0] if isinstance(args[0], Tensor) else self._leading(args[0], args[1:])
            return getattr(first, PRIMITIVES[function].name)(*args[1:])
        given = f" with the argument `{next(iter(kwargs))}`" if function in PRIMITIVES else ""
        return _on_values(function, args, kwargs, given)


def _needs_no_graph(arguments: Any) -> bool:
    """Whether no argument has to stay a Tensor. In a gradient rule, all of them do."""
    if mode.in_backward:
        return False
    return not any(x.requires_grad for x in tree_leaves(arguments, Gradients))


def _array_of(x: Any) -> Any:
    """Unlike in `_on_values`, a tracing array stays one, so that the call compiles."""
    return primitives.read_only(x._array)


def _sorted_arguments(function: Any, args: Any, kwargs: Any) -> tuple[Any, Any, list[str]]:
    """Split a call into its reader's positional and named arguments, and the unknown names."""
    code = READERS[function].__code__
    if not kwargs and (len(args) < code.co_argcount or function not in _FURTHER):
        return args, kwargs, []
    count, names = code.co_argcount - 1, code.co_varnames
    given = dict(zip(_FURTHER.get(function, "").split(), args[count:])) | kwargs
    options = {
        name: x for name, x in given.items() if x is not _DEFAULTS.get(name) or name in names
    }
    return args[:count], options, [name for name in options if name not in names]


def _on_values(function: Any, args: Any, kwargs: dict[str, Any], detail: str = "") -> Any:
    """Call a NumPy function on the values of its Tensors, unless that would cut the graph.

    `detail` names the argument that kept the call from being recorded, for the error message.
    """

    def values(x: Any) -> Any:
        if detail and x.requires_grad and mode.recording:
            raise RuntimeError(
                f"np.{function.__name__}{detail} cannot carry a gradient on. Leave that argument "
                f"out or, if the values are all that you want, call detach() first."
            )
        x._check_no_gradient()
        return x._values()

    return _call_with(values, function, args, kwargs)


def _call_with(convert: Callable[[Any], Any], function: Any, args: Any, kwargs: Any) -> Any:
    """Call a function with `convert(x)` in place of each Tensor `x` among its arguments."""
    args, kwargs = tree_map(convert, (args, kwargs), Gradients)
    return function(*args, **kwargs)
