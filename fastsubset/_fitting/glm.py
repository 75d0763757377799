"""Exact fits of the families that need the rows. Each is made once, in short steps."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.clock import OutOfTime, check, halt_flag, time_left, watched
from fastsubset._core.errors import DataError
from fastsubset._core.problem import RSS_FLOOR, Bools, Floats, Ints, Models, Problem, Rows
from fastsubset._family.base import Family, fractional
from fastsubset._family.problem import GlmFits, GlmProblem, likelihood_of
from fastsubset._family.risk_sets import RiskSets
from fastsubset._family.rowwise import RowFamily
from fastsubset._family.timeline import Timeline
from fastsubset._kernels.glm.fit import NewtonFits, fit
from fastsubset._kernels.glm.layout import DEVIANCE, HEAD, SEPARATED, STATUS, TRACE, UNSETTLED, Newton
from fastsubset._kernels.glm.newton import rounding
from fastsubset._kernels.glm.versions import entry_for
from fastsubset._kernels.glm.workspace import new_newton

from .glm_packing import Packed, pack, pack_sets, rescale
from .guide import FitGuide
from .information import expected_roots, scaled_traces
from .rank import Fitter

MAX_STEPS = 500
_BUDGET = 2e7  # nanoseconds of a kernel call
_ROOM = 1 << 16  # for the records of one call
_KEPT_CELLS = 1 << 24  # of all the records that are kept
_OVERHEAD = 32  # cells' worth of a record's key and array
_BATCH_CELLS = 1 << 20
_CHEAP = 1e10  # rows times columns squared
_PER_SECOND = 2e8  # of those: what leaves most of a time limit to the search
GUIDED_ROWS = 4096  # with fewer, a better start saves less than it costs
_GUIDED = 16  # models in one kernel call
_CAUTION = 1e-8  # far more than a fit that has ended can still gain


class Outcomes(NamedTuple):
    """Per model."""

    deviance: Floats
    separated: Bools
    trace: Floats


class GlmFitter(Fitter):
    """Fits batches of one problem's models by Newton's method, once QR has judged their rank."""

    def __init__(self, packed: Packed, total: float) -> None:
        super().__init__(packed.terms, packed.columns, total)
        self.packed = packed
        self._buffer = np.empty(_ROOM + HEAD + (min(packed.sample.p, packed.sample.n) + 2) ** 2)

    @cached_property
    def newton(self) -> Newton:
        """Many fitters only look up records."""
        return new_newton(self.packed.sample, self.packed.sample.p)

    def rank(self, which: Bools, check: bool = True) -> tuple[Models, Bools]:
        """Like `fit`, but with nothing of use in place of the deviance."""
        return super().fit(which, check)

    def fit(self, which: Bools, check: bool = True) -> tuple[Models, Bools]:
        models, valid = self.rank(which, check)
        wanted = valid if check else ~valid
        models.deviance[wanted] = self.fits(models.which[wanted]).deviance
        return models, valid

    def fits(self, which: Bools) -> Outcomes:
        return self.outcomes(self.records(which))

    def records(self, which: Bools, timed: bool = True) -> list[Floats]:
        """If `timed`, the clock can cut a fit short."""
        records: list[Floats] = []
        timed = timed and bool(which.any())  # the model without terms is cheap, and an answer when there is no other
        if timed and which[0].tobytes() not in self.packed.records:
            check()
        for step in self.steps(which, timed):
            records += step
            if timed and len(records) < len(which):
                check()
        return records

    def valid_in_time(self, which: Bools) -> Models:
        """Like `valid`, but without the models that the deadline leaves no time for."""
        models, valid = self.rank(which)
        models, records = models.take(valid), []
        for step in self.steps(models.which):
            records += step
            if not time_left():
                break
        return Models(models.which[: len(records)], models.size[: len(records)], self.outcomes(records).deviance)

    def steps(self, which: Bools, timed: bool = True) -> Iterator[list[Floats]]:
        """The models' records in order: after each short step, those that are new. Nothing else may use the fitter."""
        which = np.array(which, np.bool_, order="C")
        found = [self.packed.records.get(row.tobytes()) for row in which]
        lacking = [row for row, record in enumerate(found) if record is None]
        queue, done, given, going = which[lacking], 0, 0, False
        if queue.any():
            self.packed.load()
        while given < len(found):
            if done < len(lacking):
                for record in self._fit_some(queue[done:], going, timed):
                    found[lacking[done]], done = record, done + 1
                going = bool(self.newton.progress["steps"][0])
            before, given = given, lacking[done] if done < len(lacking) else len(found)
            yield [record for record in found[before:given] if record is not None]

    def outcomes(self, records: list[Floats]) -> Outcomes:
        heads = np.array([record[:HEAD] for record in records]).reshape(-1, HEAD).T
        return Outcomes(np.maximum(heads[DEVIANCE], RSS_FLOOR) * self._total, heads[STATUS] == SEPARATED, heads[TRACE])

    def solve(self, which: Bools) -> tuple[Outcomes, Floats]:
        """One model's outcome, and its coefficient for each of the sample's columns."""
        (record,), beta = self.records(which[None]), np.zeros(self.packed.sample.p + 1)
        source, coefficients, _ = parts_of(record)
        beta[source] = coefficients
        return self.outcomes([record]), beta

    def known_largest(self) -> Bools | None:
        """The model of all the terms, if it has been fitted and does not separate."""
        every = np.ones(self.packed.terms.p, np.bool_)
        record = self.packed.records.get(every.tobytes())
        return None if record is None or record[STATUS] == SEPARATED else every

    def predictor(self, beta: Floats) -> Floats:
        sample = self.packed.sample
        return np.asarray(np.einsum("i,ij", beta, sample.values.reshape(-1, sample.stride)) + sample.offset)[: sample.n]

    def _fit_some(self, which: Bools, going: bool, timed: bool) -> list[Floats]:
        packed, ends = self.packed, np.empty(min(len(which), _ROOM), np.int64)
        starts, spacing = np.append(np.zeros(packed.sample.p), packed.sample.start), 0
        if packed.records.guide is not None:
            which, spacing = which[:_GUIDED], len(starts)
            held = np.repeat(which, np.diff(packed.terms.starts), axis=1)
            starts = np.concatenate([packed.records.guide.start(columns) for columns in held])
        fits = NewtonFits(
            len(which), MAX_STEPS, which.view(np.uint8), starts, spacing, going, ends, self._buffer, _ROOM
        )
        compiled = entry_for(fit, packed.sample)

        def run() -> int:
            halt = halt_flag() if timed else self.newton.halt
            factor, newton = self.factor._replace(halt=halt), self.newton._replace(halt=halt)
            return int(compiled(packed.terms, packed.columns, factor, packed.sample, newton, fits, _BUDGET))

        count = watched(run, packed.step_work) if timed else run()
        bounds = [0, *ends[:count].tolist()]
        block = self._buffer[: bounds[-1]].copy()
        records = [block[start:end] for start, end in pairwise(bounds)]
        if (failed := block[np.array(bounds[:-1], np.int64) + STATUS] == UNSETTLED).any():
            raise DataError(
                f"The fit of a model of {which[failed.argmax()].sum()} terms did not converge, so the models "
                "cannot be ranked. Look for extreme values in the predictors, the weights and the offset."
            )
        if packed.records.cells < _KEPT_CELLS:
            packed.records.cells += len(block) + _OVERHEAD * count
            packed.records.update(zip(map(np.ndarray.tobytes, which[:count]), records, strict=True))
        return records


