"""Searching many shapes and values for an input on which an op's gradient is wrong."""

from __future__ import annotations

import inspect
import math
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..api.creation import tensor
from ..ops.op import Op
from ..ops.primitives import Array
from .central_differences import GradcheckError, gradcheck, gradgradcheck
from .function import Function
from .own_op import apply

Range: TypeAlias = tuple[float, float]


def check_op(
    op: Op | type[Function] | Callable[..., Any],
    *,
    domain: Range | Sequence[Range] = (-3, 3),
    shapes: str | Sequence[tuple[int, ...]] | None = None,
    order: int = 2,
    examples: int = 50,
) -> bool:
    """Check `op`, which is an Op, a Function or any function of Tensors, on many inputs.

    Returns True, or raises GradcheckError with the smallest failing input among the `examples`
    that Hypothesis draws and shrinks.

    `domain` is the (low, high) of the values, for all inputs or for each. The inputs have any
    shapes that broadcast together, unless `shapes` lists them, or gives a pattern for their last
    dimensions such as "(m,k),(k,n)", which is also tried with a batch in front. With `order=1`,
    second derivatives are left out.
    """
    if order not in (1, 2):
        raise ValueError(f"order is 1 or 2, not {order}")
    function, count = _callable(op)
    if shapes is not None:
        count = shapes.split("->")[0].count("(") if isinstance(shapes, str) else len(shapes)
    ranges: Any = [domain] * count if np.ndim(domain) == 1 else domain
    if not count or len(ranges) != count:
        raise ValueError(f"found {count} inputs and {len(ranges)} domains: list them in `shapes`")

    for check in [gradcheck, gradgradcheck][:order]:
        fault = partial(fault_near, check, function)
        arrays = _smallest_failing(_inputs(ranges, shapes), fault, examples)
        if arrays is None:
            continue
        advice = ""
        if isinstance(shapes, str):
            alone = _smallest_failing(_inputs(ranges, shapes, batched=False), fault, examples)
            arrays, advice = (alone, "") if alone else (arrays, _batch_advice(shapes, arrays))
        error = fault(arrays)
        message = _first_order if check is gradcheck else _second_order
        cause = None if isinstance(error, GradcheckError) else error
        raise GradcheckError(message(arrays, error) + advice) from cause
    return True


def _smallest_failing(inputs: Any, fault: Callable[..., Any], examples: int) -> Any:
    """The simplest arrays that Hypothesis can find on which there is a fault, or None."""
    from hypothesis import Phase, errors, find, settings

    search = settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate, Phase.shrink],
    )
    try:
        return find(inputs, fault, settings=search)
    except errors.NoSuchExample:
        return None


def _first_order(arrays: Sequence[Array], error: Exception | None) -> str:
    return f"The first-order check fails. {_failure(arrays, error)}"


def _second_order(arrays: Sequence[Array], error: Exception | None) -> str:
    if isinstance(error, GradcheckError):
        verdict = "The first-order check passes, but the second-order check fails."
        return f"{verdict} {_failure(arrays, error)}"
    return (
        f"The first-order check passes, so the gradient is right. Second derivatives could not be "
        f"computed: {_described(error)}\nIf you need none, pass order=1."
    )


def _failure(arrays: Sequence[Array], error: Exception | None) -> str:
    shown = "".join(f"  input {i} = {x.tolist()}\n" for i, x in enumerate(arrays))
    if not isinstance(error, GradcheckError):
        return f"The smallest failing input is\n{shown}where it raised {_described(error)}"
    advice = " Pass a `domain` on which it is finite." if "infinite or NaN" in str(error) else ""
    return f"The smallest failing input is\n{shown}where {error}{advice}"


def _described(error: Exception | None) -> str:
    """An error's class, message and notes."""
    return "".join(traceback.format_exception_only(error)).strip()


def _batch_advice(pattern: str, arrays: Sequence[Array]) -> str:
    shapes = " and ".join(str(x.shape) for x in arrays)
    return (
        f"\nIt passes on the shapes {pattern} alone. A batch of those was tried too, here of shape "
        f"{shapes}, and only that fails. Work on the last axes, as `np.sum(x, -1, keepdims=True)` "
        f"does, or list exact `shapes` to leave batches out."
    )


def fault_near(
    check: Callable[..., bool], function: Callable[..., Any], arrays: Sequence[Array]
) -> Exception | None:
    """What `check` raises at `arrays`, provided that it also fails close by.

    At a kink, such as relu's at 0, there is no derivative to get right. A small random step
    leaves the kink, but not a wrong rule.
    """
    random = np.random.default_rng(0)
    directions = [random.uniform(-1, 1, np.shape(x)) for x in arrays]
    faults = []
    for step in (0, 0.01, -0.003):
        moved = [x + step * direction for x, direction in zip(arrays, directions)]
        try:
            check(function, [tensor(x, requires_grad=True) for x in moved], atol=1e-6, rtol=1e-5)
        except Exception as error:  # A rule that crashes on some shape is wrong too.
            faults.append(error)
        else:
            return None
    return faults[0]


def _callable(op: Any) -> tuple[Callable[..., Any], int]:
    """How to call `op` on Tensors, and how many it takes."""
    if isinstance(op, Op):
        return partial(apply, op), len(op.inputs)
    if isinstance(op, type) and issubclass(op, Function):
        takes_ctx = op.setup_context is Function.setup_context
        return op.apply, _required(op.forward) - takes_ctx
    return op, _required(getattr(op, "forward", op))


def _required(function: Callable[..., Any]) -> int:
    parameters = inspect.signature(function).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)


def _inputs(ranges: Sequence[Range], shapes: Any, batched: bool = True) -> Any:
    from hypothesis import strategies
    from hypothesis.extra.numpy import mutually_broadcastable_shapes as broadcastable

    if shapes is None:
        drawn = broadcastable(num_shapes=len(ranges), max_dims=3, max_side=3)
    elif isinstance(shapes, str):
        pattern = shapes.replace(" ", "").split("->")[0] + "->()"
        drawn = broadcastable(signature=pattern, max_dims=int(batched), max_side=3)
    else:
        return strategies.tuples(*map(arrays_within, ranges, shapes))
    return drawn.flatmap(lambda d: strategies.tuples(*map(arrays_within, ranges, d.input_shapes)))


def arrays_within(domain: Range, shape: tuple[int, ...]) -> Any:
    """A Hypothesis strategy for float64 arrays of numbers that are short enough to read."""
    from hypothesis import strategies

    low, high = domain
    if not -math.inf < low < high < math.inf:
        raise ValueError(f"a domain is a finite (low, high), not {domain}")
    scale = 10.0 ** (2 - math.floor(math.log10(high - low)))
    # Both ends stay out. Whole numbers come first, so that a failing input shrinks to them.
    ends = {unit: (math.floor(low * unit) + 1, math.ceil(high * unit) - 1) for unit in (1, scale)}
    numbers = strategies.one_of(
        [
            strategies.integers(first, last).map(unit.__rtruediv__)
            for unit, (first, last) in ends.items()
            if first <= last
        ]
    )
    lists = strategies.lists(numbers, min_size=math.prod(shape), max_size=math.prod(shape))
    return lists.map(lambda values: np.reshape(values, shape))
