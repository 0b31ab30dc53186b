"""Whatever the picture, the network must get nearly the image that a clean drawing gives."""

import io
from functools import cache

import numpy as np
import pytest
import scenes
from handwriting import inked
from minigrad_models import datasets
from minigrad_models.errors import InputError
from minigrad_models.penmanship import generate, written
from minigrad_models.pictures.files import open_picture
from minigrad_models.pictures.framing import bounds, redraw
from minigrad_models.reading.digits import normalise
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from scenes import as_picture, painted, placed, saved
from scipy import ndimage

SIZE = (28, 28)


def ink(digit, height=160, width=12, shape=(240, 240), where=(0.5, 0.5)):
    return placed(inked(written(digit), height, width), shape, where)


def seen(picture, size=SIZE):
    content = picture if isinstance(picture, bytes) else saved(picture, "PNG", compress_level=1)
    return normalise(open_picture(io.BytesIO(content)), size)


@cache
def clean_drawing(digit):
    return ndimage.gaussian_filter(seen(painted(ink(digit))), 0.7)


def likeness(image, digit):
    """The correlation with the clean drawing, forgiving a shift of one pixel."""
    clean = clean_drawing(digit)
    image = ndimage.gaussian_filter(image, 0.7).ravel()
    shifted = (np.roll(clean, np.subtract(shift, 1), (0, 1)) for shift in np.ndindex(3, 3))
    return max(np.corrcoef(image, each.ravel())[0, 1] for each in shifted)


def transparent(opacity, colour):
    picture = Image.new("RGBA", opacity.shape[::-1], colour)
    picture.putalpha(as_picture(opacity * 255))
    return picture


def lit(picture, light):
    return as_picture(np.asarray(picture) * light[..., None])


def ruled(digit, squared=False):
    lines = np.zeros((240, 240))
    lines[10::30] = 0.7
    paper = painted(np.maximum(lines, lines.T * squared), (120, 150, 210))
    return painted(ink(digit, 130, 5), (20, 20, 90), paper).rotate(2, Image.Resampling.BILINEAR)


def turned(digit, orientation, turn):
    exif = Image.Exif()
    exif[scenes.ORIENTATION] = orientation
    return saved(painted(ink(digit)).transpose(turn), "JPEG", exif=exif)


def with_specks(digit):
    picture = painted(ink(digit, 120))
    for x, y in [(8, 8), (225, 30), (20, 220)]:
        ImageDraw.Draw(picture).ellipse([x, y, x + 5, y + 5], "black")
    return picture


def border(picture, *layers):
    for width, colour in layers:
        picture = ImageOps.expand(picture, width, colour)
    return picture


ROWS, COLUMNS = np.indices((240, 240)) / 240
GREY = (170, 170, 165)
KINDS = {
    "light on dark": lambda d: painted(ink(d), (255, 255, 255), (0, 0, 0)),
    "green ink": lambda d: painted(ink(d), (0, 200, 0)),
    "yellow ink": lambda d: painted(ink(d), (255, 240, 0)),
    "blue on yellow": lambda d: painted(ink(d), (30, 60, 200), (250, 235, 120)),
    "as bright as the paper": lambda d: lit(
        painted(ink(d), (255, 50, 0), (0, 180, 0)), 1 - ROWS / 2
    ),
    "black on transparent": lambda d: transparent(ink(d), "black"),
    "white on transparent": lambda d: transparent(ink(d), "white"),
    "transparent palette": lambda d: transparent(ink(d), "black").quantize(),
    "transparent margin": lambda d: border(painted(ink(d)).convert("RGBA"), (40, (0, 0, 0, 0))),
    "16 bits": lambda d: Image.fromarray((60000 - 40000 * ink(d)).astype(np.uint16)),
    "1 bit": lambda d: Image.fromarray(ink(d) < 0.5),
    "CMYK": lambda d: saved(painted(ink(d)).convert("CMYK"), "JPEG"),
    "hairline": lambda d: painted(ink(d, 1100, 1, (1500, 1500))),
    "small hairline": lambda d: painted(ink(d, 90, 1, (1500, 1500), (0.1, 0.8))),
    "marker": lambda d: painted(ink(d, width=36)),
    "tiny": lambda d: painted(ink(d)).resize((28, 28)),
    "in a corner": lambda d: painted(ink(d, 80, 6, where=(0, 1))),
    "touching every edge": lambda d: painted(ink(d, shape=(0, 0))[2:-2, 2:-2]),
    "wide canvas": lambda d: painted(ink(d, shape=(200, 1600), where=(0.5, 0.9))),
    "grey crop on white": lambda d: border(painted(ink(d), paper=GREY), (150, "white")),
    "outlined canvas": lambda d: border(painted(ink(d)), (2, "black"), (20, "#eee")),
    "sheet on a table": lambda d: border(painted(ink(d)), (60, "#432")).rotate(3, fillcolor="#432"),
    "specks": with_specks,
    "shadow": lambda d: lit(painted(ink(d)), np.where(ROWS + COLUMNS > 1, 0.4, 0.9)),
    "uneven light": lambda d: lit(painted(ink(d), (90, 90, 90)), 1 - 0.7 * COLUMNS),
    "chalk": lambda d: lit(painted(ink(d), (240, 240, 240), (50, 80, 60)), 1 - ROWS / 2),
    "blur": lambda d: painted(ink(d), paper=GREY).filter(ImageFilter.GaussianBlur(5)),
    "blurred close-up": lambda d: (
        lit(painted(ink(d, 200), (90, 90, 90), GREY), 0.7 - ROWS / 4)
    ).filter(ImageFilter.GaussianBlur(4)),
    "JPEG noise": lambda d: saved(painted(ink(d, width=4), paper=GREY), "JPEG", quality=8),
    "showing through": lambda d: painted(np.maximum(ink(d), 0.2 * ink(2, 200)[:, ::-1])),
    "ruled": ruled,
    "squared": lambda d: ruled(d, squared=True),
    "EXIF turn": lambda d: turned(d, 6, Image.Transpose.ROTATE_90),
    "EXIF mirror": lambda d: turned(d, 2, Image.Transpose.FLIP_LEFT_RIGHT),
}


