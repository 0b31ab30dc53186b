"""Fetching and reading the files that data sets come in, with errors that name the cause."""

import gzip
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
MAX_VALUES = 2_000_000_000  # Over three times the largest set of digits, which is in EMNIST.
CHUNK = 1 << 20


class DataError(RuntimeError):
    """A data file cannot be fetched or read. The message is one line."""


def download(url: str, checksum: str | None, file: Path) -> Path:
    """Download `url` as `file`, unless it is there. `checksum` is "md5:..." or "sha256:..."."""
    import pooch

    try:
        return Path(pooch.retrieve(url, checksum, file.name, file.parent, progressbar=True))
    except (OSError, ValueError) as error:
        raise DataError(f"could not download {url} ({_cause(error)})") from error


def _cause(error: Exception) -> str:
    """Why a download failed, in a few words: network errors' own messages run to several lines."""
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code}"
    if isinstance(error, OSError):
        return error.strerror or "the connection failed"
    return "its checksum is wrong"


@contextmanager
def open_data(file: Path) -> Iterator[IO[bytes]]:
    """Open a file to read its bytes, decompressed if it is gzipped.

    Any error in the `with` block becomes a DataError that names the file.
    """
    try:
        with file.open("rb") as stream:
            yield unpacked(stream)
    except MemoryError:
        raise
    except Exception as error:  # Decoders raise errors of every type.
        raise DataError(f"{file}: {fault(error)}") from error


def unpacked(stream: BufferedReader) -> IO[bytes]:
    """The stream, decompressed if it is gzipped.

    The first bytes decide and not the name, since browsers decompress a .gz and keep its name.
    """
    start = stream.peek(200)[:200]
    _refuse_placeholders(start)
    return cast(IO[bytes], gzip.open(stream)) if start[:2] == b"\x1f\x8b" else stream


def _refuse_placeholders(start: bytes) -> None:
    """Raise if a file's first bytes are those that a failed download leaves in place of data."""
    if not start:
        raise DataError("the file is empty")
    # Cloud stores answer with an <Error> in XML. Other XML may be the header of an HDF5 file.
    if any(tag in start.lower() for tag in (b"<html", b"<!doctype", b"<error")):
        raise DataError("this is a web page, not data; download the file again")
    if start.startswith(b"version https://git-lfs"):
        raise DataError("this is a Git LFS pointer, not data; run `git lfs pull`")


def fault(error: Exception) -> str:
    """Describe, as a short phrase about the file, an error that was raised while reading it."""
    if isinstance(error, DataError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return f"the file is damaged or cut short ({' '.join(str(error).split())[:200]})"


def read_idx(stream: IO[bytes]) -> NDArray[Any]:
    """Read an array in IDX, MNIST's format: a type code, a shape, and then the values."""
    zero, kind, axes = struct.unpack(">HBB", stream.read(4))
    if zero or kind not in IDX_TYPES or not 1 <= axes <= 4:
        raise DataError("this is not an IDX file")
    shape = struct.unpack(f">{axes}I", stream.read(4 * axes))
    return read_values(stream, shape, np.dtype(IDX_TYPES[kind])).reshape(shape)


def read_values(stream: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Read the rest of a stream as a flat array, which must have as many values as `shape` says.

    It is read in chunks, so a false header cannot make this allocate more than the file holds.
    """
    claim = f"its header claims {' x '.join(map(str, shape))} values"
    if math.prod(shape) * max(1, dtype.itemsize // 8) > MAX_VALUES:
        raise DataError(f"{claim}: more than the limit of {MAX_VALUES:,} pixels in all")
    size, data = math.prod(shape) * dtype.itemsize, bytearray()
    while len(data) <= size and (chunk := stream.read(CHUNK)):
        data += chunk
    if len(data) < size:
        raise DataError(f"cut short: {claim}, but it holds {len(data) // dtype.itemsize:,}")
    if len(data) > size:
        raise DataError(f"{claim}, but it holds more")
    return np.frombuffer(data, dtype)
