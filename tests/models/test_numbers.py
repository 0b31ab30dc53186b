"""Pictures of several digits, of digits among printed lines, and of things that are no digit."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from handwriting import inked
from minigrad_models.penmanship import drawn, written
from minigrad_models.pictures.ink import find_ink
from minigrad_models.pictures.windows import greatest, least
from minigrad_models.predict import predict
from minigrad_models.reading import detection
from minigrad_models.reading import page as pages
from minigrad_models.reading.model import shipped_reader
from minigrad_models.reading.networks import ALPHABET, run
from minigrad_models.reading.overlooked import lone_drawing
from minigrad_models.reading.second_opinions import ask_for_second_opinions
from minigrad_models.reading.strips import cut
from minigrad_models.saved import load_model
from PIL import Image, ImageChops, ImageDraw
from scenes import as_picture
from scipy import ndimage

MODEL = load_model()
TALL_SIGNS = {"/": "80 19", "(": "60 23 26 69", ")": "20 63 66 29"}


@cache
def glyph(character, height=60, pen=4):
    if character.isdigit():
        return as_picture(255 * inked(written(int(character)), height, pen))
    return as_picture(255 * inked(drawn(TALL_SIGNS[character], None, 1), 1.4 * height, pen))


def page(text, size=(420, 140), step=(60, 0), start=(40, 40), line=90, ink="black", **hand):
    """Digits on white, each centred `step` from the last."""
    picture = Image.new("RGB", size, "white")
    for row, characters in enumerate(text.split("\n")):
        for column, character in enumerate(characters):
            if character != " ":
                mark = glyph(character, **hand)
                x, y = np.add(start, np.multiply(step, column)) + (0, row * line)
                y -= mark.height / 7 * (character in TALL_SIGNS)
                picture.paste(ink, (int(x - mark.width / 2), int(y)), mark)
    return picture


def with_lines(picture, *lines, colour="black", width=2):
    for line in lines:
        ImageDraw.Draw(picture).line(line, colour, width)
    return picture


def photographed(picture, angle=2):
    values = np.asarray(picture.rotate(angle, Image.Resampling.BICUBIC, fillcolor="white"))
    light = np.linspace(0.85, 0.55, picture.width)[:, None]
    noise = np.random.default_rng(0).normal(0, 2, values.shape)
    return as_picture(ndimage.gaussian_filter(30 + 0.85 * values * light, (0.7, 0.7, 0)) + noise)


def read(picture):
    return predict(picture, model=MODEL)[0]


def sketch(*lines, size=(240, 240), width=9):
    return with_lines(Image.new("RGB", size, "white"), *lines, width=width)


def box(left, top, right, bottom):
    return [left, top, right, top, right, bottom, left, bottom, left, top]


ROWS = "12345\n6789\n88888\n00110\n77777"
GRID = [[10 + 60 * k, 25, 10 + 60 * k, 205] for k in range(6)]
GRID += [[10, 25 + 90 * k, 310, 25 + 90 * k] for k in range(3)]
RULES = [[0, 8 + 45 * k, 420, 8 + 45 * k] for k in range(6)]
SQUARES = [[x, 0, x, 240] for x in range(5, 420, 30)] + [[0, y, 420, y] for y in range(5, 240, 30)]
COMB = [[10, 115, 310, 115], *([10 + 60 * k, 85, 10 + 60 * k, 115] for k in range(6))]
CASES = {
    "a number": ("052218", page("052218")),
    "five rows": (ROWS, page(ROWS, (340, 500))),
    "a column": ("1\n0\n0\n1", page("1\n0\n0\n1", (120, 420))),
    "a rising row": ("40719", page("40719", (340, 240), (60, -30), (40, 150))),
    "falling rows": ("2468\n1357", page("2468\n1357", (300, 300), (60, 20))),
    "two numbers": ("123 456", page("123  456", (460, 140), (52, 0))),
    "touching": ("2083", page("2083", step=(35, 0))),
    "a decimal point": ("3.14", with_lines(page("314"), [72, 98, 77, 98], width=6)),
    "dashes": (
        "-2-5",
        with_lines(page(" 2 5", step=(50, 0)), [30, 70, 55, 70], [128, 70, 152, 70], width=4),
    ),
    "a leading point": (".75", with_lines(page(" 75"), [56, 98, 62, 98], width=7)),
    "a comma": ("2,5", with_lines(page("25", step=(70, 0)), [78, 92, 70, 114], width=4)),
    "a time": (
        "12:30",
        with_lines(page("12 30", step=(45, 0)), [127, 58, 133, 58], [127, 88, 133, 88], width=6),
    ),
    "a date": ("25/03/24", page("25/03/24", (480, 140), (55, 0))),
    "brackets": ("(030)4", page("(030)4", step=(52, 0))),
    "a sum": ("4+2", with_lines(page("4 2"), [82, 70, 118, 70], [100, 52, 100, 88], width=4)),
    "pen and pencil": (
        "250\n175",
        ImageChops.darker(page("250", (240, 240)), page("\n175", (240, 240), ink="#bbb")),
    ),
    "two sizes": (
        "85\n2043",
        ImageChops.darker(
            page("85", (480, 330), (140, 0), (100, 20), height=190, pen=12),
            page("2043", (480, 330), (24, 0), (370, 270), height=26, pen=3),
        ),
    ),
    "a table": (
        "1\t2\t3\t4\t5\n6\t7\t8\t9\t0",
        with_lines(page("12345\n67890", (330, 230)), *GRID),
    ),
    "empty cells": ("1\t1\t\t\t\n\t\t7\t\t", with_lines(page("11\n  7", (330, 230)), *GRID)),
    "boxes": (
        "417",
        with_lines(
            page("417", step=(80, 0), start=(50, 40)),
            *(box(x, 25, x + 70, 115) for x in (15, 95, 175, 255)),
        ),
    ),
    "a comb": ("90210", with_lines(page("90210"), *COMB)),
    "on a line": ("2751", with_lines(page("2751"), [5, 103, 330, 103])),
    "ruled": (
        "3061\n4297",
        with_lines(page("3061\n4297", (420, 240), ink="navy"), *RULES, colour="#89b"),
    ),
    "squared": (
        "3061\n4297",
        with_lines(page("3061\n4297", (420, 240)), *SQUARES, colour="#9ac", width=1),
    ),
}


@pytest.mark.parametrize("camera", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_every_digit_is_read_in_order(case, camera):
    text, picture = CASES[case]
    reading = read(photographed(picture) if camera else picture)
    assert (reading.text, reading.digit) == (text, None)
    assert case in ("touching", "brackets") or not reading.unsure


@pytest.mark.parametrize("camera", [False, True])
@pytest.mark.parametrize("text", ["1", "51", "105", "211", "2751"])
def test_a_bare_1_that_stands_on_a_line_is_not_dropped_in_silence(text, camera):
    """It looks like the tooth of a comb."""
    picture = with_lines(page(text, (340, 140)), [5, 102, 330, 102])
    reading = read(photographed(picture) if camera else picture)
    assert len(reading.digits) == len(text)
    assert reading.text == text or reading.unsure


def train_doodle(picture, left, top):
    """Wide, low and mostly straight, as no character is."""
    outline = np.add(box(0, 0, 100, 20), [left, top] * 5).tolist()
    wheels = ([left + x, top + 20, left + x, top + 30] for x in (20, 50, 80))
    return with_lines(picture, outline, *wheels, width=9)


def scrawl(picture, left, top):
    """A word in joined writing."""
    x = np.arange(0, 280, 4)
    path = np.c_[left + x + 9 * np.cos(x / 4), top + 14 * np.sin(x / 4)]
    return with_lines(picture, path.ravel().tolist(), width=4)


@pytest.fixture
def seen_by_no_network(monkeypatch):
    """Hide from both networks all but the top left 200x110 pixels, as if they missed it."""

    def hidden(contrast):
        visible = np.zeros_like(contrast)
        visible[:110, :200] = contrast[:110, :200]
        return visible

    monkeypatch.setattr(pages, "detect", lambda ink, net: detection.detect(hidden(ink), net))
    monkeypatch.setattr(pages, "cut", lambda ink, *rest: cut(hidden(ink), *rest))


TABLE = [box(10 + 190 * k, 20 + 95 * n, 200 + 190 * k, 115 + 95 * n) for k, n in np.ndindex(2, 2)]
SMALL = (400, 240)  # So that the ink has the picture's own scale.
MISSED = {
    "a digit": ("42 ?", page("42  7", SMALL)),
    "a doodle": ("42 ?", train_doodle(page("42", SMALL), 250, 55)),
    "a word below": ("42\n?", scrawl(page("42", SMALL), 50, 180)),
    "a large drawing": (
        "42\n?",
        ImageChops.darker(page("42", SMALL), page("8", SMALL, start=(300, 112), height=115)),
    ),
    "a long stem": ("42\n?", with_lines(page("42", SMALL), [150, 115, 150, 232], width=4)),
    "in a cell": ("42\t\n\t?", with_lines(page("42\n    7", SMALL, line=95), *TABLE)),
    "alone": ("?", train_doodle(page("", SMALL), 250, 150)),
    "a dash alone": ("?", with_lines(page("", SMALL), [250, 150, 300, 152], width=6)),
    "a faint word alone": (
        "?",
        Image.blend(scrawl(page("", SMALL), 50, 180), page("", SMALL), 0.7),
    ),
}


@pytest.mark.parametrize("case", MISSED)
def test_writing_that_both_networks_miss_is_a_question_mark(case, seen_by_no_network):
    text, picture = MISSED[case]
    reading = read(picture)
    rows = ("\t".join(cell.spelled(doubts=True) for cell in row) for row in reading.rows)
    assert "\n".join(rows) == text


def test_a_drawing_that_fills_its_picture_is_found():
    assert len(lone_drawing(find_ink(train_doodle(page("", (104, 34)), 2, 2)).contrast)) == 1


def test_a_small_0_beside_a_large_digit_is_not_dropped():
    picture = ImageChops.darker(
        page("5", (200, 140)), page("0", (200, 140), start=(85, 70), height=29)
    )
    assert read(picture).text == "50"


@pytest.mark.parametrize(
    ("gap", "confidence", "expected"), [(30, 0.5, "7"), (5, 0.5, "4"), (30, 0.99, "4")]
)
def test_the_classifier_is_asked_about_a_doubtful_digit_that_stands_apart(
    gap, confidence, expected
):
    ink, (((line,),),) = pages.read_page(page("72", (200, 140)), shipped_reader())
    mistaken = np.zeros(len(ALPHABET))
    mistaken[[4, 7]] = confidence, 0.9 * (1 - confidence)
    beside = line[0].box + np.array([1, 0, 1, 0]) * (np.ptp(line[0].box[::2]) + gap)
    line = [replace(line[0], text="4", probabilities=mistaken), replace(line[1], box=beside)]
    ask_for_second_opinions([line], ink, MODEL)
    assert line[0].text == expected


def test_small_writing_is_found_beside_large_characters_which_are_not_searched_again(monkeypatch):
    searched = []
    monkeypatch.setattr(detection, "run", lambda net, x: searched.append(x.size) or run(net, x))
    large = page("85", (400, 300), (140, 0), (100, 20), height=190, pen=12)
    assert read(large).text == "85"
    assert sum(searched) < 400 * 300
    small = page("2043", (400, 300), (16, 0), (310, 260), height=14, pen=2)
    assert read(ImageChops.darker(large, small)).text == "85\n2043"


def circled(picture):
    ImageDraw.Draw(picture).ellipse([10, 15, 130, 130], outline="black", width=3)
    return picture


SEVEN = [60, 40, 170, 40, 100, 180]
BORDERS = [[0, 8, 110, 11], [0, 128, 110, 131], [10, 0, 7, 140], [102, 0, 99, 140]]
SINGLES = {
    "in a cell": (5, with_lines(page("5", (110, 140), start=(55, 40)), *BORDERS)),
    "two of a cell's borders": (
        2,
        with_lines(page("2", (110, 140), start=(55, 40)), *BORDERS[1:3]),
    ),
    "circled": (3, circled(page("3", (140, 140), start=(70, 40)))),
    "a stem on the edge": (4, sketch([50, 40, 50, 130, 150, 130], [175, 20, 175, 240])),
    "a loose top": (5, sketch([80, 50, 75, 110, 140, 120, 150, 170, 70, 195], [100, 42, 180, 35])),
    "underlined": (7, sketch(SEVEN, [45, 205, 185, 205])),
    "standing on its underline": (7, sketch(SEVEN, [35, 182, 195, 182])),
    "square corners": (0, sketch(box(50, 20, 190, 220))),
    "square corners, thinly": (0, sketch(box(50, 20, 190, 220), width=3)),
}


@pytest.mark.parametrize("case", SINGLES)
def test_one_digit_stays_one(case):
    digit, picture = SINGLES[case]
    assert read(picture).digit == digit


LETTER_A = sketch([50, 200, 120, 30, 190, 200], [80, 140, 160, 140])
OTHERS = {
    "A": LETTER_A,
    "H": sketch([60, 30, 60, 200], [170, 30, 170, 200], [60, 115, 170, 115], width=5),
    "E": sketch([170, 30, 60, 30, 60, 200, 170, 200], [60, 115, 150, 115], width=5),
    "W": sketch([20, 50, 70, 190, 120, 80, 170, 190, 220, 50]),
    "a cross": sketch([40, 40, 200, 200], [200, 40, 40, 200]),
    "struck out": with_lines(page("1285"), [15, 74, 250, 66], width=4),
    "on its side": page("4273").rotate(90, expand=True),
    "a scribble": sketch(np.random.default_rng(1).uniform(20, 220, 30).tolist(), width=4),
}


@pytest.mark.parametrize("case", OTHERS)
def test_what_is_no_digit_is_unsure(case):
    assert read(OTHERS[case]).unsure


def test_a_letter_among_digits_is_not_dropped():
    picture = page("12 4")
    picture.paste(LETTER_A.resize((80, 80)), (120, 32))
    assert [digit.unsure for digit in read(picture).digits] == [False, False, True, False]


def test_an_empty_form_or_cell_is_blank():
    assert read(with_lines(page("", (330, 230)), *GRID)).lines == ()
    assert read(with_lines(page("", (110, 140)), *BORDERS)).lines == ()
    assert read(with_lines(page("", (340, 140)), [5, 102, 330, 102])).lines == ()


@pytest.mark.parametrize(
    "lines", [GRID, COMB, BORDERS, RULES, [box(20, 25, 90, 115)]], ids=range(5)
)
def test_a_forms_own_lines_are_no_drawing(lines):
    size = (110, 140) if lines is BORDERS else (420, 240)
    picture = photographed(with_lines(page("", size), *lines))
    assert not len(lone_drawing(find_ink(picture).contrast))


def test_a_tilted_table_keeps_its_shape_between_the_lines_around_it():
    picture = Image.new("RGB", (420, 520), "white")
    picture.paste(page("2027", (330, 120)), (40, 0))
    picture.paste(with_lines(page("4 8\n 3  6", (330, 230)), *GRID), (40, 140))
    picture.paste(page("55", (330, 120)), (40, 380))
    reading = read(photographed(picture, angle=4))
    assert reading.tables == [[["4", "", "8", "", ""], ["", "3", "", "", "6"]]]
    assert reading.text.split("\n")[::3] == ["2027", "55"]


def test_boxes_are_in_the_pixels_of_the_whole_picture():
    picture = Image.new("RGB", (3000, 2000), "white")
    picture.paste(photographed(page("42", (200, 140)), 0).resize((1600, 1120)), (700, 300))
    corners = [np.array([x - glyph(it).width // 2, 40]) for it, x in [("4", 40), ("2", 100)]]
    expected = [
        [*(8 * at + (700, 300)), *(8 * (at + glyph(it).size) + (700, 300))]
        for at, it in zip(corners, "42")
    ]
    np.testing.assert_allclose([digit.box for digit in read(picture).digits], expected, atol=20)


def test_a_sheet_of_300_digits():
    text = "\n".join(
        "".join(map(str, row)) for row in np.random.default_rng(0).integers(0, 10, (10, 30))
    )
    assert read(page(text, (960, 440), (30, 0), (30, 20), 40, height=24, pen=2)).text == text


def test_crowded_rows_of_small_digits_are_not_ruling():
    text = "\n".join(digit * 20 for digit in "03680")
    assert read(page(text, (270, 120), (13, 0), (11, 3), 23, height=14, pen=2)).text == text


def test_too_many_characters_are_refused(monkeypatch):
    monkeypatch.setattr(detection, "MAX_CHARACTERS", 5)
    assert "more than 5 characters" in read(CASES["five rows"][1]).error


@pytest.mark.parametrize("reach", [0, 1, 2, 5, 12, 40])
def test_windows_agree_with_scipy(reach):
    image = np.random.default_rng(reach).integers(0, 256, (9, 31), np.uint8)
    np.testing.assert_array_equal(
        greatest(image, reach), ndimage.maximum_filter(image, 2 * reach + 1)
    )
    np.testing.assert_array_equal(
        least(image, reach, (1,)), ndimage.minimum_filter1d(image, 2 * reach + 1)
    )
