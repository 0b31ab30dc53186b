"""The checks of what is built on the engine: modules, gradient descent and the digits network."""

from typing import Any

import numpy as np

from .digits import load_digits
from .mistakes import Box, Comparison, Mistake, compared, mistake_in
from .running import Names, Run
from .scenarios import Probe, follow
from .values import Array, as_array, same

WIDTHS = (64, 256, 64, 10)
ACCURACY = 0.9
MOST_LINES = 150_000_000  # Enough for about a thousand epochs.
# Lines that put things into a module, how often `parameters()` lists each, and what a miss means.
CONTENTS = [
    (
        {"model.w = Parameter(1.0)": {"model.w": 1}},
        "`vars(self)` is a dict of the module's attributes. List each value that is a Parameter.",
    ),
    (
        {"model.scale = Tensor(2.0)": {"model.scale": 0}, "model.name = 'small'": {}},
        "Only a Parameter is to be trained. Pass over plain Tensors, and anything else.",
    ),
    (
        {"model.inner = Module()": {}, "model.inner.w = Parameter(1.0)": {"model.inner.w": 1}},
        "A module inside a module has parameters too. Ask it for them, and add them to the list.",
    ),
    (
        {
            "model.layers = [Module(), Parameter(2.0), 3]": {"model.layers[1]": 1},
            "model.layers[0].w = Parameter(1.0)": {"model.layers[0].w": 1},
        },
        "Look inside lists too. `Sequential` keeps its layers in one, and they would never learn.",
    ),
    (
        {
            "model.w = Parameter(1.0)": {"model.w": 1},
            "model.inner = Module()": {},
            "model.inner.w = model.w": {},
        },
        "A parameter that can be reached in two ways is listed once, or it would be moved twice.",
    ),
]


def check_module(work: Names) -> Mistake | None:
    """Step 8: `parameters`, `Linear` and `Sequential`."""
    mistakes = (_parameters(work, contents, cause) for contents, cause in CONTENTS)
    return next(filter(None, mistakes), None) or _linear(work) or _sequential(work)


def _parameters(work: Names, contents: dict[str, dict[str, int]], cause: str) -> Mistake | None:
    run = Run(dict(work))
    lines = ["model = Module()", *contents, "found = list(model.parameters())"]
    if not run.do(lines):
        return mistake_in(run, [], "" if "NoneType" in str(run.error) else cause)
    found, parts = run.names["found"], []
    for line, counts in contents.items():
        parts += [Box(line)] if not counts else []
        for path, count in counts.items():
            times = sum(item is run.ask(path) for item in found)
            parts.append(Box(line, (), "", compared(f"times {path} is listed", times, count)))
    total = sum(sum(counts.values()) for counts in contents.values())
    whole = Box(lines[-1], tuple(range(len(parts))), "", compared("len(found)", len(found), total))
    mistake = mistake_in(run, [*parts, whole], cause)
    return None if all(each.agrees for each in mistake.comparisons) else mistake


def _linear(work: Names) -> Mistake | None:
    shapes = "The weight has the shape (inputs, outputs), and the bias has the shape (outputs,)."
    return (
        follow(
            work,
            Probe("layer = Linear(3, 2)", "layer.weight.data.shape", (3, 2), shapes),
            Probe("", "layer.bias.data.shape", (2,), shapes),
            Probe(
                "found = list(layer.parameters())", "len(found)", 2,
                "The weight and the bias must be Parameters, or training will not find them.",
            ),
        )
        or _first_weights(work)
        or follow(
            work,
            Probe(
                "layer = Linear(2, 1)\n"
                "layer.weight.data = np.array([[3.0], [-2.0]])\n"
                "layer.bias.data = np.array([7.0])\n"
                "y = layer(Tensor([[1.0, 4.0]]))",
                "y.data", np.array([[2.0]]), _FORWARD,
            ),
            Probe("y.sum().backward()", "layer.weight.grad", np.array([[1.0], [4.0]]), _FORWARD),
            Probe("", "layer.bias.grad", np.ones(1), _FORWARD),
        )
    )  # fmt: skip


_FORWARD = (
    "A layer computes `x @ weight + bias` with the Tensors themselves. Whatever is computed from "
    "their `.data` is not recorded, so no gradient can come back through it."
)


def _first_weights(work: Names) -> Mistake | None:
    run = Run(dict(work))
    run.do(["layer = Linear(400, 50)"])
    weight = as_array(run.ask("layer.weight.data"))
    spread = 0.0 if weight is None else float(weight.std(axis=-1).mean())
    if weight is not None and 0.015 < spread < 0.15 and abs(weight.mean()) < spread / 2:
        return None
    if spread < 1e-12:
        cause = "Units that start alike get alike gradients, and so stay alike for ever. "
    elif spread >= 0.15:
        cause = "Large weights push the sigmoids to 0 or 1, where almost no gradient gets through. "
    else:
        cause = ""
    cause += "Draw the weights at random around 0, with a deviation of about `1 / sqrt(inputs)`."
    yours = f"{0 if weight is None else weight.mean():.2g} and {spread:.2g}"
    comparison = Comparison("the weights' mean and deviation", yours, "about 0 and 0.05", False)
    return mistake_in(run, [Box(run.lines[0], (), "", comparison)], cause)


def _sequential(work: Names) -> Mistake | None:
    def right(names: Names) -> Any:
        return _forward([names["first"].weight, names["first"].bias], np.array([[1.0, 4.0]]))

    return follow(
        work,
        Probe(
            "first = Linear(2, 3)\ny = Sequential(first, Sigmoid())(Tensor([[1.0, 4.0]]))",
            "y.data", right,
            "Each layer is handed the output of the one before, and the last output is returned.",
        ),
    )  # fmt: skip


