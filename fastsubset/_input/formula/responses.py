"""A formula with several responses, as in 'a + b ~ .'."""

import re
from collections.abc import Collection, Hashable, Mapping
from typing import Any, NamedTuple

from fastsubset._family.base import Family
from fastsubset._input.data.table import Table
from fastsubset._input.design.recipe import Derived, Explained, Recipe
from fastsubset._input.design.sample import RowOptions

from .expression import Expression
from .parsing import parse_formula, sides
from .scope import Names, Scope
from .syntax import tokens

_ACROSS_ROWS = r"\b(?:diff|cum\w+|interaction)\b"


class SplitFormula(NamedTuple):
    targets: list[Explained]
    right: str
    mentioned: set[Hashable]  # the columns that the right side names
    names: Names  # the caller's own that it uses


def split_formula(formula: str, table: Table, family: Family, per_row: Mapping[str, Any]) -> SplitFormula:
    """A binomial 'a + b' stays one response, of successes and failures."""
    scope = Scope(table)
    try:
        left, right = sides(concealed := scope.conceal(formula))
        lefts = [left] if family.has_trials else _summands(left)
    except SyntaxError:
        parse_formula(formula, table, RowOptions(), family)  # which says what is wrong
        raise
    targets = []
    for code in map(str.strip, lefts):
        text = scope.reveal(code)
        if code in scope.labels:
            targets.append(Explained(scope.labels[code], scope.labels[code], (scope.labels[code],), text))
            continue
        recipe = parse_formula(f"{text} ~ 1", table, RowOptions(per_row["weights"]), family)
        variables = [*recipe.response, *([] if recipe.trials is None else [recipe.trials])]
        inputs = [label for one in variables for label in (one.inputs if isinstance(one, Derived) else [one])]
        only = variables[0] if len(variables) == 1 else None
        targets.append(Explained(text if only is None else str(only), only, tuple(inputs) or table.labels[:1], text))
    mentioned = {scope.labels[word] for word in re.findall(r"\w+", right) if word in scope.labels}
    return SplitFormula(targets, scope.reveal(right), mentioned, scope.callers(concealed))


def joint_recipe(
    formula: str, table: Table, options: RowOptions, by: Collection[Hashable], family: Family
) -> tuple[Recipe, int]:
    """The first response's recipe with the others' columns added to its response, and the number of responses."""
    targets, right, mentioned, _ = split_formula(formula, table, family, options._asdict())
    if len(targets) == 1 and not by:
        return parse_formula(formula, table, options, family), 1
    others = dict.fromkeys(label for target in targets[1:] for label in target.inputs)
    hidden = {*others, *by} - mentioned - set(targets[0].inputs)
    shown = table.part([label for label in table.labels if label not in hidden])
    recipe = parse_formula(f"{targets[0].left} ~ {right}", shown, options, family)
    return recipe._replace(response=(*recipe.response, *others)), len(targets)


def is_rowwise(variable: Expression) -> bool:
    """Whether an expression that has been read would have had the same values in any group of the rows."""
    learned = variable.constants or (variable.states and not variable.as_given)
    return not (learned or variable.opaque or variable.handles_gaps or re.search(_ACROSS_ROWS, variable.code))


def _summands(code: str) -> list[str]:
    cuts, depth = [0], 0
    for token in tokens(code):
        if token.kind == "operator":
            depth += (token.text == "(") - (token.text == ")")
            cuts += [token.end] * (token.text == "+" and not depth)
    return [code[start : stop - 1] for start, stop in zip(cuts, [*cuts[1:], len(code) + 1], strict=True)]
