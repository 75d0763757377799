"""Binomial and Poisson models through the public functions and the command, against brute force and statsmodels."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import pytest
from oracles.glm import GlmOracle, draw_glm, respond
from scipy.special import expit

import fastsubset as fs
from fastsubset._cli import main
from fastsubset._results.averages import mixture

quiet = pytest.mark.filterwarnings("ignore::fastsubset.FastSubsetWarning")
drawn = cache(draw_glm)
FAMILIES = ["binomial", "poisson"]
CRITERIA = ["aic", "aicc", "bic", "hqic", "ebic", "ric"]


def regular(family, seed=0, n=150, p=5):
    """X, y and options with an offset, weights and frequencies, and their oracle. Nothing separates."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + 0.5 * rng.standard_normal((n, 1))
    options = {"offset": rng.normal(0, 0.4, n), "weights": rng.integers(1, 4, n), "frequencies": rng.integers(1, 3, n)}
    eta = X[:, :3] @ [0.4, -0.15, 0.08] + options["offset"] + 0.6 * rng.standard_normal(n) * (X[:, -1] > 0.5)
    X, y = X * 10.0 ** rng.integers(-1, 3, p) + 3, respond(rng, family, eta, options["weights"])
    return X, y, options | {"family": family}, GlmOracle(family, X, y, **options)


def refit(family, X, y, options, terms, intercept=True):
    sm = pytest.importorskip("statsmodels.api")
    design = np.column_stack([np.ones((len(y), int(intercept))), X[:, list(terms)]])
    rows = {"offset": options["offset"], "var_weights": options["weights"], "freq_weights": options["frequencies"]}
    return sm.GLM(y, design, getattr(sm.families, family.title())(), **rows).fit(tol=1e-13)


@quiet
@pytest.mark.parametrize("seed", range(100, 112))
def test_each_criterion_has_the_brute_force_winners(seed):
    X, y, options, oracle = drawn(seed)
    for criterion in CRITERIA:
        table, expected = fs.select(X, y, criterion, top=3, **options).table, oracle.select(criterion, 3)
        assert list(table["terms"]) == [fit.terms for fit in expected]
        np.testing.assert_allclose(table[criterion], [oracle.score(criterion, fit) for fit in expected], rtol=1e-9)
        assert list(table["separated"]) == [oracle.glm(fit.terms)[2] for fit in expected]
    own = fs.select(X, y, lambda deviance, k, n: deviance + k**2, **options).best()
    assert own.terms == oracle.select(lambda _, fit: fit.rss + (fit.size + oracle.intercept) ** 2)[0].terms


@quiet
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(2))
def test_factors_and_hierarchy(family, seed):
    rng = np.random.default_rng(seed)
    a, b, codes = *rng.standard_normal((2, 60)), rng.permutation(60) % 3
    y = respond(rng, family, 0.8 * a * b + 0.7 * a * (codes == 1))
    frame, levels = pd.DataFrame({"y": y, "a": a, "b": b, "f": np.array(list("pqr"))[codes]}), np.eye(3)[codes, 1:]
    terms = {"a": [0], "b": [1], "f": [2, 3], "a:b": [4], "a:f": [5, 6], "b:f": [7, 8]}
    X = np.column_stack([a, b, levels, a * b, a[:, None] * levels, b[:, None] * levels])
    needs = [(term, margin) for term in terms if ":" in term for margin in term.split(":")]
    found = fs.subsets("y ~ (a + b + f)**2", frame, family=family, top=2)
    assert list(found.table["terms"]) == [fit.terms for fit in GlmOracle(family, X, y, terms, needs=needs).subsets(2)]


@quiet
@pytest.mark.parametrize("seed", range(100, 112))
def test_tic_is_exact_in_awkward_problems(seed):
    X, y, options, oracle = drawn(seed)
    found = fs.select(X, y, "tic", top=3, **options)
    np.testing.assert_allclose(
        found.table["tic"], [oracle.score("tic", fit) for fit in oracle.select("tic", 3)], 0, 1e-5
    )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(2))
def test_tic_and_qaic(family, seed):
    X, y, options, oracle = regular(family, seed, p=8)
    table, expected = fs.select(X, y, "tic", top=4, **options).table, oracle.select("tic", 4)
    assert list(table["terms"]) == [fit.terms for fit in expected]
    np.testing.assert_allclose(table["tic"], [oracle.score("tic", fit) for fit in expected], rtol=1e-8)
    largest = refit(family, X, y, options, range(8))
    estimate = max(largest.pearson_chi2 / largest.df_resid, 1)
    for criterion, dispersion in (("qaic", estimate), (fs.QAIC(dispersion=7), 7)):

        def qaic(oracle, fit, dispersion=dispersion):
            return oracle.deviance(fit.rss) / dispersion + 2 * (fit.size + 2)

        best, (fit,) = fs.select(X, y, criterion, **options).best(), oracle.select(qaic)
        assert (best.terms, best.score("qaic")) == (fit.terms, pytest.approx(qaic(oracle, fit)))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("intercept", [True, False])
