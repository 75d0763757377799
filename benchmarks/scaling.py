"""Time searches on threads, Dask workers, processes and simulated workers, beside one thread.

The exit code is 1 if an answer differs from that of one thread.
"""

import argparse
import multiprocessing
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import fastsubset as fs
from benchmarks import report
from benchmarks.cases import Case, Goal
from benchmarks.problems import Data, generate
from benchmarks.simulation import Simulation
from benchmarks.solvers import python
from benchmarks.timing import timed

SPAWN = multiprocessing.get_context("spawn")
CREWS = ("threads", "dask", "processes", "copies", "simulated")

Search = Callable[..., object]


def solve(data: Data, goal: Goal, **options: object):
    with warnings.catch_warnings(action="ignore", category=fs.FastSubsetWarning):
        return python.search(data, goal, progress=False, **options)


def load(case: Case, folder: Path | None) -> Data:
    data = case.load(None, folder, None)
    if data is None:
        sys.exit(f"error: pass --data with a folder that holds {case.problem}.csv")
    return data


def check_same(found, expected) -> None:
    if not (found.proven and found.which.equals(expected.which)):
        sys.exit("error: the answer differs from that of one thread")


def local_cluster(workers: int):
    """Processes of one thread each, reachable only from this machine."""
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},  # its health check, off port 8787
    )


def _warm_up(barrier=None) -> None:
    solve(generate("noise", 50), Goal(1, 50), threads=1)
    if barrier is not None:
        barrier.wait()


@contextmanager
def crew(kind: str, count: int, stretch: float) -> Iterator[Callable[[Search], tuple[float, object]]]:
    """Start the workers, and give a function from a search to its seconds on them and its result."""
    with ExitStack() as stack:
        if kind == "threads":
            yield lambda search: timed(partial(search, threads=count))
        elif kind == "simulated":
            yield partial(_simulate, count, stretch)
        elif kind == "dask":
            from distributed import Client

            client = stack.enter_context(Client(stack.enter_context(local_cluster(count))))
            client.run(_warm_up)
            yield lambda search: timed(partial(search, executor=client))
        else:
            pool = stack.enter_context(ProcessPoolExecutor(count, SPAWN, _warm_up, (SPAWN.Barrier(count),)))
            list(pool.map(abs, range(count)))
            yield partial(_copy, pool, count) if kind == "copies" else lambda s: timed(partial(s, executor=pool))


def _simulate(workers: int, stretch: float, search: Search) -> tuple[float, object]:
    simulation = Simulation(workers, stretch)
    found = simulation.run(search)
    return simulation.now / stretch, found


def _copy(pool: ProcessPoolExecutor, count: int, search: Search) -> tuple[float, object]:
    """Each process does the whole search, which shows what the machine allows."""
    seconds, found = timed(lambda: [job.result() for job in [pool.submit(search, threads=1) for _ in range(count)]])
    return seconds / count, found[0]


def _crew_name(text: str) -> tuple[str, int]:
    kind, _, count = text.partition(":")
    if kind not in CREWS or not count.isdecimal() or not int(count):
        raise argparse.ArgumentTypeError(f"{text!r} is not KIND:COUNT, with a kind among {', '.join(CREWS)}")
    return kind, int(count)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scaling", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", type=Case.parse, default=[Case.parse("noise80")], help="PROBLEM:GOAL (default: noise80)")
    on = [("threads", 2), ("dask", 2), ("processes", 2)]
    add("--on", nargs="+", type=_crew_name, default=on, metavar="KIND:COUNT", help=f"kinds: {', '.join(CREWS)}")
    add("--repeat", type=int, default=1, help="runs on each crew, each just after one on one thread; shows the median")
    add("--stretch", type=float, default=1, help="simulate a search this many times as long (default: 1)")
    add("--data", type=Path, metavar="FOLDER", help="where to find NAME.csv for a real problem")
    args = parser.parse_args()
    print(report.hardware())
    _warm_up()
    searches = {}
    for case in args.cases:
        data = load(case, args.data)
        search = partial(solve, data, case.goal_for(data))
        searches[case] = search, *timed(partial(search, threads=1))
        print(f"{case} on one thread: {searches[case][1]:.2f} s", flush=True)
    for kind, count in args.on:
        with crew(kind, count, args.stretch) as run:
            for case, (search, first, expected) in searches.items():
                gains = []
                for _ in range(args.repeat):
                    alone = timed(partial(search, threads=1))[0] if args.repeat > 1 else first
                    seconds, found = run(search)
                    check_same(found, expected)
                    gains.append(alone / seconds)
                spread = f" ({min(gains):.2f}x to {max(gains):.2f}x)" if args.repeat > 1 else ""
                gain = median(gains)
                print(f"{case} on {kind}:{count}: {gain:.2f}x{spread}, efficiency {gain / count:.0%}", flush=True)


if __name__ == "__main__":
    main()
