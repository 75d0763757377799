"""A problem and a criterion that depends on the columns, as the arrays and numbers of their kernels."""

import numpy as np
from scipy.linalg import cho_solve

from fastsubset._core.clock import check, stripes
from fastsubset._core.problem import EXACT_FIT, Ints, Problem
from fastsubset._criteria import ColumnRule
from fastsubset._criteria.by_columns import Complexity, log_ones
from fastsubset._criteria.fic import Risk
from fastsubset._criteria.tic_press import ByRows, LeaveOneOut, Sandwich
from fastsubset._fitting.packing import gram_of
from fastsubset._input.reduce.blocked import cholesky, inverse_diagonal, thin_qr
from fastsubset._kernels.columnwise import layout
from fastsubset._kernels.columnwise.layout import ANCHOR, OTHERS, Root, RowVectors, Scoring
from fastsubset._kernels.columnwise.rows import BLOCK
from fastsubset._kernels.runtime.memory import aligned, round_up

_RIDGE = 0.1  # shares the importance of dependent columns among them


def recipe_of(problem: Problem, rule: ColumnRule) -> Scoring:
    recipe = Scoring(layout.RISK, float(problem.n), problem.total, 0.0, 1.0 + problem.intercept, 0.0, 0.0)
    if isinstance(rule, Risk):
        recipe = recipe._replace(reorders=rule.least > 0)  # otherwise the RSS says little about FIC
        recipe = recipe._replace(variance=float(rule.variance), narrow=rule.narrow, wide=rule.wide, least=rule.least)
        return recipe._replace(
            wide_rss=float(rule.setting.largest.deviance[0] / problem.total), truncated=rule.truncated
        )
    if isinstance(rule, Complexity):
        spread = float(problem.intercept / problem.weight_sum)
        return recipe._replace(
            kind=layout.COMPLEXITY, offset=float(rule.offset), spread=spread, volume=log_ones(problem)
        )
    assert isinstance(rule, ByRows)
    kind = layout.SANDWICH if isinstance(rule, Sandwich) else layout.LEAVE_ONE_OUT
    return recipe._replace(kind=kind, offset=float(rule.offset), exact=EXACT_FIT, rounding=_rounding(rule))


def sample_of(rule: ColumnRule) -> RowVectors:
    if not isinstance(rule, ByRows):
        return RowVectors(0, 0, np.zeros((0, 0)), np.zeros(0), np.zeros(0), np.zeros(0))
    rows, vectors = rule.basis.vectors.shape
    length = round_up(rows, BLOCK)
    values = aligned((vectors + 2) * length).reshape(-1, length)
    values[-2, :rows], values[-1, :rows] = rule.basis.share, rule.basis.leverage
    explained = np.empty(rows)
    for part in stripes(rows, vectors):
        values[:-2, part] = rule.basis.vectors[part].T
        own = values[:-2][: rule.setting.problem.columns, part]
        explained[part] = np.einsum("ij,ij->j", own, own)
    whole = np.full(length, 1 - _rounding(rule))
    if isinstance(rule, LeaveOneOut):
        whole[:rows][rule.deletions.far_rows(rule.basis.leverage + rule.basis.share * explained)] = np.inf
    return RowVectors(length, vectors, values[:-2], values[-2], values[-1], whole)


def _rounding(rule: ByRows) -> float:
    """Of a leverage, which is a sum of squares over these vectors."""
    return 4 * float(np.finfo(float).eps) * (rule.basis.vectors.shape[1] + 4)


def _column_order(problem: Problem, rule: ColumnRule) -> Ints:
    """Forced terms first, then those that it is dearest to drop, since their branches without them end soonest."""
    X, y = problem.factor[:, :-1], problem.factor[:, -1]
    if 0 < problem.columns < len(X):
        gram = gram_of(X)
        gram[np.diag_indices_from(gram)] += _RIDGE
        root = cholesky(gram)
        assert root is not None  # the ridge sees to that
        importance = cho_solve((root, False), y @ X, check_finite=False) ** 2 / inverse_diagonal(root)
    else:
        importance = (y @ X) ** 2
    if isinstance(rule, Risk) and not rule.least:
        # A column matters to the foci by the bias without it and the variance with it.
        importance = (rule.foci**2).sum(axis=0) * (importance + 2 * rule.variance / problem.total)
    term = np.repeat(np.arange(problem.terms), np.diff(problem.starts))
    by_term = np.where(problem.forced, np.inf, np.bincount(term, importance, problem.terms))
    return np.argsort(-by_term[term], kind="stable")


def first_node(problem: Problem, rule: ColumnRule) -> Root:
    order = _column_order(problem, rule)
    p, factor = problem.columns, rule.basis.factor if isinstance(rule, ByRows) else problem.factor
    foci, vectors = np.zeros((0, p + 1)), len(factor) if isinstance(rule, ByRows) else 0
    if isinstance(rule, Risk):
        foci = np.column_stack([rule.foci[:, order], rule.target])
    elif isinstance(rule, Complexity):  # the trace of the inverse of X'X is the spread of all the coefficients
        foci = np.zeros((p + 1, p + 1))
        foci[order, np.arange(p)] = 1 / problem.scales[order]
        foci[p, :p] = problem.means[order] / problem.scales[order]

    check()
    Q, R = thin_qr(factor[:, np.append(order, p)])
    height, basis = min(len(R), p), round_up(p + 1 + (ANCHOR if vectors else 0))
    stride = basis + round_up(vectors)
    matrix = aligned((height + OTHERS + len(foci)) * stride).reshape(-1, stride)
    for part in stripes(height, stride):
        matrix[part, : p + 1], matrix[part, basis : basis + vectors] = R[part], Q.T[part, :vectors]
    matrix[height, basis : basis + vectors] = Q[:vectors, height:] @ R[height:, p]
    matrix[height + 1, : p + 1] = np.append(problem.noise[order], np.finfo(float).eps)
    matrix[height + 3, :p] = np.arange(p)
    for part in stripes(len(foci), stride):
        matrix[height + OTHERS :][part, : p + 1] = foci[part]
    term = np.repeat(np.arange(problem.terms), np.diff(problem.starts))[order]
    lost = float(np.sum(R[height:, p] ** 2))
    return Root(p, height, len(foci), basis, stride, lost, matrix, term, 2 * np.log(problem.scales[order]))
