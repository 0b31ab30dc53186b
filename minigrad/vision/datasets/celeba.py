"""Photographs of faces, with tables of what they show."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...api.creation import tensor
from ..files import DataError, open_data
from ..transforms.composition import Transform
from .base import VisionDataset
from .folder import default_loader

_SPLITS = {"train": [0], "valid": [1], "test": [2], "all": [0, 1, 2]}
_TARGET_TYPES = ("attr", "identity", "bbox", "landmarks")
_BY_HAND = (
    "CelebA has no address that a program can fetch from. Get it from "
    "https://mmlab.ie.cuhk.edu.hk/projects/CelebA.html, and unpack it into"
)


class CelebA(VisionDataset):
    """202,599 faces of 178 x 218 colour pixels, by Ziwei Liu and others.

    `root/celeba` must hold the folder `img_align_celeba` and the five published tables: `download`
    cannot fetch them. `split` is "train", "valid", "test" or "all". See `MNIST` for the transforms.

    `target_type` chooses the label, and a list of several gives a tuple:

    - "attr" is 40 zeros or ones, which `attr_names` explains.
    - "identity" is the person's number.
    - "bbox" is the face's left, top, width and height in the uncropped photograph.
    - "landmarks" is the x and y of each eye, the nose, and each corner of the mouth.
    """

    def __init__(
        self,
        root: str | Path,
        split: str = "train",
        target_type: str | list[str] = "attr",
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.split = split
        self.target_type = [target_type] if isinstance(target_type, str) else list(target_type)
        if split.lower() not in _SPLITS:
            raise ValueError(f"split is one of {', '.join(_SPLITS)}, not {split!r}")
        if not set(self.target_type) <= set(_TARGET_TYPES):
            raise ValueError(f"target_type is of {', '.join(_TARGET_TYPES)}, not {target_type!r}")
        self._folder = Path(self.root, "celeba")
        if not (self._folder / "img_align_celeba").is_dir():
            raise DataError(f"{_BY_HAND} {self._folder}")
        self._load()

    def _load(self) -> None:
        _, names, parts = _read_table(self._folder / "list_eval_partition.txt")
        rows = np.isin(parts[:, 0], _SPLITS[self.split.lower()])

        def table(name: str) -> tuple[list[str], Any]:
            headings, its_names, values = _read_table(self._folder / name)
            if its_names != names:
                raise DataError(f"{self._folder / name} lists other pictures than the splits do")
            return headings, tensor(values[rows])

        self.filename = [name for name, wanted in zip(names, rows) if wanted]
        self.attr_names, signs = table("list_attr_celeba.txt")
        self.attr = (signs > 0).long()
        _, self.identity = table("identity_CelebA.txt")
        _, self.bbox = table("list_bbox_celeba.txt")
        _, self.landmarks_align = table("list_landmarks_align_celeba.txt")

    def __len__(self) -> int:
        return len(self.attr)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        picture = default_loader(str(self._folder / "img_align_celeba" / self.filename[index]))
        tables = self.attr, self.identity[:, 0], self.bbox, self.landmarks_align
        labels = tuple(tables[_TARGET_TYPES.index(kind)][index] for kind in self.target_type)
        return self._transformed(picture, labels[0] if len(labels) == 1 else labels or None)


def _read_table(file: Path) -> tuple[list[str], list[str], NDArray[np.int64]]:
    """A table's headings, and its rows' file names and numbers.

    A table with headings has them on its second line, after the count of rows.
    """
    with open_data(file) as stream:
        lines = stream.read().decode().strip().splitlines()
        headings, rows = (lines[1].split(), lines[2:]) if lines[0].isdigit() else ([], lines)
        names, numbers = zip(*(row.split(maxsplit=1) for row in rows))
        return headings, list(names), np.loadtxt(numbers, np.int64, ndmin=2)
