"""Newton's method, in a form that survives dependent columns and separation.

Rows whose share of the deviance has become negligible are left out of a step. A column that the earlier ones nearly
explain, under the step's weights, is REPLACED by what they leave of it, so the Hessian that is factored is always
well conditioned. If only rounding is left, as of a column that separates rows, it is PARKED and keeps its coefficient.
"""

import math

from fastsubset._core.problem import NOISE_FACTOR
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import (
    DOUBLES,
    below,
    copy_lanes,
    larger,
    load,
    magnitude,
    padded,
    store,
    subtract,
    total,
    zeros,
)
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import Pointer, at, halted

from .families import respond
from .layout import PARKED, PLAIN, REPLACED, WORKING, GlmRows, Newton
from .products import EVERY, column, combine, cross_products
from .versions import replaceable

EPSILON = 2.0**-52
WORST_INFLATION = 1e8  # of one column's variance by the earlier ones
_LEAST_VARIANCE = 1e-6  # over the residual; limits the step of a row that is fitted very badly
RECALLED = 1e-12  # of what is negligible: a row that adds less is left out even if it was recalled
INWARD = 20.0  # a change of η that brings a row back


@inline
def rounding(sample: GlmRows, deviance: float) -> float:
    return sample.wobble * abs(deviance) + sample.blur * (2.0 * math.sqrt(abs(deviance)) + sample.blur)


@replaceable
def weigh(sample: GlmRows, newton: Newton, length: float, negligible: float, damping: float) -> float:
    """The deviance at eta + length * change. Also sets the rows up for a step from there."""
    progress, sums = newton.progress[0], zeros(newton.eta)
    least = negligible * sample.typical
    for row in range(0, sample.stride, DOUBLES):
        y, weight = load(sample.y, row), load(sample.weight, row)
        loss, residual, variance = respond(sample, row, load(newton.eta, row) + length * load(newton.change, row))
        sums += weight * loss
        active = below(
            least * (1.0 - load(newton.recalled, row)) + least * RECALLED,
            load(sample.trials, row) * (magnitude(residual) + variance),
        )
        variance = larger(variance * variance / (variance + damping), _LEAST_VARIANCE * magnitude(residual))
        store(newton.working, row, active * residual / variance)
        store(newton.mean, row, y - active * residual)
        store(newton.variance, row, active * variance)
        store(newton.weight, row, active * variance * weight)
    progress.work += 1.5 * sample.stride
    return 2.0 * total(sums)


@kernel
def begin(sample: GlmRows, newton: Newton, count: int, negligible: float, damping: float) -> None:
    """Start on the first `count` of `source`, from `beta` or, if that is worse, from the model without terms."""
    progress = newton.progress[0]
    progress.count, progress.stride = count, padded(count + 1, DOUBLES)
    clear(newton.change, sample.stride)
    clear(newton.recalled, sample.stride if progress.recalled else 0)
    progress.recalled = False
    for _ in range(2):
        for index in range(count):
            newton.role[index] = PLAIN
        copy_lanes(newton.eta, sample.offset, sample.stride)
        combine(sample, newton, newton.beta, count, newton.eta)
        progress.deviance = weigh(sample, newton, 0.0, negligible, damping)
        if progress.deviance < 1.001:
            break
        for index in range(count):
            newton.beta[index] = sample.start if newton.source[index] == sample.p else 0.0


@kernel
def mix(target: Pointer, matrix: Pointer, stride: int, coefficients: Pointer, count: int) -> None:
    """A combination of the first `count` rows of a matrix, as far as its column `count`."""
    for start in range(0, count, DOUBLES):
        even = odd = zeros(target)
        for index in range(0, count - 1, 2):
            even += coefficients[index] * load(matrix, index * stride + start)
            odd += coefficients[index + 1] * load(matrix, (index + 1) * stride + start)
        if count & 1:
            even += coefficients[count - 1] * load(matrix, (count - 1) * stride + start)
        store(target, start, even + odd)


@kernel
def _regress(newton: Newton, index: int) -> tuple[float, float, float]:
    """Regress a column on the earlier ones, into `second`. Returns the squares left and involved, and their noise."""
    stride = newton.progress[0].stride
    row = at(newton.hessian, index * stride)
    mix(newton.first, newton.transposed, stride, row, index)
    mix(newton.second, newton.root, stride, newton.first, index)
    left, involved, noise = row[index], row[index], newton.noise[index]
    for earlier in range(index):
        left -= newton.first[earlier] ** 2
        involved += newton.second[earlier] ** 2 * newton.hessian[earlier * (stride + 1)]
        noise += abs(newton.second[earlier]) * newton.noise[earlier]
    return left, involved, noise


