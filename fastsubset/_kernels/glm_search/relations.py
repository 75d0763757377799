"""Exact dependences among single columns, such as the indicators of every level of a factor, carried down the tree.

Branching on them all first would multiply the work by the length of each. Instead the quadratic model holds a basis,
and each other column has a relation: the combination of it and the basis that is zero. When a basis column leaves,
a column whose relation holds it takes its place, and the span, the fit and the bound stay as they are.
"""

from fastsubset._kernels.glm.layout import GlmRows
from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import copy_lanes, subtract
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import Pointer, at
from fastsubset._kernels.tree.layout import FREE, IN, OUT, Columns, Reflections, Scratch, Terms
from fastsubset._kernels.tree.qr import adds_rank, fill, reflect, take
from fastsubset._kernels.tree.states import is_linked

from .layout import MOST_RELATIONS, VOID, Anchors, Quadratic

ZERO = 1e-12  # an entry of a relation that is only rounding
_SMALL = 1e-3  # one that is too small to divide by


@inline
def relation(anchors: Anchors, level: int, number: int) -> Pointer:
    """By column of the sample; after those comes the number of the column that is outside the basis."""
    return at(anchors.relations, (level * MOST_RELATIONS + number) * anchors.width)


@kernel
def find_relations(
    terms: Terms,
    columns: Columns,
    factor: Reflections,
    sample: GlmRows,
    anchors: Anchors,
    model: Quadratic,
    state: Pointer,
) -> int:
    """Put a basis of the columns that are not OUT into the model, and relate the others to it.

    Returns the number of relations, or 0 if there are too many or they are not exact.
    """
    count = take(terms, columns, factor, state, FREE, take(terms, columns, factor, state, IN, 0))
    fill(columns, factor, count)
    rank = found = 0
    model.source[0] = sample.p
    for index in range(count):
        length = adds_rank(columns, factor, index, rank)
        if length > 0.0:
            reflect(columns, factor, index, rank, count, length)
            model.source[sample.intercept + rank] = factor.source[index]
            rank += 1
            continue
        if found == MOST_RELATIONS or -length > ZERO:
            return 0
        entries, own = relation(anchors, model.level, found), factor.source[index]
        clear(entries, sample.p + 2)
        entries[own], entries[sample.p + 1], constant = 1.0, own, sample.values[own * sample.stride]
        for row in range(rank):
            source, entry = factor.source[factor.basis[row]], factor.solution[row]
            if ZERO < abs(entry) < _SMALL:
                return 0
            if abs(entry) > ZERO:
                entries[source] = -entry
                constant -= entry * sample.values[source * sample.stride]
        entries[sample.p] = -constant * sample.intercept
        found += 1
    model.note.count = rank + sample.intercept
    return found


@kernel
def note_circuits(terms: Terms, sample: GlmRows, anchors: Anchors, level: int) -> None:
    """List the relations whose columns can stand in for each other: each one's length, then its columns; then a 0."""
    circuit = anchors.circuits
    for number in range(anchors.notes[level].relations):
        entries, length, loose = relation(anchors, level, number), 0, True
        for source in range(sample.p):
            if entries[source] != 0.0:
                length += 1
                circuit[length] = source
                loose &= not is_linked(terms, source) and not terms.forced[source]
        circuit[0] = length
        circuit = at(circuit, (length + 1) * loose)
    circuit[0] = 0


@kernel
def break_circuits(anchors: Anchors, state: Pointer) -> bool:
    """Rule out the models that hold the last column of a circuit and all but one of the others; false if that is all.

    With that one in place of the last, a model has the same fit and wins the tie.
    """
    circuit = anchors.circuits
    while circuit[0] > 0:
        length, last, held = circuit[0], circuit[circuit[0]], 0
        for member in range(1, length + 1):
            held += state[circuit[member]] == IN
        if state[last] == IN and held > length - 2:
            return False
        for member in range(1 if state[last] == IN else length, length + 1 if held >= length - 2 else 0):
            state[circuit[member]] = OUT if state[circuit[member]] == FREE else state[circuit[member]]
        circuit = at(circuit, length + 1)
    return True


