"""The events of a watched loop, sorted out so that each check can be short."""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from ...api import Tensor
from ...nn import Module
from ...optim import Optimizer
from .. import formats
from ..user_names import models_among, module_names
from .events import Call, Cut, Event, Key, Pass, Place, Reach, Update, adds_to

E = TypeVar("E")


@dataclass(frozen=True)
class Finding:
    """One mistake that `diagnose` has found.

    `kind` is a short name such as "no zero_grad", and `evidence` says what was seen. `place` is the
    file and the line of your code to look at, with the attributes `file` and `line`, or None if it
    is not known. `cure` says what to change.
    """

    kind: str
    evidence: str
    place: Place | None
    cure: str


class History:
    """All that was seen of a loop. `variables` are the user's, for naming things.

    It `is_whole` if the watch lasted until the loop had ended.
    """

    def __init__(
        self,
        events: list[Event],
        leaves: dict[Key, weakref.ref[Tensor]],
        variables: dict[str, Any],
        is_whole: bool,
    ) -> None:
        self.events, self.is_whole = events, is_whole
        self.tensors = {key: x for key, held in leaves.items() if (x := held()) is not None}
        self._keys = {id(x): key for key, x in self.tensors.items()}
        self.passes = self.of(Pass)
        self.updates: dict[Optimizer, list[Update]] = {}
        for update in self.of(Update):
            self.updates.setdefault(update.optimizer, []).append(update)
        self.modules = list({id(x.module): x.module for x in self.of(Call)}.values())

        self.reached = Counter(key for each in self.passes for key in each.after)  # How often.
        self.in_a_graph = set(self.reached).union(*(x.leaves for x in self.of(Reach)))
        self.optimized = {key for each in self.updates.values() for key in each[-1].after}
        self.changed: set[Key] = set()
        checksums: dict[Key, int] = {}
        for event in (x for x in events if isinstance(x, Pass | Update)):
            for key, reading in [*event.before.items(), *event.after.items()]:
                if checksums.setdefault(key, reading.checksum) != reading.checksum:
                    self.changed.add(key)

        models = models_among(self.modules, variables, self._keys)
        self._names = {id(x): name for name, x in variables.items()}
        self._names |= {key: name for key, name in module_names(models).items() if name}

    def of(self, kind: type[E]) -> list[E]:
        """The events of one kind, in order."""
        return [event for event in self.events if isinstance(event, kind)]

    def keys(self, tensors: Iterable[Tensor]) -> set[Key]:
        """The keys of those tensors that some event knows."""
        return {self._keys[id(x)] for x in tensors if id(x) in self._keys}

    def in_called_modules(self) -> set[Key]:
        """The parameters of all the modules that ran."""
        return self.keys(x for module in self.modules for x in module.parameters())

    def neglected(self) -> set[Key]:
        """The weights that get gradients again and again, and that nothing updates."""
        often = {key for key, count in self.reached.items() if count > 1}
        return often - self.changed - self.optimized

    def cut_before(self, keys: Collection[Key]) -> Cut | None:
        """The first cut that any of these weights lies behind."""
        return next((cut for cut in self.of(Cut) if not cut.leaves.isdisjoint(keys)), None)

    def steps_by_place(self) -> dict[Place, list[Pass]]:
        """For each line that calls `backward`, the first pass of each step."""
        steps: dict[Place, list[Pass]] = {}
        latest: dict[Place, Pass] = {}
        for event in self.events:
            if isinstance(event, Update):
                latest = {place: x for place, x in latest.items() if not x.in_step}
            elif isinstance(event, Pass):
                last = latest.get(event.place)
                if last is None or not (event.in_step or adds_to(last.after, event.before)):
                    steps.setdefault(event.place, []).append(event)
                latest[event.place] = event
        return steps

    def name(self, x: Module) -> str:
        """A module's path and class, as in "layers.0 (Linear)"."""
        path = self._names.get(id(x))
        return f"{path} ({type(x).__name__})" if path else type(x).__name__

    def names(self, keys: Collection[Key]) -> str:
        """Some weights, by name if they have one and else by shape."""
        tensors = [x for key, x in self.tensors.items() if key in keys]
        names = [
            x.name or self._names.get(id(x)) or f"a tensor of shape {x.shape}" for x in tensors
        ]
        return ", ".join(formats.abridged(names, 5)) or formats.count(len(keys), "tensor")
