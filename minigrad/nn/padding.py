"""Layers that add a margin."""

from __future__ import annotations

from ..api import Operand, Tensor
from ..api.dims import integers_of, is_one_number
from .convolution import Sizes, pad
from .module import Module


class _Pad(Module):
    """`padding` is one size, or (left, right), or (left, right, top, bottom)."""

    _rank: int
    _mode = "constant"
    value: float | None = None

    def __init__(self, padding: Sizes) -> None:
        self.padding = integers_of(padding) * (2 * self._rank if is_one_number(padding) else 1)

    def forward(self, input: Operand) -> Tensor:
        return pad(input, self.padding, self._mode, self.value)

    def extra_repr(self) -> str:
        return (
            str(self.padding)
            if self.value is None
            else f"padding={self.padding}, value={self.value}"
        )


class ConstantPad1d(_Pad):
    _rank = 1

    def __init__(self, padding: Sizes, value: float) -> None:
        super().__init__(padding)
        self.value = value


class ConstantPad2d(ConstantPad1d):
    _rank = 2


class ZeroPad1d(_Pad):
    _rank = 1


class ZeroPad2d(_Pad):
    _rank = 2


class ReflectionPad1d(_Pad):
    _rank, _mode = 1, "reflect"


class ReflectionPad2d(_Pad):
    _rank, _mode = 2, "reflect"


class ReplicationPad1d(_Pad):
    _rank, _mode = 1, "replicate"


class ReplicationPad2d(_Pad):
    _rank, _mode = 2, "replicate"
