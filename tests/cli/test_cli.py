"""The command, against plain least squares and the library."""

import io
import json
import os
import re
import shlex
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastsubset as fs
from fastsubset._cli import compilation, main
from fastsubset._cli._reader import table
from fastsubset._cli.arguments import EXAMPLE, build_parser

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def frame():
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(rng.standard_normal((60, 4)), columns=["a", "b", "c", "body mass, kg"])
    frame["g"] = rng.choice(["north", "south", "west"], 60)
    frame["w"] = rng.integers(1, 5, 60)
    return frame.assign(y=1 + 2 * frame.a - frame.c + frame.a * frame.b + (frame.g == "west") + rng.standard_normal(60))


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, frame):
    """Runs a command line in a folder whose data.csv holds the frame."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(compilation, "announce", lambda: None)

    def run(line):
        frame.to_csv("data.csv")
        return main(shlex.split(line)), *capsys.readouterr()

    return run


def process(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, stderr=subprocess.PIPE, text=True, **options)


def models(out):
    return [(model["terms"], pytest.approx(model["rss"], rel=1e-9)) for model in json.loads(out)["models"]]


@pytest.mark.parametrize("mode", ["--json", "--criterion aic"])
def test_a_large_forced_factor_in_a_long_file(mode, run, monkeypatch, tmp_path):
    rng, person = np.random.default_rng(0), np.repeat([f"p{one:03}" for one in range(250)], 3)
    panel = pd.DataFrame(rng.normal(size=(750, 3)), columns=["a", "b", "y"]).assign(person=person, unused="x")
    panel["late"] = [None] * 120 + [*rng.choice(["u", "v"], 630)]
    panel.to_csv(tmp_path / "panel.csv", index=False)
    answers = []
    for cells in (table.CHUNK_CELLS, 600):
        monkeypatch.setattr(table, "CHUNK_CELLS", cells)
        answers.append(run(f"panel.csv -r y --include person --exclude unused {mode}"))
    assert answers[0] == answers[1]
    assert "person[T.p249]" in answers[0][1]


def test_the_example_has_the_best_model_of_each_size(run):
    data = pd.read_csv(EXAMPLE)
    y = data.pop("lcavol")

    def rss(terms):
        return np.linalg.lstsq(data[list(terms)].assign(one=1.0), y)[1][0]

    best = [min(combinations(data, size), key=rss) for size in range(9)]
    assert models(run("--example --json")[1]) == [(list(terms), rss(terms)) for terms in best]


def test_the_example_names_its_winner_and_its_source(run):
    code, out, err = run("--example")
    assert code == 0
    assert "Best by bic: lcavol ~ lcp + lpsa" in out
    assert "Stamey" in err


def test_each_criterion_has_its_winner(run):
    out = run("--example --criterion AIC,bic -c aicc")[1]
    assert "Best by aic, aicc: lcavol ~ age + lbph + lcp + lpsa" in out
    assert "Best by bic: lcavol ~ lcp + lpsa" in out


REQUESTS = {
    "-r y": ("y ~ .", {}),
    "-r Y --top 2 --min-size 2 --max-size 3": ("y ~ .", {"top": 2, "min_size": 2, "max_size": 3}),
    "-r y --include b,G --exclude 'body mass, kg'": ("y ~ a + b + c + g + w", {"include": ["b", "g"]}),
    "-r y --group ab=a,b,w --exclude w": ("y ~ . - w", {"groups": {"ab": ["a", "b"]}}),
    "-r y --exclusive a,c,w --exclusive b,g --exclude w": ("y ~ . - w", {"exclusive": [["a", "c"], ["b", "g"]]}),
    "-r y --weights w": ("y ~ .", {"weights": "w"}),
    "-r y --frequencies w --offset c": ("y ~ .", {"frequencies": "w", "offset": "c"}),
    "-r y --no-intercept --threads 1 --time-limit 100 --no-progress": ("y ~ .", {"intercept": False}),
    "-r y --ridge 0.5": ("y ~ .", {"ridge": 0.5}),
    "-r y --method forward": ("y ~ .", {"method": "forward"}),
    "-r y -c ebic:gamma=0.5,penalty:c=9": ("y ~ .", {"criterion": [fs.EBIC(gamma=0.5), fs.Penalty(9)]}),
    "'y ~ c + a + g - 1'": ("y ~ c + a + g - 1", {}),
    "'y ~ a*b + log(w)' --no-hierarchy": ("y ~ a*b + log(w)", {"hierarchy": False}),
    "'y ~ a*b + poly(c, 2)' --include 'poly(c, 2),b'": ("y ~ a*b + poly(c, 2)", {"include": ["poly(c, 2)", "b"]}),
}


@pytest.mark.parametrize("cells", [table.CHUNK_CELLS, 100], ids=["whole", "in chunks"])
@pytest.mark.parametrize("line", REQUESTS)
def test_options_reach_the_library(run, frame, monkeypatch, line, cells):
    monkeypatch.setattr(table, "CHUNK_CELLS", cells)
    formula, options = REQUESTS[line]
    expected = (fs.select if "criterion" in options else fs.subsets)(formula, frame, **options)
    code, out, err = run(f"data.csv {line} --json")
    assert (code, err) == (0, "")
    assert models(out) == [(list(row.terms), row.rss) for row in expected.table.itertuples()]


@pytest.mark.parametrize(
    ("option", "shown"),
    [("--ridge 1", "Least objective"), ("--method stepwise -c aic", "Steps:"), ("--factor w --include w", "w[T.2]")],
)
def test_text_output(run, option, shown):
    assert shown in run(f"data.csv -r y {option}")[1]


def test_csv_output(run):
    assert list(pd.read_csv(io.StringIO(run("data.csv -r y --max-size 2 --csv")[1]))["size"]) == [0, 1, 2]


@pytest.mark.parametrize("line", ["data.csv -r y --exclude owner", "data.csv 'y ~ . - owner'", "'y ~ a' data.csv"])
def test_a_column_that_is_not_used_is_not_judged(run, frame, line):
    frame["owner"] = [None, *(f"person {number}" for number in range(59))]
    code, out, err = run(f"{line} --json")
    assert (code, err, json.loads(out)["n"]) == (0, "", 60)
    assert "identifier" in run("data.csv -r y")[2]


@pytest.mark.parametrize(
    ("column", "cell", "code", "said"),
    [
        ("a", None, 0, "warning: Dropped 2 rows with missing values in 'a'."),
        ("a", "broken", 1, "error: Column 'a' has 'broken' in row 32"),
        ("y", np.inf, 1, "error: Column 'y' is infinite in row 32"),
        ("w", -1, 1, "error: Column 'w' is negative in row 32"),
    ],
)
def test_chunks_give_the_answer_and_the_messages_of_the_whole_file(run, frame, monkeypatch, column, cell, code, said):
    frame[column] = frame[column].astype(object)
    frame.loc[[30, 55], column] = cell
    whole = run("data.csv -r y --weights w --json")
    assert whole[0] == code
    assert whole[2].startswith(f"fastsubset: {said}")
    monkeypatch.setattr(table, "CHUNK_CELLS", 100)
    monkeypatch.delattr(pd, "concat")  # the chunks are never put together
    chunked = run("data.csv -r y --weights w --json")
    assert (chunked[0], chunked[2]) == (code, whole[2])
    assert code or models(chunked[1]) == [(model["terms"], model["rss"]) for model in json.loads(whole[1])["models"]]


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("", 2, "--example"),
        ("data.csv", 2, "--response.*'a', 'b'"),
        ("data.csv y", 2, "not a formula"),
        ("data.csv -r yy", 2, "Did you mean 'y'"),
        ("data.csv 'y ~ aa'", 2, "Did you mean 'a'"),
        ("data.csv 'y ~ (a'", 2, "cannot be read"),
        ("data.csv 'y ~ a' -r y", 2, "leave out --response"),
        ("data.csv -r y -c bicc", 2, "Did you mean 'bic'"),
        ("data.csv -r y -c aic:c=1", 2, "takes parameters"),
        ("data.csv -r y -c ebic:g=1", 2, "ebic:gamma="),
        ("data.csv -r y -c aic --ridge 1", 2, "either --ridge or --criterion"),
        ("data.csv -r y --min-size 3 --max-size 2", 2, "--min-size 3 is above --max-size 2"),
        ("data.csv -r y --include a --exclude a", 2, "--include and --exclude"),
        ("data.csv -r y --group a,b", 2, "needs a label"),
        ("data.csv -r y --top many", 2, "--top"),
        ("data.csv -r y --encoding runes", 2, "not the name of a text encoding"),
        ("data.csv --example", 2, "either"),
        ("absent.csv -r y", 1, "Cannot read 'absent.csv'"),
        (". -r y", 1, "Cannot read"),
        ("old.xls -r y", 1, "Save the table as CSV"),
        ("'y ~ a'", 2, "Name a file"),
        ("--example 'lpsa ~ log(lcavol)'", 1, "undefined in row 2[.]"),
        ("data.csv -r g", 1, "response"),
        ("data.csv -r y --weights g", 1, "needs numbers"),
    ],
)
def test_a_failure_is_one_line_and_its_exit_code(run, line, code, said):
    result = run(line)
    assert result[:2] == (code, "")
    assert re.fullmatch(f"fastsubset: error: .*{said}.*\n", result[2])


def test_a_fault_of_ours_has_no_traceback(run, monkeypatch):
    monkeypatch.setattr(fs, "subsets", lambda *_, **__: 1 / 0)
    code, _, err = run("data.csv -r y")
    assert (code, err.count("\n")) == (3, 1)
    assert "ZeroDivisionError" in err


def test_ctrl_c_prints_the_partial_result(run, frame, monkeypatch):
    interrupt = KeyboardInterrupt()
    interrupt.result = fs.subsets("y ~ a + b", frame)

    def stop(*_, **__):
        raise interrupt

    monkeypatch.setattr(fs, "subsets", stop)
    assert run("data.csv -r y --json") == (130, interrupt.result.to_json() + "\n", "fastsubset: interrupted\n")


def test_help_imports_nothing_heavy():
    done = process("-X", "importtime", "-m", "fastsubset", "--help", stdout=subprocess.PIPE)
    assert "examples:" in done.stdout
    assert "argparse" in done.stderr
    assert not re.search("numpy|numba|pandas", done.stderr)


def test_standard_input_and_a_terminal_without_the_letters(frame):
    text = frame.rename(columns={"a": "größe"}).to_csv()
    options = {"stdout": subprocess.PIPE, "encoding": "utf-8", "env": os.environ | {"PYTHONIOENCODING": "ascii"}}
    done = process("-m", "fastsubset", "-", "-r", "y", input=text, **options)
    assert done.returncode == 0
    assert r"gr\xf6\xdfe" in done.stdout


@pytest.mark.skipif(os.name == "nt", reason="Windows reports a closed pipe as another error")
def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = process("-m", "fastsubset", str(EXAMPLE), "-r", "lpsa", stdout=writer)
    os.close(writer)
    assert done.returncode == 141
    assert "error" not in done.stderr.lower()


def test_every_option_is_in_the_manual():
    manual = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    assert set(re.findall(r"--[a-z-]+", build_parser().format_help())) <= set(re.findall(r"--[a-z-]+", manual))
