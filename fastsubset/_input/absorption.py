"""Take factors out of a least-squares problem: its columns become what the factors leave of them (Frisch and Waugh)."""

from dataclasses import replace

import numpy as np

from fastsubset._core.problem import NOISE_FACTOR, Absorbed, Floats, Ints, Problem, Rows

from .data.matrix import Matrix
from .design.absorbed import LevelEffects, level_starts
from .design.factors import Factor
from .design.recipe import Variable
from .reduce.reduction import EPS, reduce_rows


def absorb_factors(
    problem: Problem, matrix: Matrix, weights: Floats | None, levels: Ints, starts: Ints
) -> tuple[Problem, LevelEffects]:
    """`problem` is that of the `matrix` [X y]. A column that the factors explain becomes 0, and so may the response."""
    from .reduce.dummies import Dummies

    dummies = Dummies(levels, starts, np.ones(matrix.n) if weights is None else weights)
    rest = dummies.take_out(_Units(problem, matrix))
    (factor, lengths, *_), effects = reduce_rows(Matrix([rest], matrix.n), weights, centre=False), rest.effects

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


def with_listed(problem: Problem, size: int) -> Problem:
    """So much of the absorbed rank is that of factors in `include`."""
    assert problem.absorbed is not None
    return replace(problem, absorbed=problem.absorbed._replace(listed=size))


class _Units:
    """The columns, centred and scaled as the problem has them, as a piece of a matrix."""

    def __init__(self, problem: Problem, matrix: Matrix) -> None:
        self._matrix, self._means = matrix, problem.means
        self._scales = np.where(problem.factor.any(axis=0), problem.scales, np.inf)
        self.shape: tuple[int, ...] = (matrix.n, matrix.width)

    def __getitem__(self, rows: slice) -> Floats:
        block = np.empty((rows.stop - rows.start, self._matrix.width), order=self._matrix.order)
        self._matrix.fill(rows, block)
        block -= self._means
        block /= self._scales
        return block
