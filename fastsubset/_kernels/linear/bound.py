"""The additive lower bound on what dropping columns costs.

With H the inverse Gram matrix of the free columns and β their coefficients, dropping the set D raises the RSS by
max (2u'β − u'Hu) over u supported on D. For any diagonal W ⪰ H and any vector a, put z = β − Ha + Wa. Then

    cost(D) ≥ Σ_all a_j (β_j − z_j) + Σ_{j in D} z_j² / w_j,

so t drops cost at least the constant plus the t smallest terms. The best W and a give the optimal perspective
relaxation, a semidefinite program. `sweep` approaches it in single precision with a rank-3 dual factor V, one closed
form per column. None of that needs to be right: `is_majorant` proves W ⪰ H by a Cholesky factorisation, and
`raise_bounds` evaluates the inequality in double precision. A poor sweep costs time, never the winner.

The sweeps work on the correlation form of H, in units where keeping a column costs 1.
"""

import math

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import (
    DOUBLES,
    SINGLES,
    below,
    cascade,
    larger,
    load,
    padded,
    root,
    smaller,
    store,
    total,
    zeros,
)
from fastsubset._kernels.runtime.memory import Pointer, at, halted
from fastsubset._kernels.tree.layout import Node, Relaxation, Scratch

from .update import pool

# The rows of Node.guess: a, the three columns of V, and what the rest of a column's term adds to its pull and tangle.
A, V1, V2, V3, OTHER_PULL, OTHER_TANGLE = range(6)

# `python -m benchmarks.branching constants` fits these.
FIRST_V = 0.25  # the scale of V before any sweep
STEP = 0.8  # damps the update of a
CASCADE = 0.45  # how much of an earlier column's step the later ones in the same lanes allow for
LEAST_TANGLE = 0.006  # keeps every weight above 1
KICK = 0.009  # keeps V from collapsing to a lower rank, which it could not leave


@inline
def plane(node: Node, index: int) -> Pointer:
    return at(node.guess, index * node.width)


@kernel
def start_guess(node: Node, relaxation: Relaxation) -> None:
    for index in range(node.head.free):
        plane(node, A)[index] = plane(node, OTHER_PULL)[index] = plane(node, OTHER_TANGLE)[index] = 0.0
        for row in range(3):
            plane(node, V1 + row)[index] = FIRST_V * relaxation.seeds[row * node.width + index]


@kernel
def prepare(node: Node, scratch: Scratch, relaxation: Relaxation, grouped: bool) -> float:
    """Set up the correlation form. Returns a bound on the norm of its off-diagonal part, if that is tiny; else 1."""
    free, stride, scale, coupling = node.head.free, node.head.stride, scratch.first, relaxation.coupling
    width = padded(free, SINGLES)
    for index in range(free):
        scale[index] = 1.0 / math.sqrt(node.matrix[index * (stride + 1)])
        relaxation.target[index] = node.value[index] * scale[index]
        relaxation.share[index] = 1.0 / scratch.widths[node.term[index]] if grouped else 1.0
    for index in range(free, width):
        scale[index] = relaxation.target[index] = relaxation.share[index] = plane(node, A)[index] = 0.0
    for index in range(padded(free, 4)):
        row, target, own = at(node.matrix, min(index, free - 1) * stride), at(coupling, index * width), scale[index]
        for start in range(0, width, DOUBLES):
            store(target, start, load(row, start) * load(scale, start) * own)
        target[index] = 0.0
    node.tally.work += 200.0 + 0.04 * free * width
    squares = zeros(coupling)
    for index in range(free):
        for start in range(index * width, (index + 1) * width, SINGLES):
            squares += load(coupling, start) * load(coupling, start)
        if total(squares) > 1e-6:
            return 1.0
    return 1.001 * math.sqrt(total(squares))


