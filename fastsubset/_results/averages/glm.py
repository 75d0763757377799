"""Averages of models that need the rows. The fits that an average may need later are made while it has them."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from fastsubset._core.batches import first_copies
from fastsubset._core.clock import OutOfTime, check, overtime
from fastsubset._core.findings import Covered, Drawn, Summed
from fastsubset._core.problem import Bools, Floats, Ints, Models
from fastsubset._criteria.quasi import inflated
from fastsubset._family.problem import GlmProblem
from fastsubset._fitting.glm_fit import Book, Kept, endless_part, keep_fits
from fastsubset._fitting.profile import fits_of, fitter_for
from fastsubset._results.tables.result import Result

from .assembly import assemble
from .average import HALF, Average
from .mixture import Estimates, Mixture

_BATCH_TIME = 0.03  # seconds


@dataclass(frozen=True)
class GlmEstimator:
    """It fits the models if the problem has its rows, and otherwise looks them up."""

    problem: GlmProblem
    book: Book
    scale = 1.0

    @property
    def coefficients(self) -> int:
        return self.problem.columns + 1

    def estimate(self, models: Models) -> Iterator[Estimates]:
        if self.problem.rows is not None:
            yield from (self._estimates(*part[:4], *part[5:7]) for part in fits_of(self.problem, models))
            return
        for size in np.unique(models.size):
            rows = np.flatnonzero(models.size == size)
            kept = [self.book[which.tobytes()] for which in models.which[rows]]
            columns, coef, root, _, separated, _, dispersion = map(
                np.array, zip(*(one[:7] for one in kept), strict=True)
            )
            yield self._estimates(rows, columns, coef, root, separated, dispersion)

    def _estimates(
        self, rows: Ints, columns: Ints, coef: Floats, root: Floats, separated: Bools, dispersion: Floats
    ) -> Estimates:
        places, variance = np.insert(columns + 1, 0, 0, axis=1), dispersion * self.problem.inflation
        endless = endless_part(self.problem, root * separated[:, None, None]) if separated.any() else None
        df = np.full(len(rows), np.inf)
        return Estimates(rows, places, coef, root * np.sqrt(variance)[:, None, None], variance, df, endless)


def assemble_glm(listed: Result, covered: Covered, problem: GlmProblem, label: str, top: int) -> Average:
    """It keeps the fits of the table, of the models that stand for the rest, and of the median-probability model.

    If the time ends first, the worst models are left out.
    """
    ((_, rating),) = (listed._ratings or {}).items()
    fitted = inflated(problem, rating.criterion)
    fitted.memo.update(problem.memo)
    estimator = GlmEstimator(fitted, {})
    if (summed := covered.summed) is None:
        listed, summed, whole = _pool_list(listed, estimator)
        covered = covered._replace(exact=covered.exact and whole)
    endless, pooled = summed.pooled.endless, summed.pooled._replace(endless=None)
    mixed = assemble(listed, covered._replace(summed=summed._replace(pooled=pooled)), estimator, label, top)

    batches = [mixed._top._models]
    with suppress(OutOfTime), overtime():
        batches.append(fitter_for(fitted).valid((pooled.inclusion >= HALF)[None]))
    models, stored = Models.join(batches), replace(fitted, rows=None)
    book = dict(keep_fits(fitted, models.take(first_copies(models.which))))
    drawn = _keep_drawn(fitted, mixed._mixture.drawn, book, timed=covered.summed is not None)
    origin = mixed._origin._replace(problem=stored, fits=book)
    mixture = Mixture(drawn, GlmEstimator(stored, book), endless)
    return replace(mixed, _origin=origin, _top=replace(mixed._top, _origin=origin), _mixture=mixture)


def _pool_list(listed: Result, estimator: GlmEstimator) -> tuple[Result, Summed, bool]:
    """The models that there was time for, their sums, and whether that is all of them."""
    ((name, rating),) = (listed._ratings or {}).items()
    weights = np.exp((rating.values.min() - rating.values) / 2)
    pooled, mixture = Mixture(Drawn(listed._models, weights / weights.sum()), estimator).pool_until(_is_late)
    rows = np.arange(len(mixture.drawn.weights))
    reference = float(rating.values.min() - 2 * np.log(weights[rows].sum()))
    summed = Summed(pooled._replace(endless=mixture.endless), reference, mixture.drawn, len(rows))
    pooled_list = replace(listed, _models=mixture.drawn.models, _ratings={name: rating.take(rows, 0)})
    return pooled_list, summed, len(rows) == len(listed)


def _keep_drawn(problem: GlmProblem, drawn: Drawn, book: dict[bytes, Kept], timed: bool) -> Drawn:
    """Add the models' fits to the book. If time runs out, a random part of them stands for all."""
    (models, weights), done, batch = drawn, 0, 1
    with np.errstate(divide="ignore", over="ignore"):
        order = np.argsort(waits := np.random.default_rng(0).standard_exponential(len(weights)) / weights)
    with overtime():
        while done < len(order) and not (timed and done and _is_late()):
            began = time.monotonic()
            for key, kept in keep_fits(problem, models.take(order[done : done + batch]), len(book)).items():
                book.setdefault(key, kept)
            done, batch = done + batch, batch * (1 + (time.monotonic() - began < _BATCH_TIME))
    if done >= len(order):
        return drawn
    rows = order[: min(done, np.count_nonzero(weights))]
    shares = weights[rows] / -np.expm1(-weights[rows] * waits[order[done]])  # over each one's chance to be so early
    return Drawn(models.take(rows), shares / shares.sum())


def _is_late() -> bool:
    with suppress(OutOfTime):
        check()
        return False
    return True
