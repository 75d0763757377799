"""Which terms need which: the margins of the hierarchy and the caller's `requires`, closed over their chains."""

from collections.abc import Collection, Hashable, Mapping
from graphlib import CycleError, TopologicalSorter

import numpy as np

from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Ints
from fastsubset._input.data.limits import MAX_CLASHES
from fastsubset._input.data.messages import cite, listing

Needs = Mapping[Hashable, list[Hashable]]  # from an effect to those that a model must hold along with it


def dependents_of(excluded: set[Hashable], *sources: Needs) -> set[Hashable]:
    """The effects that need an excluded one, directly or through others."""
    above: dict[Hashable, list[Hashable]] = {}
    for label, below in (item for source in sources for item in source.items()):
        for other in below:
            above.setdefault(other, []).append(label)
    found: set[Hashable] = set()
    waiting = list(excluded)
    while waiting:
        waiting += (new := set(above.get(waiting.pop(), ())) - found)
        found |= new
    return found


def close_needs(margins: Needs, requires: Needs, position: dict[Hashable, int], labels: list[Hashable]) -> Ints:
    """Rows (i, j) such that term i needs term j. An effect without a `position` was excluded."""
    needs: dict[int, set[int]] = {}
    for label, below in (*margins.items(), *requires.items()):
        if label in position:
            needs.setdefault(position[label], set()).update({position[other] for other in below} - {position[label]})
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        circle = listing([labels[term] for term in sorted(set(error.args[1]))])
        cause = "By `requires`" + " and the hierarchy" * bool(margins) if requires else "Under the hierarchy"
        raise UsageError(f"{cause}, {circle} each need the other, in a circle. Put them in one group.") from None
    count = 0
    for term in filter(needs.__contains__, order):
        needs[term] = needs[term].union(*(needs.get(other, ()) for other in needs[term]))
        if requires and (count := count + len(needs[term])) > MAX_CLASHES:
            raise UsageError(f"`requires` links over {MAX_CLASHES:,} pairs of terms, the limit. Use shorter chains.")
    return as_pairs([(i, j) for i in sorted(needs) for j in sorted(needs[i])])


def refuse_impossible(terms: Collection[int], needs: Ints, clashes: Ints, labels: list[Hashable]) -> None:
    """Raise if one of these terms needs two that exclude each other, or one that excludes it."""
    for term in terms if len(clashes) else ():
        held = np.arange(len(labels)) == term
        held[needs[slice(*np.searchsorted(needs[:, 0], [term, term + 1])), 1]] = True
        for one, other in clashes[held[clashes].all(axis=1)].tolist():
            raise UsageError(
                f"By `requires`, a model with {cite(labels[term])} holds both {cite(labels[one])} and "
                f"{cite(labels[other])}, but `exclusive` allows only one of them. Change either."
            )


def as_pairs(pairs: Collection[tuple[int, int]]) -> Ints:
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)