def test_a_model_is_statsmodels_glm(family, intercept):
    X, y, options, _ = regular(family)
    model = pickle.loads(pickle.dumps(fs.subsets(X, y, intercept=intercept, **options))).best(size=3)
    expected, offset = refit(family, X, y, options, model.terms, intercept), options["offset"]
    for ours, theirs in [
        (model.coef, "params"),
        (model.se, "bse"),
        (model.unadjusted["p"], "pvalues"),
        (model.deviance, "deviance"),
    ]:
        np.testing.assert_allclose(ours, getattr(expected, theirs), rtol=1e-5)
    np.testing.assert_allclose(model.unadjusted[["lower", "upper"]], expected.conf_int(), rtol=1e-5)
    np.testing.assert_allclose(model.predict(X, offset=offset), expected.mu, rtol=1e-8)
    np.testing.assert_allclose(
        model.predict(X, offset=offset, scale="link"), expected.family.link(expected.mu), 0, 1e-8
    )
    bands = expected.get_prediction(expected.model.exog, offset=offset).conf_int()
    np.testing.assert_allclose(model.predict(X, offset=offset, interval="confidence")[["lower", "upper"]], bands, 1e-6)
    rows = {name: options[name] for name in ("offset", "weights", "frequencies")}
    np.testing.assert_allclose(model.to_statsmodels(X, y, **rows).params, model.coef, rtol=1e-6)
    summary = str(model.summary())
    assert f"Residual deviance {expected.deviance:.6g} on {expected.df_resid:g} degrees" in summary
    assert " z " in summary
    assert "RSS" not in summary + repr(model)


def test_a_result_keeps_no_rows():
    X, y, options, _ = regular("poisson", n=20_000)
    for found in (fs.select(X, y, ["aic", "tic"], **options), fs.average(X, y, **options)):
        assert len(pickle.dumps(found)) < 8 * len(y) / 2


def test_the_forms_of_a_binomial_response_agree():
    X, y, options, _ = regular("binomial")
    frame = pd.DataFrame(X, columns=list("abcde")).assign(n=options["weights"], s=np.rint(y * options["weights"]))
    frame["f"], terms = frame.n - frame.s, "a + b + c + d + e"
    shares = fs.select(frame[list("abcde")], y, "aic", family="binomial", weights=frame.n).best()
    for response in ("s / n", "cbind(s, f)"):
        model = fs.select(f"{response} ~ {terms}", frame, "aic", family="binomial").best()
        assert model.score("aic") == pytest.approx(shares.score("aic"))
    single = pd.concat(
        [frame.loc[frame.index.repeat(frame[c])].assign(y=label) for c, label in ("sy", "fn")], ignore_index=True
    )
    for response in (single.y, single.y == "y", (single.y == "y") * 1):
        model = fs.select(single[list("abcde")], response, "aic", family="binomial").best()
        pd.testing.assert_series_equal(model.coef, shares.coef, rtol=1e-8)


def test_c20_complete_separation():
    X = np.random.default_rng(20).standard_normal((40, 4))
    with pytest.warns(fs.FastSubsetWarning, match="separation") as caught:
        found = fs.select(X, X[:, 0] > 0, ["bic", "aicc", "tic"], family="binomial", top=16)
    table, best = found.table, found.best()
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert list(table["separated"]) == list(table["deviance"] < 1e-12) == list(found.which[0])
    assert not table.isna().any().any()
    assert best.terms == found.best("tic").terms == (0,)
    assert best.separated
    assert np.isinf(best.se).all()
    np.testing.assert_allclose(best.predict(X), X[:, 0] > 0, atol=1e-9)
    assert "Separated" in str(best.summary())
    assert json.loads(found.to_json())["best"]["separated"]


