"""What the report says."""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from fastsubset import cross_validate, plots
from fastsubset._cli.arguments import CREDIT
from fastsubset._cli.request import Request
from fastsubset._core.errors import FastSubsetError, FastSubsetWarning, UsageError
from fastsubset._results import Comparison, Model, Result
from fastsubset._results.averages import Average
from fastsubset._results.show.display import figure, figures, listed
from fastsubset.plots._averages import likeliest
from fastsubset.plots._canvas import PANEL, axes, mark
from fastsubset.plots._ranking import differences, ranking, table_of
from fastsubset.plots._residuals import Panel, residual_panels

from . import markup
from .markup import folded, table, text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RIVALS, _MOST_ROWS, _OPEN_ROWS = 10, 1000, 15
_VALIDATING = 60.0  # seconds, unless there is a --time-limit
_RIVALS_KEY = "Each is delta behind the winner, to which it adds (+) or from which it drops (−) the terms shown."
# The options that change the answer.
_LISTS = ("criterion", "include", "exclude", "factor", "group", "exclusive", "requires", "signs", "missing")
_VALUES = (
    *("sheet", "header_row", "decimal", "weights", "frequencies", "offset", "min_size", "max_size", "top"),
    *("max_correlation", "ridge", "method", "within", "seed", "tolerance", "time_limit"),
)


def page(result: Result | Average, request: Request, args: Namespace) -> str:
    averaged = isinstance(result, Average)
    status = " ".join(result._status) if isinstance(result, Average) else result._origin.status
    sure = result.exact if isinstance(result, Average) else result.proven
    parts = [text("p", status, "sure" if sure else "doubt"), *_data(result, request, args)]
    if len(result) and (winners := _winners(table_of(result))):
        parts += [*_summaries(winners, args.exponentiate), *_rivals(result)]
        parts += _average(result, args.exponentiate) if isinstance(result, Average) else []
        parts += [] if args.ridge else _residuals(*next(iter(winners.items())), request)
        parts += _held_out(table_of(result), request) if result._origin.family.has_trials else []
    else:
        parts += [text("h2", "Winners"), text("p", "The search found no model with a finite criterion.")]
    title = f"{'Model average' if averaged else 'Best subsets'} for {result._origin.encoder.response}"
    return markup.document(title, parts)


def _data(result: Result | Average, request: Request, args: Namespace) -> Iterator[str]:
    encoder = result._origin.encoder.shown
    frame = request.data[1 if args.formula else 0].dropna(axis="columns", how="all")  # unused columns were not read
    incomplete = int(frame.isna().any(axis="columns").sum())
    source = CREDIT if args.example else "Standard input" if args.file == "-" else Path(args.file).name
    facts = {
        "Source": source,
        "Formula" if args.formula else "Response": args.formula or encoder.response,
        "Family": result._origin.family.label,
        "Rows": f"{len(frame):,} read, {incomplete:,} with missing values; n = {result.n:,}",
        "Terms": f"{len(encoder.terms):,} candidates",
        "Options": " ".join(_options(args)) or "the defaults",
    }
    yield text("h2", "Data")
    yield markup.facts(facts)
    described = pd.DataFrame([_describe(name, values) for name, values in frame.items()]).fillna("")
    columns = table({str(name): values.tolist() for name, values in described.items()}, "column")
    yield columns if len(described) <= _OPEN_ROWS else folded(f"The {len(described):,} columns that were read", columns)


def _options(args: Namespace) -> Iterator[str]:
    yield from (f"--{name} {value}" for name in _LISTS for value in getattr(args, name))
    yield from (f"--{name.replace('_', '-')} {v}" for name in _VALUES if (v := getattr(args, name)) is not None)
    yield from (f"--skip-rows {rows[0]}" + f"-{rows[-1]}" * (len(rows) > 1) for rows in args.skip_rows)
    yield from (f"--no-{name}" for name in ("hierarchy", "intercept") if not getattr(args, name))


def _describe(name: object, values: "pd.Series[float]") -> dict[str, str]:
    numeric = pd.api.types.is_numeric_dtype(values)
    kind = "numbers" if numeric else f"{values.nunique():,} levels"
    measures = values.agg(["mean", "std", "min", "max"]).dropna().map(figure).to_dict() if numeric else {}
    cells = {"column": str(name), "holds": kind, "missing": f"{values.isna().sum():,}"}
    return cells | {measure: measures.get(measure, "") for measure in ("mean", "std", "min", "max")}


def _winners(found: Result) -> dict[str, Model]:
    """Each distinct winner, under the criteria that chose it."""
    chosen: dict[tuple[object, ...], tuple[Model, list[str]]] = {}
    for name in found.criteria if found._ratings else [None]:
        ranked = ranking(found, name)
        if ranked.best is not None:
            model = found.best(name)
            chosen.setdefault(model.terms, (model, []))[1].append(ranked.name)
    return {listed(names): model for model, names in chosen.values()}


