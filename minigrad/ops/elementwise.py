"""Ops that treat each element alone, and that NumPy is slow at.

NumPy takes one pass over memory for each step of a formula, on one core. So on large arrays, the
forward function and each rule are offered to the backend, which runs them as one loop. The graph
is the same either way.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from . import backend
from .op import Op
from .primitives import Array

LARGE = 2**14  # Elements. For fewer, NumPy is about as quick, and nobody has to wait for LLVM.
ELEMENTWISE_OPS: list[Op] = []  # The tests hold each of these to plain NumPy.


class ElementwiseOp(Op):
    """An Op whose functions compile by themselves when their first argument is large."""

    def __init__(self, name: str, forward: Callable[..., Any], /, **rest: Any) -> None:
        super().__init__(name, forward, **rest)
        self.forward = _offered(forward)
        for rule in self.rules:
            rule.function = _offered(rule.function)
        ELEMENTWISE_OPS.append(self)


def _offered(function: Callable[..., Array]) -> Callable[..., Array]:
    @wraps(function)
    def offer(*args: Any, **options: Any) -> Array:
        is_large = type(args[0]) is np.ndarray and args[0].size >= LARGE
        if is_large and (out := backend.current.elementwise(function, args, options)) is not None:
            return out
        return function(*args, **options)

    return offer
