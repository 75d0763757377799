"""The warm start: stepwise moves with exchanges, on the swept Gram matrix. Its models are only suggestions."""

from typing import NamedTuple

from fastsubset._kernels.runtime.compile import entry, inline, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, either, larger, load, store, subtract, total, zeros
from fastsubset._kernels.runtime.memory import Pointer, at, copy, halted, pointers
from fastsubset._kernels.tree.layout import FREE, IN, OUT, Terms
from fastsubset._kernels.tree.states import is_constrained, is_linked, is_settled

LEAST_PIVOT = 1e-10
SMALL_PIVOT = 1e-3  # after one, rows that are worked out only when needed would lose too many digits
BARRED = -1e300  # the gain of a move that is not allowed


class Climb(NamedTuple):
    """The current model, and the best one met of each size."""

    columns: int
    stride: int
    gram: Pointer  # of [X y]
    matrix: Pointer  # that, swept on the model's columns; their rows and the response's are kept up
    complete: Pointer  # one flag: all the rows are
    diagonal: Pointer  # and its diagonal, which is -1 or less for those columns
    swept: Pointer  # per column
    members: Pointer  # the model's columns
    loose: Pointer  # per column: 1 + its term, if that has no other column and no constraint; else 0
    given: Pointer  # per term: IN or OUT if it has no choice
    state: Pointer  # per term
    gain: Pointer  # per term: the fall in RSS from adding it, negative for dropping it
    row: Pointer
    largest: int
    best_rss: Pointer  # per size up to the largest
    best_state: Pointer
    best_gain: Pointer
    halt: Pointer  # once this is set no column is swept, and all of the above is void


@inline
def beyond(size: int) -> int:
    """How far to climb past the best size, so that the way down finds models that the way up missed."""
    return size + size // 8 + 5


@kernel
def _catch_up(climb: Climb, column: int, size: int) -> None:
    """Work out the row of a column that is not in the model of so many."""
    side, members = climb.columns + 1, climb.members
    own, products = at(climb.matrix, column * climb.stride), at(climb.gram, column * side)
    copy(own, products, side)
    for place in range(size):
        own[members[place]] = 0.0
    for place in range(size):
        subtract(own, products[members[place]], at(climb.matrix, members[place] * climb.stride), 0, side)
    own[column] = climb.diagonal[column]


@kernel
def _sweep(climb: Climb, column: int, size: int) -> None:
    """Add a column to the model of so many, or take it out."""
    side, row, own, members = climb.columns + 1, climb.row, at(climb.matrix, column * climb.stride), climb.members
    if climb.swept[column]:
        size -= 1
        for place in range(size):
            members[place] = members[size] if members[place] == column else members[place]
    elif not climb.complete[0]:
        climb.complete[0] = climb.diagonal[column] < SMALL_PIVOT
        for other in range(0 if climb.complete[0] else column, climb.columns if climb.complete[0] else column + 1):
            if not climb.swept[other] and not halted(climb.halt):
                _catch_up(climb, other, size)
    copy(row, own, side)
    members[size], inverse, count = column, 1.0 / row[column], climb.columns if climb.complete[0] else size
    for place in range(count + 1):
        index = climb.columns if place == count else place if climb.complete[0] else members[place]
        other = at(climb.matrix, index * climb.stride)
        subtract(other, row[index] * inverse, row, 0, side)
        other[column] = row[index] * abs(inverse)
    for start in range(0, side, DOUBLES):
        lanes = load(row, start)
        store(own, start, lanes * abs(inverse))
        store(climb.diagonal, start, load(climb.diagonal, start) - lanes * lanes * inverse)
    own[column] = climb.diagonal[column] = -inverse
    climb.swept[column] = 1 - climb.swept[column]


@kernel
def _toggle(terms: Terms, climb: Climb, term: int, size: int) -> int:
    """Add or drop a term, and return the new rank."""
    adding = climb.state[term] == OUT
    climb.state[term] = IN if adding else OUT
    for column in range(terms.starts[term], terms.starts[term + 1]):
        movable = climb.diagonal[column] > LEAST_PIVOT if adding else climb.swept[column] == 1
        if movable and not halted(climb.halt):
            _sweep(climb, column, size)
            size += 1 if adding else -1
    return size


@kernel
def _rate_moves(terms: Terms, climb: Climb, size: int) -> None:
    """Rate adding or dropping each term, by its columns one at a time, and remember the model if it is the best."""
    cross, gains = at(climb.matrix, climb.columns * climb.stride), climb.row
    for start in range(0, climb.columns, DOUBLES):
        product, pivot = load(cross, start), load(climb.diagonal, start)
        store(gains, start, either(larger(pivot - LEAST_PIVOT, -0.5 - pivot), product * product / pivot, BARRED))
    for term in range(0 if terms.grouped else terms.p):
        climb.gain[term] = gains[term] if climb.given[term] == FREE else BARRED
    for term in range(terms.p if terms.grouped else 0):
        gain, movable = 0.0, False
        for column in range(terms.starts[term], terms.starts[term + 1]):
            if climb.swept[column] == climb.state[term] and gains[column] > BARRED:
                gain, movable = gain + gains[column], True
        climb.gain[term] = gain if movable and climb.given[term] == FREE else BARRED
    for term in range(terms.p if is_constrained(terms) else 0):
        if not is_settled(terms, climb.state, term, 1 - climb.state[term]):
            climb.gain[term] = BARRED
    if size <= climb.largest and cross[climb.columns] < climb.best_rss[size] - 1e-14:
        climb.best_rss[size] = cross[climb.columns]
        copy(at(climb.best_state, size * terms.p), climb.state, terms.p)
        copy(at(climb.best_gain, size * terms.p), climb.gain, terms.p)


