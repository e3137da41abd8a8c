"""A bias and the exact GELU. cuBLAS can fuse only the tanh approximation into a product."""

import triton
import triton.language as tl
from torch import Tensor

ROWS, COLUMNS = 16, 128


@triton.jit
def gelu(x: tl.tensor) -> tl.tensor:
    return 0.5 * x * (1 + tl.erf(x * 0.7071067811865476))


@triton.jit(do_not_specialize=["count"])
def bias_gelu_kernel(
    values_at: tl.tensor,
    bias_at: tl.tensor,
    count: int,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    inside = (rows < count) & (columns < WIDTH)
    at = values_at + rows * WIDTH + columns
    x = tl.load(at, inside, 0.0).to(tl.float32)
    x += tl.load(bias_at + columns, columns < WIDTH, 0.0).to(tl.float32)
    tl.store(at, gelu(x), inside)


def bias_gelu_(values: Tensor, bias: Tensor) -> Tensor:
    """In place, on contiguous values."""
    width = values.shape[-1]
    count = values.numel() // width
    bias_gelu_kernel[triton.cdiv(count, ROWS), triton.cdiv(width, COLUMNS)](
        values, bias, count, width, ROWS, COLUMNS
    )
    return values
