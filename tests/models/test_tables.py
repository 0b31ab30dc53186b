import gzip

import numpy as np
import pytest
from datafiles import csv_text, sample
from minigrad_models.datasets import file_tree, tables
from minigrad_models.errors import InputError
from minigrad_models.images import as_bytes

from minigrad.vision import files as vision_files

X, Y = sample(6, side=8)
FLAT = X.reshape(6, 64)
PIXELS = [f"pixel{at}" for at in range(64)]
ROWS = np.c_[Y, FLAT].tolist()
TABLE = [["label", *PIXELS], *ROWS]
UNIT = [TABLE[0], *([row[0], *(f"{value / 255:.6f}" for value in row[1:])] for row in ROWS)]
CLEAN = csv_text(TABLE)

SAME = {
    "Kaggle": CLEAN,
    "rows by columns": csv_text([["label", *(f"{r}x{c}" for r, c in np.ndindex(8, 8))], *ROWS]),
    "no header": csv_text(ROWS),
    "counting header": csv_text([range(65), *ROWS]),
    "label last": csv_text(np.c_[FLAT, Y]),
    "label in German": CLEAN.replace("label", "Ziffer"),
    "upper case": CLEAN.upper(),
    "columns reversed": csv_text(row[::-1] for row in TABLE),
    "pandas index": csv_text([number or "", *row] for number, row in enumerate(TABLE)),
    "notes": csv_text([*row, "checked"] for row in TABLE),
    "notes in some rows": csv_text(
        [*row, note] for row, note in zip(TABLE, ["note", "", "odd", "", "", "", ""])
    ),
    "notes of two lines": csv_text([*row, '"seen,\n""twice""\n"'] for row in TABLE),
    "row names, as R writes them": csv_text([TABLE[0], *np.c_[1:7, ROWS]]),
    "empty columns without a header": csv_text(["", "", *row, ""] for row in ROWS),
    "unit scale": csv_text(UNIT),
    "exponents": "# " + csv_text([TABLE[0], *([f"{v:.3e}" for v in row] for row in ROWS)]),
    "semicolons": csv_text(TABLE, ";"),
    "tabs": csv_text(TABLE, "\t"),
    "spaces": csv_text(ROWS, "  "),
    "padded": csv_text(TABLE, " , "),
    "decimal commas": csv_text(UNIT, ";").replace(".", ","),
    "quoted decimal commas": csv_text([f'"{v}"' for v in row] for row in UNIT).replace(".", ","),
    "empty rows": CLEAN.replace("\n", "\n" + "," * 64 + "\n\n"),
    "empty columns": csv_text(["", *row, "", ""] for row in TABLE),
    "title": "My digits, 3rd try\n\n" + CLEAN,
    "title without header": "sep=;\nDigits" + ";" * 64 + "\n" + csv_text(ROWS, ";"),
    "two files joined": csv_text(TABLE[:4] + TABLE[:1] + TABLE[4:]),
    "Windows": CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "byte-order mark": csv_text(ROWS).encode("utf-8-sig"),
    "UTF-16": csv_text(TABLE, "\t").encode("utf-16"),
    "Windows-1252": ("Ziffern für März\n" + CLEAN).encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
}


def read(folder, content):
    (folder / "digits.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return tables.read_table(folder / "digits.csv")


@pytest.mark.parametrize("name", SAME)
def test_a_table_as_people_save_it_reads_like_a_clean_one(tmp_path, name):
    images, labels = read(tmp_path, SAME[name])
    np.testing.assert_array_equal(as_bytes(images), X)
    np.testing.assert_array_equal(labels, Y)


@pytest.mark.parametrize(
    "rows",
    [FLAT, [PIXELS, *FLAT], [["ImageId", *PIXELS], *np.c_[1:7, FLAT]]],
    ids=["bare", "header", "numbered"],
)
def test_no_labels(tmp_path, rows):
    images, labels = read(tmp_path, csv_text(rows))
    np.testing.assert_array_equal(images, X)
    assert labels is None


def test_scikit_learns_scale_of_sixteen(tmp_path):
    levels = np.rint(FLAT / 255 * 16).astype(int)
    images, _ = read(tmp_path, csv_text(np.c_[levels, Y]))
    np.testing.assert_array_equal(images.reshape(6, 64), levels / 16)


def test_a_fraction_late_in_a_long_file_is_kept(tmp_path):
    images, labels = read(tmp_path, csv_text(ROWS) * 1500 + csv_text([[7, *[0.5] * 64]]))
    assert (len(images), labels[-1]) == (9001, 7)
    np.testing.assert_allclose(images[[0, -1]] * 255, [X[0], np.full((8, 8), 0.5)], atol=1e-4)


def changed(row, column, value):
    rows = [list(cells) for cells in TABLE]
    rows[row][column] = value
    return csv_text(rows)


BAD = {
    "line 4, column 6: 'n/a' is not a number": changed(3, 5, "n/a"),
    "line 4, column 6: the cell is empty": changed(3, 5, ""),
    "line 4, column 6: 'nan' is not a number": changed(3, 5, "nan"),
    "line 2, column 1: '#DIV/0!' is not a number": changed(1, 0, "#DIV/0!"),
    "line 3: the label 12 is not a digit": changed(2, 0, 12),
    "line 3 has 66 values, but others have 65": changed(2, 5, "1,2"),
    "64 values stand under a header of 65": csv_text([TABLE[0], *FLAT]),
    "line 3 opens a quote that is not closed": changed(2, 5, '"7'),
    "line 7 has 57 values": CLEAN[:-16],
    "run from 0 to 300": changed(3, 5, 300),
    "there are 63 columns": csv_text(row[:-2] for row in ROWS),
    "there are 64 columns; expected a label and": csv_text(row[:-1] for row in TABLE),
    "the first column looks like labels": csv_text([row[0], 0, *row[2:-1], ""] for row in ROWS),
    "found no row of pixels": csv_text(TABLE[:1]),
    "line 1 is longer than": "0," * tables.MAX_LINE,
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_table_names_the_cause(tmp_path, message):
    with pytest.raises(InputError, match=f"digits.csv: .*{message}"):
        read(tmp_path, BAD[message])


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("header", [TABLE[:1], []], ids=["header", "bare"])
@pytest.mark.parametrize("column", [0, 9, 64])
@pytest.mark.parametrize("row", [0, 5])
def test_an_empty_cell_is_named_wherever_it_is(tmp_path, row, column, header, separator):
    rows = [list(cells) for cells in ROWS]
    rows[row][column] = ""
    place = f"line {len(header) + row + 1}, column {column + 1}"
    with pytest.raises(InputError, match=f"{place}: the cell is empty"):
        read(tmp_path, csv_text(header + rows, separator))


def test_the_largest_images_fit_into_a_line(tmp_path):
    images, labels = sample(2, side=128)
    np.savetxt(tmp_path / "large.csv", np.c_[labels, images.reshape(2, -1)], delimiter=",")
    np.testing.assert_array_equal(tables.read_table(tmp_path / "large.csv")[0], images)


@pytest.mark.parametrize(
    ("module", "limit"), [(vision_files, "MAX_VALUES"), (file_tree, "MAX_BYTES")]
)
def test_limits(tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 100)
    with pytest.raises(InputError, match="limit of 100"):
        read(tmp_path, CLEAN)
