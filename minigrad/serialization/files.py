"""What writing takes in either format: a file that is replaced whole, and a tensor's bytes."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TypeAlias

import numpy as np

from ..api import Tensor
from ..core.extension import array_of, mode
from ..ops.primitives import Array

File: TypeAlias = str | os.PathLike[str] | IO[bytes]


@contextmanager
def opened_to_write(f: File) -> Iterator[IO[bytes]]:
    """An open binary file as it is, or else a draft that replaces the file at the path."""
    if not isinstance(f, str | os.PathLike):
        yield f
        return
    try:
        with _replacing(f) as file:
            yield file
    except OSError as error:
        raise OSError(error.errno, f"cannot write {os.fspath(f)}: {error.strerror}") from None


def write_file(f: File, data: bytes) -> None:
    """Write `data` to an open binary file or, atomically, to a path."""
    with opened_to_write(f) as file:
        file.write(data)


def replace_file(path: str | os.PathLike[str], data: bytes) -> None:
    """Write a file atomically. Unlike `write_file`, this leaves an OSError as it is."""
    with _replacing(path) as file:
        file.write(data)


@contextmanager
def _replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path`, atomically, if the block ends without an error."""
    path = os.path.realpath(path)
    if os.path.exists(path) and not os.path.isfile(path):
        raise OSError(errno.EINVAL, "it is a folder or a device, not a file")
    with tempfile.TemporaryDirectory(prefix=".saving-", dir=os.path.dirname(path)) as folder:
        with open(draft := os.path.join(folder, "draft"), "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if os.path.exists(path):
            shutil.copymode(path, draft)
        os.replace(draft, path)


def values_of(value: Tensor | Array) -> Array:
    """The ndarray of a tensor, or the array itself. It is not a copy, and is only to be read."""
    if not isinstance(value, Tensor):
        return np.asarray(value)
    # Under `compile` or `vmap` a tensor has no values yet, and `numpy` says so.
    return np.asarray(array_of(value)) if mode.trace is None else value.numpy(force=True)


def bytes_of(array: Array) -> memoryview:
    """The values in C order, little-endian. That takes a copy only if they lie otherwise."""
    ordered = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    return ordered.reshape(-1).view(np.uint8).data
