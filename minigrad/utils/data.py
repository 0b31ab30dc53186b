"""Data sets, and a loader that cuts them into batches."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, islice
from typing import Any, Generic, TypeVar

import numpy as np

from ..core import Tensor, random, sampling
from ..core.creation import tensor
from ..core.dtypes import float64
from ..core.random import Generator
from ..core.record import Operand, ShapeError, adopt, as_operand
from ..core.shapes import stack
from ..ops.dialect import Array

__all__ = [
    "DataLoader",
    "Dataset",
    "IterableDataset",
    "Subset",
    "SubsetRandomSampler",
    "TensorDataset",
    "WeightedRandomSampler",
    "default_collate",
    "random_split",
]

T = TypeVar("T", covariant=True)


class Dataset(Generic[T]):
    """Subclass this, and write `__getitem__` and `__len__`."""

    def __getitem__(self, index: Any) -> T:
        raise NotImplementedError(f"{type(self).__name__} needs a __getitem__ method")


class IterableDataset(Dataset[T]):
    """A stream of examples. Subclass this, and write `__iter__`."""

    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError(f"{type(self).__name__} needs an __iter__ method")


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Example `i` is row `i` of each tensor."""

    def __init__(self, *tensors: Operand) -> None:
        self.tensors = tuple(map(as_operand, tensors))
        if len({len(x) for x in self.tensors}) != 1:
            raise ShapeError(
                f"TensorDataset needs tensors with the same number of rows, but got shapes "
                f"{[x.shape for x in self.tensors]}"
            )

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(x[index] for x in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class Subset(Dataset[Any]):
    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, list):
            return self.dataset[[self.indices[i] for i in index]]
        return self.dataset[self.indices[index]]

    def __len__(self) -> int:
        return len(self.indices)


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset]:
    """Split at random into parts of the given lengths, or of the given fractions."""
    total, counts = len(dataset), [int(length) for length in lengths]
    if math.isclose(sum(lengths), 1):
        counts = [math.floor(total * fraction) for fraction in lengths]
        for turn in range(total - sum(counts)):
            counts[turn % len(counts)] += 1
    if sum(counts) != total or min(lengths) < 0:
        raise ValueError(
            f"cannot split {total} examples into {list(lengths)}: give lengths that add up to "
            f"{total}, or fractions that add up to 1"
        )
    order = random.randperm(total, generator=generator).tolist()
    return [Subset(dataset, order[end - n : end]) for n, end in zip(counts, accumulate(counts))]


class SubsetRandomSampler:
    """The given indices, in a new order each time."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        for place in random.randperm(len(self), generator=self.generator).tolist():
            yield self.indices[place]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler:
    """`num_samples` indices, each as likely as its weight."""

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
        yield from random.multinomial(
            self.weights, self.num_samples, self.replacement, generator=self.generator
        ).tolist()

    def __len__(self) -> int:
        return self.num_samples


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack examples into tensors, keeping the tuples and dicts that they come in."""
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Tensor | np.ndarray):
        return stack(batch)
    if isinstance(first, int | float | np.generic):
        return tensor(np.array(batch))
    if isinstance(first, Mapping):
        return {key: default_collate([example[key] for example in batch]) for key in first}
    if isinstance(first, Sequence):
        if len(lengths := {len(example) for example in batch}) > 1:
            raise ShapeError(
                f"the examples of a batch have different lengths, {sorted(lengths)}. Pad them, "
                f"or give the DataLoader a collate_fn."
            )
        columns = [default_collate(column) for column in zip(*batch)]
        return type(first)(*columns) if hasattr(first, "_fields") else columns
    raise TypeError(
        f"cannot make a batch of {type(first).__name__} values. Have the data set return tensors, "
        f"arrays or numbers, or give the DataLoader a collate_fn."
    )


class DataLoader(Generic[T]):
    """Each loop over this goes through the data set once, a batch at a time.

    Batches are made in this process, whatever `num_workers` says.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        *,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        drop_last: bool = False,
        generator: Generator | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        persistent_workers: bool = False,
        prefetch_factor: int | None = None,
    ) -> None:
        if not isinstance(batch_size, int | np.integer) or batch_size < 1:
            raise ValueError(f"batch_size is a whole number, 1 or more, not {batch_size!r}")
        if shuffle and sampler is not None:
            raise ValueError("a sampler sets the order itself, so leave out shuffle=True")
        if isinstance(dataset, IterableDataset) and (shuffle or sampler is not None):
            raise ValueError(
                "an IterableDataset sets its own order: it takes no shuffle or sampler"
            )
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self.shuffle, self.generator = bool(shuffle), generator
        self.collate_fn = collate_fn or default_collate
        self._sampler, self._shuffler = sampler, Generator()

    @property
    def sampler(self) -> Any:
        """The indices that one pass uses, before any shuffling."""
        return range(len(self.dataset)) if self._sampler is None else self._sampler

    def __len__(self) -> int:
        whole, rest = divmod(len(self.sampler), self.batch_size)
        return whole + (rest > 0 and not self.drop_last)

    def __iter__(self) -> Iterator[Any]:
        # PyTorch draws a seed for its workers here. Doing so too keeps later numbers the same.
        _draw_seed(self.generator)
        if isinstance(self.dataset, IterableDataset):
            return self._collated(self.dataset)
        return self._batches()

    def _order(self) -> Array:
        if not self.shuffle:
            return np.arange(len(self.dataset)) if self._sampler is None else list(self._sampler)
        generator = self.generator or self._shuffler.manual_seed(_draw_seed(None))
        return random.draw(sampling.permutation, generator, len(self.dataset))

    def _batches(self) -> Iterator[Any]:
        order, source = self._order(), self.dataset
        if self.drop_last:
            order = order[: len(order) - len(order) % self.batch_size]
        while _reads_like(source, Subset):
            source = source.dataset
        if self.collate_fn is default_collate and _reads_like(source, TensorDataset):
            yield from self._rows(source.tensors, _rows_behind(self.dataset, order))
        else:
            indices = order if isinstance(order, list) else order.tolist()
            yield from self._collated(self.dataset[index] for index in indices)
        if self.shuffle and self.generator is not None:
            self._order()  # As PyTorch does at the end of a pass, so the next one is the same too.

    def _rows(self, tensors: Sequence[Tensor], order: Array) -> Iterator[list[Tensor]]:
        """The quick way: a batch is one lookup in each array."""
        size = self.batch_size
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            yield [
                adopt(x._array.take(rows, 0))
                if x._array.flags.c_contiguous and not x._requires_grad
                else x[rows]
                for x in tensors
            ]

    def _collated(self, examples: Iterable[Any]) -> Iterator[Any]:
        stream = iter(examples)
        while batch := list(islice(stream, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield self.collate_fn(batch)


def _draw_seed(generator: Generator | None) -> int:
    return int(random.draw(sampling.integers, generator, (), 0, 2**63))


def _reads_like(dataset: Any, kind: type[Dataset[Any]]) -> bool:
    """False for a subclass with a `__getitem__` of its own, which must be called."""
    return getattr(type(dataset), "__getitem__", None) is kind.__getitem__


def _rows_behind(dataset: Any, order: Any) -> Array:
    rows = np.asarray(order, np.int64)
    while _reads_like(dataset, Subset):
        rows, dataset = np.asarray(dataset.indices, np.int64)[rows], dataset.dataset
    return rows
