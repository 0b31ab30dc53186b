"""The names that PyTorch's files have for dtypes, classes and functions, and what they are here."""

import inspect
import sys
from importlib import import_module
from typing import Any

import numpy as np

from ..core import dtypes
from ..ops.primitives import Array

# A file gives a tensor's dtype by the class of its storage, such as `torch.FloatStorage`.
STORAGE_NAMES: dict[dtypes.DType, str] = {
    dtypes.float16: "HalfStorage",
    dtypes.float32: "FloatStorage",
    dtypes.float64: "DoubleStorage",
    dtypes.boolean: "BoolStorage",
    dtypes.uint8: "ByteStorage",
    dtypes.int8: "CharStorage",
    dtypes.int16: "ShortStorage",
    dtypes.int32: "IntStorage",
    dtypes.int64: "LongStorage",
}
DTYPES = {dtype.name: dtype for dtype in [*STORAGE_NAMES, dtypes.uint16]}

# Where PyTorch's public classes and functions are here. A longer path comes before its start.
_PACKAGES = {
    "torch.nn.functional": "minigrad.nn.functional",
    "torch._C._nn": "minigrad.nn.functional",
    "torch.nn": "minigrad.nn",
    "torch.optim.lr_scheduler": "minigrad.optim.lr_scheduler",
    "torch.optim": "minigrad.optim",
    "torchvision.models": "minigrad.vision.models",
    "torchvision.transforms": "minigrad.vision.transforms",
}


def ours(module: str, name: str) -> Any:
    """Our class or function for a name in one of PyTorch's modules, or None if we lack it."""
    name = name.removeprefix("NonDynamicallyQuantizable")  # The last Linear of an attention layer.
    for start, package in _PACKAGES.items():
        if f"{module}.".startswith(f"{start}."):
            return getattr(import_module(package), name, None)
    return getattr(import_module("minigrad"), name, None) if module == "torch" else None


def theirs(value: Any) -> tuple[str, str] | None:
    """PyTorch's module and name for a class or a function of ours, or None if it is not public."""
    name = value.__name__
    if not f"{value.__module__}.".startswith("minigrad."):  # Such as `dtype`, which is NumPy's.
        return None
    for module, package in {**_PACKAGES, "torch": "minigrad"}.items():
        if inspect.unwrap(getattr(sys.modules.get(package), name, int)) is inspect.unwrap(value):
            return module, name
    return None


def widened(bfloat16: Array) -> Array:
    """The float32 values of bfloat16 ones, given as 16-bit integers. They are its upper half."""
    return (bfloat16.astype(np.uint32) << 16).view(np.float32)
