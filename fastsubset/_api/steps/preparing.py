"""From the data and the options to what a search takes."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from fastsubset._api.options import Options
from fastsubset._core.errors import UsageError
from fastsubset._criteria import QAIC, BaseCriterion, SelectOnly, Setting
from fastsubset._family.families import BY_NAME
from fastsubset._fitting.glm import glm_problem
from fastsubset._input import Design, Moments, prepare
from fastsubset._input.design.response import AMOUNTS, amounts

from .capping import setting_for

Criteria = dict[str, BaseCriterion]


def design_of(X: Any, y: Any, request: Options, criteria: Collection[BaseCriterion] = ()) -> Design:
    quasi = bool(criteria) and all(isinstance(value, QAIC) for value in criteria)
    with amounts(quasi):
        design = prepare(X, y, **request.design, keep_rows=any(value.needs_rows for value in criteria))
    if request.family == "gaussian":
        return design
    if quasi and design.encoder.classes is None:  # so that the same rows can be read again
        design = design._replace(encoder=replace(design.encoder, classes=AMOUNTS))
    needs_dispersion = any(isinstance(value, QAIC) and value.dispersion is None for value in criteria)
    return design._replace(problem=glm_problem(design.problem, BY_NAME[request.family], needs_dispersion))


def prepare_search(X: Any, y: Any, request: Options, criteria: Criteria) -> tuple[Design, Setting]:
    """Refuse the criteria that the request rules out, and only then read the data."""
    for name, value in criteria.items():
        value.check_family(request.family)
        if value.needs_rows and isinstance(X, Moments):
            raise UsageError(f"{name} needs the rows, which Moments do not keep. Pass X and y instead.")
        if isinstance(value, SelectOnly) and request.method != "exhaustive":
            raise UsageError(f"{name} has only an exact search, so it does not work with method={request.method!r}.")
    design = design_of(X, y, request, criteria.values())
    return design, setting_for(*design, request, capped=bool(criteria))
