"""Best-subset selection as scikit-learn estimators."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

try:
    from sklearn.base import ClassifierMixin, RegressorMixin
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils.multiclass import check_classification_targets, type_of_target
    from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError('fastsubset.sklearn needs scikit-learn 1.6 or later. Install "fastsubset[sklearn]".') from error
from scipy.special import expit, log_expit

from fastsubset._errors import DataError
from fastsubset._problem import Bools, Floats
from fastsubset.sklearn._base import BestSubset, Predictor
from fastsubset.sklearn._features import has_labels

__all__ = ["BestSubsetClassifier", "BestSubsetRegressor", "BestSubsetSelector"]


class BestSubsetRegressor(RegressorMixin, Predictor):
    """Least squares on the subset of the features that is best by a criterion, BIC by default.

    The parameters are those of `fastsubset.select`, with `fit_intercept` for `intercept`. `weighting` names the option
    that `sample_weight` is passed as: "frequencies" or "weights".

    After `fit`: `coef_` (0 for a feature that was left out, and several entries for a factor), `coef_names_`,
    `intercept_`, `support_` (a mask of the features), `model_` and `result_`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.coef_, self.intercept_ = self._search(*self._validate(X, y, numeric=True), sample_weight, "gaussian")
        return self

    def predict(self, X: Any) -> Floats:
        return self._link(X)


class BestSubsetClassifier(ClassifierMixin, Predictor):
    """Logistic regression for two classes, on the subset of the features that is best by a criterion.

    It has the parameters and attributes of `BestSubsetRegressor`, and `classes_`. As in `LogisticRegression`, `coef_`
    has one row and `intercept_` one entry, for the log odds of `classes_[1]`.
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
        slopes, intercept = self._search(X, codes, sample_weight, "binomial")
        self.coef_, self.intercept_ = slopes[None], np.array([intercept])
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log odds of `classes_[1]`."""
        return self._link(X)

    def predict_proba(self, X: Any) -> Floats:
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict_log_proba(self, X: Any) -> Floats:
        return log_expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: Any) -> Any:
        second = self.decision_function(X) > 0
        return self.classes_[second.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class BestSubsetSelector(SelectorMixin, BestSubset):
    """Keeps the features of the model that is best by a criterion.

    It has the parameters of `BestSubsetRegressor`, and the `family` of that model. After `fit`: `support_`, `model_`
    and `result_`.
    """

    def __init__(
        self,
        criterion: Any = None,
        *,
        family: str = "gaussian",
        min_size: int | None = None,
        max_size: int | None = None,
        include: Any = None,
        exclude: Any = None,
        groups: Mapping[Any, Any] | None = None,
        exclusive: Any = None,
        fit_intercept: bool = True,
        weighting: str = "frequencies",
        method: str = "exhaustive",
        threads: int | None = None,
        time_limit: float | None = None,
    ) -> None:
        super().__init__(
            criterion,
            min_size=min_size,
            max_size=max_size,
            include=include,
            exclude=exclude,
            groups=groups,
            exclusive=exclusive,
            fit_intercept=fit_intercept,
            weighting=weighting,
            method=method,
            threads=threads,
            time_limit=time_limit,
        )
        self.family = family

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._search(*self._validate(X, y, numeric=str(self.family).lower() != "binomial"), sample_weight, self.family)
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
