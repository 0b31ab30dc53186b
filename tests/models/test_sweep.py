import inspect
import os
import re
import shlex
import signal
import sqlite3
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from datafiles import sample
from minigrad_models import datasets
from minigrad_models.cli import main
from minigrad_models.recipes import RECIPES
from minigrad_models.sweep import command as sweep
from minigrad_models.sweep import revisions, trials
from minigrad_models.sweep.ranking import rank
from minigrad_models.sweep.revisions import revision_of
from minigrad_models.sweep.trials import Result, Sweep, Trial, run_trial
from PIL import Image
from sweeping import GRID, RUNS, read_table, tables, write_digits
from threadpoolctl import threadpool_info
from training_runs import write_copies

import minigrad

SETTINGS = replace(RECIPES["digits"].settings, epochs=2, widths=(8,))


@pytest.fixture(scope="module")
def one_blas_thread():
    """No limit is set from outside here, since the tests check that a sweep sets its own."""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    file = tmp_path_factory.mktemp("data") / "my digits.npz"
    write_digits(file)
    return file


def words(data, out, *options):
    return ["sweep", "digits", "--data", str(data), "--out", str(out), "--eager", *options]


@pytest.fixture(scope="module")
def finished(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("finished")
    assert main(words(data, out, *GRID, "--jobs", "1")) == 0
    return out


@pytest.fixture
def quick(data, tmp_path, monkeypatch, capsys):
    """Sweeps in this process, and without the plot. Returns the exit code and all output."""
    monkeypatch.setattr(sweep, "write_plot", lambda *args: None)

    def run(*options):
        code = main(words(data, tmp_path, "--jobs", "1", *options))
        return code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def trained(monkeypatch):
    """Replaces training with a record of what was asked for."""
    calls = []

    def score(trial, sweep, after_step):
        calls.append((*trial, sweep.data))
        return Result(1.0, 0.5)

    monkeypatch.setattr(trials, "train", score)
    return calls


def test_the_table_ranks_means_over_seeds_with_divergence_last(finished):
    table, runs = read_table(finished / "table.csv"), read_table(finished / "runs.csv")
    assert len(runs) == RUNS
    assert [row["rank"] for row in table] == list("123456")
    assert [row["diverged"] for row in table] == list("000022")
    assert [row["validation_accuracy"] for row in table[4:]] == ["", ""]
    means = [float(row["validation_accuracy"]) for row in table[:4]]
    assert means == sorted(means, reverse=True)
    assert table[0]["learning_rate"] == "0.5"
    same = [r for r in runs if (r["learning_rate"], r["widths"]) == ("0.5", table[0]["widths"])]
    scores = [float(row["validation_accuracy"]) for row in same]
    assert means[0] == pytest.approx(statistics.fmean(scores), abs=1e-6)
    assert float(table[0]["spread"]) == pytest.approx(statistics.stdev(scores), abs=1e-5)
    with Image.open(finished / "sweep.png") as plot:
        assert plot.width == 1000


def test_a_spreadsheet_finds_no_formula_and_no_list_to_read_as_a_number(finished):
    rows = read_table(finished / "table.csv") + read_table(finished / "runs.csv")
    assert {row["widths"] for row in rows} == {"16", "16x8"}
    assert all(re.fullmatch(r"|\w[\w.+-]*", cell) for row in rows for cell in row.values())


def test_a_seed_that_diverged_is_not_made_up_for():
    lucky, steady = Trial(SETTINGS, 0), Trial(replace(SETTINGS, epochs=1), 0)
    results = {
        lucky: Result(1, 1),
        lucky._replace(seed=1): Result(None, None),
        steady: Result(1, 0.5),
    }
    assert [each.settings for each in rank(results, results)] == [steady.settings, SETTINGS]


def test_validation_is_apart_from_training_and_from_the_test_digits(quick, trained, data):
    quick()
    whole = datasets.load(data)
    for _, _, given in trained:
        train, validation = (
            {x.tobytes() for x in xs} for xs in (given.train_images, given.test_images)
        )
        assert (len(train), len(validation)) == (400, 100)
        assert train | validation == {image.tobytes() for image in whole.train_images}
    assert len(trained) == 9  # Without options: three learning rates, and three seeds.


def test_values_come_with_commas_or_spaces_and_count_once(quick, trained):
    quick("--lr", "0.1,0.2,", "1e-1", "--optimizer", "SGD", "--seed", "4", "--seed", "5")
    asked = [(settings.learning_rate, settings.optimizer, seed) for settings, seed, _ in trained]
    assert asked == [(0.1, "sgd", 4), (0.1, "sgd", 5), (0.2, "sgd", 4), (0.2, "sgd", 5)]


def test_a_wider_grid_runs_only_what_is_new_and_a_narrower_one_loses_nothing(
    quick, trained, tmp_path
):
    quick("--lr", "0.1", "0.2", "--seeds", "0")
    quick("--lr", "0.2", "0.3", "--seeds", "0")
    assert [settings.learning_rate for settings, _, _ in trained] == [0.1, 0.2, 0.3]
    assert len(read_table(tmp_path / "table.csv")) == 2
    assert len(read_table(tmp_path / "runs.csv")) == 3


def test_runs_of_an_earlier_recipe_are_kept_but_not_ranked(quick, trained, monkeypatch, tmp_path):
    quick("--lr", "0.1", "0.2", "--seeds", "0")
    with monkeypatch.context() as patch:
        patch.setitem(RECIPES, "digits", replace(RECIPES["digits"], distortion=None))
        patch.setattr(trials, "train", lambda *args: Result(1.0, 0.25))
        assert "2 earlier runs" in quick("--lr", "0.1", "--seeds", "0", "1")[1]
    assert [row["validation_accuracy"] for row in read_table(tmp_path / "table.csv")] == ["0.25"]
    runs = sorted(
        (r["recipe"], r["validation_accuracy"]) for r in read_table(tmp_path / "runs.csv")
    )
    assert runs == [("current", "0.25")] * 2 + [("earlier-1", "0.5")] * 2
    assert "2 finished before" in quick("--lr", "0.1", "0.2", "--seeds", "0")[1]


@pytest.mark.parametrize(
    ("module", "old", "new", "counts"),
    [
        ("digits", "math.prod(size), widths", "math.prod(size), widths[:1]", True),
        ("networks", "layers[:-1]", "layers", True),
        ("recipe", "momentum=0.9", "momentum=0.8", True),
        ("training.distortion", "BUMP_RADIUS = ", "BUMP_RADIUS = 2 * ", True),
        ("training.loop", "pct_start=", "pct_start=2 * ", True),
        ("digits", "epochs=150", "epochs=3", False),
        ("digits", "Recipe(", "Recipe(  # A note.", False),
        ("digits", "The default", "The usual one", False),
        ("mnist", "SiLU", "Tanh", False),
    ],
)
def test_which_edits_change_a_recipe(module, old, new, counts, monkeypatch):
    before, getsource = revision_of("digits"), inspect.getsource
    edited = sys.modules[f"minigrad_models.{module}"]
    assert old in getsource(edited)
    monkeypatch.setattr(revisions, "_read", cache(revisions._read.__wrapped__))
    monkeypatch.setattr(
        inspect, "getsource", lambda m: getsource(m).replace(old, new if m is edited else old)
    )
    assert (revision_of("digits") != before) == counts


def test_a_worker_with_another_recipe_gives_no_result(data):
    sweep = Sweep("digits", "edited since", datasets.load(data), True)
    assert "not the one that this sweep began with" in run_trial(Trial(SETTINGS, 0), sweep)[1]


def test_the_suggested_command_trains(quick, tmp_path):
    _, output = quick("--epochs", "1", "--widths", "8,8", "--seeds", "0")
    line = re.search(r"train the best with: .*? (train .*)", output)[1]
    command = shlex.split(line.replace(os.sep, "/"))
    assert main([*command, "--eager", "--out", str(tmp_path / "best")]) == 0


def test_a_run_that_fails_ends_no_other_and_is_tried_again(quick, trained, monkeypatch, tmp_path):
    working = trials.train

    def score(trial, *rest):
        if trial.seed == 1:
            raise MemoryError("no room")
        return working(trial, *rest)

    monkeypatch.setattr(trials, "train", score)
    code, output = quick("--epochs", "1")
    assert code == 1 and "--seed 1: MemoryError: no room" in output
    assert read_table(tmp_path / "table.csv")[0]["runs"] == "2"
    monkeypatch.setattr(trials, "train", working)
    assert quick("--epochs", "1")[0] == 0
    assert [seed for _, seed, _ in trained] == [0, 2, 1]


def test_when_every_run_diverges(data, tmp_path, capsys):
    assert main(words(data, tmp_path, *shlex.split("--optimizer sgd --lr 1e30 --seeds 0"))) == 1
    assert "every run diverged" in capsys.readouterr().err


def test_an_interrupt_leaves_the_table_so_far(quick, trained, monkeypatch, tmp_path):
    working = trials.train

    def score(*args):
        if len(trained) == 4:
            raise KeyboardInterrupt
        return working(*args)

    monkeypatch.setattr(trials, "train", score)
    code, output = quick()
    assert code == 130 and "run the same command to continue" in output
    assert [row["runs"] for row in read_table(tmp_path / "table.csv")] == ["3", "1"]


def runs_kept(folder):
    try:
        with closing(
            sqlite3.connect(f"{(folder / 'sweep.sqlite').as_uri()}?mode=ro", uri=True)
        ) as db:
            return db.execute("SELECT count(*) FROM runs").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


@pytest.mark.skipif(sys.platform == "win32", reason="it signals a process group")
def test_a_sweep_keeps_others_out_and_ends_whole_if_killed(data, finished, quick, tmp_path):
    # The runs of a million epochs come last, and keep the sweep from ending before the kill.
    options = words(data, tmp_path, *GRID, "--epochs", "1000000")
    command = [sys.executable, "-m", "minigrad_models", *options]
    quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, start_new_session=True, **quiet) as process:
        try:
            while process.poll() is None and runs_kept(tmp_path) < 3:
                time.sleep(0.02)
            code, output = quick(*GRID)
            assert code == 1 and "still going" in output
            process.kill()
            process.communicate(timeout=60)  # The workers hold its pipe until they end too.
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
    code, output = quick(*GRID)
    assert code == 0 and int(re.search(r"(\d+) finished before", output)[1]) >= 3
    assert tables(tmp_path) == tables(finished)