@quiet
def test_coefficients_that_do_not_separate_are_those_of_the_other_rows():
    X, y, options, _ = regular("poisson", p=3)
    rare = np.arange(len(y)) < 4
    y[rare] = 0
    model = fs.subsets(np.column_stack([X, rare]), y, **options).best(size=4)
    rest = refit(
        "poisson",
        X[~rare],
        y[~rare],
        {name: np.array(options[name])[4:] for name in options if name != "family"},
        range(3),
    )
    assert model.deviance == pytest.approx(rest.deviance, rel=1e-11)
    np.testing.assert_allclose(model.coef.iloc[:4], rest.params, rtol=1e-6)
    np.testing.assert_allclose(model.se, [*rest.bse, np.inf], rtol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("method", ["forward", "backward", "stepwise"])
def test_stepwise_methods_take_the_best_step(family, method):
    X, y, options, oracle = regular(family, p=6)
    scores = {frozenset(fit.terms): oracle.score("aic", fit) for fit in oracle.models()}
    held, path = frozenset(range(6) if method == "backward" else ()), []
    while not path or scores[held] < path[-1]:
        path.append(scores[held])
        moves = [term for term in range(6) if method == "stepwise" or (term in held) == (method == "backward")]
        held = min((held ^ {term} for term in moves), key=scores.get, default=held)
    found = fs.select(X, y, "aic", method=method, **options)
    np.testing.assert_allclose(found.path["aic"], path, rtol=1e-10)
    assert not found.proven
    assert path[-1] - min(scores.values()) <= found.gap + 1e-9 < oracle.null
    table = fs.subsets(X, y, method=method, **options).table
    np.testing.assert_allclose(table["deviance"], [oracle.glm(terms)[0] for terms in table["terms"]], rtol=1e-10)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("criterion", "within"), [("aicc", None), ("bic", 6), ("tic", 4), ("aic", "90%")])
def test_averages(family, criterion, within):
    X, y, options, oracle = regular(family)
    fits = oracle.select(criterion, 32)
    scores = np.array([oracle.score(criterion, fit) for fit in fits])
    weights = np.exp((scores[0] - scores) / 2)
    count = (
        (np.cumsum(weights) < 0.9 * weights.sum()).sum() + 1
        if within == "90%"
        else (scores - scores[0] <= (within or np.inf)).sum()
    )
    weights, (coef, se), means = weights[:count] / weights[:count].sum(), np.zeros((2, count, 6)), []
    for row, fit in enumerate(fits[:count]):
        each, places = refit(family, X, y, options, fit.terms), [0, *(term + 1 for term in fit.terms)]
        coef[row, places], se[row, places] = each.params, each.bse
        means.append(each.mu)
    mixed = pickle.loads(pickle.dumps(fs.average(X, y, criterion, within=within, top=2, **options)))
    assert (mixed.exact, mixed.count) == (True, count)
    np.testing.assert_allclose(mixed.inclusion, weights @ (coef[:, 1:] != 0), rtol=1e-6)
    np.testing.assert_allclose(mixed.coef, weights @ coef, rtol=1e-5)
    np.testing.assert_allclose(mixed.se, np.sqrt(weights @ (se**2 + (coef - weights @ coef) ** 2)), rtol=1e-5)
    np.testing.assert_allclose(mixed.predict(X, offset=options["offset"]), weights @ means, rtol=1e-6)
    link = mixed.predict(X, offset=options["offset"], scale="link", interval="confidence")
    np.testing.assert_allclose(link["fit"], mixed.coef.iloc[0] + X @ mixed.coef.iloc[1:] + options["offset"], atol=1e-9)
    lower = mixed.predict(X, offset=options["offset"], interval="confidence")["lower"]
    np.testing.assert_allclose(lower, (expit if family == "binomial" else np.exp)(link["lower"]))
    median = mixed.median_model()
    assert median.deviance == pytest.approx(oracle.glm(median.terms)[0])
    assert mixed.evidence_ratio(0, fits[count - 1].terms) == pytest.approx(weights[0] / weights[-1], rel=1e-5)
    assert mixed.posterior(0).interval()[0] < mixed.coef[0] < mixed.posterior(0).interval()[1]
    assert "deviance" in str(mixed)


def test_an_average_of_more_models_than_it_keeps(monkeypatch):
    X, y, options, _ = regular("poisson", p=11)
    whole = fs.average(X, y, "aic", **options)
    monkeypatch.setattr(mixture, "SAMPLE", 300)
    mixed = fs.average(X, y, "aic", **options)
    pd.testing.assert_frame_equal(mixed.coefficients, whole.coefficients)
    np.testing.assert_allclose(*(each.predict(X, offset=options["offset"]) for each in (mixed, whole)), rtol=0.02)
    with pytest.raises(fs.UsageError, match="not among those that this average keeps"):
        mixed.evidence_ratio(0, list(range(3, 11)))


def test_an_average_under_separation_warns_once():
    X = np.random.default_rng(20).standard_normal((40, 4))
    with pytest.warns(fs.FastSubsetWarning, match="separation") as caught:
        mixed = fs.average(X, X[:, 0] > 0, family="binomial")
    assert len(caught) == 1
    assert mixed.inclusion[0] == pytest.approx(1)
    assert not mixed.coefficients.isna().any().any()


