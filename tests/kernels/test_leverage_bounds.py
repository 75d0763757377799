"""The bounds on TIC and PRESS at the nodes of real walks, against the score of every subset."""

import os
from functools import cache
from itertools import combinations

import numpy as np
import pytest

import fastsubset as fs
from fastsubset._criteria import Setting
from fastsubset._criteria.tic_press import PRESS, TIC
from fastsubset._input.preparation import prepare
from fastsubset._kernels.columnwise import spectrum
from fastsubset._kernels.columnwise.layout import ANCHOR, GRADIENT
from fastsubset._kernels.runtime.memory import round_up
from fastsubset._kernels.runtime.plain import run_plain
from fastsubset._kernels.tree.layout import BACKWARD, FREE, UNOPENED
from fastsubset._search.engines import scouting
from fastsubset._search.engines.columnwise import ScoredEngine, ScoredWorker
from fastsubset._search.goals.by_fit import Thresholds

pytestmark = pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")
P, SEED = 13, int(os.environ.get("FASTSUBSET_SEED", 0))
EVERY = np.array([np.isin(np.arange(P), held) for size in range(P + 1) for held in combinations(range(P), size)])
TROUBLES = ["none", "leverage", "tails", "spread", "dependent", "collinear", "near", "weights", "few rows"]
CRITERIA = {"tic": TIC(), "press": PRESS()}


def drawn(trouble):
    rng = np.random.default_rng([SEED, TROUBLES.index(trouble)])
    n = {"none": 150, "few rows": 20}.get(trouble, 60)
    X, noise, options = rng.standard_normal((n, P)) + 0.6 * rng.standard_normal((n, 1)), rng.standard_normal(n), {}
    if trouble == "leverage":
        X[np.arange(4), np.arange(4)] *= [5, 20, 80, 400]
    if trouble == "tails":
        X, noise = X * rng.standard_t(3, (n, 1)), rng.standard_t(1.5, n)
    if trouble == "spread":
        noise *= np.exp(X[:, 0])
    if (apart := {"dependent": 0, "collinear": 1e-3, "near": 1e-5}.get(trouble)) is not None:
        X[:, [3, 9]] = X[:, [0, 4]] - X[:, [1, 5]] + apart * (rng.standard_normal((n, 2)) + 0.3 * noise[:, None])
    if trouble == "weights":
        options = {"weights": rng.lognormal(0, 1, n), "frequencies": rng.integers(1, 4, n), "intercept": False}
    return X, X @ (rng.standard_normal(P) / n**0.5) + noise, options


@cache
def brute_force(trouble):
    """Each subset's scores, which are inf where it lacks rank, and its residuals over the length of the response."""
    X, y, options = drawn(trouble)
    copies, weights = options.get("frequencies", np.ones(len(y))), options.get("weights", np.ones(len(y)))
    n, root = copies.sum(), np.sqrt(copies * weights)
    ones = root[:, None][:, : options.get("intercept", True)]
    X, y = X * root[:, None], y * root
    residuals, leverages, sound = np.empty((len(EVERY), len(y))), np.empty((len(EVERY), len(y))), []
    for size in range(P + 1):
        rows = np.flatnonzero(EVERY.sum(axis=1) == size)
        columns = X.T[np.nonzero(EVERY[rows])[1].reshape(len(rows), size)].transpose(0, 2, 1)
        Q, R = np.linalg.qr(np.concatenate([np.broadcast_to(ones, (len(rows), *ones.shape)), columns], axis=2))
        residuals[rows], leverages[rows] = y - np.einsum("mik,mk->mi", Q, y @ Q), (Q**2).sum(axis=2) / copies
        sound += list((np.abs(R.diagonal(0, 1, 2)) > 1e-9).all(axis=1))
    squares = residuals**2
    rss = squares.sum(axis=1)
    trace = n * (leverages * squares).sum(axis=1) / rss + (n * (squares**2 / copies).sum(axis=1) / rss**2 - 1) / 2
    tic = n * (np.log(2 * np.pi * rss / n) + 1) - copies @ np.log(weights) + 2 * trace
    press = n * np.log((squares / (1 - leverages) ** 2).sum(axis=1))
    scores = {"tic": np.where(sound, tic, np.inf), "press": np.where(sound, press, np.inf)}
    return scores, residuals / rss[0] ** 0.5


def engine_of(trouble, name):
    X, y, options = drawn(trouble)
    problem, sizes = prepare(X, y, keep_rows=True, **options).problem, range(P + 1)
    return ScoredEngine(problem, sizes, CRITERIA[name].bind_columns(Setting(problem, sizes)))


def steps(engine, limit, seconds, largest):
    """A walk under a fixed limit. After each step, the worker and the subsets that it has handed over."""
    worker, thresholds, met = ScoredWorker(engine), Thresholds.without_rivals(np.full(P + 1, limit), P), set()
    worker.load(engine.root()._replace(high=largest))
    while worker.busy:
        if (models := worker.advance(thresholds, seconds)) is not None:
            met.update(map(bytes, models.which))
        yield worker, met


