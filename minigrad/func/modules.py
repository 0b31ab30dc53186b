"""Calling a module as a function of its parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..api import Tensor, as_operand, stack
from ..nn import Module, Parameter


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Mapping[str, Any] | Sequence[Mapping[str, Any]],
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call `module(*args, **kwargs)` with other tensors in place of its own, for this one call.

    `parameter_and_buffer_dicts` is a dict of them by name, or several dicts. With `tie_weights`, a
    tensor that the module holds under several names is replaced under all. With `strict`, every
    parameter and buffer must be given.

    >>> weights = {"weight": minigrad.ones(1, 2), "bias": minigrad.zeros(1)}
    >>> minigrad.func.functional_call(nn.Linear(2, 1), weights, minigrad.tensor([3.0, 4.0]))
    tensor([7.])
    """
    if not isinstance(module, Module):
        raise TypeError(f"functional_call takes a module first, not a {type(module).__name__}")
    places = {
        f"{path}.{name}".lstrip("."): (owner, name, x)
        for path, owner in module._walk("")
        for name, x in vars(owner).items()
        if isinstance(x, Tensor) or (x is None and name[0] != "_")
    }
    holders = _holders(parameter_and_buffer_dicts)
    given = {path: holder[path] for path, holder in holders.items()}
    if unknown := [path for path in given if path not in places]:
        raise ValueError(f"{type(module).__name__} has no parameter or buffer called {unknown}")
    if tie_weights:
        given = _with_ties(given, {path: x for path, (_, _, x) in places.items() if x is not None})
    if strict:
        own = [*dict(module.named_parameters()), *dict(module.named_buffers())]
        if missing := [path for path in own if path not in given]:
            raise ValueError(f"with strict=True, every tensor must be given, but not: {missing}")
    lent = {path: _like(places[path][2], x) for path, x in given.items()}
    try:
        for path, x in lent.items():
            owner, name, _ = places[path]
            vars(owner)[name] = x
        result = module(*(args if isinstance(args, tuple) else (args,)), **(kwargs or {}))
        for path, holder in holders.items():  # `forward` may have replaced a buffer.
            owner, name, _ = places[path]
            if vars(owner)[name] is not lent[path]:
                holder[path] = vars(owner)[name]
        return result
    finally:
        for path in lent:
            owner, name, old = places[path]
            vars(owner)[name] = old


def _holders(dicts: Any) -> dict[str, Any]:
    """For each name, the dict that has it."""
    listed = dicts if isinstance(dicts, tuple | list) else [dicts]
    if not all(isinstance(part, Mapping) for part in listed):
        raise TypeError("functional_call takes a dict, such as dict(model.named_parameters())")
    paths = [path for part in listed for path in part]
    if len(set(paths)) < len(paths):
        raise ValueError(f"{max(paths, key=paths.count)} is in more than one of the dicts")
    return {path: part for part in listed for path in part}


def _with_ties(given: dict[str, Any], own: dict[str, Tensor]) -> dict[str, Any]:
    """`given`, extended to every other name under which the module holds the same tensor."""
    new: dict[Tensor, Any] = {}
    for path, x in given.items():
        if path in own and new.setdefault(own[path], x) is not x:
            raise ValueError(
                f"{path} is tied to another name, which was given another tensor. Give one of "
                f"them, or pass tie_weights=False."
            )
    return {path: new[x] for path, x in own.items() if x in new} | given


def _like(old: Tensor | None, new: Any) -> Tensor | None:
    """`new` as a Parameter if `old` is one, since a module finds its parameters by class."""
    if new is None or isinstance(new, Parameter):
        return new
    x = as_operand(new)
    if not isinstance(old, Parameter):
        return x
    view = x.reshape(x.shape)  # A new object that shares the memory and the graph of `x`.
    view.__class__ = Parameter
    return view


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of similar `models`, as two dicts of stacks to `vmap` over."""
    if len({(type(model), model.training, *model.state_dict()) for model in models}) != 1:
        raise ValueError("the models must be of one class, in one mode, with the same tensors")

    def stacked(states: list[dict[str, Any]]) -> dict[str, Tensor]:
        return {
            name: stack([state[name].detach() for state in states]).requires_grad_(x.requires_grad)
            for name, x in states[0].items()
        }

    parameters = stacked([dict(model.named_parameters()) for model in models])
    return parameters, stacked([dict(model.named_buffers()) for model in models])
