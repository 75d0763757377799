"""Choice among distributions for one sample, and distances between two distributions."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import integrate, optimize, stats

from fastsubset._core.checks import choice
from fastsubset._core.errors import DataError, UsageError, warn
from fastsubset._core.problem import Floats
from fastsubset._input.data.messages import unknown

_CRITERIA = ("aic", "aicc", "bic", "tic")
_KINDS = ("kl", "hellinger", "l1", "l2")
_ALIASES = {"normal": "norm", "exponential": "expon", "weibull": "weibull_min", "lognormal": "lognorm"}
_TAILS = np.array([1e-15, 1e-12, 1e-9, 1e-6, 1e-4, 1e-3, 0.01, 0.05, 0.15, 0.3, 0.5])  # where integrals are divided
_MAX_POINTS = 10_000_000


def compare_distributions(sample: Any, candidates: Any, criterion: str = "aic") -> pd.DataFrame:
    """Fit continuous SciPy distributions by maximum likelihood, and rank them by "aic", "aicc", "bic" or "tic".

    `candidates` lists the distributions or their names. One that starts at a finite point, such as "gamma", is fitted
    with loc = 0, and one that also ends at one, such as "beta", with scale = 1 too. To fix other parameters, or none,
    give a pair such as ("t", {"df": 4}) or ("gamma", {}). A mapping gives the candidates your own labels.
    """
    criterion, values = choice("criterion", criterion, _CRITERIA), _sample(sample)
    rows = {label: _fit(label, *candidate, values) for label, candidate in _candidates(candidates).items()}
    table = pd.DataFrame(list(rows.values()), index=pd.Index(list(rows), name="candidate", tupleize_cols=False))
    if not np.isfinite(table["loglik"]).any():
        raise DataError("No candidate can be fitted to this sample. Choose ones whose range covers all its values.")
    if failed := list(table.index[~np.isfinite(table["loglik"])]):
        message = f"These candidates cannot be fitted to the sample, and rank last: {failed}. Check their ranges."
        warn(message)
    if not np.isfinite(table[criterion]).any():
        raise UsageError(f"{criterion} is not defined for any of these fits. Rank by another criterion, such as 'aic'.")
    table["delta"] = table[criterion] - table[criterion].min()
    table["weight"] = np.exp(-table["delta"] / 2) / np.exp(-table["delta"] / 2).sum()
    columns = ["k", "loglik", *_CRITERIA, "delta", "weight", "parameters", "fitted"]
    return table.sort_values([criterion, "k"], kind="stable")[columns]


def _sample(sample: Any) -> Floats:
    try:
        values = np.squeeze(pd.DataFrame(sample).to_numpy(dtype=np.float64, na_value=np.nan))
    except (TypeError, ValueError):
        raise DataError("The sample must be numbers. Pass one column of them.") from None
    if values.ndim > 1 or np.isinf(values).any():
        raise DataError("The sample must be one column of finite numbers. Correct it, or mark values as missing.")
    if missing := int(np.isnan(values).sum()):
        warn(f"Dropped {missing} missing from the sample.")
    values = values[~np.isnan(values)]
    if len(np.unique(values)) < 2:
        raise DataError("The sample needs at least two different values.")
    return values


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], Mapping)


def _candidates(given: Any) -> dict[Any, tuple[Any, Mapping[str, float] | None]]:
    if isinstance(given, str) or _is_pair(given) or not isinstance(given, Iterable):
        given = [given]
    found: dict[Any, tuple[Any, Mapping[str, float] | None]] = {}
    for label, item in given.items() if isinstance(given, Mapping) else ((None, item) for item in given):
        family, fixed = item if _is_pair(item) else (item, None)
        if isinstance(family, str):
            known = {name: value for name, value in vars(stats).items() if isinstance(value, stats.rv_continuous)}
            known |= {alias: known[name] for alias, name in _ALIASES.items()}
            if family.lower() not in known:
                raise unknown(family, known, f"SciPy has no continuous distribution {family!r}.")
            label, family = family if label is None else label, known[family.lower()]
        if not isinstance(family, stats.rv_continuous):
            raise UsageError(f"A candidate is a continuous distribution such as scipy.stats.gamma, not {family!r}.")
        label = family.name if label is None else label
        if label in found:
            raise UsageError(f"Two candidates are named {label!r}. Pass a mapping from your own labels to candidates.")
        found[label] = family, fixed
    if not found:
        raise UsageError("The list of candidates is empty. Name at least one, such as 'norm'.")
    return found


def _fit(label: Any, family: Any, fixed: Mapping[str, float] | None, values: Floats) -> dict[str, Any]:
    names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    if fixed is None:
        ends = 0 if family.name == "uniform" else int(math.isfinite(family.a)) * (1 + math.isfinite(family.b))
        fixed = dict([("loc", 0.0), ("scale", 1.0)][:ends])
    for name in fixed:
        if name not in names:
            raise unknown(name, names, f"{label!r} has no parameter {name!r}.")
    free = [name for name in names if name not in fixed]

    def log_density(estimate: Floats) -> Floats:
        return family.logpdf(values, **fixed, **dict(zip(free, estimate, strict=True)))

    with np.errstate(all="ignore"):
        try:
            keywords = {f"f{name}": value for name, value in fixed.items()}
            start = dict(zip(names, family.fit(values, **keywords), strict=True)) if free else {}
            units = np.array([start["scale"] if name == "loc" else abs(start[name]) or 1.0 for name in free])
            estimate = _polished(log_density, np.array([start[name] for name in free], dtype=np.float64), units)
            loglik = float(log_density(estimate).sum())
        except (ValueError, RuntimeError):  # SciPy's FitDataError and FitError
            loglik = math.nan
        k, n = len(free), len(values)
        if not math.isfinite(loglik):
            return {"k": k, "loglik": -math.inf, "parameters": None, "fitted": None} | dict.fromkeys(
                _CRITERIA, math.inf
            )
        trace = _trace(log_density, estimate, units) if k else 0.0
    known = {**fixed, **dict(zip(free, estimate.tolist(), strict=True))}
    parameters = {name: known[name] for name in names}
    penalties = 2 * k, 2 * k * n / (n - k - 1) if n > k + 1 else math.inf, k * math.log(n), 2 * trace
    criteria = {name: penalty - 2 * loglik for name, penalty in zip(_CRITERIA, penalties, strict=True)}
    return {"k": k, "loglik": loglik, "parameters": parameters, "fitted": family(**parameters)} | criteria


def _polished(log_density: Callable[[Floats], Floats], start: Floats, units: Floats) -> Floats:
    """SciPy's general fit stops at an absolute tolerance, which is early for data in small units."""

    def cost(step: Floats) -> float:
        return float(np.nan_to_num(-log_density(start + step * units).mean(), nan=np.inf))

    origin = np.zeros(len(start))
    if not len(start) or not abs(cost(origin)) < 1e300:
        return start
    options = {"xatol": 1e-8, "fatol": 1e-13, "initial_simplex": np.vstack([origin, 0.01 * np.eye(len(start))])}
    found = optimize.minimize(cost, origin, method="Nelder-Mead", options=options)
    return start + found.x * units if found.fun < cost(origin) - 1e-14 else start


