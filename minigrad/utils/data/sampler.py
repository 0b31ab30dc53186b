"""Samplers: the order in which a loader visits a data set."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import islice
from typing import Any, Generic

import numpy as np

from ...api import sampling, stream
from ...api.creation import tensor
from ...api.generator import Generator
from ...api.random_tensors import randint, randperm
from ...core.dtypes import float64
from .dataset import T


class Sampler(Generic[T]):
    """The base class of samplers, which give a DataLoader the order of its examples.

    A subclass writes `__iter__`, which yields indices, and `__len__`. `data_source` is ignored.
    """

    def __init__(self, data_source: Sized | None = None) -> None:
        pass

    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError(f"{type(self).__name__} needs an __iter__ method")


class SequentialSampler(Sampler[int]):
    """The indices of `data_source`, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """`num_samples` random indices of `data_source`, or by default as many as it has.

    Each pass draws new ones. Without `replacement`, no index comes again before all have come.

    A `generator` replaces the default source of random numbers.
    """

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        if num_samples is not None and not (num_samples > 0 and len(data_source)):
            raise ValueError(f"cannot draw {num_samples} of {len(data_source)} examples")
        self.data_source, self.replacement = data_source, replacement
        self._num_samples, self.generator = num_samples, generator

    def __iter__(self) -> Iterator[int]:
        size, generator = len(self.data_source), self.generator
        generator = generator or Generator().manual_seed(draw_seed(None))
        if self.replacement or not size:
            for done in range(0, len(self), 32):  # A few at a time: there may be billions.
                count = min(32, len(self) - done)
                yield from randint(size, (count,), generator=generator).tolist()
            return
        full, rest = divmod(len(self), size)
        for _ in range(full):
            yield from randperm(size, generator=generator).tolist()
        if rest or self.generator:  # PyTorch draws this order even where it needs none of it.
            yield from randperm(size, generator=generator)[:rest].tolist()

    def __len__(self) -> int:
        return self._num_samples or len(self.data_source)

    @property
    def num_samples(self) -> int:
        """How many indices one pass gives."""
        return len(self)


class SubsetRandomSampler(Sampler[int]):
    """The given `indices`, in a new random order on each pass.

    A `generator` replaces the default source of random numbers.
    """

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        for place in randperm(len(self), generator=self.generator).tolist():
            yield self.indices[place]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """`num_samples` random indices, where `i` has a probability in proportion to `weights[i]`.

    Give the examples of rare classes larger weights, to balance the batches. Without `replacement`,
    no index comes twice in a pass. A `generator` replaces the default source of random numbers.
    """

    def __init__(
        self,
        weights: Any,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        self.weights, self.num_samples = tensor(weights, dtype=float64), num_samples
        self.replacement, self.generator = replacement, generator

    def __iter__(self) -> Iterator[int]:
        yield from self.weights.multinomial(
            self.num_samples, self.replacement, generator=self.generator
        ).tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[Any]]):
    """The indices of `sampler`, in lists of `batch_size`. `drop_last` omits a short last list."""

    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        if not isinstance(batch_size, int | np.integer) or batch_size < 1:
            raise ValueError(f"batch_size is a whole number, 1 or more, not {batch_size!r}")
        self.sampler: Any = sampler
        self.batch_size, self.drop_last = batch_size, drop_last

    def __iter__(self) -> Iterator[list[Any]]:
        stream = iter(self.sampler)
        while batch := list(islice(stream, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch

    def __len__(self) -> int:
        full, rest = divmod(len(self.sampler), self.batch_size)
        return full + 1 if rest and not self.drop_last else full


def draw_seed(generator: Generator | None) -> int:
    """A seed for another generator, drawn from this one or from the default."""
    return int(stream.draw(sampling.integers, generator, (), 0, 2**63))
