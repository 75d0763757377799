"""The criteria that belong to binomial and Poisson models."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fastsubset._core.checks import number
from fastsubset._core.errors import UsageError
from fastsubset._core.problem import RSS_FLOOR, Floats, Models, Problem
from fastsubset._family.base import Ground
from fastsubset._family.problem import GlmProblem, family_of, likelihood_of
from fastsubset._fitting.glm import fit_glms

from .base import BaseCriterion, Rule, Setting
from .rules import Linear, positive


@dataclass(frozen=True)
class QAIC(BaseCriterion):
    """-2 log L / dispersion + 2 (k + 1), for overdispersed counts.

    By default the dispersion is Pearson's X² per degree of freedom in the model of all the terms, and for counts
    at least 1. It also multiplies the variances of the models that this criterion chooses.
    """

    dispersion: float | None = None
    name = "qaic"
    ground = Ground.OVERDISPERSION

    def __post_init__(self) -> None:
        if self.dispersion is not None:
            number("dispersion", self.dispersion)

    def bind(self, setting: Setting) -> Rule:
        problem = setting.problem
        assert isinstance(problem, GlmProblem)
        dispersion = self.dispersion_in(problem)
        offset = problem.saturated / dispersion + self._penalty(setting.k + 1, setting.n)
        return Linear(np.full_like(offset, 1 / dispersion), offset)

    def dispersion_in(self, problem: GlmProblem) -> float:
        if self.dispersion is None and math.isnan(problem.dispersion):
            raise UsageError(
                f"{self.name} needs the dispersion, and there is no fit of all the terms with rows to spare to "
                f"estimate it from. Supply it with {type(self).__name__}(dispersion=...), or use another criterion."
            )
        least = RSS_FLOOR * problem.total if problem.amounts else 1.0
        return float(self.dispersion or max(problem.dispersion, least))

    def _penalty(self, K: Floats, n: float) -> Floats:
        return 2 * K


@dataclass(frozen=True)
class QAICc(QAIC):
    """QAIC with the correction of AICc for few rows."""

    name = "qaicc"

    def _penalty(self, K: Floats, n: float) -> Floats:
        spare, barred = positive(n - K - 1)
        return 2 * K + 2 * K * (K + 1) / spare + barred


def inflated(problem: GlmProblem, criterion: BaseCriterion | None) -> GlmProblem:
    """With the dispersion under which this criterion chooses. A quasi family has one under any."""
    if problem.family.quasi and not isinstance(criterion, QAIC):
        criterion = QAIC()
    return replace(problem, inflation=criterion.dispersion_in(problem) if isinstance(criterion, QAIC) else 1.0)


def with_own_dispersion(problem: Problem) -> Problem:
    """With the dispersion of a quasi family, for models that no quasi criterion chooses."""
    if not family_of(problem).quasi:
        return problem
    assert isinstance(problem, GlmProblem)
    ready = inflated(problem, None)
    ready.memo.update(problem.memo)
    return ready


@dataclass(frozen=True)
class GlmSandwich:
    """TIC. The trace is never negative, so no model scores less than its -2 log L."""

    problem: GlmProblem

    def score(self, models: Models) -> Floats:
        scores = likelihood_of(self.problem).of(models.deviance)
        for part in fit_glms(self.problem, models):
            scores[part.rows] += 2 * part.trace
        return scores

    def tie(self, scores: Floats, models: Models) -> Floats:
        # Unlike the deviance, the trace is not stationary at the fit, so it has only half the digits.
        likelihood = likelihood_of(self.problem)
        trace = scores - likelihood.of(models.deviance)
        deviance = (
            2 * np.sqrt(RSS_FLOOR * self.problem.total * models.deviance) / likelihood.dispersion(models.deviance)
        )
        return 1e-9 * np.abs(trace) + deviance + np.spacing(np.abs(scores))

    def report(self, scores: Floats) -> Floats:
        return scores
