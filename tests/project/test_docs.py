"""The manual's examples run, print what it says they print, and its links lead somewhere."""

import io
import re
import shlex
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from matplotlib import pyplot

import fastsubset as fs
from fastsubset._cli import main

ROOT = Path(__file__).resolve().parents[2]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
LINKED = [*PAGES.values(), ROOT / "CHANGELOG.md", ROOT / "scripts" / "studies" / "README.md"]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)

# An example that holds one of these is not run.
SKIPPED = {
    "tcp://SCHEDULER": "needs a remote cluster",
    "LocalCluster(": "must be a script of its own; test_executors.py searches on a local cluster",
}
STANDALONE = {"tutorial.md"}  # these are given no names and no files


class Block(NamedTuple):
    language: str
    code: str
    line: int
    output: str  # of a `text` block that follows it at once


def blocks(page):
    text = PAGES[page].read_text(encoding="utf-8")
    for match in FENCE.finditer(text):
        following = FENCE.match(text, match.end() + 1)
        output = following[2] if following and following[1] == "text" else ""
        yield Block(match[1], match[2], text.count("\n", 0, match.start()) + 1, output)


def scripts(page):
    return [block for block in blocks(page) if block.language == "python"]


def commands(page):
    shell = [block for block in blocks(page) if block.language in ("sh", "")]
    lines = [line.split("  #")[0].strip() for block in shell for line in block.code.splitlines()]
    return [line for line in lines if re.match(r"(cat \S+ \| )?fastsubset ", line)]


def table():
    """Rows with every column that some example names."""
    rng, n = np.random.default_rng(0), 80
    frame = pd.DataFrame({name: rng.uniform(1, 5, n) for name in ("a", "b", "c", "age", "years", "area", "rooms")})
    frame["region"] = rng.choice(["east", "north", "south"], n)
    frame["y"] = frame["a"] + 0.5 * frame["age"] + rng.normal(size=n)
    frame["price"] = np.exp(0.3 * frame["area"] + 0.2 * rng.normal(size=n))
    frame["claims"] = rng.poisson(frame["years"])
    frame["low"] = (frame["age"] + rng.logistic(size=n) > 3).astype(int)
    return frame


def assumed_names(page):
    """What the fragments of a page take for granted."""
    frame = table()
    if page == "data.md":  # it takes the covariance of the whole frame
        frame["region"] = pd.factorize(frame["region"])[0]
    X, y = frame[["a", "b", "c", "age", "years"]], frame["y"]
    moments, other = fs.Moments(), fs.Moments()
    moments.update(X, y)
    other.update(table(), "price")
    return {
        **{"fs": fs, "np": np, "pd": pd, "scipy": scipy, "frame": frame, "X": X, "y": y, "new": frame.head(3)},
        **{"model": fs.select(X, y).best(), "moments": moments, "other": other},
        **{"grid": np.linspace(-1, 1, 5), "hours": frame["price"]},
    }


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # n_jobs=-1 then starts no processes
    matplotlib.use("agg")
    yield tmp_path
    pyplot.close("all")


def save(name):
    """Write the table to a file that an example reads."""
    if name.endswith(".xlsx"):
        table().to_excel(name, index=False)
    elif name.endswith((".csv", ".tsv")):
        table().to_csv(name, sep="," if name.endswith(".csv") else "\t", index=False)


@pytest.mark.parametrize("page", [page for page in PAGES if scripts(page)])
def test_python_examples(page, folder, capsys):
    with ThreadPoolExecutor(2) as client:
        names = {}
        if page not in STANDALONE:
            names = assumed_names(page) | {"client": client}
            save("large.csv")
        for block in scripts(page):
            if not any(mark in block.code for mark in SKIPPED):
                exec(compile("\n" * block.line + block.code, str(PAGES[page]), "exec"), names)
                printed = capsys.readouterr().out
                if block.output:
                    assert printed.split() == block.output.split(), f"{page}, line {block.line}"


@pytest.mark.parametrize("command", sorted({command for page in PAGES for command in commands(page)}))
def test_shell_examples(command, folder, capsys, monkeypatch):
    words = shlex.split(command)
    for word in words:
        save(word)
    if words[0] == "cat":
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path(words[1]).read_bytes())))
    arguments = words[words.index("fastsubset") + 1 :]
    code, printed = main(arguments), capsys.readouterr()
    assert code == 0, printed.err
    assert printed.out or arguments == ["--compile"]
    assert all(Path(word).stat().st_size for word in arguments if word.endswith(".html"))


def test_each_skip_is_one_example():
    codes = [block.code for page in PAGES for block in scripts(page)]
    assert {mark: sum(mark in code for code in codes) for mark in SKIPPED} == dict.fromkeys(SKIPPED, 1)


def prose(path):
    return FENCE.sub("", path.read_text(encoding="utf-8"))


def anchors(path):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES)
def test_no_two_headings_share_a_link(page):
    assert [anchor for anchor, count in Counter(anchors(PAGES[page])).items() if count > 1] == []


@pytest.mark.parametrize("page", LINKED, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_links(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = (page.parent / name).resolve() if name else page
        if not (target.exists() and (not anchor or anchor in anchors(target))):
            broken.append(link)
    assert not broken


@pytest.mark.parametrize("page", PAGES)
def test_public_names_exist(page):
    names = set(re.findall(r"\bfs\.(\w+)", PAGES[page].read_text(encoding="utf-8")))
    assert names <= set(dir(fs))


def test_the_readme_lists_every_page():
    readme = prose(PAGES["README.md"])
    assert [page for page in PAGES if page != "README.md" and f"(docs/{page})" not in readme] == []


def test_the_map_names_real_files():
    paths = re.findall(r"`([\w./]+(?:\.py|/))`", prose(PAGES["contributing.md"]))
    assert paths
    assert [path for path in paths if not ((ROOT / path).exists() or (ROOT / "fastsubset" / path).exists())] == []
