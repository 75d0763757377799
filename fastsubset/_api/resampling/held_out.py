"""What the folds predicted for the rows that they did not see."""

from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.problem import Floats, Ints, Rows


class HeldOut(NamedTuple):
    """Each row that some fold held out."""

    index: Any  # the caller's pandas index, or else the rows' positions
    predictions: Floats  # rows by choices
    y: Floats | None  # None if the predictions are not of its mean
    weights: Floats

    def auc(self) -> Floats:
        """For each choice, the chance that a success has a higher prediction than a failure. A tie counts half."""
        assert self.y is not None
        areas = []
        for predicted in self.predictions.T:
            rank = np.unique(predicted, return_inverse=True)[1]
            successes, failures = (np.bincount(rank, self.weights * share) for share in (self.y, 1 - self.y))
            with np.errstate(invalid="ignore"):
                areas.append(successes @ (failures.cumsum() - failures / 2) / (successes.sum() * failures.sum()))
        return np.array(areas)


class FoldForecast(NamedTuple):
    rows: Ints
    copies: Floats  # of each, that were held out
    predictions: Floats  # rows by choices


def pool_forecasts(forecasts: list[FoldForecast], rows: Rows, index: Any, of_mean: bool) -> HeldOut:
    """A row that was held out several times gets the mean of its predictions."""
    sums, times = np.zeros((len(rows.y), forecasts[0].predictions.shape[1])), np.zeros(len(rows.y))
    for places, copies, predictions in forecasts:
        sums[places] += copies[:, None] * predictions
        times[places] += copies
    met = times > 0
    weights = (rows.weights * rows.frequencies)[met]
    return HeldOut(index[met], sums[met] / times[met, None], rows.y[met] if of_mean else None, weights)
