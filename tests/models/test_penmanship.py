import sys

import numpy as np
from datafiles import sample
from minigrad_models import datasets, penmanship


def test_generated_digits_join_the_training_part_only(tmp_path, monkeypatch):
    (x, y), (x_test, y_test) = sample(6), sample(4, seed=1)
    source, out = str(tmp_path / "mnist.npz"), str(tmp_path / "styled.npz")
    np.savez(source, x_train=x, y_train=y, x_test=x_test, y_test=y_test)
    monkeypatch.setattr(sys, "argv", ["penmanship", source, out, "--count", "30"])
    penmanship.main()
    data = datasets.load(out)
    np.testing.assert_array_equal(data.train_labels, [*y, *range(10), *range(10), *range(10)])
    np.testing.assert_array_equal(data.train_images[:6], x)
    np.testing.assert_array_equal(data.test_images, x_test)
    assert len(np.unique(data.train_images, axis=0)) == 36
