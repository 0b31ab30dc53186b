"""Random programs inside compile, scan, vmap and derivatives, nested in any order.

Each layer wraps a function from a list of tensors to a list of tensors. It has a plain form too,
with Python's own loops, and that is what the judge runs.
"""

import contextlib
import random
import re
import warnings

import numpy as np
import pytest
from judge import arrays, judge, run, tensors, turned
from public_ops import DRAWS, LAYERS, MOVES, OPS, POINTWISE, REDUCTIONS, WRITES, each, lines
from random_programs import Program, numbers

import minigrad
from minigrad import loops
from minigrad.compiler.nodes import blocks
from minigrad.ops import elementwise, products

# The lines that may become a compiled node by themselves.
_NAMES = r"conv|pool|_norm|softm|elu|ilu|mish|swish|softplus|linear\(|cross_ent"
HEAVY = [
    *[line for line in OPS if re.search(_NAMES, line)],
    *each("recurrent('$', {a}, {gates}, {flag})", "RNN_TANH RNN_RELU LSTM GRU"),
    *lines("""
        F.scaled_dot_product_attention({a}, {twin}, {a}, is_causal={flag})
        F.scaled_dot_product_attention({a}, {twin}[..., 1:, :], {a}[..., 1:, :])
        F.scaled_dot_product_attention({a}, {twin}, {a}, {a} @ {a}.mT)
        F.scaled_dot_product_attention({a}, {twin}, {a}, {mask}[..., :1].mT)
        F.layer_norm({a}, {a}.shape[-1:], {row}, None, 0)
        F.batch_norm({a}, None, None, {channel}, None, training=True, eps=0)
        F.group_norm({a}, 1, {channel}, {channel}, 0)
    """),
]  # fmt: skip
# The errors that the manual announces.
REFUSALS = "under vmap|has to run scan's function again|a shape depends on|forward mode needs"
MAX_ELEMENTS = 60_000


