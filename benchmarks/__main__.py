"""Time fastsubset beside other solvers, from data in memory to the answer, and check that the answers agree."""

import argparse
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import report
from benchmarks.cases import CHECKS, SETS, Case
from benchmarks.comparison import Bench, Outcome
from benchmarks.problems import FAMILIES, split_name
from benchmarks.solvers import EARLIER, OURS, PEERS

_EPILOG = f"""\
A case is PROBLEM[:GOAL], or a set: {", ".join(SETS)}.
  PROBLEM  a file, or a family and its number of terms, such as toep40
           families: {", ".join(FAMILIES)}
  GOAL     size (every size; the default), aic, bic, one size (10) or a range (1-4)

examples:
  python -m benchmarks half30 toep60:bic wide100:1-4 houses.csv:aic
  python -m benchmarks toep150:10 --peers okridge
  python -m benchmarks toep15 --peers mlxtend
  {EARLIER}=CHECKOUT python -m benchmarks standard --peers earlier
  python -m benchmarks toep40:bic lowrank40:bic --peers abess --seed 1 2 3 4 5
  python -m benchmarks toep --sweep 10 20 30 40 50 60 --plot time.svg

The exit code is 1 if two answers differ, or if fastsubset fails.
Model averaging, beside BMS, has its own command: python -m benchmarks.averaging
"""


def _parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, epilog=_EPILOG, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("cases", nargs="*", default=["quick"], metavar="CASE", help="what to solve (default: quick)")
    add("--peers", nargs="*", choices=PEERS, default=["leaps", "lmSubsets"], help="default: leaps lmSubsets")
    add("--seed", nargs="+", type=int, default=[None], help="draw the families with these seeds")
    add("--cap", type=float, default=60, metavar="SECONDS", help="stop a run after this long (default: 60)")
    add("--repeats", type=int, default=3, help="take the best of this many runs; long ones get fewer (default: 3)")
    add("--threads", type=int, default=1, help="threads for fastsubset; the peers have one (default: 1)")
    add("--data", type=Path, metavar="FOLDER", help="where to find NAME.csv for the real problems of a set")
    add("--response", metavar="NAME", help="the response in a file (default: its first column)")
    add("--peer-python", default=sys.executable, metavar="PATH", help="the Python that has the peers installed")
    add("--sweep", nargs="+", type=int, metavar="P", help="run each FAMILY[:GOAL] at these numbers of terms")
    add("--plot", type=Path, metavar="FILE", help="draw a sweep's times as a PNG or SVG")
    args = parser.parse_args(argv)
    if min(args.cap, args.repeats, args.threads, *(args.sweep or [])) <= 0:
        parser.error("--cap, --repeats, --threads and --sweep must be above 0")
    for case in (Case.parse(name) for name in args.cases):
        if args.sweep and case.problem not in FAMILIES:
            parser.error(f"--sweep needs a family without a number, not {case.problem!r}")
        paths = [Path(case.problem), Path(args.data or ".", f"{case.problem}.csv")]
        if not (args.sweep or case.problem in SETS or split_name(case.problem) or any(map(Path.is_file, paths))):
            parser.error(f"{case.problem!r} is not a set, a family with a number of terms, or a file")
    if args.plot and not (args.sweep and importlib.util.find_spec("matplotlib")):
        parser.error("--plot needs --sweep, and matplotlib installed")
    return args


def _outcomes(args: argparse.Namespace, bench: Bench) -> Iterator[Outcome]:
    for case in (Case.parse(name) for given in args.cases for name in SETS.get(given, [given])):
        steps = [Case(f"{case.problem}{p}", case.goal) for p in sorted(args.sweep)] if args.sweep else [case]
        for seed in args.seed if split_name(steps[0].problem) else [None]:
            stopped: tuple[str, ...] = ()  # a peer that was stopped would be stopped at every larger size
            for step in steps:
                data = step.load(seed, args.data, args.response)
                if data is None:
                    print(f"Skipped {step}: pass --data with a folder that holds {step.problem}.csv.", file=sys.stderr)
                    continue
                check = CHECKS.get(str(step)) if seed is None and args.response is None else None
                outcome = bench.compare(step, data, seed, check, stopped)
                stopped += tuple(name for name, run in outcome.timings.items() if run.subsets is None and name in PEERS)
                yield outcome


def main(argv: list[str] | None = None) -> int:
    args = _parse(argv)
    bench = Bench([PEERS[name] for name in args.peers], args.cap, args.repeats, args.threads, args.peer_python)
    print(f"{report.hardware()}\nThreads for fastsubset: {args.threads}\n\n{report.HEADER}", flush=True)
    outcomes = []
    for outcome in _outcomes(args, bench):
        print(report.rows(outcome), flush=True)
        outcomes.append(outcome)
    print(f"\n{report.summary(outcomes)}")
    if bench.missing:
        print(f"Not installed, so skipped: {', '.join(bench.missing)}")
    if args.plot:
        report.plot(outcomes, args.plot)
    return int(any("DIFFERS" in one.verdicts.values() or one.timings[OURS.name].failure for one in outcomes))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ValueError as error:  # a file that cannot be read as a problem
        sys.exit(f"error: {error}")
