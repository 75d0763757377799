"""The moments of weighted models of a family that needs the rows, in memory that does not grow with their number."""

import math
from collections.abc import Sequence

import numpy as np

from fastsubset._core.findings import Drawn, Pooled, Summed
from fastsubset._core.problem import Floats, Models
from fastsubset._family.problem import GlmProblem
from fastsubset._fitting.glm_fit import endless_part
from fastsubset._fitting.glm_packing import pack
from fastsubset._fitting.profile import fits_of
from fastsubset._kernels.glm_average.layout import Solutions, new_spread
from fastsubset._kernels.glm_average.pool import add_solutions

_PROFILED = 30.0  # fits at a fixed θ that it takes to fit θ, with their share of Python


def fit_work(problem: GlmProblem, size: float) -> float:
    """Rough nanoseconds for the general fitter to fit a model of this size."""
    work = 1e4 + pack(problem).sample.n * (15.0 if problem.family.canonical else 50.0) * (1 + size / 8 + size**2 / 150)
    return _PROFILED * (work + 5e4) if problem.family.profiled else work


def centre_of(problem: GlmProblem, best: Models) -> Floats:
    centre, part = np.zeros(problem.columns + 1), next(fits_of(problem, best.take(np.arange(1))))
    centre[np.append(0, part.columns[0] + 1)] = part.coef[0]
    return centre


class Tally:
    """One thread at a time adds to it. All its sums are in units of exp(peak)."""

    def __init__(self, problem: GlmProblem, centre: Floats, peak: float = 0.0, sharing: "Tally | None" = None) -> None:
        """Tallies of one thread may share their squares, if no log weight is ever above the peak."""
        self.problem, self.spread = problem, new_spread(centre)
        if sharing is not None:
            self.spread = self.spread._replace(second=sharing.spread.second)
        self.peak, self.weight, self.variance = peak, 0.0, 0.0
        self.inclusion, self.sizes = np.zeros(problem.terms), np.zeros(problem.columns + 1)
        self.endless: Floats | None = None

    @property
    def mean(self) -> Floats:
        return np.asarray(self.spread.centre + self.spread.first / self.weight)

    def add(self, models: Models, log_weights: Floats, solved: Solutions, dispersion: Floats) -> None:
        if (peak := float(log_weights.max(initial=-np.inf))) > self.peak:
            scale, self.peak = math.exp(self.peak - peak), peak
            self.weight, self.variance = scale * self.weight, scale * self.variance
            for sums in (self.inclusion, self.sizes, self.spread.first, self.spread.second):
                sums *= scale
        weights, variances = np.exp(log_weights - self.peak), dispersion * self.problem.inflation
        add_solutions(pack(self.problem).terms, self.spread, solved, weights, variances)
        self.weight, self.variance = self.weight + float(weights.sum()), self.variance + float(weights @ variances)
        self.inclusion += np.einsum("i,ij->j", weights, models.which)
        self.sizes += np.bincount(models.size, weights, len(self.sizes))

    def fit_and_add(self, models: Models, log_weights: Floats) -> None:
        """By the general fitter."""
        for part in fits_of(self.problem, models):
            (count, side), places = part.coef.shape, np.insert(part.columns + 1, 0, 0, axis=1)
            arrays = (np.ravel(array) for array in (places, part.coef, part.root @ part.root.mT))
            solved = Solutions(count, side, np.full(count, side), *arrays)
            self.add(models.take(part.rows), log_weights[part.rows], solved, part.dispersion)
            if (separated := part.separated & (np.exp(log_weights[part.rows] - self.peak) > 0)).any():
                root, places = endless_part(self.problem, part.root[separated]), places[separated]
                self.endless = np.zeros_like(self.spread.second) if self.endless is None else self.endless
                np.add.at(self.endless, (places[:, :, None], places[:, None, :]), root @ root.mT)


def pool_tallies(parts: Sequence[Tally]) -> tuple[Pooled, float]:
    """The moments of all the parts together, and the log of their total weight."""
    peak = max(part.peak for part in parts)
    shares = np.exp([part.peak - peak for part in parts])
    weight = float(shares @ [part.weight for part in parts])
    shares /= weight
    deviation, variance = shares @ [part.spread.first for part in parts], shares @ [part.variance for part in parts]
    squares = {id(part.spread.second): (share, part.spread.second) for share, part in zip(shares, parts, strict=True)}
    covariance = sum(share * square for share, square in squares.values()) - np.outer(deviation, deviation)
    inclusion, sizes = np.minimum(shares @ [part.inclusion for part in parts], 1.0), shares @ [p.sizes for p in parts]
    mean = parts[0].spread.centre + deviation
    found = [part.endless for part in parts if part.endless is not None and part.endless.any()]
    endless = np.sum(found, axis=0) if found else None
    return Pooled(inclusion, sizes, mean, covariance, float(variance), math.inf, endless), peak + math.log(weight)


def sum_known(problem: GlmProblem, models: Models, scores: Floats) -> Summed:
    """Of a few models, best first, whose fits have been made."""
    tally, log_weights = Tally(problem, centre_of(problem, models)), (scores[0] - scores) / 2
    tally.fit_and_add(models, log_weights)
    pooled, log_total = pool_tallies([tally])
    drawn = Drawn(models, np.exp(log_weights - log_total))
    return Summed(pooled, scores[0] - 2 * log_total, drawn, len(scores))
