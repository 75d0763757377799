"""Options, errors, warnings and interruptions at the public boundary."""

import inspect
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from oracles.linear import base

import fastsubset as fs
from fastsubset._api import selection as _api
from fastsubset._core.findings import Found
from fastsubset._search import Controls, Interrupted, best_by_size

X, y, *_ = base(0, 40, 5)


@pytest.mark.parametrize("function", [fs.select, fs.subsets])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"maxsize": 3}, "Did you mean 'max_size'"),
        ({"critereon": "aic"}, "Did you mean 'criterion'"),
        ({"data": X}, "second argument"),
        ({"top": 0}, "top must"),
        ({"top": 10_001}, "from 1 to 10,000"),
        ({"top": 2.5}, "top must"),
        ({"top": True}, "top must"),
        ({"max_size": -1}, "max_size must"),
        ({"min_size": 3, "max_size": 2}, "min_size=3 is above max_size=2"),
        ({"min_size": 6}, "size"),
        ({"min_size": 5, "exclusive": [[0, 1]]}, "size|constraints"),
        ({"threads": 0}, "threads must"),
        ({"time_limit": -1}, "time_limit must"),
        ({"time_limit": float("nan")}, "time_limit must"),
        ({"intercept": "no"}, "True or False"),
        ({"progress": "yes"}, "True or False"),
        ({"method": "forwards"}, "Did you mean 'forward'"),
        ({"family": "gausian"}, "Did you mean 'gaussian'"),
        ({"executor": 4}, "executor must"),
        ({"checkpoint": 4}, "checkpoint must"),
        ({"checkpoint": "state", "method": "forward"}, "no use"),
    ],
)
def test_bad_options(function, options, message):
    with pytest.raises(fs.UsageError, match=message):
        function(X, y, **options)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (fs.select, {"criterion": "bicc"}, "Did you mean 'bic'"),
        (fs.select, {"criterion": []}, "empty"),
        (fs.select, {"criterion": 2}, "Penalty"),
        (fs.select, {"criterion": fs.EBIC}, r"Write EBIC\("),
        (fs.select, {"ridge": 1}, "Only subsets"),
        (fs.subsets, {"criterion": "aic"}, "subsets takes no criterion"),
        (fs.select, {"folds": 5}, "Only cross_validate"),
        (fs.select, {"repeats": 5}, "Only cross_validate"),
        (fs.select, {"resamples": 5}, "Only stability"),
        (fs.stability, {"replicates": 5}, "Only simulate"),
        (fs.cross_validate, {"subsample": 0.5}, "Only stability"),
        (fs.subsets, {"ridge": -1}, "ridge must"),
        (fs.subsets, {"ridge": 1, "method": "forward"}, "ridge does not work"),
    ],
)
def test_bad_options_of_one_function(function, options, message):
    with pytest.raises(fs.UsageError, match=message):
        function(X, y, **options)


def test_options_take_numpy_values_and_none():
    found = fs.subsets(X, y, top=np.int32(2), intercept=np.True_, include=None, method="Exhaustive", time_limit=np.inf)
    assert len(found) == 10


def test_help_lists_the_options():
    for function in (fs.select, fs.subsets):
        parameters = inspect.signature(function).parameters
        assert (parameters["top"].default, parameters["method"].default) == (1, "exhaustive")
        assert all(name in function.__doc__ for name in parameters if name not in ("X", "y"))


def test_every_public_name_resolves():
    assert all(getattr(fs, name).__name__ == name and name in dir(fs) for name in fs.__all__)
    assert not hasattr(fs, "prepare")


def test_controls_reach_the_search(monkeypatch):
    seen = []

    def search(problem, sizes, top, controls, ridge):
        seen.append(controls)
        return best_by_size(problem, sizes, top, Controls(), ridge)

    monkeypatch.setattr(_api, "best_by_size", search)
    with ThreadPoolExecutor(1) as pool:
        controls = {"threads": 2, "time_limit": 5, "progress": False, "executor": pool, "checkpoint": "state"}
        fs.subsets(X, y, **controls)
    assert seen == [Controls(**controls)]


@pytest.mark.parametrize("kept", [0, 3])
def test_an_interrupt_carries_the_partial_result(monkeypatch, kept):
    def search(problem, sizes, top, *_):
        models = best_by_size(problem, sizes, top, Controls()).models
        raise Interrupted(Found(type(models)(*(column[:kept] for column in models)), False, 1.5, 1))

    monkeypatch.setattr(_api, "best_by_size", search)
    with pytest.raises(KeyboardInterrupt) as caught:
        fs.subsets(X, y)
    partial = caught.value.result
    assert (len(partial.table), partial.proven, partial.gap) == (kept, False, 1.5)
    assert "Not proven optimal: the search was cut short. The gap is at most 1.5" in str(partial)
    assert '"proven": false' in partial.to_json()


def test_columns_that_could_fit_the_rows_need_an_explicit_choice():
    with pytest.raises(fs.UsageError, match="max_size, or name a criterion"):
        fs.select(X[:6], y[:6])
    assert fs.select(X[:6], y[:6], max_size=2).best().size <= 2
    assert fs.select(X[:6], y[:6], criterion="bic").best().size <= 4
    assert fs.select(X[:6], y[:6], intercept=False).proven
    assert fs.select(X[:7], y[:7]).proven


@pytest.mark.filterwarnings("ignore:Redundant terms")
def test_many_columns_of_low_rank_need_no_such_choice():
    assert fs.select(np.tile(X[:6, :2], 3), y[:6]).best().size <= 2


def test_a_criterion_that_is_never_finite():
    with pytest.raises(fs.UsageError, match="aicc|finite"):
        fs.select(X[:3, :1], y[:3], criterion="aicc")
    found = fs.select(X[:3, :1], y[:3], criterion=["aic", "aicc"])
    with pytest.raises(fs.UsageError, match="finite value of 'aicc'"):
        found.best("aicc")


@pytest.mark.parametrize("arguments", [(np.column_stack([X, X[:, 0]]), y), (X, X[:, 0])])
def test_warnings_point_at_the_caller(arguments):
    with pytest.warns(fs.FastSubsetWarning) as caught:
        fs.select(*arguments)
    assert [warning.filename for warning in caught] == [__file__]


def test_a_search_on_arrays_leaves_the_heavy_libraries_unloaded():
    script = (
        "import sys, numpy as np, fastsubset as fs\n"
        "X = np.random.default_rng(0).standard_normal((30, 4))\n"
        "found = fs.select(X[:, 1:], X[:, 0])\n"
        "found.best().predict(X[:, 1:]), str(found), str(found.best().summary()), found.to_json(), found.to_csv()\n"
        "print([name for name in ('pandas', 'formulaic', 'scipy.stats', 'tqdm') if name in sys.modules])"
    )
    run = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert run.stdout.strip() == "[]", run.stderr
