"""The fit and the search, compiled for risk sets."""

from typing import Any

from fastsubset._kernels.glm.fit import fit as fit_rows
from fastsubset._kernels.glm.versions import in_place_of
from fastsubset._kernels.glm_search.advance import advance as advance_rows
from fastsubset._kernels.runtime.compile import entry, kernel

from .layout import RiskRows

_fit, _advance = kernel(fit_rows.py_func), kernel(advance_rows.py_func)


@in_place_of(fit_rows, RiskRows)
@entry
def fit(*args: Any) -> Any:
    return _fit(*args)


@in_place_of(advance_rows, RiskRows)
@entry
def advance(*args: Any) -> Any:
    return _advance(*args)
