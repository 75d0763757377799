"""The coverage study and the benchmark, at a small size."""

import pytest

from benchmarks import inference
from scripts.studies.__main__ import main
from scripts.studies.coverage import SETUPS, measure


@pytest.mark.parametrize(
    ("setup", "effect", "criterion", "longest"),
    [
        ("medium", "none", "bic", 1.4),
        ("medium", "weak", "aic", 1.55),
        ("medium", "strong", "bic", 1.05),
        ("small", "weak", "bic", 2.0),
        ("logistic", "weak", "aic", 1.55),
        ("cox", "weak", "aic", 1.55),
    ],
)
def test_the_intervals_cover_where_the_usual_ones_do_not(setup, effect, criterion, longest):
    found = measure(SETUPS[setup], effect, criterion, 150 if effect == "none" else 400, 0, 1)
    assert found.usual < 0.91 < found.covered < 0.995
    assert 1 < found.median < longest


def test_the_study_and_the_benchmark_print_their_tables(capsys):
    main(["coverage", "--setups", "poisson", "--intervals", "10"])
    assert capsys.readouterr().out.count("| poisson, 150 × 10") == 2
    inference.main(["toep8:aic"])
    assert "| toep8:aic |" in capsys.readouterr().out
