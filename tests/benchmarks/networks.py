"""The networks that are raced, each built the same in minigrad, PyTorch and JAX."""

import random
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from families import FAMILIES, Transformer
from minigrad_models.datasets import mnist_file

BATCHES = 20  # Each contestant cycles through the same ones. `scan` takes them in one call.


@dataclass
class Network:
    """A perceptron."""

    widths: tuple
    batch: int
    activation: str = "ReLU"
    optimizer: str = "SGD"
    measure: str = "mean squares"
    data: str = "normal"
    rate: float = 1e-3

    def __str__(self):
        shape = "-".join(map(str, self.widths))
        return f"{shape}, batch {self.batch}, {self.activation}, {self.optimizer}"

    @property
    def operations(self):
        """In a step's products. The first layer has two, since its input needs no gradient."""
        first, *others = (before * after for before, after in pairwise(self.widths))
        return 2 * self.batch * (2 * first + 3 * sum(others))

    def batches(self, mnist, count):
        """Inputs and targets, with the batches along the first axis."""
        rng, rows = np.random.default_rng(0), count * self.batch
        if self.data == "digits":
            from sklearn.datasets import load_digits

            x, labels = load_digits(return_X_y=True)
            x = (x - x.mean(0)) / np.maximum(x.std(0), 1)
        elif self.data == "mnist":
            with np.load(mnist or mnist_file()) as file:
                x, labels = file["x_train"][:rows].reshape(rows, -1) / 255, file["y_train"]
        else:
            x = rng.normal(size=(rows, self.widths[0]))
            labels = (x @ rng.normal(size=(self.widths[0], self.widths[-1]))).argmax(1)
        picked = np.arange(rows) % len(x)
        x, y = x[picked].astype(np.float32), labels[picked].astype(np.int64)
        if self.measure != "cross-entropy":
            y = np.eye(self.widths[-1], dtype=np.float32)[y]
        return [part.reshape(count, self.batch, *part.shape[1:]) for part in (x, y)]

    def build(self, library):
        """The model under minigrad or PyTorch. One seed gives both the same weights."""
        nn, activation = library.nn, getattr(library.nn, self.activation)
        library.manual_seed(0)
        layers = [x for pair in pairwise(self.widths) for x in (nn.Linear(*pair), activation())]
        return nn.Sequential(*(layers if self.measure == "half squares" else layers[:-1]))

    def loss(self, library, model, x, y):
        functional = library.nn.functional
        if self.measure == "half squares":
            return functional.mse_loss(model(x), y, reduction="sum") / 2
        if self.measure == "mean squares":
            return functional.mse_loss(model(x), y)
        return functional.cross_entropy(model(x), y)

    def jax_loss(self, jax, weights, x, y):
        """The weights come transposed, which JAX multiplies by more quickly."""
        others = {"GELU": lambda x: jax.nn.gelu(x, approximate=False), "Tanh": jax.numpy.tanh}
        activation = others.get(self.activation) or getattr(jax.nn, self.activation.lower())
        for i in range(0, len(weights), 2):
            x = x @ weights[f"{i}.weight"] + weights[f"{i}.bias"]
            if i + 2 < len(weights) or self.measure == "half squares":
                x = activation(x)
        if self.measure == "cross-entropy":
            return -jax.numpy.take_along_axis(jax.nn.log_softmax(x), y[:, None], 1).mean()
        return ((x - y) ** 2).sum() / 2 if self.measure == "half squares" else ((x - y) ** 2).mean()


NETWORKS = {
    "digits": Network((64, 256, 64, 10), 16, "Sigmoid", "SGD", "half squares", "digits", 0.01),
    "mnist": Network((784, 256, 128, 10), 100, data="mnist"),
    "mnist-adam": Network((784, 256, 128, 10), 100, "ReLU", "Adam", "cross-entropy", "mnist"),
    "tiny": Network((7, 13, 3), 1, "Tanh"),
    "small": Network((30, 51, 51, 7), 32, "GELU", "Adam", "cross-entropy"),
    "narrow": Network((11, 23, 23, 23, 5), 512, "Tanh", "RMSprop"),
    "medium": Network((101, 203, 77, 10), 50, "ReLU", "momentum", "cross-entropy"),
    "one-row": Network((500, 1000, 9), 1, "Sigmoid"),
    "few-rows": Network((333, 777, 555, 11), 7, "ReLU", "Adam", "cross-entropy"),
    "wide": Network((257, 511, 129, 17), 200, "Tanh", "Adam"),
    "large": Network((1000, 999, 1000, 10), 512, "ReLU", "SGD", "cross-entropy"),
} | FAMILIES


def redrawn(network, seed):
    """The network with each size drawn anew, from 0.7 to 1.4 times as large.

    Those on real digits are the recipes of `minigrad train`, and stay as they are.
    """
    draw = random.Random(f"{seed} {network}")

    def near(size):
        return round(size * 2 ** draw.uniform(-0.5, 0.5))

    if isinstance(network, Network):
        sizes = {"widths": tuple(map(near, network.widths)), "batch": near(network.batch)}
        return replace(network, **sizes) if network.data == "normal" else network
    width = 4 * near(network.width / 4) if isinstance(network, Transformer) else near(network.width)
    return replace(network, batch=near(network.batch), width=width, length=near(network.length))


def training_step(library, network):
    model = network.build(library)
    if network.optimizer == "momentum":
        optimizer = library.optim.SGD(model.parameters(), network.rate, momentum=0.9)
    else:  # PyTorch's Adam is quickest fused. To minigrad that makes no difference.
        fused = {"fused": True} if network.optimizer == "Adam" else {}
        make = getattr(library.optim, network.optimizer)
        optimizer = make(model.parameters(), network.rate, **fused)

    def step(x, y):
        optimizer.zero_grad()
        loss = network.loss(library, model, x, y)
        loss.backward()
        optimizer.step()
        return loss

    return step


def jax_step(network, model):
    """A pure `step(state, (x, y)) -> (state, loss)`, and the state with the model's weights."""
    import jax
    import jax.numpy as jnp

    names = [name for name, _ in model.named_parameters()]

    def loss_of(weights, x, y):
        return network.jax_loss(jax, dict(zip(names, weights)), x, y)

    def update(weight, g, mean, square, count):
        if network.optimizer == "momentum":
            g = mean = 0.9 * mean + g
        elif network.optimizer == "RMSprop":
            square = 0.99 * square + 0.01 * g * g
            g = g / (jnp.sqrt(square) + 1e-8)
        elif network.optimizer == "Adam":
            mean, square = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g * g
            g = mean / (1 - 0.9**count) / (jnp.sqrt(square / (1 - 0.999**count)) + 1e-8)
        return weight - network.rate * g, mean, square

    def step(state, batch):
        weights, means, squares, count = state
        loss, gradients = jax.value_and_grad(loss_of)(weights, *batch)
        count = None if count is None else count + 1
        new = [update(*parts, count) for parts in zip(weights, gradients, means, squares)]
        return (*map(list, zip(*new)), count), loss

    arrays = [p.detach().numpy() for p in model.parameters()]
    weights = [jnp.array(x.T if isinstance(network, Network) else x) for x in arrays]

    def zeros_for(*optimizers):  # State that an optimizer does not keep would only slow JAX down.
        return [jnp.zeros_like(w) if network.optimizer in optimizers else None for w in weights]

    count = jnp.zeros(()) if network.optimizer == "Adam" else None
    return step, (weights, zeros_for("momentum", "Adam"), zeros_for("RMSprop", "Adam"), count)
