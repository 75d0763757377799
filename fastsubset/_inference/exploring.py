"""Walks along the lines, by window searches at a few points of each.

A margin less its line's curvature times d² is concave. So if every unknown rival has margins of w₁ and w₂ at two
points, none can win between them while they are no further apart than (√w₁ + √w₂) / √curvature.
"""

import heapq
import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fastsubset._core.clock import OutOfTime
from fastsubset._core.problem import Floats

from .hybrid import Truncation
from .rivals import Contest
from .stretches import EVERYWHERE, complement, onward, union
from .windows import NARROWEST, Scout

_TRUST = 0.85  # a step counts on this share of the reach of its window
_STILL = 1e-20  # a curvature at which no rival feels the line
_SLIVER = 1e-9  # a stretch that rounding may leave between others


class LineWalk(NamedTuple):
    """From a point of a line, in one direction, until the model is known to win on some length of it."""

    line: int
    origin: float
    side: int
    length: float
    handicap: float = 0.0  # walks take turns by the length that they have, plus this


class _Line:
    def __init__(self, curvature: float) -> None:
        self.curvature = curvature
        self.margins: dict[float, float] = {}  # by point: the least that an unknown rival has there

    def cleared(self) -> Floats:
        """Where no unknown rival can win."""
        if self.curvature < _STILL:
            return EVERYWHERE
        points, margins = np.array(sorted(self.margins.items())).reshape(-1, 2).T
        starts, ends, first, second = points[:-1], points[1:], margins[:-1], margins[1:]
        # The bound is `first - 2 * slope * x + curvature * x²`, at x beyond the start.
        slope = (self.curvature * (ends - starts) + (first - second) / (ends - starts)) / 2
        square = slope**2 - self.curvature * first
        dips = (square > 0) & (slope > 0) & (slope < self.curvature * (ends - starts))
        far = np.where(dips, slope + np.sqrt(np.abs(square)), 1.0)
        before = np.column_stack([starts, np.where(dips, starts + first / far, ends)])
        return union(before, np.column_stack([starts + far / self.curvature, ends])[dips])

    def next_point(self, walk: LineWalk, gap: Floats, width: float) -> tuple[float, float]:
        """Where to search so as to shorten a gap, in distances along the walk; and the width that is enough."""
        points, margins = np.array(list(self.margins.items())).reshape(-1, 2).T
        distances = (points - walk.origin) * walk.side
        shores = (distances + np.sqrt(margins / self.curvature))[distances <= gap[0] + _SLIVER]
        if (shore := shores.max(initial=-np.inf)) <= gap[0]:
            return walk.origin + walk.side * gap[0], math.inf
        step = _TRUST * math.sqrt(width / self.curvature)
        if shore + step < gap[1]:
            return walk.origin + walk.side * (shore + step), math.inf
        return walk.origin + walk.side * gap[1], self.curvature * max(gap[1] - shore, 0.0) ** 2 + NARROWEST


def explore(contest: Contest, walks: list[LineWalk], budget: float) -> list[Truncation]:
    """Take the walks in turns, until they have all ended or the work or the time has."""
    scout, lines = Scout(contest, budget), [_Line(float(curvature)) for curvature in contest.curvatures]
    queue = sorted((walk.handicap, walk) for walk in walks)
    with suppress(OutOfTime):
        if moving := [line for line in lines if line.curvature >= _STILL]:
            width = scout.search(0, 0.0) or NARROWEST  # no rival wins here, so the search ends
            for line in moving:
                line.margins[0.0] = width
        while queue and moving:
            walk = queue[0][1]
            won, gap = _progress(walk, lines[walk.line].cleared(), scout.losses(walk.line))
            if gap is None:
                heapq.heappop(queue)
            elif won + walk.handicap > queue[0][0]:
                heapq.heapreplace(queue, (won + walk.handicap, walk))
            else:
                point, wanted = lines[walk.line].next_point(walk, gap, scout.width)
                if (margin := scout.search(walk.line, point, wanted)) is not None:
                    lines[walk.line].margins[point] = margin
    truncations = []
    for place, line in enumerate(lines):
        cleared, losses = line.cleared(), scout.losses(place)
        complete = all(_progress(walk, cleared, losses)[1] is None for _, walk in queue if walk.line == place)
        truncations.append(Truncation(complement(union(complement(cleared), losses)), complement(losses), complete))
    return truncations


def _progress(walk: LineWalk, cleared: Floats, losses: Floats) -> tuple[float, Floats | None]:
    """The length that a walk has won before its first gap, and as much of that gap as it may need; None at its end."""
    gaps = onward(complement(union(cleared, losses)), walk.origin, walk.side)
    gaps = gaps[gaps[:, 1] - gaps[:, 0] > _SLIVER * (1 + gaps[:, 0])]
    if not len(gaps):
        return walk.length, None
    wins = np.minimum(onward(complement(losses), walk.origin, walk.side), gaps[0, 0])
    won = float(np.sum(wins[:, 1] - wins[:, 0]))
    if won >= walk.length:
        return won, None
    return won, np.minimum(gaps[0], gaps[0, 0] + walk.length - won + 0.01)
