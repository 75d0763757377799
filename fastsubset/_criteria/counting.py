"""Penalties on the number of free terms in a model. A factor is one term, however many columns it has."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastsubset._core.problem import Floats, Ints

from .base import Setting, Surcharge
from .rules import Penalised


def with_term_penalty(setting: Setting, rule: Penalised, penalty: Callable[[Floats, int], Floats]) -> Penalised:
    """Add penalty(terms held, terms free), which is concave in the first. Each size gets the least that it allows."""
    if not penalty(np.ones(1), 2).any():  # the uniform prior
        return rule
    free = setting.problem.free
    by_count = penalty(np.arange(free.sum() + 1.0), int(free.sum()))
    fewest, most = _counts(setting)
    least = np.minimum(by_count[fewest], by_count[most])
    surcharge = None if np.array_equal(fewest, most) else Surcharge(free, by_count, least)
    return replace(rule, offset=rule.offset + least, surcharge=surcharge)


def _counts(setting: Setting) -> tuple[Ints, Ints]:
    """For each size, the fewest and the most free terms that a valid model can hold."""
    problem, free = setting.problem, setting.problem.free
    widths, fixed = np.diff(problem.starts)[free], len(setting.basis(problem.forced))
    added = np.maximum(np.arange(problem.columns + 1) - fixed, 0)
    margins = int(free[np.unique(problem.needs[:, 1])].sum())  # these alone may add no rank
    if not margins and (widths == 1).all():
        return (np.minimum(added, len(widths)),) * 2
    if problem.spare(problem.columns) >= 0 and len(setting.basis(np.ones(problem.terms, np.bool_))) == problem.columns:
        ranks, most = widths, np.searchsorted(np.cumsum(np.sort(widths)), added, side="right")
    else:
        ranks, most = widths.copy(), np.minimum(added + margins, len(widths))
        for place, term in zip(np.flatnonzero(widths > 1), np.flatnonzero(free)[widths > 1], strict=True):
            ranks[place] = len(setting.basis(problem.forced | (np.arange(problem.terms) == term))) - fixed
    # Together terms add no more rank than the sum of their own, and none adds more than all do.
    fewest = np.zeros_like(most)
    for rank in np.unique(ranks[ranks > 0]).tolist():
        sums = np.cumsum(np.sort(ranks[ranks <= rank])[::-1])
        fewest[added >= rank] = np.searchsorted(sums, added[added >= rank]) + 1
    return np.minimum(fewest, most), most
