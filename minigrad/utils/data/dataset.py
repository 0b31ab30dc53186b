"""Data sets, whose examples are found by index or come as a stream."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from ...api import Operand, ShapeError, Tensor, adopt, as_operand
from ...api.generator import Generator
from ...api.random_tensors import randperm
from ...core.extension import array_of
from ...ops.primitives import Array

T = TypeVar("T", covariant=True)
BatchReader: TypeAlias = Callable[[Array], Any]  # From row numbers to a finished batch.


class Dataset(Generic[T]):
    """The base class of data sets with numbered examples: write `__getitem__` and `__len__`.

    A DataLoader asks for the examples by index, and stacks them into batches.

    >>> class Squares(minigrad.utils.data.Dataset):
    ...     def __len__(self):
    ...         return 3
    ...
    ...     def __getitem__(self, index):
    ...         return index, index**2
    >>> list(minigrad.utils.data.DataLoader(Squares(), batch_size=3))
    [[tensor([0, 1, 2]), tensor([0, 1, 4])]]
    """

    def __getitem__(self, index: Any) -> T:
        raise NotImplementedError(f"{type(self).__name__} needs a __getitem__ method")

    def __add__(self, other: Dataset[Any]) -> ConcatDataset:
        return ConcatDataset([self, other])


def batch_reader(dataset: Any) -> BatchReader | None:
    """A function that reads a whole batch at once, if the data set offers one, or else None.

    It gives what `default_collate` would make of the examples. A class offers one through
    `_batch_reader`. That does not count for a subclass with its own `__getitem__`, which must be
    called for each example.
    """
    owner = next((kind for kind in type(dataset).__mro__ if "__getitem__" in vars(kind)), object)
    return dataset._batch_reader() if "_batch_reader" in vars(owner) else None


class IterableDataset(Dataset[T]):
    """The base class of data sets that are a stream of examples: write `__iter__`."""

    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError(f"{type(self).__name__} needs an __iter__ method")


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """A data set of `tensors` or arrays of one length. Example `i` is a tuple of row `i` of each.

    >>> x, labels = minigrad.eye(3), minigrad.tensor([7, 8, 9])
    >>> minigrad.utils.data.TensorDataset(x, labels)[1]
    (tensor([0., 1., 0.]), tensor(8))
    """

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

    def _batch_reader(self) -> BatchReader:
        return lambda rows: [_take_rows(x, rows) for x in self.tensors]


def _take_rows(x: Tensor, rows: Array) -> Tensor:
    """`x[rows]`, by NumPy's quicker `take` where no gradient is needed."""
    if x.is_contiguous() and not x.requires_grad:
        return adopt(array_of(x).take(rows, 0))
    return x[rows]


class Subset(Dataset[Any]):
    """A data set of those examples of `dataset` that are at `indices`. Nothing is copied."""

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, list):
            return self.dataset[[self.indices[i] for i in index]]
        return self.dataset[self.indices[index]]

    def __len__(self) -> int:
        return len(self.indices)

    def _batch_reader(self) -> BatchReader | None:
        if (read := batch_reader(self.dataset)) is None:
            return None
        indices = np.asarray(self.indices, np.int64)
        return lambda rows: read(indices[rows])


class ConcatDataset(Dataset[Any]):
    """Several `datasets` with a length, joined end to end. `first + second` makes one too."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        if not self.datasets or any(isinstance(x, IterableDataset) for x in self.datasets):
            raise ValueError("ConcatDataset needs data sets with a length: chain streams instead")
        self.cumulative_sizes = list(accumulate(map(len, self.datasets)))

    def __getitem__(self, index: int) -> Any:
        position = range(len(self))[index]  # This checks the bounds, and resolves a negative index.
        number = bisect_right(self.cumulative_sizes, position)
        start = self.cumulative_sizes[number - 1] if number else 0
        return self.datasets[number][position - start]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[Any]):
    """A stream of the examples of several `datasets`, which are IterableDatasets, in turn."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)

    def __iter__(self) -> Iterator[Any]:
        return chain(*self.datasets)

    def __len__(self) -> int:
        return sum(map(len, self.datasets))


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset]:
    """Split `dataset` at random into Subsets that do not overlap, as for training and validation.

    `lengths` holds their sizes, or fractions that add up to 1. Examples that are left over from
    rounding go to the first Subsets, one each. A seeded `generator` gives the same split each time.

    >>> train, validation = minigrad.utils.data.random_split(range(100), [0.8, 0.2])
    >>> len(train), len(validation)
    (80, 20)
    """
    total, counts = len(dataset), [int(length) for length in lengths]
    if math.isclose(sum(lengths), 1):
        counts = [math.floor(total * fraction) for fraction in lengths]
        for i in range(total - sum(counts)):
            counts[i % len(counts)] += 1
    if sum(counts) != total or min(lengths) < 0:
        raise ValueError(
            f"cannot split {total} examples into {list(lengths)}: give lengths that add up to "
            f"{total}, or fractions that add up to 1"
        )
    order = randperm(total, generator=generator).tolist()
    return [Subset(dataset, order[end - n : end]) for n, end in zip(counts, accumulate(counts))]
