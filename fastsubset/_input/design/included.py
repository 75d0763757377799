"""Large factors in `include`. They are absorbed, and results list them as though their dummies had been formed."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from fastsubset._input.data.limits import FEW_LEVELS, MAX_COLUMNS

from .encoder import Encoder, build_encoder
from .factors import Factor
from .recipe import Effect, Variable
from .signs import belongs_to
from .terms import TermPlan

LARGE = 200  # levels, from which a factor is absorbed
_SECOND = 10  # levels, from which another goes with it


def large_factors(
    terms: TermPlan, effects: dict[Hashable, Effect], factors: dict[Variable, Factor], signs: Any, absorbed: int
) -> dict[Hashable, Variable]:
    """The terms to absorb, from the largest. With those in `absorb` they are at most two, so their rank is exact."""
    signed, levels = list(signs.keys()) if hasattr(signs, "keys") else [], {}
    for place, (term, (label, *others)) in enumerate(terms.members.items()):
        variable, *more = effects[label]
        if others or more or not terms.forced[place] or variable not in factors or place in terms.clashes:
            continue
        if factors[variable].contrasts is None and not any(belongs_to(name, [label]) for name in signed):
            levels[term, variable] = len(factors[variable].levels)
    order = sorted(levels, key=levels.__getitem__, reverse=True)[: max(2 - absorbed, 0)]
    counts = [levels[one] for one in order]
    if not order or counts[0] < LARGE:
        return {}
    # A second of many levels leaves the coefficients without standard errors, so it goes only if it has to.
    return dict(order if _SECOND <= counts[-1] <= FEW_LEVELS or sum(counts) > MAX_COLUMNS else order[:1])


def without(whole: Encoder, terms: TermPlan, taken: dict[Hashable, Variable]) -> tuple[Encoder, TermPlan]:
    """The design in which these terms are absorbed."""
    kept = np.array([term not in taken for term in terms.members])
    members = {term: labels for term, labels in terms.members.items() if term not in taken}
    effects = {label: whole.layout.effects[label] for labels in members.values() for label in labels}
    absorbed = (*whole.recipe.absorbed, *(taken[term] for term in terms.members if term in taken))
    recipe, layout = whole.recipe._replace(absorbed=absorbed), whole.layout._replace(effects=effects)
    place = np.cumsum(kept) - 1
    needs, clashes = place[terms.needs[kept[terms.needs].all(axis=1)]], place[terms.clashes]
    encoder = replace(build_encoder(whole.source, recipe, members, layout), whole=whole)
    return encoder, TermPlan(members, terms.forced[kept], needs, clashes, terms.margins)
