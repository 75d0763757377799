"""Time one solver on one problem, in a process of its own so that it can be stopped.

The process gets a folder with `data` (y, then each column of X, as doubles), `groups` (JSON) and `request` (n, p, the
smallest and largest size, the criterion, the threads, and the seconds for which to repeat the call). It exits with 3 if
its package is missing. Otherwise it warms up, prints "ready", times its calls, and writes `answer`: its version, its
best time, and one line of column numbers per subset.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.cases import Goal
from benchmarks.problems import Data
from benchmarks.solvers import Solver

_HERE = Path(__file__).resolve().parent
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
_MISSING = 3
_ENOUGH = 0.1  # seconds for which a quick call is repeated


class NotInstalled(Exception):
    """The solver's package, or R, is not there."""


@dataclass(frozen=True)
class Timing:
    """A solver's best time and its answer; without an answer, the cap that it ran into or why it failed."""

    seconds: float
    subsets: list[list[int]] | None = None
    version: str = ""
    failure: str = ""


def time_solver(
    solver: Solver, data: Data, goal: Goal, cap: float, threads: int = 1, python: str = sys.executable
) -> Timing:
    """Run a solver, and stop it when its timed calls have taken `cap` seconds."""
    if solver.language == "R":
        command = ["Rscript", str(_HERE / "solvers" / "solve.R")]
    else:
        command = [python, "-m", "benchmarks.solvers.python"]
    if shutil.which(command[0]) is None:
        raise NotInstalled(solver.name)
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile("w+") as log:
        folder = Path(name)
        np.vstack([data.y, data.X.T]).tofile(folder / "data")
        (folder / "groups").write_text(json.dumps(data.groups))
        request = [*data.X.shape, goal.smallest, goal.largest, goal.criterion or "none", threads, _ENOUGH]
        (folder / "request").write_text(" ".join(map(str, request)) + "\n")
        with subprocess.Popen(
            [*command, solver.name, name],
            cwd=_HERE.parent,
            env=os.environ | _ONE_THREAD,
            stdout=subprocess.PIPE,
            stderr=log,
        ) as process:
            try:
                for line in process.stdout:
                    if line.strip() == b"ready":
                        break
                process.communicate(timeout=cap + _ENOUGH)
            except subprocess.TimeoutExpired:
                return Timing(cap)
            finally:
                process.kill()
        if process.returncode == _MISSING:
            raise NotInstalled(solver.name)
        if process.returncode:
            log.seek(0)
            return Timing(0, failure=" ".join(log.read().splitlines()[-3:]) or f"exit code {process.returncode}")
        version, seconds, *subsets = (folder / "answer").read_text().splitlines()
    return Timing(float(seconds), [[int(column) for column in subset.split()] for subset in subsets], version)


def timed(call: Callable[[], object]) -> tuple[float, object]:
    """The seconds that a call takes in this process, and its value."""
    start = time.perf_counter()
    value = call()
    return time.perf_counter() - start, value