def parts_of(record: Floats) -> tuple[Ints, Floats, Floats]:
    """Which of the sample's columns a fit has, their coefficients, and the root of their covariance."""
    count = math.isqrt(len(record) - HEAD + 1) - 1
    parts = record[HEAD:].reshape(count + 2, count)
    return parts[0].astype(np.int64), parts[1], parts[2:]


def fit_glms(problem: GlmProblem, models: Models) -> Iterator[GlmFits]:
    """The coefficients of the models and their covariance, a part at a time."""
    assert not problem.family.profiled, "fits_of() serves every family"
    fitter, first = GlmFitter(pack(problem), problem.total), int(problem.intercept)
    shifts = (problem.means[:-1] - fitter.packed.centres) / fitter.packed.scales
    for size in np.unique(models.size).tolist():
        alike, step, k = np.flatnonzero(models.size == size), max(1, _BATCH_CELLS // (size + 1) ** 2), size + first
        for rows in np.split(alike, range(step, len(alike), step)):
            head, source, beta, roots = np.hsplit(
                np.array(fitter.records(models.which[rows], timed=False)), [HEAD, HEAD + k, HEAD + 2 * k]
            )
            columns = source[:, first:].astype(np.int64)
            roots, separated = roots.reshape(len(rows), k, k), head[:, STATUS] == SEPARATED
            if not problem.family.canonical:
                roots = expected_roots(problem, fitter.packed, source.astype(np.int64), beta, roots, separated)
            # From the sample's columns to the problem's.
            change = np.tile(np.eye(size + 1) * problem.weight_sum**0.5, (len(rows), 1, 1))
            change[:, 0, 0], change[:, 0, 1:] = 1.0, shifts[columns]
            change = change[:, :, 1 - first :]
            root = np.zeros((len(rows), size + 1, size + 1))
            root[:, :, 1 - first :] = change @ roots.mT / problem.total**0.5
            coef = fitter.packed.sign * (change @ beta[:, :, None])[:, :, 0]
            deviance, trace = np.maximum(head[:, DEVIANCE], RSS_FLOOR) * problem.total, head[:, TRACE]
            if problem.family.extra_parameters:
                trace = scaled_traces(problem, fitter.packed, source.astype(np.int64), beta, deviance, trace)
            dispersion = likelihood_of(problem).dispersion(deviance)
            yield GlmFits(rows, columns, coef, root, trace, separated, dispersion, np.full(len(rows), np.nan))


def glm_problem(problem: Problem, family: Family, thorough: bool = False) -> GlmProblem:
    """The problem of fitting a family to this one's rows. Unless `thorough`, a dear fit of all the terms is skipped."""
    rows = problem.rows
    assert rows is not None
    assert isinstance(family, RowFamily)
    given, sets = {field.name: getattr(problem, field.name) for field in fields(problem)}, family.risk_sets(rows)
    ready = _over_rows(given, family, rows) if sets is None else _over_sets(given, family, rows, sets)
    if thorough:
        return _with_largest(ready, rows)
    if len(rows.y) * problem.columns**2 < min(_CHEAP, max(_PER_SECOND * time_left(), _BUDGET)):
        with suppress(OutOfTime):
            return _with_largest(ready, rows)
    return ready


def _over_sets(given: dict[str, Any], family: RowFamily, rows: Rows, sets: RiskSets) -> GlmProblem:
    total, events = sets.loss(rows.offset[sets.order]) - sets.saturated, float(rows.frequencies @ rows.y)
    if total <= _CAUTION * sets.shares.sum():
        raise DataError("No event has a survivor to be compared with, so there is nothing to explain. Check the times.")
    ready = GlmProblem(
        **given,
        family=family,
        null_deviance=total,
        null_intercept=0.0,
        saturated=sets.saturated,
        unit=min(float(sets.shares.sum()) / total, 1.0),
        events=events,
        timeline=Timeline.of(sets, rows.offset),
    )
    ready.memo["packed"] = pack_sets(ready, sets)
    return ready


def _over_rows(given: dict[str, Any], family: RowFamily, rows: Rows) -> GlmProblem:
    weights, top = rows.weights * rows.frequencies, rows.offset.max()
    mean = np.average(rows.y, weights=weights, keepdims=True)
    guess = family.predictor(mean)[0] - top - np.log(np.average(np.exp(rows.offset - top), weights=weights))
    recast = family.recast(rows)
    scale = float((recast.weights * rows.frequencies) @ recast.y)
    rough = GlmProblem(
        **given,
        family=family,
        null_deviance=scale,  # only for the fit below
        null_intercept=float(guess) if given["intercept"] else 0.0,
        saturated=-2 * float(rows.frequencies @ family.log_saturated(rows.y, rows.weights)),
        unit=min(float(given["n"]) / scale, 1.0),
        amounts=bool(family.has_counts and (rows.weights == 1).all() and fractional(rows.y).any()),
        precisions=family.precisions(rows),
    )
    return with_null_model(rough)


def with_null_model(rough: GlmProblem) -> GlmProblem:
    """From a problem that has only guesses at that model's deviance and intercept."""
    null, beta = GlmFitter(pack(rough), rough.total).solve(np.zeros(rough.terms, np.bool_))
    total = float(null.deviance[0])
    if total <= RSS_FLOOR * rough.total or null.separated[0]:
        raise DataError("The model without terms fits the response exactly, so there is nothing to explain.")
    start = pack(rough).sign * float(beta[-1])
    ready = replace(rough, null_deviance=total, null_intercept=start, unit=min(float(rough.n) / total, 1.0))
    rescale(pack(rough), rough, ready)
    return ready


def _with_largest(problem: GlmProblem, rows: Rows) -> GlmProblem:
    fitter, every = GlmFitter(pack(problem), problem.total), np.ones(problem.terms, np.bool_)
    spare = problem.n - problem.intercept - fitter.rank(every[None], check=False)[0].size[0]
    if spare <= 0:
        return problem
    try:
        fit, beta = fitter.solve(every)
    except DataError:  # no search depends on it
        return problem
    packed, share = fitter.packed, fit.deviance[0] / problem.total
    source, coefficients, root = parts_of(fitter.records(every[None])[0])
    if len(rows.y) >= GUIDED_ROWS and len(source) == problem.columns + packed.sample.intercept and not fit.separated[0]:
        packed.records.guide = FitGuide.of(share, source, coefficients, root, problem.columns)
    dispersion = 1.0  # risk sets have no other
    if packed.sets is None:
        eta = packed.sign * (fitter.predictor(beta) - packed.sample.offset[: len(rows.y)]) + rows.offset
        squares = (rows.y - problem.family.mean(eta)) ** 2 / np.maximum(problem.family.variance(eta), 1e-300)
        dispersion = float(rows.weights * rows.frequencies @ squares / spare)
    caution = _CAUTION * (share + problem.unit) + 16 * rounding.py_func(packed.sample, share)
    known = replace(
        problem,
        least_deviance=float(max(share - caution, 0.0) * problem.total),
        dispersion=dispersion,
        separates=bool(fit.separated[0]),
    )
    known.memo.update(problem.memo)
    return known
