"""QMNIST, USPS, SVHN and CelebA, on small files in their formats, and against torchvision."""

import bz2
import gzip
import hashlib
import lzma
import struct

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from twins import assert_same, assert_twins

import minigrad
import minigrad.vision
from minigrad.utils.data import DataLoader, default_collate
from minigrad.vision import datasets, transforms
from minigrad.vision.files import DataError

RNG = np.random.default_rng(0)
DIGITS = [7, 0, 9]
GREY = RNG.integers(256, size=(3, 16, 16), dtype=np.uint8)
COLOUR = RNG.integers(256, size=(3, 32, 32, 3), dtype=np.uint8)
FACTS = np.column_stack([DIGITS, RNG.integers(10**6, size=(3, 7))])


def idx(values, code, dtype):
    header = struct.pack(f">HBB{values.ndim}I", 0, code, values.ndim, *values.shape)
    return header + values.astype(dtype).tobytes()


def write_qmnist(folder, packed=True):
    folder.mkdir(parents=True, exist_ok=True)
    for part, names in datasets.QMNIST.archives.items():
        # The test set is split at 10,000, so it starts with that many copies of one picture.
        rows = np.r_[np.zeros(10_000 * (part == "test"), int), :3]
        contents = idx(GREY[rows, :2, :3], 0x08, "u1"), idx(FACTS[rows], 0x0C, ">i4")
        for name, data in zip(names, contents):
            file, compress = folder / name, lzma.compress if part == "nist" else gzip.compress
            (file if packed else file.with_suffix("")).write_bytes(
                compress(data) if packed else data
            )


def write_usps(folder):
    pixels = (GREY.reshape(3, -1) + 0.5) / 127.5 - 1
    rows = [" ".join(f"{i}:{x:.6f}" for i, x in enumerate(row, 1)) for row in pixels]
    lines = [f"{digit + 1} {row} \n".encode() for digit, row in zip(DIGITS, rows)]
    (folder / "usps.bz2").write_bytes(bz2.compress(b"".join(lines)))
    (folder / "usps.t.bz2").write_bytes(bz2.compress(lines[0]))


def write_svhn(folder):
    labels = np.array([[digit or 10] for digit in DIGITS], np.uint8)
    for split in datasets.SVHN.checksums:
        savemat(folder / f"{split}_32x32.mat", {"X": np.moveaxis(COLOUR, 0, -1), "y": labels})


def write_celeba(folder):
    (folder / "img_align_celeba").mkdir(parents=True)
    for number, picture in enumerate(COLOUR):
        Image.fromarray(picture).save(folder / f"img_align_celeba/{number}.png")
    tables = {
        "list_eval_partition": ("", [[0], [2], [0]]),
        "identity_CelebA": ("", FACTS[:, :1]),
        "list_attr_celeba": ("3\r\nBald Smiling\r\n", [[-1, 1], [1, 1], [1, -1]]),
        "list_bbox_celeba": ("3\r\nimage_id x_1 y_1 width height\r\n", FACTS[:, 1:5]),
        "list_landmarks_align_celeba": ("3\r\nnose_x nose_y\r\n", FACTS[:, 5:7]),
    }
    for name, (head, rows) in tables.items():
        lines = [f"{i}.png {' '.join(f'{x:2}' for x in row)}\r\n" for i, row in enumerate(rows)]
        (folder / f"{name}.txt").write_bytes("".join([head, *lines]).encode())


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    write_qmnist(root / "QMNIST/raw", packed=False)
    write_usps(root)
    write_svhn(root)
    write_celeba(root / "celeba")
    return root


# A data set with its options, its length, and the picture and label of its last example.
CASES = [
    ("QMNIST", {}, 3, GREY[2, :2, :3], 9),
    ("QMNIST", {"train": False}, 10_003, GREY[2, :2, :3], 9),
    ("QMNIST", {"what": "test10k"}, 10_000, GREY[0, :2, :3], 7),
    ("QMNIST", {"what": "test50k", "compat": False}, 3, GREY[2, :2, :3], FACTS[2]),
    ("QMNIST", {"what": "nist"}, 3, GREY[2, :2, :3], 9),
    ("USPS", {}, 3, GREY[2], 9),
    ("USPS", {"train": False}, 1, GREY[0], 7),
    ("SVHN", {"split": "extra"}, 3, COLOUR[2], 9),
    ("CelebA", {}, 2, COLOUR[2], [1, 0]),
    ("CelebA", {"split": "all", "target_type": "identity"}, 3, COLOUR[2], 9),
    ("CelebA", {"target_type": "bbox"}, 2, COLOUR[2], FACTS[2, 1:5]),
]


