"""Nothing lost: real processes are killed, interrupted and denied disk space."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from minigrad_models import cli
from minigrad_models.datasets import load_small_digits
from minigrad_models.saved import CHECKPOINT, load_model
from minigrad_models.training import checkpoints, run_folder
from minigrad_models.training.loop import Training
from training_runs import complaint, files, metrics, train, weights, write_digits

import minigrad

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"
DIGITS = ["digits", "--epochs", 30, "--widths", 16, "--batch-size", 200]
TINY = ["--eager", "--epochs", 2, "--widths", 4, "--batch-size", 800]

# The command, with a checkpoint after every epoch, so that a signal often lands within a write.
# It stalls before its last epoch, so that it cannot finish first however busy the machine is.
STALLING = """
import signal, sys, time
from minigrad_models.training import checkpoints
from minigrad_models import cli
from minigrad_models.training import loop as training
signal.signal(signal.SIGINT, signal.default_int_handler)
checkpoints.PAUSE, checkpoints.SHARE = 0, 1e9
run_epoch = training.Training.run_epoch
def announce_and_run(self, *args):
    print("epoch", self.epochs_done, flush=True)
    if self.epochs_done == self.settings.epochs - 1:
        time.sleep(120)
    run_epoch(self, *args)
training.Training.run_epoch = announce_and_run
sys.exit(cli.main())
"""

needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="uses signals and rlimits")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def signalled(words, sent, epoch, delay=0.0):
    command = [sys.executable, "-c", STALLING, "train", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        for line in process.stdout:
            if line.startswith("epoch") and int(line.split()[1]) >= epoch:
                break
        time.sleep(delay)
        process.send_signal(sent)
        errors = process.communicate()[1]
    return process.returncode, errors


@contextmanager
def after_epoch(epoch, action):
    """Within this process, keep every epoch, and do something once `epoch` are done."""
    run_epoch = Training.run_epoch

    def act_and_run(self, *args):
        if self.epochs_done == epoch:
            action()
        run_epoch(self, *args)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpoints, "PAUSE", 0)
        patch.setattr(checkpoints, "SHARE", 1e9)
        patch.setattr(Training, "run_epoch", act_and_run)
        yield


def stop_after(epoch, *words):
    def interrupt():
        raise KeyboardInterrupt

    with after_epoch(epoch, interrupt):
        assert train(*words) == 130


def assert_same_run(one, other):
    assert weights(Path(one)) == weights(Path(other))
    assert metrics(Path(one)) == metrics(Path(other))


@needs_posix
def test_a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one(capsys):
    train(*DIGITS, "--out", "whole")
    for epoch, delay in [(0, 0), (5, 0.002), (15, 0.005)]:
        code, _ = signalled([*DIGITS, "--out", "broken", "--resume"], signal.SIGKILL, epoch, delay)
        assert code == -signal.SIGKILL
    assert train("--resume", "--out", "broken") == 0
    assert "after 0 of" not in capsys.readouterr().out
    assert_same_run("broken", "whole")


@needs_posix
def test_ctrl_c_says_how_to_go_on_and_the_run_ends_as_an_unbroken_one():
    train(*DIGITS, "--out", "whole")
    code, errors = signalled([*DIGITS, "--out", "my run"], signal.SIGINT, epoch=8)
    assert code == 130
    assert "interrupted; continue with: " in errors
    assert errors.endswith(" train --resume --out 'my run'\n")
    assert "Traceback" not in errors
    assert train("--resume", "--out", "my run") == 0
    assert_same_run("my run", "whole")


@needs_posix
def test_a_full_disk_leaves_the_last_checkpoint_whole(capsys):
    import resource

    train(*DIGITS, "--eager", "--out", "whole")
    limits, kept = resource.getrlimit(resource.RLIMIT_FSIZE), {}

    def fill_disk():
        """From here on, the system cuts a write off halfway through a checkpoint."""
        kept.update(files(Path("full")))
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(kept[CHECKPOINT]) // 2, limits[1]))

    try:
        with after_epoch(3, fill_disk):
            code = train(*DIGITS, "--eager", "--out", "full")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    message = capsys.readouterr().err.splitlines()[-1]
    assert code == 1
    assert "cannot write" in message
    assert "--resume" in message
    assert files(Path("full")) == {CHECKPOINT: kept[CHECKPOINT]}
    assert train("--resume", "--out", "full") == 0
    assert_same_run("full", "whole")


@pytest.mark.parametrize(
    "words",
    [
        "mnist-cnn --widths 4,4",
        "mnist-classic --eager --widths 8 --optimizer momentum",
        "digits-classic --eager --widths 8",
    ],
)
def test_every_kind_of_state_is_resumed(words):
    words = [*words.split(), "--data", write_digits("few.npz"), "--epochs", 4, "--batch-size", 32]
    train(*words, "--out", "whole")
    stop_after(2, *words, "--out", "broken")
    assert train("--resume", "--out", "broken") == 0
    assert_same_run("broken", "whole")


def test_resuming_finds_the_latest_run_and_a_finished_run_stays_as_it_is(capsys):
    words = ["--eager", "--epochs", 3, "--widths", 8]
    train(*words)
    stop_after(1, *words)
    for epochs in (1, 3):
        assert train("--resume") == 0
        assert f"digits-2 after {epochs} of 3 epochs" in capsys.readouterr().out
        assert_same_run("runs/digits-2", "runs/digits")


def test_resuming_refuses_other_settings_and_data_but_follows_data_that_moved(capsys):
    stop_after(1, "--eager", "--epochs", 2, "--data", write_digits("old.npz"), "--out", "run")
    moved, other = Path("old.npz").rename("new.npz"), write_digits("other.npz", seed=1)
    before = files(Path("run"))
    capsys.readouterr()
    for words, cause in [
        ([], "old.npz"),
        (["--data", other], "not the data"),
        (["--epochs", 9], "epochs 2"),
        (["--seed", 1], "seed 0"),
        (["mnist"], "recipe digits"),
    ]:
        assert train("--resume", "--out", "run", *words) == 1
        assert cause in complaint(capsys)
    assert files(Path("run")) == before
    assert train("--resume", "--out", "run", "--data", moved, "--epochs", 2) == 0


@pytest.mark.parametrize("options", ["--lr 1000", "--lr 1000 --eager", "--lr 1e300 --eager"])
def test_divergence_ends_the_run_and_keeps_a_good_checkpoint(options, capsys):
    # With one step an epoch, the weights can break just before a checkpoint is due.
    words = ["mnist-classic", "--data", write_digits("few.npz", count=50), "--out", "run"]
    with after_epoch(None, None):
        assert train(*words, *options.split()) == 1
    assert "diverged" in capsys.readouterr().err.splitlines()[-1]
    assert list(files(Path("run"))) == [CHECKPOINT]
    assert all(x.isfinite().all() for x in load_model("run").parameters())


@pytest.mark.parametrize(
    "second", ["--out runs/digits", "--out runs/digits --overwrite", "--resume"]
)
def test_a_folder_takes_one_run_at_a_time(second, capsys):
    codes = []
    with after_epoch(1, lambda: codes.append(train(*second.split()))):
        assert train(*TINY) == 0
    assert codes == [1]
    assert "runs/digits is in use" in capsys.readouterr().err.replace("\\", "/")
    assert len(files(Path("runs/digits"))) == 4


def test_an_old_run_stays_whole_until_its_replacement_has_finished():
    train(*TINY, "--seed", 5, "--out", "whole")
    train(*TINY, "--out", "run")
    cli.main(["evaluate", "--model", "run"])
    old = files(Path("run"))
    assert train(*TINY, "--out", "run", "--overwrite", "--optimizer", "sgd", "--lr", 1e30) == 1
    stop_after(1, *TINY, "--seed", 5, "--out", "run", "--overwrite")
    assert old.items() < files(Path("run")).items()
    assert train("--resume", "--out", "run") == 0
    assert files(Path("run")) == files(Path("whole"))


@pytest.mark.parametrize("changes", range(7))
def test_a_folder_holds_one_run_wherever_the_replacing_stops(changes, monkeypatch):
    train(*TINY, "--out", "run")
    stop_after(1, *TINY, "--seed", 5, "--out", "run", "--overwrite")
    done = []

    def or_stop(change):
        def counted(*paths):
            if Path(paths[-1]).name in (*run_folder.RESULTS, CHECKPOINT):
                if len(done) == changes:
                    raise KeyboardInterrupt
                done.append(paths)
            change(*paths)

        return counted

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", or_stop(os.replace))
        patch.setattr(Path, "unlink", lambda file, **_: or_stop(os.unlink)(file))
        assert train("--resume", "--out", "run") == 130
    seed = minigrad.load(Path("run", CHECKPOINT))["seed"]
    assert load_model("run").seed == seed
    assert "metrics.json" not in files(Path("run")) or metrics(Path("run"))["seed"] == seed
    assert train("--resume", "--out", "run") == 0
    assert load_model("run").seed == metrics(Path("run"))["seed"] == 5


def test_a_damaged_checkpoint_is_reported_and_not_replaced(capsys):
    file = shutil.copytree(FORMAT_1, Path("run")) / CHECKPOINT
    cut = file.read_bytes()[:-10]
    file.write_bytes(cut)
    assert train("--resume", "--out", "run") == 1
    assert "damaged" in complaint(capsys)
    assert file.read_bytes() == cut


def test_a_checkpoint_of_format_1_opens_and_continues(capsys):
    """The fixture is `digits --eager --epochs 6 --widths 12`, stopped after 3 epochs."""
    assert minigrad.load(FORMAT_1 / CHECKPOINT)["format"] == 1
    digits = load_small_digits(0)
    read = load_model(FORMAT_1).probabilities(digits.test_images).argmax(1)
    assert np.mean(read == digits.test_labels) == pytest.approx(0.828, abs=0.005)
    shutil.copytree(FORMAT_1, "run")
    assert train("--resume", "--out", "run") == 0
    assert "after 3 of 6 epochs" in capsys.readouterr().out
    stored = minigrad.load(FORMAT_1 / CHECKPOINT)["training"]
    before, history = stored["progress"]["history"], metrics(Path("run"))["history"]
    assert history[: len(before)] == before
    assert history[-1]["loss"] < before[-1]["loss"]


def test_a_checkpoint_of_format_1_opens_whole():
    stored = minigrad.load(FORMAT_1 / CHECKPOINT)["training"]
    training = checkpoints.Checkpoint.read(FORMAT_1 / CHECKPOINT).resume(load_small_digits(0))
    np.testing.assert_equal(minigrad.get_rng_state().numpy(), stored["random"].numpy())
    assert training.schedule.state_dict() == stored["schedule"]
    for number, state in training.optimizer.state_dict()["state"].items():
        assert set(state) == {"step", "exp_avg", "exp_avg_sq"}
        for name, kept in state.items():
            assert kept.any() and kept.equal(stored["optimizer"]["state"][number][name])


def test_a_run_of_an_earlier_edition_goes_on_by_that_edition():
    """The fixture is `mnist-cnn --eager --epochs 4 --batch-size 32 --widths 3,4` in format 1,
    stopped after 2 epochs. The losses are those with which its own release ended that run."""
    shutil.copytree(FORMAT_1.with_name("format-1-cnn"), "run")
    assert train("--resume", "--out", "run", "--data", write_digits("few.npz")) == 0
    losses = [row["loss"] for row in metrics(Path("run"))["history"]]
    assert losses[2:] == pytest.approx([2.012641, 1.917909], abs=1e-4)
    assert train("--from", "run", "--out", "tuned", "--epochs", 1, "--eager") == 0
    assert load_model("tuned").edition == 1
    assert metrics(Path("tuned"))["settings"]["batch_size"] == 64
