"""Generators, and tensors of random numbers."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from ..ops.dialect import Array, Shape, require
from . import devices, dtypes, sampling
from .creation import Options, finish, like
from .dims import sizes_of
from .mode import mode
from .record import Operand, ShapeError, adopt, as_operand

if TYPE_CHECKING:
    from .tensor import Tensor

# A generator's state, as checkpoints hold it.
_STATE = np.dtype(
    [
        ("version", "<u4"),
        ("position", "<u4"),
        ("key", "<u4", 624),
        ("seed", "<u8"),
        ("spare", "<f8"),
    ]
)


class Generator:
    """A stream of random numbers. Functions that are given none use `default_generator`."""

    def __init__(self, device: Any = "cpu") -> None:
        self.device = devices.device(device)
        self._seed = 67280421310721
        self._spare: list[float] = []  # Normal numbers come in pairs, so one may be left over.

    @cached_property
    def _stream(self) -> np.random.Generator:
        """Made on first use, since importing np.random is slow."""
        return np.random.Generator(self._seeded(np.random.MT19937(0)))

    def _seeded(self, twister: Any) -> Any:
        np.random.RandomState(twister).seed(self._seed % 2**32)  # Which seeds it as PyTorch does.
        return twister

    def manual_seed(self, seed: int) -> Self:
        _refuse_while_tracing("manual_seed")
        self._seed, self._spare = int(seed) % 2**64, []
        self._seeded(self._stream.bit_generator)
        return self

    def seed(self) -> int:
        """Start from a seed that the operating system picks, and return it."""
        return self.manual_seed(_any_seed()).initial_seed()

    def initial_seed(self) -> int:
        return self._seed

    def get_state(self) -> Tensor:
        """Bytes from which `set_state` resumes the stream."""
        _refuse_while_tracing("get_state")
        return adopt(self._packed())

    def set_state(self, new_state: Operand) -> Self:
        _refuse_while_tracing("set_state")
        self._unpack(as_operand(new_state).numpy())
        return self

    def _packed(self) -> Array:
        twister = self._stream.bit_generator.state["state"]
        spare = self._spare[0] if self._spare else math.nan
        return np.array([(1, twister["pos"], twister["key"], self._seed, spare)], _STATE).view("u1")

    def _unpack(self, packed: Array) -> None:
        fits = packed.dtype == dtypes.uint8 and packed.shape == (_STATE.itemsize,)
        state: Any = np.frombuffer(packed.tobytes(), _STATE)[0] if fits else None
        if state is None or state["version"] != 1 or state["position"] > 624:
            raise ValueError("this is not a state that a minigrad Generator's get_state() returned")
        twister = {"key": state["key"], "pos": int(state["position"])}
        self._stream.bit_generator.state = {"bit_generator": "MT19937", "state": twister}
        self._seed = int(state["seed"])
        self._spare = [] if math.isnan(state["spare"]) else [float(state["spare"])]

    def __getstate__(self) -> Array:
        return self._packed()

    def __setstate__(self, packed: Array) -> None:
        Generator.__init__(self)
        self._unpack(packed)


def _any_seed() -> int:
    return int.from_bytes(os.urandom(8))


def _refuse_while_tracing(name: str) -> None:
    if mode.trace is not None:
        raise RuntimeError(
            f"{name} cannot be used inside a compiled function, since later calls would not "
            f"repeat it. Call it before or after the function."
        )


default_generator = Generator()
default_generator._seed = _any_seed()
manual_seed, seed = default_generator.manual_seed, default_generator.seed
initial_seed = default_generator.initial_seed
get_rng_state, set_rng_state = default_generator.get_state, default_generator.set_state


def draw(sample: Callable[..., Array], generator: Generator | None, *args: Any) -> Array:
    """Every random array comes from here, so that a compiled function can draw it anew."""
    if generator is None:
        generator = default_generator
    elif not isinstance(generator, Generator):
        raise TypeError(f"a generator must be a minigrad.Generator, not {type(generator)}")
    if mode.trace is None:
        return sample(generator, *args)
    return mode.trace.draw(sample, generator, *args)


def _floats(dtype: Any) -> dtypes.DType:
    chosen = dtypes.float32 if dtype is None else dtypes.supported(dtype)
    if chosen.kind != "f":
        raise TypeError(f"this distribution needs a float dtype, not {chosen}: see randint")
    return chosen


def _maker(sample: Callable[[Generator, Shape, dtypes.DType], Array]) -> Callable[..., Tensor]:
    def make(
        *sizes: Any,
        size: Any = None,
        generator: Generator | None = None,
        **options: Unpack[Options],
    ) -> Tensor:
        shape, dtype = sizes_of(sizes if size is None else (size,)), _floats(options.get("dtype"))
        if min(shape, default=0) < 0:
            raise ShapeError(f"{shape} is not a shape: a size cannot be negative")
        return finish(draw(sample, generator, shape, dtype), dtype, **options)

    return make


rand, randn = _maker(sampling.uniform), _maker(sampling.normal)
rand_like, randn_like = like(rand), like(randn)


def randint(
    low: Any = None,
    high: Any = None,
    size: Any = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """`randint(high, size)` or `randint(low, high, size)`. `high` itself is never drawn."""
    given = [value for value in (low, high, size) if value is not None]
    if len(given) < 2 or not isinstance(given[-1], list | tuple):
        raise TypeError("randint needs a bound and a shape, as in randint(10, (3,))")
    *bounds, shape = given
    low, high = map(operator.index, [0, *bounds][-2:])
    dtype = dtypes.supported(options.get("dtype") or dtypes.int64)
    if low >= high:
        raise ValueError(f"randint needs low below high, but got {low} and {high}")
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= low < high <= np.iinfo(dtype).max + 1:
        raise ValueError(f"{dtype} cannot hold every number from {low} to {high - 1}")
    values = draw(sampling.integers, generator, sizes_of((shape,)), low, high)
    return finish(values, dtype, **options)


def randint_like(x: Operand, low: Any = None, high: Any = None, **options: Any) -> Tensor:
    x = as_operand(x)
    return randint(low, high, x.shape, **{"dtype": x.dtype, **options})


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    if n < 0:
        raise ValueError(f"randperm needs a count of 0 or more, not {n}")
    return finish(draw(sampling.permutation, generator, operator.index(n)), dtypes.int64, **options)


def normal(
    mean: Any = 0.0,
    std: Any = 1.0,
    size: Any = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """`mean` and `std` are numbers or tensors. No gradient flows to them."""
    centre, spread = (x if isinstance(x, int | float) else as_operand(x).data for x in (mean, std))
    given = [x for x in (centre, spread) if not isinstance(x, int | float)]
    _check(spread >= 0, spread, "a standard deviation cannot be {}")
    shape = np.broadcast_shapes(*[x.shape for x in given]) if size is None else size
    dtype = options.get("dtype") or (given[0].dtype if given else None)
    values = randn(shape, generator=generator, dtype=dtype) * spread + centre
    return finish(values._array, values.dtype, **options)


def bernoulli(input: Operand, *, generator: Generator | None = None) -> Tensor:
    """1 with the chance that each element gives, and otherwise 0."""
    chances = as_operand(input)
    _check((chances >= 0) & (chances <= 1), chances, "a chance lies from 0 to 1, so not {}")
    return (rand_like(chances, generator=generator) < chances).to(chances.dtype)


def multinomial(
    input: Operand,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Draw places from a row of weights, or from each row of a matrix."""
    weights = as_operand(input).detach()
    if weights.ndim not in (1, 2):
        raise ShapeError(f"multinomial takes a vector or a matrix, not shape {weights.shape}")
    if num_samples < 1:
        raise ValueError(f"multinomial draws 1 sample or more, not {num_samples}")
    _check((weights >= 0) & weights.isfinite(), weights, "a weight of multinomial cannot be {}")
    possible, needed = (weights > 0).sum(-1), 1 if replacement else num_samples
    message = f"this draw needs {needed} weights above 0 in each row, but one row has {{}}"
    _check(possible >= needed, possible, message)
    array = (weights if weights.is_floating_point() else weights.double())._array
    return adopt(draw(sampling.choices, generator, array, num_samples, replacement))


