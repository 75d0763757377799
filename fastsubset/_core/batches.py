"""Batches of models."""

import numpy as np

from .problem import Bools, Ints, Models, Problem


def no_models(problem: Problem) -> Models:
    return Models(np.zeros((0, problem.terms), np.bool_), np.zeros(0, np.int64), np.zeros(0))


def first_copies(which: Bools) -> Ints:
    """The rows that differ from all those before them."""
    places = {row.tobytes(): place for place, row in reversed(list(enumerate(np.packbits(which, axis=1))))}
    return np.sort(np.fromiter(places.values(), np.int64))
