"""Gradients on demand, ops of your own, and ways to check them."""

from ..core.backward import backward, grad
from ..core.record import apply
from ..ops.op import Op
from .function import Function

__all__ = ["Function", "Op", "apply", "backward", "grad"]
