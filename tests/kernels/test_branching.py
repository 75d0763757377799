"""The network that chooses the term to branch on, and the tool that fits it and the search's constants."""

import inspect
import time

import numpy as np
import pytest
from numba import njit
from oracles.generated import tangled
from oracles.linear import Oracle, assert_matches

import fastsubset as fs
from benchmarks.branching import dials, fit, rebuild, samples, tuning
from benchmarks.branching.work import search, solve
from benchmarks.problems import Data
from fastsubset._kernels.linear import workspace
from fastsubset._kernels.linear.network import NETWORK
from fastsubset._kernels.linear.rating import TRAITS
from fastsubset._kernels.tree import layout
from fastsubset._kernels.tree.layout import Strategy
from fastsubset._search.engines import linear


def solved(seed, terms, network=NETWORK):
    return solve(network, Data(*tangled(seed, 80, terms)), "size")


def mean_work(network):
    """Geometric, on problems of a kind that no fit draws."""
    return np.exp(np.mean([np.log(solved(seed, 52, network).work) for seed in range(8)]))


@pytest.mark.parametrize("factor", [-1, 0, np.nan, np.inf])
@pytest.mark.parametrize("seed", range(3))
def test_no_network_changes_the_answer(seed, factor, monkeypatch):
    monkeypatch.setattr(workspace, "NETWORK", np.where(NETWORK < 0, factor, NETWORK).astype(np.float32))
    monkeypatch.setattr(linear, "STRATEGY", Strategy(finish=0.0))
    X, y = tangled(seed, 30, 11)
    assert_matches(fs.subsets(X, y, top=2), Oracle(X, y).subsets(2))


@pytest.mark.parametrize("trait", [rebuild.PULL, rebuild.COST])
def test_the_network_takes_far_less_work_than_a_simple_rule(trait):
    assert mean_work(NETWORK) < 0.8 * mean_work(rebuild.largest(trait))


@pytest.mark.parametrize("trait", [rebuild.PULL, rebuild.COST])
def test_a_simple_rule_as_weights_chooses_the_largest_of_its_trait(trait):
    network = rebuild.largest(trait)
    nodes = list(samples.samples_of(np.random.default_rng(0), network, solved(1, 52)))
    assert len(nodes) >= 10
    for node in nodes:
        assert node.traits[0, trait] == pytest.approx(node.traits[:, trait].max(), abs=1e-5)


def test_a_rebuild_depends_on_its_seed_and_not_on_the_clock_or_the_present_weights(monkeypatch):
    monkeypatch.setattr(rebuild, "WORKS", (3e5, 1e6))
    monkeypatch.setattr(rebuild, "FINAL_WORKS", (3e5, 1e6))

    def built(seed):
        return rebuild.rebuild(seed, [3, 3], 2)

    first = built(0)
    assert not np.array_equal(built(1), first)
    monkeypatch.setattr(workspace, "NETWORK", np.full_like(NETWORK, np.nan))
    with monkeypatch.context() as hurried:
        hurried.setattr(time, "monotonic", iter(range(0, 10**12, 1000)).__next__)
        again = built(0)
    np.testing.assert_array_equal(again, first)


def test_the_kernel_and_the_tool_rate_alike(monkeypatch):
    monkeypatch.setattr(samples, "PER_TREE", 10)
    nodes = list(samples.samples_of(np.random.default_rng(0), NETWORK, solved(1, 52)))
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


def test_tuning_finds_the_constants_that_matter_and_leaves_the_others():
    def measure(values, index):
        noise = np.random.default_rng([index, *(int(1000 * value) for value in values.values())]).normal(0, 0.01)
        return index + np.log(values["SWEEPS"] / 16) ** 2 + np.log((values["CAUTION"] - 1) / 0.05) ** 2 + noise

    steps = list(tuning.descend(measure, 60, {"SWEEPS": 4, "CAUTION": 1.4, "KICK": 0.3}, 2.0))
    assert steps[-1][2] == {"SWEEPS": 16, "CAUTION": 1.05, "KICK": 0.3}


def test_tuning_repairs_a_bad_bend(monkeypatch):
    problems = [solved(seed, 32) for seed in range(12)]

    def measure(values, index):
        monkeypatch.setattr(linear, "STRATEGY", Strategy(**values))
        return np.log(search(NETWORK, *problems[index][:2]))

    assert list(tuning.descend(measure, len(problems), {"bend": 30.0}, 10.0))[-1][2]["bend"] < 1


def test_compiled_code_follows_a_dial():
    count, share = dials.dial(2), dials.dial(0.5)
    compiled = njit(lambda: len(range(count)) * share + 0.25)
    assert compiled() == 1.25
    count.cell[0], share.cell[0] = 3, 2.0
    assert compiled() == 6.25


def test_every_constant_can_be_written_back():
    values = dials.present()
    assert {"FINISH_AFTER", "KICK", "NODE_COST", "SWEEPS", "bend"} <= set(values)
    sources = "".join(inspect.getsource(module) for module in (*dials.MODULES, layout))
    assert dials.rewritten(sources, values) == sources
    assert dials.rewritten(sources, dict.fromkeys(values, 777)).count("= 777") == len(values)
