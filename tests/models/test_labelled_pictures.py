"""Pictures as data: labelled by their folders, their names, a list, or their row on a sheet."""

import shutil
from functools import cache

import numpy as np
import pytest
from datafiles import digit_picture
from handwriting import inked
from minigrad_models.datasets.names import digits_in
from minigrad_models.datasets.sources import read_source
from minigrad_models.errors import InputError
from minigrad_models.images import as_bytes
from minigrad_models.penmanship import written
from minigrad_models.reading.digits import normalise
from minigrad_models.saved import load_model
from PIL import Image
from scenes import placed

pytestmark = pytest.mark.usefixtures("each_picture_framed_once")
picture = cache(digit_picture)


def write(folder, members):
    """A digit stands for its picture."""
    for name, content in members.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            (folder / name).write_text(content, "utf-8")
        else:
            picture(content).save(folder / name, "PNG")
    return folder


@cache
def image(digit):
    return as_bytes(normalise(picture(digit), (28, 28)))


def labels_of(source):
    """Each part's labels, having checked that every image has its own."""
    parts = [part for part in read_source(source) if part is not None]
    for part in parts:
        np.testing.assert_array_equal(part.images, [image(digit) for digit in part.labels])
    return [part.labels.tolist() for part in parts]


UNNAMED = {"a.png": 4, "b.png": 7}
SOURCES = {
    "val": ({"train/4/a.png": 4, "val/7/a.png": 7}, [[4], [7]]),
    "Validation": ({"set/Train/4/a.png": 4, "set/Validation/7/a.png": 7}, [[4], [7]]),
    "all three": ({"train/4/a.png": 4, "valid/7/a.png": 7, "test/1/a.png": 1}, [[4], [1]]),
    "unlabelled test": ({"train/4/a.png": 4, "valid/7/a.png": 7, "test/a.png": 1}, [[4], [7]]),
    "words for folders": ({"four/7.png": 4, "digit_7/a.png": 7, "loose.png": 1}, [[7, 4]]),
    "writers": ({"ann/4/a.png": 4, "bo/7/a.png": 7}, [[4, 7]]),
    "names": ({"1.jpg": 1, "4_3.png": 4, "digit_7.jpg": 7, "Nine.PNG": 9}, [[1, 4, 9, 7]]),
    "names in parts": (
        {"train/0.png": 0, "train/1.png": 1, "test/0.png": 0, "test/1.png": 1}, [[0, 1], [0, 1]]
    ),
    "marked names for each writer": (
        {f"{who}/digit_{at}.png": at for who in "AB" for at in (0, 1)}, [[0, 1, 0, 1]]
    ),
    "list": (UNNAMED | {"labels.csv": "filename,label\nb.png,7\na.png,4"}, [[4, 7]]),
    "list, bare": (UNNAMED | {"labels.txt": "4 A.PNG\n7 C:\\scans\\b.png"}, [[4, 7]]),
    "list, saved by a spreadsheet": (
        UNNAMED | {"Labels.csv": "Mine;;\n;Datei;Ziffer\n0;a;4,0\n;;\n1;b;7,0"},
        [[4, 7]],
    ),
    "list with notes of several lines": (
        UNNAMED | {"labels.csv": 'file,note,label\na.png,"one;\n\nb.png,""1""\n",4\nb.png,";",7'},
        [[4, 7]],
    ),
    "list with inches": ({"a.png": 4, "labels.csv": 'file,label,size\na.png,4,5"'}, [[4]]),
    "list with accents": ({"Zoe\u0308.png": 4, "labels.csv": "Zo\xeb.png,4"}, [[4]]),
    "list over folders": ({"0/a.png": 4, "labels.csv": "0/a.png,4"}, [[4]]),
    "notes beside folders": ({"4/0.png": 4, "labels.txt": "0 zero", "train.txt": "4/0.png"}, [[4]]),
    "list over names": ({"i/0.png": 1, "i/1.png": 0, "labels.csv": "id,digit\n0,1\n1,0"}, [[1, 0]]),
    "lists for parts": (
        {"train/a.png": 4, "test/a.png": 7, "train.csv": "a.png,4", "test.csv": "a.png,7"},
        [[4], [7]],
    ),
    "a test list without labels": (
        UNNAMED | {"train.csv": "file,label\na.png,4", "test.csv": "file\nb.png"},
        [[4]],
    ),
    "predictions are no labels": ({"4.png": 4, "read.csv": "file,digit\n4.png,9"}, [[4]]),
}  # fmt: skip


