"""The sizes that a search covers, and the refusal of one that could never end."""

import math

import numpy as np

from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Floats, Problem
from fastsubset._family.problem import family_of, sample_size
from fastsubset._fitting.packing import cliques

_FEW_SURPLUS = 4  # columns beyond the rows that branching can shed, after which the bounds work
_WALK_LIMIT = 1e15  # models that would all have to be scored: days on a workstation
_BOUND_LIMIT = 1e100  # models beyond which no bound has been seen to prove every size
_FEASIBLE = 1e11  # models that can all be scored in about a minute
_GLM_COST = 1e4  # of a fit to the rows, in models of least squares


def size_range(problem: Problem, min_size: int | None, max_size: int | None) -> range:
    """The sizes within the caller's limits. A family that estimates its dispersion needs a row to spare for that."""
    n, family = sample_size(problem), family_of(problem)
    most = min(problem.columns, math.ceil(n) - problem.base - family.extra_parameters)
    if most < 0:
        raise UsageError("No model leaves a residual degree of freedom. Add rows.")
    listed = problem.listed
    if (min_size or 0) > most + listed:
        raise UsageError(
            f"min_size={min_size} is above the largest size, {most + listed}, that {problem.columns + listed} columns "
            f"and {n:g} {family.counted} allow. Lower it."
        )
    if max_size is not None and max_size < listed:
        raise UsageError(
            f"No model meets max_size={max_size}, since factors in `include` have size {listed}. Raise it."
        )
    return range(max((min_size or 0) - listed, 0), min(most, most if max_size is None else max_size - listed) + 1)


def refuse_hopeless(problem: Problem, sizes: range, every_size: bool) -> None:
    """Raise if there are too many models to score, and too little that could prune them."""
    wide = problem.columns - min(len(problem.factor), problem.spare() + problem.centred) >= _FEW_SURPLUS
    if problem.terms < 50 or not (wide or (every_size and problem.terms > 300)):
        return
    counts = _least_counts(problem, sizes[-1]) * (_GLM_COST if family_of(problem).needs_rows else 1.0)
    if counts[sizes[0] :].sum() > (_WALK_LIMIT if wide else _BOUND_LIMIT):
        feasible = int(np.searchsorted(np.cumsum(counts), _FEASIBLE)) - 1 + problem.listed
        largest = sizes[-1] + problem.listed
        raise UsageError(
            f"A search of {problem.terms} terms on {problem.n:g} rows up to size {largest} would not finish. "
            f"Set max_size={feasible}, which is feasible; or set time_limit, for the best models found without a proof."
        )


def _least_counts(problem: Problem, largest: int) -> Floats:
    """For each size, how many models there are at least, if the columns are independent."""
    widths = np.diff(problem.starts)
    counted = ~problem.forced & (cliques(problem) == np.arange(problem.terms))
    counted[problem.needs[:, 0]] = False
    counts = (np.arange(largest + 1) == widths[problem.forced].sum()).astype(float)
    for width in widths[counted].tolist():
        counts[width:] = np.minimum(counts[width:] + counts[:-width], 1e200)
    return counts
