"""Fit many related models. Each starts from the quadratic model of one that holds its terms.

That one's Hessian serves for the steps, which then cost a pass over the rows and no cross products. Only the last step
has the model's own Hessian, which shows that the fit has ended and gives its covariance. Whatever is near dependence or
separation, or does not settle, is left HARD. A model cannot fit better than one that holds it, nor separate if that one
does not, so it needs no fit at all where that bound makes it NEGLIGIBLE.
"""

import math

from fastsubset._kernels.glm.families import respond
from fastsubset._kernels.glm.layout import PLAIN, GlmRows, Newton
from fastsubset._kernels.glm.newton import mix
from fastsubset._kernels.glm.products import EVERY, column, combine, cross_products
from fastsubset._kernels.runtime.compile import entry, inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, copy_lanes, load, padded, store, subtract, total, zeros
from fastsubset._kernels.runtime.memory import Pointer, at, halted, pointers
from fastsubset._kernels.tree.layout import Terms
from fastsubset._kernels.tree.sweep import sweep_column

from .layout import FITTED, HARD, NEGLIGIBLE, OPEN, Descent, Restating, Solutions

_SETTLED = 1e-16  # of the unit: a decrement that ends a fit. A covariance is off by about its root
_ROUGH = 1e-8  # the most that this may grow for a model of little weight
_SLOW = 0.02  # a ratio of decrements that is worth a new Hessian
_INFLATED = 1e6  # the most that a variance may be, over that of a lone or a typical column
_EXACT = 1e-6  # of the unit: a deviance whose digits need more care
_STEPS, _HESSIANS = 40, 12


@kernel
def _pull(sample: GlmRows, newton: Newton) -> None:
    """Put each row's weighted residual in `change`."""
    for row in range(0, sample.stride, DOUBLES):
        store(newton.change, row, load(sample.weight, row) * respond(sample, row, load(newton.eta, row))[1])


@kernel
def _pull_and_weigh(sample: GlmRows, newton: Newton) -> float:
    """Also set the weights of the Hessian, and return the deviance."""
    sums = zeros(newton.eta)
    for row in range(0, sample.stride, DOUBLES):
        weight = load(sample.weight, row)
        loss, residual, variance = respond(sample, row, load(newton.eta, row))
        store(newton.change, row, weight * residual)
        store(newton.weight, row, weight * variance)
        sums += weight * loss
    return 2.0 * total(sums)


@kernel
def _gradient(sample: GlmRows, newton: Newton, count: int) -> None:
    """Into `first`."""
    for first in range(0, count, 4):
        x0, x1 = column(sample, newton, first), column(sample, newton, min(first + 1, count))
        x2, x3 = column(sample, newton, min(first + 2, count)), column(sample, newton, min(first + 3, count))
        s0 = s1 = s2 = s3 = zeros(newton.change)
        for row in range(0, sample.stride, DOUBLES):
            pull = load(newton.change, row)
            s0, s1 = s0 + pull * load(x0, row), s1 + pull * load(x1, row)
            s2, s3 = s2 + pull * load(x2, row), s3 + pull * load(x3, row)
        newton.first[first], newton.first[first + 1] = total(s0), total(s1)
        newton.first[first + 2], newton.first[first + 3] = total(s2), total(s3)


@kernel
def _invert(newton: Newton, descent: Descent, covariance: Pointer, side: int) -> bool:
    """False if the Hessian is too near singular."""
    count, stride = newton.progress[0].count, newton.progress[0].stride
    for row in range(count):
        for other in range(row + 1):
            covariance[row * side + other] = covariance[other * side + row] = newton.hessian[row * stride + other]
        for other in range(count, padded(count, DOUBLES)):
            covariance[row * side + other] = 0.0
    for row in range(count):
        if not covariance[row * (side + 1)] > 0.0:
            return False
        sweep_column(covariance, side, count, row, newton.second)
    for row in range(count):
        for lane in range(0, count, DOUBLES):
            store(covariance, row * side + lane, 0.0 - load(covariance, row * side + lane))
        if not covariance[row * (side + 1)] * max(newton.hessian[row * (stride + 1)], descent.information) < _INFLATED:
            return False
    return True


