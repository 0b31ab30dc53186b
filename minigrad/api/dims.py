"""Reading the `dim` and size arguments of PyTorch's functions."""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from numbers import Real
from operator import index
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from ..ops.primitives import Shape, SymbolicSize

Dims: TypeAlias = int | Sequence[int] | None
F = TypeVar("F", bound=Callable[..., Any])
_ONLY_INT = {int}
_LISTS = (list, tuple, range)


class Size(tuple[int, ...]):
    """The shape that `size()` returns. `Tensor(x.size())` reads it as a shape, and not as data."""

    __slots__ = ()

    def numel(self) -> int:
        """The number of elements in a tensor of this shape."""
        return math.prod(self)


def axis_of(dim: int, ndim: int) -> int:
    """`dim`, which may be negative, as an axis from 0 up. A 0-d tensor counts as having one."""
    if type(dim) is int and -ndim <= dim < ndim:
        return dim % ndim
    count = ndim or 1
    if not -count <= dim < count:
        raise IndexError(
            f"dimension {dim} is out of range for a tensor with {ndim} dimensions: "
            f"use {-count} to {count - 1}"
        )
    return index(dim) % count


def axes_of(dims: Dims, ndim: int) -> Shape:
    """One or several dimensions as sorted axes from 0 up. None or an empty list means all."""
    if dims is None:
        return tuple(range(ndim))
    if type(dims) is int and -ndim <= dims < ndim:
        return (dims % ndim,)
    listed = dims if isinstance(dims, _LISTS) else [dims]
    axes = sorted([axis_of(dim, ndim) for dim in listed])  # type: ignore[arg-type]
    if len(set(axes)) < len(axes):
        raise ValueError(f"a dimension appears twice in {dims}")
    return tuple(axes or range(ndim)) if ndim else ()


def _integer(x: Any) -> Any:
    return x if type(x) is int or isinstance(x, SymbolicSize) else index(x)


def integers_of(given: Any) -> Shape:
    """One integer, or a sequence of them, as a tuple."""
    return tuple(map(_integer, given)) if isinstance(given, _LISTS) else (_integer(given),)


def sizes_of(sizes: tuple[Any, ...], named: Any = None) -> Shape:
    """The sizes in a call such as f(2, 3) or f((2, 3)) or, given as `named`, f(size=(2, 3))."""
    if named is not None:
        sizes = (*sizes, named)
    if _ONLY_INT.issuperset(map(type, sizes)):
        return sizes
    return integers_of(sizes[0]) if len(sizes) == 1 else tuple(map(_integer, sizes))


def common_shape(shapes: Sequence[Shape]) -> Shape:
    """The shape that these broadcast to. NumPy's function is slow, even if they are all equal."""
    return shapes[0] if len(set(shapes)) == 1 else np.broadcast_shapes(*shapes)


def numpy_spelling(function: F) -> F:
    """Accept `axis` for `dim` and `keepdims` for `keepdim`, as PyTorch does."""
    names = {"axis": "dim", "keepdims": "keepdim"}

    @wraps(function)
    def respelled(*args: Any, **kwargs: Any) -> Any:
        if kwargs and ("axis" in kwargs or "keepdims" in kwargs):
            kwargs = {names.get(name, name): kwargs[name] for name in kwargs}
        return function(*args, **kwargs)

    return cast(F, respelled)


def is_one_number(x: Any) -> bool:
    """Whether `x` is a number of any kind, as opposed to a sequence of them."""
    return isinstance(x, Real) or getattr(x, "ndim", None) == 0
