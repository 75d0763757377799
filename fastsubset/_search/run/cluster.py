"""A search on an executor. It places the jobs and retries them; we only decide what each one holds.

A job is a few tasks, the incumbents and a time. It returns its better models and the tasks that it left open, which
are dealt to several jobs if the executor is short of work. Until a job has reported, all its tasks count as open.
"""

import logging
import math
import pickle
import time
import uuid
from itertools import count
from typing import Any

from fastsubset._core.errors import UsageError
from fastsubset._search.engines.engine import Engine, Task
from fastsubset._search.goals.by_fit import Goal

from .jobs import Submitted
from .remote import Cargo, Job, JobReport, forget, hold, run_job

SHORTEST = 0.05  # seconds for a job
LONGEST = 2.0  # seconds for a job; bounds the age of its incumbents, and what a cut or a lost worker wastes
_PACE = 0.008  # seconds for a job, for each busy worker: what the caller and a scheduler need to keep up with them
_BALANCE = 0.1  # seconds; weighs a job's fixed cost against the idle time that a long one leaves at the end
_DIVIDING = 0.01  # of a job's time, for dividing what it leaves
_DIVIDING_IN_NEED = 0.2  # the same, while a worker is idle
_JOBS_PER_SLOT = 2  # one runs while the next is on its way
_MOST_JOBS_PER_SLOT = 50
_BACKLOG = 1.5  # times the work for each slot that makes an adaptive Dask cluster grow
_LEAST_SHARE = 4  # tasks for a job, since most are too small to be worth one
_RECOUNT = 1.0  # seconds between counts of the workers, which may come and go

_log = logging.getLogger("fastsubset")


class Cluster:
    def __init__(self, executor: Any, engine: Engine, goal: Goal, threads: int, tasks: list[Task]) -> None:
        self._executor, self._cargo, self._goal, self._threads = executor, Cargo.pack(engine, goal), goal, threads
        self._search, self._serials = uuid.uuid4().hex, count()
        self._slots, self._counted = count_slots(executor, threads), time.monotonic()
        self._waiting: list[list[Task]] = []
        self._jobs = Submitted[list[Task]](executor)
        self._incumbents = goal.models()
        self._cargoes_owed, self._seconds = self._slots, 0.0
        self._began, self._patience, self._job_seconds = time.monotonic(), math.inf, SHORTEST
        if _is_dask(executor):  # a worker that this misses, or that joins later, asks for the cargo like any other
            executor.run(hold, self._search, self._cargo, on_error="ignore")
            self._cargoes_owed, self._patience = 0, _target_duration()
        self.nodes = 0
        self.steady = True  # false while an interrupt could leave the tasks and the goal at odds
        self._deal(tasks)

    @property
    def done(self) -> bool:
        return not self._waiting and not self._jobs.loads

    @property
    def _is_long(self) -> bool:
        return time.monotonic() - self._began > self._patience

    @property
    def _jobs_per_slot(self) -> int:
        """Dask adds workers only for work that it has been given, so a long search shows it a backlog."""
        backlog = math.ceil(_BACKLOG * self._patience / self._job_seconds) if self._is_long else 0
        return min(max(backlog, _JOBS_PER_SLOT), _MOST_JOBS_PER_SLOT)

    def open_tasks(self) -> list[Task]:
        return [task for tasks in (*self._waiting, *self._jobs.loads.values()) for task in tasks]

    def run(self, seconds: float) -> None:
        """Keep the executor supplied for so long."""
        deadline = time.monotonic() + seconds
        if time.monotonic() > self._counted + _RECOUNT:
            self._slots, self._counted = count_slots(self._executor, self._threads), time.monotonic()
        self.exchange()
        while not self.done and (left := deadline - time.monotonic()) > 0:
            self._jobs.wait(left)
            self.exchange()

    def exchange(self) -> None:
        """Take in the reports that are ready, and submit what they left."""
        for future in self._jobs.ended():
            self._take(future, future.result())
        jobs = len(self._jobs.loads) + len(self._waiting)
        seconds, dividing = max(SHORTEST, _PACE * min(jobs, self._slots)), _DIVIDING_IN_NEED
        if jobs >= self._slots:  # otherwise a worker is idle, and stays so until a job reports
            balanced = math.sqrt(_BALANCE * self._seconds / self._slots)
            seconds, dividing = max(seconds, min(balanced, LONGEST)), _DIVIDING
        while self._waiting:
            self._submit(seconds, dividing * seconds)

    def close(self) -> None:
        self._jobs.cancel()
        forget(self._search)

    def _take(self, future: Any, message: bytes | None) -> None:
        self.steady = False
        tasks = self._jobs.loads.pop(future)
        if message is None:
            self._cargoes_owed += 1
        else:
            report: JobReport = pickle.loads(message)
            if len(report.models.size):
                self._goal.accept(report.models)
                self._incumbents = self._goal.models()
            tasks = report.tasks
            self.nodes, self._seconds = self.nodes + report.nodes, self._seconds + report.seconds
            self._job_seconds = (self._job_seconds + report.seconds) / 2  # as Dask averages them
            _log.debug("A job visited %d nodes in %.3f s, and left %d tasks.", report.nodes, report.seconds, len(tasks))
        self._deal(tasks)
        self.steady = True

    def _deal(self, tasks: list[Task]) -> None:
        """Share the tasks, in turn, among as many jobs as there is room for."""
        room = self._jobs_per_slot * self._slots - len(self._jobs.loads) - len(self._waiting)
        parts = max(min(room, math.ceil(len(tasks) / _LEAST_SHARE)), 1)
        self._waiting += filter(None, (tasks[part::parts] for part in reversed(range(parts))))

    def _submit(self, seconds: float, dividing: float) -> None:
        cargo, tasks = self._cargo if self._cargoes_owed else None, self._waiting[-1]
        job = Job(self._search, next(self._serials), cargo, self._incumbents, tasks, seconds, dividing)
        urgency = {"priority": job.serial} if self._is_long else {}  # the newest incumbents go before the backlog
        self._jobs.submit(tasks, run_job, pickle.dumps(job), **urgency)  # before the pop: an interrupt loses no task
        self._waiting.pop()
        self._cargoes_owed -= cargo is not None


def _is_dask(executor: Any) -> bool:
    return hasattr(executor, "nthreads")


def _target_duration() -> float:
    """The seconds of work for each thread beyond which an adaptive Dask cluster grows."""
    import dask.config
    from dask.utils import parse_timedelta

    return float(parse_timedelta(dask.config.get("distributed.adaptive.target-duration")))


def count_slots(executor: Any, otherwise: int) -> int:
    """How many jobs the executor runs at once. concurrent.futures has no public way to ask."""
    if not _is_dask(executor):
        return int(getattr(executor, "_max_workers", None) or otherwise)
    if executor.asynchronous:
        raise UsageError("The Dask client is asynchronous, but a search blocks. Pass an ordinary Client.")
    return max(sum(executor.nthreads().values()), 1)