def test_trials_in_threads_use_one_core_and_their_own_random_numbers(data, monkeypatch):
    digits, score, cores = datasets.load(data), trials.train, set()

    def watched(*args):
        blas = [x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas"]
        cores.update([minigrad.get_num_threads(), *blas])
        return score(*args)

    def run(seed):
        return run_trial(
            Trial(SETTINGS, seed), Sweep("digits", revision_of("digits"), digits, True)
        )[1]

    monkeypatch.setattr(trials, "train", watched)
    before = minigrad.get_num_threads(), minigrad.get_rng_state().tolist()
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(run, range(4)))
    assert together == list(map(run, range(4))) and len(set(together)) == 4
    assert cores == {1}
    assert (minigrad.get_num_threads(), minigrad.get_rng_state().tolist()) == before


def test_a_store_of_format_1_opens(quick, trained, tmp_path):
    x, y = sample(12, side=4)[0], np.zeros(12, int)
    np.savez(tmp_path / "d.npz", x_train=x[:10], y_train=y[:10], x_test=x[10:], y_test=y[10:])
    with closing(sqlite3.connect(tmp_path / "sweep.sqlite")) as database:
        database.executescript("""
            CREATE TABLE sweep (format, recipe, data);
            INSERT INTO sweep VALUES
                (1, 'digits', 'c950cd9a72216c7375a021d6fcadef4348fcb96a9f5b154b740a076d4878cfb4');
            CREATE TABLE runs (epochs, batch_size, learning_rate, optimizer, widths, seed,
                               train_accuracy, validation_accuracy);
            INSERT INTO runs VALUES (1, 2, 0.5, 'sgd', '4,3', 7, 0.75, 0.25);
        """)
    grid = shlex.split("--epochs 1 --batch-size 2 --lr 0.5 --optimizer sgd --widths 4,3 --seeds 7")
    for _ in ("as it is upgraded", "afterwards"):
        code, output = quick("--data", str(tmp_path / "d.npz"), *grid)
        assert (code, trained) == (0, []), output
        assert read_table(tmp_path / "table.csv")[0]["validation_accuracy"] == "0.25"


