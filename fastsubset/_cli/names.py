"""From names as they are typed on a command line to columns, terms and criteria."""

import inspect
import math
import re
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import fastsubset as fs
from fastsubset._core.errors import UsageError
from fastsubset._input.data.messages import unknown

from ._reader import tidy

_ITEM = re.compile(r"(?:`[^`]*`|\([^)]*\)|[^,])+")  # a comma in poly(x, 2) or `a, b` does not end a name
_NEEDS = re.compile(r"((?:`[^`]*`|\([^)]*\)|[^=`(])+)=(.+)")  # nor does the = in bs(x, df=4)
_SIGN = re.compile(r"(?:^|(?<=,))(.+?)=\s*([-+]1?|1)\s*(?:,|$)")


def match(name: str, columns: Collection[str]) -> str:
    """The column of this name, in another letter case if only one fits; otherwise the name itself."""
    bare = tidy(name.strip().strip("`"))
    alike = [bare] if bare in columns else [column for column in columns if column.casefold() == bare.casefold()]
    return alike[0] if len(alike) == 1 else name.strip()


def exact(name: str, columns: Collection[str]) -> str:
    """The name, which has to be a column's."""
    if name not in columns:
        raise unknown(name, columns, f"The file has no column {name!r}.")
    return name


def column(name: str, columns: Collection[str]) -> str:
    """The column that this name matches, which has to exist."""
    return exact(match(name, columns), columns)


def terms(lists: Iterable[str], columns: Collection[str]) -> list[str]:
    """The names in these comma-separated lists. They may be a formula's terms, so the library checks them."""
    names: list[str] = []
    for text in lists:
        names += [text] if match(text, columns) in columns else _ITEM.findall(text)
    return [match(name, columns) for name in names if name.strip()]


def groups(definitions: Iterable[str], columns: Collection[str]) -> dict[str, list[str]]:
    """Each LABEL=NAMES. A label that comes again gains more terms."""
    found: dict[str, list[str]] = {}
    for definition in definitions:
        label, _, members = definition.partition("=")
        if not (label.strip() and members):
            raise UsageError(f"--group needs a label and its terms, as in size=height,weight, not {definition!r}.")
        found.setdefault(label.strip(), []).extend(terms([members], columns))
    return found


def requirements(definitions: Iterable[str], columns: Collection[str]) -> dict[str, list[str]]:
    """Each TERM=NAMES. A term that comes again needs more."""
    found: dict[str, list[str]] = {}
    for definition in definitions:
        if not (parts := _NEEDS.fullmatch(definition)):
            raise UsageError(f"--requires needs a term and those it needs, as in dose2=dose, not {definition!r}.")
        found.setdefault(match(parts[1], columns), []).extend(terms([parts[2]], columns))
    return found


def signs(lists: Iterable[str], columns: Collection[str]) -> dict[str, int]:
    """Each NAME=+ or NAME=-, in comma-separated lists. A name may itself hold commas."""
    found: dict[str, int] = {}
    for text in lists:
        items = list(_SIGN.finditer(text))
        if not items or items[-1].end() < len(text):
            raise UsageError(f"--signs needs coefficients and their signs, as in age=+,price=-, not {text!r}.")
        for item in items:
            name, sign = match(item[1], columns), -1 if item[2].startswith("-") else 1
            if found.setdefault(name, sign) != sign:
                raise UsageError(f"--signs gives {name!r} two different signs. Keep one.")
    return found


class FileRows(NamedTuple):
    """A focus that is some of the file's rows, until they have been read."""

    first: int
    last: float


def split_criterion(text: str) -> list[str]:
    """The name and each setting. A colon with no setting after it belongs to a focus, as in fic:focus=a:b."""
    return re.split(r":(?=\w+=)", text) if re.match(r"fic:.*focus=", text, re.IGNORECASE) else text.split(":")


def criterion(text: str) -> Any:
    """A criterion's name, or its value if parameters follow, as in gprior:g=100:prior=binomial."""
    name, *settings = split_criterion(text)
    if name.lower() == "fic":
        return _focused(text, dict(setting.partition("=")[::2] for setting in settings))
    if not settings:
        return name
    classes = {public.lower(): public for public in fs.__all__ if public[0].isupper()}
    build: Any = getattr(fs, classes[name.lower()]) if name.lower() in classes else None
    if not hasattr(build, "bind"):
        raise UsageError(f"{name!r} is not a criterion that takes parameters. Remove {text.removeprefix(name)!r}.")
    parameters = {key: _value(value) for key, _, value in (setting.partition("=") for setting in settings)}
    signature = inspect.signature(build)
    try:
        signature.bind(**parameters)
    except TypeError:
        form = "".join(f":{parameter}=..." for parameter in signature.parameters)
        raise UsageError(f"{text!r} does not have the parameters of that criterion. Write {name}{form}") from None
    return build(**parameters)


def _focused(text: str, settings: dict[str, str]) -> Any:
    rows = re.fullmatch(r"all|(\d{1,18})(?:-(\d{1,18}))?", settings.get("row", "").lower())
    truncated = settings.get("truncated", "false").lower()
    focused = bool(rows) and "focus" not in settings if "row" in settings else "focus" in settings
    if not focused or truncated not in ("true", "false") or settings.keys() - {"focus", "row", "sigma2", "truncated"}:
        raise UsageError(
            f"{text!r} is not a form of FIC. Write fic:focus=COEFFICIENT, fic:row=12, fic:row=2-10 or fic:row=all, "
            "and then :sigma2=... or :truncated=true if you want them."
        )
    focus: Any = settings.get("focus")
    if rows:
        focus = FileRows(int(rows[1]), int(rows[2] or rows[1])) if rows[1] else FileRows(1, math.inf)
    return fs.FIC(focus, _value(settings["sigma2"]) if "sigma2" in settings else None, truncated == "true")


def _value(text: str) -> Any:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return text
