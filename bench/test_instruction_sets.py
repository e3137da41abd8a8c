"""What int8 gains on the instruction sets that small CPUs have, with one member of TabICLv2."""

import pytest

from bench.test_tabicl import X, X_test, checkpoint, y  # noqa: F401
from bench.workloads import tabicl_contender
from pfnrt import _runtime


@pytest.mark.parametrize("name", ["avx2 float32", "avx2 int8", "avx_vnni int8"])
def test_fit_and_predict(measure, monkeypatch, checkpoint, name):  # noqa: F811
    instruction_set, precision = name.split()
    if instruction_set not in _runtime.instruction_sets():
        pytest.skip(f"this CPU has no {instruction_set}")
    monkeypatch.setenv("PFNRT_ISA", instruction_set)
    classifier = tabicl_contender(f"native {precision}", checkpoint, members=1)
    group = "TabICLv2 on narrower instructions: fit and 1,000 rows"
    measure(group, name, lambda: classifier.fit(X, y).predict_proba(X_test), rounds=5)
