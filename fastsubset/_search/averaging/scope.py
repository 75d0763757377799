"""From the models that an average is to cover, to the searches that cover them."""

import math
import time
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastsubset._core.clock import GRACE, OutOfTime, limit, time_left, watched
from fastsubset._core.errors import UsageError
from fastsubset._core.findings import Chains, Covered, Found, Shrinkage, Summed
from fastsubset._core.problem import Floats, Models, Problem
from fastsubset._criteria import ColumnRule, scores_of
from fastsubset._family.problem import GlmProblem
from fastsubset._search.best import Interrupted, best_by_rules, compile_for, compile_kernels, is_small
from fastsubset._search.goals.by_fit import BestByRules
from fastsubset._search.run.driver import Controls
from fastsubset._search.run.stopping import Stoppable

from .chains import Walker, sample_models
from .compiling import compile_glm_sampler, compile_glm_sums, compile_sampler
from .counting import count_models
from .enumeration import TooSlow, can_skip
from .glm.summing import most_summed, sum_glms
from .glm.tally import sum_known
from .glm.walker import GlmWalker
from .listed import sum_listed
from .modes import Survey
from .passes import certify, compile_sums, sum_models
from .pooling import Target, pooling_time
from .projection import Projection, project
from .walker import LinearWalker
from .windows import SET_LIMIT, ByRss, find_window, too_many, without_supersets

FULL_SUM = 2**30  # models up to which they are all summed by default
SIGNED_SUM = 2**21  # the same with signs, for which each model is fitted alone
HOPELESS = 2**48  # and beyond which no machine would sum them in a day
LISTED = 2**10  # models of a family that needs the rows, up to which a list of them is as quick as a sum
DAY = 86_400.0
QUICK = 10.0  # rough seconds of work, up to which a certified sum is preferred to a sample
METHODS = "exhaustive", "sample", "certified"
CERTIFIED_ERROR = 0.001
SAMPLED_ERROR = 0.0025  # four such standard errors make 0.01
_KNOWN = 10  # best models that the chains are told of
_CERTIFYING = 0.4  # the most of the time that is left that a certified sum may take from the sampler
_SURVEY = 0.4  # the most of a time limit that goes to finding the modes


class ModelSet(NamedTuple):
    """The models within `delta` of the best, then the best of them that hold `level` of their weight."""

    label: str = "all models"
    delta: float = math.inf
    level: float = 1.0
    strict: bool = False  # drop each model that has a better submodel

    @property
    def is_all(self) -> bool:
        return self.delta == math.inf and self.level == 1


class Sampling(NamedTuple):
    method: str | None  # None if the work decides
    seed: int
    tolerance: float | None  # None for each method's own

    @property
    def wanted(self) -> bool | None:
        return None if self.method is None else self.method == "sample"

    @property
    def certified_error(self) -> float:
        return self.tolerance or CERTIFIED_ERROR


def is_listed(problem: Problem, sizes: range, sampling: Sampling, controls: Controls) -> bool:
    """Whether all the models of a family that needs the rows are better found by a search, which can also be saved."""
    if sampling.wanted:
        return False
    elsewhere = controls.executor is not None or controls.checkpoint is not None
    return count_models(problem, sizes) <= (SET_LIMIT if elsewhere else LISTED)


def list_models(problem: Problem, sizes: range, rule: ColumnRule, within: ModelSet, controls: Controls) -> Covered:
    """Find a set by scoring its models one by one, which suits any criterion and any family."""
    if within.delta == math.inf and count_models(problem, sizes) > SET_LIMIT:
        raise UsageError(
            f"With this criterion the models are weighed one by one, and there are more than {SET_LIMIT:,}. "
            "Choose a window, such as within='occam', or set max_size."
        )
    try:
        found, interrupted = find_window(problem, sizes, rule, within.delta, controls), False
    except Interrupted as stopped:
        found, interrupted = stopped.found, True
    models, whole = found.models, True
    if within.strict:
        rows, whole = without_supersets(models.which)
        models = models.take(rows)
    if within.level < 1 and len(models.size):
        scores = rule.score(models)
        weights = np.exp((scores.min() - scores) / 2)
        models = _leading(models, weights / weights.sum(), within.level)
    return Covered(found._replace(models=models), found.proven and whole, interrupted=interrupted)


def with_sums(covered: Covered, problem: Problem, shrinkage: Shrinkage, scores: Floats) -> Covered:
    """Add up a list of least-squares models. If time runs out, the list ends there."""
    summed = sum_listed(problem, shrinkage, covered.found.models, scores)
    found, interrupted = covered.found._replace(models=summed.drawn.models), covered.interrupted or summed.interrupted
    return covered._replace(
        found=found, exact=covered.exact and summed.complete, summed=summed, interrupted=interrupted
    )


