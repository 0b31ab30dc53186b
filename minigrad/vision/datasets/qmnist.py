"""MNIST as it was rebuilt from NIST's scans, with its 50,000 lost test digits."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ...api.creation import tensor
from ...utils.data.dataset import BatchReader
from ..files import DataError, download
from ..transforms.composition import Transform
from .mnist import MNIST, read_idx_file

# Each choice of `what`: the files that it is in, and its rows of them.
_SUBSETS = {
    "train": ("train", slice(None)),
    "test": ("test", slice(None)),
    "test10k": ("test", slice(10_000)),
    "test50k": ("test", slice(10_000, None)),
    "nist": ("nist", slice(None)),
}


class QMNIST(MNIST):
    """Handwritten digits with their writers, by Chhavi Yadav and Léon Bottou.

    `what` chooses the pictures, and without it `train` does:

    - "train" and "test" have 60,000 each.
    - "test10k" is the part of "test" that MNIST has too, and "test50k" is the rest.
    - "nist" is all 402,953 of NIST's digits.

    Each row of `targets` holds eight numbers, of which the first is the digit and the third is the
    writer. An example's label is the digit, or with `compat=False` the whole row. See `MNIST` for
    the other arguments.
    """

    url = "https://raw.githubusercontent.com/facebookresearch/qmnist/master/"
    archives = {
        "train": {
            "qmnist-train-images-idx3-ubyte.gz": "md5:ed72d4157d28c017586c42bc6afe6370",
            "qmnist-train-labels-idx2-int.gz": "md5:0058f8dd561b90ffdd0f734c6a30e5e4",
        },
        "test": {
            "qmnist-test-images-idx3-ubyte.gz": "md5:1394631089c404de565df7b7aeaf9412",
            "qmnist-test-labels-idx2-int.gz": "md5:5b5b05890a5e13444e108efe57b788aa",
        },
        "nist": {
            "xnist-images-idx3-ubyte.xz": "md5:7f124b3b8ab81486c9d8c2749c17f834",
            "xnist-labels-idx2-int.xz": "md5:5ed0e788978e45d4a8bd4b7caec3d79d",
        },
    }

    def __init__(
        self,
        root: str | Path,
        what: str | None = None,
        compat: bool = True,
        train: bool = True,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        download: bool = False,
    ) -> None:
        if what is None:
            what = "train" if train else "test"
        if what not in _SUBSETS:
            raise ValueError(f"what is one of {', '.join(_SUBSETS)}, not {what!r}")
        self.what, self.compat = what, compat
        self._part, self._rows = _SUBSETS[what]
        super().__init__(root, train, transform, target_transform, download)

    def _files(self) -> list[Path]:
        """The decompressed files where they exist, and otherwise the archives."""
        archives = [Path(self.raw_folder, name) for name in self.archives[self._part]]
        return [plain if (plain := file.with_suffix("")).exists() else file for file in archives]

    def download(self) -> None:
        """Fetch the two files that hold the pictures of `what`."""
        for file, (name, checksum) in zip(self._files(), self.archives[self._part].items()):
            if not file.exists():
                download(self.url + name, checksum, file)

    def _load(self) -> None:
        pictures, labels = map(read_idx_file, self._files())
        if pictures.ndim != 3 or labels.ndim != 2 or len(labels) != len(pictures):
            raise DataError(
                f"{self.raw_folder}: pictures of shape {pictures.shape} do not go with labels "
                f"of shape {labels.shape}"
            )
        self.data = tensor(pictures[self._rows])
        self.targets = tensor(labels[self._rows].astype("int64"))

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        row = self.targets[index]
        return self._example(self.data[index], int(row[0]) if self.compat else row)

    def _batch_reader(self) -> BatchReader | None:
        return self._reader_of(self.data, self.targets[:, 0] if self.compat else self.targets)
