"""Finding the op that first made a NaN or an infinity."""

from __future__ import annotations

import linecache
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

import numpy as np

from ..api import Tensor
from ..core.extension import InputGradients, Node, array_of, enter_mode, mode, node_of
from ..ops.primitives import DuckArray
from ..ops.sparse_gradient import SparseGradient, to_dense

Line = tuple[str, int]  # A file and a line number.
_FAULTS = {"a NaN": np.isnan, "an infinity": np.isinf}
_LIBRARIES = (f"{Path(__file__).parents[1]}{os.sep}", f"{Path(np.__file__).parent}{os.sep}")


class AnomalyError(RuntimeError):
    """An op made a NaN or an infinity, in its result or in a gradient."""


class set_detect_anomaly:
    """Switch `detect_anomaly` on or off for this thread: at once, or for a `with` block.

    It is on if both `mode` and `check_nan` are True.
    """

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._entered = _observe(mode and check_nan)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._entered.leave()


@contextmanager
def detect_anomaly(check_nan: bool = True) -> Iterator[None]:
    """Raise AnomalyError at the first op that makes a NaN or an infinity, forward or backward.

    Use it as a `with` block around both passes. An infinity that the program supplies itself, as a
    mask does, may be passed on. With `check_nan=False` it does nothing.
    """
    with set_detect_anomaly(True, check_nan):
        yield


def _observe(on: bool) -> enter_mode:
    """Install the observers that look for anomalies, or remove them."""
    if on:
        watcher = _Watcher()
        return enter_mode(on_forward=watcher.forward, on_backward=watcher.backward)
    if mode.trace is not None:  # A trace observes ops too, and must go on doing so.
        return enter_mode(on_forward=mode.on_forward, on_backward=mode.on_backward)
    return enter_mode(on_forward=None, on_backward=None)


class _Watcher:
    """Checks what each op and each rule returns, and remembers the user's line for each node."""

    def __init__(self) -> None:
        self.lines: WeakKeyDictionary[Node, Line | None] = WeakKeyDictionary()

    def forward(self, kind: str, inputs: list[Any], result: Tensor) -> None:
        line, node = _users_line(), node_of(result)
        if node is not None:
            self.lines[node] = line
        fault = _fault(result)
        if not fault or mode.in_backward:  # An op in a rule is judged by what the rule returns.
            return
        if not any(_holds(x, fault) for x in inputs):
            headline = f"{kind} made {fault} in the forward pass"
        elif fault == "a NaN" and kind != "where":  # That op is how NaNs are replaced.
            headline = f"{kind} was given a NaN: it is in the data, or older than detect_anomaly()"
        else:
            return
        named = zip(_input_names(node, inputs), inputs)
        _raise_anomaly(headline, line, [*named, ("result", result)])

    def backward(self, node: Any, g: Any, input_gradients: InputGradients) -> None:
        for parent, gradient in input_gradients:
            if fault := _fault(gradient):
                inputs = node.values[:-1]
                names = _input_names(node, node.parents)
                name = next(name for name, p in zip(names, node.parents) if p is parent)
                headline = f"the gradient of {node.op.name} made {fault} in the backward pass"
                if _fault(g):
                    headline = (
                        f"the gradient that reached {node.op.name} already held {_fault(g)}: "
                        f"a hook returned it, or its parts overflowed as they were added up"
                    )
                gradients = [("gradient coming in", g), (f"gradient of {name}", gradient)]
                _raise_anomaly(headline, self.lines.get(node), [*zip(names, inputs), *gradients])


def _floats(x: Any) -> np.ndarray[Any, Any] | None:
    """The numbers in a value or a gradient, in whichever form the engine holds them."""
    if isinstance(x, SparseGradient):
        return _floats(x.values[0] if len(x.values) == 1 and x.rest is None else to_dense(x))
    if isinstance(x, Tensor):
        return _floats(array_of(x))
    x = x._shown() if isinstance(x, DuckArray) else x
    return np.asarray(x) if isinstance(x, np.ndarray | np.generic | int | float) else None


def _holds(x: Any, fault: str) -> bool:
    array = _floats(x)
    return array is not None and array.dtype.kind == "f" and bool(_FAULTS[fault](array).any())


def _fault(x: Any) -> str | None:
    """What `x` holds, "a NaN" or "an infinity", or None if it is finite."""
    return next((fault for fault in _FAULTS if _holds(x, fault)), None)


def _describe(x: Any) -> str:
    array = _floats(x)
    if array is None:
        return f"a {type(x).__name__}"
    if array.ndim == 0:
        return f"{array.item():.4g}"
    parts = [f"shape {x.shape}"]
    nans = np.isnan(array)
    if not nans.all():
        parts.append(f"from {array[~nans].min():.4g} to {array[~nans].max():.4g}")
    for word, found in ("NaN", nans), ("infinite", np.isinf(array)):
        if found.any():
            parts.append(f"{found.sum()} {word}")
    return ", ".join(parts)


def _input_names(node: Node | None, inputs: list[Any]) -> Sequence[str]:
    if node is not None and node.op.inputs:
        return [f"input {name}" for name in node.op.inputs]
    return [f"input {position}" for position in range(len(inputs))]


def _users_line() -> Line | None:
    for frame, number in traceback.walk_stack(sys._getframe()):
        if not frame.f_code.co_filename.startswith(_LIBRARIES):
            return frame.f_code.co_filename, number
    return None


def _raise_anomaly(headline: str, line: Line | None, values: list[tuple[str, Any]]) -> NoReturn:
    if line is None:
        where = ["Run the forward pass inside detect_anomaly() too, to see which line made it."]
    else:
        where = [f'File "{line[0]}", line {line[1]}', "  " + linecache.getline(*line).strip()]
    rows = [*where, *(f"{name}: {_describe(x)}" for name, x in values)]
    raise AnomalyError("\n  ".join([headline, *filter(str.strip, rows)]))
