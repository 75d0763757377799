"""The moments of weighted fits."""

from fastsubset._kernels.runtime.compile import entry
from fastsubset._kernels.runtime.memory import Pointer, at, pointers
from fastsubset._kernels.tree.layout import Terms

from .layout import Solutions, Spread


@entry
def add_solutions(terms: Terms, spread_: Spread, solved_: Solutions, weights: Pointer, variances: Pointer) -> None:
    """Each model's covariance is multiplied by its variance. The terms only say how large the problem is."""
    spread, solved = pointers(spread_), pointers(solved_)
    for model in range(solved.models):
        weight, side, count, used = weights[model], solved.side, solved.count[model], 0
        if weight == 0.0:
            continue
        places, covariance = at(solved.column, model * side), at(solved.covariance, model * side * side)
        while spread.anchors[used] >= 0:
            place = spread.used[used] = spread.anchors[used]
            spread.deviation[place] = -spread.centre[place]
            used += 1
        for index in range(count):
            place, scale = places[index], weight * variances[model]
            spread.deviation[place] = solved.coef[model * side + index] - spread.centre[place]
            if spread.centre[place] == 0.0:
                spread.used[used] = place
                used += 1
            for other in range(count):
                spread.second[place * spread.width + places[other]] += scale * covariance[index * side + other]
        for index in range(used):
            place = spread.used[index]
            row, share = at(spread.second, place * spread.width), weight * spread.deviation[place]
            spread.first[place] += share
            for other in range(used):
                row[spread.used[other]] += share * spread.deviation[spread.used[other]]
