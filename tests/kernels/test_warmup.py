"""With an empty cache a small search runs as plain Python, and anything more is compiled."""

import importlib
import json
import logging
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from oracles.generated import tangled

import fastsubset as fs
from fastsubset._cli import compilation as command
from fastsubset._cli import main
from fastsubset._core import clock
from fastsubset._kernels import warmup
from fastsubset._kernels.runtime import cache
from fastsubset._kernels.runtime import compile as runtime
from fastsubset._kernels.runtime.compile import Entry
from fastsubset._kernels.tree.layout import Columns
from fastsubset._search import compilation
from fastsubset._search.batch import loop
from fastsubset._search.batch.many import compile_loop

CALLS = {
    "bic": "fs.select(X, y, top=3)",
    "time limit": "fs.select(X, y, ['aic', 'press', 'icomp'], time_limit=5)",
    "sizes": "fs.subsets(X, y, time_limit=5)",
    "binomial": "fs.select(X[:, :8], y > 0, family='binomial', time_limit=5)",
}


def cold(folder, *arguments):
    settings = os.environ | {"NUMBA_CACHE_DIR": str(folder), "XDG_CACHE_HOME": str(folder)}
    settings["PYTHONPATH"] = os.pathsep.join(sys.path)
    return subprocess.run([sys.executable, *arguments], env=settings, capture_output=True, text=True, check=True)


def test_small_first_searches_compile_nothing_and_give_the_compiled_answers(tmp_path):
    script = "import fastsubset as fs; from oracles.generated import tangled; X, y = tangled(1, 60, 12)\n"
    script += "\n".join(f"found = {call}; assert found.proven; print(found.table.to_json())" for call in CALLS.values())
    answers = cold(tmp_path, "-c", script).stdout.splitlines()
    assert list(tmp_path.rglob("*.nbc")) == []
    X, y = tangled(1, 60, 12)
    for call, answer in zip(CALLS.values(), answers, strict=True):
        plain, compiled = json.loads(answer), json.loads(eval(call, {"fs": fs, "X": X, "y": y}).table.to_json())
        assert plain.pop("terms") == compiled.pop("terms")
        assert plain == {name: pytest.approx(column, rel=1e-9) for name, column in compiled.items()}


def test_the_example_compiles_nothing(tmp_path, capsys):
    done = cold(tmp_path, "-m", "fastsubset", "--example")
    assert list(tmp_path.rglob("*.nbc")) == []
    assert "compiling" not in done.stderr
    assert (main(["--example"]), capsys.readouterr().out) == (0, done.stdout)


def test_a_first_large_search_shares_its_compile_with_a_child_that_ends(monkeypatch):
    children, start = [], loop.start_child
    monkeypatch.setattr(loop, "is_cached", lambda _: False)
    monkeypatch.setattr(loop, "count_cores", lambda: 2)
    monkeypatch.setattr(loop, "start_child", lambda *args: children.append(start(*args)) or children[-1])
    loop.share_compiling.__wrapped__()
    assert [child.returncode for child in children] == [0]


def test_the_kernels_are_stored_for_the_arguments_that_a_search_has(monkeypatch):
    compile_loop()
    monkeypatch.setattr(runtime, "is_cached", lambda _: False)
    loop.store_helpers()
    assert {len(one.signatures) for one in (loop.search_each, loop.climb_towards, loop.fit)} == {1}


def count(columns):
    return columns.p


def columns(terms=3, numbers=8):
    return Columns(terms, 8, np.zeros(numbers), *np.zeros((3, 1)), False, np.zeros(1))


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Makes the kernel as a new process would."""
    monkeypatch.setattr(cache, "cache_folders", lambda _: [tmp_path])
    monkeypatch.setattr(warmup, "PATIENCE", 8.0)
    monkeypatch.setattr(warmup, "_spent", 0.0)
    return lambda: Entry(count)


@pytest.mark.parametrize(("terms", "numbers", "compiled"), [(12, 8, False), (30, 8, True), (12, 10**6, True)])
def test_only_a_small_problem_runs_plain(terms, numbers, compiled, fresh):
    kernel = fresh()
    assert (kernel(columns(terms, numbers)), bool(kernel.signatures)) == (terms, compiled)


def test_a_kernel_in_the_cache_is_used(fresh):
    with warmup.compiling():
        fresh()(columns())
    kernel = fresh()
    assert (kernel(columns()), len(kernel.signatures)) == (3, 1)


def test_a_loop_of_small_calls_ends_up_compiled(fresh, monkeypatch):
    ticks, kernel, states = iter(range(0, 100, 3)), fresh(), []
    monkeypatch.setattr(warmup.time, "thread_time", lambda: next(ticks))
    for _ in range(5):
        kernel(columns())
        states.append(len(kernel.signatures))
    assert states == [0, 0, 0, 1, 1]


def test_no_time_limit_counts_plain_python(monkeypatch):
    monkeypatch.setattr(warmup, "_spent", 0.0)
    with clock.limit(100):
        before = clock.deadline()
        with warmup.running_plain():
            time.sleep(0.02)
        assert clock.deadline() >= before + 0.019


def test_the_command_announces_a_compile_once(fresh, capsys, monkeypatch):
    monkeypatch.setattr(logging.getLogger("fastsubset.compiling"), "disabled", False)
    command.announce()
    fresh()(columns())
    assert capsys.readouterr().err == ""
    fresh()(columns(30))
    warmup.note_compile(count)
    assert capsys.readouterr().err.count("compiling") == 1


def test_compiling_ahead_reaches_every_kernel_and_leaves_no_process(monkeypatch):
    children, start = [], compilation.start_child
    monkeypatch.setattr(compilation, "count_cores", lambda: 2)
    monkeypatch.setattr(compilation, "start_child", lambda *args: children.append(start(*args)) or children[-1])
    assert main(["--compile"]) == 0
    assert [child.returncode for child in children] == [0]
    root = Path(fs.__file__).parents[1]
    names = [".".join(path.relative_to(root).with_suffix("").parts) for path in root.glob("fastsubset/_kernels/*/*.py")]
    values = [value for name in names for value in vars(importlib.import_module(name)).values()]
    assert {len(value.signatures) for value in values if isinstance(value, Entry)} == {1}


def test_ctrl_c_ends_the_children(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    children, start = [], compilation.start_child
    monkeypatch.setattr(compilation, "count_cores", lambda: 2)
    monkeypatch.setattr(compilation, "start_child", lambda *args: children.append(start(*args)) or children[-1])
    monkeypatch.setattr(compilation, "compile_shares", interrupt)
    assert main(["--compile"]) == 130
    assert [child.returncode not in (None, 0) for child in children] == [True]
