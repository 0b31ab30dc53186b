"""The base classes of the picture data sets, and a data set of noise."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...api.creation import tensor
from ...api.generator import Generator
from ...api.random_tensors import randint, randn
from ...utils.data import Dataset
from ...utils.data.dataset import BatchReader
from ..files import DataError
from ..transforms.composition import Transform, transform_batch
from ..transforms.conversion import to_pil_image


class VisionDataset(Dataset[Any]):
    """The base class of data sets whose examples are (picture, label), with files under `root`.

    A subclass applies `transform` to each picture, and `target_transform` to each label.
    """

    classes: Sequence[str] = ()

    def __init__(
        self,
        root: Any = None,
        *,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
    ) -> None:
        self.root = os.path.expanduser(root) if isinstance(root, str) else root
        self.transform, self.target_transform = transform, target_transform

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} needs a __len__ method")

    def _transformed(self, picture: Any, label: Any) -> tuple[Any, Any]:
        return (
            picture if self.transform is None else self.transform(picture),
            label if self.target_transform is None else self.target_transform(label),
        )

    def __repr__(self) -> str:
        size, root = f"Number of datapoints: {len(self)}", f"Root location: {self.root}"
        return f"Dataset {type(self).__name__}\n    {size}\n    {root}"


class DownloadableDataset(VisionDataset):
    """A published data set, which is held in memory as `data` and `targets`.

    Its files are under `root`, and `download=True` fetches any that are missing. `train` chooses
    between the training set and the test set.
    """

    data: Any
    targets: Any

    def __init__(
        self,
        root: str | Path,
        train: bool = True,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.train = train
        if download and not all(file.exists() for file in self._files()):
            self.download()
        for file in self._files():
            if not file.exists():
                raise DataError(f"{file} is missing. Pass download=True to fetch it.")
        self._load()

    def _files(self) -> list[Path]:
        """The files that `_load` reads."""
        raise NotImplementedError

    def download(self) -> None:
        """Fetch the data set's files into `root`."""
        raise NotImplementedError

    def _load(self) -> None:
        """Set `data` and `targets` from the files."""
        raise NotImplementedError

    @property
    def class_to_idx(self) -> dict[str, int]:
        """Each class's label, by its name."""
        return {name: label for label, name in enumerate(self.classes)}

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        return self._example(self.data[index], int(self.targets[index]))

    def _example(self, pixels: Any, label: Any) -> tuple[Any, Any]:
        """The transformed example, from pixels with any channels last."""
        return self._transformed(Image.fromarray(np.asarray(pixels)), label)

    def _batch_reader(self) -> BatchReader | None:
        return self._reader_of(self.data, self.targets)

    def _reader_of(self, pictures: Any, labels: Any) -> BatchReader | None:
        pictures, labels = np.asarray(pictures), np.asarray(labels, np.int64)
        if self.target_transform is not None or pictures.dtype != np.uint8:
            return None
        return lambda rows: [transform_batch(self.transform, pictures[rows]), tensor(labels[rows])]


class FakeData(VisionDataset):
    """`size` pictures of noise, with random labels, for trying a program out without data.

    Each is a Pillow image of `image_size`, which is (channels, height, width), with a label below
    `num_classes`. `transform` is applied to the picture, and `target_transform` to the label. An
    example depends on its index plus `random_offset` alone, so it is the same each time.

    >>> from minigrad.vision import datasets, transforms
    >>> picture, label = datasets.FakeData(10, (1, 28, 28), transform=transforms.ToTensor())[0]
    >>> picture.shape
    (1, 28, 28)
    """

    def __init__(
        self,
        size: int = 1000,
        image_size: tuple[int, int, int] = (3, 224, 224),
        num_classes: int = 10,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        random_offset: int = 0,
    ) -> None:
        super().__init__(transform=transform, target_transform=target_transform)
        self.size, self.image_size = size, image_size
        self.num_classes, self.random_offset = num_classes, random_offset

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        generator = Generator().manual_seed(range(self.size)[index] + self.random_offset)
        picture = to_pil_image(randn(self.image_size, generator=generator))
        return self._transformed(picture, int(randint(self.num_classes, (1,), generator=generator)))
