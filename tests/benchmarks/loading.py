"""An epoch of MNIST's test part through a DataLoader, against torchvision's."""

import argparse
import statistics
import struct
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import torchvision

import minigrad
import minigrad.vision
from minigrad.vision.datasets.mnist import FILES


def write_idx(archive, root):
    (folder := Path(root, "MNIST", "raw")).mkdir(parents=True)
    for name, key in zip(FILES, ["x_train", "y_train", "x_test", "y_test"]):
        values = archive[key]
        header = struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape)
        (folder / name).write_bytes(header + values.tobytes())


TO_FLOATS = "ToTensor(), Normalize((0.1307,), (0.3081,))"
CHANGES = "RandomAffine(15, (0.1, 0.1), (0.9, 1.1))", "RandomCrop(28, 3)", "RandomRotation(12)"
PIPELINES = [
    TO_FLOATS,
    *[f"{change}, {TO_FLOATS}" for change in (*CHANGES, "Resize(32)")],
    *[f"{TO_FLOATS}, {change}" for change in (*CHANGES, "Resize(32)")],
]


class OwnDataset:
    """As a course has its students write one."""

    def __init__(self, images, labels):
        self.images, self.labels = images, labels

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.images[index], self.labels[index]


def dataset_of(vision, root, pipeline):
    if pipeline == OwnDataset.__name__:
        mnist = vision.datasets.MNIST(root, train=False)
        return OwnDataset(mnist.data / 255, mnist.targets)
    steps = eval(f"Compose([{pipeline}])", dict(vars(vision.transforms)))
    return vision.datasets.MNIST(root, train=False, transform=steps)


def epoch(library, dataset):
    """The seconds, and the last batch."""
    loader = library.utils.data.DataLoader(dataset, 64, shuffle=True)
    library.manual_seed(0)
    began = time.perf_counter()
    for images, _ in loader:  # noqa: B007
        pass
    return time.perf_counter() - began, images.numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", help="an mnist.npz")
    runners = (minigrad, minigrad.vision), (torch, torchvision)
    print(f"{'microseconds a picture':84}{'ours':>8}{'theirs':>8}{'gain':>6}")
    with tempfile.TemporaryDirectory() as root:
        write_idx(np.load(parser.parse_args().mnist), root)
        for pipeline in [*PIPELINES, OwnDataset.__name__]:
            sets = [(library, dataset_of(vision, root, pipeline)) for library, vision in runners]
            rounds = [[epoch(*each) for each in sets] for _ in range(3)]
            # A point halfway between two pixels may round either way.
            same = np.isclose(rounds[0][0][1], rounds[0][1][1], atol=1e-5).mean()
            assert same > 0.999, f"{pipeline} gave another batch"
            ours, theirs = (
                statistics.median(seconds for seconds, _ in results) * 1e6 / len(sets[0][1])
                for results in zip(*rounds)
            )
            print(f"{pipeline:84}{ours:8.1f}{theirs:8.1f}{theirs / ours:6.1f}")


if __name__ == "__main__":
    main()
