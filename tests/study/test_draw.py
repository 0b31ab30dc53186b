import gc
import math
import os
import re
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import pytest
from hypothesis import given
from study_drawings import SVG, groups, table, texts, titles
from study_graphs import MARKUP, diamond, leaf, named, network, programs, recurrence

import minigrad
from minigrad import func, nn, study
from minigrad.core.extension import FusedNode, ancestors, grad_array_of
from minigrad.study.named_graph import Graph

DIAMOND = {
    "x": ["3", "26"],
    "h = 2 * x": ["6", "13"],
    "k = h ** 2": ["36", "1"],
    "loss = k + h": ["42", "1"],
}


def test_text_and_picture_show_values_gradients_and_shares():
    drawing = study.draw(diamond()[0])
    assert table(drawing) == DIAMOND
    boxes = {texts(box)[0]: texts(box)[2::2] for box in groups(drawing, "box")}
    assert boxes == DIAMOND
    assert sorted(texts(edge)[0] for edge in groups(drawing, "edge")) == ["1", "1", "12", "26"]
    assert drawing._repr_svg_() == drawing.svg()


def test_a_scalar_graph_is_whole_after_backward_and_stays_released():
    loss, x, _ = diamond()
    loss.backward()
    assert table(study.draw(loss)) == DIAMOND
    assert x.grad == 26
    with pytest.raises(RuntimeError, match="released"):
        loss.backward()


def test_a_released_graph_shows_what_is_left_and_says_so():
    w = leaf([1.0, 2.0])
    kept = w * 3
    kept.retain_grad()
    loss = kept.square().sum()
    loss.backward()
    drawing = study.draw(loss)
    rows = table(drawing)
    assert rows["w"] == ["2", "[1 2]", "[18 36]"]
    assert rows["kept = w * ?"] == ["2", "[3 6]", "[6 12]"]
    assert rows["loss = sum(v1)"] == ["45", "1"]
    assert ["2", "released"] in rows.values()
    assert "retain_graph=True" in drawing.svg()


def test_a_gradient_that_is_partly_released_is_not_shown_as_if_whole():
    x = leaf(2.0)
    inner = (x * minigrad.ones(3, dtype=minigrad.float64)).sum()
    inner.backward()
    x.grad = None
    assert table(study.draw(inner + x))["x"] == ["2"]


def test_after_an_update_a_value_is_the_old_one_or_is_marked():
    x, row = leaf(3.0), leaf([3.0, 4.0], "row")
    square, total = x * x, (row * row).sum()
    square.backward()
    total.backward(retain_graph=True)
    x.data -= 1
    row.data -= 1
    assert table(study.draw(square))["x"] == ["3", "6"]  # The graph has a copy of a single number.
    assert table(study.draw(total))["row"][1] == "now [2 3]"
    assert "changed in place" in str(study.draw(total))


def test_only_an_overwritten_value_is_marked():
    y = leaf([1.0, 2.0], "x") * 2
    y[0] = 7
    rows = table(study.draw(y.sum()))
    assert rows["v1 = x * 2"][1] == "now [7 4]"
    assert rows["y = v1 with [0] set to v2"][1] == "[7 4]"


@given(programs())
def test_looking_changes_nothing(tmp_path_factory, program):
    loss, made = program
    leaves = [x for x in made if x.is_leaf]
    made[-1].retain_grad()
    expected = minigrad.autograd.grad(loss, leaves, retain_graph=True, materialize_grads=True)
    study.draw(loss).svg()
    study.replay(loss, tmp_path_factory.getbasetemp() / "pass.html")
    study.chain_rule(loss, made[0])
    assert all(grad_array_of(x) is None for x in made)
    assert minigrad.is_grad_enabled()
    loss.backward()
    assert all(g.equal(0 * x if x.grad is None else x.grad) for x, g in zip(leaves, expected))


def test_names_come_from_the_tensor_then_the_variable_then_a_number():
    def build():
        given_name, v1 = leaf(1.0, "twin"), leaf(2.0)
        constant = minigrad.tensor(3.0, dtype=minigrad.float64)
        return study.draw(named(given_name * v1, "twin") * constant)

    assert list(table(build())) == [
        "twin", "v1", "twin#2 = twin * v1", "constant", "v2 = twin#2 * constant",
    ]  # fmt: skip


@pytest.mark.parametrize("name", [MARKUP, '" -> {a}; <b>', "数字", "]]>"])
def test_a_name_stays_text(name):
    (box,) = groups(study.draw(leaf(1.0, name)), "box")
    assert box.find(f"{SVG}title").text == name
    assert {element.tag.removeprefix(SVG) for element in box.iter()} == {
        "g", "title", "rect", "path", "text",
    }  # fmt: skip


def test_control_characters_are_spelled_out():
    assert titles(study.draw(leaf(1.0, "a\x00\n\x1b[2J"))) == [r"a\x00\n\x1b[2J"]


