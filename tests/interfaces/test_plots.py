"""What the plots draw, against the results' tables and plain least squares."""

import io
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastsubset as fs
from fastsubset import plots

plt = pytest.importorskip("matplotlib.pyplot")

NAMES = ["_hidden", r"$\frac{$", "a $ b $ c", "two\nlines", "plain"]


@pytest.fixture(autouse=True)
def figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.standard_normal((80, 5)), columns=NAMES)
    return X, X @ [1, 0.3, 0.2, 0, 0] + rng.standard_normal(80)


def texts(drawn):
    drawn.figure.savefig(io.BytesIO(), format="png", dpi=30)  # raises if a name is read as mathematics
    return [text.get_text() for text in drawn.figure.findobj(plt.Text)]


def ticks(ax):
    return [tick.get_text() for tick in ax.get_yticklabels()]


@pytest.mark.parametrize(("name", "best"), [("bic", "min"), ("aic", "min"), ("adjr2", "max")])
def test_criterion_joins_the_best_of_each_size_and_rings_the_winner(data, name, best):
    found = fs.subsets(*data, top=3)
    line, others, ring = plots.criterion(found, name).lines
    assert line.get_ydata().tolist() == found.table.groupby("size")[name].agg(best).tolist()
    assert len(line.get_ydata()) + len(others.get_ydata()) == len(found)
    assert ring.get_xydata().tolist() == [[found.best(name).size, found.table[name].agg(best)]]


def test_ridge_has_its_objective_and_no_criteria(data):
    found = fs.subsets(*data, ridge=0.5)
    assert plots.criterion(found).lines[0].get_ydata().tolist() == found.table.objective.tolist()
    with pytest.raises(fs.UsageError, match="Ridge"):
        plots.criterion(found, "aic")


def test_grid_is_the_table_of_terms_with_names_as_text(data):
    found = fs.select(*data, top=6)
    ax = plots.grid(found)
    assert (ax.collections[0].get_array() == found.which.to_numpy().T * [2, 1, 1, 1, 1, 1]).all()
    assert ticks(ax) == [name.replace("\n", r"\n") for name in NAMES]
    assert NAMES[1] in texts(ax)


def test_a_cut_grid_keeps_the_winner_and_says_what_it_left_out(data):
    found = fs.subsets(*data, top=3)
    ax = plots.grid(found, models=1, terms=found.best().size)
    assert tuple(ticks(ax)) == found.best().terms
    assert f"best 1 of {len(found)}" in ax.get_xlabel()
    assert "of 5 terms" in ax.get_title("left")


def test_long_names_stay_distinct(data):
    X = data[0].set_axis([f"{'x' * 50}{j}{'y' * 50}" for j in range(5)], axis=1)
    names = ticks(plots.grid(fs.select(X, data[1])))
    assert len(set(names)) == 5
    assert max(map(len, names)) <= 40


def test_bars_are_the_weights_and_inclusions(data):
    mixed = fs.average(*data)
    ax = plots.weights(mixed)
    assert [bar.get_width() for bar in ax.patches] == mixed.table.weight.tolist()
    for name, terms in list(zip(ticks(ax), mixed.table.terms, strict=True))[1:]:
        best = set(mixed.best().terms)
        assert (name.count("+"), name.count("−")) == (len(set(terms) - best), len(best - set(terms)))
    assert texts(ax)
    ax = plots.inclusion(mixed)
    assert [bar.get_width() for bar in ax.patches] == sorted(mixed.inclusion, reverse=True)
    assert ticks(ax)[0] == "_hidden"
    assert NAMES[1] in texts(ax)


def test_posterior_shows_the_spike_and_the_density(data):
    mixed = fs.average(*data)
    belief, (curve, bar) = mixed.posterior("plain"), plots.posterior(mixed, "plain").lines
    assert bar.get_ydata()[1] == pytest.approx(1 - mixed.inclusion["plain"])
    density = belief.pdf(curve.get_xdata())
    assert curve.get_ydata() == pytest.approx(density / density.max() * mixed.inclusion["plain"])
    assert np.trapezoid(density, curve.get_xdata()) == pytest.approx(mixed.inclusion["plain"], rel=0.01)
    assert set(NAMES[:3]) <= set(texts(plots.posteriors(mixed)))


def test_a_term_in_no_model_is_all_spike(data):
    (bar,) = plots.posterior(fs.average(*data, within=1, max_size=1), "plain").lines
    assert bar.get_ydata()[1] == 1


