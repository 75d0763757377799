"""Where the winner wins along each line, by listing and by window searches, against scoring every subset again."""

import numpy as np
import pandas as pd
import pytest
from oracles.generated import awkward, tangled
from oracles.inference import Lines
from oracles.linear import correlated
from scipy.special import gammaln

import fastsubset as fs
from fastsubset._inference import adjusting, listing, windows

pytestmark = pytest.mark.filterwarnings("ignore:Redundant terms")

GRID = np.linspace(-25, 25, 333) + 1e-3


def penalised(n, c):
    return lambda rss, k, held, total: n * np.log(rss) + c * k


def by_rss(rss, k, held, total):
    return rss


@pytest.fixture
def truncations(monkeypatch):
    """From a model, and whether to search rather than list, to its truncations."""
    seen, hybrid = [], adjusting.Hybrid
    monkeypatch.setattr(adjusting, "Hybrid", lambda found, *rest: seen.append(found) or hybrid(found, *rest))

    def find(model, searching, sigma=None, time_limit=600):
        monkeypatch.setattr(listing, "_MOST_TERMS", -1 if searching else 12)
        model.inference(sigma=sigma, time_limit=time_limit)
        return seen.pop()

    return find


def inside(stretches, points):
    return ((stretches[:, :1] < points) & (points < stretches[:, 1:])).any(axis=0)


def assert_bracketed(found, lines, exact_within):
    """Also just either side of every edge, so that the edges are right to a millionth of a standard error."""
    assert len(found) == len(lines.coef)
    for line, (surely, possibly, _) in enumerate(found):
        edges = np.append(surely, possibly)
        edges = edges[np.abs(edges) < 30]
        points = np.concatenate([GRID, edges - 1e-6, edges + 1e-6])
        least, truth, most = inside(surely, points), lines.wins(line, points), inside(possibly, points)
        assert not (least & ~truth).any()
        assert not (truth & ~most).any()
        assert (least == most)[np.abs(points) < exact_within].all()


@pytest.fixture
def check(truncations):
    def both(model, lines, sigma=None):
        assert_bracketed(truncations(model, False, sigma), lines, np.inf)
        searched = truncations(model, True, sigma)
        assert all(one.complete for one in searched)
        assert_bracketed(searched, lines, 5.5)

    return both


@pytest.mark.parametrize(("seed", "p"), [(0, 9), (1, 12), (2, 10), (3, 9), (5, 8), (6, 11)])
def test_plain_columns(seed, p, check):
    X, y = tangled(seed, 45, p)
    name, price = ("aic", 2) if seed % 2 else ("bic", np.log(45))
    model = fs.select(X, y, name).best()
    check(model, Lines(X, y, model.terms, penalised(45, price)))


@pytest.mark.parametrize("seed", range(15))
def test_groups_constraints_dependences_and_the_cap(seed, check):
    X, y, options, oracle = awkward(seed, terms=7)
    sigma = None if oracle.n - oracle.fit(oracle.terms).size > 1 else y.std() / 2
    model = fs.select(X, y, "aic", **options).best()
    constraints = {name: options[name] for name in ("include", "exclusive")}
    check(model, Lines(X, y, model.terms, penalised(len(y), 2), oracle.terms, sigma=sigma, **constraints), sigma)


def test_factors_and_their_interactions(check):
    rng, n = np.random.default_rng(0), 70
    frame = pd.DataFrame({"a": rng.normal(size=n), "b": rng.normal(size=n), "g": rng.choice(list("uvw"), n)})
    a, b, v, w = frame["a"], frame["b"], frame["g"] == "v", frame["g"] == "w"
    frame["y"] = y = 0.4 * a + 0.5 * v + 1.2 * a * w + 0.2 * b + rng.normal(size=n)
    model = fs.select("y ~ (a + b + g)**2", frame, "aic").best()
    assert "a:g" in model.terms
    X = np.column_stack([a, b, v, w, a * b, a * v, a * w, b * v, b * w])
    groups = {"a": [0], "b": [1], "g": [2, 3], "a:b": [4], "a:g": [5, 6], "b:g": [7, 8]}
    needs = [(term, margin) for term in groups if ":" in term for margin in term.split(":")]
    check(model, Lines(X, y, model.terms, penalised(n, 2), groups, needs=needs))