class Seen:
    """One level of a worker's stack, in the terms of the manual."""

    def __init__(self, engine, worker, level):
        root, sample, stack = engine.first, engine.sample, worker._stack
        self.recipe, self.head, self.state = engine.recipe, stack.heads[level].copy(), stack.state[level].copy()
        head, matrix = self.head, stack.matrices.reshape(engine.levels, -1, root.stride)[level].copy()
        rows, count, real = matrix[head["size"] : head["bottom"]], head["vectors"], sample.share > 0
        basis = stack.bases[head["used"] - count * sample.length : head["used"]] if head["used"] else sample.values
        vectors = matrix[:, root.basis :][:, :count] @ basis.reshape(count, -1)[:, real]
        self.V, self.rest, self.prices = (
            vectors[head["size"] : head["bottom"]],
            vectors[root.height],
            matrix[root.height, : P + 1],
        )
        self.gradient, self.anchor = rows[:, root.p + GRADIENT], rows[:, root.p + ANCHOR]
        self.share, self.leverage = sample.share[real], stack.leverages.reshape(engine.levels, -1)[level, real]

    def plain(self, residuals):
        v = residuals @ self.V.T
        return self.head["level"] + 2 * v @ self.gradient + self.head["curvature"] * (v**2).sum(axis=1)

    def away(self, residuals):
        return self.head["moved"] + ((residuals @ self.V.T - self.anchor) ** 2).sum(axis=1)

    def priced(self, residuals, sizes):
        return self.plain(residuals) + self.prices[sizes - self.head["size"]] - self.head["toll"] * self.away(residuals)

    def score(self, values):
        return self.recipe.n * np.log(values.clip(1e-300)) + self.recipe.offset + self.head["scale"]


def within(state, score):
    return (EVERY[:, state != FREE] == state[state != FREE]).all(axis=1) & (score < np.inf)


def check_new_prices(node, name):
    """Against their definition. Returns the residual at the anchor."""
    residual, toll = node.rest + node.anchor @ node.V, node.head["toll"]
    slope = 2 * node.share / (1 if name == "tic" else (1 - node.leverage.clip(0, 0.999)) ** 3)
    d = slope * residual**2 * toll / (toll + slope * (node.V**2).sum(axis=0))
    values = np.linalg.eigvalsh(node.V * d @ node.V.T)
    steps, counted = np.diff(node.prices[: len(values) + 1]), np.minimum(values, 2.5 * values.mean())
    assert (steps <= values + 1e-12 * values.mean()).all()
    assert (steps >= 0.975 * counted - 0.025 * values.mean()).all()
    return residual


def check_view(node, workspace, limit, residuals, which):
    """A model's drops cost no more, against its size's need, than its priced minorant is against the limit."""
    stack, head, sizes = workspace.stack, node.head, which.sum(axis=1)
    free, stride = stack.heads[0][["free", "stride"]].item()
    H, beta = stack.arena[: free * stride].reshape(free, stride)[:, :free], stack.value[:free]
    dropped, curvature = ~which[:, stack.term[:free]], head["curvature"] - head["toll"]
    blocks = np.where(dropped[:, :, None] & dropped[:, None, :], H, np.eye(free))
    cost = np.einsum("mi,mi->m", beta * dropped, np.linalg.solve(blocks, (beta * dropped)[:, :, None])[:, :, 0])
    need = np.exp((limit - node.recipe.offset - head["scale"]) / node.recipe.n)
    slack = (node.priced(residuals, sizes) - need) / curvature - (cost - workspace.scratch.need[sizes])
    shift, rounding = (node.gradient + head["toll"] * node.anchor) / curvature, (1e-9 + 1e-13 * np.trace(H)) * need
    assert -rounding <= slack.min() <= slack.max() <= shift @ shift + rounding


@pytest.mark.parametrize("name", CRITERIA)
@pytest.mark.parametrize("trouble", TROUBLES)
def test_no_subset_scores_under_the_bounds_of_its_node(trouble, name):
    (scores, residuals), engine = brute_force(trouble), engine_of(trouble, name)
    score, size, anchors, views, level, before = scores[name], EVERY.sum(axis=1), {}, 0, 0, None
    limit = np.sort(score[size <= 6])[100]
    for worker, _ in steps(engine, limit, 1e-9, 6):  # the additive bound waits until the largest size has ended
        node, view = Seen(engine, worker, level), worker._workspace.stack.heads[0]
        head, inside = node.head, within(node.state, score)
        if head["curvature"] > 0 and head["low"] <= head["high"] and worker._tally["level"] >= level:
            values = np.maximum(node.plain(residuals[inside]), node.priced(residuals[inside], size[inside]))
            assert (node.score(values) <= score[inside] + 1e-7).all()
            alive = inside & (size >= head["low"]) & (size <= head["high"])
            assert head["floor"] <= score[alive].min(initial=np.inf) + 1e-7
            if head["priced"] and node.prices.tobytes() not in anchors:
                anchors[node.prices.tobytes()] = check_new_prices(node, name)
            elif view["kind"] == BACKWARD:
                alive = within(before, score) & (size >= head["low"]) & (size <= head["high"])
                alive &= worker._workspace.scratch.need[size] > 0
                check_view(node, worker._workspace, limit, residuals[alive], EVERY[alive])
                views += head["toll"] > 0
            if head["priced"]:
                away = ((residuals[inside] - anchors[node.prices.tobytes()]) ** 2).sum(axis=1)
                np.testing.assert_allclose(node.away(residuals[inside]), away, rtol=1e-6, atol=1e-10)
        view["kind"], level = UNOPENED, worker._tally["level"]
        before = worker._stack.state[level].copy()
    assert anchors
    assert views