def _trace(log_density: Callable[[Floats], Floats], estimate: Floats, units: Floats) -> float:
    """tr(inverse(J) I) by central differences; inf unless the estimate is at a smooth peak of the likelihood."""

    def curvature(steps: Floats) -> Floats:
        def across(point: Floats, step: Floats) -> float:
            return float((log_density(point + step) - log_density(point - step)).sum())

        return np.array([[across(estimate - a, b) - across(estimate + a, b) for a in steps] for b in steps]) / 4

    steps = np.diag(1e-4 * units)
    scores = np.array([log_density(estimate + step) - log_density(estimate - step) for step in steps]) / 2
    J, wider = curvature(steps), curvature(2 * steps) / 4
    if not (np.isfinite(wider).all() and np.isfinite(J).all() and np.linalg.eigvalsh(J)[0] > 0):
        return math.inf
    if not np.allclose(J.diagonal(), wider.diagonal(), rtol=0.01, atol=0):  # a kink
        return math.inf
    return float(np.trace(np.linalg.solve(J, scores @ scores.T)))


def distance(f: Any, g: Any, kind: str = "kl") -> float:
    """How far apart two frozen SciPy distributions are. Both are continuous, or both discrete.

    "kl" is the integral of f log(f / g); "hellinger" the root of half that of (sqrt f - sqrt g)^2, from 0 to 1;
    "l1" that of |f - g|; and "l2" the root of that of (f - g)^2.
    """
    kind = choice("kind", kind, _KINDS)
    families = [getattr(one, "dist", None) for one in (f, g)]
    discrete = all(isinstance(family, stats.rv_discrete) for family in families)
    if not discrete and not all(isinstance(family, stats.rv_continuous) for family in families):
        raise UsageError("f and g must be frozen SciPy distributions, such as norm(0, 1), both continuous or discrete.")
    f_low, f_high, g_low, g_high = ends = (*f.support(), *g.support())
    if any(np.ndim(end) or np.isnan(end) for end in ends):
        raise UsageError("The parameters of f or g are out of range, or are arrays. Give one valid value for each.")
    if kind == "kl" and not discrete and (f_low < g_low or f_high > g_high):
        return math.inf

    far = f.ppf(_TAILS[0]), f.isf(_TAILS[0])

    def term(x: Any) -> Any:
        a, b = (f.logpmf(x), g.logpmf(x)) if discrete else (f.logpdf(x), g.logpdf(x))
        if kind == "kl":
            underflow = not discrete and b == -np.inf and not far[0] < x < far[1]
            return np.where((np.exp(a) > 0) & (not underflow), np.exp(a) * (a - b), 0.0)
        if kind == "hellinger":
            return (np.exp(a / 2) - np.exp(b / 2)) ** 2 / 2
        return np.abs(np.exp(a) - np.exp(b)) ** (1 if kind == "l1" else 2)

    with np.errstate(all="ignore"):
        if kind == "kl" and not discrete and _has_heavy_tail(term, f):
            return math.inf
        total = float(term(_points(f, g)).sum()) if discrete else _integral(term, f, g)
    if kind == "kl" and not discrete and total == math.inf:
        message = "SciPy rounds g's density to 0 where f has mass, so this distance is given as inf. It may be finite."
        warn(message)
    return max(total, 0.0) ** (0.5 if kind in ("hellinger", "l2") else 1)