def weigh_all(target: Target, top: int, sampling: Sampling, controls: Controls) -> Covered:
    """Sum all the models or, if they are too many, sample them. `found` has the best `top`."""
    if controls.executor is not None or controls.checkpoint is not None:
        raise UsageError(
            "Sums over all the models run on this machine's threads and cannot be saved. Leave out executor and "
            "checkpoint, or choose a window, such as within='occam'."
        )
    count = count_models(target.problem, target.sizes)
    most: float = FULL_SUM if target.problem.signs is None else SIGNED_SUM
    if isinstance(target.problem, GlmProblem):
        most = most_summed(target.problem, target.sizes)
    too_long = count > most or pooling_time(target.problem) > max(time_left() / 2, GRACE)
    sampled = too_long if sampling.wanted is None else sampling.wanted
    certified = sampling.method == "certified" and _is_bounded(target)
    if not (sampled or certified) and count > HOPELESS and controls.time_limit is None:
        raise _too_long(f"There are about {count:.2g} models, and their sum would not end")
    if isinstance(target.problem, GlmProblem):
        if controls.time_limit is not None or not is_small(target.problem):
            compile_for(target.problem)
            if not sampled:
                compile_glm_sums()
        if controls.time_limit is not None and sampling.wanted is not False:
            compile_glm_sampler()
    elif controls.time_limit is not None:  # the searches' shares of the time are not to go on compiling
        compile_kernels()
        if not sampled or (sampling.method is None and _is_bounded(target)):
            compile_sums()
        if sampling.wanted is not False:
            compile_sampler()
    began = time.monotonic()
    try:
        if sampled:
            return _sample(target, top, sampling, controls)
        found = _best(target, top, controls.remaining(began, 0.5))
        if not len(found.models.size):
            return Covered(found, False)
        rest = controls.remaining(began)
        # A sample says more than part of a sum, so by default a sum that would not end in time gives way to one.
        patience = DAY if rest.time_limit is None else rest.time_limit if sampling.wanted is None else math.inf
        try:
            if certified:
                summed = _certify(project(target), found.models, rest, sampling, patience)
            else:
                summed = _sum(target, found.models, rest, count, patience)
        except OutOfTime:
            return Covered(found, False)
        except TooSlow as slow:
            if sampling.wanted is None:
                return _sample(target, top, sampling, controls)
            if certified:
                raise _too_long("A certified sum would take more than a day", "Raise tolerance, use") from None
            raise _too_long(f"At its pace, the sum would take about {slow.seconds / DAY:.2g} days") from None
        converged = not certified or _is_certified(summed, sampling)
        return Covered(found, summed.complete, summed, None, summed.interrupted, converged)
    except Interrupted as stopped:
        return Covered(stopped.found, False, interrupted=True)


def reach_level(target: Target, level: float, sampling: Sampling, controls: Controls) -> Covered:
    """The fewest models that hold so much of the weight of all. If that total is sampled, so is the set's edge."""
    problem, rule = target.problem, ByRss(target.rule, target.problem.total)
    began = time.monotonic()
    with limit(0.75 * time_left()):
        whole = weigh_all(target, 1, sampling, controls)
    if whole.summed is None or whole.interrupted:
        return Covered(whole.found, False, interrupted=whole.interrupted)
    reference, drawn = whole.summed.reference, whole.summed.drawn
    scores = rule.score(drawn.models)
    order = np.argsort(scores)
    inside = order[: np.searchsorted(np.cumsum(drawn.weights[order]), level) + 1]
    if drawn.weights[inside] @ np.exp(np.minimum((scores[inside] - reference) / 2, 600)) > 2 * SET_LIMIT:
        raise too_many()
    edge, margin = scores[inside[-1]] - rule.score(whole.found.models)[0], 0.125 * whole.exact
    while True:
        window = ModelSet(delta=max(edge, 0.0) + margin)
        covered = list_models(problem, target.sizes, rule, window, controls.remaining(began))
        models = covered.found.models
        weights = np.exp((reference - rule.score(models)) / 2)
        if not (whole.exact and covered.exact):
            return covered._replace(exact=False, converged=whole.converged)
        if weights.sum() >= level or len(weights) >= whole.summed.models:
            return covered._replace(found=covered.found._replace(models=_leading(models, weights, level)))
        margin *= 2


def _leading(models: Models, weights: Floats, level: float) -> Models:
    return models.take(np.arange(min(int(np.searchsorted(np.cumsum(weights), level)) + 1, len(weights))))


def _best(target: Target, top: int, controls: Controls) -> Found:
    return best_by_rules(target.problem, target.sizes, top, [target.rule], controls)


