"""What a search found, and what stands in for that if it was cut before it had any model."""

from contextlib import suppress

from fastsubset._core.clock import OutOfTime, overtime
from fastsubset._core.problem import Models, Problem
from fastsubset._fitting.dispatch import fit_single
from fastsubset._fitting.packing import fixed_terms
from fastsubset._fitting.signs import with_right_signs

from .goals.by_fit import Goal


def forced_model(problem: Problem) -> Models:
    """The fit of the forced terms and their margins."""
    with overtime():
        return fit_single(problem, fixed_terms(problem))


def offer_forced(problem: Problem, sizes: range, goal: Goal) -> None:
    with suppress(OutOfTime), overtime():
        model = forced_model(problem)
        if model.size[0] in sizes and not model.which[0, problem.clashes].all(axis=1).any():
            goal.accept(with_right_signs(problem, model))
