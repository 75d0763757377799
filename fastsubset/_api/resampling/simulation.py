"""How often each criterion recovers a known model, and how well its choice predicts."""

import threading
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsubset._api.steps import interrupt_with, prepare_search, refuse_saturation, warn_of_redundancy
from fastsubset._core.checks import count
from fastsubset._core.errors import FastSubsetError
from fastsubset._core.problem import Bools, Floats, Ints, Rows
from fastsubset._criteria import CriterionLike, name_criteria
from fastsubset._family.base import Family
from fastsubset._input.recounting import locate_rows
from fastsubset._results.show.display import Page, figures, listed
from fastsubset._search.run.replicates import Replicate

from .series import MAX_SEARCHES, Refusal, Report, Series, read_request, read_seed, repeats_search
from .shortcut import Predictor, shortcut_for
from .trial import Trial, Verdict
from .truth import one_by_one, read_truth, with_response

if TYPE_CHECKING:
    import pandas as pd

REPLICATES = 1000
_DRAWING = threading.RLock()  # the caller's function need not be safe in threads


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Report):
    """What each criterion chose, over data drawn from a known model."""

    _truth: Bools
    _sizes: Ints  # replicates by criteria
    _losses: Floats  # replicates by criteria

    @property
    def truth(self) -> tuple[Hashable, ...]:
        """The terms of the true model."""
        return self._named(self._truth)

    @property
    def table(self) -> "pd.DataFrame":
        """By criterion: how often it chose the true model, more, or missed a true term; its mean size and error."""
        import pandas as pd

        return pd.DataFrame(self._measures(), index=pd.Index(self._choices, name="criterion"))

    @property
    def inclusion(self) -> "pd.DataFrame":
        """Terms by criteria: the share of the replicates whose model held the term."""
        return self._inclusion()

    @property
    def recovered(self) -> "pd.DataFrame":
        """Replicates by criteria: whether exactly the true model was chosen."""
        return self._by_replicate((self._which == self._truth).all(axis=2))

    @property
    def errors(self) -> "pd.DataFrame":
        """Replicates by criteria: by how much the chosen model's error on a new row exceeds the true model's."""
        return self._by_replicate(self._losses)

    def _by_replicate(self, values: np.ndarray) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(values, columns=list(self._choices), copy=True).rename_axis("replicate")

    def _measures(self) -> dict[str, Floats]:
        exact, missed = (self._which == self._truth).all(axis=2), (self._truth & ~self._which).any(axis=2)
        with np.errstate(over="ignore", invalid="ignore"):
            errors = [values.std(axis=0) / np.sqrt(self.count - 1) for values in (exact, self._losses)]
        return {
            "recovered": exact.mean(axis=0),
            "recovered_se": errors[0],
            "overfit": (~exact & ~missed).mean(axis=0),
            "underfit": missed.mean(axis=0),
            "size": self._sizes.mean(axis=0),
            "error": self._losses.mean(axis=0),
            "error_se": errors[1],
        }

    def _pages(self) -> Sequence[Page]:
        columns = {"criterion": list(self._choices)}
        columns |= {name: figures(values.tolist()) for name, values in self._measures().items()}
        heading = f"Recovery of the true model in {self.count} replicates. Its terms: {listed(self.truth)}"
        note = "error is the mean squared error, or deviance, of a new row, less that of the true model."
        return [Page([heading, *self._record.status], columns, "criterion", [note])]


@repeats_search
def simulate(
    X: Any,
    y: Any = None,
    criterion: CriterionLike | Sequence[CriterionLike] | None = None,
    *,
    truth: Any,
    sigma: float | None = None,
    replicates: int | None = REPLICATES,
    seed: int | None = 0,
    **options: Any,
) -> Simulation:
    """Draw responses from a known model, search each time, and count how often each criterion finds that model.

    Pass the predictors, or a formula and a frame; no response is needed. For new predictors in each replicate, pass in
    place of the data a function that makes them from a NumPy generator. `truth` is the coefficients by label, a fitted
    model, or a slope for each column. `sigma` is the noise's standard deviation: 1, or the fitted model's. For a
    gamma or quasi family it is the root of the dispersion, and where theta is fitted, of 1 / theta. The criteria are
    "aic" and "bic" by default.
    """
    (request, controls), seed = read_request("simulate", X, options), read_seed(seed)
    replicates = REPLICATES if replicates is None else count("replicates", replicates, 1, MAX_SEARCHES)
    family = request.distribution
    family.check_drawable()
    usual = family.criterion if family.quasi else ("aic", "bic")
    criteria = name_criteria(usual if criterion is None else criterion)

    sample = _arguments(X, y, family, np.random.default_rng(seed))
    design, setting = prepare_search(sample[0], sample[1], request, criteria)
    if criterion is None and request.max_size is None:
        refuse_saturation(setting)
    warn_of_redundancy(design)
    known = read_truth(truth, sigma, design, family)

    def read(data: tuple[Any, Any]) -> Rows:
        return known.expected(one_by_one(locate_rows(design.encoder, *data, **request.per_row)[0]))

    fixed, fresh = read(sample), callable(X) or callable(y)

    def work(replicate: Replicate) -> tuple[Verdict, Floats]:
        try:
            rows, new = (read(_arguments(X, y, family, replicate.rng)) if fresh else fixed for _ in range(2))
            drawn = known.draw(rows, replicate.rng)
        except FastSubsetError as error:
            raise Refusal(f"The data of replicate {replicate.number} cannot be drawn. {error}") from None
        trial = Trial(design, request, drawn)
        verdict = trial.by_criteria(criteria, replicate.controls)
        return verdict, loss(trial.within(new), trial.predict)

    def loss(new: Rows, predict: Predictor) -> Floats:
        return known.law.held_out(new, predict(new.X)) / len(new.y)

    def draw(replicate: Replicate) -> tuple[Floats, Floats]:
        return fixed.frequencies, known.draw(fixed, replicate.rng).y

    series, shortcut = Series(request, controls, design.problem, replicates, "replicates"), None
    if not fresh:
        shortcut = shortcut_for(design, request, fixed, criteria, replicates, draw, lambda _, fit: loss(fixed, fit))
    verdicts, losses, record = series.run(work, seed, shortcut=shortcut)
    which, sizes = np.array([one.which for one in verdicts]), np.array([one.size for one in verdicts])
    study = Simulation(record, design.encoder.terms, tuple(criteria), which, known.which, sizes, np.array(losses))
    if record.interrupted:
        raise interrupt_with(study)
    return study


def _arguments(X: Any, y: Any, family: Family, rng: np.random.Generator) -> tuple[Any, Any]:
    with _DRAWING:
        first, second = (data(rng) if callable(data) else data for data in (X, y))
    return with_response(first, second, family)
