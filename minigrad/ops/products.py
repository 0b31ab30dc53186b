"""Matrix products."""

import math

import numpy as np

from . import backend
from .op import Op
from .primitives import Array, DuckArray, overridable

LARGE_PRODUCT = 400_000  # Multiplications. Soon after this, BLAS would start threads of its own.


def dot(a: Array, b: Array, bias: Array | None = None) -> Array:
    """`a @ b + bias`. A large product goes to the backend's own kernel, if there is one."""
    plain = type(a) is np.ndarray is type(b)
    large = plain and a.size * b.shape[-1] >= LARGE_PRODUCT
    if large and (out := backend.current.product(a, b, bias)) is not None:
        return out
    # On matrices `dot` is `@`, but it is quicker to call, and several times so on a single row.
    out = a.dot(b) if plain and a.ndim == 2 == b.ndim else a @ b
    if isinstance(bias, DuckArray):  # Under vmap, the sum may be larger than `out`.
        return out + bias
    if bias is not None:
        out += bias
    return out


@overridable
def einsum(a: Array, b: Array, letters: tuple[str, str, str]) -> Array:
    """np.einsum of two arrays, computed as one batched matrix product.

    `letters` has the subscripts of `a`, of `b` and of the result. Each letter must appear in at
    least two of the three.
    """
    of_a, of_b, of_out = letters
    if of_out and of_out[-1] not in of_b:  # Keep the result's last axis last in memory.
        a, b, of_a, of_b = b, a, of_b, of_a
    sizes = dict(zip(of_a + of_b, a.shape + b.shape))
    if a.shape != tuple(sizes[letter] for letter in of_a):
        raise ValueError("a letter stands for two sizes")
    batch = [letter for letter in of_out if letter in of_a and letter in of_b]
    rows = [letter for letter in of_out if letter not in of_b]
    columns = [letter for letter in of_out if letter not in of_a]
    summed = [letter for letter in of_a if letter not in of_out]

    def matrices(x: Array, of_x: str, down: list[str], across: list[str]) -> Array:
        """`x` as a batch of matrices, with the axes `down` as rows and `across` as columns."""
        if of_x and of_x[-1] in down:  # Copying is quickest along the last axis.
            return matrices(x, of_x, across, down).swapaxes(1, 2)
        x = x.transpose([of_x.index(letter) for letter in batch + down + across])
        return x.reshape([math.prod(sizes[s] for s in part) for part in (batch, down, across)])

    left, right = matrices(a, of_a, rows, summed), matrices(b, of_b, summed, columns)
    product = left * right if left.shape[2] == 1 else dot(left, right)  # BLAS is slow on one term.
    order = batch + rows + columns
    return product.reshape([sizes[s] for s in order]).transpose([order.index(s) for s in of_out])


# fmt: off
matmul = Op("matmul", lambda a, b: dot(a, b),
            hint="the first must have as many columns as the second has rows",
            a=lambda g, b: dot(g, b.mT),
            b=lambda g, a: dot(a.mT, g))

linear = Op("linear", lambda x, weight, bias: dot(x, weight.T, bias),
            hint="the input's last size must equal the layer's in_features, the weight's last size",
            x=lambda g, weight: dot(g, weight),
            weight=lambda g, x: dot(g.T, x),
            bias=lambda g: g)

# A tensor contraction, in einsum's letters. Convolution is one, of the kernel with the windows.
contract = Op("contract", lambda a, b, *, of_a, of_b, of_out: einsum(a, b, (of_a, of_b, of_out)),
              hint="the dimensions that are summed over must be equal",
              a=lambda g, b, of_a, of_b, of_out: einsum(g, b, (of_out, of_b, of_a)),
              b=lambda g, a, of_a, of_b, of_out: einsum(a, g, (of_a, of_out, of_b)))
# fmt: on
