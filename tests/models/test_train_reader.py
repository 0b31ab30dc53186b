"""The generated handwriting that the shipped reader learns from, and decoding what it answers."""

import sys
from itertools import groupby, product
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from minigrad_models import train_reader
from minigrad_models.images import as_bytes
from minigrad_models.penmanship import generate
from minigrad_models.reading.decoding import decode
from minigrad_models.reading.model import shipped_reader
from minigrad_models.reading.networks import ALPHABET, BLANK, run
from minigrad_models.reading.tapes import Strip, pack
from minigrad_models.saved import load_model
from minigrad_models.ship import ship
from minigrad_models.strokes import DIGIT_STYLES, OTHER_STYLES, SIGN_STYLES
from minigrad_models.synthetic import glyphs
from minigrad_models.synthetic.scenes import scene
from minigrad_models.synthetic.strips import strip
from minigrad_models.synthetic.unipen import characters_in

import minigrad
from minigrad.ops.backend import numpy_only


def unipen_text(styles):
    """Each character's plainest style, with a stroke in the air after each stroke."""
    lines, count = [], 0
    for character, (style, *_) in styles.items():
        strokes = style.split("/")
        lines.append(f'.SEGMENT CHARACTER {count}-{count + 2 * len(strokes) - 1} ? "{character}"')
        for stroke in strokes:
            points = [f"{point[0]} {9 - int(point[1])}" for point in stroke.split()]
            lines += [".PEN_DOWN", *points, ".PEN_UP", "99 99"]
        count += 2 * len(strokes)
    return "\n".join(lines)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    (folder / "data" / "1a").mkdir(parents=True)
    (folder / "data/1a/all.dat").write_text(unipen_text(DIGIT_STYLES | OTHER_STYLES | SIGN_STYLES))
    images, labels = generate(20, seed=0)
    images = as_bytes(images)
    np.savez(
        folder / "mnist.npz", x_train=images, y_train=labels, x_test=images[:, ::-1], y_test=labels
    )
    return folder


@pytest.fixture(autouse=True)
def few_glyphs(monkeypatch):
    monkeypatch.setattr(glyphs, "VARIANTS", 4)


@pytest.fixture
def sources(folder):
    return glyphs.collect(*generate(10, seed=0), folder, folder / "data/1a/all.dat")


def test_unipen_strokes_are_upright_and_only_those_on_the_paper(folder):
    strokes = dict(characters_in(folder / "data/1a/all.dat", folder))["7"]
    assert [(stroke + (0, 9)).tolist() for stroke in strokes] == [
        [[1, 0], [8, 0]],
        [[8, 0], [3, 9]],
    ]


def test_the_shipped_networks_agree_with_the_labels_of_generated_examples(sources):
    random, reader = Random(-1), shipped_reader()
    strips = [strip(sources, random) for _ in range(60)]
    read = map(decode, reader.probabilities([each.ink for each in strips]))
    texts = ["".join(ALPHABET[it.probabilities.argmax()] for it in each) for each in read]
    assert np.mean([text == each.text for text, each in zip(texts, strips)]) > 0.65

    images, targets = map(np.stack, zip(*(scene(sources, random) for _ in range(100))))
    maps, is_middle = run(reader.detector, images), targets[:, 0] == 1
    assert (
        np.mean(maps[:, 0][is_middle] > 0)
        > 0.7
        > 0.01
        > np.mean(maps[:, 0][targets[:, 0] == 0] > 0)
    )
    assert np.median(abs(maps - targets)[:, 1:].max(axis=1)[is_middle]) < 0.25


def test_the_command_writes_a_model_that_can_be_shipped(folder, tmp_path, monkeypatch):
    plans = {name: plan._replace(steps=1) for name, plan in train_reader.PLANS.items()}
    for name, value in {"PLANS": plans, "SCENES": 2, "STRIPS": 2, "TAPES": 1}.items():
        monkeypatch.setattr(train_reader, name, value)
    paths = folder / "mnist.npz", folder, folder / "data/1a/all.dat", tmp_path / "run"
    monkeypatch.setattr(sys, "argv", ["train_reader", *map(str, paths)])
    with minigrad.compiler.set_stance("force_eager"):
        train_reader.main()
    ship(tmp_path / "run", tmp_path / "shipped")
    trained, shipped = (load_model(tmp_path / name).state_dict() for name in ("run", "shipped"))
    for name, values in trained.items():
        np.testing.assert_allclose(shipped[name], values, rtol=1e-3, atol=1e-7, strict=True)


@given(
    st.lists(st.tuples(st.integers(2, 40), st.integers(0, 9)), min_size=1, max_size=12),
    st.integers(1, 3),
)
def test_every_strip_and_its_text_is_on_a_tape(sizes, count):
    """Also when the tapes that were asked for are too few, or too short for a strip or its text."""
    strips = [
        Strip(np.full((32, 4 * frames), number + 1, np.float32), ALPHABET[number] * characters)
        for number, (frames, characters) in enumerate(sizes)
    ]
    tapes, labels, lengths, _ = pack(strips, count, 64)
    assert len(tapes) >= count
    for number, each in enumerate(strips):
        (row,) = np.flatnonzero((tapes == number + 1).any(axis=(1, 2)))
        assert (tapes[row] == number + 1).sum() == each.ink.size
        assert (labels[row, : lengths[row]] == number).sum() == len(each.text)
    for tape, row, length in zip(tapes, labels, lengths):
        written = [int(shade) - 1 for shade, _ in groupby(tape[0]) if shade > 0]
        assert row[:length].tolist() == [it for it in written for _ in strips[it].text]


def test_reading_without_gradients_gives_the_same_scores():
    strips = np.random.default_rng(0).random((2, 32, 40), np.float32)
    for network in shipped_reader().children():
        with numpy_only():
            plain = network(minigrad.tensor(strips)).detach()
        np.testing.assert_allclose(run(network, strips), plain, atol=1e-3)


def test_a_characters_probabilities_are_those_of_all_paths_that_spell_it():
    frames = np.zeros((4, BLANK + 1))
    frames[:, [3, 8, BLANK]] = [[0.1, 0.1, 0.8], [0.6, 0.3, 0.1], [0.5, 0.1, 0.4], [0.1, 0.3, 0.6]]
    expected = np.zeros(BLANK)
    for path in product([3, 8, BLANK], repeat=4):
        if len(text := [label for label, _ in groupby(path) if label != BLANK]) == 1:
            expected[text] += frames[range(4), path].prod()
    ((frame, probabilities),) = decode(frames)
    assert frame == 1
    np.testing.assert_allclose(probabilities, expected)


@pytest.mark.parametrize(("path", "text"), [("7?_0", "70"), ("7_?_0", "7?0"), ("_?_", "?")])
def test_other_writing_needs_room_of_its_own_or_it_is_doubt_of_a_digit(path, text):
    frames = np.full((len(path), BLANK + 1), 0.01 / BLANK)
    frames[range(len(path)), [(ALPHABET + "_").index(it) for it in path]] = 0.99
    read = [each.probabilities for each in decode(frames)]
    assert "".join(ALPHABET[it.argmax()] for it in read) == text
    assert ("?" in text) or min(it.max() for it in read) < 0.5
