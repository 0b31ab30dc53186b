"""A module's attributes in PyTorch's layout, so that a whole model moves in either direction.

Here, parameters, buffers and submodules are ordinary attributes. PyTorch keeps them in three dicts.
"""

import inspect
from collections import OrderedDict
from functools import cache
from typing import Any

from .. import nn
from .allowed import Refused

_MEMBERS = ("_parameters", "_buffers", "_modules")
# The dicts in which PyTorch keeps a module's hooks, and those that only say more about them.
_HOOKS = (
    "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks",
    "_state_dict_hooks", "_state_dict_pre_hooks",
    "_load_state_dict_pre_hooks", "_load_state_dict_post_hooks",
    "_forward_hooks_with_kwargs", "_forward_pre_hooks_with_kwargs", "_forward_hooks_always_called",
)  # fmt: skip
_UNUSED_HERE = (*_HOOKS, "_is_full_backward_hook", "_backend", "_flat_weights", "_flat_weight_refs")
# Settings of PyTorch's layers that ours lack, with the values at which they make no difference.
_LACKING: dict[type, dict[str, Any]] = {
    nn.AdaptiveMaxPool1d: {"return_indices": False},
    nn.AdaptiveMaxPool2d: {"return_indices": False},
    nn.MultiMarginLoss: {"weight": None},
}


def to_pytorch(module: nn.Module) -> dict[str, Any]:
    """The state that PyTorch would pickle for this module."""
    attributes = dict(module.__getstate__() or {})  # type: ignore[call-overload]
    persistent = attributes.pop("_buffers", {})
    buffers = {name: attributes.pop(name) for name in persistent}
    parameters, children = _take(attributes, nn.Parameter), _take(attributes, nn.Module)
    return {
        **{name: x for name, x in _defaults(module).items() if name not in vars(module)},
        **_lacking(module),
        **attributes,
        **_derived_for_pytorch(module),
        **dict(zip(_MEMBERS, (parameters, buffers, children))),
        **{name: OrderedDict() for name in _HOOKS},
        "training": module.training,
        "_non_persistent_buffers_set": {name for name in buffers if not persistent[name]},
        "_is_full_backward_hook": None,
    }


def from_pytorch(module: nn.Module, state: dict[str, Any]) -> dict[str, Any]:
    """The attributes for `module`, which is new and empty, from its pickled state."""
    _check_supported(module, state)
    state = {name: value for name, value in state.items() if name not in _UNUSED_HERE}
    parameters, buffers, children = (state.pop(name, {}) for name in _MEMBERS)
    transient = state.pop("_non_persistent_buffers_set", ())
    attributes = {**parameters, **buffers, **children, **state}
    if buffers:
        attributes["_buffers"] = {name: name not in transient for name in buffers}
    # A file of an older PyTorch lacks the settings that came later.
    return attributes | {
        name: value
        for name, value in (_defaults(module) | _derived_for_us(module, attributes)).items()
        if name not in attributes
    }


def _take(attributes: dict[str, Any], kind: type) -> dict[str, Any]:
    names = [name for name, value in attributes.items() if isinstance(value, kind)]
    return {name: attributes.pop(name) for name in names}


def _lacking(module: nn.Module) -> dict[str, Any]:
    return next((x for kind, x in _LACKING.items() if isinstance(module, kind)), {})


def _check_supported(module: nn.Module, state: dict[str, Any]) -> None:
    unsupported = [name for name in _HOOKS if state.get(name)]
    unsupported += [name for name, x in _lacking(module).items() if state.get(name, x) is not x]
    if unsupported:
        raise Refused(
            f"its {type(module).__name__} has {unsupported[0]}, which minigrad cannot restore. In "
            f"PyTorch, save the model's state_dict() instead."
        )


def _defaults(module: nn.Module) -> dict[str, Any]:
    """The default settings of the layer of ours that this module is, or extends."""
    bases = type(module).__mro__
    return _default_arguments(next(x for x in bases if x.__module__.startswith("minigrad.")))


@cache
def _default_arguments(layer: type) -> dict[str, Any]:
    arguments = inspect.signature(layer).parameters
    return {
        name: argument.default
        for name, argument in arguments.items()
        if argument.default is not argument.empty
        and name not in ("device", "dtype", "bias")  # These are not kept under their own names.
        and not issubclass(layer, nn.ModuleList | nn.ModuleDict)
    }


def _derived_for_us(module: nn.Module, attributes: dict[str, Any]) -> dict[str, Any]:
    """What our layer works out from its settings, and PyTorch's does not."""
    match module:
        case nn.RNNCell():
            return {"mode": f"RNN_{attributes['nonlinearity'].upper()}"}
        case nn.RMSNorm():
            return {"bias": None}
        case nn.Upsample():
            given = "size" if attributes["scale_factor"] is None else "scale_factor"
            return {"_repr_attributes": (given, "mode")}
        case nn.ModuleList() | nn.ModuleDict():
            return {"_none_items": tuple(name for name, x in attributes.items() if x is None)}
    return {}


def _derived_for_pytorch(module: Any) -> dict[str, Any]:
    """What PyTorch's layer works out from its settings, and ours does not."""
    match module:
        case nn.Conv1d() | nn.Conv2d() | nn.Conv3d():
            return {"_reversed_padding_repeated_twice": _margins(module)}
        case nn.RNNBase():
            names = {id(weight): name for name, weight in module.named_parameters()}
            layers = [[names[id(weight)] for weight in layer] for layer in module.all_weights]
            return {
                "_all_weights": layers,
                "_flat_weights_names": [name for layer in layers for name in layer],
                "_flat_weights": [weight for layer in module.all_weights for weight in layer],
            }
        case nn.MultiheadAttention():
            return {"_qkv_same_embed_dim": module.in_proj_weight is not None}
        case nn.TransformerEncoderLayer():
            return {"activation_relu_or_gelu": 0}
        case nn.ZeroPad1d() | nn.ZeroPad2d():
            return {"value": 0.0}
        case nn.ReLU6():
            return {"min_val": 0.0, "max_val": 6.0}
        case nn.ParameterList():
            return {"_size": len(module)}
        case nn.ParameterDict():
            return {"_keys": dict.fromkeys(module)}
    return {}


def _margins(convolution: Any) -> list[int]:
    """The padding before and after each dimension, from the last one to the first."""
    if convolution.padding == "same":
        totals = [d * (k - 1) for d, k in zip(convolution.dilation, convolution.kernel_size)]
    elif convolution.padding == "valid":
        totals = [0] * len(convolution.kernel_size)
    else:
        totals = [2 * p for p in convolution.padding]
    return [side for total in reversed(totals) for side in (total // 2, total - total // 2)]
