"""Models that a search is given before it starts: those of a checkpoint, or the answer for similar rows."""

import numpy as np

from fastsubset._core.problem import Bools, Models
from fastsubset._kernels.tree.layout import IN, OUT
from fastsubset._search.engines.engine import Engine, Task
from fastsubset._search.goals.by_fit import Goal

from .threads import SLICE


def offer_models(engine: Engine, goal: Goal, models: list[Task]) -> None:
    """Fit each model as a task with nothing left to decide, so that every RSS in the answer is this machine's."""
    worker, batches = engine.worker(goal), []
    for task in models:
        worker.load(task)
        while worker.busy:
            if (batch := worker.advance(goal.thresholds, SLICE)) is not None:
                batches.append(batch)
    if batches:
        goal.accept(Models.join(batches))


def offer_starts(engine: Engine, goal: Goal, which: Bools) -> None:
    """Those that the goal does not have yet. They must meet the constraints between terms."""
    root, known = engine.root(), {row.tobytes() for row in goal.models().which}
    states = [np.where(row, IN, OUT).astype(np.uint8) for row in which if row.tobytes() not in known]
    if states:
        offer_models(engine, goal, [Task(state, root.low, root.high) for state in states])
