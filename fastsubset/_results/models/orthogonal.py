"""A statsmodels fit whose values do not depend on the units of its columns.

statsmodels takes ranks and pseudoinverses of the columns as they are, and so loses one that is far smaller than
another. Here it fits orthonormal columns of the same span, and its result is turned back to the caller's columns.
"""

import copy
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular
from statsmodels.genmod.generalized_linear_model import GLM

from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Floats

POWERS = {"hc0": 0, "hc1": 0, "hc2": 1, "hc3": 2}  # of 1 - leverage, which divides a row's squared score
_SAME_IN_ANY_BASIS = ("df_model", "df_resid", "rank", "mu", "weights", "scale", "scaletype")  # what a fit leaves


def fit_orthogonally(build: Callable[..., Any], X: pd.DataFrame, weights: Floats, options: dict[str, Any]) -> Any:
    """`build(X).fit(**options)`, for columns of full rank."""
    R = np.linalg.qr(np.sqrt(weights)[:, None] * X.to_numpy(), mode="r")
    back = solve_triangular(R, np.eye(len(R)))
    if options.get("start_params") is not None:
        options = options | {"start_params": R @ np.asarray(options["start_params"], float)}
    basis = build(pd.DataFrame(X.to_numpy() @ back, index=X.index))
    wrapped = _fit(basis, options)
    fitted, model = wrapped._results, build(X, hasconst=bool(basis.k_constant))

    results = copy.copy(fitted)
    results.model, results.params, results._cache = model, back @ fitted.params, {}
    for name in _SAME_IN_ANY_BASIS:
        if hasattr(basis, name):
            setattr(model, name, getattr(basis, name))
    for name in ("normalized_cov_params", "cov_params_default"):
        if getattr(fitted, name, None) is not None:
            setattr(results, name, back @ getattr(fitted, name) @ back.T)
    if isinstance(model, GLM):
        results.get_hat_matrix_diag = fitted.get_hat_matrix_diag
        if steps := getattr(fitted, "fit_history", {}).get("params"):
            results.fit_history = fitted.fit_history | {"params": [back @ b if np.ndim(b) else b for b in steps]}
    else:
        model.pinv_wexog, model.normalized_cov_params = back @ basis.wexog.T, results.normalized_cov_params
        model.wexog_singular_values = results._wexog_singular_values = np.linalg.svd(R, compute_uv=False)
        model.effects = fitted.params
        with warnings.catch_warnings(record=True) as complaints:
            warnings.simplefilter("always")
            test = {"fvalue": fitted.fvalue, "f_pvalue": fitted.f_pvalue}
        if not complaints:  # such as too few clusters, which the caller hears of on asking for the test
            results._cache.update(test)
    return type(wrapped)(results)


def _fit(model: Any, options: dict[str, Any]) -> Any:
    kind = str(options.get("cov_type")).lower()
    if kind not in POWERS:
        return model.fit(**options)
    if not isinstance(model, GLM):
        _complements(model.wexog, np.ones(len(model.wexog)), kind)
        return model.fit(**options)
    # statsmodels gives HC0 for all four, and warns of weights.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "cov_type not fully supported")
        wrapped = model.fit(**options)
    results, frequencies = wrapped._results, model.freq_weights
    weighted = np.sqrt(model.var_weights * model.family.weights(results.mu))[:, None] * model.exog
    squares = frequencies * results.resid_pearson**2 / _complements(weighted, frequencies, kind)
    bread = np.linalg.inv(weighted.T * frequencies @ weighted)
    factor = (results.cov_kwds.get("scaling_factor") or 1) * (model.wnobs / model.df_resid if kind == "hc1" else 1)
    results.cov_params_default = factor * bread @ (weighted.T * squares @ weighted) @ bread
    return wrapped


def _complements(weighted: Floats, frequencies: Floats, kind: str) -> Floats:
    """1 - leverage, to the power that this kind of covariance has."""
    Q = np.linalg.qr(np.sqrt(frequencies)[:, None] * weighted)[0]
    rest = 1 - (Q**2).sum(axis=1) / frequencies
    if POWERS[kind] and rest.min() <= Q.size * np.finfo(float).eps:
        raise UsageError(
            f"{kind.upper()} is not defined here, since a row has leverage 1, as the only row of a level does. "
            'Use cov_type="HC1".'
        )
    return rest ** POWERS[kind]
