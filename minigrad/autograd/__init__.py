"""Gradients on demand, ops of your own, and ways to check them."""

from ..core.backward import backward, grad
from ..ops.op import Op
from . import functional
from .anomaly import AnomalyError, detect_anomaly
from .differences import GradcheckError, gradcheck, gradgradcheck
from .function import Function
from .own_op import apply
from .search import check_op

__all__ = [
    "AnomalyError",
    "detect_anomaly",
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
