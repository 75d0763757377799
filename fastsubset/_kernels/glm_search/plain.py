"""The plain bound: no model of a node fits better than that of all its columns. It needs only means within range."""

from fastsubset._kernels.glm.dual import dual_bound, keep_means, near_bound, overshoot
from fastsubset._kernels.glm.layout import PLAIN, GlmRows, Newton
from fastsubset._kernels.glm.newton import EPSILON, begin, find_step, rounding, take_step
from fastsubset._kernels.glm.products import combine
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import Pointer, at
from fastsubset._kernels.tree.layout import Node

from .anchors import is_held, rows_of
from .layout import FITTED, NO_ANCHOR, Anchors, Quadratic, Tactics
from .quadratic import adopt

_HALVINGS = 24
_LEARNING, _LEAST_SURPRISE = 0.05, 0.01
_SLIGHT = 0.01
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
    sample: GlmRows,
    newton: Newton,
    anchors: Anchors,
    node: Node,
    model: Quadratic,
    enough: float,
    settled: float,
    tactics: Tactics,
) -> None:
    """Fit the node's columns and, unless that ends it, make the fit its quadratic model and its anchor."""
    note, progress = model.note, newton.progress[0]
    for index in range(note.count):
        newton.source[index], newton.beta[index] = model.source[index], model.value[index]
    feasible = bound_by_fit(sample, newton, node, note.count, enough, settled, tactics)
    if node.head.floor >= enough:
        return
    remember(newton, anchors.latest)
    if feasible and note.kind == FITTED and note.least > note.first + settled:
        error = abs(progress.deviance - progress.decrement - note.least) / (note.least - note.first)
        progress.surprise += _LEARNING * (min(error, 1.0) + _LEAST_SURPRISE - progress.surprise)
    adopt(sample, newton, anchors, model, 1.0 * feasible)
    note.kind, note.margin, note.share = FITTED, _margin(sample, newton), 1.0
    if not feasible:
        note.anchor = NO_ANCHOR
        return
    beta, mean = at(anchors.beta, model.level * anchors.width), rows_of(anchors, model.level, sample.stride)[0]
    clear(beta, sample.p + 1)
    for index in range(note.count):
        beta[model.source[index]] = model.value[index]
    keep_means(sample, newton, mean)


@kernel
def bound_from_anchor(
    sample: GlmRows,
    newton: Newton,
    anchors: Anchors,
    node: Node,
    model: Quadratic,
    enough: float,
    price: float,
    tactics: Tactics,
) -> bool:
    """Raise the floor by moving the anchor's means along the line to the quadratic model's, within their range.

    Both meet the node's score equations, and so does every point of the line. False if the node needs a new fit.
    """
    note, width = model.note, anchors.width
    rise, lacking = note.least - note.first, max(enough - note.least, 0.0)
    drifted = newton.progress[0].surprise * rise * lacking**2 > tactics.drift * price**3
    if drifted or not is_held(anchors, note.anchor):
        return False
    before, after, count = at(anchors.beta, note.anchor * width), newton.second, 0
    clear(after, sample.p + 1)
    for index in range(note.count):
        after[model.source[index]] = model.value[index]
    for source in range(sample.p + 1):
        if after[source] != before[source]:
            newton.source[count], newton.role[count], newton.step[count] = source, PLAIN, after[source] - before[source]
            count += 1
    clear(newton.change, sample.stride)
    combine(sample, newton, newton.step, count, newton.change)
    mean, variance = rows_of(anchors, note.anchor, sample.stride)
    used, curvature = overshoot(sample, newton, mean, variance)
    ideal = min(rise / curvature, _LONGEST) if curvature > 0.0 else 1.0
    length, least = min(ideal, 1.0 / used), min(enough, note.first + rise * max(ideal, 1.0) - tactics.lag * price)
    if note.first + length * (2.0 * rise - length * curvature) > least - price:
        margin = note.margin * (1.0 + rise) * max(length, 1.0)
        raise_floor(node, dual_bound(sample, newton, mean, variance, length) - margin)
    return node.head.floor >= least
