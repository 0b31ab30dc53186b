"""Gradients on demand, ops of your own, and ways to check them."""

from ..core.backward import backward, grad
from ..core.record import apply
from ..ops.op import Op
from . import functional
from .differences import GradcheckError, gradcheck, gradgradcheck
from .function import Function
from .search import check_op

__all__ = [
    "GradcheckError",
    "check_op",
    "functional",
    "gradcheck",
    "gradgradcheck",
    "Function",
    "Op",
    "apply",
    "backward",
    "grad",
]
