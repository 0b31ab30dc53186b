"""Loading the `.ll` files here, which run kernels, and starting their worker threads."""

from __future__ import annotations

import ctypes
import os
import sys
from functools import cache
from importlib import resources
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from ...ops.memory import aligned_zeros
from ...threads import MAX_THREADS
from ..cpu import machine
from .loading import load

# A chain that moves addresses keeps them on the stack. Over 4 KB, Windows needs a stack probe.
MAX_ADDRESSES = 448
# What is behind `time.perf_counter_ns`. It needs no global lock.
CLOCK = "PyTime_PerfCounterRaw" if sys.version_info >= (3, 13) else "_PyTime_GetPerfCounterWithInfo"
_FUNCTIONS = ["run", "work", "chain", "repeat", "set_cursors", "repeat_part"]


def source() -> str:
    """The runtime as one module in LLVM's assembly language."""
    files = "runtime.ll", "chain.ll", "autotuning.ll", "repeat.ll"
    text = "".join(resources.files(__package__).joinpath(name).read_text("utf-8") for name in files)
    text = text.replace("MAX_ADDRESSES", str(MAX_ADDRESSES))
    return text.replace("OBJECT_HEADER", str(object.__basicsize__))


class Runtime:
    """The runtime's machine code, and the process's one pool of worker threads."""

    def __init__(self) -> None:
        python = ctypes.pythonapi
        if sys.platform == "win32":
            yield_core = ctypes.windll.kernel32.SwitchToThread
        else:
            yield_core = ctypes.CDLL(None).sched_yield
        needed = {
            "PyThread_acquire_lock": python.PyThread_acquire_lock,
            "PyThread_release_lock": python.PyThread_release_lock,
            "yield_core": yield_core,
            "read_clock": python[CLOCK],
        }
        for name, function in needed.items():
            llvm.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)
        self._code = load(source(), _FUNCTIONS, machine.host())
        self.addresses = {name: each.address for name, each in zip(_FUNCTIONS, self._code)}
        self.chain = self.addresses["chain"]
        # ctypes lets go of Python's global lock for the length of each call.
        self.run: Any = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(self.addresses["run"])
        start = ctypes.PYFUNCTYPE(ctypes.c_ulong, ctypes.c_void_p, ctypes.c_void_p)
        self._start_thread = start(("PyThread_start_new_thread", python))
        self._new_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", python))
        self.mailboxes = aligned_zeros((MAX_THREADS, 16), np.int64)
        self.threads = 1
        # Workers never end, so their code and mailboxes must outlive Python's own shutdown.
        python.Py_IncRef(ctypes.py_object(self))
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget_workers)

    def start_workers(self, threads: int) -> None:
        """Start workers until there are `threads` threads, counting the caller."""
        # Claimed first, so that two callers cannot both start a worker for a part. Until that
        # has started, the caller does that part itself.
        first, self.threads = self.threads, max(self.threads, threads)
        for part in range(first, threads):
            lock = ctypes.c_void_p(self._new_lock())
            ctypes.pythonapi.PyThread_acquire_lock(lock, 1)  # Taking it again is how they sleep.
            self.mailboxes[part, 3:5] = lock.value, part
            # A thread of the system, which runs no Python. A `threading.Thread` would hang a
            # program that joins all threads, or one in which gevent has made them coroutines.
            self._start_thread(self.addresses["work"], self.mailboxes[part].ctypes.data)

    def _forget_workers(self) -> None:
        """A forked child has none of its parent's threads. It starts its own when needed."""
        self.mailboxes[:] = 0
        self.threads = 1


@cache
def runtime() -> Runtime:
    """The one Runtime, which is loaded on first use."""
    return Runtime()
