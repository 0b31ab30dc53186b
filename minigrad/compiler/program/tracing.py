"""The compiler's tracers, which write down what is done to them as a `Program`.

`ops/tracing.py` has what they share with those of an export: memory, views and examples.
"""

from __future__ import annotations

import copy
import math
import threading
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from ...ops.array_like import ArrayLike
from ...ops.primitives import Array, DuckArray, Shape
from ...ops.tracing import LAYOUT, BaseTrace, BaseTracer, Memory
from ...trees import tree_leaves, tree_map
from ..errors import CompileError, Refusal, RunEagerly
from .shape_rules import AbstractValue, result_shape
from .sizes import SymInt, example_of, is_static
from .symbols import Symbol
from .values import Call, Program, Value
from .views import View

MAX_VALUES = 20_000  # A longer program takes more time to compile than it is likely to save.
MAX_VIEWS = 100  # Of one another. Each use of a view retraces them all.

Table: TypeAlias = dict[Any, Callable[..., Any]]  # By the NumPy function that it stands for.


class ProgramMemory(Memory):
    """Memory that can be written to for free while it is a constant: only its example changes."""

    def __init__(self, program: Program, value: Value, example: Array) -> None:
        self.program = program
        self.written: Value | None = None  # None for a constant that only the example holds.
        super().__init__(value, example)

    @property
    def constant(self) -> bool:
        written = self.written
        return written is None or (written.op == "constant" and not self.is_dynamic)

    @property
    def is_dynamic(self) -> bool:
        """Whether its shape is symbolic, so that the example has only one of its possible sizes."""
        return self.written is not None and not is_static(*self.written.shape)

    @property
    def value(self) -> Value:
        self.written = self.written or self.program.constant(self.example)
        return self.written

    @value.setter
    def value(self, value: Value) -> None:
        self.written = value


