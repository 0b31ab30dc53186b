"""A formula says what was computed, under the names that the user typed."""

import gc
import inspect
import math
import pickle
import weakref
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from study_drawings import groups, table, texts, titles
from study_graphs import leaf, named

import minigrad
import minigrad.nn.functional as F
from minigrad import autograd, distributions, nn, study
from minigrad.study import strings

FORMULAS = [
    "(-2) ** x", "x ** (-1)", "x * -2", "x * 0.99999", "x * 1e-08", "-x", "x % 2", "w * X[0]",
    "w * X[:, 1]", "m * X.T", "m * X[:, ::2]", "w * X[1, 2]", "x[0]", "m[0, 1:]", "m[rows]",
    "m[[1, 0]]", "where(c, x, w)", "clamp(x, 0, 2)", "clamp(x, max=2)", "softmax(m, 1)",
    "sum(m, axes=(0,))", "matmul(m, x)", "stack([x, w], dim=1)", "einsum('i,j->ij', x, w)",
    "F.gelu(x)", "F.linear(x, m, w)", "F.cross_entropy(m, labels, reduction='sum')",
    "F.leaky_relu(x, 0.2)", "masked_fill(x, c, 0)", "linalg.vector_norm(x, ord=3)",
]  # fmt: skip


@pytest.mark.parametrize("formula", FORMULAS)
def test_the_formula_is_the_line_that_was_typed(formula):
    x, w, m = leaf([1.0, 3.0]), leaf([2.0, 5.0]), leaf([[1.0, 2.0], [3.0, 4.0]])
    X = minigrad.arange(6.0).double().reshape(2, 3)
    X = X[:, :2].clone() if formula in ("w * X[0]", "m * X.T") else X
    c, labels, rows = x > 2, minigrad.tensor([1, 1]), np.array([0, 1, 0, 1, 1])
    y = eval(formula.replace("sum(m, axes=", "sum(m, dim="), vars(minigrad) | {"F": F}, locals())
    shown = formula.removeprefix("F.").removeprefix("linalg.")
    assert titles(study.draw(y))[-1] == f"y = {shown}"


def test_a_mask_with_no_name_is_shown():
    x = leaf([1.0, -3.0, 2.0, 2.0, 2.0], "x")
    assert "v2 = where(mask, x, v1)" in (rows := table(study.draw(minigrad.where(x > 0, x, -x))))
    assert rows["mask"] == ["[1 0 1 1 1]"]
    assert next(study.steps(x[:2].where(x[:2] > 0, 0), [1, 1])).formula.endswith(
        "where([True, False], v1, 0)"
    )


def test_options_are_part_of_a_formula():
    scale = autograd.Op("mul", lambda a, b, *, by: a * b * by, a=lambda g: g, b=lambda g: g)
    y = autograd.apply(scale, leaf([[1.0, 2.0]], "x"), 2, by=3).T.reshape(2).float()
    assert titles(study.draw(y))[1:] == [
        "v1 = mul(x, 2, by=3)", "v2 = permute(v1, order=(1, 0))", "v3 = reshape(v2, to=(2,))",
        "y = cast(v3, dtype=float32)",
    ]  # fmt: skip


def test_a_name_that_looks_like_a_formula_is_bracketed():
    assert titles(study.draw(leaf(1.0, "a + b") * 2))[-1] == "v1 = (a + b) * 2"


def test_parts_of_one_constant_are_told_apart():
    def build():
        data = named(minigrad.tensor([2.0, 3.0, 3.0]).double(), "X")
        return leaf(1.0, "w") * data[0] + data[1] + data.expand(2, 3)

    rows = table(study.draw(build()))
    assert (rows["X[0]"], rows["X[?]"]) == (["2"], ["3"])
    assert "v3 = v2 + (view of X)" in rows


def test_a_name_is_shown_only_for_the_very_value_that_it_names():
    def shown(numbers, use):
        w = leaf(1.0)
        x, target = minigrad.tensor(numbers).double()
        result = use(w, x, target)
        return titles(study.draw(result, gradients=False))[-1].split(" = ")[1]

    assert shown([2.0, 7.0], lambda w, x, target: w - target) == "w - target"
    assert shown([2.0, 7.0], lambda w, x, target: w - x) == "w - x"
    assert shown([2.0, 2.0], lambda w, x, target: w - target) == "w - v1"  # It could be either.
    assert shown([2.0, 7.0], lambda w, x, target: (w - x, x.add_(1))[0]) == "w - v1"
    table = minigrad.arange(8.0).double().reshape(4, 2)
    left, top, others = table[:, 0], table[:2], [table[:, 1], table[2:], table[3, 1]]
    del table
    for other in others:
        result = leaf(1.0, "w") * other[...]
        del other
        assert titles(study.draw(result, gradients=False))[-1] == "result = w * v1"
    assert titles(study.draw(leaf(1.0, "w") * top[1] * left[0]))[1] == "top[1]"


HIDDEN = leaf(2.0)


def test_a_global_that_a_local_hides_gives_no_name():
    y, HIDDEN = globals()["HIDDEN"] * 3, "something else"
    assert titles(study.draw(y)) == ["v1", "y = v1 * 3"], HIDDEN


