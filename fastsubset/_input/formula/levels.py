"""Transforms that make bins and factors. As with a basis, `_state` holds what the first call learned."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from fastsubset._input.data.limits import check_columns
from fastsubset._input.data.messages import cite, listing

from .formulaic_parts import State


def _bin(x: Any, edges: Any, right: bool, lowest: bool, open_ends: bool, state: State) -> Any:
    """The bin of each value, or -1. `edges` gives them when first called. Open ends take all that lies beyond them.

    Bins that are learned again keep their names and their ends, so that every row still has its level.
    """
    if "edges" not in state:
        found = np.asarray(edges())
        named = state.setdefault("named_edges", found)
        if len(found) != len(named):
            raise ValueError("these rows give another number of bins than all the rows did")
        state["edges"] = np.r_[named[:1], found[1:-1], named[-1:]]
    if open_ends:
        return np.searchsorted(state["edges"][1:-1], np.asarray(x), side="left" if right else "right")
    codes = pd.Series(pd.cut(x, state["edges"], right=right, labels=False)).fillna(-1).to_numpy(dtype=int)
    end, code = (0, 0) if right else (-1, len(state["edges"]) - 2)
    return np.where(lowest & (np.asarray(x) == state["edges"][end]), code, codes)


def _name_bins(codes: Any, labels: Any, state: State, **options: Any) -> Any:
    """Codes as pd.cut would have labelled them."""
    edges = state["named_edges"]
    inner = edges[1:] if options.get("right", True) else edges[:-1]  # a value in each bin
    return pd.Series(pd.cut(inner, edges, labels=labels, **options)).reindex(codes)


def pandas_cut(x: Any, bins: Any, right: bool = True, labels: Any = None, *, _state: State, **options: Any) -> Any:
    if isinstance(bins, pd.IntervalIndex):
        return pd.cut(x, bins, right, labels, **options)
    counted, lowest = not np.ndim(bins), right and options.get("include_lowest", False)
    check_columns(bins if counted else len(bins), "Ask for fewer bins.")
    codes = _bin(x, lambda: pd.cut(x, bins, right, labels, retbins=True, **options)[1], right, lowest, counted, _state)
    return _name_bins(codes, labels, _state, right=right, **options)


def pandas_qcut(x: Any, q: Any, labels: Any = None, *, _state: State, **options: Any) -> Any:
    check_columns(len(q) if np.ndim(q) else q, "Ask for fewer bins.")
    whole = not np.ndim(q) or (min(q), max(q)) == (0, 1)
    codes = _bin(x, lambda: pd.qcut(x, q, labels, retbins=True, **options)[1], True, True, whole, _state)
    return _name_bins(codes, labels, _state, include_lowest=True, **options)


def cut(
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
    *,
    _state: State,
) -> Any:
    """R's: `breaks` are the edges, or a number of equal bins."""
    counted = np.size(breaks) == 1
    check_columns(count := np.ravel(breaks)[0] if counted else len(breaks), "Ask for fewer bins.")

    def edges() -> Any:
        return pd.cut(x, int(count), right, retbins=True)[1] if counted else np.sort(breaks)

    codes = _bin(x, edges, right, include_lowest, counted, _state)
    if labels is False:
        return np.where(codes < 0, np.nan, codes + 1)
    if labels is None:
        ends = _state["named_edges"]
        texts = next(t for digits in range(dig_lab, 18) if len(set(t := [f"{e:.{digits}g}" for e in ends])) == len(t))
        labels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in itertools.pairwise(texts)]
        if include_lowest:
            labels[0 if right else -1] = f"[{labels[0 if right else -1][1:-1]}]"
    return _labelled(codes, np.ravel(labels).tolist(), len(_state["edges"]) - 1)


def _labelled(codes: Any, labels: list[Any], count: int) -> Any:
    """A factor from codes. Levels with the same label merge."""
    if len(labels) != count:
        raise ValueError(f"it has {len(labels)} labels for {count} levels")
    merged, levels = pd.factorize(pd.Series(labels))
    return pd.Categorical.from_codes(np.append(merged, -1)[codes], levels)


def _levels(x: Any) -> list[Any]:
    """Whole numbers lose the decimal point that arithmetic gave them."""
    levels = pd.Categorical(x).categories.tolist()
    return [int(level) if isinstance(level, float) and level.is_integer() else level for level in levels]


def _codes(x: Any, levels: list[Any]) -> Any:
    """The position of each value among the levels, or -1. As in R, 2 and "2" are the same level."""
    position = {key: j for j, level in enumerate(levels) for key in (str(level), level)}
    found = [position.get(level, position.get(str(level), -1)) for level in _levels(x)]
    return np.array([*found, -1])[pd.Categorical(x).codes]


def _learned_codes(x: Any, state: State) -> Any:
    codes = _codes(x, state.setdefault("levels", _levels(x)))
    if (codes < 0).any():
        unseen = cite(x.tolist()[codes.argmin()])
        raise ValueError(f"the fit did not see the level {unseen}, but only {listing(state['levels'])}")
    return codes


def factor(x: Any, levels: Any = None, labels: Any = None, *, ordered: bool = False, _state: State) -> Any:
    """R's: a value outside `levels` is missing."""
    if levels is None and labels is not None:
        return _labelled(_learned_codes(x, _state), np.ravel(labels).tolist(), len(_state["levels"]))
    if levels is not None and np.ndim(levels) != 1:
        raise ValueError("`levels` must list the levels. For contrasts, use C()")
    levels = _levels(x) if levels is None else np.asarray(levels, dtype=object).tolist()
    return _labelled(_codes(x, levels), levels if labels is None else np.ravel(labels).tolist(), len(levels))


def relevel(x: Any, ref: Any, *, _state: State) -> Any:
    """R's: a number is a position among the levels, from 1."""
    codes, levels = _learned_codes(x, _state), _state["levels"]
    first = _codes([ref], levels)[0] if isinstance(ref, str) else ref - 1
    if not 0 <= first < len(levels):
        raise ValueError(f"`ref` must be a level in quotes, or its position, and the levels are {listing(levels)}")
    return _labelled(codes, levels, len(levels)).reorder_categories(
        [levels[first], *levels[:first], *levels[first + 1 :]]
    )


def as_numeric(x: Any, *, _state: State) -> Any:
    """R's: a factor gives the positions of its levels, from 1."""
    return _learned_codes(x, _state) + 1.0 if _state or x.dtype == "category" else x.astype(float)


def as_integer(x: Any, *, _state: State) -> Any:
    return np.trunc(as_numeric(x, _state=_state))
