"""EIC's penalty: by how much the best subset of each size flatters itself, over resamples of the rows."""

from typing import NamedTuple

import numpy as np

from fastsubset._core.problem import EXACT_FIT, Floats, Problem, Rows
from fastsubset._criteria import EIC
from fastsubset._fitting.rank import Fitter, without_idle_forced
from fastsubset._input.recounting import recount

from .batch.many import Solved
from .batch.resamples import resampler
from .best import best_by_size
from .run.driver import Controls
from .run.replicates import Replicate, repeat


class Optimism(NamedTuple):
    """Each array has an entry for every size. It is inf where the size was not searched, or fits a resample exactly."""

    mean: Floats
    error: Floats  # the Monte Carlo standard error of the mean
    complete: bool
    interrupted: bool


def estimate_optimism(problem: Problem, rows: Rows, sizes: range, criterion: EIC, controls: Controls) -> Optimism:
    draws, chances = round(problem.n), rows.frequencies / rows.frequencies.sum()

    def draw(replicate: Replicate) -> tuple[Floats, Floats]:
        return replicate.rng.multinomial(draws, chances).astype(np.float64), rows.y

    def work(replicate: Replicate) -> Floats | None:
        return _optimism(problem, recount(problem, rows, draw(replicate)[0]), sizes, replicate.controls)

    def finish(_: list[int], solved: Solved) -> list[Floats]:
        errors = _errors(problem, solved.slopes, solved.problems.means[:, None])
        return list(solved.problems.n[:, None] * errors / solved.models.deviance[..., 0] - problem.n)

    shortcut = resampler(problem, rows, sizes, (), criterion.resamples, draw, finish)
    values, interrupted = repeat(work, criterion.resamples, criterion.seed, controls, shortcut=shortcut)
    mean, error = np.full((2, problem.columns + 1), np.inf)
    if values:
        table = np.array(values)
        finite = np.isfinite(table).all(axis=0)
        mean[np.array(sizes)[finite]] = table[:, finite].mean(axis=0)
        if len(values) > 1:
            error[np.array(sizes)[finite]] = table[:, finite].std(axis=0, ddof=1) / np.sqrt(len(values))
    return Optimism(mean, error, len(values) == criterion.resamples, interrupted)


def _optimism(problem: Problem, resample: Problem, sizes: range, controls: Controls) -> Floats | None:
    """For each size. One that the resample lacks, say for want of a rare level, takes the next size below it."""
    if not resample.factor[:, -1].any():
        return np.full(len(sizes), np.inf)
    resample = without_idle_forced(resample)
    found = best_by_size(resample, sizes, 1, controls)
    if found.proven and sizes[0] and sizes[0] not in found.models.size:
        found = best_by_size(resample, range(sizes.stop), 1, controls)
    if not found.proven:
        return None
    models = found.models
    slopes = Fitter.of(resample).slopes(models.which) * (resample.scales[-1] / resample.scales[:-1])
    errors = _errors(problem, slopes, resample.means)
    values = np.where(
        models.deviance > EXACT_FIT * resample.total, resample.n * errors / models.deviance - problem.n, np.inf
    )
    return np.append(np.inf, values)[np.searchsorted(models.size, sizes, side="right")]


def _errors(problem: Problem, slopes: Floats, means: Floats) -> Floats:
    """Of fits on the original rows: about their means, from their factor, plus the error of the mean."""
    weights = np.concatenate([slopes, np.full((*slopes.shape[:-1], 1), -1.0)], axis=-1)
    about_means = ((weights * problem.scales) @ problem.factor.T) ** 2
    return np.asarray(about_means.sum(axis=-1) + problem.weight_sum * np.vecdot(weights, problem.means - means) ** 2)
