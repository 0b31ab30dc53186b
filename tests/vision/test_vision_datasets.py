import gzip
import hashlib
import pickle
import shutil
import struct
import tarfile
import zipfile

import numpy as np
import pytest
from PIL import Image
from twins import assert_same

import minigrad
from minigrad.utils.data import DataLoader, Subset, default_collate
from minigrad.vision import datasets, io, transforms
from minigrad.vision.datasets.mnist import FILES
from minigrad.vision.files import DataError

PICTURES = np.random.default_rng(0).integers(256, size=(10, 28, 28), dtype=np.uint8)
LABELS = np.arange(10, dtype=np.uint8)[::-1]
PHOTOS = np.random.default_rng(1).integers(256, size=(2, 3 * 32 * 32), dtype=np.uint8)
NORMALISED = [transforms.ToTensor(), transforms.Normalize((0.1,), (0.3,))]


def write_idx(folder, packed):
    folder.mkdir(parents=True, exist_ok=True)
    for name, values in zip(FILES, [PICTURES, LABELS, PICTURES[:4], LABELS[:4]]):
        data = (
            struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape) + values.tobytes()
        )
        (folder / (name + ".gz" * packed)).write_bytes(gzip.compress(data) if packed else data)


def write_cifar(root, protocol=4):
    folder = root / "cifar-10-batches-py"
    folder.mkdir()
    meta = {"label_names": list("abcdefghij"), "num_vis": 3072}
    (folder / "batches.meta").write_bytes(pickle.dumps(meta, protocol))
    for number, name in enumerate(["test_batch", *[f"data_batch_{n}" for n in range(1, 6)]]):
        batch = {
            "batch_label": name,
            "labels": [number, 9],
            "data": PHOTOS,
            "filenames": ["a", "b"],
        }
        (folder / name).write_bytes(pickle.dumps(batch, protocol))
    return folder


@pytest.fixture
def root(tmp_path):
    write_idx(tmp_path / "MNIST/raw", packed=False)
    return tmp_path


def md5(file):
    return "md5:" + hashlib.md5(file.read_bytes()).hexdigest()


@pytest.mark.parametrize("name", ["MNIST", "FashionMNIST", "KMNIST"])
@pytest.mark.parametrize("packed", [False, True])
def test_it_finds_what_torchvision_left(tmp_path, monkeypatch, name, packed):
    write_idx(tmp_path / name / "raw", packed)
    monkeypatch.setattr(datasets.MNIST, "download", None)
    train, test = (getattr(datasets, name)(tmp_path, t, download=True) for t in (True, False))
    picture, label = train[2]
    assert (len(train), len(test), label, len(train.class_to_idx)) == (10, 4, 7, 10)
    assert picture.mode == "L" and np.array_equal(picture, PICTURES[2])
    assert (train.data.dtype, train.targets.dtype) == (minigrad.uint8, minigrad.int64)


def test_a_download_is_checked_and_brings_both_parts(tmp_path, server, monkeypatch):
    folder, url = server
    write_idx(folder, packed=True)
    monkeypatch.setattr(datasets.MNIST, "url", url)
    with pytest.raises(DataError, match="checksum is wrong"):
        datasets.MNIST(tmp_path, download=True)
    with pytest.raises(DataError, match="download=True"):
        datasets.MNIST(tmp_path)
    monkeypatch.setattr(datasets.MNIST, "checksums", [md5(folder / f"{n}.gz") for n in FILES])
    assert len(datasets.MNIST(tmp_path, download=True)) == 10
    assert len(datasets.MNIST(tmp_path, train=False)) == 4


def test_emnist_comes_from_one_archive(tmp_path, server, monkeypatch):
    folder, url = server
    write_idx(folder, packed=True)
    with zipfile.ZipFile(folder / "gzip.zip", "w") as archive:
        for name in FILES:
            archive.write(
                folder / f"{name}.gz", f"gzip/emnist-balanced-{name.replace('t10k', 'test')}.gz"
            )
    monkeypatch.setattr(datasets.EMNIST, "url", url + "gzip.zip")
    monkeypatch.setattr(datasets.EMNIST, "checksum", md5(folder / "gzip.zip"))
    assert len(datasets.EMNIST(tmp_path, "balanced", download=True).classes) == 47
    assert len(datasets.EMNIST(tmp_path, "balanced", train=False)) == 4


def test_damaged_files_are_named(root):
    labels = root / "MNIST/raw" / FILES[1]
    labels.write_bytes(labels.read_bytes()[:-1])
    with pytest.raises(DataError, match=r"train-labels.*cut short"):
        datasets.MNIST(root)
    shutil.copy(root / "MNIST/raw" / FILES[3], labels)
    with pytest.raises(DataError, match=r"\(10, 28, 28\).*\(4,\)"):
        datasets.MNIST(root)


