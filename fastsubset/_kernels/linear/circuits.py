"""Exact dependences among free columns, such as the indicators of every level of a factor.

Each member of a dependence can stand in for the others, so no bound can charge for dropping it. Such a column is
**blank** in the node's matrix: the fit keeps it, and dropping it costs nothing. The other columns are bounded as usual.
The node decides the members of one dependence in turn. One that goes IN is paid for, and the matrix stays. One that
goes OUT ends the dependence, and that branch is opened afresh.
"""

from fastsubset._kernels.runtime.compile import kernel
from fastsubset._kernels.runtime.memory import at
from fastsubset._kernels.tree.layout import AGAIN, UNOPENED, Columns, Node, Reflections, Scratch, Terms
from fastsubset._kernels.tree.qr import solve

# Node.growth is above 0 for a blank. It is above BLANK for those that are to be decided, the highest first.
BLANK = 1e-100
FAVOUR = 0.5  # the power of its part in the dependence by which a member is preferred as the one to go


@kernel
def _rank_members(node: Node, scratch: Scratch, count: int) -> None:
    """Scratch.widths lists the members, and Scratch.first has the combination of them that is zero.

    The best to go leaves the others the smallest coefficients. The last two are left to the opening of their node.
    """
    members, entry, size = scratch.widths, scratch.first, scratch.second
    for one in range(count):
        shift, size[one] = node.value[members[one]] / entry[one], 1e-50
        for other in range(count):
            size[one] += abs(node.value[members[other]] - shift * entry[other])
        size[one] /= abs(entry[one]) ** FAVOUR
    for one in range(count):
        better = 0
        for other in range(count):
            better += size[other] < size[one] or (size[other] == size[one] and other < one)
        node.growth[members[one]] = max(count - 2.0 - better, BLANK)


@kernel
def blank_out(
    terms: Terms, columns: Columns, factor: Reflections, node: Node, scratch: Scratch, fixed: int, count: int
) -> bool:
    """Add the dependent columns to the matrix of a basis, as blanks. False if a member is part of a wider term."""
    head, basis, known, longest = node.head, node.head.free, 0, 0
    for index in range(fixed, count):
        if known < basis and factor.basis[head.size + known] == index:
            known += 1
        elif factor.length[index] > 0.0:
            own, members, noise = head.free, 1, solve(columns, factor, index, 0, head.size + known)
            node.term[own], node.value[own], node.growth[own] = factor.owner[index], 0.0, BLANK
            scratch.mates[0], scratch.third[0], head.free = own, -factor.length[index], own + 1
            for place in range(known):
                if abs(factor.solution[head.size + place]) > 8.0 * noise:
                    entry = factor.solution[head.size + place] * factor.length[factor.basis[head.size + place]]
                    node.growth[place], scratch.mates[members], scratch.third[members] = BLANK, place, entry
                    members += 1
            if members > max(longest, 2):
                longest = members
                for member in range(members):
                    scratch.widths[member], scratch.first[member] = scratch.mates[member], scratch.third[member]
    _rank_members(node, scratch, longest)
    for index in range(head.free):
        if node.growth[index] > 0.0:
            if terms.starts[node.term[index] + 1] > terms.starts[node.term[index]] + 1:
                return False
            row = at(node.matrix, index * head.stride)
            for other in range(head.free):
                row[other] = node.matrix[other * head.stride + index] = 0.0
            row[index], node.value[index] = 1.0, 0.0
    head.nullity = head.free - basis
    return longest > 0


@kernel
def next_blank(node: Node) -> int:
    """The term to branch on; or AGAIN, with the node to be opened afresh."""
    best = 0
    for index in range(node.head.free):
        best = index if node.growth[index] > node.growth[best] else best
    if node.growth[best] > BLANK:
        return node.term[best]
    node.head.kind = UNOPENED
    return AGAIN
