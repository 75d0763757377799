"""From what users pass as a family and a link to a family's value."""

from fastsubset._core.checks import choice
from fastsubset._core.errors import UsageError

from .base import Family
from .binomial import Binomial, QuasiBinomial
from .gamma import Gamma
from .gaussian import Gaussian
from .poisson import Poisson, QuasiPoisson

GAUSSIAN, BINOMIAL, POISSON = Gaussian(), Binomial(), Poisson()
BY_NAME: dict[str, Family] = {
    family.name: family for family in (GAUSSIAN, BINOMIAL, POISSON, Gamma(), QuasiBinomial(), QuasiPoisson())
}


def read_family(given: object, link: object = None) -> Family:
    if isinstance(given, type):
        raise UsageError(f"A family is a name or a value, not a class. Write {given.__name__}(...).")
    if given == "negative_binomial" or (isinstance(given, Family) and given.profiled):
        raise UsageError("The negative binomial needs its theta. Write family=NegativeBinomial(theta=...).")
    family = given if isinstance(given, Family) else BY_NAME[choice("family", given, BY_NAME)]
    return family if link is None else family.with_link(link)
