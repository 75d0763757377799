"""The network that chooses the term to branch on, and the tool that fits it."""

import numpy as np
import pytest
from generated import tangled
from oracle import Oracle, assert_matches

import fastsubset as fs
from benchmarks.branching import fit, samples
from fastsubset._input import prepare
from fastsubset._kernels import workspace
from fastsubset._kernels.layout import Strategy
from fastsubset._kernels.network import NETWORK
from fastsubset._kernels.rating import TRAITS
from fastsubset._search import Controls, linear
from fastsubset._search.best import find
from fastsubset._search.goals import BestBySize


def solved(seed, terms):
    problem, sizes = prepare(*tangled(seed, 80, terms)).problem, range(terms + 1)
    goal = BestBySize(problem, sizes, 1)
    found = find(problem, sizes, goal, Controls(threads=1))
    return linear.LinearEngine(problem, sizes), goal, found.nodes


@pytest.mark.parametrize("factor", [-1, 0, np.nan, np.inf])
@pytest.mark.parametrize("seed", range(3))
def test_no_network_changes_the_answer(seed, factor, monkeypatch):
    monkeypatch.setattr(workspace, "NETWORK", np.where(NETWORK < 0, factor, NETWORK).astype(np.float32))
    monkeypatch.setattr(linear, "STRATEGY", Strategy(finish=0.0))
    X, y = tangled(seed, 30, 11)
    assert_matches(fs.subsets(X, y, top=2), Oracle(X, y).subsets(2))


def test_the_fitted_network_makes_far_smaller_trees_than_none(monkeypatch):
    fitted = sum(solved(seed, 30)[2] for seed in range(3))
    monkeypatch.setattr(workspace, "NETWORK", np.zeros_like(NETWORK))
    assert 2 * fitted < sum(solved(seed, 30)[2] for seed in range(3))


def test_the_kernel_and_the_tool_rate_alike(monkeypatch):
    monkeypatch.setattr(samples, "PER_TREE", 10)
    nodes = list(samples.samples_of(np.random.default_rng(0), *solved(0, 36)[:2]))
    assert len(nodes) == 10
    for node in nodes:
        ratings = fit.rate(NETWORK, node.traits)[0]
        assert ratings[0] == pytest.approx(ratings.max(), abs=1e-2)
    assert np.mean([node.work[0] / node.work.mean() for node in nodes]) < 1


def test_the_fit_learns_which_trait_saves_work():
    traits = np.random.default_rng(0).normal(5, 3, (1200, 12, TRAITS))
    nodes = [samples.Sample(rows, 1e6 * np.exp(0.1 * abs(rows[:, 3] - 6))) for rows in traits]
    best, blind = (np.mean([pick(fit.log_work(node)) for node in nodes[1000:]]) for pick in (np.min, np.mean))
    assert fit.loss(fit.fit(nodes[:1000]), nodes[1000:]) < best + 0.1 * (blind - best)
