"""The Python solvers, and the process that times one: python -m benchmarks.solvers.python NAME FOLDER.

Each goes from data in memory to a list of subsets, and imports its package itself, since few are installed.
"""

import importlib.metadata
import json
import os
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.cases import Goal
from benchmarks.problems import Data, generate
from benchmarks.solvers import EARLIER

Subsets = list[list[int]]


def search(data: Data, goal: Goal, **options: object):
    """The call to fastsubset that meets a goal."""
    import fastsubset as fs

    if data.groups:
        options["groups"] = data.groups
    if goal.criterion:
        return fs.select(data.X, data.y, criterion=goal.criterion, **options)
    return fs.subsets(data.X, data.y, min_size=goal.smallest, max_size=goal.largest, **options)


def columns_of(data: Data, found) -> Subsets:
    """The columns of each model that fastsubset found."""
    listed = found.table["terms"].tolist()
    if not data.groups:
        return list(map(list, listed))
    return [[int(j) for term in terms for j in data.groups.get(term, [term])] for terms in listed]


def fastsubset(data: Data, goal: Goal, threads: int) -> Subsets:
    return columns_of(data, search(data, goal, threads=threads, progress=False))


def okridge(data: Data, goal: Goal, threads: int) -> Subsets:
    from okridge.tree import BNBTree

    # It has no intercept, and stops by default at a gap of 1%, which need not give the optimum.
    X = data.X - data.X.mean(axis=0)
    tree = BNBTree(X / np.linalg.norm(X, axis=0), data.y - data.y.mean(), lambda2=1e-8, max_memory_GB=None)
    return [np.flatnonzero(tree.solve(k=goal.largest, gap_tol=1e-6, time_limit=np.inf)[1]).tolist()]


def mlxtend(data: Data, goal: Goal, threads: int) -> Subsets:
    from mlxtend.feature_selection import ExhaustiveFeatureSelector
    from sklearn.linear_model import LinearRegression

    selector = ExhaustiveFeatureSelector(
        LinearRegression(), goal.smallest, goal.largest, print_progress=False, scoring="r2", cv=0
    )
    fits = sorted(selector.fit(data.X, data.y).subsets_.values(), key=lambda fit: fit["avg_score"])
    return list({len(fit["feature_idx"]): [int(j) for j in fit["feature_idx"]] for fit in fits}.values())


def abess(data: Data, goal: Goal, threads: int) -> Subsets:
    from abess import LinearRegression

    if goal.criterion:
        models = [LinearRegression(support_size=range(goal.largest + 1), ic_type=goal.criterion)]
    else:  # a fit gives only the model that it prefers, so each size takes its own
        models = [LinearRegression(support_size=[size]) for size in goal.sizes]
    return [np.flatnonzero(model.fit(data.X, data.y).coef_).tolist() for model in models]


SOLVERS = {solve.__name__: solve for solve in (fastsubset, okridge, mlxtend, abess)}


def main(name: str, folder: Path) -> None:
    """Follow the exchange that benchmarks.timing describes."""
    if earlier := name == "earlier":
        name = "fastsubset"
        sys.path.insert(0, os.environ.get(EARLIER) or sys.exit(3))
    try:
        package = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        sys.exit(3)
    n, p, smallest, largest, criterion, threads, enough = (folder / "request").read_text().split()
    table = np.fromfile(folder / "data").reshape(int(p) + 1, int(n)).T
    data = Data(table[:, 1:].copy(), table[:, 0].copy(), json.loads((folder / "groups").read_text()))
    goal = Goal(int(smallest), int(largest), None if criterion == "none" else criterion)
    solve = SOLVERS[name]
    if name == "fastsubset":
        importlib.import_module("fastsubset._search").compile_kernels()
    solve(generate("toep", 6), Goal(2, 2, goal.criterion), int(threads))  # imports and other first-call costs
    print("\nready", flush=True)
    times: list[float] = []
    while sum(times) < float(enough):
        start = time.perf_counter()
        subsets = solve(data, goal, int(threads))
        times.append(time.perf_counter() - start)
    version = "(checkout)" if earlier else getattr(package, "__version__", None) or _installed_version(name)
    lines = [version, repr(min(times)), *(" ".join(map(str, subset)) for subset in subsets)]
    (folder / "answer").write_text("\n".join(lines) + "\n")


def _installed_version(name: str) -> str:
    return next((package.version for package in importlib.metadata.distributions(name=name)), "(checkout)")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
