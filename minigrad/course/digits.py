"""The handwritten digits of the last step.

They are the 1,797 test images of "Optical Recognition of Handwritten Digits", by E. Alpaydin and
C. Kaynak (1998), from the UCI Machine Learning Repository. scikit-learn ships the same ones, but
is a large download for a browser.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np

from .values import Array

FILE = Path(__file__).parent / "material" / "digits.npz"
HELD_OUT = 360


def load_digits() -> tuple[Array, Array, Array, Array]:
    """1,437 images to train on and their labels, then 360 images to test on and their labels.

    An image is a row of 64 numbers, for its 8 by 8 pixels. They are shifted and scaled so that the
    training images have a mean of 0 and a deviation of 1. A label is a digit, from 0 to 9.
    """
    with np.load(FILE) as file:
        images, labels = file["images"].astype(float), file["labels"].astype(np.int64)
    test, train = np.split(np.random.RandomState(0).permutation(len(labels)), [HELD_OUT])
    images -= images[train].mean()
    images /= images[train].std()
    return images[train], labels[train], images[test], labels[test]
