"""The benchmark of the families runs, and notices a missed target."""

import pytest

from benchmarks import families
from fastsubset._family.families import BY_NAME, read_family


def test_it_covers_every_family_over_rows():
    names = {read_family(options["family"]).name for options, _ in families.KINDS.values()}
    assert names == set(BY_NAME) - {"cox"}


@pytest.mark.parametrize(("target", "status"), [(1e9, 0), (0.0, 1)])
def test_a_missed_target_fails_the_command(target, status, monkeypatch, capsys):
    monkeypatch.setattr(families, "TARGETS", [(12, "bic", target)])
    assert families.main(["quasipoisson", "--rows", "2000"]) == status
    assert ("MISSED" in capsys.readouterr().out) == bool(status)
