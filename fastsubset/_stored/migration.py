"""Reads the pickles of the first release, which named each class by its path and kept its fields as they were.

Those paths are served as modules of stand-ins. Each turns what pickle gives it into a record of format 1, so this file
knows no class of today, and need not change when one does.
"""

import ast
from collections.abc import Callable
from functools import cache
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .foreign import Fields
from .kinds import KINDS, located
from .records import load, mapped

Upgrade = Callable[[Fields], Fields]


def _build(kind: str, fields: Fields) -> Any:
    return load(1, kind, _UPGRADES.get(kind, dict)(mapped(fields, _settled)))


class _Positional(tuple[Any, ...]):
    """Stands in for a class that was pickled as its fields in order."""

    kind: str
    names: list[str]

    def __new__(cls, *values: Any) -> Any:
        return _build(cls.kind, dict(zip(cls.names, values, strict=True)))


def _settled(value: Any) -> Any:
    """Protocols 0 and 1 make a named tuple without calling its class, so the object that holds it converts it."""
    if not isinstance(value, _Positional):
        return value
    if "built" not in vars(value):
        vars(value)["built"] = type(value)(*value)
    return vars(value)["built"]


def _positional(kind: str, names: str) -> type:
    return type(kind, (_Positional,), {"kind": kind, "names": names.split()})


def _named(kind: str) -> type:
    """For a class that was pickled as its attributes. The object exists before they come, so it changes its class."""
    cls = located(KINDS[kind])

    def set_state(self: Any, state: Fields) -> None:
        vars(self).update(vars(_build(kind, {name.removeprefix("_"): value for name, value in state.items()})))
        object.__setattr__(self, "__class__", cls)

    return type(kind, (cls,), {"__setstate__": set_state})


def _unchanged(kind: str) -> type:
    """For an error, or a class without attributes."""
    return located(KINDS[kind])


def _captured(kind: str) -> Callable[..., Any]:
    return lambda *pickled: load(1, kind, {"pickled": pickled[0]} if pickled else {})


def _encoder(fields: Fields) -> Fields:
    """Its family was a name."""
    return fields | {"family": load(1, fields["family"], {})}


def _expression(fields: Fields) -> Fields:
    """factor() was another name for C(). No expression was checked for looking at other rows, so none is refused."""
    tree = ast.parse(fields["code"], mode="eval")
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id == "factor"]
    bound = any(isinstance(node, ast.arg) and node.arg == "factor" for node in ast.walk(tree))
    if not (bound or "factor" in fields["captured"] or any(isinstance(node.ctx, ast.Store) for node in names)):
        for node in names:
            node.id = "C"
    return fields | {"code": ast.unparse(tree), "learning": False, "opaque": False, "only_rows": None}


_UPGRADES: dict[str, Upgrade] = {"encoder": _encoder, "expression": _expression}

