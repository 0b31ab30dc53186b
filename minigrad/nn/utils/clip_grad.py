"""Gradient clipping."""

from __future__ import annotations

import math
from collections.abc import Iterable

from ...api import Tensor, no_grad, stack
from ...api.creation import zeros
from ...core.extension import array_of
from ...ops.primitives import require


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    listed = [parameters] if isinstance(parameters, Tensor) else parameters
    return [parameter.grad for parameter in listed if parameter.grad is not None]


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients of `parameters` in place, so that their joint norm is at most `max_norm`.

    Call it between `backward()` and `step()`. It returns the norm from before the scaling.
    `norm_type` is the `p` of the norm, or "inf". With `error_if_nonfinite`, a norm that is NaN or
    infinite raises an error. `foreach` is ignored.

    >>> w = minigrad.zeros(2, requires_grad=True)
    >>> w.grad = minigrad.tensor([3.0, 4.0])
    >>> nn.utils.clip_grad_norm_([w], max_norm=1.0)
    tensor(5.)
    >>> w.grad
    tensor([0.6000, 0.8000])
    """
    if max_norm < 0:
        raise ValueError(f"max_norm cannot be negative, but is {max_norm}")
    gradients, order = _gradients(parameters), float(norm_type)
    if not gradients:
        return zeros(())
    with no_grad():
        total = stack([gradient.norm(order) for gradient in gradients]).norm(order)
        if error_if_nonfinite:
            message = "the norm of the gradients is {}, so they cannot be clipped"
            require(array_of(total) < math.inf, array_of(total), RuntimeError, message)
        scale = (max_norm / (total + 1e-6)).clamp(max=1)
        for gradient in gradients:
            gradient.mul_(scale)
    return total


def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Clamp the gradients of `parameters`, in place, to within `clip_value` of zero.

    Call it between `backward()` and `step()`. `foreach` is ignored.
    """
    if clip_value < 0:
        raise ValueError(f"clip_value cannot be negative, but is {clip_value}")
    with no_grad():
        for gradient in _gradients(parameters):
            gradient.clamp_(-clip_value, clip_value)
