"""Arrays with a forbidden page before or after them, so that a stray access is a crash."""

import ctypes
import mmap
import sys

import numpy as np
import pytest

needs_fences = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")


def _fenced(size, at_end):
    """Bytes that touch a page on which any read or write ends the process."""
    page = mmap.PAGESIZE
    inner = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
    for start in (0, page + inner):
        address = ctypes.c_void_p(memory.ctypes.data + start)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    return memory[page + (inner - size) * at_end :][:size]


def fenced(shape, dtype, at_end):
    return (
        _fenced(int(np.prod(shape)) * np.dtype(dtype).itemsize, at_end).view(dtype).reshape(shape)
    )
