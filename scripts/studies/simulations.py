"""How often each method finds exactly the true model, in the two designs of the thesis's chapter 8."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import fisher_exact

import fastsubset as fs
from fastsubset._search import Controls
from fastsubset._search.run.replicates import Replicate, repeat

from .forward_fic import forward_fic
from .held_eic import held_eic
from .r_stream import RStream
from .tables import markdown

ROWS = 100
RESAMPLES = 100
PRINTED_REPLICATES, PRINTED_SEED = 100, 1234
METHODS = ("AIC", "BIC", "HQIC", "Cp", "FIC", "EIC", "Akaike weights", "BMA", "None of them")
LOADINGS = np.array([0.3, 0.5, 0.7, 0.9, 1.1])


class Design(NamedTuple):
    columns: int
    correlated: int  # how many of the last columns load on the first five
    intercept: float
    slopes: dict[int, float]  # by position, from 0
    printed: dict[float, tuple[int, ...]]  # by sigma: the thesis's percentage for each of METHODS

    def draw(self, rng: np.random.Generator | RStream, sigma: float) -> tuple[np.ndarray, np.ndarray]:
        X = rng.standard_normal((ROWS, self.columns))
        X[:, self.columns - self.correlated :] += (X[:, : len(LOADINGS)] @ LOADINGS)[:, None]
        mean = self.intercept + X[:, list(self.slopes)] @ list(self.slopes.values())
        return X, rng.normal(mean, sigma)


# Tables 8.2 and 8.3 of Georgatou-Politou (2017).
DESIGNS = {
    "independent": Design(
        20,
        0,
        3.0,
        {0: 2.0, 1: 0.8, 14: -1.2},
        {1.0: (6, 75, 1, 10, 1, 8, 6, 96, 4), 2.5: (4, 41, 1, 6, 0, 10, 4, 78, 21)},
    ),
    "correlated": Design(
        15,
        5,
        4.0,
        {0: 2.0, 4: -1.0, 6: 1.5, 10: 1.0, 12: 0.5},
        {1.0: (12, 52, 7, 14, 0, 31, 12, 99, 1), 2.5: (14, 30, 8, 17, 0, 22, 14, 51, 30)},
    ),
}


Hits = dict[str, bool]


def successes(
    design: Design, sigma: float, eic: bool, rng: np.random.Generator | RStream, threads: int | None
) -> list[Hits]:
    """For one data set, whether each method found the true model: with the thesis's settings, then by exact search.

    Its own data sets, which come from an RStream, only get the first.
    """
    (X, y), resamples = design.draw(rng, sigma), rng.integers(ROWS, size=(RESAMPLES, ROWS))
    truth, run = tuple(design.slopes), {"threads": threads, "progress": False}
    penalties = {"AIC": "aic", "BIC": "bic", "HQIC": fs.Penalty(math.log(math.log(ROWS)))}

    # These the thesis already searches exactly.
    window = fs.average(X, y, within="strict", top=10_000, **run)
    limited = fs.select(X, y, "aic", min_size=1, max_size=len(truth) + 1, **run)
    both = {"Akaike weights": limited.best().terms == truth, "BMA": truth in set(window.table["terms"])}

    walked = fs.select(X, y, list(penalties.values()), method="forward")
    chosen = [{name: walked.best(value).terms for name, value in penalties.items()}]
    chosen[0]["Cp"] = fs.subsets(X, y, method="forward", min_size=1, max_size=8).best("cp").terms
    chosen[0]["FIC"] = forward_fic(X, y)[0]
    if eic:
        chosen[0]["EIC"] = held_eic(X, y, resamples, threads)

    if isinstance(rng, np.random.Generator):
        criteria = penalties | {"Cp": "cp", "FIC": fs.FIC(X[-1], sigma2=1.0)}
        criteria |= {"EIC": fs.EIC(RESAMPLES, int(rng.integers(2**32)))} if eic else {}
        found = fs.select(X, y, list(criteria.values()), **run)
        chosen.append({name: found.best(value).terms for name, value in criteria.items()})

    hits = [both | {name: terms == truth for name, terms in models.items()} for models in chosen]
    return [hit | {METHODS[-1]: not any(hit.values())} for hit in hits]


def replay(design: Design, eic: bool, threads: int | None) -> dict[float, dict[str, float]]:
    """For each sigma, each method's share of successes on the data sets of the thesis."""
    stream = RStream(PRINTED_SEED)
    return {
        sigma: shares([successes(design, sigma, eic, stream, threads)[0] for _ in range(PRINTED_REPLICATES)])
        for sigma in design.printed
    }


def report(design: Design, replicates: int, eic: bool, seed: int, threads: int | None) -> str:
    header, columns, replayed = ["Method"], [list(METHODS)], replay(design, eic, threads)
    for sigma, printed in design.printed.items():

        def work(replicate: Replicate, sigma: float = sigma) -> list[Hits]:
            return successes(design, sigma, eic, replicate.rng, replicate.controls.threads)

        values, interrupted = repeat(work, replicates, seed, Controls(threads=threads), "replicates")
        if interrupted:
            raise KeyboardInterrupt
        own, exact = map(shares, zip(*values, strict=True))
        header += [f"σ = {sigma:g}: thesis", "Replayed", "Its settings", "Exact"]
        marks = [
            " *" * (name in own and differs(percent, own[name], replicates))
            for name, percent in zip(METHODS, printed, strict=True)
        ]
        columns.append([f"{percent}{mark}" for percent, mark in zip(printed, marks, strict=True)])
        for found, digits in ((replayed[sigma], 0), (own, 1), (exact, 1)):
            columns.append([f"{100 * found[name]:.{digits}f}" if name in found else "" for name in METHODS])
    note = (
        f"Percent of replicates with exactly the true model: {PRINTED_REPLICATES} in the thesis and its replay, and "
        f"{replicates} new ones in the rest.\n* Fisher's exact test tells this figure from that of its settings, at 5%."
    )
    return f"{markdown(header, zip(*columns, strict=True))}\n\n{note}"


def shares(hits: Sequence[Hits]) -> dict[str, float]:
    return {name: float(np.mean([hit[name] for hit in hits])) for name in hits[0]}


def differs(percent: int, share: float, replicates: int) -> bool:
    theirs, ours = percent * PRINTED_REPLICATES // 100, round(share * replicates)
    return bool(fisher_exact([[theirs, PRINTED_REPLICATES - theirs], [ours, replicates - ours]]).pvalue < 0.05)
