"""From the data and the options to what a search takes."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from fastsubset._api.options import Options
from fastsubset._core.errors import UsageError
from fastsubset._criteria import QAIC, BaseCriterion, SelectOnly, Setting
from fastsubset._criteria.quasi import with_own_dispersion
from fastsubset._fitting.dispatch import for_family
from fastsubset._input import Design, Moments, prepare
from fastsubset._input.design.response import AMOUNTS, amounts
from fastsubset._input.preparation import from_arrays

from .capping import setting_for

Criteria = dict[str, BaseCriterion]


def design_of(
    X: Any, y: Any, request: Options, criteria: Collection[BaseCriterion] = (), dummies: bool = True
) -> Design:
    """Without `dummies`, large factors in `include` are absorbed, unless a criterion or a checkpoint needs them."""
    family, keep_rows = request.distribution, any(value.needs_rows for value in criteria)
    if request.is_bare and not keep_rows and (design := from_arrays(X, y)):
        return design
    if not family.needs_rows:
        dummies = dummies or request.checkpoint is not None or any(isinstance(one, SelectOnly) for one in criteria)
        return prepare(X, y, **request.design, keep_rows=keep_rows, dummies=dummies)
    quasi = bool(criteria) and all(isinstance(value, QAIC) for value in criteria)
    with amounts(quasi):
        design = prepare(X, y, **request.design, keep_rows=keep_rows)
    if quasi and design.encoder.classes is None:  # so that the same rows can be read again
        design = design._replace(encoder=replace(design.encoder, classes=AMOUNTS))
    needs_dispersion = family.quasi or any(isinstance(value, QAIC) and value.dispersion is None for value in criteria)
    problem = for_family(design.problem, family, needs_dispersion)
    return design._replace(problem=problem if quasi else with_own_dispersion(problem))


def prepare_search(
    X: Any, y: Any, request: Options, criteria: Criteria, dummies: bool = True
) -> tuple[Design, Setting]:
    """Refuse the criteria that the request rules out, and only then read the data."""
    for name, value in criteria.items():
        value.check_family(request.distribution)
        if value.needs_rows and isinstance(X, Moments):
            raise UsageError(f"{name} needs the rows, which Moments do not keep. Pass X and y instead.")
        if isinstance(value, SelectOnly) and request.method != "exhaustive":
            raise UsageError(f"{name} has only an exact search, so it does not work with method={request.method!r}.")
        if isinstance(value, SelectOnly) and request.absorbs:
            value.refuse_absorbed()
    design = design_of(X, y, request, criteria.values(), dummies)
    return design, setting_for(*design, request, capped=bool(criteria))
