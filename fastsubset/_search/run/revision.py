"""Which searches a checkpoint of version 1 cannot carry on, since its rules may have pruned today's winner."""

import math
from typing import Any

import numpy as np

from fastsubset._core.problem import Problem
from fastsubset._criteria import BIC, EBIC, FIC, GPrior
from fastsubset._criteria.by_size import RIC
from fastsubset._criteria.model_priors import UniformPrior, as_prior
from fastsubset._criteria.tic_press import PRESS
from fastsubset._family.problem import family_of
from fastsubset._fitting.rank import full_rank

from .fingerprint import Subject

_FAR = 1e-6  # 1 less a leverage; version 1 took a far row for one that is fitted exactly
_HUGE = 1e7  # a count at which version 1's deviance had lost half its digits


def with_present_sizes(saved: dict[str, Any], subject: Subject, sizes: list[int]) -> dict[str, Any]:
    """By default, version 1 searched all the sizes that left a residual degree of freedom, and no others."""
    problem = subject.problem
    most = min(problem.columns, math.ceil(problem.spare()) - 1)
    return (
        saved | {"sizes": sizes}
        if saved["sizes"] == [sizes[0], most] and (subject.capped or sizes[1] > most)
        else saved
    )


def is_affected(subject: Subject) -> bool:
    problem, choices = subject.problem, subject.choices
    criteria = [*choices.get("criteria", {}).values(), choices.get("criterion")]
    grouped = problem.columns > problem.terms
    if (len(problem.needs) or (grouped and problem.forced.any())) and full_rank(problem) < problem.columns:
        return True  # a margin or a forced term had to add rank
    if any(isinstance(value, RIC) for value in criteria) and not problem.free.all():
        return True
    if any(map(_counts_terms, criteria)) and (grouped or not problem.free.all()):
        return True
    if any(isinstance(value, FIC) or (isinstance(value, PRESS) and _has_far_row(problem)) for value in criteria):
        return True
    rows = problem.rows
    return family_of(problem).has_counts and rows is not None and bool((rows.y * rows.weights).max() > _HUGE)


def _counts_terms(criterion: object) -> bool:
    if isinstance(criterion, BIC | GPrior):
        return not isinstance(as_prior(criterion.prior), UniformPrior)
    return isinstance(criterion, EBIC)


def _has_far_row(problem: Problem) -> bool:
    rows = problem.rows
    assert rows is not None
    design = np.insert((rows.X - problem.means[:-1]) / problem.scales[:-1], [0] * problem.intercept, 1.0, axis=1)
    basis = np.linalg.qr(design * np.sqrt(rows.weights * rows.frequencies)[:, None])[0]
    return bool(((basis**2).sum(axis=1) / rows.frequencies).max() > 1 - _FAR)
