"""Single models of an average, and the evidence for one against another."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Bools
from fastsubset._criteria import BIC, BaseCriterion, GPrior
from fastsubset._fitting.rank import fit_models
from fastsubset._fitting.signs import with_right_signs
from fastsubset._input.data.messages import unknown
from fastsubset._results.models.glm_model import new_model
from fastsubset._results.models.model import Model
from fastsubset._results.show.display import listed
from fastsubset._results.tables.result import Result


def model_of(table: Result, which: Bools, role: str = "The model") -> Model:
    """The model of these terms, if it is one that a search could have returned."""
    origin, problem = table._origin, table._origin.problem
    rows = np.flatnonzero((table._models.which == which).all(axis=1))
    if len(rows):
        return table.model(int(rows[0]))
    models, valid = fit_models(problem, which[None])
    orphans = which[problem.needs[:, 0]] & ~which[problem.needs[:, 1]]
    spare = problem.spare(models.size[0])
    faults = {
        "lacks a term of `include`": (problem.forced & ~which).any(),
        "has an interaction without its margins, or a term without one that it requires": orphans.any(),
        "has terms that exclude each other": which[problem.clashes].all(axis=1).any(),
        "has a term that adds nothing to its others": not valid[0],
        "has a coefficient of the wrong sign": not (
            origin.family.needs_rows or with_right_signs(problem, models)[1].size
        ),
        "leaves no residual degree of freedom": spare <= 0 < origin.family.extra_parameters,
    }
    for fault, present in faults.items():
        if present:
            raise UsageError(f"{role}, of {listed(origin.terms(which))}, {fault}. Take a model from the table instead.")
    if origin.family.needs_rows:
        if which.tobytes() not in origin.fits:
            raise UsageError(
                f"{role}, of {listed(origin.terms(which))}, is not among those that this average keeps, and it has no "
                "rows to fit it to. Widen `within`, or raise `top`."
            )
        models.deviance[0] = origin.fits[which.tobytes()].deviance
    return new_model(origin._replace(method="median-probability", proven=False, gap=np.inf, sizes=None), models, {})


def look_up_model(table: Result, given: Any) -> Model:
    """From a row of the table, a model, or a list of terms."""
    if isinstance(given, Integral):
        return table.model(int(given))
    terms, known = given.terms if isinstance(given, Model) else given, table._origin.encoder.terms
    terms = list(terms) if isinstance(terms, Iterable) and not isinstance(terms, str) else [terms]
    for term in terms:
        if term not in known:
            raise unknown(term, known, f"There is no term {term!r}.")
    return model_of(table, np.array([term in terms for term in known], np.bool_))


def odds(table: Result, first: Any, second: Any, with_prior: bool) -> float:
    ((name, rating),) = (table._ratings or {}).items()
    criterion: BaseCriterion | str = rating.criterion or name
    if not with_prior:
        if not isinstance(criterion, BIC | GPrior):
            raise UsageError(f"Bayes factors need bic or gprior, not {name}. Use evidence_ratio() instead.")
        criterion = replace(criterion, prior="uniform")
    one, other = (look_up_model(table, given).score(criterion) for given in (first, second))
    if one == other == np.inf:
        raise UsageError(f"Neither model has a finite {name}, so they have no ratio. Compare smaller ones.")
    with np.errstate(over="ignore"):
        return float(np.exp((other - one) / 2))
