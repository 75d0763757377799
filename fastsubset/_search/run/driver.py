"""The one search loop: warm start, then rounds of work until the tasks, the time or the user's patience end."""

import logging
import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from fastsubset._core.clock import counted, deadline, is_first, limit, time_left
from fastsubset._core.problem import Bools, Problem
from fastsubset._search.engines.engine import Engine, Task
from fastsubset._search.goals.by_fit import Goal

from .checkpoint import Checkpoint, Start
from .cluster import Cluster
from .cores import count_cores
from .fingerprint import Subject
from .jobs import ROUND
from .offering import offer_starts
from .progress import Progress
from .stopping import Stoppable
from .threads import Crew, Team

ALONE = 0.004  # seconds on the calling thread, before any other is started
POLISHING = 0.15  # seconds, before a cluster opens all the top nodes at once: under loose thresholds they branch badly
SHARPENING = 0.04  # the share of the time that goes to a sharper gap, where somebody will see it
LONGEST_SHARPENING = 0.4  # seconds
QUIET = 10.0  # seconds without a progress bar, after which a search says that it is still at work

Status = Callable[[], str]  # a few words on the progress

_log = logging.getLogger("fastsubset")


@dataclass(frozen=True)
class Controls:
    """How a search runs. None of these changes a proven answer."""

    threads: int | None = None
    time_limit: float | None = None
    progress: bool | None = None
    executor: Any = None
    checkpoint: str | os.PathLike[str] | None = None
    subject: Subject | None = field(default=None, compare=False, repr=False)
    starts: Bools | None = field(default=None, compare=False, repr=False)  # good models that meet the constraints
    tasks: list[Task] | None = field(default=None, compare=False, repr=False)  # all that is open, if it has begun

    def about(self, problem: Problem, capped: bool = False, **choices: Any) -> "Controls":
        """Say what is searched, so that a checkpoint can refuse any other search. Without this, none is saved.

        The choices are the public values that decide the answer, besides the problem, the sizes and `top`. They
        become part of the file format, in which None is the same as absent. So `top=None` leaves the goal's `top` out.
        """
        return self if self.checkpoint is None else replace(self, subject=Subject(problem, choices, capped))

    def remaining(self, began: float, share: float = 1.0) -> "Controls":
        """With a share of the time that is left of the limit."""
        if self.time_limit is None:
            return self
        return replace(
            self, time_limit=share * min(max(self.time_limit - (time.monotonic() - began), 0.0), time_left())
        )

    @property
    def thread_count(self) -> int:
        return count_cores() if self.threads is None else self.threads


def deadline_after(time_limit: float | None) -> float:
    """No later than the call's own."""
    return min(deadline(), math.inf if time_limit is None else time.monotonic() + time_limit)


class Outcome(NamedTuple):
    proven: bool
    gap: float
    nodes: int
    interrupted: bool


def search(engine: Engine, goal: Goal, controls: Controls) -> Outcome:
    """Give the goal every model that matters to it. Ctrl-C ends the search, and is reported rather than raised."""
    run = _Search(engine, goal, controls)
    try:
        with Stoppable() as ending, limit(controls.time_limit):
            run.begin()
            run.persist()
    finally:
        if run.cluster is not None:
            run.cluster.close()
    if ending.late:
        run.settle()
    tasks = run.open_tasks()
    gap = run.gap(tasks)
    if run.checkpoint is not None and run.start.tasks and run.steady:
        run.checkpoint.save(tasks, gap)
    _log.debug("Search ended after %d nodes with a gap of %g.", run.nodes, gap)
    return Outcome(not tasks, gap, run.nodes, ending.interrupted)


