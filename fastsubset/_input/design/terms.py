"""From effects and the caller's constraints to the terms that enter or leave a model whole."""

import itertools
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Bools, Ints
from fastsubset._input.data.limits import MAX_CLASHES
from fastsubset._input.data.messages import listing, unknown

from .recipe import Effect, Recipe, quote

Members = dict[Hashable, tuple[Hashable, ...]]  # each term's label, and the labels of its effects
Margins = dict[Hashable, list[Hashable]]  # each interaction's label, and the labels of effects below it


class Constraints(NamedTuple):
    """The options as the caller gave them."""

    include: Any = ()
    exclude: Any = ()
    groups: Any = None
    exclusive: Any = ()
    hierarchy: bool = True


class TermPlan(NamedTuple):
    members: Members
    forced: Bools
    needs: Ints
    clashes: Ints
    margins: Margins  # those that every model holds along with the interaction


def build_terms(recipe: Recipe, constraints: Constraints) -> TermPlan:
    """Excluding an effect is the same as never having had it, so this runs before any value is read."""
    names = _Names(recipe.effects, constraints.groups)
    margins = _margins(recipe.effects) if constraints.hierarchy and not recipe.plain else {}
    included = names.find(constraints.include, "include")
    excluded = set(names.expand(names.find(constraints.exclude, "exclude")))
    for label in included:
        if excluded.issuperset(names.expand([label])):
            raise UsageError(f"{label!r} is in both `include` and `exclude`. Remove it from one of them.")
    excluded.update([label for label, below in margins.items() if not excluded.isdisjoint(below)])
    for label in included:
        if excluded.issuperset(names.expand([label])):
            raise UsageError(
                f"`include` holds {label!r}, which needs a term in `exclude`. Change one, or pass hierarchy=False."
            )

    members: Members = {}
    if names.owners or excluded:
        for label in recipe.effects:
            if label not in excluded:
                owner = names.owners.get(label, label)
                members[owner] = (*members.get(owner, ()), label)
    else:
        members.update(zip(recipe.effects, zip(recipe.effects, strict=True), strict=True))
    forced = np.zeros(len(members), dtype=bool)
    sets = names.find_sets(constraints.exclusive)
    if not (included or margins or sets):
        return TermPlan(members, forced, _pairs([]), _pairs([]), {})

    position = {name: j for j, (term, effects) in enumerate(members.items()) for name in (term, *effects)}
    needs = _needs(margins, position, members)
    forced[[position[label] for label in included]] = True
    forced[needs[forced[needs[:, 0]], 1]] = True
    clashes = _clashes([{label: position[label] for label in labels if label in position} for labels in sets])
    for pair in clashes[forced[clashes].all(axis=1)]:
        both = " and ".join(repr(list(members)[j]) for j in pair)
        raise UsageError(f"`include` puts {both} in every model, but `exclusive` allows only one of them.")
    if included and not constraints.hierarchy:
        held = {label for label, j in position.items() if forced[j]}
        margins = {label: [m for m in below if m in held] for label, below in _margins(recipe.effects).items()}
    return TermPlan(members, forced, needs, clashes, margins)


