"""The options of the command, and its help."""

import codecs
import os
import re
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from fastsubset._core.errors import UsageError

EXAMPLE = Path(__file__).resolve().parent.parent / "data" / "prostate.csv"
CREDIT = "Prostate data of Stamey et al. (1989), from Julian Faraway's faraway package."
_EXAMPLE_RESPONSE = "lcavol"

_USAGE = """\
fastsubset FILE --response NAME [options]
       fastsubset FILE FORMULA [options]
       fastsubset --example [options]"""

_DESCRIPTION = """\
Exact best-subset regression. Prints the best model of each size and the winner
by BIC. With --criterion it looks only for the winner, which is far faster."""

_EPILOG = """\
NAMES are separated by commas, and an option that takes them can be repeated.

examples:
  fastsubset --example
  fastsubset houses.csv --response price
  fastsubset houses.csv --response price --criterion aic,bic --top 5
  fastsubset houses.csv --response price --compare
  fastsubset houses.csv --response price,rooms --by region
  fastsubset houses.csv --response price --criterion fic:focus=area,fic:row=12
  fastsubset houses.csv --response sold --family binomial --criterion aic
  fastsubset houses.csv -r price --exclude address --factor zip --max-size 8
  fastsubset houses.xlsx "log(price) ~ area * region + rooms" --sheet 2024
  cat houses.tsv | fastsubset - -r price -c ebic:gamma=0.5 --json

exit codes:
  0 success, 1 bad data, 2 bad usage, 3 any other failure, 130 interrupted"""

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

# The library's messages name its keywords.
_KEYWORDS = re.compile(
    r"(?<![\w'])(?:(?P<off>hierarchy|intercept)=False|(?P<long>m(?:in|ax)_size|time_limit|max_correlation)\b=?"
    r"|(?P<set>method|top|within|family)="
    r"|`(?P<quoted>include|exclude|absorb|exclusive|requires|signs|group(?=s`)|weights|frequencies|offset)s?`)"
)


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:].rstrip('.')}. See fastsubset --help.")


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version  # slow to import

        print("fastsubset", version("fastsubset"))
        parser.exit()


def parse(argv: Sequence[str] | None) -> Namespace:
    """The arguments, with a file and either a response or a formula unless they ask only to compile."""
    parser = build_parser()
    args = parser.parse_intermixed_args(argv)
    if args.file and "~" in args.file and not os.path.exists(args.file) and _may_lead(args):
        args.file, args.formula = args.formula, args.file  # the formula came first
    if args.compile:
        if args.file or args.example or args.report is not None:
            parser.error("--compile searches nothing, so pass it alone")
        return args
    if args.example:
        if args.file:
            parser.error("--example has its own data, so pass either it or a file")
        args.file = str(EXAMPLE)
        args.response = args.response or ([] if args.formula else [_EXAMPLE_RESPONSE])
    if not args.file:
        parser.error("name a file, or try --example")
    if args.formula and "~" not in args.formula:
        parser.error(f'{args.formula!r} is not a formula. Write one in quotes, as in "y ~ a + b", or use --response')
    if args.formula and args.response:
        parser.error("a formula names the response itself, so leave out --response")
    args.average |= args.within is not None
    if args.average and (args.ridge or args.compare):
        parser.error("an average is a mode of its own, so leave out --ridge and --compare")
    if not args.average and (args.seed is not None or args.tolerance is not None):
        parser.error("--seed and --tolerance steer an average, so pass --average too")
    if args.criterion and args.ridge:
        parser.error("ridge models have no criteria, so pass either --ridge or --criterion")
    if args.compare and args.ridge:
        parser.error("ridge models have no criteria, so pass either --ridge or --compare")
    if args.report and args.criterion and not args.compare and args.top is None:
        args.top = 10  # the report shows the winner's rivals
    return args


def build_parser() -> ArgumentParser:
    parser = _Parser("fastsubset", _USAGE, _DESCRIPTION, _EPILOG, [], RawDescriptionHelpFormatter, allow_abbrev=False)
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help="CSV, TSV, xlsx or Parquet; - for standard input")
    add("formula", nargs="?", metavar="FORMULA", help='such as "y ~ a*b + log(c)"; a dot means all other columns')
    several: dict[str, Any] = {"action": "append", "default": [], "metavar": "NAMES"}
    add("-r", "--response", **several, help="the column to explain by all the others; or several, a search for each")
    add("--by", **several, help="search each group of rows that these columns make")
    add("--example", action="store_true", help="use the prostate data of Stamey et al. (1989)")
    add("--compile", action="store_true", help="compile the search ahead of time, and exit")
    add("--version", action=_Version, nargs=0, help="show the version, and exit")
    for section in (_add_goal, _add_average, _add_model, _add_search, _add_file, _add_output):
        section(parser)
    return parser


def in_flags(message: str) -> str:
    """The message with the library's keywords spelled as the command's options."""

    def flag(match: re.Match[str]) -> str:
        if match["off"]:
            return f"--no-{match['off']}"
        name = match["long"] or match["set"] or match["quoted"]
        return "--" + name.replace("_", "-") + " " * match[0].endswith("=")

    return _KEYWORDS.sub(flag, message)