@kernel
def _settle(
    sample: GlmRows, newton: Newton, descent: Descent, covariance: Pointer, side: int, rise: float, limit: float
) -> float:
    """Step from `beta` to the fit, and return its deviance, or NaN. With no predicted `rise`, a Hessian is first."""
    count, hessians = newton.progress[0].count, 0
    fresh, previous = not rise >= 0.0, rise
    for _ in range(_STEPS):
        if halted(newton.halt) or hessians == _HESSIANS:
            break
        copy_lanes(newton.eta, sample.offset, sample.stride)
        combine(sample, newton, newton.beta, count, newton.eta)
        deviance = math.nan
        if fresh:
            deviance, hessians = _pull_and_weigh(sample, newton), hessians + 1
            cross_products(sample, newton, EVERY)
            if not _invert(newton, descent, covariance, side):
                break
        else:
            _pull(sample, newton)
        _gradient(sample, newton, count)
        mix(newton.step, covariance, side, newton.first, count)
        decrement = 0.0
        for index in range(count):
            decrement += newton.step[index] * newton.first[index]
        rate = decrement / (sample.unit if fresh else previous)
        if fresh or rate < 1.0:
            subtract(newton.beta, -1.0, newton.step, 0, count)
        if fresh and decrement <= limit:
            return deviance - decrement if deviance > _EXACT * sample.unit else math.nan
        fresh, previous = not (rate < _SLOW and decrement * rate > 0.5 * limit), decrement
    return math.nan


@kernel
def _inherit(newton: Newton, descent: Descent, solved: Solutions, parent: int, covariance: Pointer) -> float:
    """Take the columns that the fit lacks from a parent's quadratic model. Returns how far that rises."""
    side, count, square, coef = solved.side, solved.count[parent], descent.square, newton.step
    copy_lanes(square, at(solved.covariance, parent * side * side), count * side)
    copy_lanes(coef, at(solved.coef, parent * side), count)
    kept, rise = 0, 0.0
    for index in range(count):
        if kept < newton.progress[0].count and newton.source[kept] == solved.column[parent * side + index]:
            newton.involved[kept], kept = index, kept + 1
            continue
        copy_lanes(newton.second, at(square, index * side), count)
        inverse = 1.0 / newton.second[index]
        rise += coef[index] ** 2 * inverse
        subtract(coef, coef[index] * inverse, newton.second, 0, count)
        for row in range(count):
            subtract(at(square, row * side), newton.second[row] * inverse, newton.second, 0, count)
    for row in range(kept):
        newton.beta[row] = coef[newton.involved[row]]
        for other in range(kept):
            covariance[row * side + other] = square[newton.involved[row] * side + newton.involved[other]]
    return rise


@inline
def _holds(terms: Terms, descent: Descent, larger: int, model: int) -> bool:
    lacking = 0
    for term in range(terms.p):
        lacking += descent.which[model * terms.p + term] > descent.which[larger * terms.p + term]
    return lacking == 0


@kernel
def _choose_columns(terms: Terms, sample: GlmRows, newton: Newton, descent: Descent, model: int) -> float:
    """Returns the model's limit."""
    count, which = int(sample.intercept), at(descent.which, model * terms.p)
    newton.source[0] = sample.p
    for term in range(terms.p):
        for source in range(terms.starts[term], terms.starts[term + 1] * which[term]):
            newton.source[count], count = source, count + 1
    newton.source[count], size = sample.p, count - sample.intercept
    newton.progress[0].count, newton.progress[0].stride = count, padded(count + 1, DOUBLES)
    limit = descent.limit[terms.p * descent.sizes + size]
    for index in range(count + 1):
        newton.role[index] = PLAIN
        limit = max(limit, descent.limit[sample.owner[newton.source[index]] * descent.sizes + size])
    return limit


