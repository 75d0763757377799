"""What the intervals of a model and of an average share."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastsubset._core.checks import choice, flag, number
from fastsubset._core.problem import Floats, Problem
from fastsubset._fitting.glm_fit import on_scale

if TYPE_CHECKING:
    import pandas as pd


def is_for_new_response(interval: str) -> bool:
    """Rather than for the mean."""
    return choice("interval", interval, ("confidence", "prediction")) == "prediction"


def t_quantile(df: float, level: float) -> float:
    """How many standard errors a two-sided interval reaches each way."""
    from scipy.special import stdtrit

    return float(stdtrit(df, (1 + number("level", level, below=1)) / 2))


def tail_names(level: float) -> tuple[str, str]:
    return f"{50 * (1 - level):g}%", f"{50 * (1 + level):g}%"


def exponentiated(values: Floats, wanted: bool) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(values) if flag("exponentiate", wanted) else values


def with_interval(problem: Problem, new: Any, fit: Floats, link: Floats, reach: Floats, scale: str) -> "pd.DataFrame":
    """`fit` is on the scale asked for. The interval is symmetric about `link`, the linear predictor."""
    import pandas as pd

    lower, upper = on_scale(problem, np.array([link - reach, link + reach]), scale)
    index = new.index if isinstance(new, pd.DataFrame) else None
    return pd.DataFrame({"fit": fit, "lower": lower, "upper": upper}, index=index)
