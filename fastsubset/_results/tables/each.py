"""The winners of many searches, one to a row."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsubset._core.errors import DataError
from fastsubset._core.problem import Bools, Floats
from fastsubset._results.record.settled import Settled, coefficient_names
from fastsubset._results.show.display import Page, figures, listed
from fastsubset._results.show.export import as_json, as_text_cell, records
from fastsubset._results.show.frames import label_index
from fastsubset._stored import Storable

from .listing import Shown
from .result import Result

if TYPE_CHECKING:
    import pandas as pd

_LABELS_SHOWN = 8

_Part = tuple[Any, Collection[Hashable], Any]  # some rows, the names of their columns, and their values


@dataclass(frozen=True, eq=False, repr=False)
class Each(Shown, Storable):
    """The searches of select_each(). each[label] is one search's Result, and iteration gives the labels."""

    _keys: tuple[Hashable, ...]  # what the parts of a label are
    _labels: tuple[Hashable, ...]  # tuples, if there are several keys
    _criteria: tuple[str, ...]
    _settled: Settled | None  # the searches of the compiled loop
    _results: Mapping[int, Result]  # the others that gave a model, by row
    _errors: Mapping[int, str]
    _warnings: Mapping[int, tuple[str, ...]]

    def __len__(self) -> int:
        return len(self._labels)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._labels)

    def __contains__(self, label: object) -> bool:
        return label in self._rows

    def __getitem__(self, label: Hashable) -> Result:
        if label not in self._rows:
            known = listed([*map(repr, self._labels[:_LABELS_SHOWN])]) + ", ..." * (len(self) > _LABELS_SHOWN)
            raise KeyError(f"No search has the label {label!r}. They are {known}.")
        row = self._rows[label]
        if row in self._errors:
            raise DataError(f"The search of {label!r} gave no model. {self._errors[row]}")
        if row in self._results:
            return self._results[row]
        assert self._settled is not None
        return Result(*self._settled.unpack(row), None)

    @property
    def criteria(self) -> tuple[str, ...]:
        """The names of the table's criteria. The first chose the model in each row."""
        return self._criteria

    @property
    def proven(self) -> bool:
        """Whether every search gave a model, and showed that nothing better exists."""
        return bool(self._columns["proven"].all())

    @property
    def warnings(self) -> dict[Hashable, tuple[str, ...]]:
        """What select() would have warned of, for each search that has something."""
        return {self._labels[row]: messages for row, messages in sorted(self._warnings.items())}

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each search: its winner's terms, size, rss (or deviance), r2 and criteria, n, proven and error."""
        import pandas as pd

        index, columns = self._index(), dict(self._columns)
        columns |= {name: pd.Series(columns[name], index, object) for name in ("terms", "error")}
        return pd.DataFrame(columns | {"size": pd.array(columns["size"], "Int64")}, index)

    @property
    def which(self) -> "pd.DataFrame":
        """Searches by terms: whether the winner holds the term."""
        import pandas as pd

        terms, which = self._which
        return pd.DataFrame(which, self._index(), pd.Index(terms, tupleize_cols=False), copy=True)

    @property
    def coef(self) -> "pd.DataFrame":
        """Searches by coefficients: 0 outside the winner, and NaN where the search has no such column or no model."""
        import pandas as pd

        names, coef = self._coef
        return pd.DataFrame(coef, self._index(), label_index(names), copy=True)

    def to_json(self) -> str:
        """The table and each winner's coefficients, as strict JSON: NaN and inf become null."""
        names, coef = self._coef
        held = [[{"name": names[j], "coef": row[j]} for j in np.flatnonzero(np.nan_to_num(row))] for row in coef]
        searches = records({"label": self._labels} | self._plain_columns() | {"coefficients": held})
        document = {"keys": self._keys, "criteria": self.criteria, "terms": self._which[0], "proven": self.proven}
        return as_json(document | {"searches": searches})

    @cached_property
    def _rows(self) -> dict[Hashable, int]:
        return {label: row for row, label in enumerate(self._labels)}

    def _index(self) -> "pd.Index[Any]":
        import pandas as pd

        if len(self._keys) > 1:
            return pd.MultiIndex.from_tuples(self._labels, names=self._keys)  # type: ignore[arg-type]
        return pd.Index(self._labels, name=self._keys[0], tupleize_cols=False)

    @cached_property
    def _which(self) -> tuple[list[Hashable], Bools]:
        parts: list[_Part] = (
            [] if self._settled is None else [(self._settled.rows, self._settled.encoder.terms, self._settled.which)]
        )
        parts += [([row], one._origin.encoder.shown.terms, one._shown.which[:1]) for row, one in self._results.items()]
        return _side_by_side(parts, len(self), False)

    @cached_property
    def _coef(self) -> tuple[list[Hashable], Floats]:
        parts: list[_Part] = [] if self._settled is None else [(self._settled.rows, *self._settled.coefficients)]
        for row, result in self._results.items():
            encoder, model = result._origin.encoder, result.model(0)
            own = dict.fromkeys(coefficient_names(encoder), 0.0) | dict(zip(model._labels, model._coef, strict=True))
            parts.append(([row], own, np.array([[*own.values()]])))
        return _side_by_side(parts, len(self), np.nan)

    @cached_property
    def _columns(self) -> dict[str, Any]:
        parts: list[_Part] = [] if self._settled is None else [(self._settled.rows, *self._settled.measures)]
        for row, result in self._results.items():
            own = {name: values[0] for name, values in result._columns.items() if name != "terms"} | {"n": result.n}
            parts.append(([row], own, np.array([[*own.values()]], float)))
        names, values = _side_by_side(
            parts or [([], ("size", *self.criteria, "n"), np.zeros((0, 1)))], len(self), np.nan
        )
        columns: dict[str, Any] = dict(zip(map(str, names), values.T, strict=True))
        if "separated" in columns:
            columns["separated"] = columns["separated"] == 1
        errors, proven = np.full(len(self), None), np.ones(len(self), np.bool_)
        errors[list(self._errors)], proven[list(self._errors)] = list(self._errors.values()), False
        proven[list(self._results)] = [result.proven for result in self._results.values()]
        labels, which = self._which
        cells, width = which.tobytes(), len(labels)
        named = cache(lambda row: tuple(compress(labels, row)))
        terms = np.fromiter((named(cells[row * width : (row + 1) * width]) for row in range(len(self))), object)
        terms[list(self._errors)] = None
        return {"terms": terms} | columns | {"proven": proven, "error": errors}

    def _plain_columns(self, most: int | None = None) -> dict[str, list[Any]]:
        """With None for what a failed search lacks, and whole numbers as such."""
        columns = {name: values[:most].tolist() for name, values in self._columns.items()}
        for name in ("size", "n"):
            columns[name] = [int(value) if value.is_integer() else value for value in columns[name]]
        return {name: [None if value != value else value for value in values] for name, values in columns.items()}

    def _key_columns(self, most: int | None = None) -> dict[str, list[Any]]:
        labels: Any = self._labels[:most] if len(self._keys) > 1 else zip(self._labels[:most])
        names: list[str] = []
        for key in map(str, self._keys):
            names.append(f"{key}_label" if key in self._columns or key in names else key)
        return dict(zip(names, map(list, zip(*labels, strict=True)), strict=True))

    def _csv_columns(self) -> dict[str, Any]:
        keys = {as_text_cell(name): [*map(as_text_cell, labels)] for name, labels in self._key_columns().items()}
        columns = keys | self._plain_columns()
        return columns | {"error": [*map(as_text_cell, columns["error"])]}

    def _pages(self, most: int | None) -> list[Page]:
        shown, failed = self._plain_columns(most), len(self._errors)
        terms, errors, _ = shown.pop("terms"), shown.pop("error"), shown.pop("proven") if self._all_proven else None
        cells = {name: [*map(str, labels)] for name, labels in self._key_columns(most).items()}
        for name, values in shown.items():
            known = [value for value in values if value is not None]
            texts = iter([f"{value:.12g}" for value in known] if name in ("size", "n") else figures(known))
            cells[name] = ["" if value is None else next(texts) for value in values]
        cells["terms"] = [f"error: {error}" if error else listed(own) for own, error in zip(terms, errors, strict=True)]
        heading = [f"Best model by {self.criteria[0]} in each of {len(self):,} searches"]
        if not self._all_proven:
            unproven = sum(not result.proven for result in self._results.values())
            heading.append(f"Not proven optimal: {unproven:,} of the models.")
        elif failed < len(self):
            capped = sum(result.size_cap is not None for result in self._results.values())
            heading.append(
                f"Every model is proven optimal{f', {capped:,} of them up to a cap on size' * bool(capped)}."
            )
        heading += [f"{failed:,} of the searches gave no model."] * bool(failed)
        hidden = len(self) - len(terms)
        return [Page(heading, cells, "terms", [f"{hidden:,} more rows are in .table."] if hidden else [])]

    @property
    def _all_proven(self) -> bool:
        """Of the searches that gave a model."""
        return all(result.proven for result in self._results.values())


def _side_by_side(parts: list[_Part], rows: int, blank: Any) -> tuple[list[Hashable], Any]:
    """Blocks of rows, each with its own columns, in one table."""
    names = list(dict.fromkeys(name for _, own, _ in parts for name in own))
    places, table = {name: place for place, name in enumerate(names)}, np.full((rows, len(names)), blank)
    for where, own, values in parts:
        table[np.ix_(where, [places[name] for name in own])] = values
    return names, table