@contextlib.contextmanager
def compiling_the_smallest():
    """Small layers, products and loops run as large ones would, so that programs stay quick."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loops, "LONG", 3)
        patch.setattr(products, "LARGE_PRODUCT", 2**9)
        patch.setattr(blocks, "BLOCK", 2**5)
        patch.setattr(elementwise, "LARGE", 2**4)
        for mark in minigrad.api.fusible.FUSIBLES:
            patch.setattr(mark, "least", 1)
        yield


def wave(like):
    """A gradient or a tangent to start from."""
    return (minigrad.arange(like.numel()) % 7 / 4 - 0.6).reshape(like.shape).to(like.dtype)


def weighted(results, used):
    """Some of the results with a gradient for each. The others are left unused."""
    tracked = [y for y in results if y.requires_grad]
    chosen = [y for i, y in enumerate(tracked) if used >> i % 4 & 1] or tracked[:1]
    return chosen, [wave(y) for y in chosen]


class Layer:
    def __init__(self, nest):
        self.choose(nest)

    def choose(self, nest):
        pass

    def __repr__(self):
        return f"{type(self).__name__}{vars(self)}"


class Compile(Layer):
    def around(self, inner, plainly):
        return inner if plainly else minigrad.compile(inner)


class Backward(Layer):
    """The results, and their gradients by an ordinary pass."""

    recorded = False

    def choose(self, nest):
        self.leaves, self.used = nest.leaves, nest.random.randrange(1, 16)

    def around(self, inner, plainly):
        def function(xs):
            xs = [self.variable(x) if i in self.leaves else x for i, x in enumerate(xs)]
            results, wanted = inner(xs), [xs[i] for i in self.leaves]
            ends, starts = weighted(results, self.used)
            found = minigrad.autograd.grad(
                ends, wanted, starts, create_graph=self.recorded, materialize_grads=True
            )
            return [y.clone() if self.recorded else y.detach().clone() for y in [*found, *results]]

        return function

    def variable(self, x):
        return x.clone() if self.recorded and x.requires_grad else x.detach().requires_grad_()


class Grad(Backward):
    """The same, for a further derivative."""

    recorded = True


class Jvp(Layer):
    def choose(self, nest):
        self.place = nest.random.choice(nest.leaves)

    def around(self, inner, plainly):
        def function(xs):
            def of_one(x):
                results = inner([*xs[: self.place], x, *xs[self.place + 1 :]])
                return [y for y in results if y.is_floating_point()]

            x = xs[self.place]
            return [y.clone() for ys in minigrad.func.jvp(of_one, (x,), (wave(x),)) for y in ys]

        return function


class Vmap(Layer):
    def choose(self, nest):
        self.size = nest.affordable([1, 2, 3, 5])
        self.mapped = nest.widen(nest.some(0.5) or [0], self.size)

    def around(self, inner, plainly):
        def looped(xs):
            made = [inner(row_of(xs, self.mapped, row)) for row in range(self.size)]
            return list(map(minigrad.stack, zip(*made)))

        def mapped(xs):
            dims = [0 if i in self.mapped else None for i in range(len(xs))]
            return minigrad.func.vmap(inner, (dims,))(xs)

        return looped if plainly else mapped


class Scan(Layer):
    """Each input is carried, sliced or closed over."""

    def choose(self, nest):
        random = nest.random
        self.length, self.reverse = nest.affordable([3, 4, 5, 6, 9, 21, 37]), random.random() < 0.3
        self.carried = [i for i in nest.some(0.5) if nest.arrays[i].dtype.kind == "f"]
        self.sliced = nest.widen([i for i in nest.some(0.6) if i not in self.carried], self.length)
        self.feeds = [random.randrange(12) for _ in self.carried]

    def next_carry(self, carry, ys):
        floats = [y for y in ys if y.is_floating_point() and y.numel()]
        for place, (old, feed) in enumerate(zip(carry, self.feeds)):
            other, y = carry[place - 1], floats[feed % len(floats)] if floats else old
            y = (y if y.shape == old.shape else y.mean()).tanh().to(old.dtype)
            if feed < 3:  # Its own past is forgotten, and its slope may be infinite.
                yield y.relu().sqrt() + minigrad.ones_like(old) / 4
            elif feed < 6 and (other.shape, other.dtype) == (old.shape, old.dtype):
                yield other
            else:
                yield old * 0.75 + y * y / 4

    def around(self, inner, plainly):
        def function(xs):
            def step(carry, row):
                given = dict(zip(self.carried + self.sliced, carry + row))
                ys = inner([given.get(i, x) for i, x in enumerate(xs)])
                return list(self.next_carry(carry, ys)), ys

            loop = python_loop if plainly else minigrad.scan
            carry, rows = [xs[i] for i in self.carried], [xs[i] for i in self.sliced]
            carry, ys = loop(step, carry, rows, self.length, self.reverse)
            return [y.clone() for y in carry + ys]

        return function


def row_of(xs, places, row):
    return [x[row] if i in places else x for i, x in enumerate(xs)]


def python_loop(step, carry, xs, length, reverse):
    made = {}
    for row in range(length)[:: -1 if reverse else 1]:
        carry, made[row] = step(carry, [x[row] for x in xs])
    return carry, [minigrad.stack(ys) for ys in zip(*[made[row] for row in range(length)])]


class Nest:
    """A program within layers. To the judge it is one more program."""

    def __init__(self, number, kinds=None):
        self.random = chance = random.Random(f"nest {number}")
        kinds = kinds or _kinds(chance, depth=number % 4)
        heavy = number % 4 == 0 or chance.random() < 0.3
        self.core = _core(number, heavy, draws=Vmap not in kinds)
        self.number, self.draws, self.steps = number, self.core.draws, 1
        self.arrays = list(self.core.inputs.values())
        self.leaves = [i for i, name in enumerate(self.core.inputs) if name in self.core.leaves]
        self.layers = [kind(self) for kind in kinds]
        self.inputs = dict(zip(self.core.inputs, self.arrays))

    def some(self, share):
        """Some of the inputs. Masks stay, since another would give another shape."""
        places = [i for i, x in enumerate(self.arrays) if x.dtype != bool]
        return [i for i in places if self.random.random() < share]

    def affordable(self, counts):
        size = self.steps * max(1400, *(x.numel() for x in self.core.made.values()))
        count = self.random.choice([n for n in counts if n * size <= MAX_ELEMENTS] or counts[:1])
        self.steps *= count
        return count

    def widen(self, places, count):
        """Give these inputs a first axis."""
        for i in places:
            x, seed = self.arrays[i], self.random.getrandbits(32)
            if x.dtype.kind == "f":
                self.arrays[i] = numbers(seed, (count, *x.shape), x.dtype, self.core.spread)
            else:  # Indices have to stay in range.
                self.arrays[i] = np.random.default_rng(seed).choice(x.ravel(), (count, *x.shape))
        return places

    def function(self, rounded=None, plainly=True):
        core = self.core.function(rounded, attached=True)

        def function(xs):
            return core(*xs)

        for layer in self.layers:
            function = layer.around(function, plainly)
        return lambda *xs: function(list(xs))

    def __str__(self):
        return "\n".join([str(self.core), "# Within, from the inside out:", *map(str, self.layers)])


def _kinds(chance, depth):
    """The layers, from the inside out. Heavy nodes arise only outside compile, scan and vmap."""
    if not depth:
        return [*chance.choice([[], [], [Grad], [Jvp]]), Backward]
    inside = chance.choices([Compile, Scan, Vmap, Grad, Jvp], [4, 4, 2, 2, 1], k=depth)
    outside = chance.choices([Compile, Scan, Vmap], [3, 1, 1], k=chance.choice([0, 0, 0, 1, 2]))
    return [*inside, Backward, *outside[: 4 - depth]]


def _core(number, heavy, draws):
    for attempt in range(1000):
        chance = random.Random(number * 1000 + attempt)
        dtype = chance.choice(["float32", "float64"])
        spread = chance.choice(["normal", "normal", "positive", "ties"])
        program = Program(number * 1000 + attempt, dtype, spread)
        program.number, program.learns = number, True
        lengths = [1, 2, 3, 5, 17, 19, 33, 37] if heavy else [1, 2, 3, 4, 5, 7, 17]
        shape = chance.choices(
            lengths, k=chance.choice([1, 2, 3, 3, 4] if heavy else [0, 1, 2, 2, 3])
        )
        if np.prod(shape) > 4000:
            continue
        program.start(shape)
        if heavy and not program.add(HEAVY[(number // 4 + attempt // 100) % len(HEAVY)]):
            continue
        for _ in range(chance.randint(1 - heavy, 4 - 2 * heavy)):
            kinds = [POINTWISE, POINTWISE, REDUCTIONS, LAYERS, MOVES, WRITES, HEAVY]
            names = [x for x in program.made if x[0] == "v" or x == "x0"]
            template = chance.choice(chance.choice(kinds * 3 + [DRAWS] * draws))
            program.add(template, chance.choice([names[-1], chance.choice(names)]))
        names = [name for name, _, _ in program.lines]
        program.results = sorted({*names[-1:], *chance.sample(names, min(len(names), 2))})
        if any(program.made[name].requires_grad for name in program.results):
            return program
    raise ValueError(f"nothing fits number {number}")


def _plainly_right(got, wanted):
    """This spares most programs the judge's many runs. Single blockss are for the flat search."""
    if (got.shape, got.dtype) != (wanted.shape, wanted.dtype) or got.dtype.kind != "f":
        return got.dtype == wanted.dtype and np.array_equal(got, wanted)
    size = abs(wanted[np.isfinite(wanted)]).max(initial=0)
    return np.allclose(got, wanted, 0, 16 * np.finfo(got.dtype).eps * size, equal_nan=True)


