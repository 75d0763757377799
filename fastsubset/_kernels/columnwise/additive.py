"""A node of TIC or PRESS as one of least squares. See docs/methods.md.

Once the toll is paid, the minorant is at least a constant plus a multiple of what dropping columns costs for a shifted
response. The prices then give each size a limit on that cost, which is all that the additive bound needs.
"""

import math
from typing import NamedTuple

from fastsubset._kernels.linear.advance import node_at
from fastsubset._kernels.linear.bound import prepare
from fastsubset._kernels.linear.guess import A, plane, start_guess
from fastsubset._kernels.linear.relax import relax
from fastsubset._kernels.linear.update import decouple_terms
from fastsubset._kernels.runtime.compile import kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, SINGLES, dot, load, padded, store, subtract, zeros
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import Pointer, at, copy, halted
from fastsubset._kernels.tree.layout import BACKWARD, PLANES, Limits, Node, Relaxation, Scratch, Stack, Terms

from .layout import Root, ScoredNode, Scoring
from .minorant import least_value, score_of, set_response
from .moves import place_of, term_at


class Additive(NamedTuple):
    """The workspace of the search of least squares. The first node of its stack is the view."""

    stack: Stack
    scratch: Scratch
    relaxation: Relaxation
    untied: Limits  # which leave ties alone


@kernel
def set_inverse_gram(view: Node, inverse: Pointer, turned: Pointer) -> None:
    """From the inverse of the triangle, which is first transposed into `turned`."""
    free, stride = view.head.free, view.head.stride
    clear(turned, free * stride)
    for index in range(free):
        for other in range(index, free):
            turned[other * stride + index] = inverse[index * stride + other]
    for index in range(free):
        if halted(view.halt):
            return
        for start in range(0, stride, DOUBLES):
            sums = zeros(turned)
            for later in range(max(index, start), free):
                sums += inverse[index * stride + later] * load(turned, later * stride + start)
            store(view.matrix, index * stride + start, sums)


@kernel
def present(terms: Terms, root: Root, node: ScoredNode, inverse: Pointer, view: Node, relaxation: Relaxation) -> None:
    """Fill in the view. Its RSS counts from that of all its columns."""
    head, own, free = node.head, view.head, root.p - node.head.column
    stride = padded(free, DOUBLES)
    own.kind, own.size, own.free, own.stride = BACKWARD, head.size, free, stride
    own.low, own.high, own.price = head.low, head.high, head.price
    own.rss = own.floor = own.base = own.slope = 0.0
    copy(view.state, node.state, terms.p)
    response = at(inverse, free * stride)
    set_response(root, node, head.toll, response)
    clear(view.value, padded(free, SINGLES))
    for index in range(free):
        view.term[index] = term_at(root, node, head.column + index)
        view.value[index] = dot(at(inverse, index * stride), response, index & -DOUBLES, stride)
    set_inverse_gram(view, inverse, at(response, stride))
    start_guess(view, relaxation)
    for number in range(PLANES if head.price > 0.0 else 0):
        for index in range(free):
            plane(view, number)[index] = node.guess[number * root.p + place_of(node, head.column + index)]
    node.tally.work += free * (20.0 + free * (0.5 + 0.01 * free))


@kernel
def keep_guess(root: Root, node: ScoredNode, view: Node) -> None:
    node.head.price = view.head.price
    for number in range(PLANES):
        for index in range(view.head.free):
            node.guess[number * root.p + place_of(node, node.head.column + index)] = plane(view, number)[index]


@kernel
def relax_priced(
    terms: Terms,
    recipe: Scoring,
    root: Root,
    node: ScoredNode,
    inverse: Pointer,
    additive: Additive,
    need: float,
    error: float,
) -> bool:
    """End the sizes that cannot come under `need`. The largest must have ended already. False if none is left."""
    head, view, scratch = node.head, node_at(terms, additive.stack, 0), additive.scratch
    least, unit = least_value(root, node, head.toll, 0.0), (head.curvature - head.toll) / (1.0 + error)
    present(terms, root, node, inverse, view, additive.relaxation)
    if halted(node.halt):
        return False
    for size in range(head.low, head.high + 1):  # a need of 0 would end a size that can only just tie
        scratch.need[size] = max((need - least - node.prices[size - head.size]) / unit, 1e-300)
        scratch.bound[size] = 0.0
    if terms.grouped:
        decouple_terms(view, scratch, True)
    prepare(view, scratch, additive.relaxation, terms.grouped)
    relax(terms, view, additive.untied, scratch, additive.relaxation, True, False)
    head.low, head.high, value = view.head.low, view.head.high, need
    if head.low > head.high or halted(node.halt):
        return False
    for size in range(head.low, head.high + 1):
        value = min(value, least + node.prices[size - head.size] + unit * scratch.bound[size])
    head.floor = max(head.floor, score_of(recipe, root, node, value))
    keep_guess(root, node, view)
    return True


@kernel
def add_relaxed_move(terms: Terms, inverse: Pointer, additive: Additive, out: Pointer) -> None:
    """After `relax_priced`: the v of the relaxation's solution. Where terms were recombined, it is not known."""
    view = node_at(terms, additive.stack, 0)
    stride = view.head.stride
    for index in range(0 if terms.grouped else view.head.free):
        weight = plane(view, A)[index] * math.sqrt(view.head.price / view.matrix[index * (stride + 1)])
        subtract(out, -weight, at(inverse, index * stride), index & -DOUBLES, stride)
