"""Mistakes in a model and its settings: hidden layers, cut graphs, the rate, and dead units."""

import inspect
import itertools
import math
import re
import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...api import Tensor
from ...nn import Module, Parameter
from .. import formats
from .events import Firing, Key, Pass, Place, Squashing, Update
from .history import Finding, History

LEAST_EXAMPLES = 16  # A unit that is silent on fewer may well be alive.
LEAST_WEIGHTS = 100  # In a smaller model, one step may rightly change the weights by their size.


def unlisted_parameters(history: History) -> Iterator[Finding]:
    """A module keeps weights where `parameters()` does not look, and so they are never updated."""
    neglected = history.neglected() if history.updates or history.changed else set()
    for module in history.modules:
        listed = history.keys(module.parameters())
        for name, value in vars(module).items():
            if keys := history.keys(_tensors_in(value)) & neglected - listed:
                neglected -= keys
                yield _unlisted(module, name, value, len(keys))


def _unlisted(module: Module, name: str, value: Any, count: int) -> Finding:
    if isinstance(value, Tensor):
        kind, what = "plain tensor", "a Tensor and no Parameter, so parameters() leaves it out"
    else:
        kind, weights = "plain list", formats.count(count, "weight")
        what = f"a plain {type(value).__name__}, so parameters() leaves out the {weights} in it"
    return Finding(
        kind,
        f"{type(module).__name__}.{name} is {what}. Gradients arrive there, but no update does.",
        _assignment_of(module, name),
        f"Wrap it in nn.{_container_for(value)}(...).",
    )


def _tensors_in(value: Any, depth: int = 3) -> list[Tensor]:
    if isinstance(value, Module | Tensor):
        return list(value.parameters()) if isinstance(value, Module) else [value]
    items = value.values() if isinstance(value, dict) else value
    if depth and isinstance(value, list | tuple | set | dict):
        return [x for item in items for x in _tensors_in(item, depth - 1)]
    return []


def _container_for(value: Any) -> str:
    if isinstance(value, Tensor):
        return Parameter.__name__
    items = value.values() if isinstance(value, dict) else value
    holds = "Parameter" if all(isinstance(x, Tensor) for x in items) else "Module"
    return holds + ("Dict" if isinstance(value, dict) else "List")


def _assignment_of(module: Module, name: str) -> Place | None:
    """The line of the module's `__init__` that sets this attribute."""
    for kind in type(module).__mro__:
        try:
            code = inspect.unwrap(vars(kind)["__init__"]).__code__
            lines, first = inspect.getsourcelines(code)
        except (KeyError, AttributeError, OSError):
            continue
        for number, line in enumerate(lines, first):
            if re.search(rf"\.{re.escape(name)}\b.*=", line):
                return Place(code.co_filename, number)
    return None


def squashed_twice(history: History) -> Iterator[Finding]:
    """A loss that applies a softmax or a sigmoid itself was given the result of one."""
    for event in {each.loss: each for each in history.of(Squashing)}.values():
        squash = "sigmoid" if event.loss.startswith("binary") else "softmax"
        source = f"the layer {history.name(event.layer)}" if event.layer else f"the {squash}"
        given = f"{event.loss} was given probabilities, from {source}."
        if event.loss == "nll_loss":
            evidence = f"{given} It expects their logarithms."
            cure = "Use log_softmax, or give the raw scores to cross_entropy."
        else:
            evidence = (
                f"{given} It applies a {squash} itself, so it sees scores from 0 to 1 only: the "
                f"loss cannot get low, and its gradients are small."
            )
            cure = f"Give the loss the raw scores. Apply the {squash} only to read a prediction."
        yield Finding(f"{squash} before the loss", evidence, event.place, cure)


def cut_graph(history: History) -> Iterator[Finding]:
    """Weights that an optimizer holds took part in a value, which then lost its graph."""
    unreached = history.optimized - history.in_a_graph - history.changed
    while history.passes and (cut := history.cut_before(unreached)) is not None:
        yield Finding(
            "cut graph",
            f"No gradient ever reached {history.names(cut.leaves & unreached)}, though the "
            f"optimizer holds them. This line takes values that were computed from them, and "
            f"leaves their graph behind.",
            cut.place,
            "Between the weights and the loss, use no detach(), .data, numpy(), item(), tensor(), "
            "argmax() or comparison. If you mean to freeze them, use requires_grad_(False).",
        )
        unreached -= cut.leaves


def zero_gradients(history: History) -> Iterator[Finding]:
    """The graph is whole, but its slope is zero: a step function is as good as a cut."""
    passes = history.passes
    has_slope = any(x.has_gradient for each in passes for x in each.after.values())
    if len(passes) > 2 and history.reached and not has_slope and all(x.loss for x in passes):
        yield Finding(
            "zero gradient",
            f"In {len(passes)} backward passes, every gradient was exactly zero.",
            passes[-1].place,
            "Look for a flat op between the weights and the loss: round, sign, floor, a clamp "
            "that always bites, or weights that all start at zero. study.draw(loss) shows "
            "where the gradient ends.",
        )


