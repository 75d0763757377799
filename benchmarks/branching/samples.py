"""What each choice at a node would have cost: the work in both of its branches, under a given network."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from fastsubset._kernels.linear.advance import advance
from fastsubset._kernels.linear.guess import SPARE
from fastsubset._kernels.linear.rating import TRAITS
from fastsubset._kernels.runtime.lanes import SINGLES
from fastsubset._kernels.tree.layout import FREE, IN, OUT, PLANES
from fastsubset._search.engines.linear import limits_of

from .work import Solved, worker_with

PER_TREE = 32  # nodes
_MOST_WORK = 2e7  # under a sampled node, in the kernels' rough nanoseconds
_FAVOUR = 0.7  # a node's chance is this power of the work under it, since large subtrees are few and matter more
_BEST_RATED, _AT_RANDOM = 8, 4  # columns that are tried at a node,
_DEAR = 3e5  # if each may take more work than this
_CUT = 2.2  # times the work of the network's own choice, at which another is given up


class Sample(NamedTuple):
    """One node, with a row for each column that was tried. The first is the one that was chosen."""

    traits: np.ndarray
    work: np.ndarray


class _Stepper:
    """A worker under fixed thresholds, so that its tree is the same each time."""

    def __init__(self, network: np.ndarray, solved: Solved) -> None:
        engine, goal, _ = solved
        self.worker = worker_with(network, engine, goal)
        workspace, limits = self.worker._workspace, limits_of(goal.thresholds, engine.problem.total)
        self._arguments = engine.terms, engine.columns, limits, workspace, self.worker._strategy
        self.stack, self.tally = workspace.stack, workspace.stack.tally[0]
        self.traits, self.ratings = workspace.relaxation.traits, workspace.relaxation.lines[SPARE * self.stack.width :]
        self._root = engine.root()

    def step(self, work: float) -> None:
        advance(*self._arguments, work)
        self.tally["hits"] = 0

    def start(self) -> None:
        self.worker.load(self._root)
        self.tally["work"] = 0

    def chooses(self) -> bool:
        """Take one step, and say whether the network chose a term in it."""
        self.traits[0] = -1.0
        self.step(1.0)
        return self.traits[0] != -1.0

    def work_under(self, source: "_Stepper", state: np.ndarray, most: float) -> float:
        """Search a copy of the node that the source has just divided, with these states."""
        ours, theirs, level = self.stack, source.stack, source.tally["level"] - 1
        head, width = theirs.heads[level], ours.width
        ours.heads[0], ours.state[0] = head, state
        ours.heads["offset"][0] = 0
        for name, length in (("term", width), ("value", width), ("growth", width), ("guess", PLANES * width)):
            getattr(ours, name)[:length] = getattr(theirs, name)[level * length :][:length]
        entries = head["free"] * head["stride"]
        ours.arena[:entries] = theirs.arena[head["offset"] :][:entries]
        self.tally["level"] = self.tally["work"] = 0
        while self.worker.busy and self.tally["work"] < most:
            self.step(most - float(self.tally["work"]))
        return float(self.tally["work"])


def samples_of(rng: Generator, network: np.ndarray, solved: Solved) -> Iterator[Sample]:
    main, trial = _Stepper(network, solved), _Stepper(network, solved)
    subtrees = {start: work for start, work in _subtrees(main) if work < _MOST_WORK}
    if count := min(PER_TREE, len(subtrees) // 3):
        chances = np.array(list(subtrees.values())) ** _FAVOUR
        main.start()
        for start in np.sort(rng.choice(list(subtrees), count, replace=False, p=chances / chances.sum())):
            while main.tally["work"] <= start:  # in single steps as before, since hits that wait change the work
                main.step(1.0)
            yield _try_terms(rng, main, trial, _CUT * subtrees[start] + 2e4)


def _subtrees(main: _Stepper) -> Iterator[tuple[float, float]]:
    """For each step at which the network chose, the work before it and the work in both branches."""
    above, work = [], 0.0
    main.start()
    while main.worker.busy:
        start, chose = work, main.chooses()
        level, work = int(main.tally["level"]), float(main.tally["work"])
        if chose:
            above.append((level - 1, start, work))
        while above and above[-1][0] > level:
            _, first, before = above.pop()
            yield first, work - before


def _try_terms(rng: Generator, main: _Stepper, trial: _Stepper, most: float) -> Sample:
    stack, level = main.stack, main.tally["level"] - 1
    ranking = np.argsort(-main.ratings[: stack.heads["free"][level]], kind="stable")
    others = rng.permutation(ranking[_BEST_RATED:])
    tried = np.append(ranking[:_BEST_RATED], others[:_AT_RANDOM] if most > _DEAR else others)
    terms, state, work = stack.term[level * stack.width + tried], stack.state[level].copy(), np.zeros(len(tried))
    state[terms[0]] = FREE
    for term in np.unique(terms):
        spent = 0.0
        for state[term] in (IN, OUT):
            spent += trial.work_under(main, state, most - spent)
        state[term], work[terms == term] = FREE, spent
    return Sample(main.traits.reshape(-1, TRAITS, SINGLES).transpose(0, 2, 1).reshape(-1, TRAITS)[tried], work)
