"""Each part of the package imports only the parts beneath it, and heavy libraries come late."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import downslope

PACKAGE = Path(downslope.__file__).parent
EVERYWHERE = {"errors", "display"}
LIBRARY = {"engine", "objectives", "instruments", "tables", "training"}
MAY_IMPORT = {
    "engine": set(),
    "objectives": {"engine"},
    "instruments": {"engine", "objectives"},
    "tables": set(),
    "training": LIBRARY,
    "views": LIBRARY,
    "estimators": LIBRARY,
    "lab": LIBRARY | {"views"},
    "cli": LIBRARY | {"views", "lab"},
    "__main__": {"cli"},
}


def imported_parts(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{file} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            paths = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (path[1] for path in paths if path[0] == "downslope" and len(path) > 1)


def test_imports_follow_the_order():
    for file in PACKAGE.rglob("*.py"):
        part = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        allowed = MAY_IMPORT.get(part, set()) | EVERYWHERE | {part, "__version__"}
        assert set(imported_parts(file)) <= allowed, file


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("", "numpy"),
        ("ds.descend(ds.Supervised([[0], [1]], [2, 5]), lr=0.1, steps=9)", "numba scipy sklearn"),
        ("ds.compare(ds.Formula('x^2'), lr=[0.1, 1], steps=9)", "dask distributed torch plotly"),
    ],
)
def test_nobody_waits_for_a_library_that_they_do_not_need(code, unwanted):
    script = f"import sys, downslope as ds\n{code}\nprint(*sys.modules)"
    for _ in ("compiling, if need be", "from the cache"):
        loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not set(loaded) & set(unwanted.split())
