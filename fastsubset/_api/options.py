"""The keyword options that the public functions share, and their checks."""

import inspect
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property, partial, wraps
from numbers import Real
from operator import attrgetter, is_
from typing import Any, TypeVar, cast

from fastsubset._core.checks import choice, count, flag, number, unknown
from fastsubset._core.clock import OutOfTime, is_running, limit
from fastsubset._core.errors import UsageError
from fastsubset._family.base import Family
from fastsubset._family.families import implied_family, read_family
from fastsubset._input import Moments
from fastsubset._input.design.absorbed import with_factors
from fastsubset._search import Controls

MAX_TOP = 10_000
MAX_THREADS = 1024
METHODS = ("exhaustive", "forward", "backward", "stepwise")

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Options:
    """Keyword options:

    include, exclude    terms that every model holds, or that none does
    absorb              factors whose fixed effects every model holds, and no table lists: column labels, or values
    groups              name -> columns that enter and leave together
    exclusive           sets of terms; a model holds at most one of each set
    hierarchy           whether an interaction needs its margins
    requires            term -> the terms that a model must hold along with it
    signs               coefficient -> +1 or -1; a model counts only if its own fit agrees
    max_correlation     no model holds two numeric terms whose correlation is beyond this in size
    min_size, max_size  limits on a model's rank, without the intercept
    intercept           whether every model has one
    weights             each row's precision, or its binomial trials: an array, or a column label
    frequencies         how many times each row counts: an array, or a column label
    offset              a known part of the linear predictor: an array, or a column label
    family              "gaussian", "binomial", "poisson", "gamma", "quasibinomial", "quasipoisson", "cox", or a
                        NegativeBinomial
    link                for a binomial response, "logit", "probit" or "cloglog"
    method              "exhaustive", or the inexact "forward", "backward" and "stepwise"
    top                 how many models to keep for each criterion or size
    threads             how many to use; by default one for each core, within a container's quota
    time_limit          seconds after which the search returns its best so far
    progress            whether to show a bar; by default only on a terminal or in a notebook
    executor            a Dask client or a concurrent.futures executor to search on
    checkpoint          a file in which the search saves its state, and from which it resumes
    """

    include: Any = ()
    exclude: Any = ()
    absorb: Any = None
    groups: Mapping[Any, Any] | None = None
    exclusive: Any = ()
    hierarchy: bool = True
    requires: Mapping[Any, Any] | None = None
    signs: Mapping[Any, int] | None = None
    max_correlation: float | None = None
    min_size: int | None = None
    max_size: int | None = None
    intercept: bool = True
    weights: Any = None
    frequencies: Any = None
    offset: Any = None
    family: str | Family = "gaussian"
    link: str | None = None
    method: str = "exhaustive"
    top: int = 1
    threads: int | None = None
    time_limit: float | None = None
    progress: bool | None = None
    executor: Any = None
    checkpoint: str | os.PathLike[str] | None = None

    @property
    def absorbs(self) -> bool:
        return self.absorb is not None and not (isinstance(self.absorb, list | tuple) and not self.absorb)

    @cached_property
    def controls(self) -> Controls:
        """The options that say how the search runs."""
        return Controls(**{name: getattr(self, name) for name in _CONTROLS})

    @cached_property
    def distribution(self) -> Family:
        """The family with its link."""
        return read_family(self.family, self.link)

    @cached_property
    def design(self) -> Mapping[str, Any]:
        """The options that say how the data become a problem."""
        return {name: getattr(self, name) for name in _DESIGN} | {"family": self.distribution}

    @cached_property
    def is_bare(self) -> bool:
        """Whether those all have their defaults."""
        return all(map(is_, _design(self), _design(_DEFAULTS)))

    @property
    def per_row(self) -> dict[str, Any]:
        """Those of them that have a value for each row."""
        return {"weights": self.weights, "frequencies": self.frequencies, "offset": self.offset}


def _seconds(name: str, value: Any) -> float | None:
    return None if isinstance(value, float) and value == math.inf else number(name, value, zero=True)


def _correlation(name: str, value: Any) -> float:
    if isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= 1:
        return float(value)
    raise UsageError(f"{name} must be a number from 0 to 1, not {value!r}.")


def _executor(name: str, value: Any) -> Any:
    if not callable(getattr(value, "submit", None)):
        raise UsageError(f"{name} must be a Dask client or a concurrent.futures executor, not {value!r}.")
    return value


def _path(name: str, value: Any) -> Any:
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"{name} must be the path of a file, not {value!r}.")
    return value