@pytest.mark.parametrize("version", [1, 2])
def test_runs_on_the_first_split_are_kept_but_not_ranked(quick, trained, tmp_path, version):
    """The checksum is the one that the first split gave this data."""
    column, revision = ("revision,", f"'{revision_of('digits')}',") if version == 2 else ("", "")
    with closing(sqlite3.connect(tmp_path / "sweep.sqlite")) as database:
        database.executescript(f"""
            CREATE TABLE sweep (format, recipe, data);
            INSERT INTO sweep VALUES ({version}, 'digits',
                '1b80bb61b43568157a74b500b9dc5f8a2283de9442052cd04c401bfffee3a007');
            CREATE TABLE runs ({column} epochs, batch_size, learning_rate, optimizer, widths, seed,
                               train_accuracy, validation_accuracy);
            INSERT INTO runs VALUES ({revision} 1, 64, 0.01, 'adamw', '4', 0, 1.0, 0.94);
        """)
    options = ["--data", str(write_copies(tmp_path / "copies.npz")), "--epochs", "1"]
    for _ in ("as it is upgraded", "afterwards"):
        code, output = quick(*options, "--widths", "4", "--seeds", "0")
        assert (code, len(trained)) == (0, 1) and "1 earlier runs are kept" in output
    runs = {row["recipe"]: row["validation_accuracy"] for row in read_table(tmp_path / "runs.csv")}
    assert runs == {"current": "0.5", "earlier-1": "0.94"}
    assert read_table(tmp_path / "table.csv")[0]["validation_accuracy"] == "0.5"


