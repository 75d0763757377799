"""The models that a search found."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastsubset._core.checks import count
from fastsubset._core.errors import UsageError
from fastsubset._core.findings import Path
from fastsubset._core.problem import Floats, Models
from fastsubset._criteria import CriterionLike, SelectOnly, explained, resolve
from fastsubset._results.models.glm_model import new_model
from fastsubset._results.models.model import Model
from fastsubset._results.record.choice import Choice
from fastsubset._results.record.origin import Origin
from fastsubset._results.record.ratings import Rating, Ratings, bind, columns_of, look_up, rate, unlisted_gap, usual
from fastsubset._results.show.display import Page, listed
from fastsubset._results.show.export import as_json, records

from .listing import Listing, page_of_models

if TYPE_CHECKING:
    import pandas as pd

_UNADJUSTED = "unadjusted_p", "unadjusted_lower", "unadjusted_upper"


class Steps(NamedTuple):
    path: Path
    ratings: Ratings | None  # of the path's models


@dataclass(frozen=True, eq=False, repr=False)
class Result(Listing):
    """The models from select() or subsets(), one to a row."""

    _origin: Origin
    _models: Models
    _ratings: Ratings | None  # by the criteria of select(); None after subsets()
    _steps: Steps | None

    def __len__(self) -> int:
        return len(self._models.size)

    def _as_saved(self) -> "Result":
        ratings = self._ratings and {name: self._storable(rating) for name, rating in self._ratings.items()}
        return replace(self, _ratings=ratings)

    if not TYPE_CHECKING:  # type checkers would take every name for an attribute

        def __getattr__(self, name):
            if not name.startswith("_") and hasattr(Model, name) and not hasattr(Result, name):
                raise AttributeError(
                    f"A result lists models, and has no {name!r}. Use .best().{name} for the best one."
                )
            return object.__getattribute__(self, name)

    @property
    def method(self) -> str:
        return self._origin.method

    @property
    def criteria(self) -> tuple[str, ...]:
        """The names of the table's criteria. The first is the one that best() uses."""
        return tuple(self._scores)

    @property
    def table(self) -> "pd.DataFrame":
        """One row for each model: its terms, size, rss (or deviance), r2 and criteria."""
        import pandas as pd

        return pd.DataFrame(self._columns)

    @property
    def which(self) -> "pd.DataFrame":
        """Models by terms: whether the model in that row of the table holds the term."""
        import pandas as pd

        terms = pd.Index(self._origin.encoder.shown.terms, tupleize_cols=False)
        return pd.DataFrame(self._shown.which, columns=terms, copy=True)

    @property
    def _shown(self) -> Models:
        """The models in the caller's terms and sizes."""
        (which, size, deviance), origin = self._models, self._origin
        return Models(origin.encoder.widened(which), size + origin.problem.listed, deviance)

    @property
    def path(self) -> "pd.DataFrame | None":
        """The steps of a stepwise method, one to a row; None after an exhaustive search."""
        import pandas as pd

        return None if self._steps is None else pd.DataFrame(self._path_columns(self._steps)).rename_axis("step")

    def model(self, row: int) -> Model:
        """The model in a row of the table."""
        return self._model(row, None)

    def _model(self, row: int, rating: Rating | None, size: int | None = None) -> Model:
        """As chosen by this rating; or else by the first that it wins, or the first of all. `size` is one asked for."""
        if not len(self):
            raise UsageError("The search was stopped before it found a model. Let it run for longer.")
        rows = np.array([count("row", row, -len(self), len(self) - 1)])
        ratings = {name: rating.take(rows) for name, rating in (self._ratings or {}).items()}
        own = list((self._ratings or {}).values())
        rating = rating or next(iter([one for one in own if one.best == rows[0] % len(self)] + own), None)
        criterion, choice = rating.criterion if rating else None, self._choice(rows[0] % len(self), rating, size)
        return new_model(self._origin, self._models.take(rows), ratings, criterion, choice)

    def _choice(self, row: int, rating: Rating | None, size: int | None) -> Choice | None:
        """None for any model but the proven winner of a size, or of a criterion that follows from fit and size."""
        if not self.proven or self._origin.sizes is None:
            return None
        if size is not None and self._ratings is None:
            size -= self._origin.problem.listed
            return Choice(range(size, size + 1)) if rating is None or rating.by_rss else None
        if rating is None or rating.best != row or isinstance(rating.criterion, SelectOnly):
            return None
        if rating.criterion is None:
            return None if rating.bars is None else Choice(self._origin.sizes, None, rating.bars)
        searched = range(self._models.size.min(), self._models.size.max() + 1)  # by subsets(), and not empty
        return Choice(searched if self._ratings is None else self._origin.sizes, rating.criterion)

    def _storable(self, rating: Rating) -> Rating:
        if rating.best is None or (choice := self._choice(rating.best, rating, None)) is None:
            return rating
        winner = self._models.take(np.array([rating.best]))
        return replace(rating, bars=choice.storable(self._origin.problem, winner).bars)

    def best(self, criterion: CriterionLike | None = None, *, size: int | None = None) -> Model:
        """The best model by a criterion, or of a size.

        After select(), the criterion is one of those searched for, by default the first. After subsets() it can be
        any that follows from RSS and size, and is BIC by default; with ridge, the default is the least objective.
        """
        if criterion is not None and self._origin.ridge:
            raise UsageError("Ridge models have no criteria. Ask for best(size=...), or search again without ridge.")
        if not len(self):
            return self.model(0)
        if size is not None:
            first = next(iter((self._ratings or {}).values()), None)
            rating = first if criterion is None else self._rating(criterion)
            return self._model(self._row_of_size(count("size", size, 0), rating), rating, size)
        if self._origin.ridge:
            return self.model(int(self._models.deviance.argmin()))
        criterion = next(iter(self._ratings or usual(self._origin.problem))) if criterion is None else criterion
        rating = self._rating(criterion)
        row = rating.best
        if row is None:
            raise UsageError(f"No model has a finite value of {criterion!r}. Use another criterion, or add rows.")
        if self._ratings is None and self.proven:
            rule = bind(resolve(criterion), self._origin.problem, self._models)
            if gap := unlisted_gap(rule, self._models):
                origin = self._origin._replace(method="by size", proven=False, gap=gap)
                return replace(self, _origin=origin)._model(row, rating)
        return self._model(row, rating)

    def to_json(self) -> str:
        """The table, the best model's coefficients and the state of the proof, as strict JSON: inf becomes null."""
        origin = self._origin
        document = {
            "response": origin.encoder.response,
            "family": self.family,
            **origin.family.settings,
            "n": self.n,
            "method": self.method,
            "proven": self.proven,
            "gap": self.gap,
            "size_cap": self.size_cap,
            **origin.absorbed,
            "criteria": self.criteria,
            "terms": origin.encoder.shown.terms,
            "models": records(self._columns),
            "best": _describe(self.best()) if self._has_best else None,
        }
        if origin.ridge:
            document["ridge"] = origin.ridge
        if self._steps is not None:
            document["path"] = records(self._path_columns(self._steps))
        return as_json(document)

    def _csv_columns(self) -> dict[str, Any]:
        return self._columns | {"proven": [self.proven] * len(self)}

    @property
    def _has_best(self) -> bool:
        return len(self) > 0 and (self._ratings is None or next(iter(self._ratings.values())).best is not None)

    @cached_property
    def _scores(self) -> dict[str, Floats]:
        return {} if self._origin.ridge else columns_of(self._ratings, self._origin.problem, self._models)

    @cached_property
    def _columns(self) -> dict[str, Any]:
        return self._measures()

    def _measures(self) -> dict[str, Any]:
        models, origin = self._models, self._origin
        rss = np.array([self.model(row).rss for row in range(len(self))]) if origin.ridge else models.deviance
        terms = np.fromiter(map(origin.terms, models.which), dtype=object, count=len(self))
        columns = {
            "terms": terms,
            "size": models.size + origin.problem.listed,
            origin.measure: rss,
            "r2": explained(rss / origin.problem.null_total),
        }
        errors = {f"{name}_se": r.errors for name, r in (self._ratings or {}).items() if r.errors is not None}
        columns |= {"objective": models.deviance} if origin.ridge else self._scores | errors
        if origin.family.profiled:
            columns["theta"] = np.array([origin.fits[row.tobytes()].theta for row in models.which])
        if origin.family.needs_rows:
            columns["separated"] = np.array([origin.fits[row.tobytes()].separated for row in models.which], np.bool_)
        return columns

    def _path_columns(self, steps: Steps) -> dict[str, Any]:
        models, moved, guides = steps.path
        actions: list[str] = []
        terms: list[Hashable] = []
        for which, term in zip(models.which, moved.tolist(), strict=True):
            actions.append("start" if term < 0 else "add" if which[term] else "drop")
            terms.append(None if term < 0 else self._origin.encoder.terms[term])
        sizes = models.size + self._origin.problem.listed
        columns = {"action": actions, "term": np.fromiter(terms, dtype=object), "size": sizes}
        columns[self._origin.measure] = models.deviance
        if steps.ratings is not None and len(steps.ratings) > 1:
            columns = {"guide": [self.criteria[guide] for guide in guides]} | columns
        return columns | columns_of(steps.ratings, self._origin.problem, models)

    def _rating(self, criterion: CriterionLike) -> Rating:
        if self._ratings is None:
            value = resolve(criterion)
            rule = bind(value, self._origin.problem, self._models)
            return rate({value.name: value}, [rule], self._models, self._origin.problem.total)[value.name]
        if rating := look_up(self._ratings, criterion):
            return rating
        raise UsageError(
            f"This search was for {', '.join(self.criteria)}, so the best model by {criterion!r} may not be in its "
            "table. Add that to the list of criteria in select()."
        )

    def _row_of_size(self, size: int, rating: Rating | None) -> int:
        rows = np.flatnonzero(self._shown.size == size)
        if not len(rows):
            sizes = listed(np.unique(self._shown.size).tolist())
            remedy = "" if self._ratings is None else " subsets() finds the best of every size."
            raise UsageError(f"The table has no model of size {size}. Its sizes are {sizes}.{remedy}")
        first = next(iter((self._ratings or {}).values()), None)
        if rating is not None and not rating.by_rss:
            return int(rows[0] if rating is first else rows[rating.values[rows].argmin()])
        # Within a size the table is in order of RSS, except where its first criterion is infinite or looks further.
        if first is None or (first.by_rss and np.isfinite(first.values[rows[0]])):
            return int(rows[0])
        return int(rows[self._models.deviance[rows].argmin()])

    def _pages(self, most: int | None) -> list[Page]:
        aim = "of each size" if self._ratings is None else f"by {', '.join(self.criteria)}"
        encoder = self._origin.encoder.shown
        heading = f"Best models {aim} for {encoder.response} (n = {self.n}, terms = {len(encoder.terms)})"
        return [page_of_models([heading, self._origin.status, *self._origin.notes], self._measures(), most)]


def _describe(model: Model) -> dict[str, Any]:
    family = model._origin.family
    coefficients: dict[str, Any] = {"name": model._labels, "coef": model._coef}
    if not model._origin.ridge:
        coefficients |= {"se": model._se, family.statistic: model._t, **model._inferences(0.95)._asdict()}
        coefficients |= dict(zip(_UNADJUSTED, model._unadjusted(0.95)[:3], strict=True))
    return {
        "terms": model.terms,
        "formula": model.formula,
        "size": model.size,
        family.measure: model.rss,
        **({"theta": model.theta} if family.profiled else {}),
        **({"separated": model.separated} if family.needs_rows else {}),
        "coefficients": records(coefficients),
    }
