"""Logs for TensorBoard. As in PyTorch, this needs the package `tensorboard`."""

from __future__ import annotations

import io
import math
import time
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.summary_pb2 import Summary, SummaryMetadata
from tensorboard.plugins.pr_curve.plugin_data_pb2 import PrCurvePluginData
from tensorboard.summary.writer.event_file_writer import EventFileWriter
from tensorboard.util.tensor_util import make_tensor_proto

from ..api import Tensor, enable_grad
from .projector import write_embedding

__all__ = ["SummaryWriter"]


def _to_numpy(x: Any) -> Any:
    return x.numpy(force=True) if isinstance(x, Tensor) else np.asarray(x)


def _tensorflow_bins(numbers: Any) -> Any:
    """The edges of TensorFlow's default bins, which widen by a tenth each, away from zero."""
    sizes = 1e-12 * 1.1 ** np.arange(774)
    edges = np.concatenate([-sizes[::-1], [0], sizes])
    low, high = (numbers.min(), numbers.max()) if numbers.size else (0, 0)
    return [low, *edges[(low < edges) & (edges < high)], high]


def _as_pictures(x: Any, dataformats: str) -> Any:
    """Pictures in the layout `dataformats`, as uint8 of (count, height, width, channels)."""
    pixels, letters = _to_numpy(x), dataformats.upper()
    if pixels.ndim != len(letters):
        raise ValueError(f"shape {pixels.shape} does not have the dimensions {dataformats!r}")
    missing = "".join(letter for letter in "NC" if letter not in letters)
    pixels = np.einsum(f"{missing}{letters}->NHWC", pixels[(None,) * len(missing)])
    return pixels if pixels.dtype == np.uint8 else (pixels * 255.0).clip(0, 255).astype(np.uint8)


def _grid(pictures: Any, rows: int, columns: int) -> Image.Image:
    """The pictures side by side, row after row, with black in the places that are left over."""
    count, height, width, channels = pictures.shape
    grid = np.pad(pictures, [(0, rows * columns - count), (0, 0), (0, 0), (0, 0)])
    grid = grid.reshape(rows, columns, height, width, channels).swapaxes(1, 2)
    grid = grid.reshape(rows * height, columns * width, channels)
    return Image.fromarray(grid[..., 0] if channels == 1 else grid)


def _source_layers(x: Any, layer_names: dict[Any, str]) -> list[str]:
    """The layers that `x` comes from, with no other layer in between.

    `layer_names` maps the `grad_fn` of each layer's output to the layer's name.
    """
    seen, stack = set(), [getattr(x, "grad_fn", None)]
    while stack:
        if (node := stack.pop()) is not None and node not in seen:
            seen.add(node)
            if node not in layer_names:
                stack += [parent for parent, _ in node.next_functions]
    return sorted(layer_names[node] for node in seen if node in layer_names)


