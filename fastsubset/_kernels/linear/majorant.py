"""The proof that W − H is positive definite, by a Cholesky factor in single precision."""

import math

from fastsubset._kernels.runtime.compile import kernel
from fastsubset._kernels.runtime.lanes import SINGLES, across, load, padded, root, store, with_sign, zeros
from fastsubset._kernels.runtime.memory import at, halted
from fastsubset._kernels.tree.layout import Node, Relaxation

from .guess import JOINT, LINK, MEAN, MIXED, SLACK, SPARE, SPREAD, TWIST, line

EPSILON = 2.0**-24
STRETCH = 64  # rows that are summed apart, so that no number passes through many roundings
ONE_AT = 16  # Relaxation.unit is zeros, but for a 1 at this place


@kernel
def is_majorant(node: Node, relaxation: Relaxation, invert: bool) -> bool:
    """Whether W − H is positive definite, with room for rounding. Sets JOINT and, if asked, SPREAD and MIXED.

    A row of the triangle holds one of the factor's inverse and then, a slab later than its place, one of the factor
    with its signs reversed. Four rows at a time share each load of the rows above.
    """
    free, triangle, block = node.head.free, relaxation.triangle, line(node, relaxation, MEAN)  # four lines
    joint, diagonal = line(node, relaxation, JOINT), line(node, relaxation, SPARE)
    spread, mixed, width = line(node, relaxation, SPREAD), line(node, relaxation, MIXED), padded(free, SINGLES)
    room = min(width, 64.0 + width / 8)  # for the shares of the pivots that the sums take, which scale the rounding
    discount = 1.0 - EPSILON * (room + 4.0) * (3.0 * (STRETCH / 2 + width / STRETCH) + 80.0)
    for start in range(0, width, SINGLES):
        roots = with_sign(root(load(relaxation.weight, start)), load(line(node, relaxation, SLACK), start))
        twisted = load(line(node, relaxation, TWIST), start) * (roots * across(roots))
        store(joint, start, twisted - load(line(node, relaxation, LINK), start))
        store(diagonal, start, (load(relaxation.weight, start) - 1.0) * discount)
        store(spread, start, zeros(joint))
        store(mixed, start, zeros(joint))
    m10 = m20 = m21 = m30 = m31 = m32 = r0 = r1 = r2 = r3 = joint[0]
    for top in range(0, free, 4):
        first = top & -SINGLES
        node.tally.work += 30.0 + 0.045 * (width - first) * (top + 6.0) + 0.022 * invert * top * (top + 24.0)
        for turn in range(first, width + (first + SINGLES if invert else 0), SINGLES):
            if turn < width:
                place, since = turn + SINGLES, 0
                source, step = at(relaxation.coupling, turn * width + top * SINGLES), SINGLES
            else:
                place = since = turn - width
                source, step = at(relaxation.unit, ONE_AT - (top - first) if place == first else ONE_AT + 4), -1
            s0 = s1 = s2 = s3 = zeros(joint)
            column, pivots = at(triangle, place * width), at(triangle, (first + SINGLES) * width + top - first)
            for begin in range(since, top, STRETCH):
                e0 = e1 = e2 = e3 = o0 = o1 = o2 = o3 = zeros(joint)
                for above in range(begin * SINGLES, min(begin + STRETCH, top) * SINGLES, 2 * SINGLES):
                    factors, even, odd = at(pivots, above), load(column, above), load(column, above + SINGLES)
                    e0, o0 = e0 + even * factors[0], o0 + odd * factors[SINGLES]
                    e1, o1 = e1 + even * factors[1], o1 + odd * factors[SINGLES + 1]
                    e2, o2 = e2 + even * factors[2], o2 + odd * factors[SINGLES + 2]
                    e3, o3 = e3 + even * factors[3], o3 + odd * factors[SINGLES + 3]
                s0, s1, s2, s3 = s0 + (e0 + o0), s1 + (e1 + o1), s2 + (e2 + o2), s3 + (e3 + o3)
            s0, s1 = s0 + load(source, 0), s1 + load(at(source, step), 0)
            s2, s3 = s2 + load(at(source, 2 * step), 0), s3 + load(at(source, 3 * step), 0)
            if turn == first:  # factor the 4 by 4 block on the diagonal
                store(block, 0, s0)
                store(block, SINGLES, s1)
                store(block, 2 * SINGLES, s2)
                store(block, 3 * SINGLES, s3)
                own, b0 = at(diagonal, top), at(block, top - first)
                b1, b2, b3 = at(b0, SINGLES), at(b0, 2 * SINGLES), at(b0, 3 * SINGLES)
                room -= b0[0] / own[0] + b1[1] / own[1] + b2[2] / own[2] + b3[3] / own[3]
                d0, c1, c2, c3 = own[0] - b0[0], b0[1] - joint[top], b0[2], b0[3]
                m10, m20, m30 = c1 / d0, c2 / d0, c3 / d0
                d1, f2, f3 = own[1] - b1[1] - m10 * c1, b1[2] + m10 * c2, b1[3] + m10 * c3
                m21, m31 = f2 / d1, f3 / d1
                d2, g3 = own[2] - b2[2] - m20 * c2 - m21 * f2, b2[3] - joint[top + 2] + m20 * c3 + m21 * f3
                m32 = g3 / d2
                d3 = own[3] - b3[3] - m30 * c3 - m31 * f3 - m32 * g3
                if not (d0 > 0.0 and d1 > 0.0 and d2 > 0.0 and d3 > 0.0) or room < 0.0 or halted(node.halt):
                    return False
                r0, r1, r2, r3 = math.sqrt(d0) / d0, math.sqrt(d1) / d1, math.sqrt(d2) / d2, math.sqrt(d3) / d3
            s1 += s0 * m10
            s2 += s0 * m20 + s1 * m21
            s3 += s0 * m30 + s1 * m31 + s2 * m32
            s0, s1, s2, s3, target = s0 * r0, s1 * r1, s2 * r2, s3 * r3, at(column, top * SINGLES)
            store(target, 0, s0)
            store(target, SINGLES, s1)
            store(target, 2 * SINGLES, s2)
            store(target, 3 * SINGLES, s3)
            if turn >= width:
                store(spread, place, load(spread, place) + (s0 * s0 + s1 * s1 + s2 * s2 + s3 * s3))
                products = s0 * across(s0) + s1 * across(s1) + s2 * across(s2) + s3 * across(s3)
                store(mixed, place, load(mixed, place) + products)
    return True
