"""Time many searches in one call beside a loop over select, and one small search beside leaps.

The exit code is 1 if two ways to the same answer disagree.
"""

import argparse
import contextlib
import csv
import io
import json
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import fastsubset as fs
from benchmarks import report
from benchmarks.cases import Goal
from benchmarks.problems import Data
from benchmarks.solvers import PEERS
from benchmarks.timing import NotInstalled, time_solver
from fastsubset import _cli
from fastsubset._search.batch.many import compile_loop

LOOPED = 200  # searches of a loop that are timed; the figure is scaled to all of them


def measure(call: Callable[[], object], enough: float = 0.3) -> tuple[float, float, object]:
    """The least seconds by the wall and of the processors, over at least three calls, and the call's value."""
    walls, cpus = [], []
    while len(walls) < 3 or sum(walls) < enough:
        wall, cpu, value = time.perf_counter(), time.process_time(), call()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return min(walls), min(cpus), value


def draw(rows: int, columns: int, responses: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Correlated columns, of which about a quarter matter to each response."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns)) + 0.7 * rng.standard_normal((rows, 1))
    slopes = 0.5 * rng.standard_normal((columns, responses)) * (rng.random((columns, responses)) < 0.25)
    return pd.DataFrame(X).add_prefix("x"), pd.DataFrame(
        X @ slopes + rng.standard_normal((rows, responses))
    ).add_prefix("y")


def command(*arguments: object) -> list[dict[str, str]]:
    """The rows that the command prints. It runs in this process, so its start is not counted."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if _cli.main([*map(str, arguments), "--criterion", "bic", "--csv"]):
            sys.exit(1)
    return list(csv.DictReader(io.StringIO(printed.getvalue())))


def numbered(terms: object) -> list[int]:
    return [int(str(term).removeprefix("x")) for term in (json.loads(terms) if isinstance(terms, str) else terms)]


def compare(name: str, count: int, together: Callable[[], list], one: Callable[[int], object]) -> None:
    """Both give terms: of all the searches, or of one by its number."""
    wall, cpu, found = measure(together)
    looped = min(count, LOOPED if name != "command" else LOOPED // 20)
    loop, _, expected = measure(lambda: [one(search) for search in range(looped)])
    loop *= count / looped
    print(f"  {name:9} {wall:7.3f} s ({cpu:.3f} s of CPU)   loop {loop:8.2f} s   {loop / wall:6.1f}x", flush=True)
    if len(found) != count or [*map(numbered, found[:looped])] != [*map(numbered, expected)]:
        sys.exit("The answers differ.")


def terms(each: fs.Each) -> list:
    return each.table["terms"].tolist()


def responses(args: argparse.Namespace, folder: Path) -> None:
    (X, Y), count = draw(200, 15, args.responses), args.responses
    frame, x, y, gapped = X.join(Y), X.to_numpy(), Y.to_numpy(), Y.to_numpy().copy()
    gapped[np.random.default_rng(1).random(y.shape) < 0.02] = np.nan
    right, left = " + ".join(X), " + ".join(Y)
    frame.to_csv(folder / "wide.csv", index=False, float_format="%.17g")
    for label in Y.columns[: LOOPED // 20]:
        X.join(Y[label]).to_csv(folder / f"{label}.csv", index=False, float_format="%.17g")
    narrow = [X.join(Y[label]) for label in Y.columns[:LOOPED]]

    print(f"{count:,} responses on 200 rows by 15 columns")
    compare("arrays", count, lambda: terms(fs.select_each(x, y)), lambda j: fs.select(x, y[:, j]).best().terms)
    compare("gaps", count, lambda: terms(fs.select_each(x, gapped)), lambda j: fs.select(x, gapped[:, j]).best().terms)
    compare("frames", count, lambda: terms(fs.select_each(X, Y)), lambda j: fs.select(X, Y[f"y{j}"]).best().terms)
    compare(
        "formulas",
        count,
        lambda: terms(fs.select_each(f"{left} ~ {right}", frame)),
        lambda j: fs.select(f"y{j} ~ {right}", narrow[j]).best().terms,
    )
    compare(
        "command",
        count,
        lambda: [row["terms"] for row in command(folder / "wide.csv", "--response", ",".join(Y))],
        lambda j: command(folder / f"y{j}.csv", "--response", f"y{j}")[0]["terms"],
    )
    tracemalloc.start()
    fs.select_each(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    print(f"  The call's peak is {peak / 1e6:.0f} MB; the responses take {y.nbytes / 1e6:.0f} MB.")
    tracemalloc.stop()


def groups(args: argparse.Namespace, folder: Path) -> None:
    (X, Y), count = draw(100 * args.groups, 10, 1), args.groups
    by, x, y, frame = np.arange(len(X)) // 100, X.to_numpy(), Y.to_numpy()[:, 0], X.join(Y)
    keyed, rows = frame.assign(store=by), [slice(100 * j, 100 * j + 100) for j in range(count)]
    keyed.to_csv(folder / "long.csv", index=False, float_format="%.17g")
    for j, part in enumerate(rows[: LOOPED // 20]):
        frame[part].to_csv(folder / f"{j}.csv", index=False, float_format="%.17g")

    print(f"{count:,} groups of 100 rows by 10 columns")
    compare(
        "arrays",
        count,
        lambda: terms(fs.select_each(x, y, by=by)),
        lambda j: fs.select(x[rows[j]], y[rows[j]]).best().terms,
    )
    compare(
        "frames",
        count,
        lambda: terms(fs.select_each(keyed, "y0", by="store")),
        lambda j: fs.select(frame[rows[j]], "y0").best().terms,
    )
    compare(
        "formulas",
        count,
        lambda: terms(fs.select_each("y0 ~ .", keyed, by="store")),
        lambda j: fs.select("y0 ~ .", frame[rows[j]]).best().terms,
    )
    compare(
        "command",
        count,
        lambda: [row["terms"] for row in command(folder / "long.csv", "--response", "y0", "--by", "store")],
        lambda j: command(folder / f"{j}.csv", "--response", "y0")[0]["terms"],
    )


def small(args: argparse.Namespace, folder: Path) -> None:
    print("One search of 100 rows, in ms. leaps finds every size, as subsets does")
    print("  columns  select   frame formula command subsets   leaps  leaps/select  leaps/subsets")
    for columns in args.columns:
        _small(*draw(100, columns, 1), folder / "small.csv")


def _small(X: pd.DataFrame, Y: pd.DataFrame, path: Path) -> None:
    x, y, frame, columns = np.ascontiguousarray(X), Y.to_numpy()[:, 0].copy(), X.join(Y), X.shape[1]
    frame.to_csv(path, index=False, float_format="%.17g")
    calls = (
        lambda: fs.select(x, y),
        lambda: fs.select(frame, "y0"),
        lambda: fs.select("y0 ~ .", frame),
        lambda: command(path, "--response", "y0"),
        lambda: fs.subsets(x, y),
    )
    times = [measure(call, 0.1)[0] for call in calls]
    line = f"  {columns:7}" + "".join(f"{1e3 * seconds:8.3f}" for seconds in times)
    with contextlib.suppress(NotInstalled):
        leaps = time_solver(PEERS["leaps"], Data(x, y), Goal(1, columns), 60)
        if leaps.subsets is not None:
            line += f"{1e3 * leaps.seconds:8.3f}{leaps.seconds / times[0]:13.1f}x{leaps.seconds / times[-1]:14.1f}x"
            if leaps.subsets != [*map(list, fs.subsets(x, y).table["terms"][1:])]:
                sys.exit("The answers differ.")
    print(line, flush=True)


def resampling(args: argparse.Namespace, folder: Path) -> None:
    X, Y = (frame.to_numpy() for frame in draw(200, 25, 1))
    calls = {
        "stability": lambda threads: fs.stability(X, Y[:, 0], resamples=5000, threads=threads),
        "eic": lambda threads: fs.select(X, Y[:, 0], fs.EIC(resamples=5000), threads=threads),
    }
    print("5,000 resamples of 200 rows by 25 columns")
    for name, call in calls.items():
        alone, shared = (measure(lambda: call(threads))[0] for threads in (1, None))  # noqa: B023
        print(f"  {name:9} {shared:7.3f} s; on one thread {alone:.3f} s, {alone / shared:.1f}x", flush=True)


PARTS = {part.__name__: part for part in (responses, groups, small, resampling)}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.each", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=list(PARTS), help="what to measure (default: all)")
    add("--responses", type=int, default=20_000, help="how many (default: %(default)s)")
    add("--groups", type=int, default=2000, help="how many (default: %(default)s)")
    add("--columns", type=int, nargs="+", default=[5, 6, 8, 10, 12, 15, 20, 25, 30, 35], help="of the small searches")
    args = parser.parse_args(argv)
    print(report.hardware())
    compile_loop()
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore", category=fs.FastSubsetWarning),
    ):
        for name in args.only:
            PARTS[name](args, Path(folder))


if __name__ == "__main__":
    main()