def test_layers_fold_with_their_parameters():
    model, loss = network()
    layers = ["0: Linear", "1: Sigmoid", "2: Linear", "3: Sigmoid -> v5"]
    assert titles(study.draw(loss)) == ["v1", *layers, "loss = sum(v5)"]
    assert titles(study.draw(loss, depth=0)) == ["v1", "model: Sequential -> v5", "loss = sum(v5)"]
    assert "v2 = linear(v1, 0.weight, 0.bias)" in titles(study.draw(loss, depth=math.inf))
    first = texts(groups(study.draw(loss), "box")[1])
    loss.backward()
    gradient = model[0].weight.grad
    assert first[first.index("weight.grad") + 1] == f"{gradient.min():.3g} to {gradient.max():.3g}"


def test_a_shared_parameter_stays_outside_the_boxes():
    layer = nn.Linear(2, 2, bias=False)
    shown = titles(study.draw(layer(layer(minigrad.ones(1, 2)))))
    assert shown.count("layer: Linear") == 2
    assert "weight" in shown


def test_a_model_with_no_layers_is_not_one_box():
    class Line(nn.Module):
        def __init__(self):
            super().__init__()
            self.slope = nn.Parameter(minigrad.tensor(2.0))

        def forward(self, x):
            return self.slope * x + 1

    line = Line()
    assert titles(study.draw(line(3))) == ["slope", "v1 = slope * 3", "v2 = v1 + 1"]


def test_a_module_that_is_gone_shows_its_ops():
    y = nn.Tanh()(leaf(0.0, "x"))
    gc.collect()
    assert titles(study.draw(y)) == ["x", "y = tanh(x)"]


def test_larger_modules_fold_before_anything_is_summarised():
    model = nn.Sequential(*[nn.Sequential(nn.Linear(2, 2), nn.Tanh()) for _ in range(3)])
    shown = titles(study.draw(model(minigrad.ones(1, 2)), limit=5))
    assert shown[1:] == ["0: Sequential", "1: Sequential", "2: Sequential"]


def test_ten_thousand_nodes_become_a_loop_of_boxes():
    loss, w = recurrence(5000)
    drawing = study.draw(loss)
    assert {"w", "matmul, 5,000 times", "tanh, 5,000 times"} < set(titles(drawing))
    assert len(groups(drawing, "box")) == 5
    assert "10,003 values" in str(drawing)
    loss.backward()
    assert table(drawing)["w"][-1] == f"{w.grad.min():.3g} to {w.grad.max():.3g}"


