"""An elementwise op's forward function, or one of its rules, as one loop of any length."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.dtypes import float32, float64
from ...core.extension import QUIET
from ...exclusion import try_building
from ...ops.memory import keep_freed_memory
from ...ops.primitives import Array
from ..errors import RunEagerly
from ..program.sizes import variable
from ..program.translate import new_trace
from ..runtime import program_cache
from ..runtime.launcher import Binding, DynamicLauncher

EXAMPLE_LENGTH = 8  # Tracing runs NumPy on examples.


def run_elementwise(
    function: Callable[..., Array], args: tuple[Any, ...], options: dict[str, Any]
) -> Array | None:
    """`function(*args, **options)`, or None if that is left to NumPy.

    Each argument must be a Python number, or an array of the first one's shape and dtype.
    """
    shape, dtype = args[0].shape, args[0].dtype
    if dtype is not float32 and dtype is not float64:
        return None
    inputs, are_arrays, any_dense = [], [], False
    for x in (*args, *options.values()):
        if is_array := type(x) is np.ndarray and x.shape == shape and x.dtype is dtype:
            any_dense = any_dense or x.flags.c_contiguous
            inputs.append(np.ascontiguousarray(x))
        elif type(x) is float or type(x) is int:
            inputs.append(QUIET.copy().run(np.array, x, dtype))
        else:
            return None
        are_arrays.append(is_array)
    if not any_dense:  # NumPy lays the result out as the inputs are, which PyTorch does too.
        return None

    key = function, dtype, tuple(are_arrays), tuple(options)
    launcher = program_cache.fetch(key, lambda: try_building(lambda: _traced(*key)))
    outputs = launcher and launcher(inputs, Binding((args[0].size,), [shape], False))
    return outputs[0] if outputs else None


def _traced(
    function: Callable[..., Array],
    dtype: np.dtype[Any],
    are_arrays: tuple[bool, ...],
    option_names: tuple[str, ...],
) -> DynamicLauncher | None:
    """The function's program, or None if it needs something that has no machine code."""
    keep_freed_memory()
    trace, length = new_trace(), variable(0, EXAMPLE_LENGTH)
    tracers = [trace.input((length,) if is_array else (), dtype) for is_array in are_arrays]
    count = len(tracers) - len(option_names)
    try:
        with np.errstate(all="ignore"):
            result = function(*tracers[:count], **dict(zip(option_names, tracers[count:])))
    except RunEagerly:
        return None
    trace.program.outputs = [trace.value(result)]
    return DynamicLauncher(trace.program, [False] * len(tracers))
