"""Sampled averages with several modes, against the full sum."""

import numpy as np
import pytest
from oracles.linear import base

import fastsubset as fs
from benchmarks.mixing import clusters, modes, spectra, suppressors
from fastsubset._criteria import Setting
from fastsubset._search.averaging import atlas, chains
from fastsubset._search.averaging.modes import Survey

TOLERANCE = 0.02

pytestmark = pytest.mark.filterwarnings("ignore:Redundant terms")


def assert_covered(X, y, criterion="bic", seed=0, **options):
    exact = fs.average(X, y, criterion, **options)
    mixed = fs.average(X, y, criterion, method="sample", seed=seed, tolerance=TOLERANCE, **options)
    assert mixed.converged
    assert ((mixed.inclusion - exact.inclusion).abs() <= 4 * mixed.mc_error).all()
    np.testing.assert_allclose(mixed.table["weight"], exact.table["weight"], rtol=0.1)
    return exact


def test_c30_two_modes():
    assert assert_covered(*modes(30)).inclusion[[0, 8]].between(0.2, 0.8).all()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("make", [clusters, suppressors, lambda seed: modes(seed, (5, 5, 5), 4)])
def test_clusters_suppressors_and_three_modes(make, seed):
    assert_covered(*make(seed), ["bic", "gprior"][seed], seed)


@pytest.mark.parametrize("seed", range(2))
def test_spectra(shared, seed):
    assert_covered(*spectra(seed, np.loadtxt(shared / "data" / "meatspec.csv", delimiter=",", skiprows=1)))


def test_two_narrow_peaks_with_no_path_between_them():
    X, y, e, rng = base(0, 40, 14)
    X[:, 6:12] = X[:, :6] @ rng.standard_normal((6, 6)) + rng.standard_normal((40, 6))
    X[:, 11] = X[:, :6].sum(axis=1) - X[:, 6:11].sum(axis=1)
    assert assert_covered(X, X[:, :6].sum(axis=1) + 1e-4 * e, max_size=6).table["weight"][1] > 0.3


def test_modes_among_so_many_undecided_terms_that_no_model_comes_twice():
    X, y = modes(1, (4, 4), 24)
    exact, mixed = fs.average(X[:, :8], y), fs.average(X, y, method="sample", tolerance=TOLERANCE)
    assert exact.inclusion[[0, 4]].between(0.2, 0.8).all()
    assert mixed.converged
    assert ((mixed.inclusion[:8] - exact.inclusion).abs() <= 4 * mixed.mc_error[:8] + 0.005).all()


def test_chains_that_cannot_pass_between_the_modes_have_not_converged(monkeypatch):
    monkeypatch.setattr(chains, "_PATIENCE", 5e8)
    monkeypatch.setattr(atlas.Guide, "atlas", atlas.no_atlas())
    with pytest.warns(fs.FastSubsetWarning, match="not converged"):
        mixed = fs.average(*modes(30), method="sample", tolerance=TOLERANCE)
    assert mixed.mc_error[0] > 0.05


def test_a_peak_that_is_met_late_discredits_the_earlier_draws():
    which = np.eye(3, dtype=bool)
    guide = atlas.Guide(which[:2], np.zeros(2))

    def shortfall(counts):
        return guide.shortfall(atlas.Visits(atlas.pack(which), None, np.zeros(3), np.array([counts, counts])))

    assert shortfall([1000, 1000, 900]) == 0
    assert 0.25 < shortfall([1000, 1000, 10]) < 1 / 3


def test_the_survey_sees_every_mode():
    X, y = modes(2, (5, 5, 5), 12)
    mixed = fs.average(X, y, within=0)
    problem = mixed._origin.problem
    setting = Setting(problem, range(28))
    survey = Survey(problem, setting.sizes, fs.BIC().bind(setting), 1)
    survey.run()
    assert {tuple(row[[0, 5, 10]]) for row in survey.models().which} >= set(map(tuple, np.eye(3, dtype=bool)))
