"""What a file from `minigrad export` says of images that are no digit."""

import numpy as np
import onnxruntime
import pytest
from handwriting import inked
from minigrad_models.cli import main
from minigrad_models.penmanship import drawn, generate
from minigrad_models.pictures.framing import frame
from minigrad_models.predict.readings import SURE, read_rows
from minigrad_models.recipes import RECIPES
from minigrad_models.saved import load_model, save_model
from minigrad_models.strokes import OTHER_STYLES

import minigrad


def exported(folder, *words):
    """The file as a function of images."""
    assert main(["export", *map(str, words), str(folder / "digits.onnx")]) == 0
    session = onnxruntime.InferenceSession(folder / "digits.onnx")

    def run(images):
        (probabilities,) = session.run(None, {"images": np.float32(images)})
        np.testing.assert_allclose(probabilities.sum(1), 1, rtol=1e-5)
        return probabilities

    return run


@pytest.mark.parametrize("name", ["digits", "digits-classic", "shipped"])
def test_a_blank_image_is_no_digit(name, tmp_path):
    minigrad.manual_seed(0)
    model = load_model() if name == "shipped" else RECIPES[name].build((28, 28), (8,))
    save_model(model, tmp_path / "model.safetensors")
    noise = np.random.default_rng(0).uniform(0, 0.05, (28, 28))
    blanks = [np.zeros((28, 28)), noise, 1 - noise]
    np.testing.assert_allclose(exported(tmp_path, "--model", tmp_path)(blanks), 0.1, rtol=1e-5)


def test_letters_are_no_digit_and_digits_are_read_as_predict_reads_them(tmp_path):
    run = exported(tmp_path)
    traces = [drawn(OTHER_STYLES[letter][0], None, 1) for letter in "AKMWX"]
    letters = [frame(inked(trace, 60, 5), (28, 28)) for trace in traces]
    np.testing.assert_allclose(run(letters), 0.1, atol=0.02)

    images, _ = generate(20, seed=5)
    readings = list(read_rows(images, load_model(), "digits.csv"))
    assert run(images).argmax(1).tolist() == [reading.digit for reading in readings]
    assert (run(images).max(1) < SURE).tolist() == [reading.unsure for reading in readings]
