"""A problem as the kernels read it."""

import numpy as np
from scipy.linalg import blas

from fastsubset._core.clock import PANEL, panels, stripes
from fastsubset._core.problem import Bools, Floats, Ints, Problem, States
from fastsubset._kernels.runtime.memory import aligned, round_up
from fastsubset._kernels.tree.layout import FREE, IN, OUT, Columns, Terms

_NO_GRAM = np.zeros((0, 0))
_LEAST_ROWS = 500  # with fewer, the time goes to writing the products


def pack_terms(problem: Problem) -> Terms:
    count = problem.terms
    links, implied, clique = np.zeros(2 * count + 1, np.int64), np.zeros(0, np.int64), np.arange(count)
    if len(problem.needs) or len(problem.clashes):
        causes, implied = _implications(problem)
        links, clique = np.searchsorted(causes, np.arange(2 * count + 1)), cliques(problem)
    starts, forced = np.array(problem.starts, np.int64), problem.forced.astype(np.uint8)
    margins = len(set(problem.needs[:, 1].tolist()))
    return Terms(count, problem.columns > count, margins, starts, forced, links, implied, clique)


def pack_columns(problem: Problem, gram: bool = False, held: Bools | None = None) -> Columns:
    """If only some terms are `held`, the others' columns stay 0, and their memory is never touched."""
    factor, wanted = problem.factor, None if held is None else np.append(np.repeat(held, np.diff(problem.starts)), True)
    (rows, count), stride = factor.shape, round_up(len(factor))
    values, height = aligned(count * stride), np.minimum(np.arange(1, count + 1), rows)
    for part in stripes(count, rows):
        below, some = height[part.stop - 1], part if wanted is None else part.start + np.flatnonzero(wanted[part])
        values.reshape(count, stride)[some, :below] = factor[:below, some].T
    noise = np.append(problem.noise, np.finfo(float).eps)
    return Columns(count - 1, stride, values, height, noise, gram_of(factor) if gram else _NO_GRAM, False, _NO_GRAM)


def mirrored(upper: Floats) -> Floats:
    """The symmetric matrix of the triangle that dsyrk fills in."""
    return np.ascontiguousarray(upper + np.triu(upper, 1).T)


def gram_of(factor: Floats) -> Floats:
    """R'R, for an upper-trapezoidal R."""
    rows, count = factor.shape
    if 0 < factor.size * count <= PANEL:
        return mirrored(blas.dsyrk(1.0, factor, trans=True))
    gram = np.empty((count, count))
    for part in panels(count, max(rows, _LEAST_ROWS) * count):  # by rows, so that fresh memory is touched gradually
        own = factor[: part.stop, part]
        gram[part, part] = own.T @ own
        gram[part, part.stop :] = own.T @ factor[: part.stop, part.stop :]
        gram[part, : part.start] = gram[: part.start, part].T
    return gram


def fixed_terms(problem: Problem) -> Bools:
    """The forced ones and their margins."""
    fixed = problem.forced.copy()
    fixed[problem.needs[problem.forced[problem.needs[:, 0]], 1]] = True
    return fixed


def root_state(problem: Problem) -> States:
    """Each term's state before any branching: IN if forced, OUT if that excludes it, and otherwise FREE."""
    state = np.where(problem.forced, IN, FREE).astype(np.uint8)
    if len(problem.clashes):
        causes, implied = _implications(problem)
        barred = (implied & 1 == OUT) & (causes & 1 == IN)
        barred &= problem.forced[causes >> 1] | (causes >> 1 == implied >> 1)
        state[implied[barred] >> 1] = OUT
    return state


def consequences(terms: Terms, term: int, choice: int) -> tuple[Ints, Ints]:
    """The terms that a decision settles, with its own first, and the choice that it makes for each."""
    start, stop = terms.links[2 * term + choice : 2 * term + choice + 2]
    return np.divmod(np.append(2 * term + choice, terms.implied[start:stop]), 2)


def cliques(problem: Problem) -> Ints:
    """A greedy division of the terms into sets that exclude each other, as the first term of each one's set."""
    clique = np.arange(problem.terms)
    rivals = _related(problem.terms, np.concatenate([problem.clashes, problem.clashes[:, ::-1]]))
    for first in np.unique(problem.clashes).tolist():
        candidates = {term for term in rivals[first] if term > first and clique[term] == term}
        while candidates and clique[first] == first:
            member = min(candidates)
            clique[member] = first
            candidates &= rivals[member] - {member}
    return clique


def _related(count: int, pairs: Ints) -> list[set[int]]:
    related: list[set[int]] = [set() for _ in range(count)]
    for term, other in pairs.tolist():
        related[term].add(other)
    return related


def _implications(problem: Problem) -> tuple[Ints, Ints]:
    """Each decision, as 2 * term + choice and in ascending order, beside each decision that follows from it."""
    count = problem.terms
    margins, dependents = _related(count, problem.needs), _related(count, problem.needs[:, ::-1])
    rivals = _related(count, np.concatenate([problem.clashes, problem.clashes[:, ::-1]]))
    pairs = []
    for term in range(count):
        barred = rivals[term].union(*(rivals[margin] for margin in margins[term]))
        barred.update(*(dependents[rival] for rival in tuple(barred)))
        pairs += [(2 * term + OUT, 2 * other + OUT) for other in dependents[term]]
        pairs += [(2 * term + IN, 2 * other + IN) for other in margins[term]]
        pairs += [(2 * term + IN, 2 * other + OUT) for other in barred]
    causes, implied = np.array(pairs, np.int64).reshape(-1, 2).T
    return causes.copy(), implied.copy()
