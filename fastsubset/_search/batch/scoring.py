"""Rules as arrays, which is how the compiled loop takes them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastsubset._core.problem import Floats, Ints, Problem, States
from fastsubset._core.stacks import ProblemStack
from fastsubset._criteria import BaseCriterion, Rule, Setting
from fastsubset._criteria.by_size import AIC, BIC, DIC, EBIC, FPE, GCV, HQIC, RIC, AdjustedR2, AICc, Cp, GPrior, Penalty
from fastsubset._criteria.rules import Linear, Logarithmic

# Those whose rules depend on the response and the weights only in the ways that `Scorer` knows.
_BY_LIKELIHOOD = (Penalty, AIC, AICc, BIC, HQIC, EBIC, RIC, DIC)
_KNOWN = (*_BY_LIKELIHOOD, GPrior, Cp, FPE, GCV, AdjustedR2)


class RuleArrays(NamedTuple):
    """Each search's rules. A score is slope * f(RSS + shift) + offset, where f is the log or nothing."""

    logarithmic: States  # per rule: 1 or 0
    shift: Floats  # searches by rules
    slope: Floats  # searches by rules by sizes, from 0 to the largest
    offset: Floats  # likewise; inf where a size is out of the running

    def scores(self, rss: Floats, size: Ints) -> Floats:
        """Searches by rules, for one model of each search."""
        values, searches = rss[:, None] + self.shift, np.arange(len(rss))
        values = np.where(self.logarithmic, np.log(values), values)
        return self.slope[searches, :, size] * values + self.offset[searches, :, size]


def scoring_of(rules: Sequence[Rule], sizes: range) -> RuleArrays | None:
    """For one search. None if a rule has some other shape."""
    count, stop = len(rules), sizes.stop
    scoring = RuleArrays(
        np.zeros(count, np.uint8), np.zeros((1, count)), np.empty((1, count, stop)), np.empty((1, count, stop))
    )
    for place, rule in enumerate(rules):
        if type(rule) is Logarithmic and rule.surcharge is None:
            scoring.logarithmic[place], scoring.shift[0, place], scoring.slope[0, place] = 1, rule.shift, rule.scale
        elif type(rule) is Linear and rule.surcharge is None:
            scoring.slope[0, place] = rule.slope[:stop]
        else:
            return None
        scoring.offset[0, place] = rule.offset[:stop]
    if sizes.start:
        scoring.offset[:, :, : sizes.start] = np.inf
    return scoring


def scoring_by_size(sizes: range, searches: int = 1) -> RuleArrays:
    """A rule for each size, which is its RSS."""
    shape = searches, len(sizes), sizes.stop
    offset = np.full(shape, np.inf)
    offset.reshape(searches, -1)[:, sizes.start :: sizes.stop + 1] = 0.0
    return RuleArrays(np.zeros(len(sizes), np.uint8), np.zeros(shape[:2]), np.ones(shape), offset)


class Scorer:
    """Some criteria, for problems of independent columns with one problem's terms and rows to spare.

    They are bound once for each number of rows, to a response of unit length that no column explains.
    """

    def __init__(self, problem: Problem, sizes: range, criteria: Sequence[BaseCriterion]) -> None:
        side = problem.columns + 1
        self._blank = replace(
            problem, factor=np.eye(side), noise=np.zeros(side - 1), scales=np.ones(side), log_weights=0.0, rows=None
        )
        self._sizes, self._criteria, self._bound = sizes, criteria, dict[float, RuleArrays | None]()

    @property
    def applies(self) -> bool:
        return all(type(criterion) in _KNOWN for criterion in self._criteria) and self._at(self._blank.n) is not None

    def __call__(self, stack: ProblemStack) -> RuleArrays:
        counts, places = np.unique(stack.n, return_inverse=True)
        kinds, *fields = zip(*map(self._at, counts.tolist()), strict=True)
        shift, slope, offset = (np.concatenate(field)[places] for field in fields)
        total = stack.total[:, None]
        for rule, criterion in enumerate(self._criteria):
            if isinstance(criterion, _BY_LIKELIHOOD):
                offset[:, rule] -= stack.log_weights[:, None]
            elif isinstance(criterion, AdjustedR2):
                slope[:, rule] /= total
            elif isinstance(criterion, Cp) and criterion.sigma2 is None:
                slope[:, rule] /= total * stack.factor[:, -1, -1:] ** 2
        return RuleArrays(kinds[0], shift * total, slope, offset)

    def _at(self, n: float) -> RuleArrays | None:
        if n not in self._bound:
            setting = Setting(replace(self._blank, n=n), self._sizes)
            self._bound[n] = scoring_of([criterion.bind(setting) for criterion in self._criteria], self._sizes)
        return self._bound[n]