def test_compare_keeps_the_criteria_that_have_a_meaning():
    X, y, options, oracle = regular("binomial")
    table = fs.compare(X, y, **options).table
    assert dict(table["terms"]) == {
        name: oracle.select(name)[0].terms for name in ("aic", "aicc", "bic", "hqic", "tic")
    }


@pytest.mark.parametrize("criterion", ["aic", "tic"])
def test_executors_and_checkpoints(criterion, tmp_path):
    X, y, options, _ = regular("poisson", p=24 if criterion == "aic" else 11)
    expected, path = fs.select(X, y, criterion, top=3, **options).table, tmp_path / "search"
    with ThreadPoolExecutor(2) as executor:
        pd.testing.assert_frame_equal(fs.select(X, y, criterion, top=3, executor=executor, **options).table, expected)
    fs.select(X, y, criterion, top=3, checkpoint=path, time_limit=0, **options)
    pd.testing.assert_frame_equal(fs.select(X, y, criterion, top=3, checkpoint=path, **options).table, expected)


@pytest.mark.parametrize(
    "criterion", ["cp", "adjr2", "fpe", "gcv", "dic", "gprior", "icomp", "press", "eic", fs.FIC(0)]
)
def test_other_criteria_are_refused(criterion):
    X, y, options, _ = regular("binomial")
    found = fs.subsets(X, y, **options)
    for ask in (lambda c: fs.select(X, y, c, **options), found.best, found.best().score):
        with pytest.raises(fs.UsageError, match="no meaning with family='binomial'"):
            ask(criterion)


def test_errors():
    X, y, options, _ = regular("poisson")
    model, wide = fs.select(X, y, **options).best(), np.random.default_rng(0).standard_normal((150, 200))
    for call, message in [
        (lambda: fs.select(X, y, "qaic"), "no meaning with family='gaussian'"),
        (lambda: fs.subsets(X, y, ridge=1, **options), "ridge is for least squares"),
        (lambda: fs.select(wide, y, "qaic", family="poisson", max_size=1), r"QAIC\(dispersion="),
        (lambda: fs.select(wide, y, family="poisson", max_size=8), "Set max_size=3"),
        (lambda: fs.QAIC(dispersion=0), "above 0"),
        (lambda: fs.select(X, np.where(np.arange(150) == 7, -1, y), family="poisson"), "negative.*row 7"),
        (lambda: fs.select(X, np.where(np.arange(150) == 9, 2, y > 0), family="binomial"), "outside 0 to 1.*row 9"),
        (lambda: fs.select(X, y + 1, family="poisson", offset=np.log(y + 1)), "nothing to explain"),
        (lambda: fs.average(wide[:, :30], y, "tic", family="poisson"), "within='occam'"),
        (lambda: fs.average(X, y, "tic", method="sample", **options), "cannot be sampled"),
        (lambda: model.predict(X, offset=options["offset"], scale="odds"), "response, link"),
        (lambda: model.predict(X, offset=options["offset"], interval="prediction"), "no prediction interval"),
        (lambda: model.diagnostics(X, y), "to_statsmodels"),
        (lambda: model.sigma, "deviance"),
    ]:
        with pytest.raises(fs.FastSubsetError, match=message):
            call()


def test_the_command(tmp_path, capsys):
    X, y, options, _ = regular("binomial")
    frame = pd.DataFrame(X, columns=list("abcde")).assign(n=options["weights"], s=np.rint(y * options["weights"]))
    frame.assign(sold=np.where(y > 0.5, "yes", "no")).to_csv(path := tmp_path / "data.csv", index=False)

    def run(*arguments):
        return main([str(path), *arguments]), *capsys.readouterr()

    expected = fs.select("s / n ~ a + b + c", frame, fs.QAIC(2), family="binomial").best()
    found = json.loads(run("s / n ~ a + b + c", "--family", "binomial", "-c", "qaic:dispersion=2", "--json")[1])
    assert (found["family"], found["best"]["deviance"]) == ("binomial", pytest.approx(expected.deviance))
    for mode in ([], ["--average"], ["--compare"], ["--method", "forward"]):
        code, out, _ = run("-r", "sold", "--exclude", "n,s", "--family", "Binomial", *mode)
        assert (code, "deviance" in out) == (0, True)
    assert "for the probability of 'yes'" in out
    code, _, error = run("-r", "s", "--family", "binomial")
    assert code == 1
    assert f"row {(frame.s > 1).idxmax() + 2}" in error
    assert "--family 'poisson'" in run("-r", "s", "--family", "poisson", "-c", "cp", "--exclude", "sold")[2]
