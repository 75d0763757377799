"""Build the network from nothing: start from a simple rule, then sample under the latest network and fit the next."""

import logging
from collections.abc import Sequence
from itertools import chain, islice

import numpy as np
from numpy.random import Generator

from benchmarks.problems import Data
from fastsubset._kernels.linear.rating import TRAITS, UNITS

from .fit import fit
from .problems import draw
from .samples import Sample, samples_of
from .work import search

PULL, COST = 2, 4  # the traits that are the logs of a column's pull, and of what dropping it alone costs
WORKS = 2e6, 4e7  # between which a sampled tree is aimed
FINAL_WORKS = 2e7, 2e8  # and a search of the final
_FINALISTS = 8
_GIVE_UP = 3.0  # times a problem's work under the last round's network

_log = logging.getLogger(__name__)


def largest(trait: int) -> np.ndarray:
    """The network that chooses the column with the largest value of one trait."""
    network = np.zeros((UNITS, TRAITS + 2), np.float32)
    network[0, [trait, TRAITS, -1]] = 1, 10, 1  # the bias keeps the unit above 0
    return network


def rebuild(seed: int, rounds: Sequence[int], finals: int, tables: Sequence[Data] = ()) -> np.ndarray:
    """From rounds of so many trees, and a final over so many longer searches."""
    rng, network = np.random.default_rng(seed), largest(PULL)
    by_round: list[list[Sample]] = []
    for trees in rounds:
        drawn = islice(draw(rng, network, WORKS, tables), trees)
        by_round.append([sample for solved in drawn for sample in samples_of(rng, network, solved)])
        network = fit(list(chain(*by_round)), seed).round(3)
        _log.info("Round %d sampled %d nodes.", len(by_round), len(by_round[-1]))
    samples = list(chain(*by_round[1:] or by_round))  # the first round's work is that of a much worse rule
    return best_of(np.random.default_rng([seed, 1]), network, samples, finals, tables)


def best_of(
    rng: Generator, latest: np.ndarray, samples: list[Sample], finals: int, tables: Sequence[Data]
) -> np.ndarray:
    """Fits that do alike on the samples can differ on long searches, whose top nodes are beyond any sample."""
    networks = [fit(samples, int(seed)).round(3) for seed in rng.integers(2**32, size=_FINALISTS)]
    works = [
        [search(network, engine, goal, _GIVE_UP * work) for network in networks]
        for engine, goal, work in islice(draw(rng, latest, FINAL_WORKS, tables), finals)
    ]
    means = np.log(works).mean(axis=0)
    _log.info("The finalists' work, over the best one's: %s", np.exp(means - means.min()).round(3))
    return networks[means.argmin()]
