"""Which examples an epoch trains on, and in which order."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

import minigrad
from minigrad import Tensor

Rows = NDArray[np.int64]

ROUNDS = 3  # How often in an epoch the hardest examples are chosen anew.
# With a higher loss, an example is most likely mislabelled, and is not favoured.
MISLABELLED_LOSS = 2.0


def shuffled(examples: int, batch_size: int) -> Iterator[Rows]:
    """Every example once."""
    return _batches(_permutation(examples), batch_size)


def hard_example_batches(losses: Tensor, share: float, batch_size: int) -> Iterator[Rows]:
    """An epoch of hard example mining: `share` of it is the examples with the highest `losses`.

    After one epoch, most digits have nothing left to teach. The others are drawn at random, so
    that the network does not forget them, and so that it is noticed when one becomes hard again.
    """
    examples = len(losses)
    most = batch_size * math.ceil(examples / batch_size / ROUNDS)
    for start in range(0, examples, most):
        count = min(most, examples - start)
        recent = losses.numpy()
        hardest_first = np.argsort(np.where(recent < MISLABELLED_LOSS, -recent, 0), kind="stable")
        hard, rest = np.split(hardest_first, [int(share * count)])
        rows = np.concatenate([hard, rest[_permutation(len(rest))]])[:count]
        yield from _batches(rows[_permutation(count)], batch_size)


def _permutation(count: int) -> Rows:
    return minigrad.randperm(count).numpy()  # An ndarray is quicker to slice.


def _batches(rows: Rows, size: int) -> Iterator[Rows]:
    return (rows[start : start + size] for start in range(0, len(rows), size))
