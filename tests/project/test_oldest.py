"""`scripts/run.py oldest` tests the lower bound of every requirement."""

import tomllib

from packaging.requirements import Requirement

from scripts.run import PYPROJECT, oldest_versions


def test_every_requirement_is_pinned_to_its_lower_bound():
    project = tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))["project"]
    declared = sum(project["optional-dependencies"].values(), project["dependencies"])
    pins = {pin.name: {(s.operator, s.version) for s in pin.specifier} for pin in map(Requirement, oldest_versions())}
    for requirement in map(Requirement, declared):
        if requirement.name != project["name"]:
            (lowest,) = (s.version for s in requirement.specifier if s.operator == ">=")
            assert ("==", lowest) in pins[requirement.name]
