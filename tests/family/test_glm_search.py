"""The search on deviance against brute-force IRLS, below the public layers."""

from functools import cache

import numpy as np
import pytest
from oracles.glm import GlmOracle, draw_glm, respond

import fastsubset as fs
from fastsubset._criteria.rules import Linear
from fastsubset._family.families import BY_NAME
from fastsubset._fitting import glm as fitting
from fastsubset._fitting.expansion import expand_deviance
from fastsubset._input import prepare
from fastsubset._kernels.glm_search import workspace
from fastsubset._kernels.glm_search.layout import Tactics
from fastsubset._kernels.tree.layout import IN
from fastsubset._search import Controls, size_range
from fastsubset._search.engines import glm as engine
from fastsubset._search.goals.by_fit import BestByRules, BestBySize
from fastsubset._search.run.driver import search

FAMILIES = ["binomial", "poisson"]

drawn = cache(draw_glm)
ALWAYS = Tactics(reach=1e30, few=0, blanks=1.0, least=0.0, census=0.0)
COUNTING = ALWAYS._replace(cover=0.0, census=1e30, census_gap=0.0, census_reach=1e30, fitted=128)
TACTICS = {
    "default": Tactics(),
    "never refit": Tactics(lag=1e9, drift=1e30),
    "dependences first": Tactics(related=0.0),
    "always walk": Tactics(walk=-99),
    "fits cut short": Tactics(steps=1),
    "many rows left out": Tactics(negligible=0.3, damping=0.0),
    "never additive": Tactics(reach=0.0),
    "always additive": ALWAYS._replace(cover=0.0),
    "always covered": ALWAYS._replace(cover=1e30, alike=1e30),
    "always counted": COUNTING,
    "short lists": COUNTING._replace(listed=3, fitted=1, again=1.0, census_room=0.9),
    "stale minorants": ALWAYS._replace(cover=0.0, rounds=1, stale=1e30, shrunk=0.0, room=0.3),
}


def problem_of(X, y, **options):
    design = prepare(X, y, **options)
    return fitting.glm_problem(design.problem, BY_NAME[options["family"]]), np.array(design.encoder.terms)


def run(problem, top=1, price=None, threads=1, time_limit=None, max_size=None):
    sizes = size_range(problem, None, max_size)
    goal = BestBySize(problem, sizes, top)
    if price is not None:
        size = np.arange(problem.columns + 1.0)
        goal = BestByRules(problem, sizes, top, [Linear(np.ones(len(size)), price * size + 1)])
    outcome = search(engine.GlmEngine(problem, sizes), goal, Controls(threads, time_limit))
    return goal.models(), outcome


def assert_same(models, labels, expected):
    assert [tuple(labels[which]) for which in models.which] == [fit.terms for fit in expected]
    assert models.size.tolist() == [fit.size for fit in expected]
    np.testing.assert_allclose(models.deviance, [fit.rss for fit in expected], rtol=1e-8)


@pytest.fixture
def cold(monkeypatch):
    monkeypatch.setattr(engine, "_FEW_TERMS", 10**6)


@pytest.mark.parametrize("seed", [*range(24), 1497])  # the last has a step that takes a mean exactly to 0
def test_every_tactic_finds_the_brute_force_answer(seed, monkeypatch):
    X, y, options, oracle = drawn(seed)
    problem, labels = problem_of(X, y, **options)
    by_size = {top: oracle.subsets(top) for top in (1, 3)}
    by_aic = {top: oracle.select(lambda _, fit: fit.rss + 2 * fit.size + 1, top, max_size=oracle.p) for top in (1, 3)}
    for name, tactics in TACTICS.items():
        monkeypatch.setattr(engine, "TACTICS", tactics)
        for few in (0, 99) if name == "default" else (99,):  # with a warm start and without
            monkeypatch.setattr(engine, "_FEW_TERMS", few)
            for top in (1, 3):
                assert_same(run(problem, top)[0], labels, by_size[top])
                assert_same(run(problem, top, 2.0)[0], labels, by_aic[top])


