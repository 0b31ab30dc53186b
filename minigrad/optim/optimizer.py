"""What all optimizers share: groups of parameters, their state, and the loop over them."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from inspect import ismethod
from typing import Any, TypeAlias

import numpy as np

from ..api import Tensor, enable_grad
from ..api.creation import full, tensor, zeros_like
from ..api.dims import is_one_number
from ..api.fusible import LARGE
from ..api.operands import setting
from ..core.dtypes import float32
from ..core.extension import array_of, array_to_write, grad_array_of, mode
from ..nn.module import zeroed
from ..ops import backend
from ..ops.primitives import Array

Params: TypeAlias = Iterable[Tensor] | Iterable[dict[str, Any]]
Group: TypeAlias = dict[str, Any]  # "params", and a value for each setting.
_PLAIN = {bool, int, float, tuple, list}
_EACH_CALL = 512  # Calling NumPy at all takes as long as some hundreds of elements do.


class Optimizer:
    """The base class of optimizers, which move parameters against their gradients.

    A training step calls `zero_grad()`, then `loss.backward()`, and then `step()`.

    `params` holds tensors, or groups of them: dicts with "params" and any settings that differ from
    the `defaults`. The groups are kept in `param_groups`, where a setting can be changed at any
    time.

    >>> model = nn.Linear(4, 2)
    >>> groups = [{"params": [model.weight]}, {"params": [model.bias], "lr": 0.5}]
    >>> [group["lr"] for group in optim.SGD(groups, lr=0.1).param_groups]
    [0.1, 0.5]

    A subclass writes `update` and, if it keeps state, `state_names`. Or it overrides `step`.
    """

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        self.defaults = defaults
        self.param_groups: list[Group] = []
        self.state: defaultdict[Tensor, dict[str, Any]] = defaultdict(dict)
        if isinstance(params, Tensor) or not isinstance(params, Iterable):
            raise TypeError(
                f"an optimizer takes a list of tensors, such as model.parameters() or [w], not a "
                f"{type(params).__name__}{'. Call it, with ().' if ismethod(params) else ''}"
            )
        given: list[Any] = list(params)
        if not given:
            raise ValueError(
                "the optimizer got no parameters. A module finds those that are attributes: wrap "
                "tensors in nn.Parameter, and keep lists of layers in an nn.ModuleList."
            )
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Group) -> None:
        """Add more parameters to train, as a dict with "params" and any settings of their own."""
        params = param_group["params"]
        listed = [params] if isinstance(params, Tensor) else list(params)
        listed = [item[1] if isinstance(item, tuple) else item for item in listed]  # Drop names.
        group = {"params": listed} | self.defaults | param_group | {"params": listed}
        seen = set(self._parameters())
        for param in listed:
            if not isinstance(param, Tensor):
                raise TypeError(f"an optimizer updates tensors, not a {type(param).__name__}")
            if not param.is_leaf:
                raise ValueError(
                    f"a tensor of shape {param.shape} was computed by {param.grad_fn}, so it is "
                    f"not a leaf and gets no .grad. Use tensor.detach().requires_grad_()."
                )
            if param in seen:
                raise ValueError(f"a parameter of shape {param.shape} was given twice")
            seen.add(param)
        self.check(group)
        self.param_groups.append(group)

    def _parameters(self) -> list[Tensor]:
        return [param for group in self.param_groups for param in group["params"]]

    def check(self, group: Group) -> None:
        """Raise ValueError if a new `group` has settings that make no sense."""

    def state_names(self, group: Group) -> tuple[str, ...]:
        """The names of the arrays that are kept for each parameter.

        All start as zeros, and "step" is a single number.
        """
        return ()

    def update(self, group: Group, param: Array, grad: Array, *args: Any, **kwargs: Any) -> None:
        """Change one `param` and its state in place, by the settings of its `group`.

        `step` calls this with NumPy arrays, and passes the state by the names in `state_names`. It
        must never change `grad`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define update or step")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear the gradient of every parameter: set it to None or, if not `set_to_none`, to zeros.

        Call it before each `backward()`, which adds to any gradient that is already there.
        """
        for group in self.param_groups:
            for param in group["params"]:
                param.grad = None if set_to_none else zeroed(param.grad)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient. Call it after `backward()`.

        A `closure` is a function that computes the loss and its gradients. It is called first, and
        its result is returned.
        """
        loss = None if closure is None else enable_grad()(closure)()
        with np.errstate(all="ignore"):
            self._update_all()
        return loss

    def _update_all(self) -> None:
        for group in self.param_groups:
            names, maximize = self.state_names(group), group.get("maximize")
            jobs, size = [], 0  # A job has the arrays of one update: parameter, gradient and state.
            for param in group["params"]:
                size += array_of(param).size + _EACH_CALL
                if (grad := grad_array_of(param)) is not None:
                    job = [array_to_write(param), -grad if maximize else grad]
                    jobs.append(job + self._state_to_change(param, names) if names else job)
            # A trace has its own way to read the settings, which lets them change.
            if mode.trace is None and self._has_our_update():
                group = _with_python_numbers(group)
            if isinstance(group.get("lr"), Tensor):
                group = group | {"lr": array_of(group["lr"]).reshape(())}
            # Each array of state costs NumPy several more passes over memory.
            elif size * (1 + len(names)) ** 2 >= 2 * LARGE and self._may_compile():
                left = backend.current.update(self, group, names, jobs)
                jobs = jobs if left is None else left
            for job in jobs:
                if names:
                    self.update(group, job[0], job[1], **dict(zip(names, job[2:])))
                else:
                    self.update(group, job[0], job[1])

    def _may_compile(self) -> bool:
        """Only minigrad's own updates are compiled, since a user's may do anything."""
        ours = type(self).__module__.startswith(f"{__package__}.")
        return ours and self._has_our_update()

    def _has_our_update(self) -> bool:
        return bool(getattr(self.update, "__globals__", {}).get("__package__") == __package__)

    def _state_to_change(self, param: Tensor, names: tuple[str, ...]) -> list[Array]:
        state = self._state_of(param, names)
        return [array_to_write(state[name]) for name in names]

    def _state_of(self, param: Tensor, names: tuple[str, ...]) -> dict[str, Any]:
        state = self.state[param]
        begun = bool(state)  # State that lacks a count, as PyTorch's SGD saves it, is past step 0.
        for name in names:
            if name not in state:
                state[name] = full((), float(begun)) if name == "step" else zeros_like(param)
        return state

    def allocate_state(self) -> None:
        """Create now the state that `step` would create on first use. No result changes."""
        for group in self.param_groups:
            if names := self.state_names(group):
                for param in group["params"]:
                    if param.requires_grad or param.grad is not None:
                        self._state_of(param, names)

    def state_dict(self) -> dict[str, Any]:
        """The state and the settings, in which parameters appear as their numbers.

        The state is the optimizer's own, which later steps change: save or deepcopy it to keep it.
        """
        numbers = {param: number for number, param in enumerate(self._parameters())}
        state = {numbers[param]: self.state[param] for param in numbers if self.state.get(param)}
        groups = [
            group | {"params": [numbers[param] for param in group["params"]]}
            for group in self.param_groups
        ]
        return {"state": state, "param_groups": groups}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from `state_dict()`. If it does not fit, nothing is changed."""
        groups = self._fitting_groups(state_dict)
        numbers = [number for group in groups for number in group["params"]]
        names = {name for group in groups for name in self.state_names(group)}
        loaded = {
            param: {
                name: _restored(name, value, param, name in names)
                for name, value in state_dict["state"].get(number, {}).items()
            }
            for number, param in zip(numbers, self._parameters())
        }
        for group, saved in zip(self.param_groups, copy.deepcopy(groups)):
            group.update(saved, params=group["params"])
        self.state.clear()
        self.state.update((param, values) for param, values in loaded.items() if values)

    def _fitting_groups(self, state_dict: Mapping[str, Any]) -> list[Group]:
        if not {"state", "param_groups"} <= set(state_dict):
            raise ValueError(
                f"an optimizer's state dict has the keys 'state' and 'param_groups', but this "
                f"has {list(state_dict)}"
            )
        groups: list[Group] = state_dict["param_groups"]
        saved, own = ([len(g["params"]) for g in each] for each in (groups, self.param_groups))
        if saved != own:
            raise ValueError(
                f"the state dict has groups of {saved} parameters, but the optimizer has {own}. "
                f"Build the optimizer as it was when saved."
            )
        # A checkpoint of an older PyTorch lacks the switches that came later, such as `maximize`.
        needed = [name for name, value in self.defaults.items() if not isinstance(value, bool)]
        if missing := sorted({name for group in groups for name in needed if name not in group}):
            raise ValueError(f"this state dict is not {type(self).__name__}'s: it lacks {missing}")
        return groups

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {number}")
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return "\n".join([*lines, ")"])


def _with_python_numbers(group: Group) -> Group:
    """The group with its settings as Python numbers. An np.float64 would widen the arrays."""
    if _PLAIN.issuperset(map(type, [*group.values(), *group.get("betas", ())])):
        return group
    return group | {name: _python_numbers(x) for name, x in group.items() if name != "params"}


def _python_numbers(value: Any) -> Any:
    if type(value) in (tuple, list) and all(map(is_one_number, value)):
        return tuple(map(setting, value))
    return setting(value) if is_one_number(value) else value


def check_numbers(group: Group, *names: str) -> None:
    """Raise ValueError unless each of these settings is a number, 0 or more."""
    for name in names:
        number = is_one_number(group[name]) or (name == "lr" and isinstance(group[name], Tensor))
        if not (number and group[name] >= 0):
            raise ValueError(f"{name} must be a number, 0 or more, but is {group[name]!r}")


def _restored(name: str, value: Any, param: Tensor, elementwise: bool) -> Any:
    """A copy of one saved entry of a parameter's state, in the dtype that it should have."""
    if name == "step" and (elementwise or hasattr(value, "shape")):
        return tensor(value, dtype=float32)
    if not hasattr(value, "shape"):
        return copy.deepcopy(value)
    if not elementwise:
        return tensor(value, dtype=param.dtype if tensor(value).is_floating_point() else None)
    if tuple(value.shape) != param.shape:
        raise ValueError(
            f"the saved {name} has shape {tuple(value.shape)}, but its parameter has shape "
            f"{param.shape}. Give the optimizer the same parameters, in the same order."
        )
    return tensor(value, dtype=param.dtype)
