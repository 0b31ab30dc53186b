"""Data sets whose files lie in one folder for each class."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from ..files import open_data
from ..transforms.composition import Transform
from .base import VisionDataset

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


def default_loader(path: str) -> Image.Image:
    """Read a picture file as a Pillow picture in RGB."""
    with open_data(Path(path)) as stream:
        return Image.open(stream).convert("RGB")


class DatasetFolder(VisionDataset):
    """Examples in files such as `root/cat/1.ext`, where each subfolder is a class.

    Classes are numbered in alphabetical order, and `loader(path)` reads an example. Either
    `extensions` or `is_valid_file(path)` says which files count. Hidden files and folders never do.
    A class without files is an error, unless `allow_empty` is set.

    `transform` is applied to what the loader returns, and `target_transform` to the label.
    """

    def __init__(
        self,
        root: str | Path,
        loader: Callable[[str], Any],
        extensions: str | Sequence[str] | None = None,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        if (extensions is None) == (is_valid_file is None):
            raise ValueError("give either extensions or is_valid_file")
        suffixes = extensions if isinstance(extensions, str) else tuple(extensions or ())
        is_valid = is_valid_file or (lambda path: path.lower().endswith(suffixes))
        self.loader, self.extensions = loader, extensions
        self.classes, self.class_to_idx = self.find_classes(self.root)
        self.samples: list[tuple[str, int]] = []
        for name, label in sorted(self.class_to_idx.items()):
            files = list(filter(is_valid, _files_below(os.path.join(self.root, name))))
            if not files and not allow_empty:
                kinds = f" that end in one of {suffixes}" if suffixes else ""
                raise FileNotFoundError(f"{Path(self.root, name)} holds no usable files{kinds}")
            self.samples += [(file, label) for file in files]
        self.targets = [label for _, label in self.samples]

    def find_classes(self, directory: str | Path) -> tuple[list[str], dict[str, int]]:
        """The sorted names of the subfolders, and their labels. A subclass may override this."""
        entries = Path(directory).iterdir()
        names = sorted(each.name for each in entries if each.is_dir() and each.name[0] != ".")
        if not names:
            raise FileNotFoundError(f"{directory} needs a subfolder for each class, but has none")
        return names, {name: label for label, name in enumerate(names)}

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        path, label = self.samples[index]
        return self._transformed(self.loader(path), label)


def _files_below(top: str) -> Iterator[str]:
    """The paths of all files below `top`, in order, without hidden files and folders."""
    for folder, _, names in sorted(os.walk(top, followlinks=True)):
        if not any(part.startswith(".") for part in Path(folder).relative_to(top).parts):
            yield from (os.path.join(folder, name) for name in sorted(names) if name[0] != ".")


class ImageFolder(DatasetFolder):
    """Your own pictures, in files such as `root/cat/1.jpg`, where each subfolder is a class.

    An example is a Pillow image in RGB and its label. `classes` lists the subfolders in the order
    of their labels, which is alphabetical. To get tensors of one size, pass a `transform` such as
    `Compose([Resize((64, 64)), ToTensor()])`. See `DatasetFolder` for the other arguments.
    """

    def __init__(
        self,
        root: str | Path,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        loader: Callable[[str], Any] = default_loader,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        suffixes = IMG_EXTENSIONS if is_valid_file is None else None
        super().__init__(
            root, loader, suffixes, transform, target_transform, is_valid_file, allow_empty
        )
        self.imgs = self.samples
