"""Best-subset selection as scikit-learn estimators."""

import os
import threading
import warnings
from collections.abc import Hashable, Mapping
from itertools import compress
from typing import Any, Self

import numpy as np

try:
    from joblib.parallel import get_active_backend
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils import check_array, check_consistent_length
    from sklearn.utils.multiclass import check_classification_targets, type_of_target
    from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError('fastsubset.sklearn needs scikit-learn 1.6 or later. Install "fastsubset[sklearn]".') from error
from scipy.sparse import issparse

from fastsubset._api.selection import select
from fastsubset._core.checks import choice
from fastsubset._core.errors import DataError
from fastsubset._core.problem import Bools, Floats
from fastsubset._criteria import name_criteria
from fastsubset._family.base import Family
from fastsubset._family.families import BINOMIAL, read_family
from fastsubset._input.data.limits import check_columns
from fastsubset._input.data.matrix import Matrix
from fastsubset._input.data.table import read_table
from fastsubset._input.design.recipe import column_recipe
from fastsubset._input.design.sample import RowOptions, read_sample
from fastsubset._input.features import complete_columns, has_labels, sparse_moments
from fastsubset._stored import estimator_state, restored_estimator_state

__all__ = ["BestSubsetClassifier", "BestSubsetRegressor", "BestSubsetSelector"]

_FLOATS: dict[str, Any] = {"dtype": np.float64, "accept_sparse": "csr"}
_CONSTRAINTS = ("include", "exclude", "groups", "exclusive", "requires", "signs", "max_correlation")
_PASSED_ON = ("min_size", "max_size", *_CONSTRAINTS, "method", "time_limit")


