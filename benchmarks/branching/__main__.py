"""Sample nodes under the present network, or fit a new one to samples and write it into the package."""

import argparse
import pickle
import time
import warnings
from pathlib import Path

import numpy as np

import fastsubset as fs
from benchmarks.problems import read
from fastsubset._kernels import network

from .fit import fit, loss
from .problems import draw
from .samples import samples_of

_HELD_OUT = 5  # every so-manieth tree
_SOURCE = '''"""The weights that rating.py uses. `python -m benchmarks.branching fit` writes this file."""

import numpy as np

_UNITS = """
{}
"""
NETWORK = np.array([line.split() for line in _UNITS.strip().splitlines()], np.float32)
'''


def sample(args: argparse.Namespace) -> None:
    warnings.simplefilter("ignore", fs.FastSubsetWarning)
    rng, trees, deadline = np.random.default_rng(args.seed), [], time.monotonic() + args.seconds
    for engine, goal in draw(rng, [read(path) for path in args.tables]):
        trees.append(list(samples_of(rng, engine, goal)))
        if time.monotonic() > deadline:
            break
    args.output.write_bytes(pickle.dumps(trees))
    print(f"{sum(map(len, trees))} nodes of {len(trees)} trees")


def refit(args: argparse.Namespace) -> None:
    trees = [tree for path in args.samples for tree in pickle.loads(path.read_bytes())]
    held_out = [one for tree in trees[::_HELD_OUT] for one in tree]
    trial = fit([one for index, tree in enumerate(trees) if index % _HELD_OUT for one in tree], args.seed)
    present, new = (loss(weights, held_out) for weights in (network.NETWORK, trial))
    print(f"Log work for each choice, on {len(held_out)} nodes of trees held out: {new - present:+.4f}")
    rows = fit([one for tree in trees for one in tree], args.seed)
    Path(network.__file__).write_text(_SOURCE.format("\n".join(" ".join(f"{x:.3f}" for x in row) for row in rows)))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.branching", description=__doc__)
    commands = parser.add_subparsers(required=True)
    sampling, fitting = commands.add_parser("sample"), commands.add_parser("fit")
    sampling.add_argument("output", type=Path, help="the file to write")
    sampling.add_argument("--seconds", type=float, default=300, help="for how long (default: %(default)s)")
    sampling.add_argument("--tables", nargs="+", type=Path, default=[], help="CSV files, with the response first")
    fitting.add_argument("samples", nargs="+", type=Path, help="files that you made with `sample`")
    for command, run in ((sampling, sample), (fitting, refit)):
        command.add_argument("--seed", type=int, default=0)
        command.set_defaults(run=run)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
