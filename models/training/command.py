"""Train a digit recogniser, and write its model, its curves and its metrics to a folder."""

import argparse
import time
from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import minigrad

from .. import shell
from ..classifier import Classifier
from ..datasets import Digits
from ..datasets.splits import LATEST_SPLIT, fingerprints
from ..datasets.texts import has_texts
from ..errors import Diverged, InputError
from ..folders import RUNS, claim
from ..reading.model import NumberReader
from ..recipe import OPTIMIZERS, Settings, parse_widths
from ..recipes import RECIPES, recipe_in_edition
from ..saved import CHECKPOINT, MODEL, load_model
from ..shipped import SHIPPED_NUMBERS
from . import run_folder
from .checkpoints import AnyTraining, Checkpoint, Checkpointer
from .loop import Training, new_model
from .run_folder import CURVES, METRICS

DEFAULT_RECIPE = "digits"
NUMBERS = NumberReader.recipe
SHIPPED = "shipped"  # What --from calls the model that comes with minigrad.
FINE_TUNING_RATE = 0.1  # Times the recipe's rate, which would undo what the model has learned.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    names = [*RECIPES, NUMBERS]
    recipes = f"one of {', '.join(names)} (default: {DEFAULT_RECIPE})"
    add("recipe", nargs="?", choices=names, metavar="RECIPE", help=recipes)
    data = "a file, folder or archive of labelled digits or numbers (default: the recipe's own)"
    add("--data", type=Path, metavar="PATH", help=data)
    add("--out", type=Path, metavar="DIR", help="where to write (default: a new folder in runs/)")
    add("--seed", type=int, metavar="N", help="the same seed gives the same result (default: 0)")
    add("--eager", action="store_true", help="do not compile the training step")
    start = f"fine-tune the model in DIR; '{SHIPPED}' is the one that comes with minigrad"
    add("--from", dest="start", metavar="DIR", help=start)

    add = parser.add_mutually_exclusive_group().add_argument
    add("--resume", action="store_true", help="continue the run in --out, or else the latest run")
    add("--overwrite", action="store_true", help="replace the run in --out")

    add = parser.add_argument_group("settings that replace the recipe's").add_argument
    add("--epochs", type=int, metavar="N", help="passes over the training data")
    add("--batch-size", type=int, metavar="N", help="examples in one step")
    add("--learning-rate", "--lr", type=float, metavar="RATE", help="or its peak, in a schedule")
    add("--optimizer", type=str.lower, choices=OPTIMIZERS)
    add("--widths", type=parse_widths, metavar="N,N", help="of the hidden layers, as in 256,128")


def run(args: argparse.Namespace) -> int:
    began = time.monotonic()
    if args.seed is not None and not 0 <= args.seed < 2**32:
        raise InputError(f"the seed must be from 0 to {2**32 - 1}, not {args.seed}")
    if args.overwrite and args.out is None:
        raise InputError("--overwrite needs --out, the folder whose run is to be replaced")

    with ExitStack() as claims:
        checkpointer = _resume_or_begin(args, claims)
        accuracies = _finish(checkpointer)

    training, folder = checkpointer.training, checkpointer.file.parent
    train, test = accuracies["train_accuracy"], accuracies["test_accuracy"]
    print(f"training accuracy {train:.2%}, test accuracy {test:.2%}")
    if (before := training.accuracy_before) is not None:
        held_out = f"on the same {training.test_size}"
        print(f"{held_out}: {before:.2%} before fine-tuning, {test:.2%} after")
    if not training.data.validation:
        print("there is no validation part, so this run did not calibrate the model's confidence")
    seconds = time.monotonic() - began
    print(f"wrote {MODEL}, {CURVES} and {METRICS} to {folder} after {seconds:.1f} s")
    return 0


def _resume_or_begin(args: argparse.Namespace, claims: ExitStack) -> Checkpointer:
    """The run to carry out. A new one is saved at once, which shows that its folder is usable."""
    folder = args.out or (run_folder.latest(args.recipe) if args.resume else None)
    file = None
    if folder is not None:
        claims.enter_context(claim(folder))
        if args.resume and (file := run_folder.checkpoint_to_resume(folder)):
            return Checkpointer(_resume(args, Checkpoint.read(file)), file)
        file = run_folder.checkpoint_to_begin(folder, args.overwrite)
    training = _begin(args)
    if args.resume:  # It may have been stopped before it wrote anything.
        print(f"no checkpoint in {folder or RUNS}, so starting from the beginning")
    if file is None:
        file = run_folder.create_next(training.model.recipe) / CHECKPOINT
        claims.enter_context(claim(file.parent))
    checkpointer = Checkpointer(training, file)
    checkpointer.save()
    return checkpointer


