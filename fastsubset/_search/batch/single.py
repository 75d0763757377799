"""One small search, settled by the compiled loop in less time than the driver would take to start."""

import numpy as np

from fastsubset._core.findings import Found
from fastsubset._core.problem import Models, Problem
from fastsubset._kernels.batch.loop import SETTLED, Factors
from fastsubset._search.run.driver import ALONE, Controls

from .loop import is_plain, search_all
from .scoring import RuleArrays

MOST_COLUMNS = 32  # beyond these, few searches end so soon


def suits_loop(problem: Problem, top: int, controls: Controls) -> bool:
    stays_here = controls.executor is None and controls.checkpoint is None and not controls.progress
    return stays_here and problem.columns <= MOST_COLUMNS and is_plain(problem, top)


def settle(problem: Problem, sizes: range, top: int, scoring: RuleArrays | None) -> Found | None:
    """The `top` models of one rule after those of another. None if the loop leaves the search to the driver."""
    if scoring is None:
        return None
    factor, noise = (
        np.require(values, np.float64, ("C", "W")).reshape(-1) for values in (problem.factor, problem.noise)
    )
    total = problem.total
    winners = search_all(problem, sizes, top, Factors(1, factor, noise, np.array([total]), *scoring), ALONE)
    if winners.fate[0] != SETTLED:
        return None
    found = winners.score < np.inf
    found[..., top] = False
    models = Models(winners.which[found].view(np.bool_), winners.size[found], winners.length[found] ** 2 * total)
    return Found(models, True, 0.0, 0)
