"""What the plots share: figures, colours, users' names as plain text, and the mark on an uncertain result."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any

from fastsubset._core.errors import UsageError
from fastsubset._results import Model, Result
from fastsubset._results.averages import Average
from fastsubset._results.show.display import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, PALE, GREY = "#0072b2", "#d55e00", "#8fc4e6", "#777777"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # for any text that holds a user's name
PANEL = (3.7, 3.0)  # inches
_WARNING = "#b00020"
_LONGEST = 36  # characters of a name
_CHARACTER, _ROW = 0.075, 0.19  # inches


def pyplot() -> ModuleType:
    try:
        import matplotlib.pyplot
    except ImportError as error:
        raise UsageError("Plots need matplotlib, from the plot extra. Run: pip install matplotlib") from error
    return matplotlib.pyplot


def require(value: object, kinds: tuple[type, ...], what: str) -> None:
    if not isinstance(value, kinds):
        raise UsageError(f"This plot needs {what}, but was given a {type(value).__name__}.")


def axes(ax: "Axes | None", size: tuple[float, float] = (5.2, 3.4)) -> "Axes":
    """The caller's axes, or new ones on a figure of this size."""
    return _bare(pyplot().figure(figsize=size, layout="constrained").add_subplot()) if ax is None else ax


def panels(fig: "Figure | None", number: int) -> tuple["Figure", list["Axes"]]:
    """So many new axes, on the caller's figure or a new one."""
    columns = math.ceil(math.sqrt(number)) if number != 3 else 3
    rows = math.ceil(number / columns)
    if fig is None:
        fig = pyplot().figure(figsize=(PANEL[0] * columns, PANEL[1] * rows), layout="constrained")
    places = fig.add_gridspec(rows, columns)
    return fig, [_bare(fig.add_subplot(places[place])) for place in range(number)]


def named_rows(ax: "Axes | None", names: Sequence[str], width: float) -> "Axes":
    """Axes with a row for each name, from the top. New ones leave `width` inches beside the names."""
    margin = 0.4 + _CHARACTER * max(map(len, names), default=0)
    ax = axes(ax, (margin + width, 1.3 + _ROW * max(len(names), 6)))
    ax.set_yticks(range(len(names)), names, fontsize=9, **PLAIN)
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    return ax


def short(name: Hashable, longest: int = _LONGEST) -> str:
    """A long name loses its middle, since names often differ only in their ends."""
    text = printable(str(name))
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"


def shortened(names: Iterable[Hashable]) -> list[str]:
    """Names that would then read the same get their positions."""
    texts = [short(name) for name in names]
    copies = Counter(texts)
    return [text if copies[text] == 1 else f"{text} [{place}]" for place, text in enumerate(texts)]


def label(ax: "Axes", title: str, x: str, y: str = "") -> None:
    ax.set_title(title, loc="left", fontsize=10, fontweight="bold", **PLAIN)
    ax.set_xlabel(x, **PLAIN)
    ax.set_ylabel(y, **PLAIN)


def mark(ax: "Axes", result: Result | Average | Model, table: bool = True, doubt: str = "") -> "Axes":
    """Say below the axes what is uncertain. `table` is whether the plot shows an average's best models."""
    doubts = [doubt] if doubt else []
    if isinstance(result, Average) and not result.exact:
        sampled = "sampled" if result.converged else "sampled, not converged"
        causes = {"sample": sampled, "certified": "the lightest models are left out"}
        doubts.append(f"Not exact: {causes.get(result.method, 'models may be missing')}")
    if table and not result.proven:
        origin = result._origin
        gap = f"gap ≤ {origin.gap:.3g}" if math.isfinite(origin.gap) else "cut short"
        doubts.append(f"Not proven optimal: {gap if origin.method == 'exhaustive' else origin.method}")
    if doubts:
        below: dict[str, Any] = {"xycoords": ax.xaxis.label, "textcoords": "offset points", "ha": "center", "va": "top"}
        ax.annotate("\n".join(doubts), (0.5, 0), (0, -4), color=_WARNING, fontsize=9, **below, **PLAIN)
    return ax


def _bare(ax: "Axes") -> "Axes":
    ax.spines[["top", "right"]].set_visible(False)
    return ax