@pytest.mark.parametrize("name", CRITERIA)
@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_walk_meets_just_the_subsets_within_any_limit(trouble, name):
    score, engine = brute_force(trouble)[0][name], engine_of(trouble, name)
    for largest in (P, 7, 4):
        allowed = EVERY.sum(axis=1) <= largest
        for limit in np.sort(score[allowed])[[0, 1, 3, 10, 40, 200, 800]] + 1e-6:
            *_, (_, met) = steps(engine, limit, 1.0, largest)
            assert met == set(map(bytes, EVERY[allowed & (score <= limit)]))


@pytest.mark.parametrize("name", CRITERIA)
@pytest.mark.parametrize("trouble", TROUBLES)
def test_searches_with_constraints_and_scouts(trouble, name, monkeypatch):
    monkeypatch.setattr(scouting, "_FIRST_DUE", 0)
    monkeypatch.setattr(scouting, "_STINT", 3e4)
    monkeypatch.setattr(scouting, "_FIRST_WIDTH", 5)
    (X, y, options), score, size = drawn(trouble), brute_force(trouble)[0][name], EVERY.sum(axis=1)
    together = (EVERY[:, 6] == EVERY[:, 7]) & (EVERY[:, 10] == EVERY[:, 11]) & (EVERY[:, 10] == EVERY[:, 12])
    linked = (EVERY[:, 2] <= EVERY[:, 8]) & (EVERY[:, [6, 7, 10]].sum(axis=1) <= 1) & EVERY[:, 11]
    for rules, allowed in [
        ({"max_size": 3}, size <= 3),
        ({"min_size": 7, "max_size": 9}, (size >= 7) & (size <= 9)),
        ({"groups": {"a": [6, 7], "b": [10, 11, 12]}, "min_size": 4}, together & (size >= 4)),
        ({"requires": {2: [8]}, "exclusive": [[6, 7, 10]], "include": [11]}, linked),
    ]:
        found = fs.select(X, y, name, top=3, threads=1, **options, **rules)
        values = found.table[name].to_numpy()
        n = options.get("frequencies", np.ones(len(y))).sum()
        assert found.proven
        np.testing.assert_allclose(values if name == "tic" else n * np.log(values), np.sort(score[allowed])[:3], 1e-9)


def test_a_scout_finds_what_the_walk_would_come_to_last(monkeypatch):
    monkeypatch.setattr(scouting, "_FIRST_DUE", 0)
    score, engine = brute_force("none")[0]["tic"], engine_of("none", "tic")
    rival, last = np.zeros((P + 1, P), bool), np.full(P + 1, np.inf)
    second = np.argsort(score)[1]
    rival[EVERY[second].sum()], last[EVERY[second].sum()] = EVERY[second], score[second]
    worker = engine.worker(None)
    worker.load(engine.root())
    models = worker.advance(Thresholds(np.full(P + 1, score[second] - 1e-6), last, rival), 1.0)
    assert models.which.tolist() == [EVERY[score.argmin()].tolist()]
    assert (worker.nodes, len(worker.open_tasks())) == (0, 1)


@pytest.mark.parametrize("count", [1, 2, 8, 9, 31])
@pytest.mark.parametrize("kind", ["spread", "singular", "diagonal", "equal", "zero"])
def test_sums_of_the_least_eigenvalues(count, kind):
    rng = np.random.default_rng(count)
    values = {"singular": np.arange(count) % 3, "equal": np.ones(count), "zero": np.zeros(count)}
    values = np.sort(values.get(kind, rng.uniform(0.1, 2, count))) * 1e-7
    Q = np.eye(count) if kind == "diagonal" else np.linalg.qr(rng.standard_normal((count, count)))[0]
    matrix, sums = np.zeros((count, round_up(count))), np.ones(count + 1)
    matrix[:, :count] = Q * values @ Q.T
    scratch, halt = np.zeros(spectrum.scratch_size(count)), np.zeros(1, np.uint8)
    run_plain(spectrum.least_sums.py_func, (matrix, count, scratch, halt, sums))
    exact = np.append(0, values.cumsum())
    assert (sums <= exact).all()
    assert (sums >= 0.975 * exact).all()
