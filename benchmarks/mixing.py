"""Set a sampled average's stated errors against the full sum, on problems where chains mix badly."""

import argparse
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import fastsubset as fs
from fastsubset._core.problem import Floats

_CRITERIA = ("bic", "gprior", "ebic", "aic")
_FAR = 5.0  # stated errors


def orthogonal(rng: np.random.Generator, n: int, p: int) -> Floats:
    """Centred columns of variance 1."""
    raw = rng.standard_normal((n, p))
    return np.asarray(np.linalg.qr(raw - raw.mean(axis=0))[0] * np.sqrt(n))


def modes(seed: int, widths: tuple[int, ...] = (8, 8), borderline: int = 10, n: int = 20_000) -> tuple[Floats, Floats]:
    """Each group of columns spans the signal, but only if it is whole. The rest are in half of the models."""
    rng, ends = np.random.default_rng(seed), np.cumsum(widths)
    Q = orthogonal(rng, n, ends[-1] + borderline)
    X, z, e = Q.copy(), Q[:, ends[0] - 1], Q[:, ends[1] - 1]
    for end, width in zip(ends, widths, strict=True):
        X[:, end - 1] = Q[:, end - width : end - 1].sum(axis=1) + 0.01 * z + 1e-6 * (end > ends[0]) * rng.normal(size=n)
    return X, z + e + np.sqrt(np.log(n) / n) * Q[:, ends[-1] :].sum(axis=1)


def clusters(seed: int, p: int = 20) -> tuple[Floats, Floats]:
    """Near copies, of which a model needs one from each cluster or the difference of two."""
    rng = np.random.default_rng(seed)
    n, count = int(rng.choice([60, 300, 3000])), int(rng.integers(3, 7))
    centres, spread = rng.standard_normal((n, count)), 10 ** rng.uniform(-3, -1)
    X = centres[:, np.arange(p) % count] + spread * rng.standard_normal((n, p))
    contrast = (X[:, 0] - X[:, count]) / spread * rng.uniform(2, 4) / np.sqrt(n)
    return X, centres @ rng.normal(size=count) + contrast + rng.standard_normal(n)


def suppressors(seed: int, p: int = 20) -> tuple[Floats, Floats]:
    """Pairs that explain nothing apart. Some stand in for each other, and some are barely worth their price."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([200, 2000, 20_000]))
    X, signals = rng.standard_normal((n, p)), rng.standard_normal((n, 3))
    for pair in range(7):
        X[:, 2 * pair + 1] = X[:, 2 * pair] + 0.02 * (signals[:, pair % 3] + rng.normal(0, n**-0.5, n))
    return X, signals @ [1.0, 0.5, np.sqrt(2 * np.log(n) / n)] + rng.standard_normal(n)


def spectra(seed: int, table: Floats, p: int = 20) -> tuple[Floats, Floats]:
    """Scattered or neighbouring wavelengths of a table whose first column is the response."""
    rng = np.random.default_rng(seed)
    columns = np.sort(rng.choice(100, p, replace=False)) if seed % 2 else rng.integers(100 - p) + np.arange(p)
    return table[:, 1 + columns], table[:, 0]


def _row(name: str, make: Callable[[int], tuple[Floats, Floats]], seeds: range) -> float:
    """Returns the largest miss of a run that converged, in stated errors."""
    misses, undecided, converged = [0.0], [], 0
    for seed in seeds:
        (X, y), criterion = make(seed), _CRITERIA[seed % len(_CRITERIA)]
        exact, mixed = (fs.average(X, y, criterion, method=method, seed=seed) for method in ("exhaustive", "sample"))
        if mixed.converged:
            miss = ((mixed.inclusion - exact.inclusion) / mixed.mc_error).abs()
            misses += list(miss)
            undecided += list(miss[exact.inclusion.between(0.02, 0.98)])
            converged += 1
    typical = np.sqrt(np.mean(np.square(undecided)))
    print(f"| {name} | {converged} of {len(seeds)} | {typical:.2f} | {max(misses):.1f} |", flush=True)
    return max(misses)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.mixing", description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="where to find meatspec.csv")
    parser.add_argument("--seeds", type=int, default=20, help="problems of each kind (default: 20)")
    parser.add_argument("--first", type=int, default=100, help="seed (default: 100)")
    args = parser.parse_args(argv)
    kinds: dict[str, Callable[[int], tuple[Floats, Floats]]] = {
        "two modes": modes,
        "four modes": partial(modes, widths=(5, 5, 5, 6), borderline=3, n=300),
        "clusters": clusters,
        "suppressors": suppressors,
    }
    if args.data and (args.data / "meatspec.csv").is_file():
        kinds["spectra"] = partial(
            spectra, table=np.loadtxt(args.data / "meatspec.csv", delimiter=",", skiprows=1), p=24
        )
    else:
        print("Skipped the spectra: pass --data with a folder that holds meatspec.csv.", file=sys.stderr)
    warnings.filterwarnings("ignore", "The chains")
    print("| Problems | Converged | Root mean square miss, in stated errors | Largest |\n| --- | ---: | ---: | ---: |")
    return int(max(_row(name, make, range(args.first, args.first + args.seeds)) for name, make in kinds.items()) > _FAR)


if __name__ == "__main__":
    sys.exit(main())
