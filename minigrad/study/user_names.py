"""What the user's program calls things: its variables, and its modules."""

import os
import sys
import traceback
from collections.abc import Collection, Iterable, Iterator
from types import FrameType
from typing import Any

import numpy as np

from ..api import Tensor
from ..nn import Module
from .strings import printable

HERE = os.path.dirname(__file__) + os.sep


def variables() -> dict[str, Any]:
    """The tensors, arrays and modules that the caller of this package can see."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return variables_of(next(x for x in frames if not x.f_code.co_filename.startswith(HERE)))


def variables_of(caller: FrameType) -> dict[str, Any]:
    """The tensors, arrays and modules that this frame can see, locals first."""
    # A local of any kind hides the global of the same name.
    visible = {name: x for name, x in caller.f_globals.items() if name not in caller.f_locals}
    return {
        name: x
        for name, x in [*caller.f_locals.items(), *visible.items()]
        if issubclass(type(x), Tensor | Module) or type(x) is np.ndarray
        if name.isidentifier() and name[0] != "_"
    }


def models_among(
    called: Iterable[Module], seen: dict[str, Any], leaves: Collection[int] = ()
) -> list[tuple[str, Module]]:
    """The outermost modules behind a graph, each after the user's variable for it or "".

    `called` holds the modules in the graph, `seen` the user's variables, and `leaves` the ids of
    the graph's leaves. A compiled model leaves no trace in a graph but its parameters.
    """
    roots = {id(module): ("", module) for module in called}
    for name, x in reversed(seen.items()):
        if isinstance(x, Module):
            modules = list(x.modules())  # The first is `x` or, if that is compiled, what it wraps.
            has_leaf = any(id(parameter) in leaves for parameter in x.parameters())
            if has_leaf or any(id(inner) in roots for inner in modules):
                roots[id(modules[0])] = name, modules[0]
    inner = {id(child) for _, root in roots.values() for child in _descendants(root)}
    return [(name, root) for name, root in roots.values() if id(root) not in inner]


def _descendants(module: Module) -> list[Module]:
    return [next(child.modules()) for child in list(module.modules())[1:]]


def paths_in(models: list[tuple[str, Module]]) -> Iterator[tuple[str, Any]]:
    """Each module, parameter and buffer of the models, after its path as in a state dict.

    If several models have parameters, each path starts with the variable of its model.
    """
    several = sum(any(True for _ in root.parameters()) for _, root in models) > 1
    for name, root in models:
        yield name, root
        prefix = f"{name}." if name and several else ""
        for path, x in [*root.named_modules(), *root.named_parameters(), *root.named_buffers()]:
            yield printable(prefix + path), x


def module_names(models: list[tuple[str, Module]]) -> dict[int, str]:
    """The first path of each module, parameter and buffer of the models, by its id."""
    return {id(x): path for path, x in reversed(list(paths_in(models)))}