@kernel
def _best_exchange(climb: Climb, size: int) -> tuple[int, int]:
    """The loose columns to drop and to add for the greatest fall in RSS, or -1."""
    cross, squares = at(climb.matrix, climb.columns * climb.stride), climb.row
    for start in range(0, climb.columns, DOUBLES):
        pivot = load(climb.diagonal, start)
        store(squares, start, either(load(climb.loose, start) * (pivot + 0.5), pivot, 1e100))
    best, dropped, added = 1e-9 * cross[climb.columns] + 1e-13, -1, -1
    for place in range(size):
        column = climb.members[place]
        row, inverse, found = at(climb.matrix, column * climb.stride), 1.0 / climb.diagonal[column], zeros(cross)
        factor, loss = cross[column] * inverse, -(cross[column] ** 2) * inverse
        for start in range(0, climb.columns if climb.loose[column] > 0.0 else 0, DOUBLES):
            coupling = load(row, start)
            product, pivot = (
                load(cross, start) - coupling * factor,
                load(squares, start) - coupling * coupling * inverse,
            )
            found = larger(product * product - (best + loss) * pivot, found)
        for rival in range(climb.columns if total(found) > 0.0 else 0):
            pivot, product = squares[rival] - row[rival] ** 2 * inverse, cross[rival] - row[rival] * factor
            if product * product > (best + loss) * pivot and pivot > 10.0 * LEAST_PIVOT:
                best, dropped, added = product * product / pivot - loss, column, rival
    return dropped, added


@kernel
def _climb(terms: Terms, climb: Climb, size: int, target: int, steps: int) -> int:
    choice = IN if target > size else OUT
    _rate_moves(terms, climb, size)
    for _ in range(steps):
        best, best_gain, margin = -1, 0.5 * BARRED / (climb.columns + 1), 1e-14 if choice == IN else -1e-14
        for term in range(terms.p):
            gain = climb.gain[term] if climb.state[term] != choice else BARRED
            if terms.grouped:
                gain /= terms.starts[term + 1] - terms.starts[term]
            if gain > best_gain:
                best, best_gain = term, gain + margin
        if best < 0 or halted(climb.halt) or (size >= target if choice == IN else size <= target):
            break
        size = _toggle(terms, climb, best, size)
        for _ in range(20):
            dropped, added = _best_exchange(climb, size)
            if dropped < 0 or halted(climb.halt):
                break
            size = _toggle(terms, climb, int(climb.loose[dropped]) - 1, size)
            size = _toggle(terms, climb, int(climb.loose[added]) - 1, size)
        _rate_moves(terms, climb, size)
    return size


@kernel
def _shake(terms: Terms, climb: Climb, size: int, home: int, random: int) -> int:
    """Go to the best model of the size `home`, make a few moves at random, and pass that size twice more."""
    best = at(climb.best_state, home * terms.p)
    for choice in (OUT, IN):
        for term in range(terms.p):
            if best[term] == choice != climb.state[term]:
                size = _toggle(terms, climb, term, size)
    side = 1 - (random & 2)
    for move in range(2 + (random >> 2 & 7)):
        _rate_moves(terms, climb, size)
        for _ in range(terms.p):
            random = _next(random)
            term = random % terms.p
            if climb.gain[term] > BARRED and climb.state[term] == (move & 1 == 0):
                size = _toggle(terms, climb, term, size)
                break
    for target in (home + 2 * side, home - side):
        size = _climb(terms, climb, size, target, 8)
    return size


@inline
def _next(random: int) -> int:
    return (random * 48271 + 1) % 2147483647


@kernel
def _start(terms: Terms, climb: Climb) -> None:
    side, climb.complete[0] = climb.columns + 1, 0
    copy(at(climb.matrix, climb.columns * climb.stride), at(climb.gram, climb.columns * side), side)
    for column in range(side):
        climb.diagonal[column], climb.swept[column] = climb.gram[column * (side + 1)], 0
    for term in range(terms.p):
        alone = terms.starts[term + 1] == terms.starts[term] + 1 and not is_linked(terms, term)
        climb.state[term], climb.loose[terms.starts[term]] = OUT, (term + 1) * (alone and climb.given[term] == FREE)


@entry
def climb_towards(terms_: Terms, climb_: Climb, size: int, target: int, steps: int, seed: int) -> int:
    """Take up to `steps` steps from the current model, of `size`, towards the size `target`. Returns the new size.

    With a `seed` above 0, each step is instead a random excursion from the best model of that size.
    """
    terms, climb = pointers(terms_), pointers(climb_)
    if size == 0:
        _start(terms, climb)
    for term in range(terms.p):
        if climb.given[term] == IN and climb.state[term] == OUT:
            size = _toggle(terms, climb, term, size)
    if seed == 0:
        return _climb(terms, climb, size, target, steps)
    for _ in range(steps):
        seed = _next(seed * 7)
        size = _shake(terms, climb, size, target, seed >> 8)
    return size
