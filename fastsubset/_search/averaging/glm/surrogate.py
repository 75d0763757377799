"""A least-squares problem whose weights are near those of a family that needs the rows. It steers, and no more."""

from dataclasses import fields, replace

import numpy as np

from fastsubset._core.clock import check
from fastsubset._core.findings import Shrinkage
from fastsubset._core.problem import Bools, Floats, Models, Problem
from fastsubset._criteria import Rule, scores_of
from fastsubset._criteria.rules import Logarithmic
from fastsubset._family.problem import GlmProblem
from fastsubset._fitting.expansion import expand_deviance
from fastsubset._fitting.glm import GlmFitter
from fastsubset._fitting.glm_packing import pack
from fastsubset._fitting.profile import ProfileFitter, at_theta
from fastsubset._fitting.rank import fit_models
from fastsubset._search.averaging.pooling import Target

from .scorer import slope_at

MOST_COLUMNS = 1500  # beyond which its factor takes too long
_STRAIGHT = 1e5  # the scale of a logarithm that is as good as straight over any plausible models' scores
_FAINT = 1e-6  # a direction of the columns that is shorter has lost its digits in their cross products
_PLAUSIBLE = 25.0  # in score, behind the best
_FLATTEST = 1e-4  # of the typical curvature


def surrogate_of(problem: GlmProblem, sizes: range, rule: Rule, best: Models) -> Target:
    """The quadratic model of the deviance about the first model's fit.

    Its columns are a linear map of the problem's own factor, so the same models have the same rank in both.
    """
    gram, cross = _expansion(problem, best)
    _, lengths, turn = np.linalg.svd(problem.factor[:, :-1], full_matrices=False)
    check()
    clear = lengths > _FAINT
    whitening = turn * (clear / np.maximum(lengths, _FAINT))[:, None]
    metric = whitening @ gram @ whitening.T
    typical = metric.trace() / max(clear.sum(), 1) or 1.0
    curvature, axes = np.linalg.eigh(metric + np.diag(typical * ~clear))
    check()
    root = np.sqrt(np.maximum(curvature, _FLATTEST * typical))
    X = (root[:, None] * axes.T) @ (lengths[:, None] * turn) * problem.factor[:, :-1].any(axis=0)
    y = axes.T @ (whitening @ cross) / root
    both = np.block([[X, y[:, None]], [np.zeros(problem.columns), max(np.linalg.norm(y), 1e-3)]])
    scales = np.linalg.norm(both, axis=0)
    scales[scales == 0] = 1.0
    plain = Problem(**{field.name: getattr(problem, field.name) for field in fields(Problem)})
    factor = np.asarray(np.linalg.qr(both / scales, mode="r"))
    plain = replace(plain, factor=factor, noise=problem.noise / _FLATTEST**0.5, scales=scales, rows=None)

    slope, every = slope_at(rule, best) * problem.total, np.arange(problem.columns + 1)
    scale = max(_STRAIGHT, 1e3 * slope * plain.total)
    offset = rule.score(np.full(len(every), best.deviance[0]), every)
    return Target(plain, sizes, Logarithmic(scale, offset, scale / slope, rule.surcharge), Shrinkage.none(plain))


def calibrated(target: Target, which: Bools, exact: Floats) -> Target:
    """With the weight of the fit and the cost of a column that best predict these models' exact scores.

    A quadratic model understates the loss of a strong effect, and so would favour small models.
    """
    rule, near = target.rule, exact < exact.min() + _PLAUSIBLE
    models = fit_models(target.problem, which[near], check=False)[0]
    fit, errors = rule.scale * np.log(models.deviance + rule.shift), exact[near] - scores_of(rule, models)
    if not np.isfinite(errors).all():
        return target
    traits = np.column_stack([fit - fit.mean(), models.size - models.size.mean()])
    stretch, cost = np.linalg.solve(traits.T @ traits + np.eye(2), traits.T @ errors)
    offset = rule.offset + cost * np.arange(len(rule.offset))
    return target._replace(rule=replace(rule, scale=rule.scale * (1 + np.clip(stretch, -0.5, 1.0)), offset=offset))


def _expansion(problem: GlmProblem, best: Models) -> tuple[Floats, Floats]:
    """X'X and X'y of that least-squares problem, whose RSS is a share of the null deviance."""
    if problem.family.profiled:
        problem = at_theta(problem, ProfileFitter(problem).thetas(best.which[:1])[0])
    fitter = GlmFitter(packed := pack(problem), problem.total)
    packed.load()
    gram = expand_deviance(problem, fitter, best.which[0])
    return gram[:-1, :-1], packed.sign * gram[:-1, -1]
