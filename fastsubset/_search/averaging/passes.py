"""Least-squares sums, in passes that skip ever less until what they leave out is proved small enough."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import numpy as np

from fastsubset._core.clock import limit, time_left
from fastsubset._core.findings import Skipped, Summed
from fastsubset._core.problem import Models
from fastsubset._kernels.warmup import compiling
from fastsubset._search.run.driver import Controls
from fastsubset._search.run.stopping import Stoppable

from .enumeration import Pass, Plan, Summand, TooSlow, can_skip
from .pooling import Target, pooling_time, small_target

NEGLIGIBLE = 1e-12  # of the total weight and of every inclusion: what an exact sum may skip
_LIGHT = 1e-20  # of the best model's weight: the nodes that an exact sum tries to skip
_FEWEST, _MOST = 2**18, 2**62  # models: fewer are summed at once, and more would overflow the count

_AIM = 0.92  # of the tolerance, since a pass that misses it is wasted
_STRIDE = math.log(12.0)  # the most by which a pass is to lower the log error
_DEEPEST = 6.0  # and the log threshold
_FLATTEST = 0.3  # the least slope of the one against the other that is believed
_COST = 0.6  # the usual slope of log work against log error
_SETTLED = 0.4  # a sum that skips at most this share knows the total weight well enough for a dry pass
_SAFE = 0.7  # the share of the time left that a pass is planned to take
_TRIAL = 1e8  # work, in rough nanoseconds, from which a pass foretells the work to come
_GROWTH = 50.0  # a pass that takes so many times the work of the last belies that forecast


def sum_models(
    target: Target, best: Models, controls: Controls, count: float = 0.0, patience: float = math.inf
) -> Summed:
    """Add up all the models, of which there are about `count`. Raises TooSlow if that needs over `patience` seconds."""
    summand, exact = Summand(target, best), False
    skips = can_skip(target.problem) and target.problem.signs is None and _FEWEST < count < _MOST
    plan = Plan(summand.peak + math.log(_LIGHT) if skips else -math.inf, count, patience)
    last = Pass(summand, controls.thread_count, plan)
    with _timed(target, controls) as ending:
        last.work(controls.progress)
        if last.complete and skips and not _is_negligible(last):
            last = Pass(summand, controls.thread_count, plan._replace(threshold=-math.inf))
            last.work(controls.progress)
        exact = last.complete
    return last.summed(exact, ending.interrupted)


def certify(target: Target, best: Models, controls: Controls, tolerance: float, allowance: float) -> Summed:
    """A sum whose inclusions are within the tolerance of the full one's or, if time runs out, the nearest so far.

    Raises TooSlow if that would take more work than the allowance, in rough seconds.
    """
    summand, trials, bounds = Summand(target, best), list[_Trial](), None
    kept = last = Pass(summand, controls.thread_count, Plan(summand.peak - 1.0, most=1e9 * allowance / 10))
    with _timed(target, controls) as ending:
        while True:
            last.work(controls.progress, f"inclusions within {1 if bounds is None else bounds.error:.2g}")
            if not last.complete:
                break
            if not last.plan.dry:
                kept, bounds = last, _bounds(last)
            if bounds is None or bounds.error <= tolerance:
                break
            trials.append(_Trial(last.plan.threshold, _log_error(last, kept), last.effort, last.seconds))
            if (plan := _next_plan(trials, tolerance, 1e9 * allowance, bounds.weight <= _SETTLED)) is None:
                break
            last = Pass(summand, controls.thread_count, plan)
    exact = bounds is not None and bounds.weight == 0
    return kept.summed(exact, ending.interrupted)._replace(skipped=None if exact else bounds)


@cache
@compiling()
def compile_sums() -> None:
    """Compile the enumeration, or load it from the cache."""
    sum_models(*small_target(), Controls(threads=1, progress=False))


@contextmanager
def _timed(target: Target, controls: Controls) -> Iterator[Stoppable]:
    with Stoppable() as ending, limit(time_left() - pooling_time(target.problem)), limit(controls.time_limit):
        yield ending


def _is_negligible(done: Pass) -> bool:
    inclusion, log_total = done.inclusion()
    weight, holding, _ = done.skipped(log_total)
    return weight <= NEGLIGIBLE and bool((holding <= NEGLIGIBLE * inclusion).all())


def _bounds(done: Pass) -> Skipped:
    """At worst, the skipped models that hold a term weigh all that they may and the others nothing, or the reverse."""
    inclusion, log_total = done.inclusion()
    weight, holding, lacking = done.skipped(log_total)
    errors = np.maximum((1 - inclusion) * holding / (1 + holding), inclusion * lacking / (1 + lacking))
    return Skipped(weight / (1 + weight), float(errors.max(initial=0.0)))


def _log_error(done: Pass, summed: Pass) -> float:
    """To first order in the skipped weight, so that it does not level off at 1."""
    inclusion, log_total = summed.inclusion()
    _, holding, lacking = done.skipped(log_total)
    return math.log(np.maximum((1 - inclusion) * holding, inclusion * lacking).max(initial=np.finfo(float).tiny))


class _Trial(NamedTuple):
    threshold: float
    log_error: float
    work: float
    seconds: float


def _next_plan(trials: list[_Trial], tolerance: float, allowance: float, settled: bool) -> Plan | None:
    """None if the time that is left could do little better. Against a clock, every pass leaves an answer."""
    last, slope = trials[-1], 1.0
    left = max(last.log_error - math.log(_AIM * tolerance), 0.0)
    needed = last.work * math.exp(min(_COST * left, 100.0))
    if last.work > _TRIAL and needed > allowance:
        raise TooSlow(needed / 1e9)
    if len(trials) > 1 and (lowered := trials[-2].threshold - last.threshold) > 0:
        slope = max((trials[-2].log_error - last.log_error) / lowered, _FLATTEST)
    passes = max(math.ceil(left / _STRIDE), 1)
    gain, timed = left / passes, time_left() < math.inf
    if timed and last.work > _TRIAL:
        affordable = math.log(max(_SAFE * time_left() / last.seconds, 1.0)) / _COST
        if affordable == 0.0:
            return None
        gain = min(gain, affordable)
    most = min(2 * allowance, max(_GROWTH * last.work, allowance / 10))
    return Plan(last.threshold - min(gain / slope, _DEEPEST), most=most, dry=settled and passes > 1 and not timed)
