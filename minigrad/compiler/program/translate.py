"""How NumPy's functions and minigrad's primitives are written in the program's few ops.

A function that is missing here still compiles: the program calls NumPy for it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...ops import primitives, products, windows
from ...ops.primitives import Array, Shape
from . import subscripts
from .simplifying import LONG_REDUCTION
from .sizes import SymInt, example_of, is_static
from .symbols import Symbol
from .tracing import Table, Trace, Tracer, examples, trace_of, viewed
from .values import ARITHMETIC, UPDATES, Value
from .views import View

# A translation is given the trace, an AbstractValue for the result, and the arguments. It
# returns a Value, or None to leave the call to NumPy.
TRANSLATIONS: Table = {}
# Functions that are composed of others, or that make views. They are given the arguments alone.
REWRITES: Table = {
    np.ndarray.__getitem__: subscripts.getitem,
    np.ndarray.__setitem__: subscripts.setitem,
    primitives.put: subscripts.put,
    primitives.scatter_add: subscripts.scatter_add,
}


def new_trace() -> Trace:
    """An empty trace that knows the translations in this file."""
    return Trace(TRANSLATIONS, REWRITES)


def _registers(table: Table, *functions: Any) -> Callable[[Any], Any]:
    def register(translation: Any) -> Any:
        table.update(dict.fromkeys(functions, translation))
        return translation

    return register


translates = partial(_registers, TRANSLATIONS)
rewrites = partial(_registers, REWRITES)


# Element by element.


def _ufunc(ufunc: Any, trace: Trace, out: Array, *args: Any) -> Value | None:
    # Python numbers have no width of their own, which NumPy is told by their types.
    given = [x if type(x) in (int, float) else np.asarray(x) for x in examples(args)]
    # The program takes a changing int as a float.
    given = [
        1.0 if type(x) in (Symbol, SymInt) and type(y) is int else y for x, y in zip(args, given)
    ]
    *dtypes, _ = ufunc.resolve_dtypes((*[getattr(x, "dtype", type(x)) for x in given], None))
    if len(set(dtypes)) > 1 or dtypes[0].kind not in ARITHMETIC[ufunc.__name__]:
        return None
    try:
        values = [trace.value(x, dtype) for x, dtype in zip(args, dtypes)]
    except OverflowError:  # As in comparing bytes with 300.
        return None
    return trace.program.add(ufunc.__name__, values, out.shape, out.dtype)


for _name in ARITHMETIC:
    if isinstance(_function := getattr(np, _name, None), np.ufunc):
        TRANSLATIONS[_function] = partial(_ufunc, _function)


@translates(np.add)
def _add(trace: Trace, out: Array, a: Any, b: Any) -> Value | None:
    """Where one term is zeros with a part added, as an index's gradient is, add just that part."""
    if all(isinstance(x, Tracer) and (x.shape, x.dtype) == (out.shape, out.dtype) for x in (a, b)):
        for total, part in permutations([a.value, b.value]):
            # Many small terms for one place would be lost in a large total, unless summed first.
            few = all(index.size <= 32 for index in part.indices)
            if total.op in UPDATES and part.op == "add_to" and part.args[0].zero and few:
                args = [total, *part.args[1:]]
                return trace.program.add("add_to", args, out.shape, out.dtype, part.detail)
    return _ufunc(np.add, trace, out, a, b)


@translates(np.exp)
def _exp(trace: Trace, out: Array, x: Tracer) -> Value | None:
    """A softmax is the exponential of a log_softmax, which has already computed its terms."""
    match x.value:
        case Value(
            "subtract",
            (
                Value("subtract", (row, Value("max", (same,)) as top)) as shifted,
                Value("log", (Value("sum", (Value("exp", (power,)) as terms,)) as total,)),
            ),
        ) if (same, power, top.detail, top.shape) == (row, shifted, total.detail, total.shape):
            if terms.shape == out.shape and len(total.shape) == out.ndim:
                scale = 1 / trace.array(total, np.ones(example_of(total.shape), out.dtype))
                each = [terms, trace.value(scale)]
                return trace.program.add("multiply", each, out.shape, out.dtype)
    return _ufunc(np.exp, trace, out, x)


