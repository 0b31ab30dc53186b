"""The classifier and the regressor: how each encodes `y`, and turns outputs into predictions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, unique_labels

from ..ops.primitives import Array
from .fitting import Perceptron


def _supports_partial_fit(estimator: Perceptron) -> bool:
    if estimator.solver == "lbfgs":
        raise AttributeError("partial_fit needs solver='adam' or solver='sgd'")
    return True


class MLPClassifier(ClassifierMixin, Perceptron):  # type: ignore[misc]
    """A multi-layer perceptron for binary, multi-class or multi-label classification.

    It takes the place of `sklearn.neural_network.MLPClassifier`, in pipelines and searches too.

    Args:
        hidden_layer_sizes: The number of units in each hidden layer.
        activation: That of the hidden layers: "relu", "tanh", "logistic" or "identity".
        solver: "adam", "sgd", or "lbfgs", which takes all rows at once and suits small data.
        alpha: The strength of the L2 penalty on the weights.
        batch_size: The rows in a batch. "auto" is 200, or all of them if there are fewer.
        learning_rate_init: The learning rate of "adam", and the first one of "sgd".
        learning_rate: For "sgd": "constant", "invscaling", which lowers the rate with the number of
            rows seen to the power `power_t`, or "adaptive", which divides it by 5 whenever training
            stalls.
        max_iter: The most epochs or, for "lbfgs", iterations.
        max_fun: For "lbfgs", the most evaluations of the loss.
        tol, n_iter_no_change: Training has stalled, and stops, after more than `n_iter_no_change`
            epochs in a row that do not improve by `tol`.
        early_stopping: Judge that by the score on a `validation_fraction` of the rows, which are
            set aside, and keep the best weights.
        shuffle: Take the rows in a new order in each epoch.
        random_state: A seed for the weights, the order and the validation rows.
        verbose: Print the loss after each epoch.
        warm_start: Have `fit` go on from the last fit's weights.
        momentum, nesterovs_momentum: The momentum of "sgd", and whether it is Nesterov's.
        beta_1, beta_2, epsilon: The settings of "adam".
        precision: "auto" trains on large float64 data in float32, and "data" never does.

    Attributes:
        classes_: The labels, in the order of the columns of `predict_proba`.
        coefs_, intercepts_: Each layer's (inputs, outputs) weights and its biases, as arrays.
        loss_curve_: The loss of each epoch.

    >>> from minigrad.sklearn import MLPClassifier
    >>> X, y = [[0.0], [1.0], [4.0], [5.0]], ["low", "low", "high", "high"]
    >>> model = MLPClassifier((8,), solver="lbfgs", random_state=0).fit(X, y)
    >>> model.predict([[0.5], [4.5]]).tolist()
    ['low', 'high']
    """

    @available_if(_supports_partial_fit)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one more epoch. On the first call, `classes` must list every class."""
        if classes is None:
            if not hasattr(self, "coefs_"):
                raise ValueError("classes must be passed on the first call to partial_fit.")
        elif hasattr(self, "coefs_") and not np.array_equal(unique_labels(classes), self.classes_):
            raise ValueError(f"classes was {self.classes_} before, so it cannot be {classes} now")
        return self._fit(X, y, sample_weight, partial=True, classes=classes)

    def predict(self, X: Any) -> Array:
        """The likeliest class of each row of `X` or, after a multi-label fit, 0 or 1 per label."""
        outputs = self._outputs(X)
        return self._binarizer.inverse_transform(outputs)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, as an array of shape (rows, len(classes_))."""
        outputs = self._outputs(X)
        binary = len(self.classes_) == 2 and self.n_outputs_ == 1
        return np.hstack([1 - outputs, outputs]) if binary else outputs

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _targets(self, y: Any, from_scratch: bool, classes: Any) -> tuple[Array, str]:
        if y.ndim == 2 and y.shape[1] == 1:
            y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        if from_scratch:
            self._binarizer = LabelBinarizer().fit(y if classes is None or y.ndim == 2 else classes)
            self.classes_ = self._binarizer.classes_
        has_one_label = y.ndim == 1 and self._binarizer.y_type_ != "multilabel-indicator"
        labels = np.unique(y) if has_one_label else unique_labels(y)
        if unknown := set(labels.tolist()) - set(self.classes_.tolist()):
            raise ValueError(
                f"y has the labels {sorted(unknown)}, which are not in {self.classes_}"
            )
        if not has_one_label:
            return self._binarizer.transform(y), "logistic"
        # LabelBinarizer would take longer to check a small `y` again than an epoch takes.
        one_hot = y[:, None] == self.classes_
        # An only class has the probability 1, which a softmax of one score gives.
        return (one_hot[:, 1:], "logistic") if len(self.classes_) == 2 else (one_hot, "softmax")

    def _validation_score(self, outputs: Array, targets: Array, weights: Array) -> float:
        if self.out_activation_ == "softmax":
            correct = outputs.argmax(axis=1) == targets.argmax(axis=1)
        else:
            correct = ((outputs > 0.5) == targets).all(axis=1)
        return float(np.average(correct, weights=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class MLPRegressor(RegressorMixin, Perceptron):  # type: ignore[misc]
    """A multi-layer perceptron that predicts one number for each row, or several.

    It takes the place of `sklearn.neural_network.MLPRegressor`. `loss` is "squared_error", or
    "poisson" for counts. See `MLPClassifier` for the other arguments, and for the attributes.
    """

    loss: str = "squared_error"

    @available_if(_supports_partial_fit)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one more epoch on the rows `X` and their targets `y`. Returns the estimator."""
        return self._fit(X, y, sample_weight, partial=True)

    def predict(self, X: Any) -> Array:
        """The prediction for each row of `X`: of shape (rows,), or (rows, targets) for several."""
        outputs = self._outputs(X)
        return outputs.ravel() if self.n_outputs_ == 1 else outputs

    def _targets(self, y: Any, from_scratch: bool, classes: Any) -> tuple[Array, str]:
        y = y.toarray() if issparse(y) else y
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        if self.loss == "poisson" and y.min() < 0:
            raise ValueError(f"loss='poisson' is for counts, but y holds {y.min():g}")
        return y.reshape(len(y), -1), "exp" if self.loss == "poisson" else "identity"

    def _validation_score(self, outputs: Array, targets: Array, weights: Array) -> float:
        return float(r2_score(targets, outputs, sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
