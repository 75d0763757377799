"""New minorants, for the ranges of one node or to cover all the nodes below it."""

import math

from fastsubset._kernels.glm.newton import EPSILON, rounding
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import copy_lanes, dot
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import Pointer, at
from fastsubset._kernels.tree.layout import Node

from .anchors import is_held, rows_of
from .layout import COVERS, MINORANT, WORST_CONDITION, Context, Quadratic
from .minorant import expand, shortfall
from .quadratic import adopt
from .ranges import CENTRE, SPREAD, START, measure

_SLACK = 0.1  # of a price: how far above the limits a cover reaches
BOX_GROWTH, _BALL_GROWTH = 0.75, 0.5  # the powers by which ranges widen as the curvature is lowered


@kernel
def aim(context: Context, node: Node, model: Quadratic, point: Pointer) -> tuple[int, float]:
    """Set START towards a point, and CENTRE. Returns how many columns they involve, and CENTRE's squared length."""
    anchors, spans, note, width = context.anchors, context.spans, model.note, context.anchors.width
    beta, score, columns = at(anchors.beta, note.anchor * width), at(anchors.score, note.anchor * width), note.count
    start, centre, along = at(spans.directions, START * width), at(spans.directions, CENTRE * width), 0.0
    for source in range(context.sample.p + 1):
        spans.place[source] = -1
    for index in range(note.count):
        source = spans.source[index] = model.source[index]
        origin, spans.place[source] = beta[source] if note.kind == MINORANT else model.value[index], index
        start[index], centre[index] = point[index] - origin, spans.centre[index] - origin
    if note.kind != MINORANT:
        return columns, math.inf
    for source in range(context.sample.p + 1):
        if spans.place[source] < 0 and beta[source] != 0.0:
            spans.source[columns], start[columns], centre[columns] = source, -beta[source], -beta[source]
            columns += 1
    for index in range(columns):
        along += score[spans.source[index]] * centre[index]
    for index in range(node.head.free):
        along += 0.5 * spans.a[index] * dot(at(node.matrix, index * node.head.stride), spans.a, 0, node.head.free)
    return columns, abs(note.least - note.deviance + 2.0 * along)


@inline
def extent(node: Node) -> float:
    """About how many columns can move the rows."""
    return min(node.head.free, 4.0 * (node.head.high - node.head.size))


@kernel
def renew(context: Context, node: Node, model: Quadratic, enough: float, scale: float, power: float) -> bool:
    """Make a minorant near the centre, for the ranges times `scale`. False if it is of no use."""
    sample, newton, anchors, note = context.sample, context.newton, context.anchors, model.note
    progress, row, size = newton.progress[0], model.level * anchors.width, 0.0
    beta, score, length = at(anchors.beta, row), at(anchors.score, row), context.spans.length[0]
    for index in range(note.count):  # under a lowered curvature the step to the centre is too long
        origin, newton.source[index] = model.origin[index], model.source[index]
        newton.beta[index] = origin + length * (context.spans.centre[index] - origin)
    note.share = expand(sample, newton, context.spans, note.count, scale, note.share, power, context.tactics)
    if not (progress.condition < WORST_CONDITION and progress.decrement < 1.0 and note.share > 0.0):
        return False
    clear(beta, sample.p + 1)
    clear(score, sample.p + 1)
    for index in range(note.count):
        beta[model.source[index]] = newton.beta[index]
        score[model.source[index]] = newton.hessian[note.count * progress.stride + index]
        size += (abs(newton.beta[index]) + abs(newton.step[index])) ** 2 * newton.hessian[index * (progress.stride + 1)]
    most = max(enough, progress.deviance) + progress.decrement
    equations = EPSILON * progress.condition * (most + math.sqrt(most * size))
    note.margin = 16.0 * (rounding(sample, most) + equations) + sample.exact
    note.kind, note.deviance, note.extent, note.tight = MINORANT, progress.deviance, extent(node), False
    usable = adopt(sample, newton, anchors, model, 1.0)
    copy_lanes(rows_of(anchors, model.level, sample.stride)[0], newton.eta, sample.stride)
    return usable


@kernel
def margin_of(context: Context, model: Quadratic) -> float:
    """After `measure`: what a bound from the minorant must be lowered by."""
    if not is_held(context.anchors, model.note.anchor):
        return math.inf
    eta, taken = rows_of(context.anchors, model.note.anchor, context.sample.stride)
    return model.note.margin + shortfall(context.sample, context.newton, context.spans, eta, taken)


@kernel
def cover(context: Context, node: Node, model: Quadratic, enough: float, price: float) -> bool:
    """Make minorants until one holds on the whole ellipsoid where it is under the limits, or none is of use.

    The point of expansion is inside, and the deviance is convex. So it is over the limits everywhere outside.
    """
    newton, spans, note, width = context.newton, context.spans, model.note, context.anchors.width
    for row in range(context.sample.stride):
        spans.middle[row] = 0.0
    for attempt in range(3):
        if not renew(context, node, model, enough, context.tactics.room if attempt else 0.0, _BALL_GROWTH):
            return False
        radius = math.sqrt(max(enough, note.deviance) + _SLACK * price - note.least)
        for index in range(note.count):
            spans.source[index] = model.source[index]
            spans.directions[START * width + index] = newton.step[index]
            spans.directions[CENTRE * width + index] = 0.0
            spans.centre[index] = newton.beta[index]
            for column in range(note.count):
                entry = newton.root[index * newton.progress[0].stride + column]
                spans.directions[(SPREAD + index) * width + column] = radius * entry
        measure(context.sample, newton, spans, width, note.count, note.count, SPREAD + note.count, -1)
        margin = margin_of(context, model)
        if margin < min(_SLACK * price, note.least):  # least squares takes no RSS under 0
            note.kind, note.margin = COVERS, margin
            break
    return True