@translates(np.power)
def _power(trace: Trace, out: Array, base: Any, exponent: Any) -> Value | None:
    if type(exponent) is Symbol and abs(exponent) in (0, 0.5, 1, 2, 3, 4):
        exponent = exponent.specialised()
    if type(exponent) in (int, float) and out.dtype.kind == "f":
        x: Array = trace.lift(base).astype(out.dtype)
        if exponent == 0:
            return viewed(trace.program, trace.value(1, out.dtype), "broadcast", out.shape)
        if abs(exponent) in (0.5, 1, 2, 3, 4):
            if exponent == -0.5:  # Unlike a root, this takes -0.0 and -infinity to be positive.
                x = np.where(x == -math.inf, math.inf, x + 0)
            size = np.sqrt(x) if abs(exponent) == 0.5 else x
            for _ in range(1, int(abs(exponent))):
                size = size * x
            return trace.value(size if exponent > 0 else 1 / size)
    # The code calls the C library once for each element, so NumPy is quicker for many.
    few = is_static(out.size) and out.size <= 16
    return _ufunc(np.power, trace, out, base, exponent) if few else None


@translates(np.where)
def _where(trace: Trace, out: Array, mask: Any, a: Any, b: Any) -> Value:
    # Unlike the ufuncs, np.where wraps a Python integer that its result cannot hold.
    a, b = (np.asarray(x).astype(out.dtype) if type(x) is int else x for x in (a, b))
    args = [trace.value(mask, bool), trace.value(a, out.dtype), trace.value(b, out.dtype)]
    return trace.program.add("where", args, out.shape, out.dtype)


@translates(primitives.erf)
def _erf(trace: Trace, out: Array, x: Tracer) -> Value | None:
    if out.dtype != np.float32:
        return None
    return trace.program.add("erf", [x.value], out.shape, out.dtype)


@translates(primitives.contiguous, np.copy)
def _copy(trace: Trace, out: Array, x: Tracer, order: Any = None) -> Value:
    return x.value  # Values never change, and their layout is chosen later.


@rewrites(primitives.require)
def _require(holds: Any, values: Any, error: type[Exception], message: str) -> None:
    primitives.require(examples(holds), examples(values), error, message)
    trace = trace_of(holds, values)
    if (value := trace.value(holds)).op != "constant":
        trace.program.effects.append(
            trace.program.add("require", [value], value.shape, value.dtype)
        )


REWRITES[primitives.cast] = lambda x, dtype: x.astype(dtype)
REWRITES[primitives.keep] = lambda x, mask: np.where(mask, x, x.dtype.type(0))
REWRITES[np.square] = lambda x: x * x
for _function in (np.zeros_like, np.ones_like, np.empty_like):
    REWRITES[_function] = lambda x, f=_function, **kwargs: x.trace.lift(f(x.example, **kwargs))
REWRITES[np.shape] = lambda x: x.shape
REWRITES[np.ndim] = lambda x: x.ndim


# Reductions.


def _reduce(
    op: str, trace: Trace, out: Array, x: Tracer, axis: Any = None, *more: Any, **options: Any
) -> Value | None:
    """A sum, max or min. A long one over several axes takes two rounds."""
    if more or set(options) - {"keepdims"} or x.size == 0:
        return None
    named = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    axes = tuple(sorted(i for i in named if x.shape[i] != 1))
    value = trace.value(x, out.dtype)
    if not axes:
        return viewed(trace.program, value, "reshape", out.shape)
    terms = x.size // out.size
    if len(axes) > 1 and (not is_static(terms) or terms >= LONG_REDUCTION):
        shape = tuple(1 if i in axes[1:] else size for i, size in enumerate(x.shape))
        value, axes = trace.program.add(op, [value], shape, out.dtype, axes[1:]), axes[:1]
    return trace.program.add(op, [value], out.shape, out.dtype, axes)


TRANSLATIONS[np.sum] = partial(_reduce, "sum")
TRANSLATIONS[np.max] = TRANSLATIONS[np.amax] = partial(_reduce, "max")
TRANSLATIONS[np.min] = TRANSLATIONS[np.amin] = partial(_reduce, "min")


def _arg_extreme(
    best: Any, trace: Trace, out: Array, x: Array, axis: int | None = None, keepdims: bool = False
) -> Value:
    """argmax or argmin, as the least index at which `x` equals its max or its min."""
    if axis is None:
        x, axis = x.reshape(-1), 0
    count = x.shape[axis]
    places = np.arange(count).reshape([-1 if i == axis % x.ndim else 1 for i in range(x.ndim)])
    winners = (x == best(x, axis, keepdims=True)) | (x != x)  # A NaN always wins.
    return trace.value(np.min(np.where(winners, places, count), axis).reshape(out.shape))


TRANSLATIONS[np.argmax] = partial(_arg_extreme, np.max)
TRANSLATIONS[np.argmin] = partial(_arg_extreme, np.min)


