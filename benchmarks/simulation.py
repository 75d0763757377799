"""More workers than this machine has cores, from the recorded times of real jobs."""

import heapq
import pickle
import time
from collections.abc import Callable
from concurrent.futures import Future
from unittest import mock

from benchmarks.timing import timed
from fastsubset._search.run import remote
from fastsubset._search.run import threads as team
from fastsubset._search.run.cluster import Cluster

LATENCY = 0.005  # simulated seconds from the caller to a worker, and again back
HANDLING = 0.004  # simulated seconds that the caller and the scheduler spend on each job, one job at a time


class Simulation:
    """An executor that runs each job here, records its time, and reports it when its own workers would have.

    With a `stretch`, every second of search counts as that many, which stands in for a problem too long to run here.
    """

    def __init__(self, workers: int, stretch: float = 1) -> None:
        self._max_workers, self._stretch = workers, stretch
        self._free = [(0.0, worker) for worker in range(workers)]  # when each ends what it has been given
        self._holdings: list[dict] = [{} for _ in range(workers)]  # so that no worker knows another's models
        self._reports: list[tuple[float, int, Future, bytes]] = []
        self._began, self._cargo = 0.0, None
        self.now, self.times = 0.0, []

    def run(self, search: Callable[..., object]) -> object:
        """Call `search(executor=self)`. Afterwards `now` is how long that would have taken."""
        self._began = time.perf_counter()
        with mock.patch.object(Cluster, "run", lambda cluster, _: self._deliver(cluster)):
            found = search(executor=self)
        for holdings in self._holdings:
            for holding in holdings.values():
                holding.close()
        return found

    def submit(self, function: Callable[[bytes], bytes], message: bytes) -> Future:
        job, (free, worker), stretch = pickle.loads(message), heapq.heappop(self._free), self._stretch
        self.now = (self.now or time.perf_counter() - self._began) + HANDLING
        self._cargo = job.cargo or self._cargo  # Dask would have broadcast it
        job = job._replace(seconds=job.seconds / stretch, dividing=job.dividing / stretch)
        with (
            mock.patch.object(team, "SLICE", team.SLICE / stretch),
            mock.patch.multiple(remote, _held=self._holdings[worker], _IDLE=stretch * 1e3),
        ):
            remote.hold(job.search, self._cargo)
            seconds, report = timed(lambda: pickle.loads(function(pickle.dumps(job))))
        self.times.append(seconds + (stretch - 1) * report.seconds)
        end, future = max(free, self.now + LATENCY) + self.times[-1], Future()
        heapq.heappush(self._free, (end, worker))
        value = pickle.dumps(report._replace(seconds=stretch * report.seconds))
        heapq.heappush(self._reports, (end + LATENCY, len(self.times), future, value))
        return future

    def _deliver(self, cluster: Cluster) -> None:
        if self._reports:
            self.now = max(self.now, self._reports[0][0])
        while self._reports and self._reports[0][0] <= self.now:
            *_, future, value = heapq.heappop(self._reports)
            future.set_result(value)
        cluster.exchange()
