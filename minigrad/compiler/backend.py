"""The backend that runs large layers, products and optimizer steps as machine code.

Whether it takes a call depends on the call alone, so the same call always gives the same bits.
The rest of the compiler, and LLVM, are imported when the first such call is made.
"""

import sys
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from ..core.dtypes import float32, float64
from ..core.extension import mode
from ..exclusion import uninterrupted
from ..ops.backend import Backend
from ..ops.primitives import Array
from .debuggers import is_debugging


@cache
@uninterrupted()
def from_compiler(module: str, name: str) -> Any:
    """Import a part of the compiler on first use, so that nobody else finds it half imported."""
    return getattr(import_module(f".{module}", __package__), name)


@cache
@uninterrupted()
def obstacle() -> str | None:
    """Why no machine code can run here, or None if it can. The first call loads LLVM to see."""
    if sys.maxsize < 2**32:
        return "the compiler needs a 64-bit Python"
    try:
        from_compiler("runtime.workers", "runtime")()
    except Exception as error:
        return f"the compiler or the package llvmlite, which it needs, cannot be loaded ({error})"
    return None


class MachineCode(Backend):
    def is_available(self) -> bool:
        """Not while something traces the ops, or watches them."""
        return mode.trace is None and not _is_watched() and not obstacle()

    def product(self, a: Array, b: Array, bias: Array | None) -> Array | None:
        if not self.is_available() or not _suit_the_kernel(a, b):
            return None
        multiply = from_compiler("runtime.products", "multiply")
        if type(bias) is np.ndarray and bias.shape == b.shape[-1:] and bias.dtype is a.dtype:
            return multiply(a, b, np.ascontiguousarray(bias))
        out = multiply(a, b, None)
        no_bias = bias is None or (type(bias) is int and not bias)
        return out if out is None or no_bias else out + bias

    def elementwise(self, function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if not self.is_available():
            return None
        return from_compiler("nodes.elementwise", "run_elementwise")(function, args, options)

    def fused(self, function: Any, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if not self.is_available():
            return None
        return from_compiler("nodes.calling", "call_compiled")(function, inputs, options)

    def recurrence(self, cell: Any, carry: Any, xs: Any, weights: Any, reverse: bool) -> Any:
        if (mode.trace is None and _is_watched()) or obstacle():
            return None
        return from_compiler("nodes.row_loops", "run_rows")(cell, carry, xs, weights, reverse)

    def update(self, optimizer: Any, group: Any, names: tuple[str, ...], jobs: Any) -> Any:
        if not self.is_available():
            return None
        return from_compiler("nodes.updates", "update_compiled")(optimizer, group, names, jobs)


def _is_watched() -> bool:
    """Whether `detect_anomaly`, a debugger or the like has to see every op."""
    return mode.on_forward is not None or is_debugging()


def _suit_the_kernel(a: Array, b: Array) -> bool:
    """It takes floats of one dtype in equal stacks of matrices, unless both are vectors."""
    if (a.dtype is not float32 and a.dtype is not float64) or b.dtype is not a.dtype:
        return False
    if b.shape[:-1] != (*a.shape[:-2], a.shape[-1]) or a.shape[-2] == 1 == b.shape[-1]:
        return False
    return bool(a.flags.aligned and b.flags.aligned)


MACHINE_CODE = MachineCode()
