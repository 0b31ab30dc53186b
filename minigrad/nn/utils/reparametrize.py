"""Weight norm and spectral norm, which compute a layer's weight afresh before each call."""

from __future__ import annotations

from typing import Any, TypeVar

from ...api import Tensor, no_grad
from ...api.random_tensors import randn
from ..module import Module, Parameter
from ..normalization import normalize

Layer = TypeVar("Layer", bound=Module)


class Reparametrization:
    """A forward pre-hook that replaces the parameter `name` by a function of other tensors.

    Each of the `parts` becomes a parameter or a buffer of the module, called `{name}_{keyword}`.
    """

    def __init__(self, module: Module, name: str, **parts: Tensor) -> None:
        self.name, self.parts = name, [f"{name}_{suffix}" for suffix in parts]
        delattr(module, name)
        for part_name, part in zip(self.parts, parts.values()):
            register = setattr if isinstance(part, Parameter) else Module.register_buffer
            register(module, part_name, part)
        self.hook = module.register_forward_pre_hook(self)

    def compute(self, training: bool, *parts: Any) -> Tensor:
        """The weight, from the current values of its parts."""
        raise NotImplementedError

    def value(self, module: Module, training: bool) -> Tensor:
        return self.compute(training, *[getattr(module, part) for part in self.parts])

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self.name, self.value(module, module.training))

    @classmethod
    def remove(cls, module: Layer, name: str) -> Layer:
        """Take the hook and the parts away, and keep the weight's present value as a parameter."""
        for hook in module._call_hooks:
            if isinstance(found := hook.function, cls) and found.name == name:
                setattr(module, name, Parameter(found.value(module, False).detach()))
                for part in found.parts:
                    delattr(module, part)
                hook.remove()
                return module
        raise ValueError(f"{type(module).__name__}.{name} is not reparametrized in this way")


class _WeightNorm(Reparametrization):
    dim: int | None

    def compute(self, training: bool, *parts: Any) -> Tensor:
        length, direction = parts
        return direction * (length / _norms(direction, self.dim))  # type: ignore[no-any-return]


def _norms(weight: Tensor, dim: int | None) -> Tensor:
    """The norm of each slice along `dim`, shaped to broadcast, or else of the whole weight."""
    if dim is None or dim == -1:
        return weight.norm()
    # With an extra first dimension, even a vector has another one to reduce over.
    others = [i for i in range(weight.ndim + 1) if i != dim % weight.ndim + 1]
    return weight[None].norm(2, others, True)[0]


def weight_norm(module: Layer, name: str = "weight", dim: int | None = 0) -> Layer:
    """Learn a weight's norms (`weight_g`) apart from its directions (`weight_v`).

    The weight is the parameter `name` of `module`. There is one norm for each slice along `dim`, or
    a single one if `dim` is None. The module is changed in place, and returned.
    """
    weight = getattr(module, name).detach()
    hook = _WeightNorm(module, name, g=Parameter(_norms(weight, dim)), v=Parameter(weight))
    hook.dim = dim
    setattr(module, name, hook.value(module, False).detach())
    return module


class _SpectralNorm(Reparametrization):
    dim: int
    iterations: int
    eps: float

    def compute(self, training: bool, *parts: Any) -> Tensor:
        weight, u, v = parts
        matrix = _as_matrix(weight, self.dim)
        with no_grad():  # Power iteration, which goes on from the last call's `u` and `v`.
            for _ in range(self.iterations if training else 0):
                v.copy_(normalize(u @ matrix, dim=0, eps=self.eps))
                u.copy_(normalize(matrix @ v, dim=0, eps=self.eps))
        return weight / (u.clone() @ (matrix @ v.clone()))  # type: ignore[no-any-return]


def _as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.shape[dim], -1)


def spectral_norm(
    module: Layer,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Layer:
    """Divide a weight by an estimate of its largest singular value, before each call.

    The weight is the parameter `name` of `module`, and becomes `weight_orig`. In training mode,
    each call refines the estimate by `n_power_iterations` steps, in which no divisor is below
    `eps`. `dim` is the weight's dimension of outputs. The module is changed in place, and returned.
    """
    weight = getattr(module, name)
    dim = int(getattr(module, "transposed", False)) if dim is None else dim
    sides = _as_matrix(weight, dim).shape
    u, v = (normalize(randn(side, dtype=weight.dtype), dim=0, eps=eps) for side in sides)
    hook = _SpectralNorm(module, name, orig=weight, u=u, v=v)
    hook.dim, hook.iterations, hook.eps = dim, n_power_iterations, eps
    setattr(module, name, weight.detach())  # So that initialising `weight` still works.
    return module


def remove_weight_norm(module: Layer, name: str = "weight") -> Layer:
    """Undo `weight_norm`: the weight `name` of `module` becomes a parameter again.

    It keeps its present value.
    """
    return _WeightNorm.remove(module, name)


def remove_spectral_norm(module: Layer, name: str = "weight") -> Layer:
    """Undo `spectral_norm`: the weight `name` of `module` becomes a parameter again.

    It keeps its present, normalised value.
    """
    return _SpectralNorm.remove(module, name)
