"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

_CURRENCY = "[$€£¥₹₩₽₺]"
_UNIT = re.compile(f"{_CURRENCY}|%")
_DIGITS = r"[.,]?\d[\d.,' ]*(?:e[-+]?\d+)?"
_MEASURE = r"(?!(?:st|nd|rd|th)$)°?(?:[^\W\d]|/)+(?:(?<=m)[23])?\.?"  # kg, °c or m2, but 1st and 2024q1 are labels
_NUMBER_LIKE = re.compile(rf"[-+(<>~ ]*(?:{_CURRENCY}[-+( ]*)?{_DIGITS}[-)]? ?(?:{_CURRENCY}|%|({_MEASURE}))?\)?")
_SIGNS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).translate(_SIGNS).strip().lower()


def looks_numeric(cell: str) -> bool:
    """Whether the cell is meant as a quantity, in any notation and with any unit."""
    return measure_of(cell) is not None


def measure_of(cell: str) -> str | None:
    """The letters after a number, such as kg, which may be none. None if the cell is not like a quantity."""
    match = _NUMBER_LIKE.fullmatch(_plain(cell))
    return None if match is None else match[1] or ""


def unit_of(cell: str) -> str:
    """The currency or percent sign that a spreadsheet's cell format put in the cell."""
    return "".join(_UNIT.findall(_plain(cell)))


@dataclass(frozen=True)
class Notation:
    """How one file writes its numbers."""

    decimal: str = "."
    certain: bool = True  # if not, the other mark may be the decimal one, so it is never read as a thousands mark

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        marks = " '" + (",.".replace(self.decimal, "") if self.certain else "")
        grouped = rf"[1-9]\d{{0,2}}(?:[{marks}]\d{{2,3}})*[{marks}]\d{{3}}"
        return re.compile(rf"([-+]?) ?({grouped}|\d*)(?:[{self.decimal}](\d*))?(e[-+]?\d+)?")

    def read(self, cell: str) -> float | None:
        """The cell's value, or None if it is not a number in this notation."""
        text = _plain(cell)
        if text.lstrip("+-") in ("inf", "infinity"):
            return -math.inf if text.startswith("-") else math.inf
        divisor = 100 if "%" in text else 1
        text = _UNIT.sub("", text, count=1).strip()
        if text.startswith("(") and text.endswith(")"):
            text = "-" + text[1:-1].strip()
        elif text.endswith("-"):  # as accounting systems write it
            text = "-" + text[:-1].strip()
        match = self._pattern.fullmatch(text)
        if match is None or not (match[2] or match[3]):
            return None
        sign, whole, fraction, exponent = match.groups("")
        return float(sign + re.sub(r"\D", "", whole) + "." + fraction + exponent) / divisor


def find_notation(cells: Iterable[str], separator: str | None, decimal: str | None) -> Notation:
    """The notation in which more of these cells are numbers; failing that, the one usual with the separator."""
    if decimal is not None:
        return Notation(decimal)
    point, comma = Notation("."), Notation(",")
    marked = {cell for cell in cells if "." in cell or "," in cell}
    if separator == ";" or any("," in cell for cell in marked):
        lead = sum((point.read(cell) is not None) - (comma.read(cell) is not None) for cell in marked)
        if lead:
            return point if lead > 0 else comma
    return Notation("," if separator == ";" else ".", certain=separator == ",")