def _summaries(winners: dict[str, Model], exponentiate: bool) -> Iterator[str]:
    yield text("h2", "Winners" if len(winners) > 1 else "Winner")
    for names, model in winners.items():
        yield text("h3", f"Best by {names}")
        yield model.summary(exponentiate=exponentiate)._repr_html_()
        if model.size and not model._origin.ridge:
            yield markup.plots([partial(plots.coefficients, model, exponentiate=exponentiate)])


def _rivals(result: Result | Average) -> Iterator[str]:
    found = table_of(result)
    ranked = ranking(found)
    columns = dict(result._pages(None)[0].columns)
    yield text("h2", "Rivals")
    if isinstance(result, Comparison):
        yield text("p", "How much worse the winner by each row's criterion is than the column's own winner.", "note")
        deltas = {str(name): figures(values.tolist()) for name, values in result.delta.items()}
        yield table({"winner by": columns[""], "size": columns["size"]} | deltas | {"terms": columns["terms"]}, "terms")
    else:
        every_size = found._ratings is None
        scope = "Among the best of each size, these" if every_size else "Of the models that were kept, these"
        yield text("p", f"{scope} come closest by {ranked.name}. {_RIVALS_KEY}", "note")
        rows, near = ranked.closest(_RIVALS), columns | {"delta": figures(ranked.delta.tolist())}
        names = [name for name in ("size", ranked.name, "delta", "weight", "r2", "separated") if name in near]
        which, terms = found._models.which, found._origin.encoder.terms
        changes = [", ".join(differences(which[row], which[rows[0]], terms)) or "(the winner)" for row in rows]
        yield table({name: [near[name][row] for row in rows] for name in names} | {"terms": changes}, "terms")
    extent = "The whole table" if len(found) <= _MOST_ROWS else f"The first {_MOST_ROWS:,} of {len(found):,} models"
    yield folded(extent, table({name: cells[:_MOST_ROWS] for name, cells in columns.items()}, "terms"))
    # A comparison holds only winners, so a curve through them would say little.
    criteria = () if isinstance(result, Comparison) else found.criteria[: None if found._ratings else 2] or [None]
    yield markup.plots([*(partial(plots.criterion, result, name) for name in criteria), partial(plots.grid, result)])


def _average(mixed: Average, exponentiate: bool) -> Iterator[str]:
    yield text("h2", "Weights and inclusion")
    yield markup.plots([partial(plots.weights, mixed), partial(plots.inclusion, mixed)])
    yield text("h2", "Averaged coefficients")
    yield mixed.summary(exponentiate=exponentiate)._repr_html_()
    key = "The bar is the probability of exactly 0. The curve is the density of the rest, and peaks at its probability."
    yield text("p", f"Posteriors of the likeliest coefficients. {key}", "note")
    yield markup.plots(partial(plots.posterior, mixed, name) for name in likeliest(mixed))


def _residuals(names: str, model: Model, request: Request) -> Iterator[str]:
    X, y = (request.data[1], None) if isinstance(request.data[0], str) else request.data

    def drawn(draw: Panel) -> "Axes":
        draw(ax := axes(None, PANEL))
        return mark(ax, model)

    yield text("h2", f"Residuals of the best by {names}")
    if not model._origin.family.needs_rows:
        yield text("p", "Numbers are the file's rows of most influence. The orange line joins local means.", "note")
    yield markup.plots(partial(drawn, draw) for draw in residual_panels(model, X, y).values())


def _held_out(found: Result, request: Request) -> Iterator[str]:
    """The search is repeated without each fold, so the predictions owe nothing to the rows that they are for."""
    name = found.criteria[0]
    criterion = found._ratings[name].criterion if found._ratings else name
    options = {key: value for key, value in request.options.items() if key not in ("top", "checkpoint", "method")}
    options |= {"method": found.method, "time_limit": options.get("time_limit") or _VALIDATING}
    yield text("h2", f"Held-out predictions by {name}")
    try:
        if found.method == "exhaustive" and not found.proven:
            raise UsageError("The search was cut short, and ten more would be too.")
        with warnings.catch_warnings(action="ignore", category=FastSubsetWarning):  # the search has given them
            cv = request._replace(options=options).call(cross_validate, criterion=criterion)
    except FastSubsetError as error:
        yield text("p", f"There is no cross-validation. {error}", "note")
        return
    doubt = "" if cv.proven else f" {cv._record.status[0]}"
    yield text(
        "p", f"In {cv.count} folds, each with a search of its own, the AUC is {cv.table['auc'].iloc[0]:.3f}.{doubt}"
    )
    yield markup.plots([partial(plots.calibration, cv)])
