"""A matrix product with its bias and GELU, for where cuBLAS will not do.

cuBLAS rounds float32 to TF32 if anyone in the process has allowed that, and in a CUDA graph it
would point into a workspace that torch may free.
"""

import triton
import triton.language as tl
from torch import Tensor

FEW_ROWS, MANY_ROWS, COLUMNS, DEPTH = 16, 64, 64, 32


@triton.jit
def gelu(x: tl.tensor) -> tl.tensor:
    return 0.5 * x * (1 + tl.erf(x * 0.7071067811865476))


@triton.jit(do_not_specialize=["count", "with_gelu"])
def linear_kernel(
    rows_at: tl.tensor,
    weight_at: tl.tensor,
    bias_at: tl.tensor,
    out_at: tl.tensor,
    count: int,
    inputs: int,
    outputs: int,
    with_gelu: int,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    sums = tl.zeros([ROWS, COLUMNS], tl.float32)
    for first in range(0, inputs, DEPTH):
        steps = first + tl.arange(0, DEPTH)
        across, down = steps[None, :], steps[:, None]
        left = tl.load(rows_at + rows * inputs + across, (rows < count) & (across < inputs), 0.0)
        in_weight = (down < inputs) & (columns < outputs)
        right = tl.load(weight_at + down * outputs + columns, in_weight, 0.0)
        sums = tl.dot(left, right, sums, input_precision="ieee")
    sums += tl.load(bias_at + columns, columns < outputs, 0.0).to(tl.float32)
    if with_gelu != 0:
        sums = gelu(sums)
    tl.store(out_at + rows * outputs + columns, sums, (rows < count) & (columns < outputs))


def linear(rows: Tensor, weight: Tensor, bias: Tensor, with_gelu: bool = False) -> Tensor:
    """Rows times an (inputs, outputs) weight. Both are contiguous."""
    inputs, outputs = weight.shape
    count = rows.numel() // inputs
    height = FEW_ROWS if count <= MANY_ROWS else MANY_ROWS
    out = rows.new_empty(*rows.shape[:-1], outputs)
    linear_kernel[triton.cdiv(count, height), triton.cdiv(outputs, COLUMNS)](
        rows, weight, bias, out, count, inputs, outputs, int(with_gelu),
        height, COLUMNS, DEPTH,
    )  # fmt: skip
    return out
