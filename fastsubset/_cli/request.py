"""From the arguments and their file to the data and the options that the library takes."""

import re
from argparse import Namespace
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import chain, compress, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastsubset._api.options import read_options
from fastsubset._core.errors import DataError, UsageError
from fastsubset._family.base import Family
from fastsubset._family.families import implied_family, read_family
from fastsubset._family.negative_binomial import NegativeBinomial
from fastsubset._input import Moments
from fastsubset._input.data.messages import listing
from fastsubset._input.data.table import read_table
from fastsubset._input.design.absorbed import absorbing
from fastsubset._input.design.included import LARGE
from fastsubset._input.design.recipe import Derived, Recipe, column_recipe
from fastsubset._input.design.sample import RowOptions
from fastsubset._input.design.signs import belongs_to
from fastsubset._input.design.terms import Constraints, build_terms

from . import names
from ._reader import Settings, gathered, open_table

_PLAIN = (
    "link",
    "top",
    "min_size",
    "max_size",
    "max_correlation",
    "intercept",
    "method",
    "threads",
    "time_limit",
    "checkpoint",
    "progress",
)
_FACTOR = re.compile(r"(C|factor|as\.factor)\((\w+|`[^`]*`)[,)]")
_POSITION = re.compile(r"row (\d+) \(counting from 0\)")


class Request(NamedTuple):
    data: tuple[Any, Any]  # the first two arguments of select and subsets
    options: dict[str, Any]
    rows: "Sequence[int] | pd.Index[int]" = ()  # the number in the file of each row of the frame
    predictors: Sequence[str] = ()  # the frame's columns that the terms use
    by: Sequence[str] = ()
    several: bool = False  # there is a search for each response, or for each group

    @property
    def family(self) -> Family:
        return read_family(self.options["family"], self.options["link"])

    def call(self, function: Callable[..., Any], **own: Any) -> Any:
        """Call a function of the library. An error counts rows as the file does."""
        try:
            return function(*self.data, **self.options, **own)
        except DataError as error:
            raise DataError(self.in_file_rows(str(error))) from error

    def in_file_rows(self, message: str) -> str:
        return _POSITION.sub(lambda row: f"row {self.rows[int(row[1])]}", message)


def read_request(args: Namespace, keep_rows: bool = False) -> Request:
    """Read the columns that the request uses, and no others.

    A file of several chunks is reduced to its moments as it goes by, unless something needs the rows.
    """
    options: dict[str, Any] = {name: getattr(args, name) for name in _PLAIN} | {"family": _family(args)}
    family = read_options(options).distribution  # a slip is reported before a large file is read
    marks, skipped = tuple(args.missing), tuple(args.skip_rows)
    settings = Settings(args.encoding, args.separator, args.decimal, args.header_row, args.sheet, marks, skipped)
    with open_table(args.file, settings) as table:
        header = table.names
        roles = {role: names.column(name, header) for role in RowOptions._fields if (name := getattr(args, role))}
        factors = [names.column(name, header) for name in names.terms(args.factor, header)]
        constraints = _constraints(args, header)
        by = [names.column(name, header) for name in names.terms(args.by, header)]
        recipe, several = _recipe(args, header, roles, by, family)
        if several:
            _refuse_other_modes(args)
        if absorbed := tuple(names.column(name, header) for name in names.terms(args.absorb, header)):
            recipe, options["absorb"] = absorbing(recipe, absorbed, family), absorbed
        terms = build_terms(recipe, constraints)
        members, kept = terms.members, {label for labels in terms.members.values() for label in labels}
        recipe = recipe._replace(effects={label: effect for label, effect in recipe.effects.items() if label in kept})
        used = list(dict.fromkeys([*_columns(recipe, header), *roles.values(), *by, *absorbed]))
        spelled = [*constraints.include, *recipe.response, *roles.values(), *_mentioned(args.formula or "", used)]

        def read() -> Iterator[pd.DataFrame]:
            return _checked(table.chunks(used, [*factors, *by, *absorbed], spelled, _coded(recipe)), roles)

        chunks = read()
        start = list(islice(chunks, 2))
        chunks, long = chain(start, chunks), len(start) > 1
        if long and _is_plain(recipe) and not family.needs_rows and not (keep_rows or several or args.report):
            forced = [label for labels in compress(members.values(), terms.forced) for label in labels]
            if (moments := _moments(chunks, recipe, roles, forced)) is not None:
                options["intercept"] &= recipe.intercept
                return Request((moments, None), options | _among(constraints, {*kept, *members}, header)._asdict())
            chunks = read()
        frame = gathered(chunks, header)
    data = (args.formula, frame) if args.formula else (frame, list(recipe.response) if several else recipe.response[0])
    predictors = list(_columns(recipe._replace(response=(), trials=None, offsets=(), strata=()), header))
    return Request(data, options | constraints._asdict() | roles, frame.index, predictors, by, several)


