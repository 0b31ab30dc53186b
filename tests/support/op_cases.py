"""For each op with a gradient, a way for Hypothesis to draw its inputs and options."""

import importlib
import math
import pkgutil
from itertools import accumulate

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import minigrad
from minigrad.autograd import Op
from minigrad.autograd.failing_inputs import arrays_within
from minigrad.ops import (
    activations,
    linalg,
    losses,
    pointwise,
    products,
    reductions,
    shapes,
    special,
    windows,
)

ANY, POSITIVE = (-3, 3), (0.2, 3)


def some_shape(min_dims=0, min_side=1):
    return hnp.array_shapes(min_dims=min_dims, max_dims=3, min_side=min_side, max_side=3)


def values(draw, *shapes):
    return [draw(arrays_within(ANY, shape)) for shape in shapes]


# Each case takes Hypothesis's `draw`, and returns an op's inputs and options.


def broadcasting(*domains):
    def case(draw):
        drawn = hnp.mutually_broadcastable_shapes(num_shapes=len(domains), max_dims=3, max_side=3)
        pairs = zip(domains, draw(drawn).input_shapes)
        return [draw(arrays_within(*pair)) for pair in pairs], {}

    return case


def where(draw):
    *sizes, mask = draw(hnp.mutually_broadcastable_shapes(num_shapes=3, max_side=3)).input_shapes
    return values(draw, *sizes), {"mask": draw(hnp.arrays(bool, mask))}


def squared_error(draw):
    shape = draw(some_shape())
    axes = draw(st.sampled_from([(), tuple(range(len(shape)))]))
    return values(draw, shape, shape), {"axes": axes, "count": draw(st.integers(1, 9))}


def nll(draw):
    shape = draw(some_shape())
    return values(draw, shape), {"mask": draw(hnp.arrays(bool, shape)), "count": 3}


def with_options(**choices):
    def case(draw):
        options = {name: draw(st.sampled_from(choices[name])) for name in choices}
        return values(draw, draw(some_shape())), options

    return case


def variance(draw):
    inputs, options = reduction(min_side=1)(draw)
    return inputs, options | {"freedom": draw(st.integers(1, 3))}


def product(draw):
    before, after = (draw(st.sampled_from([(), (2,)])) for _ in range(2))
    return values(draw, (*before, draw(st.integers(2, 6)), *after)), {"axis": len(before)}


def dot(draw):
    shape = draw(some_shape(1))[:2]
    return values(draw, shape, shape[-1:]), {}


def roll(draw):
    inputs, options = along_an_axis(draw)
    return inputs, options | {"shift": draw(st.integers(-4, 4))}


def stack(draw):
    shape = draw(hnp.array_shapes(min_dims=0, max_dims=2, max_side=2))
    parts = values(draw, *[shape] * draw(st.integers(1, 3)))
    return parts, {"axis": draw(st.integers(0, len(shape)))}


def cast(draw):
    return values(draw, draw(some_shape())), {"dtype": minigrad.float64}


def reduction(min_side):
    def case(draw):
        shape = draw(some_shape(min_side=min_side))
        axes = tuple(axis for axis in range(len(shape)) if draw(st.booleans()))
        return values(draw, shape), {"axes": axes, "keepdims": draw(st.booleans())}

    return case


def along_an_axis(draw):
    shape = draw(some_shape(1))
    return values(draw, shape), {"axis": draw(st.integers(0, len(shape) - 1))}


def matmul(draw):
    drawn = hnp.mutually_broadcastable_shapes(signature="(m,k),(k,n)->()", max_dims=1, max_side=3)
    return values(draw, *draw(drawn).input_shapes), {}


def linear(draw):
    rows, inputs, outputs = (draw(st.integers(1, 3)) for _ in range(3))
    bias = draw(st.sampled_from([(outputs,), (), (1,)]))
    return values(draw, (rows, inputs), (outputs, inputs), bias), {}


def contract(draw):
    sizes = {letter: draw(st.integers(1, 2)) for letter in "ijkl"}
    homes = {letter: draw(st.sampled_from(["ab", "ao", "bo", "abo", ""])) for letter in sizes}
    of_a, of_b, of_out = (
        "".join(draw(st.permutations([letter for letter in sizes if part in homes[letter]])))
        for part in "abo"
    )
    inputs = values(draw, *[tuple(sizes[letter] for letter in of) for of in (of_a, of_b)])
    return inputs, {"of_a": of_a, "of_b": of_b, "of_out": of_out}


def some_squares(draw):
    """With a heavy diagonal, so that they are far from singular."""
    size = draw(st.integers(1, 3))
    shape = (*draw(st.sampled_from([(), (2,)])), size, size)
    return draw(arrays_within((-1, 1), shape)) + 4 * np.eye(size)


def solve(draw):
    a = some_squares(draw)
    return [a, *values(draw, (*draw(st.sampled_from([(), (2,)])), a.shape[-1], 2))], {}


def reshape(draw):
    shape = draw(some_shape(min_side=0))
    to = draw(st.sampled_from([(math.prod(shape),), shape[::-1], (1, *shape)]))
    return values(draw, shape), {"to": to}


def permute(draw):
    shape = draw(some_shape())
    return values(draw, shape), {"order": tuple(draw(st.permutations(range(len(shape)))))}


def broadcast_to(draw):
    drawn = draw(hnp.mutually_broadcastable_shapes(num_shapes=2, max_dims=3, max_side=3))
    return values(draw, drawn.input_shapes[0]), {"to": drawn.result_shape}


