"""A model's own rows, passed again by the caller, and its refit in statsmodels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastsubset._core.errors import DataError, UsageError
from fastsubset._core.problem import Ints, Problem, Rows
from fastsubset._input.data.limits import check_columns
from fastsubset._input.data.table import read_table
from fastsubset._input.data.values import is_from
from fastsubset._input.recounting import recount
from fastsubset._input.reduce.within import factored
from fastsubset._results.record.origin import Origin
from fastsubset._results.show.frames import label_index

from .absorbed import dummy_columns
from .fitted import FittedModel

_SAME = 1e-6  # data are the same if their sums of squares and products agree to six digits, beyond rounding error
_MAX_COPIES = 10_000_000
_BY_ROW = ("groups", "time")  # the keywords of statsmodels' covariances that have a value for each row


@dataclass(frozen=True)
class FittedRows(Rows):
    """Rows that can be found again among those that the caller passed."""

    origin: Origin
    data: dict[str, Any]  # the arguments of Encoder.rows

    def positions(self) -> tuple[Ints, int]:
        """Where they are, and among how many. An index cannot tell, since its labels may repeat."""
        data = {name: _unindexed(value) for name, value in self.data.items()}
        table = data["y"] if isinstance(data["X"], str) else data["X"]
        return np.asarray(self.origin.encoder.rows(**data)[1]), read_table(table).n

    def with_dummies(self) -> Rows:
        """With those of any absorbed factors in `include`."""
        whole = self.origin.encoder.whole
        return self if whole is None else whole.rows(**self.data)[0]

    def whole_problem(self) -> Problem:
        """That of the rows with those dummies, and without constraints."""
        problem, encoder, rows = self.origin.problem, self.origin.encoder, self.with_dummies()
        terms: dict[str, Any] = {
            "needs": problem.needs[:0],
            "clashes": problem.clashes[:0],
            "signs": None,
            "correlation": None,
        }
        like = replace(problem, starts=encoder.shown.starts, forced=encoder.widened(problem.forced), **terms)
        return replace(recount(like, rows, rows.frequencies), rows=rows)


def _unindexed(data: Any) -> Any:
    if isinstance(data, Mapping):
        return {name: _unindexed(column) for name, column in data.items()}
    return data.reset_index(drop=True) if is_from(data, "pandas", "Series", "DataFrame") else data


def check_dummies(origin: Origin) -> None:
    """That they can be formed, before any row is read."""
    check_columns(
        len(origin.encoder.shown.columns), "This needs the dummies of the factors in `include`. Merge levels."
    )


def fitted_rows(origin: Origin, X: Any, y: Any, weights: Any, frequencies: Any, offset: Any) -> tuple[FittedRows, Any]:
    """The rows that were searched and their index, after checking that they are those."""
    problem = origin.problem
    data = {"X": X, "y": y, "weights": weights, "frequencies": frequencies, "offset": offset}
    rows, index = origin.encoder.rows(**data)
    remedy = "Pass the data that were searched, with the same weights, frequencies and offset."
    if not math.isclose(n := rows.frequencies.sum(), problem.n, rel_tol=1e-12):
        raise DataError(
            f"These data have {n:.12g} complete rows, but the model was fitted to {problem.n:.12g}. {remedy}"
        )
    effects = origin.encoder.level_effects
    values, weights = factored(rows if effects is None else effects.taken_from(rows), origin.family, problem.means)
    values /= problem.scales
    varies, noise = problem.factor.any(axis=0), np.append(problem.noise, 0.0)
    noise[-1] = np.finfo(float).eps * abs(problem.means[-1]) * problem.weight_sum**0.5 / problem.scales[-1]
    products = (weights * values[:, -1]) @ values - problem.factor[:, -1] @ problem.factor
    differs = np.maximum(np.abs(weights @ values**2 - 1), np.abs(products)) > _SAME + 32 * (noise + noise[-1])
    if (differs & varies).any():
        raise DataError(f"These are not the data that the model was fitted to. {remedy}")
    return FittedRows(**vars(rows), origin=origin, data=data), index


def in_statsmodels(model: FittedModel, rows: FittedRows, index: Any, fit_options: dict[str, Any]) -> Any:
    import pandas as pd

    try:
        import statsmodels.api as sm
    except ImportError:
        raise UsageError("to_statsmodels needs statsmodels. Install it with: pip install statsmodels") from None
    from .orthogonal import POWERS, fit_orthogonally

    if not len(model._places) and rows.levels is None:
        raise UsageError("This model has no coefficients, so statsmodels cannot fit it. Choose another model.")
    if model.separated:
        raise UsageError(
            "This model is separated, so some coefficients are infinite and statsmodels cannot find them. "
            "Read its summary(), or choose another model."
        )
    options, family = dict(fit_options), model._family
    if family.has_times:
        return _timed_fit(sm, model, rows, index, options)
    linear = not family.needs_rows
    if not linear and model.dispersion != 1 and options.get("cov_type", "nonrobust") == "nonrobust":
        options.setdefault("scale", model.dispersion)
    # statsmodels' least squares has no frequencies, and its covariances over clusters and lags miscount them.
    counted = not linear and str(options.get("cov_type", "nonrobust")).lower() in ("nonrobust", "fixed scale", *POWERS)
    copies = np.arange(len(rows.y)) if counted else _copies(rows)
    if keywords := options.get("cov_kwds"):
        given = [name for name in _BY_ROW if keywords.get(name) is not None]
        options["cov_kwds"] = {
            **keywords,
            **{name: _by_row(name, keywords[name], rows, index, copies) for name in given},
        }

    shown = rows.with_dummies()
    design = np.column_stack([np.ones(len(rows.y)), shown.X])[:, model._places]
    X = pd.DataFrame(design, index=index, columns=label_index(model._labels)).drop(columns=list(model.aliased))
    if shown.levels is not None:
        X = pd.concat([X, pd.DataFrame(dummy_columns(model._origin, shown.levels), index=X.index)], axis=1)
    y = pd.Series(family.target(rows), index=X.index, name=model._origin.encoder.response).iloc[copies]
    weights = rows.weights[copies]

    def build(columns: Any, **own: Any) -> Any:
        counts = rows.frequencies if counted else None
        return family.in_statsmodels(sm, y, columns, rows.offset[copies], weights, counts, **own)

    if not linear:
        options.setdefault("start_params", model.coef.drop(list(model.aliased)))
    return fit_orthogonally(build, X.iloc[copies], weights, options)


def _timed_fit(sm: Any, model: FittedModel, rows: FittedRows, index: Any, options: dict[str, Any]) -> Any:
    import pandas as pd

    copies, coef = _copies(rows), model.coef.drop(list(model.aliased))
    if options.get("groups") is not None:
        options["groups"] = _by_row("groups", options["groups"], rows, index, copies)
    X = pd.DataFrame(rows.X[copies][:, model._places - 1], columns=label_index(model._labels))[coef.index]
    options.setdefault("start_params", coef.to_numpy())
    return model._family.timed_in_statsmodels(sm, rows.one_by_one(), X).fit(**options)


def _copies(rows: Rows) -> Ints:
    """Each row's position, as often as its frequency."""
    if (rows.frequencies != np.rint(rows.frequencies)).any() or rows.frequencies.sum() > max(_MAX_COPIES, len(rows.y)):
        raise UsageError(
            f"statsmodels has no frequencies for this fit, so rows are repeated. That needs whole numbers that add "
            f"up to at most {_MAX_COPIES:,}. Search with weights= instead."
        )
    return np.repeat(np.arange(len(rows.y)), rows.frequencies.astype(np.int64))


