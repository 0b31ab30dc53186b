"""Alex Krizhevsky's small colour photographs.

They are published as pickles. Unpickling can run code, so they are only scanned for their values.
"""

from __future__ import annotations

import pickletools
import tarfile
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from ..files import DataError, download, open_data
from .base import DownloadableDataset


class CIFAR10(DownloadableDataset):
    """50,000 training and 10,000 test photographs of 32 x 32 colour pixels, in 10 classes.

    An example is a Pillow image and its label. `data` holds all the pictures, as a
    (count, 32, 32, 3) array of uint8, and `targets` is a list. See `MNIST` for the arguments.
    """

    url = "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz"
    checksum = "md5:c58f30108f718f92721af3b95e74349a"
    base_folder = "cifar-10-batches-py"
    _meta_file, _test_file = "batches.meta", "test_batch"
    _train_files = [f"data_batch_{number}" for number in range(1, 6)]
    _labels_key, _names_key, _class_count = "labels", "label_names", 10

    def _files(self) -> list[Path]:
        names = [self._meta_file, *(self._train_files if self.train else [self._test_file])]
        return [Path(self.root, self.base_folder, name) for name in names]

    def download(self) -> None:
        file = download(self.url, self.checksum, Path(self.root, self.url.rpartition("/")[2]))
        with tarfile.open(file) as archive:
            # Extract known names only, so that the archive cannot choose where a file is written.
            for name in self._meta_file, self._test_file, *self._train_files:
                member: Any = archive.extractfile(f"{self.base_folder}/{name}")
                path = Path(self.root, self.base_folder, name)
                path.parent.mkdir(exist_ok=True)
                path.with_suffix(".part").write_bytes(member.read())
                path.with_suffix(".part").replace(path)

    def _load(self) -> None:
        meta, *batches = self._files()
        self.classes = _values_after(self._names_key, str, _literals(meta))[: self._class_count]
        self.targets, planes = [], []
        for file in batches:
            literals = _literals(file)
            labels = _values_after(self._labels_key, int, literals)
            pixels = max((x for x in literals if isinstance(x, str)), key=len, default="")
            if not labels or len(pixels) != len(labels) * 3 * 32 * 32:
                raise DataError(f"{file}: this is not a batch of {type(self).__name__}")
            self.targets += labels
            planes.append(np.frombuffer(pixels.encode("latin-1"), np.uint8).reshape(-1, 3, 32, 32))
        self.data = np.concatenate(planes).transpose(0, 2, 3, 1)


class CIFAR100(CIFAR10):
    """50,000 training and 10,000 test photographs of 32 x 32 colour pixels, in 100 classes.

    An example is a Pillow image and its label. `data` holds all the pictures, as a
    (count, 32, 32, 3) array of uint8, and `targets` is a list. See `MNIST` for the arguments.
    """

    url = "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz"
    checksum = "md5:eb9058c3a382ffc7106e4002c42a8d85"
    base_folder = "cifar-100-python"
    _meta_file, _test_file, _train_files = "meta", "test", ["train"]
    _labels_key, _names_key, _class_count = "fine_labels", "fine_label_names", 100


def _literals(file: Path) -> list[Any]:
    """The integers and strings of a pickle, in order. Bytes count as strings, as in Python 2."""
    with open_data(file) as stream:
        return [
            value.decode("latin-1") if isinstance(value, bytes | bytearray) else value
            for opcode, value, _ in pickletools.genops(stream)
            if isinstance(value, str | bytes | bytearray) or opcode.name.startswith("BININT")
        ]


def _values_after(key: str, kind: type, literals: list[Any]) -> list[Any]:
    """The run of values of one type that follows the string `key`: a dict's list under that key."""
    after = literals[literals.index(key) + 1 :] if key in literals else []
    return list(takewhile(lambda value: isinstance(value, kind), after))