class Trace(BaseTrace):
    """A program as it is being written. `translate.new_trace` makes one that knows NumPy."""

    def __init__(self, translations: Table, rewrites: Table) -> None:
        self.translations, self.rewrites = translations, rewrites
        self.program = Program()
        self.specialised: set[Value] = set()  # Inputs whose exact values the program relies on.
        self.numbers: dict[str, Value] = {}  # Python expressions that the program takes as inputs.
        self.counts: dict[Any, Value] = {}  # The same for sizes, such as a mean divides by.
        self.thread: int | None = threading.get_ident()
        self.owner: Any = None  # What watches the Python code meanwhile, if anything does.

    def input(self, shape: Shape, dtype: np.dtype[Any], role: str = "saved") -> Any:
        """The tracer of a new input, whose sizes may be symbolic."""
        return self.array(self.program.input(shape, dtype, role), np.ones(example_of(shape), dtype))

    def array(self, value: Value, example: Array) -> Tracer:
        if len(self.program.values) > MAX_VALUES:
            raise RunEagerly(f"it has more than {MAX_VALUES:,} operations")
        if len(value.lineage) > MAX_VIEWS:
            value = self.program.add("copy", [value], value.shape, value.dtype)
        return Tracer(self, ProgramMemory(self.program, value, np.asarray(example)))

    def lift(self, array: Array) -> Tracer:
        if isinstance(array, ArrayLike):  # Under vmap, it has the tracing array inside.
            return array  # type: ignore[return-value]
        return self.array(self.program.constant(array), array)

    def zeros(self, shape: Shape, dtype: np.dtype[Any]) -> Tracer:
        return self.array(self.program.zeros(shape, dtype), np.zeros(example_of(shape), dtype))

    def number(self, x: Any, dtype: np.dtype[Any]) -> Any:
        """A tracing array if `x` is a float that changes between calls, and otherwise `x`."""
        if type(x) is Symbol and dtype.kind == "f":
            return self.array(self.value(x, dtype), np.asarray(x.example, dtype))
        return x.specialised() if type(x) is Symbol else x

    def value(self, x: Any, dtype: Any = None) -> Value:
        """An array or a number as a Value, cast to `dtype`."""
        if type(x) is Symbol:
            value = self._input_for(x.source, self.numbers, "number")
        elif type(x) is SymInt:
            value = self._input_for(x, self.counts, "count")
        elif isinstance(x, Tracer) and not x.memory.constant:
            value = x.value
        else:
            return self.program.constant(np.asarray(examples(x), dtype))
        if dtype is None or value.dtype == dtype:
            return value
        if np.float16 in (dtype, value.dtype):
            cast = Call("astype", lambda array: array.astype(dtype))
            return self.program.add("call", [value], value.shape, np.dtype(dtype), cast)
        return self.program.add("cast", [value], value.shape, np.dtype(dtype))

    def _input_for(self, key: Any, known: dict[Any, Value], role: str) -> Value:
        if key not in known:
            known[key] = self.program.input((), np.dtype(np.float64), role)
        return known[key]

    def run(self, function: Any, *args: Any, **kwargs: Any) -> Any:
        """Call a NumPy function on the real arrays, and write down the call."""
        if self.thread != threading.get_ident():
            raise CompileError("a tensor was used outside the compiled function that is tracing it")
        if function in self.rewrites:
            return self.rewrites[function](*args, **kwargs)
        return self.record(function, self.translations.get(function), *args, **kwargs)

    def record(self, function: Any, translate: Any, /, *args: Any, **kwargs: Any) -> Any:
        traced = tree_leaves((args, kwargs), _TRACED)
        dynamic = any(isinstance(x, Tracer) and x.memory.is_dynamic for x in traced)
        shape = result_shape(function, args, kwargs) if dynamic else None
        result = function(*examples(args), **examples(kwargs))
        if all(isinstance(x, Tracer) and x.memory.constant for x in traced):
            return self.lift(result) if isinstance(result, np.ndarray | np.generic) else result
        name = getattr(function, "__name__", "a function")
        if not isinstance(result, np.ndarray | np.generic):
            refuse(f"it takes a Python value from an array, with {name}")
        dtypes = [result.dtype] + [x.dtype for x in traced if isinstance(x, Tracer)]
        value = None
        if result.size == 0:
            value = self.program.constant(result)
        elif translate and all(d.kind in "biuf" and d != np.float16 for d in dtypes):
            out = AbstractValue(result.shape if shape is None else shape, result.dtype)
            value = translate(self, out, *args, **kwargs)
        if value is None and dynamic:
            raise RunEagerly(f"{name} cannot take its sizes at run time")
        return self.array(value or self.call(Call(name, function), result, args, kwargs), result)

    def call(self, call: Call, result: Array, args: Any, kwargs: Any) -> Value:
        """Leave a function to NumPy, to be run from within the compiled program."""
        traced = tree_leaves((args, kwargs), _TRACED)
        holes = tree_map(lambda x: _Hole(type(x) is Symbol), (args, kwargs), _TRACED)
        function = call.function

        def with_arrays(*arrays: Array) -> Array:
            left = iter(arrays)
            args, kwargs = tree_map(lambda hole: hole.fill(next(left)), holes, _Hole)
            return function(*args, **kwargs)

        call.function = with_arrays
        return self.program.add("call", map(self.value, traced), result.shape, result.dtype, call)

    def draw(self, sample: Callable[..., Array], generator: Any, /, *args: Any) -> Tracer:
        # A copy of the generator, since tracing must not use up any of its numbers.
        result = np.asarray(sample(copy.deepcopy(generator), *examples(args)))
        call = Call(f"random {sample.__name__.strip('_')}", sample, random=True)
        self.program.effects.append(self.call(call, result, (generator, *args), {}))
        return self.array(self.program.effects[-1], result)


