import random
import sys
from collections import namedtuple

import numpy as np
import pytest
from twins import assert_same, assert_twins

import minigrad
from minigrad.utils.data import (
    DataLoader,
    IterableDataset,
    RandomSampler,
    Subset,
    TensorDataset,
    random_split,
)

Point = namedtuple("Point", "x y")


def table(lib, rows=23):
    return lib.utils.data.TensorDataset(lib.rand(2, rows).T, lib.arange(rows))


def own(lib, rows=23):
    class Own(lib.utils.data.Dataset):
        def __len__(self):
            return rows

        def __getitem__(self, i):
            extras = {"name": f"row {i}", "at": Point(i / 2, np.float32(i)), "odd": i % 2 == 1}
            return lib.rand(2), np.full(3, i, np.uint8), i, extras

    return Own()


def part(lib):
    first, _ = lib.utils.data.random_split(table(lib, 41), [0.7, 0.3])
    return lib.utils.data.random_split(first, [23, 6])[0]


@pytest.mark.parametrize("dataset", [table, own, part])
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("seeded", [False, True])
def test_batches_match_pytorch(dataset, shuffle, drop_last, seeded):
    def program(lib):
        generator = lib.Generator().manual_seed(3) if seeded else None
        loader = lib.utils.data.DataLoader(
            dataset(lib), 5, shuffle, drop_last=drop_last, generator=generator
        )
        return len(iter(loader)), next(iter(loader)), list(loader), list(loader), lib.rand(1)

    assert_twins(program, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("SubsetRandomSampler", ([3, 1, 4, 15, 9],)),
        ("WeightedRandomSampler", ([1, 0, 5, 2], 9)),
        ("SequentialSampler", (range(5),)),
        ("RandomSampler", (range(5), False, 13)),
        ("RandomSampler", (range(5), True, 70)),
    ],
)
def test_samplers_match_pytorch(name, args):
    def program(lib):
        data = lib.utils.data
        loader = data.DataLoader(table(lib), 2, sampler=getattr(data, name)(*args))
        return len(loader), len(loader.sampler), list(loader), list(loader)

    assert_twins(program)


def test_other_ways_to_batch_match_pytorch():
    def program(lib):
        data = lib.utils.data
        batches = data.BatchSampler(data.RandomSampler(range(23)), 4, drop_last=True)
        loaders = [
            data.DataLoader(table(lib), batch_sampler=batches),
            data.DataLoader(table(lib), None, sampler=batches, timeout=0),
            data.DataLoader(own(lib, 3), batch_size=None),
            data.DataLoader(table(lib, 3) + table(lib, 0) + table(lib, 4), 2, True),
        ]
        return [(len(loader), list(loader)) for loader in loaders], loaders[-1].dataset[-1]

    assert_twins(program)


def test_an_endless_sampler_starts_at_once():
    assert next(iter(RandomSampler(range(1), True, 10**12))) == 0


def test_each_pass_holds_every_row_once_in_a_new_order():
    minigrad.manual_seed(0)
    loader = DataLoader(TensorDataset(np.arange(50), -np.arange(50)), 8, shuffle=True)
    passes = [[minigrad.cat(column).tolist() for column in zip(*loader)] for _ in range(2)]
    assert passes[0] != passes[1]
    for rows, partners in passes:
        assert sorted(rows) == list(range(50)) and partners == [-row for row in rows]


def test_a_batch_is_one_lookup(monkeypatch):
    monkeypatch.setattr(TensorDataset, "__getitem__", None)
    (batch,) = DataLoader(Subset(TensorDataset(np.arange(9)), [8, 0, 3]), 3)
    assert batch[0].tolist() == [8, 0, 3]


def test_a_subclass_keeps_its_own_lookup():
    class Doubled(TensorDataset):
        def __getitem__(self, index):
            return (super().__getitem__(index)[0] * 2,)

    (batch,) = DataLoader(Subset(Doubled(np.arange(3)), [1, 2]), 2)
    assert batch[0].tolist() == [2, 4]


def test_changing_a_batch_leaves_the_data_alone():
    dataset = TensorDataset(minigrad.ones(4))
    for (batch,) in DataLoader(dataset, 2):
        batch.zero_()
    assert dataset.tensors[0].tolist() == [1] * 4


def test_gradients_reach_the_data():
    x = minigrad.ones(5, requires_grad=True)
    for (batch,) in DataLoader(TensorDataset(x), 2, shuffle=True):
        (batch * 3).sum().backward()
    assert x.grad.tolist() == [3] * 5


def test_lists_streams_and_collate_functions():
    class Counting(IterableDataset):
        def __iter__(self):
            return iter(range(5))

    assert [batch.tolist() for batch in DataLoader(Counting(), 2)] == [[0, 1], [2, 3], [4]]
    assert list(DataLoader(["a", "b", "c"], 2, collate_fn="".join)) == ["ab", "c"]
    assert_same(list(DataLoader(minigrad.eye(2), 2)), [minigrad.eye(2)])
    assert list(DataLoader(TensorDataset(np.zeros((0, 2))), 2, shuffle=True)) == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TensorDataset(np.ones((3, 2)), np.ones(4)), r"\(3, 2\), \(4,\)"),
        (lambda: random_split(range(10), [7, 2]), "add up to 10"),
        (lambda: random_split(range(10), [1.5, -0.5]), "add up to 10"),
        (lambda: DataLoader([1], batch_size=0), "batch_size"),
        (lambda: DataLoader([1], shuffle=True, sampler=[0]), "sampler"),
        (lambda: list(DataLoader([[1], [1, 2]], 2)), "different lengths"),
        (lambda: list(DataLoader([np.ones(1), np.ones(2)], 2)), r"\(1,\), \(2,\)"),
        (lambda: list(DataLoader([None], 2)), "NoneType.*collate_fn"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


class Noisy:
    """Each example holds random numbers of all three kinds, and says who made it."""

    offset = 0

    def __init__(self, lib):
        self.lib = lib

    def __len__(self):
        return 11

    def __getitem__(self, i):
        info = self.lib.utils.data.get_worker_info()
        drawn = self.lib.rand(2), random.random(), np.random.rand()
        return i + self.offset, info.id, info.num_workers, *drawn


needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="PyTorch has to fork its workers")


@needs_fork
@pytest.mark.parametrize("persistent", [False, True])
def test_workers_give_pytorchs_batches(persistent):
    def program(lib):
        def start(number):
            lib.utils.data.get_worker_info().dataset.offset += 100 * (number + 1)

        random.seed(0), np.random.seed(0)
        settings = {"num_workers": 2, "worker_init_fn": start, "persistent_workers": persistent}
        loader = lib.utils.data.DataLoader(Noisy(lib), 2, shuffle=True, **settings)
        passes = [[(batch, lib.rand(1)) for batch in loader] for _ in range(2)]
        return passes, random.random(), np.random.rand(), lib.utils.data.get_worker_info()

    assert_twins(program)


@needs_fork
@pytest.mark.parametrize("shared_out", [False, True])
def test_each_worker_goes_through_a_stream(shared_out):
    def program(lib):
        class Counting(lib.utils.data.IterableDataset):
            def __iter__(self):
                number = lib.utils.data.get_worker_info().id
                return iter([range(3), range(3, 12)][number] if shared_out else range(5))

        return list(lib.utils.data.DataLoader(Counting(), 2, num_workers=2))

    assert_twins(program)
