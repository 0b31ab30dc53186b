"""Real digits, stored in every way that people keep them, come back as the same digits."""

import gzip
import io
import pickle
import shutil
import zipfile

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datafiles import csv_text, digit_picture, idx_bytes, sample
from minigrad_models import datasets
from minigrad_models.datasets import file_tree, formats, label_lists, tables
from minigrad_models.datasets.sources import read_source
from minigrad_models.errors import InputError
from minigrad_models.images import as_bytes
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import sparse
from scipy.io import savemat

import minigrad.vision.files

DIGITS = datasets.load_small_digits()
X = np.pad(as_bytes(DIGITS.train_images[:60]).repeat(2, 1).repeat(2, 2), [(0, 0), (2, 2), (2, 2)])
Y = DIGITS.train_labels[:60]
FLAT, SIDEWAYS = X.reshape(60, -1), X.mT.reshape(60, -1)
ONE_HOT = np.eye(10, dtype=int)[Y]
TRAIN, TEST = slice(40), slice(40, None)


def npy(values):
    np.save(file := io.BytesIO(), values)
    return file.getvalue()


def npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def mat(**arrays):
    savemat(file := io.BytesIO(), arrays, do_compression=True)
    return file.getvalue()


def mat4(order="<", **arrays):
    """Written by hand, since SciPy writes only this machine's byte order."""
    content = b""
    for name, values in arrays.items():
        header = [1000 * (order == ">"), *values.shape, 0, len(name) + 1]
        content += np.array(header, f"{order}i4").tobytes() + name.encode() + b"\0"
        content += values.astype(f"{order}f8").tobytes("F")
    return content


def hdf5(arrays, matlab=False, user_block=0):
    with h5py.File(file := io.BytesIO(), "w", userblock_size=user_block or 512 * matlab) as root:
        for name, values in arrays.items():
            root[name] = values
            root[name].attrs.update({"MATLAB_class": "double"} if matlab else {})
    header = b"MATLAB 7.3" if matlab else b'<?xml version="1.0"?>' * bool(user_block)
    return header + file.getvalue()[len(header) :]


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def tensors(values):
    return pa.FixedShapeTensorArray.from_numpy_ndarray(values)


def encoded(image):
    Image.fromarray(image).save(file := io.BytesIO(), "PNG")
    return {"bytes": file.getvalue(), "path": None}


def hugging_face(rows):
    return parquet(image=list(map(encoded, X[rows])), label=Y[rows])


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def table(*columns, separator=","):
    return csv_text(np.column_stack(columns).tolist(), separator)


def write(folder, members):
    for name, content in members.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


