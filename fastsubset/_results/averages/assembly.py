"""From what the searches found to an average."""

import numpy as np

from fastsubset._core.findings import Covered, Drawn
from fastsubset._results.tables.result import Result

from .average import Average, Extent
from .mixture import Estimator, Mixture


def assemble(listed: Result, covered: Covered, estimator: Estimator, label: str, top: int) -> Average:
    """`listed` has the models that were found, best first, rated by the one criterion."""
    ((name, rating),) = (listed._ratings or {}).items()
    weights = np.exp((rating.values.min() - rating.values) / 2)
    reference = rating.values.min() - 2 * np.log(weights.sum())
    if covered.summed is None:
        mixture = Mixture(Drawn(listed._models, weights / weights.sum()), estimator)
        pooled, count = mixture.pool(), len(listed)
    else:
        pooled, whole, drawn, count, *_ = covered.summed
        mixture, reference = Mixture(drawn, estimator), min(whole, reference)  # no total is below the table's own
    rows = np.arange(min(top, len(listed)))
    table = Result(listed._origin, listed._models.take(rows), {name: rating.take(rows, 0)}, None)
    bounds = covered.summed and covered.summed.skipped or ()
    extent = Extent(label, count, bool(covered.exact), covered.chains, covered.converged, *bounds)
    return Average(listed._origin, table, float(reference), pooled, mixture.thinned(), extent)
