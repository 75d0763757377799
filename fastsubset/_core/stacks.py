"""Many least-squares problems with the same terms, and their best models, as arrays with a row for each."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .problem import Bools, Floats, Ints, Models, Problem

_EPS = float(np.finfo(float).eps)


class ProblemStack(NamedTuple):
    """The fields of `Problem` that depend on the rows."""

    factor: Floats  # each is square
    means: Floats
    scales: Floats
    n: Floats
    weight_sum: Floats
    log_weights: Floats

    @property
    def total(self) -> Floats:
        return self.scales[:, -1] ** 2

    @property
    def noise(self) -> Floats:
        """The response's too."""
        return _EPS * np.hypot(1.0, self.means * np.sqrt(self.weight_sum)[:, None] / self.scales)

    def take(self, rows: Ints | Bools) -> "ProblemStack":
        return ProblemStack(*(field[rows] for field in self))

    def problem(self, row: int, like: Problem) -> Problem:
        one = self.take(np.array([row]))
        arrays = {"factor": one.factor[0], "means": one.means[0], "scales": one.scales[0], "noise": one.noise[0, :-1]}
        n, weight, logs = one.n.item(), one.weight_sum.item(), one.log_weights.item()
        return replace(like, **arrays, n=n, weight_sum=weight, log_weights=logs)  # type: ignore[arg-type]

    @staticmethod
    def with_responses(problem: Problem, last: Floats, means: Floats, scales: Floats) -> "ProblemStack":
        """A problem with other responses, given the last column of each one's factor, its mean and its scale."""
        fields = (np.repeat(np.array(getattr(problem, name))[None], len(last), 0) for name in ProblemStack._fields)
        stack = ProblemStack(*fields)
        stack.factor[:, :, -1], stack.means[:, -1], stack.scales[:, -1] = last, means, scales
        return stack


class ModelStack(NamedTuple):
    """Searches by rules by places, from the best."""

    which: Bools  # and by terms
    size: Ints
    deviance: Floats
    found: Bools  # false in a place that no model took

    def take(self, rows: Ints | Bools) -> "ModelStack":
        return ModelStack._make(field[rows] for field in self)

    def models(self, row: int) -> Models:
        """One rule's after another's."""
        found = self.found[row]
        return Models(self.which[row][found], self.size[row][found], self.deviance[row][found])