PIXELS = [f"p{at}" for at in range(400)]
FLAGS = [f"is{digit}" for digit in range(10)]
WHOLE = {
    "minus one to one": {"zip.train": table(Y, FLAT / 127.5 - 1, separator=" ")},
    "one-hot last": {"semeion.data": table(FLAT, ONE_HOT, separator=" ")},
    "one-hot first": {"d.csv": table(ONE_HOT, FLAT)},
    "one-hot, named": {"d.csv": csv_text([PIXELS + FLAGS]) + table(FLAT, ONE_HOT)},
    "numbered rows": {"d.csv": table(range(60), Y, FLAT)},
    "sideways table": {"d.csv": table(Y, SIDEWAYS)},
    "sideways arrays": {"d.npz": npz(x=X.mT, y=Y)},
    "EMNIST, already mended": {"emnist.csv": table(Y, FLAT)},
    "10 for 0": {"ex4data1.mat": mat(X=SIDEWAYS / 255, y=np.where(Y, Y, 10)[:, None])},
    "counted from 1": {"USPS.mat": mat(fea=FLAT / 127.5 - 1, gnd=Y[:, None] + 1)},
    "10 for 0 in a table": {"d.csv": table(FLAT, np.where(Y, Y, 10))},
    "an image a column": {"mnist-original.mat": mat(data=FLAT.T, label=Y[None], note="MNIST")},
    "images on the last axis": {"d.mat": mat(images=X.transpose(1, 2, 0), labels=ONE_HOT.T)},
    "sparse": {"d.mat": mat(X=sparse.csc_array(FLAT * 1.0), y=Y)},
    "MATLAB 7.3": {"d.mat": hdf5({"X": SIDEWAYS.T, "y": Y[None]}, matlab=True)},
    "MATLAB 4": {"d.mat": mat4(X=SIDEWAYS, y=Y[:, None])},
    "MATLAB 4, big-endian": {"d.mat": mat4(">", X=SIDEWAYS / 255, y=Y[None])},
    "HDF5, user block": {"d.h5": hdf5({"x": X, "y": Y}, user_block=512)},
    "HDF5, notes in it": {"d.h5": b"Notes" + hdf5({"x": X, "y": Y}, user_block=8192)[5:]},
    "Parquet, tensors": {"d.parquet": parquet(image=tensors(X), label=Y)},
    "Parquet, one-hot": {"d.parquet": parquet(image=tensors(FLAT / 255), y=tensors(ONE_HOT))},
    "labels with notes": {
        "x.npy": npy(X), "y.csv": "label,note\n" + table(Y, ['"as in\n3,4\n"'] * 60)
    },
    "unnamed arrays": {"d.npz": npz(arr_0=Y, arr_1=X)},
    "a table as an array": {"d.npy": npy(np.c_[FLAT, Y])},
    "Parquet, lists": {"d.parquet": parquet(pixels=FLAT.tolist(), label=Y)},
    "Parquet, nested lists": {"d.parquet": parquet(image=X.tolist(), label=Y)},
    "Parquet, columns": {"d.pq.parquet": parquet(**dict(zip(PIXELS, FLAT.T)), Class=Y.astype(str))},
    "two arrays": {"X.npy": npy(X), "Y.npy": npy(ONE_HOT), "results.csv": "seed,accuracy\n1,2"},
    "pictures far below": {"d.csv": table(Y, FLAT), "old/plots/1/a.png": "not read"},
    "two tables": {"digits.csv": table(FLAT), "labels.csv": table(Y)},
    "labels with ids": {"x.csv": table(FLAT), "y.csv": "Id,Label\n" + table(range(60), Y)},
    "labels in a row": {"images.npy": npy(X), "labels.txt": csv_text([Y], " ")},
    "one-hot labels": {"images.csv": table(FLAT), "labels.csv": table(ONE_HOT)},
    "two archives": {"k-imgs.npz": npz(arr_0=X), "k-labels.npz": npz(arr_0=Y)},
}  # fmt: skip
train, test = (table(FLAT[rows], Y[rows]) for rows in (TRAIN, TEST))
IN_PARTS = {
    "optdigits": {"o.tra": train, "o.tes": test, "o.names": "Digits", "readme.txt": "Hello"},
    "named for labels": {"train_with_labels.csv": train, "test_with_labels.csv": test},
    "validation": {"train.csv": train, "valid.csv": test},
    "no labels to test on": {"train.csv": train, "val.csv": test, "test.csv": table(FLAT)},
    "three parts": {"train.csv": train, "val.csv": train, "test.csv": test},
    "Kaggle": {"train.csv.zip": zipped({"train.csv": train}), "test.zip": zipped({"a.csv": test})},
    "X_val": {"d.npz": npz(trainX=X[TRAIN], ytrain=Y[TRAIN], X_val=X[TEST], y_val=Y[TEST])},
    "archives": {"train.npz": npz(x=X[TRAIN], y=Y[TRAIN]), "test.npz": npz(x=X[TEST], y=Y[TEST])},
    "folders": {
        f"{part}/{kind}.npy": npy(values[rows])
        for part, rows in [("train", TRAIN), ("test", TEST)]
        for kind, values in [("images", X), ("labels", Y)]
    },
    "IDX": {
        f"raw/{part}-{kind}-idx{values.ndim}-ubyte.gz": gzip.compress(idx_bytes(values[rows]))
        for part, rows in [("train", TRAIN), ("t10k", TEST)]
        for kind, values in [("images", X), ("labels", Y)]
    },
    "usps.h5": {"usps.h5": hdf5({
        "train/data": FLAT[TRAIN] / 255, "train/target": Y[TRAIN],
        "test/data": FLAT[TEST] / 255, "test/target": Y[TEST],
    })},
    "EMNIST's structs": {"emnist.mat": mat(dataset={
        part: {"images": SIDEWAYS[rows], "labels": Y[rows], "writers": Y[rows] * 0}
        for part, rows in [("train", TRAIN), ("test", TEST)]
    })},
    "Hugging Face": {
        "README.md": "MNIST",
        "mnist/train-00000-of-00002.parquet": hugging_face(slice(25)),
        "mnist/train-00001-of-00002.parquet": hugging_face(slice(25, 40)),
        "mnist/test-00000-of-00001.parquet": hugging_face(TEST),
    },
}  # fmt: skip


@pytest.mark.parametrize("name", WHOLE | IN_PARTS)
def test_the_same_digits_from_a_file_a_folder_and_a_zip(tmp_path, name):
    members = (WHOLE | IN_PARTS)[name]
    folder = write(tmp_path / "data", members)
    archive = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "data")
    alone = [folder / file for file in members if len(members) == 1]
    for source in (folder, tmp_path / archive, *alone):
        parts = [part for part in read_source(source) if part is not None]
        assert [len(part.labels) for part in parts] == ([60] if name in WHOLE else [40, 20])
        assert_array_equal(np.concatenate([as_bytes(part.images) for part in parts]), X)
        assert_array_equal(np.concatenate([part.labels for part in parts]), Y)