class Doubling(transforms.Normalize):
    def forward(self, picture):
        return picture * 2 if picture.ndim == 3 else None


@pytest.mark.parametrize(
    "steps",
    [
        NORMALISED,
        [transforms.ToImage(), transforms.ToDtype(minigrad.float32, scale=True)],
        [transforms.Compose(NORMALISED), minigrad.flatten, lambda x: x + minigrad.rand(1)],
        [transforms.RandomCrop(28, 2), *NORMALISED, transforms.RandomErasing()],
        [transforms.ToTensor(), Doubling(0, 1)],
        [transforms.RandomAffine(20, (0.1, 0.2)), transforms.RandomCrop((9, 30), 2), *NORMALISED],
        [transforms.RandomRotation(30), transforms.Grayscale(3), transforms.PILToTensor()],
        [*NORMALISED, transforms.Resize((35, 20)), transforms.CenterCrop((24, 31))],
        [transforms.PILToTensor(), transforms.Resize(17, "nearest"), transforms.CenterCrop(9)],
        [lambda x: x.convert("1"), transforms.ToTensor()],
        [lambda x: np.asarray(x)[:5], *NORMALISED],
        [transforms.RandomRotation(30, expand=True), transforms.ToTensor(), minigrad.sum],
    ],
)
@pytest.mark.parametrize("name", ["MNIST", "CIFAR10"])
def test_a_batch_equals_its_examples(root, steps, name):
    write_cifar(root)
    dataset = Subset(getattr(datasets, name)(root, transform=transforms.Compose(steps)), [7, 2, 5])
    passes = []
    for collate in None, lambda examples: default_collate(examples):
        minigrad.manual_seed(0)
        passes.append(list(DataLoader(dataset, 2, shuffle=True, collate_fn=collate)))
    assert_same(*passes)


def test_a_batch_needs_no_pictures_and_follows_changed_data(root, monkeypatch):
    monkeypatch.setattr(Image, "fromarray", None)
    dataset = datasets.MNIST(root, transform=transforms.Compose(NORMALISED))
    dataset.data, dataset.targets = dataset.data[dataset.targets < 2], [5, 6]
    ((pictures, labels),) = DataLoader(dataset, 8)
    np.testing.assert_allclose(pictures[:, 0], (PICTURES[8:] / 255 - 0.1) / 0.3, atol=1e-6)
    assert labels.tolist() == [5, 6]


def test_labels_are_transformed_too(root):
    dataset = datasets.MNIST(root, False, transforms.ToTensor(), lambda label: -label)
    assert next(iter(DataLoader(dataset, 2)))[1].tolist() == [-9, -8]


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_cifar_is_downloaded_and_read_without_unpickling(tmp_path, server, monkeypatch, protocol):
    folder, url = server
    with tarfile.open(folder / "cifar.tar.gz", "w:gz") as archive:
        archive.add(write_cifar(folder, protocol), "cifar-10-batches-py")
    monkeypatch.setattr(datasets.CIFAR10, "url", url + "cifar.tar.gz")
    monkeypatch.setattr(datasets.CIFAR10, "checksum", md5(folder / "cifar.tar.gz"))
    monkeypatch.setattr(pickle, "load", None)
    monkeypatch.delattr(tarfile.TarFile, "extractall")  # Before Python 3.11.4, it has no filter.
    train = datasets.CIFAR10(tmp_path, transform=transforms.PILToTensor(), download=True)
    assert (train.classes, train.targets[:4]) == (list("abcdefghij"), [1, 9, 2, 9])
    assert np.array_equal(train[3][0].flatten(), PHOTOS[1])
    assert datasets.CIFAR10(tmp_path, train=False).data.shape == (2, 32, 32, 3)


def test_a_folder_of_pictures(tmp_path):
    for name in "dog/b.PNG", "dog/a.jpg", "cat/old/c.bmp":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(PICTURES[0]).save(tmp_path / name)
    (tmp_path / ".ipynb_checkpoints").mkdir()
    for name in "dog/._a.jpg", "dog/notes.txt", "cat/old/d.png":
        (tmp_path / name).write_text("no picture")
    dataset = datasets.ImageFolder(tmp_path, transforms.ToTensor())
    assert (dataset.classes, dataset.targets) == (["cat", "dog"], [0, 0, 1, 1])
    assert dataset[3][0].shape == (3, 28, 28) and dataset.imgs[3][0].endswith("b.PNG")
    assert np.array_equal(io.read_image(dataset.imgs[3][0]), PICTURES[:1])
    with pytest.raises(DataError, match=r"d\.png"):
        dataset[1]
    (tmp_path / "empty").mkdir()
    with pytest.raises(FileNotFoundError, match="empty holds no"):
        datasets.ImageFolder(tmp_path)
    with pytest.raises(FileNotFoundError, match="subfolder for each class"):
        datasets.ImageFolder(tmp_path / "dog")