@pytest.mark.parametrize("seed", range(12))
def test_the_shortcuts_for_many_rows_find_the_brute_force_answer(seed, monkeypatch):
    monkeypatch.setattr(fitting, "GUIDED_ROWS", 0)
    monkeypatch.setattr(workspace, "FEW_CELLS", 0)
    monkeypatch.setattr(engine, "_FEW_TERMS", 0)
    X, y, options, oracle = drawn(seed)
    for tactics in (Tactics(), TACTICS["always additive"], COUNTING):
        monkeypatch.setattr(engine, "TACTICS", tactics)
        problem, labels = problem_of(X, y, **options)
        assert_same(run(problem, 3)[0], labels, oracle.subsets(3))


def test_the_warm_start_has_a_model_of_the_sizes_that_wide_terms_step_over():
    rng = np.random.default_rng(1)
    X = rng.standard_normal((3000, 15))
    y = respond(rng, "binomial", X @ np.repeat([0.3, 0.1], [9, 6]))
    problem = problem_of(X, y, family="binomial", groups={f"g{at}": [at, at + 1, at + 2] for at in (0, 3, 6)})[0]
    goal = BestBySize(problem, range(16), 1)
    list(engine.GlmEngine(problem, range(16)).warm_start(goal))
    assert set(goal.models().size) >= set(range(1, 15))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("intercept", [True, False])
def test_the_guide_is_the_expansion_about_the_largest_fit(family, intercept):
    rng = np.random.default_rng(3)
    X = rng.standard_normal((5000, 5)) + rng.standard_normal((5000, 1)) + 0.3
    problem = problem_of(X, respond(rng, family, X @ [0.3, -0.2, 0, 0, 0]), family=family, intercept=intercept)[0]
    fitter, held = engine.GlmEngine(problem, range(1)).fitter(), np.arange(5) < 3
    guide = fitter.packed.records.guide
    np.testing.assert_allclose(guide.centred(), expand_deviance(problem, fitter, np.ones(5, bool)), atol=1e-7)
    np.testing.assert_allclose(guide.start(held), fitter.solve(held)[1], atol=2e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_census_spares_most_nodes_of_the_sizes_that_leave_out_strong_effects(family, monkeypatch):
    rng = np.random.default_rng(2)
    X = rng.standard_normal((8000, 20)) @ np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(*[range(20)] * 2))).T
    problem = problem_of(X, respond(rng, family, X[:, ::3].sum(axis=1) * 0.2), family=family)[0]
    counted, outcome = run(problem, max_size=6)
    monkeypatch.setattr(engine, "TACTICS", Tactics(census=0.0))
    branched, longer = run(problem, max_size=6)
    assert (counted.which == branched.which).all()
    assert outcome.nodes < longer.nodes / 3


@pytest.mark.parametrize("seed", range(24))
def test_separation_is_flagged_where_a_linear_program_finds_it(seed):
    X, y, options, oracle = drawn(seed)
    problem, labels = problem_of(X, y, **options)
    fits = oracle.models()
    fitter = engine.GlmEngine(problem, range(1)).fitter()
    deviance, separated, *_ = fitter.fits(np.array([np.isin(labels, fit.terms) for fit in fits]))
    np.testing.assert_allclose(deviance, [fit.rss for fit in fits], rtol=1e-8)
    assert separated.tolist() == [oracle.glm(fit.terms)[2] for fit in fits]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("trouble", ["outlier", "near copy", "timestamp"])