@pytest.mark.parametrize("flat", [FLAT, SIDEWAYS])
def test_rows_without_labels_are_turned_upright_too(tmp_path, flat, caplog):
    images, _ = tables.read_table(write(tmp_path, {"d.csv": table(flat)}) / "d.csv")
    assert_array_equal(images, X)
    assert ("turned upright" in caplog.text) == (flat is SIDEWAYS)


def test_what_does_not_look_like_digits_follows_the_habit_of_its_format(tmp_path):
    images, labels = sample(200)
    flat = images.mT.reshape(200, -1)
    write(
        tmp_path,
        {"d.mat": mat(X=flat, y=np.where(labels, labels, 10)), "d.npz": npz(x=flat, y=labels)},
    )
    from_matlab, _ = read_source(tmp_path / "d.mat")
    assert_array_equal(from_matlab.images, images)
    assert_array_equal(from_matlab.labels, labels)
    assert_array_equal(read_source(tmp_path / "d.npz")[0].images, images.mT)


@pytest.mark.parametrize(("low", "high"), [(-0.13, 1.13), (0, 2), (0, 15)])
def test_other_scales(tmp_path, low, high):
    stored = np.where(X == 255, high, X / 255 * (high if low == 0 else 1))
    stored[0, 0, 0] = low
    part, _ = read_source(write(tmp_path, {"d.npz": npz(x=stored, y=Y)}))
    assert_array_equal(as_bytes(part.images), X)


@pytest.mark.parametrize("top", [1, 16, 255])
@pytest.mark.parametrize("last", [False, True])
def test_the_label_is_the_end_that_looks_like_labels(tmp_path, top, last):
    pixels = np.rint(FLAT / 255 * top).astype(int)
    pixels[::7, [0, -1]] = min(top, 3)  # Some ink in both corners.
    part, _ = read_source(
        write(tmp_path, {"d.csv": table(pixels, Y) if last else table(Y, pixels)})
    )
    assert_array_equal(part.labels, Y)


PEN = np.c_[np.tile([0, 100, 40, 60], (60, 4)), Y]
BAD = {
    "both the first and the last column": {"d.csv": table(Y[::-1], FLAT[:, 1:], Y)},
    "a pickle": {"mnist.pkl.gz": gzip.compress(pickle.dumps((X, Y)))},
    "is a pickle": {"old.dat": pickle.dumps((X, Y), 0)},
    "holds a pickle": {"mnist.pt": zipped({"archive/data.pkl": pickle.dumps(X)})},
    "libsvm text": {"usps": "7 1:-1 2:-0.5 3:1e-3\n"},
    "pen coordinates, as in": {"pendigits.tra": table(PEN)},
    "file of pen coordinates": {"pendigits-orig.tra": '.SEGMENT DIGIT 0 ? "8"\n.PEN_DOWN\n'},
    "expected one image a row": {"strokes.csv": "x,y,t\n1,2,3\n"},
    "no zip; unpack it": {"usps.bz2": b"BZh91AY&SY"},
    "workbook": {"d.xlsx": zipped({"[Content_Types].xml": "", "xl/media/7.png": ""})},
    "give the folder that holds both": {"images.npy": npy(X)},
    "holds labels alone": {"labels.csv": table(Y)},
    "60 images, but 59 labels": {"x.npy": npy(X), "y.csv": table(Y[1:])},
    "first 0 is a header": {"x.npy": npy(X), "y.csv": "0\n" + table(Y)},
    "line 3 of .*y.csv: the label 11": {"x.npy": npy(X), "y.csv": table([1, 2, 11, *Y[3:]])},
    "line 2: 'x' is not a number": {"x.npy": npy(X), "y.csv": "1\nx\n"},
    "line 3: the label is missing": {"x.npy": npy(X), "y.csv": "id,label\n1,4\n2,\n3,7\n"},
    "rows in order": {"x.npy": npy(X), "y.csv": "id,label\n" + table(range(60, 0, -1), Y)},
    "found no labels": {"x.npy": npy(X), "y.csv": "id,label\n" + table(range(60))},
    "cannot tell which to train on": {"a.csv": train, "b.csv": test},
    "train.csv: the file is empty": {"train.csv": "", "test.csv": test},
    "test.csv: found no row": {"train.csv": train, "test.csv": "404: Not Found"},
    "cut short": {"d.mat": WHOLE["10 for 0"]["ex4data1.mat"][:-99]},
    "damaged": {"d.h5": IN_PARTS["usps.h5"]["usps.h5"][:-99]},
    "row 1: not a picture": {"d.parquet": parquet(image=[b"nothing"], label=[1])},
    "some cells are empty": {
        "d.parquet": parquet(image=tensors(X).take([0, None, 2]), label=Y[:3])
    },
    "too deep": {"a.zip": zipped({"b.zip": zipped({"c.zip": zipped({"d.zip": zipped({})})})})},
}


