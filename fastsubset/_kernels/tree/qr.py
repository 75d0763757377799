"""Householder QR of chosen columns, with the one rule that decides rank."""

import math

from fastsubset._core.problem import NOISE_FACTOR
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, dot, subtract
from fastsubset._kernels.runtime.memory import Pointer, at, copy, halted

from .layout import Columns, Reflections, Terms
from .states import is_required

SUSPECT = 1e10  # beyond this many times its own noise, and this length, no coefficients could explain it away
SUSPECT_LENGTH = 1e-3


@inline
def column(columns: Columns, factor: Reflections, index: int) -> Pointer:
    return at(factor.values, index * columns.stride)


@kernel
def take(terms: Terms, columns: Columns, factor: Reflections, state: Pointer, choice: int, count: int) -> int:
    """Append the columns of the terms whose state is `choice`, then y. Returns the new count, without y."""
    for term in range(terms.p):
        if state[term] == choice:
            for source in range(terms.starts[term], terms.starts[term + 1]):
                factor.source[count], factor.owner[count] = source, term
                count += 1
    factor.source[count], factor.owner[count] = columns.p, -1
    return count


@kernel
def fill(columns: Columns, factor: Reflections, count: int) -> None:
    """Copy in the values of the columns taken."""
    for index in range(count + 1):
        source = factor.source[index]
        if not halted(factor.halt):
            copy(column(columns, factor, index), at(columns.values, source * columns.stride), columns.stride)
        factor.height[index], factor.noise[index] = columns.height[source], columns.noise[source]


@kernel
def tail(columns: Columns, factor: Reflections, index: int, rank: int) -> float:
    """The length of what the first `rank` basis columns leave of a column, which is left in the reflector."""
    values, reflector, height = column(columns, factor, index), factor.reflector, factor.height[index]
    if height <= rank:
        return 0.0
    start = rank & -DOUBLES
    copy(at(reflector, start), at(values, start), (height - start + DOUBLES - 1) & -DOUBLES)
    for row in range(start, rank):
        reflector[row] = 0.0
    return math.sqrt(dot(reflector, reflector, start, height))


@kernel
def solve(columns: Columns, factor: Reflections, index: int, first: int, rank: int) -> float:
    """Regress a column on the basis columns first..rank into `solution`; returns the length that counts as zero."""
    values, solution = column(columns, factor, index), factor.solution
    copy(solution, values, rank)
    noise = factor.noise[index]
    for row in range(rank - 1, first - 1, -1):
        pivot = column(columns, factor, factor.basis[row])
        coefficient = solution[row] / pivot[row]
        whole = row & -DOUBLES
        subtract(solution, coefficient, pivot, first & -DOUBLES, whole)
        for above in range(whole, row):
            solution[above] -= coefficient * pivot[above]
        solution[row] = coefficient
        noise += abs(coefficient) * factor.noise[factor.basis[row]]
    return NOISE_FACTOR * noise


@kernel
def adds_rank(columns: Columns, factor: Reflections, index: int, rank: int) -> float:
    """Like `tail`, unless the column depends on the basis to within the noise of the columns involved.

    Then the result is minus that noise, and `solution` holds the dependence.
    """
    return _judge(columns, factor, index, rank, tail(columns, factor, index, rank))


@inline
def _judge(columns: Columns, factor: Reflections, index: int, rank: int, length: float) -> float:
    if length > SUSPECT_LENGTH and length > SUSPECT * factor.noise[index]:
        return length
    noise = solve(columns, factor, index, 0, rank)
    return length if length > noise else -noise


@kernel
def reflect(columns: Columns, factor: Reflections, index: int, rank: int, count: int, length: float) -> None:
    """Make a column the next of the basis, right after `tail` gave its length, and transform those after it."""
    values, reflector, height = column(columns, factor, index), factor.reflector, factor.height[index]
    factor.basis[rank] = index
    if height == rank + 1:
        return
    diagonal = -math.copysign(length, values[rank])
    reflector[rank] -= diagonal
    scale, start = -1.0 / (diagonal * reflector[rank]), rank & -DOUBLES
    values[rank], factor.height[index] = diagonal, rank + 1
    for row in range(rank + 1, height):
        values[row] = 0.0
    for later in range(index + 1, count + 1):
        other = column(columns, factor, later)
        subtract(other, scale * dot(reflector, other, start, height), reflector, start, height)
        factor.height[later] = max(factor.height[later], height)


@kernel
def span(columns: Columns, factor: Reflections, stop: int, count: int) -> int:
    """Build a basis from the first `stop` of the `count` columns taken, and return its rank."""
    fill(columns, factor, count)
    rank = 0
    for index in range(stop):
        if halted(factor.halt):
            break
        length = tail(columns, factor, index, rank)
        if length > 0.0 and _judge(columns, factor, index, rank, length) > 0.0:
            reflect(columns, factor, index, rank, count, length)
            rank += 1
    return rank


@kernel
def has_idle_term(terms: Terms, factor: Reflections, state: Pointer, count: int, rank: int) -> bool:
    """After `span`: whether a term that could leave adds no rank to those before it. Then no model here is valid."""
    row = 0
    for index in range(count if rank < count else 0):
        term = factor.owner[index]
        if index == 0 or term != factor.owner[index - 1]:
            if (row == rank or factor.owner[factor.basis[row]] != term) and not is_required(terms, state, term):
                return True
            while row < rank and factor.owner[factor.basis[row]] == term:
                row += 1
    return False