def bad_losses(history: History) -> Iterator[Finding]:
    """The loss explodes although the updates go downhill, or it stops being a number."""
    for place, passes in history.steps_by_place().items():
        losses = [each.loss for each in passes if each.loss is not None]
        if len(losses) < max(len(passes), 2):
            continue
        finite = next((i for i, x in enumerate(losses) if not math.isfinite(x)), len(losses))
        if finite and _descends(passes) and _explodes(losses, finite, passes):
            yield _rate_too_high(history, passes[0], losses, max(losses[:finite]))
            return
        if not math.isfinite(losses[-1]):
            yield Finding(
                "loss not finite",
                f"The loss became {losses[finite]} at step {finite + 1}, with no rise before that.",
                place,
                "Run the loop inside autograd.detect_anomaly(), which names the op that made it.",
            )
            return


def _rate_too_high(history: History, first: Pass, losses: list[float], peak: float) -> Finding:
    course = [formats.number(x, 3) for x in dict.fromkeys([losses[0], peak, losses[-1]])]
    update = next((x for x in history.of(Update) if x.after.keys() & first.after.keys()), None)
    groups = update.optimizer.param_groups if update else []
    rates = [float(group["lr"]) for group in groups if "lr" in group]
    rate = f"the learning rate of {max(rates):g}" if rates else "the learning rate"
    return Finding(
        "rate too high",
        f"The loss went from {' to '.join(course)} in {len(losses)} steps, although the updates "
        f"point downhill. They are so long that they overshoot.",
        update.place if update else first.place,
        f"Divide {rate} by 10, again and again, until the loss falls. Large inputs and a summed "
        f"loss act like a high rate, so standardise the inputs and take the mean.",
    )


def _sampled(each: Pass, keys: list[Key], field: str = "values") -> Any:
    return np.concatenate([np.zeros(0), *(getattr(each.after[key], field) for key in keys)])


def _descends(passes: list[Pass]) -> bool:
    """Whether the weights' first move was against their gradient. A loop may climb on purpose."""
    for first, second in itertools.pairwise(passes):
        keys = [key for key in first.after if key in second.after]
        moved = _sampled(second, keys) - _sampled(first, keys)
        if moved.any():
            return bool(np.sum(moved * _sampled(first, keys, "gradients")) < 0)
    return passes[0].after.keys().isdisjoint(passes[1].after)  # Weights that are made anew.


def _explodes(losses: list[float], finite: int, passes: list[Pass]) -> bool:
    """Whether the loss grows without end, or a step throws the weights away and nothing recovers.

    The first `finite` losses are finite. A loss may also jump from batch to batch, so one large
    value proves nothing.
    """
    first, peak = losses[0], max(losses[:finite])
    if first <= 0:
        return False
    if finite < len(losses):
        return peak > 10 * first or _largest_jump(passes[: finite + 1]) > 100
    rises = sum(later > earlier for earlier, later in itertools.pairwise(losses))
    if min(losses[-2:]) > 100 * max(losses[:2]) and rises > 0.7 * (len(losses) - 1):
        return True
    is_large = sum(x.size for x in passes[0].after.values()) >= LEAST_WEIGHTS
    return is_large and peak > 3 * first and not _falls(losses) and _largest_jump(passes) > 0.5


def _falls(losses: list[float]) -> bool:
    return statistics.median(losses[len(losses) // 2 :]) < 0.9 * losses[0]


def _largest_jump(passes: list[Pass]) -> float:
    """The most that one step moved the weights, as a multiple of their size at the start."""
    keys = [key for key in passes[0].after if all(key in each.after for each in passes)]
    weights = np.array([_sampled(each, keys) for each in passes])
    jumps = np.linalg.norm(np.diff(weights, axis=0), axis=1)
    size = float(np.linalg.norm(weights[0]))
    return float(np.max(jumps[~np.isnan(jumps)], initial=0)) / size if size else 0


def dead_units(history: History) -> Iterator[Finding]:
    """Most units of a ReLU fired for no example in the second half of the watch."""
    by_layer: dict[Any, list[Firing]] = {}
    for event in history.of(Firing):
        by_layer.setdefault((event.place, id(event.after), event.fired.size), []).append(event)
    courses = [[x.loss or 0.0 for x in passes] for passes in history.steps_by_place().values()]
    # Healthy networks have dead units too, so it takes more of them if the loss is falling.
    most = 0.9 if any(map(_falls, courses)) else 0.7
    for firings in by_layer.values() if courses else ():
        later = firings[len(firings) // 2 :]
        dead = ~np.any([each.fired for each in later], axis=0)
        examples, last = sum(each.examples for each in later), later[-1]
        if examples >= LEAST_EXAMPLES and dead.sum() > most * dead.size:
            layer = f" after {history.name(last.after)}" if last.after is not None else ""
            from_start = not firings[0].fired[dead].any()
            yield Finding(
                "dead units",
                f"{dead.sum():,} of the {formats.count(dead.size, 'unit')} of the ReLU{layer} gave "
                f"0 for each of the last {examples:,} examples, so they get no gradient. They "
                + ("were dead from the start." if from_start else "died during training."),
                last.place,
                "Check the initial weights and biases, standardise the inputs, and put no ReLU "
                "on the output. Or use LeakyReLU."
                if from_start
                else "Lower the learning rate and start from new weights. Or use LeakyReLU.",
            )
            return  # The layers after it see a constant, and may seem dead for that reason alone.
