"""The names that a PyTorch file may use. Any other is refused, and nothing is ever imported."""

from __future__ import annotations

import argparse
import collections
import dataclasses
import datetime
import enum
import pathlib
import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from ..api import Tensor
from ..api.devices import device
from ..api.dims import Size
from ..api.generator import Generator
from ..api.stream import Stream
from ..core import dtypes
from ..nn import Module
from ..optim import Optimizer
from ..optim.lr_scheduler import LRScheduler
from . import rebuilding, torch_names
from .rebuilding import StorageType


class Refused(pickle.UnpicklingError, ValueError):
    """A file names something that may not be loaded."""


_NUMPY = {
    "multiarray._reconstruct": rebuilding.empty_array,
    "multiarray.scalar": rebuilding.numpy_scalar,
    "numeric._frombuffer": rebuilding.numpy_array,
}
_TORCH_FUNCTIONS = object()  # Stands for the class that holds `torch.tanh` and its kind.


def _torch_function(owner: Any, name: str) -> Any:
    """What `getattr` does in a file: a function such as `torch.tanh` is pickled as a call of it."""
    if owner is not _TORCH_FUNCTIONS:
        raise Refused(f"it would look up the attribute {name!r}, and loading runs no code")
    return look_up("torch", name, weights_only=False)


# What any file may call. Each builds a plain value, and does nothing else.
BUILDERS: dict[str, Any] = {
    "torch._utils._rebuild_tensor": rebuilding.tensor,
    "torch._utils._rebuild_tensor_v2": rebuilding.tensor,
    "torch._utils._rebuild_tensor_v3": rebuilding.tensor_of_dtype,
    "torch._utils._rebuild_parameter": rebuilding.parameter,
    "torch._utils._rebuild_parameter_with_state": rebuilding.parameter,
    "torch._tensor._rebuild_from_type_v2": rebuilding.tensor_with_attributes,
    "torch.nn.parameter.Parameter": rebuilding.parameter,
    "torch.Size": Size,
    "torch.device": lambda *anywhere: device(),
    "collections.OrderedDict": collections.OrderedDict,
    "collections.Counter": collections.Counter,
    "builtins.set": set,
    "builtins.complex": complex,
    "builtins.bytes": rebuilding.latin1_bytes,
    "_codecs.encode": rebuilding.latin1_bytes,
    "numpy.dtype": rebuilding.numpy_dtype,
    **{f"numpy.{core}.{name}": x for core in ("core", "_core") for name, x in _NUMPY.items()},
}
# What a file may also call with `weights_only=False`: the values that settings and models hold.
MORE_BUILDERS: dict[str, Any] = {
    "builtins.getattr": _torch_function,
    "builtins.frozenset": frozenset,
    "builtins.range": range,
    "builtins.slice": slice,
    "collections.defaultdict": collections.defaultdict,
    "collections.deque": collections.deque,
    "types.SimpleNamespace": SimpleNamespace,
    **{f"datetime.{name}": vars(datetime)[name] for name in ("date", "datetime", "timedelta")},
    **{
        f"{module}.{system}Path": pathlib.Path
        for module in ("pathlib", "pathlib._local")
        for system in ("Posix", "Windows")
    },
    "torch.nn.backends.thnn._get_thnn_function_backend": lambda: None,  # In models up to 1.2.
}
_STORAGES = {name: StorageType(dtype) for dtype, name in torch_names.STORAGE_NAMES.items()}
_STORAGES["BFloat16Storage"] = StorageType(dtypes.float32, is_bfloat16=True)
# What a file may mention, but not call.
_VALUES: dict[str, Any] = {
    **{f"{home}.{name}": x for home in ("torch", "torch.cuda") for name, x in _STORAGES.items()},
    **{f"torch.{name}": dtype for name, dtype in torch_names.DTYPES.items()},
    **{f"builtins.{kind.__name__}": kind for kind in (dict, list, int, float)},
    "torch.storage.UntypedStorage": StorageType(dtypes.uint8),
    "torch.bfloat16": dtypes.float32,
    "torch.Tensor": Tensor,
    "torch._C._VariableFunctionsClass": _TORCH_FUNCTIONS,
    "numpy.ndarray": np.ndarray,
}
_PYTHON_2_NAMES = {"builtins.xrange": "builtins.range", "builtins.long": "builtins.int"}
_OUR_PACKAGES = tuple(f"minigrad.{name}." for name in ("nn", "optim", "vision.transforms"))
_BASES = (Module, Optimizer, LRScheduler, argparse.Namespace, enum.Enum, Generator, Stream)

