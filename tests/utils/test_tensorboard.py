import io

import numpy as np
import pytest
from PIL import Image

import minigrad

reading = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")


def test_tensorboard_reads_what_was_written(tmp_path):
    from tensorboard.util.tensor_util import make_ndarray

    from minigrad.utils.tensorboard import SummaryWriter

    with SummaryWriter(tmp_path) as writer:
        writer.add_scalar("loss", minigrad.tensor(0.5, requires_grad=True), 3)
        writer.add_scalars("both", {"test": 2}, 4)
        writer.add_text("note", "hello")
        writer.add_histogram("weights", minigrad.arange(10), bins=2)
        writer.add_images("digits", minigrad.arange(9.0).reshape(9, 1, 1, 1).expand(9, 1, 2, 3) / 8)
    log, other = (reading.EventAccumulator(str(tmp_path / f)).Reload() for f in ("", "both_test"))
    assert [(e.step, e.value) for e in log.Scalars("loss") + other.Scalars("both")] == [
        (3, 0.5),
        (4, 2),
    ]
    text, bins = (
        make_ndarray(log.Tensors(tag)[0].tensor_proto) for tag in ("note/text_summary", "weights")
    )
    assert text.tolist() == [b"hello"] and bins.tolist() == [[0, 4.5, 5], [4.5, 9, 5]]
    picture = np.asarray(Image.open(io.BytesIO(log.Images("digits")[0].encoded_image_string)))
    assert picture.shape == (4, 24) and (picture[0, 3], picture[2, 0]) == (31, 255)


def test_a_graph_of_layers_and_a_precision_curve(tmp_path):
    from tensorboard.util.tensor_util import make_ndarray

    from minigrad.utils.tensorboard import SummaryWriter

    model = minigrad.nn.TransformerEncoderLayer(2, 1, 2)
    with SummaryWriter(tmp_path) as writer:
        writer.add_graph(model, minigrad.ones(3, 2))
        writer.add_pr_curve("seven", [1, 0, 1], [1.0, 0.6, 0.2], num_thresholds=3)
    log = reading.EventAccumulator(str(tmp_path)).Reload()
    sources = {node.name: list(node.input) for node in log.Graph().node}
    assert sources["norm2_7"] == ["dropout2_6", "norm1_2"] and model.dropout.training
    *_, precision, recall = make_ndarray(log.Tensors("seven")[0].tensor_proto).tolist()
    assert (precision, recall) == (pytest.approx([2 / 3, 0.5, 1]), [1, 0.5, 0.5])


def test_values_that_a_real_run_logs(tmp_path):
    from matplotlib.figure import Figure
    from tensorboard.util.tensor_util import make_ndarray

    from minigrad.utils.tensorboard import SummaryWriter

    near_one = minigrad.tensor([1, 1 + 2e-7, 1])
    with SummaryWriter(tmp_path) as writer:
        writer.add_histogram("near one", near_one)
        writer.add_histogram("ones", minigrad.ones(3))
        writer.add_histogram("diverged", minigrad.tensor([-1, 0, 5, np.nan, np.inf]))
        writer.add_pr_curve("logits", [1, 0, 1, 1], [0.6, -0.1, 4.0, 0.2], num_thresholds=3)
        writer.add_figure("two", [Figure((1, 1), 50), Figure((1, 1), 50)])
    log = reading.EventAccumulator(str(tmp_path)).Reload()
    for tag in "near one", "ones", "diverged":
        assert make_ndarray(log.Tensors(tag)[0].tensor_proto)[:, 2].sum() == 3
    hits, alarms, *_ = make_ndarray(log.Tensors("logits")[0].tensor_proto).tolist()
    assert (hits, alarms) == ([2, 1, 0], [0, 0, 0])
    assert Image.open(io.BytesIO(log.Images("two")[0].encoded_image_string)).size == (100, 50)
