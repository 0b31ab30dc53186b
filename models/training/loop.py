"""The one training loop that all recipes share."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import minigrad
from minigrad import Tensor, nn, optim
from minigrad.ops.backend import numpy_only

from ..calibration import calibrate
from ..classifier import DIGITS, Classifier, to_unit
from ..datasets import Digits
from ..errors import Diverged
from ..networks import Standardise
from ..recipe import OPTIMIZERS, Cycle, Recipe, Settings
from ..recipes import recipe_in_edition
from .metrics import Metrics
from .sampling import Rows, hard_example_batches, shuffled


@dataclass
class Progress:
    steps: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    loss_sum: float = 0.0  # Over the steps since the loss was last reported,
    loss_steps: int = 0  # which are this many.


class BaseTraining:
    """How many steps a training takes and how far it has come, whatever kind of model it fits."""

    model: nn.Module

    def __init__(self, settings: Settings, examples: int, eager: bool) -> None:
        self.settings, self.examples, self.eager = settings, examples, eager
        self.progress = Progress()
        self.accuracy_before: float | None = None  # Of a model being fine-tuned, on the test part.
        self.batch_size = min(settings.batch_size, examples)
        self.epoch_steps = math.ceil(examples / self.batch_size)
        self.total_steps = settings.epochs * self.epoch_steps

    @property
    def epochs_done(self) -> int:
        return self.progress.steps // self.epoch_steps

    @property
    def finished(self) -> bool:
        return self.progress.steps >= self.total_steps

    def check_weights(self) -> None:
        """Raise Diverged if a weight is not finite, which the last step's loss would not show."""
        if not all(np.isfinite(x.numpy()).all() for x in self.model.state_dict().values()):
            raise Diverged(f"the weights stopped being finite in epoch {self.epochs_done}")


