"""Layers in drawings and replays: their inputs, their parts, and a closed box as one step."""

import json
import math
import re
from xml.etree import ElementTree

import pytest
from study_drawings import groups, titles

import minigrad
import minigrad.nn.functional as F
from minigrad import nn, study

# Each layer, the shape of its input, and the names of some of its parts.
LAYERS = {
    "attention": (lambda: nn.MultiheadAttention(4, 2), (3, 2, 4), "query key value scores weights"),
    "encoder": (lambda: nn.TransformerEncoderLayer(4, 2, 8), (3, 2, 4), "query key scores"),
    "lstm": (lambda: nn.LSTM(4, 3), (2, 2, 4), "forget_gate input_gate output_gate cell"),
    "long lstm": (lambda: nn.LSTM(4, 3), (16, 2, 4), "forget_gate forget_gate#16"),
    "gru": (lambda: nn.GRU(4, 3), (2, 2, 4), "reset_gate update_gate candidate"),
    "conv": (lambda: nn.Conv2d(1, 2, 3, padding=1), (5, 1, 8, 8), "padded windows products"),
    "batch norm": (lambda: nn.BatchNorm2d(1), (5, 1, 8, 8), "mean centred variance scaled"),
}
each_layer = pytest.mark.parametrize("kind", LAYERS)


def output(layer, x):
    result = layer(x, x, x) if isinstance(layer, nn.MultiheadAttention) else layer(x)
    return result[0] if isinstance(result, tuple) else result


def passes_and_names(page):
    """The passes of a replay, and the words in its drawing."""
    data = re.search('application/json">(.*?)</script>', page.html())[1]
    drawing = ElementTree.fromstring(re.search("<svg.*?</svg>", page.html())[0])
    return json.loads(data)["passes"], set(re.findall(r"\w+", " ".join(drawing.itertext())))


@each_layer
def test_a_closed_box_is_one_step_and_speaks_only_of_what_is_drawn(kind):
    layer, x = LAYERS[kind][0](), minigrad.randn(LAYERS[kind][1], requires_grad=True)
    loss = output(layer, x).sum()
    passes, drawn = passes_and_names(study.replay(loss, tangents={x: 1}, depth=0))
    for each in passes:
        assert len(each["frames"]) == 4  # The start, the layer, the sum and the end.
        assert any(x["title"].endswith(f"= {type(layer).__name__}(x)") for x in each["frames"])
        assert set(re.findall(r"\bv\d+", json.dumps(each))) <= drawn
    cards = passes[1]["frames"][2]["cards"]
    assert cards[0]["title"] == "to x"
    for card in cards[:8]:  # Each input gets all of its gradient here.
        gives, total = (text for _, text in card["rows"])
        assert total in (f"{gives} (complete)", "the same (complete)")


def test_by_default_no_box_plays_for_two_steps_in_a_row():
    model = nn.Sequential(
        nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Dropout(), nn.Flatten(2), nn.GRU(36, 3)
    )
    loss = model(minigrad.randn(3, 1, 8, 8))[0].sum()
    for options in {}, {"depth": 1}:
        passes, drawn = passes_and_names(study.replay(loss, **options))
        active = [frame["active"] for frame in passes[0]["frames"][1:-1]]
        assert len(active) == len(set(active)) == 6
        assert set(re.findall(r"\bv\d+", json.dumps(passes))) <= drawn


@each_layer
def test_the_parts_of_an_open_layer_have_their_names(kind):
    build, shape, parts = LAYERS[kind]
    layer, x = build(), minigrad.randn(shape, requires_grad=True)
    drawing = study.draw(output(layer, x * 2).sum() + 1, depth=math.inf, limit=999)
    assert set(parts.split()) <= {line.split(" = ")[0] for line in str(drawing).splitlines()}


def test_a_variable_keeps_its_name_from_a_part():
    cell, x = nn.LSTMCell(2, 3), minigrad.ones(1, 2)
    hidden, c = cell(x)
    candidate = hidden + c
    shown = titles(study.draw(candidate, depth=math.inf))
    assert shown[-1] == "candidate = hidden + c"
    assert any(title.startswith("candidate#2 = tanh") for title in shown)


@each_layer
def test_a_constant_input_has_one_box_under_its_name(kind):
    layer, data = LAYERS[kind][0](), minigrad.randn(LAYERS[kind][1])
    drawing = study.draw(output(layer, data).sum(), depth=None if kind == "encoder" else 0)
    assert [box[0].text for box in groups(drawing, "constant")] == ["data"]
    assert re.search(r"\n\S+: \w+ .*\bdata\b", str(drawing))  # An edge leads from it to a layer.


def test_images_have_a_box_however_they_reach_a_convolution():
    images, layer = minigrad.randn(40, 1, 28, 28), nn.Conv2d(1, 8, 3, padding=1)
    few = images[:2]
    assert titles(study.draw(layer(images)))[0] == "images"  # This runs as machine code.
    assert titles(study.draw(layer(few)))[0] == "few"
    assert titles(study.draw(layer(images[:2])))[0] == "view of images"
    assert titles(study.draw(layer(few / 2)))[0] == "input"
    shown = titles(study.draw(F.conv2d(few, layer.weight, padding=1)))
    assert (shown[1], shown[2].split(" = ")[1]) == ("few", "conv2d(few, weight, padding=1)")


def test_parameters_have_their_names_if_compiled_or_frozen():
    def shown(compiled):
        return titles(study.draw(compiled(minigrad.ones(1, 2)).sum(), depth=math.inf))

    model = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1))
    names = {name for name, _ in model.named_parameters()}
    compiled = minigrad.compile(model)
    assert names < set(shown(compiled))
    assert names < set(titles(study.draw(compiled(minigrad.ones(1, 2)).sum())))
    model[2].requires_grad_(False)
    assert names < set(shown(model))


def test_a_title_has_no_argument_that_the_user_left_out():
    scores, labels = minigrad.ones(2, 3, requires_grad=True), minigrad.tensor([0, 1])
    for options, ending in ({}, ""), ({"label_smoothing": 0.1}, ", label_smoothing=0.1"):
        loss = nn.CrossEntropyLoss(**options)(scores, labels)
        assert titles(study.draw(loss))[-1] == f"loss = cross_entropy(scores, labels{ending})"
    loss = F.dropout(scores * 2, 0.5, True, True)
    assert titles(study.draw(loss))[-1] == "loss = dropout(v1, inplace=True)"
