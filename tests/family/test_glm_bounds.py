"""Each bound of the search on deviance against every subset's own fit, and their parts against their definitions."""

from collections import namedtuple
from functools import cache
from itertools import product

import numpy as np
import pytest
from numba import njit
from oracles import families
from oracles.glm import GlmOracle, respond
from scipy import special

from fastsubset._family.families import read_family
from fastsubset._fitting.glm import glm_problem
from fastsubset._fitting.glm_packing import pack
from fastsubset._input import prepare
from fastsubset._kernels.glm_search.census import LEAST, MOST, take_census, turn
from fastsubset._kernels.glm_search.layout import COVERS, MINORANT, MOST_ROOM, Tactics
from fastsubset._kernels.glm_search.minorant import prepare_gains, row_gains, shortfall
from fastsubset._kernels.glm_search.quadratic import model_at
from fastsubset._kernels.glm_search.ranges import CENTRE, SPREAD, START, measure
from fastsubset._kernels.linear.advance import node_at
from fastsubset._kernels.runtime.compile import _OPTIONS
from fastsubset._kernels.runtime.internals import _WholeCompiler
from fastsubset._kernels.runtime.memory import aligned, pointers
from fastsubset._kernels.tree.layout import FREE, IN
from fastsubset._search.engines import glm as engine
from fastsubset._search.engines.glm_tic import GlmScoredEngine
from fastsubset._search.goals.by_fit import Thresholds

pytestmark = pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")

compiled = njit(pipeline_class=_WholeCompiler, **_OPTIONS)
Parabolas = namedtuple("Parabolas", ["eta", "taken"])

TERMS = 7
EVERY = np.array(list(product((False, True), repeat=TERMS)))
TROUBLES = ["none", "few rows", "near separation", "separation", "weights", "offsets", "rare", "factors", "outliers"]
TROUBLES += ["every level"]
CASES = [*product(["binomial", "poisson"], TROUBLES), *product(["probit", "cloglog"], ["none", "weights"])]
ALWAYS = Tactics(reach=1e30, few=0, blanks=1.0, least=0.0, census=0.0)
FORCED = {MINORANT: ALWAYS._replace(cover=0.0), COVERS: ALWAYS._replace(cover=1e30, alike=1e30)}
COUNTING = FORCED[MINORANT]._replace(census=1e30, census_gap=0.0, census_reach=1e30, fitted=128, census_room=1.3)


def problem_of(X, y, kind, **options):
    family = read_family(kind) if kind in ("binomial", "poisson") else read_family("binomial", kind)
    return glm_problem(prepare(X, y, family=family, **options).problem, family)