# Products.


@translates(products.einsum)
def _einsum(trace: Trace, out: Array, a: Any, b: Any, letters: tuple[str, ...]) -> Value | None:
    if out.dtype.kind != "f" or 0 in a.shape:
        return None
    of_a, of_b, of_out = letters
    sizes = dict(zip(of_a + of_b, a.shape + b.shape))
    summed = [letter for letter in of_a if letter not in of_out]
    rows, columns = set(of_out) - set(of_b), set(of_out) - set(of_a)
    if all(math.prod(sizes[s] for s in part) != 1 for part in (rows, columns, summed)):
        args = [trace.value(a, out.dtype), trace.value(b, out.dtype)]
        return trace.program.add("product", args, out.shape, out.dtype, letters)

    # With a vector for an operand, no element is used twice, so there is nothing to tile.
    def aligned(x: Any, of_x: str) -> Array:
        order = [*of_out, *(s for s in summed if sizes[s] != 1)]
        moved = np.transpose(x, np.argsort([[*of_out, *summed].index(s) for s in of_x]).tolist())
        return trace.lift(moved).reshape([sizes[s] if s in of_x else 1 for s in order])

    each = aligned(a, of_a) * aligned(b, of_b)
    return trace.value(np.sum(each, tuple(range(out.ndim, each.ndim))))


@translates(np.matmul)
def _matmul(trace: Trace, out: Array, a: Any, b: Any) -> Any:
    if min(a.ndim, b.ndim) < 2 or out.ndim != max(a.ndim, b.ndim):
        return None
    batch = "".join(chr(ord("A") + i) for i in range(out.ndim - 2))
    a, b = (np.broadcast_to(x, out.shape[:-2] + x.shape[-2:]) for x in (a, b))
    return _einsum(trace, out, a, b, (batch + "ik", batch + "kj", batch + "ij"))


@translates(np.dot)
def _dot(trace: Trace, out: Array, a: Any, b: Any) -> Any:
    return _matmul(trace, out, a, b) if np.ndim(a) == np.ndim(b) == 2 else None


# Views.

REWRITES[primitives.read_only] = lambda x: _read_only(x)
REWRITES[np.reshape] = lambda x, shape: x.reshape(shape)
REWRITES[np.transpose] = lambda x, axes=None: x.viewed(View("transpose", axes))
REWRITES[np.broadcast_to] = lambda x, shape: _read_only(x.viewed(View("broadcast", shape)))
REWRITES[windows.to_windows] = lambda x, window: _read_only(x.viewed(View("windows", window)))


def _read_only(x: Tracer) -> Tracer:
    return Tracer(x.trace, x.memory, x.views, writeable=False)


@rewrites(np.swapaxes)
def _swapaxes(x: Tracer, first: int, second: int) -> Tracer:
    order = list(range(x.ndim))
    order[first], order[second] = order[second], order[first]
    return x.viewed(View("transpose", order))


@rewrites(np.flip)
def _flip(x: Tracer, axis: Any = None) -> Array:
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if i in axes else 1) for i in range(x.ndim))]


@rewrites(np.may_share_memory)
def _may_share_memory(a: Any, b: Any) -> bool:
    return isinstance(a, Tracer) and isinstance(b, Tracer) and a.memory is b.memory and a.size != 0


# Putting arrays together.


@translates(windows.from_windows)
def _from_windows(trace: Trace, out: Array, x: Tracer, window: Any, shape: Shape) -> Value | None:
    if out.dtype.kind == "b":  # NumPy's sum of booleans is their `or`, but LLVM's is their `xor`.
        return None
    args = [trace.program.zeros(out.shape, out.dtype), x.value]
    return trace.program.add("add_to", args, shape, out.dtype, (View("windows", window),))


@translates(np.concatenate)
def _concatenate(trace: Trace, out: Array, parts: Any, axis: int | None = 0) -> Value | None:
    if axis is None:
        return None
    result, start = trace.zeros(out.shape, out.dtype), 0
    for part in parts:
        end = start + np.shape(part)[axis]
        result[(slice(None),) * (axis % out.ndim) + (slice(start, end),)] = part
        start = end
    return result.value


# Shapes that depend on values.


def _of_specialised(function: Any, x: Tracer, **options: Any) -> Any:
    return function(subscripts.specialised_array(x, function.__name__), **options)


for _function in (np.argwhere, np.nonzero, np.flatnonzero, np.unique):
    REWRITES[_function] = partial(_of_specialised, _function)
