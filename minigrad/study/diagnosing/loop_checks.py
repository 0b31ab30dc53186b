"""Mistakes in the order of a loop: zero_grad, backward and step, and which weights they act on."""

from collections.abc import Iterator

from ...optim import Optimizer
from .. import formats
from .events import Clearing, Key, Pass, Reading, Readings, Update
from .history import Finding, History

SEVERAL = 3  # What happens less often than this may be a loop's start or its end.
MANY = 5


def no_zero_grad(history: History) -> Iterator[Finding]:
    """An update used a gradient that an earlier update had used already.

    A gradient that is left over is harmless if it is cleared in time, as a GAN's critic's is.
    """
    faults = list(_stale_updates(history))
    if len(faults) >= SEVERAL - 1:
        last, keys = faults[-1]
        yield Finding(
            "no zero_grad",
            f"backward() adds to .grad, and the gradients of {history.names(keys)} still held what "
            f"an earlier step had used. So {len(faults)} updates followed a sum of old gradients.",
            last.place,
            "Call optimizer.zero_grad() before this line."
            if history.updates
            else "After each update, clear every gradient, as with weight.grad = None.",
        )


def _stale_updates(history: History) -> Iterator[tuple[Pass, set[Key]]]:
    """For each update that used old gradients, the pass that should have begun clean, and those."""
    latest: dict[Key, Reading] = {}
    used: set[Key] = set()  # The weights that were updated since their last pass.
    stale: set[Key] = set()  # Those whose `.grad` has new gradients on top of a used one.
    passes: list[Pass] = []  # Since the last update of any weights.
    for event in history.events:
        if not isinstance(event, Pass | Update):
            continue
        updated = _updated_by(event, latest, by_hand=not history.updates)
        if (spoilt := updated & stale) and passes:
            yield next((x for x in passes if not spoilt.isdisjoint(x.after)), passes[0]), spoilt
        used |= updated
        passes = [] if updated else passes
        if isinstance(event, Pass):
            kept = {key for key, now in event.before.items() if _is_kept(latest.get(key), now)}
            stale = (stale - event.before.keys()) | (kept & (stale | used))
            used -= event.before.keys()
            passes.append(event)
        latest |= event.after


def _updated_by(event: Pass | Update, latest: Readings, by_hand: bool) -> set[Key]:
    """The weights that an update moves or, where no update shows it, that a pass finds moved."""
    if isinstance(event, Update):
        return {key for key, now in event.before.items() if now.has_gradient}
    readings = event.before.items() if by_hand or event.in_step else ()
    return {key for key, now in readings if now.checksum != latest.get(key, now).checksum}


def _is_kept(earlier: Reading | None, now: Reading) -> bool:
    """Whether a gradient is still there. One that was scaled down is meant as momentum."""
    return earlier is not None and now.gradient_norm > 0.995 * earlier.gradient_norm > 0


def idle_optimizers(history: History) -> Iterator[Finding]:
    """An optimizer stepped again and again with no new gradient. There are several causes."""
    for updates in history.updates.values():
        keys = set(updates[-1].after)
        if len(updates) < SEVERAL - 1:
            continue
        if not keys.isdisjoint(history.reached):
            found = _cleared_too_late(history, updates)
        elif _gets_gradients_by_hand(updates) or _needs_no_gradients(history, updates):
            found = None
        else:
            found = _never_reached(history, updates)
        yield from [found] if found else []


def _stepped(updates: list[Update]) -> str:
    return f"{type(updates[0].optimizer).__name__}.step() ran {len(updates)} times"


def _had_gradients(updates: list[Update]) -> bool:
    readings = (x for each in updates for x in [*each.before.values(), *each.after.values()])
    return any(reading.has_gradient for reading in readings)


def _needs_no_gradients(history: History, updates: list[Update]) -> bool:
    return not _had_gradients(updates) and not history.changed.isdisjoint(updates[-1].after)


def _cleared_too_late(history: History, updates: list[Update]) -> Finding | None:
    if _had_gradients(updates) or not (clearing := _clearing_before_step(history, updates[-1])):
        return None
    return Finding(
        "zero_grad too late",
        f"{_stepped(updates)} and found no gradient, since those that backward() had just "
        f"computed were cleared first.",
        clearing.place,
        "Keep to the order zero_grad(), backward(), step().",
    )


