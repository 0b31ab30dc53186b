"""Models on disk. A checkpoint is a model's file with the state of its training added."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import minigrad

from .classifier import Classifier
from .datasets.splits import FIRST_SPLIT, LATEST_SPLIT
from .errors import InputError, naming
from .reading.model import NumberReader
from .recipes import recipe_in_edition
from .shipped import SHIPPED

FORMAT = 2
MODEL = "model.safetensors"
CHECKPOINT = "checkpoint.safetensors"


Model = Classifier | NumberReader


def load_model(folder: Path | str | None = None) -> Model:
    """The model of a run, ready to use, or with no folder the one that ships with minigrad.

    A run that did not finish gives the model in its last checkpoint.
    """
    file = SHIPPED if folder is None else _find(Path(folder))
    with contents_of(file) as contents:
        model = unpack(contents).eval()
    if isinstance(model, Classifier):
        model.is_shipped = folder is None
    return model


def load_classifier(folder: Path | str | None = None) -> Classifier:
    """`load_model`, for a use that only a model of single digits has."""
    model = load_model(folder)
    if not isinstance(model, Classifier):
        raise InputError(
            f"{folder} holds a model of whole numbers; this needs one of single digits"
        )
    return model


def _find(folder: Path) -> Path:
    for file in (folder, folder / MODEL, folder / CHECKPOINT):
        if file.is_file():
            return file
    if not folder.exists():
        raise InputError(f"{folder}: no such folder")
    raise InputError(f"{folder} holds no {MODEL}; name a folder that `minigrad train` wrote")


def save_model(model: Model, file: Path, **extras: Any) -> None:
    """Write the model and any `extras`. An earlier file stays whole until this one is complete."""
    contents = model.contents() if isinstance(model, NumberReader) else _contents(model)
    try:
        minigrad.save({"format": FORMAT} | contents | extras, file)
    except OSError as error:
        raise InputError(str(error)) from error


def _contents(model: Classifier) -> dict[str, Any]:
    return {
        "recipe": model.recipe,
        "edition": model.edition,
        "widths": model.widths,
        "image_size": model.image_size,
        "seed": model.seed,
        "data": model.data,
        "split": model.split,
        "checksum": model.checksum,
        "trained_on": minigrad.tensor(model.trained_on),
        "known_at_split": minigrad.tensor(model.known_at_split),
        "temperature": model.temperature,
        "weights": model.state_dict(),
    }


@contextmanager
def contents_of(file: Path) -> Iterator[dict[str, Any]]:
    """What `file` holds. If the block finds a part missing or misshapen, the file is blamed."""
    try:
        contents = minigrad.load(file)
    except (OSError, ValueError) as error:
        raise InputError(str(error)) from error
    with naming(file):
        if not isinstance(contents, dict) or not isinstance(contents.get("format"), int):
            raise InputError("this is not a file that `minigrad train` wrote")
        if contents["format"] > FORMAT:
            raise InputError(f"format {contents['format']} needs a newer minigrad")
        with parts_needed():
            yield contents


@contextmanager
def parts_needed() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        detail = " ".join(str(error).split())[:200]
        raise InputError(f"a part of it is missing or does not fit ({detail})") from error


def unpack(contents: dict[str, Any]) -> Model:
    if contents["recipe"] == NumberReader.recipe:
        return NumberReader.from_contents(contents)
    recipe = recipe_in_edition(contents["recipe"], contents.get("edition", 1))  # None in format 1.
    settings = replace(recipe.settings, widths=tuple(contents["widths"]))  # Checks their limits.
    model = recipe.build(tuple(contents["image_size"]), settings.widths)
    model.load_state_dict(contents["weights"])
    model.seed, model.data = contents["seed"], contents["data"]
    model.checksum = contents["checksum"]
    if "trained_on" in contents:  # Earlier files have no such record.
        model.trained_on = minigrad.as_tensor(contents["trained_on"]).numpy()
        model.known_at_split = minigrad.as_tensor(contents["known_at_split"]).numpy()
    model.split = contents.get("split", FIRST_SPLIT)  # Earlier files name none.
    if model.split > LATEST_SPLIT:
        raise InputError(f"its split, in edition {model.split}, needs a newer minigrad")
    model.temperature = float(contents.get("temperature", 1))  # Earlier files have none.
    if not model.temperature > 0:
        raise ValueError("the temperature must be above 0")
    return model
