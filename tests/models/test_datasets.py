import gzip
import hashlib
import io
import subprocess
import sys
import threading
import tracemalloc
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pooch
import pytest
from datafiles import csv_text, idx_bytes, sample, write_pictures
from minigrad_models import datasets
from minigrad_models.errors import InputError
from numpy.testing import assert_array_equal

(X, Y), (X_TEST, Y_TEST) = sample(20), sample(5, seed=1)
KERAS = {"x_train": X, "y_train": Y, "x_test": X_TEST, "y_test": Y_TEST}
IDX = {
    "train-images-idx3-ubyte": X,
    "train-labels-idx1-ubyte": Y,
    "t10k-images-idx3-ubyte": X_TEST,
    "t10k-labels-idx1-ubyte": Y_TEST,
}


def assert_is_the_sample(data):
    found = data.train_images, data.train_labels, data.test_images, data.test_labels
    for values, expected in zip(found, KERAS.values()):
        scale = 255 if values.dtype == np.float32 else 1
        np.testing.assert_allclose(values * scale, expected, atol=1e-4)
    assert data.train_labels.dtype == np.int64


def npz_bytes(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def load_npz(folder, **changes):
    (folder / "data.npz").write_bytes(npz_bytes(**KERAS | changes))
    return datasets.load(folder / "data.npz")


def write_idx(folder, rename=str, pack=bytes):
    for name, values in IDX.items():
        (folder / rename(name)).parent.mkdir(parents=True, exist_ok=True)
        (folder / rename(name)).write_bytes(pack(idx_bytes(values)))
    return folder


def labelled_rows(images, labels):
    return sorted(map(tuple, np.c_[labels, images.reshape(len(images), -1)].tolist()))


def test_small_digits_are_scikit_learns():
    from sklearn.datasets import load_digits

    data, theirs = datasets.load_small_digits(3), load_digits()
    assert (len(data.train_labels), len(data.test_labels)) == (1437, 360)
    ours = labelled_rows(data.train_images * 16, data.train_labels)
    ours += labelled_rows(data.test_images * 16, data.test_labels)
    assert sorted(ours) == labelled_rows(theirs.images, theirs.target)


def test_the_seed_chooses_the_split():
    first, again, other = (datasets.load_small_digits(seed).test_labels for seed in (0, 0, 1))
    assert_array_equal(first, again)
    assert (first != other).any()


def test_small_digits_load_no_heavy_library():
    code = "from minigrad_models.datasets import *; import sys; load_small_digits(); "
    code += "assert not {'sklearn', 'scipy', 'PIL', 'pooch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server in place of MNIST's home, and an empty cache."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(server.status)
            self.send_header("Content-Length", str(len(server.body)))
            self.end_headers()
            self.wfile.write(server.body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.body = 0, 200, npz_bytes(**KERAS)
        monkeypatch.setattr(datasets, "MNIST_URL", f"http://127.0.0.1:{server.server_port}/m.npz")
        monkeypatch.setattr(datasets, "MNIST_SHA256", hashlib.sha256(server.body).hexdigest())
        monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / name)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_mnist_is_downloaded_once_and_again_if_the_cache_is_damaged(mirror, tmp_path):
    datasets.load_mnist()
    assert_is_the_sample(datasets.load_mnist())
    assert mirror.requests == 1
    (tmp_path / "minigrad" / "mnist.npz").write_bytes(b"damaged")
    assert_is_the_sample(datasets.load_mnist())


@pytest.mark.parametrize(
    ("status", "cause"), [(403, "the server answered 403"), (200, "checksum is wrong")]
)
def test_a_failed_download_says_how_to_use_data(mirror, tmp_path, status, cause):
    mirror.status, mirror.body = status, b"<html>Sign in</html>"
    with pytest.raises(InputError, match=f"{cause}.*--data"):
        datasets.load_mnist()
    assert not list((tmp_path / "minigrad").iterdir())


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"x_train": X / 255},
        {"x_train": X.astype(np.float32)},
        {"x_train": X.astype(">i4")},
        {"x_train": X.reshape(20, 784)},
        {"x_train": X[..., None]},
        {"x_train": X[:, None]},
        {"x_train": np.asfortranarray(X)},
        {"x_train": 255 - X},
        {"y_train": np.eye(10)[Y]},
        {"y_train": Y[:, None]},
        {"y_train": Y.astype(str)},
    ],
)
def test_npz_layouts(tmp_path, changes):
    assert_is_the_sample(load_npz(tmp_path, **changes))