def _add_goal(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("what to find").add_argument
    criteria = "aic, aicc, bic, cp, tic, press and others; a parameter follows a colon, as in ebic:gamma=0.5"
    add("-c", "--criterion", action="append", default=[], metavar="NAMES", help=criteria)
    add("--compare", action="store_true", help="show each criterion's winner, and how the others rate it")
    add("--top", type=int, metavar="N", help="models to keep for each size or criterion (default: 1)")
    add("--min-size", type=int, metavar="N", help="fewest coefficients, without the intercept")
    add("--max-size", type=int, metavar="N", help="most coefficients, without the intercept")
    add("--ridge", type=float, metavar="PENALTY", help="add this times the squared coefficients to the RSS")


def _add_average(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "averaging", "Here --method is exhaustive, certified or sample, and --top is 10."
    ).add_argument
    add("--average", action="store_true", help="weigh all the models by one criterion, and average them")
    add("--within", metavar="SET", help="average a set: a largest delta such as 2, 95%%, occam or strict")
    add("--seed", type=int, metavar="N", help="of the draws, if the models are sampled (default: 0)")
    add(
        "--tolerance",
        type=float,
        metavar="ERROR",
        help="the error allowed in each inclusion (default: 0.001 certified, 0.0025 sampled)",
    )


def _add_model(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    names: dict[str, Any] = {"action": "append", "default": [], "metavar": "NAMES"}
    add(
        "--family",
        metavar="NAME",
        help="gaussian (default), binomial, poisson, gamma, negative_binomial, quasibinomial or quasipoisson; "
        "a formula with Surv(time, event) implies cox",
    )
    add("--link", metavar="NAME", help="for a binomial response: logit (default), probit or cloglog")
    add("--theta", metavar="X", type=float, help="fix that of a negative binomial response (default: fitted)")
    add("--include", **names, help="terms that every model holds")
    add("--exclude", **names, help="terms that no model holds")
    add("--absorb", **names, help="factors whose fixed effects every model holds, and no table lists")
    add("--factor", **names, help="columns whose values are levels, whatever they look like")
    add("--group", action="append", default=[], metavar="LABEL=NAMES", help="terms that enter and leave together")
    add("--exclusive", **names, help="a set of terms of which a model holds at most one")
    add("--requires", action="append", default=[], metavar="TERM=NAMES", help="terms that a model with TERM must hold")
    add("--signs", action="append", default=[], help="that coefficients must have, as in age=+,price=-")
    add("--max-correlation", type=float, metavar="R", help="keep apart numeric terms that correlate beyond this")
    add("--no-hierarchy", dest="hierarchy", action="store_false", help="allow an interaction without its margins")
    add("--no-intercept", dest="intercept", action="store_false", help="fit no intercept")
    add("--weights", metavar="NAME", help="the column of each row's precision, or binomial trials")
    add("--frequencies", metavar="NAME", help="the column of how many times each row counts")
    add("--offset", metavar="NAME", help="the column of a known part of the linear predictor")


def _add_search(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("search").add_argument
    add("--method", metavar="NAME", help="exhaustive (default), or the inexact forward, backward or stepwise")
    add("--threads", type=int, metavar="N", help="default: one for each core")
    add("--time-limit", type=float, metavar="SECONDS", help="stop then, with the best so far")
    add("--checkpoint", metavar="PATH", help="save the search to this file, and resume from it")
    add("--progress", action="store_const", const=True, help="show a bar (default: on a terminal)")
    add("--no-progress", dest="progress", action="store_const", const=False, help="never show it")


def _add_file(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "file", "The separator, decimal mark and header are found from the file."
    ).add_argument
    add("--separator", type=_separator, metavar="CHARACTER", help="between cells; or the word tab or space")
    add("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    add("--header-row", type=_row, metavar="N", help="the row of column names; the first row is 1")
    skipped = "rows to leave out, such as units under the header: 2, or 2-3,40"
    add("--skip-rows", type=_rows, action="extend", default=[], metavar="ROWS", help=skipped)
    add("--missing", action="append", default=[], metavar="TEXT", help="one more mark of a missing value, such as ?")
    add("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="such as cp1252 (default: utf-8)")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


def _add_output(parser: ArgumentParser) -> None:
    output = parser.add_argument_group("output")
    report = "also write a web page with plots; with --criterion, --top is then 10"
    output.add_argument("--report", metavar="FILE.html", help=report)
    output.add_argument("--exponentiate", action="store_true", help="show odds, rate or hazard ratios in summaries")
    add = output.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print the table and the winner as JSON")
    add("--csv", action="store_true", help="print the table as CSV")


def _may_lead(args: Namespace) -> bool:
    """Whether the first argument can be the formula, and not a mistyped path."""
    return not args.response and "~" not in (args.formula or "")


def _separator(text: str) -> str:
    separator = _SEPARATOR_NAMES.get(text.lower(), text)
    if len(separator) != 1 or separator in '"\r\n' or not separator.isascii():
        raise ArgumentTypeError(f"{text!r} is not one character, tab or space")
    return separator


def _row(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 100_000:
        raise ArgumentTypeError(f"{text!r} is not a row from 1 to 100,000")
    return int(text)


def _rows(text: str) -> list[range]:
    ends = [re.fullmatch(r" *(\d{1,18})(?:-(\d{1,18}))? *", item) for item in text.split(",")]
    rows = [range(int(end[1]), int(end[2] or end[1]) + 1) if end else range(0) for end in ends]
    if not all(span and span.start for span in rows):
        raise ArgumentTypeError(f"{text!r} is not a list of rows, such as 2 or 2-3,40. The first row is 1")
    return rows


def _encoding(text: str) -> str:
    try:
        "a".encode(text)
    except LookupError:
        raise ArgumentTypeError(f"{text!r} is not the name of a text encoding") from None
    return "utf-8-sig" if codecs.lookup(text).name == "utf-8" else text