@cache
def drawn(kind, trouble):
    """The problem, each subset's size and deviance, and the oracle of a canonical link."""
    rng = np.random.default_rng([len(kind), TROUBLES.index(trouble)])
    n = {"few rows": 45, "rare": 900}.get(trouble, 400)
    widths = np.array([1, 3, 1, 2, 1, 1, 1]) if trouble == "factors" else np.ones(TERMS, int)
    X = rng.standard_normal((n, widths.sum())) + 0.6 * rng.standard_normal((n, 1))
    weights, offset = np.ones(n), np.zeros(n)
    if trouble == "weights":
        weights = np.rint(np.exp(rng.uniform(0, 9 if kind in ("binomial", "poisson") else 3, n)))
    if trouble == "offsets":
        offset = rng.normal(0, 5 if kind == "binomial" else 3, n)
    if trouble == "every level":
        X[:, [1, 2, 4, 5, 6]] = np.eye(5)[rng.integers(0, 5, n)] * rng.uniform(1, 3, 5)
    signal = X[:, 0] * (6 if (kind, trouble) == ("binomial", "near separation") else 0.7)
    eta = offset + signal + X @ rng.normal(0, 2.5 / np.sqrt(weights.sum()), X.shape[1]) - 3.5 * (trouble == "rare")
    if kind == "poisson":
        y = rng.poisson(weights * np.exp(eta)) / weights
    elif kind == "binomial":
        y = respond(rng, kind, eta, weights.astype(int))
    else:
        y = families.draw(kind, eta, weights, rng)
    if trouble == "separation" or (kind, trouble) == ("poisson", "near separation"):
        X[:, 3] = (y == 0) & (rng.random(n) < 0.1)
        X[np.argmax(y), 3] = 0.01 * (trouble != "separation")
    if trouble == "outliers":
        X[np.arange(4), np.arange(1, 5)] = 30, -50, 200, 1000
    terms = {term: list(range(widths[:term].sum(), widths[: term + 1].sum())) for term in range(TERMS)}
    groups = {f"factor{term}": held for term, held in terms.items() if len(held) > 1}
    problem = problem_of(X, y, kind, weights=weights, offset=offset, groups=groups)
    if kind in ("binomial", "poisson"):
        oracle = GlmOracle(kind, X, y, terms, weights=weights, offset=offset)
        deviance = np.array([oracle.glm(np.flatnonzero(row))[0] for row in EVERY])
        if trouble == "every level":
            deviance[EVERY[:, [1, 2, 4, 5, 6]].all(axis=1)] = np.inf
        return problem, EVERY @ widths, deviance, oracle
    fits = np.array([families.loglik(kind, np.c_[np.ones(n), X[:, row]], y, weights, offset) for row in EVERY])
    return problem, EVERY @ widths, problem.total + 2 * (fits[0] - fits), None


def visits(searcher, limit):
    """Search one visit at a time under fixed limits. Yields the worker, and which subsets have been handed over."""
    worker, met = searcher.worker(type("Goal", (), {"top": 2})), np.zeros(len(EVERY), bool)
    thresholds = Thresholds.without_rivals(limit, TERMS)
    worker.load(searcher.root())
    while worker.busy:
        before = int(worker._tally["level"]), worker._heads[worker._tally["level"]].copy()
        met[worker._search(thresholds, 1e-9) @ (1 << np.arange(TERMS)[::-1])] = True
        yield worker, *before, met


@pytest.mark.parametrize(("kind", "trouble"), CASES)
def test_no_bound_is_above_a_subsets_own_fit(kind, trouble, monkeypatch):
    problem, size, deviance, _ = drawn(kind, trouble)
    searcher, sizes = engine.GlmEngine(problem, range(size.max() + 1)), np.arange(size.max() + 1)
    best_of_size = np.array([deviance[size == one].min() for one in sizes])
    goals = [(deviance + price * size).min() + more - price * sizes for price in (2, 6) for more in (-3, 0.01, 2)]
    gain = 0.0
    for limit, tactics in product([*goals, best_of_size + 0.01], FORCED.values()):
        monkeypatch.setattr(engine, "TACTICS", tactics)
        for worker, level, before, met in visits(searcher, np.minimum(limit, 0.999 * problem.total)):
            head, state = worker._heads[level], worker._state[level]
            inside = ((state == EVERY) | (state == FREE)).all(axis=1)
            alive = inside & ~met & (size >= before["low"]) & (size <= before["high"])
            bound = np.maximum(head["floor"], head["base"] - head["slope"] * size) * problem.total
            assert (deviance >= np.minimum(bound, limit[size]) - 1e-7)[alive].all()
            gain = max(gain, np.max(bound[alive] - deviance[inside].min(initial=np.inf), initial=0))
        assert met[deviance < np.minimum(limit[size], 0.999 * problem.total)].all()
    assert gain > 0.5  # over the plain bound


def listed_by(worker, level):
    """Of the census that has just ended a node: each listed model's row of EVERY, and its bound."""
    census, stack = worker._workspace.census, worker._workspace.stack
    term = stack.term[level * stack.width :]
    for index in np.flatnonzero(census.sizes >= 0):
        which = worker._state[level] == IN
        which[term[census.members[index * MOST_ROOM :][: census.sizes[index]]]] = True
        yield which @ (1 << np.arange(TERMS)[::-1]), census.bounds[index]