def _by_row(name: str, given: Any, rows: FittedRows, index: Any, copies: Ints) -> Ints:
    """One or two columns of labels for the rows of the refit, as the integers that statsmodels needs.

    They may be given for all the caller's rows, for those that were used, or for the copies of those.
    """
    import pandas as pd

    pair = isinstance(given, list | tuple) and len(given) == 2 and np.ndim(given[0]) > 0
    labels = pd.DataFrame(dict(enumerate(map(np.ravel, given))) if pair else given)
    positions, passed = rows.positions()
    if len(labels) not in (passed, len(positions), len(copies)):
        raise DataError(
            f"cov_kwds[{name!r}] has {len(labels):,} rows, but the data have {passed:,}. Pass one label for each row."
        )
    if len(labels) == passed or len(labels) == len(positions):
        labels = labels.iloc[positions] if len(labels) == passed else labels
        indexed = is_from(given, "pandas", "Series", "DataFrame") and isinstance(index, pd.Index)
        if indexed and not labels.index.equals(index):
            raise DataError(
                f"cov_kwds[{name!r}] has a different index from the data, so their rows may not match. "
                "Align them with .loc, or use .to_numpy() to match them by position."
            )
        labels = labels.iloc[copies]
    if labels.isna().any(axis=None):
        raise DataError(f"cov_kwds[{name!r}] is missing in a row that the model uses. Give that row a label.")
    if name == "time" and pd.api.types.is_integer_dtype(labels.dtypes.iloc[0]):
        return labels.iloc[:, 0].to_numpy(np.int64)  # a gap is a lag
    codes = np.column_stack([pd.factorize(column, sort=True)[0] for _, column in labels.items()])
    return codes[:, 0] if codes.shape[1] == 1 else codes
