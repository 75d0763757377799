"""Time certified averages, and set their stated errors against full sums."""

import argparse
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import fastsubset as fs
from fastsubset._core.problem import Floats
from fastsubset._search.averaging import compile_sampler, compile_sums

_TABLES = ("datafls", "ibktemperature")
_CHECKED = 30  # of a table's columns, whose full sum is quick


def synthetic(seed: int, p: int, strong: int, n: int = 1000) -> tuple[Floats, Floats]:
    """Columns with correlation 0.5^|i-j|, of which some have effects of about ten standard errors."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) @ np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(range(p), range(p)))).T
    return X, X[:, rng.choice(p, strong, replace=False)].sum(axis=1) * 13 / np.sqrt(n) + rng.standard_normal(n)


def timed(name: str, X: Floats, y: Floats, **options: Any) -> fs.Average:
    wall, cpu = time.perf_counter(), time.process_time()
    mixed = fs.average(X, y, progress=False, **options)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    bounds = f"error bound {mixed.error_bound:<8.2g} skipped weight {mixed.skipped_weight:<8.2g}"
    print(f"{name:<32} {mixed.method:<10} {wall:7.2f} s {cpu:7.2f} CPU s  {bounds} {mixed.count:,} models", flush=True)
    return mixed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help=f"a folder with {' and '.join(_TABLES)} as CSV, the response first")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--tolerance", type=float, default=0.001)
    parser.add_argument("--cap", type=float, help="a time limit for each of the tables, in seconds")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore", fs.FastSubsetWarning)
    compile_sums()
    compile_sampler()
    certified = {"method": "certified", "tolerance": args.tolerance, "threads": args.threads}
    timed("30 terms, 15 strong", *synthetic(args.seed, 30, 15), threads=args.threads)
    for p, strong in ((40, 10), (45, 15), (60, 30)):
        timed(f"{p} terms, {strong} strong", *synthetic(args.seed, p, strong), **certified)
    held = True
    for name in _TABLES if args.data else ():
        table = np.loadtxt(args.data / f"{name}.csv", delimiter=",", skiprows=1)
        X, y, part = table[:, 1:], table[:, 0], f"{name}, {_CHECKED} terms"
        whole = timed(part, X[:, :_CHECKED], y, method="exhaustive", threads=args.threads)
        mixed = timed(part, X[:, :_CHECKED], y, **certified)
        error = (mixed.inclusion - whole.inclusion).abs().max()
        print(f"{'':<32} true error {error:.2g}")
        held &= bool(error <= mixed.error_bound)
        timed(f"{name}, {X.shape[1]} terms", X, y, time_limit=args.cap, **certified)
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
