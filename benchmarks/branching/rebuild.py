"""Build the network from nothing: start from a simple rule, then sample under the latest network and fit the next."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from benchmarks.problems import Data
from fastsubset._kernels.linear.rating import TRAITS, UNITS

from .fit import fit
from .problems import draw
from .samples import Sample, samples_of

PULL, COST = 2, 4  # the traits that are the logs of a column's pull, and of what dropping it alone costs
WORKS = 2e6, 4e7  # between which a sampled tree is aimed


def largest(trait: int) -> np.ndarray:
    """The network that chooses the column with the largest value of one trait."""
    network = np.zeros((UNITS, TRAITS + 2), np.float32)
    network[0, [trait, TRAITS, -1]] = 1, 10, 1  # the bias keeps the unit above 0
    return network


def rebuild(seed: int, rounds: Sequence[int], tables: Sequence[Data] = ()) -> Iterator[tuple[np.ndarray, int]]:
    """After each round of so many trees, the network and the number of nodes that it was fitted to."""
    rng, network = np.random.default_rng(seed), largest(PULL)
    samples: list[Sample] = []
    for trees in rounds:
        for solved in islice(draw(rng, network, WORKS, tables), trees):
            samples += samples_of(rng, network, solved)
        network = fit(samples, seed).round(3)
        yield network, len(samples)