@pytest.mark.parametrize("name", SOURCES)
def test_a_folder_and_its_zip(tmp_path, name):
    members, expected = SOURCES[name]
    folder = write(tmp_path / "data", members)
    archive = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "data")
    assert labels_of(folder) == labels_of(tmp_path / archive) == expected


@pytest.mark.parametrize("paper", [0, 255])
def test_only_a_picture_that_is_framed_as_mnists_are_is_taken_as_it_is(paper):
    image = as_bytes(normalise(digit_picture(3), (28, 28)))
    image = np.where(image > 250, image, 0)  # Thinner strokes than framing leaves.
    for shift, kept in [(0, True), (3, False)]:
        moved = np.roll(image, shift, axis=1)
        picture = Image.fromarray(255 - moved if paper else moved)
        assert np.array_equal(as_bytes(normalise(picture, (28, 28))), moved) == kept


def test_a_list_may_be_the_source_and_what_it_omits_is_counted(tmp_path, caplog):
    write(tmp_path, UNNAMED | {"labels.csv": "a.png,4"})
    assert labels_of(tmp_path / "labels.csv") == labels_of(tmp_path) == [[4]]
    assert "left out: 1" in caplog.text


@pytest.mark.parametrize(
    ("names", "digits"),
    [
        ("7 digit_7 7_3 seven Seven-2 my7 7a img_5_label_7 07", [{7}] * 9),
        ("3_7 3_12", [{3}, {3}]),
        ("ann_3_7 ann_3_12 ann_3_13", [set()] * 3),
        (" ".join(f"{at}_{at * 3 % 10}" for at in range(12)), [{at * 3 % 10} for at in range(12)]),
        ("0_5 1_0 2_4", [{0, 5}, {1, 0}, {2, 4}]),
        (" ".join(f"1_{at}" for at in range(10)), [{1, at} for at in range(10)]),
        ("a_3_7 one_or_two", [{3, 7}, {1, 2}]),
        ("IMG_1 scan(2) photo 73", [set(), set(), set(), {73}]),
    ],
)
def test_the_digits_that_names_may_stand_for(names, digits):
    assert digits_in(names.split()) == digits


def test_every_bad_picture_is_listed_at_once(tmp_path):
    write(
        tmp_path, {"train/4.png": 4, "train/a_3_7.png": 3, "train/b.png": 1, "test/2.png": "text"}
    )
    Image.new("L", (30, 30)).save(tmp_path / "train" / "5.png")
    with pytest.raises(InputError) as raised:
        read_source(tmp_path)
    title, *lines = str(raised.value).splitlines()
    assert "4 pictures cannot be used" in title
    causes = ["7.png: its label could be 3 or 7", "b.png: its name gives no digit"]
    causes += ["5.png: the picture is blank", "2.png: not a picture"]
    assert all(cause in line for cause, line in zip(causes, lines, strict=True))


def test_a_few_pictures_that_show_no_digit_are_named_and_left_out(tmp_path, caplog):
    write(tmp_path, {"1/a.png": 1, "4/a.png": 4, "4/damaged.png": "text", "7/a.png": 7})
    picture(7).point(lambda value: 245 + value // 25).save(tmp_path / "7" / "faint.png")
    assert labels_of(tmp_path) == [[1, 4, 7]]
    damaged, faint = caplog.messages
    assert "damaged.png: not a picture" in damaged
    assert "faint.png: the picture is blank, or its ink is too faint" in faint
    shutil.rmtree(tmp_path / "1")
    (tmp_path / "4" / "a.png").unlink()
    with pytest.raises(InputError, match="2 pictures cannot be used"):
        read_source(tmp_path)


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("{0}/{1}.png", range(10)),
        ("{0}/{1:02}.png", range(1, 13)),
        ("train/{0}/{0}_{1}.png", (1, 2, 5)),
    ],
)
def test_numbers_that_may_count_the_pictures_of_each_folder_are_no_labels(tmp_path, name, numbers):
    write(tmp_path, {name.format(folder, at): 4 for folder in "ABC" for at in numbers})
    with pytest.raises(InputError, match=r"ambiguous.*A/.*only count.*digit_7\.png"):
        read_source(tmp_path)


