"""How a model was chosen, if that was by a rule that inference can follow."""

from typing import NamedTuple

import numpy as np

from fastsubset._core.problem import Floats, Models, Problem
from fastsubset._criteria import BaseCriterion, Criterion, Rule, Setting, scores_of
from fastsubset._criteria.rules import Linear


class Choice(NamedTuple):
    """The proven winner among these sizes: by the criterion, or else by its deviance less its size's bar."""

    sizes: range
    criterion: BaseCriterion | None = None
    bars: Floats | None = None

    def rule(self, problem: Problem) -> Rule:
        if self.criterion is not None:
            return self.criterion.bind(Setting(problem, self.sizes))
        return Linear(np.ones(self.sizes.stop), np.zeros(self.sizes.stop) if self.bars is None else -self.bars)

    def storable(self, problem: Problem, winner: Models) -> "Choice":
        """A user's function may not pickle. All that is needed of it is the deviance with which each size would tie."""
        if not isinstance(self.criterion, Criterion):
            return self
        rule = self.rule(problem)
        bars = rule.threshold(scores_of(rule, winner)[0], np.arange(self.sizes.stop))
        bars[winner.size] = winner.deviance
        return Choice(self.sizes, None, bars)
