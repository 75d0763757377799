"""Measure what pipelines depend on: checkpoints, many rows, and many small searches.

The exit code is 1 if two ways to the same answer disagree.
"""

import argparse
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from pathlib import Path

import numpy as np

import fastsubset as fs
from benchmarks import report
from benchmarks.cases import Case, Goal
from benchmarks.problems import Data, generate
from benchmarks.scaling import SPAWN, check_same, load, solve
from benchmarks.timing import timed
from fastsubset._search import compile_kernels


def _solve_when_ready(ready, data: Data, goal: Goal, path: Path) -> None:
    compile_kernels()
    ready.set()
    solve(data, goal, threads=1, checkpoint=path)


def kills(args: argparse.Namespace) -> None:
    case, moments = Case(args.problem, "size"), random.Random(0)
    data = load(case, args.data)
    goal = case.goal_for(data)
    with tempfile.TemporaryDirectory() as folder:
        seconds, expected = timed(lambda: solve(data, goal, threads=1, checkpoint=Path(folder, "whole.json")))
        path = Path(folder, "killed.json")
        for killed in count():  # noqa: B007
            ready = SPAWN.Event()
            process = SPAWN.Process(target=_solve_when_ready, args=(ready, data, goal, path))
            process.start()
            ready.wait(120)
            process.join(moments.uniform(0, seconds / 3 + (0 if killed < 3 else 1.5)))  # later runs outlive a save
            if process.exitcode is not None:
                break
            process.kill()
            process.join()
        again, found = timed(lambda: solve(data, goal, checkpoint=path))
        check_same(found, expected)
        print(f"{args.problem}, every size, on one thread with a checkpoint: {seconds:.2f} s")
        print(f"  The same answer after {killed} kills; from the finished file in {again * 1e3:.0f} ms")


def _chunk(rng: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray]:
    X = rng.standard_normal((rows, 50))
    return X, X[:, ::5].sum(axis=1) + rng.standard_normal(rows)


def _stream() -> tuple[float, float]:
    """Seconds, without making the rows, and the peak memory in MB of this process, which must be a fresh one."""
    import psutil

    rng, moments, seconds, peak = np.random.default_rng(0), fs.Moments(), 0.0, 0
    compile_kernels()
    for _ in range(100):
        chunk = _chunk(rng, 100_000)
        seconds += timed(lambda chunk=chunk: moments.update(*chunk))[0]
        peak = max(peak, psutil.Process().memory_info().rss)
    seconds += timed(lambda: fs.select(moments).table)[0]
    status = Path("/proc/self/status")  # Linux has the true peak
    lines = status.read_text().splitlines() if status.exists() else []
    return seconds, max([peak, *(1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM"))]) / 1e6


def rows(args: argparse.Namespace) -> None:
    with ProcessPoolExecutor(1, SPAWN) as pool:
        seconds, peak = pool.submit(_stream).result()
    print(f"10,000,000 rows by 50, in chunks: {seconds:.2f} s, peak {peak:.0f} MB (target 500 MB)")
    X, y = _chunk(np.random.default_rng(0), 1_000_000)
    full = np.column_stack([np.ones(len(y)), X])
    ours = min(timed(lambda: fs.select(X, y).best().coef)[0] for _ in range(3))
    theirs = min(timed(lambda: np.linalg.lstsq(full, y))[0] for _ in range(2))
    print(f"1,000,000 rows by 50: {ours:.3f} s; lstsq {theirs:.2f} s, {theirs / ours:.1f}x (target 3x)")


def loop(args: argparse.Namespace) -> None:
    import psutil

    process = psutil.Process()

    def searches(seeds: range) -> tuple[float, int]:
        for seed in seeds:
            data = generate("noise", 10, seed)
            fs.select(data.X, data.y).best()
        return process.memory_info().rss / 1e6, process.num_threads()

    before = searches(range(500))
    seconds, after = timed(lambda: searches(range(10_000)))
    print(
        f"10,000 small searches: {seconds:.1f} s; memory {before[0]:.1f} MB, then {after[0]:.1f} MB; "
        f"threads {before[1]}, then {after[1]}"
    )


PARTS = {part.__name__: part for part in (loop, rows, kills)}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.pipelines", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=list(PARTS), help="what to measure (default: all)")
    add("--problem", default="noise74", help="for the kills (default: %(default)s)")
    add("--data", type=Path, metavar="FOLDER", help="where to find NAME.csv for a real problem")
    args = parser.parse_args()
    print(report.hardware())
    compile_kernels()
    for name in args.only:
        PARTS[name](args)


if __name__ == "__main__":
    main()
