"""The number of threads on machines other than this one."""

import ctypes
import os
import sys
from types import SimpleNamespace

import pytest
import threadpoolctl

import minigrad
from minigrad import threads


@pytest.fixture(autouse=True)
def twelve_cores(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(12), raising=False)
    monkeypatch.setattr(threads, "sys", SimpleNamespace(platform="linux", byteorder=sys.byteorder))
    monkeypatch.setattr(threads, "CGROUP", tmp_path)
    monkeypatch.setattr(threads, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({}, 12),
        ({"cpu.max": "max 100000"}, 12),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "10000 100000"}, 1),
        ({"cpu.max": "6400000 100000"}, 12),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 12),
        ({"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
    ],
)
def test_a_container_keeps_to_its_quota(files, count, tmp_path):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert threads._default() == count


@pytest.mark.parametrize(
    ("membership", "files", "count"),
    [
        ("0::/a.slice/b.service", {"a.slice/b.service/cpu.max": "200000 100000"}, 2),
        ("0::/a/b", {"a/b/cpu.max": "500000 100000", "a/cpu.max": "300000 100000"}, 3),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/other/cpu.max": "100000 100000"}, 12),
        (
            "3:cpuset:/other\n2:cpu,cpuacct:/a",
            {"cpu/a/cpu.cfs_quota_us": "400000", "cpu/a/cpu.cfs_period_us": "100000"},
            4,
        ),
    ],
)
def test_a_service_keeps_to_the_quota_of_its_own_groups(membership, files, count, tmp_path):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert threads._default() == count


@pytest.mark.parametrize(
    ("levels", "count"),
    [
        ({}, 12),
        ({"Performance": 8, "Efficiency": 4}, 8),
        ({"Super": 4, "Performance": 8}, 12),
        ({"Super": 2, "Performance": 4, "Efficiency": 6}, 6),
    ],
)
def test_a_mac_leaves_out_its_efficiency_cores(levels, count, monkeypatch):
    facts = {"hw.nperflevels": bytes(ctypes.c_int(len(levels)))} if levels else {}
    for i, (name, cores) in enumerate(levels.items()):
        facts[f"hw.perflevel{i}.name"] = name.encode() + b"\0"
        facts[f"hw.perflevel{i}.logicalcpu"] = bytes(ctypes.c_int(cores))

    def sysctlbyname(name, value, size, new_value, new_size):
        if name.decode() not in facts:
            return -1
        value.raw, size[0] = facts[name.decode()], len(facts[name.decode()])
        return 0

    monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(sysctlbyname=sysctlbyname))
    threads.sys.platform = "darwin"
    assert threads._default() == count


def test_the_count_is_set_even_if_no_blas_can_be_found(monkeypatch):
    """As with Apple's Accelerate."""
    monkeypatch.setattr(threadpoolctl.ThreadpoolController, "_load_libraries", lambda self: None)
    monkeypatch.setattr(threads, "count", 1)
    assert not threadpoolctl.threadpool_info()
    minigrad.set_num_threads(3)
    assert minigrad.get_num_threads() == 3
