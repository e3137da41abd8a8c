"""What import-linter's contracts in pyproject.toml cannot say."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LOAD = """
import sys, sklearn.base, sklearn.utils.class_weight
before = set(sys.modules)
import pfnrt
pfnrt.load(sys.argv[1])
print(*set(sys.modules) - before)
"""


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("tests/fixtures/v2/*.pfn"))[::2], ids=lambda p: p.stem
)
def test_opening_a_fit_imports_nothing_that_makes_one(path):
    modules = subprocess.check_output([sys.executable, "-c", LOAD, path], text=True).split()
    assert "pfnrt.loading" in modules
    assert not [m for m in modules if m.startswith(("pfnrt.fitting", "scipy", "rich", "lightgbm"))]


def test_no_module_imports_a_private_name_of_another():
    private = [
        f"{path} imports {alias.name}"
        for folder in ("python", "export", "train", "kernels")
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("pfnrt")
        for alias in node.names
        if alias.name.startswith("_") and alias.name not in ("_runtime", "__version__")
    ]
    assert private == []
