"""The built-in criteria that depend on a model's RSS and size alone."""

import math
from dataclasses import dataclass

import numpy as np

from fastsubset._core.checks import number
from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Floats
from fastsubset._family.base import Ground

from .base import BaseCriterion, Rule, Setting, explained
from .counting import with_term_penalty
from .model_priors import Prior, as_prior
from .rules import Linear, Logarithmic, penalised, positive


@dataclass(frozen=True)
class Penalty(BaseCriterion):
    """-2 log L + c K, where K counts the coefficients and any variance. Penalty(2) is AIC."""

    c: float
    name = "penalty"
    ground = Ground.LIKELIHOOD

    def __post_init__(self) -> None:
        number("c", self.c, zero=True)

    def bind(self, setting: Setting) -> Rule:
        return penalised(setting, self.c * setting.parameters)


@dataclass(frozen=True)
class AIC(BaseCriterion):
    name = "aic"
    ground = Ground.LIKELIHOOD

    def bind(self, setting: Setting) -> Rule:
        return penalised(setting, 2 * setting.parameters)


@dataclass(frozen=True)
class AICc(BaseCriterion):
    name = "aicc"
    ground = Ground.LIKELIHOOD

    def bind(self, setting: Setting) -> Rule:
        K = setting.parameters
        spare, barred = positive(setting.n - K - 1)
        return penalised(setting, 2 * K + 2 * K * (K + 1) / spare + barred)


@dataclass(frozen=True)
class BIC(BaseCriterion):
    """-2 log L + K log n - 2 log prior. The prior is "uniform", "binomial", "beta-binomial" or a prior value."""

    prior: Prior | str = "uniform"
    name = "bic"
    ground = Ground.LIKELIHOOD

    def __post_init__(self) -> None:
        as_prior(self.prior)

    def bind(self, setting: Setting) -> Rule:
        rule = penalised(setting, math.log(setting.n) * setting.parameters)
        return rule if self.prior == "uniform" else with_term_penalty(setting, rule, as_prior(self.prior).penalty)


@dataclass(frozen=True)
class HQIC(BaseCriterion):
    name = "hqic"
    ground = Ground.LIKELIHOOD

    def bind(self, setting: Setting) -> Rule:
        if setting.n <= 1:
            raise UsageError("hqic needs more than one row. Add rows, or use another criterion.")
        return penalised(setting, 2 * math.log(math.log(setting.n)) * setting.parameters)


@dataclass(frozen=True)
class EBIC(BaseCriterion):
    """The extended BIC of Chen and Chen, for many candidates: BIC + 2 gamma log C(free terms, those held)."""

    gamma: float = 1.0
    name = "ebic"
    ground = Ground.LIKELIHOOD

    def __post_init__(self) -> None:
        number("gamma", self.gamma, zero=True)

    def bind(self, setting: Setting) -> Rule:
        from scipy.special import gammaln

        def choices(held: Floats, free: int) -> Floats:
            return 2 * self.gamma * (gammaln(free + 1) - gammaln(held + 1) - gammaln(free - held + 1))

        return with_term_penalty(setting, penalised(setting, math.log(setting.n) * setting.parameters), choices)


@dataclass(frozen=True)
class RIC(BaseCriterion):
    name = "ric"
    ground = Ground.LIKELIHOOD

    def bind(self, setting: Setting) -> Rule:
        columns = np.diff(setting.problem.starts)[setting.problem.free].sum()
        return penalised(setting, 2 * math.log(max(columns, 1)) * setting.parameters)


@dataclass(frozen=True)
class DIC(BaseCriterion):
    """Twice the posterior mean deviance, less the deviance at the posterior mean, under the prior 1 / variance."""

    name = "dic"

    def bind(self, setting: Setting) -> Rule:
        from scipy.special import digamma

        n = setting.n
        spare, barred = positive(n - setting.k - 2)
        # Each deviance is -2 log L plus a function of the size.
        mean = n * (math.log(n / 2) - digamma(spare / 2 + 1))
        at_mean = n * np.log(n / spare) + spare - n
        return penalised(setting, 2 * mean - at_mean + barred)


@dataclass(frozen=True)
class GPrior(BaseCriterion):
    """-2 log marginal likelihood under Zellner's g prior, - 2 log model prior. By default g is the number of rows."""

    g: float | None = None
    prior: Prior | str = "uniform"
    name = "gprior"

    def __post_init__(self) -> None:
        if self.g is not None:
            number("g", self.g)
        as_prior(self.prior)

    def bind(self, setting: Setting) -> Rule:
        problem = setting.problem
        g = setting.n if self.g is None else self.g
        rows, shrunk = setting.n - problem.centred, setting.k - problem.centred
        rule = Logarithmic(rows, shrunk * math.log1p(g) - rows * math.log1p(1 / g), problem.null_total / g)
        return with_term_penalty(setting, rule, as_prior(self.prior).penalty)


@dataclass(frozen=True)
class Cp(BaseCriterion):
    """Mallows' Cp: RSS / sigma2 + 2k - n. By default sigma2 is estimated from the model of all the terms."""

    sigma2: float | None = None
    name = "cp"
    deviance_scale = False

    def __post_init__(self) -> None:
        if self.sigma2 is not None:
            number("sigma2", self.sigma2)

    def bind(self, setting: Setting) -> Rule:
        k = setting.k
        return Linear(np.full_like(k, 1 / (self.sigma2 or error_variance(setting))), 2 * k - setting.n)


def error_variance(setting: Setting, asker: str = "Cp") -> float:
    """The unbiased estimate from the model of all the terms."""
    spare = setting.n - setting.k[setting.largest.size[0]]
    if spare <= 0:
        raise UsageError(
            f"{asker} needs the error variance, and the model of all the terms leaves no rows to estimate it from. "
            f"Supply it with {asker}(sigma2=...), or use another criterion, such as 'aicc'."
        )
    return float(setting.largest.deviance[0] / spare)


@dataclass(frozen=True)
class FPE(BaseCriterion):
    name = "fpe"
    deviance_scale = False

    def bind(self, setting: Setting) -> Rule:
        spare, barred = positive(setting.n - setting.k)
        return Linear((setting.n + setting.k) / (setting.n * spare), barred)


@dataclass(frozen=True)
class GCV(BaseCriterion):
    name = "gcv"
    deviance_scale = False

    def bind(self, setting: Setting) -> Rule:
        spare, barred = positive(setting.n - setting.k)
        return Linear(setting.n / spare**2, barred)


@dataclass(frozen=True)
class AdjustedR2(BaseCriterion):
    """Its rule scores 1 - adjusted R², which keeps its digits when the fit is close."""

    name = "adjr2"
    deviance_scale = False

    def bind(self, setting: Setting) -> Rule:
        spare, barred = positive(setting.n - setting.k)
        return Linear((setting.n - setting.problem.centred) / spare / setting.problem.null_total, barred)

    def report(self, scores: Floats) -> Floats:
        return explained(scores)
