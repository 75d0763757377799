"""Time BranchGLM on one thread, in a process of its own so that it can be stopped."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.problems import Data
from benchmarks.timing import NotInstalled, Timing

_SCRIPT = Path(__file__).with_suffix(".R")
_MISSING = 3


def time_branchglm(data: Data, family: str, link: str, criterion: str, cap: float) -> Timing:
    if shutil.which("Rscript") is None:
        raise NotInstalled("BranchGLM")
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        np.savetxt(path := Path(folder, "table.csv"), np.column_stack([data.y, data.X]), delimiter=",")
        command = ["Rscript", str(_SCRIPT), str(path), family, link, criterion.upper()]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=one_thread) as process:
            try:
                assert process.stdout is not None
                process.stdout.readline()
                process.wait(cap)
            except subprocess.TimeoutExpired:
                return Timing(cap)
            finally:
                process.kill()
            answer = process.stdout.read().split()
        if process.returncode == _MISSING:
            raise NotInstalled("BranchGLM")
        if process.returncode:
            log.seek(0)
            return Timing(0.0, failure=" ".join(log.read().split())[:200])
    return Timing(float(answer[0]), [[int(column) for column in answer[1:]]])
