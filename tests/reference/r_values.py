"""Reads the tables and R's values, and matches R's names with ours."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

import fastsubset as fs

FOLDER = Path(__file__).parent / "values"


def values(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def each(name, keep=lambda key: True):
    """Run a test on each case of a file."""
    cases = {key: case for key, case in values(name).items() if keep(key)}
    return pytest.mark.parametrize("case", cases.values(), ids=cases)


def read(name):
    if name == "prostate_factors":
        return read("prostate").astype({"svi": "category", "gleason": "category"})
    return pd.read_csv((Path(fs.__file__).parent / "data" if name == "prostate" else FOLDER) / f"{name}.csv")


def split(name):
    frame = read(name)
    return frame.iloc[:, 1:], frame.iloc[:, 0]


def terms_of(models):
    return [tuple(terms.split()) for terms in models["terms"]]


def unordered(terms):
    return frozenset(frozenset(term.split(":")) for term in terms)


def side_by_side(table, models):
    """Our table and R's in one order, once it is checked that they hold the same models."""
    ours, theirs = list(map(unordered, table["terms"])), list(map(unordered, terms_of(models)))
    assert len(ours) == len(theirs)
    assert set(ours) == set(theirs)
    return table.iloc[list(map(ours.index, theirs))].reset_index(drop=True), pd.DataFrame(models)


def assert_named(ours, theirs, rel):
    """R writes gleason7 for gleason[T.7], and leaves out the coefficients that no model has."""

    def plain(named):
        return {unordered([re.sub(r"\[T\.|[][()]", "", name)]): value for name, value in named.items()}

    assert plain(ours[ours.fillna(0) != 0]) == pytest.approx(plain(theirs), rel=rel)
