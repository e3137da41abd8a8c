"""Checks written graphs against torch, with ONNX's own evaluator: exporting needs no runtime."""

from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from pfnrt_export.row_attention.network import attend

SHAPES = ((1, 2, 1), (2, 11, 6))  # members, n, m: none is a size that the trace saw
ANY_WIDTH = 6  # of the rows, for graphs that take any
TOLERANCE = 1e-4
Floats = NDArray[np.float32]


class MultiHeadAttention(OpRun):
    op_domain = "com.microsoft"

    def _run(self, queries: Floats, *cache: Floats, num_heads: int) -> tuple[Floats]:
        keys, values = (torch.tensor(part) for part in cache)
        if keys.ndim == 4:
            keys, values = (part.transpose(1, 2).flatten(2) for part in (keys, values))
        return (attend(torch.tensor(queries), keys, values, num_heads).numpy(),)


class RotaryEmbedding(OpRun):
    op_domain = "com.microsoft"

    def _run(
        self, tokens: Floats, _first: Floats, cos: Floats, sin: Floats, **_defaults: int
    ) -> tuple[Floats]:
        cos, sin = (part[: tokens.shape[1], None] for part in (cos, sin))
        low, high = np.split(tokens.reshape(*tokens.shape[:2], -1, 2 * cos.shape[2]), 2, 3)
        turned = np.concatenate([low * cos - high * sin, high * cos + low * sin], 3)
        return (turned.reshape(tokens.shape),)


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