def test_copies_are_not_validated_on(quick, trained, tmp_path):
    quick("--data", str(write_copies(tmp_path / "copies.npz")), "--epochs", "1", "--seeds", "0")
    ((_, _, given),) = trained
    assert not set(map(bytes, given.train_images)) & set(map(bytes, given.test_images))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE sweep SET format = 3", "needs a newer minigrad"),
        ("UPDATE sweep SET recipe = 'mnist'", "of the recipe mnist"),
        ("UPDATE runs SET optimizer = '=1+1'", "optimizer must be one of"),
        ("DROP TABLE runs", "no such table"),
    ],
)
def test_a_store_that_does_not_fit_is_refused_and_left_alone(
    quick, trained, tmp_path, change, message
):
    quick()
    with closing(sqlite3.connect(tmp_path / "sweep.sqlite")) as database:
        database.executescript(change)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    code, output = quick()
    assert code == 1 and message in output
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_other_pixels_with_the_same_labels_are_other_data(quick, trained, data, tmp_path):
    quick()
    with np.load(data) as arrays:
        np.savez(tmp_path / "other.npz", **{**arrays, "x_train": arrays["x_train"][:, ::-1]})
    code, output = quick("--data", str(tmp_path / "other.npz"))
    assert code == 1 and "on other data" in output


@pytest.mark.parametrize("name", ["table.csv", "sweep.sqlite"])
def test_somebody_elses_file_is_not_replaced(quick, tmp_path, name):
    (tmp_path / name).write_text("my own notes")
    code, output = quick()
    assert code == 1 and name in output
    assert (tmp_path / name).read_text() == "my own notes"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--lr 0.1 0", "learning rate must be above 0"),
        ("--lr fast", "invalid float value"),
        ("--optimizer adam,newton", "'newton'"),
        ("--widths 8,0", "a width must be"),
        ("--widths 16384,16384", "past the limit"),
        ("--seeds -1", "not -1"),
        ("--jobs 0", "at least 1"),
        ("--scheduler 127.0.0.1:1", "not allowed with"),
        ("--epochs {0} --batch-size {0} --seeds {0}", "970,299 runs"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(quick, tmp_path, options, message):
    code, output = quick(*options.format(",".join(map(str, range(1, 100)))).split())
    assert code != 0 and message in output and output.count("\n") == 1
    assert not list(tmp_path.iterdir())
