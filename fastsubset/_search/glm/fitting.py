"""Exact fits of binomial and Poisson models."""

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np

from fastsubset._errors import DataError
from fastsubset._families import Family
from fastsubset._glm_problem import GlmFits, GlmProblem
from fastsubset._kernels.glm.fit import Fits, fit
from fastsubset._kernels.glm.layout import SEPARATED, UNSETTLED, Sample
from fastsubset._kernels.glm.workspace import new_newton
from fastsubset._kernels.layout import Columns, Terms
from fastsubset._kernels.memory import aligned, round_up
from fastsubset._problem import RSS_FLOOR, Bools, Floats, Ints, Models, Problem, Rows

from ..fitting import Fitter
from ..packing import pack_columns, pack_terms

MAX_STEPS = 500
_VANISHED = 1e-10  # of the null deviance: a separated model that leaves less fits exactly in the limit
_UNSEEN = 1e-6  # if that is also less than this
_SAMPLED_ROWS = 1000
_PLAIN = -1  # in place of a number of coefficients: not even the trace is wanted
_BATCH_CELLS = 1 << 20
_CHEAP = 1e10  # rows times columns squared
_CAUTION = 1e-8


class Packed(NamedTuple):
    """A problem as the kernels read it. Column j of the sample is that of the rows, less centres[j], over scales[j]."""

    terms: Terms
    columns: Columns
    sample: Sample
    centres: Floats
    scales: Floats


class Outcomes(NamedTuple):
    """Per model. The last three are for the sample's columns, and only for a batch of one size."""

    deviance: Floats
    separated: Bools
    trace: Floats
    source: Ints
    beta: Floats
    root: Floats


