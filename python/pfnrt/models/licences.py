"""Which weights a fit came from, and under what terms."""

from pfnrt import _runtime
from pfnrt.models.tabpfn_settings import is_tabpfn

OURS = "Weights made by pfnrt train. Those that come with pfnrt are under the Apache License 2.0"
TABICL = "TabICL's weights. The published ones are under the BSD 3-Clause licence"
TABPFN_V1 = "TabPFN v1's weights. The published ones are under their authors' own licence"
# By a model's name, or the first word of its origin.
LICENCES = {
    **dict.fromkeys(("pfnrt", "tandem", "tandem-regression", "compact"), OURS),
    **dict.fromkeys(("TabICL", "tabicl-v2", "tabicl-v2-regression"), TABICL),
    **dict.fromkeys(("TabPFN", "tabpfn-v1"), TABPFN_V1),
}


def licence_by_name(name: str | None) -> str:
    source = name or "a model that the file does not name"
    return LICENCES.get(source.partition(" ")[0], f"Made from {source}, whose own terms apply")


def licence_of(model: _runtime.Model) -> str:
    if is_tabpfn(model):
        return str(model.section("licence"), "utf-8")
    return licence_by_name(str(model.section("origin"), "utf-8"))