def test_extreme_columns(family, trouble, cold):
    rng = np.random.default_rng(5)
    X = rng.standard_normal((120, 6))
    y = respond(rng, family, X @ [0.8, -0.5, 0, 0.3, 0, 0.2])
    plain = X.copy()
    if trouble == "outlier":
        X[np.flatnonzero(y == 0)[:2], [0, 1]] = plain[np.flatnonzero(y == 0)[:2], [0, 1]] = 1e6
    elif trouble == "near copy":
        X[:, 1] = X[:, 0] + 1e-7 * X[:, 1]
        plain = X
    else:
        X[:, 0] += 1.7e9
        plain[:, 0] = X[:, 0] - 1.7e9
    models = run(problem_of(X, y, family=family)[0], top=2)[0]
    expected = GlmOracle(family, plain, y).subsets(2)
    np.testing.assert_allclose(models.deviance, [fit.rss for fit in expected], rtol=1e-6)


def crowded(family, p, n=150):
    rng = np.random.default_rng(p)
    X = rng.standard_normal((n, p)) + 0.7 * rng.standard_normal((n, 1))
    return problem_of(X, respond(rng, family, X @ rng.normal(0, 0.17, p)), family=family)[0]


@pytest.mark.parametrize("family", FAMILIES)
def test_pruning_agrees_with_fitting_every_model(family, cold):
    problem = crowded(family, 13)
    which = (np.arange(2**13)[:, None] >> np.arange(13) & 1).astype(bool)
    deviance = engine.GlmEngine(problem, range(1)).fitter().fits(which).deviance
    models, outcome = run(problem, 5, 2.0)
    np.testing.assert_array_equal(models.which, which[np.argsort(deviance + 2 * which.sum(axis=1))[:5]])
    assert outcome.nodes < 2**13 / 4
    least = [deviance[which.sum(axis=1) == size].min() for size in range(14)]
    np.testing.assert_array_equal(run(problem)[0].deviance, least)


@pytest.mark.parametrize("family", FAMILIES)
def test_threads_agree_and_a_cut_search_has_a_valid_gap(family, cold):
    problem = crowded(family, 30)
    best, shared = run(problem, 3, 2.0)[0], run(problem, 3, 2.0, threads=3)[0]
    np.testing.assert_array_equal(shared.which, best.which)
    np.testing.assert_array_equal(shared.deviance, best.deviance)
    cut, outcome = run(problem, 1, 2.0, time_limit=0)
    assert not outcome.proven
    assert 0 <= (cut.deviance + 2 * cut.size)[0] - (best.deviance + 2 * best.size)[0] <= outcome.gap < problem.total


def test_more_columns_than_rows():
    rng = np.random.default_rng(3)
    X = rng.standard_normal((25, 40))
    y = respond(rng, "poisson", 1 + 0.5 * X[:, 7] - 0.5 * X[:, 30])
    oracle = GlmOracle("poisson", X, y)
    pairs = [(i, j) for j in range(40) for i in range(j)]
    models = run(problem_of(X, y, family="poisson")[0], max_size=2)[0]
    assert tuple(np.flatnonzero(models.which[2])) == min(pairs, key=lambda pair: oracle.glm(pair)[0])


def test_complete_separation_ties_are_pruned():
    X = np.random.default_rng(1).standard_normal((60, 40))
    models, outcome = run(problem_of(X, X[:, 25] > 0, family="binomial")[0])
    assert [np.flatnonzero(which).tolist() for which in models.which[1:4]] == [[25], [0, 25], [0, 1, 25]]
    assert outcome.proven
    assert outcome.nodes < 10**5


def test_a_candidate_that_does_not_converge_is_reported(monkeypatch, cold):
    problem = crowded("binomial", 5)
    monkeypatch.setattr(fitting, "MAX_STEPS", 1)
    with pytest.raises(fs.FastSubsetError, match="did not converge"):
        run(problem)


