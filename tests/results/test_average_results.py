"""What an average predicts, reports and exports, from Python and from the command line."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from oracles.averages import Averager
from oracles.linear import base, correlated
from scipy import stats

import fastsubset as fs
from fastsubset._cli import main
from fastsubset._cli.arguments import EXAMPLE


@pytest.mark.parametrize("within", [None, 1e4])
@pytest.mark.parametrize(("criterion", "g"), [("aic", None), ("gprior", 40)])
def test_predictions_and_posteriors_against_brute_force(criterion, g, within):
    X, y = correlated(2)
    new, oracle, mixed = correlated(2, 45)[0][:5], Averager(X, y), fs.average(X, y, criterion, within=within)
    expected = oracle.average(criterion, g=g, rows=np.insert(new, 0, 1, axis=1))
    scale = np.sqrt(37 / 39) if g else 1
    quantile = scale * stats.t.ppf(0.95, expected.weights @ expected.df)
    np.testing.assert_allclose(mixed.predict(new), expected.coef)
    for interval, extra in [("confidence", 0), ("prediction", expected.error_variance)]:
        band = mixed.predict(new, interval=interval, level=0.9)
        np.testing.assert_allclose(band["upper"], expected.coef + quantile * np.sqrt(expected.se**2 + extra))

    expected = oracle.average(criterion, g=g)
    for place, name in enumerate(mixed.coef.index):
        held, posterior = expected.variances[:, place] > 0, mixed.posterior(name)
        parts = stats.t(expected.df[held], expected.means[held, place], scale * expected.variances[held, place] ** 0.5)
        points, spike = expected.coef[place] + expected.se[place] * np.arange(-2, 3), expected.weights[~held].sum()
        assert posterior.spike == pytest.approx(spike, abs=1e-12)
        np.testing.assert_allclose(posterior.pdf(points), parts.pdf(points[:, None]) @ expected.weights[held], 1e-7)
        for chance, end in zip((0.025, 0.975), posterior.interval(), strict=True):
            below = parts.cdf(end) @ expected.weights[held] + spike * (end > 0)
            assert below - 1e-8 <= chance <= below + spike * (end == 0) + 1e-8


@pytest.mark.parametrize("criterion", ["aicc", "gprior"])
def test_intervals_cover_better_than_those_of_the_selected_model(criterion):
    rng, hits = np.random.default_rng(0), []
    for _ in range(150):
        X = rng.standard_normal((70, 8))
        mean = X @ (rng.normal(0, 0.5, 8) * (rng.random(8) < 0.5))
        y = mean + rng.standard_normal(70)
        mixed = fs.average(X[:40], y[:40], criterion, top=1)
        asked = [(mixed, "confidence", mean), (mixed, "prediction", y), (mixed.best(), "confidence", mean)]
        bands = [(model.predict(X[40:], interval=kind).to_numpy(), truth[40:]) for model, kind, truth in asked]
        hits.append([np.mean((band[:, 1] <= truth) & (truth <= band[:, 2])) for band, truth in bands])
    confidence, prediction, selected = np.mean(hits, axis=0)
    assert 0.92 < confidence < 0.975
    assert 0.935 < prediction < 0.965
    assert selected < confidence - 0.05


def test_a_formula_with_a_factor_an_offset_and_weights():
    X, y, _, rng = base(1, 60, 3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=y, f=list("pqr") * 20, o=rng.random(60), w=rng.random(60))
    mixed = fs.average("y ~ a + b + c + f + offset(o)", frame, weights="w", top=16)
    each = [weight * mixed.model(row).predict(frame) for row, weight in enumerate(mixed.table["weight"])]
    np.testing.assert_allclose(mixed.predict(frame), sum(each))
    assert list(mixed.inclusion.index) == list("abcf")
    assert len(mixed.coef) == 6
    with pytest.raises(fs.UsageError, match="Pass weights="):
        mixed.predict(frame, interval="prediction")


def test_evidence_and_the_median_model():
    X, y = correlated(5)
    mixed, oracle = fs.average(X, y, fs.BIC(prior=fs.BinomialPrior(0.2)), top=128), Averager(X, y)
    table = mixed.table
    assert mixed.evidence_ratio(0, 7) == pytest.approx(table["weight"][0] / table["weight"][7])
    short = fs.average(X, y, fs.BIC(prior=fs.BinomialPrior(0.2)), top=1)
    factor = np.exp((oracle.score("bic", oracle.fit([1])) - oracle.score("bic", oracle.fit([0, 3, 4]))) / 2)
    assert short.bayes_factor([0, 3, 4], [1]) == pytest.approx(factor)
    assert short.evidence_ratio([4, 3, 0], [1]) == pytest.approx(factor / 16)
    assert short.evidence_ratio(short.best(), 0) == 1
    assert short.median_model().terms == tuple(np.flatnonzero(mixed.inclusion >= 0.5))
    with pytest.raises(fs.UsageError, match="no term 9"):
        short.evidence_ratio([9], 0)
    with pytest.raises(fs.UsageError, match="need bic or gprior"):
        fs.average(X, y, "aic").bayes_factor(0, 1)


def test_a_median_model_that_is_not_a_model_is_refused():
    X, y, _, _ = base(1, 40, 4)
    X[:, 3] = X[:, 0]
    with pytest.warns(fs.FastSubsetWarning, match="Redundant"):
        mixed = fs.average(X, y)
    assert list(mixed.inclusion[[0, 3]]) == pytest.approx([0.5, 0.5])
    with pytest.raises(fs.UsageError, match="adds nothing"):
        mixed.median_model()


def test_a_term_outside_the_set_is_all_spike():
    mixed = fs.average(*base(2, 40, 4)[:2], within=0)
    assert (mixed.coef[1], mixed.se[1], mixed.posterior(1).spike) == (0, 0, 1)
    assert np.isnan(mixed.conditional_coef[1])
    assert (mixed.posterior(1).interval(), mixed.posterior(1).pdf(0.5)) == ((0, 0), 0)


@pytest.mark.parametrize("options", [{}, {"within": 4}, {"method": "sample", "tolerance": 0.02}, {"criterion": "tic"}])
def test_pickles_and_exports(options):
    X, y, _, _ = base(1, 40, 4)
    frame = pd.DataFrame(X, columns=["=1+1", "<b>", "c", "d"])
    mixed = fs.average(frame, y, **options)
    copy = pickle.loads(pickle.dumps(mixed))
    assert (copy.to_json(), str(copy)) == (mixed.to_json(), str(mixed))
    np.testing.assert_array_equal(copy.predict(frame), mixed.predict(frame))
    document, table = json.loads(mixed.to_json()), pd.read_csv(io.StringIO(mixed.to_csv()))
    assert [row["coef"] for row in document["coefficients"]] == list(mixed.coef)
    assert [row["inclusion"] for row in document["inclusion"]] == list(mixed.inclusion)
    assert document["exact"] == table["exact"][0] == mixed.exact
    assert list(table["weight"]) == pytest.approx(list(mixed.table["weight"]))
    assert "<b>" not in mixed._repr_html_()


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--average", {}),
        ("--within 95% -c aicc --top 3", {"within": "95%", "criterion": "aicc", "top": 3}),
        ("--average -c tic --within 2", {"within": 2, "criterion": "tic"}),
        ("--average --method sample --seed 4 --tolerance 0.02", {"method": "sample", "seed": 4, "tolerance": 0.02}),
    ],
)
def test_the_command(flags, options, capsys):
    expected = fs.average("lcavol ~ .", pd.read_csv(EXAMPLE), **options)
    assert main(["--example", "--json", *flags.split()]) == 0
    document = json.loads(capsys.readouterr().out)
    assert [row["coef"] for row in document["coefficients"]] == pytest.approx(list(expected.coef))
    assert len(document["models"]) == len(expected)


@pytest.mark.parametrize("flags", ["--average --ridge 1", "--within wide", "--average -c aic,bic", "--tolerance 0.1"])
def test_the_command_refuses_bad_usage(flags, capsys):
    assert main(["--example", *flags.split()]) == 2
    assert "error" in capsys.readouterr().err
