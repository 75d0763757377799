"""Optima that other solvers found, on problems far beyond brute force."""

import json
import math

import pandas as pd
import pytest

import fastsubset as fs
from benchmarks.cases import SETS, Case
from benchmarks.problems import generate, split_name
from benchmarks.solvers.python import columns_of, search

pytestmark = pytest.mark.filterwarnings("ignore:Redundant terms")

LINEAR = "housing servo autompg solarflareC solarflareM solarflareX breastcancer forestfires automobile crime"
CHECKS = SETS["standard"] | {name: check for name, check in SETS["hard"].items() if name != "diabetes64:size"}


@pytest.mark.parametrize("name", CHECKS)
def test_check_values(name, request):
    case = Case.parse(name)
    data = case.load(folder=None if split_name(case.problem) else request.getfixturevalue("shared") / "data")
    goal = case.goal_for(data)
    found = search(data, goal)
    assert found.proven
    assert sum(goal.scores(data, columns_of(data, found)).values()) == pytest.approx(CHECKS[name], abs=1e-5)


@pytest.mark.parametrize("name", LINEAR.split())
def test_best_known_aic(name, shared):
    known = {entry["data"]: entry for entry in json.loads((shared / "reference/best_known.json").read_text())}[name]
    frame = pd.read_csv(shared / f"data/{name}.csv")
    model = fs.select(frame.drop(columns="y"), frame["y"], "aic").best()
    assert model.proven
    assert model.score("aic") - 2 == pytest.approx(known["aic"], abs=1e-6)


@pytest.mark.parametrize(("p", "size", "rss"), [(100, 5, 255.04907), (200, 4, 227.11662), (1000, 3, 374.33508)])
def test_wide_problems(p, size, rss):
    data = generate("wide", p)
    assert math.isclose(fs.subsets(data.X, data.y, max_size=size).best(size=size).rss, rss, abs_tol=1e-5)