trusted: list[Any] = []  # What the program has vouched for.


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Let `load` use these classes and functions of yours, when a PyTorch file names them.

    The file may then call them with any arguments. So list only what is harmless, whatever it is
    given: an activation function, say, or a class that holds settings.
    """
    trusted.extend(safe_globals)


@contextmanager
def safe_globals(safe_globals: Iterable[Any]) -> Iterator[None]:
    """Like `add_safe_globals`, but only inside a `with` block."""
    added = list(safe_globals)
    trusted.extend(added)
    try:
        yield
    finally:
        for item in added:
            trusted.remove(item)


def is_trusted(value: Any) -> bool:
    """Whether the program has vouched for this class or function."""
    return any(value is item for item in trusted)


def may_call(value: Any, weights_only: bool) -> bool:
    """Whether a file may call `value`, which `look_up` gave it."""
    builders = [*BUILDERS.values(), *([] if weights_only else MORE_BUILDERS.values())]
    is_enum = isinstance(value, enum.EnumType)  # Calling one only looks up a member.
    return is_enum or is_trusted(value) or any(value is builder for builder in builders)


def look_up(module: str, name: str, weights_only: bool) -> Any:
    """What a name in a file stands for here. Raises Refused unless the file may use it."""
    module = "builtins" if module == "__builtin__" else module
    path = _PYTHON_2_NAMES.get(f"{module}.{name}", f"{module}.{name}")
    if path in BUILDERS or path in _VALUES:
        return BUILDERS[path] if path in BUILDERS else _VALUES[path]
    value = MORE_BUILDERS.get(path) or _defined(module, name)
    if is_trusted(value):
        return value
    harmless = path in MORE_BUILDERS or is_plain_class(value) or _is_tensor_function(value)
    if harmless and not weights_only:
        return value
    raise Refused(f"it holds {path}, {_advice(module, value, harmless)}")


def _defined(module: str, name: str) -> Any:
    """What the program has under this name by now, or None."""
    if module.partition(".")[0] in ("torch", "torchvision"):
        return torch_names.ours(module, name)
    value: Any = sys.modules.get(module)
    for part in name.split("."):
        value = getattr(value, "__dict__", {}).get(part)  # A module's `__getattr__` could import.
    return value


def is_plain_class(value: Any) -> bool:
    """Whether this is a class of models or of settings, which attributes alone can restore."""
    if not isinstance(value, type) or hasattr(value, "__del__"):
        return False
    ours = f"{value.__module__}.".startswith(_OUR_PACKAGES)
    is_record = dataclasses.is_dataclass(value) or is_named_tuple(value)
    known = ours or is_record or issubclass(value, _BASES) or value.__module__ == "__main__"
    has_code = hasattr(value, "__setstate__") or issubclass(value, dict | list | set)
    return known and (value is Stream or not has_code)


def is_named_tuple(kind: type) -> bool:
    """Whether `collections.namedtuple` or `typing.NamedTuple` made this class."""
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


def _is_tensor_function(value: Any) -> bool:
    """Whether this is a function of ours that only computes, as a model's activation does."""
    path = torch_names.theirs(value) if isinstance(value, FunctionType) else None
    return path is not None and (path[0] == "torch.nn.functional" or hasattr(Tensor, path[1]))


def _advice(module: str, value: Any, harmless: bool) -> str:
    if harmless:
        return "which is more than weights. To load a whole model, pass weights_only=False."
    if value is not None:
        return (
            "which could run code. If you trust both it and the file, first pass it to "
            "minigrad.serialization.add_safe_globals([...])."
        )
    if module.partition(".")[0] in ("torch", "torchvision"):
        return "which minigrad lacks. In PyTorch, save a state dict of ordinary tensors instead."
    return (
        "which this program has not defined or imported. Loading imports nothing, so do that "
        "first, and pass weights_only=False."
    )