def pack(problem: GlmProblem) -> Packed:
    rows, family, count = problem.rows, problem.family, problem.columns
    assert rows is not None
    n, stride = len(rows.y), round_up(len(rows.y))
    block = aligned((count + 6) * stride).reshape(count + 6, stride)
    values, (y, weight, trials, offset, saturated) = block[: count + 1], block[count + 1 :]
    # Unlike a mean, a median is not drawn to an outlier, and it keeps the zeros of a rare indicator exact.
    sampled = rows.X[:: max(n // _SAMPLED_ROWS, 1)]
    centres = np.partition(sampled, len(sampled) // 2, axis=0)[len(sampled) // 2] * problem.intercept
    scales = problem.scales[:count] / np.sqrt(problem.weight_sum)
    np.subtract(rows.X.T, centres[:, None], out=values[:count, :n])
    values[:count] /= scales[:, None]
    values[count, :n], y[:n], offset[:n], saturated[:n] = 1.0, rows.y, rows.offset, family.conjugate(rows.y)
    weight[:n], trials[:n] = rows.weights * rows.frequencies / problem.null_deviance, rows.weights
    start = problem.null_intercept
    magnitudes = 1 + np.abs(saturated) + y * (1 + np.abs(offset) + abs(start))
    sample = Sample(
        family=family.code,
        n=n,
        stride=stride,
        p=count,
        intercept=bool(problem.intercept),
        start=start,
        variance=float(np.average(family.variance(rows.offset + start), weights=weight[:n])),
        typical=float(problem.total / problem.n),
        rounding=float(4 * np.finfo(float).eps * weight @ magnitudes),
        values=values.reshape(-1),
        owner=np.append(np.repeat(np.arange(problem.terms), np.diff(problem.starts)), problem.terms),
        y=y,
        weight=weight,
        trials=trials,
        offset=offset,
        saturated=saturated,
    )
    return Packed(pack_terms(problem), pack_columns(problem), sample, centres, scales)


class GlmFitter(Fitter):
    """Fits batches of one problem's models by Newton's method, once QR has judged their rank."""

    def __init__(self, packed: Packed, total: float) -> None:
        super().__init__(packed.terms, packed.columns, total)
        self.packed, self._newton = packed, new_newton(packed.sample, packed.sample.p)

    def rank(self, which: Bools, check: bool = True) -> tuple[Models, Bools]:
        """Like `fit`, but with nothing of use in place of the deviance."""
        return super().fit(which, check)

    def fit(self, which: Bools, check: bool = True) -> tuple[Models, Bools]:
        models, valid = self.rank(which, check)
        wanted = valid if check else ~valid
        models.rss[wanted] = self.fits(models.which[wanted], _PLAIN).deviance
        return models, valid

    def fits(self, which: Bools, coefficients: int = 0) -> Outcomes:
        """`coefficients` is how many every model has, if they are wanted."""
        which, packed, count = np.array(which, np.bool_, order="C"), self.packed, len(which)
        (share, trace), status, width = np.zeros((2, count)), np.empty(count, np.int64), max(coefficients, 0)
        details = np.empty((count, width), np.int64), np.empty((count, width)), np.empty((count, width, width))
        fits = Fits(count, MAX_STEPS, which.view(np.uint8), share, status, trace, coefficients, *details)
        fit(packed.terms, packed.columns, self.factor, packed.sample, self._newton, fits)
        if (status == UNSETTLED).any():
            raise DataError(
                f"The fit of a model of {which[status == UNSETTLED][0].sum()} terms did not converge, so the models "
                "cannot be ranked. Look for extreme values in the predictors, the weights and the offset."
            )
        exact = share < (status == SEPARATED) * min(_VANISHED, _UNSEEN / self._total) + 16 * packed.sample.rounding
        share[exact], trace[exact] = RSS_FLOOR, 0.0
        return Outcomes(share * self._total, status == SEPARATED, trace, *details)

    def solve(self, which: Bools) -> tuple[Outcomes, Floats]:
        """One model's outcome, and its linear predictor."""
        return self.fits(which[None], _PLAIN), self._newton.eta[: self.packed.sample.n].copy()


def fit_glms(problem: GlmProblem, models: Models) -> Iterator[GlmFits]:
    """The coefficients of the models and their covariance, a part at a time."""
    fitter, first = GlmFitter(pack(problem), problem.total), int(problem.intercept)
    shifts = (problem.means[:-1] - fitter.packed.centres) / fitter.packed.scales
    for size in np.unique(models.size).tolist():
        alike, step = np.flatnonzero(models.size == size), max(1, _BATCH_CELLS // (size + 1) ** 2)
        for rows in np.split(alike, range(step, len(alike), step)):
            fits = fitter.fits(models.which[rows], size + first)
            columns = fits.source[:, first:]
            # From the sample's columns to the problem's.
            change = np.tile(np.eye(size + 1) * problem.weight_sum**0.5, (len(rows), 1, 1))
            change[:, 0, 0], change[:, 0, 1:] = 1.0, shifts[columns]
            change = change[:, :, 1 - first :]
            root = np.zeros((len(rows), size + 1, size + 1))
            root[:, :, 1 - first :] = change @ fits.root.mT / problem.total**0.5
            yield GlmFits(rows, columns, (change @ fits.beta[:, :, None])[:, :, 0], root, fits.trace, fits.separated)


def glm_problem(problem: Problem, family: Family, thorough: bool = False) -> GlmProblem:
    """The problem of fitting a family to this one's rows. Unless `thorough`, a dear fit of all the terms is skipped."""
    rows = problem.rows
    assert rows is not None
    weights, top = rows.weights * rows.frequencies, rows.offset.max()
    mean = np.average(rows.y, weights=weights, keepdims=True)
    guess = family.link(mean)[0] - top - np.log(np.average(np.exp(rows.offset - top), weights=weights))
    saturated = rows.frequencies @ (rows.weights * family.conjugate(rows.y) + family.log_base(rows.y, rows.weights))
    rough = GlmProblem(
        **{field.name: getattr(problem, field.name) for field in fields(problem)},
        family=family,
        null_deviance=float(weights @ rows.y),  # only a scale for the fit below
        null_intercept=float(guess) if problem.intercept else 0.0,
        saturated=-2 * float(saturated),
    )
    null, eta = GlmFitter(pack(rough), rough.total).solve(np.zeros(problem.terms, np.bool_))
    if null.deviance[0] <= RSS_FLOOR * rough.total or null.separated[0]:
        raise DataError("The model without terms fits the response exactly, so there is nothing to explain.")
    ready = replace(rough, null_deviance=float(null.deviance[0]), null_intercept=float(eta[0] - rows.offset[0]))
    return _with_largest(ready, rows) if thorough or len(rows.y) * problem.columns**2 < _CHEAP else ready


def _with_largest(problem: GlmProblem, rows: Rows) -> GlmProblem:
    fitter, every = GlmFitter(pack(problem), problem.total), np.ones(problem.terms, np.bool_)
    spare = problem.n - problem.intercept - fitter.rank(every[None], check=False)[0].size[0]
    if spare <= 0:
        return problem
    try:
        fit, eta = fitter.solve(every)
    except DataError:  # no search depends on it
        return problem
    squares = (rows.y - problem.family.mean(eta)) ** 2 / np.maximum(problem.family.variance(eta), 1e-300)
    return replace(
        problem,
        least_deviance=max(float(fit.deviance[0]) - _CAUTION * problem.total, 0.0),
        dispersion=float(rows.weights * rows.frequencies @ squares / spare),
        separates=bool(fit.separated[0]),
    )
