"""What a search found, and what stands in for that if it was cut before it had any model."""

from contextlib import suppress
from typing import NamedTuple

from fastsubset._clock import OutOfTime, overtime
from fastsubset._glm_problem import GlmProblem
from fastsubset._problem import Models, Problem

from .fitting import fit_alone
from .glm import GlmFitter, pack
from .goals import Goal
from .packing import fixed_terms


class Found(NamedTuple):
    models: Models
    proven: bool
    gap: float
    nodes: int


def forced_model(problem: Problem) -> Models:
    """The fit of the forced terms and their margins."""
    with overtime():
        if isinstance(problem, GlmProblem):
            return GlmFitter(pack(problem), problem.total).fit(fixed_terms(problem)[None], check=False)[0]
        return fit_alone(problem, fixed_terms(problem))


def offer_forced(problem: Problem, sizes: range, goal: Goal) -> None:
    with suppress(OutOfTime), overtime():
        model = forced_model(problem)
        if model.size[0] in sizes and not model.which[0, problem.clashes].all(axis=1).any():
            goal.accept(model)
