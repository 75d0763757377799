"""Lower bounds on the deviance, by duality.

Since b(η) ≥ μη − A(μ), any means μ within the family's range that meet a model's score equations X'(μ − y) = 0 give

    deviance ≥ 2 Σ (A(y) − A(μ) + offset (μ − y))

for that model and all its submodels, whatever their coefficients, infinite ones included. The means that a weighted
least-squares step predicts meet those equations, whatever its weights and however far it is from convergence. Means
out of range give no bound, so a fit that goes wrong costs time, never the winner.
"""

from fastsubset._kernels.runtime.compile import kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, below, larger, load, store, total, zeros
from fastsubset._kernels.runtime.memory import Pointer

from .families import ceiling, conjugate, respond
from .layout import GlmRows, Newton


@kernel
def overshoot(sample: GlmRows, newton: Newton, mean: Pointer, variance: Pointer) -> tuple[float, float]:
    """As the means move by variance * change: the largest share of its room that a row uses, and the curvature."""
    worst, curvature, top = zeros(mean), zeros(mean), ceiling(sample.family)
    for row in range(0, sample.stride, DOUBLES):
        here, move = load(mean, row), load(variance, row) * load(newton.change, row)
        down, up = (0.0 - move) / here, move / (top - here)  # 0/0 for a row that is left out
        worst = larger(down, larger(up, worst))
        curvature += larger(load(sample.weight, row) * move * (up - down), 0.0)
    store(newton.first, 0, worst)
    largest = 0.0
    for lane in range(DOUBLES):
        largest = max(largest, newton.first[lane])
    return largest, total(curvature)


@kernel
def dual_bound(sample: GlmRows, newton: Newton, mean: Pointer, variance: Pointer, length: float) -> float:
    """The bound from mean + length * variance * change, which must be in range. NaN if that is not finite."""
    sums = zeros(mean)
    for row in range(0, sample.stride, DOUBLES):
        moved = load(mean, row) + length * load(variance, row) * load(newton.change, row)
        shift = load(sample.offset, row) * (moved - load(sample.y, row))
        sums += load(sample.weight, row) * (load(sample.saturated, row) - conjugate(sample.family, moved) + shift)
    newton.progress[0].work += 1.2 * sample.stride
    return 2.0 * total(sums)


@kernel
def near_bound(sample: GlmRows, newton: Newton) -> float:
    """A bound from the means of the fit's next step, which must be in range, whose terms do not grow with the counts.

    Theirs equals the fit's deviance less twice their divergence from its means, and Pearson's X² exceeds a divergence.
    """
    sums = zeros(newton.eta)
    for row in range(0, sample.stride, DOUBLES):
        _, residual, variance = respond(sample, row, load(newton.eta, row))
        taken = load(newton.variance, row)
        move = taken * load(newton.change, row) + (1.0 - below(0.0, taken)) * residual
        sums += load(sample.weight, row) * move * move / variance
    newton.progress[0].work += 1.5 * sample.stride
    return newton.progress[0].deviance - 2.0 * total(sums)
