"""4 members, 1,000 + 1,000 rows of 60 features, beside the reference and the machine's limits."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnx.parser
import pytest
import torch

from bench.workloads import contender, table
from pfnrt.engines.onnx_engine import onnxruntime  # with its telemetry off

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


@pytest.fixture
def measure_limit(measure, benchmark):
    """A limit is the fastest round: noise that lowered it would flatter every share of it."""

    def measure_limit(limit, name, function, work, unit):
        def note(_):
            rate = work / benchmark.stats.stats.min
            limits[limit] = max(rate, limits.get(limit, 0))
            return f"at best {rate / 1e9:.0f} {unit}"

        measure(limit.capitalize(), name, function, 20, note=note)

    return measure_limit


def onnxruntime_product(matrix):
    graph = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 18]>
        product (float[n, n] x) => (float[n, n] y) { y = MatMul(x, weights) }
    """)
    graph.graph.initializer.append(onnx.numpy_helper.from_array(matrix, "weights"))
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    return lambda: session.run(None, {"x": matrix})


@pytest.mark.parametrize("name", ["NumPy", "ONNX Runtime"])
def test_matrix_rate(measure_limit, name):
    """The faster counts: NumPy's BLAS falls back to AVX2 on CPUs that it does not know."""
    matrix = np.ones((2048, 2048), np.float32)
    multiply = (lambda: matrix @ matrix) if name == "NumPy" else onnxruntime_product(matrix)
    measure_limit("matrix rate", f"{name}, float32", multiply, 2 * len(matrix) ** 3, "GFLOP/s")


@pytest.mark.parametrize("name", ["torch, sum", "NumPy, product with a vector"])
def test_bandwidth(measure_limit, name):
    """The faster counts: on some CPUs one stream a thread does not keep the memory busy."""
    values = np.ones((1 << 15, 1 << 12), np.float32)
    read = torch.from_numpy(values).sum if name == "torch, sum" else lambda: values @ values[0]
    measure_limit("bandwidth", f"{name}, 512 MB", read, values.nbytes, "GB/s")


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
        note=lambda seconds: against("matrix rate", named.name, FLOPS / seconds, "GFLOP/s"),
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
        note=lambda seconds: against("bandwidth", name, size / seconds, "GB/s"),
    )


@pytest.mark.parametrize("name", ["reference", "onnxruntime", "native", "native int8"])
def test_peak_memory(measure, paper, name):
    job = ("classify", name, paper.base_path, paper.folder, ROWS)
    command, peaks = [sys.executable, "-m", "bench.process", *map(str, job)], []
    measure(
        "Paper's size: a whole process",
        name,
        lambda: peaks.append(subprocess.check_output(command, text=True).strip()),
        rounds=1,
        warm=False,
        note=lambda _: peaks[-1],
    )
