"""Student's t, or with infinite degrees of freedom the normal, far into its tails; and the simultaneous constant."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from fastsubset._core.problem import Floats, Problem

_UNDERFLOW = 1e-290
_MOST_PAIRS = 500.0  # in logs; a share of the error rate for each of more would underflow
_STRAYING = 0.1  # of the error rate
_HALVINGS = 11  # of a table
_FEWEST_PAIRS = math.log(1000)  # a sharper constant is missed by too many of the few terms that are picked from noise


def log_tail(x: Floats, df: float) -> Floats:
    """The log of the probability above x."""
    if df == math.inf:
        return np.asarray(special.log_ndtr(-x))
    tail = special.stdtr(df, -x)
    logs = np.log(np.maximum(tail, _UNDERFLOW))
    if (lost := tail < _UNDERFLOW).any():  # only beyond 36, where three terms of the series leave 1e-8
        far = x[lost]
        ratio = df / far**2
        series = 1 - ratio / (df + 2) * (1 - 3 * ratio / (df + 4))
        logs[lost] = (1 - df) / 2 * np.log1p(1 / ratio) + np.log(series * ratio**0.5 / df) - special.betaln(df / 2, 0.5)
    return np.asarray(logs)


def log_mass(starts: Floats, ends: Floats, df: float) -> Floats:
    """The log of the probability between each start and its end."""
    full, logs = starts < ends, np.full(starts.shape, -np.inf)
    starts, ends = starts[full], ends[full]
    # By symmetry each lies mostly above 0, where the tails keep their digits.
    inner, outer = log_tail(np.array([np.maximum(starts, -ends), np.maximum(ends, -starts)]), df)
    with np.errstate(divide="ignore"):
        logs[full] = inner + np.log(-np.expm1(np.minimum(outer - inner, 0.0)))
    return logs


def radius(dimensions: Floats | float, df: float, chance: Floats | float) -> Floats:
    """The length that a standard normal vector, over an independent estimate of its scale, exceeds with this chance."""
    if df == math.inf:
        return np.asarray(np.sqrt(special.chdtri(dimensions, chance)))
    return np.asarray(np.sqrt(df * (1 / special.betaincinv(df / 2, dimensions / 2, chance) - 1)))


class Simultaneous(NamedTuple):
    """How far a coefficient's t statistic can stray in any model at all: the lesser of Scheffé's and Bonferroni's."""

    dimensions: Floats  # per coefficient: of the space in which its direction lies, whatever the model
    log_pairs: float  # of a model and a coefficient
    df: float

    def constant(self, chance: Floats | float) -> Floats:
        scheffe = radius(self.dimensions, self.df, chance)
        if self.log_pairs > _MOST_PAIRS:
            return scheffe
        with np.errstate(divide="ignore", over="ignore"):
            return np.minimum(scheffe, radius(1.0, self.df, chance * math.exp(-self.log_pairs)))

    def chance(self, constant: Floats) -> Floats:
        """The inverse of `constant`. The last axis is that of the coefficients."""
        if self.df == math.inf:
            scheffe = special.chdtrc(self.dimensions, constant**2)
        else:
            scheffe = special.fdtrc(self.dimensions, self.df, constant**2 / self.dimensions)
        if self.log_pairs > _MOST_PAIRS:
            return np.asarray(scheffe)
        return np.minimum(scheffe, 2 * np.exp(self.log_pairs + log_tail(constant, self.df)))


class Split(NamedTuple):
    """The same for statistics that are `own` times one that no choice affects, plus `borrowed` times one that strays.

    Each part gets its share of the error rate.
    """

    own: Floats
    borrowed: Floats
    strays: Simultaneous  # of one dimension for all

    def constant(self, chance: float) -> Floats:
        fixed = radius(1.0, self.strays.df, (1 - _STRAYING) * chance)
        return self.own * fixed + self.borrowed * self.strays.constant(_STRAYING * chance)

    def chance(self, constant: Floats) -> Floats:
        """The inverse of `constant`, from a table of both parts. Past its end their ratio is held, which is safe."""
        df = self.strays.df
        fixed = np.geomspace(radius(1.0, df, 1 - _STRAYING), radius(1.0, df, 1e-80), 1 << _HALVINGS)
        strays = self.strays.constant(2 * np.exp(log_tail(fixed, df)) * _STRAYING / (1 - _STRAYING))
        fixed, strays = (np.append(part, 1e30 * part[-1]) for part in (fixed, strays))
        below = np.zeros(len(constant), np.int64)
        for step in 1 << np.arange(_HALVINGS)[::-1]:
            below += step * (self.own * fixed[below + step] + self.borrowed * strays[below + step] <= constant)
        low, high = (self.own * fixed[end] + self.borrowed * strays[end] for end in (below, below + 1))
        reached = fixed[below] + np.maximum(constant - low, 0.0) / (high - low) * (fixed[below + 1] - fixed[below])
        return np.minimum(2 * special.stdtr(df, -reached) / (1 - _STRAYING), 1.0)


def log_pairs(problem: Problem, largest: int, fixed: int) -> float:
    """At least the log of the number of coefficients in all the models up to a size. `fixed` is the forced rank."""
    free = int(problem.free.sum())
    margins = int(problem.free[np.unique(problem.needs[:, 1])].sum())  # these alone may add no rank
    held = np.arange(min(largest - fixed + margins, free) + 1)
    models = np.logaddexp.reduce(-special.betaln(held + 1, free - held + 1)) - math.log(free + 1)
    return max(float(models) + math.log(problem.k(largest) + 1 - problem.centred), _FEWEST_PAIRS)
