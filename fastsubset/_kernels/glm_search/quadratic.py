"""A node's quadratic model of the deviance. It steers the search and proposes means; only their bounds prune."""

from fastsubset._kernels.glm.dual import dual_bound, near_bound, overshoot
from fastsubset._kernels.glm.layout import PARKED, PLAIN, REPLACED, GlmRows, Newton
from fastsubset._kernels.glm.newton import EPSILON, begin, find_step, mix, rounding, take_step
from fastsubset._kernels.glm.products import combine
from fastsubset._kernels.linear.update import eliminate, remove
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, copy_lanes, load, padded, store
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import Pointer, at, halted
from fastsubset._kernels.tree.layout import OUT, Node, Scratch, Terms

from .layout import NO_ANCHOR, Anchors, Tactics
from .relations import exchange, forget_relations

_HALVINGS = 24
_LEARNING, _LEAST_SURPRISE = 0.05, 0.01
_SLIGHT = 0.01
_PARKED_VARIANCE = 0.01  # makes a column that separates rows look dear, so that it is decided near the root
_LONGEST = 10.0  # multiple of the quadratic model's move


@inline
def raise_floor(node: Node, bound: float) -> None:
    if bound > node.head.floor:
        node.head.floor = bound


@inline
def _margin(sample: GlmRows, newton: Newton) -> float:
    """Covers the rounding of the sums, and of the score equations."""
    return 16.0 * (sample.rounding + EPSILON * newton.progress[0].condition * (1.0 + newton.progress[0].decrement))


@inline
def _near_margin(sample: GlmRows, newton: Newton) -> float:
    """The same for `near_bound`. Only models that fit better than this one can fall below it."""
    progress = newton.progress[0]
    equations = EPSILON * progress.condition * (progress.deviance + progress.decrement)
    return 16.0 * (rounding(sample, progress.deviance) + equations) + sample.exact


@kernel
def bound_by_fit(
    sample: GlmRows, newton: Newton, node: Node, count: int, enough: float, settled: float, tactics: Tactics
) -> bool:
    """Raise the node's floor by fitting `source` from `beta`, until it is `enough` or a step gains under `settled`.

    Returns whether the last step, which is found but not taken, leads to means within range.
    """
    progress, damping = newton.progress[0], tactics.damping * sample.variance
    begin(sample, newton, count, tactics.negligible, damping if tactics.damped_steps else 0.0)
    stuck = False
    for done in range(1, tactics.steps + 1):
        find_step(sample, newton)
        feasible = overshoot(sample, newton, newton.mean, newton.variance)[0] <= 1.0
        last = stuck or done == tactics.steps or progress.deviance < node.head.floor + _SLIGHT * settled
        final = last or progress.decrement < settled
        if feasible and (final or progress.deviance - 0.5 * progress.decrement > enough):
            raise_floor(node, dual_bound(sample, newton, newton.mean, newton.variance, 1.0) - _margin(sample, newton))
            if _margin(sample, newton) > _SLIGHT * settled:
                raise_floor(node, near_bound(sample, newton) - _near_margin(sample, newton))
            if final or node.head.floor >= enough:
                return True
        if last:
            break
        stuck = not take_step(
            sample, newton, tactics.negligible, damping if done < tactics.damped_steps else 0.0, _HALVINGS
        )
    return False


@kernel
def remember(newton: Newton, beta: Pointer) -> None:
    for index in range(newton.progress[0].count):
        beta[newton.source[index]] = newton.beta[index]


