"""The problem of a family that has risk sets, as the kernels read it."""

from dataclasses import dataclass

import numpy as np

from fastsubset._core.clock import stripes
from fastsubset._core.problem import Floats
from fastsubset._family.problem import GlmProblem
from fastsubset._family.risk_sets import RiskSets
from fastsubset._kernels.glm.newton import EPSILON
from fastsubset._kernels.risk_sets.layout import ARRAYS, RiskRows
from fastsubset._kernels.runtime.memory import aligned, round_up

_TRANSPOSING = 64  # makes a stripe of rows short enough to stay in the cache


@dataclass
class Unsorted:
    X: Floats
    sets: RiskSets
    scales: Floats
    copied: bool = False

    def load(self, sample: RiskRows) -> None:
        if not self.copied:
            values, target = self.sets.centred(self.X), sample.values.reshape(-1, sample.stride)[:-1, : sample.n]
            for part in stripes(sample.n, _TRANSPOSING * sample.p):
                target[:, part] = (values[part] / self.scales).T
            self.copied = True


def risk_rows(problem: GlmProblem, sets: RiskSets) -> RiskRows:
    """Without the values of the columns, which `Unsorted` loads."""
    rows, p, total, n = problem.rows, problem.columns, problem.total, len(sets.order)
    assert rows is not None
    stride, firsts, blocks = round_up(n), sets.starts[:-1], len(sets.starts) - 1
    counts, deaths = np.bincount(sets.owners, minlength=blocks), sets.deaths
    lone = (counts == 1) & (np.diff(sets.starts) == 1)
    tied = ~lone[sets.owners]
    span, places = round_up(stride + int(tied.sum()) + 1), firsts[sets.owners]
    places[tied] = stride + np.arange(tied.sum())

    y, weight, offset, barrier, earlier, copy = aligned(6 * stride).reshape(6, -1)
    tilt, inflow, scale, fraction = aligned(4 * span).reshape(4, -1)
    y[:n], weight[:n] = sets.events, sets.weights / total
    offset[:n] = sets.centred(rows.offset[:, None])[:, 0]
    barrier[:n][np.diff(sets.strata, prepend=-1) != 0] = -np.inf
    for first, stop in zip(firsts[~lone & (counts > 0)], sets.starts[1:][~lone & (counts > 0)], strict=True):
        earlier[first + 1 : stop] = np.cumsum(weight[first : stop - 1])
    copy[:n], tilt[:n] = total / rows.frequencies[sets.order], offset[:n] + np.log(sets.weights)
    inflow[places], scale[places], fraction[places] = sets.shares / total, total / deaths[sets.owners], sets.fractions
    tilt[places[tied]] = np.log(sets.fractions[tied])

    reach = 1 + np.abs(tilt).max()
    longest = np.bincount(sets.strata).max()  # a flow is rounded at each fork that it passes
    return RiskRows(
        n=n,
        stride=stride,
        p=p,
        intercept=False,
        start=0.0,
        variance=float(np.average(sets.events, weights=sets.weights)),
        unit=problem.unit,
        rounding=float(EPSILON * (longest + 4 * reach) * inflow.sum()),
        wobble=float(8 * EPSILON * (reach + longest**0.5)),
        blur=float(4 * EPSILON * reach * inflow.sum() ** 0.5),
        exact=64 * EPSILON * problem.unit,
        room=p * stride + ARRAYS * span,
        values=aligned((p + 1) * stride),
        owner=np.append(np.repeat(np.arange(problem.terms), np.diff(problem.starts)), problem.terms),
        y=y,
        weight=weight,
        offset=offset,
        blocks=blocks,
        span=span,
        constant=float(sets.saturated / (2 * total) + (weight * y) @ offset),
        starts=sets.starts,
        draws=stride + np.append(0, np.cumsum(counts * ~lone)),
        barrier=barrier,
        earlier=earlier,
        tilt=tilt,
        copy=copy,
        inflow=inflow,
        scale=scale,
        fraction=fraction,
    )
