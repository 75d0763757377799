"""Time cross_validate and stability beside plain loops over select and subsets, and check that they agree."""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import fastsubset as fs
from benchmarks.timing import timed

FOLDS, RESAMPLES = 10, 200
CASES = (  # rows, columns, family, whether through a formula
    (100, 10, "gaussian", False),
    (100, 10, "gaussian", True),
    (20_000, 20, "gaussian", False),
    (300, 70, "gaussian", False),
    (500, 15, "binomial", False),
)


class Case:
    def __init__(self, rows: int, columns: int, family: str, formula: bool) -> None:
        rng = np.random.default_rng(0)
        self.X = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
        eta = self.X @ (rng.choice([-1, 1], columns) / np.arange(1, columns + 1))
        self.y = rng.normal(eta) if family == "gaussian" else rng.binomial(1, 1 / (1 + np.exp(-eta)))
        self.frame = pd.DataFrame(self.X).add_prefix("x").assign(y=self.y) if formula else None
        self.labels, self.options = np.arange(rows) % FOLDS, {"family": family, "progress": False}
        self.name = f"{rows} x {columns}, {family}{', formula' * formula}"

    def data(self, rows: Any = slice(None)) -> tuple[Any, Any]:
        return (self.X[rows], self.y[rows]) if self.frame is None else ("y ~ .", self.frame.iloc[rows])

    def cross_validate(self, **options: Any) -> np.ndarray:
        return fs.cross_validate(*self.data(), folds=self.labels, **self.options, **options).errors.to_numpy()

    def stability(self, **options: Any) -> np.ndarray:
        return fs.stability(*self.data(), resamples=RESAMPLES, **self.options, **options).which.to_numpy()

    def cross_validate_loop(self) -> np.ndarray:
        fs.subsets(*self.data(), **self.options)
        errors = []
        for held in self.labels == np.arange(FOLDS)[:, None]:
            found, y = fs.subsets(*self.data(~held), **self.options), self.y[held]
            new = self.data(held)[self.frame is not None]
            means = np.array([found.model(row).predict(new) for row in range(len(found))])
            gaussian = self.options["family"] == "gaussian"
            errors.append(((y - means) ** 2 if gaussian else -2 * np.log(np.where(y, means, 1 - means))).mean(axis=1))
        return np.array(errors)

    def stability_loop(self) -> np.ndarray:
        fs.select(*self.data(), **self.options)
        n, chosen = len(self.y), []
        for rng in map(np.random.default_rng, np.random.SeedSequence(0).spawn(RESAMPLES)):
            rows = np.repeat(np.arange(n), rng.multinomial(n, np.full(n, 1 / n)))
            chosen.append(fs.select(*self.data(rows), **self.options).which.to_numpy()[0])
        return np.array(chosen)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.resampling", description=__doc__)
    parser.add_argument("--processes", type=int, default=os.cpu_count(), help="of the executor in the last column")
    processes, agree = parser.parse_args().processes, True
    print("| Seconds | Plain loop | One thread | All threads | Processes |\n|---|---:|---:|---:|---:|")
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        for case in (Case(*settings) for settings in CASES):
            case.cross_validate(executor=pool)  # loads the kernels, here and there
            for name in ("cross_validate", "stability"):
                ours = [partial(getattr(case, name), **options) for options in ({"threads": 1}, {}, {"executor": pool})]
                seconds, answers = zip(*map(timed, [getattr(case, f"{name}_loop"), *ours]), strict=True)
                agree &= all(np.allclose(answer, answers[0], rtol=1e-5) for answer in answers)
                print(f"| {name}, {case.name} | {' | '.join(f'{value:.3g}' for value in seconds)} |", flush=True)
    if not agree:
        sys.exit("The answers differ from those of the plain loops.")


if __name__ == "__main__":
    main()