def test_boxes_and_steps_number_the_uses_of_a_leaf_alike():
    x = leaf(2.0)
    y = x * x + 3 * x + x.sin() + x
    tags = {texts(box)[0]: texts(box)[1] for box in groups(study.draw(y), "op")}
    headings = {step.formula: [share.heading for share in step.shares] for step in study.steps(y)}
    assert tags["v1 = x * x"] == "uses 1-2 of x"
    assert headings["v1 = x * x"] == ["to x, for its use 2 of 5", "to x, for its use 1 of 5"]
    for formula, use in ("v2 = 3 * x", 3), ("v4 = sin(x)", 4):
        assert tags[formula] == f"use {use} of x"
        assert headings[formula] == [f"to x, for its use {use} of 5"]


def test_a_detached_tensor_is_not_taken_for_the_tensor():
    w = leaf([1.0, 2.0])
    assert titles(study.draw(w * w.detach()))[-1] == "v1 = w * w.detach()"


@given(st.data())
def test_a_subscript_picks_the_elements_that_were_used(data):
    X = minigrad.arange(60.0).double().reshape(3, 4, 5).clone()
    parts = st.integers(0, 2) | st.builds(
        slice, st.integers(0, 1), st.integers(2, 5), st.integers(1, 3)
    )
    key = tuple(data.draw(st.lists(parts, min_size=1, max_size=3)))
    y = leaf(1.0, "w") * X[key]
    assert eval(next(study.steps(y, y)).formula.split(" * ")[1]).equal(X[key])


def test_a_function_is_one_box_with_its_labels_and_depth_opens_it():
    logits, labels = leaf([[1.0, 2.0, 0.5], [0.0, 1.0, 3.0]]), minigrad.tensor([1, 2])
    loss = F.cross_entropy(logits, labels)
    rows = table(study.draw(loss))
    assert list(rows) == ["logits", "loss = cross_entropy(logits, labels)", "labels"]
    assert rows["labels"] == ["[1 2]"]
    assert any("log_softmax(logits" in title for title in titles(study.draw(loss, depth=1)))
    assert {step.inside for step in study.steps(loss)} == {"loss = cross_entropy(logits, labels)"}
    loss.backward()
    assert list(table(study.draw(loss)))[:3] == list(rows)


def test_other_ways_to_call_a_function():
    x = leaf([[1.0, 2.0]])
    calls = {
        "cross_entropy(x, target": nn.CrossEntropyLoss()(x, minigrad.tensor([1])),
        "Normal.log_prob(0.5)": distributions.Normal(x, 1.0).log_prob(0.5),
        "clamp_(v1, 0, 1)": (x * 2).clamp_(0, 1),
        "max(x, 1)": x.max(1).values,
    }
    for call, result in calls.items():
        assert f" = {call}" in titles(study.draw(result, gradients=False))[-1]


def public_functions():
    for home in minigrad, F, minigrad.linalg:
        for name, function in inspect.getmembers(
            home, lambda x: inspect.isfunction(x) or type(x) is partial
        ):
            if not name.startswith(("_", "set_", "save", "load", "manual_seed", "seed", "compile")):
                yield name, function


def test_every_public_function_is_one_box():
    """Tries the commonest kinds of argument on each. A new composite method needs to be listed."""
    tried, several = set(), set()
    for name, function in public_functions():
        for shape in (2, 2), (2,), (1, 2, 2):
            x, y = (minigrad.rand(shape, requires_grad=True) for _ in range(2))
            for args in [
                (x,),
                (x, y),
                (x, 0),
                (x, 2),
                (x, 0, 1),
                (x, y, y),
                ([x, y],),
                (x, 0, y.long()),
            ]:
                try:
                    result = function(*args)
                except Exception:
                    continue
                if isinstance(result, minigrad.Tensor) and result.grad_fn is not None:
                    tried.add(name)
                    boxes = str(study.draw(result, gradients=False)).splitlines()
                    several |= {name} if sum(" = " in box for box in boxes) > 1 else set()
    assert len(tried) > 150
    # These take a second op only for `alpha`, a tensor taken as a list, or a weight of one axis.
    assert several <= {"add", "sub", "subtract", "cat", "concat", "concatenate", "linear"}


def test_a_mark_keeps_no_array_or_graph_alive():
    w, data = leaf(np.ones((2, 1000))), minigrad.rand(2, 1000).double()
    memory = weakref.ref(data._array)
    loss = F.l1_loss(w * 2, data)
    changed = (w * 2).clamp_(0, 1)
    node = weakref.ref(changed._node)
    loss.backward()
    gc.disable()
    try:
        del data, changed
        assert (memory(), node()) == (None, None)
    finally:
        gc.enable()
    assert titles(study.draw(loss))[-1] == "loss = l1_loss(v1, target)"


def test_marked_functions_keep_their_signatures_and_can_be_sent():
    assert list(inspect.signature(F.gelu).parameters) == ["input", "approximate"]
    for function in (
        F.gelu,
        F.max_pool2d,
        F.cross_entropy,
        minigrad.stack,
        minigrad.clamp,
        minigrad.linalg.norm,
    ):
        assert pickle.loads(pickle.dumps(function)) is function


