"""Exported files give minigrad's outputs in ONNX Runtime, or the export is refused."""

import builtins
import io
import math  # noqa: F401 (the programs below use it)
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from minigrad_models.cli import main
from minigrad_models.networks import Standardise
from minigrad_models.recipes import RECIPES
from minigrad_models.saved import load_model, save_model

import minigrad
from minigrad import nn, trees
from minigrad.compiler import set_stance
from minigrad.nn import functional as F
from minigrad.onnx import ExportError, export

BATCH = {"input": {0: "batch"}}


@pytest.fixture(autouse=True)
def seeded_and_eager():
    minigrad.manual_seed(0)
    with set_stance("force_eager"):
        yield


def exported(model, args, **options):
    export(model, args, file := io.BytesIO(), **options)
    return file.getvalue()


def session(contents):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(contents, options, ["CPUExecutionProvider"])


def kinds(contents):
    return {node.op_type for node in onnx.load_from_string(contents).graph.node}


def check(contents, model, *calls):
    runtime = session(contents)
    for args in calls:
        args = args if isinstance(args, tuple) else (args,)
        got = runtime.run(None, {x.name: y.numpy() for x, y in zip(runtime.get_inputs(), args)})
        wanted = [x.detach().numpy() for x in trees.tree_leaves(model(*[x.clone() for x in args]))]
        assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in wanted]
        for mine, theirs in zip(got, wanted):
            np.testing.assert_allclose(mine, theirs, rtol=2e-4, atol=2e-5)


@pytest.mark.parametrize("name", [*RECIPES, "shipped"])
def test_the_command_gives_a_models_probabilities(name, tmp_path):
    words, model = [], load_model()
    if name != "shipped":
        model = RECIPES[name].build((8, 8), RECIPES[name].settings.widths)
        for layer in model.modules():
            if isinstance(layer, Standardise):
                layer.fit(minigrad.rand(20, 8, 8))
        model(minigrad.rand(20, 8, 8))  # So that batch norm has statistics of its own.
        model.eval().temperature = 0.1
        save_model(model, tmp_path / "model.safetensors")
        words = ["--model", str(tmp_path)]
    file = tmp_path / "digits.onnx"
    assert main(["export", *words, str(file)]) == 0
    runtime = session(file.read_bytes())
    assert runtime.get_outputs()[0].shape == ["batch", 10]
    for count in (1, 7):
        images = minigrad.rand(count, *model.image_size).numpy()
        (got,) = runtime.run(["probabilities"], {"images": images})
        np.testing.assert_allclose(got, model.probabilities(images), atol=2e-5)
    assert file.stat().st_size < 4 * sum(x.numel() for x in model.state_dict().values()) + 20_000
    if name in ("mnist-cnn", "shipped"):
        assert {"Conv", "MaxPool"} <= kinds(file.read_bytes())


def test_the_command_explains_what_is_wrong(tmp_path, monkeypatch, capsys):
    assert main(["export", str(tmp_path / "model.safetensors")]) == 1
    assert "must end in .onnx" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert main(["export", str(tmp_path / "digits.onnx")]) == 1
    assert "pip install onnx" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(11, 8), nn.Embedding(40, 8)
        self.block = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True)
        self.head = nn.Linear(8, 11)

    def forward(self, tokens, padding):
        time = tokens.shape[1]
        x = self.words(tokens) + self.places(minigrad.arange(time))
        future = minigrad.ones(time, time).triu(1).bool()
        return self.head(self.block(x, future, padding))


def test_a_transformer_takes_any_batch_and_length():
    def sample(batch, time):
        padding = minigrad.arange(time) > minigrad.randint(time, (batch, 1))
        return minigrad.randint(11, (batch, time)), padding

    model, free = Transformer(), {0: "batch", 1: "time"}
    names = ["tokens", "padding"]
    axes = dict.fromkeys(names, free)
    contents = exported(model, sample(2, 5), input_names=names, dynamic_axes=axes)
    assert model.training and model.block.training  # It was exported without dropout, though.
    check(contents, model.eval(), sample(1, 1), sample(5, 2), sample(9, 33))
    assert session(contents).get_outputs()[0].shape == ["batch", "time", 11]


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda: nn.LSTM(3, 4, num_layers=2, bidirectional=True, batch_first=True), "LSTM"),
        (lambda: nn.GRU(3, 4, num_layers=2, bidirectional=True), "GRU"),
        (lambda: nn.RNN(3, 4, bias=False), "RNN"),
        (lambda: nn.RNN(3, 4, nonlinearity="relu"), "RNN"),
        (lambda: nn.LSTM(3, 4, proj_size=2, bidirectional=True), "Scan"),
    ],
)
def test_a_recurrent_layer_takes_any_batch_and_length(make, kind):
    model = make()
    contents = exported(model, minigrad.randn(2, 4, 3), dynamic_axes={"input": [0, 1]})
    assert kind in kinds(contents) and len(contents) < 12_000
    check(contents, model, minigrad.randn(1, 1, 3), minigrad.randn(11, 29, 3))


