"""Fit the numbers that steer the least-squares search, from seeds and counted work. docs/contributing.md explains."""

import argparse
import logging
import textwrap
import warnings
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

import fastsubset as fs
from benchmarks.cases import SETS, Case
from benchmarks.problems import read
from fastsubset._kernels.linear import network

from . import dials, rebuild, tuning
from .problems import draw
from .work import Solved, search, solve

_SOURCE = '''"""The weights that rating.py uses. `python -m benchmarks.branching install` writes this file."""

import numpy as np

_UNITS = """
{}
"""
NETWORK = np.array([unit.split() for unit in _UNITS.split(";")], np.float32)
'''
_GIVE_UP = 3.0  # times a problem's work under the present constants


def fit_network(args: argparse.Namespace) -> None:
    weights = rebuild.rebuild(args.seed, args.rounds, args.finals, [read(path) for path in args.tables])
    np.savetxt(args.output, weights, "%.3f")


def install(args: argparse.Namespace) -> None:
    rows = (textwrap.fill(" ".join(f"{weight:.3f}" for weight in row), 100) for row in np.loadtxt(args.weights))
    Path(network.__file__).write_text(_SOURCE.format(";\n".join(rows)))


def compare(args: argparse.Namespace) -> None:
    networks = {"present": network.NETWORK} | {path.stem: np.loadtxt(path, np.float32) for path in args.weights}
    networks |= {"pull": rebuild.largest(rebuild.PULL), "dearest": rebuild.largest(rebuild.COST)} if args.rules else {}
    print(f"{'Work, then ratios to it':24}", *(f"{name:>9}" for name in networks))
    rows = []
    for case in (Case.parse(text) for name in args.cases for text in SETS.get(name, [name])):
        if (data := case.load(folder=args.data)) is None:
            print(f"{case!s:24} skipped: no such file")
        elif (first := solve(network.NETWORK, data, case.goal, args.most)) is None:
            print(f"{case!s:24} skipped: more work than {args.most:g}")
        else:
            others = [solve(weights, data, case.goal, 10 * first.work) for weights in list(networks.values())[1:]]
            rows.append([10 if other is None else other.work / first.work for other in others])
            print(f"{case!s:24} {first.work:9.3g}", *(f"{ratio:9.3f}" for ratio in rows[-1]), flush=True)
    if rows:
        print(f"{'Geometric mean':34}", *(f"{ratio:9.3f}" for ratio in np.exp(np.log(rows).mean(axis=0))))


def fit_constants(args: argparse.Namespace) -> None:
    first = values = dials.present()
    panel, rng, tables = dials.Dials(), np.random.default_rng(args.seed), [read(path) for path in args.tables]

    def fresh_measure() -> tuning.Measure:
        panel.set(values)
        return partial(measure, list(islice(draw(rng, network.NETWORK, tuning.WORKS, tables), args.problems)))

    def measure(problems: list[Solved], trial: tuning.Values, index: int) -> float:
        engine, goal, work = problems[index]
        panel.set(trial)
        return np.log(search(network.NETWORK, engine, goal, _GIVE_UP * work))

    for factor in args.factors:
        for name, gain, better in tuning.descend(fresh_measure(), args.problems, values, factor):
            print(f"{name} = {better[name]} saves {gain:.1%}", flush=True)
            values = better
    held_out = fresh_measure()
    ratios = [held_out(values, index) - held_out(first, index) for index in range(args.problems)]
    print(f"On fresh problems the work changes by {np.mean(ratios):+.1%} ± {np.std(ratios) / len(ratios) ** 0.5:.1%}.")
    if args.write:
        dials.write(values)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.branching", description=__doc__)
    commands = parser.add_subparsers(required=True)

    def command(name: str, run: object, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
        added.set_defaults(run=run)
        return added

    building = command("network", fit_network, "build a branching network from a simple rule")
    building.add_argument("output", type=Path, help="the file for its weights")
    building.add_argument("--rounds", nargs="+", type=int, default=[40, 160, 300, 400], help="trees in each round")
    building.add_argument("--finals", type=int, default=100, help="searches that choose among the last fits")
    comparing = command("compare", compare, "count the work of other networks beside the present one's")
    comparing.add_argument("weights", nargs="*", type=Path, help="files that `network` wrote")
    comparing.add_argument("--rules", action="store_true", help="the simple rules too")
    comparing.add_argument("--cases", nargs="+", default=["standard", "hard"], help="sets, or PROBLEM:size, aic or bic")
    comparing.add_argument("--data", type=Path, help="the folder of the cases' CSV files")
    comparing.add_argument("--most", type=float, default=2e9, help="the work beyond which a case is skipped")
    command("install", install, "put a network in the package").add_argument("weights", type=Path)
    tuned = command("constants", fit_constants, "fit the steering constants")
    tuned.add_argument("--factors", nargs="+", type=float, default=[1.6, 1.25], help="the step in each pass")
    tuned.add_argument("--problems", type=int, default=120, help="in each pass")
    tuned.add_argument("--write", action="store_true", help="put the values in the package")
    for fitting in (building, tuned):
        fitting.add_argument("--seed", type=int, default=0, help="of the problems")
        fitting.add_argument("--tables", nargs="+", type=Path, default=[], help="CSV files, with the response first")
    args = parser.parse_args()
    warnings.simplefilter("ignore", fs.FastSubsetWarning)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    args.run(args)


if __name__ == "__main__":
    main()