@inline
def _forget(sample: GlmRows, anchors: Anchors, level: int, number: int) -> None:
    note = anchors.notes[level]
    note.relations, note.rank = note.relations - 1, note.rank - 1
    last = relation(anchors, level, note.relations)
    copy_lanes(relation(anchors, level, number), last, sample.p + 2)


@kernel
def forget_relations(sample: GlmRows, anchors: Anchors, model: Quadratic, state: Pointer) -> None:
    """Forget those whose own column is OUT."""
    level = model.level
    for number in range(anchors.notes[level].relations - 1, -1, -1):
        if state[int(relation(anchors, level, number)[sample.p + 1])] == OUT:
            _forget(sample, anchors, level, number)


@kernel
def exchange(sample: GlmRows, anchors: Anchors, model: Quadratic, scratch: Scratch, index: int) -> bool:
    """Put a related column in the place of one of the basis, if there is one."""
    level, source = model.level, model.source[index]
    note, best, largest = anchors.notes[level], -1, ZERO
    for number in range(note.relations):
        if abs(relation(anchors, level, number)[source]) > largest:
            best, largest = number, abs(relation(anchors, level, number)[source])
    if best < 0:
        return False
    entries, shares, row = relation(anchors, level, best), scratch.first, scratch.second
    inverse, own, entries[sample.p + 1] = 1.0 / entries[source], int(entries[sample.p + 1]), 0.0
    for number in range(note.relations):
        other = relation(anchors, level, number)
        if number != best and abs(other[source]) > ZERO:
            subtract(other, other[source] * inverse, entries, 0, sample.p + 1)
        if number != best:
            other[source] = 0.0
    clear(shares, note.count)
    for other in range(note.count):
        shares[other] = entries[model.source[other]] * inverse
    shares[index] = 1.0 + inverse
    subtract(model.value, model.value[index], shares, 0, note.count)
    subtract(model.origin, model.origin[index], shares, 0, note.count)
    if largest < _SMALL or model.frozen[index]:
        note.kind = VOID
    if note.kind != VOID:
        copy_lanes(row, at(model.matrix, index * note.stride), note.count)
        subtract(row, 0.5 * row[index], shares, 0, note.count)
        for other in range(note.count):
            subtract(at(model.matrix, other * note.stride), shares[other], row, 0, note.count)
            subtract(at(model.matrix, other * note.stride), row[other], shares, 0, note.count)
    model.source[index] = own
    _forget(sample, anchors, level, best)
    return True


@kernel
def rate_related(
    sample: GlmRows, anchors: Anchors, model: Quadratic, state: Pointer, scratch: Scratch, place: Pointer, weight: float
) -> int:
    """Give each free column of a relation the cost of its contrast with the relation's other free columns.

    Returns -1, or a column that must go because all the others of its relation are IN.
    """
    level, matrix, stride = model.level, model.matrix, model.note.stride
    for source in range(sample.p):
        place[source] = -1
    for index in range(model.note.count):
        place[model.source[index]] = index
    members, pulls = scratch.first, scratch.second
    for number in range(anchors.notes[level].relations):
        entries, count, squares, mean, spread = relation(anchors, level, number), 0, 0.0, 0.0, 0.0
        for source in range(sample.p):
            if abs(entries[source]) > ZERO and state[source] == FREE:
                members[count], squares, count = source, squares + entries[source] ** 2, count + 1
        if count < 2:
            return int(members[0] if count else entries[sample.p + 1])
        for member in range(count):
            source, pulls[member] = int(members[member]), 0.0
            if place[source] >= 0:
                for other in range(count):
                    if place[int(members[other])] >= 0:
                        entry = matrix[place[source] * stride + place[int(members[other])]]
                        pulls[member] += entry * entries[int(members[other])] / squares
                mean += model.value[place[source]] * entries[source] / squares
                spread += pulls[member] * entries[source] / squares
        for member in range(count):
            source, contrast, variance = int(members[member]), -mean, spread
            if place[source] >= 0:
                contrast += model.value[place[source]] / entries[source]
                variance += (matrix[place[source] * (stride + 1)] / entries[source] - 2.0 * pulls[member]) / entries[
                    source
                ]
            scratch.sums[source] = weight * contrast * contrast / max(variance, 1e-30)
    return -1
