"""How many cores this process may keep busy."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])  # versions 2 and 1


def count_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores = min(cores, _quota(CGROUP) or cores)
    limit = os.environ.get("NUMBA_NUM_THREADS", "")  # joblib sets it to each worker's share of the cores
    return min(cores, max(int(limit), 1)) if limit.isdecimal() else cores


@cache
def _quota(folder: Path) -> int | None:
    """A container's, in cores, rounded up. Where there is none, the files are absent or say "max" or -1."""
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
            if quota > 0 and period > 0:
                return math.ceil(quota / period)
    return None
