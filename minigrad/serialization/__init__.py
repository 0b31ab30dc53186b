"""`save` and `load`, for safetensors files and for PyTorch's. Loading runs no code from a file."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping
from pathlib import PurePath
from typing import IO, Any

from ..api import devices
from . import safetensors_format, torch_reading, torch_writing
from .allowed import add_safe_globals, safe_globals
from .files import File as File
from .files import opened_to_write
from .files import replace_file as replace_file
from .files import write_file as write_file

__all__ = ["add_safe_globals", "load", "safe_globals", "save"]

_ZIP_AND_PICKLE_STARTS = (b"PK\3\4", b"\x80\2", b"\x80\3", b"\x80\4", b"\x80\5")
_LFS_START = b"version https://git-lfs"


def save(
    obj: Any, f: File, *, pickle_protocol: int = 2, _use_new_zipfile_serialization: bool = True
) -> None:
    """Save `obj`, such as a state dict, a checkpoint or a whole model, to a path or a binary file.

    A name with `.pt` or `.pth` gets PyTorch's format, which `torch.load` reads. Any other name gets
    safetensors, which holds tensors, arrays, numbers, strings and None, nested in dicts, lists and
    tuples. Whole models and other objects need PyTorch's format, and get it under any name but
    `.safetensors`.

    A file that is already at the path stays intact until the new one is complete. The keywords
    choose among PyTorch's formats, and are ignored.

    >>> import io, minigrad
    >>> file = io.BytesIO()
    >>> minigrad.save({"weight": minigrad.ones(2), "epoch": 3}, file)
    >>> minigrad.load(io.BytesIO(file.getvalue()))
    {'weight': tensor([1., 1.]), 'epoch': 3}
    """
    suffixes = PurePath(_name_of(f).lower()).suffixes
    must_be_safetensors = suffixes[-1:] == [".safetensors"]
    wants_pytorch = ".pt" in suffixes or ".pth" in suffixes
    if must_be_safetensors or (not wants_pytorch and safetensors_format.can_hold(obj)):
        write = safetensors_format.writer(obj)
    else:
        write = torch_writing.writer(obj)
    with opened_to_write(f) as file:  # Only now, so that a refusal has written nothing.
        write(file)


def load(
    f: File, map_location: Any = None, *, weights_only: bool | None = True, mmap: Any = None
) -> Any:
    """Load what `minigrad.save` or `torch.save` wrote, from a path or a binary file.

    The content decides the format, and not the name. Any other safetensors file loads as a dict of
    tensors. Tensors that were saved from a GPU arrive on the CPU, and bfloat16 becomes float32.

    Nothing that the file names is ever imported or run. By default it may hold only tensors, arrays
    and plain values. With `weights_only=False` it may also hold whole models and optimizers, whose
    classes your program must have defined or imported. Anything else raises an error that names it:
    see `minigrad.serialization.add_safe_globals`. A damaged file raises ValueError.

    `map_location` may name the CPU, and `mmap` is ignored.
    """
    if not (map_location is None or callable(map_location) or isinstance(map_location, Mapping)):
        devices.usable_device(map_location)
    if isinstance(f, str | os.PathLike):
        with open(f, "rb") as file:
            return load(file, weights_only=weights_only)
    name = _name_of(f) or "this file"
    if not (hasattr(f, "seekable") and f.seekable()):
        f = io.BytesIO(f.read())
    start = _peek(f, len(_LFS_START))
    if start == _LFS_START:
        raise ValueError(
            f"{name} only points to a file in Git LFS. Fetch that with `git lfs pull`."
        )
    # A safetensors file may start like these by chance, but then has JSON after 8 bytes.
    if start.startswith(_ZIP_AND_PICKLE_STARTS) and start[8:9] != b"{":
        return torch_reading.read(f, name, weights_only=weights_only is None or weights_only)
    return safetensors_format.read(f, name)


def _name_of(f: File) -> str:
    """The path, or that of an open file. It is empty if there is none."""
    name = f if isinstance(f, str | os.PathLike) else getattr(f, "name", "")
    return os.fsdecode(name) if isinstance(name, str | bytes | os.PathLike) else ""


def _peek(file: IO[bytes], count: int) -> bytes:
    position = file.tell()
    start = file.read(count)
    file.seek(position)
    return start