@pytest.mark.parametrize("intercept", [True, False])
def test_weights_frequencies_forced_terms_and_size_limits(intercept, check):
    X, y = correlated(4, p=8)
    options = {"weights": np.linspace(0.3, 4, 40), "frequencies": np.arange(40) % 3, "include": [1]}
    model = fs.select(X, y, "aic", min_size=3, max_size=5, intercept=intercept, **options).best()
    check(model, Lines(X, y, model.terms, penalised(39, 2), sizes=(3, 5), intercept=intercept, **options))


def log_choices(held):
    return gammaln(7) - gammaln(held + 1) - gammaln(7 - held)


def own(rss, k, n):
    return np.sqrt(rss) + 0.15 * k


GROUPS = {"first": [0, 1, 2], "second": [3, 4], **{column: [column] for column in range(5, 9)}}
CRITERIA = [
    (fs.Cp(sigma2=0.8), lambda rss, k, held, total: rss / 0.8 + 2 * k),
    (fs.Criterion(own), lambda rss, k, held, total: own(rss, k, 40)),
    ("adjr2", lambda rss, k, held, total: rss / (40 - k) / total),
    ("aicc", lambda rss, k, held, total: 40 * np.log(rss) + 80 * (k + 1) / (38 - k)),
    ("ebic", lambda rss, k, held, total: 40 * np.log(rss) + np.log(40) * k + 2 * log_choices(held)),
    (fs.GPrior(g=3), lambda rss, k, held, total: 39 * np.log(total + 3 * rss) + np.log(4) * k),
    (
        fs.GPrior(prior="beta-binomial"),
        lambda rss, k, held, total: 39 * np.log(total + 40 * rss) + np.log(41) * k + 2 * log_choices(held),
    ),
]


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(("criterion", "score"), CRITERIA)
def test_each_shape_of_criterion_as_the_second_of_two(criterion, score, seed, check):
    X, y = correlated(seed, p=9)
    found = fs.select(X, y, ["bic", criterion], groups={name: GROUPS[name] for name in ("first", "second")})
    model = found.best(found.criteria[1])
    check(model, Lines(X, y, model.terms, score, GROUPS))


@pytest.mark.parametrize("size", [1, 3, 6])
def test_the_best_of_a_size(size, check):
    X, y = tangled(1, 40, 9)
    model = fs.subsets(X, y, top=2).best(size=size)
    check(model, Lines(X, y, model.terms, by_rss, sizes=(size, size)))


def test_the_best_by_a_criterion_after_subsets(check):
    X, y = tangled(2, 40, 9)
    model = fs.subsets(X, y, max_size=5).best("aic")
    check(model, Lines(X, y, model.terms, penalised(40, 2), sizes=(0, 5)))


@pytest.mark.parametrize("seed", range(6))
def test_signs(seed, check):
    X, y = tangled(seed, 45, 8)
    signs = dict(zip(range(6), np.random.default_rng(seed).choice([-1, 1], 6).tolist(), strict=True))
    if seed == 4:  # then a model can tie with one of the same span whose signs are wrong
        X[:, 7] = -X[:, 0]
    model = fs.select(X, y, "aic", signs=signs).best()
    check(model, Lines(X, y, model.terms, penalised(45, 2), signs=signs))


def test_requires_and_a_cap_on_correlation(check):
    X, y = tangled(1, 45, 9)
    model = fs.select(X, y, "aic", requires={0: [4], 8: [2]}, max_correlation=0.8).best()
    close = np.argwhere(np.triu(np.abs(np.corrcoef(X.T)) > 0.8, 1)).tolist()
    assert close
    check(model, Lines(X, y, model.terms, penalised(45, 2), needs=[(0, 4), (8, 2)], exclusive=close))


def test_windows_that_are_narrowed_by_a_crowd(truncations, monkeypatch):
    monkeypatch.setattr(windows, "_CROWD", 3)
    X, y = tangled(5, 60, 10)
    model = fs.select(X, y, "aic").best()
    assert_bracketed(truncations(model, True), Lines(X, y, model.terms, penalised(60, 2)), 5.5)


def test_a_short_budget_leaves_the_truth_between_its_two_sets(truncations, monkeypatch):
    X, y = tangled(1, 45, 9)
    lines = Lines(X, y, fs.select(X, y, "aic").best().terms, penalised(45, 2))
    for budget in (0, 3e6, 1.5e7):
        monkeypatch.setattr(adjusting, "BUDGET", budget)
        found = truncations(fs.select(X, y, "aic").best(), True, time_limit=None)
        assert not all(one.complete for one in found)
        assert_bracketed(found, lines, 0)
