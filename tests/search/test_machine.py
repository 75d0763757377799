"""Faults of the kernels' cache cost only a compile, and the threads respect a container's quota."""

import errno
import runpy
from pathlib import Path

import pytest
from numba.core import caching

from fastsubset._search import Controls
from fastsubset._search.run import cores

SOURCE = """
from fastsubset._kernels.compile import entry

@entry
def double(x):
    return 2 * x
"""

DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "garbage": lambda data: bytes(range(256)),
    "one byte": lambda data: data[:600] + bytes([data[600] ^ 255]) + data[601:] if len(data) > 600 else data[:-1],
}


@pytest.fixture
def run(tmp_path):
    """Define and call a kernel as a new process would. Gives the cache's folder, and whether that served."""
    (tmp_path / "kernel.py").write_text(SOURCE)

    def run():
        double = runpy.run_path(str(tmp_path / "kernel.py"), run_name=__name__)["double"]
        assert double(21) == 42
        return double.stats.cache_path, bool(double.stats.cache_hits)

    return run


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_compiled_again_and_mended(suffix, damage, run):
    (file,) = Path(run()[0]).glob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [run()[1], run()[1]] == [False, True]


def test_a_cache_that_cannot_be_replaced(run):
    (file,) = Path(run()[0]).glob("*.nbi")
    file.unlink()
    file.mkdir()
    assert [run()[1], run()[1]] == [False, False]


def test_a_full_disk(run, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", full)
    assert [run()[1], run()[1]] == [False, False]


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "5000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu.max": "9900000 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({}, 64),
    ],
)
def test_the_default_threads_respect_a_quota(files, threads, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cores, "CGROUP", tmp_path)
    monkeypatch.setattr(cores.os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    assert (Controls().thread_count, Controls(threads=70).thread_count) == (threads, 70)