@pytest.mark.parametrize("digit", [0, 4, 7])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_picture_gives_the_clean_image(kind, digit):
    assert likeness(seen(KINDS[kind](digit)), digit) > 0.85


def test_likeness_tells_digits_apart():
    others = [likeness(seen(painted(ink(digit))), 4) for digit in (0, 1, 7, 9)]
    assert max(others) < 0.85


@pytest.mark.parametrize("digit", range(10))
def test_simulated_photographs(digit):
    photograph = scenes.photograph(written(digit), np.random.default_rng(digit))
    assert likeness(seen(photograph), digit) > 0.85


@pytest.mark.parametrize(("width", "where"), [(1, 0.5), (12, 0.5), (12, 0), (30, 0.5), (30, 1)])
def test_a_straight_bar_is_a_one(width, where):
    bar = placed(np.ones((150, width)), (200, 200), (where, where))
    assert likeness(seen(painted(bar)), 1) > 0.85


def test_a_digit_with_its_loop_filled_in_is_not_a_blot():
    fat = ndimage.binary_fill_holes(ink(6, width=30) > 0.5) * 1.0
    assert likeness(seen(painted(fat).resize((28, 28))), 6) > 0.6


def test_a_loose_stroke_belongs_to_the_digit():
    broken = ink(7)
    broken[70:85] = 0
    assert likeness(seen(painted(broken)), 7) > 0.85


NOTHING = np.zeros((240, 240))
GRAIN = np.random.default_rng(0).normal(1, 0.04, (240, 240))
BLANKS = {
    "white": painted(NOTHING),
    "black": painted(NOTHING + 1),
    "transparent": transparent(NOTHING, "black"),
    "one pixel": Image.new("RGB", (1, 1)),
    "one row": as_picture(GRAIN.reshape(1, -1) * 128),
    "a speck": painted(placed(np.ones((3, 3)), (240, 240))),
    "a blot": painted((np.hypot(ROWS - 0.5, COLUMNS - 0.5) < 0.1) * 1.0),
    "grain and shadow": lit(painted(NOTHING, paper=GREY), GRAIN * np.where(ROWS > 0.6, 0.5, 1)),
    "ruled": lit(painted((np.arange(240) % 30 == 9)[:, None] + NOTHING, GREY), GRAIN),
    "showing through": lit(painted(0.07 * ink(3), paper=GREY), GRAIN),
    "outlined canvas": border(painted(NOTHING), (2, "black"), (20, "#eee")),
    "grey crop on white": border(lit(painted(NOTHING, paper=GREY), GRAIN), (100, "white")),
}


@pytest.mark.parametrize("kind", BLANKS)
def test_nothing_there(kind):
    assert seen(BLANKS[kind]) is None


@pytest.mark.parametrize("width", [1, 12, 40])
def test_framed_as_mnist_is(width):
    image = seen(painted(ink(2, width=width, where=(0.1, 0.9))))
    assert (image.shape, image.dtype, image.max()) == (SIZE, np.float32, 1)
    assert max(image[bounds(image > 0)].shape) == 20
    np.testing.assert_allclose(ndimage.center_of_mass(image), 14, atol=0.51)
    assert 0.08 < image.mean() < 0.2


def test_framed_as_the_small_digits_are():
    theirs = datasets.load_small_digits().train_images
    ours = redraw(generate(100, seed=0)[0], (8, 8)) / 255
    for axes in [(0, 1), (0, 2)]:
        np.testing.assert_allclose(ours.mean(axes), theirs.mean(axes), atol=0.1)


PNG = saved(painted(ink(3)), "PNG")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a picture"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a picture"),
        (PNG[: len(PNG) // 2], "damaged or cut short"),
        (b"P5 11000 11000 255 ", "more than 120,000,000 pixels"),
        (b"P5 90000 90000 255 ", "more than 120,000,000 pixels"),
    ],
    ids=range(5),
)
def test_unreadable_pictures(content, message):
    with pytest.raises(InputError, match=message):
        seen(content)
