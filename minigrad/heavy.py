"""Heavy functions, which run as machine code by themselves when their inputs are large.

Such a call leaves one node in the graph, whose forward and backward are both compiled from the
function's ordinary ops. Whether that happens depends on the call alone, so the same call always
gives the same bits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from . import stance
from .core.tensor import DOUBLE, FLOAT, mode
from .exclusion import from_compiler
from .ops import products
from .ops.dialect import Array, Shape

F = TypeVar("F", bound=Callable[..., Any])
LARGE = 2**15  # Elements. For fewer, NumPy is about as quick, and nobody has to wait for LLVM.


@dataclass(eq=False)
class Mark:
    """A heavy function, with the arguments of its `heavy` decorator."""

    name: str
    function: Callable[..., Any]
    axes: Any
    least: int
    fill: float
    masked: int | None
    rows_meet: bool


MARKS: list[Mark] = []  # The tests hold each of these to plain NumPy.


def may_compile() -> bool:
    """Not while something traces the ops, or watches them as `detect_anomaly` does."""
    unwatched = mode.trace is None and mode.on_forward is None
    return stance.compiling and unwatched and not stance.obstacle()


def _large_product(a: Array, b: Array, bias: Array | None) -> Array | None:
    """`a @ b + bias` as machine code, for floats in equal stacks, unless both are vectors."""
    if type(b) is not np.ndarray or not may_compile():
        return None
    dtype, stack = a.dtype, a.shape[:-2]
    if (dtype is not FLOAT and dtype is not DOUBLE) or b.dtype is not dtype:
        return None
    if b.shape[:-1] != (*stack, a.shape[-1]) or a.shape[-2] == 1 == b.shape[-1]:
        return None
    if not (a.flags.aligned and b.flags.aligned):
        return None
    multiply = from_compiler("runtime.products", "multiply")
    if type(bias) is np.ndarray and bias.shape == b.shape[-1:] and bias.dtype is dtype:
        return multiply(a, b, np.ascontiguousarray(bias))
    out = multiply(a, b, None)
    return out if out is None or bias is None or (type(bias) is int and not bias) else out + bias


products.large_ways.append(_large_product)


def picture_sides(sides: Shape) -> str:
    """Their part of a pattern. A square is no sequence, so its size is taken to stay the same."""
    return "s" * len(sides) if len(sides) > 1 == len(set(sides)) else "S" * len(sides)


def heavy(
    name: str,
    axes: str | Callable[..., str],
    *,
    least: int = LARGE,
    work: Callable[..., int] | None = None,
    fill: float = 0,
    masked: int | None = None,
    rows_meet: bool = False,
) -> Callable[[F], F]:
    """Mark a function that takes Tensors or None by position, and hashable options by keyword.

    It returns a Tensor, or a tuple in which only the first needs a gradient. It is compiled from
    `least` elements of its first input on, or from that much `work`.

    A new batch size or sequence length must not need new code, so such sizes are rounded up: the
    inputs are padded, the first with `fill` and the rest with zeros, and the result is cropped.
    `axes` has a pattern for each of the first inputs, as in "*cHW". `*` is any leading axes, which
    become one axis of rows. The rows and each axis with a capital letter are rounded up. A function
    that padding would mislead takes one more input, which is 1 where input number `masked` is real.
    Unless `rows_meet`, as in batch norm, many rows are taken in blocks, by one program for all.

    `axes` and `work` may be functions of the call's arguments, of which they read only shapes.
    """

    def mark(function: F) -> F:
        MARKS.append(marked := Mark(name, function, axes, least, fill, masked, rows_meet))

        @wraps(function)
        def choose(*inputs: Any, **options: Any) -> Any:
            size = inputs[0]._array.size if work is None else work(*inputs, **options)
            if size >= marked.least and may_compile():
                result = from_compiler("nodes.calling", "call_compiled")(marked, inputs, options)
                if result is not None:
                    return result
            return function(*inputs, **options)

        return cast(F, choose)

    return mark
