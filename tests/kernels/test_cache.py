"""A cache serves wherever its code can run, is never stale, and its faults cost only a compile."""

import errno
import json
import os
import platform
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import llvmlite.binding
import pytest

import fastsubset
from fastsubset._kernels.runtime import cache
from fastsubset._kernels.runtime.compile import is_cached

SOURCE = """
from fastsubset._kernels.runtime.compile import entry

@entry
def double(x):
    return 2 * x
"""

DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "garbage": lambda data: bytes(range(256)),
    "one byte": lambda data: data[:600] + bytes([data[600] ^ 255]) + data[601:],
}


@pytest.fixture
def folders(tmp_path, monkeypatch):
    folders = [tmp_path / "first", tmp_path / "second"]
    monkeypatch.setattr(cache, "cache_folders", lambda _: folders)
    return folders


@pytest.fixture
def run(tmp_path, folders):
    """Define and call a kernel as a new process would. Gives whether the cache served."""
    (tmp_path / "kernel.py").write_text(SOURCE)

    def run():
        double = runpy.run_path(str(tmp_path / "kernel.py"), run_name=__name__)["double"]
        assert double(21) == 42
        assert is_cached(double)
        return bool(double._compiled.stats.cache_hits)

    return run


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_compiled_again_and_mended(damage, run, folders):
    run()
    (file,) = folders[0].iterdir()
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [run(), run()] == [False, True]


def test_a_folder_that_cannot_be_written_gives_way_to_the_next(run, folders):
    folders[0].touch()
    assert [run(), run()] == [False, True]


def test_a_full_disk(run, folders, monkeypatch):
    def full(path, _):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert [run(), run()] == [False, False]
    assert [list(folder.iterdir()) for folder in folders] == [[], []]


@pytest.mark.parametrize(
    ("changed", "stale"),
    [
        ("_kernels/linear/bound.py", {"linear"}),
        ("_kernels/averaging/tail.py", {"averaging"}),
        ("_kernels/runtime/lanes.py", {"tree", "linear", "averaging"}),
        ("_core/problem.py", {"tree", "linear", "averaging"}),
        ("_core/clock.py", set()),
    ],
)
def test_an_edit_outdates_just_the_kernels_that_it_can_reach(changed, stale, monkeypatch):
    def sources():
        return {name: cache._sources(cache._PACKAGE / "_kernels" / name) for name in ("tree", "linear", "averaging")}

    before, read = sources(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * (path == cache._PACKAGE / changed))
    assert {name for name, texts in sources().items() if texts != before[name]} == stale


PROBE = """
import json, sys
import llvmlite.binding as llvm

if sys.argv[1:]:  # another make of processor, and a disk that refuses even the superuser
    features = llvm.get_host_cpu_features()
    features["sha"] = not features["sha"]
    llvm.get_host_cpu_name, llvm.get_host_cpu_features = lambda: sys.argv[1], lambda: features

    def refuse(event, args):
        if (event == "os.mkdir" or (event == "open" and args[2] & 3)) and str(args[0]).startswith(sys.argv[2]):
            raise PermissionError
    sys.addaudithook(refuse)

import numpy as np
from fastsubset._kernels.runtime.compile import is_cached
from fastsubset._kernels.tree.probe import square

cached, values = is_cached(square), np.arange(8.0)
assert square(square.py_func.__globals__["Row"](values)) == 140
hit = bool(square._compiled.stats.cache_hits)
print(json.dumps([cached, hit, not hit and "zmm" in square._compiled.inspect_asm(square.signatures[0])]))
"""

SQUARE = """
from typing import NamedTuple

from fastsubset._kernels.runtime.compile import entry
from fastsubset._kernels.runtime.lanes import dot
from fastsubset._kernels.runtime.memory import Pointer, pointers

class Row(NamedTuple):
    values: Pointer

@entry
def square(row):
    return dot(pointers(row).values, pointers(row).values, 0, 8)
"""


@pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64") or not llvmlite.binding.get_host_cpu_features()["avx2"],
    reason="needs a processor of level x86-64-v3",
)
def test_a_cache_for_a_named_cpu_serves_another_machine_from_a_read_only_copy(tmp_path):
    built, moved = tmp_path / "built", tmp_path / "moved"
    shutil.copytree(Path(fastsubset.__file__).parent, built / "fastsubset", ignore=lambda *_: ["__pycache__"])
    (built / "fastsubset/_kernels/tree/probe.py").write_text(SQUARE)

    def probe(place, *machine, cpu="x86-64-v3"):
        settings = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        settings |= {"NUMBA_CACHE_DIR": str(place / "cache"), "PYTHONPATH": str(place), "NUMBA_CPU_NAME": cpu}
        command = [sys.executable, "-B", "-c", PROBE, *machine]
        settings["XDG_CACHE_HOME"] = str(place / "home")
        return json.loads(subprocess.check_output(command, cwd=place, env=settings))

    assert probe(built) == [False, False, False]  # the last: it has none of this machine's wider instructions
    built.rename(moved)
    for path in moved.rglob("*"):
        os.utime(path, (1, 1))
    assert probe(moved, "znver3", str(moved)) == [True, True, False]
    assert probe(moved, "znver3", str(moved), cpu="x86-64-v2") == [False, False, False]