def _moments(
    chunks: Iterator[pd.DataFrame], recipe: Recipe, roles: dict[str, str], forced: list[Any]
) -> Moments | None:
    """None as soon as a forced factor proves large: its moments would grow as the square of its levels."""
    moments, levels = Moments(), {name: set[str]() for name in forced}
    for chunk in chunks:
        for name, seen in levels.items():
            seen.update(() if pd.api.types.is_numeric_dtype(chunk[name]) else chunk[name].dropna())
            if len(seen) >= LARGE:
                return None
        vectors = {role: chunk[name] for role, name in roles.items()}
        moments.update(chunk[list(recipe.effects)], chunk[recipe.response[0]], **vectors)
    return moments


def _family(args: Namespace) -> Family | str:
    if args.theta is not None and args.family != NegativeBinomial.name:
        raise UsageError(f"--theta is for --family {NegativeBinomial.name}. Give that too, or leave it out.")
    return (
        (args.family or implied_family(args.formula) or "gaussian")
        if args.theta is None
        else NegativeBinomial(args.theta)
    )


def _constraints(args: Namespace, header: list[str]) -> Constraints:
    return Constraints(
        include=names.terms(args.include, header),
        exclude=names.terms(args.exclude, header),
        groups=names.groups(args.group, header),
        exclusive=[names.terms([text], header) for text in args.exclusive],
        hierarchy=args.hierarchy,
        requires=names.requirements(args.requires, header),
        signs=names.signs(args.signs, header),
        max_correlation=args.max_correlation,
    )


def _among(constraints: Constraints, kept: set[Hashable], header: list[str]) -> Constraints:
    """The constraints for data that no longer have the excluded columns."""
    groups = {label: [name for name in group if name in kept] for label, group in constraints.groups.items()}
    gone = set(header) - kept
    return constraints._replace(
        requires={name: others for name, others in constraints.requires.items() if name in kept},
        signs={name: sign for name, sign in constraints.signs.items() if not belongs_to(name, gone)},
        exclude=(),
        groups={label: group for label, group in groups.items() if group},
        exclusive=[[name for name in rivals if name in kept] for rivals in constraints.exclusive],
    )


def _recipe(
    args: Namespace, header: list[str], roles: dict[str, str], by: list[str], family: Family
) -> tuple[Recipe, bool]:
    """What the library will make of the request, from the column names alone, and whether it is several searches."""
    if args.formula:
        from fastsubset._input.formula.responses import joint_recipe

        empty = read_table(pd.DataFrame(np.empty((0, len(header))), columns=header))
        recipe, responses = joint_recipe(args.formula, empty, RowOptions(**roles), by, family)
        return recipe, responses > 1 or bool(by)
    known = dict.fromkeys(header)
    if not (named := dict.fromkeys(names.column(name, known) for name in names.terms(args.response, known))):
        raise UsageError(f"Name the response with --response, or give a formula. The columns are {listing(header)}.")
    taken = {*named, *by, *roles.values()}
    return column_recipe([name for name in header if name not in taken], tuple(named)), len(named) > 1 or bool(by)


def _refuse_other_modes(args: Namespace) -> None:
    for mode in ("average", "compare", "ridge", "report", "exponentiate"):
        if getattr(args, mode):
            raise UsageError(f"--{mode} is for one search. Leave it out, or name one response and no --by.")


def _columns(recipe: Recipe, header: list[str]) -> Iterator[str]:
    trials, known = () if recipe.trials is None else (recipe.trials,), dict.fromkeys(header)
    for variable in (
        *recipe.response,
        *trials,
        *chain.from_iterable(recipe.effects.values()),
        *recipe.offsets,
        *recipe.strata,
    ):
        for label in variable.inputs if isinstance(variable, Derived) else [variable]:
            yield names.exact(str(label), known)


def _coded(recipe: Recipe) -> set[Hashable]:
    """The columns that the formula itself makes factors of."""
    derived = (variable for variable in chain.from_iterable(recipe.effects.values()) if isinstance(variable, Derived))
    return {label for variable in derived if _FACTOR.match(variable.text) for label in variable.inputs}


def _mentioned(formula: str, columns: list[str]) -> list[str]:
    return [name for name in columns if name in formula and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", formula)]


def _is_plain(recipe: Recipe) -> bool:
    """Whether the response and every term are columns as they stand."""
    return (
        recipe.plain
        and not (recipe.offsets or recipe.absorbed)
        and not any(isinstance(y, Derived) for y in recipe.response)
    )


def _checked(chunks: Iterator[pd.DataFrame], roles: dict[str, str]) -> Iterator[pd.DataFrame]:
    """Refuse what the library would refuse too, but by its row in the file, which a chunk alone does not tell."""
    for chunk in chunks:
        for role, name in roles.items():
            values = chunk[name]
            if not pd.api.types.is_numeric_dtype(values):
                raise DataError(f"Column {name!r} holds text, but --{role} needs numbers. Name another column.")
            if role != "offset" and (values < 0).any():
                row = values.lt(0).idxmax()
                raise DataError(
                    f"Column {name!r} is negative in row {row}, which --{role} cannot be. Use 0 to skip a row."
                )
        yield chunk