def nested_scans(x):
    def outer(h, row):
        total, sums = minigrad.scan(lambda s, y: (s + y, s * h.sum()), row[0], row, reverse=True)
        return (h + total).tanh(), {"sums": sums.view(len(row), -1)}

    return minigrad.scan(outer, x[0, 0], x)


def scan_that_keeps_a_value(x):
    kept = []
    return minigrad.scan(lambda h, row: (kept.append(h + row) or h * 2, row), x[0], x), kept[0]


@pytest.mark.parametrize(
    "model",
    [
        nested_scans,
        scan_that_keeps_a_value,
        lambda x: minigrad.scan(lambda h, _: (h.sin(), None), x[0], length=len(x))[0],
    ],
)
def test_a_scan_takes_any_length(model):
    contents = exported(model, minigrad.randn(2, 2, 3), dynamic_axes={"input": [0, 1]})
    assert "Scan" in kinds(contents)
    check(contents, model, minigrad.randn(1, 1, 3), minigrad.randn(9, 7, 3))


def scan_that_counts(x):
    turns = iter(range(99))
    return minigrad.scan(lambda h, row: (h + row * next(turns), h), x[:, 0], x.transpose(0, 1))


@pytest.mark.parametrize(
    "model",
    [
        scan_that_counts,
        lambda x: minigrad.scan(lambda h, row: (h + row, row), x[:1, 0], x.transpose(0, 1)),
    ],
)
def test_a_scan_whose_turns_differ_is_written_out(model):
    contents = exported(model, minigrad.randn(2, 4, 3), dynamic_axes=BATCH)
    check(contents, model, minigrad.randn(1, 4, 3), minigrad.randn(5, 4, 3))
    with pytest.raises(ExportError, match="a loop over an axis"):
        exported(model, minigrad.randn(2, 4, 3), dynamic_axes={"input": [1]})


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda: nn.Conv2d(4, 6, (3, 2), stride=2, padding=(1, 2), dilation=(1, 2)), "Conv"),
        (lambda: nn.Conv2d(4, 6, 2, padding="same"), "Conv"),  # More after than before.
        (lambda: nn.Conv2d(4, 6, 2, padding="same", groups=2), "Conv"),
        (lambda: nn.Sequential(nn.Flatten(2), nn.Conv1d(4, 2, 3, padding=1)), "Conv"),
        (lambda: nn.ConvTranspose2d(4, 6, 3, 2, 1, output_padding=1), "ConvTranspose"),
        (lambda: nn.ConvTranspose2d(4, 6, (2, 3), groups=2, dilation=2), "ConvTranspose"),
        (lambda: nn.MaxPool2d(3, 2, 1), "MaxPool"),
        (lambda: nn.AvgPool2d(3, 2, 1), "AveragePool"),
    ],
)
def test_windows_are_onnxs_own_ops_at_any_size(make, kind):
    model = make()
    contents = exported(model, minigrad.randn(2, 4, 6, 7), dynamic_axes={"input": [0, 2]})
    assert kind in kinds(contents)
    assert not {"Einsum", "ScatterElements", "Range"} & kinds(contents)
    check(contents, model, minigrad.randn(1, 4, 9, 7), minigrad.randn(5, 4, 16, 7))


def test_a_side_that_many_strides_shrink_stays_free():
    strided = [nn.Conv2d(1, 1, 3, 2, 1) for _ in range(5)]
    model = nn.Sequential(*strided, nn.AdaptiveAvgPool2d(1))
    for side in (8, 400):
        contents = exported(model, minigrad.randn(1, 1, side, side), dynamic_axes={"input": [2, 3]})
        check(contents, model, *[minigrad.randn(1, 1, n, 250 - n) for n in range(5, 250, 20)])


def written(x):
    y = x.clone()
    row = y.transpose(1, 2)[:, 1]
    row += 2
    y[..., 0] = x[..., 2]
    y[y < 0] = 0.5
    return y, row


