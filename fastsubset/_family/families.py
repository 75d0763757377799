"""From what users pass as a family and a link to a family's value."""

import re

from fastsubset._core.checks import choice
from fastsubset._core.errors import UsageError

from .base import Family
from .binomial import Binomial, QuasiBinomial
from .cox import Cox
from .gamma import Gamma
from .gaussian import Gaussian
from .negative_binomial import NegativeBinomial
from .poisson import Poisson, QuasiPoisson

GAUSSIAN, BINOMIAL, POISSON = Gaussian(), Binomial(), Poisson()
BY_NAME: dict[str, Family] = {
    family.name: family
    for family in (GAUSSIAN, BINOMIAL, POISSON, NegativeBinomial(), Gamma(), QuasiBinomial(), QuasiPoisson(), Cox())
}


def implied_family(formula: object) -> Family | None:
    """The family whose `wrapper` holds the response, if this is a formula that has one."""
    call = re.match(r"\s*(\w+)\s*\(", formula) if isinstance(formula, str) else None
    return next((family for family in BY_NAME.values() if call and family.wrapper == call[1]), None)


def read_family(given: object, link: object = None) -> Family:
    if given is GAUSSIAN and link is None:
        return GAUSSIAN
    if isinstance(given, type):
        raise UsageError(f"A family is a name or a value, not a class. Write {given.__name__}(...).")
    family = given if isinstance(given, Family) else BY_NAME[choice("family", given, BY_NAME)]
    return family if link is None else family.with_link(link)
