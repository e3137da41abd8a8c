"""The machine's fastest float32 product and pass over memory, for the files that run after this."""

import numpy as np
import onnx.parser
import pytest
import torch

from bench.workloads import LIMITS
from pfnrt.engines.onnx_engine import onnxruntime  # with its telemetry off


@pytest.fixture
def measure_limit(measure, benchmark):
    """A limit is the fastest round: noise that lowered it would flatter every share of it."""

    def measure_limit(limit, name, function, work, unit):
        def note(_):
            rate = work / benchmark.stats.stats.min
            LIMITS[limit] = max(rate, LIMITS.get(limit, 0))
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