PROGRAMS = """
    written(x)
    minigrad.scan(lambda h, row: (h + row, h * row), x[:, 0], x.transpose(0, 1)), x.repeat(2, 1, 1)
    minigrad.cat([x[:1, :1].expand(len(x), -1, -1), x], 1), x.new_zeros(x.shape).copy_(x[:1])
    x.view(x.size(0), -1).mean(0) / len(x)
    nn.Transformer.generate_square_subsequent_mask(len(x)).exp() @ x[:, 0]
    (y := minigrad.cat([x, x[:1]])[:, None] * x).view(len(y) * len(x), 12)
    F.conv2d(x.view(-1, 1, 3, 4), minigrad.ones(7, 1, 2, 2))[1:]
    x.reshape(len(x) * 3, 4)[::-2, None, -1], x[:, [0, 2], [1, 1]], x[:, 1:, [3, 0]]
    x[minigrad.arange(len(x)), x[:, :, 0].argmax(1)], x.gather(2, x.argsort(2, descending=True))
    x.topk(2), x.max(1), x.cumsum(0), x.var(), (x > 0).any(1), (x > 0).sum()
    x % 0.7, x // -0.7, (x * 9).long() // 2, x.round(), x.clamp(-0.5, 0.5), x != x.flip(1)
    (x * 1e-9).expm1() * 1e9, (x.abs() * 1e-9).log1p() * 1e9, x.expm1(), F.softplus(x)
    F.layer_norm(x, [4]), F.gelu(x), F.silu(x), F.elu(x), x.softmax(1), x.abs().log10()
    F.scaled_dot_product_attention(x, x, x, is_causal=True), minigrad.einsum("bij,bkj->bik", x, x)
    F.pad(x, (1, 2), value=3), F.pad(x, (1, 2), "reflect"), minigrad.cat([x, x.new_ones(x.shape)])
    F.fold(F.unfold(x[:, None], 2), (3, 4), 2), F.interpolate(x[:, None], scale_factor=2)
    F.one_hot(x.argmax(2), 4), x.index_add(2, minigrad.tensor([1, 1, 0, 3]), x)
"""


@pytest.mark.parametrize("line", [line.strip() for line in PROGRAMS.strip().splitlines()])
def test_ops(line):
    model = eval(f"lambda x: ({line})")
    contents = exported(model, minigrad.randn(2, 3, 4), dynamic_axes=BATCH)
    check(contents, model, minigrad.randn(1, 3, 4), minigrad.randn(13, 3, 4))


def test_without_dynamic_axes_the_batch_is_free_if_it_can_be():
    def shape(model):
        return session(exported(model, minigrad.randn(2, 3))).get_inputs()[0].shape

    assert shape(nn.Linear(3, 2)) == ["batch", 3]
    assert shape(lambda x: x.reshape(6)) == [2, 3]


def test_pytorchs_other_arguments():
    model, x = nn.Bilinear(3, 3, 2), minigrad.randn(2, 3)
    usual = {"export_params": True, "do_constant_folding": True, "opset_version": 12}
    axes = {"input_0": [0], "input_1": [0]}
    contents = exported(model, (x, x), dynamic_axes=axes, **usual)
    assert onnx.load_from_string(contents).opset_import[0].version == 12
    check(contents, model, (minigrad.randn(5, 3), minigrad.randn(5, 3)))
    with pytest.raises(TypeError, match="export_params=False"):
        exported(model, (x, x), export_params=False)
    with pytest.raises(ValueError, match="names 'image'"):
        exported(model, (x, x), dynamic_axes={"image": [0]})


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda x: x.erfinv(), r"no op for erfinv.\n.*test_export.py, line \d+: .*x\.erfinv"),
        (lambda x: x if x.sum() > 0 else -x, r"branches on a tensor.*\n.*if x.sum\(\) > 0"),
        (lambda x: x[x > 0], "depends on the values"),
        (lambda x: minigrad.tensor(x.numpy()), "as NumPy and print do"),
        (lambda x: F.dropout(x), "random numbers"),
        (lambda x: x * len(x) ** 0.5, "follows a size"),
        (lambda x: x * min(len(x), 500), "branches on a size"),
        (lambda x: x if len(x) < 300 else -x, "other steps"),
        (lambda x: x[:, :1].squeeze(), "other steps"),
        (lambda x: x + minigrad.linspace(0, 1, len(x))[:, None], "made from a size"),
        (lambda x: x.reshape(6), "fails at other sizes"),
    ],
)
def test_what_a_file_could_not_repeat_is_refused(model, message, tmp_path):
    (file := tmp_path / "model.onnx").write_bytes(b"earlier")
    with pytest.raises(ExportError, match=message):
        export(model, minigrad.rand(2, 3), file, dynamic_axes=BATCH)
    assert file.read_bytes() == b"earlier"