class _Names:
    """Looks up the effects and groups that the options name."""

    def __init__(self, effects: dict[Hashable, Effect], groups: Any) -> None:
        self.effects = effects
        self.groups: dict[Hashable, list[Hashable]] = {}
        self.owners: dict[Hashable, Hashable] = {}  # the group of each effect that has one
        if groups is None:
            return
        if not isinstance(groups, Mapping):
            raise UsageError('`groups` must map each name to its columns, as in {"size": ["height", "weight"]}.')
        self.groups = {name: self.find(labels, "groups") for name, labels in groups.items()}
        for name, labels in self.groups.items():
            if not labels:
                raise UsageError(f"Group {name!r} is empty. Give it a column, or remove it.")
            if name in effects and name not in labels:
                raise UsageError(f"Group {name!r} has the name of a term outside it. Rename the group.")
            for label in labels:
                if self.owners.setdefault(label, name) != name:
                    raise UsageError(f"{label!r} is in groups {self.owners[label]!r} and {name!r}. Keep it in one.")

    def find(self, given: Any, option: str) -> list[Hashable]:
        """The labels for one name or for a collection of them."""
        if given is None:
            return []
        if isinstance(given, str) or not isinstance(given, Iterable) or self._has(given):
            given = [given]
        return [self._find_one(name, option) for name in given]

    def find_sets(self, given: Any) -> list[list[Hashable]]:
        """The sets of `exclusive`. A flat collection of names is one set."""
        if given is None:
            return []
        sets = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
        if any(isinstance(names, str) or not isinstance(names, Iterable) for names in sets):
            sets = [sets]
        return [self.find(names, "exclusive") for names in sets]

    def expand(self, labels: Iterable[Hashable]) -> list[Hashable]:
        return [effect for label in labels for effect in self.groups.get(label, [label])]

    def _has(self, name: Any) -> bool:
        try:
            return name in self.effects or name in self.groups
        except TypeError:
            return False

    def _find_one(self, name: Any, option: str) -> Hashable:
        name = name.item() if isinstance(name, np.generic) else name
        if isinstance(name, bool):  # it would pass for column 0 or 1
            raise UsageError(f"`{option}` takes the labels of terms, not a mask of booleans.")
        if self._has(name):
            return name
        if isinstance(name, str):
            for label, effect in self.effects.items():
                if isinstance(label, str) and _spelling(name) == _spelling(":".join(map(quote, effect))):
                    return label
        raise unknown(name, [*self.effects, *self.groups], f"`{option}` names {name!r}, which is not a term.")


def _spelling(text: str) -> list[str]:
    """What is left of a formula's term without its spacing, its quoting and the order of its variables."""
    return sorted("".join(text.replace("`", "").replace("^", "**").replace('"', "'").split()).split(":"))


def _margins(effects: dict[Hashable, Effect]) -> Margins:
    """For each interaction, the effects whose variables are a proper subset of its own."""
    labels = {frozenset(effect): label for label, effect in effects.items()}

    def below(variables: frozenset[Hashable]) -> Iterator[frozenset[Hashable]]:
        if 2 ** len(variables) > len(labels):
            return (other for other in labels if other < variables)
        subsets = (frozenset(c) for k in range(1, len(variables)) for c in itertools.combinations(variables, k))
        return (subset for subset in subsets if subset in labels)

    return {label: [labels[s] for s in below(variables)] for variables, label in labels.items() if len(variables) > 1}


def _needs(margins: Margins, position: dict[Hashable, int], members: Members) -> Ints:
    labels = list(members)
    needs: dict[int, set[int]] = {}
    for label, below in margins.items():
        if label in position:
            needs.setdefault(position[label], set()).update(position[margin] for margin in below)
    # Margins are transitive, but a chain that passes through a group is not: close over each group (Warshall).
    for group in [j for j in needs if len(members[labels[j]]) > 1]:
        for term, below_term in needs.items():
            if term != group and group in below_term:
                if term in needs[group]:
                    cycle = listing([labels[term], labels[group]])
                    raise UsageError(f"Under the hierarchy, {cycle} each need the other. Put them in one group.")
                below_term |= needs[group]
    return _pairs([(i, j) for i in sorted(needs) for j in sorted(needs[i] - {i})])


def _clashes(sets: list[dict[Hashable, int]]) -> Ints:
    for terms in sets:
        if len(set(terms.values())) < len(terms):
            raise UsageError(f"`exclusive` keeps {listing(terms)} apart, but some are in one group. Change either.")
    count = sum(len(terms) * (len(terms) - 1) // 2 for terms in sets)
    if count > MAX_CLASHES:
        raise UsageError(f"`exclusive` rules out {count:,} pairs, and the limit is {MAX_CLASHES:,}. Use smaller sets.")
    return _pairs(sorted({pair for terms in sets for pair in itertools.combinations(sorted(terms.values()), 2)}))


def _pairs(pairs: Collection[tuple[int, int]]) -> Ints:
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)
