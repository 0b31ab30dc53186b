"""Layers that take their input's width from the first batch that they see."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..api import Operand, Tensor, as_operand
from ..api.generator import get_rng_state, set_rng_state
from .convolution import Conv1d, Conv2d
from .layers import Linear
from .module import Module, Parameter, UninitializedParameter
from .normalization import BatchNorm1d, BatchNorm2d


class _Lazy(Module):
    """Its tensors are empty until an input or a state dict tells the width. It then turns into the
    ordinary layer. The tensors stay the same objects, so an optimizer may already hold them."""

    _plain: Any  # The ordinary layer, whose first argument is the width.
    _axis: int  # Where an input has that width.

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._arguments = args, kwargs
        self._plain.__init__(self, 0, *args, **kwargs)
        for parameter in self.parameters(recurse=False):
            parameter.__class__ = UninitializedParameter

    def _is_waiting(self) -> bool:
        return "_arguments" in vars(self)

    def reset_parameters(self) -> None:
        if not self._is_waiting():
            self._plain.reset_parameters(self)

    def forward(self, input: Operand) -> Any:
        plain = self._plain
        if self._is_waiting():
            self._take_shapes(self._ordinary_layer(as_operand(input).size(self._axis)))
        return plain.forward(self, input)

    def _ordinary_layer(self, width: int) -> Any:
        args, kwargs = self._arguments
        held = [x.dtype for x in self.parameters(recurse=False)]  # `to` may have changed it.
        return self._plain(width, *args, **kwargs | {"dtype": held[0]} if held else kwargs)

    def _shaped_for(self, state_dict: Mapping[str, Any], prefix: str) -> Module:
        saved = state_dict.get(f"{prefix}weight", state_dict.get(f"{prefix}running_mean"))
        if not self._is_waiting() or saved is None or not as_operand(saved).ndim:
            return self
        shape = as_operand(saved).shape
        width = shape[0] if len(shape) == 1 else shape[1] * getattr(self, "groups", 1)
        before = get_rng_state()
        try:
            return self._ordinary_layer(width) if width else self
        finally:
            set_rng_state(before)  # Loading uses up no random numbers.

    def _take_shapes(self, other: Module) -> None:
        for name, value in vars(other).items():
            if isinstance(old := getattr(self, name, None), Tensor):
                old.data = value.detach().to(old.dtype)
                old.__class__ = Parameter if type(old) is UninitializedParameter else type(old)
            elif name in ("in_features", "in_channels", "num_features"):
                setattr(self, name, value)
        del self._arguments
        if type(self).__module__ == __name__:  # A user's subclass keeps its own methods.
            self.__class__ = self._plain


class LazyLinear(_Lazy, Linear):
    _plain, _axis = Linear, -1


class LazyConv1d(_Lazy, Conv1d):
    _plain, _axis = Conv1d, -2


class LazyConv2d(_Lazy, Conv2d):
    _plain, _axis = Conv2d, -3


class LazyBatchNorm1d(_Lazy, BatchNorm1d):
    _plain, _axis = BatchNorm1d, 1


class LazyBatchNorm2d(_Lazy, BatchNorm2d):
    _plain, _axis = BatchNorm2d, 1
