"""A formula as a recipe. Its columns are built by this layer, like those of a frame."""

import ast
import re
from collections.abc import Hashable
from dataclasses import dataclass

from fastsubset._core.errors import UsageError
from fastsubset._family.base import Family
from fastsubset._family.families import implied_family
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
        taken = {label for variable in reader.strata(right) for label in _inputs(variable)}
        products, intercept = expand(tokens(right), reader.leaf, [label for label in rest if label not in taken])
    except (SyntaxError, RecursionError, MemoryError) as error:  # the last is Python's for a parser that is too deep
        cause = scope.reveal(error.msg) if isinstance(error, SyntaxError) else "an expression is too long or too deep"
        raise UsageError(
            f"The formula {cite(formula)} cannot be read: {clip(cause, 200).rstrip('.')}. "
            "Check its brackets, write arithmetic and comparisons as I(...), and put odd names in `backticks`."
        ) from None

    effects, offsets = [], []
    strata: list[Variable] = []
    for product in sorted(products, key=len):
        if any(isinstance(variable, _Offset) for variable in product):
            if len(product) > 1 or not isinstance(product[0], _Offset):
                raise UsageError("An offset cannot be part of an interaction. Add offset(...) as a term of its own.")
            offsets.append(product[0].variable)
        elif any(isinstance(variable, _Strata) for variable in product):
            if not family.has_times:
                raise UsageError("strata(...) is for a Surv(time, event) response. Here, add the factor as a term.")
            if len(product) > 1 or not isinstance(product[0], _Strata):
                raise UsageError("strata(...) cannot be part of an interaction. For a slope in each, add x:C(g).")
            strata += product[0].variables
        elif len(product) == 1 and product[0] in response:
            raise UsageError(f"The response {cite(product[0])} is on both sides of the ~. Remove it from the right.")
        else:
            effects.append(product)
    plain = all(len(effect) == 1 and not isinstance(effect[0], Derived) for effect in effects)
    labels = [_label(effect) for effect in effects]
    check_distinct(labels, "term")
    named = dict(zip(labels, effects, strict=True))
    return Recipe(named, response, trials, tuple(offsets), intercept, plain, tuple(dict.fromkeys(strata)))


@dataclass(frozen=True)
class _Offset:
    variable: Variable


@dataclass(frozen=True)
class _Strata:
    variables: tuple[Variable, ...]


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
        if (implied := implied_family(code)) and isinstance(node, ast.Call):
            return self._timed(node, implied, family), None
        if isinstance(node, ast.Set) and len(node.elts) == 1:  # formulaic's {...}
            return (self._variable(node.elts[0]),), None
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            if not family.has_trials:
                raise UsageError("A formula has one response. To model a sum, write it as I(a + b).")
            return (self._variable(node.left), self._variable(node.right)), None
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div) and family.has_trials and not weighted:
            return (self._variable(node.left),), self._variable(node.right)
        return (self._variable(node, code),), None

    def _timed(self, call: ast.Call, implied: Family, family: Family) -> tuple[Variable, ...]:
        name = implied.wrapper
        if family.wrapper != name:
            raise UsageError(f"{name}(...) is the response of family={implied.name!r}. Leave family out.")
        given = dict(zip(("time", "event"), call.args, strict=False)) | {one.arg: one.value for one in call.keywords}
        if len(call.args) + len(call.keywords) != 2 or set(given) != {"time", "event"}:
            raise UsageError(
                f"Write the response as {name}(time, event). Only right censoring is covered, so a row has no time of "
                "entry; and if no row is censored, add a column of ones as the event."
            )
        return self._variable(given["time"]), self._variable(given["event"])

    def strata(self, code: str) -> list[Variable]:
        """Those of the right side. A dot leaves their columns out."""
        leaves = [self.leaf(token) for token in tokens(code) if re.match(r"strata\s*\(", token.text)]
        return [variable for leaf in leaves if isinstance(leaf, _Strata) for variable in leaf.variables]

    def leaf(self, token: Token) -> Variable:
        code = token.text
        is_attribute = "." in code and code.partition(".")[0] in self.scope.labels
        if token.kind == "name" and not is_attribute:
            return self.scope.column(code)
        node = parse_expression(code)
        match node:
            case ast.Call(func=ast.Name(id="offset"), args=[argument], keywords=[]):
                return _Offset(self._variable(argument))
            case ast.Call(func=ast.Name(id="strata"), args=[_, *_], keywords=[]):
                return _Strata(tuple(map(self._variable, node.args)))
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
