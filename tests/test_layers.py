"""The package's imports go one way, and respect private names."""

import ast
from importlib.util import resolve_name
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1] / "fastsubset"

# From the bottom up. A part imports only itself and those on earlier lines.
LAYERS = [
    {"_clock", "_errors", "_files", "_problem"},
    {"_checks", "_families"},
    {"_glm_problem"},
    {"_kernels"},
    {"_input"},
    {"_criteria"},
    {"_search"},
    {"_results"},
    {"_options", "_within"},
    {"_steps"},
    {"_api", "_average", "_resampling", "_distributions"},
    {"plots", "sklearn"},
    {"__init__"},
    {"_cli"},
    {"__main__"},
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}


def is_module(name):
    path = PACKAGE.parent.joinpath(*name.split("."))
    return path.with_suffix(".py").is_file() or (path / "__init__.py").is_file()


def imports():
    """The importing file, the module, and the name taken from it if any. Imports in functions count too."""
    for path in sorted(PACKAGE.rglob("*.py")):
        file = path.relative_to(PACKAGE)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((file, alias.name, "") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name(
                    "." * node.level + (node.module or ""), ".".join(["fastsubset", *file.parts[:-1]])
                )
                for alias in node.names:
                    whole = f"{module}.{alias.name}"
                    yield (file, whole, "") if is_module(whole) else (file, module, alias.name)


OURS = [(file, module, name) for file, module, name in imports() if module.partition(".")[0] == "fastsubset"]
CROSSINGS = {
    (str(file), source, target)
    for file, module, _ in OURS
    if (source := file.with_suffix("").parts[0]) != (target := [*module.split("."), "__init__"][1])
}


def test_every_part_has_a_layer():
    assert {path.relative_to(PACKAGE).with_suffix("").parts[0] for path in PACKAGE.rglob("*.py")} == set(LEVEL)


def test_a_layer_imports_only_those_below_it():
    assert [(file, target) for file, source, target in CROSSINGS if LEVEL[target] >= LEVEL[source]] == []


def test_only_the_search_calls_the_kernels():
    assert {source for _, source, target in CROSSINGS if target == "_kernels"} == {"_search"}


def test_private_names_stay_in_their_modules():
    assert [(str(file), name) for file, _, name in OURS if name.startswith("_")] == []
