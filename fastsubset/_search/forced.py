"""Take the forced columns out of a least-squares problem once, so that they add nothing to the cost of each model.

The other columns and the response are replaced by what the forced ones leave of them (Frisch and Waugh).
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from fastsubset._core.clock import OutOfTime, limit, panels, time_left
from fastsubset._core.problem import NOISE_FACTOR, RSS_FLOOR, Bools, Floats, Ints, Models, Problem
from fastsubset._criteria import Rule
from fastsubset._criteria.base import Surcharge
from fastsubset._fitting.packing import root_state
from fastsubset._fitting.rank import dependent_within, independent_columns, refuse_idle_forced
from fastsubset._input.reduce.blocked import clear_below, triangle
from fastsubset._kernels.tree.layout import OUT

FEWEST = 12  # forced columns that are worth taking out


class ForcedFit(NamedTuple):
    """Of the other columns, and last the response, on the forced columns that carry rank."""

    basis: Ints
    others: Ints
    root: Floats  # R of the basis
    slopes: Floats  # basis by others
    lengths: Floats  # of the residuals; 1 for a column that has none


class Removal(NamedTuple):
    taken: Bools  # per term of the whole problem
    kept: Bools  # those of the rest
    fit: ForcedFit
    rest: Problem

    @property
    def fixed(self) -> int:
        """The rank that was taken out."""
        return len(self.fit.basis)

    @property
    def later(self) -> slice:
        """The sizes of the rest, among those of the whole."""
        return slice(self.fixed, self.fixed + self.rest.columns + 1)

    def sizes(self, whole: range) -> range:
        return range(max(whole.start - self.fixed, 0), min(whole.stop - self.fixed, self.rest.columns + 1))

    def surcharge(self, rule: Rule) -> Surcharge | None:
        whole = rule.surcharge
        return None if whole is None else whole._replace(free=whole.free[self.kept], least=whole.least[self.later])

    def rule(self, whole: Rule) -> Rule:
        return _Shifted(whole, self.fixed, self.surcharge(whole))

    def dropped(self, models: Models) -> Models:
        return Models(models.which[:, self.kept], models.size - self.fixed, models.deviance)

    def restored(self, models: Models) -> Models:
        which = np.tile(self.taken, (len(models.size), 1))
        which[:, self.kept] = models.which
        return Models(which, models.size + self.fixed, models.deviance)


@dataclass(frozen=True)
class _Shifted:
    whole: Rule
    fixed: int
    surcharge: Surcharge | None

    def score(self, rss: Floats, size: Ints) -> Floats:
        return self.whole.score(rss, size + self.fixed)

    def threshold(self, value: float, size: Ints) -> Floats:
        return self.whole.threshold(value, size + self.fixed)


def remove_forced(problem: Problem, sizes: range) -> Removal | None:
    """None if that is not worth while, or would take much of the time."""
    widths = np.diff(problem.starts)
    signed = problem.signs is not None and problem.signs[np.repeat(problem.forced, widths)].any()
    if widths[problem.forced].sum() >= FEWEST and problem.free.any() and not signed:
        with suppress(OutOfTime), limit(time_left() / 2):
            refuse_idle_forced(problem)
            if widths[taken := _separable(problem)].sum() >= FEWEST:
                kept = ~taken & (root_state(problem) != OUT)
                removal = Removal(taken, kept, *_remove(problem, taken, kept))
                if len(removal.sizes(sizes)):
                    return removal
    return None


def _separable(problem: Problem) -> Bools:
    """The forced terms that can go first without changing which of a model's aliased columns count as 0.

    In a valid model, only a forced term, a wide one or a margin can have a part in a dependence.
    """
    forced, soft = problem.forced, np.diff(problem.starts) > 1
    soft[problem.needs[:, 1]] = True
    soft &= ~forced
    early = forced & (np.cumsum(soft) == 0)
    if (early == forced).all():
        return forced
    one, other, both = (len(independent_columns(problem, terms)) for terms in (forced, soft, forced | soft))
    return forced if one + other == both else early


def _remove(problem: Problem, taken: Bools, kept: Bools) -> tuple[ForcedFit, Problem]:
    widths, basis = np.diff(problem.starts), independent_columns(problem, taken)
    others, fixed, rows = np.flatnonzero(np.repeat(kept, widths)), len(basis), len(problem.factor)
    order = np.concatenate([basis, others, [problem.columns]])
    matrix = np.zeros((rows + 1, len(order)), order="F")
    for part in panels(len(order), 100.0 * rows):
        matrix[:rows, part] = problem.factor[:, order[part]]
    matrix[rows, -1] = RSS_FLOOR**0.5  # a row of its own keeps the floor on RSS where the whole problem has it
    clear_below(matrix, np.minimum(basis + 1, rows))
    root, strip = np.array(matrix[:fixed, :fixed], order="F"), matrix[:fixed, fixed:]
    slopes, factor = np.empty((fixed, len(others) + 1)), triangle(np.array(matrix[fixed:, fixed:], order="F"))
    lengths, zero = np.empty(len(others) + 1), np.append(problem.noise[others], 0.0)
    for part in panels(len(lengths), fixed**2 + 100.0 * rows):
        slopes[:, part] = solve_triangular(root, strip[:, part], check_finite=False)
        zero[part] = dependent_within(zero[part], slopes[:, part].T, problem.noise[basis])
        length = np.linalg.norm(factor[:, part], axis=0)
        independent = (length > zero[part]) | (order[fixed:][part] == problem.columns)
        lengths[part] = np.where(independent, length, 1.0)
        factor[:, part] *= independent / lengths[part]
    place = np.cumsum(kept) - 1
    rest = replace(
        problem,
        factor=factor,
        noise=(zero / NOISE_FACTOR / lengths)[:-1],
        starts=np.append(0, np.cumsum(widths[kept])),
        forced=problem.forced[kept],
        needs=place[problem.needs[kept[problem.needs].all(axis=1)]],
        clashes=place[problem.clashes[kept[problem.clashes].all(axis=1)]],
        signs=None if problem.signs is None else problem.signs[others],
        n=problem.n - fixed,
        means=problem.means[order[fixed:]],
        scales=problem.scales[order[fixed:]] * lengths,
    )
    return ForcedFit(basis, others, root, slopes, lengths), rest
