"""Learning rate schedules. Each sets its optimizer's rates whenever its `step` is called.

Call it after `optimizer.step()`, usually once an epoch. Most schedules scale the current rate, so
two on one optimizer multiply together.
"""

from __future__ import annotations

import copy
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..api.operands import setting
from .optimizer import Optimizer

__all__ = [
    "ConstantLR",
    "CosineAnnealingLR",
    "CosineAnnealingWarmRestarts",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "MultiplicativeLR",
    "OneCycleLR",
    "PolynomialLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
]


class _Schedule:
    """What all schedules share. The state dict holds every attribute but those in `_unsaved`."""

    _unsaved: tuple[str, ...] = ("optimizer",)
    _optional: tuple[
        str, ...
    ] = ()  # What a state dict may lack, as PyTorch's or an older one does.

    def __init__(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"a schedule takes an optimizer, not a {type(optimizer).__name__}")
        self.optimizer = optimizer
        self._last_lr = self._rates()

    def _rates(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Iterable[float]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates):
            group["lr"] = rate
        self._last_lr = self._rates()

    def _per_group(self, name: str, value: Any) -> list[Any]:
        """One value for each parameter group, from a list of them or from a single one."""
        count = len(self.optimizer.param_groups)
        values = list(value) if isinstance(value, list | tuple) else [value] * count
        if len(values) != count:
            raise ValueError(f"{name} has {len(values)} values for {count} parameter groups")
        return values

    def get_last_lr(self) -> list[float]:
        """The learning rate of each parameter group, as this schedule last set it."""
        return self._last_lr

    def state_dict(self) -> dict[str, Any]:
        """The schedule's settings and progress. The current rates are saved by the optimizer."""
        return copy.deepcopy({k: v for k, v in vars(self).items() if k not in self._unsaved})

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from what `state_dict` returned."""
        needed = [name for name in self.state_dict() if name not in self._optional]
        if missing := [name for name in needed if name not in state_dict]:
            raise ValueError(f"this state dict is not {type(self).__name__}'s: it lacks {missing}")
        kept = {name: value for name, value in state_dict.items() if name not in self._unsaved}
        vars(self).update(copy.deepcopy(kept))


class LRScheduler(_Schedule):
    """The base class of schedules, which set an optimizer's learning rates as training goes on.

    Call a schedule's `step()` after `optimizer.step()`, usually once an epoch. `last_epoch` counts
    those steps. It is -1 for a new run. To resume one, load the optimizer's state and pass the
    number of the last step.

    A subclass writes `get_lr`, in which `base_lrs` holds each group's initial rate.
    """

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        super().__init__(optimizer)
        groups = optimizer.param_groups
        if last_epoch != -1 and not all("initial_lr" in group for group in groups):
            raise ValueError("to resume at last_epoch, load the optimizer's state dict first")
        self.base_lrs: list[Any] = [group.setdefault("initial_lr", group["lr"]) for group in groups]
        self.last_epoch = last_epoch
        self.step()

    def get_lr(self) -> list[float]:
        """The learning rate of each parameter group at step `last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr")

    def step(self, epoch: Any = None) -> None:
        """Advance by one step, or jump to step `epoch`, and set the learning rates."""
        if epoch is None:
            self.last_epoch += 1
            self._set_rates(self.get_lr())
        else:
            self.last_epoch = epoch
            self._set_rates(self._get_closed_form_lr())

    def _get_closed_form_lr(self) -> list[float]:
        """The rates at `last_epoch`, computed from `base_lrs` and not from the current rates."""
        return self.get_lr()

    def _scaled(self, factor: float) -> list[float]:
        return [rate * factor for rate in self._rates()]


_LRScheduler = LRScheduler  # Its older name, which many subclasses use.


def _positive(name: str, value: int) -> int:
    if not value > 0:
        raise ValueError(f"{name} must be above 0, but is {value}")
    return value


class StepLR(LRScheduler):
    """Multiply the learning rate by `gamma` every `step_size` steps.

    Call its `step()` after the optimizer's, usually once an epoch. To resume a run, `last_epoch` is
    the number of its last step.

    >>> optimizer = optim.SGD(nn.Linear(4, 2).parameters(), lr=1.0)
    >>> schedule = optim.lr_scheduler.StepLR(optimizer, step_size=2, gamma=0.5)
    >>> for epoch in range(5):
    ...     print(schedule.get_last_lr(), end=" ")  # Train for one epoch here.
    ...     schedule.step()
    [1.0] [1.0] [0.5] [0.5] [0.25]
    """

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size, self.gamma = _positive("step_size", step_size), gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        due = self.last_epoch > 0 and self.last_epoch % self.step_size == 0
        return self._scaled(self.gamma if due else 1)

    def _get_closed_form_lr(self) -> list[float]:
        return [rate * self.gamma ** (self.last_epoch // self.step_size) for rate in self.base_lrs]


class ExponentialLR(StepLR):
    """Multiply the learning rate by `gamma` at every step.

    See `LRScheduler` for when to step, and for `last_epoch`.
    """

    _optional = ("step_size",)

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        super().__init__(optimizer, 1, gamma, last_epoch)


class MultiStepLR(LRScheduler):
    """Multiply the learning rate by `gamma` at each step that `milestones` lists.

    See `LRScheduler` for when to step, and for `last_epoch`.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = Counter(map(setting, milestones)), gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._scaled(self.gamma ** self.milestones[setting(self.last_epoch)])

    def _get_closed_form_lr(self) -> list[float]:
        passed = sum(milestone <= self.last_epoch for milestone in self.milestones.elements())
        return [rate * self.gamma**passed for rate in self.base_lrs]

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self.milestones = Counter(self.milestones)  # A file may hold them as a list or a dict.


class _FactorSchedule(LRScheduler):
    """Scale the learning rate by `_factor(step)`, which stops changing at `total_iters`."""

    total_iters: int

    def _factor(self, epoch: int) -> float:
        raise NotImplementedError

    def get_lr(self) -> list[float]:
        if self.last_epoch > self.total_iters:
            return self._rates()
        before = self._factor(self.last_epoch - 1) if self.last_epoch else 1
        return self._scaled(self._factor(self.last_epoch) / before)

    def _get_closed_form_lr(self) -> list[float]:
        factor = self._factor(min(self.last_epoch, self.total_iters))
        return [rate * factor for rate in self.base_lrs]


class ConstantLR(_FactorSchedule):
    """Scale the learning rate by `factor` for the first `total_iters` steps only.

    See `LRScheduler` for when to step, and for `last_epoch`.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not 0 < factor <= 1:
            raise ValueError(f"the factor must be above 0 and at most 1, not {factor}")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1


class PolynomialLR(_FactorSchedule):
    """Scale the learning rate by `(1 - step / total_iters) ** power`, until that reaches 0.

    See `LRScheduler` for when to step, and for `last_epoch`.
    """

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters, self.power = _positive("total_iters", total_iters), power
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return math.pow(1 - epoch / self.total_iters, self.power)


class LinearLR(_FactorSchedule):
    """Scale the learning rate by a factor that goes linearly from `start_factor` to `end_factor`.

    That takes `total_iters` steps. This is the usual warm-up.

    See `LRScheduler` for when to step, and for `last_epoch`.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not (0 < start_factor <= 1 and 0 <= end_factor <= 1):
            raise ValueError(
                f"the factors are at most 1, and the first is above 0, but they are "
                f"{start_factor} and {end_factor}"
            )
        self.start_factor, self.end_factor = start_factor, end_factor
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return _linear(self.start_factor, self.end_factor, epoch / (self.total_iters or 1))


class LambdaLR(LRScheduler):
    """Set the learning rate to its initial value times `lr_lambda(step)`.

    `lr_lambda` is one function, or a list with one for each parameter group.

    See `LRScheduler` for when to step, and for `last_epoch`.
    """

    _unsaved = ("optimizer", "lr_lambdas")
    _optional = ("lr_lambdas",)

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        self.optimizer = optimizer
        self.lr_lambdas = self._per_group("lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [rate * f(self.last_epoch) for rate, f in zip(self.base_lrs, self.lr_lambdas)]

    def state_dict(self) -> dict[str, Any]:
        # The functions are not saved, but PyTorch expects a place for each.
        return super().state_dict() | {"lr_lambdas": [None] * len(self.lr_lambdas)}


class MultiplicativeLR(LambdaLR):
    """At each step, multiply the current learning rate by `lr_lambda(step)`.

    `lr_lambda` is one function, or a list with one for each parameter group. See `LRScheduler` for
    when to step, and for `last_epoch`.
    """

    def get_lr(self) -> list[float]:
        if self.last_epoch == 0:
            return self._rates()
        return [rate * f(self.last_epoch) for rate, f in zip(self._rates(), self.lr_lambdas)]


class SequentialLR(_Schedule):
    """One of the `schedulers` after another, such as a warm-up and then a decay.

    `milestones` lists the steps at which each schedule after the first takes over. Step this
    schedule alone, and not its parts. Its count of steps starts at `last_epoch + 1`.
    """

    _unsaved = ("optimizer", "_schedulers")

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        same_optimizer = all(schedule.optimizer is optimizer for schedule in schedulers)
        if len(milestones) != len(schedulers) - 1 or not same_optimizer:
            raise ValueError("give schedules of this optimizer, and a milestone between each two")
        super().__init__(optimizer)
        self._schedulers, self._milestones = list(schedulers), list(milestones)
        self.last_epoch = last_epoch + 1
        # Each schedule took its first step when it was made, so undo those.
        self._set_rates(schedulers[0].base_lrs)
        schedulers[0].step(0)
        self._last_lr = self._rates()

    def step(self) -> None:
        """Advance the schedule whose turn it is. At a milestone, the next starts at its step 0."""
        self.last_epoch += 1
        current = self._schedulers[sum(start <= self.last_epoch for start in self._milestones)]
        if self.last_epoch in self._milestones:
            current.step(0)
        else:
            current.step()
        self._last_lr = self._rates()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_schedulers": [s.state_dict() for s in self._schedulers]}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        super().load_state_dict(state_dict)
        for schedule, state in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            schedule.load_state_dict(state)


def _linear(start: float, end: float, progress: float) -> float:
    return start + (end - start) * progress


def _cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


class CosineAnnealingLR(LRScheduler):
    """Lower the learning rate to `eta_min` over `T_max` steps, along half a cosine wave.

    From an initial rate `lr`, the rate at step `t` is
    `eta_min + (lr - eta_min) * (1 + cos(pi * t / T_max)) / 2`. See `LRScheduler` for when to step,
    and for `last_epoch`.

    >>> optimizer = optim.SGD(nn.Linear(4, 2).parameters(), lr=1.0)
    >>> schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=10)
    >>> for epoch in range(5):
    ...     schedule.step()
    >>> round(schedule.get_last_lr()[0], 3)
    0.5
    """

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = _positive("T_max", T_max), eta_min
        super().__init__(optimizer, last_epoch)
        if last_epoch != -1:
            self._set_rates(self._get_closed_form_lr())

    def _get_closed_form_lr(self) -> list[float]:
        return [_cosine(rate, self.eta_min, self.last_epoch / self.T_max) for rate in self.base_lrs]

    def get_lr(self) -> list[float]:
        if self.last_epoch == 0:
            return self._rates()
        before = _cosine(1, 0, (self.last_epoch - 1) / self.T_max)
        now = _cosine(1, 0, self.last_epoch / self.T_max)
        if before == 0:  # The rate is at `eta_min`, from where no scaling can raise it again.
            return self._get_closed_form_lr()
        return [_linear(self.eta_min, rate, now / before) for rate in self._rates()]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Lower the learning rate to `eta_min` along half a cosine wave, restore it, and repeat.

    The first cycle takes `T_0` steps, and each later one `T_mult` times as many as the one before.

    See `LRScheduler` for when to step, and for `last_epoch`.
    """

    _optional = ("T_cur", "T_i")

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        self.T_0 = _positive("T_0", T_0)
        self.T_mult = _positive("T_mult", int(T_mult))
        self.eta_min = eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        done = self.last_epoch % self.T_0 if self.T_mult == 1 else self.last_epoch
        length = self.T_0
        while done >= length:
            done, length = done - length, length * self.T_mult
        self.T_cur, self.T_i = done, length  # PyTorch resumes from these.
        return [_cosine(rate, self.eta_min, done / length) for rate in self.base_lrs]


class OneCycleLR(LRScheduler):
    """The 1cycle policy: the learning rate rises and then falls, and momentum does the opposite.

    The rate starts at `max_lr / div_factor`, reaches `max_lr` after the fraction `pct_start` of the
    steps, and ends `final_div_factor` times lower than it began. With `three_phase`, it first falls
    back to its start as quickly as it rose. Call `step` after every batch: `total_steps` times, or
    `epochs * steps_per_epoch`.

    `anneal_strategy` is the shape of each phase, "cos" or "linear". With `cycle_momentum`, the
    momentum, or Adam's first beta, falls from `max_momentum` to `base_momentum` and rises back. To
    resume a run, `last_epoch` is the number of its last step.
    """

    _optional = ("pct_start", "three_phase", "anneal_strategy")

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        if total_steps is None:
            if epochs is None or steps_per_epoch is None:
                raise ValueError("OneCycleLR needs total_steps, or epochs and steps_per_epoch")
            total_steps = epochs * steps_per_epoch
        if not 0 <= pct_start <= 1:
            raise ValueError(f"pct_start is a fraction from 0 to 1, not {pct_start}")
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(f"anneal_strategy is 'cos' or 'linear', not {anneal_strategy!r}")
        if cycle_momentum and not {"momentum", "betas"} & set(optimizer.defaults):
            raise ValueError("this optimizer has no momentum: pass cycle_momentum=False")
        self.optimizer, self.total_steps = optimizer, _positive("total_steps", total_steps)
        self.pct_start, self.three_phase = pct_start, three_phase
        self.anneal_strategy, self.cycle_momentum = anneal_strategy, cycle_momentum
        if last_epoch == -1:
            for group, peak, low, high in zip(
                optimizer.param_groups,
                self._per_group("max_lr", max_lr),
                self._per_group("base_momentum", base_momentum),
                self._per_group("max_momentum", max_momentum),
            ):
                start = peak / div_factor
                group.update(initial_lr=start, max_lr=peak, min_lr=start / final_div_factor)
                if cycle_momentum:
                    group.update(base_momentum=low, max_momentum=high)
        super().__init__(optimizer, last_epoch)

    def _value_now(self, start: float, turn: float, end: float) -> float:
        """The current value on a path from `start` to `turn`, perhaps back, and then to `end`."""
        turn_step = self.pct_start * self.total_steps - 1
        way_back = [(2 * turn_step, start)] if self.three_phase else []
        # The last step of each phase, and the value that it reaches there.
        phases = [(turn_step, turn), *way_back, (self.total_steps - 1, end)]
        first_step = 0.0
        while len(phases) > 1 and self.last_epoch > phases[0][0]:
            first_step, start = phases.pop(0)
        last_step, goal = phases[0]
        length = last_step - first_step
        progress = (self.last_epoch - first_step) / length if length else 1
        anneal = _cosine if self.anneal_strategy == "cos" else _linear
        return anneal(start, goal, progress)

    def get_lr(self) -> list[float]:
        groups = self.optimizer.param_groups
        return [self._value_now(g["initial_lr"], g["max_lr"], g["min_lr"]) for g in groups]

    def step(self, epoch: Any = None) -> None:
        if self.last_epoch >= self.total_steps:
            raise ValueError(f"this OneCycleLR has had all of its {self.total_steps} steps")
        super().step(epoch)
        for group in self.optimizer.param_groups if self.cycle_momentum else ():
            high = group["max_momentum"]
            momentum = self._value_now(high, group["base_momentum"], high)
            if "betas" in group:
                group["betas"] = (momentum, group["betas"][1])
            else:
                group["momentum"] = momentum


class ReduceLROnPlateau(_Schedule):
    """Multiply the learning rate by `factor` when a metric stops improving.

    That is after more than `patience` steps in which it has not beaten its best value by
    `threshold`, which is relative or absolute as `threshold_mode` says. `mode` says whether "min"
    or "max" is best. The count then pauses for `cooldown` steps. No rate goes below `min_lr`, and a
    change of at most `eps` is skipped.

    Pass the metric to each step, as in `schedule.step(validation_loss)`.

    >>> optimizer = optim.SGD(nn.Linear(4, 2).parameters(), lr=1.0)
    >>> schedule = optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=1)
    >>> for validation_loss in 0.9, 0.5, 0.6, 0.6:
    ...     schedule.step(validation_loss)
    >>> schedule.get_last_lr()
    [0.1]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        if mode not in ("min", "max") or threshold_mode not in ("rel", "abs") or factor >= 1:
            raise ValueError(
                f"mode is 'min' or 'max', threshold_mode is 'rel' or 'abs', and factor is below 1, "
                f"but they are {mode!r}, {threshold_mode!r} and {factor}"
            )
        super().__init__(optimizer)
        self.mode, self.factor, self.patience = mode, factor, patience
        self.threshold, self.threshold_mode = threshold, threshold_mode
        self.cooldown, self.min_lrs, self.eps = cooldown, self._per_group("min_lr", min_lr), eps
        self.best = math.inf if mode == "min" else -math.inf
        self.num_bad_epochs = self.cooldown_counter = self.last_epoch = 0

    def _improved(self, value: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        required = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return value < required if self.mode == "min" else value > required

    def step(self, metrics: Any, epoch: int | None = None) -> None:
        """Record the latest value of the metric, and lower the learning rates if that is due."""
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.num_bad_epochs += 1
        if self._improved(float(metrics)):
            self.best, self.num_bad_epochs = float(metrics), 0
        if self.cooldown_counter:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        rates = self._rates()
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            lower = [max(rate * self.factor, least) for rate, least in zip(rates, self.min_lrs)]
            rates = [new if old - new > self.eps else old for old, new in zip(rates, lower)]
        self._set_rates(rates)