@pytest.mark.parametrize("seed", [132, 135])
def test_rounding_is_not_fitted_once_separated_rows_have_gone(seed):
    X, y, _, _ = draw_glm(seed, 11)
    rng, X = np.random.default_rng(seed), X.to_numpy().copy()
    for first, levels in ((0, 3), (4, 4)):
        X[:, first : first + levels] = np.eye(levels)[rng.integers(0, levels, len(y))]
    X, family = X[:, [0, 3, 6, 7, 9, 10]], ("binomial", "poisson")[seed % 2]
    models = run(problem_of(X, y, family=family)[0], top=2)[0]
    np.testing.assert_allclose(models.deviance, [fit.rss for fit in GlmOracle(family, X, y).subsets(2)], rtol=1e-8)


def test_two_rows_that_take_turns_at_the_edge_end_a_fit():
    X, y = np.ones((15, 2)) * [7, 1], np.isin(np.arange(15), [3, 10, 12])
    X[6], X[12, 0] = 0, 0
    limit = -2 * (2 * np.log(2 / 13) + 11 * np.log(11 / 13))
    assert run(problem_of(X, y, family="binomial")[0])[0].deviance[2] == pytest.approx(limit, rel=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_fits_converge_among_sentinels_and_heavy_tails(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_cauchy((12, 6)) ** 3 if seed % 2 else rng.standard_normal((12, 6))
    X[rng.integers(0, 12, 3), rng.integers(0, 6, 3)] = [999_999_999, -99_999, 1e12]
    problem = problem_of(X, np.arange(12) % 2, family="binomial")[0]
    which = (np.arange(64)[:, None] >> np.arange(6) & 1).astype(bool)
    deviance = engine.GlmEngine(problem, range(1)).fitter().fits(which).deviance
    for term in range(6):  # no term can make a fit worse
        assert (deviance[np.arange(64) | 1 << term] <= deviance + 1e-8).all()
    least = [deviance[which.sum(axis=1) == size].min() for size in range(7)]
    np.testing.assert_allclose(run(problem)[0].deviance, least, atol=1e-9)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(4))
def test_indicators_of_every_level(family, seed, cold, monkeypatch):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(0, 4, (2, 120))
    third = first // 2 if seed % 2 else rng.integers(0, 2, 120)  # if nested, the dependences overlap
    X = np.column_stack([np.eye(4)[first], np.eye(4)[second], np.eye(2)[third], rng.standard_normal((120, 2))])
    X = X[:, rng.permutation(12)] * rng.uniform(0.5, 9, 12)
    y = respond(rng, family, (X - X.mean(axis=0)) / X.std(axis=0) @ rng.normal(0, 0.3, 12))
    problem = problem_of(X, y, family=family, intercept=seed < 3)[0]
    every = (
        engine.GlmEngine(problem, range(1)).fitter().valid((np.arange(4096)[:, None] >> np.arange(12) & 1).astype(bool))
    )
    for top in (1, 4):
        expected = BestBySize(problem, range(13), top)
        expected.accept(every)
        for tactics in (Tactics(), Tactics(related=0.0), ALWAYS):
            monkeypatch.setattr(engine, "TACTICS", tactics)
            np.testing.assert_array_equal(run(problem, top)[0].which, expected.models().which)


def test_a_task_far_below_its_smallest_size_gets_the_additive_bound():
    """Its plain bound lacks little, but terms enter free of charge, so the plain tree is deep."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1000, 80))
    problem = problem_of(X, (rng.logistic(0.6 * X[:, :8].sum(axis=1)) > 0) * 1.0, family="binomial")[0]
    searcher = engine.GlmEngine(problem, range(81))
    task = searcher.root()._replace(low=14, high=15)
    task.state[:8] = IN
    goal = BestByRules(problem, range(81), 1, [Linear(np.ones(81), np.log(1000) * np.arange(81.0))])
    goal.accept(searcher.fitter().valid(np.arange(80)[None] < 8))
    worker = searcher.worker(goal)
    worker.load(task)
    while worker.busy and worker.nodes < 100:
        worker.advance(goal.thresholds, 1e-3)
    assert not worker.busy
