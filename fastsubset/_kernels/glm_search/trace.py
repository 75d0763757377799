"""A lower bound on the deviance plus TIC's penalty over a node, under a canonical link. See docs/family-methods.md."""

from fastsubset._kernels.glm.dual import dual_bound
from fastsubset._kernels.glm.families import variance_at
from fastsubset._kernels.glm.layout import REPLACED, GlmRows, Newton
from fastsubset._kernels.glm.newton import find_step
from fastsubset._kernels.glm.products import EVERY, combine, cross_products
from fastsubset._kernels.glm.versions import replaceable
from fastsubset._kernels.runtime.compile import kernel
from fastsubset._kernels.runtime.lanes import (
    DOUBLES,
    below,
    copy_lanes,
    larger,
    load,
    padded,
    smaller,
    store,
    total,
    zeros,
)
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import Pointer, at, halted
from fastsubset._kernels.tree.layout import IN

from .anchors import rows_of
from .layout import WORST_CONDITION, Anchors, Quadratic, Spans

_ROUNDING = 1e-6  # of the penalty, at the worst condition


@kernel
def _whiten(sample: GlmRows, newton: Newton, mean: Pointer) -> None:
    """Replace the fit's columns by ones that are orthonormal under the variances of these means."""
    progress = newton.progress[0]
    for row in range(0, sample.stride, DOUBLES):
        store(newton.weight, row, load(sample.weight, row) * variance_at(sample, load(mean, row))[0])
    clear(newton.working, sample.stride)
    find_step(sample, newton)
    for index in range(progress.count - 1, -1, -1):
        if halted(newton.halt):
            return
        target = at(newton.spare, index * sample.stride)
        clear(newton.change, sample.stride)
        combine(sample, newton, at(newton.root, index * progress.stride), index + 1, newton.change)
        copy_lanes(target, newton.change, sample.stride)
        newton.role[index] = REPLACED


@replaceable
def penalised_bound(
    sample: GlmRows, newton: Newton, anchors: Anchors, spans: Spans, model: Quadratic, state: Pointer, unit: float
) -> float:
    """From the means of the node's anchor, and the columns that are IN. `unit` is the deviance that counts as 1."""
    progress, note, count = newton.progress[0], model.note, 0
    mean, leverage, spread = rows_of(anchors, note.anchor, sample.stride)[0], spans.leverage, spans.spread
    for index in range(note.count):
        source = model.source[index]
        if source == sample.p or state[sample.owner[source]] == IN:
            newton.source[count] = source
            count += 1
    progress.count, progress.stride = count, padded(count + 1, DOUBLES)
    _whiten(sample, newton, mean)
    if not progress.condition < WORST_CONDITION:
        return 0.0
    for row in range(0, sample.stride, DOUBLES):
        residual = load(sample.y, row) - load(mean, row)
        store(newton.weight, row, load(sample.weight, row) * load(sample.trials, row) * residual * residual)
    cross_products(sample, newton, EVERY)
    clear(leverage, sample.stride)
    clear(spread, sample.stride)
    for index in range(count):
        if halted(newton.halt):
            return 0.0
        products, column = at(newton.hessian, index * progress.stride), at(newton.spare, index * sample.stride)
        products[index] *= 0.5
        clear(newton.change, sample.stride)
        combine(sample, newton, products, index + 1, newton.change)
        for row in range(0, sample.stride, DOUBLES):
            values = load(column, row)
            store(leverage, row, load(leverage, row) + values * values)
            store(spread, row, load(spread, row) + 2.0 * values * load(newton.change, row))
    gain = zeros(mean)
    for row in range(0, sample.stride, DOUBLES):
        variance, slope, largest = variance_at(sample, load(mean, row))
        residual = load(sample.y, row) - load(mean, row)
        pull = 2.0 * unit * load(sample.trials, row) * residual * load(leverage, row)
        tilt = pull + slope * unit * load(spread, row)
        room = larger(1.0 - larger(tilt * slope, 0.0), 1e-100)
        loss = 0.5 * tilt * tilt * smaller((variance + below(room, 1e-3)) / room, largest)
        gain += load(sample.weight, row) * (pull * residual - unit * variance * load(spread, row) - loss)
    progress.work += 0.3 * count * sample.stride
    return dual_bound(sample, newton, mean, mean, 0.0) - note.margin + 2.0 * total(gain) * (1.0 - _ROUNDING)
