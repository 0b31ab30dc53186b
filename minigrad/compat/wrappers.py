"""PyTorch's wrappers that have nothing to do here, and its older forms of what minigrad has."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

from ..api import Tensor, enable_grad, no_grad
from ..api.creation import arange
from ..nn import Module
from ..nn.module import UninitializedParameter

T = TypeVar("T")


class DataParallel(Module):
    """Calls `module` as it is, since there are no GPUs to split a batch between."""

    def __init__(
        self, module: Module, device_ids: Any = None, output_device: Any = None, dim: int = 0
    ) -> None:
        self.module = module

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)


class ScriptModule(Module):
    """The base class of TorchScript's modules. Here it is an ordinary Module."""


def is_lazy(param: Any) -> bool:
    """Whether this is a lazy layer's parameter, which does not have its shape yet."""
    return isinstance(param, UninitializedParameter)


class _VariableType(type):
    """Makes `Variable(x)` return a Tensor, and every Tensor an instance of Variable."""

    def __call__(cls, data: Tensor, requires_grad: bool = False, volatile: bool = False) -> Tensor:
        if not isinstance(data, Tensor):
            raise TypeError(f"Variable takes a tensor, not a {type(data).__name__}")
        return data.detach().requires_grad_(requires_grad)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Tensor)


class Variable(metaclass=_VariableType):
    """The wrapper of older programs. `Variable(x)` is a leaf that shares the memory of `x`."""


def inference_mode(mode: Any = True) -> Any:
    """The same as `no_grad`, as a block or a decorator. With False, it is `enable_grad`."""
    if callable(mode):
        return no_grad()(mode)
    return no_grad() if mode else enable_grad()


def svd(input: Tensor, some: bool = True) -> tuple[Tensor, Tensor, Tensor]:
    """The older form of `linalg.svd`: it returns `V` and not `Vh`, and is reduced by default."""
    from .. import linalg  # Here, so that `import minigrad` does not load it.

    left, values, right = linalg.svd(input, not some)
    return left, values, right.mT


def inclusive_range(start: float, end: float, step: float = 1, **options: Any) -> Tensor:
    """The older form of `arange`: floats from `start` up to and including `end`, `step` apart."""
    count = math.floor((end - start) / step) + 1
    return arange(float(start), start + (count - 0.5) * step, step, **options)


def checkpoint(
    function: Callable[..., T],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> T:
    """Call `function`. Unlike PyTorch, this saves no memory by recomputing in `backward()`."""
    return function(*args, **kwargs)


def unchanged(obj: T, *examples: Any, **options: Any) -> T:
    """Return `obj`, in place of TorchScript. To make a function quicker, use `minigrad.compile`."""
    return obj
