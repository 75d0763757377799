"""A node's quadratic model of the deviance, as it is made, handed down and relieved of columns."""

from fastsubset._kernels.glm.layout import PARKED, REPLACED, GlmRows, Newton
from fastsubset._kernels.glm.newton import mix
from fastsubset._kernels.runtime.compile import expanded, kernel
from fastsubset._kernels.runtime.lanes import DOUBLES, copy_lanes, load, padded, store, subtract, total, zeros
from fastsubset._kernels.runtime.memory import Pointer, at, copy, halted
from fastsubset._kernels.tree.layout import OUT, PLANES, Scratch, Terms

from .anchors import hold, rows_of
from .layout import CLOSED, VOID, Anchors, Quadratic
from .relations import exchange, forget_relations, relation

_PARKED_VARIANCE = 0.01  # makes a column that separates rows look dear, so that it is decided near the root


@expanded
def model_at(anchors: Anchors, level: int) -> Quadratic:
    note, row = anchors.notes[level], level * anchors.width
    return Quadratic(
        note,
        level,
        at(anchors.source, row),
        at(anchors.value, row),
        at(anchors.origin, row),
        at(anchors.frozen, row),
        at(anchors.guess, row * PLANES),
        at(anchors.arena, note.offset),
    )


@kernel
def hand_down(anchors: Anchors, model: Quadratic, newton: Newton) -> None:
    """Copy the model to the next level. If the arena is full it moves there, and this level is opened again later."""
    note, level = model.note, model.level + 1
    anchors.notes[level] = note
    if note.kind == CLOSED:
        return
    if note.offset + note.count * note.stride + padded(note.count, DOUBLES) ** 2 <= anchors.capacity:
        anchors.notes[level].offset += note.count * note.stride
        anchors.notes[level].stride = padded(note.count, DOUBLES)
    else:
        note.kind = CLOSED
    child = model_at(anchors, level)
    copy(child.source, model.source, note.count)
    copy(child.value, model.value, note.count)
    copy(child.origin, model.origin, note.count)
    copy(child.frozen, model.frozen, note.count)
    copy(child.guess, model.guess, PLANES * anchors.width)
    copy(relation(anchors, level, 0), relation(anchors, model.level, 0), note.relations * anchors.width)
    for row in range(note.count if note.kind != CLOSED else 0):
        if halted(newton.halt):
            break
        copy_lanes(at(child.matrix, row * child.note.stride), at(model.matrix, row * note.stride), note.count)
    newton.progress[0].work += 50.0 + 0.05 * note.count**2


@kernel
def adopt(sample: GlmRows, newton: Newton, anchors: Anchors, model: Quadratic, length: float) -> bool:
    """Make the model that of the step which was just found, with its least value so far along that step.

    Returns whether the matrix can drop any column.
    """
    note, progress, replaced, mass = model.note, newton.progress[0], False, zeros(newton.weight)
    note.stride, note.moved, note.anchor = padded(note.count, DOUBLES), False, model.level
    note.least = note.first = progress.deviance - progress.decrement * length
    for index in range(0 if halted(newton.halt) else note.count):
        row = at(model.matrix, index * note.stride)
        mix(row, newton.root, progress.stride, at(newton.transposed, index * progress.stride), note.count)
        model.value[index] = newton.beta[index] + newton.step[index] * length
        model.origin[index], model.frozen[index] = newton.beta[index], newton.involved[index] != 0
        replaced |= newton.role[index] == REPLACED
        if newton.role[index] == PARKED:
            row[index] = _PARKED_VARIANCE
    for index in range(note.count if replaced else 0):
        model.frozen[index] = True
    for row in range(0, sample.stride, DOUBLES):
        mass += load(newton.weight, row)
    note.mass = total(mass)
    hold(anchors, model.level)
    copy_lanes(rows_of(anchors, model.level, sample.stride)[1], newton.variance, sample.stride)
    return not replaced


@kernel
def _drop(model: Quadratic, index: int, row: Pointer) -> None:
    """Set a coefficient to 0. The last column takes its place."""
    note, matrix, stride = model.note, model.matrix, model.note.stride
    note.count = last = note.count - 1
    value, origin, pivot = model.value[index], model.origin[index], matrix[index * (stride + 1)]
    if model.frozen[index] or not pivot > 0.0:
        note.kind = VOID
    model.source[index], model.value[index] = model.source[last], model.value[last]
    model.origin[index], model.frozen[index] = model.origin[last], model.frozen[last]
    if note.kind == VOID:
        return
    copy_lanes(row, at(matrix, index * stride), last + 1)
    row[index] = row[last]
    store(row, last, zeros(row))
    copy_lanes(at(matrix, index * stride), at(matrix, last * stride), last + 1)
    for other in range(last):
        matrix[other * stride + index] = matrix[other * stride + last]
    subtract(model.value, value / pivot, row, 0, last)
    subtract(model.origin, origin / pivot, row, 0, last)
    for other in range(last):
        subtract(at(matrix, other * stride), row[other] * (1.0 / pivot), row, 0, last)
    note.least += value * value / pivot


@kernel
def drop_columns(
    terms: Terms, sample: GlmRows, anchors: Anchors, model: Quadratic, state: Pointer, scratch: Scratch
) -> None:
    """Take the columns of the terms that are OUT from the model."""
    note = model.note
    forget_relations(sample, anchors, model, state)
    for index in range(note.count - 1, -1, -1):
        source = model.source[index]
        if source == sample.p or state[sample.owner[source]] != OUT:
            continue
        if note.relations and exchange(sample, anchors, model, scratch, index):
            continue
        if source == terms.starts[sample.owner[source]]:
            note.rank -= scratch.widths[sample.owner[source]]
        note.moved, note.tight = True, False
        _drop(model, index, scratch.first)
