"""With few terms, one list of all the rivals serves every line."""

import numpy as np

from fastsubset._core.problem import Bools, Floats, Problem
from fastsubset._fitting.rank import fit_models, full_rank

from .hybrid import Truncation
from .parabolas import losses
from .rivals import Contest, products
from .stretches import complement, union

_MOST_TERMS = 13
_MOST_CELLS = 1 << 22  # of all the models' residuals


def is_listable(contest: Contest) -> bool:
    problem, free = contest.problem, int(contest.problem.free.sum())
    return free <= _MOST_TERMS and len(problem.factor) * (problem.columns + 2) << free <= _MOST_CELLS


def list_truncations(contest: Contest) -> list[Truncation]:
    problem, sizes = contest.problem, contest.sizes
    terms = np.flatnonzero(problem.free)
    which = np.tile(problem.forced, (1 << len(terms), 1))
    which[:, terms] = np.arange(len(which))[:, None] >> np.arange(len(terms)) & 1
    allowed = _obeys(problem, which)
    if problem.signs is None and full_rank(problem) == problem.columns:
        size = np.diff(problem.starts) @ which.T.astype(np.int64)
        allowed &= (size >= sizes.start) & (size < sizes.stop)
        parabolas = contest.margins(which[allowed], size[allowed], products(_residuals(contest))[:, allowed])
    else:
        models, valid = fit_models(problem, which[allowed])
        parabolas = contest.fit(models.take(valid & (models.size >= sizes.start) & (models.size < sizes.stop)))
    wins = [complement(union(losses([parabolas], line), contest.disqualified(line))) for line in range(len(contest.t))]
    return [Truncation(one, one, True) for one in wins]


def _obeys(problem: Problem, which: Bools) -> Bools:
    lacking = which[:, problem.needs[:, 0]] & ~which[:, problem.needs[:, 1]]
    clashing = which[:, problem.clashes[:, 0]] & which[:, problem.clashes[:, 1]]
    return np.asarray(~(lacking.any(axis=1) | clashing.any(axis=1)))


def _residuals(contest: Contest) -> Floats:
    """What every model leaves of the vectors, by modified Gram-Schmidt. Each free term doubles the models."""
    problem, widths = contest.problem, np.diff(contest.problem.starts)
    terms = np.append(np.flatnonzero(problem.forced), np.flatnonzero(problem.free))
    columns = [problem.factor[:, problem.starts[term] : problem.starts[term + 1]] for term in terms]
    left = np.hstack([*columns, contest.vectors])[None]
    for term in terms:
        held = left
        for _ in range(widths[term]):
            pivot, held = held[:, :, :1], held[:, :, 1:]
            held = held - pivot * (pivot.mT @ held / (pivot.mT @ pivot))
        left = held if problem.forced[term] else np.concatenate([left[:, :, widths[term] :], held])
    return left
