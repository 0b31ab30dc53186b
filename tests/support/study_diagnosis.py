"""Holding `study.diagnose` to silence on programs that are right."""

from contextlib import contextmanager
from unittest import mock

from minigrad import study
from minigrad.study.diagnosing import diagnosis as module


@contextmanager
def found_faultless(code):
    """If `code` is a training loop, watch it run inside this block, and expect no finding."""
    if "backward()" not in code or "for " not in code or "diagnose" in code:
        yield
        return
    with mock.patch.object(module, "print", create=True), study.diagnose(6) as diagnosis:
        yield
    assert not diagnosis.findings, str(diagnosis)
    assert diagnosis.summary.startswith(("Watched", "Saw no training step")), diagnosis.summary
