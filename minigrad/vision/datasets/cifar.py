"""Alex Krizhevsky's small colour photographs.

They are published as pickles. Unpickling can run code, so they are only scanned for their values.
"""

import pickletools
import tarfile
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from ..files import DataError, download, open_data
from .base import Published


class CIFAR10(Published):
    url = "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz"
    checksum = "md5:c58f30108f718f92721af3b95e74349a"
    base_folder = "cifar-10-batches-py"
    _meta, _test = "batches.meta", "test_batch"
    _train = [f"data_batch_{number}" for number in range(1, 6)]
    _labels, _names, _count = "labels", "label_names", 10

    def _files(self) -> list[Path]:
        names = [self._meta, *(self._train if self.train else [self._test])]
        return [Path(self.root, self.base_folder, name) for name in names]

    def download(self) -> None:
        file = download(self.url, self.checksum, Path(self.root, self.url.rpartition("/")[2]))
        with tarfile.open(file) as archive:
            # Only the files that are known by name, so no member can choose where it goes.
            for name in self._meta, self._test, *self._train:
                member: Any = archive.extractfile(f"{self.base_folder}/{name}")
                (path := Path(self.root, self.base_folder, name)).parent.mkdir(exist_ok=True)
                path.with_suffix(".part").write_bytes(member.read())
                path.with_suffix(".part").replace(path)

    def _load(self) -> None:
        meta, *batches = self._files()
        self.classes = _following(self._names, str, _literals(meta))[: self._count]
        self.targets, planes = [], []
        for file in batches:
            literals = _literals(file)
            labels = _following(self._labels, int, literals)
            pixels = max((x for x in literals if isinstance(x, str)), key=len, default="")
            if not labels or len(pixels) != len(labels) * 3 * 32 * 32:
                raise DataError(f"{file}: this is not a batch of {type(self).__name__}")
            self.targets += labels
            planes.append(np.frombuffer(pixels.encode("latin-1"), np.uint8).reshape(-1, 3, 32, 32))
        self.data = np.concatenate(planes).transpose(0, 2, 3, 1)


class CIFAR100(CIFAR10):
    url = "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz"
    checksum = "md5:eb9058c3a382ffc7106e4002c42a8d85"
    base_folder = "cifar-100-python"
    _meta, _test, _train = "meta", "test", ["train"]
    _labels, _names, _count = "fine_labels", "fine_label_names", 100


def _literals(file: Path) -> list[Any]:
    """The integers and strings of a pickle, in order. Bytes count as strings, as in Python 2."""
    with open_data(file) as stream:
        return [
            value.decode("latin-1") if isinstance(value, bytes | bytearray) else value
            for opcode, value, _ in pickletools.genops(stream)
            if isinstance(value, str | bytes | bytearray) or opcode.name.startswith("BININT")
        ]


def _following(key: str, kind: type, literals: list[Any]) -> list[Any]:
    after = literals[literals.index(key) + 1 :] if key in literals else []
    return list(takewhile(lambda value: isinstance(value, kind), after))
