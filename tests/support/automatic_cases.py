"""A way to call each thing that compiles without being asked, on drawn sizes and options.

A case takes a `Draw`, and returns the tensors that it computed. The first of them gets a gradient.
"""

import math
import random
from functools import partial

import numpy as np
from number_kinds import KINDS, as_kind

import minigrad
from minigrad import loops, nn, optim
from minigrad.api import fusible
from minigrad.nn import functional as F
from minigrad.nn import recurrent
from minigrad.nn.utils import rnn
from minigrad.ops import elementwise, products

# The seeds go through these in turn, since chance would leave some out of a few examples. Each has
# a dtype, the rank of a picture, whether it is square, and where the size lies to the threshold.
PLANS = [
    ("float32", 2, True, "odd"),
    ("float32", 2, False, "odd"),
    ("float32", 1, False, "above"),
    ("float64", 3, True, "odd"),
    ("float32", 2, False, "at"),
    ("float64", 2, False, "above"),
    ("float32", 1, False, "odd"),
    ("float32", 3, False, "above"),
    ("float32", 2, True, "below"),
    ("float16", 2, True, "above"),
]


class Draw:
    """The same `seed` gives the same sizes, and each `variant` other options for those sizes.

    `nans` is a mask of places in the first input that are to hold NaN.
    """

    def __init__(self, name, seed, variant, any_number, nans=None):
        self.size = random.Random(f"{name} {seed}")
        self.choice = random.Random(f"{name} {seed} {variant}")
        self.values = np.random.default_rng(self.choice.getrandbits(32))
        self.dtype, self.rank, self.square, self.place = PLANS[seed % len(PLANS)]
        kind = self.choice.choice(["Python", "Python", *KINDS])
        self.number = partial(as_kind, kind if any_number else "Python")
        self.nans, self.stray_nan = nans, self.choice.choice([None, None, None, 0, 1])
        self.inputs, self.leaves = [], []

    def option(self, *choices):
        return self.number(self.choice.choice(choices))

    def flag(self):
        return self.choice.random() < 0.5

    def rows(self, threshold, each, fewest=1):
        """How many rows of `each` come just below a threshold, just reach it, or pass it."""
        enough = math.ceil(threshold / each)
        above = self.size.randint(enough + 1, 3 * enough)
        counts = {"below": enough - 1, "at": enough, "above": above, "odd": max(above, 17) | 1}
        return max(counts[self.place], fewest)

    def rows_for(self, name, each, fewest=1):
        thresholds = [x.least for x in fusible.FUSIBLES if x.name == name]
        return self.rows(max(thresholds, default=elementwise.LARGE), each, fewest)

    def sides(self, rank):
        """Those of a sequence, a picture or a volume."""
        low, high = {0: (0, 0), 1: (9, 300), 2: (7, 37), 3: (5, 19)}[rank]
        sides = [self.size.randint(low, high) for _ in range(rank)]
        if self.place == "odd" and rank < 3:
            sides = [side + 10 | 1 for side in sides]
        return sides[:1] * rank if self.square else sides

    def tensor(self, *shape, low=None, scale=1.0):
        """Normal numbers, or uniform ones from `low` on. All memory around them holds NaN."""
        values = self.values.normal(size=shape) if low is None else low + self.values.random(shape)
        if len(self.inputs) == self.stray_nan:
            values[*[self.choice.choice([0, -1, n // 2]) for n in shape]] = np.nan
        if self.nans is not None and not self.inputs:
            values[self.nans] = np.nan
        x = minigrad.from_numpy(self.laid_out((values * scale).astype(self.dtype)))
        if self.choice.random() < 0.8:  # The same memory, but not known to be shared with NumPy.
            x = minigrad.Tensor._adopt(x._array)
        self.inputs.append(x)
        if low is None and (len(self.inputs) == 1 or self.choice.random() < 0.7):
            self.leaves.append(x.requires_grad_())
        return x

    def perhaps(self, *shape):
        return self.tensor(*shape) if self.size.random() < 0.7 else None

    def laid_out(self, values):
        """In memory row by row, column by column, or as a part of a larger array."""
        layout = self.choice.choice(["rows", "rows", "columns", "inside", "spaced"])
        if layout in ("rows", "columns"):
            return np.array(values, order="C" if layout == "rows" else "F")
        *others, last = values.shape
        room = np.full((*others, 2 * last + 2), np.nan, values.dtype)
        part = room[..., 1 : last + 1] if layout == "inside" else room[..., 1:-1:2]
        part[...] = values
        return part

    def own(self, module):
        """A module's parameters count among the leaves."""
        self.leaves += module.to(getattr(minigrad, self.dtype)).parameters()
        return module


CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def _pointwise(name, function, draw):
    rest = draw.sides(draw.size.randrange(3))
    return [function(draw, draw.tensor(draw.rows_for(name, math.prod(rest)), *rest, scale=3))]


POINTWISE = {
    "relu": lambda draw, x: F.relu(x),
    "leaky_relu": lambda draw, x: F.leaky_relu(x, draw.option(0.01, 0.2, -1.5)),
    "elu": lambda draw, x: (F.elu if draw.flag() else F.celu)(x, draw.option(1.0, 0.3, 2)),
    "silu": lambda draw, x: F.silu(x),
    "mish": lambda draw, x: F.mish(x),
    "gelu": lambda draw, x: F.gelu(x, draw.option("none", "tanh")),
    "softplus": lambda draw, x: F.softplus(x, draw.option(1.0, 0.4, 3), draw.option(20.0, 2)),
    "logsigmoid": lambda draw, x: F.logsigmoid(x),
    "hardsigmoid": lambda draw, x: F.hardsigmoid(x),
    "hardswish": lambda draw, x: F.hardswish(x),
    "hardtanh": lambda draw, x: F.hardtanh(x, draw.option(-1.0, 0), draw.option(1.0, 6)),
    "exp": lambda draw, x: x.exp() + x.expm1(),
    "log": lambda draw, x: x.abs().log() + x.abs().log1p(),
    "sin": lambda draw, x: x.sin() + x.cos(),
    "tan": lambda draw, x: x.tanh().tan(),
    "sinh": lambda draw, x: x.sinh() + x.cosh(),
    "asinh": lambda draw, x: x.asinh() + (x * x + 2).acosh() + (x.tanh() / 2).atanh(),
    "tanh": lambda draw, x: x.tanh(),
    "binary_cross_entropy": lambda draw, x: F.binary_cross_entropy(
        x.nan_to_num().cos() / 3 + 0.5, draw.tensor(*x.shape, low=0).nan_to_num(), reduction="none"
    ),
    "sign": lambda draw, x: x.sign(),
    "erf": lambda draw, x: x.erf(),
    "sigmoid": lambda draw, x: x.sigmoid(),
    "hypot": lambda draw, x: x.hypot(draw.tensor(*x.shape)),
    "logaddexp": lambda draw, x: x.logaddexp(draw.tensor(*x.shape[-draw.choice.choice([1, 9]) :])),
    "smooth_l1": lambda draw, x: F.smooth_l1_loss(
        x, draw.tensor(*x.shape), reduction="none", beta=draw.option(1.0, 0.3, 2)
    ),
}
CASES |= {name: partial(_pointwise, name, function) for name, function in POINTWISE.items()}


def _pictures(draw, name, channels, kernels=1, size=1):
    """Each of their elements meets so many kernels of this size."""
    rank, sides = draw.rank, draw.sides(draw.rank)
    rows = draw.rows_for(name, channels * math.prod(sides) * kernels * size**rank, 2)
    return draw.tensor(rows, channels, *sides), rank


@case
def convolution(draw):
    groups, size = draw.size.choice([1, 1, 2]), draw.size.choice([1, 2, 3, 3])
    given, made = groups * draw.size.randint(2, 5), groups * draw.size.randint(4, 9)
    x, rank = _pictures(draw, "conv", given, made // groups, size)
    weight = draw.tensor(made, given // groups, *[size] * rank, scale=0.3)
    options = draw.option(1, 2, 2, 3), draw.option(0, 0, 1, 2), draw.option(1, 1, 2)
    convolve = getattr(F, f"conv{rank}d")
    return [convolve(x, weight, draw.perhaps(made), *options, draw.number(groups))]


@case
def transposed_convolution(draw):
    groups, size = draw.size.choice([1, 1, 2]), draw.size.choice([2, 3])
    given, made = groups * draw.size.randint(6, 12), draw.size.randint(2, 5)
    x, rank = _pictures(draw, "conv_transpose", given, made, size)
    weight = draw.tensor(given, made, *[size] * rank, scale=0.3)
    stride, extra = draw.option((1, 0), (2, 0), (2, 1))
    options = stride, draw.option(0, 1), extra, draw.number(groups), draw.option(1, 1, 2)
    convolve = getattr(F, f"conv_transpose{rank}d")
    return [convolve(x, weight, draw.perhaps(made * groups), *options)]


@case
def max_pool(draw):
    x, rank = _pictures(draw, "max_pool", draw.size.randint(1, 6))
    options = draw.option(2, 3), draw.option(None, 1, 2), draw.option(0, 1, 1), draw.option(1, 1, 2)
    return [getattr(F, f"max_pool{rank}d")(x, *options, ceil_mode=draw.flag())]


@case
def average_pool(draw):
    x, rank = _pictures(draw, "avg_pool", draw.size.randint(1, 6))
    options = draw.option(2, 3), draw.option(None, 1, 2), draw.option(0, 1)
    return [getattr(F, f"avg_pool{rank}d")(x, *options, draw.flag(), draw.flag())]


def _batch_norm(training, draw):
    channels, sides = draw.size.randint(2, 17), draw.sides(0 if draw.place == "at" else draw.rank)
    rows = draw.rows_for("batch_norm", channels * math.prod(sides), 2)
    x, affine = draw.tensor(rows, channels, *sides), [draw.perhaps(channels) for _ in "wb"]
    running = [draw.tensor(channels, low=0.5) for _ in "mv"]
    options = draw.option(0.1, 0.5, 1), draw.option(1e-5, 0.1)
    return [F.batch_norm(x + 2, *running, *affine, training, *options), *running]


CASES["batch_norm_in_training"] = partial(_batch_norm, True)
CASES["batch_norm_after_eval"] = partial(_batch_norm, False)


@case
def layer_norm(draw):
    shape, middle = draw.sides(draw.size.choice([1, 1, 2])), draw.size.choice([[], [3], [19]])
    x = draw.tensor(draw.rows_for("layer_norm", math.prod(middle + shape)), *middle, *shape)
    affine = draw.perhaps(*shape), draw.perhaps(*shape)
    return [F.layer_norm(x, draw.number(shape), *affine, draw.option(1e-5, 0.1, 0.0))]


@case
def group_norm(draw):
    x, _ = _pictures(draw, "group_norm", 6)
    affine = draw.perhaps(6), draw.perhaps(6)
    return [F.group_norm(x, draw.option(1, 2, 3, 6), *affine, draw.option(1e-5, 0.1))]


@case
def softmax(draw):
    rest = draw.sides(draw.size.choice([1, 1, 2, 3]))
    x = draw.tensor(draw.rows_for("softmax", math.prod(rest)), *rest, scale=3)
    function = F.softmax if draw.flag() else F.log_softmax
    return [function(x, draw.option(-1, *range(x.ndim)))]


@case
def cross_entropy(draw):
    classes = draw.size.choice([3, 10, 187, 1001])
    rows = classes if classes == 187 else draw.rows_for("cross_entropy", classes)
    labels = draw.values.integers(classes, size=rows)
    ignored, reduction = draw.option(-100, 0, 2), draw.option("mean", "sum", "none")
    logits = draw.tensor(rows, classes, scale=3)
    return [F.cross_entropy(logits, labels, ignore_index=ignored, reduction=reduction)]


@case
def ctc_loss(draw):
    frames, batch = draw.rows(loops.LONG, 1), draw.size.randint(1, 40)
    log_p = draw.tensor(frames, batch, 9).nan_to_num().log_softmax(2)
    labels = draw.values.integers(1, 9, size=(batch, 5))
    lengths = draw.values.integers(11, frames + 1, batch), draw.values.integers(0, 6, batch)
    return [F.ctc_loss(log_p, labels, *lengths, reduction=draw.option("none", "mean"))]


def _mask(draw, *shape):
    """None, or a boolean one that blocks some of the keys for each query."""
    return draw.values.random(shape) < 0.8 if draw.flag() else None


@case
def attention(draw):
    (queries, keys), width, heads = draw.sides(2), draw.size.randint(4, 20), draw.size.randint(1, 4)
    rows = draw.rows_for("attention", heads * queries * keys * width)
    q, k = draw.tensor(rows, heads, queries, width), draw.tensor(rows, heads, keys, width)
    v = draw.tensor(rows, heads, keys, draw.size.randint(1, 9))
    mask = _mask(draw, *draw.choice.choice([(queries, keys), (rows, 1, 1, keys)]))
    options = draw.option(0.0, 0.25), mask is None and draw.flag(), draw.option(None, 0.3)
    return [F.scaled_dot_product_attention(q, k, v, mask, *options)]


@case
def self_attention(draw):
    length, heads = draw.size.randint(17, 70), draw.size.randint(1, 4)
    width = heads * draw.size.randint(4, 9)
    rows = draw.rows_for("attention", length**2 * width)
    x = draw.tensor(rows, length, width)
    layer = nn.MultiheadAttention(width, heads, draw.option(0.0, 0.25), batch_first=True)
    seen = _mask(draw, rows, length)
    padding = None if seen is None else ~seen
    return draw.own(layer)(x, x, x, padding, need_weights=False, is_causal=draw.flag())[:1]


@case
def product(draw):
    stack = draw.size.choice([[], [], [3]])
    terms, columns = (draw.size.choice([1, 7, 33, 64, 130, 301]) for _ in "tc")
    rows = draw.rows(products.LARGE_PRODUCT, math.prod(stack) * terms * columns)
    x = draw.tensor(*stack, rows, terms)
    if draw.flag():
        return [x @ draw.tensor(*stack, terms, columns)]
    return [F.linear(x, draw.tensor(columns, terms), draw.perhaps(columns))]


def _recurrent(kind, draw):
    length = draw.size.choice([loops.SHORT, 9, loops.LONG - 1, loops.LONG, 23, 37])
    hidden, both_ways = draw.size.choice([3, 17, 32]), draw.size.random() < 0.3
    rows = draw.rows(fusible.LARGE // 4, length * hidden) if length < loops.LONG else None
    rows = rows or draw.size.choice([1, 2, 7, 19, 29, 67])
    options = {"nonlinearity": kind[4:].lower()} if kind.startswith("RNN") else {}
    options |= {"bias": draw.size.random() < 0.7, "bidirectional": both_ways}
    layer = draw.own(getattr(nn, kind.partition("_")[0])(5, hidden, **options))
    x = draw.tensor(length, rows, 5)
    if draw.flag():
        outputs, last = layer(x)
    else:
        lengths = draw.values.integers(1, length, rows, endpoint=True)
        outputs, last = layer(rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))
        outputs = rnn.pad_packed_sequence(outputs)[0]
    return [outputs, *(last if kind == "LSTM" else [last])]


CASES |= {kind: partial(_recurrent, kind) for kind in recurrent.KINDS}

# A smaller `eps` would magnify the rounding of a gradient that weight decay all but cancels.
SETTINGS = {
    "lr": [0.1, 0.03], "momentum": [0, 0.9], "dampening": [0, 0.2], "weight_decay": [0, 0.1],
    "betas": [(0.9, 0.999), (0.5, 0.9)], "eps": [1e-3, 1e-2], "alpha": [0.99, 0.5],
    "rho": [0.9, 0.5], "lr_decay": [0, 0.1], "initial_accumulator_value": [0, 0.5],
    "amsgrad": [False, True], "centered": [False, True], "maximize": [False, True],
    "decoupled_weight_decay": [False, True],
}  # fmt: skip


def _steps(kind, draw):
    """Some steps, between which a schedule changes the rate and a gradient may be missing."""
    width = draw.size.randint(100, 300)
    shapes = [(draw.rows(2 * fusible.LARGE, width), width), (width,), (3, 1, 5)]
    params = [minigrad.tensor(draw.values.normal(size=x), dtype=draw.dtype) for x in shapes]
    params = list(map(nn.Parameter, params))
    optimizer = kind(params)
    group = optimizer.param_groups[0]
    group |= {name: draw.option(*SETTINGS[name]) for name in optimizer.defaults if name in SETTINGS}
    for step in range(7 if kind is optim.RAdam else 3):
        for param in params:
            param.grad = draw.tensor(*param.shape).detach()
        params[-1].grad = params[-1].grad if draw.flag() else None
        optimizer.step()
        group["lr"] = draw.number(0.1 / (step + 2))
    state = [x for param in params for x in optimizer.state[param].values()]
    return [x.detach() for x in params + state]


def _with_an_update(kind):
    own = [kind] if kind.update is not optim.Optimizer.update else []
    ours = [x for x in kind.__subclasses__() if x.__module__.startswith("minigrad.optim")]
    return own + [x for subclass in ours for x in _with_an_update(subclass)]


CASES |= {kind.__name__: partial(_steps, kind) for kind in _with_an_update(optim.Optimizer)}
