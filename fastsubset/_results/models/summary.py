"""A fitted model's summary, for a terminal and for a notebook."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastsubset._core.problem import RSS_FLOOR
from fastsubset._criteria import explained
from fastsubset._family.base import Ground
from fastsubset._family.problem import has_likelihood, pearson_dispersion, sample_size
from fastsubset._input.data.limits import FEW_LEVELS
from fastsubset._results.show.display import Page, figure, listed
from fastsubset._stored import Storable

from .fitted import FittedModel
from .inferred import NO_SIGMA, SIGMA_REMEDY, UNADJUSTED, InferredModel
from .intervals import exponentiated, tail_names

_OVERDISPERSED = 1.5


@dataclass(frozen=True, repr=False)
class Summary(Storable):
    """Print it, or leave it as the last value of a notebook cell."""

    _page: Page

    def __repr__(self) -> str:
        return self._page.text()

    def _repr_html_(self) -> str:
        return self._page.html()


def summarise(model: InferredModel, level: float, score: Callable[[str], float], exponentiate: bool) -> Summary:
    origin = model._origin
    columns = {"": [str(label) for label in model._labels], "coef": _cells(model._coef.tolist(), ".6g")}
    if origin.ridge:
        fit = f"n = {model.n}, size = {model.size}, RSS = {figure(model.rss)}, R2 = {model.r2:.4f}"
        notes = [fit, f"ridge = {figure(origin.ridge)}, objective = {figure(model.objective)}"]
    else:
        p, lower, upper, methods = model._inferences(level)
        columns["se"] = _cells(model._se.tolist(), ".4g")
        columns[origin.family.statistic] = _cells(model._t.tolist(), ".3f")
        columns["p"] = _cells(p.tolist(), ".3g")
        if exponentiate:
            columns[origin.family.ratio] = _cells(exponentiated(model._coef, True).tolist(), ".4g")
        for name, ends in zip(tail_names(level), (lower, upper), strict=True):
            columns[name] = _cells(exponentiated(ends, exponentiate).tolist(), ".4g")
        columns["unadjusted p"] = _cells(model._unadjusted(level).p.tolist(), ".3g")
        usual = ("aic", "bic") if has_likelihood(origin.problem) else ()
        criteria = [name for name in dict.fromkeys([*model._ratings, *usual]) if name != "adjr2"]
        notes = _fit_notes(model)
        if criteria:
            notes.append(", ".join(f"{name} = {figure(score(name))}" for name in criteria))
        if model.separated:
            notes.append("Separated: the deviance is a limit, and a coefficient with an infinite se has no estimate.")
        if model.aliased:
            notes.append(f"Set to 0, because the other columns determine them: {listed(model.aliased)}")
        if model._included is not None and model._included.effects.leverages is None:
            notes.append(f"Two factors of over {FEW_LEVELS:,} levels each get no standard errors.")
        notes += _method_notes(model, methods)
    return Summary(Page([model.formula, origin.status, *origin.notes], columns, "", notes))


def _method_notes(model: FittedModel, methods: list[str]) -> list[str]:
    if not methods:
        return []
    if methods[0] in (NO_SIGMA, UNADJUSTED):
        return [SIGMA_REMEDY if methods[0] == NO_SIGMA else "Nothing was chosen, so the p values need no adjustment."]
    used = [method for method in ("hybrid", "simultaneous") if any(one.startswith(method) for one in set(methods))]
    method = " method, and for large factors by the ".join(used) or "hybrid"
    notes = [f"The p values and intervals allow for the selection, by the {method} method."]
    if rows := [label for label, one in zip(model._labels, methods, strict=True) if one.endswith("incomplete")]:
        where = "every row" if len(rows) == len(methods) else listed(rows) if len(rows) < 6 else f"{len(rows)} rows"
        notes.append(f"Incomplete for {where}: valid, but inference(time_limit=...) may shorten the intervals.")
    return notes


def _fit_notes(model: FittedModel) -> list[str]:
    problem, family, classes = model._origin.problem, model._origin.family, model._origin.encoder.classes
    df, null_df = model.df_residual, model.df_residual + problem.k(model._size) - problem.centred
    facts = {
        "family": family.name,
        "link": family.link_name,
        "event": f", for the probability of {classes[-1]!r}" if classes else "",
        "n": model.n,
        "sample_size": sample_size(problem),
        "loglik": figure(model.loglik),
        "null_loglik": figure(model.loglik - (problem.total - model.deviance) / 2),
        "size": model.size,
        "r2": model.r2,
        "adjusted_r2": float(explained(np.array(model.rss / problem.null_total * null_df / df)))
        if df > 0
        else math.nan,
        "rss": figure(model.rss),
        "deviance": figure(model.deviance if model.deviance > RSS_FLOOR * problem.total else 0.0),
        "total": figure(problem.total),
        "df": df,
        "null_df": null_df,
        "sigma": model._error_scale,
        "shape": 1 / model.dispersion,
        "theta": model.theta if family.profiled else math.nan,
    }
    notes = [line.format_map(facts | family.settings) for line in family.summary]
    if Ground.OVERDISPERSION in family.grounds:
        if model.dispersion != 1 or family.quasi:
            notes.append(f"The errors allow for a dispersion of {model.dispersion:.4g}.")
        elif (dispersion := pearson_dispersion(problem)) > _OVERDISPERSED:
            notes.append(
                f"The errors assume a dispersion of 1, but the model of all the terms has {dispersion:.3g}. "
                "The criterion qaic allows for that."
            )
    return notes


def _cells(values: list[float], style: str) -> list[str]:
    return ["" if math.isnan(value) else format(value, style if abs(value) < 1e6 else ".6g") for value in values]
