"""What the driver needs of a kind of model, and the tasks that it hands around."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from fastsubset._core.problem import Floats, Models, States
from fastsubset._family.theta import EVERY_THETA, Stretch
from fastsubset._search.goals.by_fit import Goal, Thresholds


class Task(NamedTuple):
    """The models of sizes low..high that agree with some decisions on terms. It can be searched anywhere."""

    state: States
    low: int
    high: int
    floor: float = 0.0  # what the engine bounds is, in its own units, at least max(floor, base - slope * size) here
    base: float = 0.0
    slope: float = 0.0
    until: int = 0  # if above 0, a forward walk that may skip the models which add no free term before this one
    stretch: Stretch = EVERY_THETA  # where models fit a θ, it may skip those whose own is outside this


class TaskHolder(Protocol):
    """One thread's depth-first walk, as those who hand out tasks see it."""

    @property
    def busy(self) -> bool: ...

    @property
    def nodes(self) -> int: ...

    def load(self, task: Task) -> None:
        """Start on a task, in place of any other."""

    def clear(self) -> None:
        """Drop the open nodes."""

    def give(self) -> Task | None:
        """Give away a share of the work: the shallowest open node, or half of it. None if there is none to spare."""

    def open_tasks(self) -> list[Task]:
        """All that is left to do. The worker keeps it."""


class Worker(TaskHolder, Protocol):
    def advance(self, thresholds: Thresholds, seconds: float) -> Models | None:
        """Search for about so long without the GIL, and return the models met that may be under the thresholds."""


class Engine(Protocol):
    def root(self) -> Task: ...

    def warm_start(self, goal: Goal, spare: float = 0.0) -> Iterator[None]:
        """Give the goal good models, in short steps. It may take `spare` seconds more to find better ones."""

    def worker(self, goal: Goal) -> Worker: ...

    def gaps(self, task: Task, thresholds: Thresholds) -> Floats:
        """For each of the task's sizes, how far below its threshold a model could be, in -2 log L."""
