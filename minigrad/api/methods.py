"""Making Tensor methods, and their compiled forms, from elementwise ops."""

from collections.abc import Callable
from typing import TypeVar

from ..ops.op import Op
from .fusible import fusible
from .operands import Operand, Operands

T = TypeVar("T", bound=Operands)


def reflected(op: Op) -> Callable[[T, Operand], T]:
    """The method for an operator that has the Tensor on its right, such as `__rsub__`."""
    return lambda self, other: self._apply(op, other, self)


def fusible_unary(op: Op) -> Callable[[T], T]:
    """An op of one input that NumPy is slow at, as a function that is compiled when it is large."""
    return fusible(op.name)(lambda x: x._apply(op, x))


def fusible_binary(op: Op) -> Callable[[T, T], T]:
    """Like `fusible_unary`, for an op of two inputs."""
    return fusible(op.name, data=2)(lambda a, b: a._apply(op, a, b))
