"""A DataLoader's workers, which take turns in the calling process.

PyTorch gives each worker a process. So each has its own random generators, and its own copy of the
data set, which `worker_init_fn` may change. Those decide what the batches hold, so the workers here
have them too.
"""

from __future__ import annotations

import copy
import random
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

from ...api.stream import DEFAULT, Stream

_current = threading.local()


class WorkerInfo(NamedTuple):
    """A worker's number, the number of workers, its random seed, and its copy of the data set."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


def get_worker_info() -> WorkerInfo | None:
    """Which of a DataLoader's workers is running this code, or None outside one.

    The result has the worker's `id`, `num_workers`, its `seed` and its `dataset`. An
    IterableDataset uses them to give each worker a different part of the stream.
    """
    return getattr(_current, "info", None)


class Worker:
    """A worker's random states and data set, which is a shallow copy if `own_copy` is set."""

    def __init__(
        self, number: int, count: int, base_seed: int, dataset: Any, own_copy: bool
    ) -> None:
        seed = base_seed + number
        self.info = WorkerInfo(number, count, seed, copy.copy(dataset) if own_copy else dataset)
        # NumPy gets a seed of another kind, or else it would draw the same numbers as `random`.
        entropy = np.random.SeedSequence([number, base_seed % 2**32, base_seed >> 32, 0])
        numpy_state = np.random.RandomState(entropy.generate_state(4)).get_state(legacy=False)
        self._states = vars(Stream(seed)), random.Random(seed).getstate(), numpy_state

    @contextmanager
    def turn(self) -> Iterator[None]:
        """A block in which minigrad, `random` and NumPy all draw from this worker's generators."""
        before, _current.info = get_worker_info(), self.info
        outer_states = _swap_random_states(self._states)
        try:
            yield
        finally:
            self._states, _current.info = _swap_random_states(outer_states), before


def _swap_random_states(states: Any) -> Any:
    """Set the global random states of minigrad, `random` and NumPy, and return the old ones."""
    before = vars(DEFAULT), random.getstate(), np.random.get_state(legacy=False)
    DEFAULT.__dict__ = states[0]
    random.setstate(states[1])
    np.random.set_state(states[2])
    return before


def round_robin(
    workers: list[Worker], reader: Callable[[Any], Any], order: Iterator[Any], prefetched: int
) -> Iterator[Any]:
    """Make a batch for each item of `order`, with the workers taking turns.

    `reader(dataset)` gives the function that makes a batch.
    """
    # PyTorch reads this many items ahead, which matters if the sampler draws random numbers.
    pending = deque(islice(order, prefetched))
    readers = [reader(worker.info.dataset) for worker in workers]

    def batches() -> Iterator[Any]:
        for worker, read in cycle(zip(workers, readers)):
            if not pending:
                return
            pending.extend(islice(order, 1))
            with worker.turn():
                batch = read(pending.popleft())
            yield batch

    return batches()


def interleaved(workers: list[Worker], stream: Callable[[Any], Iterator[Any]]) -> Iterator[Any]:
    """One batch from each worker's `stream(dataset)` in turn, until all have run out."""
    running: deque[tuple[Worker, Iterator[Any]]] = deque()
    for worker in workers:
        with worker.turn():
            running.append((worker, stream(worker.info.dataset)))
    while running:
        worker, batches = running.popleft()
        with worker.turn():
            next_batch = list(islice(batches, 1))
        if next_batch:
            running.append((worker, batches))
            yield next_batch[0]