@kernel
def _replace(sample: GlmRows, newton: Newton, index: int) -> None:
    """Take the regression in `second` from a column."""
    stride, target = newton.progress[0].stride, at(newton.spare, index * sample.stride)
    recipe = at(newton.recipes, index * stride)
    if newton.role[index] == PLAIN:
        copy_lanes(target, column(sample, newton, index), sample.stride)
        clear(recipe, stride)
    newton.role[index] = REPLACED
    for earlier in range(index):
        recipe[earlier] += newton.second[earlier]
        newton.second[earlier] = -newton.second[earlier]
    combine(sample, newton, newton.second, index, target)
    cross_products(sample, newton, index)


@kernel
def _factorise(sample: GlmRows, newton: Newton) -> None:
    progress = newton.progress[0]
    count, stride, hessian = progress.count, progress.stride, newton.hessian
    clear(newton.root, count * stride)
    clear(newton.transposed, count * stride)
    progress.condition = 1.0
    for index in range(count):
        if halted(newton.halt):
            return
        squares = hessian[index * (stride + 1)] + (newton.noise[index] if progress.own else 0.0)
        newton.noise[index], attempts = NOISE_FACTOR * EPSILON * math.sqrt(squares), 0
        left, involved, blur = _regress(newton, index)
        while not involved < WORST_INFLATION * left and hessian[index * (stride + 1)] > blur**2 and attempts < 4:
            _replace(sample, newton, index)
            newton.noise[index], attempts = blur, attempts + 1
            left, involved, blur = _regress(newton, index)
        noise = blur**2
        for earlier in range(index if attempts else 0):
            if newton.recipes[index * stride + earlier] ** 2 * hessian[earlier * (stride + 1)] > noise:
                newton.involved[earlier] = True
        newton.involved[index] = attempts > 0 or not left > noise
        if not left > noise:
            for earlier in range(index):
                newton.involved[earlier] |= attempts == 0 and newton.second[earlier] != 0.0
            if newton.role[index] == PLAIN:
                clear(at(newton.spare, index * sample.stride), sample.stride)
                clear(at(newton.recipes, index * stride), stride)
            newton.role[index] = PARKED
            continue
        progress.condition += involved / left + math.sqrt(noise / left) / EPSILON * (attempts > 0)
        scale, newton.second[index] = 1.0 / math.sqrt(left), -1.0
        for other in range(index + 1):
            entry = -scale * newton.second[other]
            newton.root[index * stride + other] = newton.transposed[other * stride + index] = entry
    progress.work += count * (30.0 + 0.05 * count * count)


@kernel
def restore(newton: Newton, coefficients: Pointer) -> None:
    """Turn coefficients of the columns as the step has them into those of the sample's."""
    progress = newton.progress[0]
    for index in range(progress.count - 1, -1, -1):
        if newton.role[index] != PLAIN:
            subtract(coefficients, coefficients[index], at(newton.recipes, index * progress.stride), 0, index)


@replaceable
def find_step(sample: GlmRows, newton: Newton) -> None:
    """Set the step, its change of eta, and the decrement."""
    progress = newton.progress[0]
    count, stride = progress.count, progress.stride
    for index in range(count + 1):
        newton.role[index] = PLAIN if index < count else WORKING
    cross_products(sample, newton, EVERY)
    _factorise(sample, newton)
    mix(newton.first, newton.transposed, stride, at(newton.hessian, count * stride), count)
    mix(newton.step, newton.root, stride, newton.first, count)
    clear(newton.change, sample.stride)
    combine(sample, newton, newton.step, count, newton.change)
    progress.decrement = 0.0
    for index in range(count):
        progress.decrement += newton.first[index] ** 2
    restore(newton, newton.step)


@kernel
def take_step(sample: GlmRows, newton: Newton, negligible: float, damping: float, halvings: int) -> bool:
    """Go as far along the step as lowers the deviance. False if no part of it does."""
    progress, length = newton.progress[0], 1.0
    for _ in range(0 if halted(newton.halt) else halvings):
        deviance = weigh(sample, newton, length, negligible, damping)
        if deviance <= progress.deviance - 0.1 * length * progress.decrement + rounding(sample, progress.deviance):
            subtract(newton.eta, -length, newton.change, 0, sample.stride)
            subtract(newton.beta, -length, newton.step, 0, progress.count)
            progress.deviance = deviance
            return True
        length *= 0.5
    weigh(sample, newton, 0.0, negligible, damping)
    return False


@replaceable
def recall(sample: GlmRows, newton: Newton, negligible: float) -> bool:
    """Take back the rows that were left out but that the step would run into. True if it must be found again.

    An outlier can hold a coefficient back although its own share of the deviance is negligible.
    """
    before = after = 0
    for row in range(sample.n):
        before += newton.variance[row] > 0.0
        inward = newton.eta[row] * newton.change[row] < 0.0 and abs(newton.change[row]) > INWARD
        if inward and newton.variance[row] == 0.0:
            after, newton.recalled[row], newton.progress[0].recalled = 1, 1.0, True
    if after:
        weigh(sample, newton, 0.0, negligible, 0.0)
        after = 0
        for row in range(sample.n):
            after += newton.variance[row] > 0.0
    return after > before