class _BestSubset(BaseEstimator):
    """The parameters and the search that the estimators share."""

    def __init__(
        self,
        criterion: Any = None,
        *,
        link: str | None = None,
        min_size: int | None = None,
        max_size: int | None = None,
        include: Any = None,
        exclude: Any = None,
        groups: Mapping[Any, Any] | None = None,
        exclusive: Any = None,
        requires: Mapping[Any, Any] | None = None,
        signs: Mapping[Any, int] | None = None,
        max_correlation: float | None = None,
        fit_intercept: bool = True,
        weighting: str = "frequencies",
        method: str = "exhaustive",
        threads: int | None = None,
        time_limit: float | None = None,
    ) -> None:
        self.criterion = criterion
        self.link = link
        self.min_size = min_size
        self.max_size = max_size
        self.include = include
        self.exclude = exclude
        self.groups = groups
        self.exclusive = exclusive
        self.requires = requires
        self.signs = signs
        self.max_correlation = max_correlation
        self.fit_intercept = fit_intercept
        self.weighting = weighting
        self.method = method
        self.threads = threads
        self.time_limit = time_limit

    def __getstate__(self) -> dict[str, Any]:
        return estimator_state(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(restored_estimator_state(type(self), state))

    @property
    def _labels(self) -> list[Hashable]:
        return list(getattr(self, "feature_names_in_", range(self.n_features_in_)))

    def _validate(self, X: Any, y: Any, numeric: bool, timed: bool = False) -> tuple[Any, Any]:
        """Floats, dense or sparse, or the columns of a frame that has more than numbers."""
        if not has_labels(X):
            return validate_data(self, X, y, y_numeric=numeric, multi_output=timed, ensure_min_samples=2, **_FLOATS)
        y = validate_data(self, y=y, y_numeric=numeric, multi_output=timed)
        check_consistent_length(validate_data(self, X, skip_check_array=True), y)
        return complete_columns(X, self._labels), y

    def _data(self, X: Any, y: Any, criterion: Any, family: Family, weights: dict[str, Floats]) -> dict[str, Any]:
        """The arguments of select that hold the rows."""
        import pandas as pd

        def named(rows: Floats) -> Any:
            return pd.DataFrame(rows, columns=self._labels, copy=False) if hasattr(self, "feature_names_in_") else rows

        if issparse(X):
            check_columns(X.shape[1], "Screen the features first, or merge rare levels with min_frequency.")
            if not family.needs_rows and not any(value.needs_rows for value in name_criteria(criterion).values()):
                return {"X": sparse_moments(X, y, weights, named)}
            X = X.toarray()
        return {"X": X if isinstance(X, dict) else named(X), "y": y, **weights}

    def _search(self, X: Any, y: Any, sample_weight: Any, family: Family) -> tuple[Floats, float]:
        """Set the attributes that all the estimators have, and return every column's slope and the intercept."""
        criterion = family.criterion if self.criterion is None else self.criterion
        self.result_ = select(
            **self._data(X, y, criterion, family, self._weights(sample_weight, y)),
            criterion=criterion,
            family=family,
            intercept=self.fit_intercept,
            absorb=getattr(self, "absorb", None),
            threads=_share_of_cores() if self.threads is None else self.threads,
            progress=False,
            **{name: getattr(self, name) for name in _PASSED_ON},
        )
        if self.result_.method == "exhaustive" and not self.result_.proven:
            message = f"The search reached time_limit with a gap of {self.result_.gap:.3g}. Raise it for a proof."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self.model_ = self.result_.best()
        coef = self.model_.coef.to_dict()
        if family.has_times:  # so that the risk is relative to a row of means
            intercept = float(self.model_._fit.coefficients()[0])
        else:
            intercept = coef.pop("Intercept") if self.model_._origin.encoder.has_intercept else 0.0
        columns, held = self._columns(), {*coef, *self.model_._origin.encoder.absorbed}
        self.support_: Bools = np.array([any(name in held for name in names) for names in columns])
        return np.array([coef.get(name, 0.0) for names in columns for name in names]), intercept

    def _columns(self) -> list[list[Hashable]]:
        """The names of each feature's columns. A factor has several, unless it was excluded."""
        layout = self.model_._origin.encoder.shown.layout
        return [layout.names(label) if label in layout.factors else [label] for label in self._labels]

    def _weights(self, sample_weight: Any, y: Any) -> dict[str, Floats]:
        """The option that carries the sample weights."""
        option = choice("weighting", self.weighting, ("frequencies", "weights"))
        if sample_weight is None:
            return {}
        weights = _check_sample_weight(sample_weight, y, dtype=np.float64, ensure_non_negative=True)
        rows, total = int(np.count_nonzero(weights)), float(weights.sum())
        # Weights that sum to 1, as boosting's do, would otherwise stand for a single row.
        return {option: weights / total * rows if option == "frequencies" and 0 < total < rows else weights}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class _AnyFamily(_BestSubset):
    def __init__(
        self,
        criterion: Any = None,
        *,
        family: str | Family = "gaussian",
        link: str | None = None,
        min_size: int | None = None,
        max_size: int | None = None,
        include: Any = None,
        exclude: Any = None,
        absorb: Any = None,
        groups: Mapping[Any, Any] | None = None,
        exclusive: Any = None,
        requires: Mapping[Any, Any] | None = None,
        signs: Mapping[Any, int] | None = None,
        max_correlation: float | None = None,
        fit_intercept: bool = True,
        weighting: str = "frequencies",
        method: str = "exhaustive",
        threads: int | None = None,
        time_limit: float | None = None,
    ) -> None:
        super().__init__(
            criterion,
            link=link,
            min_size=min_size,
            max_size=max_size,
            include=include,
            exclude=exclude,
            groups=groups,
            exclusive=exclusive,
            requires=requires,
            signs=signs,
            max_correlation=max_correlation,
            fit_intercept=fit_intercept,
            weighting=weighting,
            method=method,
            threads=threads,
            time_limit=time_limit,
        )
        self.family = family
        self.absorb = absorb


class _Predictor(_BestSubset):
    @property
    def coef_names_(self) -> Any:
        """The name of each entry of `coef_`."""
        check_is_fitted(self, "model_")
        return np.array([name for names in self._columns() for name in names], dtype=object)

    def _link(self, X: Any) -> Floats:
        check_is_fitted(self, "model_")
        factors = self.model_._origin.encoder.layout.factors | self.model_._origin.encoder.absorbed
        if not (factors or has_labels(X)):
            return validate_data(self, X, reset=False, **_FLOATS) @ self.coef_.ravel() + self.intercept_
        X = validate_data(self, X, reset=False, skip_check_array=has_labels(X), dtype=None)
        columns = complete_columns(X, self._labels)
        for label in compress(self._labels, self.support_):
            if label not in factors:  # it was fitted as numbers, whatever its type is now
                columns[label] = check_array(columns[label], dtype=np.float64, ensure_2d=False)
        return self.model_.predict(columns, scale="link")


class BestSubsetRegressor(RegressorMixin, _AnyFamily, _Predictor):
    """Least squares, or another `family`, on the subset of the features that is best by a criterion, BIC by default.

    The parameters are those of `fastsubset.select`, with `fit_intercept` for `intercept`. `weighting` names the option
    that `sample_weight` is passed as: "frequencies" or "weights".

    After `fit`: `coef_` (0 for a feature that was left out, and several entries for a factor), `coef_names_`,
    `intercept_`, `support_` (a mask of the features), `model_` and `result_`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        family = read_family(self.family, self.link)
        self.coef_, self.intercept_ = self._search(*self._validate(X, y, True, family.has_times), sample_weight, family)
        return self

    def predict(self, X: Any) -> Floats:
        """The mean response, or a Cox model's relative risk."""
        link = self._link(X)
        return self.model_._origin.family.mean(link)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², or for a Cox model the log partial likelihood of these rows, for each."""
        link, encoder = self._link(X), self.model_._origin.encoder
        if not encoder.family.has_times:
            return float(super().score(X, y, sample_weight))
        recipe, options = column_recipe(()), RowOptions(**self._weights(sample_weight, y))
        sample = read_sample(read_table(link[:, None]), recipe, y, options, encoder.family, encoder.classes)
        rows = sample.rows(Matrix([link[:, None]], len(link), sample.kept))
        return float(encoder.family.held_out(rows, rows.X.T)[0] / (-2 * rows.weights @ rows.frequencies))


class BestSubsetClassifier(ClassifierMixin, _Predictor):
    """Logistic regression for two classes, on the subset of the features that is best by a criterion.

    It has the parameters and attributes of `BestSubsetRegressor`, less `family`, and `classes_`. As in
    `LogisticRegression`, `coef_` has one row and `intercept_` one entry, for `classes_[1]` on the scale of the `link`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._validate(X, y, numeric=False)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if type_of_target(y) != "binary":
            raise DataError(
                f"Only binary classification is supported, but y has {len(self.classes_)} classes. "
                "Wrap the estimator in OneVsRestClassifier."
            )
        counted = codes if sample_weight is None else codes[_check_sample_weight(sample_weight, y) != 0]
        if len(np.unique(counted)) == 1:
            raise DataError("The rows hold only one class, so there is nothing to explain. Add rows of the other.")
        slopes, intercept = self._search(X, codes, sample_weight, read_family(BINOMIAL, self.link))
        self.coef_, self.intercept_ = slopes[None], np.array([intercept])
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log odds of `classes_[1]`."""
        link = self._link(X)
        return link if self.link is None else np.diff(self._logs(link))[:, 0]

    def predict_proba(self, X: Any) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Floats:
        return self._logs(self._link(X))

    def _logs(self, link: Floats) -> Floats:
        return np.column_stack(BINOMIAL.with_link(self.model_.link).logs(link)[::-1])

    def predict(self, X: Any) -> Any:
        second = self.decision_function(X) > 0
        return self.classes_[second.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class BestSubsetSelector(SelectorMixin, _AnyFamily):
    """Keeps the features of the model that is best by a criterion.

    It has the parameters of `BestSubsetRegressor`. After `fit`: `support_`, `model_` and `result_`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        family = read_family(self.family, self.link)
        self._search(*self._validate(X, y, not family.has_trials, family.has_times), sample_weight, family)
        return self

    def transform(self, X: Any) -> Any:
        """The chosen features. A frame with text or categoricals stays a frame, since an array would lose its types."""
        if not has_labels(X):
            return super().transform(X)
        chosen = self.get_support(indices=True).tolist()
        return getattr(validate_data(self, X, reset=False, skip_check_array=True), "iloc", X)[:, chosen]

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _share_of_cores() -> int | None:
    """One thread inside a joblib worker, unless it is a process with its own limit, which the search obeys."""
    if not get_active_backend()[0].nesting_level:
        return None
    limited = "NUMBA_NUM_THREADS" in os.environ and threading.current_thread() is threading.main_thread()
    return None if limited else 1
