"""Correct work passes in any style, and wrong work is caught at its step by a small program."""

import inspect
import re
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from course_engines import ENGINE, OTHER_RULES, RULES, STYLES, WRONG, WRONG_RULES, changed, work

from minigrad import no_grad
from minigrad.course import check, checks, graph_checks, load_digits, programs
from minigrad.course.checks import STEPS, outcome
from minigrad.course.folder import blank, sections


def solved_up_to(step):
    """The engine as it is after this step, with all later functions still empty."""
    parts = []
    for title, code in sections(ENGINE).items():
        first = int(found[0]) if (found := re.search(r"\d+", title)) else 0
        parts.append(code if first <= step else blank(code))
    source = "".join(parts)
    return source if step >= 6 else re.sub(r".*# From step 6 on.\n", "", source)


@pytest.mark.parametrize("step", range(1, len(STEPS) + 1))
def test_a_step_passes_on_its_own_solution_and_earlier_ones_alone(step):
    if step != 5:  # Which has no new function.
        assert check(step, work(solved_up_to(step - 1))).status == "to do"
    result = check(step, work(solved_up_to(step)))
    assert result, result


def test_the_optional_step_needs_only_the_first_five():
    assert check(11, work(solved_up_to(5), sections(ENGINE)["Step 11: Second derivatives"]))


@pytest.mark.parametrize("style", STYLES)
def test_other_styles_pass_every_step(style):
    names = work(changed("range(15)", "range(9)"), STYLES[style])  # Fewer epochs do.
    assert [result for step in STEPS if not (result := outcome(step, names))] == []


@pytest.mark.parametrize("style", ["", OTHER_RULES], ids=["solutions", "other ways"])
def test_correct_rules_pass(style):
    names = work(RULES, style)
    assert len(checks.RULES) == 20
    assert [result for rule in checks.RULES if not (result := check(rule.name, names))] == []


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_engine_is_caught_at_its_step(name):
    step, cause, code = WRONG[name]
    names = work(ENGINE, code)
    # `check` also runs the earlier steps, which call nothing that is written after step 6.
    result = check(step, names) if step <= 6 else outcome(STEPS[step - 1], names)
    assert (result.status, result.remark) == ("wrong", "")
    assert cause in result.mistake.cause
    assert 8 <= step <= 10 or 1 <= result.mistake.ops <= 4
    assert result.mistake.error or not all(each.agrees for each in result.mistake.comparisons)
    assert ElementTree.fromstring(result.drawing).findall("{*}text")


@pytest.mark.parametrize(("op", "cause", "returned"), WRONG_RULES)
def test_a_wrong_rule_is_caught(op, cause, returned):
    names = work(RULES)
    names["right"] = names[f"{op}_rule"]
    exec(f"def {op}_rule{inspect.signature(names['right'])}: return {returned}", names)
    result = check(op, names)
    assert result.status == "wrong" and cause in result.mistake.cause, result


def test_the_program_that_is_shown_gives_the_numbers_that_are_shown():
    names = work(ENGINE, WRONG["recursive"].code)
    result = check(5, names)
    assert result.mistake.lines == ["a = Tensor(3.0)", "b = a + a", "c = b + b", "c.backward()"]
    exec("\n".join(result.mistake.lines), names)
    assert names["a"].grad == 6
    assert re.search(r"a\.grad +6 +4 +<- differs", str(result))
    texts = [
        text.text.strip() for text in ElementTree.fromstring(result.drawing).findall("{*}text")
    ]
    assert texts[:5] == ["a", "value 3", "a.grad:", "yours 6", "right 4"]


def test_a_failure_of_a_long_program_is_shrunk(monkeypatch):
    def is_deep(program):
        depths = []
        for line in program:
            depths.append(1 + max((depths[i] for i in line.inputs), default=-1))
        return program if depths[-1] >= 4 else None

    longest = max(filter(is_deep, programs.random_programs(graph_checks.SCALARS)), key=len)
    monkeypatch.setattr(programs, "random_programs", lambda family: [longest])
    found = programs.smallest_failure(graph_checks.SCALARS, is_deep)
    assert programs.size(longest) > programs.size(found) == 4
    assert {line.op for line in found} <= {"leaf", "add", "sigmoid"}


def test_all_programs_of_a_size_are_listed():
    listed = programs.all_programs(programs.Family(("add",)), 2)
    endings = {tuple(programs.source(program)[1:]) for program in listed if len(program) == 3}
    assert endings == {("b = a + a", f"c = {x} + {y}") for x, y in ["bb", "ba", "ab"]}
    # After `a + a` there are 5 ways on, and after `a + b` there are 7.
    assert len(set(listed)) == len(listed) == 12


def test_a_later_step_points_to_the_earlier_one_that_is_at_fault():
    assert "Step 2 fails too" in check(7, work(WRONG["no g"].code)).remark


def test_only_what_is_printed_for_the_failing_program_is_shown_and_it_stays_text(capsys):
    noisy = changed("    return g * b, g * a", "    print('<b>\\0', a)\n    return '<i>\\0', g")
    names = work(noisy.replace("[unbroadcast(d, x.shape) for", "[d for"))
    result = check(2, names)
    assert capsys.readouterr().out == ""
    assert result.mistake.printed == "<b>\0 3.0"
    page = result._repr_mimebundle_()["text/html"]
    assert "&lt;b&gt;" in page and "<i>" not in page
    assert "<i>?" in "".join(ElementTree.fromstring(result.drawing).itertext())


@pytest.mark.parametrize(
    ("body", "said"),
    [("exit()", "SystemExit"), ("input()", "EOFError"), ("return None", "is b a Tensor?")],
)
def test_an_accident_is_reported(body, said):
    names = work(ENGINE, f"from sys import exit\ndef apply(op, *inputs): {body}")
    assert said in str(check(1, names))


def test_a_check_leaves_everything_as_it_was():
    names = work(ENGINE, "a = 'mine'")
    before = dict(names), names["mul"].rule, np.random.get_state()[2], sys.gettrace(), sys.stdin
    with no_grad():
        assert check(2, names)
    assert before == (names, names["mul"].rule, np.random.get_state()[2], sys.gettrace(), sys.stdin)


def test_an_unknown_name_is_refused():
    with pytest.raises(ValueError, match=r"step from 1 to 11, or a rule \(softmax\)"):
        check("sofmax", {})


def test_the_digits_are_split_without_overlap():
    images, labels, test_images, test_labels = load_digits()
    assert (images.shape, labels.shape) == ((1437, 64), (1437,))
    assert (test_images.shape, set(test_labels)) == ((360, 64), set(range(10)))
    assert not {row.tobytes() for row in images} & {row.tobytes() for row in test_images}
