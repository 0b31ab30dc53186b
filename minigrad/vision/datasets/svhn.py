"""Digits from photographs of house numbers, in MATLAB's format."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ...utils.data.dataset import BatchReader
from ..files import DataError, download, open_data
from ..transforms.composition import Transform
from .base import DownloadableDataset


class SVHN(DownloadableDataset):
    """Street View House Numbers, by Yuval Netzer and others: digits of 32 x 32 colour pixels.

    `split` is "train" with 73,257 pictures, "test" with 26,032, or "extra" with 531,131.
    `data` is an array of (pictures, 3, 32, 32), and `labels` holds the digits. See `MNIST` for the
    other arguments.
    """

    url = "http://ufldl.stanford.edu/housenumbers/"
    checksums = {
        "train": "md5:e26dedcc434d2e4c54c9b2d4a06d8373",
        "test": "md5:eb5a983be6a315427106f1b164d9cef3",
        "extra": "md5:a93ce644f1a588dc4d68dda5feec44a7",
    }

    def __init__(
        self,
        root: str | Path,
        split: str = "train",
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        download: bool = False,
    ) -> None:
        if split not in self.checksums:
            raise ValueError(f"split is one of {', '.join(self.checksums)}, not {split!r}")
        self.split = split
        super().__init__(root, split != "test", transform, target_transform, download)

    def _files(self) -> list[Path]:
        return [Path(self.root, f"{self.split}_32x32.mat")]

    def download(self) -> None:
        """Fetch the file of this split."""
        (file,) = self._files()
        download(self.url + file.name, self.checksums[self.split], file)

    def _load(self) -> None:
        from scipy.io import loadmat

        with open_data(*self._files()) as stream:
            arrays = loadmat(stream, variable_names=["X", "y"], spmatrix=False)
            if not {"X", "y"} <= arrays.keys() or arrays["X"].shape[2:] != (3, arrays["y"].size):
                raise DataError("this is not a part of SVHN, with pictures X and their labels y")
        self.data = arrays["X"].transpose(3, 2, 0, 1)
        self.labels = arrays["y"].ravel().astype(np.int64) % 10  # The file calls a zero 10.

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        return self._example(np.moveaxis(self.data[index], 0, -1), int(self.labels[index]))

    def _batch_reader(self) -> BatchReader | None:
        return self._reader_of(np.moveaxis(self.data, 1, -1), self.labels)