class Rounds:
    """Long work, a round at a time, with word of its progress between them."""

    def __init__(self, progress: bool | None) -> None:
        self.progress, self._began = Progress(progress), counted()

    def work(
        self, crew: Crew[Any] | Cluster, run: Callable[[float], None], status: Status, reserve: float = 0.0
    ) -> None:
        """`run` the crew until it is done or only `reserve` seconds are left."""
        with self.progress as progress:
            while not crew.done and (left := time_left() - reserve) > 0:
                run(min(left, ROUND))
                if progress.visible:
                    progress.show(crew.nodes, status())
                elif not crew.done:
                    self.warn_if_long(status)

    def warn_if_long(self, status: Status) -> None:
        if (seconds := counted() - self._began) >= QUIET and not self.progress.visible and is_first("warning"):
            message = "Still searching after %.0f s: %s. Set time_limit, or press Ctrl-C, for the best so far."
            _log.warning(message, seconds, status())


class _Search:
    """One call's search: first on the calling thread, then on a team of threads or on a cluster."""

    def __init__(self, engine: Engine, goal: Goal, controls: Controls) -> None:
        self._engine, self._goal, self._controls = engine, goal, controls
        root, path = engine.root(), controls.checkpoint
        self.checkpoint = None if path is None else Checkpoint(path, controls.subject, goal, root)
        self.start = Start(controls.tasks or [root]) if self.checkpoint is None else self.checkpoint.open(engine)
        self._team = Team(engine, goal, controls.thread_count, list(self.start.tasks))
        self.cluster: Cluster | None = None
        self._rounds = Rounds(controls.progress)
        self._updating = True  # the calling thread is changing the goal or the tasks, and Ctrl-C could cut that short

    @property
    def steady(self) -> bool:
        """Whether the goal has every model that matters outside the open tasks."""
        return not self._updating and (self.cluster is None or self.cluster.steady)

    def settle(self) -> None:
        """The clock, unlike Ctrl-C, cuts a search only where the goal and the tasks agree."""
        self._updating = False

    @property
    def nodes(self) -> int:
        return self._team.nodes + (0 if self.cluster is None else self.cluster.nodes)

    def open_tasks(self) -> list[Task]:
        return (self.cluster or self._team).open_tasks() if self.steady else self.start.tasks

    def gap(self, tasks: list[Task]) -> float:
        return min(max(map(self._team.gap, tasks), default=0.0), self.start.gap)

    def begin(self) -> None:
        team, controls = self._team, self._controls
        spare = 0.0 if controls.executor is None else min(POLISHING, time_left() / 10)
        for _ in () if team.done else self._engine.warm_start(self._goal, spare):
            if not time_left():
                break
            self._rounds.warn_if_long(self._status)
        if not team.done and (controls.executor is None or controls.time_limit is not None):  # a cut needs some answer
            team.run_alone(0.0 if controls.tasks else min(ALONE, time_left()), to_keep=self.checkpoint is not None)
        if not team.done and controls.starts is not None:  # any sooner, their thresholds would mislead the warm start
            offer_starts(self._engine, self._goal, controls.starts)
        if not team.done and controls.executor is not None:
            tasks = team.open_tasks()
            self.cluster = Cluster(controls.executor, self._engine, self._goal, controls.thread_count, tasks)
        self._updating = False

    def persist(self) -> None:
        crew = self.cluster or self._team
        began = sharpened = time.monotonic()

        def run(seconds: float) -> None:
            nonlocal sharpened
            if self.checkpoint is not None and self.checkpoint.due:
                tasks, self._updating = crew.open_tasks(), True
                self.checkpoint.save(tasks, self.gap(tasks))
                self._updating = False
            crew.run(seconds)
            if self._rounds.progress.visible and time.monotonic() - began > 2 * (sharpened - began):
                self._sharpen(SHARPENING * (time.monotonic() - sharpened))
                sharpened = time.monotonic()

        self._rounds.work(crew, run, self._status, min(SHARPENING * time_left(), LONGEST_SHARPENING))
        self._sharpen(time_left())

    def _status(self) -> str:
        return f"{self._goal.summary()}, gap {self.gap(self.open_tasks()):.3g}"

    def _sharpen(self, seconds: float) -> None:
        if self.cluster is None and seconds > 0 and 0 < self.gap(self._team.open_tasks()) < math.inf:
            self._team.sharpen(min(seconds, LONGEST_SHARPENING))
