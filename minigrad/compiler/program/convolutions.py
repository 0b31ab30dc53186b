"""Recognising a convolution of pictures among a program's products, to compute it with less work.

A convolution is traced as three products, which differ only in their letters: one for its result,
and one each for the gradients of its kernel and of its input.
"""

from __future__ import annotations

from collections.abc import Mapping

from ...ops.windows import Window
from . import winograd
from .sizes import is_static
from .values import Program, Value
from .views import View

# n: example, c: input channel, o: output channel, ij: place in a window, hw: place of the window.
RESULT = "ocij", "ncijhw", "nohw"
KERNEL_GRADIENT = "nohw", "ncijhw", "ocij"
WINDOWS_GRADIENT = "ocij", "nohw", "ncijhw"
WINDOWS = View("windows", Window(size=(3, 3), stride=(1, 1), dilation=(1, 1)))
WITHOUT_PADDING = View("index", (..., slice(1, -1), slice(1, -1)))
MIN_CHANNELS = 8  # For the input's gradient, whose vectors lie along them.


def rewritten_convolution(program: Program, old: Value, new: Mapping[Value, Value]) -> Value | None:
    """A quicker way to compute `old`, if it belongs to a convolution with a 3x3 kernel.

    `new` has the value in `program` for each value before `old`.
    """
    match old:
        case Value("product", (first, Value("view", (x,)) as windows)) if _slides(windows):
            if old.detail == RESULT and winograd.pays(first.shape, old.shape):
                return winograd.convolved(program, new[x], new[first])
            if old.detail == KERNEL_GRADIENT and winograd.pays(old.shape, first.shape):
                return winograd.kernel_gradient(program, new[x], new[first])
        case Value("view", (whole,)) if old.detail == WITHOUT_PADDING:
            return _input_gradient(program, whole, new, padding=1)
        case Value("add_to"):
            return _input_gradient(program, old, new, padding=0)
    return None


def _slides(windows: Value) -> bool:
    return bool(windows.detail == WINDOWS) and is_static(*windows.shape)


def _input_gradient(
    program: Program, total: Value, new: Mapping[Value, Value], padding: int
) -> Value | None:
    """The gradient of the input, as a convolution of the result's gradient with the kernel flipped.

    As it was traced, `total` adds up the windows' gradients, and so stores each element nine times.
    """
    if total.op != "add_to" or total.detail != (WINDOWS,) or not is_static(*total.shape):
        return None
    base, product = total.args
    if not base.zero or product.op != "product" or product.detail != WINDOWS_GRADIENT:
        return None
    kernel, g = (new[x] for x in product.args)
    shape = (*total.shape[:2], *[side - 2 * padding for side in total.shape[2:]])
    # Without padding, the input is larger than the result, so this takes more multiplications.
    by_winograd = winograd.pays(kernel.shape, shape)
    if not by_winograd and (not padding or shape[1] < MIN_CHANNELS):
        return None

    backwards = slice(None, None, -1)
    flipped = program.view(kernel, View("index", (..., backwards, backwards)))
    flipped = program.view(flipped, View("transpose", (1, 0, 2, 3)))
    padded = winograd.padded(program, g, 2 - padding)
    if by_winograd:
        return winograd.convolved(program, padded, flipped)
    return program.add("product", [flipped, program.view(padded, WINDOWS)], shape, g.dtype, RESULT)
