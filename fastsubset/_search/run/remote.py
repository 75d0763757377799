"""What runs on an executor's workers: a spell of the same search that a thread does."""

import pickle
import threading
import time
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Models
from fastsubset._kernels.runtime.memory import aligned
from fastsubset._search.engines.engine import Engine, Task
from fastsubset._search.engines.walks import log_models
from fastsubset._search.goals.by_fit import Goal

from .threads import Team

PIECES = 48  # tasks, into which a job tries to divide what it leaves
_KEPT = 4  # searches whose cargo a worker process holds
_IDLE = 5.0  # seconds without a job, after which it holds no more than the cargo
_WORK_PER_SETUP = 10  # a job lasts at least this many times as long as it took to take in the incumbents
_WIDEST_GAP = 1e6  # stands in for an infinite one


class Cargo(NamedTuple):
    """An engine and its goal, as the warm start left them. Each thread of a worker unpacks its own copy."""

    code: bytes
    arrays: list[bytes]

    @classmethod
    def pack(cls, engine: Engine, goal: Goal) -> "Cargo":
        arrays: list[pickle.PickleBuffer] = []
        try:
            code = cloudpickle.dumps((engine, goal), 5, arrays.append)
        except (TypeError, pickle.PicklingError) as error:
            raise UsageError(
                f"The search cannot be sent to the executor: {error}. "
                "Keep open files, locks and connections out of your criterion's function."
            ) from error
        return cls(code, [array.raw().tobytes() for array in arrays])

    def unpack(self) -> Any:
        """The kernels want their arrays aligned, which plain unpickling would undo."""
        copies = [aligned(len(array), np.uint8) for array in self.arrays]
        for copy, array in zip(copies, self.arrays, strict=True):
            copy[:] = np.frombuffer(array, np.uint8)
        return pickle.loads(self.code, buffers=copies)


class Job(NamedTuple):
    search: str  # names the cargo
    serial: int  # so that no executor takes two jobs for the same call
    cargo: Cargo | None  # None if the worker is expected to hold it
    incumbents: Models
    tasks: list[Task]  # the last is searched first
    seconds: float
    dividing: float  # seconds more, for cutting what is left into pieces that can be dealt out


class JobReport(NamedTuple):
    models: Models  # those that joined the incumbents
    tasks: list[Task]  # all that is left of the job's, the heaviest first
    nodes: int
    seconds: float


class _Bench:
    """An unpacked search. It does one job at a time, and keeps its memory and its best models for the next."""

    def __init__(self, cargo: Cargo) -> None:
        engine, self._goal = cargo.unpack()
        self._team = Team(engine, self._goal, 1, [])

    def work(self, job: Job) -> JobReport:
        goal, team, began, nodes = self._goal, self._team, time.monotonic(), self._team.nodes
        if len(job.incumbents.size):
            goal.accept(job.incumbents)
        team.assign(list(job.tasks))
        seconds = team.run_alone(max(job.seconds, _WORK_PER_SETUP * (time.monotonic() - began)), to_keep=True)
        began = time.monotonic()
        team.divide(self._weight, PIECES, job.dividing)
        seconds += time.monotonic() - began
        models, known = goal.models(), {which.tobytes() for which in job.incumbents.which}
        new = np.array([which.tobytes() not in known for which in models.which], np.bool_)
        return JobReport(models.take(new), team.open_tasks(), team.nodes - nodes, seconds)

    def _weight(self, task: Task) -> float:
        """Ranks tasks by their work, better than either factor does."""
        return min(self._team.gap(task), _WIDEST_GAP) * log_models(task)


class _Holding:
    """What a process keeps of one search. Nothing tells it of the end, so benches that stand idle are dropped."""

    def __init__(self, cargo: Cargo) -> None:
        self._cargo, self._lock = cargo, threading.Lock()
        self._benches: list[_Bench] = []
        self._expiry: threading.Timer | None = None
        self._closed = False

    def work(self, job: Job) -> JobReport:
        with self._lock:
            bench = self._benches.pop() if self._benches else None
        bench = bench or _Bench(self._cargo)
        report = bench.work(job)
        with self._lock:
            self._keep([*self._benches, bench])
        return report

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._keep([])

    def _keep(self, benches: list[_Bench]) -> None:
        if self._expiry is not None:
            self._expiry.cancel()
        self._benches = [] if self._closed else benches
        if self._benches:
            self._expiry = threading.Timer(_IDLE, self._expire)
            self._expiry.daemon = True
            self._expiry.start()

    def _expire(self) -> None:
        with self._lock:
            self._benches = []


_held: dict[str, _Holding] = {}


def run_job(message: bytes) -> bytes | None:
    """Turn a pickled job into a pickled report, or into None if this process lacks the cargo.

    Both travel as bytes because Dask would look through, and rebuild, every tuple and list.
    """
    job: Job = pickle.loads(message)
    if job.cargo is not None:
        hold(job.search, job.cargo)
    holding = _held.get(job.search)
    return None if holding is None else pickle.dumps(holding.work(job))


def hold(search: str, cargo: Cargo) -> None:
    _held.setdefault(search, _Holding(cargo))
    for oldest in list(_held)[:-_KEPT]:
        forget(oldest)


def forget(search: str) -> None:
    if (holding := _held.pop(search, None)) is not None:
        holding.close()
