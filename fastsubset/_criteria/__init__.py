"""Criteria: small frozen values that bind to a problem to give a rule, which the search can score and invert."""

from fastsubset._criteria.base import EXACT_FIT, BaseCriterion, Rule, Setting, explained, least_rss, scores_of
from fastsubset._criteria.bootstrap import EIC
from fastsubset._criteria.columnwise import ColumnCriterion, ColumnRule, SelectOnly
from fastsubset._criteria.custom import Criterion
from fastsubset._criteria.focused import FIC
from fastsubset._criteria.gaussian import BIC, EBIC, Cp, GPrior, Penalty
from fastsubset._criteria.glm import QAIC, QAICc
from fastsubset._criteria.names import NAMED, CriterionLike, name_criteria, resolve
from fastsubset._criteria.priors import BetaBinomialPrior, BinomialPrior
from fastsubset._criteria.rules import penalised

__all__ = [
    "BIC",
    "EBIC",
    "EIC",
    "EXACT_FIT",
    "FIC",
    "NAMED",
    "QAIC",
    "BaseCriterion",
    "BetaBinomialPrior",
    "BinomialPrior",
    "ColumnCriterion",
    "ColumnRule",
    "Cp",
    "Criterion",
    "CriterionLike",
    "GPrior",
    "Penalty",
    "QAICc",
    "Rule",
    "SelectOnly",
    "Setting",
    "explained",
    "least_rss",
    "name_criteria",
    "penalised",
    "resolve",
    "scores_of",
]
