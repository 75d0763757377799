"""No row of a file is lost, and no column changes its type, without a message."""

# ruff: noqa: F401, F811  # the fixture `read` is imported

import json

import numpy as np
import pandas as pd
import pytest
from test_reader import CLEAN, CSV, HEADER, ROWS, assert_clean, one_column, read, with_prices, workbook

from fastsubset import DataError, FastSubsetWarning
from fastsubset._cli import main

pytestmark = pytest.mark.filterwarnings("error::fastsubset.FastSubsetWarning")


def table(n, **columns):
    y, x = np.random.default_rng(n).normal(5, 1, (2, n)).round(3)
    return pd.DataFrame({"y": y, "x": x} | {name: np.resize(cells, n) for name, cells in columns.items()})


@pytest.fixture
def command(tmp_path, capsys):
    def run(content, *options):
        (path := tmp_path / "data.csv").write_text(content)
        code, streams = main([str(path), *options, "--json"]), capsys.readouterr()
        return streams.err if code else json.loads(streams.out)["n"]

    return run


@pytest.mark.parametrize("last", ["total", "Sum", "mean"])
def test_a_level_is_not_a_total(read, last):
    frame = table(60, cover=np.repeat(["none", "partial", last], 20))
    assert read(frame.to_csv(index=False)).to_dict("list") == frame.to_dict("list")
    with pytest.warns(FastSubsetWarning, match="Row 62 holds totals"):
        assert len(read(frame.to_csv(index=False) + f"{frame.y.sum():.3f},{frame.x.sum():.3f},\n")) == 60


@pytest.mark.parametrize("row", ["104259.125,Total,31", "12954.89,Average,3.875"])
def test_a_label_alone_does_not_drop_a_row(read, row):
    with pytest.warns(FastSubsetWarning, match="so it is kept.*--skip-rows 10"):
        assert len(read(CSV + row)) == 9
    assert_clean(read(CSV + row, skip_rows=(range(10, 11),)))


def test_totals_are_known_in_any_notation_and_above_notes(read):
    with pytest.warns(FastSubsetWarning, match="Rows 10 to 12 hold"):
        assert_clean(read(with_prices("${:,}".format) + '"$103,639.125",,31\n\nSource: the registry\n'))


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize(("first", "last"), [(10, 30), (5, 6)])
def test_lone_quotation_marks_name_their_rows(read, separator, place, first, last):
    frame = table(40)
    frame.insert(place, "notes", ["@" if row in (first, last) else "ok" for row in range(2, 42)])
    with pytest.raises(DataError, match=f"rows {first} to {last} would be read as one"):
        read(frame.to_csv(index=False, sep=separator).replace("@", '"'), wanted=["y", "x"])
    assert len(read(frame.to_csv(index=False, sep=separator).replace("@", '""""'))) == 40


def test_a_lone_quotation_mark_in_the_header(read):
    with pytest.raises(DataError, match="rows 1 to 3 would be read as one"):
        read('y,x,"notes\n1,2,a\n3,4,b"\n5,6,a\n7,8,b\n')


def test_notes_may_hold_line_breaks_commas_and_inches(read):
    frame = table(12, notes=["12, High St, Flat 4\nLeeds, UK", 'a 5" nail', "cost 1,200, paid\n\nlate, in cash, twice"])
    assert len(read(frame.to_csv(index=False), factors=["notes"])) == 12


def test_na_is_a_level_of_a_declared_factor(read, command):
    text = table(30, region=["NA", "EU", "APAC"]).to_csv(index=False)
    assert list(read(text, factors=["region"])["region"]) == ["NA", "EU", "APAC"] * 10
    assert read(text, factors=["region"], missing=("NA",))["region"].count() == 20
    with pytest.warns(FastSubsetWarning, match="'NA' in row 2, which is taken as missing.*--factor"):
        assert read(text)["region"].count() == 20
    assert command(text, "-r", "y", "--factor", "region") == command(text, "y ~ x + C(region)") == 30


def test_na_beside_codes_and_an_empty_cell_stay_missing(read):
    assert read(one_column(1, "NA", 2, 1, "NA"), factors=["a"])["a"].count() == 3
    assert read(one_column("EU", "", "NA"), factors=["a"])["a"].count() == 2


def test_none_among_numbers_is_not_taken_as_missing(read):
    with pytest.raises(DataError, match="'none' in row 3, which is not a number"):
        read(one_column(1, "none", 2, 3))


FORMS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y-%m", "%b-%y", "%B %d, %Y", "%d-%b-%Y", "%FT%TZ", "%H:%M"]


