"""Ops that move elements without changing them. Each rule moves the gradient back."""

import numpy as np

from . import primitives
from .op import Op
from .places import broadcast, cut, picked, rolled, transposed
from .primitives import Array, Key, Shape, indexable, is_basic, keep, last_writes, put
from .sparse_gradient import SparseGradient, ViewOp


def _assign(x: Array, values: Array, *, key: Key) -> Array:
    # This is the only op that works in place, so that filling one row does not copy the whole.
    primitives.assign(x, key, values)
    return x


def _values_vjp(g: Array, key: Key) -> Array:
    """The gradient of the assigned values. One that a repeated index overwrote gets none."""
    return g[key] if is_basic(key) else keep(picked(g, key), last_writes(g.shape, *key))


def _scatter_add(*inputs: Array, to: Shape, keys: list[Key]) -> Array:
    return primitives.scatter_add(to, keys, *[indexable(x, *key) for x, key in zip(inputs, keys)])


def _cat_vjp(g: Array, position: int, axis: int, edges: list[int]) -> Array:
    return cut(g, axis, slice(edges[position], edges[position + 1]))


def _stack(*inputs: Array, axis: int) -> Array:
    if axis == 0 and {np.ndarray}.issuperset(map(type, inputs)):  # As in a DataLoader's batches.
        return np.array(inputs)
    key = (slice(None),) * axis + (None,)
    return np.concatenate([x[key] for x in inputs], axis)


# fmt: off
reshape = ViewOp("reshape", lambda x, *, to: x.reshape(to),
                 hint="the number of elements must stay the same",
                 x=lambda g, shape: g.reshape(shape))

permute = ViewOp("permute", lambda x, *, order: transposed(x, order),
                 hint="name each dimension once",
                 x=lambda g, order: transposed(g, [order.index(i) for i in range(len(order))]))

broadcast_to = Op("broadcast_to", lambda x, *, to: broadcast(x, to),
                  hint="only a dimension of size 1 can grow, and new ones go in front",
                  x=lambda g: g)

cat = Op("cat", lambda *inputs, axis, edges: np.concatenate(inputs, axis),
         hint="they must agree in every dimension but the one that is joined",
         inputs=_cat_vjp)

stack = Op("stack", _stack,
           inputs=lambda g, position, axis: cut(g, axis, position))

roll = Op("roll", lambda x, *, shift, axis: rolled(x, shift, axis),
          x=lambda g, shift, axis: rolled(g, -shift, axis))

index = ViewOp("index", lambda x, *, key: x[key],
               x=lambda g, key, shape: SparseGradient(shape, g, key))

# Advanced indexing: the key holds arrays, so the result is a copy and not a view.
pick = Op("index", lambda x, *, key: picked(indexable(x, *key), key), saves=True,
          x=lambda g, key, shape: SparseGradient(shape, g, key))

scatter_add = Op("scatter_add", _scatter_add, saves=True,
                 inputs=lambda g, keys, position: picked(g, keys[position]))

assign = Op("assign", _assign, saves=True,
            hint="the values must broadcast to the part that is assigned",
            x=lambda g, key: put(g, key, 0),
            values=_values_vjp)
# fmt: on
