"""Files as people save them give the clean file's table, or a message that names the cause."""

import bz2
import gzip
import io
import lzma
import sys

import numpy as np
import pandas as pd
import pytest

from fastsubset import DataError, FastSubsetWarning, UsageError
from fastsubset._cli._reader import Settings, open_table, table

CLEAN = pd.DataFrame(
    {
        "price": [1234.5, -20.25, 3000.0, 0.125, 98765.75, 7.5, 11.0, 640.5],
        "region": ["north east", "south", "south", "north east", "west", "west", "south", "west"],
        "rooms": [3.0, 1.0, 4.0, 1.0, 5.0, 9.0, 2.0, 6.0],
    }
)
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CSV.splitlines(keepends=True)


@pytest.fixture(params=[table.CHUNK_CELLS, 1], ids=["whole", "in chunks"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "CHUNK_CELLS", request.param)

    def read(content, name="data.csv", wanted=None, factors=(), named=(), **settings):
        path = tmp_path / name
        if callable(content):
            content(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_table(str(path), Settings(**settings)) as opened:
            return pd.concat(opened.chunks(wanted or opened.names, factors, named))

    return read


def assert_clean(frame):
    assert frame.to_dict("list") == CLEAN.to_dict("list")


def with_prices(write, sep=","):
    return CLEAN.assign(price=CLEAN.price.map(write), rooms=CLEAN.rooms.astype(int)).to_csv(index=False, sep=sep)


def one_column(*cells, sep=","):
    return f"a{sep}b\n" + "".join(f'"{cell}"{sep}1\n' for cell in cells)


SAVED = {
    "clean": CSV,
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "bars": CLEAN.to_csv(index=False, sep="|"),
    "semicolons": CLEAN.to_csv(index=False, sep=";"),
    "decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "decimal commas and tabs": CLEAN.to_csv(index=False, sep="\t", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "pandas' index": CLEAN.to_csv(),
    "pandas' index twice": CLEAN.reset_index(names="Unnamed: 0").to_csv(),
    "pandas' stacked index": CLEAN.set_axis([0, 1, 2, 3] * 2).to_csv(),
    "R's repeated rows": CLEAN.set_axis(["1", "1.1", *"234567"]).to_csv(),
    "R's write.csv": CLEAN.set_axis(list("abcdefgh")).to_csv(quoting=2),
    "R's write.table": CLEAN.to_csv(sep=" ", quoting=2, index_label=False),
    "R's write.table with tabs": CLEAN.set_axis(list("abcdefgh")).to_csv(sep="\t", index_label=False),
    "aligned with spaces": CLEAN.to_csv(sep=" ", index=False).replace(" 3.0\n", "     3.0  \n"),
    "byte-order mark": "\ufeff" + CSV,
    "Windows line ends": CSV.replace("\n", "\r\n"),
    "old Mac line ends": CSV.replace("\n", "\r"),
    "Excel's separator line": "sep=;\n" + CSV.replace(",", ";"),
    "title": "House prices, by region\n\n" + CSV.replace(",", ";"),
    "padded title": "House prices,,\n,,\n" + CSV,
    "export details": "Exported,2024\nSource,registry\n\n" + CSV,
    "comment": "# price, region, and rooms, of houses\n" + CSV,
    "group names": "Sale,House,House\n" + CSV,
    "empty rows": HEADER + "\n" + "".join(ROWS[:4]) + ",,\n  \n\n" + "".join(ROWS[4:]) + ",,\n" * 5,
    "empty columns": "".join(f",{line},,\n" for line in CSV.splitlines()),
    "trailing separators": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "spaces": CSV.replace(",", " , ").replace("north east", "north\N{NO-BREAK SPACE} east"),
    "thousands commas": with_prices("{:,}".format),
    "thousands points": with_prices(lambda x: f"{x:,}".translate(str.maketrans(",.", ".,")), ";"),
    "thousands spaces": with_prices(lambda x: f"{x:,}".translate(str.maketrans(",.", "\u202f,")), ";"),
    "currency": with_prices(lambda x: f"${x:,}" if x > 0 else f"(${-x})"),
    "trailing minus": CSV.replace("-20.25", "20.25-"),
    "percent": with_prices(lambda x: f"{100 * x}%"),
    "minus sign": CSV.replace("-", "\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("form", SAVED)
def test_each_way_of_saving_gives_the_clean_table(read, form):
    assert_clean(read(SAVED[form]))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(read, suffix, module):
    assert_clean(read(module.compress(CSV.encode()), f"data.csv.{suffix}"))
    with pytest.raises(DataError, match="Cannot read"):
        read(module.compress(CSV.encode())[:40], f"data.csv.{suffix}")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CSV.encode())))
    with open_table("-", Settings()) as opened:
        assert_clean(pd.concat(opened.chunks(opened.names)))


@pytest.mark.parametrize("foot", ["103639.125,Total,31", "103639.125,,31", "103639.13,Total:,", "Source: the registry"])
def test_a_foot_is_left_out_with_a_warning(read, foot):
    with pytest.warns(FastSubsetWarning, match="Row 10 holds"):
        assert_clean(read(CSV + foot + "\n"))


def test_rows_are_numbered_as_in_a_spreadsheet(read):
    assert list(read('Title\n\na,b,c\n1,2,"two\nlines"\n\n3,4,x\n').index) == [4, 6]


def test_every_digit_is_read(read):
    values = np.random.default_rng(0).standard_normal(30) * 10.0 ** np.arange(-25, 5)
    text = "a,b\n" + "".join(f"{np.format_float_positional(value)},1\n" for value in values)
    assert list(read(text)["a"]) == list(values)


@pytest.mark.parametrize("mark", ["", "NA", "n/a", "#N/A", "NaN", "null", "None", "."])
def test_missing_numbers(read, mark):
    np.testing.assert_array_equal(read(one_column(1.5, mark, 2))["a"], [1.5, np.nan, 2])


def test_marks_of_the_user_are_missing(read):
    frame = read("a,b\n1,2\n?,-99.0\n3,4\n4,-99\n", missing=("?", "-99"))
    np.testing.assert_array_equal(frame, [[1, 2], [np.nan, np.nan], [3, 4], [4, np.nan]])


def test_none_is_a_level_and_truth_a_number(read):
    frame = read("a,b\nNone,TRUE\nbrick,false\nNone,True\nbrick,\n")
    assert list(frame["a"]) == ["None", "brick"] * 2
    np.testing.assert_array_equal(frame["b"], [1, 0, 1, np.nan])


@pytest.mark.parametrize("levels", [("1st", "2nd"), ("18-24", "25-34"), ("2024Q1", "2024Q2"), ("F1", "F2")])
def test_labels_with_digits_are_levels(read, levels):
    assert tuple(read(one_column(*levels * 2))["a"]) == levels * 2


def test_levels_keep_their_spelling_in_every_chunk(read):
    cells = ["a", "a", "b", "b", "c", "c", "01", "01"]
    assert list(read(one_column(*cells))["a"]) == cells


@pytest.mark.parametrize("cells", [("01", "1", "1.0"), ("1", "2", "3+"), ("AA", "Aa", "aa"), ("5 mg", "10 mg", "5 mg")])
def test_a_declared_factor_is_taken_as_it_stands(read, cells):
    assert tuple(read(one_column(*cells), factors=["a"])["a"]) == cells


REFUSED = {
    "stray word": (CSV.replace("7.5", "sold"), "'price' has 'sold' in row 7, which is not a number"),
    "stray word first": (CSV.replace("1234.5", "#DIV/0!"), "'price' has '#DIV/0!' in row 2, which is not a number"),
    "stray word in 0 and 1": (one_column(0, 1, 0, 1, "yes"), "'a' has 'yes' in row 6"),
    "units": (one_column("5 kg", "5 kg", "7 kg"), "'a' has '5 kg' in row 2, which is not a number"),
    "mixed units": (one_column("5%", "6%", "7", "8"), "'a' has '7' in row 4, whose unit differs"),
    "mixed marks": ("a;b\n1,5;2,5\n3,5;4.5\n", "'b' has '4.5' in row 3.*--decimal"),
    "point or thousands": ("a;b\n1.234;2\n3;4\n", "'a' has '1.234' in row 2.*--decimal"),
    "comma or thousands": ("a\tb\n1,234\t2\n3\t4\n", "'a' has '1,234' in row 2.*--decimal"),
    "infinity": (CSV.replace("7.5", "-Inf"), "'price' is infinite in row 7"),
    "names": (CLEAN.assign(owner=list("abcdefgh")).to_csv(), "'owner' has 'a' in row 2.*identifier"),
    "row counter": (CLEAN.rename_axis("house_id").to_csv(), "'house_id'.*identifier"),
    "R's row counter": (CLEAN.set_axis(range(1, 9)).rename_axis("X").to_csv(), "'X'.*identifier"),
    "letter case": (CSV.replace("7.5,west", "7.5,West"), "'region' has 'West' in row 7, and 'west' above"),
    "empty column": (CLEAN.assign(notes="").to_csv(), "'notes' has no values"),
    "repeated name": (CSV.replace("rooms", "price"), "More than one column is named 'price'"),
    "extra cell": (CSV.replace("7.5", "7,5"), "Row 7 has a value in a column that has no name"),
    "extra cells far down": (CSV + "".join(ROWS) * 25 + "1,west,3,4,5,6\n", "Row 210 has a value in a column"),
    "numbers without a name": (CSV.replace("price", ""), "first column has no name"),
    "levels without a name": (CLEAN.set_index("region").rename_axis(None).to_csv(), "first column has no name"),
    "open quote": (CSV.replace("7.5", '"7.5'), "quotation mark in row 7"),
    "no header": ("1.5,2\n3,4\n5,6\n", "Row 1 holds numbers"),
    "no rows": (HEADER, "no rows"),
    "nothing": ("\n \n", "empty"),
    "another encoding": (CSV.replace("west", "süd").encode("cp1252"), "not UTF-8 text.*--encoding cp1252"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_fault_is_named(read, fault):
    content, message = REFUSED[fault]
    with pytest.raises(DataError, match=message):
        read(content)


def test_what_is_refused_can_be_settled(read):
    assert list(read(REFUSED["point or thousands"][0], decimal=",")["a"]) == [1234, 3]
    assert list(read(REFUSED["point or thousands"][0], decimal=".")["a"]) == [1.234, 3]
    assert list(read(REFUSED["row counter"][0], named=["house_id"])["house_id"]) == list(range(8))
    assert list(read(REFUSED["no header"][0], header_row=1)) == ["1.5", "2"]
    assert "süd" in set(read(REFUSED["another encoding"][0], encoding="cp1252")["region"])
    assert_clean(read(CLEAN.to_csv(sep="\t").encode("utf-16"), encoding="utf-16"))
    assert_clean(read(CSV.replace(",", ":"), separator=":"))
    assert_clean(read(REFUSED["names"][0], wanted=list(CLEAN)))


@pytest.mark.parametrize("names", [["0", "1", "2"], ["fat", "850", "852"]])
def test_numbers_can_be_names(read, names):
    assert list(read(",".join(names) + "\n1,2,3\n4,5,6\n")) == names


def workbook(**sheets):
    def write(path):
        with pd.ExcelWriter(path, engine="openpyxl") as writer:
            for name, frame in sheets.items():
                frame.to_excel(writer, sheet_name=name, startrow=2, startcol=1)
                writer.sheets[name]["B1"] = "A title"

    pytest.importorskip("openpyxl")
    return write


def test_the_table_of_a_workbook_is_found(read):
    assert_clean(read(workbook(notes=pd.DataFrame({"about": ["Houses"]}), sales=CLEAN), "data.xlsx"))
    assert_clean(read(workbook(sales=CLEAN.replace({7.5: "7,5"})), "data.xlsx"))
    with pytest.raises(DataError, match="'price' has 'sold' in row 9"):
        read(workbook(sales=CLEAN.replace({7.5: "sold"})), "data.xlsx")


def test_one_of_several_tables_is_never_guessed(read):
    both = workbook(old=CLEAN.assign(rooms=1), new=CLEAN)
    with pytest.raises(UsageError, match="'old', 'new'. Choose one with --sheet"):
        read(both, "data.xlsx")
    with pytest.raises(UsageError, match="no sheet 'newer'"):
        read(both, "data.xlsx", sheet="newer")
    assert_clean(read(both, "data.xlsx", sheet="New"))


def test_parquet_loses_its_index_and_keeps_its_types(read):
    pytest.importorskip("pyarrow")
    assert_clean(read(CLEAN.set_axis(list("abcdefgh")).to_parquet, "data.parquet"))
    typed = pd.DataFrame({"a": pd.Categorical(list("112")), "b": pd.array([1, None, 3]), "c": [True, None, False]})
    frame = read(typed.to_parquet, "data.parquet")
    assert list(frame["a"]) == ["1", "1", "2"]
    np.testing.assert_array_equal(frame[["b", "c"]], [[1, 1], [np.nan, np.nan], [3, 0]])


@pytest.mark.parametrize(("name", "package"), [("data.xlsx", "openpyxl"), ("data.parquet", "pyarrow")])
def test_a_wrong_format_and_a_missing_extra_are_named(read, monkeypatch, name, package):
    pytest.importorskip(package)
    with pytest.raises(DataError, match="The file is not"):
        read(CSV, name)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(UsageError, match=f"pip install {package}"):
        read(CSV, name)
