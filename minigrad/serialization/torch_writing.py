"""Writing PyTorch's format: a zip archive with a pickle, and a member for each storage."""

import collections
import copyreg
import io
import pickle
import struct
import zipfile
from collections.abc import Callable, Mapping
from functools import cache
from types import FunctionType
from typing import IO, Any

import numpy as np

from ..api import Tensor
from ..api.devices import device
from ..api.dims import Size
from ..core import dtypes
from ..nn import Module, Parameter
from . import module_state, safetensors_format, torch_names
from .files import bytes_of
from .layout import Block, Place, lay_out

ALIGNMENT = 64  # Bytes. `torch.load(mmap=True)` uses each storage where it lies in the file.
_LOCAL_HEADER = 30 + 4 + 20  # Bytes before a member's name and padding: see `_write_archive`.
_CONTAINERS = (dict, list, tuple, collections.OrderedDict, collections.Counter)


def writer(obj: Any) -> Callable[[IO[bytes]], None]:
    """A function that writes `obj` to a file. What cannot be saved raises TypeError now."""
    only_data = safetensors_format.can_hold(obj, also=(np.dtype, device, set, bytes, complex))
    try:
        # Which tensors share memory is known only once all are found. A first pickle finds them.
        finder = _Finder(io.BytesIO(), only_data)
        finder.dump(obj)
        blocks, places = lay_out(finder.found)
        _Writer(data := io.BytesIO(), only_data, places).dump(obj)
    except (pickle.PicklingError, TypeError) as error:
        raise TypeError(f"cannot save this: {error}. Save the model's state_dict().") from error
    members = {"data.pkl": data.getbuffer(), "byteorder": b"little", "version": b"3\n"}
    return lambda file: _write_archive(file, members, blocks)


class _Name:
    """A class or a function of PyTorch's, which can be pickled without importing PyTorch."""

    def __init__(self, module: str, name: str) -> None:
        self.line = f"{module}\n{name}\n".encode()

    def __call__(self) -> None:
        """Never called, but a pickler asks that what it will call is callable."""


_name = cache(_Name)  # One object for each name, which a pickle then spells only once.


class _Pickler(pickle._Pickler):
    """Pickles our objects as PyTorch's. A subclass says what becomes of tensors.

    With `only_data`, subclasses of containers, numbers and strings become the plain kinds, and
    arrays become tensors, since `torch.load` refuses other classes by default.
    """

    write: Callable[[bytes], None]

    def __init__(self, file: IO[bytes], only_data: bool) -> None:
        super().__init__(file, protocol=2)
        self.only_data = only_data

    def reduce_tensor(self, value: Any) -> tuple[Any, ...]:
        raise NotImplementedError

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        super().save(self._translated(obj), save_persistent_id)  # type: ignore[misc]

    def _translated(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.dtype) and value in torch_names.DTYPES.values():
            return _name("torch", value.name)
        if isinstance(value, type | FunctionType) and (path := torch_names.theirs(value)):
            return _name(*path)
        if isinstance(value, Module):
            return getattr(value, "__wrapped__", value)  # A compiled model is saved as the model.
        return _plain(value) if self.only_data else value

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Tensor) or (self.only_data and isinstance(obj, np.ndarray)):
            return self.reduce_tensor(obj)
        if type(obj) is np.ndarray:
            return _reduce_array(obj)
        if isinstance(obj, Module):
            return copyreg.__newobj__, (type(obj),), module_state.to_pytorch(obj)  # type: ignore[attr-defined]
        if isinstance(obj, Size):
            return _name("torch", "Size"), (tuple(obj),)
        if isinstance(obj, device):
            return _name("torch", "device"), ("cpu",)
        return NotImplemented

    def save_name(self, name: _Name) -> None:
        self.write(pickle.GLOBAL + name.line)
        self.memoize(name)  # type: ignore[attr-defined]

    dispatch = {**pickle._Pickler.dispatch, _Name: save_name}  # type: ignore[dict-item]


def _plain(value: Any) -> Any:
    """A container, a number or a string without its subclass. Anything else stays as it is."""
    if type(value) in (*_CONTAINERS, Size, bool, int, float, str):
        return value
    if isinstance(value, str):
        return str.__str__(value)  # `str` would give the name of an enum's member.
    kinds = {Mapping: dict, list: list, tuple: tuple, int: int, float: float}
    return next((plain(value) for kind, plain in kinds.items() if isinstance(value, kind)), value)


def _reduce_array(array: Any) -> tuple[Any, ...]:
    """NumPy's own way to pickle an array, with a dtype that is not turned into PyTorch's."""
    function, arguments, (version, shape, dtype, *data) = array.__reduce__()
    return function, arguments, (version, shape, _Call(dtype.__reduce__()), *data)


class _Finder(_Pickler):
    """Lists the tensors and arrays in an object."""

    def __init__(self, file: IO[bytes], only_data: bool) -> None:
        super().__init__(file, only_data)
        self.found: list[Any] = []

    def reduce_tensor(self, value: Any) -> tuple[Any, ...]:
        self.found.append(value)
        return int, ()


class _Writer(_Pickler):
    """Writes each tensor as a view of a storage. `places` are in the order that `_Finder` found."""

    def __init__(self, file: IO[bytes], only_data: bool, places: list[Place]) -> None:
        super().__init__(file, only_data)
        self.places = iter(places)

    def persistent_id(self, obj: Any) -> Any:
        if not isinstance(obj, Block):
            return None
        if obj.dtype == dtypes.uint16:
            kind, count = _name("torch.storage", "UntypedStorage"), 2 * obj.array.size
        else:
            kind, count = _name("torch", torch_names.STORAGE_NAMES[obj.dtype]), obj.array.size
        return "storage", kind, obj.key, "cpu", count

    def reduce_tensor(self, value: Any) -> tuple[Any, ...]:
        place = next(self.places)
        hooks: dict[Any, Any] = collections.OrderedDict()
        requires_grad = isinstance(value, Tensor) and value.requires_grad
        arguments = (*place, requires_grad, hooks)
        if place.block.dtype == dtypes.uint16:
            return _name("torch._utils", "_rebuild_tensor_v3"), (*arguments, dtypes.uint16)
        call = _name("torch._utils", "_rebuild_tensor_v2"), arguments
        if isinstance(value, Parameter):
            return _name("torch._utils", "_rebuild_parameter"), (_Call(call), requires_grad, hooks)
        return call


class _Call:
    """Pickles as the call that it is given."""

    def __init__(self, call: tuple[Any, ...]) -> None:
        self.call = call

    def __reduce__(self) -> tuple[Any, ...]:
        return self.call


def _write_archive(file: IO[bytes], members: dict[str, Any], blocks: list[Block]) -> None:
    def add(name: str, data: Any) -> None:
        member = zipfile.ZipInfo(f"archive/{name}")
        # A member's header may have extra fields. One that no reader knows pads it to the boundary.
        padding = -(archive.start_dir + _LOCAL_HEADER + len(member.filename)) % ALIGNMENT
        member.extra = struct.pack("<2sH", b"FB", padding) + bytes(padding)
        with archive.open(member, "w", force_zip64=True) as stream:
            stream.write(data)

    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            add(name, data)
        for block in blocks:
            add(f"data/{block.key}", bytes_of(block.array))