def cat(draw):
    shape = draw(hnp.array_shapes(max_dims=3, max_side=2))
    axis = draw(st.integers(0, len(shape) - 1))
    lengths = draw(st.lists(st.integers(0, 2), min_size=1, max_size=3))
    parts = values(draw, *[(*shape[:axis], length, *shape[axis + 1 :]) for length in lengths])
    return parts, {"axis": axis, "edges": list(accumulate(lengths, initial=0))}


def some_key(draw, shape):
    """Slices and integers, arrays whose indices repeat, or a mask."""
    repeating = hnp.integer_array_indices(shape, result_shape=hnp.array_shapes(max_side=2))
    rows = repeating.map(lambda key: key[:1])
    key = draw(
        st.one_of(
            hnp.basic_indices(shape, allow_newaxis=True), repeating, rows, hnp.arrays(bool, shape)
        )
    )
    return key if isinstance(key, tuple) else (key,)


def index(draw):
    shape = draw(some_shape(1))
    return values(draw, shape), {"key": some_key(draw, shape)}


def scatter_add(draw):
    shape = draw(hnp.array_shapes(max_dims=2, max_side=3))
    keys = [some_key(draw, shape) for _ in range(draw(st.integers(1, 3)))]
    return values(draw, *[np.zeros(shape)[key].shape for key in keys]), {"to": shape, "keys": keys}


def assign(draw):
    shape = draw(hnp.array_shapes(max_dims=2, max_side=3))
    key = some_key(draw, shape)
    part = np.zeros(shape)[key].shape
    return values(draw, shape, part[draw(st.integers(0, len(part))) :]), {"key": key}


def some_window(draw):
    count = draw(st.integers(1, 2))
    window = windows.Window(*[draw(st.tuples(*[st.integers(1, 2)] * count)) for _ in range(3)])
    least = [(size - 1) * gap + 1 for size, gap in zip(window.size, window.dilation)]
    return (1, *[length + draw(st.integers(0, 2)) for length in least]), window


def unfold(draw):
    shape, window = some_window(draw)
    return values(draw, shape), {"window": window}


def fold(draw):
    shape, window = some_window(draw)
    unfolded = windows.to_windows(np.zeros(shape), window).shape
    return values(draw, unfolded), {"window": window, "to": shape}


def named(module, names, case):
    return {getattr(module, name): case for name in names.split()}


CASES = {
    **named(pointwise, "neg exp expm1 sin cos atan erf tanh sigmoid softplus", broadcasting(ANY)),
    **named(pointwise, "relu absolute sign floor rint clone square", broadcasting(ANY)),
    **named(pointwise, "sqrt root log log1p log2 log10", broadcasting(POSITIVE)),
    **named(pointwise, "add sub mul div atan2 maximum minimum", broadcasting(ANY, ANY)),
    **named(pointwise, "remainder floor_divide", broadcasting(ANY, POSITIVE)),
    **named(pointwise, "asin acos", broadcasting((-0.9, 0.9))),
    **named(special, "atanh erfinv tan", broadcasting((-0.9, 0.9))),
    **named(special, "exp2 sinh cosh asinh frac ceil trunc", broadcasting(ANY)),
    **named(special, "logaddexp clamp_min clamp_max", broadcasting(ANY, ANY)),
    **named(special, "hypot xlogy fmod", broadcasting(ANY, POSITIVE)),
    **named(activations, "hardsigmoid normal_cdf tanh_cdf", broadcasting(ANY)),
    activations.leaky_relu: broadcasting(ANY, ANY),
    activations.elu: with_options(alpha=[0.7], scale=[1, 1.3], width=[1, 0.6]),
    activations.softplus: with_options(beta=[1, 0.6], threshold=[20, 1.1]),
    special.rsqrt: broadcasting(POSITIVE),
    special.acosh: broadcasting((1.2, 3)),
    special.nan_to_num: with_options(nan=[0.0], posinf=[1.0], neginf=[-1.0]),
    reductions.trace: lambda draw: (values(draw, draw(some_shape(2))[:2]), {}),
    reductions.dot: dot,
    pointwise.pow: broadcasting(POSITIVE, ANY),
    pointwise.where: where,
    pointwise.clamp: with_options(low=[-1.1, None], high=[1.3, -1.7]),
    pointwise.hardtanh: with_options(low=[-1.1], high=[1.3]),
    pointwise.cast: cast,
    reductions.variance: variance,
    reductions.product: product,
    losses.nll: nll,
    losses.smooth_l1: with_options(beta=[0.3, 1.7]),
    reductions.sum: reduction(min_side=0),
    **named(reductions, "mean amax amin first_max", reduction(min_side=1)),
    **named(reductions, "cumsum cumprod log_softmax", along_an_axis),
    losses.binary_cross_entropy: broadcasting((0.1, 0.9), (0, 1)),
    losses.squared_error: squared_error,
    products.matmul: matmul,
    products.linear: linear,
    products.contract: contract,
    linalg.solve: solve,
    linalg.log_det: lambda draw: ([some_squares(draw)], {}),
    linalg.cholesky: lambda draw: ([some_squares(draw)], {}),
    shapes.reshape: reshape,
    shapes.permute: permute,
    shapes.broadcast_to: broadcast_to,
    shapes.cat: cat,
    shapes.stack: stack,
    shapes.roll: roll,
    **named(shapes, "index pick", index),
    shapes.scatter_add: scatter_add,
    shapes.assign: assign,
    windows.unfold: unfold,
    windows.fold: fold,
}


def every_op():
    modules = [
        importlib.import_module(module.name)
        for package in ("minigrad.ops", "minigrad.core", "minigrad.api", "minigrad.nn")
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__, package + ".")
    ]
    return {op for module in modules for op in vars(module).values() if isinstance(op, Op)}
