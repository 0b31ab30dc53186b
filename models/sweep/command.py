"""Train with every combination of some settings, and rank them on validation data.

An interrupted sweep continues when the same command is run again.
"""

import argparse
import math
import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .. import shell
from ..datasets import Digits, Source, split
from ..datasets.splits import FIRST_SPLIT, LATEST_SPLIT
from ..errors import InputError
from ..folders import RUNS, claim
from ..recipe import OPTIMIZERS, Settings, parse_widths
from ..recipes import RECIPES
from .ranking import PLOT, RUNS_TABLE, TABLE, Candidate, as_text, rank, write_plot, write_tables
from .revisions import revision_of
from .store import STORE, Store
from .trials import Outcomes, Sweep, Trial, flattened
from .workers import on_cores

MOST_RUNS = 100_000
MOST_PRINTED = 10
SEEDS = [0, 1, 2]
RATE_FACTORS = (0.3, 1, 3)  # Times the recipe's learning rate, in a sweep that names no setting.
SPLIT_SEED = 0  # The default of `minigrad train`, whose test digits a sweep therefore never sees.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("recipe", choices=RECIPES, metavar="RECIPE", help=f"one of {', '.join(RECIPES)}")
    add("--data", type=Path, metavar="PATH", help="your own digits, as for minigrad train")
    add("--out", type=Path, metavar="DIR", help="where to write (default: runs/sweep-RECIPE)")
    add("--eager", action="store_true", help="do not compile the training step")

    add = parser.add_mutually_exclusive_group().add_argument
    add("--jobs", type=int, metavar="N", help="runs at a time on this machine (default: its cores)")
    add("--scheduler", metavar="ADDRESS", help="run on a Dask cluster, as in tcp://HOST:8786")

    grid = parser.add_argument_group("the grid: each takes several values (default: the recipe's)")

    def axis(*names: str, parse: Callable[[str], list[Any]], **options: Any) -> None:
        grid.add_argument(*names, type=parse, nargs="+", action="extend", **options)

    axis("--epochs", parse=_listed(int), metavar="N")
    axis("--batch-size", parse=_listed(int), metavar="N")
    axis("--learning-rate", "--lr", parse=_listed(float), metavar="RATE")
    axis("--optimizer", parse=_listed(str.lower), metavar="NAME", help=", ".join(OPTIMIZERS))
    axis("--widths", parse=lambda text: [parse_widths(text)], metavar="N,N", help="as in 64 128,32")
    axis("--seeds", "--seed", parse=_listed(int), metavar="SEED", help="(default: 0 1 2)")


