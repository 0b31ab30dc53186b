"""Writing and reading safetensors files, which hold no code.

Each tensor is stored under its path, such as "model.0.weight", so a flat state dict is a file that
PyTorch reads as it stands. Everything else is JSON in the file's metadata, under "minigrad":
the format's version, a checksum, and the contents, with a name in place of each tensor.
"""

import json
import zlib
from collections.abc import Callable, Mapping
from typing import IO, Any

import numpy as np

from ..api import Tensor
from ..api.creation import tensor
from ..core import dtypes
from ..nn import Parameter
from ..ops.primitives import Array
from .files import bytes_of, values_of
from .torch_names import DTYPES, widened

VERSION = 1
MAX_DEPTH = 100  # Of containers in containers. One that holds itself stops here.
MAX_HEADER = 100_000_000  # Bytes. The format sets this limit.
_HEADER_TOO_LARGE = (
    "cannot save this: its names, strings and plain numbers take more than 100 MB, which is all "
    "that a safetensors file has for them. Put long lists of numbers in tensors or arrays."
)
_DTYPES = {
    "F16": "<f2", "F32": "<f4", "F64": "<f8", "BOOL": "?",
    "U8": "u1", "U16": "<u2", "I8": "i1", "I16": "<i2", "I32": "<i4", "I64": "<i8",
}  # fmt: skip
_CODES = {np.dtype(kind).name: code for code, kind in _DTYPES.items()}


def can_hold(value: Any, also: tuple[type, ...] = (), depth: int = 0) -> bool:
    """Whether the format can hold all of this, apart from any values of the types `also`."""
    if isinstance(value, Mapping | list | tuple):
        items = [*value, *value.values()] if isinstance(value, Mapping) else value
        return depth < MAX_DEPTH and all(can_hold(item, also, depth + 1) for item in items)
    if isinstance(value, np.ndarray):
        return value.dtype.name in DTYPES
    value = value.item() if isinstance(value, np.generic) else value
    return value is None or isinstance(value, (Tensor, int, float, str, *also))


def writer(obj: Any) -> Callable[[IO[bytes]], None]:
    """A function that writes `obj` to a file. What cannot be saved raises an error now.

    safetensors' own functions are not used, since they first copy all of the data.
    """
    found: dict[str, Array] = {}
    contents = _encode(obj, (), found)
    # The widest elements come first, so that each array starts at a multiple of its own width.
    arrays = dict(sorted(found.items(), key=lambda item: (-item[1].itemsize, item[0])))
    envelope = {"version": VERSION, "checksum": _checksum(contents, arrays), "contents": contents}
    header = _header(arrays, {"minigrad": json.dumps(envelope)})

    def write(file: IO[bytes]) -> None:
        file.write(len(header).to_bytes(8, "little") + header)
        for array in arrays.values():
            file.write(bytes_of(array))

    return write


def _header(arrays: dict[str, Array], metadata: dict[str, str]) -> bytes:
    """The JSON that says where each array lies, padded to a multiple of 8 bytes."""
    entries: dict[str, Any] = {"__metadata__": metadata}
    start = 0
    for name, array in arrays.items():
        code, offsets = _CODES[array.dtype.name], [start, start + array.nbytes]
        entries[name] = {"dtype": code, "shape": array.shape, "data_offsets": offsets}
        start += array.nbytes
    header = json.dumps(entries, separators=(",", ":")).encode()
    if len(header) + 7 > MAX_HEADER:
        raise ValueError(_HEADER_TOO_LARGE)
    return header + b" " * (-len(header) % 8)