def test_a_model_with_state_is_refused_and_left_as_it_was():
    class Counter(nn.Linear):
        def forward(self, x):
            self.last = x
            self.bias += 1
            return x

    model = Counter(3, 2)
    before = model.bias.tolist()
    with pytest.raises(ExportError, match="outlives the call"):
        exported(model, minigrad.rand(2, 3))
    assert model.bias.tolist() == before and not hasattr(model, "last")
    assert type(model.weight._array) is np.ndarray


def caught(x):
    try:
        assert len(x) != 77
    except Exception:
        return -x
    return x


def twice_compared(x):
    if len(x) > 5000 and len(x) > 6000:
        return -x
    return x


count = len
AT_ONE_SIZE = """
    -x if len(x) == 77 else x
    -x if x.shape[0] > 10**9 else x
    -x if x.size() == (77, 3) else x
    -x if x.numel() == 231 else x
    -x if minigrad.numel(x) == 231 else x
    -x if np.shape(x)[0] == 77 else x
    -x if len(x[1:]) - 76 else x
    -x if x.size(0) % 100 == 77 else x
    -x if len(x) in {77} else x
    -x if sum(map(len, [x])) == 77 else x
    -x if count(x) == 77 else x
    -x if len(x.unbind()) == 77 else x
    -x if math.sqrt(len(x)) > 99 else x
    -x if minigrad.tensor(len(x)) == 77 else x
    -x if minigrad.ones_like(x).sum() == 231 else x
    x * (len(x) // 9000)
    x * math.ceil(len(x) / 9000)
    x * min(len(x), 9000)
    minigrad.cat([part - part.mean() for part in x.split(6000)])
    x[:, 0] * minigrad.arange(0, len(x), 6000).sum()
    x[:, 0] * minigrad.ones(len(x), len(x)).tril(len(x) - 600)[0]
    caught(x)
    twice_compared(x)
"""


@pytest.mark.parametrize("line", [line.strip() for line in AT_ONE_SIZE.strip().splitlines()])
def test_what_differs_at_a_size_that_no_run_has_is_refused(line):
    with pytest.raises(
        ExportError, match=r"cannot be one of the dynamic_axes|branches on a tensor"
    ):
        exported(eval(f"lambda x: {line}"), minigrad.rand(2, 3), dynamic_axes=BATCH)


def test_len_is_followed_while_the_built_in_stays_as_it_is(monkeypatch):
    seen, tracer = set(), sys.gettrace()

    def model(x):
        seen.update([vars(builtins)["len"], globals().get("len")])
        return x.view(len(x), -1) / sum(map(len, [x, "ab"]))

    contents = exported(model, minigrad.rand(2, 3, 2), dynamic_axes=BATCH)
    check(contents, model, minigrad.rand(77, 3, 2))
    assert seen == {len, None} and sys.gettrace() is tracer
    monkeypatch.setattr("minigrad.frames.NEWEST_PYTHON", (3, 0))  # Where it cannot be followed.
    with pytest.raises(ExportError, match="a plain number"):
        exported(model, minigrad.rand(2, 3, 2), dynamic_axes=BATCH)


def test_a_model_may_check_print_and_compute_with_its_sizes():
    def model(x):
        batch, width = x.size()
        assert 0 < batch <= 5000 and isinstance(batch, int), f"{x.shape} is too long"
        if len(x) != (y := x * 2).shape[0] or not x.numel() or width != 3:
            raise ValueError(batch)
        print(x.shape)
        return y.view(batch * width // 3, x.numel() // len(x))[:4000] / batch + (1 - batch)

    contents = exported(model, minigrad.rand(3, 3), dynamic_axes=BATCH)
    check(contents, model, minigrad.rand(1, 3), minigrad.rand(77, 3), minigrad.rand(4500, 3))


def test_without_a_file_the_result_is_saved_later(tmp_path):
    model, x = nn.Linear(2, 3), minigrad.ones(1, 2)
    minigrad.onnx.export(model, x, tmp_path / "at once.onnx")
    minigrad.onnx.export(model, (x,), dynamo=True).save(tmp_path / "later.onnx")
    assert (tmp_path / "later.onnx").read_bytes() == (tmp_path / "at once.onnx").read_bytes()
