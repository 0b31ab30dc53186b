"""The files from which TensorBoard's projector shows vectors as points in space."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from google.protobuf import text_format  # type: ignore[import-untyped, unused-ignore]
from numpy.typing import NDArray
from PIL import Image
from tensorboard.plugins.projector.projector_config_pb2 import ProjectorConfig


def write_embedding(
    log_dir: Path,
    tag: str,
    step: int,
    vectors: NDArray[Any],
    labels: Sequence[Sequence[Any]] | None,
    thumbnails: tuple[Image.Image, tuple[int, int]] | None,
) -> None:
    """Write one set of vectors to a folder of its own, and list it in the log's index of them.

    `labels` are the rows of a table. `thumbnails` is a square grid, with one picture's size.
    """
    folder = f"{step:05}/{quote(tag, safe=' ').replace('.', '%2E')}"
    (log_dir / folder).mkdir(parents=True, exist_ok=True)
    index = log_dir / "projector_config.pbtxt"
    config = text_format.Parse(index.read_bytes() if index.exists() else "", ProjectorConfig())
    name = f"{tag}:{step:05}"
    for earlier in [entry for entry in config.embeddings if entry.tensor_name == name]:
        config.embeddings.remove(earlier)
    entry = config.embeddings.add(tensor_name=name, tensor_path=f"{folder}/tensors.tsv")
    _write_table(log_dir / entry.tensor_path, vectors.tolist())
    if labels is not None:
        entry.metadata_path = f"{folder}/metadata.tsv"
        _write_table(log_dir / entry.metadata_path, labels)
    if thumbnails is not None:
        entry.sprite.image_path = f"{folder}/sprite.png"
        entry.sprite.single_image_dim.extend(thumbnails[1])
        thumbnails[0].save(log_dir / entry.sprite.image_path)
    index.write_bytes(text_format.MessageToBytes(config))


def _write_table(file: Path, rows: Iterable[Iterable[Any]]) -> None:
    """The projector knows no quoting, and skips empty lines.

    So a tab or a line break in a cell becomes a space, and an empty cell a dash.
    """
    lines = ("\t".join(" ".join(str(cell).split()) or "-" for cell in row) for row in rows)
    file.write_bytes("".join(f"{line}\n" for line in lines).encode())