@pytest.mark.parametrize(("name", "options", "count", "picture", "label"), CASES)
def test_it_gives_what_was_written(root, name, options, count, picture, label):
    dataset = getattr(datasets, name)(root, **options)
    assert len(dataset) == count
    assert np.array_equal(dataset[count - 1][0], picture)
    assert np.array_equal(dataset[count - 1][1], label)


@pytest.mark.parametrize(("name", "options"), [case[:2] for case in CASES])
def test_a_batch_equals_its_examples(root, name, options):
    dataset = getattr(datasets, name)(root, transform=transforms.ToTensor(), **options)
    examples = [dataset[i] for i in range(min(3, len(dataset)))]
    assert_same(next(iter(DataLoader(dataset, 3))), default_collate(examples))


@pytest.mark.parametrize(
    ("name", "options"),
    [*[case[:2] for case in CASES], ("CelebA", {"target_type": ["landmarks", "attr"]})],
)
def test_it_matches_torchvision(root, monkeypatch, name, options):
    torchvision = pytest.importorskip("torchvision")
    for kind in torchvision.datasets.SVHN, torchvision.datasets.CelebA:
        monkeypatch.setattr(kind, "_check_integrity", lambda self: True)

    def program(lib):
        vision = minigrad.vision if lib is minigrad else torchvision
        dataset = getattr(vision.datasets, name)(
            root, transform=vision.transforms.ToTensor(), **options
        )
        held = [getattr(dataset, x, None) for x in ("data", "targets", "labels", "attr_names")]
        held = [(x.dtype.name, x.tolist()) if isinstance(x, np.ndarray) else x for x in held]
        return [dataset[i] for i in range(min(3, len(dataset)))], held, len(dataset)

    assert_twins(program)


def test_addresses_and_checksums_match_torchvision():
    theirs = pytest.importorskip("torchvision.datasets")
    for name in "USPS", "SVHN":
        ours, splits = getattr(datasets, name), getattr(theirs, name).split_list
        for (url, file, md5), checksum in zip(splits.values(), ours.checksums.values()):
            assert (ours.url + file, checksum) == (url, f"md5:{md5}")
    for part, files in datasets.QMNIST.archives.items():
        pairs = [(datasets.QMNIST.url + name, x.removeprefix("md5:")) for name, x in files.items()]
        assert pairs == theirs.QMNIST.resources[part]


def test_a_zero_of_svhn_is_0(root):
    assert datasets.SVHN(root).labels.tolist() == DIGITS


def test_downloads_are_checked(tmp_path, server, monkeypatch):
    folder, url = server
    for write in write_qmnist, write_usps, write_svhn:
        write(folder)
    md5 = {x.name: "md5:" + hashlib.md5(x.read_bytes()).hexdigest() for x in folder.iterdir()}
    for kind in datasets.QMNIST, datasets.USPS, datasets.SVHN:
        monkeypatch.setattr(kind, "url", url)
        with pytest.raises(DataError, match="checksum is wrong"):
            kind(tmp_path, download=True)
    archives = {part: {x: md5[x] for x in xs} for part, xs in datasets.QMNIST.archives.items()}
    monkeypatch.setattr(datasets.QMNIST, "archives", archives)
    monkeypatch.setattr(datasets.USPS, "checksums", md5)
    monkeypatch.setattr(datasets.SVHN, "checksums", {"train": md5["train_32x32.mat"]})
    for kind in datasets.QMNIST, datasets.USPS, datasets.SVHN:
        assert kind(tmp_path, download=True)[1][1] == 0
    assert datasets.QMNIST(tmp_path, "nist", download=True).targets.tolist() == FACTS.tolist()


@pytest.mark.parametrize(
    ("name", "file", "content", "message"),
    [
        ("USPS", "usps.bz2", bz2.compress(b"1 1:0.5\n"), "1 pixels, and not 256"),
        ("USPS", "usps.bz2", bz2.compress(b"1 1:0.5\n")[:20], "cut short"),
        ("USPS", "usps.bz2", bz2.compress(b""), "no pictures"),
        ("SVHN", "train_32x32.mat", b"<html>Not found", "web page"),
        ("SVHN", "train_32x32.mat", b"MATLAB 5.0", "damaged"),
        ("QMNIST", "other", b"", "download=True"),
        ("CelebA", "other", b"", "unpack it into"),
    ],
    ids=lambda value: "content" if isinstance(value, bytes) else None,
)
def test_a_bad_file_is_named(tmp_path, name, file, content, message):
    (tmp_path / file).write_bytes(content)
    with pytest.raises(DataError, match=message):
        getattr(datasets, name)(tmp_path)
