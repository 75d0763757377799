"""The refusals and warnings that come before and after a search."""

from fastsubset._core.clock import OutOfTime, limit, time_left
from fastsubset._core.errors import UsageError, warn
from fastsubset._core.problem import EXACT_FIT
from fastsubset._family.problem import separates
from fastsubset._fitting.rank import clearly_independent, redundant_terms
from fastsubset._input import Design
from fastsubset._results import Origin, Result

_NAMED_IN_WARNING = 20


def warn_of_redundancy(design: Design) -> None:
    """The search does not depend on this, so it is given up if it would take much of the time."""
    if clearly_independent(design.problem, design.problem.columns):
        return
    try:
        with limit(time_left() / 4):
            redundant = redundant_terms(design.problem)
    except OutOfTime:
        return
    if len(redundant):
        names = ", ".join(repr(design.encoder.terms[term]) for term in redundant[:_NAMED_IN_WARNING])
        more = f" and {len(redundant) - _NAMED_IN_WARNING} more" if len(redundant) > _NAMED_IN_WARNING else ""
        message = (
            f"Redundant terms, each constant or a combination of earlier ones: {names}{more}. "
            "They stay candidates, but no model holds one that adds nothing, unless as a margin."
        )
        warn(message)


def warn_of_separation(origin: Origin) -> None:
    """Once the models have their fits."""
    if not origin.fits:
        return
    if count := sum(fit.separated for fit in origin.fits.values()):
        where = f"{count} of the models found"
        effect = "They are ranked by their limiting deviance and flagged as `separated`; do not interpret those "
        effect += "coefficients"
    elif separates(origin.problem):
        where, effect = "the model of all the terms", "None of the models found is affected"
    else:
        return
    message = (
        f"There is separation in {where}: some rows are predicted perfectly as coefficients grow without bound. "
        f"{effect}. Merging rare levels, or excluding the terms that separate, avoids it."
    )
    warn(message)


def check_result(result: Result, wanted: str) -> None:
    """Refuse a result without models, and warn of one with an exact fit or separation."""
    if not len(result):
        if result.proven:
            raise UsageError(f"No model {wanted}. Relax them, or add rows.")
        raise UsageError(f"The search ended before it met a model that {wanted}. Relax them, or search for longer.")
    warn_of_separation(result._origin)
    if (
        result._origin.family.extra_parameters
        and min(result._models.deviance.tolist()) <= EXACT_FIT * result._origin.problem.total
    ):
        message = (
            "A model fits the response exactly, so its criteria and standard errors only reflect rounding. "
            "Check whether a predictor was computed from the response."
        )
        warn(message)
