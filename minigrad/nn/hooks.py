"""Users' functions that a module calls around `forward`, or shows its gradients to."""

from collections.abc import Callable
from typing import Any, Self

from ..api import Tensor, cat


class _Hook:
    """It is called until `remove()`, or the end of a `with` block."""

    def remove(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


class ForwardHook(_Hook):
    def __init__(self, module: Any, function: Callable[..., Any], before: bool) -> None:
        self.module, self.function, self.before = module, function, before
        module._hooks += (self,)

    def remove(self) -> None:
        self.module._hooks = tuple(hook for hook in self.module._hooks if hook is not self)


def forward_with_hooks(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    for hook in module._hooks:
        if hook.before and (changed := hook.function(module, args)) is not None:
            args = changed if isinstance(changed, tuple) else (changed,)
    result = module.forward(*args, **kwargs)
    for hook in module._hooks:
        if not hook.before and (changed := hook.function(module, args, result)) is not None:
            result = changed
    return result


class BackwardHook(_Hook):
    """Calls `function(module, grad_input, grad_output)`."""

    def __init__(self, module: Any, function: Callable[..., Any]) -> None:
        self.function = function
        self.calls: list[dict[str, Any]] = []  # Those that have begun and not yet returned.
        self.hooks = (
            module.register_forward_pre_hook(self.enter),
            module.register_forward_hook(self.leave),
        )

    def enter(self, module: Any, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        call: dict[str, Any] = {}
        watched = _watched(inputs, lambda found: self.function(module, found, call["output"]))
        call["reaches_input"] = watched is not inputs
        self.calls.append(call)
        return watched

    def leave(self, module: Any, inputs: tuple[Any, ...], output: Any) -> Any:
        call = self.calls.pop()

        def keep(found: tuple[Any, ...]) -> None:
            call["output"] = found
            if not call["reaches_input"]:
                self.function(module, (None,) * len(inputs), found)

        return _watched(output, keep) if type(output) is tuple else _watched((output,), keep)[0]

    def remove(self) -> None:
        for hook in self.hooks:
            hook.remove()


def _watched(values: tuple[Any, ...], see: Callable[[tuple[Any, ...]], Any]) -> tuple[Any, ...]:
    """The same values, by way of one joined tensor, whose hook gets all their gradients at once."""
    wanted = {i: x for i, x in enumerate(values) if isinstance(x, Tensor) and x.requires_grad}
    if not wanted or not (joined := cat([x.flatten() for x in wanted.values()])).requires_grad:
        return values

    def parted(whole: Tensor, others: tuple[Any, ...]) -> tuple[Any, ...]:
        parts = whole.split([x.numel() for x in wanted.values()])
        found = {
            i: part.reshape(x.shape).to(x.dtype) for (i, x), part in zip(wanted.items(), parts)
        }
        return tuple(found.get(i, other) for i, other in enumerate(others))

    def hook(gradient: Tensor) -> Tensor | None:
        changed = see(parted(gradient, (None,) * len(values)))
        return None if changed is None else cat([changed[i].flatten() for i in wanted])

    joined.register_hook(hook)
    return parted(joined, values)
