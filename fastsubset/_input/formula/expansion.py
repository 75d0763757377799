"""Multiply out the operators of a right-hand side as R does, within the limits.

formulaic reads the intercept and %in% otherwise, cannot be stopped, and forms p**k products for (...)**k.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from fastsubset._core.errors import UsageError, warn
from fastsubset._input.data.limits import MAX_COLUMNS, MAX_PRODUCTS
from fastsubset._input.data.messages import cite, clip, listing
from fastsubset._input.design.recipe import Effect, Variable, quote

from .syntax import Token

Sum = dict[frozenset[Variable], Effect]  # distinct products in order

_BINARY = {"+": 1, "-": 1, "*": 2, "/": 2, "%in%": 3, ":": 4}
_PRECEDENCE = {"(": 0, **_BINARY, "negate": 5}


def expand(
    tokens: Iterator[Token], variable: Callable[[Token], Variable], rest: Sequence[Variable]
) -> tuple[list[Effect], bool]:
    """The products of a right-hand side, and whether it has an intercept. `rest` is what `.` means."""
    algebra = _Algebra(rest)
    wants_term = True
    for token in tokens:  # not by recursion: a long sum is a deep tree
        symbol = token.text if token.kind == "operator" else None
        if symbol == "|":
            raise UsageError(
                "There are no random effects here, so | has no meaning between terms. "
                "Add the grouping as a factor, C(g), or write a logical 'or' as I(a | b)."
            )
        if symbol not in (None, "(", ")", "**", *_BINARY):
            raise UsageError(f"{symbol!r} has no meaning between terms. Remove it, or write arithmetic as I(...).")
        if wants_term and symbol is None:
            algebra.sums.append(algebra.value(token.text) if token.kind == "value" else _sum([(variable(token),)]))
            wants_term = False
        elif wants_term and symbol in ("(", "-", "+"):
            if symbol != "+":
                algebra.push("(" if symbol == "(" else "negate")
        elif not wants_term and symbol in _BINARY:
            algebra.reduce(_BINARY[symbol])
            algebra.push(symbol)
            wants_term = True
        elif not wants_term and symbol == "**":
            algebra.power(next(tokens, token).text)
        elif not wants_term and symbol == ")":
            algebra.reduce(1)
            if not algebra.pending:
                raise SyntaxError("a bracket is never opened")
            algebra.pending.pop()
        else:
            raise SyntaxError(f"{'a term' if wants_term else 'an operator'} is missing before {cite(token.text)}")
    if wants_term:
        raise SyntaxError("a term is missing at its end")
    algebra.reduce(1)
    if algebra.pending:
        raise SyntaxError("a bracket is never closed")
    if algebra.idle_powers:
        warn(
            f"A power in a formula crosses terms, so it leaves {listing(algebra.idle_powers)} unchanged. "
            "For arithmetic, use I(), as in I(x^2)."
        )
    return list(algebra.sums.pop().values()), algebra.intercept


class _Algebra:
    """Wilkinson and Rogers' (1973) operators, on a stack. Each may overwrite its operands.

    The intercept is no term: the last 0 or 1 decides it, wherever that stands.
    """

    def __init__(self, rest: Sequence[Variable]) -> None:
        self.rest = rest
        self.sums: list[Sum] = []
        self.pending: list[str] = []  # operators that wait for their right side
        self.removing = False  # an odd number of those are minus signs
        self.intercept = True
        self.idle_powers: dict[str, None] = {}
        self.work = 0

    def value(self, text: str) -> Sum:
        if text == ".":
            return _add({}, _sum((label,) for label in self.rest))
        if text not in ("0", "1"):
            raise UsageError(
                f"The formula has the value {clip(text)} as a term. Write arithmetic as I(2 * x), "
                f"and a column with that name as `{clip(text.strip(chr(34) + chr(39)))}`."
            )
        self.intercept = (text == "1") != self.removing
        return {}

    def push(self, symbol: str) -> None:
        self.pending.append(symbol)
        self.removing ^= symbol in ("-", "negate")

    def reduce(self, precedence: int) -> None:
        """Apply the pending operators that bind at least so tightly."""
        while self.pending and _PRECEDENCE[self.pending[-1]] >= precedence:
            symbol, right = self.pending.pop(), self.sums.pop()
            self.removing ^= symbol in ("-", "negate")
            self.sums.append({} if symbol == "negate" else self._apply(symbol, self.sums.pop(), right))

    def power(self, exponent: str) -> None:
        if not (exponent.isdecimal() and float(exponent) > 0):
            raise UsageError("A power in a formula must be a positive whole number. Write arithmetic as I(x ** 0.5).")
        total = self.sums[-1]
        base = newest = dict(total)
        if len(base) == 1 and float(exponent) > 1:
            self.idle_powers[":".join(map(quote, *base.values()))] = None
        for _ in range(int(min(float(exponent), len(base))) - 1):
            newest = {key: effect for key, effect in self._multiply(newest, base).items() if key not in total}
            _add(total, newest)

    def _apply(self, symbol: str, left: Sum, right: Sum) -> Sum:
        if symbol == "+":
            return _add(left, right)
        if symbol == "-":
            for key in right:
                left.pop(key, None)
            return left
        if not left or not (right or symbol in "*/"):  # R would drop the other side in silence
            raise UsageError(f"The operator {symbol!r} has no term on one side. Write arithmetic as I(1 / x).")
        if symbol == "%in%":
            return self._multiply(left, _whole(right))
        products = self._multiply(_whole(left) if symbol == "/" else left, right)
        return products if symbol == ":" else _add(_add(left, right) if symbol == "*" else left, products)

    def _multiply(self, left: Sum, right: Sum) -> Sum:
        self.work += len(left) * len(right)
        if self.work > MAX_PRODUCTS:
            raise _too_large(f"{MAX_PRODUCTS:,} products")
        products: Sum = {}
        for first in left.values():
            _add(products, _sum(tuple(dict.fromkeys(first + second)) for second in right.values()))
        return products


def _add(left: Sum, right: Sum) -> Sum:
    for key, effect in right.items():
        left.setdefault(key, effect)
    if len(left) > MAX_COLUMNS:
        raise _too_large(f"{MAX_COLUMNS:,} terms")
    return left


def _whole(terms: Sum) -> Sum:
    """The one product of all their variables."""
    return _sum([tuple(dict.fromkeys(variable for effect in terms.values() for variable in effect))])


def _sum(effects: Iterable[Effect]) -> Sum:
    total: Sum = {}
    for effect in effects:
        total.setdefault(frozenset(effect), effect)
    return total


def _too_large(limit: str) -> UsageError:
    return UsageError(f"The formula expands past the limit of {limit}. Use fewer variables, or a lower power.")
