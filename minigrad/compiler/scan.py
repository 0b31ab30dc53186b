"""`minigrad.scan`."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from ..api import ShapeError, as_operand, cat
from ..api.creation import zeros
from ..core.extension import mode
from ..loops import LoopResult, Step, Tensors, check_alike, is_long, plain_steps
from ..trees import flatten_up_to, tree_leaves, tree_map
from .backend import from_compiler, obstacle
from .debuggers import is_debugging
from .stance import is_compiling

# The first steps often differ from the rest, as when a carry starts as a plain 0 and then comes to
# require a gradient. So a loop that cannot be compiled takes a plain step, and tries again.
TRIES = 3


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run `carry, y = f(carry, x)` for each row `x` of `xs`, starting from the carry `init`.

    Returns the last carry, and the `y`s stacked in the order of the rows. All of these may be
    tensors or None, in nested tuples, lists and dicts. Without `xs`, give the `length`. With
    `reverse`, the loop starts at the last row.

    Gradients reach `init`, `xs` and all that `f` closes over. A long loop runs as machine code.

    >>> minigrad.scan(lambda total, x: (total + x, total), minigrad.tensor(0), minigrad.arange(4))
    (tensor(6), tensor([0, 0, 1, 3]))
    """
    carry, inputs = _tensors(tree_leaves(init)), _tensors(tree_leaves(xs))
    rows = range(_length(inputs, length))[:: -1 if reverse else 1]
    step = partial(_one_step, f, _structure(init), _structure(xs))
    parts: list[LoopResult] = [] if rows else [_no_steps(step, carry, inputs)]
    while rows:
        if len(parts) < TRIES and is_long(len(rows), carry) and _may_compile():
            compiled_steps = from_compiler("capture.scans", "compiled_steps")
            part = compiled_steps(step, carry, inputs, rows)
            parts.append(part or plain_steps(step, carry, inputs, rows[:1]))
        else:
            parts.append(plain_steps(step, carry, inputs, rows))
        carry, rows = parts[-1].carry, rows[parts[-1].length :]
    check_alike([(part.structure, [y.shape[1:] for y in part.outputs]) for part in parts])
    columns = zip(*[part.outputs for part in parts[:: rows.step]])
    outputs = [cat(column) if len(column) > 1 else column[0] for column in columns]
    return _filled(_structure(init), parts[-1].carry), _filled(parts[0].structure, outputs)


def _may_compile() -> bool:
    is_debugged = mode.trace is None and is_debugging()
    return is_compiling() and not is_debugged and not obstacle()


def _no_steps(step: Step, carry: Tensors, xs: Tensors) -> LoopResult:
    """A loop of length 0 gives empty outputs, whose other sizes a trace has to find."""
    eval_shape = from_compiler("capture.eval_shape", "eval_shape")
    row = [(x.shape[1:], x.dtype) for x in xs]
    outputs, structure = eval_shape(step, [(x.shape, x.dtype) for x in carry], row)
    empty = [zeros((0, *shape), dtype=dtype) for shape, dtype in outputs]
    return LoopResult(0, _copies(carry), empty, structure)


def _one_step(
    f: Any, carry_structure: Any, x_structure: Any, carry: Tensors, x: Tensors
) -> tuple[Tensors, Tensors, Any]:
    """Call `f`, which takes and returns trees, as a `Step` on flat lists of tensors.

    It gets copies and its outputs are copied, so a write in place reaches no other step.
    """
    returned = f(_filled(carry_structure, _copies(carry)), _filled(x_structure, _copies(x)))
    if not isinstance(returned, tuple | list) or len(returned) != 2:
        raise TypeError("scan's function must return a pair: the next carry, and an output or None")
    new = flatten_up_to(carry_structure, returned[0], "the carry that scan's function returns")
    if [part is None for part in new] != [part is None for part in tree_leaves(carry_structure)]:
        raise ValueError("scan's function must return a carry that has None just where init has")
    return _tensors(new), _copies(_tensors(tree_leaves(returned[1]))), _structure(returned[1])


def _length(inputs: Tensors, length: int | None) -> int:
    if any(not x.ndim for x in inputs):
        raise ShapeError("scan takes the rows of each tensor in xs, but one is a single number")
    lengths = [len(x) for x in inputs] + ([] if length is None else [operator.index(length)])
    if not lengths:
        raise ValueError("scan needs xs or a length")
    if min(lengths) != max(lengths):
        raise ShapeError(f"the tensors in xs, and any length, must agree on the steps: {lengths}")
    if lengths[0] < 0:
        raise ValueError(f"scan's length cannot be negative, but is {lengths[0]}")
    return lengths[0]


def _tensors(parts: list[Any]) -> Tensors:
    return [as_operand(part) for part in parts if part is not None]


def _copies(tensors: Tensors) -> Tensors:
    return [x.clone() for x in tensors]


def _structure(tree: Any) -> Any:
    """The tree with 0, 1, 2 and so on in place of its tensors, which `_filled` can put back."""
    numbers = itertools.count()
    return tree_map(lambda leaf: None if leaf is None else next(numbers), tree)


def _filled(structure: Any, tensors: Tensors) -> Any:
    return tree_map(lambda number: None if number is None else tensors[number], structure)
