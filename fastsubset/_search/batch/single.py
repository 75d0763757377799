"""The start of one search, in the compiled loop. That ends most in less time than the driver would take to begin."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastsubset._core.batches import first_copies
from fastsubset._core.problem import Models, Problem
from fastsubset._criteria import Rule
from fastsubset._criteria.ties import order_models
from fastsubset._kernels.batch.loop import PAUSED, SETTLED, Factors
from fastsubset._search.engines.engine import Task
from fastsubset._search.forced import FEWEST
from fastsubset._search.run.driver import ALONE, Controls

from .loop import is_plain, open_tasks, search_all
from .scoring import RuleArrays, scoring_by_size, scoring_of

_FEW_COLUMNS = 32  # beyond these, it pays to take many forced ones out first, and the loop may take milliseconds
_SHORT_LIMIT = 0.2  # seconds, of which those would be too large a share
_MOST_SIZES = 100  # each has a rule, which the loop asks about every model


class Begun(NamedTuple):
    models: Models  # all that matter outside the tasks; without any, the answer
    tasks: list[Task]


def begin_sizes(problem: Problem, sizes: range, top: int, controls: Controls) -> Begun | None:
    """For `best_by_size`. None if the driver has to search from the start."""
    suits = len(sizes) <= _MOST_SIZES and _suits(problem, top, controls)
    return _begin(problem, sizes, top, scoring_by_size(sizes)) if suits else None


def begin_rules(problem: Problem, sizes: range, top: int, rules: Sequence[Rule], controls: Controls) -> Begun | None:
    """Likewise for `best_by_rules`."""
    if not _suits(problem, top, controls) or (scoring := scoring_of(rules, sizes)) is None:
        return None
    begun = _begin(problem, sizes, top, scoring)
    if begun is None or len(rules) == 1:
        return begun
    models = begun.models.take(first_copies(begun.models.which))
    return begun._replace(models=models.take(order_models(models, rules[0], problem.total)))


def _suits(problem: Problem, top: int, controls: Controls) -> bool:
    if controls.executor is not None or controls.checkpoint is not None or controls.progress:
        return False
    if problem.columns > _FEW_COLUMNS:
        if controls.time_limit is not None and controls.time_limit < _SHORT_LIMIT:
            return False
        if np.count_nonzero(problem.forced) and np.diff(problem.starts)[problem.forced].sum() >= FEWEST:
            return False
    return is_plain(problem, top)


def _begin(problem: Problem, sizes: range, top: int, scoring: RuleArrays) -> Begun | None:
    """The `top` models of one rule come after those of another."""
    factor, noise = problem.factor.flatten(), problem.noise.copy()  # whatever their order, and if they are read-only
    total = problem.total
    winners = search_all(problem, sizes, top, Factors(1, factor, noise, np.array([total]), *scoring), 2 * ALONE)
    if (fate := winners.fate.item()) not in (SETTLED, PAUSED):
        return None
    scores = winners.score[0, :, :top]
    if top == 1 and np.inf not in scores[:, 0].tolist():
        which, size, length = winners.which[0, :, 0].copy(), winners.size[0, :, 0].copy(), winners.length[0, :, 0]
    else:
        found = scores < np.inf
        which, size, length = (values[0, :, :top][found] for values in (winners.which, winners.size, winners.length))
    models = Models(which.view(np.bool_), size, length * length * total)
    if fate == SETTLED:
        return Begun(models, [])
    return Begun(models, open_tasks())
