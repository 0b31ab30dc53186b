"""Layers that pad the last one or two dimensions of their input."""

from __future__ import annotations

from ..api import Operand, Tensor
from ..api.dims import integers_of, is_one_number
from .convolution import Ints, pad
from .module import Module


class _Pad(Module):
    """`padding` is one size for all sides, or (left, right), or (left, right, top, bottom)."""

    _rank: int
    _mode = "constant"
    value: float | None = None

    def __init__(self, padding: Ints) -> None:
        self.padding = integers_of(padding) * (2 * self._rank if is_one_number(padding) else 1)

    def forward(self, input: Operand) -> Tensor:
        return pad(input, self.padding, self._mode, self.value)

    def extra_repr(self) -> str:
        if self.value is None:
            return str(self.padding)
        return f"padding={self.padding}, value={self.value}"


class ConstantPad1d(_Pad):
    """Pads the last dimension with `value`. `padding` is one size, or (left, right)."""

    _rank = 1

    def __init__(self, padding: Ints, value: float) -> None:
        super().__init__(padding)
        self.value = value


class ConstantPad2d(ConstantPad1d):
    """Pads a picture with `value`. `padding` is one size, or (left, right, top, bottom)."""

    _rank = 2


class ZeroPad1d(_Pad):
    """Pads the last dimension with zeros. `padding` is one size, or (left, right)."""

    _rank = 1


class ZeroPad2d(_Pad):
    """Pads a picture with zeros. `padding` is one size, or (left, right, top, bottom)."""

    _rank = 2


class ReflectionPad1d(_Pad):
    """Pads the last dimension by mirroring it about its ends: 1 2 3 becomes 2 1 2 3 2.

    `padding` is one size, or (left, right).
    """

    _rank, _mode = 1, "reflect"


class ReflectionPad2d(_Pad):
    """Pads a picture by mirroring it. `padding` is one size, or (left, right, top, bottom)."""

    _rank, _mode = 2, "reflect"


class ReplicationPad1d(_Pad):
    """Pads the last dimension by repeating its ends: 1 2 3 becomes 1 1 2 3 3.

    `padding` is one size, or (left, right).
    """

    _rank, _mode = 1, "replicate"


class ReplicationPad2d(_Pad):
    """Pads a picture by repeating its edges.

    `padding` is one size, or (left, right, top, bottom).
    """

    _rank, _mode = 2, "replicate"
