"""`minigrad.compile`. The compiler itself, and LLVM, are imported on first use."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, ParamSpec, TypeVar, overload

from ..nn import Module
from .backend import obstacle
from .errors import CompileError, EagerWarning
from .wrappers import CompiledFunction, CompiledModule

__all__ = ["CompileError", "EagerWarning", "compile"]

P = ParamSpec("P")
R = TypeVar("R")

_MODES = ("default", "lite", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs")


@overload
def compile(model: Callable[P, R], **settings: Any) -> CompiledFunction[P, R]: ...
@overload
def compile(**settings: Any) -> Callable[[Callable[P, R]], CompiledFunction[P, R]]: ...
def compile(  # type: ignore[misc]
    model: Callable[..., Any] | None = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str | None = None,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    name: str | None = None,
    disable: bool = False,
    recompile_limit: int | None = None,
    isolate_recompiles: bool = False,
    shapes_spec: Any = None,
) -> Any:
    """Make `model`, a module or a function such as a whole training step, run as machine code.

    It gives the eager results, to rounding, or raises a CompileError that names the cause. With
    `fullgraph`, a call that would fall back to the eager engine raises one too. With `disable`, the
    function is returned as it is.

    `dynamic`, `backend`, `mode`, `options`, `name`, `recompile_limit`, `isolate_recompiles` and
    `shapes_spec` tune PyTorch's compiler, and change nothing here.
    """
    if mode is not None and mode not in _MODES:
        raise RuntimeError(f"mode must be one of {', '.join(_MODES)}, but is {mode!r}")
    if callable(backend):
        raise TypeError("minigrad has its own compiler, so backend can only be a name")
    if model is None:  # As a decorator with arguments.
        return partial(compile, fullgraph=fullgraph, disable=disable)
    if not callable(model):
        raise TypeError(f"compile takes a function or a module, not a {type(model).__name__}")
    if disable:
        return model
    if cause := obstacle():
        if fullgraph:
            raise CompileError(f"Nothing can be compiled, because {cause}.")
        warnings.warn(f"Everything runs eagerly, because {cause}.", EagerWarning, stacklevel=2)
        return model
    return (CompiledModule if isinstance(model, Module) else CompiledFunction)(model, fullgraph)
