"""EIC, and the resampling loop behind it."""

import time

import numpy as np
import pytest
from oracles.columns import eic, heavy
from oracles.linear import assert_matches

import fastsubset as fs
from fastsubset._search import Controls
from fastsubset._search import eic as optimism
from fastsubset._search.run.replicates import repeat


@pytest.mark.parametrize("seed", range(4))
def test_against_a_plain_loop(seed):
    X, y = heavy(seed, 30, 5)
    rules = [{}, {"weights": np.linspace(0.5, 2, 30)}, {"include": [3], "exclusive": [[0, 1]]}, {}][seed]
    if seed == 3:
        X[:, 4] = np.arange(30) == 7  # absent from a third of the resamples
    expected = sorted(eic(X, y, 12, seed, **rules).items(), key=lambda item: item[1])
    found = fs.select(X, y, fs.EIC(12, seed), top=10, **rules)
    assert_matches(found, [fit for fit, _ in expected])
    np.testing.assert_allclose(found.table[["eic", "eic_se"]], [values for _, values in expected], rtol=1e-8)


def test_the_seed_decides_and_the_threads_do_not():
    X, y = heavy(0)
    one, many = (fs.select(X, y, fs.EIC(40, 3), top=3, threads=threads).table for threads in (1, 4))
    assert one.equals(many)
    assert not one.equals(fs.select(X, y, fs.EIC(40, 4), top=3).table)


def test_a_size_that_fits_a_resample_exactly_is_out():
    X, y = heavy(0, 10, 8)
    distinct = min(
        np.count_nonzero(np.random.default_rng(child).multinomial(10, np.full(10, 0.1)))
        for child in np.random.SeedSequence(0).spawn(30)
    )
    assert sorted(fs.select(X, y, fs.EIC(30), top=9).table["size"]) == list(range(distinct - 1))


def test_a_forced_column_may_vanish_from_a_resample():
    X, y = heavy(0, 30, 4)
    X[:, 0] = np.arange(30) == 2
    found = fs.select(X, y, fs.EIC(20), include=[0], min_size=2, top=5)
    assert sorted(found.table["size"]) == [2, 3, 4]
    assert found.which[0].all()


def test_a_time_limit_keeps_the_resamples_so_far():
    found = fs.select(*heavy(0), fs.EIC(10**6), time_limit=0.3)
    assert not found.proven
    assert np.isfinite(found.best().score("eic"))


def test_ctrl_c_keeps_them_too(monkeypatch, without_loop):
    without_loop()
    X, y = heavy(0)
    expected, calls, recount = fs.select(X, y, fs.EIC(5)).table, iter(range(99)), optimism.recount

    def interrupting(*arguments):
        if next(calls) == 5:
            raise KeyboardInterrupt
        return recount(*arguments)

    monkeypatch.setattr(optimism, "recount", interrupting)
    with pytest.raises(KeyboardInterrupt) as stopped:
        fs.select(X, y, fs.EIC(50), threads=1)
    assert not stopped.value.result.proven
    assert stopped.value.result.table.equals(expected)


def test_the_loop_orders_its_values_shows_progress_and_passes_errors_on(capsys):
    def work(replicate):
        time.sleep(0.002 * (replicate.number % 3))
        return replicate.number, replicate.rng.random()

    alone, shared = (repeat(work, 20, 1, Controls(threads=threads, progress=True)).values for threads in (1, 3))
    assert alone == shared
    assert [number for number, _ in alone] == list(range(20))
    assert "resamples" in capsys.readouterr().err
    with pytest.raises(ZeroDivisionError):
        repeat(lambda replicate: 1 / (replicate.number - 7), 20, 1, Controls(threads=3))
