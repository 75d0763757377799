"""The names that a formula can use."""

import ast
import builtins
import copy
import keyword
import re
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import pandas as pd

from fastsubset._core.errors import UsageError, caller
from fastsubset._input.data.messages import check_distinct, cite, clip, unknown
from fastsubset._input.data.table import Table
from fastsubset._input.design.recipe import quote

from .functions import FUNCTIONS, RESERVED
from .syntax import STRING

_WORD = re.compile(rf"`(?P<ticked>[^`]*)`|Q\(\s*(?P<quoted>{STRING})\s*\)|{STRING}|(?P<bare>[\w.]+)|\^")
_ALIAS = re.compile(r"_column\d+_")
_EXPRESSION_KEYWORDS = {"and", "or", "not", "in", "is", "if", "else", "for", "lambda", "None", "True", "False"}

Names = tuple[dict[str, Any], ...]  # the caller's namespaces

_borrowed = ContextVar[Names | None]("names", default=None)


@contextmanager
def borrowing(names: Names) -> Iterator[None]:
    """Read formulas with these as the caller's names, on a thread or in a process that has no sight of the caller."""
    token = _borrowed.set(names)
    try:
        yield
    finally:
        _borrowed.reset(token)


class Scope:
    """The names in a formula: first the columns, then the caller's own, then the functions that we provide."""

    def __init__(self, table: Table) -> None:
        check_distinct([str(label) for label in table.labels], "column")
        self.n = table.n
        self.columns = {str(label): label for label in table.labels}
        self.aliases = {name: f"_column{j}_" for j, name in enumerate(self.columns)}
        self.labels = self.columns | {alias: self.columns[name] for name, alias in self.aliases.items()}
        frame = caller()[0]
        self.namespaces = _borrowed.get() or (frame.f_locals, frame.f_globals)

    def callers(self, code: str) -> Names:
        """Those of the caller's names that some code could use."""
        words = set(re.findall(r"\w+", code)) - (self.labels.keys() - set(re.findall(r"(\w+)\s*\(", code)))
        return tuple({word: names[word] for word in words if word in names} for names in self.namespaces)

    def conceal(self, formula: str) -> str:
        """Replace each name that Python could not parse by an alias, and R's ^ by **."""

        def replace(match: re.Match[str]) -> str:
            if match["ticked"] is not None or match["quoted"]:
                name = ast.literal_eval(match["quoted"]) if match["quoted"] else match["ticked"]
                return self.aliases[str(self.column(name))]
            name = match["bare"]
            if name in self.columns and _needs_alias(name):
                return self.aliases[name]
            return "**" if match[0] == "^" else match[0]

        return _WORD.sub(replace, formula)

    def reveal(self, code: str) -> str:
        return _ALIAS.sub(lambda match: quote(self.labels.get(match[0], match[0])), code)

    def column(self, name: str) -> Hashable:
        if name not in self.labels:
            raise self._no_column(name)
        return self.labels[name]

    def capture(self, name: str, called: bool) -> dict[str, Any]:
        """The caller's own value of a name that is no column, unless ours serves."""
        for namespace in () if name in RESERVED else self.namespaces:
            if name in namespace and (callable(value := namespace[name]) or not called):
                if isinstance(value, np.ndarray | pd.Series | pd.DataFrame) and value.shape[:1] == (self.n,):
                    raise UsageError(f"The formula uses {cite(name)}, which is outside the data. Add it as a column.")
                if name in FUNCTIONS and (value is FUNCTIONS[name] or (name == "log" and value is np.log)):
                    return {}
                return {name: copy.copy(value) if isinstance(value, list | dict | np.ndarray) else value}
        if name in FUNCTIONS or hasattr(builtins, name):
            return {}
        if called and not self._containing(name):
            raise unknown(
                name,
                [key for key in FUNCTIONS if callable(FUNCTIONS[key])],
                f"The formula calls {cite(name)}, which is not a known function.",
            )
        raise self._no_column(name)

    def _no_column(self, name: str) -> UsageError:
        complaint = f"The formula uses {cite(name)}, which is not a column of the data."
        if column := clip(self._containing(name)):
            return UsageError(f"{complaint} If you mean the column {column!r}, write it in backticks: `{column}`.")
        return unknown(name, self.columns, complaint)

    def _containing(self, name: str) -> str:
        """A column that has this name as one of its words, if there is one."""
        return next((c for c in self.columns if c != name and name in re.findall(r"[\w.]+", c)), "")


def _needs_alias(name: str) -> bool:
    if keyword.iskeyword(name):
        return name not in _EXPRESSION_KEYWORDS
    return name[0].isalpha() and not (name.isascii() and name.isidentifier())
