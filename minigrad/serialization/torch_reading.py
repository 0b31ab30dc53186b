"""Reading what `torch.save` writes: a pickle, and apart from it the bytes of each storage.

Since PyTorch 1.6 these are members of a zip archive. Before that they followed one another.
"""

import io
import os
import zipfile
from typing import IO, Any

import numpy as np

from ..core.extension import Storage
from ..ops.memory import aligned_empty
from ..ops.primitives import Array
from .allowed import Refused
from .rebuilding import Memory, StorageType
from .torch_names import STORAGE_NAMES, widened
from .unpickling import Unpickler

MAGIC_NUMBER = 0x1950A86A20F9469CFC6C  # The first pickle of the older format.
MAX_COMPRESSION = 100  # PyTorch compresses nothing, but an archive may have been packed again.
_CHUNK = 2**20  # Bytes. One at a time stays in the cache between its checksum and its copy.


def read(file: IO[bytes], name: str, weights_only: bool) -> Any:
    """The contents of a PyTorch file. `name` is for messages."""
    start = file.tell()
    is_zip = file.read(2) == b"PK"
    size = file.seek(0, os.SEEK_END) - start
    file.seek(start)
    try:
        return (_read_archive if is_zip else _read_sequence)(file, size, weights_only)
    except Refused as error:
        raise Refused(f"cannot load {name}: {error}") from None
    except MemoryError:
        raise
    except Exception as error:  # Damage can make an unpickler raise nearly anything.
        cause = error if str(error) and not isinstance(error, LookupError) else repr(error)
        raise ValueError(f"{name} is damaged, or is not a file of PyTorch's: {cause}") from error


class _Storages:
    """Allocates each storage when the pickle first mentions it, as long as the file has room."""

    def __init__(self, room: int) -> None:
        self.room = room
        self.by_key: dict[str, Memory] = {}

    def __call__(self, reference: tuple[Any, ...]) -> Any:
        if reference[0] == "module":  # The older format kept each class's source beside it.
            return reference[1]
        _, kind, key, _device, count, *view = reference
        if key not in self.by_key:
            self.by_key[key] = self._allocate(key, kind, count)
        memory = self.by_key[key]
        if count and kind != memory.kind:
            raise ValueError("two tensors of different dtypes share a storage")
        if view and view[0] is not None:  # Up to PyTorch 0.4, a storage could be part of another.
            _, offset, length = view[0]
            return Memory(key, kind, memory.array[offset : offset + length], memory.storage)
        return memory if count else self._allocate(key, kind, 0)

    def _allocate(self, key: str, kind: StorageType, count: int) -> Memory:
        known = isinstance(kind, StorageType) and kind.dtype in STORAGE_NAMES
        if not known or type(count) is not int or count < 0:
            raise ValueError("a storage's type or length is not valid")
        self.room -= count * kind.itemsize
        if self.room < 0:
            raise ValueError("its tensors take more bytes than it has")
        return Memory(key, kind, aligned_empty((count,), kind.dtype), Storage())


def _read_archive(file: IO[bytes], size: int, weights_only: bool) -> Any:
    with zipfile.ZipFile(file) as archive:
        members = _members(archive, size)
        if "constants.pkl" in members:
            raise Refused("it is TorchScript, which is code. In PyTorch, save its state_dict().")
        if "data.pkl" not in members:
            raise ValueError("it is a zip archive without data.pkl. Unpack it, if it holds a model")
        swap = "byteorder" in members and archive.read(members["byteorder"]) == b"big"
        storages = _Storages(sum(member.file_size for member in members.values()))
        contents = _unpickle_member(archive, members["data.pkl"], weights_only, storages)
        for key, memory in storages.by_key.items():
            with archive.open(members[f"data/{key}"]) as member:
                _fill(memory, member, swap)
                if member.read(1):
                    raise ValueError("a storage is longer than its tensors say")
        return contents


def _members(archive: zipfile.ZipFile, size: int) -> dict[str, zipfile.ZipInfo]:
    """The archive's members, by their paths below its one folder."""
    members = archive.infolist()
    least = sum(x.file_size // (MAX_COMPRESSION if x.compress_type else 1) for x in members)
    if least > size:
        raise ValueError("its members claim more bytes than it has")
    for member in members:
        if member.CRC == 0:  # PyTorch can be told to write no checksums.
            del member.CRC
    return {member.filename.partition("/")[2]: member for member in members}


def _unpickle_member(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, weights_only: bool, storages: _Storages
) -> Any:
    data = archive.read(member)  # All of it first, so that its checksum is known to fit.
    return Unpickler(io.BytesIO(data), len(data), weights_only, storages).load()


def _read_sequence(file: IO[bytes], size: int, weights_only: bool) -> Any:
    storages = _Storages(size)

    def next_pickle() -> Any:
        return Unpickler(file, size, weights_only, storages).load()

    if next_pickle() != MAGIC_NUMBER:
        raise ValueError("it is a plain pickle, which torch.save did not write")
    _version, _machine, contents, keys = (next_pickle() for _ in range(4))
    if sorted(keys) != sorted(storages.by_key):
        raise ValueError("its list of storages does not fit its tensors")
    for key in keys:
        memory = storages.by_key[key]
        if int.from_bytes(file.read(8), "little") != memory.array.size:
            raise ValueError("a storage's length is not what its tensors say")
        _fill(memory, file, swap=False)
    return contents


def _fill(memory: Memory, file: IO[bytes], swap: bool) -> None:
    """Read a storage's elements into its array. With `swap`, they are big-endian."""
    target = memory.array
    stored = np.empty(target.size, np.uint16) if memory.kind.is_bfloat16 else target
    _read_into(stored.view(np.uint8), file)
    if swap:
        stored.byteswap(inplace=True)
    if memory.kind.is_bfloat16:
        target[:] = widened(stored)


def _read_into(target: Array, file: IO[bytes]) -> None:
    for start in range(0, target.size, _CHUNK):
        chunk = target[start : start + _CHUNK]
        data = file.read(chunk.size)
        if len(data) < chunk.size:
            raise EOFError("it ends too early")
        chunk[:] = np.frombuffer(data, np.uint8)