def _survey(survey: Survey) -> Models:
    """With a share of the time or, if that gives no model to start from, with all of it."""
    for share in (_SURVEY, 1.0):
        try:
            with suppress(OutOfTime), limit(share * time_left()):
                watched(survey.run)
        finally:
            if not survey.found.proven and not len(survey.models().size):
                survey.offer_forced()
        if survey.found.proven or len(survey.models().size):
            break
    return survey.models()


def _sum(target: Target, best: Models, controls: Controls, count: float, patience: float) -> Summed:
    if isinstance(target.problem, GlmProblem):
        return sum_glms(target.problem, target.sizes, target.rule, best, controls, count, patience)
    projection = project(target)
    return _restored(projection, sum_models(projection.rest, projection.dropped(best), controls, count, patience))


def _is_bounded(target: Target) -> bool:
    """Whether a sum can skip what is proved light."""
    return not isinstance(target.problem, GlmProblem) and can_skip(project(target).rest.problem)


def _certify(projection: Projection, best: Models, controls: Controls, sampling: Sampling, allowance: float) -> Summed:
    summed = certify(projection.rest, projection.dropped(best), controls, sampling.certified_error, allowance)
    return _restored(projection, summed)


def _certify_if_quick(projection: Projection, best: Found, sampling: Sampling, controls: Controls) -> Covered | None:
    with suppress(TooSlow, OutOfTime), limit(_CERTIFYING * time_left()):
        allowance = min(QUICK, time_left() * controls.thread_count)
        summed = _certify(projection, best.models, replace(controls, time_limit=None), sampling, allowance)
        if (converged := _is_certified(summed, sampling)) or summed.interrupted:
            return Covered(best, summed.complete, summed, None, summed.interrupted, converged)
    return None


def _is_certified(summed: Summed, sampling: Sampling) -> bool:
    return summed.complete if summed.skipped is None else summed.skipped.error <= sampling.certified_error


def _restored(projection: Projection, summed: Summed) -> Summed:
    drawn = summed.drawn._replace(models=projection.restored(summed.drawn.models))
    return summed._replace(pooled=projection.pooled(summed.pooled), drawn=drawn)


def _sample(target: Target, top: int, sampling: Sampling, controls: Controls) -> Covered:
    # On this thread, where Ctrl-C can stop it.
    (compile_glm_sampler if isinstance(target.problem, GlmProblem) else compile_sampler)()
    projection, sampled, tolerance = project(target), None, sampling.tolerance or SAMPLED_ERROR
    problem, sizes, rule, _ = projection.rest
    survey = Survey(problem, sizes, rule, max(top, _KNOWN))
    with Stoppable() as ending:
        known = _survey(survey)
        if sampling.method is None and survey.found.proven and len(known.size) and _is_bounded(target):
            best = survey.found._replace(models=_table(target, top, projection.restored(known)))
            if (covered := _certify_if_quick(projection, best, sampling, controls)) is not None:
                return covered
        if len(known.size):
            walker = _walker(projection.rest, known, controls.thread_count)
            seconds = max(time_left() - pooling_time(problem), time_left() / 2)
            sampled = sample_models(walker, known, controls.progress, sampling.seed, tolerance, seconds)
    found, known, interrupted = survey.found, survey.models(), ending.interrupted
    if not len(known.size):
        return Covered(found._replace(models=projection.restored(known)), False, interrupted=interrupted)
    summed, chains = sampled or (  # with no draw, the survey's models stand for all
        _sum_known(projection.rest, known)._replace(models=0),
        Chains(np.where(problem.free, 0.5, 0.0), np.full((2, problem.columns + 1), np.nan), math.inf, False),
    )
    summed = _restored(projection, summed)
    chains = chains._replace(error=projection.per_term(chains.error), means=projection.means(chains.means))
    drawn = summed.drawn.models
    leading = drawn.take(np.argsort(scores_of(target.rule, drawn))[: 0 if found.proven else 2 * top])
    found = found._replace(models=_table(target, top, Models.join([projection.restored(known), leading])))
    return Covered(found, False, summed, chains, interrupted or summed.interrupted, chains.converged)


def _table(target: Target, top: int, models: Models) -> Models:
    goal = BestByRules(target.problem, target.sizes, top, [target.rule])
    goal.accept(models)
    return goal.models()


def _walker(target: Target, known: Models, threads: int) -> Walker:
    if isinstance(target.problem, GlmProblem):
        return GlmWalker(target.problem, target.sizes, target.rule, known, threads)
    return LinearWalker(target, known, threads)


def _sum_known(target: Target, known: Models) -> Summed:
    if isinstance(target.problem, GlmProblem):
        return sum_known(target.problem, known, scores_of(target.rule, known))
    return sum_listed(target.problem, target.shrinkage, known, scores_of(target.rule, known))


def _too_long(cause: str, remedy: str = "Try method='certified' or") -> UsageError:
    return UsageError(f"{cause}. {remedy} method='sample', choose a window such as within='occam', or set max_size.")
