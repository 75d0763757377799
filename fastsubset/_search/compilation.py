"""The compilation of all the kernels."""

import subprocess
from collections.abc import Callable
from contextlib import ExitStack

from fastsubset._family.families import BY_NAME

from .averaging import compile_glm_sampler, compile_glm_sums, compile_sampler, compile_sums
from .batch.many import compile_loop
from .best import compile_signed
from .engines.glm import compile_glm
from .run.children import start_child
from .run.cores import count_cores
from .selection import compile_criteria


def _compile_risk_sets() -> None:
    compile_glm(next(family for family in BY_NAME.values() if family.has_times))


# The shares need few of each other's kernels, and take about as long.
_SHARES: list[tuple[Callable[[], None], ...]] = [
    (compile_criteria, compile_loop, compile_sampler, compile_signed),
    (compile_glm, compile_sums),
    (_compile_risk_sets,),
    (compile_glm_sums, compile_glm_sampler),
]


def compile_all() -> None:
    """Child processes put the later shares in the cache. None outlives this."""
    with ExitStack() as children:
        started = {share: _start(share, children) for share in range(1, min(len(_SHARES), count_cores()))}
        for share in range(len(_SHARES)):
            if share in started:
                started[share].wait()
            compile_share(share)  # loads it; and if the child failed, compiles it or shows why


def compile_share(share: int) -> None:
    for step in _SHARES[share]:
        step()


def _start(share: int, children: ExitStack) -> subprocess.Popen[bytes]:
    return start_child(compile_share, children, share)
