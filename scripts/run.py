"""Run fastsubset from a checkout, with nothing installed but Python 3.11 or later.

    python3 scripts/run.py example [OPTION...]     run the example, with any option of fastsubset
    python3 scripts/run.py test [OPTION...]        run the tests, with any option of pytest
    python3 scripts/run.py oldest [OPTION...]      run them on the oldest versions that pyproject.toml allows
    python3 scripts/run.py lint                    check the style and the types
    python3 scripts/run.py bench [OPTION...]       time fastsubset beside its peers
    python3 scripts/run.py study NAME [OPTION...]  run a study: prostate, independent, correlated or growth
    python3 scripts/run.py references              remake the tests' reference values, which needs R

All but the last make .venv in the checkout if it is missing, or .venv-oldest, and install what they need there.
"""

import hashlib
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYPROJECT = ROOT / "pyproject.toml"
PYTHON = "Scripts/python.exe" if os.name == "nt" else "bin/python"
R_SCRIPTS = ["scripts/reference_values.R", "scripts/formula_values.R"]

# Per task: what pip installs, and the modules to run. The caller's options go to the last one.
TASKS = {
    "example": (".", [["fastsubset", "--example"]]),
    "test": (".[dev]", [["pytest"]]),
    "oldest": (".[dev]", [["pytest"]]),
    "lint": (".[dev]", [["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"]]),
    "bench": (".[plot]", [["benchmarks"]]),
    "study": (".", [["scripts.studies"]]),
}


def run(*command: str | Path) -> None:
    """Run a command in the checkout, and stop with its exit code if it fails."""
    code = subprocess.call(command, cwd=ROOT)
    if code:
        sys.exit(code)


def oldest_versions() -> list[str]:
    """Every requirement of pyproject.toml that has a lower bound, pinned to it."""
    import tomllib  # here, so that an older Python gets as far as the check of its version

    project = tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))["project"]
    requirements = itertools.chain(project["dependencies"], *project["optional-dependencies"].values())
    return [requirement.replace(">=", "==") for requirement in requirements if ">=" in requirement]


def install(venv: Path, *targets: str) -> None:
    """Install the checkout in an environment, unless that was done for this folder and this pyproject.toml."""
    state = f"{ROOT}\n{' '.join(targets)}\n".encode() + PYPROJECT.read_bytes()
    stamp = venv / f"installed-{hashlib.sha256(state).hexdigest()[:12]}"
    if (venv / PYTHON).exists() and stamp.exists():
        return
    print(f"Installing fastsubset and its dependencies in {venv} ...", file=sys.stderr, flush=True)
    run(sys.executable, "-m", "venv", venv)
    run(venv / PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable", *targets)
    stamp.touch()


def remake_references() -> None:
    if not shutil.which("Rscript"):
        sys.exit("Rscript was not found. Install R and the packages that tests/reference/README.md lists.")
    for script in R_SCRIPTS:
        run("Rscript", script)


def run_task(task: str, options: list[str]) -> None:
    target, (*earlier, last) = TASKS[task]
    venv, pins = ROOT / ".venv", []
    if task == "oldest":
        venv, pins = ROOT / ".venv-oldest", oldest_versions()
        os.environ["NUMBA_CACHE_DIR"] = str(venv / "kernels")  # or the two Numbas overwrite each other's kernels
    install(venv, target, *pins)
    for command in [*earlier, [*last, *options]]:
        run(venv / PYTHON, "-m", *command)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this script runs before pip can check the version
        sys.exit(f"fastsubset needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    if sys.argv[1:] == ["references"]:
        remake_references()
    elif len(sys.argv) > 1 and sys.argv[1] in TASKS:
        run_task(sys.argv[1], sys.argv[2:])
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main()
