"""The training procedure that both estimators share: initialisation, epochs and stopping.

Random numbers are drawn in the order in which scikit-learn's perceptrons draw them. So the same
`random_state` gives the same initial weights and the same batches, and either can check the other.
"""

from __future__ import annotations

import math
import warnings
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ..api import enable_grad
from ..ops.primitives import Array
from .arguments import Arguments, as_sizes, check_arguments
from .network import Network
from .solvers import StepSpec, Trainer, TrainingData, lbfgs, trainer_for, worth_compiling

AUTO_BATCH_SIZE = 200
LOWEST_RATE = 1e-6  # Where learning_rate="adaptive" gives up.
FLOATS = (np.float64, np.float32)


class Perceptron(Arguments, BaseEstimator):  # type: ignore[misc]
    """The base class of both estimators.

    Once fitted it holds NumPy arrays and no tensors, so it can be pickled, copied and edited.
    """

    _dtype: np.dtype[Any]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on `X`, of shape (rows, features), for up to `max_iter` epochs.

        Training starts from new weights, unless `warm_start` is set. Returns the estimator.
        """
        return self._fit(X, y, sample_weight, partial=False)

    def _targets(self, y: Any, from_scratch: bool, classes: Any) -> tuple[Array, str]:
        """Encode `y` with a column for each output, and name the activation that suits it."""
        raise NotImplementedError

    def _validation_score(self, outputs: Array, targets: Array, weights: Array) -> float:
        """What early stopping watches: accuracy for a classifier, and R squared for a regressor."""
        raise NotImplementedError

    def _outputs(self, X: Any) -> Array:
        check_is_fitted(self)
        x = validate_data(self, X, accept_sparse="csr", dtype=FLOATS, reset=False)
        network = Network(self.coefs_ + self.intercepts_, self._activation, self.out_activation_)
        return network.predict(x)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit(self, X: Any, y: Any, weights: Any, partial: bool, classes: Any = None) -> Self:
        """Train. If that fails before it has stored new weights, restore every attribute."""
        before = dict(vars(self))
        try:
            with enable_grad():
                self._train(X, y, weights, partial, classes)
        finally:
            if vars(self).get("coefs_") is before.get("coefs_"):
                self.__dict__ = before
        return self

    def _train(self, X: Any, y: Any, weights: Any, partial: bool, classes: Any) -> None:
        check_arguments(self.get_params(deep=False))
        if partial and self.early_stopping:
            raise ValueError("partial_fit runs a single epoch, so early_stopping must be False")
        from_scratch = not (hasattr(self, "coefs_") and (partial or self.warm_start))
        # Batches are taken by row, so ask for row-major order, which a DataFrame does not have.
        checks = {"accept_sparse": "csr", "order": "C", "multi_output": True}
        dtype = FLOATS if from_scratch else self._dtype
        x, y = validate_data(self, X, y, dtype=dtype, reset=from_scratch, **checks)
        targets, output = self._targets(y, from_scratch, classes)
        data = TrainingData(x, targets.astype(x.dtype), _row_weights(weights, len(targets)))
        sizes = (x.shape[1], *map(int, as_sizes(self.hidden_layer_sizes)), targets.shape[1])

        if from_scratch or not partial:
            self._random = check_random_state(self.random_state)
            # Users' pickles hold these attributes, so their names cannot change.
            self._memory: list[dict[str, Array]] = []  # The optimizer's state.
            self._slowing = 1.0  # What learning_rate="adaptive" has divided the rate by.
        if from_scratch:
            arrays = self._initial_weights(sizes, x.dtype, output)
        else:
            arrays = self._resumed_weights(sizes, output)
        self._activation, self._dtype = self.activation, x.dtype
        if self.solver == "lbfgs":
            self._fit_lbfgs(Network(arrays, self.activation, output), data)
        else:
            self._fit_batches(arrays, data, sizes, partial)

    def _initial_weights(self, sizes: tuple[int, ...], dtype: Any, output: str) -> list[Array]:
        """Forget any earlier fit, and draw weights and biases by Glorot's initialisation."""
        self.n_layers_, self.n_outputs_, self.out_activation_ = len(sizes), sizes[-1], output
        self.t_ = 0
        self.loss_curve_: list[float] = []
        self.validation_scores_: list[float] | None = None
        self.best_loss_: float | None = None
        self.best_validation_score_: float | None = None
        weights, biases = [], []
        for inputs, outputs in pairwise(sizes):
            bound = math.sqrt((2 if self.activation == "logistic" else 6) / (inputs + outputs))
            weights.append(self._random.uniform(-bound, bound, (inputs, outputs)).astype(dtype))
            biases.append(self._random.uniform(-bound, bound, outputs).astype(dtype))
        return weights + biases

    def _resumed_weights(self, sizes: tuple[int, ...], output: str) -> list[Array]:
        """The last fit's weights and biases, which must suit these layer sizes and this output."""
        self.loss_curve_ = self.loss_curve_.copy()  # The old one is needed if this fit fails.
        before = (len(self.coefs_[0]), *map(len, self.intercepts_))
        if (sizes, output) != (before, self.out_activation_):
            raise ValueError(
                f"training cannot go on from layers of sizes {before} with {self.out_activation_} "
                f"outputs to {sizes} with {output} outputs. Fit again without warm_start."
            )
        return self.coefs_ + self.intercepts_

    def _store_weights(self, arrays: list[Array], loss: float) -> None:
        _check_finite(loss, *arrays)
        arrays = [array.astype(self._dtype, copy=False) for array in arrays]
        self.coefs_: list[Array] = arrays[: len(arrays) // 2]
        self.intercepts_: list[Array] = arrays[len(arrays) // 2 :]
        self.loss_ = loss

    def _fit_lbfgs(self, network: Network, data: TrainingData) -> None:
        limits = {"maxiter": self.max_iter, "maxfun": self.max_fun, "gtol": self.tol}
        result = lbfgs(network, data, float(self.alpha), **limits)
        self._store_weights(network.arrays(), float(result.fun))
        self.n_iter_ = min(result.nit, self.max_iter)
        self._log(f"{self.n_iter_} iterations: loss {self.loss_:.6f}")
        if not result.success:
            self._warn(f"L-BFGS stopped before it converged ({result.message})")

    def _fit_batches(
        self, arrays: list[Array], data: TrainingData, sizes: tuple[int, ...], partial: bool
    ) -> None:
        rows, held_out = self._split(data)
        epochs = 1 if partial else self.max_iter
        trainer, data = self._prepare(data, sizes, len(rows), epochs)
        trainer.start(arrays, self._memory, **self._optimizer_settings())

        self.n_iter_ = 0
        self._best: list[Array] | None = None  # The weights that validated best.
        try:
            converged = self._run_epochs(trainer, data, rows, held_out, epochs)
        except KeyboardInterrupt:
            if self.n_iter_:
                self._store_result(trainer)
            raise
        self._store_result(trainer)
        if not (converged or partial):
            self._warn(f"training had not converged after max_iter={epochs} epochs")

    def _run_epochs(
        self, trainer: Trainer, data: TrainingData, rows: Array, held_out: Array | None, epochs: int
    ) -> bool:
        """Train for up to `epochs` epochs, and return whether progress stalled before the last."""
        best_score, stalled = -math.inf, 0
        for _ in range(epochs):
            if self.shuffle:
                rows = self._random.permutation(rows)
            score = self._epoch(trainer, data, rows, held_out)
            if score > best_score and held_out is not None:
                self._best, self.best_validation_score_ = trainer.network.arrays(), score
            stalled = 0 if score >= best_score + self.tol else stalled + 1
            best_score = max(best_score, score)
            if stalled > self.n_iter_no_change:
                if not self._lower_rate():
                    return True
                stalled = 0
        return False

    def _store_result(self, trainer: Trainer) -> None:
        self._store_weights(self._best or trainer.network.arrays(), self.loss_curve_[-1])
        self._memory, self._best = trainer.optimizer_state(), None

    def _prepare(
        self, data: TrainingData, sizes: tuple[int, ...], rows: int, epochs: int
    ) -> tuple[Trainer, TrainingData]:
        """The Trainer for this fit, and the data in the dtype that it trains in."""
        size = min(AUTO_BATCH_SIZE if self.batch_size == "auto" else int(self.batch_size), rows)
        steps = epochs * math.ceil(rows / size)
        compiled = worth_compiling(sizes, size, steps) and not issparse(data.x)
        if self.precision == "auto":
            data = data.in_float32_if_worthwhile()
        output, dtype = self.out_activation_, data.x.dtype
        spec = StepSpec(sizes, self.activation, output, dtype, self.solver, size)
        return trainer_for(spec, compiled), data

    def _epoch(
        self, trainer: Trainer, data: TrainingData, rows: Array, held_out: Array | None
    ) -> float:
        """Train on `rows` once. Returns the validation score if there is one, or minus the loss."""
        trainer.set_options(lr=self._learning_rate())
        loss = trainer.epoch(data, rows, float(self.alpha))
        _check_finite(loss)
        self.n_iter_ += 1
        self.t_ += len(rows)
        self.loss_curve_.append(loss)
        self._log(f"epoch {self.n_iter_}: loss {loss:.6f}")
        if held_out is None:
            self.best_loss_ = loss if self.best_loss_ is None else min(loss, self.best_loss_)
            return -loss
        x, targets = data.take(held_out)
        outputs = trainer.network.predict(x)
        _check_finite(outputs)
        score = self._validation_score(outputs, targets, data.weights[held_out])
        self.validation_scores_ = [*(self.validation_scores_ or ()), score]
        self._log(f"epoch {self.n_iter_}: validation score {score:.6f}")
        return score

    def _split(self, data: TrainingData) -> tuple[Array, Array | None]:
        """The rows to train on and, with early stopping, those held out for validation."""
        rows = np.flatnonzero(data.weights)
        if not self.early_stopping:
            return rows, None
        if len(rows) * self.validation_fraction <= 1:
            raise ValueError(
                f"early_stopping needs 2 samples to validate on, and validation_fraction="
                f"{self.validation_fraction} of n_samples={len(rows)} is fewer"
            )
        binary = self.out_activation_ == "logistic" and self.n_outputs_ == 1
        rows, held_out = train_test_split(
            rows,
            test_size=self.validation_fraction,
            random_state=self._random,
            stratify=data.targets[rows] if binary else None,
        )
        return rows, held_out

    def _optimizer_settings(self) -> dict[str, Any]:
        if self.solver == "sgd":
            return {"momentum": float(self.momentum), "nesterov": bool(self.nesterovs_momentum)}
        return {"betas": (float(self.beta_1), float(self.beta_2)), "eps": float(self.epsilon)}

    def _learning_rate(self) -> float:
        scaling = self.solver == "sgd" and self.learning_rate == "invscaling"
        divisor = (self.t_ + 1) ** self.power_t if scaling else self._slowing
        return float(self.learning_rate_init / divisor)

    def _lower_rate(self) -> bool:
        """Lower the learning rate after a stall, if the schedule allows. Returns whether it did."""
        adaptive = self.solver == "sgd" and self.learning_rate == "adaptive"
        if not adaptive or self._learning_rate() <= LOWEST_RATE:
            self._log(f"stopping: no gain of tol={self.tol} in {self.n_iter_no_change} epochs")
            return False
        self._slowing *= 5
        self._log(f"lowering the learning rate to {self._learning_rate():g}")
        return True

    def _log(self, message: str) -> None:
        if self.verbose:
            print(message)

    def _warn(self, message: str) -> None:
        advice = "Raise max_iter, or scale the data."
        warnings.warn(f"{message}. {advice}", ConvergenceWarning, stacklevel=6)


def _check_finite(*values: Any) -> None:
    if not all(np.isfinite(value).all() for value in values):
        raise ValueError(
            "training diverged: the loss or a weight is no longer finite. Scale the data, as "
            "StandardScaler does, or lower learning_rate_init."
        )


def _row_weights(given: Any, rows: int) -> Array:
    if given is None:
        return np.ones(rows)
    given = np.full(rows, given) if np.isscalar(given) else given
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight must have shape {(rows,)}, not {weights.shape}")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight cannot be negative, and the weights cannot all be zero")
    return weights
