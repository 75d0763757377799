"""How often resamples of the rows lead to each term and each model."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsubset._api.steps import interrupt_with, prepare_search, refuse_saturation, select_by
from fastsubset._core.checks import count, number
from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Floats, Ints
from fastsubset._criteria import CriterionLike, name_criteria
from fastsubset._input.recounting import counted, locate_rows
from fastsubset._results import Model, Result
from fastsubset._results.show.display import Page, listed
from fastsubset._search.run.replicates import Replicate

from .series import MAX_SEARCHES, Refusal, Report, Series, read_request, read_seed, repeats_search
from .shortcut import shortcut_for
from .trial import Trial, Verdict

if TYPE_CHECKING:
    import pandas as pd

RESAMPLES = 200
_MODELS_SHOWN, _TERMS_SHOWN = 10, 60


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Report):
    """The share of the resamples in which each term, model and size was chosen."""

    result: Result  # the search of the rows as they are
    _sizes: Ints  # per resample
    _subsample: float | None

    @property
    def inclusion(self) -> "pd.Series[float]":
        """For each term, the share of the resamples whose model held it."""
        return self._inclusion().iloc[:, 0].rename("inclusion")

    @property
    def mc_error(self) -> "pd.Series[float]":
        """The Monte Carlo standard error of each inclusion."""
        shares = self.inclusion
        return ((shares * (1 - shares) / self.count) ** 0.5).rename("mc_error")

    @property
    def table(self) -> "pd.DataFrame":
        """Every model that was chosen, most frequent first. `original` marks the winner on the rows as they are."""
        import pandas as pd

        terms, frequency = self._models()
        original = [model == self.best().terms for model in terms]
        return pd.DataFrame({"terms": np.fromiter(terms, object), "frequency": frequency, "original": original})

    @property
    def which(self) -> "pd.DataFrame":
        """Resamples by terms: whether the resample's model held the term."""
        import pandas as pd

        return pd.DataFrame(self._which[:, 0], columns=self._term_index(), copy=True).rename_axis("resample")

    @property
    def sizes(self) -> "pd.Series[float]":
        """The share of each size."""
        import pandas as pd

        return pd.Series(self._sizes, name="size").value_counts(normalize=True).sort_index().rename("frequency")

    def best(self) -> Model:
        """The winner on the rows as they are."""
        return self.result.best()

    def _models(self) -> tuple[list[tuple[Hashable, ...]], Floats]:
        which, counts = np.unique(self._which[:, 0], axis=0, return_counts=True)
        order = np.lexsort((-np.arange(len(which)), which.sum(axis=1), -counts))
        return [*map(self._named, which[order])], counts[order] / self.count

    def _pages(self) -> Sequence[Page]:
        shares, original = self._which[:, 0].mean(axis=0), self.best().terms
        kind = "bootstrap resamples" if self._subsample is None else f"subsamples of {self._subsample:.1%} of the rows"
        heading = f"Choices by {self._choices[0]} for {self.result._origin.encoder.response} in {self.count} {kind}"
        order = np.argsort(-shares, kind="stable")[:_TERMS_SHOWN]
        terms = {
            "inclusion": [f"{shares[term]:.3f}" for term in order],
            "term": [f"{self._terms[term]}{' *' * (self._terms[term] in original)}" for term in order],
        }
        more = [f"{len(shares) - len(order)} more terms are in .inclusion."] if len(shares) > len(order) else []
        models, frequency = self._models()
        common = {
            "frequency": [f"{share:.3f}" for share in frequency[:_MODELS_SHOWN]],
            "model": [f"{listed(model)}{' *' * (model == original)}" for model in models[:_MODELS_SHOWN]],
        }
        again = frequency[models.index(original)] if original in models else 0.0
        note = f"* The winner on the rows as they are. It won {again:.1%} of the time; .table has all {len(models)}."
        return Page([heading, *self._record.status], terms, "term", more), Page([], common, "model", [note])


@repeats_search
def stability(
    X: Any,
    y: Any = None,
    criterion: CriterionLike | None = None,
    *,
    resamples: int | None = RESAMPLES,
    subsample: float | None = None,
    seed: int | None = 0,
    **options: Any,
) -> Stability:
    """Repeat the search on resamples of the rows, and count how often each term and each model is chosen.

    The criterion is "bic" by default. A resample draws n rows with replacement or, with `subsample`, that share of
    them without.
    """
    (request, controls), seed = read_request("stability", X, options), read_seed(seed)
    resamples = RESAMPLES if resamples is None else count("resamples", resamples, 1, MAX_SEARCHES)
    share = None if subsample is None else number("subsample", subsample, below=1)
    criteria = name_criteria(request.distribution.criterion if criterion is None else criterion)
    if len(criteria) > 1:
        raise UsageError("stability takes one criterion. Call it for each: the same seed gives the same resamples.")
    design, setting = prepare_search(X, y, request, criteria, dummies=False)
    unguarded = criterion is None and request.max_size is None
    if unguarded:
        refuse_saturation(setting)
    rows, problem = locate_rows(design.encoder, X, y, **request.per_row)[0], design.problem
    draws = max(round(problem.n * (share or 1.0)), 1)
    if share is not None and ((rows.frequencies % 1).any() or problem.n >= 1e9):
        raise UsageError("subsample needs whole frequencies, with a sum under 1e9. Leave it out, for the bootstrap.")
    coefficients = problem.k(int(setting.largest.size[0]))

    series = Series(request, controls, problem, resamples, "resamples")
    try:
        result = select_by(design, setting, series.first, criteria)
    except KeyboardInterrupt:
        raise KeyboardInterrupt from None  # its result is no stability

    def draw(replicate: Replicate) -> tuple[Floats, Floats]:
        if share is None:
            counts = replicate.rng.multinomial(draws, rows.frequencies / rows.frequencies.sum())
        else:
            counts = replicate.rng.multivariate_hypergeometric(rows.frequencies.astype(np.int64), draws)
        return counts.astype(np.float64), rows.y

    def work(replicate: Replicate) -> tuple[Verdict, None]:
        counts = draw(replicate)[0]
        if unguarded and (distinct := np.count_nonzero(counts)) <= coefficients < len(counts):
            raise Refusal(
                f"A resample has {distinct} distinct rows, which the {problem.columns} columns can fit exactly, so BIC "
                "would favour a model that does. Set max_size."
            )
        trial = Trial(design, request, counted(rows, counts), result._models.which)
        return trial.by_criteria(criteria, replicate.controls), None

    shortcut = shortcut_for(design, request, rows, criteria, resamples, draw, lambda *_: None)
    verdicts, _, record = series.run(work, seed, result.proven, shortcut=shortcut)
    which, sizes = np.array([one.which for one in verdicts]), np.array([one.size[0] for one in verdicts])
    steady = Stability(record, design.encoder.shown.terms, tuple(criteria), which, result, sizes, share)
    if record.interrupted:
        raise interrupt_with(steady)
    return steady
