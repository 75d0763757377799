"""A page of lines and one table, as plain text and as HTML. Users' labels stay text in both."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from html import escape
from typing import NamedTuple


class Page(NamedTuple):
    heading: Sequence[str]
    columns: Mapping[str, Sequence[str]]
    words: str  # the column that is aligned left
    notes: Sequence[str]

    def text(self) -> str:
        cells = []
        for name, values in self.columns.items():
            column = [printable(cell) for cell in (name, *values)]
            width = max(map(len, column))
            cells.append([cell.ljust(width) if name == self.words else cell.rjust(width) for cell in column])
        table = ["  ".join(row).rstrip() for row in zip(*cells, strict=True)]
        blocks = (map(printable, self.heading), table, map(printable, self.notes))
        return "\n\n".join(filter(None, map("\n".join, blocks)))

    def html(self) -> str:
        sides = ["left" if name == self.words else "right" for name in self.columns]

        def row(tag: str, cells: Iterable[str]) -> str:
            pairs = zip(sides, cells, strict=True)
            return f"<tr>{''.join(_element(tag, side, cell) for side, cell in pairs)}</tr>"

        heading, notes = ("<br>".join(map(escape, lines)) for lines in (self.heading, self.notes))
        body = "".join(row("td", cells) for cells in zip(*self.columns.values(), strict=True))
        # The classes keep a notebook from typesetting what lies between two dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>'
            f"<table><thead>{row('th', self.columns)}</thead><tbody>{body}</tbody></table><p>{notes}</p></div>"
        )


def as_text(pages: Iterable[Page]) -> str:
    return "\n\n".join(page.text() for page in pages)


def as_html(pages: Iterable[Page]) -> str:
    return "".join(page.html() for page in pages)


def _element(tag: str, side: str, text: str) -> str:
    return f'<{tag} style="text-align: {side}">{escape(text)}</{tag}>'


def printable(text: str) -> str:
    """The text with its line breaks and terminal codes spelled out."""
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def figure(value: float) -> str:
    return f"{value:.6g}"


def figures(values: Iterable[float]) -> list[str]:
    """A column of numbers with their points in line, unless their magnitudes are extreme."""
    numbers = list(values)
    if all(isinstance(value, bool) for value in numbers):
        return ["yes" if value else "no" for value in numbers]
    if all(isinstance(value, int) for value in numbers):
        return [str(value) for value in numbers]
    largest = max((abs(value) for value in numbers if abs(value) < float("inf")), default=0.0)
    if not 0.01 <= largest < 1e12:
        return [figure(value) for value in numbers]
    decimals = max(0, min(4, 7 - len(str(int(largest)))))
    return [f"{value:.{decimals}f}" if not 0 < abs(value) < 10**-decimals else f"{value:.2g}" for value in numbers]


def listed(terms: Sequence[Hashable]) -> str:
    return ", ".join(map(str, terms)) if terms else "(none)"
