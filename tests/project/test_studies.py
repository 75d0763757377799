"""The studies, at a small size."""

import numpy as np
import pytest

import fastsubset as fs
from scripts.studies import growth, prostate, simulations
from scripts.studies.__main__ import main
from scripts.studies.forward_fic import forward_fic
from scripts.studies.r_stream import RStream


def test_the_prostate_winners_are_those_of_the_thesis():
    own, exact = prostate.winners(0, 1)
    for name, (terms, value) in prostate.WINNERS.items():
        assert own[name][0].partition(" (")[0] == exact[name][0].partition(" (")[0] == terms
        assert own[name][1] == pytest.approx(value, abs=5 if name == "EIC" else 1e-5)


def test_forward_fic_scores_as_the_package_does():
    X, y = simulations.DESIGNS["correlated"].draw(np.random.default_rng(0), 2.5)
    terms, value = forward_fic(X, y)
    assert 0 < len(terms) < 15
    table = fs.select(X, y, fs.FIC(X[-1], sigma2=1.0), top=500).table
    assert value == pytest.approx(dict(zip(table["terms"], table["fic"], strict=True))[terms])


def test_the_replay_gives_the_thesis_its_own_figures_back():
    design, stream = simulations.DESIGNS["independent"], RStream(simulations.PRINTED_SEED)
    found = simulations.shares([simulations.successes(design, 1.0, True, stream, 1)[0] for _ in range(100)])
    printed = dict(zip(simulations.METHODS, design.printed[1.0], strict=True))
    for name in ("AIC", "HQIC", "Cp", "EIC"):
        assert 100 * found[name] == pytest.approx(printed[name])


def test_bic_is_consistent_and_aic_efficient():
    few, tapering = (growth.study(slopes, 1600, 60, 0, 1).table for slopes in (growth.FEW, growth.TAPERING))
    assert few["recovered"]["bic"] > 0.75 > 0.2 > few["recovered"]["aic"]
    assert tapering["error"]["bic"] > 1.2 * tapering["error"]["aic"]


@pytest.mark.parametrize("study", ["prostate", "independent", "correlated", "growth"])
def test_each_study_prints_its_table(study, capsys, monkeypatch):
    monkeypatch.setattr(simulations, "PRINTED_REPLICATES", 2)
    main([study, "--replicates", "2", "--eic"])
    assert "BIC" in capsys.readouterr().out
