"""What a function such as `minigrad.exp(x)` does around the method that it calls, `x.exp()`."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

from ..ops.op import ShapeError
from .in_place import in_place
from .public import Tensor

T = TypeVar("T")
_overwrite = in_place(lambda old, new: new)


def first(input: Any, *others: Any) -> Tensor:
    """A function's first argument as a Tensor. A number takes the dtype of the other operands."""
    return input if isinstance(input, Tensor) else Tensor._leading(input, others)


def into(out: Tensor | None, result: T) -> T | Tensor:
    """Write a result into the tensor that was passed as `out=`, if one was."""
    if out is None:
        return result
    if isinstance(result, Tensor) and not out.numel():
        out.resize_as_(result)
    if not isinstance(result, Tensor) or out.shape != result.shape:
        raise ShapeError("`out` must be one tensor of the result's shape: or use what is returned")
    return _overwrite(out, result)


def for_function(doc: str) -> str:
    """A method's docstring, reworded for the function, which calls the tensor `input`."""
    return re.sub(r"\bself\b", "input", doc)


def published(functions: dict[str, Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    """Give each function the whole docstring of its method, with its examples and rules."""
    for name, function in functions.items():
        function.__doc__ = for_function(inspect.cleandoc(getattr(Tensor, name).__doc__ or ""))
        function.__module__ = "minigrad"
    return functions
