"""The loader, which cuts a data set into batches."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic

import numpy as np

from ...api import ShapeError, Tensor, stack
from ...api.creation import tensor
from ...api.generator import Generator
from .dataset import Dataset as Dataset
from .dataset import IterableDataset, T, batch_reader
from .sampler import BatchSampler, RandomSampler, SequentialSampler, draw_seed
from .workers import Worker, interleaved, round_robin


def default_collate(batch: Sequence[Any]) -> Any:
    """Combine a list of examples into one batch. This is a DataLoader's default `collate_fn`.

    Tensors, arrays and numbers are stacked along a new first dimension. Tuples, lists and dicts are
    collated field by field, and strings are left as they are.

    >>> minigrad.utils.data.default_collate([(minigrad.ones(2), 7), (minigrad.zeros(2), 3)])
    [tensor([[1., 1.],
            [0., 0.]]), tensor([7, 3])]
    """
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Tensor | np.ndarray):
        return stack(batch)
    if isinstance(first, int | float | np.generic):
        values = np.array(batch)
        # NumPy's default integer has 32 bits on a 32-bit machine, such as a browser.
        is_python_int = type(first) is int and values.dtype.kind == "i"
        return tensor(values.astype(np.int64, copy=False) if is_python_int else values)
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


def default_convert(data: Any) -> Any:
    """Turn the NumPy values in the example `data` into tensors, and keep its structure.

    This is what a DataLoader does with `batch_size=None`.
    """
    if isinstance(data, np.ndarray | np.generic) and data.dtype.kind in "biuf":
        return tensor(data)
    if isinstance(data, Mapping):
        return {key: default_convert(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        parts = list(map(default_convert, data))
        return type(data)(*parts) if hasattr(data, "_fields") else parts
    return data


class DataLoader(Generic[T]):
    """Cuts a data set into batches. Each loop over the loader is one epoch.

    If an example is a pair (x, label), a batch is a pair too: the stacked `x`s, and the labels as a
    tensor. `len(loader)` is the number of batches.

    Args:
        dataset: Anything with `len` and indexing, such as a TensorDataset, or an IterableDataset.
        batch_size: How many examples a batch has. With None, they come one by one.
        shuffle: Take the examples in a new random order in each epoch, as training should.
        sampler: The indices in an order of your own, in place of `shuffle`.
        batch_sampler: A list of indices for each batch, in place of the three above.
        num_workers: Gives the batches that this many of PyTorch's workers would make. But the
            workers take turns in this process, and so make nothing faster.
        collate_fn: Makes a batch of a list of examples. By default, `default_collate` stacks them.
        drop_last: Leave out a last batch that is too small.
        worker_init_fn: Called with each worker's number, before that worker's first batch.
        generator: The source of random numbers for shuffling and for the workers' seeds.
        prefetch_factor: How many batches ahead the sampler is read, for each worker.
        persistent_workers: Keep the workers, with their random states, from epoch to epoch.

    `pin_memory`, `pin_memory_device`, `timeout`, `in_order` and `multiprocessing_context` have no
    effect.

    >>> from minigrad.utils.data import DataLoader, TensorDataset
    >>> dataset = TensorDataset(minigrad.randn(100, 784), minigrad.randint(10, (100,)))
    >>> for x, labels in DataLoader(dataset, batch_size=64, shuffle=True):
    ...     print(x.shape, labels.shape)
    (64, 784) (64,)
    (36, 784) (36,)
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        batch_sampler: Any = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        if num_workers < 0:
            raise ValueError(f"num_workers cannot be negative, but is {num_workers}")
        is_stream = isinstance(dataset, IterableDataset)
        if sum([is_stream, bool(shuffle), sampler is not None, batch_sampler is not None]) > 1:
            raise ValueError(
                "only one thing can set the order: shuffle=True, a sampler, a batch_sampler, or "
                "an IterableDataset itself"
            )
        if batch_sampler is not None and (batch_size != 1 or drop_last):
            raise ValueError("a batch_sampler cuts the batches: leave out batch_size and drop_last")
        if shuffle:
            sampler = RandomSampler(dataset, generator=generator)
        elif sampler is None:  # A stream gives the examples themselves, in place of indices.
            sampler = dataset if is_stream else SequentialSampler(dataset)
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self.sampler, self.batch_sampler, self.generator = sampler, batch_sampler, generator
        self.num_workers, self.pin_memory = num_workers, pin_memory
        self.worker_init_fn, self.persistent_workers = worker_init_fn, persistent_workers
        self.prefetch_factor = prefetch_factor or 2
        self._persistent: list[Worker] = []
        default = default_convert if batch_sampler is None else default_collate
        self.collate_fn: Callable[[Any], Any] = collate_fn or default

    def __len__(self) -> int:
        return len(self.sampler if self.batch_sampler is None else self.batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        order = self.sampler if self.batch_sampler is None else self.batch_sampler
        if not self.num_workers:
            items = iter(order)
            draw_seed(self.generator)  # PyTorch draws one too, and later numbers must match.
            return _LoaderIterator(self, map(self._reader(self.dataset), items))
        workers = self._persistent or self._new_workers()
        if isinstance(self.dataset, IterableDataset):
            return _LoaderIterator(self, interleaved(workers, self._stream))
        prefetched = self.prefetch_factor * len(workers)
        return _LoaderIterator(self, round_robin(workers, self._reader, iter(order), prefetched))

    def _new_workers(self) -> list[Worker]:
        seed, count = draw_seed(self.generator), self.num_workers
        own_copy = self.worker_init_fn is not None or isinstance(self.dataset, IterableDataset)
        workers = [Worker(i, count, seed, self.dataset, own_copy) for i in range(count)]
        if self.worker_init_fn is not None:
            for worker in workers:
                with worker.turn():
                    self.worker_init_fn(worker.info.id)
        if self.persistent_workers:
            self._persistent = workers
        return workers

    def _stream(self, dataset: Any) -> Iterator[Any]:
        """The batches of one worker's copy of an IterableDataset."""
        if self.batch_size is not None:
            dataset = BatchSampler(dataset, self.batch_size, self.drop_last)
        return map(self.collate_fn, dataset)

    def _reader(self, dataset: Any) -> Callable[[Any], Any]:
        """The function that makes a batch of `dataset` from one item of the sampler."""
        collate = self.collate_fn
        if isinstance(dataset, IterableDataset):
            return collate
        if self.batch_sampler is None:
            return lambda index: collate(dataset[index])
        if hasattr(dataset, "__getitems__"):
            return lambda indices: collate(dataset.__getitems__(indices))
        if collate is default_collate and (read := batch_reader(dataset)):
            return lambda indices: read(np.asarray(indices, np.int64))
        return lambda indices: collate([dataset[index] for index in indices])


class _LoaderIterator(Iterator[Any]):
    """One pass over a loader. It has the loader's length, which a progress bar asks for."""

    def __init__(self, loader: DataLoader[Any], batches: Iterator[Any]) -> None:
        self._loader, self._batches = loader, batches

    def __next__(self) -> Any:
        return next(self._batches)

    def __len__(self) -> int:
        return len(self._loader)