@kernel
def refit(
    sample: GlmRows, newton: Newton, anchors: Anchors, node: Node, enough: float, settled: float, tactics: Tactics
) -> None:
    """Fit the node's columns and, unless that ends it, make the fit its quadratic model and its anchor."""
    head, level, progress, count = node.head, node.tally.level, newton.progress[0], node.head.free
    note = anchors.notes[level]
    for index in range(count):
        newton.source[index], newton.beta[index] = node.term[index], node.value[index]
    feasible = bound_by_fit(sample, newton, node, count, enough, settled, tactics)
    if head.floor >= enough:
        return
    remember(newton, anchors.latest)
    if feasible and not note.void and head.rss > note.rss + settled:
        error = abs(progress.deviance - progress.decrement - head.rss) / (head.rss - note.rss)
        progress.surprise += _LEARNING * (min(error, 1.0) + _LEAST_SURPRISE - progress.surprise)
    head.stride = padded(count, DOUBLES)
    head.rss = note.rss = progress.deviance - progress.decrement * feasible
    note.anchor, note.margin = level if feasible else NO_ANCHOR, _margin(sample, newton)
    note.void = note.moved = False
    beta, replaced = at(anchors.beta, level * padded(sample.p + 1, DOUBLES)), False
    clear(beta, sample.p + 1)
    for index in range(0 if halted(newton.halt) else count):
        row = at(node.matrix, index * head.stride)
        mix(row, newton.root, progress.stride, at(newton.transposed, index * progress.stride), count)
        node.value[index] = beta[node.term[index]] = newton.beta[index] + newton.step[index] * feasible
        node.growth[index] = newton.involved[index]
        replaced |= newton.role[index] == REPLACED
        if newton.role[index] == PARKED:
            row[index] = _PARKED_VARIANCE
    for index in range(count if replaced else 0):
        node.growth[index] = True
    if feasible:
        mean = at(anchors.mean, level * sample.stride)
        for row in range(0, sample.stride, DOUBLES):
            store(mean, row, load(newton.mean, row) + load(newton.variance, row) * load(newton.change, row))
        copy_lanes(at(anchors.variance, level * sample.stride), newton.variance, sample.stride)


@kernel
def drop_columns(terms: Terms, sample: GlmRows, anchors: Anchors, node: Node, scratch: Scratch) -> None:
    """Take the columns of the terms that are OUT from the quadratic model."""
    note = anchors.notes[node.tally.level]
    forget_relations(sample, anchors, node)
    for index in range(node.head.free - 1, -1, -1):
        source = node.term[index]
        if source == sample.p or node.state[sample.owner[source]] != OUT:
            continue
        if note.relations and exchange(sample, anchors, node, scratch, index):
            continue
        if source == terms.starts[sample.owner[source]]:
            note.rank -= scratch.widths[sample.owner[source]]
        note.moved, note.tight = True, False
        if node.growth[index] != 0.0 or not node.matrix[index * (node.head.stride + 1)] > 0.0:
            note.void = True
            remove(node, index)
        else:
            eliminate(node, index, scratch.first)


@kernel
def bound_from_anchor(
    sample: GlmRows, newton: Newton, anchors: Anchors, node: Node, enough: float, price: float, tactics: Tactics
) -> bool:
    """Raise the floor by moving the anchor's means along the line to the quadratic model's, within their range.

    Both meet the node's score equations, and so does every point of the line. False if the node needs a new fit.
    """
    note, width = anchors.notes[node.tally.level], padded(sample.p + 1, DOUBLES)
    rise, lacking = node.head.rss - note.rss, max(enough - node.head.rss, 0.0)
    if note.anchor == NO_ANCHOR or newton.progress[0].surprise * rise * lacking**2 > tactics.drift * price**3:
        return False
    before, after, count = at(anchors.beta, note.anchor * width), newton.second, 0
    clear(after, width)
    for index in range(node.head.free):
        after[node.term[index]] = node.value[index]
    for source in range(sample.p + 1):
        if after[source] != before[source]:
            newton.source[count], newton.role[count], newton.step[count] = source, PLAIN, after[source] - before[source]
            count += 1
    clear(newton.change, sample.stride)
    combine(sample, newton, newton.step, count, newton.change)
    mean, variance = at(anchors.mean, note.anchor * sample.stride), at(anchors.variance, note.anchor * sample.stride)
    used, curvature = overshoot(sample, newton, mean, variance)
    ideal = min(rise / curvature, _LONGEST) if curvature > 0.0 else 1.0
    length, least = min(ideal, 1.0 / used), min(enough, note.rss + rise * max(ideal, 1.0) - tactics.lag * price)
    if note.rss + length * (2.0 * rise - length * curvature) > least - price:
        margin = note.margin * (1.0 + rise) * max(length, 1.0)
        raise_floor(node, dual_bound(sample, newton, mean, variance, length) - margin)
    return node.head.floor >= least
