"""How many float32 operations the cores do in a second, in a loop of nothing but multiply-adds."""

import ctypes
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

import minigrad
from minigrad.compiler.cpu import machine
from minigrad.compiler.cpu.llvm import Code, Pointer, Variable
from minigrad.compiler.runtime.loading import load_kernels

TURNS, SUMS = 20_000_000, 12


@cache
def peak():
    target, code, dtype = machine.host(), Code(), np.dtype(np.float32)
    lanes, memory = target.lanes(dtype), Pointer(code, dtype, "%addresses")
    sums, x = [Variable((memory + i).load(lanes)) for i in range(SUMS)], memory.load(lanes)
    for _ in code.loop(0, TURNS):
        for total in sums:
            total.set(x.intrinsic("fmuladd", x, total.get()))
    for i, total in enumerate(sums):
        (memory + i * lanes).store(total.get())
    (kernel,) = load_kernels([code.text()], target)
    run = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(kernel.address)

    def seconds():
        arrays = [np.zeros(SUMS * lanes, dtype) for _ in range(minigrad.get_num_threads())]
        start = time.perf_counter()
        list(pool.map(run, [array.ctypes.data for array in arrays]))
        return (time.perf_counter() - start) / len(arrays)

    with ThreadPoolExecutor(minigrad.get_num_threads()) as pool:
        return 2 * TURNS * SUMS * lanes / min(seconds() for _ in range(7))


if __name__ == "__main__":
    print(f"{peak() / 1e9:.0f} GFLOPS")
