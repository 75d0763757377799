"""The chance of surviving past some times, under one model or a weighted list of them."""

from typing import Any

import numpy as np

from fastsubset._core.errors import UsageError
from fastsubset._core.findings import Drawn
from fastsubset._core.problem import Floats
from fastsubset._family.problem import GlmProblem
from fastsubset._results.record.origin import Origin


def survival(origin: Origin, drawn: Drawn, new: Any, X: Floats, offset: Floats, times: Any, plain: bool) -> Floats:
    """Rows by times. `X` is the design of the `new` rows. Unless `plain`, an interval or a scale was asked for."""
    problem = origin.problem
    if not origin.family.has_times:
        raise UsageError(f"A {origin.family.name} model has no survival curve, so leave out times=.")
    if not plain:
        raise UsageError("times= gives the chance of survival, which has no interval or scale. Leave those out.")
    assert isinstance(problem, GlmProblem)
    assert problem.timeline is not None
    times, strata = _read_times(times), origin.encoder.strata_of(new)
    known, rows = np.unique(strata, return_inverse=True)
    places, scaled = problem.timeline.places(known, times.ravel()), (X - problem.means[:-1]) / problem.scales[:-1]
    chances = np.zeros((len(X), times.size))
    for which, weight in zip(drawn.models.which, drawn.weights, strict=True):
        kept = origin.fits[which.tobytes()]
        assert kept.baseline is not None
        eta = scaled[:, kept.columns] @ kept.coef[1:] + offset
        with np.errstate(over="ignore"):
            chances += weight * np.exp(-np.exp(problem.timeline.read(kept.baseline, places)[rows] + eta[:, None]))
    chances[strata < 0] = np.nan
    return np.minimum(chances, 1.0).reshape(len(X), *times.shape)


def _read_times(given: Any) -> Floats:
    try:
        times = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError):
        times = np.array(np.nan)
    if times.ndim > 1 or not (times >= 0).all():
        raise UsageError("times must be a number or a list of numbers, none of them negative or missing.")
    return times
