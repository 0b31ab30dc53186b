"""Training and evaluating on pictures with a list of their texts."""

import shutil
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from datafiles import digit_picture
from minigrad_models.cli import main
from minigrad_models.datasets import texts
from minigrad_models.datasets.names import TEST, TRAIN, VALIDATION
from minigrad_models.errors import InputError
from minigrad_models.predict import predict
from minigrad_models.saved import load_model
from minigrad_models.training import checkpoints
from minigrad_models.training.numbers import NumberTraining, comparer
from PIL import Image
from training_runs import complaint, metrics, train, weights

QUICK = ["--eager", "--batch-size", 3]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_numbers(count, label=lambda text: text):
    """Pictures of 27 and 72 in turn, each of its own width."""
    Path("mine").mkdir(exist_ok=True)
    rows = ["file,text"]
    for index in range(count):
        text = ["27", "72"][index % 2]
        picture = Image.new("RGB", (130 + index, 100), "white")
        for at, digit in enumerate(text):
            picture.paste(digit_picture(int(digit)).crop((15, 0, 85, 100)), (60 * at, 0))
        picture.save(f"mine/{index}.png")
        rows.append(f"{index}.png,{label(text)}")
    Path("mine/labels.csv").write_text("\n".join(rows))


def test_the_model_learns_what_the_texts_say(capsys, real_curves):
    """Here a 7 is called a 1, which the shipped model cannot know."""
    write_numbers(8, lambda text: text.replace("7", "1"))
    assert train("--data", "mine", *QUICK, "--epochs", 12, "--lr", 0.003, "--out", "run") == 0
    result = metrics(Path("run"))
    assert (result["test_accuracy_before"], result["test_accuracy"]) == (0, 1)
    assert predict("mine/2.png", model="run")[0].text == "21"
    assert predict("mine/2.png")[0].text == "27"

    capsys.readouterr()
    assert main(["evaluate", "--model", "run"]) == 0
    said = capsys.readouterr().out.splitlines()
    assert "not trained on" in said[0] and said[-2].split() == ["all", "2", "0", "100.00%"]
    assert main(["evaluate", "--data", "mine"]) == 0
    assert "2.png: 21 read as 27 (" in capsys.readouterr().out
    assert main(["export", "model.onnx", "--model", "run"]) == 1
    assert "single digits" in complaint(capsys)


def test_a_stopped_run_ends_as_if_it_had_not_stopped(monkeypatch):
    write_numbers(4)
    options = ["numbers", "--data", "mine", *QUICK, "--epochs", 2]
    assert train(*options, "--out", "whole") == 0
    run_epoch = NumberTraining.run_epoch

    def stop_in_the_second(training, after_step):
        if training.epochs_done:
            raise KeyboardInterrupt
        run_epoch(training, after_step)

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "PAUSE", 0)
        patch.setattr(checkpoints, "SHARE", 1e9)
        patch.setattr(NumberTraining, "run_epoch", stop_in_the_second)
        assert train(*options, "--out", "stopped") == 130
    assert len(load_model("stopped").trained_on) == 3  # Or `evaluate` would call them unseen.
    assert train("--resume", "--out", "stopped") == 0
    assert weights(Path("stopped")) == weights(Path("whole"))
    assert len(load_model("stopped").trained_on) == 3


def read(path):
    with ExitStack() as archives:
        return texts.read_texts(Path(path), archives)


def test_no_copy_and_nothing_known_is_held_out():
    write_numbers(30)
    pictures = read("mine")
    known = np.array([picture.fingerprint for picture in pictures[:15]])
    parts = texts.split(pictures + pictures[15:], 0, known, "mine")
    assert list(map(len, parts)) == [22, 2, 6]
    assert len({picture.fingerprint for part in parts for picture in part}) == 30
    assert not {picture.fingerprint for picture in parts.test + parts.validation} & set(known)


def test_a_third_part_is_not_left_out_in_silence(caplog):
    write_numbers(6)
    parts = [TRAIN, TRAIN, TRAIN, TEST, VALIDATION, VALIDATION]
    pictures = [picture._replace(part=part) for picture, part in zip(read("mine"), parts)]
    texts.split(pictures, 0, np.zeros(0, np.int64), "mine")
    assert "left out: 2, in a third part" in caplog.text


@pytest.mark.parametrize(
    "listing",
    [
        'file,text\n0.png,"1,50"\n1.png,007\n',
        "file,text\n0.png,1,50\n1.png,007\n",
        "text;writer;filename\n1,50;ann;0\n007;bo;1\n",
        '\ufeff"file","row","text","confidence"\n"./0.png","","1,50",0.9\n"1.png","","0 07",1\n',
        "0.png 1,50\n1.png 007\n",
        "0.png\t1,50\n1.png\t007\n",
    ],
    ids=range(6),
)
def test_forms_of_the_list(listing):
    write_numbers(2)
    Path("mine/labels.csv").write_text(listing, "utf-8")
    shutil.make_archive("packed", "zip", "mine")
    for path in "mine", "mine/labels.csv", "packed.zip":
        assert [(it.file.name, it.text) for it in read(path)] == [
            ("0.png", "1,50"),
            ("1.png", "007"),
        ]


def test_faults_are_named(capsys):
    write_numbers(2)
    Path("mine/1.png").unlink()
    with pytest.raises(InputError, match=r"line 3: no pictures are named '1\.png'"):
        read("mine")
    assert train("numbers") == 1
    assert "needs --data" in complaint(capsys)


def test_signs_count_only_if_the_texts_have_any():
    assert comparer(["1500", "25"])("1.500.-", "1500")
    assert not comparer(["1500", "2.5"])("1.500", "1500")
    assert comparer(["1500", "2.5"])("1 500", "1500")
