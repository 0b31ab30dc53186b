"""L-BFGS: a quasi-Newton method, which estimates the curvature from the latest steps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..api import enable_grad
from ..nn.utils import vector_to_parameters
from ..ops.primitives import Array
from .line_search import Trial, strong_wolfe
from .optimizer import Group, Optimizer, Params, check_numbers


class LBFGS(Optimizer):
    """Limited-memory BFGS, for a smooth loss of `params` that is computed on all the data at once.

    One `step(closure)` runs up to `max_iter` iterations and about `max_eval` evaluations of the
    loss. The closure clears the gradients, computes the loss, calls `backward()` and returns the
    loss. Iteration stops early when no gradient element exceeds `tolerance_grad`, or the loss or
    the parameters change by less than `tolerance_change`. `history_size` steps are remembered, and
    `line_search_fn` is None, for steps of length `lr`, or "strong_wolfe".

    >>> w = minigrad.zeros(1, requires_grad=True)
    >>> optimizer = optim.LBFGS([w])
    >>> def closure():
    ...     optimizer.zero_grad()
    ...     loss = ((w - 3) ** 2).sum()
    ...     loss.backward()
    ...     return loss
    >>> _ = optimizer.step(closure)
    >>> round(w.item(), 3)
    3.0
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        limits = {"max_iter": max_iter, "max_eval": max_eval, "history_size": history_size}
        tolerances = {"tolerance_grad": tolerance_grad, "tolerance_change": tolerance_change}
        super().__init__(
            params, {"lr": lr, **limits, **tolerances, "line_search_fn": line_search_fn}
        )

    def check(self, group: Group) -> None:
        check_numbers(group, "lr", "max_iter", "max_eval", "history_size")
        if self.param_groups:
            raise ValueError("LBFGS moves all parameters as one vector, so it takes one group")
        if (search := group["line_search_fn"]) not in (None, "strong_wolfe"):
            raise ValueError(f"line_search_fn is None or 'strong_wolfe', not {search!r}")

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Run up to `max_iter` iterations, and return the loss from before the first."""
        if closure is None:
            raise TypeError("LBFGS computes the loss again and again, so step needs a closure")
        (group,) = self.param_groups
        state = self.state[group["params"][0]]
        if not state:
            state.update(func_evals=0, n_iter=0, old_stps=[], old_dirs=[])

        def evaluate() -> Any:
            state["func_evals"] += 1
            with enable_grad():
                return closure()

        last_evaluation = state["func_evals"] + group["max_eval"]
        first_loss = evaluate()
        loss, gradient = float(first_loss), self._gradient()
        tolerance = group["tolerance_change"]
        for iteration in range(1, group["max_iter"] + 1):
            if _max_abs(gradient) <= group["tolerance_grad"]:
                break
            direction, step = _next_direction(state, gradient, group)
            start = Trial(0, loss, float(gradient @ direction), gradient)
            if start.slope > -tolerance:
                break
            if group["line_search_fn"]:
                budget = last_evaluation - state["func_evals"]
                step, loss, _, gradient = self._search(evaluate, start, direction, step, budget)
                state["t"] = step
            else:
                self._move_to(self._position() + step * direction)
                if iteration < group["max_iter"]:
                    loss, gradient = float(evaluate()), self._gradient()
            moved = abs(step) * _max_abs(direction)
            converged = moved <= tolerance or abs(loss - start.loss) < tolerance
            if converged or state["func_evals"] >= last_evaluation:
                break
        return first_loss

    def _search(
        self, evaluate: Callable[[], Any], start: Trial, direction: Array, step: float, budget: int
    ) -> Trial:
        """Move the parameters along `direction` to the point that a line search chooses."""
        origin, taken = self._position(), start

        def try_step(step: float) -> Trial:
            self._move_to(origin + step * direction)
            loss, gradient = float(evaluate()), self._gradient()
            return Trial(step, loss, float(gradient @ direction), gradient)

        try:
            taken = strong_wolfe(try_step, start, step, 1e-9 / _max_abs(direction), budget)
        finally:  # An interrupted search leaves the parameters as it found them.
            self._move_to(origin + taken.step * direction)
        return taken

    def _position(self) -> Array:
        """All parameters as one vector."""
        return np.concatenate([p.numpy(force=True).ravel() for p in self._parameters()])

    def _move_to(self, position: Array) -> None:
        vector_to_parameters(position, self._parameters())

    def _gradient(self) -> Array:
        """All gradients as one vector, with zeros for parameters that have none."""
        parts = [p.new_zeros(p.shape) if p.grad is None else p.grad for p in self._parameters()]
        return np.concatenate([part.numpy(force=True).ravel() for part in parts])


def _max_abs(values: Array) -> float:
    return float(np.abs(values).max())


def _next_direction(state: dict[str, Any], gradient: Array, group: Group) -> tuple[Array, float]:
    """Add the last step to the history, and return the next direction and step length.

    The state's keys are PyTorch's: "old_stps" holds the steps and "old_dirs" the changes of the
    gradient, "d" is the last direction and "t" its step length.
    """
    steps, changes = ([np.asarray(x) for x in state[name]] for name in ("old_stps", "old_dirs"))
    lr = float(group["lr"])
    if state["n_iter"]:
        step = np.asarray(state["d"]) * float(state["t"])
        change = gradient - np.asarray(state["prev_flat_grad"])
        if step @ change > 1e-10:  # The curvature condition keeps the estimate positive definite.
            dropped = max(len(steps) + 1 - group["history_size"], 0)
            steps, changes = [*steps, step][dropped:], [*changes, change][dropped:]
    else:
        lr *= min(1, 1 / float(np.abs(gradient).sum()))
    direction = _newton_direction(gradient, steps, changes)
    state.update(old_stps=steps, old_dirs=changes, d=direction, t=lr, prev_flat_grad=gradient)
    state["n_iter"] += 1
    return direction, lr


@np.errstate(all="ignore")
def _newton_direction(gradient: Array, steps: list[Array], changes: list[Array]) -> Array:
    """Minus the gradient times the estimated inverse Hessian, by the two-loop recursion.

    `changes` holds how much each of the `steps` changed the gradient.
    """
    direction, terms = -gradient, []
    for step, change in zip(reversed(steps), reversed(changes)):
        curvature = step @ change
        alpha = step @ direction / curvature
        direction -= alpha * change
        terms.append((step, change, curvature, alpha))
    if steps:
        direction *= steps[-1] @ changes[-1] / (changes[-1] @ changes[-1])
    for step, change, curvature, alpha in reversed(terms):
        direction += (alpha - change @ direction / curvature) * step
    return direction
