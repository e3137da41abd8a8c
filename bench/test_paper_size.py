"""4 members, 1,000 + 1,000 rows of 60 features, beside the reference and the machine's limits."""

from types import SimpleNamespace

import pytest

from bench.workloads import contender, share_of_limit, table

MEMBERS, ROWS, WIDTH, LAYERS = 4, 1000, 512, 12
BYTES = {"float16": 2, "bfloat16": 2, "int8": 1}
CONTENDERS = ["reference", "torch", "onnxruntime", "native", *(f"native {p}" for p in BYTES)]
# In one layer a row meets 6 w² weights (Q, output, feed-forward) and 2 n w cached values.
LAYER = 6 * WIDTH**2 + 2 * ROWS * WIDTH
FLOPS = 2 * MEMBERS * ROWS * ((2 * LAYERS - 1) * LAYER + (2 * LAYERS + 2) * WIDTH**2)
ONE_ROW_VALUES = LAYERS * (6 * WIDTH**2 + MEMBERS * 2 * ROWS * WIDTH) + 2 * WIDTH**2

X, y, X_test = table(ROWS, 60)


@pytest.fixture(scope="module", params=CONTENDERS)
def named(request, paper):
    """A contender that has loaded its model. Its two tests run in a row, and share their fit."""
    classifier = contender(request.param, paper, MEMBERS)
    classifier.fit(X[:20], y[:20]).predict_proba(X_test[:1])
    return SimpleNamespace(name=request.param, classifier=classifier, has_all_rows=False)


def test_fit_and_predict(measure, named):
    measure(
        "Paper's size: fit and predict",
        named.name,
        lambda: named.classifier.fit(X, y).predict_proba(X_test),
        rounds=1,
        warm=False,
        note=lambda seconds: share_of_limit("matrix rate", named.name, FLOPS / seconds),
    )
    named.has_all_rows = True


def test_one_row(measure, named):
    name, row = named.name, X_test[:1]
    fitted = named.classifier if named.has_all_rows else named.classifier.fit(X, y)
    size = ONE_ROW_VALUES * BYTES.get(name.split()[-1], 4)
    measure(
        "Paper's size: one row",
        name,
        lambda: fitted.predict_proba(row),
        rounds=1 if name == "reference" else 100,
        warm=name != "reference",
        note=lambda seconds: share_of_limit("bandwidth", name, size / seconds),
    )


@pytest.mark.parametrize("name", ["reference", "onnxruntime", "native", "native int8"])
def test_peak_memory(measure_process, paper, name):
    job = ("classify", name, paper.base_path, paper.folder, ROWS)
    measure_process("Paper's size: a whole process", name, *job)