def _never_reached(history: History, updates: list[Update]) -> Finding | None:
    """Why no pass reached an optimizer's weights, unless another check has more to say on that."""
    keys, running = set(updates[-1].after), history.in_called_modules()
    if not history.passes:
        return Finding(
            "no backward",
            f"{_stepped(updates)}, and backward() never did, so there was no new gradient.",
            updates[-1].place,
            "Call loss.backward() before this line. Mind the brackets.",
        )
    if not keys <= running or history.cut_before(keys) or history.neglected() & running:
        return None
    if running.isdisjoint(history.reached):
        return Finding(
            "cut graph",
            "The model ran, but backward() reached none of its parameters. The loss has no graph "
            "that leads back to them.",
            history.passes[-1].place,
            "Compute the loss from the model's output with tensor ops, outside no_grad(). Setting "
            "requires_grad on a loss only hides the error.",
        )
    return Finding(
        "no backward",
        f"{_stepped(updates)}, but no backward() reached {history.names(keys)}.",
        updates[-1].place,
        "Call backward() on the loss of this optimizer's network, before this line.",
    )


def _gets_gradients_by_hand(updates: list[Update]) -> bool:
    norms = {tuple(x.gradient_norm for x in update.before.values()) for update in updates}
    return len(norms) > 1


def _clearing_before_step(history: History, update: Update) -> Clearing | None:
    """The last `zero_grad` between this update and the pass before it, if that had a gradient."""
    found = None
    for event in reversed(history.events[: history.events.index(update)]):
        if isinstance(event, Clearing):
            found = found or event
        elif isinstance(event, Pass) and (shared := event.after.keys() & update.before.keys()):
            return found if any(event.after[key].has_gradient for key in shared) else None
    return None


def wrong_optimizer(history: History) -> Iterator[Finding]:
    """An optimizer holds weights that no longer run, while those that do run are never updated."""
    neglected, running = history.neglected(), history.in_called_modules()

    def ranks(keys: set[Key]) -> list[int]:
        return sorted(history.tensors[key].ndim for key in keys if key in history.tensors)

    for optimizer, updates in history.updates.items():
        keys = set(updates[-1].after)
        strays = keys - history.in_a_graph - running - history.changed
        # If only some are strays, they should look like a layer that was replaced.
        if neglected and strays and (strays == keys or ranks(strays) == ranks(neglected)):
            yield Finding(
                "wrong optimizer",
                f"{type(optimizer).__name__} holds {formats.count(len(strays), 'parameter')} that "
                f"took no part in the loss. Gradients went to {history.names(neglected)} instead, "
                f"which nothing updated.",
                updates[-1].place,
                "Make the optimizer from the model that you train, after its layers are final. If "
                "you make the model again, as a notebook's cell may, make the optimizer again too.",
            )


def no_step(history: History) -> Iterator[Finding]:
    """Gradients were computed many times, and no weight changed."""
    cleared = [x.owner for x in history.of(Clearing) if isinstance(x.owner, Optimizer)]
    for optimizer in dict.fromkeys(cleared):
        keys = history.keys(x for group in optimizer.param_groups for x in group["params"])
        passes = [each for each in history.passes if not keys.isdisjoint(each.after)]
        is_unused = optimizer not in history.updates and keys.isdisjoint(history.changed)
        if is_unused and min(cleared.count(optimizer), len(passes)) >= SEVERAL:
            yield _no_step(history, keys & history.reached.keys(), passes, "optimizer.step()")
            return
    # New leaves in each pass are inputs that are being studied, or weights that are made anew.
    same_leaves = set(history.reached.values()) == {len(history.passes)}
    if not history.updates and not history.changed and same_leaves:
        steps = max(map(len, history.steps_by_place().values()))
        if steps >= MANY or (len(history.passes) >= MANY and history.is_whole):
            cure = "optimizer.step(), or update the weights in place under no_grad(),"
            yield _no_step(history, set(history.reached), history.passes, cure)


def _no_step(history: History, keys: set[Key], passes: list[Pass], call: str) -> Finding:
    return Finding(
        "no step",
        f"backward() ran {len(passes)} times and gave gradients to {history.names(keys)}, but "
        f"none of these ever changed.",
        passes[-1].place,
        f"Call {call} after this line. Mind the brackets.",
    )
