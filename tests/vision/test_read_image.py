"""PNG files of every depth give the values that they hold, as in torchvision."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import minigrad
from minigrad.vision import transforms
from minigrad.vision.io import read_image

SAMPLES = np.random.default_rng(0).integers(2**16, size=(3, 5, 4), dtype=np.uint16)


def write_16_bits(path, samples):
    """Pillow cannot write these in colour."""

    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    height, width, channels = samples.shape
    header = struct.pack(">2I5B", width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))
    return path


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_sixteen_bits(channels, tmp_path):
    samples = SAMPLES[..., :channels]
    path, planes = write_16_bits(tmp_path / "a.png", samples), samples.transpose(2, 0, 1)
    np.testing.assert_array_equal(read_image(path).numpy(), planes, strict=True)
    colours = planes[:3] if channels > 2 else planes[[0, 0, 0]]
    alpha = planes[-1:] if channels % 2 == 0 else np.full_like(planes[:1], 65535)
    np.testing.assert_array_equal(read_image(path, "RGB_ALPHA"), np.concatenate([colours, alpha]))
    grey = np.tensordot([0.299, 0.587, 0.114], colours, 1) / 65535
    scaled = transforms.ToDtype(minigrad.float32, scale=True)(read_image(path, "GRAY"))
    np.testing.assert_allclose(scaled[0], grey, atol=2e-4)


def test_one_bit_and_a_palette(tmp_path):
    Image.fromarray(np.eye(2, dtype=bool)).save(tmp_path / "bits.png")
    bits = read_image(tmp_path / "bits.png")
    assert bits.dtype == minigrad.uint8 and bits.tolist() == [[[255, 0], [0, 255]]]
    mask = Image.fromarray(np.eye(2, dtype=np.uint8))
    mask.putpalette([0, 0, 0, 9, 8, 7])
    mask.save(tmp_path / "mask.png")
    assert read_image(tmp_path / "mask.png").tolist() == [[[1, 0], [0, 1]]]
    assert read_image(tmp_path / "mask.png", "RGB")[:, 0, 0].tolist() == [9, 8, 7]


def test_what_torchvision_would_treat_otherwise_is_refused():
    picture = minigrad.ones(1, 2, 2, dtype=minigrad.uint8)
    with pytest.raises(TypeError, match="one picture"):
        transforms.v2.ToDtype(minigrad.float32, scale=True)((picture, 3))
    for transform in transforms.v2.RandomInvert(1.0), transforms.v2.PILToTensor():
        with pytest.raises(TypeError, match="ndarray"):
            transform(picture.numpy())
