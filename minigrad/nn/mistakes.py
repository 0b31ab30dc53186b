"""Noticing the usual mistakes in building and calling a module, and naming their cause."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import numpy as np

from ..api import ShapeError, Tensor
from ..api.user_frames import drop_our_frames, is_raised_by_us, warn_user


def locate_error(error: Exception, module: Any, inputs: tuple[Any, ...]) -> None:
    """Add to an error which layer refused its input, and take our frames out of its traceback.

    Each module's call passes the error on through here. The innermost is the layer at fault, and
    each one further out knows more of that layer's place in the model.
    """
    notes = vars(error)
    if "_layer" not in notes:
        if (cause := _cause(error, module, inputs)) is None:
            return
        notes["_layer"] = id(module), cause, _describe_call(module, inputs)
    layer_id, cause, call = notes["_layer"]
    for path, layer in module.named_modules():
        if id(layer) == layer_id:
            place = f"{type(module).__name__}{_as_python(path)}, which is " if path else ""
            error.args = (f"{cause}\nThis happened in {place}{call}",)
    drop_our_frames(error)


def _cause(error: Exception, module: Any, inputs: tuple[Any, ...]) -> str | None:
    """Why minigrad refused the input. None for any other error, which is left as it is."""
    first = inputs[0] if inputs else None
    is_pair = type(first) is tuple and len(first) == 2 and isinstance(first[0], Tensor)
    if is_pair and _is_our_layer(module) and isinstance(error, TypeError | ValueError):
        return (
            "this layer takes a tensor, but got a pair. An LSTM, a GRU or an attention layer "
            "returns one: unpack it, as in `output, state = lstm(x)`, and pass the output on."
        )
    is_refusal = isinstance(error, ShapeError | TypeError | IndexError) and is_raised_by_us(error)
    return str(error) if is_refusal else None


def _is_our_layer(module: Any) -> bool:
    return type(module).__module__.startswith("minigrad.nn.") and not list(module.children())


def _as_python(path: str) -> str:
    """A path such as "head.0", spelled as the code that leads there: ".head[0]"."""
    return "".join(f"[{name}]" if name.isdigit() else f".{name}" for name in path.split("."))


def _describe_call(module: Any, inputs: tuple[Any, ...]) -> str:
    layer = repr(module) if _is_our_layer(module) else type(module).__name__
    given = " and ".join(map(_describe, inputs))
    return f"{layer}, called on {given}." if given else f"{layer}."


def _describe(value: Any) -> str:
    if isinstance(value, Tensor | np.ndarray):
        return f"{value.dtype} of shape {value.shape}"
    return "None" if value is None else f"a value of type {type(value).__name__}"


def warn_of_no_result(module: Any) -> None:
    """Warn that a user's `forward` returned None, unless it is annotated as doing so."""
    forward = type(module).forward
    is_ours = getattr(forward, "__module__", "").startswith("minigrad.")
    returns = getattr(forward, "__annotations__", {}).get("return", "")
    if not is_ours and returns is not None and returns != "None":
        warn_user(
            f"{type(module).__name__}.forward returned None, so it most likely lacks its `return` "
            f"statement. If it is meant to return nothing, annotate it with `-> None`."
        )


def refusing_inputs(init: Callable[..., None]) -> Callable[..., None]:
    """Wrap a layer's `__init__`, so that it refuses an input in the place of a setting.

    That is the mistake in `nn.ReLU(x)` and in `nn.CrossEntropyLoss(scores, labels)`.
    """
    code = init.__code__
    if code.co_flags & inspect.CO_VARARGS:  # Such a layer takes anything, or checks for itself.
        return init
    names = code.co_varnames[1 : code.co_argcount]

    @wraps(init)
    def checked(self: Any, *args: Any, **kwargs: Any) -> None:
        by_place = ((names[i] if i < len(names) else "", x) for i, x in enumerate(args))
        _check_settings(self, [*by_place, *kwargs.items()], init.__annotations__)
        init(self, *args, **kwargs)

    return checked


def _check_settings(layer: Any, given: Iterable[tuple[str, Any]], types: dict[str, Any]) -> None:
    for name, value in given:
        if _is_data(value) and not _can_be_setting(value, str(types.get(name, ""))):
            kind = type(layer).__name__
            raise TypeError(
                f"{kind}(...) builds a module from its settings, but was given the data to work "
                f"on: {_describe(value)}. Build it first, as in `f = {kind}(...)`, and then call "
                f"`f` on the data."
            )


def _is_data(value: Any) -> bool:
    """Whether `value` is a tensor, an array or a Pillow image."""
    return isinstance(value, Tensor | np.ndarray) or hasattr(type(value), "getbands")


def _can_be_setting(value: Any, annotation: str) -> bool:
    """Whether an argument of this type may be given as a tensor, as in `Linear(8, y.max() + 1)`."""
    if not isinstance(value, Tensor | np.ndarray):
        return False
    if "Tensor" in annotation or "Operand" in annotation:
        return True
    kind = annotation.removesuffix(" | None")
    if kind in ("int", "float"):
        return all(size == 1 for size in value.shape)
    return kind not in ("", "bool", "str") and value.ndim <= 1


def why_not_a_module(value: Any) -> str:
    """Advice for something that was given in the place of a module, or else nothing."""
    if isinstance(value, type):
        return f" That is the class: write {value.__name__}(...) to build a module of it."
    if isinstance(value, list | tuple):
        return " Pass the modules one by one, as in Sequential(*layers)."
    if callable(value):
        return " Use a function's module, as nn.ReLU() for F.relu, or call it in a `forward`."
    if _is_data(value):
        return " Build the network first, and then call it on the data."
    return ""
