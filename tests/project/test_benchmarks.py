"""The benchmarks draw the problems that they describe, and notice a wrong answer."""

import numpy as np
import pytest

from benchmarks import comparison
from benchmarks.__main__ import main
from benchmarks.cases import Case
from benchmarks.comparison import Bench, judge
from benchmarks.problems import FAMILIES, generate
from benchmarks.solvers import OURS, PEERS, Solver
from benchmarks.timing import NotInstalled, Timing, time_solver
from fastsubset._cli.arguments import EXAMPLE


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_is_seeded_and_has_its_rank(family):
    data = generate(family, 16)
    assert data.X.shape[1] - 2 * len(data.groups) == 16
    assert np.linalg.matrix_rank(data.X - data.X.mean(axis=0)) == data.X.shape[1] - 4 * (family == "dummies")
    assert np.array_equal(data.y, generate(family, 16, seed=16).y)
    assert not np.array_equal(data.y, generate(family, 16, seed=1).y)


def test_a_file_with_a_factor(tmp_path):
    path = tmp_path / "a:b.csv"
    path.write_text("x,g,y\n1,a,2\n2,b,3\n3,c,5\n4,a,NA\n5,b,1\n6,c,0\n")
    case = Case.parse(f"{path}:1-2")
    data = case.load(response="y")
    assert (data.groups, list(data.y), data.X.shape) == ({"g": [1, 2]}, [2, 3, 5, 1, 0], (5, 3))
    assert case.goal_for(data).sizes == range(1, 3)


@pytest.mark.parametrize(
    ("theirs", "exact", "verdict"),
    [
        ({1: 5.0, 2: 4.0}, True, ("same", 0)),
        ({1: 5.0, 2: 4.1}, True, ("DIFFERS", 1)),
        ({1: 5.0}, True, ("DIFFERS", 1)),
        ({1: 5.0, 2: 4.1}, False, ("missed", 1)),
        ({1: 5.0, 2: 3.9}, False, ("DIFFERS", 0)),
    ],
)
def test_verdicts(theirs, exact, verdict):
    assert judge({1: 5.0, 2: 4.0}, theirs, 1e-8, exact) == verdict


def test_a_wrong_answer_fails_the_command(monkeypatch, capsys):
    monkeypatch.setattr(comparison, "time_solver", lambda solver, *_: Timing(1.0, [[int(solver is OURS)]]))
    assert main(["toep8:1", "--peers", "leaps"]) == 1
    assert "DIFFERS" in capsys.readouterr().out


def test_a_sweep_drops_a_stopped_peer_and_draws_its_plot(monkeypatch, capsys, tmp_path):
    def timed(solver, data, *_):
        return Timing(0.5, [[0]]) if solver is OURS else Timing(2, [[0]]) if data.X.shape[1] < 6 else Timing(16)

    pytest.importorskip("matplotlib")
    monkeypatch.setattr(comparison, "time_solver", timed)
    assert main(["toep:1", "--sweep", "4", "6", "8", "--peers", "leaps", "--plot", str(tmp_path / "time.svg")]) == 0
    assert "leaps: >11.3x the time of fastsubset (geometric mean of 2)" in capsys.readouterr().out
    assert "leaps, stopped" in (tmp_path / "time.svg").read_text()


def test_a_missing_peer_is_skipped():
    case, bench = Case("toep8", "size"), Bench([Solver("no_such_peer", "python")], repeats=1)
    assert list(bench.compare(case, case.load()).timings) == ["fastsubset"]
    assert bench.missing == ["no_such_peer"]


def test_leaps_agrees_and_is_stopped_at_the_cap(capsys):
    case = Case("noise70", "size")
    data = case.load()
    try:
        assert time_solver(PEERS["leaps"], data, case.goal_for(data), cap=0.1) == Timing(0.1)
    except NotInstalled:
        pytest.skip("R's leaps is not installed")
    assert main([f"{EXAMPLE}:bic", "skewed9", "--peers", "leaps", "--repeats", "1"]) == 0
    assert capsys.readouterr().out.count("| same") == 2


def test_lmsubsets_agrees(capsys):
    case = Case("toep8", "size")
    data = case.load()
    try:
        assert len(time_solver(PEERS["lmSubsets"], data, case.goal_for(data), cap=60).subsets) == 8
    except NotInstalled:
        pytest.skip("R's lmSubsets is not installed")
    assert main([f"{EXAMPLE}:bic", "skewed9:2-4", "--peers", "lmSubsets", "--repeats", "1"]) == 0
    assert capsys.readouterr().out.count("| same") == 2
