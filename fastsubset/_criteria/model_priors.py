"""Prior probabilities of models, as functions of how many of the free terms they hold."""

from dataclasses import dataclass

import numpy as np

from fastsubset._core.checks import choice, number
from fastsubset._core.problem import Floats
from fastsubset._stored import Storable


@dataclass(frozen=True)
class UniformPrior(Storable):
    """Every model is as likely as any other."""

    def penalty(self, held: Floats, free: int) -> Floats:
        """-2 log prior. This one leaves out its constant, so that BIC keeps its usual value."""
        return np.zeros_like(held)


@dataclass(frozen=True)
class BinomialPrior(Storable):
    """Each term is in the model with the same probability, independently of the others."""

    probability: float = 0.5

    def __post_init__(self) -> None:
        number("probability", self.probability, below=1)

    def penalty(self, held: Floats, free: int) -> Floats:
        return -2 * (held * np.log(self.probability) + (free - held) * np.log1p(-self.probability))


@dataclass(frozen=True)
class BetaBinomialPrior(Storable):
    """A binomial prior whose probability is itself Beta(a, b). With the defaults, all counts are equally likely."""

    a: float = 1.0
    b: float = 1.0

    def __post_init__(self) -> None:
        number("a", self.a)
        number("b", self.b)

    def penalty(self, held: Floats, free: int) -> Floats:
        from scipy.special import betaln

        return -2 * (betaln(self.a + held, self.b + free - held) - betaln(self.a, self.b))


Prior = UniformPrior | BinomialPrior | BetaBinomialPrior
_NAMED: dict[str, Prior] = {
    "uniform": UniformPrior(),
    "binomial": BinomialPrior(),
    "beta-binomial": BetaBinomialPrior(),
}


def as_prior(prior: Prior | str) -> Prior:
    return prior if isinstance(prior, Prior) else _NAMED[choice("model prior", prior, _NAMED)]