def check_sgd(work: Names) -> Mistake | None:
    """Step 9: `step` and `zero_grad`."""
    start = "w = Parameter(3.0)\noptimizer = SGD([w], lr=0.1)\n(w * w).backward()"
    forget = "`zero_grad` must clear each parameter's `.grad`, or old gradients add to new ones."
    every = "Every parameter that has a gradient moves, and one whose `.grad` is None stays."
    return follow(
        work,
        Probe(start, "w.grad", 6, ""),
        Probe("optimizer.step()", "w.data", 2.4, _fault_of_step),
        Probe("optimizer.zero_grad()\n(w * w).backward()", "w.grad", 4.8, forget),
        Probe("optimizer.step()", "w.data", 1.92, "Each step uses the newest gradient alone."),
    ) or follow(
        work,
        Probe(
            "unused, v, w = Parameter(1.0), Parameter([1.0, 2.0]), Parameter(4.0)\n"
            "optimizer = SGD([unused, v, w], lr=0.5)\n"
            "(v * w).sum().backward()\n"
            "optimizer.step()",
            "np.hstack([unused.data, v.data, w.data])", np.array([1, -1, 0, 2.5]), every,
        ),
        Probe(
            "optimizer.zero_grad()\n(v * w).sum().backward()",
            "np.hstack([v.grad, w.grad])", np.array([2.5, 2.5, -1]), forget,
        ),
    )  # fmt: skip


def _fault_of_step(yours: Any) -> str:
    if same(yours, 3.6):
        return "This goes uphill. The gradient points to where the loss grows, so subtract it."
    if same(yours, 3):
        return (
            "The parameter has not moved. `p = p - ...` makes a new Tensor, and the model still "
            "holds the old one. Change `p.data` instead."
        )
    if same(yours, -3):
        return "The gradient must be multiplied by the learning rate, `self.lr`."
    return "A step takes `lr` times the gradient off each parameter's `.data`."


def check_digits(work: Names) -> Mistake | str:
    """Step 10: the network and its loss are right, and it learns to read unseen digits."""
    loss = "The loss is half of the sum of the squared differences, computed with Tensors."
    mistake = _network(work) or follow(
        work,
        Probe(
            "outputs = Tensor([[1.0, 4.0], [0.0, 2.0]])\n"
            "loss = squared_error(outputs, Tensor([[0.0, 1.0], [2.0, 2.0]]))",
            "loss.data", 7, loss,
        ),
        Probe("loss.backward()", "outputs.grad", np.array([[1, 3], [-2, 0]]), loss),
    )  # fmt: skip
    return mistake or _training(work)


def _network(work: Names) -> Mistake | None:
    def right(names: Names) -> Any:
        return _forward(list(names["model"].parameters()), np.ones((1, WIDTHS[0])))

    layers = "The network is Linear(64, 256), Linear(256, 64) and Linear(64, 10), and each of the "
    layers += "three is followed by a Sigmoid."
    question = "sorted(p.data.shape for p in model.parameters())"
    shapes = [(10,), (64,), (64, 10), (64, 256), (256,), (256, 64)]
    return follow(
        work,
        Probe("model = digits_network()", question, shapes, layers),
        Probe("y = model(Tensor(np.ones((1, 64))))", "y.data", right, layers),
    )


def _forward(parameters: list[Any], x: Array) -> Array:
    """What sigmoid layers with these weights and biases compute. Their shapes tell them apart."""
    left = {parameter.data.shape: parameter.data for parameter in parameters}
    sizes = WIDTHS[1:] if len(left) > 2 else [min(left, key=len)[0]]
    for size in sizes:
        x = 1 / (1 + np.exp(-(x @ left[x.shape[1], size] + left[size,])))
    return x


def _training(work: Names) -> Mistake | str:
    images, labels, test_images, test_labels = load_digits()
    run = Run({**work, "load_digits": lambda: (images, labels, None, None)}, MOST_LINES)
    lines = ["images, labels, _, _ = load_digits()", "model = digits_network()"]
    if not run.do([*lines, "train(model, images, labels)"]):
        return mistake_in(run)
    outputs = _forward(run.ask("list(model.parameters())"), test_images)
    accuracy = float(np.mean(outputs.argmax(axis=1) == test_labels))
    if accuracy > ACCURACY and run.calls["backward"]:
        return f"On your engine, the network reads {accuracy:.1%} of {len(outputs)} unseen digits."
    comparison = Comparison(
        "unseen digits read", f"{accuracy:.1%}", f"above {ACCURACY:.0%}", accuracy > ACCURACY
    )
    return mistake_in(run, [Box(run.lines[-1], (), "", comparison)], _fault_of_training(run))


def _fault_of_training(run: Run) -> str:
    steps = run.calls["step"]
    if not run.calls["backward"]:
        return "`backward` is never called, so your engine works out no gradients."
    if not steps:
        return "`step` is never called, so the gradients are worked out and never used."
    if run.calls["zero_grad"] < steps - 1:
        return "`zero_grad` is not called for every batch, so old gradients add to the new ones."
    if steps < 500:
        return f"The loop took {steps} steps, and this network needs about a thousand."
    return (
        "Look at the loop's order: `zero_grad` must not come between `backward` and `step`. The "
        "images and the targets must be shuffled alike, and the optimizer must have the parameters "
        "of the `model` that was passed in. If all that is so, try a learning rate nearer to 0.1."
    )