@kernel
def _fit(
    sample: GlmRows, newton: Newton, descent: Descent, solved: Solutions, model: int, parent: int, limit: float
) -> int:
    side, count = solved.side, newton.progress[0].count
    covariance, rise, settled = at(solved.covariance, model * side * side), math.nan, _SETTLED
    if parent >= 0:
        rise = _inherit(newton, descent, solved, parent, covariance)
        # Its errors may together be as large as a negligible model's whole weight.
        allowed = math.exp(-2.0 * descent.slope * max(limit - descent.deviance[parent], 0.0))
        settled = min(max(allowed, _SETTLED), _ROUGH)
    for attempt in range(2):
        for index in range(count if attempt or parent < 0 else 0):
            source = newton.source[index]
            newton.beta[index] = sample.start * (source == sample.p) if attempt else descent.dense[source]
        deviance = _settle(
            sample, newton, descent, covariance, side, math.nan if attempt else rise, settled * sample.unit
        )
        if deviance >= 0.0:
            descent.deviance[model], solved.count[model] = deviance, count
            for source in range(sample.p + 1):
                descent.dense[source] = 0.0
            for index in range(count):
                solved.column[model * side + index] = newton.source[index]
                solved.coef[model * side + index] = descent.dense[newton.source[index]] = newton.beta[index]
            return FITTED
    return HARD


@kernel
def _restate(sample: GlmRows, restating: Restating, solved: Solutions, model: int) -> None:
    """A column becomes its place: 0 for the intercept, and 1 more for a slope."""
    side, count, first = solved.side, solved.count[model], int(sample.intercept)
    columns, coef = at(solved.column, model * side), at(solved.coef, model * side)
    covariance = at(solved.covariance, model * side * side)
    for index in range(1, count * first):
        coef[0] += restating.shifts[columns[index]] * coef[index]
        subtract(covariance, -restating.shifts[columns[index]], at(covariance, index * side), 0, count)
    for index in range(1, count * first):
        covariance[0] += restating.shifts[columns[index]] * covariance[index]
        covariance[index * side] = covariance[index]
    for index in range(count):
        stretch = restating.stretch if index >= first else 1.0
        columns[index] = columns[index] + 1 if index >= first else 0
        coef[index] *= restating.sign * stretch
        own, stretch = at(covariance, index * side), stretch / restating.total
        for other in range(count):
            own[other] *= stretch * (restating.stretch if other >= first else 1.0)


@entry
def descend(
    terms_: Terms, sample_: GlmRows, newton_: Newton, descent_: Descent, solved_: Solutions, restating_: Restating
) -> None:
    """Settle the state of each OPEN model, whose columns must be independent."""
    terms, sample, newton = pointers(terms_), pointers(sample_), pointers(newton_)
    descent, solved, restating = pointers(descent_), pointers(solved_), pointers(restating_)
    depth = 0
    for source in range(sample.p + 1):
        descent.dense[source] = sample.start * (source == sample.p)
    for model in range(solved.models):
        solved.count[model] = 0
        if descent.state[model] != OPEN or halted(newton.halt):
            continue
        while depth and not _holds(terms, descent, descent.ancestors[depth - 1], model):
            depth -= 1
        parent = descent.ancestors[depth - 1] if depth else -1
        limit = _choose_columns(terms, sample, newton, descent, model)
        if parent >= 0 and descent.deviance[parent] > limit:
            descent.state[model] = NEGLIGIBLE
            continue
        descent.state[model] = _fit(sample, newton, descent, solved, model, parent, limit)
        if descent.state[model] == FITTED:
            descent.ancestors[depth], depth = model, depth + 1
    for model in range(solved.models):
        _restate(sample, restating, solved, model)
