"""LayerNorm or an RMS norm, with the residual addition before it in the same pass."""

import torch
import triton
import triton.language as tl
from torch import Tensor

EPSILON, RMS_EPSILON = tl.constexpr(1e-5), tl.constexpr(2.0**-23)
BLOCK_ELEMENTS = 2048


@triton.jit
def normalised(
    values: tl.tensor,
    columns: tl.tensor,
    gain_at: tl.tensor,
    bias_at: tl.tensor,
    WIDTH: tl.constexpr,
) -> tl.tensor:
    """Of float32 rows that are padded with zeros, as the result is. An RMS norm has no bias."""
    gain = tl.load(gain_at + columns, columns < WIDTH, 0.0)
    if bias_at is None:
        squares = tl.sum(values * values, -1, keep_dims=True) / WIDTH
        normed = values * tl.rsqrt(squares + RMS_EPSILON) * gain
    else:
        centred = tl.where(columns < WIDTH, values - tl.sum(values, 1, keep_dims=True) / WIDTH, 0.0)
        variance = tl.sum(centred * centred, 1, keep_dims=True) / WIDTH
        bias = tl.load(bias_at + columns, columns < WIDTH, 0.0)
        normed = centred * tl.rsqrt(variance + EPSILON) * gain + bias
    return normed


@triton.jit(do_not_specialize=["count"])
def residual_norm_kernel(
    out_at: tl.tensor,
    tokens_at: tl.tensor,
    update_at: tl.tensor,  # read only if ADD
    gain_at: tl.tensor,
    bias_at: tl.tensor,
    count: int,
    WIDTH: tl.constexpr,
    PADDED_WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    ADD: tl.constexpr,
) -> None:
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    channels = tl.arange(0, PADDED_WIDTH)[None, :]
    inside, offsets = (rows < count) & (channels < WIDTH), rows * WIDTH + channels
    tokens = tl.load(tokens_at + offsets, inside, 0.0).to(tl.float32)
    if ADD:
        tokens += tl.load(update_at + offsets, inside, 0.0).to(tl.float32)
        tl.store(tokens_at + offsets, tokens, inside)
    tl.store(out_at + offsets, normalised(tokens, channels, gain_at, bias_at, WIDTH), inside)


def residual_norm(
    tokens: Tensor, gain: Tensor, bias: Tensor, dtype: torch.dtype, update: Tensor | None = None
) -> Tensor:
    """Adds `update` to the tokens in place, and returns their norm. Both are contiguous."""
    width, out = tokens.shape[-1], torch.empty_like(tokens, dtype=dtype)
    count, padded = tokens.numel() // width, triton.next_power_of_2(width)
    rows = max(1, BLOCK_ELEMENTS // padded)
    residual_norm_kernel[(triton.cdiv(count, rows),)](
        out, tokens, out if update is None else update, gain, bias, count,
        width, padded, rows, update is not None,
    )  # fmt: skip
    return out
