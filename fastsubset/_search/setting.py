"""A problem as the criteria see it, with the means to fit its models."""

from typing import TYPE_CHECKING

from fastsubset._criteria import Setting
from fastsubset._problem import Problem

from .fitting import fit_largest, independent_columns
from .glm import fit_glms

if TYPE_CHECKING:
    from fastsubset._input import Encoder


def setting_of(problem: Problem, sizes: range, encoder: "Encoder | None" = None) -> Setting:
    return Setting(problem, sizes, fit_largest, independent_columns, encoder, fit_glms)
