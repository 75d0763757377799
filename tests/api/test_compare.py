"""compare(), and the command line's way to it and to the criteria that need rows."""

import json
import pickle

import pandas as pd
import pytest
from oracles.columns import heavy

import fastsubset as fs
from fastsubset._cli import main
from fastsubset._cli._reader import table


@pytest.fixture
def frame():
    X, y = heavy(2, 30, 5)
    return pd.DataFrame(X, columns=list("abcde")).assign(y=y)


def test_each_winner_is_rated_by_every_criterion(frame):
    found = pickle.loads(pickle.dumps(fs.compare("y ~ .", frame)))
    assert list(found.table.index) == ["aic", "aicc", "bic", "hqic", "cp", "adjr2", "tic", "icomp", "press"]
    assert found.table["terms"].nunique() > 1
    for row in found.criteria:
        alone = fs.select("y ~ .", frame, row).best()
        assert found.table.loc[row, "terms"] == found.best(row).terms == alone.terms
        assert tuple(found.which.columns[found.which.loc[row]]) == alone.terms
        for column in found.criteria:
            value = alone.score(column, frame)
            assert found.table.loc[row, column] == pytest.approx(value)
            assert found.delta.loc[row, column] == pytest.approx(abs(value - found.table.loc[column, column]), abs=1e-9)
    assert [line.split()[0] for line in str(found).splitlines()[4:]] == list(found.criteria)


def test_the_default_leaves_out_what_is_not_defined(frame):
    moments = fs.Moments()
    moments.update(frame.drop(columns="y"), frame["y"])
    assert {"tic", "press", "icomp"} & set(fs.compare(moments).criteria) == {"icomp"}
    assert "icomp" not in fs.compare("y ~ .", frame, method="forward").criteria
    assert "cp" not in fs.compare("y ~ .", frame[:6], max_size=2).criteria
    with pytest.raises(fs.UsageError, match="one winner"):
        fs.compare("y ~ .", frame, top=2)


@pytest.fixture
def run(frame, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(table, "CHUNK_CELLS", 60)  # several chunks, which would otherwise become Moments
    frame.to_csv(tmp_path / "data.csv", index=False)
    return lambda *arguments: (main([str(tmp_path / "data.csv"), *arguments]), *capsys.readouterr())


@pytest.mark.parametrize(
    ("text", "criterion"),
    [
        ("tic", lambda frame: "tic"),
        ("PRESS", lambda frame: "press"),
        ("icomp", lambda frame: "icomp"),
        ("eic:resamples=9:seed=2", lambda frame: fs.EIC(9, 2)),
        ("fic:focus=b:truncated=true", lambda frame: fs.FIC("b", truncated=True)),
        ("fic:row=31:sigma2=1", lambda frame: fs.FIC(frame.iloc[-1], sigma2=1)),
        ("fic:row=2-4", lambda frame: fs.FIC(frame[:3])),
        ("fic:row=all", fs.FIC),
    ],
)
def test_the_command_agrees_with_the_library(run, frame, text, criterion):
    code, out, _ = run("-r", "y", "-c", text, "--json")
    expected = json.loads(fs.select("y ~ .", frame, criterion(frame)).to_json())["models"][0]
    assert code == 0
    (model,) = json.loads(out)["models"]
    assert model.pop("terms") == expected.pop("terms")
    assert model == pytest.approx(expected)
    assert "Best by" in run("-r", "y", "-c", text)[1]


def test_compare_on_the_command_line(run, frame):
    assert run("-r", "y", "--compare")[1].strip() == str(fs.compare("y ~ .", frame))
    lines = run("y ~ a*b", "--compare", "-c", "bic,fic:focus=a:b", "--csv")[1].splitlines()
    assert [line.split(",")[0] for line in lines] == ["best_by", "bic", "fic"]
    for text, message in [("fic", "fic:focus="), ("fic:row=1", "rows 2 to 31"), ("fic:focus=z", "not the label")]:
        code, _, error = run("-r", "y", "-c", text)
        assert code == 2
        assert message in error
