"""The warm start: stepwise moves with exchanges, on the swept Gram matrix. Its models are only suggestions."""

from typing import NamedTuple

from fastsubset._kernels.runtime.compile import entry, inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, below, load, total, zeros
from fastsubset._kernels.runtime.memory import Pointer, at, copy, halted, pointers
from fastsubset._kernels.tree.layout import FREE, IN, OUT, Terms
from fastsubset._kernels.tree.states import is_linked, is_settled
from fastsubset._kernels.tree.sweep import sweep_column

LEAST_PIVOT = 1e-10
BARRED = -1e300  # the gain of a move that is not allowed


class Climb(NamedTuple):
    """The current model, and the best one met of each size."""

    columns: int
    stride: int
    matrix: Pointer  # the Gram matrix of [X y], swept on the model's columns
    swept: Pointer  # per column
    given: Pointer  # per term: IN or OUT if it has no choice
    state: Pointer  # per term
    gain: Pointer  # per term: the fall in RSS from adding it, negative for dropping it
    row: Pointer
    diagonal: Pointer
    largest: int
    best_rss: Pointer  # per size up to the largest
    best_state: Pointer
    best_gain: Pointer
    halt: Pointer  # once this is set no column is swept, and all of the above is void


@inline
def _entry(climb: Climb, row: int, column: int) -> float:
    return climb.matrix[row * climb.stride + column]


@kernel
def _toggle(terms: Terms, climb: Climb, term: int) -> int:
    """Add or drop a term, and return the change in rank."""
    adding, change = climb.state[term] == OUT, 0
    climb.state[term] = IN if adding else OUT
    for column in range(terms.starts[term], terms.starts[term + 1]):
        movable = _entry(climb, column, column) > LEAST_PIVOT if adding else climb.swept[column] == 1
        if movable and not halted(climb.halt):
            sweep_column(climb.matrix, climb.stride, climb.columns + 1, column, climb.row)
            climb.swept[column] = adding
            change += 1 if adding else -1
    return change


@kernel
def _rate_moves(terms: Terms, climb: Climb, size: int) -> None:
    """Rate adding or dropping each term, by its columns one at a time, and remember the model if it is the best."""
    for term in range(terms.p):
        choice, gain, movable = 1 - climb.state[term], 0.0, False
        for column in range(terms.starts[term], terms.starts[term + 1]):
            pivot = _entry(climb, column, column)
            if climb.swept[column] == 1 or (choice == IN and pivot > LEAST_PIVOT):
                gain, movable = gain + _entry(climb, climb.columns, column) ** 2 / pivot, True
        movable &= is_settled(terms, climb.state, term, choice)
        climb.gain[term] = gain if movable and climb.given[term] == FREE else BARRED
    rss = _entry(climb, climb.columns, climb.columns)
    if size <= climb.largest and rss < climb.best_rss[size] - 1e-14:
        climb.best_rss[size] = rss
        copy(at(climb.best_state, size * terms.p), climb.state, terms.p)
        copy(at(climb.best_gain, size * terms.p), climb.gain, terms.p)


@kernel
def _best_exchange(terms: Terms, climb: Climb) -> tuple[int, int]:
    """The single-column terms to drop and to add for the greatest fall in RSS, or -1."""
    cross, diagonal = at(climb.matrix, climb.columns * climb.stride), climb.diagonal
    for column in range(climb.stride):
        diagonal[column] = 1e100
    for term in range(terms.p):
        column = terms.starts[term]
        if terms.starts[term + 1] == column + 1 and climb.given[term] == FREE and not is_linked(terms, term):
            diagonal[column] = 1e101 if climb.state[term] == IN else _entry(climb, column, column)
    best, dropped, added = 1e-9 * cross[climb.columns] + 1e-13, -1, -1
    for term in range(terms.p):
        column = terms.starts[term]
        if diagonal[column] != 1e101 or climb.swept[column] == 0:
            continue
        row, inverse, found = at(climb.matrix, column * climb.stride), 1.0 / _entry(climb, column, column), zeros(cross)
        factor, loss = cross[column] * inverse, -(cross[column] ** 2) * inverse
        for start in range(0, climb.columns, DOUBLES):
            coupling = load(row, start)
            product = load(cross, start) - coupling * factor
            found += below((best + loss) * (load(diagonal, start) - coupling * coupling * inverse), product * product)
        for other in range(terms.p if total(found) > 0.0 else 0):
            rival = terms.starts[other]
            pivot = diagonal[rival] - row[rival] ** 2 * inverse
            gain = (cross[rival] - row[rival] * factor) ** 2 / pivot - loss
            if pivot > 10.0 * LEAST_PIVOT and gain > best:
                best, dropped, added = gain, term, other
    return dropped, added


@kernel
def _climb(terms: Terms, climb: Climb, size: int, target: int, steps: int) -> int:
    choice = IN if target > size else OUT
    _rate_moves(terms, climb, size)
    for _ in range(steps):
        best, best_gain = -1, 0.5 * BARRED / (climb.columns + 1)
        for term in range(terms.p):
            gain = climb.gain[term] / (terms.starts[term + 1] - terms.starts[term])
            if climb.state[term] != choice and gain > best_gain + (1e-14 if choice == IN else -1e-14):
                best, best_gain = term, gain
        if best < 0 or halted(climb.halt) or (size >= target if choice == IN else size <= target):
            break
        size += _toggle(terms, climb, best)
        for _ in range(20):
            dropped, added = _best_exchange(terms, climb)
            if dropped < 0 or halted(climb.halt):
                break
            size += _toggle(terms, climb, dropped) + _toggle(terms, climb, added)
        _rate_moves(terms, climb, size)
    return size


@kernel
def _shake(terms: Terms, climb: Climb, size: int, home: int, random: int) -> int:
    """Go to the best model of the size `home`, make a few moves at random, and pass that size twice more."""
    best = at(climb.best_state, home * terms.p)
    for choice in (OUT, IN):
        for term in range(terms.p):
            if best[term] == choice != climb.state[term]:
                size += _toggle(terms, climb, term)
    side = 1 - (random & 2)
    for move in range(2 + (random >> 2 & 7)):
        _rate_moves(terms, climb, size)
        for _ in range(terms.p):
            random = _next(random)
            term = random % terms.p
            if climb.gain[term] > BARRED and climb.state[term] == (move & 1 == 0):
                size += _toggle(terms, climb, term)
                break
    for target in (home + 2 * side, home - side):
        size = _climb(terms, climb, size, target, 8)
    return size


@inline
def _next(random: int) -> int:
    return (random * 48271 + 1) % 2147483647


@entry
def climb_towards(terms_: Terms, climb_: Climb, size: int, target: int, steps: int, seed: int) -> int:
    """Take up to `steps` steps from the current model, of `size`, towards the size `target`. Returns the new size.

    With a `seed` above 0, each step is instead a random excursion from the best model of that size.
    """
    terms, climb = pointers(terms_), pointers(climb_)
    for term in range(terms.p):
        if climb.given[term] == IN and climb.state[term] == OUT:
            size += _toggle(terms, climb, term)
    if seed == 0:
        return _climb(terms, climb, size, target, steps)
    for _ in range(steps):
        seed = _next(seed * 7)
        size = _shake(terms, climb, size, target, seed >> 8)
    return size