def _finish(checkpointer: Checkpointer) -> dict[str, float]:
    """Train to the end and write the results, or else say what is kept and how to go on."""
    training, file = checkpointer.training, checkpointer.file
    resume = "continue with: " + shell.command("train", "--resume", "--out", file.parent)
    try:
        # After each eager product, BLAS's threads would spin on the cores of the compiled step.
        with threadpool_limits(None if training.eager else 1, "blas"):
            _train(training, checkpointer)
            accuracies = training.final_accuracies()
            training.calibrate()
        if training.accuracy_before is not None:
            accuracies["test_accuracy_before"] = training.accuracy_before
        run_folder.write_results(training, accuracies, file)
    except Diverged as error:
        raise InputError(
            f"training diverged: {error}. Try a lower --learning-rate. The last good checkpoint, "
            f"after {checkpointer.epochs_kept} epochs, is {file}"
        ) from error
    except InputError as error:
        raise InputError(f"{error}; once that is mended, {resume}") from error
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"interrupted; {resume}") from None
    return accuracies


def _train(training: AnyTraining, checkpointer: Checkpointer) -> None:
    settings, progress = training.settings, training.progress
    print(training.describe())
    if checkpointer.file.name == run_folder.REPLACEMENT:
        print(f"the old run stays in {checkpointer.file.parent} until this one has finished")
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(total=training.total_steps, initial=progress.steps, bar_format=layout) as bar:
        while not training.finished:
            epoch = f"epoch {training.epochs_done + 1}/{settings.epochs}"
            bar.set_description_str(epoch, refresh=False)
            training.run_epoch(bar.update)
            bar.set_postfix_str(_latest_metrics(progress.history), refresh=False)
            checkpointer.save_if_due()


def _latest_metrics(history: list[dict[str, float]]) -> str:
    shown = []
    for name, style in {"loss": "loss {:.4f}", "test_accuracy": "test {:.2%}"}.items():
        if row := next((row for row in reversed(history) if name in row), None):
            shown.append(style.format(row[name]))
    return ", ".join(shown)


def _begin(args: argparse.Namespace) -> AnyTraining:
    """A model of whole numbers is always fine-tuned, by default from the one that ships."""
    lists_texts = args.data is not None and has_texts(args.data)
    wants_numbers = args.recipe == NUMBERS or (args.recipe is None and lists_texts)
    if wants_numbers and args.start in (None, SHIPPED):
        model = load_model(SHIPPED_NUMBERS)
    elif args.start is not None:
        model = load_model(None if args.start == SHIPPED else args.start)
    else:
        return _from_scratch(args)
    if isinstance(model, NumberReader):
        return _fine_tune_numbers(args, model)
    return _fine_tune(args, model)


def _fine_tune_numbers(args: argparse.Namespace, model: NumberReader) -> AnyTraining:
    from . import numbers  # Only now, since it loads SciPy.

    _refuse_changes(args, {"recipe": NUMBERS, "optimizer": "adamw"}, "a model of whole numbers")
    if args.widths is not None:
        raise InputError("a model of whole numbers has no --widths to choose")
    settings = replace(numbers.SETTINGS, **_given_settings(args))
    model.seed = model.seed if args.seed is None else args.seed
    model.data = _absolute(args.data) or model.data
    if model.data is None:
        raise InputError("the recipe numbers needs --data: pictures, with a list of their texts")
    model.known_at_split = model.trained_on
    data = numbers.NumberData.read(args.data or Path(model.data), model)
    model.checksum = data.checksum
    model.trained_on = np.union1d(model.trained_on, data.fingerprints)  # A checkpoint knows too.
    training = numbers.NumberTraining(model, settings, data, args.eager)
    training.accuracy_before = training.accuracy(data.test)
    return training


