import json
from pathlib import Path

import numpy as np
import pytest
from datafiles import write_pictures
from minigrad_models.cli import main
from minigrad_models.datasets.examples import Examples
from minigrad_models.evaluate import mistakes
from minigrad_models.evaluate.command import unseen_part
from minigrad_models.saved import load_model
from PIL import Image

pytestmark = pytest.mark.usefixtures("each_picture_framed_once")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def evaluated(capsys, *options):
    """The first line of the report, and the cells of its total."""
    capsys.readouterr()
    assert main(["evaluate", *options]) == 0
    lines = capsys.readouterr().out.splitlines()
    return lines[0], lines[-2].split()


def test_it_tests_on_the_split_that_training_held_out(folder, capsys):
    main(["train", "--eager", "--epochs", "2", "--seed", "3", "--out", "run"])
    accuracy = json.loads((folder / "run" / "metrics.json").read_text())["test_accuracy"]
    _, total = evaluated(capsys, "--model", "run")
    assert (total[1], total[3]) == ("360", f"{accuracy:.2%}")
    for name in ("confusion.png", "mistakes.png"):
        with Image.open(folder / "run" / name) as picture:
            assert picture.width > 500


def test_own_data_is_split_only_if_the_model_was_trained_on_it(folder, capsys):
    write_pictures(folder / "mine")
    write_pictures(folder / "theirs", seed=1)
    main(["train", "--eager", "--epochs", "1", "--data", "mine", "--out", "run"])
    assert evaluated(capsys, "--model", "run")[1][1] == "2"
    assert evaluated(capsys, "--model", "run", "--data", "theirs")[1][1] == "10"
    (folder / "mine").rename(folder / "moved")
    assert evaluated(capsys, "--model", "run", "--data", "moved")[1][1] == "2"


def test_the_shipped_model_on_own_pictures(folder, capsys):
    write_pictures(folder / "mine")
    title, total = evaluated(capsys, "--data", "mine", "--out", "report")
    assert title.endswith("on all of mine")
    assert total == ["all", "10", "0", "100.00%"]
    assert (folder / "report" / "mistakes.png").exists()


def test_misread_pictures_are_named(folder, capsys):
    write_pictures(folder / "mine")
    (folder / "mine" / "7" / "0.png").rename(folder / "mine" / "2" / "slip.png")
    assert main(["evaluate", "--data", "mine"]) == 0
    named = [line for line in capsys.readouterr().out.splitlines() if ".png: " in line]
    assert len(named) == 1 and "slip.png: 2 read as 7 (" in named[0]


def test_held_out_pictures_keep_their_names(folder):
    write_pictures(folder / "mine", each=3, seed=0)
    main(["train", "--eager", "--epochs", "1", "--data", "mine", "--out", "run"])
    test, _ = unseen_part(load_model("run"), None)
    assert [int(Path(file).parent.name) for file in test.files] == test.labels.tolist()


def test_the_report():
    counts = mistakes.confusion(np.array([4, 4, 4, 4, 7]), np.array([4, 9, 9, 1, 7]))
    lines = [line.split() for line in mistakes.accuracy_table(counts).splitlines()]
    assert lines[1] == ["0", "0", "0", "-"]
    assert lines[5] == ["4", "4", "3", "25.00%", "9", "(2", "of", "them)"]
    assert lines[-1] == ["all", "5", "3", "40.00%"]


def test_the_most_confident_mistakes_come_first(monkeypatch):
    monkeypatch.setattr(mistakes, "contact_sheet", lambda _, tiles: [text for _, text in tiles])
    chances = np.eye(10)[[1, 2, 3]] * [[0.6], [0.99], [0.9]]
    captions = mistakes.draw_mistakes(Examples(np.zeros((3, 8, 8)), np.array([7, 2, 5])), chances)
    assert captions == ["5 read as 3\n90.0% sure", "7 read as 1\n60.0% sure"]