def test_bytes_stay_bytes(tmp_path):
    assert load_npz(tmp_path).train_images.dtype == np.uint8


@pytest.mark.parametrize("names", [("X", "y"), ("images", "labels"), ("x_train", "y_train")])
def test_data_without_a_test_part_is_split(tmp_path, names):
    np.savez_compressed(tmp_path / "data.npz", **dict(zip(names, (X, Y % 2))))
    data = datasets.load(tmp_path / "data.npz", seed=2)
    train = labelled_rows(data.train_images, data.train_labels)
    test = labelled_rows(data.test_images, data.test_labels)
    assert len(test) == 4
    assert sorted(train + test) == labelled_rows(X, Y % 2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y_train": Y[:-1]}, "20 images, but 19 labels"),
        ({"y_train": Y + 1}, "label 10 is not a digit"),
        ({"y_train": Y + 0.5}, "label 3.5 is not a digit"),
        ({"x_train": X - 1.0}, "run from -1 to 254"),
        ({"x_train": X * np.nan}, "run from nan"),
        ({"x_train": X.astype(object)}, "holds objects"),
        ({"x_train": np.stack([X] * 3, -1)}, "expected grey images"),
        ({"x_train": X[:0], "y_train": Y[:0]}, "no images"),
        ({"x_train": np.array(1)}, "expected grey images"),
        ({"x_test": X_TEST[:, :20]}, r"differ in size \(20x28 and 28x28"),
        ({"x_train": np.zeros((20, 200, 200), np.uint8)}, "4 to 128 pixels"),
    ],
)
def test_bad_arrays(tmp_path, changes, message):
    with pytest.raises(InputError, match=f"data.npz.*{message}"):
        load_npz(tmp_path, **changes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (b"\n<!DOCTYPE html><title>403</title>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (npz_bytes(**KERAS)[:-500], "damaged or cut short"),
        (npz_bytes(a=X, b=Y, c=Y), "name one of a.npy, b.npy, c.npy"),
        (npz_bytes(x=X[:1], y=Y[:1]), "too few"),
        (np.random.default_rng(0).bytes(3000), "none of the formats"),
    ],
    ids=range(8),
)
def test_bad_files(tmp_path, content, message):
    if content is not None:
        (tmp_path / "mnist.npz").write_bytes(content)
    with pytest.raises(InputError, match=f"mnist.npz.*: .*{message}"):
        datasets.load(tmp_path / "mnist.npz")


@pytest.mark.parametrize(("count", "message"), [(300_000, "cut short"), (2**31, "limit")])
@pytest.mark.parametrize("kind", ["npz", "idx"])
def test_a_header_that_claims_too_much_allocates_nothing(tmp_path, kind, count, message):
    if kind == "idx":
        honest = idx_bytes(X)
        lying = honest[:4] + count.to_bytes(4) + honest[8:]
        (write_idx(tmp_path) / "train-images-idx3-ubyte").write_bytes(lying)
    else:
        with zipfile.ZipFile(tmp_path / "data.npz", "w") as archive:
            with archive.open("y.npy", "w") as member:
                np.save(member, Y)
            with archive.open("x.npy", "w") as member:
                header = {"descr": "<f8", "fortran_order": False, "shape": (count, 28, 28)}
                np.lib.format.write_array_header_1_0(member, header)
    tracemalloc.start()
    with pytest.raises(InputError, match=message):
        datasets.load(tmp_path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5_000_000


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "rename",
    [
        str,
        str.upper,
        "{}.gz".format,
        "MNIST/raw/{}".format,
        "{0}/{0}".format,
        lambda name: name.replace("-idx", ".idx"),
        lambda name: name.replace("-idx", ".idx") + ".gz",
    ],
)
def test_idx_names_and_packing(tmp_path, rename, pack):
    assert_is_the_sample(datasets.load(write_idx(tmp_path, rename, pack)))


