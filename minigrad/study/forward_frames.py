"""The frames of the replay page for forward mode: what it shows at each step."""

import itertools

import numpy as np

from ..api import Tensor
from ..ops.primitives import Array
from . import formats
from .forward_stepping import ForwardStep, forward_steps_of, tangent_array
from .named_graph import Vertex
from .replay_state import Frame, ReplayState, prose_card, value_cards
from .scopes import Scope
from .stepping import MAX_INPUTS
from .strings import isolated

INTRODUCTION = prose_card(
    "How forward mode works",
    tangent="How fast a value changes, as the inputs move at the rates given here.",
    step="Each op's Jacobian-vector product (JVP) turns its inputs' tangents into its own.",
    cost="One pass gives one tangent for every value. Another input needs another pass.",
)


def forward_frames(state: ReplayState, seeds: dict[Vertex, Tensor]) -> list[Frame]:
    """An opening frame, one for each step of forward mode, and one with the result.

    `seeds` holds the tangents that the pass starts from.
    """
    graph, root = state.graph, state.graph.root
    for row in state.rows:
        suffix = "tangent" if row.label.endswith("grad") else ""
        row.forward_label = row.label.removesuffix("grad") + suffix
    start = {x: tangent_array(seed) for x, seed in seeds.items()}
    reached = set(seeds)
    for x in graph.vertices:
        if not reached.isdisjoint(x.inputs):
            reached.add(x)
    # A value that depends on no seed has a tangent of zero, and no step.
    zeros = {x: np.broadcast_to(0.0, x.shape) for x in state.rows_of if x not in reached}
    names = ", ".join(formats.abridged([x.shown() for x in seeds], 4))
    frames: list[Frame] = [
        {
            "title": f"Start at {names}",
            "subtitle": "the other inputs have a tangent of 0",
            "cards": [*value_cards(start), INTRODUCTION],
            "active": state.box[next(iter(seeds))],
            "targets": sorted({state.box[x] for x in seeds}),
            "totals": state.show(zeros | start),
        }
    ]
    known, steps = dict(start), forward_steps_of(graph, seeds)
    for key, group in itertools.groupby(steps, lambda s: state.closed_call(s.name) or s):
        frames.append(_frame(state, list(group), key if isinstance(key, Scope) else None, known))
    end = known.get(root, np.zeros(root.shape))
    (first, seed), *others = start.items()
    is_derivative = not others and not first.shape and seed == 1
    meaning = f"with respect to {names}" if is_derivative else "in that direction"
    last = {
        "title": "Done",
        "subtitle": f"the tangent of {root.shown()} is its derivative {meaning}",
        "cards": value_cards({root: end}),
        "active": state.box[root],
    }
    return [*frames, last]


def _frame(
    state: ReplayState, steps: list[ForwardStep], call: Scope | None, known: dict[Vertex, Array]
) -> Frame:
    """The frame for the step of one op, or for the steps of all ops in one closed `call`.

    Their tangents are added to `known`.
    """
    last, tangents = steps[-1], {state.named[step.name]: step.tangent for step in steps}
    uses = [(x, y) for y in tangents for x in y.inputs if x in known and x not in tangents]
    known |= tangents
    parts, made = last.contributions, state.made_by[call] if call else []
    title, remarks = last.formula, [f"inside {last.inside}"] if last.inside else []
    if call is not None:
        title, remarks = state.call_title(call, made), [state.call_remark(call, made)]
    cards = [{"title": f"from {isolated(part.of)}", "rows": part.rows()} for part in parts]
    total = ""  # The contributions as a sum, where they are all there and are single numbers.
    if len(made) > 1:
        cards = [
            {"title": f"from {x.shown()}", "rows": [("tangent", formats.inline(known[x]))]}
            for x in list(dict(uses))[:MAX_INPUTS]
        ]
    elif len(parts) == len(uses) > 1 and not last.tangent.shape:
        total = f"{formats.summed([part.gives for part in parts], 4)} = "

    subtitle = f"tangent = {total}{formats.inline(last.tangent)}"
    if last.given:
        subtitle = f"tangent = {formats.inline(last.tangent)}, as given"
        summed = total and f": {total}{formats.number(sum(part.gives for part in parts))}"
        remarks.append(f"that replaces what its inputs give{summed}")
    if call is not None and len(results := state.graph.results_of(call, made)) > 1:
        each = [
            f"tangent of {x.shown()} = {formats.inline(known[x])}" for x in results if x in known
        ]
        subtitle = ", ".join(formats.abridged(each, 3))
    return {
        "title": title,
        "subtitle": subtitle,
        "remarks": remarks,
        "cards": cards,
        "active": state.box[state.named[last.name]],
        "targets": [state.box[x] for x, _ in uses],
        "edges": state.edges(uses),
        "totals": state.show(tangents),
    }
