from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from study_graphs import SumAndProduct, diamond, leaf, network, programs

import minigrad
from minigrad import autograd, study


def test_a_reused_value_waits_for_all_of_its_shares():
    steps = list(study.steps(diamond()[0]))
    assert [(s.name, s.op, s.gradient) for s in steps] == [
        ("loss", "add", 1), ("k", "pow", 1), ("h", "mul", 13),
    ]  # fmt: skip
    assert [s.totals for s in steps] == [{"k": 1, "h": 1}, {"h": 13}, {"x": 26}]
    assert [share.awaited for s in steps for share in s.shares] == [0, 1, 0, 0]
    assert "1 + 12 = 13 (complete)" in str(steps[1])


@given(programs())
def test_steps_agree_with_the_engine(program):
    loss, made = program
    steps = list(study.steps(loss))
    totals = {name: total for step in steps for name, total in step.totals.items()}
    for x, g in zip(made, autograd.grad(loss, made, allow_unused=True)):
        assert (x.name in totals) == (g is not None)
        if g is not None:
            np.testing.assert_allclose(totals[x.name], g.numpy(), 1e-12, 1e-14)
    for step in steps:
        assert step.name in str(step)
        for share in step.shares:
            if share.to.startswith("t") and share.before is not None:
                np.testing.assert_allclose(share.before + share.gradient, share.total, 1e-12, 1e-14)


def test_both_shares_of_one_input_are_shown_in_turn():
    x = leaf(3.0)
    ((first, second),) = [step.shares for step in study.steps(x * x)]
    assert (first.before, first.total, second.before, second.total) == (None, 3, 3, 6)


def test_a_part_of_a_tensor_gives_only_its_own_gradient():
    x = leaf([1.0, 2.0, 3.0])
    shares = [s for step in study.steps(x[0] + 2 * x[1]) for s in step.shares if s.to == "x"]
    assert [share.gradient.tolist() for share in shares] == [[0, 2, 0], [1, 0, 0]]
    assert shares[-1].total.tolist() == [1, 2, 0]


def test_a_rule_is_shown_as_written_with_its_place():
    (step,) = study.steps(leaf(2.0) * leaf(5.0))
    assert [share.rule for share in step.shares] == ["lambda g, b: g * b", "lambda g, a: g * a"]
    assert step.shares[0].arguments == {"g": 1, "b": 5}
    file, line = step.shares[1].place.split(":")
    source = (Path(minigrad.__file__).parents[1] / file).read_text().splitlines()
    assert "lambda g, a: g * a" in source[int(line) - 1]


def test_every_built_in_rule_has_its_source():
    from minigrad.ops import pointwise, products, reductions, shapes, windows
    from minigrad.study.rule_quotes import source_of_rule

    modules = pointwise, products, reductions, shapes, windows
    ops = [x for module in modules for x in vars(module).values() if isinstance(x, autograd.Op)]
    assert len(ops) > 40
    for op in ops:
        for rule, _ in zip(op.rules, range(3)):
            assert source_of_rule(rule.function)[0].startswith(("lambda g", "def ")), op


def _triple(g):
    return 3 * g


def test_a_helper_is_shown_with_the_rule_that_calls_it():
    op = autograd.Op("triple", lambda x: 3 * x, x=lambda g: _triple(g))
    (step,) = study.steps(autograd.apply(op, leaf(1.0)))
    assert step.shares[0].helpers == ["def _triple(g):\n    return 3 * g"]
    assert "return 3 * g" in str(step)


def test_lambdas_on_one_line_are_told_apart():
    op = autograd.Op("odd", lambda a, b: a - 2 * b, a=lambda g: g, b=lambda g: (lambda: -2)() * g)
    (step,) = study.steps(autograd.apply(op, leaf(1.0), leaf(1.0)))
    assert [share.rule for share in step.shares] == ["lambda g: g", "lambda g: (lambda: -2)() * g"]


def test_a_rule_with_no_source_still_steps():
    op = autograd.Op("twice", lambda x: 2 * x, x=eval("lambda g: 2 * g"))
    (step,) = study.steps(autograd.apply(op, leaf(1.0)))
    assert (step.shares[0].gradient, step.shares[0].rule) == (2, "(its source is not in any file)")


def test_a_function_shows_its_backward():
    *_, step = study.steps(SumAndProduct.apply(leaf(2.0, "a"), leaf(5.0, "b"))[1])
    assert "def backward(ctx, of_sum, of_product):" in step.shares[0].rule
    assert step.totals == {"a": 5, "b": 2}


def test_broadcasting_is_pointed_out():
    (step,) = study.steps(leaf(np.ones((4, 3))) + leaf(np.ones(3)), np.ones((4, 3)))
    assert [share.summed_from for share in step.shares] == [None, (4, 3)]
    assert step.shares[1].gradient.tolist() == [4, 4, 4]


def test_steps_run_on_demand_and_leave_the_mode_alone():
    loss, x, h = diamond()
    seen = []
    h.register_hook(seen.append)
    steps = study.steps(loss)
    first = next(steps)
    assert seen == []
    assert (x * 2).requires_grad
    with pytest.raises(ValueError, match="read-only"):
        first.shares[0].gradient[...] = 0
    assert list(steps)[-1].totals == {"x": 26}
    assert seen == [13]


def test_a_released_graph_is_refused_at_once():
    _, loss = network()
    loss.backward()
    with pytest.raises(RuntimeError, match="retain_graph=True"):
        study.steps(loss)
