"""Making a model's confidence honest: of the answers given at 90%, nine in ten should be right."""

from bisect import bisect

import numpy as np
from numpy.typing import NDArray

from minigrad import Tensor
from minigrad.stance import set_stance

from .classifier import Classifier

TEMPERATURES = np.geomspace(0.1, 10, 463).tolist()  # in steps of 1%


def calibrate(model: Classifier, scores: Tensor, labels: NDArray[np.int64]) -> None:
    """Set the temperature at which the mean confidence of held-out scores equals their accuracy.

    This changes no answer. A few images that are all right do not prove a model perfect, so
    one right and one wrong answer are counted besides.
    """
    accuracy = (np.sum(scores.numpy().argmax(1) == labels) + 1) / (len(labels) + 2)

    def shortfall(temperature: float) -> float:
        return float(accuracy - model.to_probabilities(scores / temperature).numpy().max(1).mean())

    with set_stance("force_eager"):  # A few softmaxes are not worth the wait for the compiler.
        model.temperature = TEMPERATURES[bisect(TEMPERATURES[:-1], 0.0, key=shortfall)]