class Training(BaseTraining):
    """A model in training, with everything that decides how its training goes on."""

    model: Classifier

    def __init__(
        self, model: Classifier, settings: Settings, data: Digits, eager: bool = False
    ) -> None:
        super().__init__(settings, len(data.train_labels), eager)
        self.recipe = recipe = recipe_in_edition(model.recipe, model.edition)
        self.model, self.data = model.train(), data
        self.optimizer = OPTIMIZERS[settings.optimizer](model.parameters(), settings.learning_rate)
        if "betas" in (group := self.optimizer.param_groups[0]):
            group["betas"] = recipe.betas
        self.optimizer.allocate_state()  # Or the first step would need a program of its own.
        self.schedule = self._one_cycle(recipe.cycle) if recipe.cycle else None
        self.metrics = Metrics(model, data, eager)
        self.losses = minigrad.zeros(self.examples) if recipe.hard_share else None  # Recent ones.
        self.strength = minigrad.ones(())  # Of the distortion.
        step = self._make_step()
        self._plain_step = numpy_only()(step)
        self._fast_step = self._plain_step if eager else minigrad.compile(step)
        self._intervals = {
            name: every.steps or every.epochs * self.epoch_steps
            for name, every in recipe.reports.items()
        }

    @property
    def test_size(self) -> str:
        return f"{len(self.data.test_labels):,} held-out digits"

    def describe(self) -> str:
        """The model's size, and each part's images of each digit, where misread labels show."""
        model, data = self.model, self.data
        height, width = model.image_size
        weights = sum(parameter.numel() for parameter in model.parameters())
        title = f"{model.recipe}: {weights:,} weights, {self.examples:,} images of {width}x{height}"
        parts = {"training": data.train_labels, "test": data.test_labels}
        if data.validation is not None:
            parts["validation"] = data.validation.labels
        counts = {name: np.bincount(labels, minlength=DIGITS) for name, labels in parts.items()}
        rows = {"digit": np.arange(DIGITS), **counts}
        column = 2 + len(f"{max(row.max() for row in rows.values()):,}")
        lines = [f"{name:>10}" + "".join(f"{n:>{column},}" for n in rows[name]) for name in rows]
        return "\n".join([title, *lines])

    def run_epoch(self, after_step: Callable[[], object] = lambda: None) -> None:
        progress, batch_size = self.progress, self.batch_size
        report_steps = math.gcd(*self._intervals.values())
        distortion = self.recipe.distortion
        for rows in self._batches():
            if distortion is not None and distortion.fade:
                self.strength.fill_(distortion.strength_at(progress.steps / self.total_steps))
            # The short last batch would need a program of its own, which costs more than it saves.
            step = self._fast_step if len(rows) == batch_size else self._plain_step
            loss = step(rows).item()
            if not math.isfinite(loss):
                raise Diverged(f"the loss became {loss} in epoch {self.epochs_done + 1}")
            if self.schedule is not None:
                self.schedule.step()
            progress.steps += 1
            progress.loss_sum += loss
            progress.loss_steps += 1
            if progress.steps % report_steps == 0 or progress.steps == self.total_steps:
                self._report()
            after_step()

    def _make_step(self) -> Callable[[Rows], Tensor]:
        """One step on some rows of the data. Picking and distorting them is compiled with it."""
        model, optimizer, recipe = self.model, self.optimizer, self.recipe
        (images, labels), recent, strength = self.metrics.train_part, self.losses, self.strength
        distort = recipe.distortion.for_size(model.image_size) if recipe.distortion else None
        loss_of = recipe.loss

        def step(rows: Rows) -> Tensor:
            batch = to_unit(images[rows])
            if distort is not None:
                batch = distort(batch, strength)
            losses = loss_of(model(batch), labels[rows])
            if recent is not None:
                recent[rows] = (recent[rows] + losses.detach()) / 2
            loss = losses.mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()  # Last, so that compiled code need not store the gradients.
            return loss.detach()

        return step

    def _batches(self) -> Iterator[Rows]:
        if self.losses is None or not self.epochs_done:
            return shuffled(self.examples, self.batch_size)
        return hard_example_batches(self.losses, self.recipe.hard_share, self.batch_size)

    def final_accuracies(self) -> dict[str, float]:
        """The training and test accuracy, taken from the last report if that has them."""
        names, last = ("train_accuracy", "test_accuracy"), self.progress.history[-1]
        known = last | self.metrics.take(name for name in names if name not in last)
        return {name: known[name] for name in names}

    def calibrate(self) -> None:
        """Fit the temperature on the validation part, if the data has one."""
        if (validation := self.data.validation) is not None:
            scores = self.metrics.scores(minigrad.tensor(validation.images))
            calibrate(self.model, scores, validation.labels)

    def state_dict(self) -> dict[str, Any]:
        """What decides the next step, besides the model and the progress."""
        return {
            "optimizer": self.optimizer.state_dict(),
            "schedule": self.schedule.state_dict() if self.schedule else None,
            "losses": self.losses,
            "random": minigrad.get_rng_state(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimizer.load_state_dict(state["optimizer"])
        if self.schedule is not None:
            self.schedule.load_state_dict(state["schedule"])
        if self.losses is not None:
            self.losses.copy_(state["losses"])
        minigrad.set_rng_state(state["random"])

    def _report(self) -> None:
        progress = self.progress
        due = [
            name
            for name, interval in self._intervals.items()
            if progress.steps % interval == 0 or self.finished
        ]
        row = {"step": progress.steps, "epoch": progress.steps / self.epoch_steps}
        if "loss" in due:
            due.remove("loss")
            row["loss"] = progress.loss_sum / progress.loss_steps
            progress.loss_sum, progress.loss_steps = 0.0, 0
        progress.history.append(row | self.metrics.take(due))

    def _one_cycle(self, cycle: Cycle) -> optim.lr_scheduler.OneCycleLR:
        return optim.lr_scheduler.OneCycleLR(
            self.optimizer,
            self.settings.learning_rate,
            total_steps=self.total_steps,
            pct_start=cycle.warm_up,
            anneal_strategy=cycle.curve,
            cycle_momentum=False,
        )


def new_model(recipe: Recipe, widths: tuple[int, ...], data: Digits) -> Classifier:
    """An untrained model, whose preprocessing has seen the training part alone."""
    model = recipe.build(data.image_size, widths)
    for module in model.modules():
        if isinstance(module, Standardise):
            module.fit(minigrad.tensor(data.train_images))
    return model
