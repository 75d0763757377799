"""Time all the p values and intervals of a winner, within the default budget and complete."""

import argparse
from dataclasses import replace

import fastsubset as fs
from benchmarks.problems import generate, split_name
from benchmarks.timing import timed

CASES = ("toep10:bic", "toep10:aic", "toep40:bic", "toep40:aic", "toep60:bic", "toep60:aic", "half100:bic")


def _row(case: str, time_limit: float) -> list[str]:
    name, _, criterion = case.partition(":")
    if (problem := split_name(name)) is None:
        raise SystemExit(f"{name!r} is not a family and a number of terms, such as toep40.")
    data = generate(*problem)
    searching, model = timed(lambda: fs.select(data.X, data.y, criterion or "bic", groups=data.groups).best())
    cells = [case, str(len(model.coef)), f"{searching:.3g}"]
    for limit in (None, time_limit):
        seconds, table = timed(lambda limit=limit: replace(model).inference(time_limit=limit))  # a copy has no cache
        cells += [f"{seconds:.3g}", str(table["method"].str.endswith("incomplete").sum())]
    return cells


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.inference", description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help="such as toep40:bic")
    parser.add_argument("--time-limit", type=float, default=60.0, help="seconds, for the last two columns")
    options = parser.parse_args(arguments)
    _row("toep14:aic", 1.0)  # loads the kernels and the libraries
    print("| Problem | Intervals | Search, s | By default, s | Incomplete | On request, s | Incomplete |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for case in options.cases:
        print(f"| {' | '.join(_row(case, options.time_limit))} |", flush=True)


if __name__ == "__main__":
    main()