def test_every_bad_row_of_a_list_is_listed_at_once(tmp_path):
    write(tmp_path, UNNAMED | {"labels.csv": "a.png,4\nc.png,1\nb.png,12\na.png,5"})
    with pytest.raises(
        InputError, match=r"(?s)line 2: no pictures.*3: the label '12'.*4: an earlier"
    ):
        read_source(tmp_path)


@pytest.mark.parametrize("header", ["", "file,label\n"])
def test_a_first_row_with_a_bad_label_is_no_header(tmp_path, header):
    write(tmp_path, UNNAMED | {"labels.csv": header + "a.png,n/a\nb.png,7"})
    with pytest.raises(InputError, match="digit"):
        read_source(tmp_path)


def test_a_link_back_up_is_not_followed_for_ever(tmp_path):
    try:
        (write(tmp_path, {"4/a.png": 4}) / "4" / "up").symlink_to(tmp_path)
    except OSError:
        pytest.skip("no links here")
    assert labels_of(tmp_path) == [[4]]


def sheet(rows):
    """A slightly turned, unevenly lit photograph of rows of digits."""
    rng = np.random.default_rng(0)
    ink = np.zeros((70 * len(rows) + 80, 70 * max(map(len, rows)) + 80), np.float32)
    for row, digits in enumerate(rows):
        for column, digit in enumerate(digits):
            cell = placed(inked(written(digit, rng), 40, 4), (70, 70))
            ink[40 + 70 * row :, 40 + 70 * column :][:70, :70] = cell[:70, :70]
    grey = (1 - 0.8 * ink) * np.linspace(170, 230, ink.shape[1])
    return Image.fromarray(grey.astype(np.uint8)).rotate(
        2, Image.Resampling.BILINEAR, fillcolor=200
    )


@pytest.mark.parametrize(
    "order", [range(10), [*range(1, 10), 0], sorted(2 * [*range(10)])], ids=["0", "1", "twice"]
)
def test_a_sheet_with_a_row_for_each_digit(tmp_path, order):
    rows = [[digit] * (4 + digit % 2) for digit in order]
    sheet(rows).save(tmp_path / "sheet1.jpg")
    part, _ = read_source(tmp_path / "sheet1.jpg")
    assert part.labels.tolist() == [digit for row in rows for digit in row]
    assert np.mean(load_model().probabilities(part.images).argmax(1) == part.labels) > 0.9
    assert part.files[-1].endswith(f"sheet1.jpg, row {len(rows)}, number {len(rows[-1])}")


def test_a_folder_of_sheets_and_single_digits(tmp_path):
    sheet([[digit] * 4 for digit in range(10)]).save(write(tmp_path, {"7.png": 7}) / "1.jpg")
    assert read_source(tmp_path)[0].labels.tolist() == [*np.arange(10).repeat(4), 7]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[digit] * 3 for digit in range(9)], "found 9 rows, with 3, 3"),
        ([[digit] * 10 for digit in (0, 1, 2, 3, 4, 5, 7, 6, 8, 9)], "looks like the digit"),
        ([range(10)] * 10, "do not look like the ten digits in order"),
        ([[digit] * 4 for digit in range(9, -1, -1)], "do not look like"),
    ],
)
def test_a_sheet_of_another_layout_is_refused(tmp_path, rows, message):
    sheet(rows).save(tmp_path / "sheet.png")
    with pytest.raises(InputError, match=message):
        read_source(tmp_path / "sheet.png")