def check_nest(nest):
    """Judge it. Returns None, or else what kept some of it from being tested."""
    minigrad.manual_seed(0)
    draws_from = minigrad.get_rng_state()
    try:
        wanted = run(nest)
    except (ArithmeticError, IndexError, RuntimeError, ValueError):
        return "the plain ops raise an error"
    function = nest.function(plainly=False)
    with compiling_the_smallest(), warnings.catch_warnings(record=True) as fallbacks:
        warnings.simplefilter("always", minigrad.EagerWarning)
        with contextlib.suppress(Exception):  # So that no number of the trace's can be kept.
            function(*tensors(nest, turned))
        minigrad.manual_seed(0)
        try:
            got = arrays(function(*(given := tensors(nest))), given)
        except RuntimeError as error:
            if refusal := re.search(REFUSALS, str(error)):
                return f"refused: {refusal[0]}"
            raise
    with np.errstate(all="ignore"):
        if len(got) != len(wanted) or not all(map(_plainly_right, got, wanted)):
            judge(nest, got, wanted, draws_from)
    causes = [str(x.message) for x in fallbacks if x.category is minigrad.EagerWarning]
    # Either the compiler has failed, or an unused result has a graph that a write has spoilt.
    assert not any("it raised" in x and "changed in place" not in x for x in causes), causes
    return "ran eagerly: " + causes[0].partition("because ")[2][:60] if causes else None
