"""Lazy layers, which infer their number of input features or channels from their first input."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..api import Operand, Tensor, as_operand
from ..api.generator import get_rng_state, set_rng_state
from .convolution import Conv1d, Conv2d, Ints
from .layers import Linear
from .module import Module, Parameter, UninitializedParameter
from .normalization import BatchNorm1d, BatchNorm2d


class _Lazy(Module):
    """A layer whose tensors are empty until an input or a state dict gives its input width.

    It then turns into the ordinary layer. Its tensors stay the same objects, so an optimizer may
    already hold them.
    """

    _ordinary_class: Any  # Its first argument is the input width.
    _axis: int  # The dimension of an input that has that width.

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._arguments = args, kwargs
        self._ordinary_class.__init__(self, 0, *args, **kwargs)
        for parameter in self.parameters(recurse=False):
            parameter.__class__ = UninitializedParameter

    def _is_uninitialized(self) -> bool:
        return "_arguments" in vars(self)

    def reset_parameters(self) -> None:
        """Give the parameters their starting values again, if the layer knows their shapes yet."""
        if not self._is_uninitialized():
            self._ordinary_class.reset_parameters(self)

    def forward(self, input: Operand) -> Any:
        ordinary_class = self._ordinary_class  # `_take_shapes` changes the class of `self`.
        if self._is_uninitialized():
            self._take_shapes(self._ordinary_layer(as_operand(input).size(self._axis)))
        return ordinary_class.forward(self, input)

    def _ordinary_layer(self, width: int) -> Any:
        """A new ordinary layer with this one's arguments and the given input width."""
        args, kwargs = self._arguments
        if parameters := list(self.parameters(recurse=False)):
            kwargs = kwargs | {"dtype": parameters[0].dtype}  # `to` may have changed it.
        return self._ordinary_class(width, *args, **kwargs)

    def _shaped_for(self, state_dict: Mapping[str, Any], prefix: str) -> Module:
        saved = state_dict.get(f"{prefix}weight", state_dict.get(f"{prefix}running_mean"))
        if not self._is_uninitialized() or saved is None or not as_operand(saved).ndim:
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
                if type(old) is UninitializedParameter:
                    old.__class__ = Parameter  # type: ignore[assignment]
            elif name in ("in_features", "in_channels", "num_features"):
                setattr(self, name, value)
        del self._arguments
        if type(self).__module__ == __name__:  # A user's subclass keeps its own methods.
            self.__class__ = self._ordinary_class


class LazyLinear(_Lazy, Linear):
    """A Linear layer that takes its `in_features` from its first input.

    Until that call, its parameters are empty. See `Linear` for the arguments.

    >>> layer = nn.LazyLinear(10)
    >>> layer(minigrad.randn(32, 784)).shape
    (32, 10)
    >>> layer
    Linear(in_features=784, out_features=10, bias=True)
    """

    _ordinary_class, _axis = Linear, -1

    def __init__(
        self, out_features: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__(out_features, bias, device, dtype=dtype)


class _LazyConv(_Lazy):
    def __init__(
        self,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints | str = 0,
        dilation: Ints = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        settings = kernel_size, stride, padding, dilation, groups, bias, padding_mode
        super().__init__(out_channels, *settings, device, dtype=dtype)


class LazyConv1d(_LazyConv, Conv1d):
    """A Conv1d that takes its `in_channels` from its first input. See `Conv2d` for the rest."""

    _ordinary_class, _axis = Conv1d, -2


class LazyConv2d(_LazyConv, Conv2d):
    """A Conv2d that takes its `in_channels` from its first input. See `Conv2d` for the rest."""

    _ordinary_class, _axis = Conv2d, -3


class _LazyBatchNorm(_Lazy):
    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(eps, momentum, affine, track_running_stats, device, dtype=dtype, bias=bias)


class LazyBatchNorm1d(_LazyBatchNorm, BatchNorm1d):
    """A BatchNorm1d that takes its `num_features` from its first input. See `BatchNorm2d`."""

    _ordinary_class, _axis = BatchNorm1d, 1


class LazyBatchNorm2d(_LazyBatchNorm, BatchNorm2d):
    """A BatchNorm2d that takes its `num_features` from its first input. See `BatchNorm2d`."""

    _ordinary_class, _axis = BatchNorm2d, 1
