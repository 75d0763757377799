"""The page that --report writes."""

import os
import shlex
import subprocess
import sys
from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import fastsubset as fs
from fastsubset._cli import compilation, main
from fastsubset._cli._reader import table

pytest.importorskip("matplotlib")

NAMES = ["<script>alert(1)</script>", '"><img src=x onerror=1>', r"_$\frac{$ & 体重"]


class Report(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.cells, self.images = set(), [], {}
        self.feed(Path("out.html").read_text(encoding="utf-8"))
        self.text = "\n".join(self.cells)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        attributes = dict(attributes)
        assert set(attributes) <= set("lang charset name content http-equiv class style alt width src".split())  # noqa: SIM905
        if tag == "img":
            svg = ElementTree.fromstring(b64decode(attributes["src"].removeprefix("data:image/svg+xml;base64,")))
            self.images[attributes["alt"].removeprefix("Plot: ")] = " ".join(svg.itertext())

    def handle_data(self, data):
        self.cells.append(data)


@pytest.fixture
def frame():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(rng.standard_normal((60, 3)), columns=NAMES)
    frame["y"] = frame @ [2, 1, 0.2] + rng.standard_normal(60)
    return frame.assign(g=rng.choice(["<b>", "west"], 60), w=rng.integers(1, 4, 60))


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, frame):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(compilation, "announce", lambda *_, **__: None)

    def run(line):
        frame.to_csv("data.csv", index=False)
        return main(shlex.split(line)), *capsys.readouterr()

    return run


@pytest.mark.parametrize("mode", ["", "-c aic,bic", "--compare -c aic,bic", "--average"])
def test_every_mode_has_a_page_on_which_names_stay_text(run, frame, mode):
    assert run(f"data.csv -r y {mode} --report out.html")[::2] == (0, "")
    page, best = Report(), fs.select(frame, "y").best()
    assert not page.tags & {"script", "link", "a", "b", "iframe"}
    assert {"Data", "Rivals", "data.csv", best.formula, f"{best.coef[NAMES[0]]:.6g}", *NAMES} <= set(page.cells)
    assert all(name in page.images["Terms of each model"] for name in NAMES)
    assert "Normal quantiles" in page.images
    assert ({"Model weights", "Inclusion", *NAMES} <= set(page.images)) == (mode == "--average")


def test_a_criterion_gets_its_rivals(run, frame):
    run("data.csv -r y -c bic --report out.html")
    found = fs.select(frame, "y", top=10)
    scores, (change,) = found.table.bic, set(found.model(1).terms) ^ set(found.best().terms)
    assert f"{'−' if change in found.best().terms else '+'} {change}" in Report().cells
    assert {f"{delta:.4f}" for delta in scores - scores[0]} <= set(Report().cells)


def test_a_large_weighted_file_with_gaps(run, frame, monkeypatch):
    monkeypatch.setattr(table, "CHUNK_CELLS", 100)
    frame.loc[[3, 4], "y"] = np.nan
    code, _, err = run("data.csv -r y --weights w --report out.html")
    assert (code, err.count("warning")) == (0, 1)
    assert {"60 read, 2 with missing values; n = 58", "--weights w"} <= set(Report().cells)
    assert "Influence" in Report().images


@pytest.mark.parametrize(
    ("line", "words", "image"),
    [
        ("-r y --ridge 0.1", "Best by objective", "Terms of each model"),
        ("-r y --max-size 0", "y ~ 1", "Influence"),
        ("'y ~ g * w' --method forward", "Not proven optimal", "Influence"),
        ("-r g --family binomial", "binomial", "Calibration"),
        ("-r w --family poisson --average", "poisson", "Binned residuals"),
    ],
)
def test_other_kinds_of_model(run, line, words, image):
    assert run(f"data.csv {line} --report out.html")[::2] == (0, "")
    page = Report()
    assert words in page.text
    assert image in page.images


def test_an_interrupted_search_reports_its_best_so_far(run, monkeypatch):
    subsets = fs.subsets

    def interrupted(*data, **options):
        found, interrupt = subsets(*data, **options), KeyboardInterrupt()
        interrupt.result = replace(found, _origin=found._origin._replace(proven=False, gap=2.5))
        raise interrupt

    monkeypatch.setattr(fs, "subsets", interrupted)
    assert run("data.csv -r y --report out.html")[0] == 130
    page = Report()
    assert "The gap is at most 2.5" in page.text
    assert all("Not proven" in words for words in page.images.values())


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("data.csv --report data.csv", "does not end in .html"),
        ("data.csv --report ''", "does not end in .html"),
        ("table.html --report ./table.html", "would overwrite"),
        ("table.html --report hard.html", "would overwrite"),
        ("table.html --report soft.html", "would overwrite"),
        ("- --report table.html", "would overwrite"),
        ("data.csv --checkpoint out.html --report out.html", "would overwrite"),
        ("data.csv --report nowhere/out.html", "Cannot write"),
        ("data.csv --report folder.html", "not a file"),
    ],
)
def test_a_bad_path_is_refused_before_the_search(run, frame, monkeypatch, line, words):
    monkeypatch.setattr(fs, "subsets", None)
    frame.to_csv("table.html")
    os.link("table.html", "hard.html")
    os.symlink("table.html", "soft.html")
    os.mkdir("folder.html")
    before = Path("table.html").read_bytes()
    with open("table.html") as source:
        monkeypatch.setattr(sys, "stdin", source)
        code, out, err = run(f"{line} -r y")
    assert (code, out, Path("table.html").read_bytes()) == (2, "", before)
    assert words in err


def test_missing_matplotlib_is_reported_before_the_search(run, monkeypatch):
    monkeypatch.setattr(fs, "subsets", None)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    code, _, err = run("data.csv -r y --report out.html")
    assert (code, os.listdir()) == (2, ["data.csv"])
    assert "pip install matplotlib" in err


def test_a_failed_search_keeps_the_last_report(run):
    Path("out.html").write_text("the last one")
    assert run("data.csv -r absent --report out.html")[0] == 2
    assert Path("out.html").read_text() == "the last one"


def test_a_failed_write_keeps_the_last_report(run, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    Path("out.html").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    assert main(["--example", "-c", "bic", "--report", "out.html"]) == 3
    assert Path("out.html").read_text() == "earlier"


def test_the_plots_load_on_first_use():
    code = "import fastsubset as fs; fs.plots.grid"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
