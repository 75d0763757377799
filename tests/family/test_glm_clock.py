"""Fits that are made in short steps, kept, and cut short. Times are measured in benchmarks/overruns.py."""

import numpy as np
import pytest
from oracles.glm import respond
from test_glm_search import crowded, run

import fastsubset as fs
from fastsubset._core.clock import OutOfTime, limit
from fastsubset._fitting import glm as fitting
from fastsubset._results.averages import glm as averaging
from fastsubset._results.averages import mixture
from fastsubset._search.engines.glm import GlmEngine
from fastsubset._search.goals.by_fit import BestBySize
from fastsubset._search.run.threads import Team

EVERY = (np.arange(64)[:, None] >> np.arange(6) & 1).astype(bool)


def counts():
    rng = np.random.default_rng(4)
    X = rng.standard_normal((80, 6))
    return X, respond(rng, "poisson", 1 + 0.2 * X[:, 0] + 0.1 * X[:, 1])


def test_a_fit_in_single_steps_is_the_same_fit(monkeypatch):
    whole = GlmEngine(crowded("binomial", 6), range(1)).fitter().records(EVERY)
    monkeypatch.setattr(fitting, "_BUDGET", 0.0)
    steps = list(GlmEngine(crowded("binomial", 6), range(1)).fitter().steps(EVERY))
    assert len(steps) > 3 * len(EVERY)
    np.testing.assert_array_equal(np.concatenate([record for step in steps for record in step]), np.concatenate(whole))


@pytest.mark.parametrize("calls", [1, 5, 25])
def test_models_that_wait_for_their_fits_are_open_tasks(calls, monkeypatch):
    expected = run(crowded("binomial", 9), top=2)[0]
    monkeypatch.setattr(fitting, "_BUDGET", 0.0)
    problem, sizes = crowded("binomial", 9), range(10)
    engine, goal = GlmEngine(problem, sizes), BestBySize(problem, sizes, 2)
    worker = engine.worker(goal)
    worker.load(engine.root())
    while calls > 0 or not len(worker._waiting.size):
        if models := worker.advance(goal.thresholds, 0.002):
            goal.accept(models)
        calls -= 1
    waiting, tasks = worker._waiting, worker.open_tasks()
    assert tasks[-1].floor * problem.total <= engine.fitter().fits(waiting.which).deviance.min()
    team = Team(engine, goal, 1, tasks)
    team.run_alone(60)
    np.testing.assert_array_equal(goal.models().which, expected.which)


def test_after_the_deadline_only_known_fits_and_the_null_model_are_given():
    fitter = GlmEngine(crowded("poisson", 6), range(1)).fitter()
    known = fitter.fits(EVERY[5:9]).deviance
    with limit(-1.0):
        np.testing.assert_array_equal(fitter.fits(EVERY[5:9]).deviance, known)
        assert fitter.fits(EVERY[:1]).deviance[0] > known.max()
        with pytest.raises(OutOfTime):
            fitter.fits(EVERY[9:10])


@pytest.mark.parametrize("kept", [0, 1 << 24])
def test_an_average_fits_a_model_again_only_if_its_record_was_not_kept(kept, monkeypatch):
    expected, fitted, fit = fs.average(*counts(), "tic", family="poisson"), [], fitting.fit
    monkeypatch.setattr(fitting, "_KEPT_CELLS", kept)
    monkeypatch.setattr(fitting, "fit", lambda *arguments: fitted.append(fit(*arguments)) or fitted[-1])
    np.testing.assert_allclose(fs.average(*counts(), "tic", family="poisson", threads=1).se, expected.se)
    assert (sum(fitted) == 1 + 64) == bool(kept)  # the first is the null model, whose deviance sets the scale


def test_a_late_average_is_that_of_its_best_models(monkeypatch):
    whole = fs.average(*counts(), "aic", family="poisson", top=64)
    expected = fs.average(*counts(), "aic", family="poisson", within=whole.table.delta[4:6].mean())
    monkeypatch.setattr(mixture, "_STRETCH", 5)
    monkeypatch.setattr(averaging, "_is_late", lambda: True)
    late = fs.average(*counts(), "aic", family="poisson")
    assert (late.count, len(late), late.exact) == (5, 5, False)
    np.testing.assert_allclose(late.coefficients, expected.coefficients)
    np.testing.assert_allclose(late.table.weight, expected.table.weight)
