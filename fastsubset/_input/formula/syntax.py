"""The text of a formula: its tokens, and R's ways of writing an expression as Python's."""

import ast
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_TOKEN = re.compile(rf"\s*(?:(?P<word>(?:\w+::)?[\w.]+)|(?P<value>{STRING})|(?P<operator>\*\*|%in%|\S))")
_TRAILER = re.compile(r"\s*(?P<opening>[(\[])|\.[\w.]+")
_BRACKET = re.compile(rf"{STRING}|(?P<opening>[(\[{{])|(?P<closing>[)\]}}])")
_R_PIECE = re.compile(
    rf"{STRING}|(?P<opening>[(\[{{])|(?P<closing>[)\]}}])|(?P<operator>%in%|%/%|%%|&&?|\|\|?|,|!(?!=))"
    r"|(?P<dotted>(?:as|is)\.\w+|[A-Za-z]\w*\.[\w.]+(?=\s*=(?!=)))|(?P<package>(?:base|stats|splines)::)"
    r"|(?P<first>\d+)\s*:\s*(?P<last>\d+)(?![\w.])|(?P<integer>\d+)L\b|[\w.]+"
)
_INFIX = {"%in%": "is_element", "%%": "_modulo", "%/%": "_quotient"}
_ROUND = {"[": "(", "]": ")"}  # square brackets group terms too
_LOGIC = {"&": " and ", "|": " or ", ",": ","}


class Token(NamedTuple):
    kind: Literal["name", "code", "value", "operator"]
    text: str
    end: int


def tokens(formula: str) -> Iterator[Token]:
    """A call, with all that is in its brackets, is one token of code."""
    end = 0
    while match := _TOKEN.match(formula, end):
        start, end = match.span(match.lastgroup or 0)
        if match["word"]:
            while trailer := _TRAILER.match(formula, end):
                end = _closing(formula, trailer.start("opening")) if trailer["opening"] else trailer.end()
            text = formula[start:end]
            if text == "." or re.fullmatch(r"[\d.]+", text):
                yield Token("value", text, end)
            else:
                yield Token("name" if text == match["word"] else "code", text, end)
        elif match["operator"] == "{":
            end = _closing(formula, start)
            yield Token("code", formula[start + 1 : end - 1].strip(), end)
        else:
            text = formula[start:end]
            yield Token("value" if match["value"] else "operator", _ROUND.get(text, text), end)


def _closing(text: str, start: int) -> int:
    depth = 0
    for match in _BRACKET.finditer(text, start):
        depth += bool(match["opening"]) - bool(match["closing"])
        if not depth:
            return match.end()
    raise SyntaxError("a bracket is never closed")


def spelling(code: str) -> str:
    """An expression with Python's own spacing, or as it was typed if only R could read it."""
    try:
        return ast.unparse(ast.parse(code, mode="eval"))
    except SyntaxError:
        return code


def parse_expression(code: str) -> ast.expr:
    """Python, which may also have R's operators and dotted names. & | and ! bind less tightly than a comparison."""
    only_python = re.search(r"\b(?:lambda|for|if|and|or)\b", re.sub(STRING, "", code))  # its `and` and `or` must stay
    brackets = ["("]  # those that are open, and each ! that has not reached its end

    def end_negations() -> str:
        if brackets[-1] != "!":
            return ""
        brackets.pop()
        return ") == 0)" + end_negations()

    def replace(match: re.Match[str]) -> str:
        if match["opening"] or match[0] == "!":
            brackets.append(match[0])
            return match["opening"] or "(("
        if match["closing"]:
            ends = end_negations()
            del brackets[max(len(brackets) - 1, 1) :]
            return ends + match[0]
        if match[0] in _INFIX:
            return f" @ {_INFIX[match[0]]} @ "
        if match["operator"]:
            return end_negations() + (match[0] if only_python else _LOGIC[match[0][0]])
        if match["dotted"]:
            return match[0].replace(".", "_")
        if match["first"] and brackets[-1] == "(":
            return f"seq({match['first']}, {match['last']})"
        return "" if match["package"] else match["integer"] or match[0]

    tree = ast.parse((_R_PIECE.sub(replace, code) + end_negations()).strip(), mode="eval").body
    return _Operators(not only_python).visit(tree)


class _Operators(ast.NodeTransformer):
    """Turns what stood in for R's operators, to give them their precedence, into operations on columns."""

    def __init__(self, logic: bool) -> None:
        self.logic = logic

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        if not self.logic:
            return node
        total = node.values[0]
        for value in node.values[1:]:
            total = ast.BinOp(total, ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr(), value)
        return total

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        match node.left:
            case ast.BinOp(left, ast.MatMult(), ast.Name(name)) if name in _INFIX.values():
                bare = left.col_offset == node.left.col_offset  # it has no brackets of its own
                left, right = self.visit(left), self.visit(node.right)
                if bare and isinstance(left, ast.BinOp) and isinstance(left.op, ast.Mult | ast.Div):
                    return ast.BinOp(left.left, left.op, _infix(name, left.right, right))
                return _infix(name, left, right)
        return self.generic_visit(node)


def _infix(name: str, left: ast.expr, right: ast.expr) -> ast.expr:
    if name == "is_element":
        return ast.Call(ast.Name(name, ast.Load()), [left, right], [])
    return ast.BinOp(left, ast.Mod() if name == "_modulo" else ast.FloorDiv(), right)