@pytest.mark.parametrize(("kind", "trouble"), CASES)
def test_a_census_lists_every_subset_under_the_limits_with_a_bound_under_its_fit(kind, trouble, monkeypatch):
    problem, size, deviance, _ = drawn(kind, trouble)
    monkeypatch.setattr(engine, "TACTICS", COUNTING)
    searcher, sizes, misses = engine.GlmEngine(problem, range(size.max() + 1)), np.arange(size.max() + 1), []
    best_of_size = np.array([deviance[size == one].min() for one in sizes])
    for limit in [best_of_size + 0.01, *((deviance + 2 * size).min() + more - 2 * sizes for more in (0.01, 3, 10))]:
        limit, fresh = np.minimum(limit, 0.999 * problem.total), True
        for worker, level, _, met in visits(searcher, limit):  # noqa: B007
            for row, bound in [] if fresh or worker._tally["level"] >= level else listed_by(worker, level):
                misses.append(deviance[row] - bound * problem.total)
            worker._workspace.census.sizes[:], fresh = -1, False
        assert met[deviance < limit[size]].all()
    assert -1e-7 < min(misses) < 1


@compiled
def census_of(census, terms, stack, anchors, member, need, room):
    census, node, model = pointers(census), node_at(pointers(terms), pointers(stack), 0), model_at(pointers(anchors), 0)
    turn(census, node, model, pointers(member).eta)
    return take_census(census, node, pointers(need).eta, room, 0.0, census.capacity)


@pytest.mark.parametrize("widths", [[1] * 11, [1, 3, 1, 2, 1, 1, 2], [2, 2, 1, 3, 3]])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (1, 4), (5, 5), (8, 11)])
def test_a_census_ranges_over_every_choice_of_terms(widths, low, high):
    rng, term = np.random.default_rng(high), np.repeat(np.arange(len(widths)), widths)
    X = rng.standard_normal((60, 13)) + rng.standard_normal((60, 1))
    y, member = X @ rng.standard_normal(13) + rng.standard_normal(60), rng.permutation(13)[:11]
    searcher = engine.GlmEngine(problem_of(X[:, 1:], (y > 0) * 1.0, "poisson"), range(13))
    space, fits = engine.GlmWorker(searcher, False)._workspace, {}
    for which in product((False, True), repeat=len(widths)):
        members = np.flatnonzero(np.repeat(which, widths))
        columns, beta = np.append(np.setdiff1d(range(13), member), member[members]), np.zeros(11)
        solution, (rss,) = np.linalg.lstsq(X[:, columns], y)[:2]
        beta[members] = solution[2:]
        if low <= len(members) <= high:
            fits[tuple(members)] = rss, beta
    head, note, limit = space.stack.heads[0], space.anchors.notes[0], np.mean([rss for rss, _ in fits.values()])
    head["low"], head["high"], head["free"], space.stack.term[:11] = low, high, 11, term
    space.anchors.value[:13], (note["least"],) = np.linalg.lstsq(X, y)[:2]
    note["count"], note["stride"], space.anchors.arena[:208].reshape(13, 16)[:, :13] = 13, 16, np.linalg.inv(X.T @ X)
    rows, census = (Parabolas(row, row) for row in (member, np.full(13, limit))), space.census
    listed = census_of(census, searcher.packed.terms, space.stack, space.anchors, *rows, high)
    found = {tuple(census.members[at * MOST_ROOM :][: census.sizes[at]]): census.bounds[at] for at in range(listed)}
    assert found == pytest.approx({members: rss for members, (rss, _) in fits.items() if rss <= limit})
    every = np.array([np.zeros(11), *(beta for _, beta in fits.values())])
    marks = census.marks.reshape(-1, census.width)[[LEAST, MOST], :11]
    np.testing.assert_allclose(marks, [every.min(axis=0), every.max(axis=0)], atol=1e-9)


