"""Small runs of `minigrad train`, for the tests of everything around the training loop."""

import json

import numpy as np
from minigrad_models import cli
from minigrad_models.datasets import load_small_digits
from minigrad_models.saved import load_model


def train(*words):
    return cli.main(["train", *map(str, words)])


def write_digits(file, count=150, zoom=1, seed=0):
    """A few of the small digits in the layout of mnist.npz, enlarged `zoom` times."""
    digits = load_small_digits(seed)
    images = np.rint(255 * digits.train_images).astype(np.uint8).repeat(zoom, 1).repeat(zoom, 2)
    labels, test = digits.train_labels, slice(count, count + 100)
    np.savez(
        file,
        x_train=images[:count],
        y_train=labels[:count],
        x_test=images[test],
        y_test=labels[test],
    )
    return file


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def weights(folder):
    """As bytes, so that equal means equal in every bit."""
    return {name: x.numpy().tobytes() for name, x in load_model(folder).state_dict().items()}


def files(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def complaint(capsys):
    """The message of a command that failed before it trained, which must be one line."""
    (line,) = capsys.readouterr().err.splitlines()
    return line


def write_copies(file, count=60, copies=3):
    """Some of the small digits, each several times, in a file that has no test part."""
    digits = load_small_digits(0)
    images, labels = np.rint(255 * digits.train_images[:count]), digits.train_labels[:count]
    np.savez(file, x=np.tile(images.astype(np.uint8), (copies, 1, 1)), y=np.tile(labels, copies))
    return file