# The options that name columns or rows are checked by the input layer, against the data.
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "hierarchy": flag,
    "max_correlation": _correlation,
    "min_size": partial(count, least=0),
    "max_size": partial(count, least=0),
    "intercept": flag,
    "method": partial(choice, known=METHODS),
    "top": partial(count, least=1, most=MAX_TOP),
    "threads": partial(count, least=1, most=MAX_THREADS),
    "time_limit": _seconds,
    "progress": flag,
    "executor": _executor,
    "checkpoint": _path,
}
_DEFAULTS = Options()
_NAMES = tuple(field.name for field in fields(Options))
# The keywords of some functions alone.
_OWN = ("criterion", "ridge", "within", "seed", "tolerance", "folds", "repeats", "resamples", "subsample", "replicates")
_CONTROLS = ("threads", "time_limit", "progress", "executor", "checkpoint")
_DESIGN = tuple(name for name in _NAMES if name not in {*_CONTROLS, "min_size", "max_size", "method", "top", "link"})
_design = attrgetter(*_DESIGN, "link")
_MISPLACED = {
    "criterion": "subsets takes no criterion. Call best(criterion) on its result, or use select.",
    "ridge": "Only subsets takes ridge, because ridge models have no criteria.",
    **{name: f"Only average takes {name}. Leave it out." for name in ("within", "tolerance")},
    **{name: f"Only cross_validate takes {name}. Leave it out." for name in ("folds", "repeats")},
    "resamples": "Only stability takes resamples. For EIC, write criterion=EIC(resamples=...).",
    "subsample": "Only stability takes subsample. Leave it out.",
    "replicates": "Only simulate takes replicates. Leave it out.",
    "seed": "This search is not random, so it takes no seed. Leave it out.",
    "data": "There is no option 'data'. Pass the frame as the second argument, after the formula.",
}


def read_options(given: Mapping[str, Any]) -> Options:
    """Check the caller's keywords. None stands for the default."""
    if not given:
        return _DEFAULTS
    checked = {}
    for name, value in given.items():
        if name not in _NAMES:
            raise UsageError(_MISPLACED[name]) if name in _MISPLACED else unknown("option", name, _NAMES + _OWN)
        if value is not None:
            checked[name] = _CHECKS[name](name, value) if name in _CHECKS else value
    options = Options(**checked)
    options.distribution  # noqa: B018  # it refuses a bad family
    if options.max_size is not None and (options.min_size or 0) > options.max_size:
        raise UsageError(f"min_size={options.min_size} is above max_size={options.max_size}. Change one of them.")
    if options.method != "exhaustive":
        for name in ("executor", "checkpoint"):
            if name in checked:
                raise UsageError(f"{name} has no use with method={options.method!r}. Leave one of them out.")
    return options


def _naming_absorbed(call: inspect.BoundArguments) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The call with any values in `absorb` moved into its data, so that every later step knows them as columns."""
    given, (first, second, *_) = call.arguments, call.signature.parameters
    place = second if isinstance(given[first], str) else first
    if not (given.get(place) is None or isinstance(given[place], Moments) or callable(given[place])):
        given[place], given["options"]["absorb"] = with_factors(given[place], given["options"]["absorb"])
    return call.args, call.kwargs


def takes_options(function: Function) -> Function:
    """Run the function on the clock, and spell out its `**options` for help() and for completion."""

    @wraps(function)
    def timed(*arguments: Any, **options: Any) -> Any:
        seconds = options.get("time_limit")
        if options.get("family") is None and (
            implied := implied_family(arguments[0] if arguments else options.get("X"))
        ):
            options["family"] = implied
        if options.get("absorb") is not None:
            arguments, options = _naming_absorbed(signature.bind(*arguments, **options))
        try:
            with limit(None if seconds is None else _seconds("time_limit", seconds)):
                return function(*arguments, **options)
        except OutOfTime:
            if is_running():
                raise
            if seconds is None:  # so Ctrl-C set the deadline
                raise KeyboardInterrupt from None
            raise UsageError(f"time_limit={seconds:g} ran out before any model was fitted. Allow longer.") from None

    signature = inspect.signature(function)
    own = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
    shared = [option.replace(kind=option.KEYWORD_ONLY) for option in inspect.signature(Options).parameters.values()]
    shared = [option for option in shared if option.name not in signature.parameters]
    timed.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
    timed.__doc__ = "\n\n".join(inspect.cleandoc(doc or "") for doc in (function.__doc__, Options.__doc__))
    return cast(Function, timed)
