"""Fit given models to convergence. Every deviance that is reported comes from here."""

import math
from typing import NamedTuple

from fastsubset._kernels.runtime.compile import entry, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, copy_lanes, load, total, zeros
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import Pointer, at, copy, halted, pointers
from fastsubset._kernels.tree.layout import IN, Columns, Reflections, Terms
from fastsubset._kernels.tree.qr import has_idle_term, span, take

from .families import is_canonical
from .layout import CONVERGED, DEVIANCE, GOING, HEAD, PARKED, SEPARATED, STATUS, TRACE, UNSETTLED, GlmRows, Newton
from .newton import begin, find_step, recall, restore, rounding, take_step
from .products import CHUNK, combine_chunk
from .versions import replaceable

_NEGLIGIBLE = 1e-14  # of a typical row's deviance
_SETTLED = 1e-16  # of the unit: a decrement that ends a fit
_STALLED = 1e-11  # of that and the deviance: one that ends it if it will not fall further
_VANISHED = 10 * _STALLED  # a separated model that leaves less fits exactly in the limit
_FAINT = 1e-12  # of a typical row's deviance: a gain that is small, yet not lost in the other rows' rounding
_HALVINGS = 100
_PATIENCE = 8  # steps
_ENDLESS = 1e8  # stands for the standard error along a direction that separates rows


class NewtonFits(NamedTuple):
    models: int
    steps: int  # at most, for each
    which: Pointer  # models by terms
    starts: Pointer  # per model and column of the sample: the coefficient to start from,
    spacing: int  # and how far apart the models are in that; 0 if they start alike
    going: bool  # the first of them has been begun
    ends: Pointer  # of each finished model's record
    records: Pointer  # see layout.py; the covariance is root.T @ root, over the null deviance
    room: int  # no model is begun after the records have reached this length


@kernel
def take_basis(
    terms: Terms, columns: Columns, factor: Reflections, sample: GlmRows, newton: Newton, state: Pointer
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


@replaceable
def is_fleeing(sample: GlmRows, newton: Newton) -> bool:
    """Whether the step takes some row far. On its way to infinity, a row's η moves by 1 or more in every step.

    In the thinner tails of other links it moves by as little as 1/35.
    """
    far = 0.5 if is_canonical(sample.family) else 0.01
    for row in range(sample.n):  # noqa: SIM110
        if abs(newton.change[row]) > far + 1e-3 * abs(newton.eta[row]):
            return True
    return False


@kernel
def _is_separated(sample: GlmRows, newton: Newton) -> bool:
    """Whether, with nothing left to gain, some rows are still on their way to infinity, or have arrived."""
    for index in range(newton.progress[0].count):
        if newton.role[index] == PARKED:
            return True
    return newton.progress[0].fled != 0 or is_fleeing(sample, newton)


@kernel
def _iterate(sample: GlmRows, newton: Newton) -> int:
    """Take one step, and return the state of the fit."""
    progress = newton.progress[0]
    before, previous = progress.deviance, progress.decrement
    find_step(sample, newton)
    settled, noise = progress.decrement <= _SETTLED * sample.unit, rounding(sample, before)
    if not settled and recall(sample, newton, _NEGLIGIBLE):
        return GOING
    moved = not settled and take_step(sample, newton, _NEGLIGIBLE, 0.0, _HALVINGS)
    small = progress.decrement < _STALLED * min(sample.unit + before, 1.0) + noise
    gained = before - progress.deviance >= 0.1 * progress.decrement + noise or progress.decrement < 0.5 * previous
    progress.stalled += small and not gained
    if progress.decrement < _FAINT * sample.unit / sample.n + sample.blur**2 and not progress.fled:
        progress.fled = is_fleeing(sample, newton)
    if small and (not moved or progress.stalled > _PATIENCE):
        return SEPARATED if _is_separated(sample, newton) else CONVERGED
    return GOING if moved else UNSETTLED


@replaceable
def trace(sample: GlmRows, newton: Newton) -> float:
    """The trace of the inverse Hessian times the scores' outer products. It overwrites `change`."""
    progress, sums = newton.progress[0], zeros(newton.eta)
    for start in range(0, sample.stride, CHUNK):
        stop = min(start + CHUNK, sample.stride)
        for index in range(progress.count):
            if halted(newton.halt):
                return 0.0
            clear(at(newton.change, start), stop - start)
            combine_chunk(sample, newton, at(newton.root, index * progress.stride), index + 1, newton.change, start)
            for row in range(start, stop, DOUBLES):
                score = (load(sample.y, row) - load(newton.mean, row)) * load(newton.change, row)
                sums += load(sample.weight, row) * load(sample.trials, row) * score * score
    return total(sums)


@kernel
def _describe(sample: GlmRows, newton: Newton, status: int, record: Pointer) -> None:
    progress, row = newton.progress[0], newton.first
    count = progress.count
    record[DEVIANCE], record[STATUS], record[TRACE] = progress.deviance, status, trace(sample, newton)
    if record[DEVIANCE] < sample.exact + (status == SEPARATED) * _VANISHED * sample.unit:
        record[DEVIANCE] = record[TRACE] = 0.0
    for index in range(count):
        record[HEAD + index] = newton.source[index]
        record[HEAD + count + index] = newton.beta[index] + newton.step[index] * (status == CONVERGED)
        copy_lanes(row, at(newton.root, index * progress.stride), count)
        if newton.role[index] == PARKED:
            row[index] = _ENDLESS / math.sqrt(sample.unit)
        restore(newton, row)
        copy(at(record, HEAD + (2 + index) * count), row, count)


@entry
def fit(
    terms_: Terms,
    columns_: Columns,
    factor_: Reflections,
    sample_: GlmRows,
    newton_: Newton,
    fits_: NewtonFits,
    budget: float,
) -> int:
    """Fit for about `budget` nanoseconds, and return how many models were finished. The next may have been begun."""
    terms, columns, factor = pointers(terms_), pointers(columns_), pointers(factor_)
    sample, newton, fits = pointers(sample_), pointers(newton_), pointers(fits_)
    progress, model, end, going = newton.progress[0], 0, 0, fits.going
    progress.work = 0.0
    while model < fits.models and end < fits.room and progress.work <= budget and not halted(newton.halt):
        if not going:
            rank = take_basis(terms, columns, factor, sample, newton, at(fits.which, model * terms.p))[0]
            for index in range(sample.intercept + rank):
                newton.beta[index] = fits.starts[model * fits.spacing + newton.source[index]]
            begin(sample, newton, sample.intercept + rank, _NEGLIGIBLE, 0.0)
            progress.steps, progress.stalled, progress.fled, progress.decrement = 0, 0, 0, math.inf
        status = _iterate(sample, newton) if progress.steps < fits.steps else UNSETTLED
        progress.steps, going = progress.steps + 1, status == GOING
        if not going:
            _describe(sample, newton, status, at(fits.records, end))
            end += HEAD + progress.count * (progress.count + 2)
            fits.ends[model], progress.steps, model = end, 0, model + 1
    return model
