"""The stable name of each class that a saved object can hold, and where that class lives today.

When a class moves or is renamed, change the right side. The left side is in users' files, and never changes.
"""

from functools import cache
from importlib import import_module
from typing import Any

KINDS = {
    "error": "_core.errors.FastSubsetError",
    "data error": "_core.errors.DataError",
    "usage error": "_core.errors.UsageError",
    "refusal": "_api.resampling.series.Refusal",
    "warning": "_core.errors.FastSubsetWarning",
    # Problems and fits
    "problem": "_core.problem.Problem",
    "correlation cap": "_core.problem.CorrelationCap",
    "glm problem": "_family.problem.GlmProblem",
    "timeline": "_family.timeline.Timeline",
    "absorbed": "_core.problem.Absorbed",
    "models": "_core.problem.Models",
    "problem stack": "_core.stacks.ProblemStack",
    "model stack": "_core.stacks.ModelStack",
    "glm fit": "_fitting.glm_fit.Kept",
    # Families
    "gaussian": "_family.gaussian.Gaussian",
    "binomial": "_family.binomial.Binomial",
    "quasibinomial": "_family.binomial.QuasiBinomial",
    "poisson": "_family.poisson.Poisson",
    "quasipoisson": "_family.poisson.QuasiPoisson",
    "cox": "_family.cox.Cox",
    "gamma": "_family.gamma.Gamma",
    "negative binomial": "_family.negative_binomial.NegativeBinomial",
    # Input
    "encoder": "_input.design.encoder.Encoder",
    "source": "_input.design.encoder.Source",
    "row options": "_input.design.sample.RowOptions",
    "dropped": "_input.design.sample.Dropped",
    "recipe": "_input.design.recipe.Recipe",
    "explained": "_input.design.recipe.Explained",
    "layout": "_input.design.layout.Layout",
    "coding": "_input.design.layout.Coding",
    "factor": "_input.design.factors.Factor",
    "level effects": "_input.design.absorbed.LevelEffects",
    "leverages": "_input.reduce.dummies.Leverages",
    "expression": "_input.formula.expression.Expression",
    "captured": "_input.formula.expression._Captured",
    "moments": "_input.reduce.moments.Moments",
    "moments state": "_input.reduce.moments.State",
    "reduction": "_input.reduce.reduction.Reduction",
    # Criteria and priors
    "adjr2": "_criteria.by_size.AdjustedR2",
    "aic": "_criteria.by_size.AIC",
    "aicc": "_criteria.by_size.AICc",
    "bic": "_criteria.by_size.BIC",
    "cp": "_criteria.by_size.Cp",
    "dic": "_criteria.by_size.DIC",
    "ebic": "_criteria.by_size.EBIC",
    "eic": "_criteria.eic.EIC",
    "fic": "_criteria.fic.FIC",
    "fpe": "_criteria.by_size.FPE",
    "gcv": "_criteria.by_size.GCV",
    "gprior": "_criteria.by_size.GPrior",
    "hqic": "_criteria.by_size.HQIC",
    "icomp": "_criteria.by_columns.ICOMP",
    "own criterion": "_criteria.own.Criterion",
    "penalty": "_criteria.by_size.Penalty",
    "press": "_criteria.tic_press.PRESS",
    "qaic": "_criteria.quasi.QAIC",
    "qaicc": "_criteria.quasi.QAICc",
    "ric": "_criteria.by_size.RIC",
    "tic": "_criteria.tic_press.TIC",
    "uniform prior": "_criteria.model_priors.UniformPrior",
    "binomial prior": "_criteria.model_priors.BinomialPrior",
    "beta-binomial prior": "_criteria.model_priors.BetaBinomialPrior",
    # Results and models
    "origin": "_results.record.origin.Origin",
    "rating": "_results.record.ratings.Rating",
    "choice": "_results.record.choice.Choice",
    "result": "_results.tables.result.Result",
    "steps": "_results.tables.result.Steps",
    "path": "_core.findings.Path",
    "comparison": "_results.tables.comparison.Comparison",
    "each": "_results.tables.each.Each",
    "settled": "_results.record.settled.Settled",
    "model": "_results.models.model.Model",
    "glm model": "_results.models.glm_model.GlmModel",
    "summary": "_results.models.summary.Summary",
    "page": "_results.show.display.Page",
    "diagnostics": "_results.models.diagnostics.Diagnostics",
    # Averages
    "average": "_results.averages.average.Average",
    "extent": "_results.averages.average.Extent",
    "mixture": "_results.averages.mixture.Mixture",
    "linear estimator": "_results.averages.linear.LinearEstimator",
    "glm estimator": "_results.averages.glm.GlmEstimator",
    "posterior": "_results.averages.posterior.Posterior",
    "pooled": "_core.findings.Pooled",
    "drawn": "_core.findings.Drawn",
    "shrinkage": "_core.findings.Shrinkage",
    "chains": "_core.findings.Chains",
    # Resampling
    "cross-validation": "_api.resampling.cross_validation.CrossValidation",
    "held out": "_api.resampling.held_out.HeldOut",
    "stability": "_api.resampling.stability.Stability",
    "simulation": "_api.resampling.simulation.Simulation",
    "resampling record": "_api.resampling.series.Record",
}

# A field is saved under its name in the code, less a leading underscore. After a rename, add {kind: {field: saved}}.
SAVED_AS: dict[str, dict[str, str]] = {}


@cache
def located(path: str) -> Any:
    """Paths are text, so that this layer can lie below the classes that it saves, and loads only those in a file."""
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"fastsubset.{module}"), name)


def is_ours(cls: type) -> bool:
    return cls.__module__.startswith("fastsubset.")


@cache
def kind_of(cls: type) -> str:
    path = f"{cls.__module__}.{cls.__qualname__}".removeprefix("fastsubset.")
    for kind, place in KINDS.items():
        if place == path:
            return kind
    raise TypeError(f"{path} has no stable name, so it cannot be saved. Add a line to fastsubset/_stored/kinds.py.")
