"""However a picture is stored, it is read upright, or reported without stopping the others."""

import numpy as np
import pytest
from datafiles import digit_picture
from minigrad_models.pictures.files import flatten, open_picture
from minigrad_models.predict import predict
from PIL import Image, ImageOps
from scenes import ORIENTATION, saved

SEVEN = digit_picture(7).crop((10, 0, 90, 100))


def exif_with(tags):
    exif = Image.Exif()
    exif.update(tags)
    return exif


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["L.tif", "RGB.tif", "RGBA.tif", "L.png", "RGB.webp"])
def test_every_orientation(tmp_path, name, orientation):
    stored, exif = SEVEN.convert(name.split(".")[0]), exif_with({ORIENTATION: orientation})
    stored.save(tmp_path / name, exif=exif, lossless=True)
    stored.info["exif"] = exif.tobytes()
    expected = ImageOps.exif_transpose(stored).convert("RGB")
    np.testing.assert_array_equal(flatten(open_picture(tmp_path / name)), expected)


def test_a_tag_of_the_wrong_type(tmp_path):
    maker, resolution = b"\x01\x0f\x00\x02", b"\x01\x1a\x00\x02"  # tags, each with the type "text"
    exif = exif_with({ORIENTATION: 6, 0x010F: "seventy-two"}).tobytes()
    assert maker in exif
    SEVEN.rotate(90, expand=True).save(tmp_path / "odd.jpg", exif=exif.replace(maker, resolution))
    assert predict(tmp_path / "odd.jpg")[0].digit == 7


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "GIF", "BMP"])
def test_no_damage_stops_the_next_file(tmp_path, kind):
    content = saved(SEVEN.reduce(3), kind, exif=exif_with({ORIENTATION: 3, 0x010F: "maker"}))
    rng = np.random.default_rng(0)
    for index in range(12):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(8, 130, 2)] = rng.integers(0, 16, 2)
        damaged.tofile(tmp_path / f"{index:02}.png")
    SEVEN.save(tmp_path / "last.png")
    readings = predict(tmp_path)
    first_pages = [x for x in readings if x.page in (None, 1)]  # Damage can give a TIFF a second.
    assert (len(first_pages), readings[-1].digit) == (13, 7)


def test_a_damaged_picture_that_the_caller_opened(tmp_path):
    (tmp_path / "cut.png").write_bytes(saved(SEVEN, "PNG")[:200])
    with Image.open(tmp_path / "cut.png") as picture:
        cut, whole = predict(picture, SEVEN)
    assert "cut short" in cut.error
    assert whole.digit == 7