def test_a_broadcast_operand_is_marked_on_its_edge():
    x, b = leaf(np.ones((3, 2))), leaf([1.0, 2.0])
    layer = nn.Linear(2, 4).double()
    loss = layer(x + b).sum()
    drawing = study.draw(loss, depth=math.inf)
    marks = [texts(edge) for edge in groups(drawing, "broadcast")]
    assert marks == [["broadcast to 3x2"], ["broadcast to 3x4"]]
    assert "b is broadcast to 3x2 in v1." in str(drawing)
    loss.backward()
    assert "b is broadcast to 3x2 in v1." in str(study.draw(loss))


@pytest.mark.parametrize("way", ["grad", "method", "function"])
def test_the_ops_of_a_recorded_backward_pass_are_marked(way):
    x = leaf(0.5)
    y = x * x.sin()
    if way == "grad":
        (slope,) = autograd.grad(y, x, create_graph=True)
    else:
        (minigrad.Tensor.backward if way == "method" else autograd.backward)(y, create_graph=True)
        slope = x.grad
    drawing = study.draw(slope.exp())
    forward = [texts(box)[0].split(" = ")[1] for box in groups(drawing, "op")]
    assert forward == ["sin(x)", "exp(slope)"]
    assert any("cos(x)" in texts(box)[0] for box in groups(drawing, "backward"))
    assert "cos(x) (backward)" in str(drawing)


def test_long_names_keep_what_differs():
    parts = [leaf(1.0, f"cell.input_to_hidden.{end}") for end in ("weight", "bias")]
    weight, bias, *_ = titles(study.draw(parts[0] * parts[1]))
    assert (weight[-7:], bias[-5:], max(len(weight), len(bias))) == (".weight", ".bias", 24)
    names = [f"encoder.layers.{i}.self_attention.projection.weight" for i in (1, 2, 10)]
    short = strings.shortened(names, 24)
    assert all(f".{i}" in name and len(name) < 30 for i, name in zip((1, 2, 10), short))


@given(st.lists(st.text("ab.", max_size=30), unique=True))
def test_shortened_names_stay_distinct(names):
    assert len(set(strings.shortened(names, 8))) == len(names)


@pytest.mark.parametrize("name", ["می\u200cشود", "👩\u200d🔬", "משקל", "e\u0301"])
def test_a_name_is_shown_as_typed(name):
    (step,) = study.steps(leaf(1.0, name) * 2)
    assert step.shares[0].to == name
    assert name in step.formula
    assert name in titles(study.draw(leaf(1.0, name)))[0]


def test_a_name_cannot_reorder_the_text_around_it():
    assert titles(study.draw(leaf(1.0, "a\u202eb"))) == [r"a\u202eb"]


def test_a_step_says_what_a_hook_changed():
    x = leaf(3.0)
    h = 2 * x
    loss = h * h
    h.register_hook(lambda g: g.clamp(-1, 1))
    x.register_hook(lambda g: g * 10)
    loss.register_hook(lambda g: None)
    first, second, third = study.steps(loss)
    assert (first.before_hooks, second.before_hooks, third.before_hooks) == (None, 12, 2)
    assert "a hook changed g from 12 to 1" in str(second)
    assert str(third) == "step 3: x, with g = 20\n  a hook changed g from 2 to 20"
    lines = [line.split()[-1] for line in str(study.draw(loss)).splitlines() if "hook" in line]
    assert lines == ["2", "12"]


def test_the_turns_of_a_loop_are_numbered():
    cell, state = nn.LSTMCell(2, 3), None
    for x in minigrad.ones(3, 1, 2):
        state = cell(x, state)
    drawing = study.draw(state[0].sum())
    assert [texts(box)[1].split(",")[0] for box in groups(drawing, "module")] == [
        "1 of 3", "2 of 3", "3 of 3",
    ]  # fmt: skip
    assert {"weight_ih", "weight_hh", "bias_ih", "bias_hh"} < set(titles(drawing))
    step = next(s for s in study.steps(state[0].sum()) if "weight_hh" in s.totals)
    assert "inside cell: LSTMCell, call 3 of 3" in str(step)
    assert "to weight_hh, for its use 3 of 3" in str(step)
    w = leaf(0.5)
    assert "use 4 of w" in study.draw(((w.sin() * w).tanh() * w).cos() * w).svg()


def test_each_weight_of_a_recurrent_network_is_shown_by_itself():
    lstm = nn.LSTM(2, 3, num_layers=2)
    rows = table(study.draw(lstm(minigrad.ones(30, 1, 2))[0].sum()))
    assert {f"{name}.grad" for name, _ in lstm.named_parameters()} < set(rows)
    gates, h = [nn.Linear(3, 3) for _ in range(8)], minigrad.ones(1, 3)
    for gate in gates * 30:
        h = gate(h).tanh()
    assert len(groups(study.draw(h.sum()), "leaf")) == 16