@pytest.mark.parametrize("kind", ["binomial", "poisson"])
def test_with_many_rows_the_root_is_covered(kind):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30_000, TERMS)) + 0.6 * rng.standard_normal((30_000, 1))
    y = respond(rng, kind, X @ rng.normal(0, 0.02, TERMS))
    problem = problem_of(X, y, kind)
    searcher = engine.GlmEngine(problem, range(TERMS + 1))
    deviance, size = searcher.fitter().fits(EVERY).deviance, EVERY.sum(axis=1)
    limit, kinds = (deviance + 2 * size).min() + 1 - 2 * np.arange(TERMS + 1), []
    for worker, level, _, met in visits(searcher, np.minimum(limit, 0.99999 * problem.total)):  # noqa: B007
        kinds.append(worker._workspace.anchors.notes[level]["kind"])
    assert set(kinds[3:]) == {COVERS}
    assert met[deviance < limit[size]].all()
    assert (deviance < limit[size] + 0.5)[met].all()


@pytest.mark.parametrize(("kind", "trouble"), CASES[: 2 * len(TROUBLES)])
def test_the_bound_on_tic_loses_no_subset_at_any_limit(kind, trouble, monkeypatch):
    problem, size, deviance, oracle = drawn(kind, trouble)
    score = deviance + 2 * np.array([oracle.trace(np.flatnonzero(row)) for row in EVERY])
    monkeypatch.setattr(engine, "TACTICS", Tactics(hope=1e9))
    searcher, spared = GlmScoredEngine(problem, range(size.max() + 1)), 0
    for limit in [*np.sort(score)[[0, 1, 4, 16, 48, -30, -8]] + 1e-5, np.inf]:
        *_, met = list(visits(searcher, np.full(size.max() + 1, limit + problem.saturated)))[-1]
        assert met[score < limit].all()
        spared += np.sum(~met & (deviance < limit))
    assert spared or trouble != "none"


@compiled
def shortfall_of(sample, newton, spans, rows):
    return shortfall(pointers(sample), pointers(newton), pointers(spans), pointers(rows).eta, pointers(rows).taken)


@compiled
def ranges_of(sample, newton, spans, width, columns, own, count, kept):
    measure(pointers(sample), pointers(newton), pointers(spans), width, columns, own, count, kept)


def workspace_of(problem):
    return engine.GlmWorker(engine.GlmEngine(problem, range(TERMS + 1)), False)._workspace


def loss_of(kind, y, eta):
    if kind == "poisson":
        return np.exp(eta) - y * eta
    if kind == "cloglog":
        return (1 - y) * np.exp(eta) - y * np.log(-np.expm1(-np.exp(eta)))
    log_law = special.log_expit if kind == "binomial" else special.log_ndtr
    return -y * log_law(eta) - (1 - y) * log_law(-eta)


@pytest.mark.parametrize("kind", ["binomial", "poisson", "probit", "cloglog"])
def test_a_rows_shortfall_covers_the_gap_to_its_tangent(kind):
    problem, rng, grid = drawn(kind, "weights")[0], np.random.default_rng(1), np.linspace(-25, 25, 10_001)
    sample, space, ratios = pack(problem).sample, workspace_of(problem), []
    for row in rng.integers(0, sample.n, 300):
        y, at, change = sample.y[row], rng.uniform(-3, 1.5), rng.normal(0, 1.2)
        before, here, after = loss_of(kind, y, at + np.array([-1e-3, 0, 1e-3]))
        slope, curvature = (after - before) / 2e-3, (after - 2 * here + before) / 1e-6 * rng.uniform(0.7, 0.999)
        eta, taken = aligned(2 * sample.stride).reshape(2, -1)
        eta[row], taken[row], space.spans.low[:], space.spans.high[:] = at, curvature, min(change, 0), max(change, 0)
        claimed = shortfall_of(sample, space.newton, space.spans, Parabolas(eta, taken)) / sample.weight[row]
        tangent = np.min(loss_of(kind, y, at + grid) - (slope + curvature * change) * (grid - change))
        gap = 2 * (here + slope * change + curvature * change**2 / 2 - tangent)
        assert claimed >= gap - 1e-4 * curvature
        if gap > 0.01 * curvature and claimed < np.inf:
            ratios.append(claimed / gap)
    assert np.median(ratios) < (1.5 if kind in ("binomial", "poisson") else 6)