def _has_heavy_tail(term: Callable[[float], Any], f: Any) -> bool:
    """Whether the integrand falls no faster than 1 / x far out, which no quadrature would notice."""
    near = 1e20 * (f.ppf(0.75) - f.ppf(0.25))
    return any(0 < 0.99 * term(x) <= 1e20 * term(1e20 * x) for x in (-near, near))


def _points(*distributions: Any) -> Floats:
    ranges = [(one.ppf(_TAILS[0]), one.isf(_TAILS[0])) for one in distributions]
    if not all(high - low < _MAX_POINTS for low, high in ranges):
        raise UsageError(f"A discrete distribution spreads over more than {_MAX_POINTS:,} points. Use continuous ones.")
    return np.union1d(*(np.arange(low, high + 1) for low, high in ranges))


def _integral(term: Callable[[float], Any], f: Any, g: Any) -> float:
    """In pieces between the quantiles of both, so that no narrow peak is missed."""
    edges = np.concatenate([part for one in (f, g) for part in (one.support(), one.ppf(_TAILS), one.isf(_TAILS))])
    edges = np.unique(edges[~np.isnan(edges)])
    pieces = [
        integrate.quad(
            lambda x: np.nan_to_num(term(x), posinf=np.inf), low, high, epsabs=0, epsrel=1e-9, full_output=True
        )
        for low, high in zip(edges[:-1], edges[1:], strict=True)
    ]
    total, error = (sum(piece[index] for piece in pieces) for index in (0, 1))
    diverges = any("divergent" in piece[-1] and abs(piece[0]) > 1e-6 * abs(total) for piece in pieces if len(piece) > 3)
    if math.isnan(total) or total == math.inf or diverges:
        return math.inf
    if error > 1e-5 * abs(total) + 1e-12:
        message = f"The integral behind this distance did not settle, and may be infinite: {total:.6g} ± {error:.2g}."
        warn(message)
    return float(total)