def _check(holds: Any, values: Any, message: str) -> None:
    require(as_operand(holds)._array, getattr(values, "_array", values), ValueError, message)


# Methods of Tensor that fill it in place.


def uniform_(x: Tensor, low: float = 0, to: float = 1, *, generator: Any = None) -> Tensor:
    if low > to:
        raise ValueError(f"uniform_ needs the lower bound first, but got {low} and {to}")
    return x.copy_(rand_like(x, generator=generator) * (to - low) + low)


def normal_(x: Tensor, mean: float = 0, std: float = 1, *, generator: Any = None) -> Tensor:
    return x.copy_(normal(mean, std, x.shape, generator=generator, dtype=x.dtype))


def exponential_(x: Tensor, lambd: float = 1, *, generator: Any = None) -> Tensor:
    _check(lambd > 0, lambd, "the rate of exponential_ must be above 0, not {}")
    return x.copy_(adopt(draw(sampling.exponential, generator, x.shape)) / lambd)


def bernoulli_(x: Tensor, p: Operand = 0.5, *, generator: Any = None) -> Tensor:
    if not isinstance(p, int | float):
        return x.copy_(bernoulli(as_operand(p).expand(x.shape), generator=generator))
    _check(0 <= p <= 1, p, "a chance lies from 0 to 1, so not {}")
    return x.copy_(adopt(draw(sampling.coins, generator, x.shape, p)))


def random_(x: Tensor, low: int, high: int | None = None, *, generator: Any = None) -> Tensor:
    """`random_(high)` or `random_(low, high)`."""
    return x.copy_(randint_like(x, low, high, generator=generator))
