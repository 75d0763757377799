"""Outside the family layer, code asks what a family can do and never which one it is."""

import re
from pathlib import Path

from fastsubset._family.families import BY_NAME

PACKAGE = Path(__file__).resolve().parents[2] / "fastsubset"
SOURCES = {
    path.relative_to(PACKAGE).as_posix(): path.read_text(encoding="utf-8")
    for path in PACKAGE.rglob("*.py")
    if "_family" not in path.parts
}
NAME = "|".join([*BY_NAME, "negative_binomial"])
CLASS = "|".join({type(family).__name__ for family in BY_NAME.values()} | {"NegativeBinomial"})

# Each of these chooses between the machinery of the factor and that of the rows.
DISPATCHES = {
    "_fitting/dispatch.py",
    "_fitting/rank.py",
    "_criteria/tic_press.py",
    "_search/best.py",
    "_search/selection.py",
    "_results/models/glm_model.py",
    "_api/averaging.py",
    "_search/averaging/scope.py",
}


def files_with(pattern):
    return {name for name, source in SOURCES.items() if re.search(pattern, source)}


def test_no_code_compares_a_family_with_a_name_or_a_class():
    assert files_with(rf'([=!]=|\bin) [({{\[]?"({NAME})"|isinstance\([^()]*\b({CLASS})\)') == set()


def test_the_kind_of_problem_is_asked_only_to_dispatch():
    assert files_with(r"(?<!assert )isinstance\([^()]*GlmProblem\)") - DISPATCHES == set()
