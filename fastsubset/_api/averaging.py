"""The public function that weighs models and averages them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

from fastsubset._core.checks import choice, count, number
from fastsubset._core.errors import UsageError, warn
from fastsubset._core.findings import Covered, Shrinkage
from fastsubset._core.problem import Floats, Models, Problem
from fastsubset._criteria import BaseCriterion, ColumnCriterion, CriterionLike, GPrior, Rule, Setting, name_criteria
from fastsubset._criteria.quasi import inflated
from fastsubset._criteria.rules import Logarithmic
from fastsubset._family.problem import GlmProblem
from fastsubset._results import Rating, Result
from fastsubset._results.averages import Average, LinearEstimator, assemble, assemble_glm
from fastsubset._search.averaging import (
    METHODS,
    ByRss,
    ModelSet,
    Sampling,
    Target,
    is_listed,
    list_models,
    reach_level,
    weigh_all,
    with_sums,
)
from fastsubset._search.run.driver import Controls
from fastsubset._search.selection import compile_scored

from .model_sets import read_within
from .options import Options, read_options, takes_options
from .steps import (
    check_result,
    interrupt_with,
    origin_of,
    prepare_search,
    refuse_saturation,
    warn_of_redundancy,
    warn_of_separation,
)

TOP = 10


@takes_options
def average(
    X: Any,
    y: Any = None,
    criterion: CriterionLike | None = None,
    *,
    within: float | str | None = None,
    method: str | None = None,
    top: int | None = TOP,
    seed: int | None = 0,
    tolerance: float | None = None,
    **options: Any,
) -> Average:
    """Weigh the models by exp(-criterion / 2), and average their coefficients.

    Pass the predictors and the response, or a formula and a frame. The criterion is "bic" by default. `within`
    narrows the models to a largest delta such as 2, a cumulative weight such as "95%", or the window "occam" or
    "strict". Up to 2^30 models are all summed. More are summed until every inclusion is proved within `tolerance`
    (0.001), if that is quick, and otherwise sampled from `seed` until none has a Monte Carlo error above `tolerance`
    (0.0025). Here `method` is "exhaustive", "certified" or "sample", to overrule that choice, and `top` only sets the
    length of the table. Other families than the Gaussian sum about as many models as a minute can fit.
    """
    request, scope = read_options(options | {"top": TOP if top is None else top}), read_within(within)
    sampling = Sampling(
        None if method is None else choice("method", method, METHODS),
        0 if seed is None else count("seed", seed, 0),
        None if tolerance is None else number("tolerance", tolerance, below=1),
    )
    name, value = read_criterion(request.distribution.criterion if criterion is None else criterion)
    design, setting = prepare_search(X, y, request, {name: value})
    if criterion is None and request.max_size is None:
        refuse_saturation(setting)
    shrinkage = _shrinkage(value, design.problem)
    warn_of_redundancy(design)
    covered, score = _cover(setting, value, shrinkage, scope, sampling, request)
    if covered.summed is None and len(covered.found.models.size) and not request.distribution.needs_rows:
        covered = with_sums(covered, replace(design.problem, rows=None), shrinkage, score(covered.found.models))

    models = covered.found.models
    origin = origin_of(design, request, covered.found, setting.sizes, fitted=False, cap=setting.cap)
    rating = Rating(value, score(models), 0, by_rss=not isinstance(value, ColumnCriterion))
    listed = Result(origin, models, {name: rating}, None)
    if covered.interrupted and not len(listed):
        raise KeyboardInterrupt
    check_result(listed, f"has a finite {name} and meets the constraints and the limits on size")
    if isinstance(design.problem, GlmProblem):
        mixed = assemble_glm(listed, covered, design.problem, scope.label, request.top)
        warn_of_separation(mixed._origin)
    else:
        mixed = assemble(listed, covered, LinearEstimator(origin.problem, shrinkage), scope.label, request.top)
    if covered.interrupted:
        raise interrupt_with(mixed)
    if sampling.method == "certified" and not mixed.converged:
        warn("The time ran out before the sum reached its tolerance. See error_bound, or allow a longer time_limit.")
    elif not mixed.converged:
        errors = f": the largest Monte Carlo error is {mixed.mc_error.max():.2g}, and R-hat is {mixed.rhat:.4g}"
        doubt = f"{errors}. The true errors may be larger" if covered.chains else ", so the set's edge may be far off"
        warn(f"The chains have not converged{doubt}. Allow a longer time_limit, or set max_size.")
    return mixed


def read_criterion(given: object) -> tuple[str, BaseCriterion]:
    """The one criterion of an average, with its name."""
    criteria = name_criteria("bic" if given is None else given)
    if len(criteria) > 1:
        raise UsageError("An average takes one criterion. Make one average for each.")
    ((name, value),) = criteria.items()
    if not value.deviance_scale:
        raise UsageError(
            f"{name} is not on the scale of -2 log L, so it gives no weights. Use a criterion such as 'aicc' or 'bic'."
        )
    return name, value


def _shrinkage(criterion: BaseCriterion, problem: Problem) -> Shrinkage:
    if not isinstance(criterion, GPrior):
        return Shrinkage.none(problem)
    if problem.n - problem.centred <= 2:
        raise UsageError("With so few rows, gprior gives the coefficients no finite variance. Add rows.")
    return Shrinkage.zellner(problem, problem.n if criterion.g is None else criterion.g)


def _cover(
    setting: Setting,
    criterion: BaseCriterion,
    shrinkage: Shrinkage,
    scope: ModelSet,
    sampling: Sampling,
    request: Options,
) -> tuple[Covered, Callable[[Models], Floats]]:
    """Run the searches. Also returns the criterion as a function of models."""
    problem, sizes, controls = setting.problem, setting.sizes, request.controls
    if isinstance(criterion, ColumnCriterion):
        rule = criterion.bind_columns(setting)
        if controls.time_limit is not None:
            compile_scored(problem)  # before the clock starts
    else:
        rule = ByRss(criterion.bind(setting), problem.total)
        if scope.delta == float("inf") and (
            target := _target(setting, criterion, rule.rule, shrinkage, sampling, controls)
        ):
            if scope.is_all:
                return weigh_all(target, request.top, sampling, controls), rule.score
            return reach_level(target, scope.level, sampling, controls), rule.score
    if sampling.wanted:
        cause = "A window is found exactly" if scope.delta < float("inf") else f"{criterion.name} cannot be sampled"
        raise UsageError(f"{cause}, so leave out method='sample'.")
    controls = controls.about(
        problem,
        setting.cap is not None,
        family=request.distribution.label,
        criterion=criterion,
        within=scope.delta,
        top=None,
    )
    return list_models(problem, sizes, rule, scope, controls), rule.score


def _target(
    setting: Setting, criterion: BaseCriterion, rule: Rule, shrinkage: Shrinkage, sampling: Sampling, controls: Controls
) -> Target | None:
    """What is to be summed or sampled. None if the models are to be listed."""
    problem, sizes = setting.problem, setting.sizes
    if not isinstance(problem, GlmProblem):
        return Target(replace(problem, rows=None), sizes, rule, shrinkage) if isinstance(rule, Logarithmic) else None
    if is_listed(problem, sizes, sampling, controls):
        return None
    fitted = inflated(problem, criterion)
    fitted.memo.update(problem.memo)
    return Target(fitted, sizes, cast(Logarithmic, rule), shrinkage)
