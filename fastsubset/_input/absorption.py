"""Take factors out of a least-squares problem: its columns become what the factors leave of them (Frisch and Waugh)."""

from dataclasses import replace

import numpy as np

from fastsubset._core.clock import check
from fastsubset._core.problem import NOISE_FACTOR, Absorbed, Floats, Ints, Problem, Rows

from .data.matrix import Matrix
from .design.absorbed import LevelEffects, level_starts
from .design.factors import Factor
from .design.recipe import Variable
from .reduce.reduction import EPS, reduce_rows

_BLOCK_CELLS = 1 << 17


def absorb_factors(
    problem: Problem, matrix: Matrix, weights: Floats | None, levels: Ints, starts: Ints
) -> tuple[Problem, LevelEffects]:
    """`problem` is that of the `matrix` [X y]. A column that the factors explain becomes 0, and so may the response."""
    from .reduce.dummies import Dummies

    dummies, values = (
        Dummies(levels, starts, np.ones(matrix.n) if weights is None else weights),
        _units(problem, matrix),
    )
    effects = dummies.take_out(values)
    factor, lengths, *_ = reduce_rows(Matrix([values], matrix.n), weights, centre=False)

    own = np.append(
        problem.noise, EPS * np.hypot(1.0, problem.means[-1] * problem.weight_sum**0.5 / problem.scales[-1])
    )
    noise = own + EPS * np.sqrt(dummies.weights @ effects**2) + dummies.noise
    varies = lengths > NOISE_FACTOR * noise  # the rank rule, with the dummies as the basis
    lengths = np.where(varies, lengths, 1.0)
    within = replace(
        problem,
        factor=factor * varies,
        noise=np.where(varies, noise / lengths, EPS)[:-1],
        intercept=False,
        means=np.zeros_like(problem.means),
        scales=problem.scales * lengths,
        absorbed=Absorbed(dummies.rank, problem.intercept, problem.factor * problem.scales),
    )
    effects *= problem.scales
    for part in map(slice, starts[:-1], starts[1:]):
        own = dummies.weights[part]
        effects[part][own == 0] = own @ effects[part] / own.sum()
    return within, LevelEffects(problem.means, effects, dummies.weights > 0, dummies.groups, dummies.leverages)


def absorb_rows(problem: Problem, rows: Rows, factors: dict[Variable, Factor]) -> tuple[Problem, LevelEffects]:
    """`problem` is that of these rows."""
    assert rows.levels is not None
    matrix = Matrix([rows.X, (rows.y - rows.offset)[:, None]], len(rows.y))
    return absorb_factors(problem, matrix, rows.weights * rows.frequencies, rows.levels, level_starts(factors))


def _units(problem: Problem, matrix: Matrix) -> Floats:
    """A copy of the columns, centred and scaled as the problem has them."""
    values, step = np.empty((matrix.n, matrix.width)), _BLOCK_CELLS // matrix.width + 1
    scales = np.where(problem.factor.any(axis=0), problem.scales, np.inf)
    for start in range(0, matrix.n, step):
        check()
        block = values[start : start + step]
        matrix.fill(slice(start, start + step), block)
        block -= problem.means
        block /= scales
    return values
