"""Cold starts and compiles, and the speed of code that is compiled for a named CPU.

`cold` times whole processes, each with an empty cache. `target` compiles for this machine and for the named CPU, and
times the same searches on each in turn.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[1]
_DRAW = """
import numpy as np, fastsubset as fs
def draw(n, p, correlation=0.5):
    rng = np.random.default_rng(p)
    X = rng.standard_normal((n, p)) @ np.linalg.cholesky(correlation ** abs(np.subtract.outer(range(p), range(p)))).T
    return X, X @ (rng.standard_normal(p) * (rng.random(p) < 0.5)) / p**0.5 + 2 * rng.standard_normal(n)
"""


def _script(n: int, p: int, call: str) -> list[str]:
    return ["-c", f"{_DRAW}X, y = draw({n}, {p}); print({call})"]


COLD = {
    "--example": ["-m", "fastsubset", "--example"],
    "12 terms": _script(200, 12, "fs.select(X, y)"),
    "12 terms, time limit": _script(200, 12, "fs.select(X, y, time_limit=1)"),
    "12 terms, press": _script(200, 12, "fs.select(X, y, 'press')"),
    "12 terms, binomial": _script(200, 12, "fs.select(X, y > 0, family='binomial')"),
    "40 terms": _script(200, 40, "fs.select(X, y)"),
    "--compile": ["-m", "fastsubset", "--compile"],
}
SEARCHES = {
    "every size, 60 terms": (500, 60, "fs.subsets(X, y, threads=1)"),
    "aic, 100 terms": (1000, 100, "fs.select(X, y, 'aic', threads=1)"),
    "wide, 200 terms": (50, 200, "fs.subsets(X, y, max_size=4, threads=1)"),
    "tic, 36 terms": (500, 36, "fs.select(X, y, 'tic', threads=1)"),
    "binomial, 36 terms": (1000, 36, "fs.select(X, y > 0, 'aic', family='binomial', threads=1)"),
    "average, 24 terms": (500, 24, "fs.average(X, y, threads=1)"),
}


def run(arguments: list[str], code: Path, cache: str, cpu: str = "") -> str:
    settings = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_CPU")}
    settings |= {"PYTHONPATH": str(code), "NUMBA_CACHE_DIR": cache, "XDG_CACHE_HOME": cache}
    settings |= {"NUMBA_CPU_NAME": cpu} if cpu else {}
    done = subprocess.run([sys.executable, *arguments], cwd=cache, env=settings, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def cold_start(arguments: list[str], code: Path) -> float:
    with tempfile.TemporaryDirectory() as cache:
        began = time.perf_counter()
        run(arguments, code, cache)
        return time.perf_counter() - began


def report_cold(cases: list[str], other: Path | None) -> None:
    codes = [_ROOT] if other is None else [_ROOT, other.resolve()]
    print(f"{'seconds':24}" + "".join(f"{name:>10}" for name in ("this", "other")[: len(codes)]))
    for name in cases:
        print(f"{name:24}" + "".join(f"{cold_start(COLD[name], code):10.2f}" for code in codes), flush=True)


def report_target(cpu: str, repeats: int) -> None:
    print(f"{'seconds':24}{'host':>10}{cpu:>12}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as cache:
        for name, (n, p, call) in SEARCHES.items():
            script = _script(n, p, f"min(__import__('timeit').repeat(lambda: {call}, number=1, repeat=3))")
            times = [[float(run(script, _ROOT, cache, target)) for target in ("", cpu)] for _ in range(repeats)]
            host, named = map(min, zip(*times, strict=True))
            print(f"{name:24}{host:10.4f}{named:12.4f}{named / host:8.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.starting", description=__doc__)
    modes = parser.add_subparsers(dest="mode", required=True)
    cold, target = modes.add_parser("cold"), modes.add_parser("target")
    cold.add_argument("--beside", type=Path, metavar="FOLDER", help="another checkout, such as a release's")
    cold.add_argument("--only", default="", metavar="TEXT", help="the cases whose names hold this")
    target.add_argument("--cpu", default="x86-64-v3")
    target.add_argument("--repeats", type=int, default=3, help="processes for each time, of which the best counts")
    arguments = parser.parse_args()
    if arguments.mode == "cold":
        report_cold([name for name in COLD if arguments.only in name], arguments.beside)
    else:
        report_target(arguments.cpu, arguments.repeats)


if __name__ == "__main__":
    main()
