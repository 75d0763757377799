"""From what users pass as a criterion to criterion values, and to the names of their columns."""

from collections.abc import Callable, Iterable
from typing import Any

from fastsubset._core.checks import choice
from fastsubset._core.errors import UsageError

from .base import BaseCriterion
from .by_columns import ICOMP
from .by_size import AIC, BIC, DIC, EBIC, FPE, GCV, HQIC, RIC, AdjustedR2, AICc, Cp, GPrior
from .eic import EIC
from .own import Criterion
from .quasi import QAIC, QAICc
from .tic_press import PRESS, TIC

CriterionLike = str | BaseCriterion | Callable[[Any, Any, float], Any]

NAMED: dict[str, BaseCriterion] = {
    criterion.name: criterion
    for criterion in (AIC(), AICc(), BIC(), HQIC(), Cp(), FPE(), AdjustedR2(), GCV(), EBIC(), RIC(), DIC(), GPrior())
} | {criterion.name: criterion for criterion in (TIC(), ICOMP(), PRESS(), EIC(), QAIC(), QAICc())}


def resolve(criterion: object) -> BaseCriterion:
    if isinstance(criterion, BaseCriterion):
        return criterion
    if isinstance(criterion, str):
        if criterion.lower() == "fic":
            raise UsageError("fic needs a focus. Write FIC(focus=...), with a coefficient's label, a row or several.")
        return NAMED[choice("criterion", criterion, NAMED)]
    if isinstance(criterion, type):
        raise UsageError(f"A criterion is a value, not a class. Write {criterion.__name__}(...).")
    if callable(criterion):
        return Criterion(criterion)
    raise UsageError(f"A criterion is a name such as 'aic' or a value such as Penalty(3), not {criterion!r}.")


def name_criteria(given: object) -> dict[str, BaseCriterion]:
    """One criterion or several, without repeats, by the name of their column.

    Criteria that share a name are numbered in order, except that the one which the bare name stands for keeps it.
    """
    if isinstance(given, str) and given in NAMED:
        return {given: NAMED[given]}
    criteria: list[BaseCriterion] = []
    for criterion in map(resolve, given if isinstance(given, Iterable) and not isinstance(given, str) else [given]):
        if criterion not in criteria:
            criteria.append(criterion)
    if not criteria:
        raise UsageError("The list of criteria is empty. Name at least one, such as 'bic'.")
    names = [criterion.name for criterion in criteria]
    named = {}
    for place, (name, criterion) in enumerate(zip(names, criteria, strict=True)):
        if names.count(name) > 1 and criterion != NAMED.get(name):
            name = f"{name}_{names[: place + 1].count(name)}"
        if name in named:
            raise UsageError(f"Two criteria are named {name!r}. Give one of them another name.")
        named[name] = criterion
    return named