def _listed(parse: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    """A parser for an argument that may hold several values, with commas between them."""

    def values(text: str) -> list[Any]:
        return [parse(part.strip()) for part in text.removesuffix(",").split(",")]

    values.__name__ = parse.__name__  # For argparse's "invalid int value".
    return values


def run(args: argparse.Namespace) -> int:
    if args.jobs is not None and args.jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {args.jobs}")
    if args.scheduler is not None and find_spec("distributed") is None:
        raise InputError('--scheduler needs Dask: run pip install "dask[distributed]"')
    source = RECIPES[args.recipe].source(args.data, SPLIT_SEED)
    data = _validation_split(source, LATEST_SPLIT)
    trials = _grid(args, RECIPES[args.recipe].settings_for(len(data.train_labels)))
    for widths in {trial.settings.widths for trial in trials}:
        RECIPES[args.recipe].build(data.image_size, widths)  # Refuses what it cannot build.
    folder = args.out or RUNS / f"sweep-{args.recipe}"
    sweep = Sweep(args.recipe, revision_of(args.recipe), data, args.eager)
    with claim(folder):
        ranking, failures = _complete(args, trials, sweep, _open(folder, sweep, source))

    if ranking:
        print(as_text(ranking[:MOST_PRINTED]))
        print(f"wrote {TABLE}, {RUNS_TABLE} and {PLOT} to {folder}")
    if failures:
        raise InputError(f"{failures} of the runs failed; the same command tries them again")
    if not ranking[0].scores:
        raise InputError("every run diverged; try a lower --learning-rate")
    print(f"train the best with: {_train_command(args, ranking[0].settings)}")
    return 0


def _grid(args: argparse.Namespace, usual: Settings) -> list[Trial]:
    defaults = asdict(usual)
    axes = {name: _distinct(getattr(args, name)) or [value] for name, value in defaults.items()}
    if not any(getattr(args, name) for name in defaults):
        rate = defaults["learning_rate"]
        axes["learning_rate"] = [float(f"{rate * factor:.3g}") for factor in RATE_FACTORS]
    seeds = _distinct(args.seeds) or SEEDS
    for value in (*seeds, *axes["batch_size"]):
        if not 0 <= value < 2**32:
            raise InputError(f"seeds and batch sizes lie from 0 to {2**32 - 1}, so not {value}")
    if (count := len(seeds) * math.prod(map(len, axes.values()))) > MOST_RUNS:
        raise InputError(f"this grid has {count:,} runs, which is past the limit of {MOST_RUNS:,}")
    grid = [Settings(*values) for values in product(*axes.values())]
    return [Trial(settings, seed) for settings in grid for seed in seeds]


def _distinct(lists: list[list[Any]] | None) -> list[Any]:
    return list(dict.fromkeys(value for values in lists or () for value in values))


def _validation_split(source: Source, edition: int) -> Digits:
    """Every run validates on the same fifth of the training part. The test part is dropped."""
    whole = source.in_two(SPLIT_SEED, edition)
    data = split(whole.train_images, whole.train_labels, SPLIT_SEED, edition)
    if not len(data.train_labels):
        raise InputError(f"{source.name}: one training image is too few to also validate on")
    return data


def _open(folder: Path, sweep: Sweep, source: Source) -> Store:
    for name in () if (folder / STORE).exists() else (TABLE, RUNS_TABLE, PLOT):
        if (folder / name).exists():
            raise InputError(f"{folder} has a {name} that a sweep would replace; use another --out")
    return Store(folder / STORE, sweep, lambda: _validation_split(source, FIRST_SPLIT))


def _complete(
    args: argparse.Namespace, trials: list[Trial], sweep: Sweep, store: Store
) -> tuple[list[Candidate], int]:
    """Run the trials that are missing. Returns the ranking, and how many runs failed."""
    kept, data, folder = store.results(), sweep.data, store.file.parent
    left = [trial for trial in trials if trial not in kept]
    print(
        f"{sweep.recipe}: {len(trials):,} runs, {len(trials) - len(left):,} finished before; "
        f"{len(data.train_labels):,} images to train on, {len(data.test_labels):,} to validate on"
    )
    if earlier := len(store.runs()) - len(kept):
        print(f"the recipe or the split has changed: {earlier:,} earlier runs are kept, not ranked")
    try:
        failures = _collect(_start(args, left, sweep), store, len(trials), len(left)) if left else 0
    except (InputError, KeyboardInterrupt) as error:
        kept_in = f"The finished runs are kept in {folder}; run the same command to continue"
        raise type(error)(f"{str(error).rstrip('.') or 'interrupted'}. {kept_in}") from None
    finally:
        if ranking := rank(trials, store.results()):
            write_tables(ranking, store, folder)
            write_plot(ranking, sweep.recipe, folder)
    return ranking, failures


def _start(args: argparse.Namespace, trials: list[Trial], sweep: Sweep) -> Outcomes:
    if args.scheduler is None:
        return on_cores(trials, sweep, args.jobs or len(trials))
    from .cluster import on_cluster

    return on_cluster(trials, sweep, args.scheduler)


def _collect(outcomes: Outcomes, store: Store, total: int, left: int) -> int:
    """Store each result as it arrives, and return how many runs failed."""
    failures, bar = 0, tqdm(total=total, initial=total - left, unit="run", smoothing=0)
    with warnings.catch_warnings(), closing(outcomes), bar:
        # When it is stopped early, joblib advises on wasted work.
        warnings.filterwarnings("ignore", ".*adjusting the input task iterator")
        for trial, result in outcomes:
            if isinstance(result, str):
                failures += 1
                bar.write(f"failed: {_options(trial.settings)} --seed {trial.seed}: {result}")
            else:
                store.add(trial, result)
            bar.update()
    return failures


def _options(settings: Settings) -> str:
    return " ".join(f"--{name.replace('_', '-')} {x}" for name, x in flattened(settings).items())


def _train_command(args: argparse.Namespace, settings: Settings) -> str:
    data = ["--data", args.data.resolve()] if args.data else []
    return shell.command("train", args.recipe, *data, *_options(settings).split())
