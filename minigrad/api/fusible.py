"""Fusible functions, such as a convolution or a norm, which compile by themselves when large.

Such a call leaves one fused node in the graph, whose forward and backward programs are both traced
from the function's ordinary ops. Whether that happens depends on the call alone, so the same call
always gives the same bits.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, cast

from ..ops import backend

F = TypeVar("F", bound=Callable[..., Any])
LARGE = 2**15  # Elements. For fewer, NumPy is about as quick, and nobody has to wait for LLVM.


@dataclass(eq=False)
class Fusible:
    """A function, with the arguments of its `fusible` decorator."""

    name: str
    function: Callable[..., Any]
    least: int
    data: int
    numbers: frozenset[str]  # The options that are annotated as floats.


FUSIBLES: list[Fusible] = []  # The tests hold each of these to plain NumPy.


def fusible(
    name: str, *, least: int = LARGE, work: Callable[..., int] | None = None, data: int = 1
) -> Callable[[F], F]:
    """Mark a function that takes Tensors or None by position, and hashable options by keyword.

    It returns a Tensor, or a tuple in which only the first needs a gradient. It is compiled from
    `least` elements of its first input on, or from that much `work`, which is a function of the
    call's arguments.

    The first `data` inputs may have other sizes on every call, and options that are annotated as
    floats other values, with no new code. The inputs after them are weights, whose shapes are
    compiled in. So is any size that has to match a weight's, or that the function takes `int` of.
    """

    def mark(function: F) -> F:
        annotations = inspect.get_annotations(function, eval_str=True).items()
        numbers = frozenset(key for key, kind in annotations if kind in (float, float | None))
        FUSIBLES.append(marked := Fusible(name, function, least, data, numbers))

        @wraps(function)
        def choose(*inputs: Any, **options: Any) -> Any:
            size = inputs[0]._array.size if work is None else work(*inputs, **options)
            # A symbolic size belongs to a larger function, which is being compiled already.
            if type(size) is int and size >= marked.least:
                result = backend.current.fused(marked, inputs, options)
                if result is not None:
                    return result
            return function(*inputs, **options)

        return cast(F, choose)

    return mark
