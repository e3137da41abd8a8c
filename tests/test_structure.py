"""Imports run one way, and no module reaches into a fit that is not its own."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ["python/pfnrt", "export/pfnrt_export", "train/pfnrt_train", "kernels/pfnrt_kernels"]
CORE = [
    "_runtime",
    "c_library",
    "engines",
    "extras",
    "models",
    "notes",
    "parameters",
    "predictor",
    "tables",
    "threadpools",
]
LAYERS = ["pfnrt_kernels", "core", "clients", "pfnrt_export", "pfnrt_train", "cli"]
# Released pickles name these modules, so they point to where their classes went.
FORWARDERS = {"pfnrt.tables.encoder", "pfnrt.tables.layout"}
# They offer the whole product, and load each piece when it is first asked for.
ENTRANCES = {"pfnrt", "pfnrt.__main__", "pfnrt.models", "pfnrt.published"}


def layer(module):
    package, part, *_ = [*module.split("."), ""]
    if package != "pfnrt":
        return package
    return "cli" if part == "cli" else "core" if part in CORE else "clients"


def modules():
    for package in PACKAGES:
        for path in sorted((ROOT / package).rglob("*.py")):
            parts = path.relative_to((ROOT / package).parent).with_suffix("").parts
            yield ".".join(parts).removesuffix(".__init__"), ast.parse(path.read_bytes())


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.fixture(scope="module")
def sources():
    return dict(modules())


def test_no_module_imports_from_a_higher_layer(sources):
    upward = [
        f"{module} imports {imported}"
        for module, tree in sources.items()
        if module not in FORWARDERS | ENTRANCES
        for imported in imports(tree)
        if layer(imported) in LAYERS[LAYERS.index(layer(module)) + 1 :]
    ]
    assert upward == []
    assert {layer(module) for module in sources} == set(LAYERS)


def test_no_module_imports_a_private_name_of_another(sources):
    private = [
        f"{module} imports {imported}"
        for module, tree in sources.items()
        for imported in imports(tree)
        if imported.startswith("pfnrt") and "._" in imported.replace("._runtime", "")
        if not imported.endswith("__")
    ]
    assert private == []