def test_diagnostics_are_those_of_least_squares(data):
    X, y = data
    model = fs.select(X, y).best()
    design = np.column_stack([np.ones(80), X[list(model.terms)]])
    hat = design @ np.linalg.pinv(design)
    residual = y - hat @ y
    standard = residual / (model.sigma * np.sqrt(1 - hat.diagonal()))
    expected = [
        (hat @ y, residual),
        (stats.norm.ppf((stats.rankdata(standard) - 0.5) / 80), standard),
        (hat @ y, np.abs(standard) ** 0.5),
        (hat.diagonal(), standard),
    ]
    for ax, points in zip(plots.diagnostics(model, X, y).axes, expected, strict=True):
        drawn = next(line for line in ax.lines if line.get_marker() == "o")
        assert drawn.get_xydata() == pytest.approx(np.column_stack(points))
        assert str(np.argmax(standard**2 * hat.diagonal() / (1 - hat.diagonal()))) in [t.get_text() for t in ax.texts]


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_binned_residuals_of_a_factor_are_its_cell_means(family):
    frame = pd.DataFrame({"g": ["a"] * 20 + ["b"] * 20, "y": [1] * 4 + [0] * 16 + [1] * 15 + [0] * 5})
    found = fs.subsets("y ~ g", frame, family=family)
    calibration, binned = plots.diagnostics(found.best(size=1), frame).axes
    means = np.array([0.2, 0.75])
    assert calibration.lines[-1].get_xydata() == pytest.approx(np.column_stack([means, means]))
    variance = means * (1 - means) if family == "binomial" else means
    assert [bar[1, 1] for bar in binned.collections[0].get_segments()] == pytest.approx(2 * np.sqrt(variance / 20))
    assert plots.criterion(found, "deviance").lines[0].get_ydata().tolist() == found.table.deviance.tolist()


def test_posteriors_of_separated_models_are_marked(data):
    with pytest.warns(fs.FastSubsetWarning, match="separation"):
        mixed = fs.average(data[0], data[0]["plain"] > 0, family="binomial")
    assert "Not reliable: some models are separated" in texts(plots.posterior(mixed, "plain"))


def test_only_uncertain_results_are_marked(data):
    def marks(drawn):
        return " ".join(text.get_text() for text in drawn.figure.findobj(plt.Text) if text.get_text().startswith("Not"))

    proven, stepwise = fs.subsets(*data), fs.subsets(*data, method="forward")
    cut = replace(proven, _origin=proven._origin._replace(proven=False, gap=1.5))
    for plot in (plots.criterion, plots.grid, lambda found: plots.diagnostics(found.best(), *data)):
        assert [marks(plot(found)) for found in (proven, stepwise, cut)] == [
            "",
            "Not proven optimal: forward",
            "Not proven optimal: gap ≤ 1.5",
        ]
    exact, sampled = fs.average(*data), fs.average(*data, method="sample", tolerance=0.02)
    for plot in (plots.criterion, plots.grid, plots.weights, plots.inclusion, lambda m: plots.posterior(m, "plain")):
        assert (marks(plot(exact)), marks(plot(sampled))) == ("", "Not exact: sampled")


def test_plots_draw_where_they_are_told(data):
    mixed = fs.average(*data)
    for plot in (plots.criterion, plots.grid, plots.weights, plots.inclusion):
        ax = plt.Figure().add_subplot()
        assert plot(mixed, ax=ax) is ax
    first, second = plt.Figure(), plt.Figure()
    assert plots.posteriors(mixed, ["plain", "Intercept"], fig=first) is first
    assert plots.diagnostics(mixed.best(), *data, fig=second) is second
    assert (len(first.axes), len(second.axes), plt.get_fignums()) == (2, 4, [])


def test_the_wrong_kind_of_result_is_refused(data):
    found = fs.select(*data)
    with pytest.raises(fs.UsageError, match=r"average\(\)"):
        plots.inclusion(found)
    with pytest.raises(fs.UsageError, match=r"best\(\)"):
        plots.diagnostics(found, *data)
    with pytest.raises(fs.UsageError, match=r"select\(\)"):
        plots.grid(found.best())


def test_missing_matplotlib_names_the_remedy(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(fs.UsageError, match="pip install matplotlib"):
        plots.grid(fs.select(*data))


def test_importing_the_plots_leaves_matplotlib_alone():
    code = "import sys, fastsubset.plots; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
