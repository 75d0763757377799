"""The compilation of all the kernels."""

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


# The shares need few of each other's kernels. Dealt in turn to two processes, they take about as long in each.
_SHARES: list[tuple[Callable[[], None], ...]] = [
    (compile_criteria, compile_loop, compile_signed),
    (compile_glm, compile_glm_sums, compile_glm_sampler),
    (_compile_risk_sets,),
    (compile_sums, compile_sampler),
]


def compile_all() -> None:
    """Child processes put some of the shares in the cache. None outlives this."""
    hands = min(len(_SHARES), count_cores())
    with ExitStack() as children:
        started = [start_child(compile_shares, children, first, hands) for first in range(1, hands)]
        compile_shares(0, hands)
        for child in started:
            child.wait()
        compile_shares(0, 1)  # loads theirs; and if a child failed, compiles them or shows why


def compile_shares(first: int, step: int) -> None:
    for share in _SHARES[first::step]:
        for compile_part in share:
            compile_part()
