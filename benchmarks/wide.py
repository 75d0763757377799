"""Thousands of columns: the time to a proof by EBIC, and to the first additive bound beside NumPy's Gram inverse."""

import argparse

import numpy as np
from scipy.signal import lfilter

import fastsubset as fs
from benchmarks import report
from benchmarks.timing import timed
from fastsubset._criteria import NAMED, Setting
from fastsubset._input import prepare
from fastsubset._search import compile_kernels, size_range
from fastsubset._search.engines.linear import LinearEngine
from fastsubset._search.goals.by_fit import BestByRules


def sparse(columns: int, rows: int, seed: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Correlation 0.5^|i-j|, twenty equal effects, and as much noise as signal. The default seed is `columns`."""
    rng = np.random.default_rng(columns if seed is None else seed)
    X = rng.standard_normal((rows, columns))
    X[:, 1:] *= 0.75**0.5
    X = lfilter([1.0], [1.0, -0.5], X, axis=1)
    signal = X[:, np.linspace(0, columns - 1, 20).astype(int)].sum(axis=1)
    return X, signal + signal.std() * rng.standard_normal(rows)


def first_bound(X: np.ndarray, y: np.ndarray) -> None:
    """Read the data, find the first models, open the root, and prove its additive bound."""
    problem = prepare(X, y).problem
    sizes = size_range(problem, None, None)
    engine, goal = (
        LinearEngine(problem, sizes),
        BestByRules(problem, sizes, 1, [NAMED["ebic"].bind(Setting(problem, sizes))]),
    )
    for _ in engine.warm_start(goal):
        pass
    worker = engine.worker(goal)
    worker.load(engine.root())
    while worker.busy and not any(task.slope for task in worker.open_tasks()):
        worker.advance(goal.thresholds, 1e-9)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.wide", description=__doc__)
    shapes = ["500x2000", "1000x10000", "1000x4000", "2000x20000"]
    parser.add_argument("shapes", nargs="*", default=shapes, metavar="COLUMNSxROWS")
    parser.add_argument("--cap", type=float, default=60, help="seconds for a proof; with 0, only the first bound")
    parser.add_argument("--seed", type=int)
    args = parser.parse_args()
    compile_kernels()
    print(f"{report.hardware()}\n{'Shape':>12} {'NumPy':>8} {'Bound':>8} {'Ratio':>6} {'Search':>8}  Answer")
    for shape in args.shapes:
        X, y = sparse(*map(int, shape.split("x")), args.seed)
        plain, bound = timed(lambda: np.linalg.inv(X.T @ X).shape)[0], timed(lambda: first_bound(X, y))[0]  # noqa: B023
        print(f"{shape:>12} {plain:8.2f} {bound:8.2f} {bound / plain:6.2f}", end=" ", flush=True)
        if args.cap:
            seconds, found = timed(lambda: fs.select(X, y, "ebic", time_limit=args.cap))  # noqa: B023
            state = "proved" if found.proven else f"gap {found.gap:.3g}"
            print(f"{seconds:8.2f}  {found.table['ebic'].iloc[0]:.4f}, {state}", end="")
        print()


if __name__ == "__main__":
    main()
