"""A DataLoader's workers, which take turns in the calling process.

PyTorch gives each worker a process, and so random numbers of its own, and a copy of the data set
that `worker_init_fn` may change. Those decide what the batches hold, so workers have them here too.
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
    """Which worker is making a batch, of how many, with which seed and from which data set."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


def get_worker_info() -> WorkerInfo | None:
    """Inside a data set or `worker_init_fn`: the worker whose turn it is, if the loader has any."""
    return getattr(_current, "info", None)


class Worker:
    """With `own_copy`, it has a shallow copy of the data set."""

    def __init__(
        self, number: int, count: int, base_seed: int, dataset: Any, own_copy: bool
    ) -> None:
        seed = base_seed + number
        self.info = WorkerInfo(number, count, seed, copy.copy(dataset) if own_copy else dataset)
        # NumPy gets a seed of another kind, or else it would draw the same numbers as `random`.
        entropy = np.random.SeedSequence([number, base_seed % 2**32, base_seed >> 32, 0])
        of_numpy = np.random.RandomState(entropy.generate_state(4)).get_state(legacy=False)
        self._states = vars(Stream(seed)), random.Random(seed).getstate(), of_numpy

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Inside, minigrad, `random` and NumPy all draw this worker's random numbers."""
        before, _current.info = get_worker_info(), self.info
        others = _swap_random_states(self._states)
        try:
            yield
        finally:
            self._states, _current.info = _swap_random_states(others), before


def _swap_random_states(states: Any) -> Any:
    before = vars(DEFAULT), random.getstate(), np.random.get_state(legacy=False)
    DEFAULT.__dict__ = states[0]
    random.setstate(states[1])
    np.random.set_state(states[2])
    return before


def by_turns(
    workers: list[Worker], reader: Callable[[Any], Any], order: Iterator[Any], ahead: int
) -> Iterator[Any]:
    """A batch for each item of `order`. `reader(dataset)` gives the function that makes one."""
    # PyTorch asks its sampler so far ahead, which matters if that draws random numbers.
    waiting = deque(islice(order, ahead))
    readers = [reader(worker.info.dataset) for worker in workers]

    def batches() -> Iterator[Any]:
        for worker, read in cycle(zip(workers, readers)):
            if not waiting:
                return
            waiting.extend(islice(order, 1))
            with worker.turn():
                batch = read(waiting.popleft())
            yield batch

    return batches()


def interleaved(workers: list[Worker], stream: Callable[[Any], Iterator[Any]]) -> Iterator[Any]:
    """Each worker goes through `stream(dataset)` to its end, and gives one batch a turn."""
    running: deque[tuple[Worker, Iterator[Any]]] = deque()
    for worker in workers:
        with worker.turn():
            running.append((worker, stream(worker.info.dataset)))
    while running:
        worker, batches = running.popleft()
        with worker.turn():
            found = list(islice(batches, 1))
        if found:
            running.append((worker, batches))
            yield found[0]
