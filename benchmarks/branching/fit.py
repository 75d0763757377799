"""Fit the network to sampled nodes, by Adam."""

import math

import numpy as np
from scipy.special import softmax

from fastsubset._kernels.linear.rating import TRAITS, UNITS

from .samples import Sample

_BATCH = 128  # nodes
_EPOCHS = 60
_RATE = 0.02
_DECAY = 0.01
_NODE_WORK = 2e3  # added to each choice's, so that the smallest subtrees do not show the largest ratios
_NEAR_BEST = 0.04  # in log work
_GUIDANCE = 0.02  # at first, the weight of the cross entropy to the near-best choices, which has no flat regions


def log_work(sample: Sample) -> np.ndarray:
    """Relative to a good choice, and no more than log 2."""
    work = sample.work + _NODE_WORK
    return np.log(np.minimum(work / np.quantile(work, 0.1), 2.0))


def rate(network: np.ndarray, traits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ratings, and the units' outputs."""
    units = np.maximum(traits @ network[:, :TRAITS].T + network[:, TRAITS], 0)
    return units @ network[:, -1], units


def loss(network: np.ndarray, samples: list[Sample]) -> float:
    """The mean log work of the network's choices."""
    return float(np.mean([log_work(one)[rate(network, one.traits)[0].argmax()] for one in samples]))


def fit(samples: list[Sample], seed: int = 0) -> np.ndarray:
    """Minimise the expected log work, if each term were chosen with the softmax of its rating."""
    rng, traits = np.random.default_rng(seed), np.concatenate([one.traits for one in samples])
    centre, scale = traits.mean(axis=0), traits.std(axis=0) + 1e-3
    alike = sorted(samples, key=lambda one: len(one.work))
    batches = [_batch(alike[first : first + _BATCH], centre, scale) for first in range(0, len(alike), _BATCH)]
    network = (rng.uniform(-1, 1, (UNITS, TRAITS + 2)) / math.sqrt(TRAITS)).astype(np.float32)
    drift, noise = np.zeros((2, *network.shape), np.float32)
    order = np.concatenate([rng.permutation(len(batches)) for _ in range(_EPOCHS)])
    for step, index in enumerate(order, 1):
        done = step / len(order)
        slope = _gradient(network, *batches[index], _GUIDANCE * max(1 - 1.2 * done, 0.15))
        drift, noise = 0.9 * drift + 0.1 * slope, 0.999 * noise + 0.001 * slope**2
        pace = _RATE * min(done / 0.2, math.cos(math.pi / 2 * done) ** 2)
        network -= pace * (drift / (np.sqrt(noise / (1 - 0.999**step)) + 1e-8) + _DECAY * network)
    network[:, :TRAITS] /= scale
    network[:, TRAITS] -= network[:, :TRAITS] @ centre
    return network


def _batch(samples: list[Sample], centre: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, ...]:
    shape = len(samples), max(len(one.work) for one in samples)
    traits, work, padding = np.zeros((*shape, TRAITS)), np.zeros(shape), np.full(shape, -1e4)
    for row, one in enumerate(samples):
        free = len(one.work)
        traits[row, :free], work[row, :free], padding[row, :free] = (one.traits - centre) / scale, log_work(one), 0
    near_best = softmax(padding - work / _NEAR_BEST, axis=1)
    return tuple(array.astype(np.float32) for array in (traits, work, padding, near_best))


def _gradient(network, traits, work, padding, near_best, guidance: float) -> np.ndarray:
    ratings, units = rate(network, traits)
    chance = softmax(ratings + padding, axis=1)
    by_rating = chance * (work - (chance * work).sum(axis=1, keepdims=True)) + guidance * (chance - near_best)
    by_rating, units = by_rating.reshape(-1, 1) / len(work), units.reshape(-1, UNITS)
    by_unit = by_rating * network[:, -1] * (units > 0)
    return np.column_stack([by_unit.T @ traits.reshape(-1, TRAITS), by_unit.sum(axis=0), units.T @ by_rating])
