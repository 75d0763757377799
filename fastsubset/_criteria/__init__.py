"""Criteria: small frozen values that bind to a problem to give a rule, which the search can score and invert."""

from .base import BaseCriterion, Rule, Setting, explained, scores_of
from .by_columns import ColumnCriterion, ColumnRule, SelectOnly
from .by_size import BIC, EBIC, Cp, GPrior, Penalty
from .eic import EIC
from .fic import FIC
from .model_priors import BetaBinomialPrior, BinomialPrior
from .names import NAMED, CriterionLike, name_criteria, resolve
from .own import Criterion
from .quasi import QAIC, QAICc
from .rules import penalised

__all__ = [
    "BIC",
    "EBIC",
    "EIC",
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
    "name_criteria",
    "penalised",
    "resolve",
    "scores_of",
]
