"""The data sets to train on: scikit-learn's small digits, MNIST, or the user's own."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

Images = NDArray[np.float32]
Labels = NDArray[np.int64]

TEST_SHARE = 0.2
MNIST_URL = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/mnist.npz"
MNIST_SHA256 = "731c5ac602752760c8e48fbffcf8c3b850d9dc2a2aedcf2cc48468fc17b673d1"


@dataclass(frozen=True)
class Digits:
    """Images are (n, height, width) float32 in 0..1, light ink on black. Labels are int64, 0..9."""

    train_images: Images
    train_labels: Labels
    test_images: Images
    test_labels: Labels

    @property
    def image_size(self) -> tuple[int, int]:
        _, height, width = self.train_images.shape
        return height, width


def split(images: Images, labels: Labels, seed: int) -> Digits:
    """Hold out a random fifth for testing."""
    order = np.random.default_rng(seed).permutation(len(images))
    test, train = np.split(order, [int(np.ceil(TEST_SHARE * len(images)))])
    return Digits(images[train], labels[train], images[test], labels[test])


def load_small_digits(seed: int = 0) -> Digits:
    """The 1,797 8x8 digits that scikit-learn ships, split 80/20 by `seed`."""
    # Importing scikit-learn takes most of a second, so read its file without importing it.
    package = find_spec("sklearn")
    if package is None or package.origin is None:
        raise InputError("the small digits come with scikit-learn, which is not installed")
    file = Path(package.origin).parent / "datasets" / "data" / "digits.csv.gz"
    table = np.loadtxt(file, delimiter=",", dtype=np.uint8)
    images = table[:, :-1].reshape(-1, 8, 8) / np.float32(16)
    return split(images, table[:, -1].astype(np.int64), seed)


def load_mnist() -> Digits:
    """MNIST's 60,000 and 10,000 digits, downloaded once, checked and cached."""
    import pooch

    cache = pooch.os_cache("minigrad")
    try:
        file = pooch.retrieve(MNIST_URL, MNIST_SHA256, "mnist.npz", cache, progressbar=True)
    except (OSError, ValueError) as error:
        raise InputError(
            f"could not download MNIST ({type(error).__name__}); "
            f"fetch {MNIST_URL} yourself and pass it with --data mnist.npz"
        ) from error
    return load(file)


def load(path: str | Path, seed: int = 0, image_size: tuple[int, int] | None = None) -> Digits:
    with np.load(path) as archive:
        return Digits(
            archive["x_train"] / np.float32(255),
            archive["y_train"].astype(np.int64),
            archive["x_test"] / np.float32(255),
            archive["y_test"].astype(np.int64),
        )
