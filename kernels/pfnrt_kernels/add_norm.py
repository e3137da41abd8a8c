"""The residual addition and LayerNorm, in one pass over the tokens."""

import triton
import triton.language as tl
from torch import Tensor

EPSILON = tl.constexpr(1e-5)
BLOCK_ELEMENTS = 2048


@triton.jit
def normalised(
    values: tl.tensor,
    columns: tl.tensor,
    gain_at: tl.tensor,
    bias_at: tl.tensor,
    WIDTH: tl.constexpr,
) -> tl.tensor:
    """LayerNorm of float32 rows that are padded with zeros, as the result is."""
    centred = tl.where(columns < WIDTH, values - tl.sum(values, 1, keep_dims=True) / WIDTH, 0.0)
    variance = tl.sum(centred * centred, 1, keep_dims=True) / WIDTH
    gain = tl.load(gain_at + columns, columns < WIDTH, 0.0)
    bias = tl.load(bias_at + columns, columns < WIDTH, 0.0)
    return centred * tl.rsqrt(variance + EPSILON) * gain + bias


@triton.jit(do_not_specialize=["count"])
def add_norm_kernel(
    tokens_at: tl.tensor,
    update_at: tl.tensor,
    gain_at: tl.tensor,
    bias_at: tl.tensor,
    count: int,
    WIDTH: tl.constexpr,
    PADDED_WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.arange(0, PADDED_WIDTH)[None, :]
    inside = (rows < count) & (columns < WIDTH)
    offsets = rows * WIDTH + columns
    values = tl.load(tokens_at + offsets, inside, 0.0).to(tl.float32)
    values += tl.load(update_at + offsets, inside, 0.0).to(tl.float32)
    tl.store(tokens_at + offsets, normalised(values, columns, gain_at, bias_at, WIDTH), inside)


def add_norm_(tokens: Tensor, update: Tensor, gain: Tensor, bias: Tensor) -> None:
    """tokens = LayerNorm(tokens + update), in place. Both are contiguous; gain and bias float32."""
    width = tokens.shape[-1]
    count, padded = tokens.numel() // width, triton.next_power_of_2(width)
    rows = max(1, BLOCK_ELEMENTS // padded)
    add_norm_kernel[(triton.cdiv(count, rows),)](
        tokens, update, gain, bias, count, width, padded, rows
    )
