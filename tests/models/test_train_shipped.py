import sys

import numpy as np
import pytest
from minigrad_models import train_shipped
from minigrad_models.calibration import calibrate
from minigrad_models.classifier import CLASSES
from minigrad_models.images import as_bytes
from minigrad_models.penmanship import generate
from minigrad_models.recipes import RECIPES
from minigrad_models.saved import load_model

import minigrad

IMAGES, LABELS = generate(40, seed=3)


def test_generated_examples_are_of_every_class_and_decided_by_the_seed():
    one, again = (train_shipped.with_generated(IMAGES, LABELS, 1, 150, seed=0) for _ in range(2))
    np.testing.assert_array_equal(one[0], again[0])
    assert set(one[1][40:]) == set(range(CLASSES))
    assert np.mean(load_model().chances(one[0]).argmax(1) == one[1]) > 0.9


def test_the_command_trains_without_looking_at_the_test_part(tmp_path, monkeypatch):
    weights = []
    for name, test in [("one", IMAGES[:5, ::-1]), ("other", IMAGES[5:10, ::-1])]:
        file = tmp_path / f"{name}.npz"
        np.savez(file, x_train=as_bytes(IMAGES), y_train=LABELS, x_test=test, y_test=LABELS[:5])
        options = [str(file), str(tmp_path / name), "--generated", "8", "--epochs", "1"]
        monkeypatch.setattr(sys, "argv", ["train_shipped", *options])
        with minigrad.compiler.set_stance("force_eager"):
            train_shipped.main()
        weights.append((tmp_path / name / "model.safetensors").read_bytes())
    assert weights[0] == weights[1]
    assert load_model(tmp_path / "one")(minigrad.tensor(IMAGES)).shape == (40, 10)


@pytest.mark.parametrize("before", [1, 9])
@pytest.mark.parametrize("right", [0.6, 0.95])
def test_calibration_brings_confidence_to_accuracy(right, before):
    minigrad.manual_seed(0)
    model = RECIPES["digits"].build((8, 8), (32,)).eval()
    model.temperature = before
    images = 30 * np.random.default_rng(0).normal(size=(400, 8, 8)).astype(np.float32)
    answers = model.probabilities(images).argmax(1)
    labels = np.where(np.arange(400) < 400 * right, answers, (answers + 1) % 10)
    calibrate(model, model(minigrad.tensor(images)).detach(), labels)
    assert model.probabilities(images).max(1).mean() == pytest.approx(right, abs=0.02)
    np.testing.assert_array_equal(model.probabilities(images).argmax(1), answers)
