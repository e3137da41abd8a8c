"""4 members, 1,000 + 1,000 rows of 60 features, beside the reference and the machine's limits."""

import numpy as np
import pytest
import torch

from bench.workloads import contender, table

MEMBERS, ROWS, WIDTH, LAYERS = 4, 1000, 512, 12
BYTES = {"float16": 2, "bfloat16": 2, "int8": 1}
CONTENDERS = ["reference", "torch", "onnxruntime", "native", *(f"native {p}" for p in BYTES)]
# In one layer a row meets 6 w² weights (Q, output, feed-forward) and 2 n w cached values.
LAYER = 6 * WIDTH**2 + 2 * ROWS * WIDTH
FLOPS = 2 * MEMBERS * ROWS * ((2 * LAYERS - 1) * LAYER + (2 * LAYERS + 2) * WIDTH**2)
ONE_ROW_VALUES = LAYERS * (6 * WIDTH**2 + MEMBERS * 2 * ROWS * WIDTH) + 2 * WIDTH**2

X, y, X_test = table(ROWS, 60)
limits = {}


def against(limit, name, rate, unit):
    if name == "reference" or limit not in limits:
        return ""
    return f"{rate / 1e9:.0f} {unit}, {rate / limits[limit]:.0%} of the {limit}"


def test_matrix_rate(measure):
    matrix = np.ones((3072, 3072), np.float32)

    def note(seconds):
        limits["matrix rate"] = 2 * len(matrix) ** 3 / seconds
        return f"{limits['matrix rate'] / 1e9:.0f} GFLOP/s"

    measure("Matrix rate", "NumPy, float32", lambda: matrix @ matrix, 5, note=note)


def test_bandwidth(measure):
    values = torch.ones(1 << 27)

    def note(seconds):
        limits["bandwidth"] = values.nbytes / seconds
        return f"{limits['bandwidth'] / 1e9:.0f} GB/s"

    measure("Bandwidth", "torch, sum of 512 MB", values.sum, 10, note=note)


@pytest.mark.parametrize("name", CONTENDERS)
def test_fit_and_predict(measure, paper, name):
    classifier = contender(name, paper, MEMBERS)
    classifier.fit(X[:20], y[:20]).predict_proba(X_test[:1])  # loads the model
    measure(
        "Paper's size: fit and predict",
        name,
        lambda: classifier.fit(X, y).predict_proba(X_test),
        rounds=3,
        warm=False,
        note=lambda seconds: against("matrix rate", name, FLOPS / seconds, "GFLOP/s"),
    )


@pytest.mark.parametrize("name", CONTENDERS)
def test_one_row(measure, paper, name):
    fitted, row = contender(name, paper, MEMBERS).fit(X, y), X_test[:1]
    size = ONE_ROW_VALUES * BYTES.get(name.split()[-1], 4)
    measure(
        "Paper's size: one row",
        name,
        lambda: fitted.predict_proba(row),
        rounds=2 if name == "reference" else 100,
        warm=name != "reference",
        note=lambda seconds: against("bandwidth", name, size / seconds, "GB/s"),
    )


@pytest.mark.parametrize("name", ["torch", "onnxruntime", "native"])
def test_fit_alone(measure, paper, name):
    """The reference is absent: its fit only stores the table."""
    classifier = contender(name, paper, MEMBERS).fit(X[:20], y[:20])
    measure("Paper's size: fit", name, lambda: classifier.fit(X, y), rounds=1, warm=False)
