"""Time fs.average: the full sum, beside BMS; its memory; datafls; and logistic models, beside BAS."""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import fastsubset as fs
from benchmarks import glm, report
from benchmarks.problems import Data, generate, read

_SOLVERS = Path(__file__).parent / "solvers"
_MISSING = 3
_AGREEMENT = {"BMS": 1e-8, "BAS": 1e-4}  # BAS ends its fits sooner


def _timed(data: Data, **options: Any) -> tuple[Any, float]:
    began = time.perf_counter()
    return fs.average(data.X, data.y, progress=False, **options), time.perf_counter() - began


def _row(case: str, seconds: float, note: str) -> None:
    print(f"| {case:<38} | {seconds:>8.3g} | {note} |", flush=True)


def _sum(case: str, data: Data, **options: Any) -> float:
    mixed, seconds = _timed(data, method="exhaustive", **options)
    _row(case, seconds, f"{mixed.count:,} models, {mixed.count / seconds / 1e6:.3g} million a second")
    return mixed.count / seconds


def _peer(name: str, data: Data, ours: float, **options: Any) -> bool:
    """Time an R package's enumeration under the same prior. Returns whether its inclusions agree with ours."""
    if shutil.which("Rscript") is None:
        print(f"R is not installed, so {name} is skipped.", file=sys.stderr)
        return True
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        np.savetxt(path, np.column_stack([data.y, data.X]), delimiter=",")
        script = _SOLVERS / f"{name.lower()}.R"
        run = subprocess.run(["Rscript", str(script), str(path)], capture_output=True, text=True, check=False)
    if run.returncode == _MISSING:
        print(f"{name} is not installed, so it is skipped.", file=sys.stderr)
        return True
    run.check_returncode()
    version, seconds, *inclusion = run.stdout.split()
    mixed, own = _timed(data, threads=1, **options)
    difference, rate = np.abs(np.array(inclusion, dtype=float) - mixed.inclusion).max(), mixed.count / float(seconds)
    note = f"{rate:,.0f} a second: {ours / rate:,.0f}x slower than our first sum, {float(seconds) / own:,.0f}x here"
    _row(f"{name} {version}, {data.X.shape[1]} terms", float(seconds), f"{note}; inclusions differ by {difference:.1g}")
    return bool(difference < _AGREEMENT[name])


def _datafls(data: Data, threads: int | None, seeds: int) -> None:
    mixed, seconds = _timed(data, within="occam", threads=threads)
    _row("datafls, Occam's window", seconds, f"{mixed.count:,} models, exact: {mixed.exact}")
    for name, criterion in [("bic", "bic"), ("gprior, g = 1681", fs.GPrior(41**2))]:
        _sampled(f"datafls, sampled, {name}", data, seeds, criterion=criterion, threads=threads)


def _sampled(case: str, data: Data, seeds: int, **options: Any) -> None:
    runs, times = zip(*(_timed(data, seed=seed, **options) for seed in range(seeds)), strict=True)
    inclusion = np.array([run.inclusion for run in runs])
    stray, error = np.abs(inclusion - inclusion.mean(axis=0)).max(), max(run.mc_error.max() for run in runs)
    _row(case, max(times), f"stated error {error:.4f}; {seeds} seeds stray by {stray:.4f}")


def _logistic(threads: int | None, seeds: int) -> bool:
    """Returns whether BAS agrees."""
    options: dict[str, Any] = {"family": "binomial", "threads": threads}
    for method in ("exhaustive", "sample"):
        _timed(glm.generate("logit", 16, 100), method=method, tolerance=0.1, **options)
    rate = _sum("logit18x500, bic", data := glm.generate("logit", 18, 500), **options)
    _sum("logit18x500, aic", data, criterion="aic", **options)
    noise = Data(data.X, np.random.default_rng(0).permutation(data.y))  # where no model is negligible
    _sum("logit18x500, y shuffled, aic", noise, criterion="aic", **options)
    _sum("logit22x500, bic", glm.generate("logit", 22, 500), **options)
    for name in ("bic", "aic"):
        data = glm.generate("logit", 40, 1000)
        _sampled(f"logit40x1000, sampled, {name}", data, seeds, criterion=name, tolerance=0.005, **options)
    mixed, seconds = _timed(glm.generate("logit", 100, 3000), within="occam", **options)
    _row("logit100x3000, Occam's window", seconds, f"{mixed.count:,} models, exact: {mixed.exact}")
    for name in ("bic", "aic"):
        began = time.perf_counter()
        fs.cross_validate(data.X, data.y, name, progress=False, **options)
        _row(f"logit40x1000, ten folds, {name}", time.perf_counter() - began, "each from the answer on all the rows")
    return _peer("BAS", glm.generate("logit", 14, 500), rate, family="binomial")


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.averaging", description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="where to find datafls.csv")
    parser.add_argument("--terms", type=int, default=30, help="of the largest sum (default: 30)")
    parser.add_argument("--bms-terms", type=int, default=18, help="of BMS's sum (default: 18)")
    parser.add_argument("--threads", type=int, help="default: one for each core")
    parser.add_argument("--seeds", type=int, default=3, help="sampled runs to compare (default: 3)")
    parser.add_argument("--logistic", action="store_true", help="time only the logistic models")
    args = parser.parse_args(argv)
    # In a process of its own, so that the compiler's memory is not counted.
    subprocess.run([sys.executable, "-m", "fastsubset", "--compile"], check=True, capture_output=True)
    for options in ({}, {"method": "sample", "tolerance": 0.1}):
        _timed(generate("toep", 12), **options)

    print(f"{report.hardware()}\n\n| {'Case':<38} | {'Seconds':>8} | Result |\n| --- | ---: | --- |")
    if args.logistic:
        return int(not _logistic(args.threads, args.seeds))
    p = args.terms
    rate = _sum(f"toep{p - 3}, gprior, one thread", generate("toep", p - 3), criterion="gprior", threads=1)
    _sum(f"noise{p - 3}, aic, one thread", generate("noise", p - 3), criterion="aic", threads=1)
    _sum(f"factor{p - 6}, one thread", (data := generate("factor", p - 6)), groups=data.groups, threads=1)
    _sum("noise100, up to size 4, one thread", generate("noise", 100), max_size=4, threads=1)
    _sum(f"toep{p}", generate("toep", p), threads=args.threads)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    agrees = _peer("BMS", generate("toep", args.bms_terms), rate, criterion="gprior")
    if args.data and (args.data / "datafls.csv").is_file():
        _datafls(read(args.data / "datafls.csv"), args.threads, args.seeds)
    else:
        print("Skipped datafls: pass --data with a folder that holds datafls.csv.", file=sys.stderr)
    agrees &= _logistic(args.threads, args.seeds)
    print(f"\nPeak memory of the whole process over the least-squares sums: {peak:.0f} MB")
    return int(not agrees)


if __name__ == "__main__":
    sys.exit(main())
