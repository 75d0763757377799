"""Fits of a family whose deviance depends on a θ that each model fits for itself. They are built on fits at fixed θ."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from fastsubset._core.clock import OutOfTime, limit, time_left
from fastsubset._core.errors import DataError
from fastsubset._core.problem import Bools, Floats, Models, Problem, Rows
from fastsubset._family.base import Family
from fastsubset._family.problem import GlmFits, GlmProblem
from fastsubset._family.rowwise import RowFamily
from fastsubset._family.theta import ThetaProfile, reciprocal
from fastsubset._kernels.glm.layout import DEVIANCE, FAR, HEAD, SEPARATED, STATUS

from .glm import GlmFitter, fit_glms, glm_problem, parts_of, with_null_model
from .glm_packing import Records, pack, repack
from .peak import TOLERANCE, FitAt, highest_peak

THETA = HEAD  # its place in a record, which holds no coefficients
_CAUTION = 1e-8  # far more than rounding


def profile_of(problem: GlmProblem) -> ThetaProfile:
    assert problem.rows is not None
    if "profile" not in problem.memo:
        problem.memo["profile"] = ThetaProfile(problem.rows)
    profile: ThetaProfile = problem.memo["profile"]
    return profile


def at_theta(problem: GlmProblem, theta: float) -> GlmProblem:
    """The problem at a fixed θ, for its deviances. It shares this one's columns, and starts from its null model."""
    fixed = replace(problem, family=problem.family.at(theta), least_deviance=0.0)
    fixed.memo["packed"] = repack(pack(problem), fixed)
    return fixed


class ProfileFitter(GlmFitter):
    """A model's deviance is its -2 log L at its best θ, less that of the saturated model."""

    def __init__(self, problem: GlmProblem) -> None:
        super().__init__(pack(problem), problem.total)
        self._problem, self._fixed = problem, GlmFitter(self.packed, problem.total)
        self._records: Records = problem.memo.setdefault("peaks", Records())

    def knows(self, which: Bools) -> bool:
        return which.tobytes() in self._records

    def steps(self, which: Bools, timed: bool = True) -> Iterator[list[Floats]]:
        known: list[Floats] = []
        for row in np.asarray(which, np.bool_):
            if self.knows(row):
                known.append(self._records[row.tobytes()])
                continue
            self._records[row.tobytes()] = record = self._profile(row, timed and bool(row.any()))
            yield [*known, record]
            known = []
        if known:
            yield known

    def thetas(self, which: Bools) -> Floats:
        return np.array([record[THETA] for record in self.records(which, timed=False)])

    def means(self, which: Bools) -> Floats:
        return self._fit_at(which, True, reciprocal(float(self.thetas(which[None])[0]))).mean

    def _profile(self, which: Bools, timed: bool) -> Floats:
        profile = profile_of(self._problem)
        peak = highest_peak(profile, partial(self._fit_at, which, timed), 0.0, timed)
        record = np.zeros(HEAD + 1)
        record[DEVIANCE], record[THETA] = peak.value / self._total, reciprocal(peak.fit.alpha)
        record[STATUS] = SEPARATED * peak.fit.separated
        return record

    def _fit_at(self, which: Bools, timed: bool, alpha: float) -> FitAt:
        problem, fitter = self._problem, self._fixed
        assert problem.rows is not None
        fitter.packed = pack(at_theta(problem, reciprocal(alpha))) if alpha else self.packed
        (record,), sample = fitter.records(which[None], timed), fitter.packed.sample
        source, beta, root = parts_of(record)
        columns = sample.values.reshape(-1, sample.stride)[source, : sample.n]
        eta, separated = beta @ columns + problem.rows.offset, bool(record[STATUS] == SEPARATED)
        basis = None if separated or np.abs(eta).max() > FAR else partial(np.matmul, root, columns)
        mean = problem.family.mean(eta.clip(-FAR, FAR))
        return FitAt(alpha, float(record[DEVIANCE]) * self._total, mean, basis, separated)


def profiled_problem(problem: Problem, family: Family) -> GlmProblem:
    """Its packed rows are those of an infinite θ. Whether a model separates does not depend on θ."""
    assert isinstance(family, RowFamily)
    poisson = glm_problem(problem, family.at(math.inf))
    rough = replace(poisson, family=family, least_deviance=0.0, dispersion=math.nan)
    rough.memo["packed"], null = pack(poisson), np.zeros((1, problem.terms), np.bool_)
    few = _by_counts(rough)
    (record,) = ProfileFitter(few).records(null)
    total, start = float(record[DEVIANCE]) * rough.total, with_null_model(at_theta(few, record[THETA]))
    ready = replace(rough, null_deviance=total, null_intercept=start.null_intercept, unit=min(problem.n / total, 1.0))
    record[DEVIANCE] = 1.0
    ready.memo.update(packed=repack(pack(rough), ready), peaks=Records({null.tobytes(): record}))
    if math.isnan(poisson.dispersion):  # the model of all the terms is too dear
        return ready
    with suppress(OutOfTime, DataError), limit(time_left() / 4):
        largest = float(ProfileFitter(ready).fits(~null).deviance[0])
        least = max(largest * (1 - _CAUTION) - 2 * TOLERANCE - _CAUTION * problem.n, 0.0)
        known = replace(ready, least_deviance=least, dispersion=poisson.dispersion)
        known.memo.update(ready.memo)
        return known
    return ready


def _by_counts(problem: GlmProblem) -> GlmProblem:
    """One row for each count, if that is enough for the model without terms. The clock cannot cut its fit short."""
    rows = problem.rows
    assert rows is not None
    if np.ptp(rows.offset):
        return problem
    profile = profile_of(problem)
    some, ones = slice(len(profile.counts)), np.ones(len(profile.counts))
    return replace(problem, rows=Rows(rows.X[some], profile.counts, ones, profile.tallies, rows.offset[some]))


def fitter_for(problem: GlmProblem) -> GlmFitter:
    return ProfileFitter(problem) if problem.family.profiled else GlmFitter(pack(problem), problem.total)


def fits_of(problem: GlmProblem, models: Models) -> Iterator[GlmFits]:
    """The coefficients of any such problem's models, and their covariance."""
    return _fit_profiled(problem, models) if problem.family.profiled else fit_glms(problem, models)


def _fit_profiled(problem: GlmProblem, models: Models) -> Iterator[GlmFits]:
    """A covariance takes θ as known, which is right to first order: its score is orthogonal."""
    for row, theta in enumerate(ProfileFitter(problem).thetas(models.which).tolist()):
        (part,) = fit_glms(at_theta(problem, theta), models.take(rows := np.array([row])))
        yield part._replace(rows=rows, theta=np.array([theta]))