@kernel
def sweep(node: Node, relaxation: Relaxation, caution: float) -> tuple[float, float]:
    """Improve a and V, and take W from V as if the coupling were `caution` times stronger.

    Returns how many columns the relaxation drops, and how undecided it is about them.
    """
    free, coupling, seeds = node.head.free, relaxation.coupling, relaxation.seeds
    width, unit = padded(free, SINGLES), 1.0 / math.sqrt(node.head.price)
    a, v1, v2, v3 = plane(node, A), plane(node, V1), plane(node, V2), plane(node, V3)
    drops = doubts = zeros(a)
    for start in range(0, width, SINGLES):
        r = load(relaxation.target, start) * unit
        g1 = g2 = g3 = zeros(a)
        for index in range(free):
            row = load(coupling, index * width + start)
            r -= row * a[index]
            g1 += row * v1[index]
            g2 += row * v2[index]
            g3 += row * v3[index]
        r = larger(smaller(r, 1e3), -1e3)
        share, pull, tangle = load(relaxation.share, start), r * r, (g1 * g1 + g2 * g2 + g3 * g3) * (caution * caution)
        store(relaxation.pull, start, pull)
        store(relaxation.tangle, start, tangle)
        pull = larger((pull + load(plane(node, OTHER_PULL), start)) * share, 1e-6)
        tangle = smaller((tangle + load(plane(node, OTHER_TANGLE), start)) * share, 1e6) + LEAST_TANGLE
        # With q² the weight and s² the pull, the column is at its optimum where (q − s)(s − 1/q) = tangle.
        size = root(pull)
        spread = root(((size - 1.0) * (size - 1.0) + tangle) * ((size + 1.0) * (size + 1.0) + tangle))
        ratio = 2.0 / (pull + 1.0 + tangle + spread)  # 1 / (q s)
        inverse = pull * ratio * ratio
        excess = below(0.0, share) / (1.0 - inverse)
        dropped = (1.0 - pull * ratio) * excess
        gain, turn = dropped * ratio, inverse * excess * caution
        store(v1, start, g1 * turn + KICK * load(seeds, start))
        store(v2, start, g2 * turn + KICK * load(seeds, node.width + start))
        store(v3, start, g3 * turn + KICK * load(seeds, 2 * node.width + start))
        step = (gain * r - load(a, start)) * STEP
        store(a, start, load(a, start) + cascade(step, gain * CASCADE, at(coupling, start * (width + 1)), width))
        store(relaxation.weight, start, 1.0 / inverse)
        store(relaxation.dropped, start, dropped)
        drops += dropped
        doubts += dropped * (1.0 - dropped)
    node.tally.work += width * (5.0 + 0.06 * free)
    return total(drops), total(doubts)


@kernel
def share_within_terms(node: Node, scratch: Scratch, own: Pointer, others: Pointer) -> None:
    """Tell each column the sum of `own` over the other columns of its term."""
    for index in range(node.head.free):
        scratch.second[index] = own[index]
    pool(node, scratch, scratch.second)
    for index in range(node.head.free):
        others[index] = max(scratch.second[index] - own[index], 0.0)


@kernel
def estimate(node: Node, scratch: Scratch, relaxation: Relaxation, grouped: bool) -> tuple[float, float]:
    """The least RSS + price * (columns kept): what a and W would prove now, and what they are heading for."""
    head, coupling, a, cost = node.head, relaxation.coupling, plane(node, A), relaxation.spare
    width, unit = padded(head.free, SINGLES), 1.0 / math.sqrt(head.price)
    proved = hoped = zeros(a)
    for start in range(0, width, SINGLES):
        target, own = load(relaxation.target, start) * unit, load(a, start)
        even, odd = target - own, zeros(a)
        for index in range(0, head.free, 2):
            even -= load(coupling, index * width + start) * a[index]
            odd -= load(coupling, (index + 1) * width + start) * a[index + 1]
        residual, weight = even + odd, load(relaxation.weight, start)
        z, dropped = residual + weight * own, larger(load(relaxation.dropped, start), 1e-9)
        store(cost, start, z * z / weight)
        proved += own * (target - z)
        kept = below(0.0, load(relaxation.share, start)) * (1.0 - dropped)
        hoped += own * (target + residual) + kept * (1.0 - weight * own * own / dropped)
    if grouped:
        share_within_terms(node, scratch, relaxation.pull, plane(node, OTHER_PULL))
        share_within_terms(node, scratch, relaxation.tangle, plane(node, OTHER_TANGLE))
        share_within_terms(node, scratch, cost, scratch.third)
        for index in range(head.free):
            cost[index] = (cost[index] + scratch.third[index]) * relaxation.share[index]
    for start in range(0, width, SINGLES):
        proved += smaller(load(cost, start), 1.0)
    return head.rss + head.price * total(proved), head.rss + head.price * total(hoped)


