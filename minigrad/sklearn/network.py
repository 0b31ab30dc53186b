"""The network inside the estimators."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from ..api import Tensor, no_grad
from ..api.creation import tensor
from ..autograd import Function
from ..core.extension import array_of, array_to_write
from ..nn import functional as F
from ..ops.primitives import Array

CHUNK = 1024  # Rows at a time outside training, so that memory does not grow with their number.

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "identity": lambda x: x,
    "logistic": F.sigmoid,
    "tanh": F.tanh,
    "relu": F.relu,
}


class Output(NamedTuple):
    """The last layer's activation, and the loss that goes with it."""

    activation: Callable[[Tensor], Tensor]
    loss: Callable[[Tensor, Tensor], Tensor]  # Elementwise, of the scores and the targets.


def _poisson(scores: Tensor, counts: Tensor) -> Tensor:
    """Half the Poisson deviance, which is 0 where the prediction, exp(score), equals the count."""
    return counts * ((counts + (counts == 0)).log() - scores - 1) + scores.exp()


OUTPUTS = {
    "softmax": Output(lambda z: z.softmax(1), lambda z, y: -y * z.log_softmax(1)),
    "logistic": Output(
        F.sigmoid, lambda z, y: F.binary_cross_entropy_with_logits(z, y, reduction="none")
    ),
    "identity": Output(lambda z: z, lambda z, y: F.mse_loss(z, y, reduction="none") / 2),
    "exp": Output(Tensor.exp, _poisson),
}


class SparseProduct(Function):
    """`rows @ weight.T` for a SciPy sparse matrix, which may be far too wide to make dense."""

    @staticmethod
    def forward(ctx: Any, rows: Any, weight: Tensor) -> Tensor:
        ctx.rows = rows
        return tensor(rows @ weight.detach().numpy().T)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, tensor(grad.numpy().T @ ctx.rows)


class Network:
    """A multi-layer perceptron, whose `forward` gives the scores before the last activation.

    `arrays` holds each layer's weights and then each layer's biases. There, as in scikit-learn, a
    weight is (inputs, outputs). The parameters are transposed, as in `nn.Linear`.
    """

    def __init__(self, arrays: Sequence[Array], activation: str, output: str) -> None:
        self.parameters = [tensor(array.T, requires_grad=True) for array in arrays]
        self.weights = self.parameters[: len(arrays) // 2]
        self.biases = self.parameters[len(arrays) // 2 :]
        self.activation, self.output = ACTIVATIONS[activation], OUTPUTS[output]

    def forward(self, x: Any) -> Tensor:
        (weight, bias), *others = zip(self.weights, self.biases)
        if issparse(x):
            scores: Tensor = SparseProduct.apply(x, weight) + bias
        else:
            scores = F.linear(x, weight, bias)
        for weight, bias in others:
            scores = F.linear(self.activation(scores), weight, bias)
        return scores

    def loss(self, x: Any, targets: Tensor, row_weights: Tensor) -> Tensor:
        """The weighted sum of the rows' losses. `row_weights` has the shape (rows, 1)."""
        return (self.output.loss(self.forward(x), targets) * row_weights).sum()

    def squared_weights(self) -> float:
        """The sum of the squares of all weights, without the biases, for the L2 penalty."""
        # Not np.dot, which would wake BLAS's threads to spin beside those of a compiled step.
        arrays = map(array_of, self.weights)
        return sum(float(np.einsum("ij,ij", array, array)) for array in arrays)

    @no_grad()
    def predict(self, x: Any) -> Array:
        """The outputs for the rows of `x`, after the last activation."""
        parts = [self.output.activation(self.forward(x[rows])) for rows in chunks(x.shape[0])]
        return np.concatenate([part.numpy() for part in parts])

    def arrays(self) -> list[Array]:
        """Copies of the weights and then the biases, in scikit-learn's layout."""
        return [array_of(parameter).T.copy() for parameter in self.parameters]

    def load(self, arrays: Sequence[Array]) -> None:
        """Copy a list like that of `arrays` into the parameters."""
        for parameter, array in zip(self.parameters, arrays, strict=True):
            array_to_write(parameter)[...] = array.T


def chunks(rows: int) -> list[slice]:
    """Slices that cover `rows` rows, CHUNK at a time."""
    return [slice(start, start + CHUNK) for start in range(0, rows, CHUNK)]
