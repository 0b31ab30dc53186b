import shutil
import subprocess
import sys
from pathlib import Path

import minigrad_models
import numpy as np
import pytest
from minigrad_models.datasets import load_small_digits
from minigrad_models.recipes import RECIPES
from minigrad_models.saved import load_model
from PIL import Image
from training_runs import complaint, files, metrics, train, weights, write_digits

import minigrad

QUICK = ["--eager", "--epochs", 2, "--widths", 32]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    assert train(*QUICK, "--seed", 3, "--out", folder) == 0
    return folder


def test_a_run_shows_and_writes_its_results(capsys, real_curves):
    assert train("--epochs", 4) == 0
    folder, shown = Path("runs/digits"), capsys.readouterr()
    result, digits = metrics(folder), load_small_digits(0)
    read = load_model(folder).probabilities(digits.test_images).argmax(1)
    assert result["test_accuracy"] == np.mean(read == digits.test_labels) > 0.85
    assert result["train_accuracy"] == result["history"][-1]["train_accuracy"]
    assert f"test accuracy {result['test_accuracy']:.2%}" in shown.out
    images, labels, _ = RECIPES["digits"].source(None, 0).in_three(0).validation
    probabilities = load_model(folder).probabilities(images)
    accuracy = np.mean(probabilities.argmax(1) == labels)
    assert probabilities.max(1).mean() == pytest.approx(accuracy, abs=0.02)
    counts = [line.split() for line in shown.out.splitlines()[1:5]]
    validated = np.bincount(digits.train_labels) // 10
    assert counts[1] == ["training", *map(str, np.bincount(digits.train_labels) - validated)]
    assert counts[3] == ["validation", *map(str, validated)]
    assert counts[2] == ["test", *map(str, np.bincount(digits.test_labels))]
    assert "epoch 4/4 100%" in shown.err
    with Image.open(folder / "curves.png") as picture:
        assert (213, 94, 0, 255) in {colour for _, colour in picture.getcolors(10**6)}


def test_the_seed_decides_the_result(trained):
    for seed in (3, 4):
        train(*QUICK, "--seed", seed, "--out", seed)
    assert weights(Path("3")) == weights(trained) != weights(Path("4"))


def test_options_replace_the_settings():
    options = ["--lr", 0.5, "--batch-size", 500, "--optimizer", "Momentum", "--widths", "5,6,7"]
    assert train("digits-classic", "--eager", "--epochs", 2, "--out", "a/b", *options) == 0
    state = minigrad.load("a/b/checkpoint.safetensors")["training"]
    (group,) = state["optimizer"]["param_groups"]
    assert (group["lr"], group["momentum"], state["progress"]["steps"]) == (0.5, 0.9, 6)
    sizes = [len(x) for name, x in load_model("a/b").named_parameters() if "bias" in name]
    assert sizes == [5, 6, 7, 10]


def test_an_earlier_run_is_replaced_only_when_asked(trained, capsys):
    folder = shutil.copytree(trained, Path("runs/digits"))
    assert train(*QUICK, "--out", folder) == 1
    assert "--overwrite" in complaint(capsys)
    assert train(*QUICK) == 0
    assert files(folder) == files(trained)
    assert train(*QUICK, "--out", folder, "--overwrite") == 0
    assert weights(folder) == weights(Path("runs/digits-2")) != weights(trained)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("mnsit", "'mnsit'"),
        ("--epochs 0", "epochs must be"),
        ("--epochs many", "--epochs"),
        ("--batch-size -1", "batch size"),
        ("--lr nan", "learning rate"),
        ("--lr 0", "learning rate"),
        ("--optimizer newton", "'newton'"),
        ("--widths 8,x", "'8,x'"),
        ("--widths 8,0", "width must be"),
        ("--seed -1", "seed"),
        ("--colour", "--colour"),
        ("--overwrite", "--out"),
        ("--resume --overwrite", "not allowed with"),
        ("--data absent.npz", "absent.npz"),
        ("--from absent", "absent"),
        ("--out few.npz", "few.npz"),
        ("mnist-cnn --data few.npz --widths 8", "two widths"),
    ],
)
def test_a_bad_option_is_one_line_and_leaves_nothing(words, cause, capsys):
    write_digits("few.npz")
    assert train(*words.split()) != 0
    assert cause in complaint(capsys)
    assert not Path("runs").exists()


def test_fine_tuning_starts_from_the_model_and_keeps_its_split(trained):
    before = files(trained)
    assert train("--from", trained, "--eager", "--epochs", 1, "--out", "tuned") == 0
    result = metrics(Path("tuned"))
    assert result["history"][0]["loss"] < metrics(trained)["history"][-1]["loss"]
    assert result["seed"] == 3
    assert files(trained) == before


def test_fine_tuning_reports_the_accuracy_before_and_after_also_when_resumed(trained, capsys):
    for words in (["--from", trained, *QUICK, "--lr", 0.02], ["--resume"]):
        assert train(*words, "--out", "tuned") == 0
        before, after = (metrics(each)["test_accuracy"] for each in (trained, Path("tuned")))
        assert metrics(Path("tuned"))["test_accuracy_before"] == before != after
        line = f"same 360 held-out digits: {before:.2%} before fine-tuning, {after:.2%} after"
        assert line in capsys.readouterr().out


def test_fine_tuning_keeps_the_preprocessing_and_redraws_data_to_its_size():
    train("digits-classic", *QUICK, "--out", "first")
    larger = write_digits("larger.npz", count=30, zoom=3)
    assert train("--from", "first", "--data", larger, *QUICK, "--out", "second") == 0
    first, second = weights(Path("first")), weights(Path("second"))
    assert first["layers.0.mean"] == second["layers.0.mean"]
    assert first["layers.2.weight"] != second["layers.2.weight"]


def test_the_shipped_model_can_be_fine_tuned():
    data = write_digits("few.npz", count=20, zoom=3)
    assert train("--from", "shipped", "--data", data, "--eager", "--epochs", 2) == 0
    assert metrics(Path("runs/reader"))["test_accuracy"] > 0.5


@pytest.mark.parametrize(
    ("words", "cause"),
    [("mnist", "recipe digits"), ("--widths 9", "widths"), ("--seed 4", "trained on")],
)
def test_fine_tuning_refuses_what_does_not_fit_the_model(trained, words, cause, capsys):
    assert train("--from", trained, *words.split()) == 1
    assert cause in complaint(capsys)


def test_eager_training_needs_neither_the_compiler_nor_study():
    leave_out = shutil.ignore_patterns("compiler", "study")
    for package in (minigrad, minigrad_models):
        shutil.copytree(package.__path__[0], package.__name__, ignore=leave_out)
    # With -S, an editable install cannot supply the missing folders.
    code = f"import sys; sys.path += {sys.path!r}; import minigrad_models.cli as c; c.main()"
    command = [sys.executable, "-S", "-c", code, "train", *map(str, QUICK)]
    subprocess.run(command, check=True, capture_output=True)
    assert metrics(Path("runs/digits"))["test_accuracy"] > 0.5
