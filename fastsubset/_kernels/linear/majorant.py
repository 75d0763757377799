"""The proof that W − H is positive definite, by a Cholesky factor in single precision."""

import math

from fastsubset._kernels.runtime.compile import kernel
from fastsubset._kernels.runtime.lanes import SINGLES, across, load, padded, root, store, with_sign, zeros
from fastsubset._kernels.runtime.memory import at, halted
from fastsubset._kernels.tree.layout import Node, Relaxation

from .guess import JOINT, LINK, MEAN, MIXED, SLACK, SPARE, SPREAD, TWIST, line

EPSILON = 2.0**-24
MOST_TAKEN = 60.0  # the sum of the shares that long sums take from the pivots, which bounds their rounding
ONE_AT = 16  # Relaxation.unit is zeros, but for a 1 at this place


@kernel
def is_majorant(node: Node, relaxation: Relaxation, invert: bool) -> bool:
    """Whether W − H is positive definite, with room for rounding. Sets JOINT and, if asked, SPREAD and MIXED.

    A row of the triangle holds one of the factor's inverse and then, a line later than its place, one of the factor
    with its signs reversed. Four rows at a time share each load of the rows above.
    """
    free, triangle, block = node.head.free, relaxation.triangle, line(node, relaxation, MEAN)  # four lines
    joint, diagonal = line(node, relaxation, JOINT), line(node, relaxation, SPARE)
    spread, mixed, width = line(node, relaxation, SPREAD), line(node, relaxation, MIXED), padded(free, SINGLES)
    stride, taken, discount = width + SINGLES, 0.0, 1.0 - EPSILON * width * (2.0 * min(width, MOST_TAKEN) + 40.0)
    for start in range(0, width, SINGLES):
        roots = with_sign(root(load(relaxation.weight, start)), load(line(node, relaxation, SLACK), start))
        twisted = load(line(node, relaxation, TWIST), start) * (roots * across(roots))
        store(joint, start, twisted - load(line(node, relaxation, LINK), start))
        store(diagonal, start, (load(relaxation.weight, start) - 1.0) * discount)
        store(spread, start, zeros(joint))
        store(mixed, start, zeros(joint))
    node.tally.proofs += 1
    m10 = m20 = m21 = m30 = m31 = m32 = r0 = r1 = r2 = r3 = joint[0]
    for top in range(0, free, 4):
        first = top & -SINGLES
        node.tally.work += 30.0 + 0.045 * (
            (width - first) * (top + 6.0) + (0.5 * top * (top + 24.0) if invert else 0.0)
        )
        for turn in range(first, width + (first + SINGLES if invert else 0), SINGLES):
            if turn < width:
                place, since, source, step = turn + SINGLES, 0, at(relaxation.coupling, top * width + turn), width
            else:
                place = since = turn - width
                source, step = at(relaxation.unit, ONE_AT - (top - first) if place == first else ONE_AT + 4), -1
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = zeros(joint)
            for above in range(since, top, 2):
                row = at(triangle, above * stride)
                factors, even, odd = at(row, top + SINGLES), load(row, place), load(row, stride + place)
                s0, t0 = s0 + even * factors[0], t0 + odd * factors[stride]
                s1, t1 = s1 + even * factors[1], t1 + odd * factors[stride + 1]
                s2, t2 = s2 + even * factors[2], t2 + odd * factors[stride + 2]
                s3, t3 = s3 + even * factors[3], t3 + odd * factors[stride + 3]
            s0, s1 = s0 + t0 + load(source, 0), s1 + t1 + load(at(source, step), 0)
            s2, s3 = s2 + t2 + load(at(source, 2 * step), 0), s3 + t3 + load(at(source, 3 * step), 0)
            if turn == first:  # factor the 4 by 4 block on the diagonal
                store(block, 0, s0)
                store(block, SINGLES, s1)
                store(block, 2 * SINGLES, s2)
                store(block, 3 * SINGLES, s3)
                own, b0 = at(diagonal, top), at(block, top - first)
                b1, b2, b3 = at(b0, SINGLES), at(b0, 2 * SINGLES), at(b0, 3 * SINGLES)
                taken += b0[0] / own[0] + b1[1] / own[1] + b2[2] / own[2] + b3[3] / own[3]
                d0, e1, e2, e3 = own[0] - b0[0], b0[1] - joint[top], b0[2], b0[3]
                m10, m20, m30 = e1 / d0, e2 / d0, e3 / d0
                d1, f2, f3 = own[1] - b1[1] - m10 * e1, b1[2] + m10 * e2, b1[3] + m10 * e3
                m21, m31 = f2 / d1, f3 / d1
                d2, g3 = own[2] - b2[2] - m20 * e2 - m21 * f2, b2[3] - joint[top + 2] + m20 * e3 + m21 * f3
                m32 = g3 / d2
                d3 = own[3] - b3[3] - m30 * e3 - m31 * f3 - m32 * g3
                if not (d0 > 0.0 and d1 > 0.0 and d2 > 0.0 and d3 > 0.0) or taken > MOST_TAKEN or halted(node.halt):
                    return False
                r0, r1, r2, r3 = math.sqrt(d0) / d0, math.sqrt(d1) / d1, math.sqrt(d2) / d2, math.sqrt(d3) / d3
            s1 += s0 * m10
            s2 += s0 * m20 + s1 * m21
            s3 += s0 * m30 + s1 * m31 + s2 * m32
            s0, s1, s2, s3, target = s0 * r0, s1 * r1, s2 * r2, s3 * r3, at(triangle, top * stride + place)
            store(target, 0, s0)
            store(target, stride, s1)
            store(target, 2 * stride, s2)
            store(target, 3 * stride, s3)
            if turn >= width:
                store(spread, place, load(spread, place) + (s0 * s0 + s1 * s1 + s2 * s2 + s3 * s3))
                products = s0 * across(s0) + s1 * across(s1) + s2 * across(s2) + s3 * across(s3)
                store(mixed, place, load(mixed, place) + products)
    return True
