"""The baseline hazard of a model that has risk sets. It needs the rows, so it is made with the model's fit."""

import numpy as np

from fastsubset._core.problem import Floats, Ints
from fastsubset._family.problem import GlmProblem

from .glm_packing import pack

_EXACT_CELLS = 1 << 21  # of the baselines of a result that are kept at every event


def baseline(problem: GlmProblem, place: int, columns: Ints, coef: Floats) -> Floats | None:
    """Of the model at this place in a batch. Those far down a long one are kept only at the timeline's knots."""
    rows, timeline = problem.rows, problem.timeline
    if timeline is None:
        return None
    sets = pack(problem).sets
    assert rows is not None
    assert sets is not None
    eta = (np.take(rows.X, columns, axis=1) - problem.means[columns]) @ (coef[1:] / problem.scales[columns])
    logs = sets.hazards((eta + rows.offset)[sets.order]).by_time
    return logs if place * len(logs) < _EXACT_CELLS else logs[timeline.knots]
