"""Exact scores by the general fitter, for any family."""

import numpy as np

from fastsubset._core.problem import Bools, Floats, Models
from fastsubset._criteria import Rule, scores_of
from fastsubset._criteria.rules import Linear
from fastsubset._family.problem import GlmProblem
from fastsubset._fitting.packing import consequences, pack_terms
from fastsubset._fitting.profile import fitter_for
from fastsubset._fitting.signs import SignJudge
from fastsubset._kernels.tree.layout import IN, OUT

from .batches import Ranker

_NUDGE = 1e-4


def slope_at(rule: Rule, best: Models) -> float:
    """Of the score in the deviance, at the first model."""
    if isinstance(rule, Linear):
        return float(rule.slope[best.size[0]])
    step = _NUDGE * best.deviance[0]
    low, high = rule.score(best.deviance[0] + np.array([0.0, step]), best.size[[0, 0]])
    return float((high - low) / step)


class ExactScorer:
    """Each thread needs its own."""

    def __init__(self, problem: GlmProblem, sizes: range, rule: Rule) -> None:
        self._problem, self._rule, self._fitter = problem, rule, fitter_for(problem)
        self.ranker, self._judge = Ranker(problem, sizes), None if problem.signs is None else SignJudge(problem)

    def score(self, which: Bools) -> tuple[Models, Floats]:
        """Of models that meet the constraints between terms. The score is inf for those that do not count."""
        models, allowed = self.ranker.allowed(which)
        scores, rows = np.full(len(which), np.inf), np.flatnonzero(allowed)
        if len(rows):
            models.deviance[rows] = self._fitter.fits(which[rows]).deviance
            if self._judge is not None:
                rows = rows[~self._judge.opposed(models.take(rows)).any(axis=1)]
            scores[rows] = scores_of(self._rule, models.take(rows))
        return models, scores

    def neighbours(self, which: Bools) -> Floats:
        """Per term: the score of this model with that term changed, and with all that follows from the change."""
        problem, terms = self._problem, pack_terms(self._problem)
        changed, scores = np.tile(which, (problem.terms, 1)), np.full(problem.terms, np.inf)
        for term in np.flatnonzero(problem.free).tolist():
            settled, choices = consequences(terms, term, OUT if which[term] else IN)
            changed[term, settled] = choices
        sound = problem.free & changed[:, problem.forced].all(axis=1)
        sound &= ~(changed[:, problem.clashes[:, 0]] & changed[:, problem.clashes[:, 1]]).any(axis=1)
        sound &= (changed[:, problem.needs[:, 0]] <= changed[:, problem.needs[:, 1]]).all(axis=1)
        scores[sound] = self.score(changed[sound])[1]
        return scores
