"""Measure `absorb` on a panel beside the same factors in `include`, through each interface.

Every figure comes from a fresh process. The exit code is 1 if two of them disagree on the winner's BIC.
"""

import argparse
import contextlib
import io
import json
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

import fastsubset as fs
from benchmarks import report
from benchmarks.scaling import SPAWN
from fastsubset._cli import main as command_line

FACTORS = ["person", "year"]
YEARS, CANDIDATES = 20, 30
INTERFACES = ("array", "frame", "formula", "parquet", "csv")
FILES = INTERFACES[3:]  # these go through the command line


def panel(persons: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    person, year = np.repeat(np.arange(persons), YEARS), rng.integers(YEARS, size=persons * YEARS)
    ability = rng.standard_normal(persons)[person]
    columns = {f"x{j}": rng.standard_normal(len(person)) + ability for j in range(CANDIDATES)}
    y = sum(columns[f"x{j}"] / (j + 1) for j in range(0, CANDIDATES, 4)) + ability + np.sin(year)
    labels = {"person": pd.Categorical(person), "year": pd.Categorical(year)}
    return pd.DataFrame(columns | labels | {"y": y + rng.standard_normal(len(y))}, copy=False)


def _search(interface: str, option: str, data: pd.DataFrame | np.ndarray | Path) -> float:
    if interface in FILES:
        names = ",".join(FACTORS)
        forced = ["--factor", names] * (option == "include")
        with contextlib.redirect_stdout(io.StringIO()) as out:
            command_line([str(data), "-r", "y", f"--{option}", names, *forced, "--json"])
        return min(model["bic"] for model in json.loads(out.getvalue())["models"])
    if interface == "array":
        return fs.select(data[:, :-1], data[:, -1], absorb=[CANDIDATES, CANDIDATES + 1]).best().score("bic")
    arguments = ("y ~ .", data) if interface == "formula" else (data, "y")
    return fs.select(*arguments, **{option: FACTORS}).best().score("bic")


def _data(interface: str, persons: int, folder: str) -> pd.DataFrame | np.ndarray | Path:
    if interface in FILES:
        return Path(folder, f"{persons}.{interface}")
    return panel(persons).to_numpy(float) if interface == "array" else panel(persons)


def _measure(interface: str, option: str, persons: int, folder: str) -> tuple[float, float, float, float]:
    """Seconds, seconds of CPU, the process's peak memory in MB, and the winner's BIC."""
    _search(interface, option, _data(interface, 20, folder))
    data = _data(interface, persons, folder)
    began, used = time.perf_counter(), time.process_time()
    bic = _search(interface, option, data)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - began, time.process_time() - used, peak, bic


def _write(interface: str, persons: int, folder: str) -> None:
    for count in (20, persons):
        table, path = pa.Table.from_pandas(panel(count)), _data(interface, count, folder)
        parquet.write_table(table, path) if interface == "parquet" else csv.write_csv(table, path)


def _apart(function, *arguments):
    with ProcessPoolExecutor(1, SPAWN) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.absorb", description=__doc__)
    parser.add_argument("--persons", nargs="+", type=int, default=[2000, 50_000], help="each has 20 rows")
    parser.add_argument("--only", nargs="+", choices=INTERFACES, default=INTERFACES, help="the interfaces")
    args = parser.parse_args()
    print(report.hardware())
    for persons in args.persons:
        print(f"{persons * YEARS:,} rows, {persons:,} persons, {YEARS} years and {CANDIDATES} candidates")
        scores = []
        with tempfile.TemporaryDirectory() as folder:
            for interface in args.only:
                if interface in FILES:
                    _apart(_write, interface, persons, folder)
                for option in ("absorb", "include")[: 1 if interface == "array" else 2]:  # an array has no factors
                    seconds, cpu, peak, bic = _apart(_measure, interface, option, persons, folder)
                    print(f"  {interface:<8} {option:<8} {seconds:6.2f} s, {cpu:6.2f} s of CPU, peak {peak:5.0f} MB")
                    scores.append(bic)
        if not np.allclose(scores, scores[0], rtol=1e-10):
            sys.exit(f"The winners' BIC differ: {scores}")


if __name__ == "__main__":
    main()
