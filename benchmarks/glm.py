"""Time searches on deviance, beside BranchGLM where it is installed: python -m benchmarks.glm [CASE ...].

A case is a problem and a goal, such as logit60x1000:aic, poisson40x2000:size or, with --data, logit_breast:bic.
"""

import argparse
import re
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtr

import fastsubset as fs
from benchmarks.problems import Data, read
from benchmarks.solvers.branchglm import time_branchglm
from benchmarks.timing import NotInstalled
from fastsubset._search.engines.glm import compile_glm

SETS = {
    "standard": "logit60x1000:aic poisson70x2000:aic logit80x10000:aic logit100x3000:bic poisson120x5000:bic "
    "logit150x10000:bic logit60x100000:aic logit35x1000:tic",
    "few-rows": "logit80x1000:aic logit100x1000:bic logit150x2000:bic",
    "families": " ".join(
        f"{kind}{case}"
        for kind in ("logit", "poisson", "probit", "cloglog", "gamma")
        for case in ("30x2000:aic", "40x2000:aic", "60x2000:bic")
    ),
    "rows": "logit60x10000:aic logit60x100000:aic logit60x1000000:aic logit30x1000000:size poisson30x1000000:size",
    "tables": "logit_breast:aic logit_breast:bic logit_spectf:aic logit_spectf:bic logit_biodeg:aic logit_biodeg:bic "
    "logit_seismic:aic logit_seismic:bic logit_statG:aic",
}
# Each kind's family and link.
KINDS = {kind: ("binomial", kind) for kind in ("logit", "probit", "cloglog")} | {
    kind: (kind, "log") for kind in ("poisson", "gamma")
}
_REPEATS = 3
_PEER_CELLS = 10**6  # larger tables take longer to hand over than BranchGLM is given
_AGREEMENT = 1e-6
_WEIGHED_CELLS = 10**7  # from here on, the memory of a synthetic problem is measured too
_LOADING_ROWS = 5000  # of a search that loads the kernels
_POLL = 0.002  # seconds between looks at the memory


def generate(kind: str, p: int, n: int, seed: int | None = None) -> Data:
    """Correlation 0.5^|i-j| and ten evenly spaced effects, which are weaker from 5,000 rows. The default seed is p."""
    rng = np.random.default_rng(p if seed is None else seed)
    X = rng.standard_normal((n, p)) @ np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(range(p), range(p)))).T
    eta = X[:, np.linspace(0, p - 1, 10).astype(int)].sum(axis=1) * (0.5 if n < 5000 else 0.2)
    if kind == "logit":
        return Data(X, (rng.logistic(eta) > 0) * 1.0)
    if kind == "poisson":
        return Data(X, rng.poisson(np.exp(0.5 + eta / 2)) * 1.0)
    if kind == "gamma":
        return Data(X, rng.gamma(2, np.exp(eta / 2) / 2))
    return Data(X, (rng.random(n) < (ndtr(eta / 1.7) if kind == "probit" else -np.expm1(-np.exp(eta / 2)))) * 1.0)


def _search(data: Data, goal: str, options: dict[str, Any]) -> "fs.Result":
    return fs.subsets(data.X, data.y, **options) if goal == "size" else fs.select(data.X, data.y, goal, **options)


def timed(data: Data, goal: str, **options: Any) -> tuple[float, "fs.Result"]:
    """The least time of a few runs, or of one if it is long. A run without a proof is reported instead."""
    times: list[float] = []
    while len(times) < _REPEATS and sum(times) < 1:
        start = time.perf_counter()
        found = _search(data, goal, options)
        times.append(time.perf_counter() - start)
        if not found.proven:
            return times[-1], found
    return min(times), found


def memory_ratio(kind: str, p: int, n: int, seed: int | None, goal: str, options: dict[str, Any]) -> float:
    """How far one search raises the resident memory of this process, which must be a fresh one, over the size of X."""
    import psutil

    timed(generate(kind, p, _LOADING_ROWS), "bic", **options)
    data, process = generate(kind, p, n, seed), psutil.Process()
    before = peak = process.memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(_search, data, goal, options)
        while not wait([future], _POLL).done:
            peak = max(peak, process.memory_info().rss)
    future.result()
    return (peak - before) / data.X.nbytes


def beside_peer(data: Data, kind: str, goal: str, seconds: float, found: "fs.Result", cap: float) -> tuple[str, bool]:
    """What to say of BranchGLM, and whether the two agree. Both winners are scored by the same fit."""
    family, link = KINDS[kind]
    try:
        peer = time_branchglm(data, family, link, goal, cap)
    except NotInstalled:
        return "BranchGLM is not installed", True
    if peer.failure:
        return f"BranchGLM failed: {peer.failure}", True
    if peer.subsets is None:
        return f"BranchGLM over {cap:g} s, over {cap / seconds:,.0f}x", True
    held = peer.subsets[0]
    theirs = fs.select(data.X, data.y, goal, family=family, link=link, include=held, max_size=len(held))
    excess = theirs.best().score(goal) - found.best().score(goal)
    agree = abs(excess) < _AGREEMENT or not found.proven
    verdict = "same answer" if abs(excess) < _AGREEMENT else f"ITS ANSWER DIFFERS BY {excess:+.4g}"
    return f"BranchGLM {peer.seconds:.3g} s, {peer.seconds / seconds:,.0f}x, {verdict}", agree


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"or a set: {', '.join(SETS)}")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="where the tables are; their response comes first")
    parser.add_argument("--limit", type=float, default=60, metavar="SECONDS", help="for each of our searches")
    parser.add_argument("--peer", type=float, default=20, metavar="SECONDS", help="for each of BranchGLM's; 0 skips it")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    warnings.simplefilter("ignore", fs.FastSubsetWarning)
    compile_glm()

    agreed = True
    names = args.cases or ["standard", "few-rows", *["tables"] * bool(args.data)]
    for case in (case for name in names for case in SETS.get(name, name).split()):
        name, _, goal = case.partition(":")
        if shape := re.fullmatch(rf"({'|'.join(KINDS)})(\d+)x(\d+)", name):
            kind, data = shape[1], generate(shape[1], int(shape[2]), int(shape[3]), args.seed)
        elif args.data:
            kind, data = "logit", read(args.data / f"{name}.csv")
        else:
            parser.error(f"{name} is no synthetic problem. For a table, give its folder with --data.")
        options = dict(zip(("family", "link"), KINDS[kind], strict=True), threads=args.threads, time_limit=args.limit)
        seconds, found = timed(data, goal := goal or "aic", **options, progress=False)
        note, value = "", "" if goal == "size" else f"{found.best().score(goal):.4f}"
        if args.peer and goal in ("aic", "bic") and data.X.size <= _PEER_CELLS:
            note, agree = beside_peer(data, kind, goal, seconds, found, args.peer)
            agreed &= agree
        if shape and data.X.size >= _WEIGHED_CELLS:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                ratio = pool.submit(memory_ratio, kind, *data.X.shape[::-1], args.seed, goal, options).result()
            note = f"memory {ratio:.2f}x the data"
        status = "proved" if found.proven else f"gap {found.gap:.3g}"
        print(f"{name:18} {goal:4} {value:>12} {seconds:9.4f} s  {status:9} {note}", flush=True)
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
