"""Cross-validation of the whole search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsubset._api.steps import check_result, origin_of, prepare_search, select_by, warn_of_redundancy
from fastsubset._core.checks import flag
from fastsubset._core.errors import FastSubsetError, UsageError, warn
from fastsubset._core.problem import Floats, Ints, Rows
from fastsubset._criteria import CriterionLike, name_criteria
from fastsubset._input.data.messages import unknown
from fastsubset._input.data.table import read_table
from fastsubset._input.design.recipe import Derived
from fastsubset._input.recounting import average_new_levels, counted, factor_blocks, locate_rows, relearn
from fastsubset._results import Model, Result
from fastsubset._results.show.display import Page, figures, listed
from fastsubset._search.run.replicates import Replicate

from .folds import plan_folds
from .held_out import FoldForecast, HeldOut, pool_forecasts
from .series import Report, Series, read_request, read_seed, repeats_search
from .shortcut import Predictor, shortcut_for
from .trial import Trial, Verdict, search_sizes

if TYPE_CHECKING:
    import pandas as pd

_TIE = 1e-9  # errors within this share of each other tie

_Judged = tuple[Floats, float, int, FoldForecast]  # a fold's errors, rows, rows with a new level, and predictions


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Report):
    """The error on held-out rows of each size, or of each criterion."""

    result: Result  # the search of all the rows
    _sizes: Ints  # folds by choices
    _losses: Floats  # folds by choices: the mean deviance of a held-out row
    _held: Floats  # how many rows each fold held out
    _repeats: int
    _predicted: HeldOut | None = None

    @property
    def table(self) -> "pd.DataFrame":
        """By size or criterion: the error, its standard error, the folds' mean size, and the terms on all the rows.

        A binary response also has the AUC of its held-out predictions.
        """
        import pandas as pd

        terms = np.fromiter((self._model(choice).terms for choice in self._choices), object)
        return pd.DataFrame(self._measures() | self._auc() | {"terms": terms}, index=self._index())

    @property
    def errors(self) -> "pd.DataFrame":
        """Folds by sizes or criteria."""
        import pandas as pd

        return pd.DataFrame(self._losses, columns=self._index(), copy=True).rename_axis("fold")

    @property
    def predictions(self) -> "pd.DataFrame":
        """Rows by sizes or criteria: what the model of the other folds predicts, averaged over any repeats."""
        import pandas as pd

        held = self._held_out()
        return pd.DataFrame(held.predictions, index=held.index, columns=self._index(), copy=True)

    @property
    def inclusion(self) -> "pd.DataFrame":
        """Terms by sizes or criteria: the share of the folds whose model held the term."""
        return self._inclusion()

    @property
    def choice(self) -> Any:
        """The size or the criterion of least error."""
        return self._smallest_within(0.0)

    @property
    def choice_1se(self) -> Any:
        """The one with the smallest models, of those within one standard error of the least error."""
        return self._smallest_within(1.0)

    def best(self, *, one_se: bool = False) -> Model:
        """The model of that size, or by that criterion, from the search of all the rows."""
        return self._model(self.choice_1se if flag("one_se", one_se) else self.choice)

    @property
    def _kind(self) -> str:
        return "criterion" if isinstance(self._choices[0], str) else "size"

    def _index(self) -> "pd.Index[Any]":
        import pandas as pd

        return pd.Index(self._choices, name=self._kind)

    def _model(self, choice: Any) -> Model:
        model = self.result.best(choice) if isinstance(choice, str) else self.result.best(size=choice)
        return replace(model, _choice=None) if len(self._choices) > 1 else model  # the folds chose it too

    def _held_out(self) -> HeldOut:
        if self._predicted is None:
            raise UsageError("This cross-validation was stored without its predictions. Run it again.")
        return self._predicted

    def _auc(self) -> dict[str, Floats]:
        return {"auc": self._predicted.auc()} if self._predicted and self.result._origin.family.has_trials else {}

    def _measures(self) -> dict[str, Floats]:
        error = np.average(self._losses, axis=0, weights=self._held)
        with np.errstate(over="ignore", invalid="ignore"):
            spread = np.average((self._losses - error) ** 2, axis=0, weights=self._held)
        # Repeats reuse the rows, so they do not shrink the standard error.
        se = np.sqrt(np.where(np.isnan(spread), np.inf, spread) / (self.count / self._repeats - 1))
        return {"error": error, "se": se, "mean_size": self._sizes.mean(axis=0)}

    def _smallest_within(self, errors: float) -> Any:
        error, se, size = self._measures().values()
        least = error.argmin()
        near = np.flatnonzero(error <= error[least] + abs(error[least]) * _TIE + (errors and errors * se[least]))
        return self._choices[near[size[near].argmin()]]

    def _pages(self) -> Sequence[Page]:
        encoder, folds = self.result._origin.encoder, self.count // self._repeats
        columns = {self._kind: [*map(str, self._choices)]}
        columns |= {name: figures(values.tolist()) for name, values in (self._measures() | self._auc()).items()}
        columns["terms on all the rows"] = [listed(self._model(choice).terms) for choice in self._choices]
        times = f", {self._repeats} times" if self._repeats > 1 else ""
        error = self.result._origin.family.error_label
        heading = f"Mean {error} for {encoder.response} on held-out rows (n = {self.result.n}, {folds} folds{times})"
        notes = [f"Least error: {self._kind} {self.choice}. Smallest within one standard error: {self.choice_1se}."]
        if self._kind == "size" and (short := (self._sizes < self._choices).any(axis=0)).any():
            sizes = listed(np.array(self._choices)[short].tolist())
            notes.append(f"Some folds have no model of size {sizes}. There the next size below stands in.")
        return [Page([heading, *self._record.status], columns, "terms on all the rows", notes)]


@repeats_search
def cross_validate(
    X: Any,
    y: Any = None,
    criterion: CriterionLike | Sequence[CriterionLike] | None = None,
    *,
    folds: Any = None,
    repeats: int | None = 1,
    seed: int | None = 0,
    **options: Any,
) -> CrossValidation:
    """Repeat the search without each fold of the rows, and measure its winners' error on that fold.

    Without a criterion this compares the best models of each size; with one or several, their winners. `folds` is a
    number (10 by default), a label for each row, the name of a column of labels, (train, test) pairs of positions, or a
    scikit-learn splitter. Random folds are drawn `repeats` times from `seed`, and stratified by a 0/1 outcome.
    """
    (request, controls), seed = read_request("cross_validate", X, options), read_seed(seed)
    repeats = 1 if repeats is None else repeats
    criteria = {} if criterion is None else name_criteria(criterion)
    if isinstance(folds, str):
        X, y, folds = _take_column(X, y, folds)
    design, setting = prepare_search(X, y, request, criteria, dummies=False)
    encoder, blocks = design.encoder, factor_blocks(design.encoder)
    rows, places, table = locate_rows(encoder, X, y, **request.per_row)
    family = request.distribution
    planned = plan_folds(folds, repeats, seed, rows, places, table, family.has_trials or family.has_times)

    series = Series(request, controls, design.problem, len(planned), "folds")
    try:
        if criteria:
            result = select_by(design, setting, series.first, criteria)
        else:
            warn_of_redundancy(design)
            found = search_sizes(design.problem, setting.sizes, request, series.first.controls)
            result = Result(origin_of(design, request, found, setting.sizes), found.models, None, None)
            check_result(result, "meets the constraints and the limits on size")
    except KeyboardInterrupt:
        raise KeyboardInterrupt from None  # its result is no cross-validation
    sizes = result._models.size

    def work(replicate: Replicate) -> tuple[Verdict, _Judged]:
        kept, held = planned[replicate.number].split(rows.frequencies)
        try:
            relearnt = relearn(encoder, table, places, kept > 0)
            training, test = map(
                partial(counted, rows if relearnt is None else replace(rows, X=relearnt)), (kept, held)
            )
            trial, own = Trial(design, request, training, result._models.which), replicate.controls
            verdict = trial.by_criteria(criteria, own) if criteria else trial.by_size(sizes, own)
        except FastSubsetError as error:
            remedy = "Use more folds or other ones, so that each leaves enough of the data."
            raise type(error)(
                f"The rows outside fold {replicate.number} cannot be searched. {error} {remedy}"
            ) from None
        strangers = average_new_levels(test.X, training, blocks)
        if trial.effects is not None and test.levels is not None:
            strangers += int(trial.effects.unlinked(test.levels).sum() + (~trial.effects.seen[test.levels]).sum())
        test = trial.within(test)
        return verdict, judge(held, test, trial.predict, trial.held_out(test), strangers)

    def judge(held: Floats, test: Rows, predict: Predictor, errors: Floats, strangers: int) -> _Judged:
        places_held = np.flatnonzero(held)
        forecast = FoldForecast(places_held, held[places_held], family.mean(predict(test.X) + test.offset).T)
        return errors / held.sum(), held.sum(), strangers, forecast

    def draw(replicate: Replicate) -> tuple[Floats, Floats]:
        return planned[replicate.number].split(rows.frequencies)[0], rows.y

    def judge_settled(fold: int, predict: Predictor) -> _Judged:
        """The training rows have every level, since their columns are independent."""
        held = planned[fold].split(rows.frequencies)[1]
        test = counted(rows, held)
        return judge(held, test, predict, family.held_out(test, predict(test.X)), 0)

    shortcut = None
    if not any(isinstance(variable, Derived) for effect in encoder.layout.effects.values() for variable in effect):
        shortcut = shortcut_for(design, request, rows, criteria or sizes, len(planned), draw, judge_settled)
    verdicts, extras, record = series.run(work, seed, result.proven, every=True, shortcut=shortcut)
    losses, held, strangers = map(np.array, zip(*(extra[:3] for extra in extras), strict=True))
    index = places if table.index is None else table.index[places]
    predicted = pool_forecasts([extra[3] for extra in extras], rows, index, family.predicts_mean)
    if strangers.any():
        warn(
            f"In {np.count_nonzero(strangers)} of the {record.done} folds a held-out row has a level that the training "
            "rows lack. It was given the factor's mean effect. Merging rare levels avoids this."
        )
    which, reached = np.array([one.which for one in verdicts]), np.array([one.size for one in verdicts])
    choices = tuple(criteria or result._shown.size.tolist())
    return CrossValidation(
        record, encoder.shown.terms, choices, which, result, reached, losses, held, int(repeats), predicted
    )


def _take_column(X: Any, y: Any, label: str) -> tuple[Any, Any, Any]:
    """The arguments without the column of the folds, which is no candidate, and that column."""
    table = read_table(y if isinstance(X, str) else X)
    if label not in table.positions:
        raise unknown(label, table.labels, f"The data have no column {label!r} to give the folds.")
    rest = {other: table.raw(other) for other in table.labels if other != label}
    return (X, rest, table.raw(label)) if isinstance(X, str) else (rest, y, table.raw(label))
