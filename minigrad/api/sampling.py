"""Turning random bits into arrays of random numbers.

Each function uses up the bits of a Mersenne Twister in the order that PyTorch's CPU code does,
so the same seed gives the same numbers. Each returns one fresh array.
"""

import math

import numpy as np

from ..core.dtypes import DType, float32
from ..ops.ordering import ranking
from ..ops.places import as_int64
from ..ops.primitives import MANY, Array, Shape
from .stream import Stream

_BLOCK = 16  # Normal numbers are made in blocks of this size, where there are enough of them.


def _words(stream: Stream, shape: int | Shape, width: int) -> Array:
    """Random unsigned integers of 32 or 64 bits."""
    if width == 32 and (shape if type(shape) is int else math.prod(shape)) < MANY:  # type: ignore[arg-type]
        return np.asarray(stream.bits.bit_generator.random_raw(shape), np.uint32)  # Starts sooner.
    return stream.bits.integers(2**width, size=shape, dtype=np.uint32 if width == 32 else np.uint64)


def uniform(stream: Stream, shape: int | Shape, dtype: DType) -> Array:
    """From 0 up to, but not including, 1."""
    if shape == () and dtype is float32:  # Python is several times as quick with a single number.
        return np.array((stream.bits.bit_generator.random_raw() & (2**24 - 1)) * 2.0**-24, dtype)
    if dtype == np.float64:
        return np.asarray((_words(stream, shape, 64) & (2**53 - 1)) * 2.0**-53)
    fractions = (_words(stream, shape, 32) & (2**24 - 1)).astype(np.float32) * 2.0**-24
    if dtype == np.float16:  # Which may round up to 1.
        return np.asarray(fractions.astype(dtype) % 1)
    return np.asarray(fractions)


def normal(stream: Stream, shape: Shape, dtype: DType) -> Array:
    """The Box-Muller method: a random radius and angle make two normal numbers."""
    count = math.prod(shape)
    if count < _BLOCK:
        values = np.array([_one_normal(stream) for _ in range(count)])
    else:
        precision = np.promote_types(dtype, np.float32)
        # If the last block is not full, a further one is drawn, and takes the last places.
        extra = _BLOCK if count % _BLOCK else 0
        fractions = uniform(stream, count + extra, precision)
        whole = count - count % _BLOCK
        fractions[whole : whole + extra] = fractions[count:]
        values = _normal_blocks(fractions[: whole + extra])
        if extra:
            values[count - _BLOCK : count] = values[whole:]
            values = values[:count]
    return values.astype(dtype, copy=False).reshape(shape)


def _normal_blocks(fractions: Array) -> Array:
    halves = fractions.reshape(-1, 2, _BLOCK // 2).transpose(1, 0, 2).copy()
    radius, angle = np.sqrt(-2 * np.log(1 - halves[0])), math.tau * halves[1]
    np.cos(angle, halves[0])
    np.sin(angle, halves[1])
    halves *= radius
    return halves.transpose(1, 0, 2).reshape(-1)


def _one_normal(stream: Stream) -> float:
    if stream.spare:
        return stream.spare.pop()
    turn, fraction = uniform(stream, 2, np.dtype(np.float64))
    radius = math.sqrt(-2 * math.log1p(-fraction))
    stream.spare.append(radius * math.sin(math.tau * turn))
    return radius * math.cos(math.tau * turn)


def exponential(stream: Stream, shape: Shape) -> Array:
    """From the exponential distribution of rate 1, as float64."""
    return np.asarray(-np.log1p(-uniform(stream, shape, np.dtype(np.float64))))


def truncated_normal(stream: Stream, shape: Shape, dtype: DType, low: float, high: float) -> Array:
    """Standard normal numbers. Any that fall outside the bounds are drawn again."""
    likely = math.erf(high / math.sqrt(2)) - math.erf(low / math.sqrt(2)) > 0.6
    peak = min(max(low, 0), high)
    # Where few normal numbers would fit, take uniform ones and thin them to the bell's shape.
    start, end = max(low, peak - 9), min(high, peak + 9)
    values, missing = np.zeros(shape, dtype), np.ones(shape, bool)
    while missing.any():
        if likely:
            drawn = normal(stream, shape, dtype)
            fits = (drawn >= low) & (drawn <= high)
        else:
            drawn = uniform(stream, shape, dtype) * (end - start) + start
            height = np.exp((peak - drawn.astype(np.float64)) * (peak + drawn) / 2)
            fits = uniform(stream, shape, dtype) <= height
        np.copyto(values, drawn, where=missing)
        missing &= ~fits
    return values


def bernoulli(stream: Stream, shape: Shape, p: float) -> Array:
    """Booleans, each True with the probability `p`."""
    fractions = _words(stream, shape, 64)
    fractions &= 2**53 - 1
    return np.asarray(fractions < math.ceil(p * 2**53))


def integers(stream: Stream, shape: Shape, low: int, high: int) -> Array:
    """From `low` up to, but not including, `high`."""
    width = 32 if high - low < 2**28 else 64
    if shape == () and width == 32:  # As in `uniform`.
        return np.array(stream.bits.bit_generator.random_raw() % (high - low) + low, np.int64)
    words = _words(stream, shape, width)
    return np.asarray((words % (high - low)).astype(np.int64) + low)


def permutation(stream: Stream, n: int) -> Array:
    """The Fisher-Yates shuffle, in which turn `i` swaps place `i` with a place at or after it.

    A loop over the turns would be slow, so work out where each value comes from instead.
    """
    turns = np.arange(n, dtype=np.int64)
    if n < 2:
        return turns
    targets = turns.copy()
    targets[:-1] += _words(stream, n - 1, 32) % np.arange(n, 1, -1, dtype=np.uint32)
    keys = np.sort(targets << 32 | turns)  # By target, and then by turn.
    target, turn = keys >> 32, keys & (2**32 - 1)
    repeats = target[1:] == target[:-1]

    # What lies at place i before turn i was left there by the last turn that aimed at it,
    # which in turn took it from its own place. Follow these links, doubling their reach.
    held = turns.copy()
    last = np.flatnonzero(np.append(~repeats, True))
    held[target[last]] = turn[last]
    while not np.array_equal(further := held[held], held):
        held = further

    # A turn gets its target's own value, unless an earlier turn has left another there.
    again = np.flatnonzero(repeats)
    targets[turn[again + 1]] = held[turn[again]]
    return targets


def choices(stream: Stream, weights: Array, count: int, replacement: bool) -> Array:
    """Draw `count` indices along the last axis, each as likely as its weight."""
    if replacement and count > 1:
        edges = np.cumsum(weights, -1).reshape(-1, weights.shape[-1])
        fractions = uniform(stream, (len(edges), count), np.dtype(np.float64))
        found = [row.searchsorted(at) for row, at in zip(edges / edges[:, -1:], fractions)]
        return np.array(found, np.int64).reshape(*weights.shape[:-1], count)
    # A race: each place waits a random time, shorter for a greater weight.
    speeds = weights / exponential(stream, weights.shape).astype(weights.dtype)
    if count == 1:
        return as_int64(np.argmax(speeds, -1, keepdims=True))
    return ranking(-speeds, axis=speeds.ndim - 1, count=count)
