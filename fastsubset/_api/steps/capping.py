"""The sizes that a search by criteria covers. Where the columns can fit the rows exactly, it stays far from that."""

import math
from dataclasses import replace

import numpy as np

from fastsubset._api.options import Options
from fastsubset._core.errors import UsageError
from fastsubset._core.problem import EXACT_FIT, Problem
from fastsubset._criteria import Setting
from fastsubset._family.problem import family_of, sample_size
from fastsubset._fitting.rank import fit_largest, full_rank, independent_columns, least_rss
from fastsubset._input import Encoder
from fastsubset._search import size_range


def setting_for(problem: Problem, encoder: Encoder, request: Options, capped: bool = True) -> Setting:
    sizes = size_range(problem, request.min_size, request.max_size)
    setting = Setting(problem, sizes, encoder)
    if not capped or request.max_size is not None or not _can_interpolate(problem, encoder):
        return setting
    fixed, free = len(independent_columns(problem, problem.forced)), int(np.diff(problem.starts)[problem.free].sum())
    n = sample_size(problem)
    added = min(np.floor(_sparsity(n, free)), np.ceil(_sparsity(n - fixed - problem.base + problem.centred, free)))
    cap = max(fixed + max(added, 1), sizes[0])
    return setting if cap >= sizes[-1] else replace(setting, sizes=range(sizes[0], int(cap) + 1), cap=int(cap))


def refuse_saturation(setting: Setting) -> None:
    problem, counted = setting.problem, f"{setting.n:g} {family_of(setting.problem).counted}"
    if _spans(problem, setting.n) and not _is_table(problem, setting.encoder):
        raise UsageError(
            f"The {problem.columns} columns can fit the {counted} exactly, so BIC would favour a model that "
            "nearly does. Set max_size, or name a criterion, such as 'aicc' or 'ebic'."
        )


def _sparsity(n: float, columns: int) -> float:
    return n / (math.log(columns) * math.log(math.log(n))) if n > math.e and columns > 1 else math.inf


def _spans(problem: Problem, rows: float) -> bool:
    level = problem.base or family_of(problem).has_times
    return problem.columns + level >= rows and full_rank(problem) + level >= rows


def _can_interpolate(problem: Problem, encoder: Encoder) -> bool:
    """Repeated rows count once. They show as an exact fit by columns that lack rank."""
    distinct = len(problem.factor) if len(problem.factor) <= problem.columns else problem.n
    if _spans(problem, min(distinct, sample_size(problem))):
        return not _is_table(problem, encoder)
    if family_of(problem).needs_rows or least_rss(problem) > EXACT_FIT * problem.total:
        return False
    largest = fit_largest(problem)
    return bool(largest.size[0] < problem.columns and largest.deviance[0] <= EXACT_FIT * problem.total)


def _is_table(problem: Problem, encoder: Encoder | None) -> bool:
    """Whether the rows are counts whose full model is at most saturated. Up to half of the cells may be empty."""
    rows, family = problem.rows, family_of(problem)
    if not family.has_counts or rows is None or encoder is None:
        return False
    if family.has_trials and rows.weights.max() <= 1:
        return False
    layout = encoder.layout
    variables = {variable for effect in layout.effects.values() for variable in effect}
    cells = math.prod(map(layout.width, variables)) if variables <= layout.factors.keys() else 0
    return problem.columns + problem.intercept <= len(rows.y) or 0 < cells <= 2 * len(rows.y)
