"""Time binomial and Poisson searches: python -m benchmarks.glm [--data FOLDER] [--hard 600]."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np

import fastsubset as fs
from benchmarks.problems import Data, read
from fastsubset._search.engines.glm import compile_glm

# Data set, criterion, the best value known, and the seconds within which it should be proved.
TARGETS = [
    ("logit_breast", "aic", 147.037, 0.1),
    ("logit_spectf", "aic", 168.334, 1),
    ("logit_biodeg", "aic", 653.287, 2),
    ("logit_seismic", "aic", 1097.109, 2),
    ("logit_breast", "bic", 192.363, 10),
    ("logit_spectf", "bic", 196.818, 10),
    ("logit_biodeg", "bic", 744.221, 10),
]
HARD = "logit_statG", "aic", 957.973
_LOOP_TERMS = 15
_LOOP_SAMPLE = 300  # subsets on which the loop is timed
_REPEATS = 3


def generate(family: str, p: int, n: int = 500) -> Data:
    """Correlated columns, a third of them with a modest effect."""
    rng = np.random.default_rng(p)
    X = rng.standard_normal((n, p)) @ np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(range(p), range(p)))).T
    eta = X[:, ::3].sum(axis=1) / np.sqrt(p / 3)
    return Data(X, (rng.logistic(size=n) < eta) * 1.0 if family == "binomial" else rng.poisson(np.exp(eta / 2)) * 1.0)


def timed(data: Data, criterion: str, family: str, limit: float, threads: int | None) -> tuple[float, "fs.Result"]:
    """The least time of a few runs, or of one if it is long."""
    times: list[float] = []
    while len(times) < _REPEATS and sum(times) < 1:
        start = time.perf_counter()
        found = fs.select(data.X, data.y, criterion, family=family, threads=threads, time_limit=limit)
        times.append(time.perf_counter() - start)
    return min(times), found


def show(name: str, seconds: float, found: "fs.Result", note: str = "") -> None:
    criterion, status = found.criteria[0], "proved" if found.proven else f"gap {found.gap:.3g}"
    print(f"{name:14} {criterion} {found.best().score(criterion):9.3f} {seconds:9.4f} s  {status:9} {note}", flush=True)


def statsmodels_loop(data: Data, family: str) -> float:
    """The seconds that fitting every subset would take, from a random sample, by the faster of two classes."""
    import statsmodels.api as sm

    X, p = sm.add_constant(data.X), data.X.shape[1]
    subsets = np.insert(np.random.default_rng(0).random((_LOOP_SAMPLE, p)) < 0.5, 0, True, axis=1)
    distribution, discrete = getattr(sm.families, family.title())(), sm.Logit if family == "binomial" else sm.Poisson
    times = []
    for fit in (lambda Z: sm.GLM(data.y, Z, distribution).fit(), lambda Z: discrete(data.y, Z).fit(disp=False)):
        start = time.perf_counter()
        min(fit(X[:, held]).aic for held in subsets)
        times.append(time.perf_counter() - start)
    return min(times) / _LOOP_SAMPLE * 2**p


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="also time the real sets in this folder")
    parser.add_argument("--hard", type=float, default=10, metavar="SECONDS", help=f"the time limit for {HARD[0]}")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    warnings.simplefilter("ignore", fs.FastSubsetWarning)
    compile_glm()

    for family in ("binomial", "poisson"):
        data = generate(family, _LOOP_TERMS)
        seconds, found = timed(data, "aic", family, 10, args.threads)
        try:
            loop = statsmodels_loop(data, family)
            note = f"statsmodels: {loop:.1f} s, which is {loop / seconds:.0f}x as long (target 1000x)"
        except ImportError:
            note = "statsmodels is not installed"
        show(f"{family}{_LOOP_TERMS}", seconds, found, note)
        for p in (30, 45):
            show(f"{family}{p}", *timed(generate(family, p), "aic", family, 10, args.threads))
    for name, criterion, known, target in [*TARGETS, (*HARD, 600)] if args.data else ():
        limit = args.hard if name == HARD[0] else 4 * target
        seconds, found = timed(read(args.data / f"{name}.csv"), criterion, "binomial", limit, args.threads)
        show(name, seconds, found, f"target {known} in {target} s")


if __name__ == "__main__":
    main()
