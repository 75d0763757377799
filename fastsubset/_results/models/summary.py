"""A fitted model's summary, for a terminal and for a notebook."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fastsubset._core.problem import RSS_FLOOR
from fastsubset._family.problem import GlmProblem
from fastsubset._results.show.display import Page, figure, listed

if TYPE_CHECKING:
    from .model import Model

_OVERDISPERSED = 1.5


@dataclass(frozen=True, repr=False)
class Summary:
    """Print it, or leave it as the last value of a notebook cell."""

    _page: Page

    def __repr__(self) -> str:
        return self._page.text()

    def _repr_html_(self) -> str:
        return self._page.html()


def summarise(model: "Model", level: float) -> Summary:
    origin = model._origin
    columns = {"": [str(label) for label in model._labels], "coef": _cells(model._coef.tolist(), ".6g")}
    fit = f"n = {model.n}, size = {model.size}, RSS = {figure(model.rss)}, R2 = {model.r2:.4f}"
    if origin.ridge:
        notes = [fit, f"ridge = {figure(origin.ridge)}, objective = {figure(model.objective)}"]
    else:
        lower, upper = model._bounds(level)
        columns["se"] = _cells(model._se.tolist(), ".4g")
        columns["t" if model.family == "gaussian" else "z"] = _cells(model._t.tolist(), ".3f")
        columns["p"] = _cells(model._p.tolist(), ".3g")
        columns[f"{50 * (1 - level):g}%"] = _cells(lower.tolist(), ".4g")
        columns[f"{50 * (1 + level):g}%"] = _cells(upper.tolist(), ".4g")
        usual = () if isinstance(origin.problem, GlmProblem) and origin.problem.amounts else ("aic", "bic")
        criteria = [name for name in dict.fromkeys([*model._ratings, *usual]) if name != "adjr2"]
        if isinstance(origin.problem, GlmProblem):
            notes = _glm_notes(model, origin.problem)
        else:
            notes = [
                f"{fit}, adjusted R2 = {model.score('adjr2'):.4f}",
                f"Residual standard error {model.sigma:.4g} on {model.df_residual:.12g} degrees of freedom",
            ]
        notes.append(", ".join(f"{name} = {figure(model.score(name))}" for name in criteria))
        if model.separated:
            notes.append("Separated: the deviance is a limit, and a coefficient with an infinite se has no estimate.")
        if model.aliased:
            notes.append(f"Set to 0, because the other columns determine them: {listed(model.aliased)}")
        notes.append("The p values and intervals ignore the selection, so they overstate the evidence.")
    return Summary(Page([model.formula, origin.status, *origin.cap_note], columns, "", notes))


def _glm_notes(model: "Model", problem: GlmProblem) -> list[str]:
    classes = model._origin.encoder.classes
    deviance = model.deviance if model.deviance > RSS_FLOOR * problem.total else 0.0
    event = f", for the probability of {classes[-1]!r}" if classes else ""
    notes = [
        f"Family {model.family}, {problem.family.link_name} link{event}",
        f"n = {model.n}, size = {model.size}, share of the null deviance explained = {model.r2:.4f}",
        f"Null deviance {figure(problem.total)} on {model.df_residual + model.size:.12g} degrees of freedom",
        f"Residual deviance {figure(deviance)} on {model.df_residual:.12g} degrees of freedom",
    ]
    if model.dispersion != 1:
        notes.append(f"The errors allow for a dispersion of {model.dispersion:.4g}.")
    elif problem.dispersion > _OVERDISPERSED:
        notes.append(
            f"The errors assume a dispersion of 1, but the model of all the terms has {problem.dispersion:.3g}. "
            "The criterion qaic allows for that."
        )
    return notes


def _cells(values: list[float], style: str) -> list[str]:
    return ["" if math.isnan(value) else format(value, style if abs(value) < 1e6 else ".6g") for value in values]