@pytest.mark.parametrize("form", FORMS)
def test_dates_are_no_factor_unless_declared(read, form):
    text = table(72, month=pd.date_range("2022-01-01", periods=24, freq="MS").repeat(3).strftime(form)).to_csv()
    with pytest.raises(DataError, match=r"'month'.*dates or times.*days since a start.*--factor"):
        read(text)
    assert read(text, factors=["month"])["month"].count() == 72


def test_dates_in_other_formats_and_in_a_formula(read, command):
    pytest.importorskip("pyarrow")
    frame = table(12, month=pd.date_range("2022-01-01", periods=3, freq="MS"))
    spans = frame.assign(month=frame.month - frame.month[1])
    for content, name in [(frame.to_parquet, "a.pq"), (spans.to_parquet, "b.pq"), (workbook(a=frame), "a.xlsx")]:
        with pytest.raises(DataError, match="dates or times"):
            read(content, name)
    assert command(frame.to_csv(index=False), "y ~ x + factor(month)") == 12


@pytest.mark.parametrize("units", ["Sale price,Part of town,Number of rooms\n", "USD,,\n", "[$],-,m2\n"])
def test_a_row_of_units_is_named_and_can_be_skipped(read, command, units):
    text = HEADER + units + "".join(ROWS)
    with pytest.raises(DataError, match="pass --skip-rows 2"):
        read(text)
    assert_clean(frame := read(text, skip_rows=(range(2, 3),)))
    assert frame.index[0] == 3
    assert command(text, "price ~ rooms", "--skip-rows", "2,5-6") == 6
    assert "not a list of rows" in command(text, "price ~ rooms", "--skip-rows", "6-5")


def test_rows_of_a_workbook_can_be_skipped(read):
    units = pd.DataFrame([["USD", None, "count"]], columns=CLEAN.columns)
    assert_clean(read(workbook(a=pd.concat([units, CLEAN])), "a.xlsx", skip_rows=(range(4, 5),)))


LABELS = [
    ["1Fam"] * 8 + ["TwnhsE", "Duplex"],
    ["1Fam", "1Fam", "2fmCon", "Duplex"],
    ["1Story"] * 4 + ["2Story", "1.5Fin", "2.5Fin", "1.5Unf", "2.5Unf", "SLvl", "SFoyer"],
    ["May", "May", "June"],
]


@pytest.mark.parametrize("cells", LABELS)
def test_labels_that_start_with_a_number_are_levels(command, cells):
    assert command(table(44, kind=cells).to_csv(index=False), "-r", "y") == 44


def test_every_refused_column_is_named_at_once(read):
    bad = {"mass": ["5 kg", "7 kg"], "day": ["2024-01-01"], "blank": [""], "late": [*range(19), "sold"]}
    with pytest.raises(DataError, match=r"(?=.*'mass')(?=.*'day')(?=.*'blank')(?=.*'late' has 'sold' in row 21)"):
        read(table(20, **bad).to_csv(index=False))


def test_rows_of_levels_are_not_taken_for_the_header(read):
    frame = pd.DataFrame({"sold": ["yes", "no"] * 4, "kind": ["a", "b", "b", "a", "a", "NA", "b", "a"]})
    assert list(read(frame.set_axis(list("pqrstuvw")).to_csv()).count()) == [8, 7]


def test_a_categorical_of_numbers_in_parquet_is_a_factor(read):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame({"a": pd.Categorical([1, 2, None, 2]), "b": pd.Categorical(["NA", "EU", "NA", None])})
    assert read(frame.to_parquet, "a.pq").fillna("").to_dict("list") == {
        "a": ["1", "2", "", "2"],
        "b": ["NA", "EU", "NA", ""],
    }


def test_an_unused_column_of_lists_is_no_fault(read):
    pytest.importorskip("pyarrow")
    assert_clean(read(CLEAN.assign(tags=[[1, 2], [3]] * 4).to_parquet, "a.pq", wanted=list(CLEAN)))


def test_a_damaged_stretch_is_refused(read):
    with pytest.raises(DataError, match="NUL"):
        read(CSV + "".join(ROWS) * 30 + "12\0\0\0\0.5,west,3\n")


LONG = {
    "NULs": "\0" * 100_000,
    "a word": "a" * 100_000,
    "words": "a b " * 25_000 + ",c\n1,2\n3,4\n",
    "repeated names": ",".join(f"c{j // 2}" for j in range(4000)) + "\n",
    "bad columns": "y," + ",".join(f"c{j}" for j in range(1000)) + "\n1\n2\n",
    "levels": "y,x\n" + "".join(f"1,{letter * 50_000}\n" for letter in "aaAA"),
}


@pytest.mark.parametrize("form", LONG)
def test_no_message_grows_with_the_file(command, form):
    assert 0 < len(command(LONG[form], "-r", "y")) < 6100
