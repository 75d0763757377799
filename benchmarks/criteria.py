"""Time the criteria that depend on a model's columns, and EIC: python -m benchmarks.criteria [--reach 60].

With `--frontier`, time only the hardest searches by TIC and PRESS, and `compare` on about 40 correlated columns.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import fastsubset as fs
from benchmarks.cases import Goal
from benchmarks.problems import Data, generate, read, split_name
from benchmarks.solvers import PEERS
from benchmarks.timing import NotInstalled, time_solver
from fastsubset._search.selection import compile_criteria

RESAMPLES = 200
CRITERIA = {
    "tic": lambda data: "tic",
    "icomp": lambda data: "icomp",
    "press": lambda data: "press",
    "fic": lambda data: fs.FIC(data.X[-1]),
    "fic truncated": lambda data: fs.FIC(data.X[-1], truncated=True),
    "fic coefficient": lambda data: fs.FIC(0),
    "fic 10 rows": lambda data: fs.FIC(data.X[-10:]),
    "eic": lambda data: fs.EIC(RESAMPLES),
}
# Problem, criterion, and the seconds within which it should be proved.
TARGETS = [
    *((problem, name, 5) for name in ("tic", "icomp", "press") for problem in ("half30", "toep30")),
    *(("toep28", name, 5) for name in CRITERIA if name.startswith("fic")),
    ("half30", "eic", 2),
]
REAL = ["hitters", "housing", "uscrime", "autompg", "ozone44", "datafls"]
# A table, a criterion, and the least value known. Each should be proved within a minute.
FRONTIER = [
    ("ozone44", "tic", 1829.5395),
    ("ozone44", "press", 4924.2102),
    ("boston55", "press", 5917.9253),
    ("diabetes64", "tic", 4754.3507),
]
COMPARED = [("toep", 40), *((family, seed) for family in ("toep", "lowrank", "skewed") for seed in (11, 12, 13))]
COMPARED_REAL = ["ibktemperature", "datafls", "logit_biodeg"]
_LEAPS_RESAMPLES = 5
_LARGEST = 400


def timed(data: Data, name: str, limit: float, threads: int | None) -> tuple[float, "fs.Result"]:
    start = time.perf_counter()
    found = fs.select(data.X, data.y, CRITERIA[name](data), groups=data.groups, threads=threads, time_limit=limit)
    return time.perf_counter() - start, found


def show(problem: str, name: str, seconds: float, found: "fs.Result", target: str = "") -> None:
    status = "proved" if found.proven else f"gap {found.gap:.3g}"
    print(f"{problem:10} {name:16} {seconds:8.3f} s  {status:10} size {found.best().size:<3} {target}", flush=True)


def leaps_loop(data: Data) -> float:
    """The seconds that regsubsets alone would take on every resample, from its mean time on a few."""
    rng, (n, p) = np.random.default_rng(0), data.X.shape
    resamples = (Data(data.X[rows], data.y[rows]) for rows in rng.integers(n, size=(_LEAPS_RESAMPLES, n)))
    timings = [time_solver(PEERS["leaps"], resample, Goal(1, p), cap=20) for resample in resamples]
    if any(timing.failure for timing in timings):
        raise RuntimeError(f"leaps failed: {timings}")
    return RESAMPLES * float(np.mean([timing.seconds for timing in timings]))


def reach(family: str, name: str, limit: float, threads: int | None) -> str:
    """The last p before the first that is not proved in time, in steps of about a tenth."""
    p, last = 20, f"not even {family}20"
    while p <= _LARGEST:
        seconds, found = timed(generate(family, p), name, limit, threads)
        if not found.proven:
            break
        p, last = p + 2 * max(round(p / 20), 1), f"{family}{p} in {seconds:.1f} s"
    return last


def time_compare(label: str, data: Data, threads: int | None) -> None:
    start = time.perf_counter()
    found = fs.compare(data.X, data.y, groups=data.groups, threads=threads, time_limit=60)
    status = "proved" if found.proven else f"gap {found.gap:.3g}"
    print(f"{label:18} compare {time.perf_counter() - start:8.3f} s  {status:10} target 5 s", flush=True)


def frontier(folder: Path | None, threads: int | None) -> None:
    for family, seed in COMPARED:
        time_compare(f"{family}40, seed {seed}", generate(family, 40, seed), threads)
    if folder is None:
        return
    for problem in COMPARED_REAL:
        time_compare(problem, read(folder / f"{problem}.csv"), threads)
    for problem, name, known in FRONTIER:
        seconds, found = timed(read(folder / f"{problem}.csv"), name, 60, threads)
        show(problem, name, seconds, found, f"value {found.table[name].iloc[0]:.4f}, known {known:.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="also time the real sets in this folder")
    parser.add_argument("--reach", type=float, metavar="SECONDS", help="also find the largest p proved in this time")
    parser.add_argument("--families", nargs="+", default=["half", "toep"], help="on which to find the reach")
    parser.add_argument("--frontier", action="store_true", help="time only the hardest searches, and compare")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    compile_criteria()
    if args.frontier:
        frontier(args.data, args.threads)
        return

    for problem, name, target in TARGETS:
        data = generate(*split_name(problem))
        seconds, found = timed(data, name, 4 * target, args.threads)
        show(problem, name, seconds, found, f"target {target} s")
        if name == "eic":
            try:
                loop = leaps_loop(data)
                print(f"  a loop over leaps: {loop:.1f} s, which is {loop / seconds:.0f}x as long (target 100x)")
            except NotInstalled:
                print("  leaps is not installed")
    for problem in REAL if args.data else ():
        for name in ("tic", "icomp", "press", "fic", "eic"):
            show(problem, name, *timed(read(args.data / f"{problem}.csv"), name, 10, args.threads))
    for name in ("tic", "icomp", "press", "fic", "eic") if args.reach else ():
        reached = (reach(family, name, args.reach, args.threads) for family in args.families)
        print(f"{name:6} reaches {' and '.join(reached)}", flush=True)


if __name__ == "__main__":
    main()
