"""Large eager products, on the same threads as all other machine code.

BLAS has threads of its own, which keep spinning after each product. A loop that went back and
forth between those and ours would leave each with half of the cores.
"""

import struct
from typing import Any

import numpy as np

from ... import threads
from ...ops.memory import aligned_zeros, keep_freed_memory
from ...ops.primitives import Array
from ..cpu import machine, sharing
from ..cpu.any_product import COLUMNS, ROWS, STACK, AnyProduct, Parameters, scratch_size, tile_shape
from . import loading
from .program_cache import Pool, fetch
from .tables import Tables
from .workers import runtime

MOVING_COST = 8  # Reading or writing an element takes about as long as so many multiplications.


def multiply(a: Array, b: Array, bias: Array | None) -> Array | None:
    """`a @ b + bias`, for matrices or equal stacks of one float dtype, and a dense row or None.

    Returns None if the kernel cannot be compiled.
    """
    out = np.empty((*a.shape[:-1], b.shape[-1]), a.dtype)
    if a.ndim > 2:
        a, b = a.reshape(-1, *a.shape[-2:]), b.reshape(-1, *b.shape[-2:])
    dtype, count = a.dtype, threads.count
    pool: Pool[Multiplier] = fetch((Multiplier, dtype, machine.host), Pool)
    if (multiplier := pool.take(lambda: Multiplier(dtype, count))) is None:
        return None
    try:
        multiplier(a, b if b.itemsize in b.strides[-2:] else np.ascontiguousarray(b), bias, out)
    finally:
        pool.give_back(multiplier)
    return out


class Multiplier:
    """The kernel for one dtype, with scratch memory for `count` threads. It serves one caller."""

    def __init__(self, dtype: np.dtype[Any], count: int) -> None:
        keep_freed_memory()
        target, self.threads, self.workers = machine.host(), count, runtime()
        self.height, self.width = tile_shape(target, dtype)
        self.min_work = 2 * target.lanes(dtype) * sharing.CYCLES_A_THREAD  # Multiplications a part.
        self.zeros = np.zeros(self.width, dtype)
        self.scratch = aligned_zeros((count * scratch_size(target, dtype),), dtype)
        self.nbytes = self.scratch.nbytes
        # A call writes all of this in one go: a launch, four ndarrays' ids, and the sizes.
        self.table: Array = np.zeros(3 + 4 + len(Parameters._fields), np.int64)
        self.pack, at = struct.Struct(f"{len(self.table)}q").pack_into, self.table.ctypes.data
        (self.kernel,) = loading.load_kernels([AnyProduct(target, dtype).text], target)
        self.launch = self.kernel.address, at + 8 * 7
        self.tables = tables = Tables()
        addresses, failure_flag = tables.new([0, 0, 0, 0, self.scratch]), tables.new([0])
        self.plan = tables.plan(self.table[None, :3], addresses, failure_flag, self.table[3:7])

    def __call__(self, a: Array, b: Array, bias: Array | None, out: Array) -> None:
        (rows, terms), columns, size = a.shape[-2:], b.shape[-1], a.itemsize
        stack, a_step, b_step = (len(a), a.strides[0], b.strides[0]) if a.ndim > 2 else (1, 0, 0)
        work = out.size * terms + MOVING_COST * (a.size + b.size + out.size)
        parts = min(self.threads, work // self.min_work) or 1
        if self.workers.threads < parts:
            self.workers.start_workers(parts)
        # Threads that share out rows each pack all of `b`, and the others each read all of `a`.
        by_rows = rows >= columns or rows >= 32 * self.height
        shared = STACK if stack % parts == 0 or stack >= 4 * parts else ROWS if by_rows else COLUMNS
        (a_row, a_term), (b_term, b_column) = a.strides[-2:], b.strides[-2:]
        self.pack(
            self.table, 0, *self.launch, parts,
            id(a), id(b), id(self.zeros if bias is None else bias), id(out),
            stack, rows, terms, columns,
            a_step // size, a_row // size, a_term // size,
            b_step // size, b_term // size, b_column // size, bias is not None, shared,
        )  # fmt: skip
        self.workers.run(self.plan)
