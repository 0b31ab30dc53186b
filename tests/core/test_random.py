import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from twins import assert_same, assert_twins

import minigrad
from minigrad.core.extension import mode

DRAWS = {
    "rand": lambda lib: [lib.rand(2, 3), lib.rand(()), lib.rand(0), lib.rand(size=(2,))],
    "rand float64": lambda lib: lib.rand(5, dtype=lib.float64),
    "rand float16": lambda lib: lib.rand(9000, dtype=lib.float16),
    "randn": lambda lib: [lib.randn(n) for n in (3, 0, 15, 16, 1, 17, 100, ())],
    "randn float64": lambda lib: [lib.randn(n, 3, dtype=lib.float64) for n in (1, 7, 16)],
    "like": lambda lib: [f(lib.ones(3).double()) for f in (lib.rand_like, lib.randn_like)],
    "randint": lambda lib: [lib.randint(10, (2, 3)), lib.randint(-5, 5, size=(4,))],
    "randint keywords": lambda lib: lib.randint(high=7, size=(), dtype=lib.float32),
    "randint wide": lambda lib: [lib.randint(-3, high, (4,)) for high in (2**28 - 4, 2**28, 2**62)],
    "randint_like": lambda lib: [lib.randint_like(lib.ones(4), *b) for b in [(9,), (3, 9)]],
    "randperm": lambda lib: [lib.randperm(n) for n in (*range(12), 60_000)],
    "normal": lambda lib: [lib.normal(2, 3, (20,)), lib.normal(lib.ones(2, 1), lib.rand(3))],
    "bernoulli": lambda lib: lib.bernoulli(lib.rand(30)),
    "multinomial": lambda lib: [lib.multinomial(lib.rand(9), n) for n in (1, 4, 9)],
    "multinomial rows": lambda lib: [lib.rand(5, 9).multinomial(n, True) for n in (1, 20)],
    "uniform_": lambda lib: lib.empty(3, 7).uniform_(-2, 5),
    "normal_": lambda lib: lib.empty(3, 7).normal_(1, 2),
    "exponential_": lambda lib: lib.empty(5).exponential_(2),
    "bernoulli_": lambda lib: [lib.empty(30).bernoulli_(p) for p in (0, 0.3, 1, lib.rand(30))],
    "random_": lambda lib: [lib.empty(5).random_(4), lib.empty(5).long().random_(2, 9)],
    "generator": lambda lib: lib.rand(3, generator=lib.Generator()),
    "wide seeds": lambda lib: [lib.rand(2, generator=lib.manual_seed(s)) for s in (-1, 2**40 + 3)],
}


@pytest.mark.parametrize("name", DRAWS)
def test_a_seed_gives_pytorchs_numbers(name):
    assert_twins(lambda lib: (DRAWS[name](lib), lib.rand(2)), atol=2e-6)


def test_a_seed_gives_known_numbers():
    """What PyTorch gives, so that this is checked where it is not installed."""
    minigrad.manual_seed(5)
    assert minigrad.rand(3).tolist() == pytest.approx([0.8303, 0.1261, 0.9075], abs=1e-4)
    minigrad.manual_seed(5)
    assert minigrad.randperm(5).tolist() == [1, 3, 0, 4, 2]


@given(st.integers(0, 200), st.integers(0, 2**32 - 1))
def test_randperm_is_the_fisher_yates_shuffle(n, seed):
    order = list(range(n))
    for i, word in enumerate(np.random.RandomState(seed).randint(2**32, size=n, dtype="u4")):
        j = i + int(word) % (n - i)
        order[i], order[j] = order[j], order[i]
    assert minigrad.randperm(n, generator=minigrad.Generator().manual_seed(seed)).tolist() == order


def test_state_and_copies_resume_the_stream():
    generator = minigrad.Generator().manual_seed(4)
    minigrad.randn(1, generator=generator)  # This leaves half of a pair over.
    twins = [
        copy.deepcopy(generator),
        pickle.loads(pickle.dumps(generator)),
        minigrad.Generator().set_state(generator.get_state()),
    ]
    expected = minigrad.randn(5, generator=generator)
    for twin in twins:
        assert_same(minigrad.randn(5, generator=twin), expected)
        assert twin.initial_seed() == 4


def test_manual_seed_reseeds_the_default_generator_in_place():
    assert minigrad.manual_seed(1) is minigrad.default_generator
    state, first = minigrad.get_rng_state(), minigrad.rand(3)
    minigrad.set_rng_state(state)
    assert_same(minigrad.rand(3), first)
    assert minigrad.seed() == minigrad.initial_seed() != 1


def test_seeding_is_refused_while_tracing(monkeypatch):
    state = minigrad.get_rng_state()
    monkeypatch.setattr(mode, "trace", object())
    for call in lambda: minigrad.manual_seed(0), lambda: minigrad.set_rng_state(state):
        with pytest.raises(RuntimeError, match="inside a compiled function"):
            call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: minigrad.rand(2, dtype=minigrad.int64), "randint"),
        (lambda: minigrad.randn(-1), "negative"),
        (lambda: minigrad.rand(2, generator=np.random.default_rng()), "minigrad.Generator"),
        (lambda: minigrad.randint(0, 5), "a bound and a shape"),
        (lambda: minigrad.randint(5, 5, (1,)), "low below high"),
        (lambda: minigrad.randint(300, (1,), dtype=minigrad.uint8), "cannot hold"),
        (lambda: minigrad.normal(0, -1, (2,)), "cannot be -1"),
        (lambda: minigrad.bernoulli(minigrad.tensor([1.5])), "not 1.5"),
        (lambda: minigrad.multinomial(minigrad.tensor([1, -0.5]), 1), "cannot be -0.5"),
        (lambda: minigrad.multinomial(minigrad.tensor([1, minigrad.nan]), 1), "cannot be nan"),
        (lambda: minigrad.multinomial(minigrad.tensor([1.0, 0]), 2), "needs 2 .* has 1"),
        (lambda: minigrad.set_rng_state(minigrad.zeros(5056).byte()), "get_state"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize("name", ["rand", "randn"])
def test_numbers_are_drawn_into_out(name):
    def program(lib):
        out = lib.zeros(2, 3, dtype=lib.float64)
        return getattr(lib, name)(2, 3, out=out) is out, out

    assert_twins(program)


@pytest.mark.parametrize("seed", range(5))
def test_a_single_number_is_the_one_that_an_array_would_get(seed):
    def drawn(shape):
        minigrad.manual_seed(seed)
        bounds = [(0, 2), (-7, 1000), (0, 2**28 - 1), (5, 2**40)]
        return [
            x.item() for b in bounds for x in (minigrad.rand(shape), minigrad.randint(*b, shape))
        ]

    assert drawn(()) == drawn((1,))
