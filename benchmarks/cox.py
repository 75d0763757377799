"""Time Cox searches, small and large, and an Occam window beside BMA's bic.surv: python -m benchmarks.cox."""

import argparse
import shutil
import subprocess
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np

import fastsubset as fs
from benchmarks.glm import timed
from benchmarks.problems import Data

# Rows, terms, criterion, and the seconds within which it should be proved.
SEARCHES = [(100, 10, "aic", None), (2000, 40, "aic", 2), (2000, 60, "bic", 5), (100_000, 40, "aic", None)]
_BIC_SURV = """
rows <- read.csv(commandArgs(TRUE), header = FALSE)
suppressMessages(library(BMA))
seconds <- system.time(fit <- bic.surv(rows[-(1:2)], rows[[1]], rows[[2]]))[["elapsed"]]
cat(seconds, length(fit$postprob))
"""


def generate(n: int, p: int, correlation: float, tied: bool = False) -> Data:
    """Ten true effects among correlated columns. About a third of the rows are censored."""
    rng = np.random.default_rng(p)
    root = np.linalg.cholesky(correlation ** np.abs(np.subtract.outer(range(p), range(p))))
    X, beta = rng.standard_normal((n, p)) @ root.T, np.zeros(p)
    beta[rng.choice(p, 10, replace=False)] = rng.uniform(0.1, 0.4, 10) * rng.choice([-1, 1], 10)
    event, censoring = rng.exponential(np.exp(-X @ beta)), rng.exponential(2.5, n)
    time = np.minimum(event, censoring)
    return Data(X, np.column_stack([np.ceil(12 * time) if tied else time, event < censoring]))


def bic_surv(data: Data) -> str:
    if shutil.which("Rscript") is None:
        return "R is not installed"
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(file := Path(folder, "rows.csv"), np.column_stack([data.y, data.X]), delimiter=",")
        run = subprocess.run(["Rscript", "-e", _BIC_SURV, file], capture_output=True, text=True, check=False)
    if run.returncode:
        return f"bic.surv did not run: {' '.join(run.stderr.split())[:100]}"
    return "bic.surv: {} s for {} models".format(*run.stdout.split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--correlation", type=float, default=0.5, help="of neighbouring columns")
    args = parser.parse_args()
    data = generate(500, 24, args.correlation)
    window = partial(fs.average, data.X, data.y, family="cox", within="occam", threads=args.threads)
    count = window().count  # this also compiles
    seconds = min(timeit.repeat(window, number=1, repeat=3))
    print(f"Occam window of 500x24: {seconds:.4f} s for {count} models (target 0.2 s); {bic_surv(data)}", flush=True)
    options = {"family": "cox", "threads": args.threads, "time_limit": 30}
    for n, p, criterion, target in SEARCHES:
        for tied in (False, True):
            seconds, found = timed(generate(n, p, args.correlation, tied), criterion, **options)
            name, status = f"{n}x{p}{' tied' * tied}", "proved" if found.proven else f"gap {found.gap:.3g}"
            print(
                f"{name:15} {criterion} {seconds:9.4f} s  {status:9}", f"target {target} s" * bool(target), flush=True
            )


if __name__ == "__main__":
    main()
