"""PyTorch's spelling: the methods and functions, how they read their arguments, and creation.

The Tensor that users get is that of `core/tensor.py`, extended by one file after another. Each
uses only the methods of those before it:

    operands, properties, unary, elementwise, special, reshaping, indexing, scattering, parts,
    reducing, sorting, matrices, statistics, random, in_place, gradients, numpy_protocol,
    composites, public

What is both a method and a function is written once, as the method. `of_methods.py`, which has the
functions, is generated from those.
"""

from ..core.grad_mode import enable_grad, no_grad
from ..ops.op import ShapeError
from .functions import cat, stack, where
from .operands import Operand
from .public import Tensor, adopt, apply, as_dtype, as_operand, wrap

__all__ = [
    "Operand", "ShapeError", "Tensor", "adopt", "apply", "as_dtype", "as_operand", "cat",
    "enable_grad", "no_grad", "stack", "where", "wrap",
]  # fmt: skip
