"""What a checkpoint knows its search by.

Files of every earlier release must keep matching, so each part is defined by the data or by the public options, never
by how the search works. Data are kept as a few numbers for each column and compared to a tolerance: a hash would
change with the last bit of a BLAS routine.
"""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from hashlib import sha256
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.problem import Floats, Problem

TOLERANCE = 1e-12  # relative, or absolute below 1
_GOLDEN = 0.6180339887498949
_SHARES = [1e-12, 1e-9, 1e-6, 1e-4, 1e-3, 0.01, 0.03, *(step / 16 for step in range(1, 17))]  # of the total RSS


class Subject(NamedTuple):
    """A problem, and the caller's choices that decide the answer and are not part of the problem."""

    problem: Problem
    choices: Mapping[str, Any]
    capped: bool = False  # the largest size was set so that no model interpolates the rows


def fingerprint(subject: Subject, sizes: range, top: int) -> dict[str, Any]:
    """Plain JSON values, each under the name that an error gives it."""
    problem = subject.problem
    parts = {
        "data": _data(problem),
        "terms": _digest(problem.starts),
        "constraints": _digest(np.flatnonzero(problem.forced), _pairs(problem.needs), _pairs(np.sort(problem.clashes))),
        "signs": None if problem.signs is None else _digest(problem.signs),
        "intercept": bool(problem.intercept),
        "absorb": None if problem.absorbed is None else [problem.base, problem.centred, math.log(problem.null_total)],
        "sizes": [sizes[0], sizes[-1]],
        "top": int(top),
    }
    parts |= {name: _describe(value, problem, sizes) for name, value in subject.choices.items()}
    return {name: part for name, part in parts.items() if part is not None}


def differences(saved: dict[str, Any], current: dict[str, Any]) -> list[str]:
    return [name for name in current | saved if not _same(saved.get(name), current.get(name))]


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return not differences(one, other)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return bool(one == other)


def _data(problem: Problem) -> dict[str, Any]:
    factor, rows = problem.factor, problem.rows
    data = {
        "n": float(problem.n),
        "weights": [math.log(problem.weight_sum), float(problem.log_weights / problem.n)],
        "means": _numbers(problem.means / problem.scales * math.sqrt(problem.weight_sum)),
        "lengths": _numbers(np.log(problem.scales)),
        "products": _numbers(factor.T @ (factor @ _mixture(factor.shape[1]))),
    }
    if rows is not None:
        columns = [*rows.X.T, *rows.vectors.values()]
        mixture = _mixture(len(rows.y))
        data["rows"] = [float(np.sum(mixture * column) / (np.abs(column).max() or 1.0)) for column in columns]
    return data


def _mixture(count: int) -> Floats:
    """Unequal shares, so that a change in any entry, or in their order, moves a weighted mean."""
    shares = 1 + np.arange(1, count + 1) * _GOLDEN % 1
    return shares / shares.sum()


def _describe(value: Any, problem: Problem, sizes: range) -> Any:
    def describe(item: Any) -> Any:
        return _describe(item, problem, sizes)

    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Integral | np.bool_):
        return int(value)
    if isinstance(value, Real):
        return int(float(value)) if float(value).is_integer() else repr(float(value))  # as text, to compare exactly
    if is_dataclass(value):  # defaults are left out, so that a later release can add a parameter
        given = {f.name: describe(getattr(value, f.name)) for f in fields(value)}
        defaults = {f.name: describe(f.default) for f in fields(value) if isinstance(f.default, str | Real | None)}
        kept = {name: item for name, item in given.items() if name not in defaults or item != defaults[name]}
        return {"name": getattr(value, "name", type(value).__name__)} | kept
    if callable(value):
        return _behaviour(value, problem, sizes)
    if hasattr(value, "items"):  # a mapping, or a pandas series or frame
        return [[str(key), describe(item)] for key, item in value.items()]
    if hasattr(value, "__array__") and np.ndim(value):
        return describe(np.asarray(value).tolist())
    return [describe(item) for item in value] if isinstance(value, list | tuple) else str(value)


def _behaviour(function: Any, problem: Problem, sizes: range) -> list[Any]:
    """A criterion f(rss, k, n) at fixed points of each size: the scale of its values, then the values in that scale."""

    def at(share: float, size: int) -> float:
        try:
            rss, k = np.float64(share * problem.total), np.int64(problem.k(size))
            try:
                return float(function(rss, k, problem.n))
            except (TypeError, AttributeError, IndexError):  # it takes only arrays
                return float(function(np.array([rss]), np.array([k]), problem.n)[0])
        except (TypeError, ValueError, ArithmeticError):  # it need only be defined where models lie
            return math.nan

    with np.errstate(all="ignore"):
        values = np.array([[at(share, size) for share in _SHARES] for size in sizes])
    return [_in_scale(row) for row in values]


def _in_scale(values: Floats) -> list[float | str]:
    usable = np.abs(values[np.isfinite(values) & (values != 0)])
    scale = float(np.median(usable)) if len(usable) else 1.0
    return _numbers(np.append(math.log(scale), values / scale))


def _numbers(values: Floats) -> list[float | str]:
    return [value if math.isfinite(value) else str(value) for value in values.tolist()]


def _pairs(pairs: Any) -> list[list[int]]:
    return np.unique(pairs, axis=0).tolist()


def _digest(*parts: Any) -> str:
    return sha256(str([np.asarray(part).tolist() for part in parts]).encode()).hexdigest()
