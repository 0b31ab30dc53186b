"""Pruning: a mask sets some of a layer's weights to zero, and keeps them there as it trains."""

from typing import Any

from ...api import Tensor
from ...api.creation import ones_like
from .reparametrize import Layer, Reparametrization

__all__ = ["l1_unstructured", "remove"]


class _Pruning(Reparametrization):
    def compute(self, training: bool, *parts: Any) -> Tensor:
        weight, mask = parts
        return weight * mask  # type: ignore[no-any-return]


def l1_unstructured(module: Layer, name: str, amount: int | float) -> Layer:
    """Prune the elements of the parameter `name` that are smallest in absolute value.

    `amount` is their number or, as a float, their share of those that are not yet pruned. For
    "weight", the parameter becomes `weight_orig`, and before each call `weight` is its product with
    the buffer `weight_mask`. The module is changed in place, and returned.
    """
    is_first = not hasattr(module, f"{name}_mask")
    weight = getattr(module, name if is_first else f"{name}_orig")
    mask = ones_like(weight) if is_first else getattr(module, f"{name}_mask")
    (left,) = mask.flatten().nonzero(as_tuple=True)
    count = round(amount * len(left)) if isinstance(amount, float) else amount
    if not 0 <= count <= len(left):
        raise ValueError(f"cannot prune {amount} of the {len(left)} elements left in {name}")
    smallest = weight.detach().flatten()[left].abs().argsort()[:count]
    mask = mask.flatten().index_fill(0, left[smallest], 0).reshape(weight.shape)
    if is_first:
        _Pruning(module, name, orig=weight, mask=mask)
    setattr(module, f"{name}_mask", mask)
    setattr(module, name, weight * mask)
    return module


def remove(module: Layer, name: str) -> Layer:
    """Make pruning final: `name` is a parameter of `module` again, and keeps its zeros."""
    return _Pruning.remove(module, name)
