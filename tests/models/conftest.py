"""Savings for all the tests of `models/`, which between them train and read hundreds of times."""

import pytest
from minigrad_models.datasets import picture_examples
from minigrad_models.reading.digits import normalise
from minigrad_models.training import curves
from threadpoolctl import threadpool_limits

DRAW_CURVES = curves.draw_curves
FRAMED = {}


@pytest.fixture(scope="module", autouse=True)
def one_blas_thread():
    """The other cores have tests of their own, and BLAS would spin while it waited for them."""
    with threadpool_limits(1, "blas"), pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENBLAS_NUM_THREADS", "1")  # For the processes that tests start.
        yield


@pytest.fixture(scope="module", autouse=True)
def curves_as_text():
    """Drawing takes longer than most runs here. A test that looks asks for `real_curves`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(curves, "draw_curves", lambda *given: repr(given).encode())
        yield


@pytest.fixture
def real_curves(monkeypatch):
    monkeypatch.setattr(curves, "draw_curves", DRAW_CURVES)


@pytest.fixture
def each_picture_framed_once(monkeypatch):
    """For the tests of data sets, whose many files hold the same few pictures."""

    def framed(picture, size):
        key = (picture.mode, picture.size, picture.tobytes(), size)
        if key not in FRAMED:
            FRAMED[key] = normalise(picture, size)
        return FRAMED[key]

    monkeypatch.setattr(picture_examples, "normalise", framed)