# By the released path: the sort of stand-in, the kind, and any fields in their released order.
_RELEASED: dict[str, tuple[Any, ...]] = {
    "_errors.FastSubsetError": (_unchanged, "error"),
    "_errors.DataError": (_unchanged, "data error"),
    "_errors.UsageError": (_unchanged, "usage error"),
    "_errors.FastSubsetWarning": (_unchanged, "warning"),
    "_problem.Problem": (_named, "problem"),
    "_problem.Models": (_positional, "models", "which size deviance"),
    "_glm_problem.GlmProblem": (_named, "glm problem"),
    "_families.Binomial": (_unchanged, "binomial"),
    "_families.Poisson": (_unchanged, "poisson"),
    "_input.encoder.Encoder": (_named, "encoder"),
    "_input.encoder.Source": (_positional, "source", "inputs named response options"),
    "_input.sample.RowOptions": (_positional, "row options", "weights frequencies offset"),
    "_input.sample.Dropped": (_positional, "dropped", "rows columns"),
    "_input.recipe.Recipe": (_positional, "recipe", "effects response trials offsets intercept plain"),
    "_input.layout.Layout": (_positional, "layout", "effects factors bases codings"),
    "_input.layout.Coding": (_positional, "coding", "reduced chosen"),
    "_input.factors.Factor": (_positional, "factor", "levels contrasts"),
    "_input.expression.Expression": (_named, "expression"),
    "_input.expression._Captured": (_captured, "captured"),
    "_input.expression._load_captured": (_captured, "captured"),
    "_input.moments.Moments": (_named, "moments"),
    "_input.moments.State": (
        _positional,
        "moments state",
        "source labels levels reduction offered rows n log_weights dropped noise has_means",
    ),
    "_input.reduction.Reduction": (_positional, "reduction", "factor lengths origin drift weight"),
    "_criteria.gaussian.AdjustedR2": (_unchanged, "adjr2"),
    "_criteria.gaussian.AIC": (_unchanged, "aic"),
    "_criteria.gaussian.AICc": (_unchanged, "aicc"),
    "_criteria.gaussian.BIC": (_named, "bic"),
    "_criteria.gaussian.Cp": (_named, "cp"),
    "_criteria.gaussian.DIC": (_unchanged, "dic"),
    "_criteria.gaussian.EBIC": (_named, "ebic"),
    "_criteria.gaussian.FPE": (_unchanged, "fpe"),
    "_criteria.gaussian.GCV": (_unchanged, "gcv"),
    "_criteria.gaussian.GPrior": (_named, "gprior"),
    "_criteria.gaussian.HQIC": (_unchanged, "hqic"),
    "_criteria.gaussian.Penalty": (_named, "penalty"),
    "_criteria.gaussian.RIC": (_unchanged, "ric"),
    "_criteria.bootstrap.EIC": (_named, "eic"),
    "_criteria.columnwise.ICOMP": (_unchanged, "icomp"),
    "_criteria.custom.Criterion": (_named, "own criterion"),
    "_criteria.focused.FIC": (_named, "fic"),
    "_criteria.glm.QAIC": (_named, "qaic"),
    "_criteria.glm.QAICc": (_named, "qaicc"),
    "_criteria.leverage.PRESS": (_unchanged, "press"),
    "_criteria.leverage.TIC": (_unchanged, "tic"),
    "_criteria.priors.UniformPrior": (_unchanged, "uniform prior"),
    "_criteria.priors.BinomialPrior": (_named, "binomial prior"),
    "_criteria.priors.BetaBinomialPrior": (_named, "beta-binomial prior"),
    "_search.stepwise.Path": (_positional, "path", "models moved guides"),
    "_search.averaging.sums.Shrinkage": (_positional, "shrinkage", "factor shift divisor df"),
    "_search.averaging.sums.Pooled": (_positional, "pooled", "inclusion sizes mean covariance variance df"),
    "_search.averaging.sums.Drawn": (_positional, "drawn", "models weights"),
    "_search.averaging.sampling.Chains": (_positional, "chains", "error means rhat converged"),
    "_results.origin.Origin": (_positional, "origin", "problem encoder method proven gap ridge unit fits"),
    "_results.ratings.Rating": (_positional, "rating", "criterion values best errors by_rss"),
    "_results.result.Result": (_positional, "result", "origin models ratings steps"),
    "_results.result.Steps": (_positional, "steps", "path ratings"),
    "_results.comparison.Comparison": (_positional, "comparison", "origin models ratings steps"),
    "_results.model.Model": (_positional, "model", "origin model ratings"),
    "_results.glm_model.GlmModel": (_positional, "glm model", "origin model ratings"),
    "_results.glm_fit.Kept": (_positional, "glm fit", "columns coef root trace separated deviance"),
    "_results.summary.Summary": (_named, "summary"),
    "_results.display.Page": (_positional, "page", "heading columns words notes"),
    "_results.diagnostics.Diagnostics": (_named, "diagnostics"),
    "_results.averaging.result.Average": (_positional, "average", "origin top reference pooled mixture extent"),
    "_results.averaging.result.Extent": (_positional, "extent", "label models exact chains"),
    "_results.averaging.mixture.Mixture": (_positional, "mixture", "drawn estimator"),
    "_results.averaging.linear.LinearEstimator": (_named, "linear estimator"),
    "_results.averaging.glm.GlmEstimator": (_named, "glm estimator"),
    "_results.averaging.posterior.Posterior": (_named, "posterior"),
    "_resampling.crossing.CrossValidation": (_named, "cross-validation"),
    "_resampling.steadiness.Stability": (_named, "stability"),
    "_resampling.simulation.Simulation": (_named, "simulation"),
    "_resampling.series.Record": (
        _positional,
        "resampling record",
        "unit method asked done skipped unproven interrupted",
    ),
    "_resampling.series.Refusal": (_unchanged, "refusal"),
}


@cache
def _stand_in(path: str) -> Any:
    if path not in _RELEASED:
        raise AttributeError(f"The first release saved no fastsubset.{path}.")
    make, *arguments = _RELEASED[path]
    return make(*arguments)


class _StandIns(Loader):
    def exec_module(self, module: ModuleType) -> None:
        prefix = module.__name__.removeprefix("fastsubset.")
        vars(module)["__getattr__"] = lambda name: _stand_in(f"{prefix}.{name}")


def released_module(name: str) -> ModuleSpec | None:
    """The module or package of stand-ins at this path, if the release pickled anything under it."""
    prefix = f"{name.removeprefix('fastsubset.')}."
    served = any(path.startswith(prefix) for path in _RELEASED)
    return ModuleSpec(name, _StandIns(), is_package=True) if served else None
