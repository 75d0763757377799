"""The report's HTML. Text is escaped as it becomes an element, and elements are only ever joined."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING

from fastsubset._results.show.display import Page, printable
from fastsubset.plots._canvas import pyplot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 70rem; margin: 0 auto;
  padding: 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; line-height: 1.25 }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ccc }
table { display: block; overflow-x: auto; border-collapse: collapse; font-size: .875rem;
  font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #e4e4e4; white-space: nowrap; vertical-align: top }
td[style*=left] { white-space: normal; overflow-wrap: break-word }
.models td[style*=left] { min-width: 20rem }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .15rem 1rem }
dt, .note { color: #555 }
dd { margin: 0 }
summary { cursor: pointer; color: #0060a0; margin: .6rem 0 }
.sure, .doubt { padding: .5rem .8rem; border-left: 4px solid #00795a; background: #e9f6f1 }
.doubt { border-color: #b00020; background: #fdecee }
.plots { display: flex; flex-wrap: wrap; gap: 1rem; align-items: flex-start }
figure { margin: 0; max-width: 100%; overflow-x: auto }
img { display: block; max-width: 100% }
"""
_PIXELS, _FEWEST_PIXELS = 96, 64  # to an inch. A plot that would have to shrink further scrolls.
# The browser sets the text, so it has glyphs for names in any script.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "fastsubset"}


def document(title: str, parts: Iterable[str]) -> str:
    head = (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"{text('title', title)}<style>{_STYLE}</style></head><body>"
    )
    return "\n".join([head, text("h1", title), *parts, "</body></html>\n"])


def text(tag: str, content: object, style: str = "") -> str:
    return f"<{tag}{f' class={style}' if style else ''}>{escape(printable(str(content)))}</{tag}>"


def facts(values: Mapping[str, object]) -> str:
    return f"<dl>{''.join(text('dt', name) + text('dd', value) for name, value in values.items())}</dl>"


def table(columns: Mapping[str, Sequence[str]], words: str) -> str:
    """`words` is the column that is aligned left."""
    html = Page([], columns, words, []).html()
    return f"<div class=models>{html}</div>" if words == "terms" else html


def folded(summary: str, element: str) -> str:
    return f"<details>{text('summary', summary)}{element}</details>"


def plots(drawings: Iterable[Callable[[], "Axes"]]) -> str:
    """Plots side by side, as far as they fit. They look the same whatever the user's matplotlibrc."""
    with pyplot().style.context(["default", _SVG]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        return f"<div class=plots>{''.join(_image(draw()) for draw in drawings)}</div>"


def _image(ax: "Axes") -> str:
    plt, svg = pyplot(), io.BytesIO()
    fig = plt.figure(ax.figure)
    fig.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    plt.close(fig)
    inches, description = fig.get_figwidth(), escape(f"Plot: {ax.get_title('left')}")
    return (
        f'<figure><img alt="{description}" width="{inches * _PIXELS:.0f}" '
        f'style="min-width: {inches * _FEWEST_PIXELS:.0f}px" '
        f'src="data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"></figure>'
    )