def test_a_tangle_of_long_edges_is_drawn_and_a_dense_one_summarised():
    values = [leaf(1.0)]
    for i in range(95):
        values.append(values[-1] + values[i // 3])
    assert len(groups(study.draw(values[-1]), "box")) == 96
    rows = [leaf([1.0])]
    for _ in range(40):
        rows.append(minigrad.cat(rows).mean(0, keepdim=True))
    assert "cat, 40 times" in titles(study.draw(rows[-1]))


@pytest.mark.parametrize("direction", ["across", "down"])
def test_boxes_do_not_overlap_and_follow_the_direction(direction):
    drawing = study.draw(network()[1], depth=math.inf, direction=direction)
    places = []
    for box in groups(drawing, "box"):
        x, y = map(float, re.findall(r"[-\d.]+", box.get("transform")))
        outline = box.find(f"{SVG}rect")
        places.append((x, y, x + float(outline.get("width")), y + float(outline.get("height"))))
    for a, b in combinations(places, 2):
        assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]
    axis = direction == "down"
    assert max(places, key=lambda place: place[axis]) == places[-1]


def test_a_result_that_is_not_one_number_needs_a_gradient_to_show_any():
    y = leaf([1.0, 2.0], "x") * 3
    assert table(study.draw(y))["x"] == ["2", "[1 2]"]
    assert "pass gradient=" in str(study.draw(y))
    assert table(study.draw(y, [1.0, -1.0]))["x"] == ["2", "[1 2]", "[3 -3]"]
    assert "grad" not in str(study.draw(y.sum(), gradients=False))


def test_empty_and_non_finite_values():
    x = leaf([0.0, -1.0, 1.0, 2.0, 3.0], "x")
    rows = table(study.draw(named(x.sqrt(), "root").sum() + leaf([], "none").sum()))
    assert rows["root = sqrt(x)"][1] == "NaN in 1 of 5"
    assert rows["none"] == ["0", "empty", "empty"]


def test_hooks_change_the_drawn_gradient_as_they_change_grad():
    loss, x, h = diamond()
    h.register_hook(lambda g: g + 1)
    x.register_hook(lambda g: g * 10)
    assert table(study.draw(loss))["x"] == ["3", "280"]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: study.draw(3.0), TypeError, "float"),
        (lambda x: study.draw(x.detach()), RuntimeError, "requires_grad=True"),
        (lambda x: study.draw(x, [1.0, 2.0]), RuntimeError, "shape"),
        (lambda x: study.draw(x, direction="up"), ValueError, "across"),
        (lambda x: study.draw(x, depth=-1), ValueError, "depth"),
        (lambda x: study.draw(x).save("graph.png"), ValueError, r"\.svg or \.txt"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call(leaf(1.0))


def test_a_layer_that_ran_as_machine_code_is_shown_as_its_ops_again_and_again():
    layer = nn.Conv2d(1, 8, 3, padding=1)
    loss = layer(minigrad.ones(32, 1, 28, 28)).sum()
    assert isinstance(loss._node.parents[0], FusedNode)
    first, second = (table(study.draw(loss)) for _ in range(2))
    assert first == second
    assert first["bias.grad"] == ["all 25088"]


def convolved(w):
    return nn.functional.conv2d(
        minigrad.linspace(0, 1, 25088).view(32, 1, 28, 28), w.view(8, 1, 3, 3)
    )


def scanned(w):
    doubled = w * 2
    return minigrad.scan(lambda h, _: ((h * doubled).sin(), None), w, length=20)[0]


@pytest.mark.parametrize(
    "fused", [convolved, scanned, minigrad.compile(lambda w: w.exp().sin() * w)]
)
def test_looking_changes_neither_the_graph_nor_later_bits(fused):
    def gradient(look):
        w = minigrad.linspace(0.1, 1, 72, requires_grad=True)
        loss = fused(w * 1.5).square().sum()
        nodes = ancestors([loss._node])
        before = [(node.op, list(node.parents), node.time) for node in nodes]
        assert any(isinstance(node, FusedNode) for node in nodes)
        if look:
            assert not {"scan", "compiled"} & {x.kind for x in Graph(loss).vertices}
            assert sum(x.kind == "mul" and "1.5" in x.operands for x in Graph(loss).vertices) == 1
            study.draw(loss), list(study.steps(loss)), list(study.forward_steps(loss, {w: w}))
        assert before == [(node.op, list(node.parents), node.time) for node in nodes]
        loss.backward()
        return w.grad.tolist()

    assert gradient(look=True) == gradient(look=False)


def test_a_layer_with_weights_and_a_child_is_one_box():
    attention, x = nn.MultiheadAttention(4, 2), leaf([[1.0, 2.0, 3.0, 4.0]], "x").float()
    shown = titles(study.draw(attention(x, x, x)[0].sum()))
    assert [title.split(" ")[0] for title in shown[2:-1]] == ["attention:"]


def test_a_graph_from_vmap_shows_all_the_examples():
    rows, scale = leaf([[1.0, 2.0], [3.0, 4.0]]), leaf(2.0)
    loss = func.vmap(lambda row: named(row.sum() * scale, "each"))(rows).sum()
    shown = table(study.draw(loss))
    assert (shown["each = v2 * v3"], shown["v3 = share(scale)"]) == (
        ["2", "[6 14]", "[1 1]"], ["2", "[3 7]"],
    )  # fmt: skip
    assert [step.totals["scale"] for step in study.steps(loss) if "scale" in step.totals] == [10]
    assert study.chain_rule(loss, scale).total == 10
    assert list(study.forward_steps(loss, {scale: 1}))[-1].tangent == 10
    assert "Forward from scale" in study.replay(loss).html()


def test_without_the_layout_library_text_works_and_pictures_say_what_they_need(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    loss = diamond()[0]
    assert table(study.draw(loss)) == DIAMOND
    for picture in study.draw(loss).svg, lambda: study.replay(loss):
        with pytest.raises(ModuleNotFoundError, match="pip install pygraphviz"):
            picture()


def test_a_layout_library_that_cannot_be_loaded_is_named(monkeypatch, tmp_path):
    (tmp_path / "pygraphviz.py").write_text("raise ImportError('libX11.so.6: no such file')")
    monkeypatch.delitem(sys.modules, "pygraphviz", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ImportError, match=r"pictures of graphs need .*libX11.*apt install"):
        study.draw(diamond()[0]).svg()


def test_it_loads_on_demand_and_needs_no_program(tmp_path):
    script = """
import sys, minigrad, minigrad.nn, minigrad.optim
assert "minigrad.study" not in sys.modules
from minigrad import study
assert not {"pygraphviz", "matplotlib"} & set(sys.modules)
study.draw(minigrad.ones(1, requires_grad=True)[0] * 2).save("graph.SVG")
"""
    command = [sys.executable, "-c", script]
    bare = os.environ | {"PATH": ""}
    done = subprocess.run(command, cwd=tmp_path, env=bare, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert ElementTree.parse(tmp_path / "graph.SVG").getroot().tag == f"{SVG}svg"