class Tracer(BaseTracer):
    """An array in a `Trace`."""

    trace: Trace
    memory: ProgramMemory
    views: tuple[View, ...]

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        if not self.memory.is_dynamic:
            return self.example.shape  # type: ignore[no-any-return]
        shape = self.memory.value.shape
        for view in self.views:
            shape = view.shape(shape)
        return shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def value(self) -> Value:
        """What the array holds now, as a value of the program."""
        if self.memory.constant:
            return self.trace.program.constant(self.example)
        return self.through_views(self.memory.value)  # type: ignore[no-any-return]

    def record_view(self, value: Value, view: View, example: Array) -> Value:
        shape = view.shape(value.shape) if self.memory.is_dynamic else example.shape
        return self.trace.program.add("view", [value], shape, value.dtype, view)

    def viewed(self, view: View) -> Tracer:
        if not self.memory.is_dynamic and view.kind == "broadcast" and view.is_symbolic:
            grown = viewed(self.trace.program, self.value, "broadcast", view.shape(self.shape))
            return self.trace.array(grown, view(self.example))
        if self._is_unchanged_by(view):
            return Tracer(self.trace, self.memory, self.views, self.writeable)
        before = self.example
        after = view(before)
        if self.memory.is_dynamic and not after.size:
            raise ValueError("the example is too small for this view")
        if len(self.views) >= MAX_VIEWS:
            raise RunEagerly(f"it takes a view of a view, more than {MAX_VIEWS} times over")
        seen = Tracer(self.trace, self.memory, (*self.views, view), self.writeable)
        if np.may_share_memory(before, after):
            return seen
        return self.trace.array(seen.value if after.size else self.trace.value(after), after)

    def _is_unchanged_by(self, view: View) -> bool:
        if self.memory.is_dynamic:
            return view.shape(self.shape) == self.shape and view.kind != "transpose"
        return bool(view(self.example).__array_interface__ == self.example.__array_interface__)

    def write(self, values: Any, op: str = "put") -> None:
        """`self[...] = values`. No Value changes: the memory is given a new one."""
        new = self.trace.value(values, self.dtype)
        # `x[i] += y` ends by assigning a view to itself.
        itself = op == "put" and new.op == "view" and not self.memory.constant and new is self.value
        old = self.prepare_write([new])
        part = self.example
        part[...] = part + examples(values) if op == "add_to" else examples(values)
        if old is not None and part.size and not itself:
            self.update(op, old, [], fitted(self.trace.program, new, self.shape))

    def prepare_write(self, operands: list[Value]) -> Value | None:
        """Make the example writable: it is copied once, however many writes follow.

        Returns the Value to update, or None if the memory is a constant and stays one.
        """
        memory = self.memory
        self.writable_example()
        if memory.constant and all(value.op == "constant" for value in operands):
            memory.written = None
            return None
        return memory.value

    def update(self, op: str, old: Value, indices: list[Value], new: Value) -> None:
        program = self.trace.program
        if op == "put" and not indices and all(view.kind == "reshape" for view in self.views):
            self.memory.written = viewed(program, new, "reshape", old.shape)
        else:
            args = [old, *indices, new]
            self.memory.written = program.add(op, args, old.shape, old.dtype, self.views)

    # What the engine and the rules ask of an ndarray.

    def attribute(self, name: str) -> Any:
        if name not in LAYOUT:
            raise RunEagerly(f"it uses ndarray.{name}")
        return super().attribute(name)

    def reshape(self, *shape: Any) -> Tracer:
        return self.viewed(View("reshape", shape[0] if len(shape) == 1 else shape))

    def astype(self, dtype: Any, order: Any = "K", copy: bool = True) -> Tracer:
        if not copy and dtype == self.dtype:
            return self
        return self.trace.array(self.trace.value(self, dtype), self.example.astype(dtype, order))

    def __getitem__(self, key: Any) -> Array:
        return self.trace.run(np.ndarray.__getitem__, self, key)

    def __setitem__(self, key: Any, values: Any) -> None:
        self.trace.run(np.ndarray.__setitem__, self, key, values)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        (out,) = kwargs.get("out", (self,))
        if method == "at" or not isinstance(out, DuckArray):
            raise CompileError(f"it writes to a NumPy array, with {ufunc.__name__}")
        return super().__array_ufunc__(ufunc, method, *inputs, **kwargs)

    # Leaving the trace is sound only for what never changes.

    def known(self, use: str) -> Array:
        if not self.memory.constant:
            refuse(f"it {use}, and that can differ from call to call")
        return self.example


def trace_of(*args: Any) -> Trace:
    return next(x.trace for x in args if isinstance(x, Tracer))


def refuse(cause: str) -> NoReturn:
    """Raise the error for a function that needs a tensor's values while it is traced."""
    advice = "Return the tensor and look at it outside the function, or use minigrad.where"
    raise Refusal(cause, f"{advice} to choose and stack to join.")


def viewed(program: Program, value: Value, kind: str, shape: tuple[int, ...]) -> Value:
    """`value` reshaped or broadcast."""
    if value.shape == shape:
        return value
    if not is_static(*shape, *value.shape):
        View(kind, shape).shape(value.shape)  # Which finds any sizes that have to be equal.
    if value.literal:
        return program.add("constant", (), shape, value.dtype, value.detail)
    if value.op == "constant" and is_static(*shape):
        return program.constant(View(kind, shape)(np.broadcast_to(value.detail, value.shape)))
    return program.add("view", [value], shape, value.dtype, View(kind, shape))


def transposed(program: Program, value: Value, order: list[int]) -> Value:
    """`value` with its axes in this order."""
    if order == sorted(order):
        return value
    shape = tuple(value.shape[axis] for axis in order)
    return program.add("view", [value], shape, value.dtype, View("transpose", order))


def fitted(program: Program, value: Value, shape: tuple[int, ...]) -> Value:
    """`value` as an assignment stretches it to `shape`."""
    value = viewed(program, value, "reshape", value.shape[max(len(value.shape) - len(shape), 0) :])
    return viewed(program, value, "broadcast", shape)


class _Hole(NamedTuple):
    """Where an operand goes among the arguments of a call that is left to NumPy."""

    number: bool

    def fill(self, array: Array) -> Any:
        return float(array) if self.number else array


def examples(tree: Any) -> Any:
    """The arguments of a call, with its example in the place of all that is being traced."""
    return tree_map(attrgetter("example"), tree, _TRACED)


_TRACED = Tracer, Symbol, SymInt
