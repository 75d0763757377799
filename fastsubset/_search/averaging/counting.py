"""How many models there are, to choose between summing and sampling them."""

import math

import numpy as np

from fastsubset._core.clock import OutOfTime, check, limit, time_left
from fastsubset._core.problem import Floats, Problem
from fastsubset._fitting.packing import cliques, consequences, pack_terms, root_state
from fastsubset._kernels.tree.layout import FREE, IN, OUT

_PROBES = 2000
_HUGE = 1e150


def count_models(problem: Problem, sizes: range) -> float:
    """As if the columns were independent. It is an estimate where terms are linked other than in exclusive sets."""
    try:
        with limit(time_left() / 10):
            return _count(problem, sizes)
    except OutOfTime:  # only thousands of terms take so long
        return math.inf


def _count(problem: Problem, sizes: range) -> float:
    widths, state, clique = np.diff(problem.starts), root_state(problem), cliques(problem)
    loose = state == FREE
    tangled = len(problem.needs) > 0 or bool((clique[problem.clashes[:, 0]] != clique[problem.clashes[:, 1]]).any())
    if tangled:
        loose[problem.needs], loose[problem.clashes] = False, False
        counts = _probe(problem, (state == FREE) & ~loose, sizes[-1])
    else:
        counts = (np.arange(sizes.stop) == widths[problem.forced].sum()).astype(float)
    plain = loose & (widths == 1) & (np.bincount(clique, minlength=1)[clique] == 1)
    ways, singles = [1], int(plain.sum())
    for size in range(1, min(len(counts), singles + 1)):
        ways.append(ways[-1] * (singles + 1 - size) // size)
    ways = [min(count, int(_HUGE)) for count in ways]
    counts, loose = np.minimum(np.convolve(counts, np.array(ways, float))[: len(counts)], _HUGE), loose & ~plain
    for first in np.unique(clique[loose]):
        check()
        before = counts.copy()
        for width in widths[loose & (clique == first)].tolist():
            counts[width:] = np.minimum(counts[width:] + before[:-width], _HUGE)
    return float(counts[sizes[0] :].sum())


def _probe(problem: Problem, linked: np.ndarray, largest: int) -> Floats:
    """By size, the ways to decide the linked terms, from random paths through the decisions (Knuth, 1975)."""
    terms, widths, random = pack_terms(problem), np.diff(problem.starts), np.random.default_rng(0)
    state, ways = np.repeat(root_state(problem)[:, None], _PROBES, axis=1), np.ones(_PROBES)
    size, left = np.full(_PROBES, widths[problem.forced].sum()), np.full(_PROBES, linked.sum())
    for term in np.flatnonzero(linked).tolist():
        check()
        free = state[term] == FREE
        chance = np.clip((largest - size) / np.maximum(left, 1), 0.0, 0.5)
        taken = random.random(_PROBES) < chance
        ways = np.minimum(ways / np.where(free, np.where(taken, chance, 1 - chance), 1.0), _HUGE)
        for choice in (OUT, IN):
            chosen = free & (taken == choice)
            for other, implied in np.transpose(consequences(terms, term, choice)).tolist():
                ways[chosen & (state[other] == 1 - implied)] = 0.0
                changed = chosen & (state[other] == FREE)
                state[other, changed] = implied
                size += changed * widths[other] * implied
                left -= changed
    return np.bincount(np.minimum(size, largest + 1), ways, largest + 2)[:-1] / _PROBES
