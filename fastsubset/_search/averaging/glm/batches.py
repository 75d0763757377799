"""Every model that the constraints and the limits on size allow, a batch at a time."""

from collections.abc import Iterator

import numpy as np

from fastsubset._core.clock import check
from fastsubset._core.problem import Bools, Ints, Models, Problem, States
from fastsubset._fitting.packing import consequences, pack_terms, root_state
from fastsubset._fitting.rank import Fitter, full_rank
from fastsubset._kernels.tree.layout import FREE, IN, OUT


class Ranker:
    """Each thread needs its own."""

    def __init__(self, problem: Problem, sizes: range) -> None:
        self.widths, self._sizes = np.diff(problem.starts), sizes
        self.fitter = None if full_rank(problem) == problem.columns else Fitter.of(problem)

    def columns(self, which: Bools) -> Ints:
        return np.asarray(np.einsum("ij,j->i", which, self.widths))

    def allowed(self, which: Bools) -> tuple[Models, Bools]:
        """The models, without a deviance, and whether each is valid and of a size that counts."""
        models, valid = Models(which, self.columns(which), np.zeros(len(which))), np.ones(len(which), np.bool_)
        if self.fitter is not None:
            models, valid = self.fitter.fit(which)
        return models, valid & (self._sizes[0] <= models.size) & (models.size <= self._sizes[-1])


def all_models(problem: Problem, sizes: range, order: Ints, batch: int) -> Iterator[Bools]:
    """Terms are decided in this order, IN first, so a model comes soon after one that holds it. Some may be invalid."""
    terms, ranker, ready = pack_terms(problem), Ranker(problem, sizes), list[Bools]()
    effects = [[consequences(terms, term, choice) for choice in (OUT, IN)] for term in order.tolist()]
    bounded, waiting = sizes[0] > 0 or sizes[-1] < problem.columns, [(root_state(problem)[None], 0)]
    while waiting:
        check()
        states, depth = waiting.pop()
        if depth == len(order):
            ready.append(states == IN)
        elif len(states) >= batch:
            waiting += [(states[len(states) // 2 :], depth), (states[: len(states) // 2], depth)]
        elif len(states):
            states = _branch(states, int(order[depth]), effects[depth])
            if bounded:
                states, full = _within(sizes, ranker, states)
                ready += [full] * bool(len(full))
            waiting.append((states, depth + 1))
        if ready and (not waiting or 2 * sum(map(len, ready)) >= batch):
            which, ready = np.concatenate(ready), []
            yield from (which[first : first + batch] for first in range(0, len(which), batch))


def _branch(states: States, term: int, effects: list[tuple[Ints, Ints]]) -> States:
    free = states[:, term] == FREE
    rows, states = (np.cumsum(1 + free) - 1)[free], np.repeat(states, 1 + free, axis=0)
    sound = np.ones(len(states), np.bool_)
    for choice in (OUT, IN):
        settled, choices = effects[choice]
        cells = (rows - choice)[:, None], settled
        sound[rows - choice] = (states[cells] != 1 - choices).all(axis=1)
        states[cells] = choices
    return states if sound.all() else states[sound]


def _within(sizes: range, ranker: Ranker, states: States) -> tuple[States, Bools]:
    """The states that can still take terms, and the models of those that can take no more."""
    if sizes[0]:
        states = states[ranker.columns(states != OUT) >= sizes[0]]
    size = ranker.columns(held := states == IN)
    if ranker.fitter is not None:
        size[size >= sizes[-1]] = ranker.fitter.fit(held[size >= sizes[-1]], check=False)[0].size
    return states[size < sizes[-1]], held[size == sizes[-1]]
