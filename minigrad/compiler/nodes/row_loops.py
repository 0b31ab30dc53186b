"""Compiling minigrad's own loops, such as a recurrent layer's, over a batch of separate rows."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ...api import wrap
from ...core import dtypes
from ...core.extension import array_of, enter_mode, mode, parent_of, tick
from ...exclusion import try_building
from ...loops import Cell, Tensors, plain_rows
from ..loops.jobs import Jobs
from ..loops.loop import Loop
from ..program.shape_rules import AbstractValue
from ..program.sizes import ceil_div, example_of
from ..program.tracing import Trace, Tracer
from ..program.translate import new_trace
from ..runtime import program_cache
from ..runtime.dynamic import ROWS
from .loop_entry import enter_loop, operand_of
from .loop_steps import LoopCode, placeholder, step_gradient
from .replaced_methods import has_replaced_methods

CACHED_BYTES = 2**20  # Larger weights outgrow a core's cache, so threads share out those instead.


def run_rows(
    cell: Cell, carry: Tensors, xs: Tensors, weights: Tensors, reverse: bool
) -> Tensors | None:
    """The last carry and the stacked outputs, or None if the loop has to run as it stands."""
    inputs, dtype = [*carry, *xs, *weights], carry[0].dtype
    if not _can_compile(inputs, dtype):
        return None
    largest_weight = max((x.numel() for x in weights), default=0)
    jobs = _jobs(carry[0].shape[0], largest_weight * dtype.itemsize)
    # Within a compiled function, all sizes are static.
    rows = ROWS if mode.trace is None else jobs.each
    shapes = [(rows, *x.shape[1:]) for x in carry] + [(rows, *x.shape[2:]) for x in xs]
    shapes += [x.shape for x in weights]
    # A carry needs a gradient from the second step on, if anything does.
    tracked = [parent_of(x) is not None for x in inputs]
    tracked[: len(carry)] = [any(tracked)] * len(carry)
    forms = tuple(zip(shapes, [x.dtype for x in inputs], tracked))
    trace = partial(_traced, cell, forms, len(carry), len(xs), reverse)
    code = program_cache.fetch((cell, forms, reverse, dtypes.default), lambda: try_building(trace))
    if code is None:
        return None
    operands = [list(map(operand_of, group)) for group in (carry, xs, weights)]
    parents = [weight.parent for weight in operands[2]]
    result = enter_loop(
        code, xs[0].shape[0], operands[0], operands[1], operands[2], parents, jobs=jobs
    )
    return None if result is None else [*result.carry, *result.outputs]


def _can_compile(inputs: Tensors, dtype: np.dtype[Any]) -> bool:
    """Not under a transform or an export, and only for floats of one dtype, and masks."""
    if mode.trace is not None and type(mode.trace) is not Trace:
        return False
    if dtype not in (dtypes.float32, dtypes.float64) or has_replaced_methods():
        return False
    plain_arrays = all(type(array_of(x)) in (np.ndarray, Tracer) for x in inputs)
    return plain_arrays and all(x.dtype in (dtype, np.bool_) for x in inputs)


def _jobs(rows: int, weight_bytes: int) -> Jobs:
    count = 1 if rows < 8 or weight_bytes > CACHED_BYTES else 2
    while count in (2, 4) and rows > 32 * count:
        count *= 2
    return Jobs(count, rows, max(ceil_div(rows, count), 2))  # One row would get no tiles.


def _traced(cell: Any, forms: Any, carries: int, rows: int, reverse: bool) -> LoopCode:
    trace, inputs, values = new_trace(), [], []
    for shape, dtype, tracked in forms:
        values.append(placeholder(trace, AbstractValue(shape, dtype), "saved"))
        example = np.zeros(example_of(shape), dtype)
        inputs.append(wrap(trace.array(values[-1], example)).requires_grad_(tracked))
    since, given = tick(), carries + rows
    with enter_mode(trace=trace, recording=True, on_backward=None), np.errstate(all="ignore"):
        x = cell.prepare(inputs[carries:given], inputs[given:])
        carry, ys = cell.step(inputs[:carries], x, inputs[given:])
        ends = [trace.value(array_of(x)) for x in [*carry, *ys]]
        loop = Loop(
            trace.program.values, dict(zip(values, ends[:carries])), values[carries:given],
            values[given:], ends[carries:], [], trace.program.effects, reverse,
        )  # fmt: skip
        results = {i: x for i, x in enumerate([*carry, *ys]) if x.requires_grad}
        gradient = step_gradient(trace, results, inputs, since)[0] if results else None
    code = LoopCode(loop, list(results), gradient)
    code.plain = partial(plain_rows, cell, carries, rows, reverse)
    return code