def _from_scratch(args: argparse.Namespace) -> Training:
    recipe, seed = RECIPES[args.recipe or DEFAULT_RECIPE], args.seed or 0
    replace(recipe.settings, **_given_settings(args))  # Refuses a bad one before data is read.
    data = recipe.source(args.data, seed).in_three(seed)
    settings = replace(recipe.settings_for(len(data.train_labels)), **_given_settings(args))
    minigrad.manual_seed(seed)
    model = new_model(recipe, settings.widths, data)
    model.seed, model.data = seed, _absolute(args.data)
    model.split = LATEST_SPLIT
    _record(model, data)
    return Training(model, settings, data, args.eager)


def _fine_tune(args: argparse.Namespace, model: Classifier) -> Training:
    model.is_shipped = False
    _refuse_changes(args, {"recipe": model.recipe, "widths": model.widths}, "the --from model")
    seed = model.seed if args.seed is None else args.seed
    path = _absolute(args.data) or model.data
    data = _split_for_fine_tuning(model, path, seed)
    settings = recipe_in_edition(model.recipe, model.edition).settings_for(len(data.train_labels))
    rate = settings.learning_rate * FINE_TUNING_RATE
    changes: dict[str, Any] = {"learning_rate": rate, "widths": model.widths}
    settings = replace(settings, **changes | _given_settings(args))
    model.seed, model.data = seed, path
    _record(model, data)
    minigrad.manual_seed(seed)
    training = Training(model, settings, data, args.eager)
    training.accuracy_before = training.metrics.take(["test_accuracy"])["test_accuracy"]
    return training


def _split_for_fine_tuning(model: Classifier, path: str | None, seed: int) -> Digits:
    """A split that holds out nothing that the model was trained on. The model notes which."""
    source = RECIPES[model.recipe].source(path, seed, model.image_size)
    data = source.in_three(seed, model.split, model.known_at_split)
    changed = data.checksum != model.checksum
    if path == model.data and changed and seed != model.seed:
        raise InputError(
            f"--seed {seed} would test the model on digits that it was trained on; "
            f"keep its seed, {model.seed}, or give other --data"
        )
    if path and path == model.data and changed and not len(model.trained_on) and not source.test:
        raise InputError(
            f"{path} has changed, and the model is too old to say which of its images it was "
            "trained on; give the new images in a folder of their own, or train without --from"
        )
    held_out = [data.test_images] + ([data.validation.images] if data.validation else [])
    if changed or any(np.isin(fingerprints(part), model.trained_on).any() for part in held_out):
        model.split, model.known_at_split = LATEST_SPLIT, model.trained_on
        return source.in_three(seed, known=model.trained_on)
    return data


def _record(model: Classifier, data: Digits) -> None:
    """Note in the model what it is about to be trained on."""
    model.checksum = data.checksum
    if model.data is not None:
        model.trained_on = np.union1d(model.trained_on, fingerprints(data.train_images))


def _resume(args: argparse.Namespace, checkpoint: Checkpoint) -> AnyTraining:
    model, the_run = checkpoint.model, f"the run in {checkpoint.file.parent}"
    fixed = {"recipe": model.recipe, "seed": model.seed, **vars(checkpoint.settings)}
    _refuse_changes(args, fixed, the_run)
    model.data = _absolute(args.data) or model.data  # The data may have moved.
    data: Any
    if isinstance(model, NumberReader):
        from .numbers import NumberData

        data = NumberData.read(Path(str(model.data)), model)
    else:
        source = RECIPES[model.recipe].source(model.data, model.seed, model.image_size)
        data = source.in_three(model.seed, model.split, model.known_at_split)
    if data.checksum != model.checksum:
        raise InputError(f"{model.data} is not the data that {the_run} began with")
    training = checkpoint.resume(data, args.eager)
    if training.finished and checkpoint.file.name == CHECKPOINT:
        # A checkpoint is from before calibration, which a run of the first split cannot repeat.
        model.temperature = load_model(checkpoint.file.parent).temperature
    print(f"resuming {the_run} after {training.epochs_done} of {training.settings.epochs} epochs")
    return training


def _given_settings(args: argparse.Namespace) -> dict[str, Any]:
    given = {setting.name: getattr(args, setting.name) for setting in fields(Settings)}
    return {name: value for name, value in given.items() if value is not None}


def _refuse_changes(args: argparse.Namespace, fixed: dict[str, Any], owner: str) -> None:
    for name, value in fixed.items():
        if (given := getattr(args, name)) not in (None, value):
            what = name.replace("_", " ")
            raise InputError(f"{owner} has {what} {value}, which cannot be changed to {given}")


def _absolute(path: Path | None) -> str | None:
    return None if path is None else str(path.resolve())