class SummaryWriter(AbstractContextManager["SummaryWriter"]):
    """Writes logs for TensorBoard to `log_dir`, by default a new folder under "runs".

    Most `add_` methods take a `tag`, which names the chart, and a value. `global_step` is the
    position along the chart, and `walltime` is in seconds and by default now.

    `comment` is appended to the default folder's name, and `filename_suffix` to that of each file.
    At most `max_queue` entries wait to be written, and the files are flushed every `flush_secs`
    seconds. View the logs with `tensorboard --logdir runs`.
    """

    def __init__(
        self,
        log_dir: str | Path | None = None,
        comment: str = "",
        *,
        max_queue: int = 10,
        flush_secs: int = 120,
        filename_suffix: str = "",
    ) -> None:
        self.log_dir = str(log_dir or Path("runs", time.strftime("%b%d_%H-%M-%S") + comment))
        self._settings = max_queue, flush_secs, filename_suffix
        self._files: dict[str, Any] = {}
        self._file(self.log_dir)

    def _file(self, folder: str) -> Any:
        if folder not in self._files:
            self._files[folder] = EventFileWriter(folder, *self._settings)
        return self._files[folder]

    def _add(self, step: Any, walltime: float | None, folder: str = "", **value: Any) -> None:
        summary = Summary(value=[Summary.Value(**value)])
        event = Event(wall_time=walltime or time.time(), step=int(step or 0), summary=summary)
        self._file(folder or self.log_dir).add_event(event)

    def _add_tensor(
        self, plugin: str, tag: str, values: Any, *when: Any, content: bytes = b""
    ) -> None:
        metadata = SummaryMetadata(plugin_data={"plugin_name": plugin, "content": content})
        self._add(*when, tag=tag, tensor=make_tensor_proto(values), metadata=metadata)

    def add_scalar(
        self, tag: str, scalar_value: Any, global_step: Any = None, walltime: float | None = None
    ) -> None:
        """Log one number, such as a loss."""
        self._add(global_step, walltime, tag=tag, simple_value=_to_numpy(scalar_value).item())

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: dict[str, Any],
        global_step: Any = None,
        walltime: float | None = None,
    ) -> None:
        """Log several named numbers as curves of one chart. Each curve gets its own subfolder."""
        for tag, value in tag_scalar_dict.items():
            folder = f"{self.log_dir}/{main_tag.replace('/', '_')}_{tag}"
            number = _to_numpy(value).item()
            self._add(global_step, walltime, folder, tag=main_tag, simple_value=number)

    def add_text(
        self, tag: str, text_string: str, global_step: Any = None, walltime: float | None = None
    ) -> None:
        """Log a piece of text, which TensorBoard shows as Markdown."""
        self._add_tensor("text", f"{tag}/text_summary", [text_string], global_step, walltime)

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: Any = None,
        bins: Any = "tensorflow",
        walltime: float | None = None,
    ) -> None:
        """Log a histogram of the finite `values`. `bins` may also be what `np.histogram` takes."""
        numbers = _to_numpy(values).astype(np.float64).ravel()
        numbers = numbers[np.isfinite(numbers)]
        if str(bins) == "tensorflow":
            bins = _tensorflow_bins(numbers)
        counts, edges = np.histogram(numbers, bins)
        rows = np.column_stack([edges[:-1], edges[1:], counts])
        self._add_tensor("histograms", tag, rows, global_step, walltime)

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: Any = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        """Log a picture of uint8, or of floats from 0 to 1.

        `dataformats` names its dimensions in order: H and W, and perhaps C for channels and N for a
        batch.
        """
        pictures = _as_pictures(img_tensor, dataformats)
        columns = min(len(pictures), 8)
        _grid(pictures, -(-len(pictures) // columns), columns).save(png := io.BytesIO(), "PNG")
        self._add(global_step, walltime, tag=tag, image={"encoded_image_string": png.getvalue()})

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: Any = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        """Log a batch of pictures, as a grid with 8 in a row. See `add_image`."""
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_figure(
        self,
        tag: str,
        figure: Any,
        global_step: Any = None,
        close: bool = True,
        walltime: float | None = None,
    ) -> None:
        """Log a matplotlib figure, or a list of equally large ones, and by default `close` them."""
        from matplotlib import pyplot

        pictures = []
        for each in figure if isinstance(figure, list) else [figure]:
            each.savefig(png := io.BytesIO(), format="png")
            pictures.append(np.asarray(Image.open(png).convert("RGB")))
            if close:
                pyplot.close(each)
        self.add_images(tag, np.stack(pictures), global_step, walltime, "NHWC")

    def add_pr_curve(
        self,
        tag: str,
        labels: Any,
        predictions: Any,
        global_step: Any = None,
        num_thresholds: int = 127,
        *,
        walltime: float | None = None,
    ) -> None:
        """Log a precision-recall curve, from labels of 0 or 1 and predicted probabilities.

        As in PyTorch, a prediction outside the range from 0 to 1 is left out.
        """
        levels = np.floor(_to_numpy(predictions).ravel() * (num_thresholds - 1))
        inside = (levels >= 0) & (levels < num_thresholds)
        levels = levels[inside].astype(int)
        positive = _to_numpy(labels).ravel()[inside].astype(bool)
        # For each threshold, how many predictions reach it.
        true_pos, false_pos = (
            np.bincount(levels[side], minlength=num_thresholds)[::-1].cumsum()[::-1]
            for side in (positive, ~positive)
        )
        true_neg, false_neg = false_pos[0] - false_pos, true_pos[0] - true_pos
        precision = true_pos / np.maximum(true_pos + false_pos, 1)
        recall = true_pos / max(true_pos[0], 1)
        rows = np.array([true_pos, false_pos, true_neg, false_neg, precision, recall], np.float32)
        metadata = PrCurvePluginData(num_thresholds=num_thresholds).SerializeToString()
        self._add_tensor("pr_curves", tag, rows, global_step, walltime, content=metadata)

    def add_embedding(
        self,
        mat: Any,
        metadata: Any = None,
        label_img: Any = None,
        global_step: Any = None,
        tag: str = "default",
        metadata_header: Any = None,
    ) -> None:
        """Log the rows of the matrix `mat`, for the projector to show as points in space.

        `metadata` has a label for each point, or a row of labels whose columns `metadata_header`
        names. `label_img` has a picture for each, as (points, channels, height, width).
        """
        vectors, labels, thumbnails = _to_numpy(mat), None, None
        counts = {len(x) for x in (vectors, metadata, label_img) if x is not None}
        if vectors.ndim != 2 or len(counts) > 1:
            raise ValueError(
                f"add_embedding needs a matrix, and a label or a picture for each of its rows, not "
                f"shape {vectors.shape} with lengths {sorted(counts)}"
            )
        if metadata is not None:
            given = metadata.tolist() if isinstance(metadata, Tensor) else metadata
            labels = [metadata_header, *given] if metadata_header else [[x] for x in given]
        if label_img is not None:
            pictures, side = _as_pictures(label_img, "NCHW"), math.ceil(math.sqrt(len(vectors)))
            thumbnails = _grid(pictures, side, side), (pictures.shape[2], pictures.shape[1])
        write_embedding(Path(self.log_dir), tag, int(global_step or 0), vectors, labels, thumbnails)

    def add_graph(self, model: Any, input_to_model: Any = None, verbose: bool = False) -> None:
        """Run `model` in evaluation mode, and log its layers and how data flows between them."""
        graph = GraphDef()
        layer_names: dict[Any, str] = {}

        def record_call(name: str, layer: Any, inputs: Any, output: Any) -> None:
            sources = [source for x in inputs for source in _source_layers(x, layer_names)]
            name = f"{name.replace('.', '/')}_{len(graph.node)}"
            graph.node.add(name=name, op=type(layer).__name__, input=sources)
            for x in output if isinstance(output, tuple) else [output]:
                layer_names[getattr(x, "grad_fn", None)] = name

        leaves = [pair for pair in model.named_modules() if not list(pair[1].children())]
        with ExitStack() as undo, enable_grad():
            for layer in model.modules():
                undo.callback(setattr, layer, "training", layer.training)
            for name, layer in leaves:
                undo.enter_context(layer.register_forward_hook(partial(record_call, name)))
            given = input_to_model if isinstance(input_to_model, list | tuple) else [input_to_model]
            model.eval()(*given)
        self._file(self.log_dir).add_event(Event(graph_def=graph.SerializeToString()))

    def flush(self) -> None:
        """Write all pending logs to disk."""
        for file in self._files.values():
            file.flush()

    def close(self) -> None:
        """Write all pending logs, and close the files. A `with` block does this at its end."""
        while self._files:
            self._files.popitem()[1].close()

    def __exit__(self, *_: object) -> None:
        self.close()