def read(file: IO[bytes], name: str) -> Any:
    """The contents of a safetensors file. `name` is for messages."""
    arrays, metadata = _read(name, file.read())
    if "minigrad" not in metadata:
        return {key: tensor(array) for key, array in arrays.items()}
    try:
        envelope = json.loads(metadata["minigrad"])
        version, contents = envelope["version"], envelope.get("contents")
        newer = version > VERSION
        if version == VERSION and envelope["checksum"] == _checksum(contents, arrays):
            return _decode(contents, arrays)
    except (ValueError, KeyError, TypeError, AttributeError, RuntimeError):
        newer = False
    if newer:
        raise ValueError(
            f"{name} is in format {version}, but this minigrad reads up to format "
            f"{VERSION}. Upgrade minigrad."
        )
    raise ValueError(f"{name} is damaged: what it holds has changed since it was saved")


def _read(name: str, data: bytes) -> tuple[dict[str, Array], dict[str, str]]:
    """The arrays and the metadata in the bytes of a safetensors file. `name` is for messages."""
    import safetensors

    try:
        stored = sorted(safetensors.deserialize(data))  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        cause = error if data else "it is empty"
        raise ValueError(
            f"{name} is damaged, or is neither a safetensors file nor PyTorch's ({cause})"
        ) from None
    except BaseException as error:
        if "PyObject pointer is null" in str(error):  # safetensors' panic when memory runs out.
            raise MemoryError(f"there is not enough memory to load {name}") from None
        raise
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    arrays = {key: _array(f"{key} in {name}", **fields) for key, fields in stored}
    return arrays, header.get("__metadata__") or {}


def _array(what: str, dtype: str, shape: list[int], data: bytes) -> Array:
    if dtype == "BF16":
        return widened(np.frombuffer(data, "<u2")).reshape(shape)
    if dtype not in _DTYPES:
        raise ValueError(f"{what} holds {dtype} values, which a tensor cannot")
    return np.frombuffer(data, _DTYPES[dtype]).reshape(shape)


def _checksum(contents: Any, arrays: dict[str, Array]) -> int:
    crc = zlib.crc32(json.dumps(contents).encode())
    for _, array in sorted(arrays.items()):
        crc = zlib.crc32(f"{array.dtype.name}{array.shape}".encode(), crc)
        crc = zlib.crc32(bytes_of(array), crc)
    return crc


def _encode(value: Any, path: tuple[Any, ...], arrays: dict[str, Array]) -> Any:
    """`value` as JSON data. Each tensor is added to `arrays`, and replaced by its name there.

    `path` holds the keys and indices that lead to `value`, of which the name is made.
    """
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, Mapping):
        pairs = [[_encode(k, path, arrays), _encode(value[k], (*path, k), arrays)] for k in value]
        return {"dict": pairs}
    if isinstance(value, list | tuple):
        items = [_encode(item, (*path, i), arrays) for i, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}

    name = ".".join(map(str, path)).encode(errors="replace").decode() or "tensor"
    if not isinstance(value, Tensor | np.ndarray):
        advice = "Save its state_dict()" if hasattr(value, "state_dict") else "Convert it first"
        raise TypeError(
            f"cannot save the {type(value).__name__}{f' at {name}' if path else ''}: safetensors "
            f"holds tensors, arrays, numbers and strings, in dicts, lists and tuples. {advice}, or "
            f"choose a name that ends in .pt."
        )
    while name in arrays or name == "__metadata__":
        name += f"#{len(arrays)}"
    if isinstance(value, np.ndarray):
        arrays[name] = np.asarray(value, dtypes.supported(value.dtype))
        return {"array": name}
    arrays[name] = values_of(value)
    kind = "parameter" if isinstance(value, Parameter) else "tensor"
    return {kind: [name, value.requires_grad]}


def _decode(value: Any, arrays: dict[str, Array]) -> Any:
    """The inverse of `_encode`."""
    match value:
        case list():
            return [_decode(item, arrays) for item in value]
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays))
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"array": name}:
            return arrays[name].copy()
        case {"tensor": [name, requires_grad]}:
            return tensor(arrays[name], requires_grad=requires_grad)
        case {"parameter": [name, requires_grad]}:
            return Parameter(arrays[name], requires_grad)
    return value
