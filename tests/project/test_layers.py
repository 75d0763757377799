"""The package's imports go one way, and respect private names."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[2] / "fastsubset"

# From the bottom up. A part imports only itself and those on earlier lines.
LAYERS = [
    {"_core"},
    {"_stored"},
    {"_family"},
    {"_kernels"},
    {"_input"},
    {"_fitting"},
    {"_criteria"},
    {"_search"},
    {"_inference"},
    {"_results"},
    {"_api"},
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


def test_only_the_input_fitting_and_the_search_call_the_kernels():
    assert {source for _, source, target in CROSSINGS if target == "_kernels"} == {"_input", "_fitting", "_search"}


def test_results_reach_the_search_only_through_inference():
    assert [file for file, source, target in CROSSINGS if (source, target) == ("_results", "_search")] == []


def test_private_names_stay_in_their_modules():
    assert [(str(file), name) for file, _, name in OURS if name.startswith("_")] == []


def test_no_imports_go_in_a_circle():
    """Those inside functions, and those only for type checking, count too."""
    graph = {}
    for file, module, _ in OURS:
        graph.setdefault(".".join(["fastsubset", *file.with_suffix("").parts]).removesuffix(".__init__"), set()).add(
            module
        )
    assert set(TopologicalSorter(graph).static_order()) >= set(graph)  # a circle raises


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py"))
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
