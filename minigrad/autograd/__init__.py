"""Gradients on demand, ops of your own, and ways to check them."""

from typing import TYPE_CHECKING, Any

from ..on_demand import on_demand
from ..ops.op import Op
from .function import Function
from .own_op import apply
from .passes import backward, grad

if TYPE_CHECKING:
    from ..core.grad_mode import enable_grad as enable_grad
    from ..core.grad_mode import no_grad as no_grad
    from ..core.grad_mode import set_grad_enabled as set_grad_enabled
    from . import functional, profiler
    from .anomaly import AnomalyError, detect_anomaly, set_detect_anomaly
    from .central_differences import GradcheckError, gradcheck, gradgradcheck
    from .failing_inputs import check_op

    # These, and the switches of grad mode, are added by `compat/paths.py`.
    Variable: Any
    variable: Any
    grad_mode: Any
else:  # A checker that saw this `__getattr__` would accept any name.
    __getattr__, __dir__ = on_demand(
        globals(),
        anomaly="AnomalyError detect_anomaly set_detect_anomaly",
        central_differences="GradcheckError gradcheck gradgradcheck",
        functional="functional",
        profiler="profiler",
        failing_inputs="check_op",
    )

__all__ = [
    "AnomalyError",
    "detect_anomaly",
    "set_detect_anomaly",
    "GradcheckError",
    "check_op",
    "functional",
    "gradcheck",
    "gradgradcheck",
    "profiler",
    "Function",
    "Op",
    "apply",
    "backward",
    "grad",
]