def test_idx_files_both_packed_and_unpacked(tmp_path):
    write_idx(tmp_path, "{}.gz".format, gzip.compress)
    assert_is_the_sample(datasets.load(write_idx(tmp_path)))


def test_emnist_is_stored_by_columns(tmp_path):
    data = datasets.load(write_idx(tmp_path, "emnist-digits-{}".format))
    assert_array_equal(data.train_images, X.transpose(0, 2, 1))


def test_two_idx_sets_are_not_mixed(tmp_path):
    write_idx(tmp_path / "MNIST")
    write_idx(tmp_path / "Fashion")
    with pytest.raises(InputError, match=r"found Fashion.*MNIST"):
        datasets.load(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (idx_bytes(X_TEST)[:-10], "cut short: its header claims 5 x 28 x 28"),
        (idx_bytes(X_TEST) + b"more", "holds more"),
        (gzip.compress(idx_bytes(X_TEST))[:-100], "cut short"),
        (b"<html><body>403 Forbidden</body></html>", "web page"),
        (b"Not Found", "not an IDX file"),
        (idx_bytes(Y_TEST), "expected grey images"),
    ],
    ids=range(6),
)
def test_bad_idx_files(tmp_path, content, message):
    (write_idx(tmp_path) / "t10k-images-idx3-ubyte").write_bytes(content)
    with pytest.raises(InputError, match=f"t10k-images-idx3-ubyte: .*{message}"):
        datasets.load(tmp_path)


def test_a_missing_idx_file_is_not_passed_over(tmp_path):
    (write_idx(tmp_path) / "t10k-labels-idx1-ubyte").unlink()
    with pytest.raises(InputError, match=r"set of labels.*t10k-images"):
        datasets.load(tmp_path)
    with pytest.raises(InputError, match="give the folder"):
        datasets.load(tmp_path / "t10k-images-idx3-ubyte")


def test_a_folder_of_tables(tmp_path):
    (tmp_path / "mnist_train.csv").write_text(csv_text(np.c_[Y, X.reshape(20, -1)]))
    (tmp_path / "mnist_test.csv").write_text(csv_text(np.c_[Y_TEST, X_TEST.reshape(5, -1)]))
    assert_is_the_sample(datasets.load(tmp_path))
    (tmp_path / "mnist_test.csv").write_text(csv_text(X_TEST.reshape(5, -1)))
    assert len(datasets.load(tmp_path).train_labels) == 10  # One of each digit is held out.
    with pytest.raises(InputError, match="no label column"):
        datasets.load(tmp_path / "mnist_test.csv")


@pytest.mark.parametrize("size", [None, (8, 8)])
def test_a_folder_of_pictures(tmp_path, size):
    write_pictures(tmp_path)
    (tmp_path / "3" / "._0.png").write_bytes(b"what macOS leaves behind")
    (tmp_path / "3" / "Thumbs.db").write_bytes(b"what Windows leaves behind")
    data = datasets.load(tmp_path, image_size=size)
    assert data.image_size == (size or (28, 28))
    assert sorted([*data.train_labels, *data.test_labels]) == list(range(10))


def test_pictures_in_training_and_testing_folders(tmp_path):
    write_pictures(tmp_path / "training", each=2, seed=0)
    write_pictures(tmp_path / "testing")
    data = datasets.load(tmp_path)
    assert_array_equal(data.train_labels, np.arange(10).repeat(2))
    assert_array_equal(data.test_images, datasets.Source.read(tmp_path / "testing").examples.images)


def test_bad_folders(tmp_path):
    with pytest.raises(InputError, match="found no IDX files"):
        datasets.load(tmp_path)
    (write_pictures(tmp_path) / "4").rename(tmp_path / "vier")
    with pytest.raises(InputError, match="named 0 to 9, not vier"):
        datasets.load(tmp_path)
