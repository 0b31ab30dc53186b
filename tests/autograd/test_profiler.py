import itertools

import pytest

import minigrad
from minigrad import autograd
from minigrad.autograd import profiler


def test_the_table_is_sorted_by_time(monkeypatch):
    """The clock advances by a millisecond each time that it is read."""
    monkeypatch.setattr(profiler, "perf_counter", itertools.count(0, 1e-3).__next__)
    x = minigrad.ones(2)
    with profiler.profile(use_cuda=False) as found:
        (x / 2 * x * x).sum()
    x * x
    _, first, second = found.key_averages().table("self_cpu_time_total", 2).splitlines()
    assert first.split() == ["mul", "50.0%", "2.000", "1000.0", "2"]
    assert second.split()[1:] == ["25.0%", "1.000", "1000.0", "1"]


def test_it_can_be_switched_off_and_leaves_anomaly_detection_on():
    x = minigrad.zeros(1, requires_grad=True)
    with profiler.profile(enabled=False) as found:
        x * x
    assert not found.key_averages()
    with autograd.detect_anomaly(), profiler.profile():
        with pytest.raises(autograd.AnomalyError, match="forward"):
            x / x
        with pytest.raises(autograd.AnomalyError, match="backward"):
            x.sqrt().backward()
