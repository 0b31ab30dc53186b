"""Running an Op of the user's own, with the checks that the built-in ones do not need."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..api import Tensor
from ..api import apply as apply_unchecked
from ..api.operands import copy_to_array
from ..core.extension import array_of
from ..ops.op import Op


def apply(op: Op, *operands: Any, **options: Any) -> Tensor:
    """Run `op` on `operands`, which are Tensors, arrays or numbers, and record it in the graph.

    `options` go to the keyword-only arguments of the op's forward function.

    >>> cube = minigrad.autograd.Op("cube", lambda x: x**3, x=lambda g, x: g * 3 * x**2)
    >>> minigrad.autograd.apply(cube, minigrad.tensor(2.0, requires_grad=True))
    tensor(8., grad_fn=<CubeBackward>)
    """
    if op.inputs and len(operands) != len(op.inputs):
        raise TypeError(f"{op.name} takes the inputs {op.inputs}, but got {len(operands)}")
    options = op.defaults | options
    for name, option in options.items():
        if isinstance(option, Tensor) and option.requires_grad:
            raise TypeError(f"{op.name}'s option `{name}` gets no gradient: make it an input")
        if isinstance(option, Tensor | np.ndarray):  # Backward needs it as it is now.
            options[name] = copy_to_array(option)

    result = apply_unchecked(op, *operands, **options)
    out = array_of(result)
    if not hasattr(out, "dtype"):
        raise TypeError(f"{op.name} must return an array, not {type(out).__name__}")
    # A result that shared an input's memory would change with it, behind the graph's back.
    arrays = [array_of(x) for x in operands if isinstance(x, Tensor)]
    return result.clone() if any(np.may_share_memory(out, x) for x in arrays) else result
