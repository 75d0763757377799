"""Several responses, and --by."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

import fastsubset as fs
from fastsubset._cli import main


@pytest.fixture
def file(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(91, 4)).round(3), columns=list("abcd"))
    frame = frame.assign(y=frame.a + frame.d / 2, z=frame.b**3, store=[10, 2, 7] * 30 + [99]).drop(columns="d")
    frame.to_csv(path := tmp_path / "data.csv", index=False)
    return str(path), frame


def run(capsys, *arguments):
    code, printed = main(arguments), capsys.readouterr()
    return code, printed.out, printed.err


@pytest.mark.parametrize("responses", [["-r", "y,Z"], ["-r", "y", "-r", "z"], ["y + z ~ ."]])
def test_several_responses(file, capsys, responses, monkeypatch):
    monkeypatch.setattr("fastsubset._api.each.function.select", None)  # the compiled loop settles them
    code, out, _ = run(capsys, file[0], *responses, "--exclude", "store", "-c", "aic", "--json")
    expected = fs.select_each(file[1].drop(columns="store"), ["y", "z"], "aic").table
    searches = json.loads(out)["searches"]
    assert (code, [one["label"] for one in searches]) == (0, ["y", "z"])
    assert [one["aic"] for one in searches] == pytest.approx(expected.aic.tolist())


@pytest.mark.parametrize("response", [["-r", "y"], ["y ~ ."]])
def test_groups(file, capsys, response):
    code, out, err = run(capsys, file[0], *response, "--by", "store", "--csv")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert (code, [row["store"] for row in rows]) == (0, ["2", "7", "10", "99"])
    assert float(rows[1]["bic"]) == pytest.approx(fs.select("y ~ . - store", file[1][2::3]).table.bic[0])
    assert "only one row" in rows[3]["error"]
    assert "warning: 1 of the 4 searches gave no model" in err


def test_a_comma_may_be_part_of_one_name(file, capsys):
    file[1].rename(columns={"a": "y,z"}).to_csv(file[0], index=False)
    assert "Best models of each size for y,z" in run(capsys, file[0], "-r", "y,z")[1]


@pytest.mark.parametrize("other", [["--average"], ["--compare"], ["--ridge", "1"], ["--report", "page.html"]])
def test_the_modes_of_one_search_are_refused(file, capsys, other, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    code, _, err = run(capsys, file[0], "-r", "y,z", *other)
    assert code == 2
    assert f"{other[0]} is for one search" in err


def test_it_fails_if_no_search_gives_a_model(file, capsys):
    file[1].assign(y=file[1].store).to_csv(file[0], index=False)
    code, out, err = run(capsys, file[0], "-r", "y", "--by", "store")
    assert (code, out.count("error: The response")) == (1, 4)
    assert "None of the searches" in err


def test_a_line_may_be_longer_than_any_cell(file, capsys):
    long = {name: name * 50_000 for name in "abc"}
    file[1].rename(columns=long).to_csv(file[0], index=False)
    code, out, _ = run(capsys, file[0], "-r", "y,z", "--json")
    assert (code, json.loads(out)["searches"][0]["terms"]) == (0, [long["a"]])
