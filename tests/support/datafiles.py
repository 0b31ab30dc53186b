"""Small data sets, written in each format that `--data` takes."""

import struct

import numpy as np
from handwriting import inked
from minigrad_models.penmanship import written
from scenes import painted, placed


def sample(count=10, side=28, seed=0):
    """Noise with an empty margin, as digits have, and labels that are in no order."""
    rng = np.random.default_rng(seed)
    images = np.pad(rng.integers(0, 256, (count, side - 2, side - 2)), ((0, 0), (1, 1), (1, 1)))
    return images.astype(np.uint8), (np.arange(count) * 7 + 3) % 10


def idx_bytes(values):
    header = struct.pack(f">HBB{values.ndim}I", 0, 0x08, values.ndim, *values.shape)
    return header + values.astype(np.uint8).tobytes()


def csv_text(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def digit_picture(digit, rng=None):
    return painted(placed(inked(written(digit, rng), 70, 6), (100, 100)))


def touching_digits(text):
    """A picture of a number whose digits run into each other."""
    page = np.zeros((140, 35 * len(text) + 100), np.float32)
    for at, digit in enumerate(text):
        cell = placed(inked(written(int(digit)), 60, 4), (140, 100))
        page[:, 35 * at :][:, :100] += cell
    return painted(page.clip(0, 1))


def write_pictures(folder, each=1, seed=None):
    rng = None if seed is None else np.random.default_rng(seed)
    for digit in range(10):
        (folder / str(digit)).mkdir(parents=True)
        for index in range(each):
            digit_picture(digit, rng).save(folder / str(digit) / f"{index}.png")
    return folder
