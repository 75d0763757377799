"""The engine for least squares whose bounds know of signs. Some of the models that it returns still have wrong ones."""

import numpy as np

from fastsubset._kernels.linear.workspace import haltable, new_workspace
from fastsubset._kernels.runtime.memory import aligned, round_up
from fastsubset._kernels.signed.advance import advance_signed
from fastsubset._kernels.signed.ledger import WEAR, Ledger
from fastsubset._kernels.tree.layout import Limits, Strategy
from fastsubset._search.goals.by_fit import Goal

from .engine import Task
from .linear import STRATEGY, LinearEngine, LinearWorker

STRONG = 4.0  # in -2 log L: a free term whose sign costs more than this is decided first


class SignedLinearEngine(LinearEngine):
    def worker(self, goal: Goal) -> LinearWorker:
        if self.problem.ridge or not self.columns.gram.size:  # every node goes forward
            return super().worker(goal)
        return _SignedWorker(self, STRATEGY)


class _SignedWorker(LinearWorker):
    def __init__(self, engine: LinearEngine, strategy: Strategy) -> None:
        super().__init__(engine, strategy)
        problem, signs = engine.problem, engine.problem.signs
        assert signs is not None
        signed, stride = np.flatnonzero(signs), round_up(problem.columns + 1, 16)
        deepest = engine.sizes[-1] + len(signed)  # a level can also leave out a term with a sign
        self._workspace = new_workspace(engine.terms, engine.columns, deepest, self._fitter.factor)
        stack = self._workspace.stack
        self._heads, self._state, self._tally = stack.heads, stack.state, stack.tally[0]
        self._ledger = Ledger(
            len(signed),
            signed,
            signs.astype(float),
            np.repeat(np.arange(problem.terms), np.diff(problem.starts)),
            stride,
            np.zeros(2, WEAR),
            aligned(2 * stride * stride),
            np.zeros(2 * stride, np.uint8),
            np.zeros(len(signed)),
            aligned(stride),
            np.zeros(stride, np.int64),
            aligned(stride + 16),
            aligned(stride * stride + 16),
            aligned(stride + 16),
        )
        self.clear()

    def load(self, task: Task) -> None:
        super().load(task)
        self._ledger.wear[:] = 0

    def _visit(self, limits: Limits, seconds: float) -> None:
        engine, self._workspace = self._engine, haltable(self._workspace)
        strategies, strong = (self._strategy, self._strategy._replace(finish=0.0)), STRONG / engine.problem.n
        advance_signed(
            engine.terms, engine.columns, limits, self._workspace, self._ledger, strategies, strong, 1e9 * seconds
        )
