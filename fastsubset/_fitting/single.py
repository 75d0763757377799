"""One model's deviance, for a search that does not know the family."""

from collections.abc import Callable

from fastsubset._core.problem import Bools, Models, Problem
from fastsubset._family.problem import GlmProblem

from .glm import GlmFitter
from .glm_packing import pack
from .rank import fit_alone


def fit_single(problem: Problem, which: Bools) -> Models:
    if isinstance(problem, GlmProblem):
        return GlmFitter(pack(problem), problem.total).fit(which[None], check=False)[0]
    return fit_alone(problem, which)


def refitter(problem: Problem) -> Callable[[Bools], float] | None:
    """From a model to its deviance. None if that is its RSS, which an update of the factor gives sooner."""
    if not isinstance(problem, GlmProblem):
        return None
    fitter = GlmFitter(pack(problem), problem.total)
    return lambda which: float(fitter.solve(which)[0].deviance[0])
