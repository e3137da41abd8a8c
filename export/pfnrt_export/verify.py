"""Checks written graphs against torch, with ONNX's own evaluator: exporting needs no runtime."""

from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from pfnrt.networks.layers import Attention, rotate

SHAPES = ((1, 2, 1), (2, 11, 6))  # members, n, m
ANY_WIDTH = 6  # of the rows, for graphs that take any
TOLERANCE = 1e-4
Floats = NDArray[np.float32]


class MultiHeadAttention(OpRun):
    op_domain = "com.microsoft"

    def _run(self, *parts: Floats, num_heads: int) -> tuple[Floats]:
        return (Attention(num_heads)(*map(torch.tensor, parts)).numpy(),)


class RotaryEmbedding(OpRun):
    op_domain = "com.microsoft"

    def _run(
        self, tokens: Floats, _first: Floats, cos: Floats, sin: Floats, **_defaults: int
    ) -> tuple[Floats]:
        return (rotate(*map(torch.tensor, (tokens, cos, sin))).numpy(),)


class Gelu(OpRun):
    """The evaluator's own calls Python for each number."""

    def _run(self, values: Floats, approximate: str) -> tuple[Floats]:
        return (torch.nn.functional.gelu(torch.tensor(values), approximate=approximate).numpy(),)


def verify_graphs(folder: Path, network: torch.nn.Module) -> None:
    own_operators = [MultiHeadAttention, RotaryEmbedding, Gelu]
    context, query = (
        ReferenceEvaluator(onnx.load(folder / name), new_ops=own_operators)
        for name in ("context.onnx", "query.onnx")
    )
    inputs = query.proto_.graph.input[0].type.tensor_type.shape.dim[2].dim_value or ANY_WIDTH
    rng = np.random.default_rng(0)
    for members, n, m in SHAPES:
        training, test = (rng.standard_normal((members, k, inputs), np.float32) for k in (n, m))
        training[:, :, -1] = training[:, :, -1] > 0  # a class, where the last input is one
        cache = zip(context.output_names, context.run(None, {"rows": training}), strict=True)
        (outputs,) = query.run(["outputs"], {"rows": test, **dict(cache)})
        with torch.no_grad():
            expected = network(torch.tensor(training), torch.tensor(test)).numpy()
        error = np.abs(outputs - expected).max() / max(1, np.abs(expected).max())
        if not error <= TOLERANCE:
            raise ValueError(f"The graphs differ from torch by {error:.1e} at n={n}, m={m}")
