"""One small search, settled by the compiled loop in less time than the driver would take to start."""

from collections.abc import Sequence

import numpy as np

from fastsubset._core.batches import first_copies
from fastsubset._core.findings import Found
from fastsubset._core.problem import Models, Problem
from fastsubset._criteria import Rule
from fastsubset._criteria.ties import order_models
from fastsubset._kernels.batch.loop import SETTLED, Factors
from fastsubset._search.run.driver import ALONE, Controls

from .loop import is_plain, search_all
from .scoring import RuleArrays, scoring_by_size, scoring_of

MOST_COLUMNS = 32  # beyond these, few searches end so soon


def settle_sizes(problem: Problem, sizes: range, top: int, controls: Controls) -> Found | None:
    """As `best_by_size`, or None if the driver has to search."""
    return _settle(problem, sizes, top, scoring_by_size(sizes)) if _suits(problem, top, controls) else None


def settle_rules(problem: Problem, sizes: range, top: int, rules: Sequence[Rule], controls: Controls) -> Found | None:
    """As `best_by_rules`, or None if the driver has to search."""
    if not _suits(problem, top, controls) or (scoring := scoring_of(rules, sizes)) is None:
        return None
    found = _settle(problem, sizes, top, scoring)
    if found is None or len(rules) == 1:
        return found
    models = found.models.take(first_copies(found.models.which))
    return found._replace(models=models.take(order_models(models, rules[0], problem.total)))


def _suits(problem: Problem, top: int, controls: Controls) -> bool:
    stays_here = controls.executor is None and controls.checkpoint is None and not controls.progress
    return stays_here and problem.columns <= MOST_COLUMNS and is_plain(problem, top)


def _settle(problem: Problem, sizes: range, top: int, scoring: RuleArrays) -> Found | None:
    """The `top` models of one rule after those of another."""
    factor, noise = problem.factor.flatten(), problem.noise.copy()  # whatever their order, and if they are read-only
    total = problem.total
    winners = search_all(problem, sizes, top, Factors(1, factor, noise, np.array([total]), *scoring), ALONE)
    if winners.fate[0] != SETTLED:
        return None
    which, size, length = winners.which[0, :, :top], winners.size[0, :, :top], winners.length[0, :, :top]
    found = 0 if len(which) == 1 and winners.score[0, 0, top - 1] < np.inf else winners.score[0, :, :top] < np.inf
    models = Models(which[found].view(np.bool_), size[found], length[found] ** 2 * total)
    return Found(models, True, 0.0, 0)
