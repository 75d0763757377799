"""Time searches with ten signs among 50 terms: python -m benchmarks.signs [--family binomial] [--seeds 3]."""

import argparse
import time
from itertools import product

import numpy as np

import fastsubset as fs
from benchmarks.problems import Data

TERMS, SIGNS = 50, 10
# The size of an opposed effect, as a multiple of the others'.
STRENGTHS = {"none": None, "weak": 0.15, "modest": 0.3, "strong": 1.5}


def generate(family: str, seed: int, columns: str, strength: float | None, rows: int) -> tuple[Data, dict[int, int]]:
    """Ten true effects, and ten signs: on seven of those and three null columns, unless three oppose true effects."""
    rng, lags = np.random.default_rng(seed), np.abs(np.subtract.outer(range(TERMS), range(TERMS)))
    correlation = 0.7**lags if columns == "chained" else np.where(lags, 0.5, 1.0)
    X, order = rng.standard_normal((rows, TERMS)) @ np.linalg.cholesky(correlation).T, rng.permutation(TERMS)
    beta = np.zeros(TERMS)
    beta[order[:SIGNS]] = rng.choice([-1, 1], SIGNS) * rng.uniform(0.4, 0.8, SIGNS)
    signs = {int(j): int(np.sign(beta[j])) for j in order[3:SIGNS]}
    if strength is None:
        signs |= {int(j): 1 for j in order[-3:]}
    else:
        beta[order[:3]] *= strength
        signs |= {int(j): -int(np.sign(beta[j])) for j in order[:3]}
    eta = X @ beta
    if family == "cox":
        times = rng.exponential(np.exp(-eta / 2))
        return Data(X, np.column_stack([np.minimum(times, 2.0), times < 2.0])), signs
    if family == "gaussian":
        return Data(X, eta + rng.standard_normal(rows)), signs
    return Data(
        X, (rng.logistic(size=rows) < eta) * 1.0 if family == "binomial" else rng.poisson(np.exp(eta / 3))
    ), signs


def seconds(goal: str, data: Data, **options: object) -> str:
    began = time.process_time()
    found = fs.subsets(data.X, data.y, **options) if goal == "subsets" else fs.select(data.X, data.y, goal, **options)
    return f"{time.process_time() - began:7.3f}{' ' if found.proven else '*'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--family", choices=["gaussian", "binomial", "poisson", "cox"], default="gaussian")
    parser.add_argument("--link", choices=["logit", "probit", "cloglog"])
    parser.add_argument("--goals", nargs="+", default=["bic", "aic", "subsets"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--limit", type=float, default=10.0, help="seconds for each search")
    args = parser.parse_args()
    options = {"family": args.family, "link": args.link, "threads": 1, "time_limit": args.limit}
    data, signs = generate(args.family, 0, "chained", 1.0, args.rows)
    for goal in args.goals:
        seconds(goal, data, signs=signs, max_size=3, **options)  # compiles
    print("CPU seconds on one thread, with the signs and then without; * is not proved")
    print(f"{'columns':8} {'opposed':7} seed", *(f"{goal:>16} " for goal in args.goals))
    for columns, name, seed in product(("chained", "common"), STRENGTHS, range(args.seeds)):
        data, signs = generate(args.family, seed, columns, STRENGTHS[name], args.rows)
        times = (seconds(goal, data, signs=given, **options) for goal in args.goals for given in (signs, None))
        print(f"{columns:8} {name:7} {seed:4}", *times, flush=True)


if __name__ == "__main__":
    main()
