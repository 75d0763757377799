"""A formula as a recipe. Its columns are built by this layer, like those of a frame."""

import ast
import re
from collections.abc import Hashable
from dataclasses import dataclass

from fastsubset._core.errors import UsageError
from fastsubset._family.base import Family
from fastsubset._input.data.messages import check_distinct, cite, clip
from fastsubset._input.data.table import Table
from fastsubset._input.design.recipe import Derived, Recipe, Variable
from fastsubset._input.design.sample import RowOptions

from .expansion import expand
from .expression import Expression
from .scope import Scope
from .syntax import Token, parse_expression, spelling, tokens


def parse_formula(formula: str, table: Table, options: RowOptions, family: Family) -> Recipe:
    scope = Scope(table)
    reader = _Reader(scope)
    try:
        left, right = sides(scope.conceal(formula))
        response, trials = reader.response(left, family, weighted=options.weights is not None)
        taken = {label for variable in (*response, trials) for label in _inputs(variable)} | set(options.labels())
        rest = [label for label in table.labels if label not in taken]
        products, intercept = expand(tokens(right), reader.leaf, rest)
    except (SyntaxError, RecursionError, MemoryError) as error:  # the last is Python's for a parser that is too deep
        cause = scope.reveal(error.msg) if isinstance(error, SyntaxError) else "an expression is too long or too deep"
        raise UsageError(
            f"The formula {cite(formula)} cannot be read: {clip(cause, 200).rstrip('.')}. "
            "Check its brackets, write arithmetic and comparisons as I(...), and put odd names in `backticks`."
        ) from None

    effects, offsets = [], []
    for product in sorted(products, key=len):
        if any(isinstance(variable, _Offset) for variable in product):
            if len(product) > 1 or not isinstance(product[0], _Offset):
                raise UsageError("An offset cannot be part of an interaction. Add offset(...) as a term of its own.")
            offsets.append(product[0].variable)
        elif len(product) == 1 and product[0] in response:
            raise UsageError(f"The response {cite(product[0])} is on both sides of the ~. Remove it from the right.")
        else:
            effects.append(product)
    plain = all(len(effect) == 1 and not isinstance(effect[0], Derived) for effect in effects)
    labels = [_label(effect) for effect in effects]
    check_distinct(labels, "term")
    return Recipe(dict(zip(labels, effects, strict=True)), response, trials, tuple(offsets), intercept, plain)


@dataclass(frozen=True)
class _Offset:
    variable: Variable


class _Reader:
    """Turns the pieces of a concealed formula into variables. Equal expressions become one variable."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.expressions: dict[str, Expression] = {}

    def response(self, code: str, family: Family, weighted: bool) -> tuple[tuple[Variable, ...], Variable | None]:
        """The left side, which is arithmetic, except that a binomial one may be two counts. Also the trials."""
        code = code.strip()
        if code in self.scope.labels or re.fullmatch(r"\w+", code):
            return (self.scope.column(code),), None
        node = parse_expression(code)
        if isinstance(node, ast.Set) and len(node.elts) == 1:  # formulaic's {...}
            return (self._variable(node.elts[0]),), None
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            if not family.has_trials:
                raise UsageError("A formula has one response. To model a sum, write it as I(a + b).")
            return (self._variable(node.left), self._variable(node.right)), None
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div) and family.has_trials and not weighted:
            return (self._variable(node.left),), self._variable(node.right)
        return (self._variable(node, code),), None

    def leaf(self, token: Token) -> Variable:
        code = token.text
        is_attribute = "." in code and code.partition(".")[0] in self.scope.labels
        if token.kind == "name" and not is_attribute:
            return self.scope.column(code)
        node = parse_expression(code)
        match node:
            case ast.Call(func=ast.Name(id="offset"), args=[argument], keywords=[]):
                return _Offset(self._variable(argument))
        return self._variable(node, code)

    def _variable(self, node: ast.expr, code: str | None = None) -> Variable:
        if isinstance(node, ast.Name):
            return self.scope.column(node.id)
        expression = Expression(node, self.scope.reveal(spelling(code) if code else ast.unparse(node)), self.scope)
        return self.expressions.setdefault("".join(expression.text.split()) + expression.code, expression)


def sides(formula: str) -> tuple[str, str]:
    for token in tokens(formula):
        if (token.kind, token.text) == ("operator", "~"):
            split = token.end - 1
            if formula[:split].strip() and formula[split + 1 :].strip():
                return formula[:split], formula[split + 1 :]
            break
    raise UsageError("A formula needs a response, a ~ and some terms, as in 'y ~ a + b' or 'y ~ .'.")


def _inputs(variable: Variable) -> tuple[Hashable, ...]:
    return variable.inputs if isinstance(variable, Derived) else (variable,)


def _label(effect: tuple[Variable, ...]) -> Hashable:
    """A column keeps its own label, whatever its type."""
    return effect[0] if len(effect) == 1 and not isinstance(effect[0], Derived) else ":".join(map(str, effect))
