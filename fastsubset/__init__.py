"""Exact best-subset regression."""

from importlib import import_module
from typing import TYPE_CHECKING

from fastsubset import _stored
from fastsubset._core.errors import DataError, FastSubsetError, FastSubsetWarning, UsageError

_stored.install()

if TYPE_CHECKING:
    from fastsubset import plots as plots
    from fastsubset._api.averaging import average
    from fastsubset._api.distributions import compare_distributions, distance
    from fastsubset._api.each import select_each
    from fastsubset._api.resampling import CrossValidation, Simulation, Stability, cross_validate, simulate, stability
    from fastsubset._api.selection import compare, select, subsets
    from fastsubset._criteria import (
        BIC,
        EBIC,
        EIC,
        FIC,
        QAIC,
        BetaBinomialPrior,
        BinomialPrior,
        Cp,
        Criterion,
        GPrior,
        Penalty,
        QAICc,
    )
    from fastsubset._family.negative_binomial import NegativeBinomial
    from fastsubset._input import Moments
    from fastsubset._results import Comparison, Model, Result, Summary
    from fastsubset._results.averages import Average, Posterior
    from fastsubset._results.tables.each import Each

__all__ = [
    "BIC",
    "EBIC",
    "EIC",
    "FIC",
    "QAIC",
    "Average",
    "BetaBinomialPrior",
    "BinomialPrior",
    "Comparison",
    "Cp",
    "Criterion",
    "CrossValidation",
    "DataError",
    "Each",
    "FastSubsetError",
    "FastSubsetWarning",
    "GPrior",
    "Model",
    "Moments",
    "NegativeBinomial",
    "Penalty",
    "Posterior",
    "QAICc",
    "Result",
    "Simulation",
    "Stability",
    "Summary",
    "UsageError",
    "average",
    "compare",
    "compare_distributions",
    "cross_validate",
    "distance",
    "select",
    "select_each",
    "simulate",
    "stability",
    "subsets",
]

# Loaded on first use, in this order, so that importing the package or asking for --help does not wait for Numba.
_LAYERS = (
    "_family.negative_binomial",
    "_criteria",
    "_input",
    "_results",
    "_api.selection",
    "_api.averaging",
    "_results.averages",
    "_api.resampling",
    "_api.distributions",
    "_results.tables.each",
    "_api.each",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "plots":
            return import_module(f"{__name__}.plots")
        for layer in _LAYERS if name in __all__ else ():
            module = import_module(f"{__name__}.{layer}")
            if callable(getattr(module, name, None)):
                return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__, "plots"})
