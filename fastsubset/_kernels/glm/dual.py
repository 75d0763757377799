"""Lower bounds on the deviance, by duality.

A row's loss is at least sη − ℓ*(s) for any slope s, where ℓ* is its convex conjugate. So any slopes that the losses can
have, and that meet a model's score equations X's = 0, give

    deviance ≥ 2 Σ (offset s − ℓ*(s))

for that model and all its submodels, whatever their coefficients, infinite ones included. The slopes that a weighted
least-squares step predicts meet those equations, whatever its weights and however far it is from convergence. Slopes
out of range give no bound, so a fit that goes wrong costs time, never the winner.

A slope is kept as y + s and called a mean, which it is under a canonical link.
"""

from fastsubset._kernels.runtime.lanes import DOUBLES, below, larger, load, smaller, store, total, zeros
from fastsubset._kernels.runtime.memory import Pointer

from .families import conjugate, is_canonical, respond
from .layout import GlmRows, Newton
from .versions import replaceable


@replaceable
def overshoot(sample: GlmRows, newton: Newton, mean: Pointer, variance: Pointer) -> tuple[float, float]:
    """As the means move by variance * change: the largest share of its room that a row uses, and the curvature."""
    worst, curvature = zeros(mean), zeros(mean)
    for row in range(0, sample.stride, DOUBLES):
        here, move = load(mean, row), load(variance, row) * load(newton.change, row)
        # 0/0 for a row that is left out
        down, up = (0.0 - move) / (here - load(sample.low, row)), move / (load(sample.high, row) - here)
        worst = larger(down, larger(up, worst))
        stiffness = up - down if is_canonical(sample.family) else load(newton.change, row)
        curvature += larger(load(sample.weight, row) * move * stiffness, 0.0)
    store(newton.first, 0, worst)
    largest = 0.0
    for lane in range(DOUBLES):
        largest = max(largest, newton.first[lane])
    return largest, total(curvature)


@replaceable
def dual_bound(sample: GlmRows, newton: Newton, mean: Pointer, variance: Pointer, length: float) -> float:
    """The bound from mean + length * variance * change, which must be in range. NaN if that is not finite."""
    sums = zeros(mean)
    for row in range(0, sample.stride, DOUBLES):
        moved = load(mean, row) + length * load(variance, row) * load(newton.change, row)
        shift = load(sample.offset, row) * (moved - load(sample.y, row))
        sums += load(sample.weight, row) * (load(sample.saturated, row) - conjugate(sample, row, moved) + shift)
    newton.progress[0].work += (1.2 if is_canonical(sample.family) else 25.0) * sample.stride
    return 2.0 * total(sums)


@replaceable
def keep_means(sample: GlmRows, newton: Newton, mean: Pointer) -> None:
    """Those of the step that was just found. One that rounding took past its end would escape `overshoot`."""
    for row in range(0, sample.stride, DOUBLES):
        moved = load(newton.mean, row) + load(newton.variance, row) * load(newton.change, row)
        store(mean, row, smaller(larger(moved, load(sample.low, row)), load(sample.high, row)))


@replaceable
def near_bound(sample: GlmRows, newton: Newton) -> float:
    """A bound from the means of the fit's next step, which must be in range, whose terms do not grow with the counts.

    Theirs equals the fit's deviance less twice their divergence from its means, and Pearson's X² exceeds a divergence.
    That holds for a canonical link.
    """
    if not is_canonical(sample.family):
        return 0.0
    sums = zeros(newton.eta)
    for row in range(0, sample.stride, DOUBLES):
        _, residual, variance = respond(sample, row, load(newton.eta, row))
        taken = load(newton.variance, row)
        move = taken * load(newton.change, row) + (1.0 - below(0.0, taken)) * residual
        sums += load(sample.weight, row) * move * move / variance
    newton.progress[0].work += 1.5 * sample.stride
    return newton.progress[0].deviance - 2.0 * total(sums)