@kernel
def is_majorant(node: Node, relaxation: Relaxation) -> bool:
    """Whether W − H is positive definite, with room for the rounding of a single-precision Cholesky factor."""
    free, coupling, triangle = node.head.free, relaxation.coupling, relaxation.triangle
    width, discount = padded(free, SINGLES), 1.0 - min(6e-8 * (free + 4) ** 2, 0.1)
    node.tally.work += free * (12.0 + 0.005 * free * free)
    for top in range(0, free, 4):  # four rows at a time share each load of the rows above
        if halted(node.halt):
            return False
        first = top & -SINGLES
        for start in range(first, width, SINGLES):
            here = top * width + start
            s0, s1 = load(coupling, here), load(coupling, here + width)
            s2, s3 = load(coupling, here + 2 * width), load(coupling, here + 3 * width)
            for above in range(top):
                row = at(triangle, above * width)
                lanes = load(row, start)
                s0 += lanes * row[top]
                s1 += lanes * row[top + 1]
                s2 += lanes * row[top + 2]
                s3 += lanes * row[top + 3]
            store(triangle, here, s0)
            store(triangle, here + width, s1)
            store(triangle, here + 2 * width, s2)
            store(triangle, here + 3 * width, s3)
        for index in range(top, min(top + 4, free)):  # the triangle holds the factor with its signs reversed
            row = at(triangle, index * width)
            pivot = (relaxation.weight[index] - 1.0) * discount - row[index]
            if not pivot > 0.0:
                return False
            scale = 1.0 / math.sqrt(pivot)
            for start in range(first, width, SINGLES):
                store(row, start, load(row, start) * scale)
            for later in range(index + 1, top + 4):
                target, factor = at(triangle, later * width), row[later]
                for start in range(first, width, SINGLES):
                    store(target, start, load(target, start) + load(row, start) * factor)
    return True


@kernel
def ascending(values: Pointer, count: int, ranks: Pointer, ordered: Pointer) -> None:
    """Sort non-negative values by counting the smaller ones, which needs no branches."""
    for start in range(0, count, DOUBLES):
        lanes, smaller_ones = load(values, start), zeros(values)
        store(ordered, start, smaller_ones)
        for index in range(count):
            smaller_ones += below(values[index], lanes)
        store(ranks, start, smaller_ones)
    for index in range(count):
        ordered[int(ranks[index])] = values[index]
    for index in range(1, count):  # equal values landed on one place
        ordered[index] = max(ordered[index], ordered[index - 1])


@kernel
def add_smallest(node: Node, scratch: Scratch, bound: float) -> None:
    """Raise the bound of each size to `bound` plus the smallest costs, one for each column that the size lacks."""
    top = node.head.size + node.head.free
    ascending(scratch.cost, node.head.free, scratch.second, scratch.third)
    for size in range(top - 1, node.head.low - 1, -1):
        bound += scratch.third[top - size - 1]
        scratch.bound[size] = max(bound, scratch.bound[size])


@kernel
def raise_bounds(node: Node, scratch: Scratch, relaxation: Relaxation, grouped: bool) -> None:
    """Raise the bound of each size by the inequality above, and the line that the node's descendants inherit."""
    head, scale, a, cost = node.head, scratch.first, scratch.second, scratch.cost
    free, unit = head.free, math.sqrt(head.price)
    for index in range(free):
        a[index] = plane(node, A)[index] * unit * scale[index]
    for start in range(0, free, DOUBLES):
        residual = load(node.value, start)
        for index in range(free):
            residual -= load(node.matrix, index * head.stride + start) * a[index]
        store(cost, start, residual)
    bound = head.rss - 1e-9 * head.price * free  # covers the rounding of these sums
    for index in range(free):
        weight = relaxation.weight[index] / (scale[index] * scale[index])
        z = cost[index] + weight * a[index]
        cost[index] = z * z / weight * relaxation.share[index]
        bound += a[index] * (node.value[index] - z)
    if grouped:
        pool(node, scratch, cost)
    base = bound + head.price * head.size - head.slack - 2.0 * head.blur
    for index in range(free):
        base += min(cost[index], head.price)
    middle = 0.5 * (head.low + head.high)
    if base - head.price * middle > head.base - head.slope * middle:
        head.floor = max(head.floor, head.base - head.slope * head.high)
        head.base, head.slope = base, head.price
    add_smallest(node, scratch, bound)
    node.tally.work += 100.0 + 0.15 * free * free