@pytest.mark.parametrize("message", BAD)
def test_what_cannot_be_read_is_named(tmp_path, message):
    members = BAD[message]
    write(tmp_path, members)
    with pytest.raises(InputError, match=message):
        read_source(tmp_path / next(iter(members)) if len(members) == 1 else tmp_path)


@pytest.mark.parametrize(("name", "package"), [("usps.h5", "h5py"), ("Hugging Face", "pyarrow")])
def test_a_missing_library_is_named_with_its_pip_line(tmp_path, monkeypatch, name, package):
    monkeypatch.setattr(formats, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=f"pip install {package}"):
        read_source(write(tmp_path, IN_PARTS[name]))


@pytest.mark.parametrize(
    "name", ["optdigits", "archives", "IDX", "usps.h5", "EMNIST's structs", "Hugging Face"]
)
def test_the_limit_on_pixels_holds_inside_a_zip(tmp_path, monkeypatch, name):
    monkeypatch.setattr(minigrad.vision.files, "MAX_VALUES", 15_000)
    with pytest.raises(InputError, match="limit of 15,000 pixels"):
        read_source(write(tmp_path, {"d.zip": zipped(IN_PARTS[name])}))


@pytest.mark.parametrize(
    "members",
    [
        {"d.csv.gz": gzip.compress((train + " " * 200_000).encode())},
        {"d.zip": zipped({"d.csv": train + "\n" * 200_000})},
        {"d.zip": zipped({"7/a.png": bytes(200_000)})},
        {"d.zip": zipped({"inner.zip": zipped({"d.csv": train}) + bytes(200_000)})},
        {"d.mat": mat(x=X, y=Y, more={"zeros": np.zeros(200_000, "u1")})},
    ],
    ids=["gzip", "zip", "picture", "nested", "mat"],
)
def test_the_limit_on_bytes_counts_them_unpacked(tmp_path, monkeypatch, members):
    monkeypatch.setattr(file_tree, "MAX_BYTES", 100_000)
    with pytest.raises(InputError, match="limit of 100,000 bytes"):
        read_source(write(tmp_path, members))


@pytest.mark.parametrize("idle", ["\n", "# a note\n", "Title\n"])
def test_lines_without_an_image_have_a_limit_too(tmp_path, monkeypatch, idle):
    monkeypatch.setattr(tables, "MAX_SKIPPED", 100)
    with pytest.raises(InputError, match="limit of 100 lines"):
        read_source(write(tmp_path, {"d.csv": "Title\n" + train + idle * 101}))


def test_a_blank_picture_in_a_table_is_named_and_left_out(tmp_path, caplog):
    pictures = [np.array(digit_picture(digit)) for digit in (4, 2, 7)]
    pictures[1][:] = 255
    write(tmp_path, {"d.parquet": parquet(image=list(map(encoded, pictures)), label=[4, 2, 7])})
    part, _ = read_source(tmp_path)
    assert part.labels.tolist() == [4, 7] and part.images.any(axis=(1, 2)).all()
    assert "d.parquet, row 2: the picture is blank" in caplog.text


def test_the_limits_lie_above_the_largest_part_of_emnist(tmp_path):
    count = 697_932
    file_tree.check_bytes(count * 28 * 28 * np.float64().itemsize)
    labels = np.arange(count) % 10
    write(tmp_path, {"labels.txt": csv_text([labels.tolist()])})
    stored = label_lists.read_labels(file_tree.file_at(tmp_path / "labels.txt"))
    assert_array_equal(stored.values.ravel(), labels)


def test_hdf5_that_points_at_other_files_is_refused(tmp_path):
    (tmp_path / "other").write_bytes(X.tobytes())
    with h5py.File(tmp_path / "d.h5", "w") as root:
        root.create_dataset("x", X.shape, X.dtype, external=tmp_path / "other")
        root["y"] = Y
    with pytest.raises(InputError, match="kept in other files"):
        read_source(tmp_path / "d.h5")


def test_lack_of_memory_is_not_called_damage(tmp_path, monkeypatch):
    def exhausted(*args):
        raise MemoryError

    monkeypatch.setattr(formats, "read_values", exhausted)
    with pytest.raises(MemoryError):
        read_source(write(tmp_path, WHOLE["unnamed arrays"]))
