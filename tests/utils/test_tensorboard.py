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


def test_the_projector_reads_embeddings(tmp_path):
    from tensorboard.plugins import base_plugin
    from tensorboard.plugins.projector.projector_plugin import ProjectorPlugin

    from minigrad.utils.tensorboard import SummaryWriter

    points, logs = minigrad.arange(6.0, requires_grad=True).reshape(3, 2), tmp_path / "logs"
    pictures = minigrad.tensor([0.2, 0.4, 1]).reshape(3, 1, 1, 1).expand(3, 1, 2, 4)
    with SummaryWriter(logs) as writer:
        writer.add_embedding(points * 2)
        writer.add_embedding(points, minigrad.arange(3), pictures)
        rows = [("a\tb", 1), ("c\nd", 2), ("", 3)]
        writer.add_embedding(points, rows, None, 7, "../..", metadata_header=["word", "n"])
        with pytest.raises(ValueError, match=r"lengths \[2, 3\]"):
            writer.add_embedding(points, ["too", "few"])
    plugin = ProjectorPlugin(base_plugin.TBContext(logdir=str(logs)))
    plugin._update_configs()
    (config,) = plugin._configs.values()
    first, second = config.embeddings
    assert (first.tensor_name, first.tensor_shape) == ("default:00000", [3, 2])
    assert np.loadtxt(logs / first.tensor_path).tolist() == points.tolist()
    assert (logs / first.metadata_path).read_text() == "0\n1\n2\n"
    sprite = np.asarray(Image.open(logs / first.sprite.image_path))
    assert first.sprite.single_image_dim == [4, 2]
    assert sprite.shape == (4, 8) and sprite[::2, ::4].tolist() == [[51, 102], [255, 0]]
    assert (logs / second.metadata_path).read_text() == "word\tn\na b\t1\nc d\t2\n-\t3\n"
    assert list(tmp_path.iterdir()) == [logs]
