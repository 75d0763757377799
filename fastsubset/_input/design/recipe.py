"""What to read from a table: the effects that may enter a model, the response and the offsets."""

import keyword
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from fastsubset._input.data.messages import cite, clip, unknown
from fastsubset._input.data.table import Table
from fastsubset._input.data.values import Values


class Derived(ABC):
    """A variable that is computed from columns, such as log(x). Any other variable is a column's label."""

    text: str
    inputs: tuple[Hashable, ...]

    @abstractmethod
    def evaluate(self, table: Table) -> Values: ...

    @abstractmethod
    def relearned(self, table: Table) -> "Derived":
        """A copy that has learned its knots and means from these rows alone, or itself if it learns nothing."""

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return cite(self.text)


Variable = Hashable
Effect = tuple[Variable, ...]  # one variable, or the interaction of several


class Recipe(NamedTuple):
    effects: dict[Hashable, Effect]  # by label, in input order
    response: tuple[Variable, ...] = ()  # empty if it is not in the table; two for counts, or a time and an event
    trials: Variable | None = None  # of a response written as successes / trials
    offsets: tuple[Variable, ...] = ()
    intercept: bool = True
    plain: bool = True  # each effect is the column of the same label
    strata: tuple[Variable, ...] = ()
    absorbed: tuple[Variable, ...] = ()


class Explained(NamedTuple):
    """One of several responses."""

    label: Hashable
    variable: Variable  # what to read; None if it is two columns
    inputs: tuple[Hashable, ...]  # the columns that this needs, if it is in the table
    left: str = ""  # of its formula


def column_recipe(labels: Iterable[Hashable], response: tuple[Variable, ...] = ()) -> Recipe:
    return Recipe({label: (label,) for label in labels}, response)


def read_variable(variable: Variable, table: Table) -> Values:
    derived = isinstance(variable, Derived)
    for label in variable.inputs if isinstance(variable, Derived) else (variable,):
        if label not in table.positions:
            use = f", which {clip(str(variable))} needs" if derived else ""
            raise unknown(label, table.labels, f"The data have no column {cite(label)}{use}.")
    return variable.evaluate(table) if isinstance(variable, Derived) else table.read(variable)


def is_plain_name(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name)


def quote(variable: Variable) -> str:
    """A variable as a formula spells it."""
    name = str(variable)
    if isinstance(variable, Derived) or is_plain_name(name):
        return name
    return f"Q({name!r})" if "`" in name or "\\" in name or not name else f"`{name}`"
