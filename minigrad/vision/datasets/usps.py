"""Digits from the envelopes of the US Postal Service, in LIBSVM's text format."""

from __future__ import annotations

import bz2
from pathlib import Path

import numpy as np

from ..files import DataError, download, open_data
from .base import DownloadableDataset

SIDE = 16


class USPS(DownloadableDataset):
    """Handwritten digits from envelopes, by Jonathan Hull.

    There are 7,291 training and 2,007 test pictures, of 16 x 16 grey pixels. See `MNIST` for the
    arguments.
    """

    url = "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/multiclass/"
    checksums = {
        "usps.bz2": "md5:ec16c51db3855ca6c91edd34d0e9b197",
        "usps.t.bz2": "md5:8ea070ee2aca1ac39742fdd1ef5ed118",
    }

    def _files(self) -> list[Path]:
        return [Path(self.root, "usps.bz2" if self.train else "usps.t.bz2")]

    def download(self) -> None:
        """Fetch the training set or the test set, as `train` says."""
        (file,) = self._files()
        download(self.url + file.name, self.checksums[file.name], file)

    def _load(self) -> None:
        with open_data(*self._files()) as stream, bz2.open(stream) as lines:
            examples = [_parsed(line) for line in lines if line.strip()]
            if not examples:
                raise DataError("the file holds no pictures")
        self.targets = [label for label, _ in examples]
        pixels = np.array([values for _, values in examples], np.float32)  # From -1 to 1.
        self.data = ((pixels + 1) / 2 * 255).astype(np.uint8).reshape(-1, SIDE, SIDE)


def _parsed(line: bytes) -> tuple[int, list[float]]:
    """The digit and the pixels of a line such as "7 1:-1 2:0.5 ...", whose labels count from 1."""
    label, *entries = line.split()
    if len(entries) != SIDE * SIDE:
        raise DataError(f"a picture has {len(entries)} pixels, and not {SIDE * SIDE}")
    return int(label) - 1, [float(entry.partition(b":")[2]) for entry in entries]
