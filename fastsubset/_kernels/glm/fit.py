"""Fit given models from a cold start. Every deviance that is reported comes from here."""

from typing import NamedTuple

from ..compile import entry, kernel
from ..elementary import clear
from ..lanes import DOUBLES, copy_lanes, load, total, zeros
from ..layout import IN, Columns, Factor, Terms
from ..memory import Pointer, at, copy, pointers
from ..qr import has_idle_term, span, take
from .layout import CONVERGED, PARKED, SEPARATED, UNSETTLED, Newton, Sample
from .newton import begin, find_step, recall, restore, take_step
from .products import combine

_NEGLIGIBLE = 1e-14
_SETTLED = 1e-16  # a decrement that ends a fit
_STALLED = 1e-11  # one that ends it if it will not fall further
_HALVINGS = 100
_PATIENCE = 8  # steps
_ENDLESS = 1e8  # stands for the standard error along a direction that separates rows


class Fits(NamedTuple):
    models: int
    steps: int  # at most, for each
    which: Pointer  # models by terms
    deviance: Pointer
    status: Pointer
    trace: Pointer  # TIC's, if `detail` is not -1
    detail: int  # if above 0, every model has so many coefficients, and the rest is filled in
    source: Pointer
    beta: Pointer
    root: Pointer  # the covariance is root.T @ root, over the null deviance


@kernel
def take_basis(
    terms: Terms, columns: Columns, factor: Factor, sample: Sample, newton: Newton, state: Pointer
) -> tuple[int, bool]:
    """Give the fit the intercept and the columns that carry the rank of the terms that are IN.

    Returns that rank, and whether an idle term leaves no valid model.
    """
    count = take(terms, columns, factor, state, IN, 0)
    rank = span(columns, factor, count, count)
    newton.source[0] = sample.p
    for row in range(rank):
        newton.source[sample.intercept + row] = factor.source[factor.basis[row]]
    return rank, has_idle_term(terms, factor, state, count, rank)


@kernel
def _is_separated(sample: Sample, newton: Newton) -> bool:
    """Whether, with nothing left to gain, some rows are still on their way to infinity, or have arrived."""
    for index in range(newton.progress[0].count):
        if newton.role[index] == PARKED:
            return True
    for row in range(sample.n):  # noqa: SIM110
        if abs(newton.change[row]) > 0.5 + 1e-3 * abs(newton.eta[row]):
            return True
    return False


@kernel
def _converge(sample: Sample, newton: Newton, steps: int) -> int:
    progress, stalled = newton.progress[0], 0
    for _ in range(steps):
        find_step(sample, newton)
        if progress.decrement > _SETTLED and recall(sample, newton, _NEGLIGIBLE):
            continue
        before = progress.deviance
        moved = progress.decrement > _SETTLED and take_step(sample, newton, _NEGLIGIBLE, 0.0, _HALVINGS)
        small = progress.decrement < _STALLED + sample.rounding
        stalled += small and before - progress.deviance < 0.1 * progress.decrement + sample.rounding
        if small and (not moved or stalled > _PATIENCE):
            return SEPARATED if _is_separated(sample, newton) else CONVERGED
        if not moved:
            break
    return UNSETTLED


@kernel
def _trace(sample: Sample, newton: Newton) -> float:
    """The trace of the inverse Hessian times the scores' outer products. It overwrites `change`."""
    progress, sums = newton.progress[0], zeros(newton.eta)
    for index in range(progress.count):
        clear(newton.change, sample.stride)
        combine(sample, newton, at(newton.root, index * progress.stride), index + 1, newton.change)
        for row in range(0, sample.stride, DOUBLES):
            score = (load(sample.y, row) - load(newton.mean, row)) * load(newton.change, row)
            sums += load(sample.weight, row) * load(sample.trials, row) * score * score
    return total(sums)


@kernel
def _describe(newton: Newton, fits: Fits, model: int) -> None:
    count, stride, row = fits.detail, newton.progress[0].stride, newton.first
    for index in range(count):
        fits.source[model * count + index] = newton.source[index]
        fits.beta[model * count + index] = newton.beta[index] + newton.step[index] * (fits.status[model] == CONVERGED)
        copy_lanes(row, at(newton.root, index * stride), count)
        if newton.role[index] == PARKED:
            row[index] = _ENDLESS
        restore(newton, row)
        copy(at(fits.root, (model * count + index) * count), row, count)


@entry
def fit(terms_: Terms, columns_: Columns, factor_: Factor, sample_: Sample, newton_: Newton, fits_: Fits) -> None:
    """Fill in `fits`. The last model's linear predictor stays in `newton`."""
    terms, columns, factor = pointers(terms_), pointers(columns_), pointers(factor_)
    sample, newton, fits = pointers(sample_), pointers(newton_), pointers(fits_)
    for model in range(fits.models):
        rank = take_basis(terms, columns, factor, sample, newton, at(fits.which, model * terms.p))[0]
        for index in range(sample.intercept + rank):
            newton.beta[index] = sample.start if newton.source[index] == sample.p else 0.0
        begin(sample, newton, sample.intercept + rank, _NEGLIGIBLE, 0.0)
        fits.status[model] = _converge(sample, newton, fits.steps)
        fits.deviance[model] = newton.progress[0].deviance
        if fits.detail >= 0:
            fits.trace[model] = _trace(sample, newton)
            _describe(newton, fits, model)
