"""From effects and the caller's constraints to the terms that enter or leave a model whole."""

import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping
from operator import is_
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.errors import UsageError
from fastsubset._core.problem import Bools, Ints
from fastsubset._input.data.limits import MAX_CLASHES
from fastsubset._input.data.messages import listing, unknown

from .links import Needs, as_pairs, close_needs, dependents_of, refuse_impossible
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
    requires: Any = None
    signs: Any = None
    max_correlation: float | None = None


_UNCONSTRAINED = Constraints()


class TermPlan(NamedTuple):
    members: Members
    forced: Bools
    needs: Ints
    clashes: Ints
    margins: Margins  # those that every model holds along with the interaction


def build_terms(recipe: Recipe, constraints: Constraints) -> TermPlan:
    """Excluding an effect is the same as never having had it, so this runs before any value is read."""
    if recipe.plain and all(map(is_, constraints, _UNCONSTRAINED)):
        return _unlinked({label: (label,) for label in recipe.effects})
    names = _Names(recipe.effects, constraints.groups)
    margins = _margins(recipe.effects) if constraints.hierarchy and not recipe.plain else {}
    included = names.find(constraints.include, "include")
    excluded = set(names.expand(names.find(constraints.exclude, "exclude")))
    for label in included:
        if excluded.issuperset(names.expand([label])):
            raise UsageError(f"{label!r} is in both `include` and `exclude`. Remove it from one of them.")
    requires = names.find_needs(constraints.requires, excluded)
    excluded |= dependents_of(excluded, margins, requires)
    for label in included:
        if excluded.issuperset(names.expand([label])):
            remedy = "change `requires`" if requires else "pass hierarchy=False"
            raise UsageError(f"`include` holds {label!r}, which needs a term in `exclude`. Change one, or {remedy}.")

    members: Members = {}
    if names.owners or excluded:
        for label in recipe.effects:
            if label not in excluded:
                owner = names.owners.get(label, label)
                members[owner] = (*members.get(owner, ()), label)
    else:
        members.update(zip(recipe.effects, zip(recipe.effects, strict=True), strict=True))
    sets = names.find_sets(constraints.exclusive)
    if not (included or margins or sets or requires):
        return _unlinked(members)

    forced = np.zeros(len(members), dtype=bool)
    position = {name: j for j, (term, effects) in enumerate(members.items()) for name in (term, *effects)}
    needs = close_needs(margins, requires, position, list(members))
    forced[[position[label] for label in included]] = True
    forced[needs[forced[needs[:, 0]], 1]] = True
    clashes = _clashes([{label: position[label] for label in labels if label in position} for labels in sets])
    for pair in clashes[forced[clashes].all(axis=1)]:
        both = " and ".join(repr(list(members)[j]) for j in pair)
        raise UsageError(f"`include` puts {both} in every model, but `exclusive` allows only one of them.")
    refuse_impossible([position[label] for label in requires if label in position], needs, clashes, list(members))
    if (included or requires) and not constraints.hierarchy:
        held, linked = {label for label, j in position.items() if forced[j]}, set(map(tuple, needs.tolist()))
        margins = {
            label: [m for m in below if m in held or (position.get(label), position.get(m)) in linked]
            for label, below in _margins(recipe.effects).items()
        }
    return TermPlan(members, forced, needs, clashes, margins)


def _unlinked(members: Members) -> TermPlan:
    none = np.zeros((0, 2), np.int64)
    return TermPlan(members, np.zeros(len(members), dtype=bool), none, none, {})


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

    def find_needs(self, given: Any, excluded: set[Hashable]) -> Needs:
        """`requires`, between effects. A group stands for its members that are not `excluded`, if it has any."""
        if given is None:
            return {}
        if not isinstance(given, Mapping):
            raise UsageError('`requires` must map each term to those that it needs, as in {"I(x**2)": ["x"]}.')
        needs: dict[Hashable, list[Hashable]] = {}
        for name, others in given.items():
            label, labels = self._find_one(name, "requires"), self.find(others, "requires")
            if label in labels:
                raise UsageError(f"By `requires`, {label!r} needs itself, in a circle. Remove it from its own list.")
            wholes = [self.expand([other]) for other in labels]
            below = [effect for whole in wholes for effect in [e for e in whole if e not in excluded] or whole]
            for effect in self.expand([label]):
                needs.setdefault(effect, []).extend(below)
        return needs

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
                if isinstance(label, str) and spelling(name) == spelling(":".join(map(quote, effect))):
                    return label
        raise unknown(name, [*self.effects, *self.groups], f"`{option}` names {name!r}, which is not a term.")


def spelling(text: str) -> tuple[str, ...]:
    """What is left of a formula's term without its spacing, its quoting and the order of its variables."""
    return tuple(sorted("".join(text.replace("`", "").replace("^", "**").replace('"', "'").split()).split(":")))


def _margins(effects: dict[Hashable, Effect]) -> Margins:
    """For each interaction, the effects whose variables are a proper subset of its own."""
    labels = {frozenset(effect): label for label, effect in effects.items()}

    def below(variables: frozenset[Hashable]) -> Iterator[frozenset[Hashable]]:
        if 2 ** len(variables) > len(labels):
            return (other for other in labels if other < variables)
        subsets = (frozenset(c) for k in range(1, len(variables)) for c in itertools.combinations(variables, k))
        return (subset for subset in subsets if subset in labels)

    return {label: [labels[s] for s in below(variables)] for variables, label in labels.items() if len(variables) > 1}


def _clashes(sets: list[dict[Hashable, int]]) -> Ints:
    for terms in sets:
        if len(set(terms.values())) < len(terms):
            raise UsageError(f"`exclusive` keeps {listing(terms)} apart, but some are in one group. Change either.")
    count = sum(len(terms) * (len(terms) - 1) // 2 for terms in sets)
    if count > MAX_CLASHES:
        raise UsageError(f"`exclusive` rules out {count:,} pairs, and the limit is {MAX_CLASHES:,}. Use smaller sets.")
    return as_pairs(sorted({pair for terms in sets for pair in itertools.combinations(sorted(terms.values()), 2)}))
