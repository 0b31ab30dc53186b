"""MNIST, and the data sets that come in the same four IDX files."""

from __future__ import annotations

import lzma
import string
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...api.creation import tensor
from ..files import DataError, download, open_data, read_idx
from ..transforms.composition import Transform
from .base import DownloadableDataset

FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
DIGIT_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


class MNIST(DownloadableDataset):
    """Handwritten digits, by Yann LeCun, Corinna Cortes and Christopher Burges.

    There are 60,000 training and 10,000 test pictures, of 28 x 28 grey pixels.

    An example is a Pillow image and its label, from 0 to 9. For training, make tensors of them:

        MNIST("data", train=True, transform=transforms.ToTensor(), download=True)

    Args:
        root: The folder under which the files are kept.
        train: The training set if True, and otherwise the test set.
        transform: A function that is applied to each picture as it is read.
        target_transform: The same for each label.
        download: Fetch the files if they are missing.

    Attributes:
        data: All the pictures without `transform`, as a (count, 28, 28) tensor of uint8.
        targets: All the labels, as a tensor.
        classes: The name of each class.
    """

    classes = [f"{digit} - {name}" for digit, name in enumerate(DIGIT_NAMES)]
    url = "https://ossci-datasets.s3.amazonaws.com/mnist/"
    checksums = (
        "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "md5:d53e105ee54ea40749a09fcbcd1e9432",
        "md5:9fb629c4189551a2d022fa330f9573f3",
        "md5:ec29112dd5afa0611ce80d1b7f02629c",
    )

    @property
    def raw_folder(self) -> str:
        """The folder that holds the IDX files."""
        return str(Path(self.root, type(self).__name__, "raw"))

    def _file_names(self) -> Sequence[str]:
        return FILES[:2] if self.train else FILES[2:]

    def _files(self) -> list[Path]:
        """The decompressed files where they exist, and otherwise the .gz ones."""
        files = [Path(self.raw_folder, name) for name in self._file_names()]
        return [file if file.exists() else file.with_suffix(".gz") for file in files]

    def download(self) -> None:
        """Fetch both the training and the test set, as programs often expect of one call."""
        for name, checksum in zip(FILES, self.checksums):
            if not (file := Path(self.raw_folder, name)).exists():
                download(f"{self.url}{name}.gz", checksum, file.with_suffix(".gz"))

    def _load(self) -> None:
        pictures, labels = map(read_idx_file, self._files())
        if pictures.ndim != 3 or labels.shape != pictures.shape[:1]:
            raise DataError(
                f"{self.raw_folder}: pictures of shape {pictures.shape} do not go with labels "
                f"of shape {labels.shape}"
            )
        self.data, self.targets = tensor(pictures), tensor(labels).long()

    train_data = test_data = property(lambda self: self.data, doc="An older name for `data`.")
    train_labels = test_labels = property(
        lambda self: self.targets, doc="An older name for `targets`."
    )


def read_idx_file(file: Path) -> Any:
    """The array in an IDX file, which may be compressed with gzip or xz."""
    with open_data(file) as stream:
        return read_idx(lzma.LZMAFile(stream) if file.suffix == ".xz" else stream)


class FashionMNIST(MNIST):
    """Ten kinds of clothes in MNIST's format, by Han Xiao, Kashif Rasul and Roland Vollgraf.

    See `MNIST` for the arguments and the examples' form.
    """

    classes = [
        "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
        "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
    ]  # fmt: skip
    url = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/"
    checksums = (
        "sha256:3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        "sha256:a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        "sha256:346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        "sha256:67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
    )


class KMNIST(MNIST):
    """Ten cursive Japanese characters, by the Center for Open Data in the Humanities.

    See `MNIST` for the arguments and the examples' form.
    """

    classes = ["o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"]
    url = "http://codh.rois.ac.jp/kmnist/dataset/kmnist/"
    checksums = (
        "md5:bdb82020997e1d708af4cf47b453dcf7",
        "md5:e144d726b3acfaa3e44228e80efcd344",
        "md5:5c965bf0a639b31b8f53240b1b52f4d7",
        "md5:7320c461ea6c1c855c0b718fb2a4b134",
    )


class EMNIST(MNIST):
    """Handwritten digits and letters, by Gregory Cohen and others.

    `split` is "byclass", "bymerge", "balanced", "letters", "digits" or "mnist". The pictures are
    transposed, as they are in the published files. See `MNIST` for the other arguments.
    """

    url = "https://biometrics.nist.gov/cs_links/EMNIST/gzip.zip"
    checksum = "md5:58c8d27c78d21e728a6bc7b3cc06412e"
    # Only the small letters that look unlike their capitals have classes of their own.
    _merged = string.digits + string.ascii_uppercase + "abdefghnqrt"
    splits: dict[str, Sequence[str]] = {
        "byclass": sorted(string.digits + string.ascii_letters),
        "bymerge": _merged,
        "balanced": _merged,
        "letters": ["N/A", *string.ascii_lowercase],
        "digits": string.digits,
        "mnist": string.digits,
    }

    def __init__(
        self,
        root: str | Path,
        split: str,
        train: bool = True,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        download: bool = False,
    ) -> None:
        if split not in self.splits:
            raise ValueError(f"split is one of {', '.join(self.splits)}, not {split!r}")
        self.split, self.classes = split, list(self.splits[split])
        super().__init__(root, train, transform, target_transform, download)

    def _file_names(self) -> Sequence[str]:
        return [
            f"emnist-{self.split}-{name.replace('t10k', 'test')}" for name in super()._file_names()
        ]

    def download(self) -> None:
        """Fetch the archive of all splits, and extract the files of this one."""
        file = download(self.url, self.checksum, Path(self.raw_folder, "gzip.zip"))
        with zipfile.ZipFile(file) as archive:
            for name in archive.namelist():
                if f"-{self.split}-" in name:
                    Path(self.raw_folder, Path(name).name).write_bytes(archive.read(name))
