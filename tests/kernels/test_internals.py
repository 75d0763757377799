"""Numba's private parts are used in one file."""

import ast
from pathlib import Path

import pytest

import fastsubset

PACKAGE = Path(fastsubset.__file__).parent

# What Numba's manual documents, and we use.
DOCUMENTED = {"numba", "numba.__version__", "numba.njit", "numba.types", "numba.extending", "numba.extending.intrinsic"}
DOCUMENTED |= {f"numba.extending.{name}" for name in ("lower_builtin", "models", "register_model", "type_callable")}
DOCUMENTED |= {"numba.extending.overload"}
# Options and members that are reached without an import.
PRIVATE = {"_nrt", "no_cfunc_wrapper", "no_cpython_wrapper", "get_call_template", "instance_class", "unliteral"}
PRIVATE |= {"targetctx", "typingctx", "overloads", "from_types", "_numba_type_", "targetoptions"}


def private_uses(source):
    uses = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                uses |= {alias.name for alias in names}
            case ast.ImportFrom(module, names):
                uses |= {f"{module}.{alias.name}" for alias in names}
            case ast.Attribute(ast.Name("numba"), name):
                uses.add(f"numba.{name}")
            case ast.Attribute(owner, name) if ast.unparse(owner).endswith("compiled") and name.startswith("_"):
                uses.add(f"numba.Dispatcher.{name}")
            case ast.Attribute(ast.Name("context"), name) if "builder" in source:
                uses.add(f"numba.context.{name}")
            case ast.Attribute(attr=name) | ast.keyword(arg=str(name)) | ast.Constant(str(name)):
                uses |= {name} & PRIVATE
    return {use for use in uses if use in PRIVATE or (use.partition(".")[0] == "numba" and use not in DOCUMENTED)}


def test_one_file_uses_the_private_parts():
    users = [path for path in PACKAGE.rglob("*.py") if private_uses(path.read_text(encoding="utf-8"))]
    assert users == [PACKAGE / "_kernels" / "runtime" / "internals.py"]


@pytest.mark.parametrize(
    "source",
    [
        "import numba.core",
        "from numba import config",
        "numba.core.x",
        "njit(_nrt=0)",
        "compiled._cache",
        "context.cast(builder)",
    ],
)
def test_the_search_notices_each_kind_of_use(source):
    assert private_uses(source)
