"""How well the clock holds, for every function and family on large shapes.

For each case this prints the time of the pass that reads the data, by how much `time_limit` was overrun beyond that,
and the longest delay of a Ctrl-C, over several moments. Both should stay under a second.
"""

import argparse
import logging
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import fastsubset as fs
from fastsubset._api.steps import preparing
from fastsubset._search.compilation import compile_all

# Rows, numeric columns, and the levels of one more column that is a factor
SHAPES = {
    "factor": (10_000, 10, 3_000),
    "square": (6_000, 4_000, 0),
    "wide": (200, 10_000, 0),
    "middling": (3_000, 1_000, 0),
    "tall": (1_000_000, 40, 0),
}
FAMILIES = ("gaussian", "binomial", "poisson")
CALLS: dict[str, Callable[..., Any]] = {
    "select": partial(fs.select, criterion="aic"),
    "pairs": partial(fs.select, criterion="aic", max_size=2),
    "subsets": fs.subsets,
    "ridge": partial(fs.subsets, ridge=0.1),
    "compare": partial(fs.compare, criterion=["aic", "bic", "hqic"]),
    **{name: partial(fs.select, criterion="aic", method=name) for name in ("forward", "backward", "stepwise")},
    **{name: partial(fs.select, criterion=name, max_size=8) for name in ("tic", "press", "icomp", "eic")},
    "fic": partial(fs.select, criterion=fs.FIC(0), max_size=8),
    "average": partial(fs.average, criterion="aic"),
    "cross_validate": partial(fs.cross_validate, criterion="aic"),
    "stability": partial(fs.stability, criterion="aic"),
    "simulate": lambda X, y, **options: fs.simulate(X, truth={0: 0.3}, criterion="aic", **options),
}


def draw(shape: str, family: str) -> tuple[pd.DataFrame, np.ndarray]:
    (rows, columns, levels), rng = SHAPES[shape], np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1)))
    eta = X.iloc[:, :10].to_numpy() @ np.linspace(0.1, 0.0, 10)
    if levels:
        X["level"] = pd.Categorical(rng.permutation(rows) % levels)
    if family == "gaussian":
        return X, eta + rng.normal(size=rows)
    return X, rng.poisson(np.exp(eta)) if family == "poisson" else rng.binomial(1, 1 / (1 + np.exp(-eta)))


def overrun(call: Callable[..., Any], limit: float) -> tuple[float, float, str]:
    """The seconds for reading, those beyond them and the limit, and how the call ended."""
    prepare, passes = preparing.prepare, []

    def timed(*arguments: Any, **options: Any) -> Any:
        began = time.monotonic()
        try:
            return prepare(*arguments, **options)
        finally:
            passes.append(time.monotonic() - began)

    began = time.monotonic()
    with patch.object(preparing, "prepare", timed):
        try:
            ending = "proven" if getattr(call(time_limit=limit), "proven", False) else "answered"
        except fs.FastSubsetError as error:
            ending = f"refused: {str(error)[:70]}"
    reading = sum(passes[:1])
    return reading, time.monotonic() - began - reading - limit, ending


def delay(call: Callable[..., Any], moment: float) -> float:
    """From a Ctrl-C at that moment until the call ends; 0 if it has ended by then."""
    timer, began = threading.Timer(moment, os.kill, (os.getpid(), signal.SIGINT)), time.monotonic()
    try:
        timer.start()
        try:
            call(time_limit=moment + 60)
        finally:
            timer.cancel()
            timer.join()
    except (KeyboardInterrupt, fs.FastSubsetError):
        pass
    return max(time.monotonic() - began - moment, 0.0)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.overruns", description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--calls", nargs="+", choices=CALLS, default=CALLS)
    parser.add_argument("--limit", type=float, default=1.0, help="the time_limit, in seconds")
    parser.add_argument(
        "--presses", type=int, default=3, help="moments of Ctrl-C, spread over the reading and the limit"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fs.FastSubsetWarning)
    logging.getLogger("fastsubset").setLevel(logging.ERROR)
    compile_all()
    print(f"{'shape':9}{'family':9}{'call':15}{'reading':>8}{'overrun':>8}{'Ctrl-C':>8}")
    for shape in arguments.shapes:
        for family in arguments.families:
            X, y = draw(shape, family)
            for name in arguments.calls:
                call = partial(CALLS[name], X, y, family=family, progress=False)
                reading, late, ending = overrun(call, arguments.limit)
                moments = np.linspace(0, reading + arguments.limit, arguments.presses + 1)[1:]
                slowest = max((delay(call, moment) for moment in moments), default=np.nan)
                print(f"{shape:9}{family:9}{name:15}{reading:8.2f}{late:8.2f}{slowest:8.2f}  {ending}", flush=True)


if __name__ == "__main__":
    main()
