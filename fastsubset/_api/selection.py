"""select, compare and subsets."""

from collections.abc import Sequence
from typing import Any

from fastsubset._core.checks import number
from fastsubset._core.errors import UsageError
from fastsubset._core.findings import Found, Path
from fastsubset._criteria import BaseCriterion, ColumnCriterion, CriterionLike, SelectOnly, Setting, name_criteria
from fastsubset._input import Moments
from fastsubset._results import Comparison, Result, Steps
from fastsubset._search import Interrupted, best_by_size, size_range
from fastsubset._search.heuristics.stepwise import WalkInterrupted, walk_by_size

from .options import Options, read_options, takes_options
from .steps import (
    check_result,
    design_of,
    interrupt_with,
    origin_of,
    prepare_search,
    refuse_saturation,
    select_by,
    warn_of_redundancy,
)

_COMPARED = ("aic", "aicc", "bic", "hqic", "cp", "adjr2", "tic", "icomp", "press")
_QUASI = ("qaic", "qaicc")


@takes_options
def select(
    X: Any, y: Any = None, criterion: CriterionLike | Sequence[CriterionLike] | None = None, **options: Any
) -> Result:
    """Find the best model by a criterion, or by each of several in one search.

    Pass the predictors and the response, or a formula and a frame. The criterion is a name such as "aic", a value
    such as EBIC(gamma=0.5), or a list of them. The default is "bic", or "qaic" for a quasi family.
    """
    request = read_options(options)
    criteria = name_criteria(request.distribution.criterion if criterion is None else criterion)
    design, setting = prepare_search(X, y, request, criteria, dummies=False)
    if criterion is None and request.max_size is None:
        refuse_saturation(setting)
    return select_by(design, setting, request, criteria)


@takes_options
def compare(
    X: Any, y: Any = None, criterion: CriterionLike | Sequence[CriterionLike] | None = None, **options: Any
) -> Comparison:
    """Find each criterion's winner, and rate every winner by every criterion.

    The arguments are those of select(). By default the criteria are aic, aicc, bic, hqic, cp, adjr2, tic, icomp and
    press, less those that the data, the family or the method rule out. A quasi family has qaic and qaicc.
    """
    request = read_options(options)
    if request.top != 1:
        raise UsageError("A comparison has one winner for each criterion, so leave out top=. select() keeps more.")
    criteria = name_criteria((_QUASI if request.distribution.quasi else _COMPARED) if criterion is None else criterion)
    if criterion is None:
        criteria = {name: value for name, value in criteria.items() if not _is_ruled_out(value, X, request)}
    design, setting = prepare_search(X, y, request, criteria, dummies=False)
    if criterion is None:
        if request.max_size is None:
            refuse_saturation(setting)
        criteria = {name: value for name, value in criteria.items() if _is_defined(value, setting)}
    return select_by(design, setting, request, criteria, Comparison.of)


@takes_options
def subsets(X: Any, y: Any = None, *, ridge: float | None = None, **options: Any) -> Result:
    """Find the models of least RSS, or deviance, at every size.

    Pass the predictors and the response, or a formula and a frame. With `ridge`, minimise RSS + ridge * |beta|^2
    instead, on centred columns of unit length.
    """
    request = read_options(options)
    penalty = 0.0 if ridge is None else number("ridge", ridge, zero=True)
    if penalty and request.method != "exhaustive":
        raise UsageError(f"ridge does not work with method={request.method!r}. Leave one of them out.")
    if penalty and request.distribution.needs_rows:
        raise UsageError(
            f"ridge is for least squares, so it does not work with family={request.distribution.name!r}. Leave it out."
        )
    if penalty and request.absorbs:
        raise UsageError("ridge would shrink the effects in `absorb` too. Put those factors in `include` instead.")
    design = design_of(X, y, request, dummies=bool(penalty))
    problem = design.problem
    sizes = size_range(problem, request.min_size, request.max_size)
    if not penalty:
        warn_of_redundancy(design)

    def wrap(found: Found, path: Path | None = None) -> Result:
        steps = None if path is None else Steps(path, None)
        return Result(origin_of(design, request, found, sizes, penalty), found.models, None, steps)

    if request.method == "exhaustive":
        controls = request.controls
        if controls.checkpoint is not None:
            controls = controls.about(problem, family=request.distribution.label, ridge=penalty or None)
        try:
            result = wrap(best_by_size(problem, sizes, request.top, controls, penalty))
        except Interrupted as stopped:
            raise interrupt_with(wrap(stopped.found)) from None
    else:
        try:
            result = wrap(*walk_by_size(problem, sizes, request.top, request.method, request.time_limit))
        except WalkInterrupted as stopped:
            raise interrupt_with(wrap(stopped.found, stopped.path)) from None
    check_result(result, "meets the constraints and the limits on size")
    return result


def _is_ruled_out(criterion: BaseCriterion, X: Any, request: Options) -> bool:
    if criterion.ground not in request.distribution.grounds or (criterion.needs_rows and isinstance(X, Moments)):
        return True
    return isinstance(criterion, SelectOnly) and (request.method != "exhaustive" or request.absorbs)


def _is_defined(criterion: BaseCriterion, setting: Setting) -> bool:
    try:
        if not criterion.needs_rows:
            criterion.bind_columns(setting) if isinstance(criterion, ColumnCriterion) else criterion.bind(setting)
    except UsageError:
        return False
    return True
