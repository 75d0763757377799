"""Checkpoints of version 1, whose search had other rules for rank, for counting terms and for the largest size.

The fixtures were written by release 0.1.0 from the calls below, cut short or finished. Never make them again.
"""

import json
import logging
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastsubset as fs

pytestmark = pytest.mark.filterwarnings("ignore:Redundant terms")
FIXTURES = Path(__file__).parents[1] / "fixtures" / "checkpoints"


def cells(rows, columns):
    """From integers, which no library can change."""
    return np.array([pow(7, 1000 + i, 10007) / 10007 - 0.5 for i in range(rows * columns)]).reshape(rows, columns)


def margin(**controls):
    arm, (dose, noise) = np.arange(90) % 3, cells(90, 2).T
    frame = pd.DataFrame({"arm": np.array(list("abc"))[arm], "dose": (dose + 1) * (arm > 0)})
    return fs.select("y ~ arm*dose", frame.assign(y=frame["dose"] * np.array([0, 5, -5])[arm] + noise), **controls)


def forced(**controls):
    frame = pd.DataFrame(cells(300, 9), columns=list("yabcdefgh")).assign(site=(np.arange(300) // 3).astype(str))
    return fs.select(frame, "y", "ebic", include="site", **controls)


def wide(**controls):
    values = cells(12, 15)
    return fs.select(values[:, 1:], values[:, 0] + 3 * values[:, 1], "aic", **controls)


def saturated(**controls):
    table = pd.DataFrame({"A": list("aabb"), "B": list("xyxy"), "s": [30, 72, 67, 14]}).eval("f = 100 - s")
    return fs.select("cbind(s, f) ~ A*B", table, "aic", family="binomial", **controls)


def far(**controls):
    values = cells(50, 4)
    values[0, 1] = 1e6
    return fs.select(values[:, 1:], values[:, 0] + 2 * values[:, 1], "press", **controls)


def plain(**controls):
    values = cells(60, 31)
    return fs.select(values[:, 1:] + values[:, 1:2], values[:, :12].sum(axis=1), ["ebic", "ric"], top=50, **controls)


def resume(call, name, tmp_path, caplog):
    path = shutil.copy(FIXTURES / f"{name}.json", tmp_path)
    with caplog.at_level(logging.INFO, "fastsubset"):
        found = call(checkpoint=path)
    assert found.proven
    pd.testing.assert_frame_equal(found.table, call().table, rtol=1e-12)  # a checkpoint keeps forced columns in
    assert json.loads(Path(path).read_text())["version"] == 2
    return found


@pytest.mark.parametrize("call", [margin, forced, wide, saturated, far])
def test_a_search_that_the_rules_affect_starts_again(call, tmp_path, caplog):
    found = resume(call, f"v1_{call.__name__}", tmp_path, caplog)
    assert "starts again" in caplog.text
    stored = json.loads((FIXTURES / f"v1_{call.__name__}.json").read_text())["state"]["models"]
    assert "".join(map(str, found.which.iloc[0].astype(int))) != stored[0]  # the old winner was wrong


@pytest.mark.parametrize("version", [1, 2])
def test_any_other_goes_on(version, tmp_path, caplog):
    resume(plain, f"v{version}_plain", tmp_path, caplog)
    tasks = json.loads((FIXTURES / f"v{version}_plain.json").read_text())["state"]["tasks"]
    assert len(tasks) > 1
    assert f"{len(tasks)} open tasks" in caplog.text
    assert "starts again" not in caplog.text


def test_another_max_size_is_still_refused(tmp_path):
    with pytest.raises(fs.UsageError, match="differs in sizes"):
        wide(checkpoint=shutil.copy(FIXTURES / "v1_wide.json", tmp_path), max_size=3)