@compiled
def gain_of(sample, newton, spans, census, rows, first):
    sample, rows, gains = pointers(sample), pointers(rows), pointers(census).gains
    prepare_gains(sample, pointers(spans), rows.eta, rows.taken, first, first + 8, gains)
    return row_gains(sample, pointers(newton), 1, first, first + 8, gains)


@pytest.mark.parametrize("kind", ["binomial", "poisson", "probit", "cloglog"])
def test_a_rows_gain_is_within_the_height_of_its_tangent(kind):
    problem, rng, grid = drawn(kind, "weights")[0], np.random.default_rng(2), np.linspace(-25, 25, 10_001)
    sample, space, ratios = pack(problem).sample, workspace_of(problem), []
    for row in rng.integers(0, sample.n, 200):
        y, at, change = sample.y[row], rng.uniform(-3, 1.5), rng.normal(0, 0.8)
        before, here, after = loss_of(kind, y, at + np.array([-1e-3, 0, 1e-3]))
        slope, curvature = (after - before) / 2e-3, (after - 2 * here + before) / 1e-6 * rng.uniform(0.3, 0.9)
        eta, taken = aligned(2 * sample.stride).reshape(2, -1)
        eta[row], taken[row], space.spans.low[:], space.spans.high[:] = at, curvature, min(change, 0), max(change, 0)
        if shortfall_of(sample, space.newton, space.spans, Parabolas(eta, taken)) == np.inf:
            continue
        space.newton.source[0], space.newton.beta[0] = sample.p, at + change
        claimed = gain_of(sample, space.newton, space.spans, space.census, Parabolas(eta, taken), row & -8)
        tangent = np.min(loss_of(kind, y, at + grid) - (slope + curvature * change) * (grid - change))
        height = 2 * (tangent - here - slope * change - curvature * change**2 / 2)
        assert claimed / sample.weight[row] <= height + 1e-4 * curvature
        ratios.append(claimed / sample.weight[row] / height)
    assert np.median(ratios) > (0.9 if kind in ("binomial", "poisson") else 0.6)


@pytest.mark.parametrize("kept", [-1, 1, 2, 4, 12])
def test_the_ranges_hold_every_choice_of_directions(kept):
    problem, rng = drawn("binomial", "rare")[0], np.random.default_rng(kept + 1)
    sample, space, columns, count = pack(problem).sample, workspace_of(problem), TERMS + 1, SPREAD + TERMS
    spans, width = space.spans, space.anchors.width
    spans.source[:columns], spans.widths[SPREAD:count] = rng.permutation(columns), [1, 3, 1, 2, 1, 1, 3]
    directions = spans.directions.reshape(-1, width)[:count, :columns]
    directions[:] = rng.standard_normal(directions.shape)
    directions[SPREAD:] *= np.tri(TERMS, columns) if kept < 0 else np.arange(columns) < TERMS
    moves = directions @ sample.values.reshape(-1, sample.stride)[spans.source[:columns]]
    ranges_of(sample, space.newton, spans, width, columns, TERMS, count, kept)
    if kept < 0:
        ends = np.linalg.norm(moves[SPREAD:], axis=0) * [[-1], [1]]
    else:
        ends = EVERY[~EVERY @ spans.widths[SPREAD:count] <= kept] @ moves[SPREAD:]
    low, high = moves[START] + ends.min(axis=0), moves[START] + ends.max(axis=0)
    assert ((spans.low <= low) & (high <= spans.high)).all()
    assert np.sum(spans.high - spans.low) < (1.001 if kept in (-1, 12) else 2.5) * np.sum(high - low)
    np.testing.assert_allclose(spans.middle, moves[CENTRE], atol=1e-4)
