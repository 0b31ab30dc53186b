"""Data sets, and a loader that cuts them into batches."""

# This file is a list of public names, which `name as name` makes public to type checkers.
# ruff: noqa: I001

import typing as _typing

from .dataloader import (
    DataLoader as DataLoader,
    default_collate as default_collate,
    default_convert as default_convert,
)
from .dataset import (
    ChainDataset as ChainDataset,
    ConcatDataset as ConcatDataset,
    Dataset as Dataset,
    IterableDataset as IterableDataset,
    Subset as Subset,
    TensorDataset as TensorDataset,
    random_split as random_split,
)
from .sampler import (
    BatchSampler as BatchSampler,
    RandomSampler as RandomSampler,
    Sampler as Sampler,
    SequentialSampler as SequentialSampler,
    SubsetRandomSampler as SubsetRandomSampler,
    WeightedRandomSampler as WeightedRandomSampler,
)
from .workers import get_worker_info as get_worker_info

if _typing.TYPE_CHECKING:  # `minigrad.compat` adds these.
    DistributedSampler: _typing.Any
    distributed: _typing.Any
